"""Varints of all 64 bits. A table holds each value as its low half and its high one."""

import numpy as np

from pretrain_ops.containers.tfrecord.varints import put_varint
from pretrain_ops.kernels import Buffer, Bytes, Int32s, helper

_LAST_SHIFT = 63  # Of a tenth byte, which holds only the highest bit.


@helper
def pack_wide(halves: Int32s, start: int, end: int, out: Buffer, at: int) -> int:
    """Write the values in `halves[start:end]` at `at`, and return where they end."""
    for index in range(start, end, 2):
        at = put_varint(out, at, halves[index + 1] << 32 | halves[index] & 0xFFFFFFFF)
    return at


@helper
def unpack_wide(packed: Bytes, halves: Int32s) -> int:
    """Fill `halves` as far as it goes, and return the number of values in the list, or -1 if it is malformed."""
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
