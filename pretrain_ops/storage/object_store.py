"""The interface to a place that keeps files.

A new store subclasses `ObjectStore`, implements the seven `CoreOperations`, and gets a line in `BACKENDS`. The
defaults here suit a bucket. `tests/storage/test_conformance.py` holds every store to the same rules.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import IO, ClassVar, TypeVar

from pretrain_ops.storage import leases, remote_glob
from pretrain_ops.storage.core import CoreOperations, FileInfo
from pretrain_ops.storage.locations import base_name, join
from pretrain_ops.storage.object_reader import open_object

REQUESTS_AT_ONCE = 8

Item = TypeVar("Item")
Result = TypeVar("Result")


class ObjectStore(CoreOperations):
    has_latency: ClassVar[bool] = True
    """Each operation waits for a network, so callers should batch, overlap or remember them."""
    has_folders: ClassVar[bool] = False
    """Folders are real, and are listed one by one. Otherwise a folder is only a prefix of names."""
    has_hard_links: ClassVar[bool] = False
    """`copy` normally takes no time and no space."""
    has_exact_listings: ClassVar[bool] = True
    """A listing gives the same fingerprints and versions as `stat` does."""
    is_shared: ClassVar[bool] = True
    """A location means the same file on every machine."""
    leaves_partial_files: ClassVar[bool] = False
    """A writer that is killed leaves a `.partial` file behind."""

    # Looking

    def exists(self, location: str) -> bool:
        return self.is_file(location) or self.is_folder(location)

    def is_file(self, location: str) -> bool:
        info = self.stat(location)
        return info is not None and info.kind == "file"

    def is_folder(self, location: str) -> bool:
        return any(self.list(location))

    def list_names(self, folder: str) -> Sequence[str]:
        return sorted({base_name(info.location) for info in self.list(folder)})

    def fingerprints(self, folder: str, locations: Iterable[str]) -> dict[str, str]:
        """Return the fingerprints of those of these files that exist. All must lie under `folder`."""
        by_listing = self.has_latency and self.has_exact_listings
        find = {info.location: info for info in self.list(folder, recursive=True)}.get if by_listing else self.stat
        return {location: info.fingerprint for location in locations if (info := find(location))}

    def absent(self, folder: str, locations: Iterable[str]) -> set[str]:
        """Return those of these files that do not exist. All must lie under `folder`."""
        wanted = set(locations)
        return wanted.difference(self.fingerprints(folder, wanted))

    def glob(self, pattern: str, only_files: bool) -> Iterator[FileInfo]:
        """Yield the files that a path, a folder or a glob stands for, without hidden and system files.

        A folder that cannot be listed is an error. So is a dangling link, a pipe or a device, unless `only_files`.
        """
        return remote_glob.files_of(self, pattern, only_files, self.has_folders)

    def surely_matches(self, pattern: str) -> bool:
        """Return True if a quick look finds a match. After False, only `glob` can tell."""
        return False

    def resolve(self, location: str) -> str:
        """Follow the symbolic links in a location."""
        return location

    def free_bytes(self, folder: str) -> int | None:
        """Return the space that is left, or None if there is no known limit."""
        return None

    # Reading and writing

    def open(self, location: str) -> IO[bytes]:
        """Open a file for reading. The reader never mixes two contents, even if the file is replaced."""
        return open_object(self, location)

    def local_path(self, location: str) -> str | None:
        """Return a path by which another library can use the file in place, or None if it needs a copy."""
        return None

    @contextmanager
    def open_atomic(self, location: str, durable: bool = False) -> Iterator[IO[bytes]]:
        """Write a file that appears only if the block ends without an error. A durable one survives a power cut."""
        with tempfile.TemporaryDirectory() as folder:
            with open(spool := join(folder, "spool"), "wb") as file:
                yield file
            self.put(spool, location)

    def write(self, location: str, content: bytes, durable: bool = False) -> None:
        with self.open_atomic(location, durable) as file:
            file.write(content)

    def write_if_different(self, location: str, content: bytes) -> None:
        if not self.is_file(location) or self.read(location) != content:
            self.write(location, content)

    def append(self, location: str, content: bytes) -> None:
        """Add to a small file that has one writer, creating it if need be."""
        self.write(location, (self.read(location) if self.is_file(location) else b"") + content)

    def concatenate_on_server(self, sources: Sequence[str], target: str) -> bool:
        """Join files without downloading them. Return False, having done nothing, if the store cannot."""
        return False

    def mark_damaged(self, location: str) -> None:
        """Make a damaged file's fingerprint change. One that is a checksum has changed already."""

    def release_cache(self, location: str) -> None:
        """Free the memory that caches a finished file. The caller must not fork afterwards."""

    # Folders

    def make_folder(self, folder: str) -> None:
        """Prepare a folder for another program to write into. Our own writes do not need this."""

    def remove_empty_folders(self, folder: str) -> None:
        """Remove the folders that hold no file, this one included. A prefix goes with its last file."""

    def remove_folder(self, folder: str) -> None:
        """Remove a folder and all that is in it, if it exists."""
        self.map(self.delete, [info.location for info in self.list(folder, recursive=True)])

    # Concurrency

    def lease(self, location: str) -> AbstractContextManager[None]:
        """Hold the lock that this location names, or raise `Busy`. Its file exists only meanwhile, or after a kill.

        A killed holder does not keep others out for long, and a forked child leaves the lock to its parent.
        """
        return leases.renewed_lease(self, location)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Sequence[Result]:
        """Map a function that makes small requests to this store. No thread outlives this, so the caller may fork."""
        if not self.has_latency:
            return [function(item) for item in items]
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            return [*pool.map(function, items)]
