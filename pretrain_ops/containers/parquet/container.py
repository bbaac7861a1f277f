"""Parquet behind the container interface."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from typing import IO, TYPE_CHECKING, cast

from pretrain_ops.containers.base import Container, Fetcher, StoredFile

if TYPE_CHECKING:
    from pretrain_ops.records.record import Record
    from pretrain_ops.records.schema import RaggedRecord, Records, Schema
    from pretrain_ops.store.shards import Chunk


class Parquet(Container):
    """Pages are compressed with zstd, and each has a CRC."""

    suffix = ".parquet"
    requirements = ("pyarrow",)

    def versions(self) -> dict[str, str]:
        return {name: metadata.version(name) for name in self.requirements}

    def load(self, schema: Schema) -> None:
        for module in ("writing", "reading"):
            importlib.import_module(f"{__package__}.{module}")

    def write(self, records: Iterable[Records | RaggedRecord], schema: Schema) -> Iterator[Chunk]:
        from pretrain_ops.containers.parquet.writing import write_groups

        return write_groups(cast("Iterable[Records]", records), schema)

    def read(self, file: IO[bytes], schema: Schema) -> Iterator[Records]:
        from pretrain_ops.containers.parquet.reading import RowGroups

        yield from RowGroups(file, schema)

    def read_at(self, file: IO[bytes], indices: Iterable[int], schema: Schema) -> Iterator[Record]:
        from pretrain_ops.containers.parquet.reading import RowGroups

        yield from RowGroups(file, schema).at(indices)

    def fetcher(self, stored_files: Sequence[StoredFile], schema: Schema) -> Fetcher:
        from pretrain_ops.containers.parquet.reading import GroupFetcher

        return GroupFetcher(stored_files, schema)
