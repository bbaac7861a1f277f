"""Saying what reading the corpus found, and stopping if it is too bad to go on."""

import logging
from collections import Counter
from collections.abc import Sequence

from pretrain_ops.documents.ambiguity import refuse_ambiguous_files
from pretrain_ops.documents.fit import misfit_warnings
from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.documents.notes import Notes
from pretrain_ops.errors import InputError, ValidationError
from pretrain_ops.pipeline.quality_thresholds import describe_left_out, rate_problems
from pretrain_ops.spec import Spec
from pretrain_ops.store.tally import LeftOut, Tally

logger = logging.getLogger(__name__)


def judge_reading(spec: Spec, sources: Sequence[CorpusFile], notes: Notes, text_bytes: int) -> Tally | None:
    """Log what reading found, and stop if it is too bad. Return the document counts, if our own reader ran."""
    _refuse_named_files(named_files(spec, sources), notes.skipped)
    if notes.skipped:
        logger.warning("Skipped what is no text to train on: %s", describe_left_out(notes.skipped))
    for warning in notes.warnings:
        logger.warning("%s", warning)
    if spec.recipe.reader():
        return None
    if 0 < (plain := notes.formats["text"]) < notes.formats.total():
        logger.warning(
            "corpus.paths matches %d file(s) of rows and %d of plain text. If you did not mean to train on both, "
            "narrow it to a glob like data/*.jsonl.",
            *(notes.formats.total() - plain, plain),
        )
    refuse_ambiguous_files(notes)
    for warning in misfit_warnings(notes, text_bytes, spec.corpus.documents):
        logger.warning("%s", warning)

    tally = notes.documents
    dropped = sum(each.count for each in tally.dropped.values())
    formats = ", ".join(f"{count:,} {name}" for name, count in sorted(notes.formats.items())) or "no"
    counts = (f"{count:,}" for count in (tally.inputs, notes.kept, dropped))
    filtered = f", {count:,} filtered out" if (count := tally.inputs - notes.kept - dropped) else ""
    logger.info("Read %s file(s) with %s document(s): %s kept, %s dropped%s", formats, *counts, filtered)
    if problems := list(rate_problems(Counter(), tally, spec.validation)):
        raise ValidationError("The corpus failed validation, and nothing was built.", problems)
    return tally


def named_files(spec: Spec, sources: Sequence[CorpusFile]) -> set[str]:
    """Return the paths that the spec spells out, as against those that a folder or a glob brought along."""
    return {*spec.corpus.paths, *(source.path for source in sources if source.url)}


def _refuse_named_files(named: set[str], skipped: dict[str, LeftOut]) -> None:
    """Refuse to skip a file that the spec names. One that a folder or a glob brings along may be skipped."""
    for reason, each in skipped.items():
        if path := next((path for path in each.ids if path in named), None):
            raise InputError(
                f"{path} is {reason}, not text. Convert it, or leave it out of corpus.paths. "
                "If it is text, name its encoding in corpus.encoding."
            )
