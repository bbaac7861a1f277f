"""Read a Parquet file's records by row group."""

import functools
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow
from pyarrow import parquet

from pretrain_ops.containers.base import Fetched, Fetcher, StoredFile
from pretrain_ops.containers.errors import DamagedRecord, NoSuchRecord, UnreadableRecord
from pretrain_ops.containers.fetching import blaming_files, read_by_file
from pretrain_ops.containers.file_table import FileTable
from pretrain_ops.containers.parquet.columns import arrow_schema, as_records
from pretrain_ops.records.record import Record
from pretrain_ops.records.schema import Indices, Records, Schema
from pretrain_ops.records.sequences import starts_of
from pretrain_ops.storage import files
from pretrain_ops.store.columns import number_column

FOOTERS_KEPT = 256


class RowGroups:
    """A file's row groups. PyArrow's threads are not used, since the process may fork and each worker has a core."""

    def __init__(self, file: Any, schema: Schema, footer: parquet.FileMetaData | None = None) -> None:
        self._schema = schema
        with _naming_damage("its footer cannot be read, so it is damaged, cut off or not a Parquet file"):
            self._file = parquet.ParquetFile(file, metadata=footer, pre_buffer=False, page_checksum_verification=True)
            self.footer, columns = self._file.metadata, self._file.schema_arrow
        if not columns.equals(arrow_schema(schema)):
            has = ", ".join(f"{column.name} ({column.type})" for column in columns)
            raise UnreadableRecord(f"its columns are not the recipe's: {has}")
        counts = [self.footer.row_group(group).num_rows for group in range(self.footer.num_row_groups)]
        self.starts = starts_of(np.array(counts, np.int64))

    def __iter__(self) -> Iterator[Records]:
        for group in range(len(self.starts) - 1):
            table = self.table(group)
            try:
                yield as_records(table, self._schema)
            except DamagedRecord as error:
                offset = self.footer.row_group(group).column(0).data_page_offset
                raise DamagedRecord(self.starts[group] + error.index, offset, error.fault) from error

    def table(self, group: int) -> pyarrow.Table:
        with _naming_damage(f"records {self.starts[group]} to {self.starts[group + 1] - 1} are damaged"):
            table = self._file.read_row_group(group, use_threads=False)
            table.validate(full=True)
        if len(table) != self.starts[group + 1] - self.starts[group]:
            raise UnreadableRecord(f"row group {group} does not have the records that its footer says")
        return table

    def at(self, indices: Iterable[int]) -> Iterator[Record]:
        table_of, dtypes = functools.lru_cache(1)(self.table), {each.name: each.dtype for each in self._schema}
        for index in indices:
            if not 0 <= index < self.starts[-1]:
                raise NoSuchRecord(index)
            group = int(np.searchsorted(self.starts, index, side="right")) - 1
            [row] = table_of(group).slice(index - self.starts[group], 1).to_pylist()
            yield Record({name: _listed(value) for name, value in row.items()}, dtypes, index)

    def take(self, indices: Indices) -> Iterator[pyarrow.Table]:
        """Yield the records at sorted indices, as a table for each row group."""
        if indices[-1] >= self.starts[-1]:
            raise NoSuchRecord(indices[-1])
        for group, (first, last) in enumerate(pairwise(np.searchsorted(indices, self.starts).tolist())):
            if first < last:
                yield self.table(group).take(number_column(indices[first:last] - self.starts[group]))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value.encode() if isinstance(value, str) else value]


@contextmanager
def _naming_damage(fault: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        # PyArrow reports damage as a bare OSError. One that has a number or a subclass came from the file system.
        if isinstance(error, MemoryError) or (
            isinstance(error, OSError) and (error.errno or type(error) is not OSError)
        ):
            raise
        raise UnreadableRecord(f"{fault} ({str(error).splitlines()[0].rstrip('. ')})") from error


class GroupFetcher(Fetcher):
    def __init__(self, stored_files: Sequence[StoredFile], schema: Schema) -> None:
        self._files, self._schema = FileTable.of(stored_files), tuple(schema)

    def fetch(self, places: Indices, indices: Indices) -> Fetched:
        def tables_of(file: StoredFile, wanted: Indices) -> list[pyarrow.Table]:
            return list(RowGroups(_RangedFile(file), self._schema, _footer_of(file, self._schema)).take(wanted))

        found = read_by_file(tables_of, self._files, places, indices)
        table = pyarrow.concat_tables([table for tables in found for table in tables]).combine_chunks()

        def decoded(picks: Indices) -> Records:
            return as_records(table.take(number_column(picks)), self._schema)

        return blaming_files(decoded, places, indices)


@functools.lru_cache(FOOTERS_KEPT)
def _footer_of(file: StoredFile, schema: Schema) -> parquet.FileMetaData:
    return RowGroups(_RangedFile(file), schema).footer


class _RangedFile(io.RawIOBase):
    """A stored file that is read without a buffer, since reading ahead on a bucket would cost many row groups."""

    def __init__(self, file: StoredFile) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.bytes)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        content = files.read_bytes(self._file.location, self._position, None if size < 0 else self._position + size)
        self._position += len(content)
        return content
