"""Any other URL that fsspec reads, such as hf:// or sftp://. These stores have no conditional writes or locks."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import IO, Any, cast

import fsspec

from pretrain_ops.errors import InputError
from pretrain_ops.storage.core import FileInfo, Kind
from pretrain_ops.storage.leases import CannotLock
from pretrain_ops.storage.locations import base_name, scheme_of
from pretrain_ops.storage.object_store import ObjectStore

# Each backend has only some of these. A size alone does not show an edit.
_FINGERPRINT_FACTS = ("size", "mtime", "created", "generation", "ETag", "etag")
_VERSION_FACTS = ("crc32c", "generation", "ETag", "etag", "blob_id", "mtime", "LastModified", "created")
_KINDS: dict[str, Kind] = {"file": "file", "directory": "folder", "link": "link"}


class FsspecStore(ObjectStore):
    has_folders = True
    has_exact_listings = False

    def stat(self, location: str) -> FileInfo | None:
        try:
            return _describe(location, _filesystem(location).info(location))
        except FileNotFoundError:
            return None

    def list(self, folder: str, recursive: bool = False) -> Iterator[FileInfo]:
        filesystem, root = _filesystem_and_path(folder)
        if recursive:
            for name, facts in filesystem.find(folder, detail=True).items():
                if name != root and not name.endswith("/"):
                    yield _describe(f"{folder.removesuffix('/')}/{name.removeprefix(root).lstrip('/')}", facts)
            return
        try:
            listing = filesystem.ls(folder, detail=True)
        except FileNotFoundError:
            if self.is_folder(folder):  # Some backends say this of a folder that they may not list.
                raise
            return
        for facts in listing:
            if (name := facts["name"].strip("/")) != root.strip("/"):  # Some backends list the folder itself.
                yield _describe(f"{folder.removesuffix('/')}/{base_name(name)}", facts)

    def read(self, location: str, start: int = 0, end: int | None = None, generation: str | None = None) -> bytes:
        return cast(bytes, _filesystem(location).cat_file(location, start=start or None, end=end))

    def put(self, path: str, location: str) -> None:
        _filesystem(location).put_file(path, location)

    def put_if(self, location: str, content: bytes, generation: str | None) -> str | None:
        raise _cannot_lock(location)

    def copy(self, source: str, target: str) -> None:
        _filesystem(source).cp_file(source, target)

    def delete(self, location: str, generation: str | None = None) -> None:
        if self.is_file(location):
            with suppress(FileNotFoundError):  # Another run was quicker.
                _filesystem(location).rm_file(location)

    def is_file(self, location: str) -> bool:
        return bool(_filesystem(location).isfile(location))

    def is_folder(self, location: str) -> bool:
        return bool(_filesystem(location).isdir(location))

    def open(self, location: str) -> IO[bytes]:
        return cast(IO[bytes], _filesystem(location).open(location, "rb"))

    def lease(self, location: str) -> AbstractContextManager[None]:
        raise _cannot_lock(location)


def _filesystem(location: str) -> Any:
    return _filesystem_and_path(location)[0]


def _filesystem_and_path(location: str) -> tuple[Any, str]:
    """Return the file system for a URL, which has its host, port and user, and the path within it."""
    try:
        return cast(tuple[Any, str], fsspec.url_to_fs(location))
    except (ImportError, ValueError) as error:
        raise InputError(f"{location}: nothing installed reads {scheme_of(location)}:// URLs. {error}.") from error


def _describe(location: str, facts: dict[str, Any]) -> FileInfo:
    modified_at = facts.get("mtime") or 0.0
    return FileInfo(
        location,
        _KINDS.get(facts["type"], "other"),
        facts.get("size") or 0,
        modified_at.timestamp() if isinstance(modified_at, datetime) else modified_at,
        fingerprint=":".join(str(facts[name]) for name in _FINGERPRINT_FACTS if name in facts),
        version=next((f"{facts['size']}:{facts[name]}" for name in _VERSION_FACTS if facts.get(name)), None),
    )


def _cannot_lock(location: str) -> CannotLock:
    return CannotLock(f"{location}: this store cannot be locked against other runs. Use a folder, gs:// or s3://.")
