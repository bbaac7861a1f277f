"""Looking many hashes up in a set, when most of them are not in it."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.kernels import Int64s, UInt64s

Number = TypeVar("Number", np.int64, np.uint64)
_MOST_FLAG_BITS = 27


def distinct(values: NDArray[Number]) -> NDArray[Number]:
    """Return the values sorted, each once. For many numbers, this is much faster than `np.unique`."""
    return without_runs(np.sort(values))


def without_runs(values: NDArray[Number]) -> NDArray[Number]:
    """Drop each value that equals the one before it."""
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


class Lookup:
    def __init__(self, ordered: UInt64s) -> None:
        """The hashes are sorted, and may repeat."""
        bits = min(len(ordered).bit_length() + 6, _MOST_FLAG_BITS)
        self._ordered, self._shift, self._flags = ordered, np.uint64(64 - bits), np.zeros(1 << bits, bool)
        self._flags[ordered >> self._shift] = True

    def find(self, hashes: UInt64s) -> tuple[Int64s, Int64s]:
        """Return the indices of the hashes that are in the set, and the first place of each there."""
        likely = np.flatnonzero(self._flags.take((hashes >> self._shift).view(np.int64)))
        places = np.minimum(np.searchsorted(self._ordered, hashes[likely]), len(self._ordered) - 1)
        is_found = self._ordered[places] == hashes[likely]
        return likely[is_found], places[is_found]

    def find_all(self, hashes: UInt64s) -> tuple[Int64s, Int64s]:
        """Return the same, but with every place of a hash that repeats in the set."""
        found, first = self.find(hashes)
        counts = np.searchsorted(self._ordered, hashes[found], "right") - first
        return np.repeat(found, counts), np.arange(counts.sum()) + np.repeat(first + counts - np.cumsum(counts), counts)
