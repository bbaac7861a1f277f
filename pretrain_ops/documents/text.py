"""A file of any format as text in the original scripts' form: a sentence a line, a blank line after a document."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice

from pretrain_ops.documents import fit, limits, structure
from pretrain_ops.documents.corpus_reader import CorpusReader, Measure, Member, ReadAgain, Unit
from pretrain_ops.documents.decoding import Fault
from pretrain_ops.documents.descriptions import is_description
from pretrain_ops.documents.formats import read_files
from pretrain_ops.documents.holdout import units_by_side
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.plain_text import LateSeparator, PlainText
from pretrain_ops.documents.readers.base import PLAIN, Recognised
from pretrain_ops.documents.readers.row import Filtered, MissingColumn
from pretrain_ops.documents.readers.text_field import FIELD_ADVICE, text_of
from pretrain_ops.documents.sentences import sentence_per_line
from pretrain_ops.documents.separators import Separator
from pretrain_ops.documents.text_settings import AUTO, SKIPPING, TextSettings
from pretrain_ops.documents.units import measure_text, units_of
from pretrain_ops.errors import InputError

NO_TEXT = "no text"


@dataclass(frozen=True)
class TextReader(TextSettings, CorpusReader):
    reports_progress = True

    def members(self, path: str, longest: int, notes: Notes) -> Iterator[Member]:
        def units(file: TextFile) -> Iterator[Unit]:
            try:
                yield from file.units(longest)
            except LateSeparator:
                raise ReadAgain(replace(self, separated_files=tuple(self._separated_files(path)))) from None

        for file in self.open(path, notes):
            yield Member(file.path, units(file), file.is_verbatim)

    def open(self, path: str, notes: Notes) -> Iterator["TextFile"]:
        """The file, or each one in it, that has text."""
        for found in read_files(path, self, notes):
            is_apart = found.format == PLAIN and is_description(found.stream.name)
            own = notes.descriptions.setdefault(found.stream.path, Notes()) if is_apart else notes
            own.formats[found.format] += 1
            yield TextFile(found._replace(notes=own), self)

    def measure(self, path: str, content: bytes) -> Measure:
        return measure_text(content)

    def _separated_files(self, path: str) -> Iterator[str]:
        """Search all of an archive's members at once, so that it is not read again for each."""
        separator = Separator(self.separator)
        for found in read_files(path, self, Notes()):
            lines = found.text.lines(limits.DOCUMENT_BYTES, "Divide it.") if found.text else ()
            if found.format == PLAIN and any(separator.is_in(run) for _, run in lines):
                yield found.stream.path


class TextFile:
    """It can be read once, as `sample_runs` or as `units`."""

    def __init__(self, found: Recognised, settings: TextSettings) -> None:
        self.path = found.stream.path
        self._found, self._settings, self._notes = found, settings, found.notes
        text = found.text if found.format == PLAIN else None
        self._plain = PlainText(found, text, settings, self._refuse_or_drop) if text else None
        self._is_rewritten = settings.sentences == "split" or bool(settings.validation_fraction)

    def is_verbatim(self) -> bool:
        text, plain = self._found.text, self._plain
        return bool(text and text.is_verbatim and plain and not plain.is_rewritten) and not self._is_rewritten

    def units(self, longest: int) -> Iterator[Unit]:
        runs = self._runs(is_sample=False)
        if fraction := self._settings.validation_fraction:
            units = units_by_side(runs, longest, fraction, self.path)
        else:
            units = units_of(runs, longest)
        kept = 0
        for unit in islice(units, 1):
            # Blank lines belong to the document before them, so only those that start a file stand alone.
            kept += unit[1] and not structure.is_blank(unit[0])
            yield unit
        for unit in units:
            kept += unit[1]
            yield unit
        self._notes.keep(kept)

    def sample_runs(self) -> Iterator[bytes]:
        """Yield large runs of whole lines, for a use to which it does not matter where documents end."""
        return self._runs(is_sample=True)

    def _runs(self, is_sample: bool) -> Iterator[bytes]:
        settings = self._settings
        if self._plain:
            runs = self._plain.runs(is_sample)
        else:
            runs = structure.document_per_row(self._row_texts(), settings.keeps_every_character)
        if settings.sentences == "split":
            runs = sentence_per_line(runs)
        elif settings.takes_long_lines:
            runs = self._with_long_lines_divided(runs)
        size, misfits = 0, [self._plain.misfit if self._plain else None]
        for run in runs:
            if not size and settings.sentences != "split" and not settings.as_is:
                misfits.append(fit.sentence_misfit(run, splits_long_lines=settings.sentences == AUTO))
            size += len(run)
            yield run
        for misfit in filter(None, misfits):
            self._notes.misfits[misfit] += size

    def _with_long_lines_divided(self, runs: Iterator[bytes]) -> Iterator[bytes]:
        """Only the lines that a worker could not hold are divided here. The recipe knows what else is too long."""
        for run in runs:
            if len(run) <= limits.LINE_BYTES:
                yield run
                continue
            for is_long, lines in groupby(io.BytesIO(run), lambda line: len(line) > limits.LINE_BYTES):
                self._is_rewritten |= is_long
                text = b"".join(lines)
                yield from sentence_per_line([text]) if is_long else [text]

    def _row_texts(self) -> Iterator[bytes]:
        fields, is_exact = self._found.text_fields, self._settings.keeps_every_character
        try:
            for row in self._found.rows(fields):
                if isinstance(row, Filtered):
                    self._notes.filter_out(row.reason, self._found.place(row.number), row.characters)
                    continue
                text = row if isinstance(row, Fault) else text_of(row, fields, is_exact)
                if isinstance(text, Fault):
                    self._refuse_or_drop(text)
                elif len(text) > limits.LINE_BYTES and (long_line := self._settings.long_line_in(text, row.number)):
                    self._refuse_or_drop(long_line._replace(number=row.number))
                elif structure.is_blank(text):
                    self._notes.drop(NO_TEXT, self._found.place(row.number), len(text.decode()))
                else:
                    yield text
        except MissingColumn as error:
            raise InputError(f"{error} {FIELD_ADVICE}") from error

    def _refuse_or_drop(self, fault: Fault) -> None:
        if self._settings.on_error != "skip":
            advice = f"To drop such documents, set {SKIPPING}."
            if self._found.format != PLAIN and self._found.stream.name.endswith(".txt"):
                advice += f" If the file is plain text and not {self._found.format}, set `corpus.format: text`."
            raise InputError(f"{self._found.place(fault.number)}: {fault.message} {advice}")
        self._notes.drop(fault.reason, self._found.place(fault.number), fault.characters)


def empty_corpus_error(file_count: int) -> InputError:
    return InputError(
        f"The corpus is empty: its {file_count} file(s) hold no text, or only blank lines. "
        "Point corpus.paths at files that have some."
    )
