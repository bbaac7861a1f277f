"""Reading a file of any format as documents of text."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

import numpy as np

from pretrain_ops.documents import fit, limits
from pretrain_ops.documents.blanks import is_blank
from pretrain_ops.documents.corpus_reader import CorpusReader, Measure, Member, ReadAgain
from pretrain_ops.documents.decoding import Fault
from pretrain_ops.documents.dividing import without_inner_blank_lines
from pretrain_ops.documents.document import Document, text_hash
from pretrain_ops.documents.formats import read_files
from pretrain_ops.documents.holdout import holding_out
from pretrain_ops.documents.long_documents import joined, whole_documents
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.plain_text import LateSeparator, PlainText
from pretrain_ops.documents.readers.base import PLAIN, Recognised
from pretrain_ops.documents.row_documents import documents_of_rows
from pretrain_ops.documents.sentences import in_sentences, sentence_per_line
from pretrain_ops.documents.separators import Separator
from pretrain_ops.documents.source_code import is_description
from pretrain_ops.documents.text_settings import AUTO, SKIPPING, TextSettings
from pretrain_ops.errors import InputError
from pretrain_ops.progress import plural

LONGEST_PIECE = 16  # SentencePiece's default bound on the characters of a token.
_SPACE, _FIRST_CONTINUATION_BYTE, _FIRST_LEADING_BYTE = 0x20, 0x80, 0xC0


@dataclass(frozen=True)
class TextReader(TextSettings, CorpusReader):
    reports_progress = True

    def members(self, path: str, longest: int, notes: Notes) -> Iterator[Member]:
        def documents(file: TextFile) -> Iterator[Document]:
            try:
                yield from file.documents(longest)
            except LateSeparator:
                raise ReadAgain(replace(self, separated_files=tuple(self._separated_files(path)))) from None

        for file in self.open(path, notes):
            yield Member(file.path, documents(file), file.is_verbatim)

    def open(self, path: str, notes: Notes) -> Iterator["TextFile"]:
        """Yield the file, or each one in it, that has text."""
        for found in read_files(path, self, notes):
            is_apart = found.format == PLAIN and is_description(found.stream.name)
            own = notes.of_description(found.stream.path) if is_apart else notes
            own.formats[found.format] += 1
            yield TextFile(found._replace(notes=own), self)

    def shaped(self, curated: Iterator[Document], path: str, longest: int) -> Iterator[Document]:
        """Apply the steps that wait until after curation: dividing into sentences and holding documents out."""
        parts = _in_lines(curated, self, may_have_blank_lines=True, on_dividing=lambda: None)
        return joined(
            holding_out(parts, self.validation_fraction, path) if self.validation_fraction else parts, longest
        )

    def measure(self, content: bytes, documents: Sequence[Document]) -> Measure:
        if is_blank(content):
            return Measure(0, 0)
        codes = np.frombuffer(content, np.uint8)
        visible = codes > _SPACE
        words = np.count_nonzero(visible[1:] > visible[:-1]) + visible[0]
        if words > len(content) // LONGEST_PIECE:  # This is so wherever blanks stand between words.
            return Measure(int(words), int(words))
        characters = np.count_nonzero(visible)
        if not content.isascii():
            characters -= np.count_nonzero((codes >= _FIRST_CONTINUATION_BYTE) & (codes < _FIRST_LEADING_BYTE))
        return Measure(int(words), int(max(1, words, characters // LONGEST_PIECE)))

    def marks_document_ends(self) -> bool:
        return not self.as_is

    def _separated_files(self, path: str) -> Iterator[str]:
        """Search all of an archive's members at once, so that it is not read again for each."""
        separator = Separator(self.separator)
        for found in read_files(path, self, Notes()):
            lines = found.text.lines(limits.DOCUMENT_BYTES, "Divide it.") if found.text else ()
            if found.format == PLAIN and any(separator.is_in(run) for _, run in lines):
                yield found.stream.path


class TextFile:
    """One file or archive member that has text. It can be read once, as `documents` or as `parts`."""

    def __init__(self, found: Recognised, settings: TextSettings) -> None:
        self.path = found.stream.path
        self._found, self._settings, self._notes = found, settings, found.notes
        text = found.text if found.format == PLAIN else None
        self._plain = PlainText(found, text, settings, self._refuse_or_drop) if text else None
        self._is_rewritten = settings.sentences == "split" or bool(settings.validation_fraction)

    def is_verbatim(self) -> bool:
        text, plain = self._found.text, self._plain
        return bool(text and text.is_verbatim and plain and not plain.is_rewritten) and not self._is_rewritten

    def documents(self, longest: int) -> Iterator[Document]:
        """Yield each document, but one over `longest` bytes line by line, and note how many there are."""
        parts = self.parts(is_sample=False)
        if (fraction := self._settings.validation_fraction) and not self._settings.is_for_curation:
            parts = holding_out(parts, fraction, self.path)
        documents, misfit = self._sentence_misfit(joined(parts, longest))
        kept = size = 0
        for document in documents:
            length = len(document.content)
            kept, size = kept + (document.ends and length > document.gap), size + length
            yield document
        self._notes.keep(kept)
        for each in filter(None, (self._plain.misfit if self._plain else None, misfit)):
            self._notes.misfits[each] += size

    def parts(self, is_sample: bool) -> Iterator[Document]:
        """Yield the documents as they are read, which is in parts if they are long."""
        settings, plain = self._settings, self._plain
        parts = plain.documents(is_sample) if plain else documents_of_rows(self._found, self._refuse_or_drop)
        if settings.is_for_curation:
            return parts
        may_have_blank_lines = not plain or plain.may_have_inner_blank_lines
        if not is_sample and (settings.sentences == "split" or (may_have_blank_lines and not settings.as_is)):
            parts = _named_by_text(parts)
        return _in_lines(parts, settings, may_have_blank_lines, self._note_rewriting)

    def _note_rewriting(self) -> None:
        self._is_rewritten = True

    def _sentence_misfit(self, documents: Iterator[Document]) -> tuple[Iterator[Document], str | None]:
        """Judge the first documents. Return all of them, and what their lines look like if not sentences."""
        settings, start, size = self._settings, [], 0
        if settings.sentences == "split" or settings.as_is:
            return documents, None
        while size < fit.SAMPLE_BYTES and (document := next(documents, None)):
            start.append(document)
            size += len(document.content)
        text = b"".join(document.content for document in start)
        return chain(start, documents), fit.sentence_misfit(text, settings.sentences == AUTO) if text.strip() else None

    def _refuse_or_drop(self, fault: Fault) -> None:
        if self._settings.on_error != "skip":
            may_be_plain = self._found.stream.name.endswith(".txt") or self._settings.documents == "file"
            advice = f"To drop such documents, set {SKIPPING}."
            if self._found.format != PLAIN and may_be_plain:
                advice += f" If the file is plain text and not {self._found.format}, set `corpus.format: text`."
            raise InputError(f"{self._found.place(fault.number)}: {fault.message} {advice}")
        self._notes.drop(fault.reason, self._found.place(fault.number, fault.id), fault.characters)


def _named_by_text(parts: Iterator[Document]) -> Iterator[Document]:
    """Hash the text before its lines are rewritten. Curation does so too, and a blocklist must find the same id."""
    held: list[Document] = []
    size = 0
    for part in parts:
        held.append(part)
        size += len(part.content)
        is_too_long, has_name = size > limits.DOCUMENT_BYTES, part.id or part.is_file
        if part.ends or is_too_long or has_name:
            if not (is_too_long or has_name) and (whole := next(joined(held))).has_text:
                name = text_hash(whole).hex().encode()
                for each in held:
                    each.id = name
            yield from held
            held, size = [], 0 if part.ends else size


def _in_lines(
    parts: Iterator[Document], settings: TextSettings, may_have_blank_lines: bool, on_dividing: Callable[[], None]
) -> Iterator[Document]:
    """Give the documents the lines that the recipe wants."""
    if settings.sentences == "split":
        parts = in_sentences(parts)
    elif settings.takes_long_lines:
        parts = _with_long_lines_divided(parts, on_dividing)
    return without_inner_blank_lines(parts) if may_have_blank_lines and not settings.as_is else parts


def _with_long_lines_divided(parts: Iterator[Document], on_dividing: Callable[[], None]) -> Iterator[Document]:
    """Only the lines that a worker could not hold are divided here. The recipe knows what else is too long."""
    for part in parts:
        if len(part.content) > limits.LINE_BYTES:
            written: list[bytes] = []
            for is_long, lines in groupby(io.BytesIO(part.content), lambda line: len(line) > limits.LINE_BYTES):
                if is_long:
                    on_dividing()
                text = b"".join(lines)
                written += sentence_per_line([text]) if is_long else [text]
            part.content = b"".join(written)
        yield part


class WholeDocumentReader(TextReader):
    """A reader that never divides a document, so a shard grows to hold a long one."""

    def members(self, path: str, longest: int, notes: Notes) -> Iterator[Member]:
        needed_by = "curate" if self.is_for_curation else "this recipe"
        for member in super().members(path, limits.DOCUMENT_BYTES, notes):
            yield member._replace(documents=whole_documents(member.documents, member.path, needed_by))

    def shaped(self, curated: Iterator[Document], path: str, longest: int) -> Iterator[Document]:
        return super().shaped(curated, path, limits.DOCUMENT_BYTES)


def empty_corpus_error(file_count: int) -> InputError:
    return InputError(
        f"The corpus is empty: there is no text, or only blank lines, in its {plural(file_count, 'file')}. "
        "Point corpus.paths at files that have text."
    )
