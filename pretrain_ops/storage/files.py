"""The everyday operations on a path or URL, as functions. Each passes the work to the location's `ObjectStore`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import IO

from pretrain_ops.storage import store_for
from pretrain_ops.storage.leases import Busy
from pretrain_ops.storage.locations import absolute as absolute
from pretrain_ops.storage.locations import base_name as base_name
from pretrain_ops.storage.locations import join as join
from pretrain_ops.storage.locations import parent as parent
from pretrain_ops.storage.object_store import Item, Result


def exists(location: str) -> bool:
    return store_for(location).exists(location)


def is_file(location: str) -> bool:
    return store_for(location).is_file(location)


def list_names(folder: str) -> list[str]:
    """Return the names in a folder, sorted. A folder that does not exist has none."""
    return list(store_for(folder).list_names(folder))


def walk(folder: str) -> Iterator[tuple[str, float]]:
    """Yield each file under a folder: its path from there, and when it was written."""
    for info in store_for(folder).list(folder, recursive=True):
        yield info.location.removeprefix(join(folder, "")), info.modified_at


def fingerprint(location: str) -> str | None:
    """Return text that changes when a stored file does, or None if the file is missing."""
    info = store_for(location).stat(location)
    return info.fingerprint if info else None


def fingerprints(folder: str, locations: Iterable[str]) -> dict[str, str]:
    return store_for(folder).fingerprints(folder, locations)


def absent(folder: str, locations: Iterable[str]) -> set[str]:
    return store_for(folder).absent(folder, locations)


def open_to_read(location: str) -> IO[bytes]:
    return store_for(location).open(location)


def read_bytes(location: str, start: int | None = None, end: int | None = None) -> bytes:
    return store_for(location).read(location, start or 0, end)


def open_atomic(location: str) -> AbstractContextManager[IO[bytes]]:
    """Write a file that appears only if the block ends without an error."""
    return store_for(location).open_atomic(location)


def write_bytes(location: str, content: bytes) -> None:
    """Write a small file that others depend on, so that it also survives a power cut."""
    store_for(location).write(location, content, durable=True)


def write_unsynced(location: str, content: bytes) -> None:
    """Write a file whose loss in a power cut only costs work. It is quicker than `write_bytes`."""
    store_for(location).write(location, content)


def write_if_different(location: str, content: bytes) -> None:
    store_for(location).write_if_different(location, content)


def link(source: str, target: str) -> None:
    """Give a file a second name in its store: a hard link where there are such, else a copy."""
    store_for(source).copy(source, target)


def remove(location: str) -> None:
    store_for(location).delete(location)


def remove_empty_folders(folder: str) -> None:
    store_for(folder).remove_empty_folders(folder)


def mark_damaged(location: str) -> None:
    store_for(location).mark_damaged(location)


def lock(location: str) -> AbstractContextManager[None]:
    """Hold the lock that this location names. Raise `Busy` if another run does, or `CannotLock`."""
    return store_for(location).lease(location)


def is_locked(location: str) -> bool:
    """Tell whether a live run holds a lock. A lock that a killed run left is removed."""
    if not is_file(location):
        return False
    try:
        with lock(location):
            return False
    except Busy:
        return True


def concurrently(function: Callable[[Item], Result], items: Iterable[Item], place: str) -> Sequence[Result]:
    """Map a function that makes small requests to `place`. No thread outlives this, so the caller may fork."""
    return store_for(place).map(function, items)
