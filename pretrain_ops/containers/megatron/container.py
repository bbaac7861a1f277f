"""Megatron's files behind the container interface."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, cast

from pretrain_ops.containers.base import Container, Fetcher, StoredFile
from pretrain_ops.containers.megatron.flags import DATA_PATH, SPLIT_FLAGS, data_path_flags
from pretrain_ops.store.companions import companion_of

if TYPE_CHECKING:
    from pretrain_ops.records.record import Record
    from pretrain_ops.records.schema import RaggedRecord, Records, Schema
    from pretrain_ops.records.sequences import Sequences
    from pretrain_ops.store.manifest import Manifest
    from pretrain_ops.store.shards import Chunk


class Megatron(Container):
    """The format has no checksums of its own, so only those in the manifest show that an id has changed."""

    suffix = ".bin"
    joined_bytes = 4 << 30
    only_recipe = "tokens"
    data_flags = (DATA_PATH, *SPLIT_FLAGS.values())

    def __init__(self, location: str = "") -> None:
        self._location = location

    def of_file(self, location: str) -> Megatron:
        return Megatron(location)

    @property
    def _index(self) -> str:
        index = companion_of(self._location)
        assert index, "ask `of_file` for the container of a .bin"
        return index

    def trainer_flags(self, manifest: Manifest, folder: str) -> list[str]:
        return data_path_flags(manifest, folder)

    def load(self, schema: Schema) -> None:
        importlib.import_module(f"{__package__}.ids")

    def write(self, records: Iterable[Records | RaggedRecord], schema: Schema) -> Iterator[Chunk]:
        from pretrain_ops.containers.megatron.ids import write_ids

        return write_ids(cast("Iterable[Sequences]", records), schema[0], self._index)

    def read(self, file: IO[bytes], schema: Schema) -> Iterator[Sequences]:
        from pretrain_ops.containers.megatron.ids import read_ids

        return read_ids(file, schema[0], self._index)

    def read_at(self, file: IO[bytes], indices: Iterable[int], schema: Schema) -> Iterator[Record]:
        from pretrain_ops.containers.megatron.ids import read_ids_at

        return read_ids_at(file, indices, schema[0], self._index)

    def fetcher(self, stored_files: Sequence[StoredFile], schema: Schema) -> Fetcher:
        from pretrain_ops.containers.megatron.fetcher import IdFetcher

        return IdFetcher(stored_files, schema[0])
