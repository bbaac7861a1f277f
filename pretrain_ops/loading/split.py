"""What a reader needs to know of one split of a build."""

import functools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pretrain_ops.containers.base import StoredFile
from pretrain_ops.containers.file_table import FileTable
from pretrain_ops.records.schema import Feature, Indices, Schema
from pretrain_ops.store.manifest import DEFAULT_RECORD_FORMAT, Manifest, SourceSummary
from pretrain_ops.store.output import Build


class Source(NamedTuple):
    """One source of a weighted mix."""

    name: str
    files: Sequence[int]
    """The places of its files among the split's."""
    share: float
    """Its share of the records that are read. The shares add up to 1."""


@dataclass(frozen=True)
class Split:
    files: Sequence[StoredFile]
    """The files that have records, in the manifest's order."""
    schema: Schema
    record_format: str = DEFAULT_RECORD_FORMAT
    fixed_batch_size: int | None = None
    """This is set if the records were written as batches, in which each row continues that of the batch before."""
    sources: Sequence[Source] = ()
    """This is empty unless weights apply."""

    @classmethod
    def of(cls, build: Build, manifest: Manifest, name: str) -> Self:
        """Weights apply only to the train split, and only if its files are not mixed already."""
        places = zip(manifest.files, build.record_paths(manifest), build.stored_paths(manifest), strict=True)
        chosen = [(file, path, stored) for file, path, stored in places if file.split == name and file.records]
        files = FileTable([StoredFile(path, file.records, file.bytes, stored) for file, path, stored in chosen])
        is_mixed_here = name == "train" and not manifest.shuffle
        sources = weighted_sources([file.source for file, _, _ in chosen], manifest.sources) if is_mixed_here else ()
        return cls(files, schema_of(manifest), manifest.record_format, manifest.layout.get("batch_size"), sources)

    @functools.cached_property
    def starts(self) -> Indices:
        """The number of each file's first record, and then the number of records."""
        return np.cumsum(np.append(0, FileTable.of(self.files).records))

    @property
    def records(self) -> int:
        return int(self.starts[-1])


def schema_of(manifest: Manifest) -> Schema:
    return [Feature(**feature) for feature in manifest.features]


def weighted_sources(file_sources: Sequence[str], summaries: Mapping[str, SourceSummary]) -> list[Source]:
    """Turn the weights, which are shares of tokens, into shares of records. Without weights, return nothing.

    `file_sources` names the source of each file that has records. A source with no such file is left out, and the
    others divide its share.
    """
    files = defaultdict(list)
    for place, name in enumerate(file_sources):
        files[name].append(place)
    rates = {
        name: source.weight * source.records / (source.tokens or source.characters or source.records)
        for name, source in summaries.items()
        if source.weight and name in files
    }
    total = math.fsum(rates.values())
    return [Source(name, files[name], rate / total) for name, rate in rates.items()]
