"""Streams of bytes, which are read once from first to last."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from pretrain_ops.errors import InputError
from pretrain_ops.progress import report

HEAD_BYTES = 1 << 16
READ_BYTES = 1 << 18  # Larger buffers come fresh from the system each time, which is slower.


class Stream:
    """A file, a member of an archive, or either of them decompressed."""

    def __init__(self, path: str, name: str, read: Callable[[int], bytes], file: IO[bytes] | None = None) -> None:
        """`read` may give less or more than it is asked for, but gives nothing only at the end."""
        self.path = path
        """The path that messages show. A member's is `archive::member`."""
        self.name = name
        """The base name in lower case, without the suffixes of what has been decompressed."""
        self.file = file
        """The open file, if these are a file's own bytes."""
        self._read = read
        self._unread, self._has_ended = io.BytesIO(), False
        self._position = 0
        self.head = self.read(HEAD_BYTES)
        self._unread, self._position = io.BytesIO(self.head + self._unread.read()), 0

    def read(self, size: int) -> bytes:
        """Return `size` bytes, or fewer at the end."""
        parts = [self._unread.read(size)]
        lacking = size - len(parts[0])
        while lacking > 0 and not self._has_ended:
            parts.append(part := self._read(lacking))
            self._has_ended, lacking = not part, lacking - len(part)
            if self.file:
                report(read=len(part))
        if lacking < 0:
            parts[-1], self._unread = part[:lacking], io.BytesIO(part[lacking:])
        self._position += size - max(lacking, 0)
        return b"".join(filter(None, parts))

    def tell(self) -> int:
        return self._position

    def chunks(self) -> Iterator[bytes]:
        while chunk := self.read(READ_BYTES):
            yield chunk

    def as_file(self) -> IO[bytes]:
        """Give a file that cannot seek, to use in place of reading."""
        return io.BufferedReader(_RawFile(self), READ_BYTES)

    def drain(self) -> None:
        """Read to the end, since that is where the checksum is checked."""
        for _ in self.chunks():
            pass

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Give a file to use in place of reading. What cannot seek is copied to a temporary file without a name."""
        if self.file:
            self.file.seek(0)
            yield self.file
        else:
            with tempfile.TemporaryFile() as copy:
                copy.writelines(self.chunks())
                copy.seek(0)
                yield copy


class _RawFile(io.RawIOBase):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._stream.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)


def damaged(path: str, kind: str, cause: object) -> InputError:
    return InputError(f"{path} is a truncated or damaged {kind} file ({cause}). Download or write it again.")
