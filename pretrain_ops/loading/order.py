"""The order in which a split is read: a function from positions in an endless stream to the numbers of records.

Position `epoch * split.records + place` is a place in that epoch. Records count from 0 through the split's files.
The order depends only on the files' record counts, the sources' shares, the records' length and the seed. It is
computed for the positions that are asked for, so any position costs as little as the first.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from pretrain_ops.loading.mixing import draws
from pretrain_ops.loading.permutation import Keys, below, keys_of, permuted
from pretrain_ops.loading.split import Source, Split
from pretrain_ops.records.schema import ANY_LENGTH, Indices

ORDER_VERSION = 1
"""Saved states hold this. Raise it when any position gets another record. Release 0.1.0's order counts as 0."""

BLOCK_VALUES = 1 << 14
"""A block is a run of neighbouring records with about this many tokens. One ranged read fetches it."""
MOST_BLOCK_RECORDS = 128
DOCUMENT_VALUES = 1024
"""A whole document counts as this many, so that the order is the same in every format."""
WINDOW_BLOCKS = 512
"""The records of this many blocks, drawn from the whole split, are shuffled together."""
LEAST_WINDOW_BLOCKS = 64

_BLOCKS, _WINDOWS, _ROTATION, _FILES = range(4)


class Order(ABC):
    def __init__(self, split: Split) -> None:
        self.split = split

    @abstractmethod
    def records_at(self, positions: Indices) -> Indices:
        """Return the number of the record at each position."""


def order_of(split: Split, seed: int | None) -> Order:
    """Return the shuffled and mixed order of a seed, or without one the order of the files."""
    if seed is None:
        return _StoredOrder(split)
    return FileOrder(split, seed) if split.fixed_batch_size else _RecordOrder(split, seed)


def window_records(split: Split) -> int:
    """Return how many consecutive positions draw on the same blocks. A reader does best to fetch them together."""
    return _block_records(split) * WINDOW_BLOCKS


def _block_records(split: Split) -> int:
    length = max(DOCUMENT_VALUES if each.length == ANY_LENGTH or each.is_text else each.length for each in split.schema)
    return min(max(BLOCK_VALUES >> (length - 1).bit_length(), 1), MOST_BLOCK_RECORDS)


class _StoredOrder(Order):
    def records_at(self, positions: Indices) -> Indices:
        return positions % self.split.records


class _Stream:
    """One source's records without end. Each pass over them has a new order."""

    def __init__(self, split: Split, source: Source, seed: int, number: int) -> None:
        files = np.array(source.files, np.int64)
        self.firsts, self.counts = split.starts[files], np.diff(split.starts)[files]
        self.ends = np.cumsum(self.counts)
        self.size = int(self.ends[-1])
        self._key = keys_of(seed, number)
        self._block = _block_records(split)
        self._window = self._block * max(round(WINDOW_BLOCKS * source.share), LEAST_WINDOW_BLOCKS)

    def records_at(self, given: Indices) -> Indices:
        """Return the record at each position of this source's stream."""
        passes, places = np.divmod(given, self.size)
        keys = keys_of(self._key, passes)
        blocks, within = np.divmod(self._shuffled_in_windows(places, keys), self._block)
        if whole_blocks := self.size // self._block:
            is_whole = blocks < whole_blocks
            blocks[is_whole] = permuted(blocks[is_whole], whole_blocks, keys_of(_BLOCKS, keys[is_whole]))
        # The rotation moves the blocks' edges in each pass, and with them the short block that always comes last.
        numbers = (blocks * self._block + within + below(self.size, keys_of(_ROTATION, keys))) % self.size
        files = np.searchsorted(self.ends, numbers, side="right")
        records: Indices = self.firsts[files] + numbers - (self.ends[files] - self.counts[files])
        return records

    def _shuffled_in_windows(self, places: Indices, keys: Keys) -> Indices:
        """Shuffle places within windows. The last window includes the remainder, which alone would not mix well."""
        last = max(self.size // self._window - 1, 0)
        windows = np.minimum(places // self._window, last)
        starts, keys = windows * self._window, keys_of(_WINDOWS, keys, windows)
        shuffled = np.empty_like(places)
        for which, size in ((windows < last, self._window), (windows == last, self.size - last * self._window)):
            if which.any():
                shuffled[which] = permuted((places - starts)[which], size, keys[which])
        shuffled += starts
        return shuffled

    def runs_between(self, start: int, end: int) -> Iterator[tuple[Indices, Indices]]:
        """Shuffle whole files. For each pass, yield the first record and length of each run from `start` to `end`."""
        for number in range(start // self.size, -(-end // self.size)):
            files = permuted(np.arange(len(self.counts)), len(self.counts), keys_of(self._key, _FILES, number))
            edges = number * self.size + np.concatenate([[0], np.cumsum(self.counts[files])])
            clipped = np.clip(edges, start, end)
            lengths = np.diff(clipped)
            yield (self.firsts[files] + clipped[:-1] - edges[:-1])[lengths > 0], lengths[lengths > 0]


class _MixedOrder(Order):
    def __init__(self, split: Split, seed: int) -> None:
        super().__init__(split)
        sources = split.sources or [Source("", range(len(split.files)), 1.0)]
        self._seed, self._shares = seed, [source.share for source in sources]
        self._streams = [_Stream(split, source, seed, number) for number, source in enumerate(sources)]


class _RecordOrder(_MixedOrder):
    def records_at(self, positions: Indices) -> Indices:
        records = np.empty_like(positions)
        for source, given, is_chosen in draws(self._shares, self._seed, positions):
            if is_chosen.any():
                records[is_chosen] = self._streams[source].records_at(given[is_chosen])
        return records


class FileOrder(_MixedOrder):
    """The order for records whose rows continue from batch to batch. A file's batches stay together and in order."""

    def records_at(self, positions: Indices) -> Indices:
        epochs, places = np.divmod(positions, self.split.records)
        records = np.empty_like(positions)
        for epoch in np.unique(epochs).tolist():
            firsts, lengths = self.runs_of(epoch)
            ends, wanted = np.cumsum(lengths), places[epochs == epoch]
            runs = np.searchsorted(ends, wanted, side="right")
            records[epochs == epoch] = firsts[runs] + wanted - (ends[runs] - lengths[runs])
        return records

    def runs_of(self, epoch: int) -> tuple[Indices, Indices]:
        """Each source gives its share of the epoch's batches, and its runs are spread evenly over the epoch."""
        rows = self.split.fixed_batch_size or 1
        edges = np.array([epoch, epoch + 1]) * (self.split.records // rows)
        parts = []
        for source, given, _ in draws(self._shares, self._seed, edges):
            start, end = (given * rows).tolist()
            if start < end:
                firsts, lengths = map(np.concatenate, zip(*self._streams[source].runs_between(start, end), strict=True))
                parts.append((firsts, lengths, (np.cumsum(lengths) - lengths / 2) / (end - start)))
        firsts, lengths, middles = map(np.concatenate, zip(*parts, strict=True))
        in_turn = np.argsort(middles, kind="stable")
        return firsts[in_turn], lengths[in_turn]
