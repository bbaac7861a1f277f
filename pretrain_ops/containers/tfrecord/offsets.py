"""The offset index of a TFRecord file: where each record starts, and then the file's size, as little-endian int64s.

It lies beside the file in the store. A file that has none, or a damaged one, gets it from a scan of its headers.
"""

import logging
from collections.abc import Iterable, Iterator

import numpy as np

from pretrain_ops.cache import cache_folder
from pretrain_ops.containers.base import StoredFile
from pretrain_ops.containers.errors import UnreadableRecord
from pretrain_ops.containers.tfrecord.crc import length_crc
from pretrain_ops.containers.tfrecord.wire import FOOTER_BYTES, HEADER_BYTES
from pretrain_ops.errors import InputError, PretrainOpsError
from pretrain_ops.kernels import Bytes, Int64s, kernel
from pretrain_ops.records.unaligned import load_4, load_8
from pretrain_ops.storage import files, store_for
from pretrain_ops.store.shards import Chunk, index_path

logger = logging.getLogger(__name__)

OFFSET = np.dtype("<i8")
SCAN_BYTES = 1 << 21
_FRAMING = HEADER_BYTES + FOOTER_BYTES


def indexed(chunks: Iterable[Chunk], stored: str) -> Iterator[Chunk]:
    """Pass a file's chunks on, and write its index after the last."""
    parts, size = [bytes(OFFSET.itemsize)], 0
    for content, count in chunks:
        ends = np.empty(count, np.int64)
        find_ends(np.frombuffer(content.toreadonly(), np.uint8), ends)
        parts.append((size + ends).astype(OFFSET).tobytes())
        size += len(content)
        yield content, count
    files.write_unsynced(index_path(stored), b"".join(parts))


def find_index(file: StoredFile) -> str:
    """Return the location of a file's index, and make the index if there is none."""
    if _size_of(file.location) != file.bytes:
        raise UnreadableRecord(f"it does not have the {file.bytes:,} bytes that were written")
    size = OFFSET.itemsize * (file.records + 1)
    if _size_of(beside := index_path(file.stored)) == size:
        return beside
    return cached if (cached := _in_cache(file)) and _size_of(cached) == size else make_index(file)


def make_index(file: StoredFile) -> str:
    """Scan a file, and return where its index was saved: in the store, or else in this user's cache."""
    content = _scan(file)
    try:
        if files.is_file(file.stored):  # A build that was copied out of its output has no store.
            files.write_unsynced(index_path(file.stored), content)
            return index_path(file.stored)
    except (OSError, PretrainOpsError) as error:
        logger.info("The index of %s cannot be saved beside it, so it goes into the cache: %s", file.location, error)
    if not (cached := _in_cache(file)):
        raise InputError(f"{file.location} needs an index, and there is no folder to write one to. Set XDG_CACHE_HOME.")
    files.write_unsynced(cached, content)
    return cached


def _in_cache(file: StoredFile) -> str | None:
    folder = cache_folder("offsets")
    return str(folder / files.base_name(index_path(file.stored))) if folder else None


def _size_of(location: str) -> int | None:
    info = store_for(location).stat(location)
    return info.size if info else None


def _scan(file: StoredFile) -> bytes:
    offsets, count = np.zeros(file.records + 1, np.int64), 0
    while count < file.records and (start := int(offsets[count])) < file.bytes:
        block = files.read_bytes(file.location, start, start + SCAN_BYTES)
        if not (found := find_ends(np.frombuffer(block, np.uint8), offsets[count + 1 :])):
            break
        offsets[count + 1 : count + 1 + found] += start
        count += found
    if offsets[-1] != file.bytes:
        raise UnreadableRecord(f"it does not hold the {file.records:,} records that were written")
    return offsets.astype(OFFSET).tobytes()


@kernel
def find_ends(data: Bytes, ends: Int64s) -> int:
    """Note where each frame with a sound header in `data` ends, which may be beyond it. Return how many there are."""
    count = at = 0
    while count < len(ends) and at + HEADER_BYTES <= len(data):
        size = load_8(data, at)
        if length_crc(size) != load_4(data, at + 8) or not 0 <= size < 1 << 31:
            break
        at += _FRAMING + size
        ends[count] = at
        count += 1
    return count
