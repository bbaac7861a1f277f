"""The explorer's views: a build's records, documents and dropped documents, and a comparison of two builds."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pretrain_ops.recipes import recipe_of
from pretrain_ops.report.samples import Sample
from pretrain_ops.report.sampling import MOST_TOKENS_SHOWN, Sampler
from pretrain_ops.report.summary import Summary, shown
from pretrain_ops.report.values import describe_values
from pretrain_ops.storage import files
from pretrain_ops.store.dropped import scan_dropped
from pretrain_ops.store.output import Output
from pretrain_ops.tokenization.loading import load_stored
from pretrain_ops.tracing.build_index import BuildIndex, NoIndex
from pretrain_ops.tracing.diff import diff_builds
from pretrain_ops.tracing.queries import add_dropped_texts, trace_documents, trace_records, trace_text
from pretrain_ops.tracing.results import Dropped, Page, Trace, TracedDocument
from pretrain_ops.ui import pages
from pretrain_ops.ui.background import Report
from pretrain_ops.ui.history import BUILD_ID, file_inside, history
from pretrain_ops.ui.places import Places, Shelf
from pretrain_ops.ui.site import Site

PAGE_SIZE = 10
CHARACTERS, CHARACTERS_OF_ONE, CHARACTERS_TO_COMPARE = 600, 20_000, 200_000
MOST_DOCUMENTS, MOST_ORIGINALS, MOST_VALUES = 500, 50, 64
_MANIFEST = "manifest.json"


class NotFound(Exception):
    """The output has no such build, record or training. The page shows this as a 404."""


class ShownRecord(NamedTuple):
    number: int
    sample: Sample | None
    documents: list[TracedDocument]


class DroppedDocument(NamedTuple):
    document: TracedDocument
    value: float | None
    kept: TracedDocument | None
    """The document that it is a duplicate of."""


def find_file(site: Site, shelf: Shelf, build_id: str, name: str) -> tuple[Places, str]:
    for places in site.places if BUILD_ID.fullmatch(build_id) else []:
        if location := file_inside(places.output, shelf, build_id, name):
            return places, location
    raise NotFound("The build has been removed, or the server does not see this output folder.")


class Explorer:
    def __init__(self, site: Site, build_id: str) -> None:
        self._site, self._places = site, find_file(site, "builds", build_id, _MANIFEST)[0]
        self._build = Output(self._places.output).build(build_id)
        self._manifest = self._build.manifest()

    @cached_property
    def _index(self) -> BuildIndex:
        return BuildIndex(self._build)

    def records(self, split: str, source: str, page: int, number: int | None) -> bytes:
        """Show a page of records, or the one with this number and the text of its documents."""
        counts, offset = +Counter(Summary.of(self._manifest).records), (page - 1) * PAGE_SIZE
        sources = list(self._manifest.sources)
        if split not in counts or source not in ["", *sources]:
            raise NotFound(f"This build has the splits {', '.join(counts)}, and the sources {', '.join(sources)}.")
        if number is not None and number >= counts[split]:
            raise NotFound(f"There is no record {number:,}. The {split} split has records 0 to {counts[split] - 1:,}.")
        numbers, total = list(range(counts[split])[offset : offset + PAGE_SIZE]), counts[split]
        if source:
            numbers, total = self._index.records(split, source, offset, PAGE_SIZE)
        records, notes = self.shown_records(numbers if number is None else [number], split, number is not None)
        choices = {"splits": counts, "sources": sources, "split": split, "source": source}
        return self._render("records", page, records=records, notes=notes, total=total, number=number, **choices)

    def shown_records(self, numbers: Sequence[int], split: str, with_text: bool) -> tuple[list[ShownRecord], list[str]]:
        """Return the records as the model sees them, each with its documents, and any notes for the reader."""
        manifest, tokenizer = self._manifest, self._manifest.tokenizer
        paths = dict(zip((file.name for file in manifest.files), self._build.record_paths(manifest), strict=True))
        sampler = Sampler(
            recipe_of(manifest),
            load_stored(files.join(self._build.path, tokenizer.name), tokenizer.key),
            manifest.files,
            lambda file: paths[file.name],
            manifest.record_format,
            tokenizer.special_ids,
        )
        samples, first = dict[int, Sample](), 0
        for file in (file for file in manifest.files if file.split == split):
            if indices := sorted({each - first for each in numbers if first <= each < first + file.records}):
                samples |= {first + sample.index: sample for sample in sampler.samples_of(file, indices)}
            first += file.records
        notes = [f"{name} could not be read: {fault}" for name, fault in sampler.faults.items()]
        try:
            trace = trace_records(self._index, numbers, split, Page(0, MOST_DOCUMENTS, CHARACTERS * with_text))
        except NoIndex as error:
            trace = Trace(self._build.path, split, [], [], notes=[str(error)])
        notes += [*trace.notes, *[f"Only the first {MOST_DOCUMENTS} documents are named."] * trace.has_more]
        held = {each: [document for document in trace.documents if each in document.records] for each in numbers}
        return [ShownRecord(each, samples.get(each), held[each]) for each in numbers], notes

    def documents(self, words: str, by: str, page: int, report: Report) -> bytes:
        trace, phrase, offset = None, None, (page - 1) * PAGE_SIZE
        if by == "id" and words:
            trace = trace_documents(self._index, [words], page=Page(offset, PAGE_SIZE, CHARACTERS_OF_ONE))
        elif words.strip():
            trace = trace_text(self._index, words, page=Page(offset, PAGE_SIZE, CHARACTERS), progress=report)
            phrase = re.compile("({})".format(r"\s+".join(map(re.escape, words.split()))))
        return self._render(
            "documents", page, trace=trace, words=words, phrase=phrase, by=by, longest=CHARACTERS_OF_ONE
        )

    def dropped(self, stage: str, reason: str, page: int) -> bytes:
        """Show what one rule dropped, by default the rule that dropped most."""
        rules = Counter[tuple[str, str]]()
        for table in scan_dropped(self._build, self._manifest):
            counted = table.group_by(["stage", "reason"], use_threads=False).aggregate([([], "count_all")])
            rules.update({(row["stage"], row["reason"]): row["count_all"] for row in counted.to_pylist()})
        if rules and not stage:
            stage, reason = rules.most_common(1)[0][0]
        rows: list[dict[str, Any]] = []
        skipped = (page - 1) * PAGE_SIZE
        for table in scan_dropped(self._build, self._manifest, stage=stage, reason=reason):
            rows += table.slice(min(skipped, len(table)), PAGE_SIZE - len(rows)).to_pylist()
            skipped = max(skipped - len(table), 0)
            if len(rows) == PAGE_SIZE:
                break
        documents, notes = self._with_text(rows)
        return self._render("dropped", page, rules=rules, stage=stage, reason=reason, documents=documents, notes=notes)

    def _with_text(self, rows: Sequence[dict[str, Any]]) -> tuple[list[DroppedDocument], list[str]]:
        if not rows:
            return [], []
        documents = [
            TracedDocument(
                row["id"],
                row["source"],
                row["file"],
                row["line"],
                Dropped(row["stage"], row["reason"], row["duplicate_of"]),
            )
            for row in rows
        ]
        notes, originals = add_dropped_texts(self._index, documents, CHARACTERS), {}
        if ids := {row["duplicate_of"] for row in rows} - {None}:
            found = trace_documents(self._index, ids, page=Page(0, MOST_ORIGINALS, CHARACTERS)).documents
            # A copy without an id of its own has the same one as its original.
            originals = {
                each.id: each for each in reversed(found) if not (each.dropped and each.dropped.duplicate_of == each.id)
            }
        pairs = zip(documents, rows, strict=True)
        return [DroppedDocument(each, row["value"], originals.get(row["duplicate_of"])) for each, row in pairs], notes

    def compare(self, other_id: str, page: int) -> bytes:
        """Compare with another build of this output, by default the one that this build last replaced."""
        entries = [each for each in history(self._places.output) if each.shelf == "builds"]
        others = {each.summary.build_id: each for each in entries if each.is_current}
        others.pop(self._build.id, None)
        replaced = (each.occasion.previous_build for each in entries if each.summary.build_id == self._build.id)
        other_id = other_id or next((each for each in [*replaced, *others] if each in others), None) or ""
        if other_id and other_id not in others:
            raise NotFound("This output has no other build with that id.")
        wanted = Page((page - 1) * PAGE_SIZE, PAGE_SIZE, CHARACTERS_TO_COMPARE)
        diff = diff_builds(Explorer(self._site, other_id)._index, self._index, wanted) if other_id else None
        return self._render(
            "compare", page, others=others, other_id=other_id, diff=diff, shown=shown, differing=_differing
        )

    def _render(self, view: str, page: int, **values: object) -> bytes:
        return render_view(view, self._site, self._build.id, page, **values)


def _differing(text: str, other: str) -> tuple[str, str, str]:
    """Return the stretch in which a text differs from another, between a little of what comes before and after it."""
    start = _shared_start(text, other)
    end = len(text) - _shared_start(text[start:][::-1], other[start:][::-1])
    lead, most = max(start - CHARACTERS // 4, 0), min(end, start + CHARACTERS)
    tail = text[most : most + CHARACTERS // 4 * (most == end)]
    return "…" * (lead > 0) + text[lead:start], text[start:most], tail + "…" * (most + len(tail) < len(text))


def _shared_start(one: str, other: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def render_view(view: str, site: Site, build_id: str | None, page: int, **values: object) -> bytes:
    def describe(values: Sequence[Any]) -> str:
        return describe_values(values, MOST_VALUES)

    common = {"page": page, "page_size": PAGE_SIZE, "most_tokens": MOST_TOKENS_SHOWN, "describe": describe}
    return pages.render(view, view=view, site=site, build_id=build_id, **common, **values)
