"""A stored object as a file that can be read, built on ranged reads."""

import io
import os
from typing import IO, Any

from pretrain_ops.errors import RunError
from pretrain_ops.storage.core import CoreOperations, FileInfo, missing

READ_BYTES = 16 << 20  # A request costs about as long as a megabyte or two of transfer.


def open_object(store: CoreOperations, location: str) -> IO[bytes]:
    if not (info := store.stat(location)):
        raise missing(location)
    return io.BufferedReader(_ObjectReader(store, info), READ_BYTES)


class _ObjectReader(io.RawIOBase):
    """Reads one content to its end, even if the object is written again with that content meanwhile."""

    def __init__(self, store: CoreOperations, info: FileInfo) -> None:
        self._store, self._info, self._position = store, info, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._info.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self._next(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._next(self._info.size)

    def _next(self, size: int) -> bytes:
        info = self._info
        end = min(self._position + size, info.size)
        try:
            content = self._store.read(info.location, self._position, end, info.generation)
        except FileNotFoundError as error:
            now = self._store.stat(info.location)
            if not now or now.generation == info.generation or now.fingerprint != info.fingerprint:
                raise RunError(f"{info.location} was changed or deleted while it was read. Run again.") from error
            self._info = now
            return self._next(size)
        self._position += len(content)
        return content
