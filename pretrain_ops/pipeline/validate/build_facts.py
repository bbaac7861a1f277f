"""What `build` prints about a published build. A manifest says the same, but can take seconds to load."""

from typing import Self

from pretrain_ops.store.manifest import Manifest, SourceSummary
from pretrain_ops.store.output import Build
from pretrain_ops.store.stored import Stored


class SplitFacts(Stored):
    records: int
    files: list[str]


class BuildFacts(Stored):
    splits: dict[str, SplitFacts]
    sources: dict[str, SourceSummary]
    bytes: int
    has_records_folder: bool
    has_dropped_table: bool
    documents: int
    """The number that were read, whatever became of them."""
    documents_left_out: int
    skipped_files: int

    @classmethod
    def of(cls, build: Build, manifest: Manifest) -> Self:
        located = list(zip(manifest.files, build.record_paths(manifest), strict=True))
        splits = {
            split: SplitFacts(records=records, files=[path for file, path in located if file.split == split])
            for split, records in manifest.records_by_split.items()
        }
        return cls(
            splits=splits,
            sources=manifest.sources,
            bytes=sum(file.bytes for file in manifest.files),
            has_records_folder=build.has_records_folder(manifest),
            has_dropped_table=bool(manifest.dropped),
            documents=manifest.tally.inputs,
            documents_left_out=manifest.tally.inputs - manifest.tally.kept,
            skipped_files=sum(each.count for each in manifest.skipped.values()),
        )
