"""`pretrain_ops.RecordDataset` gives a build's records by index."""

import operator
import os
from collections.abc import Iterable

import numpy as np

from pretrain_ops.loading.noise import with_noise
from pretrain_ops.loading.open_split import OpenSplit
from pretrain_ops.loading.order import order_of
from pretrain_ops.loading.record_reader import RecordReader
from pretrain_ops.loading.selection import LARGEST_SEED, whole_number
from pretrain_ops.loading.shared_epoch import SharedEpoch
from pretrain_ops.records.batches import Batch, as_batch, as_single_records, rows_of


class RecordDataset:
    """The records of a build, or of an output folder's latest build, each as a dict of NumPy arrays.

    Without weights, an index is the record's number in the split's files. With weights it is a place in the epoch's
    mix, so that no sampler can ignore them. `keep` and `gc` leave the build for as long as this object lives.
    """

    def __init__(self, path: str | os.PathLike[str], split: str = "train", seed: int = 0) -> None:
        seed = whole_number("seed", seed, 0, LARGEST_SEED)
        self._opened, self._epoch = OpenSplit(path, split), SharedEpoch()
        self._split, self._seed = self._opened.split, seed
        self._order = order_of(self._split, seed if self._split.sources else None)
        self._reader = RecordReader(self._split)

    def set_epoch(self, epoch: int) -> None:
        """Move on to another epoch's noise and mix. In the mix, each source goes on from where it stopped."""
        self._epoch.set(epoch)

    def __len__(self) -> int:
        return self._split.records

    def __getitem__(self, index: int) -> Batch:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Iterable[int]) -> list[Batch]:
        """Read many records at once, which is much quicker. PyTorch's `DataLoader` calls this for each batch."""
        size, wanted = len(self), [operator.index(index) for index in indices]
        if outside := [index for index in wanted if not -size <= index < size]:
            raise IndexError(f"There is no record {outside[0]:,}, since the split has {size:,}.")
        if not wanted:
            return []
        positions = self._epoch.get() * size + np.array(wanted, np.int64) % size
        numbers = self._order.records_at(positions)
        rows, schema = self._reader.rows(numbers), self._split.schema
        if noise := self._opened.noise:
            return rows_of(with_noise(noise, as_batch(rows, schema), self._seed, self._order, positions))
        return as_single_records(rows, schema)
