"""Converts a stream to UTF-8 with line feeds, and gives it in runs of whole lines."""

import codecs
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import webencodings

from pretrain_ops.documents import limits
from pretrain_ops.documents.streams import Stream, damaged
from pretrain_ops.errors import InputError

UTF8 = "utf-8"
ENCODING_ADVICE = "Name the file's encoding in corpus.encoding, such as windows-1252, utf-16-le or utf-32-le"
_ZEROS_INSIDE, _ZEROS_AT_END = bytes(4096), bytes(16)

# What cannot be decoded becomes a byte that UTF-8 lacks, so that its document can be named, or dropped, later.
_MARK_BAD_BYTES = "pretrain-ops-mark"
codecs.register_error(_MARK_BAD_BYTES, lambda error: ("\udcfe", error.end))


class Fault(NamedTuple):
    """What is wrong with one document or row."""

    number: int
    """The number of its line or row."""
    reason: str
    """A few words, under which such faults are counted."""
    message: str
    characters: int = 0
    """The length of its text, or of the whole row if the text cannot be found in it."""
    id: str | None = None


def encoding_of(head: bytes, named: str | None) -> str:
    """Return the encoding that the spec names, or else the one that a byte-order mark says, or else UTF-8."""
    return named or str(webencodings.decode(head[:4], UTF8)[1].codec_info.name)


class Text:
    """A stream's text. Readers check it with `fault_in`, since only they know which document a bad byte is in."""

    def __init__(self, stream: Stream, encoding: str, warn: Callable[[str], None], raw: bool = False) -> None:
        """With `raw`, the stream's bytes are passed on without any conversion."""
        self.path, self.encoding, self.warn = stream.path, encoding, warn
        has_mark = stream.head.startswith(codecs.BOM_UTF8) and not raw
        self.is_verbatim = stream.file is not None and encoding == UTF8 and not has_mark
        """Whether what has been given so far is a file's own bytes."""
        chunks = stream.chunks() if raw else self._as_utf8(_refusing_zeros(stream))
        self._start = next(chunks, b"").removeprefix(b"" if raw else codecs.BOM_UTF8)
        self._with_returns = chain([self._start], chunks)
        self.head = self._start if raw else next(self._with_line_feeds(iter([self._start])))
        self._chunks = self._with_returns if raw else self._with_line_feeds(self._with_returns)

    def keep_returns(self) -> None:
        """Call this before reading to leave CRLF as it is. A CR that is a file's only line end still becomes LF."""
        if b"\n" in self._start or b"\r" not in self._start:
            self._chunks = self._with_returns

    def chunks(self) -> Iterator[bytes]:
        return filter(None, self._chunks)

    def lines(self, longest: int, advice: str) -> Iterator[tuple[int, bytes]]:
        """Yield large runs of whole lines, each with the number of its first."""
        unfinished: list[bytes] = []
        number, size = 1, 0
        for chunk in self.chunks():
            first_end = chunk.find(b"\n")
            if size + (first_end if first_end >= 0 else len(chunk)) > longest:
                raise InputError(
                    f"{self.path}, line {number} is longer than the limit of {limits.mebibytes(longest)}. {advice}"
                )
            if end := chunk.rfind(b"\n") + 1:
                run, unfinished, size = b"".join([*unfinished, memoryview(chunk)[:end]]), [], 0
                yield number, run
                number += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            unfinished.append(chunk[end:])
            size += len(chunk) - end
        if size:
            run, unfinished = b"".join(unfinished), []
            yield number, run

    def fault_in(self, content: bytes, first_line: int) -> Fault | None:
        if content.isascii():
            return None
        try:
            content.decode()
        except UnicodeDecodeError as error:
            number = first_line + content.count(b"\n", 0, error.start)
            characters = len(content.rstrip(b"\n").decode(errors="replace"))
            what, name = (
                (f"byte 0x{content[error.start]:02X}", "UTF-8")
                if self.encoding == UTF8
                else ("the text", self.encoding)
            )
            message = f"{what} is not valid {name}. {ENCODING_ADVICE}, or correct this line."
            return Fault(number, f"invalid {name}", message, characters)
        return None

    def _as_utf8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        if self.encoding == UTF8:
            yield from chunks
            return
        try:
            for text in codecs.iterdecode(chunks, self.encoding, _MARK_BAD_BYTES):
                yield text.encode(errors="surrogateescape")
        except UnicodeError as error:  # Python's utf-16 and utf-32 need a byte-order mark.
            raise InputError(f"{self.path}, line 1: {error}. {ENCODING_ADVICE}.") from error

    def _with_line_feeds(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Convert CRLF to LF. A lone carriage return ends a line only if the file starts without line feeds."""
        held, has_line_feeds, has_returns_alone = b"", False, False
        for chunk in chunks:
            if held or b"\r" in chunk:
                self.is_verbatim = False
                chunk, held = (held + chunk[:-1], b"\r") if chunk.endswith(b"\r") else (held + chunk, b"")
                chunk = chunk.replace(b"\r\n", b"\n")
                has_returns_alone |= not has_line_feeds and b"\r" in chunk and b"\n" not in chunk
                chunk = chunk.replace(b"\r", b"\n") if has_returns_alone else chunk
            has_line_feeds = has_line_feeds or b"\n" in chunk
            yield chunk
        if held:
            yield held if has_line_feeds and not has_returns_alone else b"\n"


def _refusing_zeros(stream: Stream) -> Iterator[bytes]:
    """Refuse long runs of zeros, since an interrupted copy may have its full size with zeros for the rest."""
    end = b""
    for chunk in stream.chunks():
        if b"\0" in chunk and _ZEROS_INSIDE in end + chunk:
            raise damaged(stream.path, "text", "a part of it is all zeros")
        end = end[-len(_ZEROS_INSIDE) :] + chunk[-len(_ZEROS_INSIDE) :]
        yield chunk
    if end.endswith(_ZEROS_AT_END):
        raise damaged(stream.path, "text", "it ends in zeros")
