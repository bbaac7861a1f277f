"""Fetch TFRecord frames by their offsets. They stay encoded, and so small, until a batch needs them."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.containers.base import Fetched, Fetcher, StoredFile
from pretrain_ops.containers.errors import DamagedRecord, UnreadableFile, UnreadableRecord
from pretrain_ops.containers.ranges import read_ranges
from pretrain_ops.containers.tfrecord.decode import decode_frames
from pretrain_ops.containers.tfrecord.offsets import OFFSET, find_index, make_index
from pretrain_ops.containers.tfrecord.wire import FOOTER_BYTES, HEADER_BYTES, Layout
from pretrain_ops.records.schema import Indices, Rows, Schema
from pretrain_ops.storage import files

_FRAMING = HEADER_BYTES + FOOTER_BYTES


class FrameFetcher(Fetcher):
    """It reads only the entries of an index that it needs, so its memory does not grow with the records."""

    def __init__(self, stored_files: Sequence[StoredFile], schema: Schema) -> None:
        self._files, self._schema, self._layout = stored_files, schema, Layout.of(schema)
        self._locations = [file.location for file in stored_files]
        self._sizes = np.array([file.bytes for file in stored_files], np.int64)
        self._indexes = [""] * len(stored_files)

    def fetch(self, places: Indices, indices: Indices) -> Fetched:
        new = [place for place in np.unique(places).tolist() if not self._indexes[place]]
        files.concurrently(lambda place: self._note_index(place, find_index), new, self._locations[0])
        content, edges = self._frames(places, indices)

        def decoded(picks: Indices) -> Rows:
            try:
                return decode_frames(content, edges[picks], edges[picks + 1], self._layout, self._schema)
            except DamagedRecord as error:
                pick = picks[error.index]
                raise UnreadableFile(int(places[pick]), f"record {indices[pick]} is damaged") from error

        return decoded

    def _frames(self, places: Indices, indices: Indices) -> tuple[NDArray[np.uint8], Indices]:
        """Where an index and its file disagree, either may be damaged. So the index is made again, once."""
        rescanned = set()
        while True:
            try:
                return self._read_frames(places, indices)
            except UnreadableFile as error:
                if error.place in rescanned:
                    raise
                rescanned.add(error.place)
                self._note_index(error.place, make_index)

    def _read_frames(self, places: Indices, indices: Indices) -> tuple[NDArray[np.uint8], Indices]:
        starts, ends = self._offsets(places, indices)
        follows = (np.diff(places, prepend=-1) != 0) | (starts >= np.roll(ends, 1))
        _require(places, follows & (starts >= 0) & (starts <= ends - _FRAMING) & (ends <= self._sizes[places]))
        content = read_ranges(self._locations, places, starts, ends)
        edges = np.concatenate([[0], np.cumsum(ends - starts)])
        lengths = content[edges[:-1, None] + np.arange(8)].view(OFFSET)[:, 0]
        _require(places, lengths == ends - starts - _FRAMING)
        content.flags.writeable = False
        return content, edges

    def _offsets(self, places: Indices, indices: Indices) -> tuple[Indices, Indices]:
        """Return where each record starts and ends. Neighbours share an entry, which is read once."""
        is_last = np.append((np.diff(places) != 0) | (np.diff(indices) != 1), True)
        counts = 1 + is_last
        first_bytes = indices * OFFSET.itemsize
        entries = read_ranges(self._indexes, places, first_bytes, first_bytes + counts * OFFSET.itemsize).view(OFFSET)
        firsts = np.cumsum(counts) - counts
        return entries[firsts], entries[firsts + 1]

    def _note_index(self, place: int, locate: Callable[[StoredFile], str]) -> None:
        try:
            self._indexes[place] = locate(self._files[place])
        except (UnreadableRecord, FileNotFoundError) as error:
            raise UnreadableFile(place, str(error)) from error


def _require(places: Indices, is_sound: NDArray[np.bool_]) -> None:
    if not is_sound.all():
        raise UnreadableFile(int(places[is_sound.argmin()]), "its records are not where its index says")
