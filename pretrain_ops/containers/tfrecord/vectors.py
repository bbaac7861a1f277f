"""The steps of encoding and decoding varints that the compiler cannot do many at a time by itself."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pretrain_ops._compat.numba_codegen import address_in, call_llvm, constant_array, has_cpu_feature

_LANES = 8
_BYTE, _WORD, _LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)
# For each set of lanes, as the bits of a byte: an order that has those lanes first.
_ORDERS = np.argsort(~np.arange(256)[:, None] >> np.arange(_LANES) & 1, kind="stable").astype(np.int32)
# For the lengths of four values, as two bits each: an order of their 16 bytes that has those in use first.
_SIZES = np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3
_BYTE_ORDERS = np.argsort((np.arange(4) >= _SIZES[..., None]).reshape(256, 16), kind="stable").astype(np.uint8)


def _row_of(context: Any, builder: Any, table: Any, row: Any, row_type: Any) -> Any:
    array_type, array = constant_array(context, builder, table.ravel())
    start = builder.mul(builder.zext(row, _LONG), _LONG(table.shape[1]))
    return builder.load(address_in(context, builder, array_type, array, start, row_type), align=1)


def _reordered(context: Any, builder: Any, items: Any, order: Any, instruction: str) -> Any:
    if has_cpu_feature(context, "avx2"):
        return call_llvm(builder, instruction, items.type, [items, order])
    result = items
    for lane in map(_WORD, range(items.type.count)):
        item = builder.extract_element(items, builder.extract_element(order, lane))
        result = builder.insert_element(result, item, lane)
    return result


@intrinsic  # type: ignore[untyped-decorator]
def join_varints(typing_context: Any, words: Any, index: Any, out: Any, at: Any) -> Any:
    """Store the bytes in use of four words, whose top bytes give their number, 1 to 3. Returns how many they are.

    It writes 16 bytes. The caller checks the bounds.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words, index, out, at = arguments
        block = ir.VectorType(_BYTE, 16)
        loaded = builder.load(address_in(context, builder, signature.args[0], words, index, block), align=1)
        sizes = builder.bitcast(builder.shuffle_vector(loaded, loaded, ir.VectorType(_WORD, 4)([3, 7, 11, 15])), _WORD)
        # Each product gathers the four sizes in its top byte: side by side, and added up.
        row, total = (builder.lshr(builder.mul(sizes, _WORD(factor)), _WORD(24)) for factor in (0x01041040, 0x01010101))
        order = _row_of(context, builder, _BYTE_ORDERS, row, block)
        joined = _reordered(context, builder, loaded, order, "llvm.x86.ssse3.pshuf.b.128")
        builder.store(joined, address_in(context, builder, signature.args[2], out, at, block), align=1)
        return builder.zext(total, _LONG)

    return types.int64(words, types.int64, out, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def keep_varint_ends(typing_context: Any, data: Any, at: Any, out: Any, index: Any) -> Any:
    """Of the eight words that start at `at` to `at + 7`, store those whose last byte is below 0x80, and count them.

    It reads 16 bytes and writes 8 words. The caller checks the bounds.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, at, out, index = arguments
        block, lanes = ir.VectorType(_BYTE, 16), ir.VectorType(_WORD, _LANES)
        loaded = builder.load(address_in(context, builder, signature.args[0], data, at, block), align=1)
        overlapping = [lane + byte for lane in range(_LANES) for byte in range(4)]
        words = builder.shuffle_vector(loaded, loaded, ir.VectorType(_WORD, len(overlapping))(overlapping))
        words = builder.bitcast(words, lanes)
        wanted = builder.bitcast(builder.icmp_signed(">=", words, lanes([0] * _LANES)), _BYTE)

        order = _row_of(context, builder, _ORDERS, wanted, lanes)
        kept = _reordered(context, builder, words, order, "llvm.x86.avx2.permd")
        builder.store(kept, address_in(context, builder, signature.args[2], out, index, lanes), align=1)
        return builder.ctpop(builder.zext(wanted, at.type))

    return types.int64(data, types.int64, out, types.int64), generate
