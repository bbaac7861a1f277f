"""Records as mappings of names to values, checked and gathered into tables for the encoder."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.records.schema import Feature, Rows, Schema

TABLE_VALUES = 1 << 17


class UnfitRecord(Exception):
    pass


def as_tables(items: Iterable[Mapping[str, Any]], schema: Schema) -> Iterator[Rows]:
    """Yield the items as tables. An item is one record, or many records with one more axis."""
    names = {feature.name for feature in schema}
    gathered: list[list[NDArray[Any]]] = []
    size = 0
    for item in items:
        if not isinstance(item, Mapping) or item.keys() != names:
            has = sorted(item) if isinstance(item, Mapping) else f"the type {type(item).__name__}"
            raise UnfitRecord(f"it has {has}, and should be a dict of {sorted(names)}")
        columns = [_as_columns(item[feature.name], feature) for feature in schema]
        if len({len(column) for column in columns}) > 1:
            counts = {feature.name: len(column) for feature, column in zip(schema, columns, strict=True)}
            raise UnfitRecord(f"its features are for different numbers of records: {counts}")
        gathered.append(columns)
        size += sum(column.size for column in columns)
        if size >= TABLE_VALUES:
            yield _joined(gathered, schema)
            gathered, size = [], 0
    if gathered:
        yield _joined(gathered, schema)


def as_table(records: Iterable[Mapping[str, Any]], schema: Schema) -> Rows:
    """Gather single records into one table."""
    return _joined([[_as_columns(record[feature.name], feature) for feature in schema] for record in records], schema)


def numbers_of(feature: Feature, columns: NDArray[np.int32]) -> NDArray[Any]:
    """Return a view of a numeric feature's columns in a table, as its values."""
    if feature.dtype == "float32":
        return columns.view(np.float32)
    return columns.view(np.int64 if feature.is_wide else np.int32 if feature.least < 0 else np.uint32)


def _as_columns(values: Any, feature: Feature) -> NDArray[Any]:
    """Return a copy, since the caller may use its array again."""
    try:
        array = np.array(values, object if feature.dtype == "bytes" else None)
    except ValueError as error:
        raise UnfitRecord(f"'{feature.name}' has rows of different lengths; pad them to {feature.length}") from error
    if array.shape[-1:] != (feature.length,) and not (feature.length == 1 and array.ndim < 2):
        raise UnfitRecord(f"'{feature.name}' has the shape {array.shape}, but its length is {feature.length}")
    if array.size and array.dtype.kind not in {"int64": "biu", "float32": "biuf", "bytes": "O"}[feature.dtype]:
        raise UnfitRecord(f"'{feature.name}' holds {array.dtype}, but its dtype is {feature.dtype}")
    if array.dtype == np.uint64 and feature.is_wide and (array >> 63).any():
        raise UnfitRecord(f"'{feature.name}' holds {array.max()}, which is too large for int64")
    return array.reshape(-1, feature.length).astype(np.int64 if feature.dtype == "int64" else array.dtype, copy=False)


def _joined(gathered: list[list[NDArray[Any]]], schema: Schema) -> Rows:
    parts, blob = [], b""
    for feature, columns in zip(schema, zip(*gathered, strict=True), strict=True):
        values = np.concatenate(columns)
        if feature.dtype == "bytes":
            texts = [_as_bytes(value, feature) for value in values[:, 0]]
            edges = np.cumsum([len(blob), *map(len, texts)])
            values, blob = np.stack([edges[:-1], edges[1:]], axis=1), b"".join([blob, *texts])
        elif feature.dtype == "float32":
            values = values.astype(np.float32).view(np.int32)
        elif feature.is_wide:
            values = np.ascontiguousarray(values).view(np.int32)
        elif len(outside := values[(values < feature.least) | (values >= feature.limit)]):
            raise UnfitRecord(
                f"'{feature.name}' holds {outside[0]}, but its least is {feature.least} and its limit {feature.limit}"
            )
        parts.append(values.astype(np.int32))
    return Rows(np.ascontiguousarray(np.hstack(parts)), blob)


def _as_bytes(value: Any, feature: Feature) -> bytes:
    if not isinstance(value, str | bytes):
        raise UnfitRecord(f"'{feature.name}' holds {type(value).__name__}, but its dtype is bytes")
    return value.encode() if isinstance(value, str) else value
