"""A table of records as the arrays that a training loop takes."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.records.schema import Records, Schema, column_starts
from pretrain_ops.records.sequences import Sequences
from pretrain_ops.records.tables import numbers_of

Batch = dict[str, NDArray[Any]]
"""Each feature's values, with the shape [rows, length]: int64, float32, or objects that are bytes."""


MASK = "attention_mask"
"""A batch of records of any length has this too. It is 1 at their values, and 0 at the zeros that pad them."""


def as_batch(rows: Records, schema: Schema) -> Batch:
    """The arrays are new, so the caller may keep or change them."""
    if isinstance(rows, Sequences):
        is_value = np.arange(rows.lengths.max(initial=0)) < rows.lengths[:, None]
        padded = np.zeros(is_value.shape, np.int64)
        padded[is_value] = rows.values
        return {schema[0].name: padded, MASK: is_value.astype(np.int64)}
    batch: Batch = {}
    for feature, (start, end) in zip(schema, itertools.pairwise(column_starts(schema)), strict=True):
        columns = rows.table[:, start:end]
        if feature.dtype == "bytes":
            batch[feature.name] = np.array([[rows.blob[first:last]] for first, last in columns.tolist()], object)
        else:
            batch[feature.name] = numbers_of(feature, columns).astype(feature.dtype)
    return batch


def as_single_records(rows: Records, schema: Schema) -> list[Batch]:
    """Return each record's arrays, with the shape [length] and without padding."""
    if isinstance(rows, Sequences):
        values = rows.values.astype(np.int64)
        return [{schema[0].name: values[start:end]} for start, end in itertools.pairwise(rows.starts.tolist())]
    return rows_of(as_batch(rows, schema))


def rows_of(batch: Batch) -> list[Batch]:
    return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]
