"""The interface of a file format for records."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, ClassVar, NamedTuple

from pretrain_ops.records.record import Record
from pretrain_ops.records.schema import Indices, RaggedRecord, Records, Schema
from pretrain_ops.storage import files
from pretrain_ops.store.manifest import Manifest, RecordFile
from pretrain_ops.store.shards import Chunk


class StoredFile(NamedTuple):
    """A record file of a build, as its manifest describes it."""

    location: str
    records: int
    bytes: int
    stored: str
    """Where the store keeps this file, with any index beside it. A build that was copied elsewhere has no store."""


Fetched = Callable[[Indices], Records]
"""Records that are in memory. Called with places among them, it checks and decodes those records, in that order."""


class Fetcher(ABC):
    """Random access to the records of many files."""

    @abstractmethod
    def fetch(self, places: Indices, indices: Indices) -> Fetched:
        """Bring records into memory. Each is named by its file's place in the list, and by its index in that file.

        The pairs are sorted and distinct. This and the result raise `UnreadableFile` for a missing or damaged file.
        """


class Container(ABC):
    """A file format. Records go in and come out many at once. Only TFRecord also takes the ragged ones of media.

    A command that reads no records may still ask for the suffix and the versions, so methods import their own heavy
    modules.
    """

    suffix: ClassVar[str]
    """The end of a record file's name in a build, with the dot."""
    requirements: ClassVar[tuple[str, ...]] = ()
    """The names of the distributions that decide its bytes. Workers get the launcher's versions."""
    joined_bytes: ClassVar[int | None] = None
    """If its trainer wants few files, those of the shards are joined into files of about this size."""
    only_recipe: ClassVar[str | None] = None
    """The kind of the one recipe whose records it can hold, if it cannot hold any."""
    data_flags: ClassVar[tuple[str, ...]] = ()
    """If the format is one trainer's own, these are that trainer's flags that name the files."""

    def of_file(self, location: str) -> Container:
        """Return the container with which to write or read the file at this location.

        A format that keeps a part of each file in a companion, beside it, needs to know where that is.
        """
        return self

    def trainer_flags(self, manifest: Manifest, folder: str) -> list[str]:
        """Return `data_flags` with their values for a build whose files are in `folder`. They carry its weights."""
        return []

    def versions(self) -> dict[str, str]:
        """Return the versions of the libraries that decide a file's bytes. They are part of every key."""
        return {}

    def load(self, schema: Schema) -> None:  # noqa: B027 - a container may have nothing to load
        """Load what `write` and `read` need, once, before workers are forked."""

    @abstractmethod
    def write(self, records: Iterable[Records | RaggedRecord], schema: Schema) -> Iterator[Chunk]:
        """Yield one file's bytes, in chunks that each say how many records they add.

        The same records must give the same bytes. A table or a chunk is valid only until the next is asked for.
        """

    @abstractmethod
    def read(self, file: IO[bytes], schema: Schema) -> Iterator[Records | RaggedRecord]:
        """Yield all records in order. A table is valid only until the next is asked for.

        Raise `DamagedRecord` at the first that fails a checksum, or a feature's type, length or range.
        """

    @abstractmethod
    def read_at(self, file: IO[bytes], indices: Iterable[int], schema: Schema) -> Iterator[Record]:
        """Yield the records at these indices, which may come in any order and may repeat.

        Raise `NoSuchRecord` for an index outside the file, and `UnreadableRecord` for a damaged record. The schema is
        empty for a file that no build describes.
        """

    def fetcher(self, stored_files: Sequence[StoredFile], schema: Schema) -> Fetcher:
        """Return what the loader reads with. This one uses `read_at`, and a container may bring a faster one."""
        from pretrain_ops.containers.plain_fetcher import PlainFetcher

        return PlainFetcher(self, stored_files, schema)

    def indexed(self, chunks: Iterable[Chunk], stored: str) -> Iterable[Chunk]:
        """Pass `write`'s chunks on to the store, and save any index that the fetcher needs beside the stored file."""
        return chunks

    def check(self, location: str) -> str | None:
        """Say what is wrong with a file as a whole, if its name and first bytes show it.

        This is asked before a foreign file is read, and to explain damage to one of ours.
        """
        return None

    def read_between(self, location: str, start: int, end: int, facts: RecordFile, schema: Schema) -> list[Record]:
        """Return the records that lie roughly between two byte offsets. The report samples a build this way."""
        first, last = (offset * facts.records // facts.bytes for offset in (start, end))
        with files.open_to_read(location) as file:
            return list(self.of_file(location).read_at(file, range(first, last), schema))
