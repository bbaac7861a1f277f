"""What a recipe gets and gives if it must see the whole corpus before any shard is written."""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from pretrain_ops.documents.archives import file_of
from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.documents.document import Document
from pretrain_ops.documents.text import TextReader
from pretrain_ops.sharding.shard_text import documents_of
from pretrain_ops.sharding.shards import Shard
from pretrain_ops.store.manifest import InputFile
from pretrain_ops.store.stored import Stored


@dataclass(frozen=True)
class SourceFiles:
    files: Sequence[InputFile]
    text: TextReader
    splits: Mapping[str, str]
    """The split of each file or member that its name keeps out of training."""


@dataclass(frozen=True)
class WholeCorpus:
    sources: Mapping[str, SourceFiles]
    shards: Sequence[Shard]
    kept: Mapping[str, Any]
    """What the recipe's `kept_settings` gave."""
    read: Callable[[Shard], list[Piece]]
    keep: Callable[[bytes], str]
    """A function that stores an attachment where workers find it, and returns its name."""

    def documents(self) -> Iterator[tuple[str, Document, int]]:
        """Yield each document with its path and its shard's index, in the order of the files, whatever its split."""
        for name in self.sources:
            yield from self._documents_of(name)

    def _documents_of(self, source: str) -> Iterator[tuple[str, Document, int]]:
        ranks = {file.path: rank for rank, file in enumerate(self.sources[source].files)}

        def of_split(indices: list[int]) -> Iterator[tuple[tuple[int, str, int], Document, int]]:
            for index in indices:
                for piece in self.read(self.shards[index]):
                    rank = ranks[file_of(piece.path, ranks)]
                    yield from (((rank, piece.path, each.line), each, index) for each in documents_of(piece))

        own = (index for index, shard in enumerate(self.shards) if shard.source == source)
        splits = groupby(own, lambda index: (self.shards[index].split, self.shards[index].held_out))
        merged = heapq.merge(*(of_split(list(indices)) for _, indices in splits), key=lambda each: each[0])
        return ((path, document, index) for (_, path, _), document, index in merged)


class Preparation(Stored):
    settings: dict[str, Any]
    """The values of the recipe's `found_settings`. Later steps and the manifest have them as if the spec did."""
    attachments: list[str]
    """One for each shard. It is part of that shard's keys alone, so other shards outlast a change to it."""
    inputs: dict[str, str]
    """Keys of what else went in, by the words with which a rebuild names them."""
    warnings: list[str]
