"""Reads Parquet and Arrow, a batch at a time and only the columns that are asked for."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

from pretrain_ops.documents.decoding import Fault
from pretrain_ops.documents.expansion import Expansion
from pretrain_ops.documents.readers import wikitext
from pretrain_ops.documents.readers.base import Reader, Recognised, Rows
from pretrain_ops.documents.readers.row import AmbiguousName, MissingColumn, Row, matching_name
from pretrain_ops.documents.streams import READ_BYTES, Stream, damaged
from pretrain_ops.errors import InputError
from pretrain_ops.progress import report

BATCH_ROWS = 64
ARROW_FILE_MARK, PARQUET_MARK = b"ARROW1", b"PAR1"
"""These stand at both ends of a file."""
_STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"

_Batches = Iterator[tuple[Any, list[str]]]
"""Each batch comes with the columns that are left out of it."""
_DESCRIPTION = b"huggingface"


class Parquet(Reader):
    suffixes, is_binary, numbered_by = ("parquet",), True, "row"

    def recognises(self, head: bytes) -> bool:
        return re.match(PARQUET_MARK + rb"[\0-\x1f]", head) is not None

    def rows(self, file: Recognised, required: Sequence[str], optional: Sequence[str]) -> Rows:
        return wikitext.as_articles(file, _read(file.stream, "parquet", required, optional))


class Arrow(Reader):
    suffixes, is_binary, numbered_by = ("arrow", "feather"), True, "row"

    def recognises(self, head: bytes) -> bool:
        is_stream = head.startswith(b"\xff\xff\xff\xff") and head[7:8] == b"\0" and head[10:12] == b"\0\0"
        return is_stream or head.startswith(ARROW_FILE_MARK + b"\0\0")

    def rows(self, file: Recognised, required: Sequence[str], optional: Sequence[str]) -> Rows:
        return wikitext.as_articles(file, _read(file.stream, "arrow", required, optional))


def _read(stream: Stream, kind: str, required: Sequence[str], optional: Sequence[str]) -> Iterator[Row | Fault]:
    import pyarrow

    with stream.seekable() as file:
        expansion, number = Expansion(stream.path), 1
        expansion.took(file.seek(0, os.SEEK_END))
        try:
            for batch, unread in (_parquet if kind == "parquet" else _arrow)(stream, file, required, optional):
                expansion.gave(batch.nbytes)
                yield from _rows(batch, number, unread)
                number += len(batch)
        except AmbiguousName as error:
            raise InputError(f"{stream.path}: {error}") from None
        except (pyarrow.ArrowException, OSError) as error:
            if getattr(error, "errno", None):  # pyarrow's own errors have no number.
                raise
            raise damaged(stream.path, kind.title(), str(error).strip().partition("\n")[0].rstrip(".")) from error


def _parquet(stream: Stream, file: IO[bytes], required: Sequence[str], optional: Sequence[str]) -> _Batches:
    import pyarrow.parquet

    size = file.tell()
    table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
    _refuse_joined(stream.path, file, _end_of_columns(table.metadata), PARQUET_MARK)
    columns, unread = _columns(stream.path, table.schema_arrow.names, required, optional)
    # A row group at a time, since pyarrow keeps what it has read of the others.
    for group in range(table.num_row_groups):
        yield from ((batch, unread) for batch in table.iter_batches(BATCH_ROWS, [group], columns, use_threads=False))
        report(read=size // table.num_row_groups)


def _end_of_columns(metadata: Any) -> int:
    if not metadata.num_row_groups:
        return 0
    last = metadata.row_group(metadata.num_row_groups - 1).column(metadata.num_columns - 1)
    return int((last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size)


def _arrow(stream: Stream, file: IO[bytes], required: Sequence[str], optional: Sequence[str]) -> _Batches:
    tables = _arrow_file if stream.head.startswith(ARROW_FILE_MARK) else _arrow_streams
    for names, batches in tables(stream.path, file):
        columns, unread = _columns(stream.path, names, required, optional)
        for batch in batches:
            wanted = batch.select(columns)
            wanted.validate()
            report(read=batch.nbytes)
            yield from ((wanted.slice(start, BATCH_ROWS), unread) for start in range(0, len(wanted), BATCH_ROWS))


def _arrow_file(path: str, file: IO[bytes]) -> Iterator[tuple[list[str], Iterator[Any]]]:
    import pyarrow.ipc

    reader = pyarrow.ipc.open_file(file, options=pyarrow.ipc.IpcReadOptions(use_threads=False))
    yield reader.schema.names, map(reader.get_batch, range(reader.num_record_batches))
    _refuse_joined(path, file, file.tell() if reader.num_record_batches else 0, ARROW_FILE_MARK)


def _arrow_streams(path: str, file: IO[bytes]) -> Iterator[tuple[list[str], Iterator[Any]]]:
    """Yield each stream's column names and batches. A file that was appended to has several streams."""
    import pyarrow.ipc

    size = file.tell()
    file.seek(max(size - len(_STREAM_END), 0))
    if file.read() != _STREAM_END:  # pyarrow does not mind a stream that is cut off between batches.
        raise damaged(path, "Arrow", "its end mark is missing")
    file.seek(0)
    while file.tell() < size:
        reader = pyarrow.ipc.open_stream(file, options=pyarrow.ipc.IpcReadOptions(use_threads=False))
        yield reader.schema.names, reader


def _refuse_joined(path: str, file: IO[bytes], end_of_rows: int, mark: bytes) -> None:
    """Refuse concatenated files, in which the last footer points at the first file's rows. Two marks meet in them.

    A column's statistics may spell the two marks too, but not after the zero that ends a footer's length.
    """
    file.seek(max(end_of_rows, 0))
    seen = b""
    while more := file.read(READ_BYTES):
        if b"\0" + mark + mark in (seen := seen[-2 * len(mark) :] + more):
            raise InputError(
                f"{path} is several files joined into one, which its format does not allow. "
                "List the separate files in corpus.paths."
            )


def _columns(
    path: str, names: list[str], required: Sequence[str], optional: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return the columns to read, and the others."""
    columns = []
    for field in [*required, *optional]:
        if name := matching_name(field, names) or matching_name(field.partition(".")[0], names):
            columns.append(name)
        elif field in required:
            raise MissingColumn(path, field, names)
    return list(dict.fromkeys(columns)), [name for name in names if name not in columns]


def _rows(batch: Any, first: int, unread: list[str]) -> Iterator[Row | Fault]:
    try:
        rows = batch.to_pylist()
    except UnicodeDecodeError:
        if len(batch) == 1:
            yield Fault(first, "invalid UTF-8", "its text is not valid UTF-8. Write the file again.")
        else:
            for index in range(len(batch)):
                yield from _rows(batch.slice(index, 1), first + index, unread)
    else:
        description = (batch.schema.metadata or {}).get(_DESCRIPTION, b"")
        yield from (Row(number, values, unread, description) for number, values in enumerate(rows, first))
