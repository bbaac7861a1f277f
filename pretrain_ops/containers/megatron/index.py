"""The `.idx` file. All its numbers are little-endian.

After the header come each sequence's length (int32), each one's offset in the `.bin` (int64), and then the first
sequence of each document followed by the number of sequences (int64). Here a document is always one sequence.
"""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pretrain_ops.containers.errors import UnreadableRecord
from pretrain_ops.records.schema import Feature, Indices
from pretrain_ops.records.sequences import starts_of
from pretrain_ops.storage import files

HEADER = struct.Struct("<9sQBQQ")
LENGTH, OFFSET = np.dtype("<i4"), np.dtype("<i8")
_MAGIC, _VERSION = b"MMIDIDX\0\0", 1
_TYPE_CODES: dict[np.dtype[Any], int] = {np.dtype("u1"): 1, np.dtype("<u2"): 8, np.dtype("<i4"): 4}


def id_type(feature: Feature) -> np.dtype[Any]:
    """Return the smallest of Megatron's integer types that holds every id."""
    return next(dtype for dtype in _TYPE_CODES if feature.limit - 1 <= np.iinfo(dtype).max)


def encode_index(lengths: NDArray[np.integer], feature: Feature) -> bytes:
    offsets = starts_of(lengths)[:-1] * id_type(feature).itemsize
    documents = np.arange(len(lengths) + 1, dtype=OFFSET)
    return b"".join(
        [_header(len(lengths), feature), lengths.astype(LENGTH).data, offsets.astype(OFFSET).data, documents.data]
    )


def read_lengths(location: str, feature: Feature) -> NDArray[np.int32]:
    """Read a whole index. Its lengths decide all else in it, so it is checked by writing it again from them."""
    content = _read(location, 0, None)
    count = _count_in(content, location, feature)
    if len(content) == HEADER.size + count * LENGTH.itemsize + (2 * count + 1) * OFFSET.itemsize:
        lengths = np.frombuffer(content, LENGTH, count, HEADER.size)
        if lengths.min(initial=0) >= 0 and encode_index(lengths, feature) == content:
            return lengths
    raise _damaged(location)


def read_count(location: str, feature: Feature) -> int:
    return _count_in(_read(location, 0, HEADER.size), location, feature)


def read_places(location: str, feature: Feature, count: int, wanted: range) -> tuple[Indices, Indices]:
    """Return the offsets and the sizes in bytes of consecutive sequences, among the `count` that the index has.

    The index has no checksum, so one more sequence on either side is read, and each must end where the next starts.
    """
    first, last = max(wanted.start - 1, 0), min(wanted.stop + 1, count)

    def entries(dtype: np.dtype[Any], base: int) -> NDArray[Any]:
        content = _read(location, base + first * dtype.itemsize, base + last * dtype.itemsize)
        if len(content) != (last - first) * dtype.itemsize or (found := np.frombuffer(content, dtype)).min() < 0:
            raise _damaged(location)
        return found

    offsets = entries(OFFSET, HEADER.size + count * LENGTH.itemsize)
    sizes = entries(LENGTH, HEADER.size).astype(np.int64) * id_type(feature).itemsize
    if not np.array_equal(offsets, starts_of(sizes)[:-1] + (offsets[0] if first else 0)):
        raise _damaged(location)
    return offsets[wanted.start - first :], sizes[wanted.start - first :]


def _header(count: int, feature: Feature) -> bytes:
    return HEADER.pack(_MAGIC, _VERSION, _TYPE_CODES[id_type(feature)], count, count + 1)


def _count_in(content: bytes, location: str, feature: Feature) -> int:
    if len(content) >= HEADER.size:
        count: int = HEADER.unpack_from(content)[3]
        if count < 2**63 and content.startswith(_header(count, feature)):
            return count
    raise _damaged(location)


def _read(location: str, start: int, end: int | None) -> bytes:
    try:
        return files.read_bytes(location, start, end)
    except FileNotFoundError as error:
        raise UnreadableRecord(f"its index, {files.base_name(location)}, is missing") from error


def _damaged(location: str) -> UnreadableRecord:
    return UnreadableRecord(f"its index, {files.base_name(location)}, is damaged")
