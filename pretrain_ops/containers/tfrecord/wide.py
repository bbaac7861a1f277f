"""Varints of all 64 bits. A table holds each value as its low half and its high one."""

import numpy as np

from pretrain_ops.kernels import Buffer, Bytes, Int32s, helper, inline

_LAST_SHIFT = 63  # Of a tenth byte, which holds only the highest bit.


@inline
def _value_and_size(halves: Int32s, at: int) -> tuple[int, int]:
    value, size = int(np.int64(halves[at + 1]) << 32 | halves[at] & 0xFFFFFFFF), 1
    while 7 * size <= _LAST_SHIFT and value >> 7 * size:
        size += 1
    return value, size


@helper
def wide_size(halves: Int32s) -> int:
    total = 0
    for at in range(0, len(halves), 2):
        total += _value_and_size(halves, at)[1]
    return total


@helper
def pack_wide(halves: Int32s, out: Buffer) -> None:
    end = 0
    for at in range(0, len(halves), 2):
        value, size = _value_and_size(halves, at)
        for byte in range(size):
            out[end + byte] = value >> 7 * byte & 0x7F | 0x80
        end += size
        out[end - 1] &= 1 if value < 0 else 0x7F


@helper
def unpack_wide(packed: Bytes, halves: Int32s) -> int:
    """Returns how many values there are, of which `halves` gets those that it has room for; -1 if it is malformed."""
    count = value = shift = 0
    for byte in packed:
        if shift > _LAST_SHIFT:
            return -1
        value |= int(np.int64(byte & 0x7F) << shift)
        shift += 7
        if byte < 0x80:
            if 2 * count + 1 < len(halves):
                halves[2 * count], halves[2 * count + 1] = value, value >> 32
            count, value, shift = count + 1, 0, 0
    return -1 if shift else count
