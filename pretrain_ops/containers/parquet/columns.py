"""Records as Arrow tables, and back. Arrays go by their buffers, since PyArrow's conversions import pandas."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

from pretrain_ops.containers.errors import DamagedRecord
from pretrain_ops.records.schema import ANY_LENGTH, Feature, Records, Rows, Schema, column_starts, holds_sequences
from pretrain_ops.records.sequences import Sequences, starts_of
from pretrain_ops.records.tables import numbers_of
from pretrain_ops.store.columns import number_column

_OFFSET = np.int32


def arrow_schema(schema: Schema) -> pyarrow.Schema:
    """A feature with one value is a plain column, and any other a list."""
    return pyarrow.schema([(feature.name, _column_type(feature)) for feature in schema])


def _number_type(feature: Feature) -> type[np.number[Any]]:
    return np.float32 if feature.dtype == "float32" else np.int32 if feature.limit <= 2**31 else np.int64


def _column_type(feature: Feature) -> pyarrow.DataType:
    if feature.dtype == "bytes":
        return pyarrow.string() if feature.is_text else pyarrow.binary()
    number = pyarrow.from_numpy_dtype(_number_type(feature))
    return number if feature.length == 1 else pyarrow.list_(pyarrow.field("element", number))


def as_arrow(records: Records, schema: Schema) -> pyarrow.Table:
    """Return a copy of the records, which outlasts them."""
    if isinstance(records, Sequences):
        columns = [_column_of(schema[0], records.values.copy(), records.starts)]
    else:
        cells = (records.table[:, start:end] for start, end in pairwise(column_starts(schema)))
        columns = [_column_of_cells(feature, own, records.blob) for feature, own in zip(schema, cells, strict=True)]
    return pyarrow.Table.from_arrays(columns, schema=arrow_schema(schema))


def _column_of_cells(feature: Feature, cells: NDArray[np.int32], blob: bytes) -> pyarrow.Array:
    if feature.dtype == "bytes":
        offsets, bounds = starts_of(cells[:, 1] - cells[:, 0]).astype(_OFFSET), zip(*cells.T.tolist(), strict=True)
        buffers = map(pyarrow.py_buffer, (offsets, b"".join([blob[start:end] for start, end in bounds])))
        return pyarrow.Array.from_buffers(_column_type(feature), len(cells), [None, *buffers])
    numbers = numbers_of(feature, cells).astype(_number_type(feature), order="C").ravel()
    return _column_of(feature, numbers, np.arange(len(cells) + 1) * feature.length)


def _column_of(feature: Feature, numbers: NDArray[Any], starts: NDArray[Any]) -> pyarrow.Array:
    if feature.length == 1:
        return number_column(numbers)
    return pyarrow.ListArray.from_arrays(
        number_column(starts.astype(_OFFSET)), number_column(numbers), _column_type(feature)
    )


def as_records(table: pyarrow.Table, schema: Schema) -> Records:
    """Check the records of a table that has the schema's columns. A fault's index counts among them."""
    parts, blob = [], b""
    for feature in schema:
        column = table[feature.name].combine_chunks()
        _refuse_nulls(column, feature)
        if feature.dtype == "bytes":
            offsets = _in_buffer(column, _OFFSET, len(column) + 1)
            edges = offsets - offsets[0] + len(blob)
            blob += memoryview(column.buffers()[2] or b"")[offsets[0] : offsets[-1]]
            parts.append(np.column_stack([edges[:-1], edges[1:]]))
            continue
        numbers, starts = _checked_numbers(column, feature)
        if holds_sequences(schema):
            return Sequences(numbers, starts)
        cells = numbers.reshape(-1, feature.length)
        parts.append(cells.view(np.int32) if feature.is_wide or feature.dtype == "float32" else cells)
    return Rows(np.concatenate(parts, axis=1, dtype=np.int32, casting="unsafe"), blob)


def _checked_numbers(column: pyarrow.Array, feature: Feature) -> tuple[NDArray[Any], NDArray[np.int64]]:
    starts = np.arange(len(column) + 1)
    if feature.length != 1:
        offsets = _in_buffer(column, _OFFSET, len(column) + 1).astype(np.int64)
        starts, column = offsets - offsets[0], column.values.slice(offsets[0], offsets[-1] - offsets[0])
        _refuse_nulls(column, feature)
        if feature.length != ANY_LENGTH and (is_wrong := (lengths := np.diff(starts)) != feature.length).any():
            index = int(is_wrong.argmax())
            raise DamagedRecord(index, 0, f"'{feature.name}' has {lengths[index]} values, not {feature.length}")
    numbers = _in_buffer(column, _number_type(feature), len(column))
    if (
        feature.dtype == "int64"
        and len(numbers)
        and not feature.least <= numbers.min() <= numbers.max() < feature.limit
    ):
        place = ((numbers < feature.least) | (numbers >= feature.limit)).argmax()
        raise DamagedRecord(
            int(np.searchsorted(starts, place, side="right")) - 1, 0, feature.refusal_of(numbers[place])
        )
    return numbers, starts


def _refuse_nulls(column: pyarrow.Array, feature: Feature) -> None:
    if column.null_count:
        raise DamagedRecord(0, 0, f"'{feature.name}' has a null, in this record or in one soon after it")


def _in_buffer(array: pyarrow.Array, dtype: Any, count: int) -> NDArray[Any]:
    """Return an array's numbers or, if it holds lists or bytes, their offsets."""
    return np.frombuffer(
        array.buffers()[1] or b"", dtype, count, array.offset * np.dtype(dtype).itemsize if count else 0
    )
