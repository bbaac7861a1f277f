"""Reads a tar's members, and checks what `tarfile` takes for its end: a cut, a damaged header or any run of zeros."""

import tarfile
from collections.abc import Callable, Iterator
from typing import Any

from pretrain_ops.documents.streams import READ_BYTES

_ZEROS = bytes(tarfile.BLOCKSIZE)
# A tar is padded with zeros to a whole number of records, and `tar -b` says how many blocks a record has.
_USUAL_BLOCKS = tarfile.RECORDSIZE // tarfile.BLOCKSIZE
_ROUND_BLOCKS = (*range(21, 51), 60, 80, 126, *range(100, 10_001, 50), *(1 << power for power in range(6, 14)))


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
        _check_padding(start, end_of_members, file.tell(), is_last=not file.last)
        if not file.last:
            return


def _check_padding(start: int, end_of_members: int, end: int, is_last: bool) -> None:
    """Refuse more zeros than padding explains. An interrupted copy may have zeros where its members should be.

    A tar does not say how large its records are. If its size fits the usual ones, only round sizes are believed.
    """
    blocks, zeros = (end - start) // len(_ZEROS), end - end_of_members
    if is_last and blocks % _USUAL_BLOCKS and (end - start) % len(_ZEROS) == 0:
        record = blocks
    else:
        record = max([_USUAL_BLOCKS, *(each for each in _ROUND_BLOCKS if blocks % each == 0)])
    if zeros >= (2 + record) * len(_ZEROS):
        raise tarfile.ReadError(
            f"{zeros:,} bytes from byte {end_of_members:,} on are all zeros; if `tar -b` put them there, "
            "pack it without that flag"
        )
