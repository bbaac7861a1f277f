"""The documents that reached a recipe, shard by shard, with their ids and places."""

import functools
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pretrain_ops.documents.block_keys import url_in
from pretrain_ops.store.output import Output
from pretrain_ops.store.tally import NO_TOKENS
from pretrain_ops.tracing.document_list import DocumentList
from pretrain_ops.tracing.file_origins import FileOrigins
from pretrain_ops.tracing.index_files import documents_path, origins_path, read_file
from pretrain_ops.tracing.shard_list import ShardList

NOT_WRITTEN = "in no record"
"""The reason for a document whose tokens a recipe leaves over, as XLNet does with those after its last whole batch."""

_FILES_CACHED = 8


class Place(NamedTuple):
    shard: int
    row: int


class Entry(NamedTuple):
    id: str
    source: str
    file: str
    line: int
    place: Place
    """The place at which it starts."""

    @property
    def shard(self) -> int:
        return self.place.shard


class IndexedCorpus:
    """Looks documents up, caching a few shards' lists. A document that spans shards counts where it starts."""

    def __init__(self, output: Output, listed: ShardList) -> None:
        self.output, self.listed, self.shards = output, listed, listed.shards
        cached = functools.lru_cache(maxsize=_FILES_CACHED)
        self.documents: Callable[[int], DocumentList] = cached(
            lambda shard: read_file(documents_path(output, self.shards[shard].documents_key), DocumentList)
        )
        self.origins: Callable[[str], FileOrigins] = cached(
            lambda record_key: read_file(origins_path(output, record_key), FileOrigins)
        )

    def rows(self, shard: int) -> range:
        """Return the rows of the documents that start in a shard."""
        return range(self.shards[shard].ranges[0].continues, len(self.documents(shard).ids))

    def start_of(self, place: Place) -> Place:
        shard, row = place
        while not row and self.shards[shard].ranges[0].continues:
            shard -= 1
            row = len(self.documents(shard).ids) - 1
        return Place(shard, row)

    def parts_of(self, start: Place) -> list[Place]:
        """Return a document's place in each shard that has some of it."""
        is_last = start.row == len(self.documents(start.shard).ids) - 1
        end = self.last_shard_from(start.shard) if is_last else start.shard
        return [start, *(Place(shard, 0) for shard in range(start.shard + 1, end + 1))]

    def last_shard_from(self, shard: int) -> int:
        """Return the shard in which the last document of this one ends."""
        while self.shards[shard].ranges[-1].goes_on:
            shard += 1
            if self.shards[shard].ranges[0].completes:
                break
        return shard

    def whole_hash(self, shard: int) -> bytes | None:
        """Return the hash of a shard's last document, if that goes on in later shards."""
        end = self.last_shard_from(shard)
        return bytes.fromhex(self.shards[end].ranges[0].completes or "") if end > shard else None

    def hashes(self, shard: int) -> list[bytes]:
        hashes, whole = self.documents(shard).hashes, self.whole_hash(shard)
        return [*hashes[:-1], whole] if whole else hashes

    def ids(self, shard: int) -> list[bytes]:
        """Return each row's id, as `id_of` gives it."""
        listed = self.documents(shard)
        if all(listed.ids):
            return listed.ids
        return list(map(functools.partial(self._id, shard, listed), range(len(listed.ids)), self.hashes(shard)))

    def _id(self, shard: int, listed: DocumentList, row: int, text_hash: bytes) -> bytes:
        if listed.are_files[row] and not listed.ids[row]:
            return self.shards[shard].names[bisect_right(listed.piece_ends, row)].encode(errors="backslashreplace")
        return listed.ids[row] or text_hash.hex().encode()

    def entry(self, place: Place) -> Entry:
        place = shard, row = self.start_of(place)
        own, listed = self.shards[shard], self.documents(shard)
        piece = bisect_right(listed.piece_ends, row)
        text_hash = (row == len(listed.ids) - 1 and self.whole_hash(shard)) or listed.hashes[row]
        name, line = self._id(shard, listed, row, text_hash).decode(), own.ranges[piece].first_line + listed.lines[row]
        return Entry(name, own.source, own.names[piece], line, place)

    def with_ids(self, wanted: set[bytes]) -> Iterator[Entry]:
        for shard in range(len(self.shards)):
            if not wanted.isdisjoint(ids := self.ids(shard)):
                yield from (self.entry(Place(shard, row)) for row in self.rows(shard) if ids[row] in wanted)

    def find(self, wanted: Callable[[str, str], bool]) -> Iterator[Entry]:
        """Yield the documents whose id and URL pass a test. The URL is empty if a document has none."""
        for shard in range(len(self.shards)):
            ids, metadata = self.ids(shard), self.documents(shard).metadata
            rows = (row for row in self.rows(shard) if wanted(ids[row].decode(), url_in(metadata[row])))
            yield from (self.entry(Place(shard, row)) for row in rows)

    def left_out(self, shard: int) -> Iterator[tuple[Entry, str]]:
        """Yield each document that starts in a shard and that the recipe put in no record, with the reason."""
        is_held = self._held(shard)
        for place in (Place(shard, row) for row in self.rows(shard) if not is_held[row]):
            if not any(self._held(later)[row] for later, row in self.parts_of(place)[1:]):
                yield self.entry(place), self.reason_for(place)

    def _held(self, shard: int) -> np.typing.NDArray[np.bool_]:
        is_held = np.zeros(len(self.documents(shard).ids), np.bool_)
        for origins in map(self.origins, self.shards[shard].record_keys):
            is_held[origins.pairs()[1] if origins.is_known else origins.candidates()] = True
        return is_held

    def reason_for(self, start: Place) -> str:
        """Say why a document that is in no record of any shard's file was left out."""
        parts = [
            (self.origins(key), row) for shard, row in self.parts_of(start) for key in self.shards[shard].record_keys
        ]
        if given := next((origins.reasons[row] for origins, row in parts if row in origins.reasons), None):
            return given
        return NOT_WRITTEN if any(origins.has_tokens(row) for origins, row in parts) else NO_TOKENS
