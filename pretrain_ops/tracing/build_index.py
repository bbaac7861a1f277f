"""A build with its index: the way from records to documents, and back."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from pretrain_ops.errors import InputError
from pretrain_ops.loading.order import ORDER_VERSION
from pretrain_ops.recipes import recipe_of
from pretrain_ops.recipes.media import MediaRecipe
from pretrain_ops.storage import files
from pretrain_ops.store.manifest import Manifest, RecordFile
from pretrain_ops.store.output import Build, Output
from pretrain_ops.tracing.index_files import shard_list_path
from pretrain_ops.tracing.indexed_corpus import IndexedCorpus, Place
from pretrain_ops.tracing.numbering import Numbering
from pretrain_ops.tracing.shard_list import ShardList


class NoIndex(InputError):
    """A build has no document index."""


class RecordPlace(NamedTuple):
    file: RecordFile
    path: str
    index: int  # type: ignore[assignment]


class Held(NamedTuple):
    """The split and the records that hold one document."""

    split: str | None
    """This is None if the recipe put it in no record."""
    records: list[int]
    is_exact: bool


class BuildIndex(IndexedCorpus):
    def __init__(self, build: Build, manifest: Manifest | None = None) -> None:
        """`manifest` is for a build that is about to be published."""
        self.build, self.manifest = build, manifest or build.manifest()
        self.recipe = recipe_of(self.manifest)
        super().__init__(*self._find_index())
        self.numbering = functools.cache(self._numbering)

    def _find_index(self) -> tuple[Output, ShardList]:
        """Find the index in the build's store or, for a copied build, in the output that its manifest names."""
        if isinstance(self.recipe, MediaRecipe):
            raise NoIndex(f"The records of {self.build.path} are audio or video, and only text has a document index.")
        for output in map(Output, (files.parent(files.parent(self.build.path)), self.manifest.spec["output"])):
            if files.is_file(location := shard_list_path(output, self.manifest.build_id)):
                return output, ShardList.load(location)
        cause = "it is not in its output's store" if self.manifest.sources else "release 0.1.0 wrote none"
        raise NoIndex(
            f"{self.build.path} has no document index: {cause}. Run `pretrain-ops build` on its spec and corpus, "
            "which publishes a build that has one."
        )

    def _numbering(self, split: str) -> Numbering:
        if split not in self.record_counts:
            there = ", ".join(self.record_counts)
            raise InputError(f"{self.build.path} has no records in the split '{split}'. Its splits are: {there}.")
        if self.manifest.shuffle and self.listed.order_version != ORDER_VERSION:
            raise NoIndex(f"{self.build.path} was shuffled by another release of pretrain-ops. Trace it with that one.")
        return Numbering(self.manifest, split)

    @functools.cached_property
    def record_counts(self) -> dict[str, int]:
        """The number of records in each split that has any."""
        return dict(+self.manifest.records_by_split)

    def records(
        self, split: str = "train", source: str | None = None, offset: int = 0, limit: int = 20
    ) -> tuple[list[int], int]:
        """Return a page of the numbers of a split's records, or of one source's, and how many there are in all."""
        numbering = self.numbering(split)
        if source is None:
            return list(range(numbering.records)[offset : offset + limit]), numbering.records
        is_own = np.array([file.source == source for file in numbering.files])
        if numbering.is_shuffled:
            numbers = numbering.search(lambda originals: is_own[numbering.file_of(originals)])
            return numbers[offset : offset + limit].tolist(), len(numbers)
        edges = np.append(0, np.cumsum(np.diff(numbering.starts) * is_own))
        wanted = np.array(range(edges[-1])[offset : offset + limit], np.int64)
        places = np.searchsorted(edges, wanted, side="right") - 1
        return (numbering.starts[places] + wanted - edges[places]).tolist(), int(edges[-1])

    def place(self, number: int, split: str = "train") -> RecordPlace:
        """Return the build's file that has a record, and the record's index in it."""
        self._check([number], split)
        for file, path in zip(self.manifest.files, self._record_paths, strict=True):
            if file.split == split:
                if number < file.records:
                    return RecordPlace(file, path, number)
                number -= file.records
        raise AssertionError("the number was checked")

    @functools.cached_property
    def _record_paths(self) -> list[str]:
        return self.build.record_paths(self.manifest)

    def _check(self, numbers: Sequence[int], split: str) -> None:
        count = self.numbering(split).records
        if outside := [number for number in numbers if not 0 <= number < count]:
            raise InputError(f"There is no record {outside[0]:,}. The {split} split has records 0 to {count - 1:,}.")

    def documents_in(self, numbers: Sequence[int], split: str) -> dict[Place, Held]:
        """Return the documents in these records, in the order in which they first appear there."""
        self._check(numbers, split)
        numbering = self.numbering(split)
        places, indices = numbering.locate(np.array(numbers, np.int64))
        in_record: dict[tuple[int, int], list[Place]] = defaultdict(list)
        inexact = set()
        for place in np.unique(places).tolist():
            file, wanted = numbering.files[place], np.unique(indices[places == place])
            if (origins := self.origins(file.key)).is_known:
                records, rows = (each.tolist() for each in origins.pairs(wanted))
                for record, row in zip(records, rows, strict=True):
                    in_record[place, record].append(self.start_of(Place(file.shard, row)))
            else:
                inexact.add(place)
                candidates = [self.start_of(Place(file.shard, row)) for row in origins.candidates()]
                in_record |= {(place, record): candidates for record in wanted.tolist()}
        found: dict[Place, Held] = {}
        for number, (place, index) in dict(
            zip(numbers, np.column_stack([places, indices]).tolist(), strict=True)
        ).items():
            for start in dict.fromkeys(in_record[place, index]):
                found.setdefault(start, Held(split, [], place not in inexact)).records.append(number)
        return found

    def records_with(self, starts: Sequence[Place]) -> list[Held]:
        """Return the records that hold each of these documents."""
        parts = sorted((part, owner) for owner, start in enumerate(starts) for part in self.parts_of(start))
        originals: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        inexact = set()
        for shard, own in groupby(parts, lambda each: each[0].shard):
            owners = {part.row: owner for part, owner in own}
            for file, first in self._files_by_shard[shard]:
                if (origins := self.origins(file.key)).is_known:
                    pairs = np.column_stack(origins.pairs())
                    for record, row in pairs[np.isin(pairs[:, 1], list(owners))].tolist():
                        originals[file.split][owners[row]].append(first + record)
                    continue
                for owner in (owner for row, owner in owners.items() if row not in origins.reasons):
                    inexact.add(owner)
                    originals[file.split][owner] += range(first, first + file.records)
        held = [Held(None, [], is_exact=True)] * len(starts)
        for split, by_owner in originals.items():
            numbers = self.numbering(split).numbers_of([each for own in by_owner.values() for each in own])
            for owner, mine in by_owner.items():
                held[owner] = Held(split, sorted({at for each in mine for at in numbers[each]}), owner not in inexact)
        return held

    @functools.cached_property
    def _files_by_shard(self) -> dict[int, list[tuple[RecordFile, int]]]:
        """Each shard's files that have records, with the number that the first of those has before any shuffle."""
        found = defaultdict(list)
        for numbering in map(self.numbering, self.record_counts):
            for file, first in zip(numbering.files, numbering.starts.tolist(), strict=False):
                found[file.shard].append((file, first))
        return found
