"""Many lists of ids as two flat arrays, so that no Python object stands for a token."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from pretrain_ops.kernels import Int32s, Int64s, allocating_kernel

_AT_ONCE = 4
"""So many values are copied whatever a list's length, since the processor would often guess a loop's end wrong."""


class Ragged(NamedTuple):
    """List `i` is `values[starts[i] : starts[i + 1]]`."""

    values: Int32s
    starts: Int64s

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "Ragged":
        starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
        return cls(np.fromiter(chain.from_iterable(lists), np.int32, starts[-1]), starts)

    @classmethod
    def join(cls, parts: Sequence["Ragged"]) -> "Ragged":
        lengths = np.concatenate([np.zeros(1, np.int64), *(np.diff(part.starts) for part in parts)])
        return cls(np.concatenate([np.empty(0, np.int32), *(part.values for part in parts)]), np.cumsum(lengths))

    def expanded(self, table: "Ragged") -> "Ragged":
        """Replace each value by the table's list of that number."""
        return Ragged(*_expand(*self, *table))


def merged(ascending: Sequence[Int64s]) -> Int64s:
    """Their distinct values in order. `np.unique` hashes them, which takes far longer."""
    values = np.sort(np.concatenate(ascending), kind="stable")
    return np.compress(np.diff(values, prepend=-1) != 0, values)


@allocating_kernel
def _expand(values: Int32s, starts: Int64s, table_values: Int32s, table_starts: Int64s) -> tuple[Int32s, Int64s]:
    size = 0
    for value in values:
        size += table_starts[np.uint64(value + 1)] - table_starts[np.uint64(value)]
    out, out_starts = np.empty(size + _AT_ONCE, np.int32), np.zeros(len(starts), np.int64)
    padded = np.zeros(len(table_values) + _AT_ONCE, np.int32)
    padded[: len(table_values)] = table_values
    size = 0
    for index in range(len(starts) - 1):
        for value in values[starts[index] : starts[index + 1]]:
            start, end = table_starts[np.uint64(value)], table_starts[np.uint64(value + 1)]
            for offset in range(_AT_ONCE):
                out[np.uint64(size + offset)] = padded[np.uint64(start + offset)]
            for offset in range(_AT_ONCE, end - start):
                out[np.uint64(size + offset)] = padded[np.uint64(start + offset)]
            size += end - start
        out_starts[index + 1] = size
    return out[:size], out_starts
