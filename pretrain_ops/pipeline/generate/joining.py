"""Joining the shards' record files into a few large ones, for a format whose trainer opens every file at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import IO, NamedTuple, cast

from pretrain_ops.containers import container_for
from pretrain_ops.containers.errors import UnreadableRecord
from pretrain_ops.errors import ValidationError
from pretrain_ops.pipeline.generate.record_file_job import RecordFileJob
from pretrain_ops.progress import report
from pretrain_ops.records.schema import Feature, RaggedRecord, Records
from pretrain_ops.storage import files
from pretrain_ops.store import companions
from pretrain_ops.store.checksummed_file import ChecksummedFile
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.manifest import RecordFile
from pretrain_ops.store.shards import Sidecar, stored_key

_DRAW_DIGITS = 8


class Input(NamedTuple):
    key: str
    bytes: int
    checksum: str
    companion_checksum: str | None


class JoinJob(RecordFileJob):
    inputs: list[Input]
    features: list[Feature]
    record_format: str

    def __str__(self) -> str:
        return f"the file that joins {len(self.inputs):,} shards"

    @property
    def key(self) -> str:
        return joined_key([each.key for each in self.inputs], self.record_format)

    def warm_up(self) -> None:
        container_for(self.record_format).load(self.features)

    def __call__(self) -> Sidecar:
        store = self.output.shards
        container = container_for(self.record_format).of_file(store.path(self.key))
        records = (some for each in self.inputs for some in self._read(each))
        return store.find(self.key) or store.put(self.key, container.write(records, self.features))

    def _read(self, given: Input) -> Iterator[Records | RaggedRecord]:
        """Damage that is copied would get a sound checksum, so it must be found here."""
        path, fault = self.output.shards.path(given.key), "it has changed since it was written"
        try:
            with files.open_to_read(path) as opened:
                file = ChecksummedFile(opened, lambda size: report(read=size, written=size))
                yield from container_for(self.record_format).of_file(path).read(cast(IO[bytes], file), self.features)
                if (str(file.finish()), companions.checksum(path)) == (given.checksum, given.companion_checksum):
                    return
        except (UnreadableRecord, FileNotFoundError) as error:
            fault = str(error)
        self.output.shards.forget(given.key)
        raise ValidationError(f"{path}: {fault}. Build again to rewrite it.")

    @property
    def size(self) -> int:
        return sum(each.bytes for each in self.inputs)


def joined_key(keys: Sequence[str], record_format: str) -> str:
    """A file that is joined with no other needs no copy."""
    return keys[0] if len(keys) == 1 else stored_key(key_of(["joined", *keys]), container_for(record_format).suffix)


def groups_to_join(record_files: Sequence[RecordFile], typical_bytes: int) -> Iterator[list[RecordFile]]:
    """Group the neighbours of each split and source. Keys choose the cuts, so an edit moves only those near it."""
    for _, own in groupby((file for file in record_files if file.records), lambda file: (file.split, file.source)):
        group: list[RecordFile] = []
        size = 0
        for file in own:
            group.append(file)
            size += file.bytes
            is_drawn = int(file.key[:_DRAW_DIGITS], 16) / 16**_DRAW_DIGITS < 2 * file.bytes / typical_bytes
            if size >= 2 * typical_bytes or (is_drawn and 2 * size >= typical_bytes):
                yield group
                group, size = [], 0
        if group:
            yield group
