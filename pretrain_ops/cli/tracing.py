"""What `trace` and `diff` print. Nothing from the corpus reaches the terminal as a control sequence."""

import dataclasses
import json
import logging
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.commands.trace import open_index, spelled_records
from pretrain_ops.errors import InputError
from pretrain_ops.progress import Progress, plural
from pretrain_ops.report.printable import printable
from pretrain_ops.report.terminal import sample_lines
from pretrain_ops.storage import files
from pretrain_ops.tracing.build_index import BuildIndex
from pretrain_ops.tracing.diff import EXAMPLES, KINDS, diff_builds
from pretrain_ops.tracing.queries import searched_shards, trace_documents, trace_records, trace_step, trace_text
from pretrain_ops.tracing.results import Diff, Page, Trace, TracedDocument

logger = logging.getLogger(__name__)

EXCERPT_CHARACTERS, DOCUMENT_CHARACTERS = 300, 100_000
MATCHES_SHOWN, RUNS_SHOWN, NOTES_SHOWN = 20, 50, 10


def trace(arguments: Namespace) -> Outcome:
    limit = _limit(arguments, MATCHES_SHOWN if arguments.text is not None and not arguments.json else None)
    characters = EXCERPT_CHARACTERS if arguments.document is None else DOCUMENT_CHARACTERS
    page = Page(limit=limit, characters=0 if arguments.json else characters)
    index, found = _ask(arguments, page)
    for note in found.notes[:NOTES_SHOWN]:
        logger.warning("%s", printable(note))
    if len(found.notes) > NOTES_SHOWN:
        logger.warning("The same is true of %s.", plural(len(found.notes) - NOTES_SHOWN, "more file"))
    shows_records = not arguments.json and arguments.text is None and arguments.document is None
    lines = _trace_lines(index, found, shows_records)
    as_json = dataclasses.asdict(found) | {"documents": list(map(_as_json, found.documents))}
    return Outcome(_for_terminal(lines), as_json, exit_status=0 if found.complete else 1)


def _ask(arguments: Namespace, page: Page) -> tuple[BuildIndex, Trace]:
    if arguments.step is not None:
        if arguments.split != "train":
            raise InputError("A step reads the train split. Leave out --split.")
        found = trace_step(files.absolute(arguments.path), arguments.step, page)
        return open_index(found.build), found
    index = open_index(arguments.path)
    if arguments.record is not None:
        return index, trace_records(index, [arguments.record], arguments.split, page)
    if arguments.document is not None:
        return index, trace_documents(index, [arguments.document], arguments.split, page)
    with Progress("Searching", len(searched_shards(index)), "shards") as progress:
        return index, trace_text(index, arguments.text, arguments.split, page, lambda *_: progress.advance())


def diff(arguments: Namespace) -> Outcome:
    page = Page(limit=_limit(arguments, EXAMPLES.limit), characters=0 if arguments.json else EXCERPT_CHARACTERS)
    found = diff_builds(open_index(arguments.old), open_index(arguments.new), page)
    shown = ("id", "source", "file", "line")
    examples = {
        kind: [{name: getattr(each, name) for name in shown} for each in found.examples[kind]] for kind in KINDS
    }
    return Outcome(_for_terminal(_diff_lines(found)), dataclasses.asdict(found) | {"examples": examples})


def _limit(arguments: Namespace, default: int | None) -> int | None:
    if arguments.limit is not None and not 0 < arguments.limit < sys.maxsize:
        raise InputError(f"--limit is {arguments.limit}, but must be a count of 1 or more.")
    return arguments.limit or default


def _as_json(document: TracedDocument) -> dict[str, Any]:
    return {name: value for name, value in dataclasses.asdict(document).items() if name not in ("text", "old_text")}


def _trace_lines(index: BuildIndex, found: Trace, shows_records: bool) -> Iterator[str]:
    if shows_records:
        for number, sample in zip(found.records, spelled_records(index, found.records, found.split), strict=True):
            heading, *rest = sample_lines(sample, colour=False)
            yield from (f"Record {number} of the {found.split} split ({heading})", *rest, "")
    for document in found.documents:
        yield _heading(document)
        if dropped := document.dropped:
            original = f", a duplicate of {dropped.duplicate_of}" if dropped.duplicate_of else ""
            yield f"  dropped at {dropped.stage}: {dropped.reason}{original}"
        else:
            yield f"  {'in' if found.exact else 'perhaps in'} {document.split} records {_runs(document.records)}"
        yield from (*_quoted(document.text, "|"), "")
    more = " There are more: raise --limit to see them." if found.has_more else ""
    missed = "" if found.complete else " Some of its text could not be searched."
    yield f"Found {plural(len(found.documents), 'document')} in {found.build}.{missed}{more}"


def _diff_lines(found: Diff) -> Iterator[str]:
    def counts(of: dict[str, int]) -> str:
        return ", ".join(f"{of[kind]:,} {kind}" for kind in KINDS)

    yield f"Documents: {counts(found.documents)}"
    if len(found.sources) > 1:
        yield from (f"  {name}: {counts(own)}" for name, own in found.sources.items())
    yield "Settings:" if found.settings else "Settings: the same"
    for key, values in found.settings.items():
        yield f"  {key}: " + " → ".join(json.dumps(value, ensure_ascii=False) for value in values)
    for kind, examples in found.examples.items():
        if examples:
            yield from ("", f"{kind.capitalize()} ({len(examples):,} of {found.documents[kind]:,}):")
        for example in examples:
            yield _heading(example)
            yield from (*_quoted(example.old_text, "-"), *_quoted(example.text, "-" if kind == "removed" else "+"))


def _heading(document: TracedDocument) -> str:
    line = "" if document.line is None else f", line {document.line}"
    return f"Document {document.id} (source {document.source}, {document.file}{line})"


def _quoted(text: str | None, mark: str) -> list[str]:
    return [] if text is None else [f"  {mark} {line}" for line in text.split("\n")]


def _runs(numbers: Sequence[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda each: each[1] - each[0])]
    shown = ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs[:RUNS_SHOWN])
    return shown + (f", … ({len(numbers):,} in all)" if len(runs) > RUNS_SHOWN else "")


def _for_terminal(lines: Iterable[str]) -> str:
    return "\n".join(printable(line).replace("\n", "\\n") for line in lines)
