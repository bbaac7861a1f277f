"""Finding duplicates in three rounds over the stored signatures, so that no process holds a row for every document.

1. A job for each group of pieces pairs the documents that match within it, and sorts the other keys into partitions.
2. A job for each partition pairs the documents whose keys are equal across groups.
3. One job joins all pairs into clusters, and keeps the earliest document of each.

Documents go by their number in the corpus's order. Each job leaves one file, and does nothing if that is there.
"""

import itertools
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

from pretrain_ops.batching import batched_by_size
from pretrain_ops.curation.base import Deduplicator
from pretrain_ops.pipeline.curate.duplicates import Duplicates, decode_ids, encode_ids
from pretrain_ops.pipeline.curate.jobs import Done
from pretrain_ops.pipeline.curate.pieces import Piece
from pretrain_ops.runners.jobs import Job, Work
from pretrain_ops.storage import files
from pretrain_ops.store.columns import number_column
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.output import Output
from pretrain_ops.store.sections import has_sections, read_section, write_sections
from pretrain_ops.store.stored import Stored

KEYS_IN_A_GROUP = 1 << 22
"""This bounds the memory of a group's job, and of a partition's too, since there are as many of each."""
_LEAST_BANDS = 8
_PAIRS, _IDS, _FIRST_PARTITION = range(3)

Numbers = NDArray[np.int64]


class _Files(Stored):
    result: str
    layout: str
    """A key of how the pieces are grouped."""
    groups: int

    def of(self, kind: str, number: int) -> str:
        return f"{self.result}-{self.layout}-{kind}-{number}"


class _RoundJob(Job[Done]):
    files: _Files
    number: int = 0

    @property
    @abstractmethod
    def location(self) -> str: ...

    @abstractmethod
    def sections(self) -> Iterator[Sequence[Any]]: ...

    def __str__(self) -> str:
        return self.location

    def still_holds(self, result: Done) -> bool:
        return has_sections(self.files.result) or has_sections(self.location)

    def __call__(self) -> Done:
        try:
            if not self.still_holds(Done()):
                write_sections(self.location, self.sections())
        except FileNotFoundError:
            if not has_sections(self.files.result):  # Another attempt may have finished, and removed our inputs.
                raise
        return Done()


class GroupJob(_RoundJob):
    pieces: list[Piece]
    first_document: int

    @property
    def location(self) -> str:
        return self.files.of("group", self.number)

    def sections(self) -> Iterator[Sequence[Any]]:
        """A partition's section has the group's first number, and then each band's keys and their rows."""
        from pretrain_ops.curation.dedup import matching

        rows, bands = self._signatures()
        places, partitions = np.arange(len(rows)), [[np.array([self.first_document])] for _ in range(self.files.groups)]
        parents = places.copy()
        for keys in bands:
            first = matching.first_equal(keys)
            matching.join(parents, places, first)
            if len(partitions) > 1:
                for partition, own in zip(partitions, _divide(keys, first == places, len(partitions)), strict=True):
                    partition += [keys[own], rows[own]]
        roots, numbers = matching.roots(parents), rows.astype(np.int64) + self.first_document
        yield [numbers[roots != places], numbers[roots[roots != places]]]
        yield encode_ids(pyarrow.concat_arrays([piece.ids() for piece in self.pieces]))
        yield from partitions

    def _signatures(self) -> tuple[NDArray[np.uint32], NDArray[np.uint64]]:
        """Return the group's rows that can match, and a row of their keys for each band."""
        rows, bands, start = [], [], 0
        for piece in self.pieces:
            reaching, signatures = piece.reaching()
            is_signed = signatures.any(axis=1)
            rows.append(reaching[is_signed] + start)
            bands.append(signatures[is_signed].T.copy())
            start += piece.documents
        return np.concatenate(rows).astype(np.uint32), np.concatenate(bands, axis=1)


def _divide(keys: NDArray[np.uint64], is_wanted: NDArray[np.bool_], count: int) -> list[Numbers]:
    """Return the places of the wanted keys in each partition, in their order."""
    partitions = np.where(is_wanted, (keys >> 32) * count >> 32, count).astype(np.min_scalar_type(count))
    return np.split(np.argsort(partitions, kind="stable"), np.cumsum(np.bincount(partitions, minlength=count)))[:count]


class PartitionJob(_RoundJob):
    @property
    def location(self) -> str:
        return self.files.of("partition", self.number)

    def sections(self) -> Iterator[Sequence[Any]]:
        from pretrain_ops.curation.dedup import matching

        groups = [self.files.of("group", number) for number in range(self.files.groups)]
        read = files.concurrently(lambda group: read_section(group, _FIRST_PARTITION + self.number), groups, groups[0])
        starts, later, earlier = [np.frombuffer(each[0], np.int64) for each in read], [], []
        for at in range(1, len(read[0]), 2):
            first = matching.first_equal(np.concatenate([np.frombuffer(each[at], np.uint64) for each in read]))
            rows = (np.frombuffer(each[at + 1], np.uint32) for each in read)
            numbers, repeats = np.concatenate(list(map(np.add, starts, rows))), first != np.arange(len(first))
            later.append(numbers[repeats])
            earlier.append(numbers[first[repeats]])
        yield [np.concatenate(later), np.concatenate(earlier)]


class ClusterJob(_RoundJob):
    """Joins all pairs into clusters. It holds a row only for each document that is in a pair."""

    piece_edges: list[int]
    group_edges: list[int]

    @property
    def location(self) -> str:
        return self.files.result

    def __call__(self) -> Done:
        super().__call__()
        folder, prefix = files.parent(self.location), f"{files.base_name(self.location)}-"
        used = [files.join(folder, name) for name in files.list_names(folder) if name.startswith(prefix)]
        files.concurrently(files.remove, used, folder)
        return Done()

    def sections(self) -> Iterator[Sequence[Any]]:
        from pretrain_ops.curation.dedup import matching

        paired = self._paired_documents()
        parents = np.arange(len(paired))
        for pair in self._pairs():
            matching.join(parents, *(np.searchsorted(paired, side) for side in pair))
        roots = matching.roots(parents)
        stays = roots == np.arange(len(roots))
        ids, duplicates, survivors = self._ids(paired[stays]), paired[~stays], (np.cumsum(stays) - 1)[roots[~stays]]
        edges = itertools.pairwise(np.searchsorted(duplicates, self.piece_edges))
        for first, (start, end) in zip(self.piece_edges[:-1], edges, strict=True):
            yield [duplicates[start:end] - first, *encode_ids(ids.take(number_column(survivors[start:end])))]

    def _pairs(self) -> Iterator[list[Numbers]]:
        for kind in ("group", "partition") if self.files.groups > 1 else ("group",):
            for number in range(self.files.groups):
                yield [np.frombuffer(side, np.int64) for side in read_section(self.files.of(kind, number), _PAIRS)]

    def _paired_documents(self) -> Numbers:
        from pretrain_ops.curation.dedup.lookup import distinct

        held = [np.empty(0, np.int64)]
        for pair in self._pairs():
            held += map(distinct, pair)
            # Merging only when the size has doubled keeps the time linear.
            if sum(map(len, held)) > 2 * len(held[0]):
                held = [distinct(np.concatenate(held))]
        return distinct(np.concatenate(held))

    def _ids(self, documents: Numbers) -> pyarrow.Array:
        parts = []
        for group, own in enumerate(np.split(documents, np.searchsorted(documents, self.group_edges[1:]))):
            ids = decode_ids(read_section(self.files.of("group", group), _IDS))
            parts.append(ids.take(number_column(own - self.group_edges[group])))
        return pyarrow.concat_arrays(parts)


def plan_rounds(
    step: Deduplicator, pieces: Sequence[Piece], output: Output, key: str
) -> tuple[Duplicates, list[Work[Any]]]:
    """Return where the result goes, and its jobs. The pieces are consecutive, and `key` hashes all inputs."""
    duplicates = Duplicates(location=output.in_store("duplicates", key, "found"), first_piece=pieces[0].number)
    if has_sections(duplicates.location):
        return duplicates, []
    size = KEYS_IN_A_GROUP // max(getattr(step, "bands", 1), _LEAST_BANDS)
    groups = list(batched_by_size(pieces, lambda piece: piece.documents, size))
    piece_edges = list(itertools.accumulate((piece.documents for piece in pieces), initial=0))
    starts = [piece_edges[group[0].number - pieces[0].number] for group in groups]
    shared = _Files(result=duplicates.location, layout=key_of(starts)[:8], groups=len(groups))
    within = [GroupJob(files=shared, number=at, pieces=own, first_document=starts[at]) for at, own in enumerate(groups)]
    across = [PartitionJob(files=shared, number=at) for at in range(len(groups)) if len(groups) > 1]
    return duplicates, [
        Work(f"{step.kind}: matching", "groups", within),
        Work(f"{step.kind}: matching across groups", "partitions", across),
        Work(
            f"{step.kind}: clustering", "jobs", [ClusterJob(files=shared, piece_edges=piece_edges, group_edges=starts)]
        ),
    ]
