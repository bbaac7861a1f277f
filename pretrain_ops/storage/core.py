"""The operations that every store implements itself. `ObjectStore` builds all others from them."""

import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Literal, NamedTuple

Kind = Literal["file", "folder", "link", "other"]


class FileInfo(NamedTuple):
    """What a store knows about one file or folder."""

    location: str
    """The location, with the prefix spelled as the caller gave it and not as the store does."""
    kind: Kind
    size: int = 0
    modified_at: float = 0.0
    fingerprint: str = ""
    """Text that changes when the file is written, but not when it gains another name. We store it for our own files."""
    version: str | None = None
    """Text that changes with any edit, even one that restores the file's time. We store it for a user's files."""
    generation: str | None = None
    """Text that identifies one write, for conditional requests. `stat` gives it, and a listing need not."""
    changed_at: float = 0.0
    """When the file or its metadata last changed by this machine's clock, or 0 if that is unknown."""
    hard_links: int = 1
    inode: tuple[int, int] | None = None
    """The device and the inode, which all links to a file share. Only a disk has them."""


def content_type(location: str) -> str:
    """Return the type under which a bucket serves a file, so that a browser shows reports and manifests."""
    known = {".html": "text/html", ".json": "application/json"}
    return known.get(os.path.splitext(location)[1], "application/octet-stream")


def missing(location: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), location)


class CoreOperations(ABC):
    """A file under its final name is always whole, and a refusal is never reported as a missing file."""

    @abstractmethod
    def stat(self, location: str) -> FileInfo | None:
        """Describe a file, following links. Return None if it is missing. A folder may count as missing."""

    @abstractmethod
    def list(self, folder: str, recursive: bool = False) -> Iterator[FileInfo]:
        """Yield a folder's files and folders, or with `recursive` all files below it. A missing folder is empty."""

    @abstractmethod
    def read(self, location: str, start: int = 0, end: int | None = None, generation: str | None = None) -> bytes:
        """Return a range of bytes. Raise `FileNotFoundError` if the file is missing or has another generation."""

    @abstractmethod
    def put(self, path: str, location: str) -> None:
        """Store a file from this machine. The caller has finished with it, so the store may move it."""

    @abstractmethod
    def put_if(self, location: str, content: bytes, generation: str | None) -> str | None:
        """Write only if the file has this generation, or with None only if it is missing.

        Return the new generation, or None if the condition did not hold.
        """

    @abstractmethod
    def copy(self, source: str, target: str) -> None:
        """Give the target the source's content. Raise `FileNotFoundError` if the source is missing."""

    @abstractmethod
    def delete(self, location: str, generation: str | None = None) -> None:
        """Remove a file if it exists. With a generation, remove it only if it still has that one."""
