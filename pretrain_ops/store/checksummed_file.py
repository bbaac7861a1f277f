"""Take a file's checksum from the bytes that a reader fetches anyway."""

import io
from collections.abc import Callable
from typing import IO, Any, cast

from pretrain_ops.store.keys import READ_BYTES, Checksum


class ChecksummedFile(io.BufferedIOBase):
    """A file that is read in order is fetched only once. If the reader seeks, `finish` fetches what is left."""

    def __init__(self, file: IO[bytes], on_progress: Callable[[int], None]) -> None:
        self._file, self._on_progress, self._checksum = file, on_progress, Checksum()

    def read(self, size: int | None = -1) -> bytes:
        start, block = self._file.tell(), self._file.read(-1 if size is None else size)
        self._note(start, block)
        return block

    def readinto(self, buffer: Any, /) -> int:
        start, size = self._file.tell(), cast(io.BufferedIOBase, self._file).readinto(buffer)
        self._note(start, memoryview(buffer).cast("B")[:size])
        return size

    def _note(self, start: int, block: bytes | memoryview) -> None:
        if start == self._checksum.size:
            self._checksum.update(block)
            self._on_progress(len(block))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def finish(self) -> Checksum:
        """Return the checksum of the whole file."""
        self.seek(self._checksum.size)
        while self.read(READ_BYTES):
            pass
        return self._checksum
