"""ArrayRecord behind the container interface."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, cast

from pretrain_ops.containers.base import Container, Fetcher, StoredFile
from pretrain_ops.records.schema import holds_sequences

if TYPE_CHECKING:
    from pretrain_ops.records.record import Record
    from pretrain_ops.records.schema import RaggedRecord, Records, Schema
    from pretrain_ops.store.shards import Chunk


class ArrayRecord(Container):
    """Each record is the `tf.train.Example` that TFRecord would hold, with two hashes. No library decides the bytes."""

    suffix = ".array_record"

    def load(self, schema: Schema) -> None:
        importlib.import_module(f"{__package__}.records")
        if holds_sequences(schema):
            importlib.import_module("pretrain_ops.containers.tfrecord.sequences")

    def write(self, records: Iterable[Records | RaggedRecord], schema: Schema) -> Iterator[Chunk]:
        from pretrain_ops.containers.arrayrecord.records import write_records

        return write_records(cast("Iterable[Records]", records), schema)

    def read(self, file: IO[bytes], schema: Schema) -> Iterator[Records]:
        from pretrain_ops.containers.arrayrecord.records import read_records

        return read_records(file, schema)

    def read_at(self, file: IO[bytes], indices: Iterable[int], schema: Schema) -> Iterator[Record]:
        from pretrain_ops.containers.arrayrecord.records import read_records_at

        return read_records_at(file, indices)

    def fetcher(self, stored_files: Sequence[StoredFile], schema: Schema) -> Fetcher:
        from pretrain_ops.containers.arrayrecord.records import ChunkFetcher

        return ChunkFetcher(stored_files, schema)
