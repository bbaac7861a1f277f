"""Fetch TFRecord frames by their offsets. They stay encoded, and so small, until a batch needs them."""

import contextlib
import sys
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.containers.base import Fetched, Fetcher, StoredFile
from pretrain_ops.containers.errors import UnreadableFile, UnreadableRecord
from pretrain_ops.containers.fetching import blaming_files
from pretrain_ops.containers.file_table import FileTable
from pretrain_ops.containers.ranges import read_ranges, require, require_places
from pretrain_ops.containers.tfrecord.decode import check_frames
from pretrain_ops.containers.tfrecord.messages import decoder_for
from pretrain_ops.containers.tfrecord.offsets import OFFSET, find_index, make_index
from pretrain_ops.containers.tfrecord.wire import FOOTER_BYTES, HEADER_BYTES
from pretrain_ops.records.schema import Indices, Records, Schema
from pretrain_ops.storage import files
from pretrain_ops.store.shards import index_path

_FRAMING = HEADER_BYTES + FOOTER_BYTES


class FrameFetcher(Fetcher):
    """It reads only the entries of an index that it needs, so its memory does not grow with the records."""

    def __init__(self, stored_files: Sequence[StoredFile], schema: Schema) -> None:
        self._files, self._decode = FileTable.of(stored_files), decoder_for(schema)
        self._has_index = np.zeros(len(stored_files), np.bool_)
        self._index_folders: dict[int, str] = {}
        """Where each index lies that is not beside its file in the store."""
        self._spare: deque[NDArray[np.uint8]] = deque(maxlen=1)
        """The memory of a fetch that is finished. Using it again saves the system from clearing new pages."""

    def fetch(self, places: Indices, indices: Indices) -> Fetched:
        content, edges = self._frames(places, indices)

        def decoded(picks: Indices) -> Records:
            starts, ends = edges[picks], edges[picks + 1]
            check_frames(content, starts, ends)
            return self._decode(content, starts + HEADER_BYTES, ends - FOOTER_BYTES)

        weakref.finalize(decoded, self._spare.append, cast(NDArray[np.uint8], content.base))
        return blaming_files(decoded, places, indices)

    def _frames(self, places: Indices, indices: Indices) -> tuple[NDArray[np.uint8], Indices]:
        """Expect each index beside its file, which saves a request, and look for indexes only if that fails.

        Where an index and its file then disagree, either may be damaged. So the index is made again, once.
        """
        rescanned = set()
        while True:
            try:
                return self._read_frames(places, indices)
            except UnreadableFile as error:
                if unknown := np.unique(places[~self._has_index[places]]).tolist():
                    files.concurrently(partial(self._note_index, find_index), unknown, self._files.locations.at(0))
                elif error.place in rescanned:
                    raise
                else:
                    rescanned.add(error.place)
                    self._note_index(make_index, error.place)

    def _read_frames(self, places: Indices, indices: Indices) -> tuple[NDArray[np.uint8], Indices]:
        starts, ends = self._offsets(places, indices)
        require_places(places, starts, ends, self._files.bytes[places], _FRAMING)
        edges = np.concatenate([[0], np.cumsum(ends - starts)])
        content = self._memory(int(edges[-1]))
        read_ranges(self._files.locations.at, places, starts, ends, content)
        lengths = content[edges[:-1, None] + np.arange(8)].view(OFFSET)[:, 0]
        require(places, lengths == ends - starts - _FRAMING)
        content.flags.writeable = False
        return content, edges

    def _offsets(self, places: Indices, indices: Indices) -> tuple[Indices, Indices]:
        """Return where each record starts and ends. Neighbours share an entry, which is read once."""
        is_last = np.append((np.diff(places) != 0) | (np.diff(indices) != 1), True)
        counts = 1 + is_last
        first_bytes = indices * OFFSET.itemsize
        entries = np.empty(counts.sum(), OFFSET)
        read_ranges(self._index_of, places, first_bytes, first_bytes + counts * OFFSET.itemsize, entries.view(np.uint8))
        firsts = np.cumsum(counts) - counts
        return entries[firsts], entries[firsts + 1]

    def _memory(self, size: int) -> NDArray[np.uint8]:
        with contextlib.suppress(IndexError):  # There is no spare.
            if len(spare := self._spare.pop()) >= size:
                return spare[:size]
        return np.empty(size + size // 16, np.uint8)[:size]

    def _index_of(self, place: int) -> str:
        beside = index_path(self._files.stored.at(place))
        folder = self._index_folders.get(place)
        return files.join(folder, files.base_name(beside)) if folder else beside

    def _note_index(self, locate: Callable[[StoredFile], str], place: int) -> None:
        try:
            index = locate(self._files[place])
        except (UnreadableRecord, FileNotFoundError) as error:
            raise UnreadableFile(place, str(error)) from error
        if index != self._index_of(place):
            self._index_folders[place] = sys.intern(files.parent(index))
        self._has_index[place] = True
