"""What follows an ArrayRecord file's records: a footer with an entry for each, and a last block that points to it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from pretrain_ops.containers.arrayrecord import chunks
from pretrain_ops.containers.arrayrecord.chunks import BLOCK_BYTES, BLOCK_HEADER_BYTES, HEADER_BYTES
from pretrain_ops.containers.errors import DamagedRecord, UnreadableRecord
from pretrain_ops.containers.tfrecord.ragged import pack_varints, unpack_varints
from pretrain_ops.records.schema import Indices

FIRST_RECORD = BLOCK_HEADER_BYTES + HEADER_BYTES
# Grain wants groups of one record, which would gain little from compression.
_OPTIONS = b"group_size:1,transpose:false,pad_to_block_boundary:false,uncompressed,max_parallelism:1"
_MAGIC = 0x71930E704FDAE05E
_FIELD_1, _FIELD_2, _FIELD_3, _SIZED_1, _SIZED_4 = 0x08, 0x10, 0x18, 0x0A, 0x22
_ENTRY_VARINTS, _POSTSCRIPTS = 6, 3
_LONGER_VARINTS = 1 << np.arange(7, 63, 7)

ReadRange = Callable[[int, int], bytes]


def encode_ending(offsets: Indices, sizes: Indices, position: int) -> bytes:
    """Return all that follows the last record. Its chunk ends at `position`."""
    count = len(offsets)
    about = _varints([_FIELD_1, 1, _FIELD_2, count, _FIELD_3, count, _SIZED_4, len(_OPTIONS)]) + _OPTIONS
    first = _varints([_SIZED_1, len(about)]) + about
    entries = np.tile([_FIELD_1, 0, _FIELD_2, 0, _FIELD_3, 1], (count, 1))
    entries[:, 1], entries[:, 3] = offsets, sizes
    lengths = _ENTRY_VARINTS + np.searchsorted(_LONGER_VARINTS, entries[:, 1:4:2], side="right").sum(axis=1)
    footer = _padded_chunk(np.append(len(first), lengths), first + _varints(entries.ravel()), position)
    return footer + _last_block(position, position + len(footer))


def read_offsets(read: ReadRange, size: int) -> Indices:
    """Return where each record's chunk starts in a file of this size, and then where the last one ends."""
    damaged = UnreadableRecord("its footer cannot be read, so it is damaged, cut off or not an ArrayRecord file")
    if size % BLOCK_BYTES or size < 2 * BLOCK_BYTES:
        raise damaged
    try:
        last_block = read(size - BLOCK_BYTES, size)
        # The postscript's data is a row of varints: five about its records, a tag, and then the footer's offset.
        position = int(_numbers_in(last_block[FIRST_RECORD : FIRST_RECORD + 16].rstrip(bytes(range(0x80, 0x100))))[6])
        if not FIRST_RECORD <= position < size - BLOCK_BYTES or last_block != _last_block(position, size - BLOCK_BYTES):
            raise damaged
        footer = read(position, size - BLOCK_BYTES)
        offsets = np.append(_offsets_in(footer, position), position)
    except (DamagedRecord, IndexError, ValueError) as error:
        raise damaged from error
    if offsets[0] != FIRST_RECORD or (np.diff(offsets) <= HEADER_BYTES).any():
        raise damaged
    return offsets


def _offsets_in(footer: bytes, position: int) -> Indices:
    header = footer[: HEADER_BYTES + BLOCK_HEADER_BYTES]
    block = -position % BLOCK_BYTES
    header = header[:block] + header[block + BLOCK_HEADER_BYTES :]
    end = chunks.end_of(position, HEADER_BYTES + int.from_bytes(header[8:16], "little"))
    if end > position + len(footer):
        raise ValueError("the footer runs past its place")
    chunk, edges = chunks.unwrap_chunks(np.frombuffer(footer, np.uint8), *np.array([[0], [position], [end]]))
    _, found, entries = chunk[: edges[1]].tobytes().partition(_OPTIONS)
    if not found:
        raise ValueError("it was written with other options")
    return _numbers_in(entries).reshape(-1, _ENTRY_VARINTS)[:, 1]


def _last_block(footer_position: int, position: int) -> bytes:
    postscript = _varints([_FIELD_1, footer_position, _FIELD_2, _MAGIC])
    return _padded_chunk(np.full(_POSTSCRIPTS, len(postscript)), postscript * _POSTSCRIPTS, position)


def _padded_chunk(lengths: Indices, records: bytes, position: int) -> bytes:
    """Return a chunk of several records, and then one of zeros that fills the block."""
    sizes = _varints(lengths)
    data = _varints([0, len(sizes)]) + sizes + records
    chunk = bytes(chunks.wrap_chunk(chunks.RECORDS, len(lengths), len(records), data, position))
    if not (left := -(position + len(chunk)) % BLOCK_BYTES):
        return chunk
    zeros = bytes(left - HEADER_BYTES + (chunks.USABLE_BYTES if left < HEADER_BYTES else 0))
    return chunk + chunks.wrap_chunk(chunks.PADDING, 0, 0, zeros, position + len(chunk))


def _varints(numbers: ArrayLike) -> bytes:
    return bytes(pack_varints(numbers))


def _numbers_in(varints: bytes) -> Indices:
    if (numbers := unpack_varints(varints)) is None:
        raise ValueError("a number does not end")
    return numbers
