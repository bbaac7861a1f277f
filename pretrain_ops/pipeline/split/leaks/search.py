"""Finding the held-out documents that have leaked, without reading again what an earlier build has compared.

Samples clear most documents. The rest are suspects, and are compared with the blocks that have a sample of theirs.
"""

import logging
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from pretrain_ops.batching import batched_by_size
from pretrain_ops.curation.dedup import overlap
from pretrain_ops.curation.dedup.words import Hashed
from pretrain_ops.kernels import Flags, Int64s, UInt64s
from pretrain_ops.pipeline.split.leaks import NGRAMS_IN_TRAIN, SEARCHED, SIMILAR_TO_TRAIN, jobs
from pretrain_ops.pipeline.split.leaks.jobs import Evidence, TrainBlock, TrainDocument
from pretrain_ops.progress import plural
from pretrain_ops.runners import runner_for
from pretrain_ops.runners.jobs import Result, Work
from pretrain_ops.runners.local import LocalRunner
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.keys import Checksum
from pretrain_ops.store.output import Output
from pretrain_ops.store.sections import has_sections, write_sections

logger = logging.getLogger(__name__)

BYTES_IN_A_JOB = 8 << 20
BYTES_FOR_A_CLUSTER = 1 << 30
"""Less text than this is searched on this machine, which finishes before a cluster's job would start."""


class Leak(NamedTuple):
    reason: str
    value: float
    duplicate_of: str


class _Searched(Evidence):
    """The evidence is complete for these suspects and blocks."""

    version: list[Any] = Field(default_factory=list)
    suspects: list[str] = Field(default_factory=list)
    blocks: list[str] = Field(default_factory=list)


def find_leaks(spec: Spec, train: Sequence[TrainBlock], held_out: Sequence[Sequence[Block]]) -> list[dict[int, Leak]]:
    """Return the leaks in each run of held-out blocks, by their documents' places in it."""
    output = Output(spec.output)
    parts = [overlap.weighted_samples(jobs.words_in(jobs.read_documents(run, output))) for run in held_out]
    # A document's number is that of its run, and then its row.
    numbers = np.concatenate([part.documents | run << 32 for run, part in enumerate(parts)])
    values, places = np.unique(np.concatenate([part.values for part in parts]), return_inverse=True)
    numbers, owners = np.unique(numbers, return_inverse=True)
    hits = _hits(spec, train, _keep(output, [values]))
    is_in_train = np.zeros(len(values), bool)
    for own in hits:
        is_in_train[own] = True
    weights = np.concatenate([part.weights for part in parts]) * is_in_train[places]
    is_suspect = np.bincount(owners, weights, len(numbers)) >= 1
    runs, rows = np.divmod(numbers[is_suspect], 1 << 32)

    def blocks_with(suspects: Flags) -> set[str]:
        is_chosen, is_sought = np.zeros(len(numbers), bool), np.zeros(len(values), bool)
        is_chosen[is_suspect] = suspects
        is_sought[places[is_chosen[owners]]] = True
        return {block.key for block, own in zip(train, hits, strict=True) if is_sought[own].any()}

    words: list[UInt64s] = []
    for run, (start, end) in zip(held_out, pairwise(np.searchsorted(runs, range(len(held_out) + 1))), strict=True):
        documents = jobs.read_documents(run, output) if start < end else []
        words += map(jobs.words_in([documents[row] for row in rows[start:end]]).of, range(end - start))
    comparison = _Comparison(spec, train, Hashed.joined(words))
    new_blocks = blocks_with(np.full(len(words), True)).difference(comparison.before.blocks)
    leaks: list[dict[int, Leak]] = [{} for _ in held_out]
    for suspect, leak in comparison.run(new_blocks | blocks_with(comparison.unsettled())):
        leaks[runs[suspect]][int(rows[suspect])] = leak
    return leaks


class _Comparison:
    def __init__(self, spec: Spec, train: Sequence[TrainBlock], words: Hashed) -> None:
        self._spec, self._output, self._train = spec, Output(spec.output), {each.key: each for each in train}
        self._location, self._state = _keep(self._output, words), self._output.in_store("leaks", SEARCHED)
        self._suspects = jobs.load_suspects(self._location)
        self._keys = [jobs.suspect_key(words.of(number)) for number in range(len(words.sizes))]
        before = _Searched.load_if_sound(self._state)
        self.before = before if before and before.version == jobs.VERSION else _Searched()

    def unsettled(self) -> Flags:
        """Tell which suspects are new, or had evidence in a block that has gone."""
        before, suspects = self.before, self._suspects
        settled = set(before.suspects) - {key for key, (of, _) in before.similar.items() if of.block not in self._train}
        is_gone = np.array([each.block not in self._train for each in before.documents], bool)
        lost = np.frombuffer(before.ngrams, np.uint64)[is_gone[np.frombuffer(before.holders, np.int64)]]
        marks = np.full(len(suspects.ngrams), -1)
        marks[suspects.places_of(lost)[1]] = 0
        is_unsettled: Flags = suspects.shares(marks) > 0
        is_unsettled[[number for number, key in enumerate(self._keys) if key not in settled]] = True
        return is_unsettled

    def run(self, blocks: set[str]) -> Iterator[tuple[int, Leak]]:
        """Read these blocks, and judge the suspects by those and by the earlier evidence."""
        chosen = [self._train[key] for key in sorted(blocks)]
        work = [jobs.CompareJob(blocks=each, held_out=self._location, output=self._output) for each in _batches(chosen)]
        found = [self.before, *_run(self._spec, Work("Comparing held-out documents", "jobs", work, step="compare"))]
        logger.info(
            "Checked the validation split for copies in train: %s; read %d of %s",
            *(plural(len(self._keys), "suspect"), len(chosen), plural(len(self._train), "train block")),
        )
        documents, holders = self._least_holders(found)
        pairs = (pair for each in found for pair in each.similar.items() if pair[1][0].block in self._train)
        least = dict(sorted(pairs, reverse=True))
        similar = {key: least[key] for key in self._keys if key in least}
        searched = _Searched(
            documents=documents,
            ngrams=self._suspects.ngrams[holders >= 0].tobytes(),
            holders=holders[holders >= 0].tobytes(),
            similar=similar,
            version=jobs.VERSION,
            suspects=self._keys,
            blocks=list(self._train),
        )
        files.write_unsynced(self._state, searched.model_dump_json().encode())
        for suspect, share in enumerate(self._suspects.shares(holders).tolist()):
            if share > overlap.MOST_SHARED:
                main_holder = documents[self._suspects.main_holder(suspect, holders)]
                yield suspect, Leak(NGRAMS_IN_TRAIN, share, main_holder.id)
            elif match := similar.get(self._keys[suspect]):
                yield suspect, Leak(SIMILAR_TO_TRAIN, match[1], match[0].id)

    def _least_holders(self, found: Sequence[Evidence]) -> tuple[list[TrainDocument], Int64s]:
        """Return the documents that hold the suspects' 13-grams, and for each of those the least one's place, or -1."""
        documents = sorted({each for part in found for each in part.documents if each.block in self._train})
        ranks, none = {document: rank for rank, document in enumerate(documents)}, len(documents)
        holders = np.full(len(self._suspects.ngrams), none)
        for part in found:
            sought, places = self._suspects.places_of(np.frombuffer(part.ngrams, np.uint64))
            own = np.array([ranks.get(each, none) for each in part.documents], np.int64)
            holders[places] = np.minimum(holders[places], own[np.frombuffer(part.holders, np.int64)[sought]])
        used, places = np.unique(np.append(holders, none), return_inverse=True)
        return [documents[rank] for rank in used[:-1]], np.where(holders < none, places[:-1], -1)


def _hits(spec: Spec, train: Sequence[TrainBlock], samples: str) -> list[Int64s]:
    work = [jobs.SampleJob(blocks=each, held_out=samples, output=Output(spec.output)) for each in _batches(train)]
    results = _run(spec, Work("Looking for held-out text in train", "jobs", work, step="sample"))
    return [np.frombuffer(places, np.int64) for each in results for places in each.places]


def _keep(output: Output, arrays: Sequence[Any]) -> str:
    checksum = Checksum()
    for array in arrays:
        checksum.update(memoryview(array))
    if not has_sections(location := output.in_store("leaks", str(checksum).partition(":")[2])):
        write_sections(location, [arrays])
    return location


def _run(spec: Spec, work: Work[Result]) -> list[Result]:
    is_small = spec.runner.kind != "local" and sum(job.size for job in work.jobs) < BYTES_FOR_A_CLUSTER
    return (LocalRunner() if is_small else runner_for(spec)).run(work)


def _batches(train: Sequence[TrainBlock]) -> Iterator[list[TrainBlock]]:
    return batched_by_size(train, lambda each: each.block.end - each.block.start, BYTES_IN_A_JOB)
