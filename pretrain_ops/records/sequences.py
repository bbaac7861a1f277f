"""Many records of any length as two flat arrays, so that no Python object stands for a record or a token."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.records.schema import Feature, Indices


@dataclass(frozen=True)
class Sequences:
    """The records of a schema that `holds_sequences`. Record `i` is `values[starts[i] : starts[i + 1]]`."""

    values: NDArray[np.int32]
    starts: Indices
    """It begins with 0 and ends with the number of values."""

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> Self:
        values = np.concatenate([np.empty(0, np.int32), *(np.asarray(each, np.int32) for each in lists)])
        return cls(values, starts_of(np.array([len(each) for each in lists], np.int64)))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Indices:
        return np.diff(self.starts)

    def take(self, picks: Indices) -> "Sequences":
        """Return a copy of these records, in this order."""
        lengths = self.starts[picks + 1] - self.starts[picks]
        starts = starts_of(lengths)
        return Sequences(
            self.values[np.repeat(self.starts[picks] - starts[:-1], lengths) + np.arange(starts[-1])], starts
        )

    def in_runs(self, values: int) -> Iterator["Sequences"]:
        """Yield views of consecutive records, each with about this many values or with one longer record."""
        for first, last in runs_of(self.starts, values):
            start = self.starts[first]
            yield Sequences(self.values[start : self.starts[last]], self.starts[first : last + 1] - start)

    def range_fault(self, feature: Feature) -> tuple[int, str] | None:
        """Return the first record with a value outside the feature's range, and what is wrong with it."""
        unsigned = self.values.view(np.uint32)
        if not len(unsigned) or unsigned.max() < feature.limit:
            return None
        place = int((unsigned >= feature.limit).argmax())
        return int(np.searchsorted(self.starts, place, side="right")) - 1, feature.refusal_of(self.values[place])


def starts_of(lengths: NDArray[np.integer]) -> Indices:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=starts[1:])
    return starts


def runs_of(starts: Indices, size: int) -> Iterator[tuple[int, int]]:
    """Yield the first and the end index of each run of items that start within the same `size` units."""
    firsts = np.flatnonzero(np.diff(starts[:-1] // size, prepend=-1))
    return pairwise([*firsts.tolist(), len(starts) - 1])
