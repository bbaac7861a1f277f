"""Text as units, between which a shard may be cut: whole documents, or the lines of one that is too long."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from pretrain_ops.documents import limits
from pretrain_ops.documents.corpus_reader import Measure, Unit
from pretrain_ops.documents.structure import BLANK_IN_LINE, DOCUMENT_END, KEPT_BLANK, is_blank
from pretrain_ops.errors import InputError

LONGEST_PIECE = 16  # SentencePiece's default bound on the characters of a token.

# A document's last newline is an empty kept line, which must not become a part without any text.
_LINE_END = re.compile(rb"\n(?!%b\n)(?:(?:%b)*+\n)*+" % (KEPT_BLANK, BLANK_IN_LINE))
_NEWLINE, _SPACE, _FIRST_CONTINUATION_BYTE, _FIRST_LEADING_BYTE = 0x0A, 0x20, 0x80, 0xC0


def measure_text(content: bytes) -> Measure:
    codes = np.frombuffer(content, np.uint8)
    visible = codes > _SPACE
    words = np.count_nonzero(visible[1:] > visible[:-1]) + visible[0]
    characters = np.count_nonzero(visible)
    if not content.isascii():
        characters -= np.count_nonzero((codes >= _FIRST_CONTINUATION_BYTE) & (codes < _FIRST_LEADING_BYTE))
    lines = int(np.count_nonzero(codes == _NEWLINE))
    if is_blank(content):
        return Measure(lines, 0, 0)
    return Measure(lines, int(words), int(max(1, words, characters // LONGEST_PIECE)))


def units_of(runs: Iterable[bytes], longest: int) -> Iterator[Unit]:
    """Yield each document with the blank lines after it, but one over `longest` line by line."""
    searched: list[bytes] = []  # The start of the current document.
    size, rest, overlong = 0, b"", False
    for run in runs:
        text, start = rest + run, 0
        for match in DOCUMENT_END.finditer(text):
            end = match.end()
            if end == len(text):
                break  # More blank lines may follow.
            document = text[start:end] if start else b"".join([*searched, text[:end]])
            if overlong or len(document) > longest:
                yield from by_line(document)
            else:
                yield document, True, False
            start, overlong = end, False
        if start:
            searched, size = [], 0
        # The last line is searched again with the line end before it, since it may be blank.
        last_line = max(text.rfind(b"\n", start, -1), start)
        searched.append(text[start:last_line])
        size, rest = size + last_line - start, text[last_line:]
        if size + len(rest) > longest:
            pending, searched, size, overlong = b"".join([*searched, rest]), [], 0, True
            for rest, is_last, _ in by_line(pending):
                if not is_last:
                    yield rest, False, False
            if len(rest.partition(b"\n")[2]) > longest:  # Blank lines without end.
                yield rest, False, False
                rest = b""
    if last := b"".join([*searched, rest]):
        yield from by_line(last) if overlong else [(last, True, False)]


def by_line(document: bytes) -> Iterator[Unit]:
    start = 0
    for match in _LINE_END.finditer(document):
        if match.end() < len(document):
            yield document[start : match.end()], False, False
            start = match.end()
    yield document[start:], True, False


def whole_documents(runs: Iterable[bytes], path: str, setting: str) -> Iterator[bytes]:
    """Each with the blank lines after it. `setting` is the one that cannot do with less."""
    for document, is_whole, _ in units_of(runs, limits.DOCUMENT_BYTES):
        if not is_whole or len(document) > limits.DOCUMENT_BYTES:
            raise too_long_for(setting, path)
        yield document


def too_long_for(setting: str, path: str) -> InputError:
    return InputError(
        f"{path} has a document longer than the limit of {limits.mebibytes(limits.DOCUMENT_BYTES)}, and {setting} "
        "needs each one whole. Divide it, or say in corpus.documents where documents end."
    )


def has_document_end(text: bytes) -> bool:
    return DOCUMENT_END.search(text) is not None


def ended(document: bytes) -> bytes:
    """With a blank line after it, which the last of a file may lack."""
    document += b"" if document.endswith(b"\n") else b"\n"
    return document if document.endswith(b"\n\n") or has_document_end(document) else document + b"\n"
