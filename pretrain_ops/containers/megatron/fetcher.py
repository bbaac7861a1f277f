"""Fetch documents from `.bin` files. Only the entries of each index that are needed are read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.containers.base import Fetched, Fetcher, StoredFile
from pretrain_ops.containers.errors import UnreadableFile
from pretrain_ops.containers.file_table import FileTable
from pretrain_ops.containers.megatron.index import HEADER, LENGTH, OFFSET, id_type
from pretrain_ops.containers.ranges import read_ranges, require, require_places
from pretrain_ops.records.schema import Feature, Indices
from pretrain_ops.records.sequences import Sequences, starts_of
from pretrain_ops.store.companions import with_companion


class IdFetcher(Fetcher):
    def __init__(self, stored_files: Sequence[StoredFile], feature: Feature) -> None:
        self._files, self._feature = FileTable.of(stored_files), feature

    def fetch(self, places: Indices, indices: Indices) -> Fetched:
        dtype = id_type(self._feature)
        lengths = self._entries(LENGTH, places, HEADER.size + indices * LENGTH.itemsize).astype(np.int64)
        counts, sizes = self._files.records[places], self._files.bytes[places]
        entries = HEADER.size + counts * LENGTH.itemsize + indices * OFFSET.itemsize
        starts, following = (self._entries(OFFSET, places, entries + step) for step in (0, OFFSET.itemsize))
        # The index has no checksum, but it says twice where each record ends.
        ends = np.where(indices + 1 < counts, following, sizes)
        require(places, ends == starts + lengths * dtype.itemsize)
        require_places(places, starts, ends, sizes)
        ids = np.empty(lengths.sum(), dtype)
        read_ranges(self._files.locations.at, places, starts, ends, ids.view(np.uint8))
        fetched = Sequences(ids.astype(np.int32), starts_of(lengths))
        if fault := fetched.range_fault(self._feature):
            raise UnreadableFile(int(places[fault[0]]), f"record {indices[fault[0]]} is damaged")
        return fetched.take

    def _entries(self, dtype: np.dtype[Any], places: Indices, starts: Indices) -> NDArray[Any]:
        entries = np.empty(len(starts), dtype)
        read_ranges(self._index_of, places, starts, starts + dtype.itemsize, entries.view(np.uint8))
        return entries

    def _index_of(self, place: int) -> str:
        return with_companion(self._files.locations.at(place))[0]
