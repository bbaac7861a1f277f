"""Saying what reading the corpus found, and stopping if it is too bad to go on."""

from collections import Counter
from collections.abc import Mapping, Sequence

from pretrain_ops.documents.ambiguity import refuse_ambiguous_files
from pretrain_ops.documents.compression import without_suffix
from pretrain_ops.documents.fit import misfit_warnings
from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.repeats import COPY, LINK
from pretrain_ops.errors import InputError, ValidationError
from pretrain_ops.pipeline.quality_thresholds import describe_left_out, rate_problems
from pretrain_ops.pipeline.split.source_files import named_files, splits_by_name
from pretrain_ops.progress import findings, plural
from pretrain_ops.spec import Spec
from pretrain_ops.store.tally import LeftOut


def judge_reading(spec: Spec, listed: Sequence[CorpusFile], notes: Notes, text_bytes: int) -> None:
    """Log what reading a source found, and stop if it is too bad."""
    about = spec.corpus.about
    repeats = {what: each for what, each in notes.skipped.items() if what in (LINK, COPY)}
    skipped = {what: each for what, each in notes.skipped.items() if what not in repeats}
    _refuse_named_files(named_files(spec, listed), skipped)
    if skipped:
        findings.warning("%s", about(f"Skipped files that are not training text: {describe_left_out(skipped)}"))
    if repeats:
        findings.warning("%s", about(f"Skipped files that repeat other files: {describe_left_out(repeats)}"))
    for warning in notes.warnings:
        findings.warning("%s", about(warning))
    if spec.recipe.reader():
        return
    if 0 < (plain := notes.formats["text"]) < notes.formats.total():
        mixed = (
            f"corpus.paths matches {plural(notes.formats.total() - plain, 'file')} of rows and {plain:,} of plain "
            "text. If you did not mean to train on both, narrow it to a glob like data/*.jsonl."
        )
        findings.warning("%s", about(mixed))
    refuse_ambiguous_files(notes)
    for warning in misfit_warnings(notes, text_bytes, spec.corpus.documents):
        findings.warning("%s", about(warning))

    tally = notes.documents
    kept = tally.kept + tally.curated
    dropped = sum(each.count for each in tally.dropped.values())
    formats = ", ".join(plural(count, f"{name} file") for name, count in sorted(notes.formats.items())) or "no files"
    filtered = f", {count:,} filtered out" if (count := tally.inputs - kept - dropped) else ""
    counts = f"{plural(tally.inputs, 'document')}: {kept:,} kept, {dropped:,} dropped{filtered}"
    findings.info("%s", about(f"Read {formats} with {counts}"))
    if problems := list(map(about, rate_problems(Counter(), tally, spec.validation))):
        raise ValidationError("The corpus failed validation, and nothing was built.", problems)


def log_splits(spec: Spec, listed: Sequence[CorpusFile], splits: Mapping[str, str]) -> None:
    """Say which files their names keep out of training, and which plain text is trained on in spite of its name."""
    by_split: dict[str, LeftOut] = {}
    for path, split in sorted(splits.items()):
        by_split.setdefault(split, LeftOut()).add(1, [path])
    if by_split:
        said = f"These files go to the split that they are named for: {describe_left_out(by_split)}."
        findings.info("%s", spec.corpus.about(f"{said} To train on them, set `corpus.splits: none`."))
    text_files = (file.path for file in listed if without_suffix(file.path).endswith(".txt"))
    plain = splits_by_name(spec, text_files, has_rows=lambda _: True)
    if trained_on := min(plain.keys() - splits.keys(), default=None):
        said = (
            f"{trained_on} may be a {plain[trained_on]} split, but it is trained on, because its name does not match "
            "that of a train file. To hold it out, name the two alike, such as train.txt and test.txt. If it is "
            "training text, set `corpus.splits: none` to end this warning."
        )
        findings.warning("%s", spec.corpus.about(said))


def _refuse_named_files(named: set[str], skipped: dict[str, LeftOut]) -> None:
    """Refuse to skip a file that the spec names. One that a folder or a glob brings along may be skipped."""
    for reason, each in skipped.items():
        if path := next((path for path in each.ids if path in named), None):
            raise InputError(
                f"{path} is {reason}, not text. Convert it, or leave it out of corpus.paths. "
                "If it is text, name its encoding in corpus.encoding."
            )
