"""Read a TFRecord file's frames one at a time, whatever they hold. This loads no kernel."""

import gzip
import re
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator
from typing import IO, cast

import google_crc32c

from pretrain_ops.containers.errors import NoSuchRecord, UnreadableRecord, WrongFormat
from pretrain_ops.containers.tfrecord.wire import FOOTER_BYTES, HEADER_BYTES

LARGEST_PAYLOAD = 2**31 - 1  # Protobuf's own limit.

_CUT_OFF = "the file is cut off in the middle of it"
# The upper half of a length, its checksum, and the tag that an Example starts with.
_LIKE_A_HEADER = re.compile(rb"(?s)(?=\x00{4}.{4}\n)")


def masked_crc(content: bytes) -> bytes:
    crc: int = google_crc32c.value(content)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")


def is_header(start: bytes) -> bool:
    return start[8:] == masked_crc(start[:8])


def size_in(header: bytes) -> int:
    if len(header) < HEADER_BYTES:
        raise UnreadableRecord(_CUT_OFF)
    if not is_header(header):
        raise UnreadableRecord("the CRC of its length is wrong")
    if (size := int.from_bytes(header[:8], "little")) > LARGEST_PAYLOAD:
        raise UnreadableRecord(f"it has {size:,} bytes, more than a record can")
    return size


def read_rest(read: Callable[[int], bytes], size: int) -> tuple[bytes, bytes]:
    """Read the payload and the footer after a header. `read` may give less than is asked for only at the end."""
    payload, footer = read(size), read(FOOTER_BYTES)
    if len(footer) < FOOTER_BYTES:
        raise UnreadableRecord(_CUT_OFF)
    if footer != masked_crc(payload):
        raise UnreadableRecord("the CRC of its data is wrong")
    return payload, footer


def payloads_at(file: IO[bytes], indices: Iterable[int]) -> Iterator[tuple[int, bytes]]:
    """Yield each index with its record's payload, after checking both CRCs. The file may be compressed with gzip.

    TFRecord has no index, so offsets come from a scan of the headers. It goes only as far as the highest index yet.
    """
    file.seek(0)
    start = file.read(HEADER_BYTES)
    file.seek(0)
    if start.startswith(b"\x1f\x8b") and not is_header(start):
        file = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
    offsets = array("q", [0])
    try:
        for index in indices:
            yield index, _payload_at(file, index, offsets)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UnreadableRecord(f"its gzip compression is damaged ({error})") from error


def _payload_at(file: IO[bytes], index: int, offsets: "array[int]") -> bytes:
    """Read one payload, and add the offsets of the records that were passed on the way to it."""
    if index < 0:
        raise NoSuchRecord(index)
    at = min(index, len(offsets) - 1)
    file.seek(offsets[at])
    while header := file.read(HEADER_BYTES):
        if not at and not is_header(header):
            raise WrongFormat("it is not a TFRecord file")
        try:
            size = size_in(header)
            if at + 1 == len(offsets):
                offsets.append(offsets[at] + HEADER_BYTES + size + FOOTER_BYTES)
            if at == index:
                return read_rest(file.read, size)[0]
            file.seek(size, 1)
            if len(file.read(FOOTER_BYTES)) < FOOTER_BYTES:
                raise UnreadableRecord(_CUT_OFF)
        except UnreadableRecord as error:
            raise UnreadableRecord(f"record {at} is damaged: {error}") from error
        at += 1
    raise NoSuchRecord(index)


def payloads_within(stretch: bytes) -> Iterator[bytes]:
    """Find the whole Examples in any stretch of a file by the CRCs of their lengths. Their data is not checked."""
    starts = (found.start() - 4 for found in _LIKE_A_HEADER.finditer(stretch, 4))
    at = next((start for start in starts if is_header(stretch[start : start + HEADER_BYTES])), len(stretch))
    while is_header(header := stretch[at : at + HEADER_BYTES]):
        start = at + HEADER_BYTES
        at = start + int.from_bytes(header[:8], "little") + FOOTER_BYTES
        if at <= len(stretch):
            yield stretch[start : at - FOOTER_BYTES]
