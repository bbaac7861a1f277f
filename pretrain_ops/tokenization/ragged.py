"""Many lists of ids as two flat arrays, so that no Python object stands for a token."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from pretrain_ops.kernels import Int32s, Int64s, kernel
from pretrain_ops.records.unaligned import prefetch

_AHEAD = 24
"""A list is fetched from memory this many values before it is needed."""
_AT_ONCE = 4
"""So many values are copied whatever a list's length, since the processor would often guess a loop's end wrong."""
_VALUES_PER_SLICE = 512
"""`np.insert` moves so many values in the time that Python takes to slice an array."""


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

    def filled(self, places: Int64s, lists: "Ragged") -> "Ragged":
        """Put the lists in place of the empty ones that have these ascending indices."""
        if not len(places):
            return self
        counts = np.zeros(len(self.starts), np.int64)
        counts[places + 1] = np.diff(lists.starts)
        if len(places) * _VALUES_PER_SLICE < len(self.values):
            old = (self.values[start:end] for start, end in pairwise([0, *self.starts[places].tolist(), None]))
            new = (lists.values[start:end] for start, end in pairwise([*lists.starts.tolist(), 0]))
            values = np.concatenate(list(chain.from_iterable(zip(old, new, strict=True))))
        else:
            values = np.insert(self.values, np.repeat(self.starts[places], counts[places + 1]), lists.values)
        return Ragged(values, self.starts + np.cumsum(counts))

    def expanded(self, table: "Ragged") -> "Ragged":
        """Replace each value by the table's list of that number."""
        starts, room = np.zeros(len(self.starts), np.int64), 2 * len(self.values)
        while True:
            values = np.empty(room + _AT_ONCE, np.int32)
            _expand(*self, *table, values, starts)
            if starts[-1] <= room:
                return Ragged(values[: starts[-1]], starts)
            room = starts[-1]


def merged(ascending: Sequence[Int64s]) -> Int64s:
    """Return the distinct values of sorted arrays, in order. `np.unique` hashes them, which takes far longer."""
    values = np.sort(np.concatenate(ascending), kind="stable")
    return np.compress(np.diff(values, prepend=-1) != 0, values)


@kernel
def _expand(values: Int32s, starts: Int64s, table: Int32s, table_starts: Int64s, out: Int32s, ends: Int64s) -> None:
    """Lists that do not fit in `out` are only counted."""
    size = 0
    for index in range(1, len(starts)):
        for at in range(starts[index - 1], starts[index]):
            prefetch(table_starts, values[np.uint64(min(at + 2 * _AHEAD, len(values) - 1))])
            prefetch(table, table_starts[np.uint64(values[np.uint64(min(at + _AHEAD, len(values) - 1))])])
            value = values[np.uint64(at)]
            start, end = table_starts[np.uint64(value)], table_starts[np.uint64(value + 1)]
            if size + end - start + _AT_ONCE <= len(out):
                if end - start <= _AT_ONCE and start + _AT_ONCE <= len(table):
                    for offset in range(_AT_ONCE):
                        out[np.uint64(size + offset)] = table[np.uint64(start + offset)]
                else:
                    for offset in range(end - start):
                        out[np.uint64(size + offset)] = table[np.uint64(start + offset)]
            size += end - start
        ends[index] = size
