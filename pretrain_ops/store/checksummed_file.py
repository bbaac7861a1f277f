"""Take a file's checksum from the bytes that a reader fetches anyway."""

import io
from collections.abc import Callable
from typing import IO

from pretrain_ops.store.keys import READ_BYTES, Checksum


class ChecksummedFile(io.BufferedIOBase):
    """A file that is read in order is fetched only once. If the reader seeks, `finish` fetches what is left."""

    def __init__(self, file: IO[bytes], on_progress: Callable[[int], None]) -> None:
        self._file, self._on_progress, self._checksum = file, on_progress, Checksum()

    def read(self, size: int | None = -1) -> bytes:
        is_next = self._file.tell() == self._checksum.size
        block = self._file.read(-1 if size is None else size)
        if is_next:
            self._checksum.update(block)
            self._on_progress(len(block))
        return block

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
