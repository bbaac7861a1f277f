"""Which records of a build one reader gets. Needs no TensorFlow."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pretrain_ops.errors import InputError
from pretrain_ops.records.schema import Feature, Schema, is_ragged
from pretrain_ops.storage import files
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.output import Build, find_build
from pretrain_ops.store.reader_lock import ReaderLock

DEFAULT_BATCH_SIZE = 32
FILES_AT_ONCE = 8
"""A shard is shuffled only within itself, so readers mix the records of this many files."""
SHUFFLED_RECORDS = 50_000

Files = Sequence[tuple[str, int]]
"""Each file's path or URL, and its record count. Shards with the same text may share a URL."""


class Span(NamedTuple):
    """Consecutive records of one file."""

    location: str
    records_in_file: int
    first: int
    size: int


@dataclass(frozen=True)
class Selection:
    spans: Sequence[Span]
    schema: Schema
    record_format: str
    batch_size: int
    keeps_order: bool
    """Whether each row of a batch continues the same row of the batch before."""
    lock: ReaderLock


def schema_of(manifest: Manifest) -> Schema:
    return [Feature(**feature) for feature in manifest.features]


def files_of(build: Build, manifest: Manifest, split: str) -> Files:
    places = zip(manifest.files, build.record_paths(manifest), strict=True)
    return [(path, file.records) for file, path in places if file.split == split and file.records]


def whole(record_files: Files) -> list[Span]:
    return [Span(location, records, 0, records) for location, records in record_files if records]


def select(
    path: str | os.PathLike[str],
    split: str,
    batch_size: int | None,
    shard: tuple[int, int],
    drop_remainder: bool,
    epochs: int | None,
    seed: int,
) -> Selection:
    """Check the arguments that the public readers share, and find their records."""
    index, readers = shard
    if not 0 <= index < readers:
        raise InputError(f"shard is {shard}, but must be (index, count), with an index from 0 to count - 1.")
    for name, value in {"batch_size": batch_size, "epochs": epochs}.items():
        if value is not None and value < 1:
            raise InputError(f"{name} is {value}, but must be at least 1.")
    if not 0 <= seed < 2**31:
        raise InputError(f"seed is {seed}, but must be from 0 to 2**31 - 1.")
    build, lock = _lock_build(os.fspath(path))
    manifest = build.manifest()
    if is_ragged(schema_of(manifest)):
        raise InputError(
            f"The records of {build.path} differ in length, so they make no batches. "
            f"Read them with `tfds.builder_from_directory({build.records_folder!r})`."
        )
    if not (record_files := files_of(build, manifest, split)):
        there = ", ".join(sorted({file.split for file in manifest.files if file.records}))
        raise InputError(f"{build.path} has no records in the split '{split}'. Its splits are: {there}.")
    fixed = manifest.layout.get("batch_size")
    if fixed and batch_size not in (None, fixed):
        raise InputError(
            f"batch_size is {batch_size}, but these records were written in batches of {fixed}, in which each row "
            "continues the same row of the batch before. Leave batch_size out."
        )
    batch_size = fixed or batch_size or DEFAULT_BATCH_SIZE
    total = sum(records for _, records in record_files)
    unit = batch_size if fixed or drop_remainder else 1
    if (units := total // unit) < readers:
        raise InputError(
            f"The split '{split}' has {total:,} records, too few to give {readers} reader(s) {unit} each. "
            "Use fewer readers or smaller batches."
        )
    if drop_remainder:
        units -= units % readers
    start, end = (units * each // readers * unit for each in (index, index + 1))
    return Selection(
        _between(record_files, start, end), schema_of(manifest), manifest.record_format, batch_size, bool(fixed), lock
    )


def _between(record_files: Files, start: int, end: int) -> list[Span]:
    spans = []
    for location, records in record_files:
        first, last = max(start, 0), min(end, records)
        if first < last:
            spans.append(Span(location, records, first, last - first))
        start, end = start - records, end - records
    return spans


def _lock_build(path: str) -> tuple[Build, ReaderLock]:
    """A new build may replace the one that we found, and have it removed, just before our lock is there."""
    build = _find_build(path)
    lock = ReaderLock(build)
    return (build, lock) if build.is_published() or _find_build(path) == build else _lock_build(path)


def _find_build(path: str) -> Build:
    path = files.absolute(path)
    if found := find_build(path):
        return found
    raise InputError(f"{path} is neither a build nor an output folder with one. Run `pretrain-ops build` first.")
