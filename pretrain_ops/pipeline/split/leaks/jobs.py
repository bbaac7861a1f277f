"""The two passes over the training text: one compares stored samples, and one reads the blocks that those point to."""

import functools
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash
from pydantic import ConfigDict, Field

from pretrain_ops.curation.batch import Batch
from pretrain_ops.curation.dedup import overlap
from pretrain_ops.curation.dedup.lookup import Lookup
from pretrain_ops.curation.dedup.words import Hashed, with_exact_numbers, words_of
from pretrain_ops.documents.document import Document
from pretrain_ops.documents.ids import id_of
from pretrain_ops.kernels import UInt64s
from pretrain_ops.progress import plural
from pretrain_ops.runners.jobs import Job
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.sharding.shard_text import documents_of
from pretrain_ops.sharding.shards import read_shard, shard_of
from pretrain_ops.storage import files
from pretrain_ops.store.keys import key_of, key_of_bytes
from pretrain_ops.store.output import Output
from pretrain_ops.store.sections import read_section
from pretrain_ops.store.stored import Stored

VERSION = [1, unicodedata.unidata_version]
"""Raise the number when the samples or the verdicts change."""


@dataclass(frozen=True)
class TrainBlock:
    block: Block
    file_name: str

    @functools.cached_property
    def key(self) -> str:
        return key_of([self.block.digest, self.block.details, self.file_name])

    @property
    def sample_name(self) -> str:
        name = key_of([VERSION, self.block.digest, self.block.document_ends])
        return f"{name[:2]}/{name}"


class TrainDocument(NamedTuple):
    block: str
    row: int
    id: str


class Arrays(Stored):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class Hits(Arrays):
    places: list[bytes]
    """For each block, the places of the held-out samples that it has."""


class Evidence(Arrays):
    """What train holds of the suspects. Of several documents the least counts, so any order of work gives the same."""

    documents: list[TrainDocument] = Field(default_factory=list)
    ngrams: bytes = b""
    holders: bytes = b""
    """For each 13-gram, the place in `documents` of one that has it."""
    similar: dict[str, tuple[TrainDocument, float]] = Field(default_factory=dict)
    """The keys are those of suspects."""


def read_documents(blocks: Sequence[Block], output: Output) -> list[Document]:
    return [each for piece in read_shard(shard_of(blocks), output.text_folder) for each in documents_of(piece)]


def words_in(documents: Sequence[Document]) -> Hashed:
    """Numbers count here. Problems that differ only in their figures are fair to hold out."""
    return with_exact_numbers(words_of(Batch.of([each.content for each in documents])))


def suspect_key(words: UInt64s) -> str:
    return key_of_bytes(words.tobytes())


@functools.lru_cache(maxsize=1)
def _load_samples(location: str) -> Lookup:
    return Lookup(np.frombuffer(read_section(location, 0)[0], np.uint64).copy())


@functools.lru_cache(maxsize=1)
def load_suspects(location: str) -> overlap.Suspects:
    values, edges = read_section(location, 0)
    return overlap.Suspects(Hashed(np.frombuffer(values, np.uint64).copy(), np.frombuffer(edges, np.int64).copy()))


class _OverBlocks(Stored):
    blocks: list[TrainBlock]
    held_out: str
    """Where the held-out samples or the suspects are stored."""
    output: Output

    def __str__(self) -> str:
        return f"{plural(len(self.blocks), 'block')}, starting in {self.blocks[0].block.path}"

    @property
    def size(self) -> int:
        return sum(each.block.end - each.block.start for each in self.blocks)


class SampleJob(_OverBlocks, Job[Hits]):
    def warm_up(self) -> None:
        _load_samples(self.held_out)

    def __call__(self) -> Hits:
        lookup = _load_samples(self.held_out)
        return Hits(places=[lookup.find(self._sample(each))[1].tobytes() for each in self.blocks])

    def _sample(self, train: TrainBlock) -> UInt64s:
        location = self.output.in_store("leaks", train.sample_name)
        try:
            stored = files.read_bytes(location)
        except FileNotFoundError:
            stored = b""
        if stored[:8] != xxhash.xxh3_64_digest(stored[8:]):
            stored = overlap.sample(words_in(read_documents([train.block], self.output))).tobytes()
            stored = xxhash.xxh3_64_digest(stored) + stored
            files.write_unsynced(location, stored)
        return np.frombuffer(stored, np.uint64)[1:]


class CompareJob(_OverBlocks, Job[Evidence]):
    """Its blocks are in the order of their keys."""

    def warm_up(self) -> None:
        load_suspects(self.held_out)

    def __call__(self) -> Evidence:
        suspects = load_suspects(self.held_out)
        read = [read_documents([each.block], self.output) for each in self.blocks]
        edges, words = np.cumsum([0, *map(len, read)]), words_in([each for own in read for each in own])

        def named(number: int) -> TrainDocument:
            block = int(np.searchsorted(edges, number, "right")) - 1
            train, row = self.blocks[block], number - int(edges[block])
            return TrainDocument(train.key, row, id_of(read[block][row], train.file_name).decode())

        holders = suspects.first_holders(words)
        numbers, places = np.unique(holders[holders >= 0], return_inverse=True)
        return Evidence(
            documents=list(map(named, numbers.tolist())),
            ngrams=suspects.ngrams[holders >= 0].tobytes(),
            holders=places.tobytes(),
            similar={
                suspect_key(suspects.words.of(suspect)): (named(number), similarity)
                for suspect, number, similarity in suspects.first_similar(words, suspects.shares(holders))
            },
        )
