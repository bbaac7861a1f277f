"""A shard's text as lines or documents, for a recipe."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.documents.structure import BLANK_LINES, DOCUMENT_END, KEPT_BLANK

_KEPT_BLANK_LINE = re.compile(KEPT_BLANK + rb".*\n?")


def as_lines(piece: Piece) -> bytes:
    """The text as the original scripts see it: without carriage returns, and each line ended by a newline."""
    text = piece.content.replace(b"\r", b"")
    if KEPT_BLANK in text:
        text = _KEPT_BLANK_LINE.sub(b"", text)
    return text + b"\n" if text and not text.endswith(b"\n") else text


class Document(NamedTuple):
    text: str
    ends: bool
    """False if it is too long for one shard, and goes on in the next."""
    begins: bool = True
    """False if it is the rest of one that began in an earlier shard."""


def documents_of(piece: Piece) -> Iterator[Document]:
    """Yield each one's text. It loses its last line end, and has LF for CRLF, unless the reader marked them as kept."""
    content = piece.content.replace(b"\r\n", b"\n") if b"\r" in piece.content else piece.content
    first = BLANK_LINES.match(content)
    start = first.end() if first else 0
    begins = bool(first) or not piece.continues
    for match in DOCUMENT_END.finditer(content, start):
        yield Document(_decoded(content[start : match.start()]), ends=True, begins=begins)
        start, begins = match.end(), True
    text, _, last_line = (whole := _decoded(content[start:])).rpartition("\n")
    if whole.strip() or KEPT_BLANK in content[start:]:
        yield Document(whole if piece.goes_on or last_line.strip() else text, ends=not piece.goes_on, begins=begins)


def _decoded(content: bytes) -> str:
    return content.replace(KEPT_BLANK, b"").decode()
