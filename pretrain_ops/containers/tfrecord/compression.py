"""Tell a compressed record file from a damaged one. To a reader of frames, both start with a wrong CRC."""

import re
import zlib

from pretrain_ops.containers.compressed_copies import SUFFIXES
from pretrain_ops.containers.tfrecord.frames import is_header
from pretrain_ops.containers.tfrecord.wire import HEADER_BYTES
from pretrain_ops.storage import files

_SIGNATURES = {
    "gzip": rb"\x1f\x8b\x08",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh[1-9]",
    "xz": rb"\xfd7zXZ",
    "LZ4": rb"\x04\x22\x4d\x18",
    "Snappy": rb"\xff\x06\x00\x00sNaPpY",
    "zip": rb"PK\x03\x04",
}
_START_BYTES = 1024  # This is enough for a deflate block's code tables and the first bytes after them.


def compression_fault(location: str) -> str | None:
    """Say so if the file is compressed, which no record file may be."""
    if not (codec := _codec_of(files.read_bytes(location, 0, _START_BYTES))):
        return None
    return f"it is compressed with {codec}, but record files must be plain TFRecord; decompress it"


def name_fault(location: str) -> str | None:
    """Say so if the file holds plain records under the name of a compressed file."""
    suffix = next((suffix for suffix in SUFFIXES if location.endswith(suffix)), None)
    if not suffix or not is_header(files.read_bytes(location, 0, HEADER_BYTES)):
        return None
    return f"its name says {SUFFIXES[suffix]}, but it is not compressed; remove {suffix} from its name"


def holds_compressed_records(location: str) -> bool:
    """Look inside gzip and zlib, which TensorFlow itself writes. With any other codec, go by the file's name."""
    start = files.read_bytes(location, 0, _START_BYTES)
    return bool(_codec_of(start)) and (is_header(_inflated(start)) or "tfrec" in files.base_name(location).lower())


def _codec_of(start: bytes) -> str | None:
    if is_header(start[:HEADER_BYTES]):
        return None
    named = (codec for codec, signature in _SIGNATURES.items() if re.match(signature, start))
    # zlib's two-byte signature is also a usual record length, so the stream must give something.
    return next(named, "zlib" if _inflated(start) else None)


def _inflated(start: bytes) -> bytes:
    """Return the first bytes of a gzip or zlib stream, or nothing if this is neither."""
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(start, HEADER_BYTES)
    except zlib.error:
        return b""
