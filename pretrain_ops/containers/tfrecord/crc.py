"""CRC-32C as TFRecord frames use it, for kernels. A library call for each record would cost more than the sum."""

from typing import Any

import numpy as np
from llvmlite import ir

from pretrain_ops.kernels import Buffer, Bytes, Emitter, helper, inline, intrinsic
from pretrain_ops.records.unaligned import load_8

_POLYNOMIAL = 0x82F63B78
_MASK_OFFSET = 0xA282EAD8
_STEP_BYTES, _MOST_STEPS = 64, 4


def _byte_table() -> Any:
    table = np.arange(256, dtype=np.int64)
    for _ in range(8):
        table = np.where(table & 1, (table >> 1) ^ _POLYNOMIAL, table >> 1)
    return table


_BYTE_TABLE = _byte_table()


def _shift_tables() -> Any:
    """Return what each byte of a sum becomes when one or more steps of zeros are added to it."""
    tables = [np.arange(256, dtype=np.int64) << np.arange(0, 32, 8)[:, None]]
    for _ in range(_MOST_STEPS * _STEP_BYTES):
        tables.append(_BYTE_TABLE[tables[-1] & 0xFF] ^ (tables[-1] >> 8))
    return np.array(tables[_STEP_BYTES::_STEP_BYTES], np.uint32)


_SHIFT_TABLES = _shift_tables()


def _sums_before_zeros() -> Any:
    """Return, for 0 to 7 bytes of zeros, the sum that becomes the initial one when they are added to it."""
    sums = [0xFFFFFFFF]
    for _ in range(8 * 7):
        sums.append((sums[-1] ^ _POLYNOMIAL) << 1 | 1 if sums[-1] >> 31 else sums[-1] << 1)
    return np.array(sums[::8], np.int64)


_BEFORE_ZEROS = _sums_before_zeros()


@inline
def _shifted(crc: int, steps: int) -> int:
    shifted = 0
    for byte in range(4):
        shifted ^= _SHIFT_TABLES[np.uint64(steps - 1), byte, crc >> 8 * byte & 0xFF]
    return shifted


@inline
def _add_word_by_table(crc: int, word: int) -> int:
    for shift in range(0, 64, 8):
        crc = _BYTE_TABLE[(crc ^ (word >> shift)) & 0xFF] ^ (crc >> 8)
    return crc


@intrinsic
def _add_word(code: Emitter, crc: int, word: int) -> Any:
    """Add eight bytes to a sum, with the processor's own instruction where there is one."""
    if code.has_avx2:
        return code.call_llvm("llvm.x86.sse42.crc32.64.64", ir.IntType(64), crc, word)
    return code.call_helper(_add_word_by_table, crc, word)


@inline
def _masked(crc: int) -> int:
    crc ^= 0xFFFFFFFF
    return (((crc >> 15) | (crc << 17)) + _MASK_OFFSET) & 0xFFFFFFFF


@inline
def length_crc(length: int) -> int:
    """Return the masked CRC of the eight bytes that start a frame."""
    return _masked(_add_word(0xFFFFFFFF, length))


@helper
def masked_crc(data: Bytes | Buffer, start: int, end: int) -> int:
    crc, odd = 0xFFFFFFFF, (end - start) & 7
    if end - start > 8 and odd:  # Zeros in front make a whole word of the odd bytes, without a loop.
        crc = _add_word(_BEFORE_ZEROS[8 - odd], load_8(data, start) << 64 - 8 * odd)
        start += odd
    while start + 3 * _STEP_BYTES <= end:  # The processor can work on three sums in the time of one.
        steps, second, third = min((end - start) // (3 * _STEP_BYTES), _MOST_STEPS), 0, 0
        size = steps * _STEP_BYTES
        for step in range(steps):
            for word in range(_STEP_BYTES // 8):
                at = start + step * _STEP_BYTES + 8 * word
                crc = _add_word(crc, load_8(data, at))
                second = _add_word(second, load_8(data, at + size))
                third = _add_word(third, load_8(data, at + 2 * size))
        crc, start = _shifted(_shifted(crc, steps) ^ second, steps) ^ third, start + 3 * size
    while start + 8 <= end:
        crc = _add_word(crc, load_8(data, start))
        start += 8
    while start < end:
        crc, start = _BYTE_TABLE[(crc ^ data[start]) & 0xFF] ^ (crc >> 8), start + 1
    return _masked(crc)
