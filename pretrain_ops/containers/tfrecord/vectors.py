"""The steps of encoding and decoding varints that the compiler cannot do many at a time by itself."""

from typing import Any

import numpy as np
from llvmlite import ir

from pretrain_ops.kernels import Emitter, intrinsic

_LANES = 8
_BYTE, _WORD, _LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)
# For each set of lanes, as the bits of a byte: an order that has those lanes first.
_ORDERS = np.argsort(~np.arange(256)[:, None] >> np.arange(_LANES) & 1, kind="stable").astype(np.int32)
# For the lengths of four values, as two bits each: an order of their 16 bytes that has those in use first.
_SIZES = np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3
_BYTE_ORDERS = np.argsort((np.arange(4) >= _SIZES[..., None]).reshape(256, 16), kind="stable").astype(np.uint8)


def _row_of(code: Emitter, table: Any, row: Any, row_type: Any) -> Any:
    start = code.builder.mul(code.builder.zext(row, _LONG), _LONG(table.shape[1]))
    return code.builder.load(code.address(table.ravel(), start, row_type), align=1)


def _reordered(code: Emitter, items: Any, order: Any, instruction: str) -> Any:
    if code.has_avx2:
        return code.call_llvm(instruction, items.type, items, order)
    result = items
    for lane in map(_WORD, range(items.type.count)):
        item = code.builder.extract_element(items, code.builder.extract_element(order, lane))
        result = code.builder.insert_element(result, item, lane)
    return result


@intrinsic
def join_varints(code: Emitter, words: Any, index: int, out: Any, at: int) -> Any:
    """Store the bytes in use of four words, whose top bytes give their number, 1 to 3. Returns how many they are.

    It writes 16 bytes. The caller checks the bounds.
    """
    builder, block = code.builder, ir.VectorType(_BYTE, 16)
    loaded = builder.load(code.address(words, index, block), align=1)
    sizes = builder.bitcast(builder.shuffle_vector(loaded, loaded, ir.VectorType(_WORD, 4)([3, 7, 11, 15])), _WORD)
    # Each product gathers the four sizes in its top byte: side by side, and added up.
    row, total = (builder.lshr(builder.mul(sizes, _WORD(factor)), _WORD(24)) for factor in (0x01041040, 0x01010101))
    joined = _reordered(code, loaded, _row_of(code, _BYTE_ORDERS, row, block), "llvm.x86.ssse3.pshuf.b.128")
    builder.store(joined, code.address(out, at, block), align=1)
    return builder.zext(total, _LONG)


@intrinsic
def keep_varint_ends(code: Emitter, data: Any, at: int, out: Any, index: int) -> Any:
    """Of the eight words that start at `at` to `at + 7`, store those whose last byte is below 0x80, and count them.

    It reads 16 bytes and writes 8 words. The caller checks the bounds.
    """
    builder, block, lanes = code.builder, ir.VectorType(_BYTE, 16), ir.VectorType(_WORD, _LANES)
    loaded = builder.load(code.address(data, at, block), align=1)
    overlapping = [lane + byte for lane in range(_LANES) for byte in range(4)]
    words = builder.shuffle_vector(loaded, loaded, ir.VectorType(_WORD, len(overlapping))(overlapping))
    words = builder.bitcast(words, lanes)
    wanted = builder.bitcast(builder.icmp_signed(">=", words, lanes([0] * _LANES)), _BYTE)

    kept = _reordered(code, words, _row_of(code, _ORDERS, wanted, lanes), "llvm.x86.avx2.permd")
    builder.store(kept, code.address(out, index, lanes), align=1)
    return builder.ctpop(builder.zext(wanted, _LONG))
