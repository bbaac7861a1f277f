"""Reads a tar's members, and checks what `tarfile` takes for its end: a cut, a damaged header or any run of zeros."""

import tarfile
from collections.abc import Callable, Iterator
from typing import Any

from pretrain_ops.documents.streams import READ_BYTES

_ZEROS = bytes(tarfile.BLOCKSIZE)
# A tar is padded with zeros to a whole number of records. These sizes are in use besides the usual one.
_LARGE_RECORDS = (126 * tarfile.BLOCKSIZE, *(1 << power for power in range(14, 23)))


class _ForwardFile:
    """Lets `tarfile` read a stream without a buffer of its own, so that the block at which it stops is known."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self._position, self._put_back = read, 0, b""
        self.last = b""

    def read(self, size: int) -> bytes:
        self.last, self._put_back = self._put_back or self._read(size), b""
        self._position += len(self.last)
        return self.last

    def put_back(self) -> None:
        self._put_back = self.last
        self._position -= len(self.last)

    def seek(self, position: int) -> None:
        while self._position < position and self.read(min(position - self._position, READ_BYTES)):
            pass

    def tell(self) -> int:
        return self._position


def members(read: Callable[[int], bytes]) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    """Yield each member with its archive, since tars may have been joined. Damage raises `tarfile.TarError`."""
    file: Any = _ForwardFile(read)
    while True:
        start = file.tell()
        archive: Any = tarfile.TarFile(fileobj=file, encoding="utf-8", errors="backslashreplace")
        for member in archive:
            archive.members.clear()  # It would keep every header.
            yield archive, member
        if file.last != _ZEROS:
            raise tarfile.ReadError("a header is damaged" if file.last else "its end mark is missing")
        end_of_members = file.tell() - len(_ZEROS)
        while file.read(len(_ZEROS)) == _ZEROS:
            pass
        file.put_back()
        _check_padding(start, end_of_members, file.tell())
        if not file.last:
            return


def _check_padding(start: int, end_of_members: int, end: int) -> None:
    """More zeros than fill up a record stand where members were, as in a copy that broke off at its full size."""
    records = [tarfile.RECORDSIZE, *(size for size in _LARGE_RECORDS if (end - start) % size == 0)]
    if (zeros := end - end_of_members) >= 2 * len(_ZEROS) + max(records):
        raise tarfile.ReadError(
            f"{zeros:,} bytes from byte {end_of_members:,} on are all zeros; if `tar -b` put them there, "
            "pack it without that flag"
        )
