"""Write records as row groups whose ends depend only on the records, and not on how many come at a time."""

import io
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow
from pyarrow import parquet

from pretrain_ops.containers.parquet.columns import arrow_schema, as_arrow
from pretrain_ops.records.schema import Indices, Records, Schema, column_starts
from pretrain_ops.records.sequences import Sequences, starts_of
from pretrain_ops.store.shards import Chunk

GROUP_BYTES = 1 << 20
"""A row group has about this much before compression. To read one record, its whole group must be decoded."""


def write_groups(records: Iterable[Records], schema: Schema) -> Iterator[Chunk]:
    sink = _Sink()
    # Dictionaries pack ids into the bits that they need. No reader filters on these columns, so none has statistics.
    options = {"compression": "zstd", "write_statistics": False, "write_page_checksum": True}
    with parquet.ParquetWriter(sink, arrow_schema(schema), **options) as writer:
        for group in _groups(records, schema):
            writer.write_table(pyarrow.concat_tables(group).combine_chunks(), row_group_size=GROUP_BYTES)
            yield sink.drain(), sum(map(len, group))
    yield sink.drain(), 0


def _groups(records: Iterable[Records], schema: Schema) -> Iterator[list[pyarrow.Table]]:
    group: list[pyarrow.Table] = []
    number = position = 0
    for some in records:
        table, starts = as_arrow(some, schema), position + starts_of(_sizes(some, schema))
        numbers, position = starts[:-1] // GROUP_BYTES, starts[-1]
        for first, last in pairwise([*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(table)]):
            if numbers[first] != number:
                yield group
                group, number = [], numbers[first]
            group.append(table.slice(first, last - first))
    if group:
        yield group


def _sizes(records: Records, schema: Schema) -> Indices:
    if isinstance(records, Sequences):
        return 4 * (records.lengths + 1)
    sizes = np.full(len(records.table), 4 * records.table.shape[1], np.int64)
    for feature, start in zip(schema, column_starts(schema), strict=False):
        if feature.dtype == "bytes":
            sizes += records.table[:, start + 1] - records.table[:, start]
    return sizes


class _Sink(io.BytesIO):
    def drain(self) -> memoryview:
        """PyArrow counts the bytes that it has written itself, so they can be taken away."""
        content = self.getvalue()
        self.seek(0)
        self.truncate()
        return memoryview(content)
