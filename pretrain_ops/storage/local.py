"""This machine's disks as a store. A file is written under a temporary name, and then renamed."""

import errno
import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from stat import S_IFDIR, S_IFLNK, S_IFMT, S_IFREG
from typing import IO

from pretrain_ops.storage import local_glob, page_cache
from pretrain_ops.storage.core import FileInfo, Kind, missing
from pretrain_ops.storage.leases import CannotLock, held_by_another
from pretrain_ops.storage.locations import base_name, join, parent
from pretrain_ops.storage.object_store import ObjectStore

# `link` fails with these where hard links are not to be had: another device, FAT, some network file systems.
_NO_HARD_LINKS = {errno.EXDEV, errno.EPERM, errno.EMLINK, errno.ENOTSUP, errno.ENOSYS}
_NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP}
_KINDS: dict[int, Kind] = {S_IFREG: "file", S_IFDIR: "folder", S_IFLNK: "link"}

_partial_files: set[str] = set()
os.register_at_fork(after_in_child=_partial_files.clear)


class LocalDisk(ObjectStore):
    has_latency = False
    has_folders = True
    has_hard_links = True
    is_shared = False
    leaves_partial_files = True

    def stat(self, location: str) -> FileInfo | None:
        try:
            return _describe(location, os.stat(location))
        except FileNotFoundError:
            return None

    def list(self, folder: str, recursive: bool = False) -> Iterator[FileInfo]:
        """Links are not followed."""
        for place, folders, names in os.walk(folder, onerror=_raise_unless_missing):
            for path in (join(place, name) for name in (names if recursive else folders + names)):
                with suppress(FileNotFoundError):  # Another run's partial file has just got its name.
                    yield _describe(path, os.lstat(path))
            if not recursive:
                return

    def read(self, location: str, start: int = 0, end: int | None = None, generation: str | None = None) -> bytes:
        with open(location, "rb") as file:
            if generation and _describe(location, os.fstat(file.fileno())).generation != generation:
                raise missing(location)
            file.seek(start)
            return file.read(-1 if end is None else max(0, end - start))

    def put(self, path: str, location: str) -> None:
        with _renamed_into(location) as temporary:
            shutil.move(path, temporary)

    def put_if(self, location: str, content: bytes, generation: str | None) -> str | None:
        with _locked_for_change(location):
            if self._generation(location) != generation:
                return None
            self.write(location, content, durable=True)
            os.utime(location, ns=(time.time_ns(),) * 2)  # The disk's own clock is coarse, and inodes are reused.
            return self._generation(location)

    def copy(self, source: str, target: str) -> None:
        """Make a hard link where the file system has them."""
        if _is_link_or_copy(source, target):
            return
        with _renamed_into(target) as temporary:
            try:
                os.link(source, temporary)
            except OSError as error:
                if error.errno not in _NO_HARD_LINKS:
                    raise
                shutil.copy2(source, temporary)

    def delete(self, location: str, generation: str | None = None) -> None:
        if generation:
            with _locked_for_change(location):
                if self._generation(location) == generation:
                    self.delete(location)
        elif os.path.isfile(location):
            with suppress(FileNotFoundError):  # Another run was quicker.
                os.unlink(location)

    def exists(self, location: str) -> bool:
        return os.path.exists(location)

    def is_file(self, location: str) -> bool:
        return os.path.isfile(location)

    def is_folder(self, location: str) -> bool:
        return os.path.isdir(location)

    def list_names(self, folder: str) -> Sequence[str]:
        return sorted(os.listdir(folder)) if os.path.isdir(folder) else []

    def fingerprints(self, folder: str, locations: Iterable[str]) -> dict[str, str]:
        found = {}
        for location in locations:
            try:
                found[location] = _fingerprint(os.stat(location))
            except FileNotFoundError:
                continue
        return found

    def absent(self, folder: str, locations: Iterable[str]) -> set[str]:
        """Listing a folder costs a fraction of a `stat` for each of its files."""
        wanted = set(locations)
        for place in set(map(parent, wanted)):
            with suppress(FileNotFoundError):
                wanted.difference_update([f"{place}/{name}" for name in os.listdir(place)])
        return wanted

    def glob(self, pattern: str, only_files: bool) -> Iterator[FileInfo]:
        return (_describe(path, facts) for path, facts in local_glob.files_of(pattern, only_files))

    def surely_matches(self, pattern: str) -> bool:
        return local_glob.has_match(pattern)

    def resolve(self, location: str) -> str:
        return os.path.realpath(location)

    def free_bytes(self, folder: str) -> int:
        return shutil.disk_usage(folder).free

    def open(self, location: str) -> IO[bytes]:
        return open(location, "rb")

    def local_path(self, location: str) -> str:
        return location

    @contextmanager
    def open_atomic(self, location: str, durable: bool = False) -> Iterator[IO[bytes]]:
        with _renamed_into(location) as temporary, page_cache.BlockWriter(temporary) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())

    def append(self, location: str, content: bytes) -> None:
        self.make_folder(parent(location))
        with open(location, "ab") as file:
            file.write(content)

    def mark_damaged(self, location: str) -> None:
        with suppress(OSError):  # It is missing, or cannot be written, and then no build of ours could mend it.
            os.utime(location)

    def release_cache(self, location: str) -> None:
        page_cache.release_soon(location)

    def make_folder(self, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)

    def remove_empty_folders(self, folder: str) -> None:
        for place, _, _ in os.walk(folder, topdown=False):
            if not os.listdir(place):
                os.rmdir(place)

    def remove_folder(self, folder: str) -> None:
        if os.path.exists(folder):
            shutil.rmtree(folder)

    def lease(self, location: str) -> AbstractContextManager[None]:
        """The kernel releases the lock as soon as its holder dies."""
        return _locked(location, wait=False)

    def _generation(self, location: str) -> str | None:
        info = self.stat(location)
        return info.generation if info else None


def _fingerprint(facts: os.stat_result) -> str:
    return f"{facts.st_size}:{facts.st_mtime_ns}:{facts.st_ino}"


def _describe(path: str, facts: os.stat_result) -> FileInfo:
    # A tool can put the modification time back, but not the change time. A new hard link moves the change time.
    fingerprint = _fingerprint(facts)
    version = f"{facts.st_size}:{facts.st_mtime_ns}:{facts.st_ctime_ns}:{facts.st_ino}"
    kind = _KINDS.get(S_IFMT(facts.st_mode), "other")
    inode = (facts.st_dev, facts.st_ino) if facts.st_ino else None  # Some mounts report 0 for every file.
    return FileInfo(
        path,
        kind,
        facts.st_size,
        facts.st_mtime,
        fingerprint,
        version,
        fingerprint,
        facts.st_ctime,
        facts.st_nlink,
        inode,
    )


def _raise_unless_missing(error: OSError) -> None:
    """`os.walk` would take a folder that it cannot list for an empty one, and `purge` would leave its text there."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def _is_link_or_copy(source: str, target: str) -> bool:
    if not os.path.exists(target):
        return False
    one, other = os.stat(source), os.stat(target)
    return (one.st_size, one.st_mtime_ns) == (other.st_size, other.st_mtime_ns)


def _locked_for_change(path: str) -> AbstractContextManager[None]:
    return _locked(join(parent(path), f".{base_name(path)}.lock"), wait=True)


@contextmanager
def _locked(path: str, wait: bool) -> Iterator[None]:
    """The lock also lasts while a forked worker lives. The filelock library drops it there, and leaves its file."""
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    while True:
        with open(path, "ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise held_by_another(path) from None
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                Path(path).unlink(missing_ok=True)
                raise CannotLock(f"{path}: this file system has no locks. Mount it with the flock option.") from error
            if not os.fstat(file.fileno()).st_nlink:
                continue  # The last holder removed it between our opening and our locking.
            holder = os.getpid()
            try:
                yield
            finally:
                if os.getpid() == holder:  # A forked child, such as a data loader's worker, leaves it to its parent.
                    Path(path).unlink(missing_ok=True)
            return


@contextmanager
def _renamed_into(path: str) -> Iterator[str]:
    os.makedirs(parent(path), exist_ok=True)
    temporary = join(parent(path), f".{secrets.token_hex(8)}.partial")
    _partial_files.add(temporary)
    try:
        yield temporary
        os.replace(temporary, path)
    except OSError as error:
        # A full disk names no file, and the temporary name would mean nothing to a user.
        if error.filename is None or temporary in (error.filename, error.filename2):
            error.filename = path
        raise
    finally:
        _remove_partial_file(temporary)


def remove_partial_files() -> None:
    """Clean up as this process ends. A signal can arrive just as a failed write cleans up, and break that off."""
    for temporary in list(_partial_files):
        _remove_partial_file(temporary)


def _remove_partial_file(temporary: str) -> None:
    if os.path.lexists(temporary):
        os.unlink(temporary)
    _partial_files.discard(temporary)
