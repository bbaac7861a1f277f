"""A table of records as the arrays that a training loop takes."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.records.schema import Rows, Schema, column_starts
from pretrain_ops.records.tables import numbers_of

Batch = dict[str, NDArray[Any]]
"""Each feature's values, with the shape [rows, length]: int64, float32, or objects that are bytes."""


def as_batch(rows: Rows, schema: Schema) -> Batch:
    """The arrays are new, so the caller may keep or change them."""
    batch: Batch = {}
    for feature, (start, end) in zip(schema, itertools.pairwise(column_starts(schema)), strict=True):
        columns = rows.table[:, start:end]
        if feature.dtype == "bytes":
            batch[feature.name] = np.array([[rows.blob[first:last]] for first, last in columns.tolist()], object)
        else:
            batch[feature.name] = numbers_of(feature, columns).astype(feature.dtype)
    return batch
