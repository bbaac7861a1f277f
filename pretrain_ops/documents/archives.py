"""Reads a file's members in one pass, through any compression. Nothing is ever written under a member's name."""

import os
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from lzma import LZMAError
from typing import IO, cast

from pretrain_ops.documents import compression, limits, tar
from pretrain_ops.documents.expansion import Expansion, counted
from pretrain_ops.documents.streams import Stream, damaged
from pretrain_ops.errors import InputError
from pretrain_ops.progress import report
from pretrain_ops.storage import files
from pretrain_ops.storage.glob_rules import is_hidden_or_system

SEPARATOR = "::"
Skip = Callable[[str, str], None]
"""A function that is told why a member is left out, and its path."""

_LINK, _SPECIAL, _ESCAPING = "a link", "a device or a pipe", "a name that leads out of the archive"
# These are zip files too, but they hold no corpus text.
_PACKAGES = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub", ".jar", ".whl", ".npz", ".pt", ".pth", ".bin")
_ZIP_START = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_ERRORS = (zipfile.BadZipFile, EOFError, zlib.error, LZMAError, UnicodeDecodeError)
_ZIP_END_BYTES, _ENCRYPTED = 22, 0x1


def read_members(path: str, skip: Skip, unpack: bool = True) -> Iterator[Stream]:
    """Yield the files in a tar or zip in their stored order, or else the file itself; each decompressed.

    A stream can be read until the next is asked for. Damage raises `InputError`, at the latest after the last one.
    """
    with files.open_to_read(path) as file:
        stream = Stream(path, files.base_name(path).lower(), file.read, file)
        yield from _Unpacker(path, skip).unpack(stream, depth=0) if unpack else [stream]


def file_of(path: str, corpus_files: Container[str]) -> str:
    """Return the corpus file that has this path, or the archive that holds the member which has it."""
    while SEPARATOR in path and path not in corpus_files:
        path = path.rpartition(SEPARATOR)[0]
    return path


def wrapping_of(stream: Stream) -> str | None:
    """Return the name of a stream's compression or archive format, if it has one."""
    if stream.head[257:265] in (b"ustar\x0000", b"ustar  \0"):
        return "tar"
    if codec := compression.codec_of(stream.head):
        return codec.name
    if stream.name.endswith(".zip") or (stream.head.startswith(_ZIP_START) and not stream.name.endswith(_PACKAGES)):
        return "zip"
    return "tar" if stream.name.endswith(".tar") else None


class _Unpacker:
    def __init__(self, path: str, skip: Skip) -> None:
        self._skip, self._expansion = skip, Expansion(path)

    def unpack(self, stream: Stream, depth: int) -> Iterator[Stream]:
        wrapping = wrapping_of(stream)
        if not wrapping:
            yield stream
            return
        if depth == limits.WRAPPINGS:
            raise InputError(
                f"{stream.path} has more than the limit of {limits.WRAPPINGS} nested archives and compressions. "
                "Unpack it, and list the result in corpus.paths."
            )
        for inner in {"tar": self._tar, "zip": self._zip}.get(wrapping, self._decompressed)(stream):
            yield from self.unpack(inner, depth + 1)

    def _input(self, stream: Stream) -> Callable[[int], bytes]:
        return counted(stream.read, self._expansion.took) if stream.file else stream.read

    def _decompressed(self, stream: Stream) -> Iterator[Stream]:
        codec = compression.codec_of(stream.head)
        assert codec
        parts = self._expansion.watching(compression.decompress(codec, stream.path, self._input(stream)))
        yield (inner := Stream(stream.path, compression.without_suffix(stream.name), lambda _: next(parts, b"")))
        inner.drain()

    def _tar(self, stream: Stream) -> Iterator[Stream]:
        with _explaining(stream.path, "tar", tarfile.TarError):
            for archive, member in tar.members(self._input(stream)):
                skip_reason = _LINK if member.issym() or member.islnk() else None if member.isfile() else _SPECIAL
                if not member.isdir() and (path := self._path_if_wanted(stream, member.name, skip_reason)):
                    read = _explained(cast(IO[bytes], archive.extractfile(member)), path, "tar", tarfile.TarError)
                    self._expansion.gave(member.size if member.issparse() else 0)
                    yield Stream(path, _name_of(path), read)

    def _zip(self, stream: Stream) -> Iterator[Stream]:
        with stream.seekable() as file, _explaining(stream.path, "zip", *_ZIP_ERRORS), zipfile.ZipFile(file) as archive:
            if not _lists_every_member(file, archive):
                raise damaged(stream.path, "zip", "its list of members is incomplete")
            for member in archive.infolist():
                skip_reason = _LINK if stat.S_ISLNK(member.external_attr >> 16) else None
                name = member.filename.replace("\\", "/")  # As some Windows tools write them.
                if not name.endswith("/") and (path := self._path_if_wanted(stream, name, skip_reason)):
                    if stream.file:
                        self._expansion.took(min(member.compress_size, archive.start_dir))
                        report(read=member.compress_size)
                    self._expansion.gave(member.file_size)  # `zipfile` never gives more than is declared.
                    with _open_in_zip(archive, member, path) as content:
                        read = _explained(content, path, "zip", *_ZIP_ERRORS)
                        yield (inner := Stream(path, _name_of(path), read))
                        inner.drain()

    def _path_if_wanted(self, archive: Stream, name: str, skip_reason: str | None) -> str | None:
        name = re.sub(r"\A(\./+)+", "", name)
        path = archive.path + SEPARATOR + name
        if name.startswith("/") or ".." in name.split("/"):
            self._skip(_ESCAPING, path)
        elif any(map(is_hidden_or_system, name.split("/"))):
            return None
        elif skip_reason:
            self._skip(skip_reason, path)
        else:
            return path
        return None


def _name_of(path: str) -> str:
    return files.base_name(path.rpartition(SEPARATOR)[2]).lower()


def _lists_every_member(file: IO[bytes], archive: zipfile.ZipFile) -> bool:
    """Check the count of members at a zip's end, which `zipfile` ignores. It is 0xFFFF if it needs over 16 bits."""
    file.seek(max(file.seek(0, os.SEEK_END) - len(archive.comment) - _ZIP_END_BYTES, 0))
    end = file.read(_ZIP_END_BYTES)
    count = int.from_bytes(end[10:12], "little")
    return not end.startswith(_ZIP_START[1]) or count in (0xFFFF, len(archive.infolist()) & 0xFFFF)


def _open_in_zip(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: str) -> IO[bytes]:
    if member.flag_bits & _ENCRYPTED:
        raise InputError(f"{path} is encrypted. Unpack it with its password, and list the result in corpus.paths.")
    if not 0 <= member.header_offset < archive.start_dir:  # `zipfile` would seek there and get an OSError.
        raise damaged(path, "zip", "its list of members points outside the archive")
    try:
        return archive.open(member)
    except NotImplementedError as error:
        raise InputError(
            f"{path}: {error}. Unpack the archive with 7-Zip, and list the result in corpus.paths."
        ) from error


@contextmanager
def _explaining(path: str, kind: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise damaged(path, kind, str(error) or "it ends too soon") from error


def _explained(member: IO[bytes], path: str, kind: str, *errors: type[Exception]) -> Callable[[int], bytes]:
    def read(size: int) -> bytes:
        with _explaining(path.rpartition(SEPARATOR)[0], kind, *errors):
            return member.read(size)

    return read
