"""Files of interactions. Each is parsed as the corpus is split, so a bad one stops a build before it writes."""

import codecs
import functools
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

from pretrain_ops.containers.errors import UnreadableRecord
from pretrain_ops.containers.tfrecord.frames import is_header, read_rest, size_in
from pretrain_ops.containers.tfrecord.wire import FOOTER_BYTES, HEADER_BYTES
from pretrain_ops.documents.archives import read_members
from pretrain_ops.documents.corpus_reader import CorpusReader, Member, Piece
from pretrain_ops.documents.document import Document
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.streams import damaged
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.tapas import json_lines, text_lines
from pretrain_ops.recipes.tapas.interaction import LARGEST_INTERACTION, Interaction, Malformed
from pretrain_ops.storage import files

_NAME = re.compile(r"\.(\w+?)(?:\.(?:gz|zst|bz2|xz)|-\d+-of-\d+)*\Z", re.IGNORECASE)
_LIMIT = f"{LARGEST_INTERACTION >> 20} MiB"
_CARRIAGE_RETURNS = "it holds carriage returns. End each line with a line feed"


class _Format(NamedTuple):
    unit: str
    split: Callable[[IO[bytes]], Iterator[bytes]]
    parse: Callable[[bytes], Interaction | None]
    """A function that parses a line or a record, and gives None for a blank line."""


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    while line := file.readline(LARGEST_INTERACTION + 1):
        if len(line) > LARGEST_INTERACTION:
            raise Malformed(f"it is longer than the limit of {_LIMIT}. Put each table on its own line")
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
        raise Malformed(
            f"{error}. The file is damaged or is not a TFRecord file. Download or write it again"
        ) from error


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
    reports_progress = True

    def members(self, path: str, longest: int, notes: Notes) -> Iterator[Member]:
        # A record's length can have the same bytes as the start of a gzip file.
        is_records = is_header(files.read_bytes(path, 0, HEADER_BYTES))
        for stream in read_members(path, notes.skip, unpack=not is_records):
            if stream.file and re.search(r"\.gz(-\d+-of-\d+)?\Z", stream.name):
                raise damaged(stream.path, "gzip", "it lacks the format's signature")
            parsed = _parsed(stream.as_file(), _format_of(stream.path), stream.path, 1)
            documents = (Document(content, number) for number, (content, _) in enumerate(parsed, 1))
            yield Member(stream.path, documents, functools.partial(bool, stream.file))


def read_interactions(pieces: Iterable[Piece]) -> Iterator[Interaction]:
    return (interaction for piece in pieces for _, interaction in numbered_interactions(piece))


def numbered_interactions(piece: Piece) -> Iterator[tuple[int, Interaction]]:
    parsed = _parsed(io.BytesIO(piece.content), _format_of(piece.path), piece.path, piece.first_line)
    return ((line, interaction) for line, (_, interaction) in enumerate(parsed, piece.first_line) if interaction)


def as_document(line: int, interaction: Interaction) -> Document:
    """Return an interaction as the index has it: its texts and then its table's rows, on a line each."""
    text = "\n".join([*interaction.texts, *map(" | ".join, [interaction.header, *interaction.rows])])
    return Document(text.encode(), line, id=(interaction.id or interaction.table_id).encode())


def _parsed(file: IO[bytes], kind: _Format, path: str, number: int) -> Iterator[tuple[bytes, Interaction | None]]:
    try:
        for unit in kind.split(file):
            yield unit, kind.parse(unit)
            number += 1
    except Malformed as error:
        raise InputError(f"{path}, {kind.unit} {number}: {error}.") from error


def _format_of(path: str) -> _Format:
    if (name := _NAME.search(path)) and (kind := _FORMATS.get(name[1].lower())):
        return kind
    raise InputError(
        f"{path}: the format cannot be told from the file's name. Tables are read from .txtpb, .tfrecord "
        "and .jsonl files, plain or compressed. Rename it, or leave it out of corpus.paths."
    )
