"""Files of interactions. Each is parsed as the corpus is split, so a bad one stops a build before it writes."""

import codecs
import functools
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple, cast

from pretrain_ops.containers.errors import UnreadableRecord
from pretrain_ops.containers.tfrecord.frames import is_header, read_rest, size_in
from pretrain_ops.containers.tfrecord.wire import FOOTER_BYTES, HEADER_BYTES
from pretrain_ops.documents.corpus_reader import CorpusReader, Measure, Member, Piece, Unit
from pretrain_ops.documents.notes import Notes
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.tapas import json_lines, text_lines
from pretrain_ops.recipes.tapas.interaction import LARGEST_INTERACTION, Interaction, Malformed
from pretrain_ops.storage import files

_NAME = re.compile(r"\.(\w+?)(?:\.gz|-\d+-of-\d+)*\Z", re.IGNORECASE)
_LIMIT = f"{LARGEST_INTERACTION >> 20} MiB"
_GZIP_START = b"\x1f\x8b\x08"
_CARRIAGE_RETURNS = "it holds carriage returns. End each line with a line feed"


class _Format(NamedTuple):
    unit: str
    split: Callable[[IO[bytes]], Iterator[bytes]]
    parse: Callable[[bytes], Interaction | None]
    """None for a blank line."""


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    while line := file.readline(LARGEST_INTERACTION + 1):
        if len(line) > LARGEST_INTERACTION:
            raise Malformed(f"it is longer than the limit of {_LIMIT}. Write one table a line")
        yield line


def _line_format(parse_line: Callable[[str], Interaction | None]) -> _Format:
    def parse(line: bytes) -> Interaction | None:
        try:
            text = line.removeprefix(codecs.BOM_UTF8).decode().rstrip()
        except UnicodeDecodeError as error:
            raise Malformed(
                f"byte 0x{error.object[error.start]:02X} is not valid UTF-8. "
                "Convert the file, for example with `iconv -f WINDOWS-1252 -t UTF-8` or `-f UTF-16`"
            ) from error
        # The whole rest of the file would pass for a comment.
        if "\r" in text and text.lstrip().startswith("#"):
            raise Malformed(_CARRIAGE_RETURNS)
        try:
            return parse_line(text) if text else None
        except Malformed as error:
            if "\r" in text:
                raise Malformed(_CARRIAGE_RETURNS) from error
            raise

    return _Format("line", _lines, parse)


def _frames(file: IO[bytes]) -> Iterator[bytes]:
    try:
        while header := file.read(HEADER_BYTES):
            if (size := size_in(header)) > LARGEST_INTERACTION:
                raise Malformed(f"its {size:,} bytes are above the limit of {_LIMIT}. Divide the table")
            yield b"".join([header, *read_rest(file.read, size)])
    except UnreadableRecord as error:
        raise Malformed(f"{error}. The file is damaged or is no TFRecord; fetch or write it again") from error


def _parse_frame(frame: bytes) -> Interaction:
    from pretrain_ops.recipes.tapas.messages import parse_binary

    return parse_binary(frame[HEADER_BYTES:-FOOTER_BYTES])


_RECORDS = _Format("record", _frames, _parse_frame)
_FORMATS = {
    "txtpb": _line_format(text_lines.parse_line),
    **dict.fromkeys(("jsonl", "ndjson", "json"), _line_format(json_lines.parse_line)),
    **dict.fromkeys(("tfrecord", "tfrecords"), _RECORDS),
}


class InteractionReader(CorpusReader):
    def members(self, path: str, longest: int, notes: Notes) -> Iterator[Member]:
        yield Member(path, self._units(path), functools.cache(lambda: not _is_gzip(path)))

    def _units(self, path: str) -> Iterator[Unit]:
        kind = _format_of(path)
        with _opened(path) as file:
            for unit, _ in _parsed(file, kind, path, 1):
                yield unit, True, False

    def measure(self, path: str, content: bytes) -> Measure:
        units = list(_format_of(path).split(io.BytesIO(content)))
        written = sum(not unit.isspace() for unit in units)
        return Measure(len(units), written, written)


def read_interactions(pieces: Iterable[Piece]) -> Iterator[Interaction]:
    for piece in pieces:
        parsed = _parsed(io.BytesIO(piece.content), _format_of(piece.path), piece.path, piece.first_line)
        yield from (interaction for _, interaction in parsed if interaction)


def _parsed(file: IO[bytes], kind: _Format, path: str, number: int) -> Iterator[tuple[bytes, Interaction | None]]:
    try:
        for unit in kind.split(file):
            yield unit, kind.parse(unit)
            number += 1
    except Malformed as error:
        raise InputError(f"{path}, {kind.unit} {number}: {error}.") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(
            f"{path}, {kind.unit} {number}: it is not a whole, sound gzip file ({error}). Fetch or write it again."
        ) from error


def _format_of(path: str) -> _Format:
    if (name := _NAME.search(path)) and (kind := _FORMATS.get(name[1].lower())):
        return kind
    raise InputError(
        f"{path}: its name does not tell its format. Tables are read from .txtpb, .tfrecord and .jsonl files, "
        "plain or with .gz added. Rename it, or leave it out of corpus.paths."
    )


def _is_gzip(path: str) -> bool:
    """TensorFlow compresses without changing the name, so the content counts too."""
    start = files.read_bytes(path, 0, HEADER_BYTES)
    if re.search(r"\.gz(-\d+-of-\d+)?\Z", path, re.IGNORECASE):
        if not start:
            raise InputError(f"{path} is empty, which no whole gzip file is. Fetch or write it again.")
        return True
    # A record's length can have those same bytes.
    return start.startswith(_GZIP_START) and not (_format_of(path) is _RECORDS and is_header(start))


@contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    compressed = _is_gzip(path)
    with files.open_to_read(path) as file:
        # Not all of fsspec's files take a limit in `readline`.
        source = gzip.GzipFile(fileobj=file) if compressed else file
        yield io.BufferedReader(cast(io.RawIOBase, source), 1 << 20)
