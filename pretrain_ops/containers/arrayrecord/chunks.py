"""Riegeli's chunks, and the blocks that they are laid over. All numbers are little-endian and take eight bytes.

A chunk is: the hash of the rest of its header, its data's size, its data's hash, its type (one byte) and number of
records (seven), its records' size, and then its data. The data of a chunk of records is: how they are compressed
(0), the size of their sizes, their sizes, and then the records. Every 64 KiB a block's header interrupts whatever
is there: the hash of its rest, and the distances to the start and the end of the chunk that it interrupts.
"""

from typing import TypeVar

import numpy as np

from pretrain_ops.containers.arrayrecord.highway import State, highway_hash, new_state
from pretrain_ops.containers.errors import DamagedRecord
from pretrain_ops.kernels import Buffer, Bytes, Int64s, inline, kernel
from pretrain_ops.records.sequences import starts_of
from pretrain_ops.records.unaligned import load_8, store_4

Size = TypeVar("Size", int, Int64s)

BLOCK_BYTES, BLOCK_HEADER_BYTES, HEADER_BYTES = 1 << 16, 24, 40
USABLE_BYTES = BLOCK_BYTES - BLOCK_HEADER_BYTES
SIGNATURE, RECORDS, PADDING = b"srp"
ONE_RECORD = 1 << 8 | RECORDS
_LARGEST_FRAMING = HEADER_BYTES + 2 + 5
_SOUND, _WRONG_HASH, _MISPLACED = range(3)
_FAULTS = {_WRONG_HASH: "its hash is wrong", _MISPLACED: "it is not where the file's footer says"}


def end_of(position: int, size: Size) -> Size:
    """Return where chunks of this size end in a file, with the blocks' headers, if they start at `position`."""
    used = size + position - BLOCK_HEADER_BYTES * -(-position // BLOCK_BYTES)
    return used + BLOCK_HEADER_BYTES * -(-used // USABLE_BYTES)


def wrap_chunk(kind: int, count: int, decoded_size: int, data: bytes, position: int) -> memoryview:
    """Return one chunk as it lies in a file from `position` on."""
    chunk = np.frombuffer(bytearray(HEADER_BYTES) + data, np.uint8)
    _seal(chunk, count << 8 | kind, decoded_size, new_state())
    return _over_blocks(chunk, np.array([0, len(chunk)]), position)[0]


def wrap_records(data: Bytes, starts: Int64s, ends: Int64s, position: int) -> tuple[memoryview, Int64s]:
    """Return a chunk for each record, as they lie in a file from `position` on, and where each starts there."""
    chunks = np.empty((ends - starts + _LARGEST_FRAMING).sum(), np.uint8)
    edges = np.zeros(len(starts) + 1, np.int64)
    _make_chunks(data, starts, ends, chunks, edges, new_state())
    return _over_blocks(chunks, edges, position)


def _over_blocks(chunks: Buffer, edges: Int64s, position: int) -> tuple[memoryview, Int64s]:
    positions = end_of(position, edges)
    out = np.empty(positions[-1] - position, np.uint8)
    _add_block_headers(chunks, positions, out, new_state())
    return out.data, positions[:-1]


def unwrap_chunks(data: Bytes, firsts: Int64s, starts: Int64s, ends: Int64s) -> tuple[Bytes, Int64s]:
    """Check the chunks that lay from `starts` to `ends` in their files, and that begin at `firsts` in `data`.

    Return them without the blocks' headers, and their edges there. A fault's index counts among these chunks.
    """
    edges = starts_of(ends - starts)
    out = np.empty(edges[-1], np.uint8)
    count, fault = _unwrap(data, firsts, starts, ends, out, edges, new_state())
    if fault:
        raise DamagedRecord(count, starts[count], _FAULTS[fault])
    out.flags.writeable = False
    return out, edges


def messages_in(chunks: Bytes, edges: Int64s) -> tuple[Int64s, Int64s]:
    """Return where the one record of each sound chunk starts and ends."""
    fields = chunks[edges[:-1, None] + np.arange(24, HEADER_BYTES)].view("<i8")
    kinds, sizes, room = fields[:, 0], fields[:, 1], np.diff(edges) - HEADER_BYTES
    if (is_other := (kinds != ONE_RECORD) | (sizes < 0) | (sizes > room)).any():
        raise DamagedRecord(int(is_other.argmax()), 0, "its chunk does not hold one uncompressed record")
    return edges[1:] - sizes, edges[1:]


@inline
def _store_8(out: Buffer, word: int) -> None:
    store_4(out, 0, word)
    store_4(out, 4, word >> 32)


@inline
def _copy(source: Bytes | Buffer, out: Buffer) -> None:
    for index in range(len(source)):
        out[index] = source[index]


@kernel
def _seal(chunk: Buffer, kind: int, decoded_size: int, state: State) -> None:
    _store_8(chunk[8:], len(chunk) - HEADER_BYTES)
    _store_8(chunk[16:], highway_hash(chunk[HEADER_BYTES:], state))
    _store_8(chunk[24:], kind)
    _store_8(chunk[32:], decoded_size)
    _store_8(chunk, highway_hash(chunk[8:HEADER_BYTES], state))


@kernel
def _make_chunks(data: Bytes, starts: Int64s, ends: Int64s, out: Buffer, edges: Int64s, state: State) -> None:
    for index in range(len(starts)):
        chunk, record = out[edges[index] :], data[starts[index] : ends[index]]
        at, rest = HEADER_BYTES + 2, len(record)
        while rest >= 0x80:
            chunk[at], at, rest = rest & 0x7F | 0x80, at + 1, rest >> 7
        chunk[HEADER_BYTES], chunk[HEADER_BYTES + 1], chunk[at] = 0, at - HEADER_BYTES - 1, rest
        _copy(record, chunk[at + 1 :])
        size = at + 1 + len(record)
        _seal(chunk[:size], ONE_RECORD, len(record), state)
        edges[index + 1] = edges[index] + size


@kernel
def _add_block_headers(chunks: Buffer, positions: Int64s, out: Buffer, state: State) -> None:
    used = 0
    for index in range(len(positions) - 1):
        position, end = positions[index], positions[index + 1]
        while position < end:
            own = out[position - positions[0] :]
            if position % BLOCK_BYTES:
                size = min(end - position, BLOCK_BYTES - position % BLOCK_BYTES)
                _copy(chunks[used : used + size], own)
                position, used = position + size, used + size
            else:
                _store_8(own[8:], position - positions[index])
                _store_8(own[16:], end - position)
                _store_8(own, highway_hash(own[8:BLOCK_HEADER_BYTES], state))
                position += BLOCK_HEADER_BYTES


@kernel
def _unwrap(
    data: Bytes, firsts: Int64s, starts: Int64s, ends: Int64s, out: Buffer, edges: Int64s, state: State
) -> tuple[int, int]:
    """Return how many chunks are sound, and the fault of the one after them."""
    for index in range(len(starts)):
        position, end, chunk, used = starts[index], ends[index], out[edges[index] :], 0
        while position < end:
            own = data[firsts[index] + position - starts[index] :]
            size = min(end - position, BLOCK_BYTES - position % BLOCK_BYTES)
            skipped = 0 if position % BLOCK_BYTES else BLOCK_HEADER_BYTES
            if size < skipped or size > len(own):
                return index, _MISPLACED
            _copy(own[:size], chunk[used:])
            if skipped:
                if highway_hash(chunk[used + 8 : used + skipped], state) != load_8(chunk, used):
                    return index, _WRONG_HASH
                _copy(own[skipped:size], chunk[used:])
            position, used = position + size, used + size - skipped
        if used < HEADER_BYTES:
            return index, _MISPLACED
        if highway_hash(chunk[8:HEADER_BYTES], state) != load_8(chunk, 0):
            return index, _WRONG_HASH
        if load_8(chunk, 8) != used - HEADER_BYTES:
            return index, _MISPLACED
        if highway_hash(chunk[HEADER_BYTES:used], state) != load_8(chunk, 16):
            return index, _WRONG_HASH
        edges[index + 1] = edges[index] + used
    return len(starts), _SOUND
