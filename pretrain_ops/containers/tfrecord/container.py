"""TFRecord behind the container interface."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator, Sequence
from io import BufferedIOBase
from typing import IO, TYPE_CHECKING, cast

from pretrain_ops.containers.base import Container, Fetcher, StoredFile
from pretrain_ops.containers.errors import UnreadableRecord
from pretrain_ops.containers.tfrecord.examples import Example
from pretrain_ops.records.record import Record
from pretrain_ops.records.schema import RaggedRecord, Records, Schema, holds_sequences, is_ragged
from pretrain_ops.storage import files

if TYPE_CHECKING:
    from pretrain_ops.store.manifest import RecordFile
    from pretrain_ops.store.shards import Chunk

_NOT_AN_EXAMPLE = "not an Example"


class TFRecord(Container):
    """Each record is a `tf.train.Example` in a frame with two CRCs. No library decides the bytes."""

    suffix = ".tfrecord"

    def load(self, schema: Schema) -> None:
        codec = "sequences" if holds_sequences(schema) else "ragged" if is_ragged(schema) else "messages"
        for module in (codec, "offsets"):
            importlib.import_module(f"{__package__}.{module}")

    def write(self, records: Iterable[Records | RaggedRecord], schema: Schema) -> Iterator[Chunk]:
        if is_ragged(schema) and not holds_sequences(schema):
            from pretrain_ops.containers.tfrecord.ragged import encode_record

            return ((encode_record(record, schema), 1) for record in cast(Iterable[RaggedRecord], records))
        from pretrain_ops.containers.tfrecord.messages import frames_of

        return frames_of(cast("Iterable[Records]", records), schema)

    def read(self, file: IO[bytes], schema: Schema) -> Iterator[Records | RaggedRecord]:
        if holds_sequences(schema):
            from pretrain_ops.containers.tfrecord.sequences import read_sequences

            return read_sequences(cast(BufferedIOBase, file).readinto, schema[0])
        if is_ragged(schema):
            from pretrain_ops.containers.tfrecord.ragged import read_records

            return read_records(file.read, schema)
        from pretrain_ops.containers.tfrecord.decode import read_rows

        return read_rows(cast(BufferedIOBase, file).readinto, schema)

    def read_at(self, file: IO[bytes], indices: Iterable[int], schema: Schema) -> Iterator[Record]:
        """A file with no schema may hold other messages than Examples. Each of those is given as its bytes."""
        from pretrain_ops.containers.tfrecord.frames import payloads_at

        for index, payload in payloads_at(file, indices):
            try:
                example = Example(payload)
                record = Record(dict(example), example.dtypes, index)
            except ValueError as error:
                if schema:
                    raise UnreadableRecord(f"record {index} is damaged: {error}") from error
                record = Record({_NOT_AN_EXAMPLE: [payload]}, {_NOT_AN_EXAMPLE: "bytes"}, index)
            yield record

    def fetcher(self, stored_files: Sequence[StoredFile], schema: Schema) -> Fetcher:
        from pretrain_ops.containers.tfrecord.fetcher import FrameFetcher

        return FrameFetcher(stored_files, schema)

    def indexed(self, chunks: Iterable[Chunk], stored: str) -> Iterable[Chunk]:
        from pretrain_ops.containers.tfrecord.offsets import indexed

        return indexed(chunks, stored)

    def check(self, location: str) -> str | None:
        from pretrain_ops.containers.tfrecord.compression import compression_fault, name_fault

        return name_fault(location) or compression_fault(location)

    def read_between(self, location: str, start: int, end: int, facts: RecordFile, schema: Schema) -> list[Record]:
        """Frames can be recognised anywhere in a file, so this takes one ranged read and no scan."""
        from pretrain_ops.containers.tfrecord.frames import payloads_within

        examples = map(Example, payloads_within(files.read_bytes(location, start, end)))
        return [Record(example, example.dtypes) for example in examples]
