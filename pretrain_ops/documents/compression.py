"""Decompresses gzip, zstd, bzip2 and xz, with any number of streams in a file.

The libraries' file classes end quietly where a later bzip2 or xz stream starts with damage, so one loop drives their
decompressors instead.
"""

import bz2
import importlib
import lzma
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from isal import igzip_lib

from pretrain_ops.documents import streams

_INPUT_BYTES = 1 << 13  # Small reads catch a file that expands too much early.


class Codec(NamedTuple):
    name: str
    signature: re.Pattern[bytes]
    suffixes: tuple[str, ...]
    new_decompressor: Callable[[], tuple[Any, Any]]
    """A function that returns a decompressor for one stream, and the class of its errors."""


def _gzip() -> tuple[Any, Any]:
    return igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP), igzip_lib.IsalError


def _zstd() -> tuple[Any, Any]:
    zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    # Large dumps are often written with --long=31.
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31}), zstd.ZstdError


def _bzip2() -> tuple[Any, Any]:
    return bz2.BZ2Decompressor(), OSError


def _xz() -> tuple[Any, Any]:
    return lzma.LZMADecompressor(lzma.FORMAT_XZ), lzma.LZMAError


CODECS = (
    Codec("gzip", re.compile(rb"\x1f\x8b"), (".gz", ".gzip", ".tgz"), _gzip),
    Codec("zstd", re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"), (".zst", ".zstd", ".tzst"), _zstd),
    Codec("bzip2", re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)"), (".bz2", ".tbz2", ".tbz"), _bzip2),
    Codec("xz", re.compile(rb"\xfd7zXZ"), (".xz", ".txz"), _xz),
)


def codec_of(head: bytes) -> Codec | None:
    return next((codec for codec in CODECS if codec.signature.match(head)), None)


def without_suffix(name: str) -> str:
    """Remove the suffix of a compression: `a.txt.gz` gives `a.txt`, and `a.tgz` gives `a.tar`."""
    stem, dot, suffix = name.rpartition(".")
    if not any(dot + suffix in codec.suffixes for codec in CODECS):
        return name
    return f"{stem}.tar" if suffix.startswith("t") else stem


def decompress(codec: Codec, path: str, read: Callable[[int], bytes]) -> Iterator[bytes]:
    """Yield the content in parts that are not empty. A cut or any damage raises `InputError`."""
    unused = b""
    while unused or (unused := read(_INPUT_BYTES)):
        if not (unused := unused.lstrip(b"\0")):  # Tapes and xz pad with zeros.
            continue
        decompressor, error_class = codec.new_decompressor()
        while not decompressor.eof:
            if decompressor.needs_input and not (unused := unused or read(_INPUT_BYTES)):
                raise streams.damaged(path, codec.name, "it ends in the middle of its data")
            try:
                content, unused = decompressor.decompress(unused, streams.READ_BYTES), b""
            except error_class as error:
                raise streams.damaged(path, codec.name, error) from error
            if content:
                yield content
        unused = decompressor.unused_data
