"""A file of plain text, divided into documents as `corpus.documents` says or as the file itself shows."""

import re
from collections.abc import Callable, Iterator
from itertools import chain

from pretrain_ops.documents import dividing, fit, limits
from pretrain_ops.documents.ambiguity import Choices
from pretrain_ops.documents.decoding import Fault, Text
from pretrain_ops.documents.document import Document
from pretrain_ops.documents.long_documents import whole_documents
from pretrain_ops.documents.readers.base import Recognised
from pretrain_ops.documents.separators import Separator
from pretrain_ops.documents.source_code import is_source_code
from pretrain_ops.documents.text_settings import AUTO, LONG_LINE_ADVICE, RAW, SKIPPING, TextSettings

LOOKAHEAD_BYTES = 1 << 20
"""How much of a file is searched for a separator before any is divided. A later one costs a second reading."""
_SEPARATED = "separated"
_RETURN_IN_LINE = re.compile(rb"\r(?=[^\r\n])")

Lines = Iterator[tuple[int, bytes]]
"""Large runs of whole lines, each with the number of its first."""


class LateSeparator(Exception):
    """A file's first separator came after some of its text had been divided in another way."""


class PlainText:
    def __init__(self, found: Recognised, text: Text, settings: TextSettings, reject: Callable[[Fault], None]) -> None:
        """`reject` raises an error for a bad document, or counts it as dropped."""
        self._found, self._text, self._settings, self._reject = found, text, settings, reject
        self._documents, self._separator = settings.documents, Separator(settings.separator)
        self.is_rewritten = False
        self.misfit: str | None = None

    def documents(self, is_sample: bool) -> Iterator[Document]:
        """Return the file's documents. Unless they are for a sample, reading them may raise `LateSeparator`."""
        is_exact = self._settings.keeps_every_character
        if is_exact and self._documents in (AUTO, "file"):
            self._text.keep_returns()
        lines = self._lines()
        if self._documents == AUTO or self._settings.separator:
            lines, size = self._look_for_separator(lines, is_sample)
        if self._documents == AUTO:
            lines = self._choose_documents(lines, size)
        elif self._documents != _SEPARATED:
            self.misfit = fit.document_misfit(self._text.head, self._documents)
        self.is_rewritten |= self._documents != "blank_line"
        if self._settings.on_error == "skip":
            return self._without_bad_documents(self._divided(lines))
        return self._divided(self._checked(lines))

    @property
    def may_have_inner_blank_lines(self) -> bool:
        return self._documents in ("file", _SEPARATED)

    def _divided(self, lines: Lines) -> Iterator[Document]:
        if self._documents == "file":
            return dividing.per_file(lines, self._settings.keeps_every_character)
        if self._documents == _SEPARATED or (self._settings.as_is and self._settings.format == RAW):
            self.is_rewritten = True
            lines = ((number, run.replace(b"\r\n", b"\n")) for number, run in lines)
        if self._documents == _SEPARATED:
            return self._separator.divide(lines)
        return dividing.per_line(lines) if self._documents == "line" else dividing.at_blank_lines(lines)

    def _lines(self) -> Lines:
        settings = self._settings
        is_held_whole = settings.takes_long_lines or settings.on_error == "skip"
        limit = (limits.DOCUMENT_BYTES, "Divide it.") if is_held_whole else (limits.LINE_BYTES, LONG_LINE_ADVICE)
        lines = self._text.lines(*limit)
        if settings.as_is:
            return lines
        if settings.sentences == "line" or settings.format == RAW:
            return self._warning_of_returns(lines)
        return ((number, _RETURN_IN_LINE.sub(b" ", run) if b"\r" in run else run) for number, run in lines)

    def _warning_of_returns(self, lines: Lines) -> Lines:
        has_warned = False
        for number, run in lines:
            if not has_warned and b"\r" in run and (stray := _RETURN_IN_LINE.search(run)):
                place = self._found.place(number + run.count(b"\n", 0, stray.start()))
                self._found.notes.warn(
                    f"{place}: a carriage return stands inside the line. As in the original scripts, it does not end "
                    "the line, and XLNet and BERT join the words around it. Replace it, as with `tr '\\r' '\\n'`."
                )
                has_warned = True
            yield number, run

    def _look_for_separator(self, lines: Lines, is_sample: bool) -> tuple[Lines, int]:
        """Divide the file at separators if it has one. Return all its lines, and how many bytes were searched."""
        start, size, is_separated = [], 0, self._text.path in self._settings.separated_files
        while not is_separated and size < LOOKAHEAD_BYTES and (numbered := next(lines, None)):
            start.append(numbered)
            size, is_separated = size + len(numbered[1]), self._separator.is_in(numbered[1])
        rest = lines if is_separated or is_sample else _without(self._separator, lines)
        if not is_separated:
            return chain(start, rest), size
        self._documents, lines = _SEPARATED, chain(start, rest)
        return self._counting_choices(lines, is_unclear=False) if self._settings.as_is else lines, size

    def _choose_documents(self, lines: Lines, size: int) -> Lines:
        """Settle what `auto` means for a file without separators that has at least `size` bytes."""
        self._documents = "file" if self._settings.as_is else "blank_line"
        is_unclear = not is_source_code(self._found.stream.name)
        # A short file without blank lines is an ordinary document, but a long one may well have one on each line.
        if self._documents == "blank_line" or (is_unclear and size >= fit.SAMPLE_BYTES):
            self.misfit = fit.document_misfit(self._text.head, "blank_line")
        return self._counting_choices(lines, is_unclear) if self._settings.as_is else lines

    def _counting_choices(self, lines: Lines, is_unclear: bool) -> Lines:
        """Count the documents of each choice. Once a file proves ambiguous no more is yielded, as the build stops."""
        choices = Choices()
        yield from (each for each in choices.counting(lines) if not (is_unclear and choices.are_ambiguous))
        self._found.notes.documents_by_choice.update(choices.counts)
        if is_unclear and choices.are_ambiguous:
            self._found.notes.note_ambiguous(self._text.path)

    def _checked(self, lines: Lines) -> Lines:
        for number, run in lines:
            if fault := self._text.fault_in(run, number):
                self._reject(fault)
            yield number, run

    def _without_bad_documents(self, parts: Iterator[Document]) -> Iterator[Document]:
        for document in whole_documents(parts, self._text.path, SKIPPING):
            content, line = document.content, document.line
            if fault := self._text.fault_in(content, line) or self._settings.long_line_in(content, line):
                text = content[: len(content) - document.gap].decode(errors="replace")
                self._reject(fault._replace(characters=len(text)))
                self.is_rewritten = True
            else:
                yield document


def _without(separator: Separator, lines: Lines) -> Lines:
    for number, run in lines:
        if separator.is_in(run):
            raise LateSeparator
        yield number, run
