"""SIMD for kernels: a `Lanes` value holds eight int32s, which the processor works on at once.

The compiler vectorises simple loops by itself, but takes long over it, and its code is slow on lists as short as a
record's. On a processor without AVX2, these functions compile to whatever instructions it has.

`+ - & | ^ << >>` work lane by lane, and their right side may be an int. `>>` shifts zeros in. The comparisons
`== != < >` are signed, and give -1 in the lanes where they hold and 0 in the others. A lane counts as set if it is
negative.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from pretrain_ops._compat.numba_declarations import LANES as LANES
from pretrain_ops._compat.numba_declarations import LANES_IN_LLVM, broadcast
from pretrain_ops._compat.numba_declarations import Lanes as Lanes
from pretrain_ops.kernels import Emitter, intrinsic

_BYTE, _WORD, _LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_ZEROS, _NUMBERS = LANES_IN_LLVM(None), LANES_IN_LLVM(list(range(LANES)))
# For each choice of lanes, given as the bits of a byte, this has an order that puts those lanes first.
_ORDERS = np.argsort(~np.arange(256)[:, None] >> np.arange(LANES) & 1, kind="stable").astype(np.int32)


@intrinsic
def repeated(code: Emitter, value: int) -> Lanes:
    return broadcast(code.builder, value)


@intrinsic
def count_from(code: Emitter, first: int) -> Lanes:
    return code.builder.add(broadcast(code.builder, first), _NUMBERS)


@intrinsic
def where(code: Emitter, condition: Lanes, if_set: Lanes, otherwise: Lanes) -> Lanes:
    return code.builder.select(code.builder.icmp_signed("<", condition, _ZEROS), if_set, otherwise)


@intrinsic
def larger(code: Emitter, left: Lanes, right: Lanes) -> Lanes:
    """Compare as unsigned, so that a negative lane is larger than any other."""
    return code.builder.select(code.builder.icmp_unsigned(">", left, right), left, right)


@intrinsic
def set_lanes(code: Emitter, lanes: Lanes) -> Any:
    """Return a bit for each lane that is set, the first lane's lowest."""
    return code.builder.zext(code.builder.bitcast(code.builder.icmp_signed("<", lanes, _ZEROS), _BYTE), _LONG)


@intrinsic
def total(code: Emitter, lanes: Lanes) -> Any:
    return code.builder.sext(code.call_llvm("llvm.vector.reduce.add.v8i32", _WORD, lanes), _LONG)


@intrinsic
def compress(code: Emitter, lanes: Lanes, chosen: int) -> Lanes:
    """Move the lanes that the eight bits of `chosen` name to the front, in order. The others follow."""
    row = code.address(_ORDERS.ravel(), code.builder.mul(chosen, _LONG(LANES)), LANES_IN_LLVM)
    return reordered(code, lanes, code.builder.load(row, align=1), "llvm.x86.avx2.permd")


@intrinsic
def looked_up(code: Emitter, table: Lanes, indices: Lanes) -> Lanes:
    return reordered(code, table, indices, "llvm.x86.avx2.permd")


@intrinsic
def backwards(code: Emitter, lanes: Lanes) -> Lanes:
    return code.builder.shuffle_vector(lanes, lanes, LANES_IN_LLVM(list(range(LANES))[::-1]))


@intrinsic
def load(code: Emitter, array: Any, at: int) -> Lanes:
    """Read eight items of an array of bytes or of 32-bit integers. The caller keeps to the bounds."""
    items = ir.VectorType(code.item_type(array), LANES)
    return code.builder.zext(code.builder.load(code.address(array, at, items), align=1), LANES_IN_LLVM)


@intrinsic
def store(code: Emitter, array: Any, at: int, lanes: Lanes) -> None:
    """Write eight items. An array of bytes gets each lane's lowest byte. The caller keeps to the bounds."""
    items = ir.VectorType(code.item_type(array), LANES)
    code.builder.store(code.builder.trunc(lanes, items), code.address(array, at, items), align=1)


@intrinsic
def load_before(code: Emitter, array: Any, at: int, end: int) -> Lanes:
    """Read eight 32-bit items, but give 0 for those from `end` on, and do not touch them. `at` is below `end`."""
    builder = code.builder
    code.address(array, builder.sub(end, _LONG(1)), _WORD)  # This only checks the bounds.
    address = builder.bitcast(code.address(array, at, _WORD), LANES_IN_LLVM.as_pointer())
    mask = builder.icmp_signed("<", _NUMBERS, broadcast(builder, builder.sub(end, at)))
    return code.call_llvm("llvm.masked.load.v8i32.p0", LANES_IN_LLVM, address, _WORD(1), mask, _ZEROS)


def reordered(code: Emitter, items: Any, order: Any, avx2_instruction: str) -> Any:
    """Emit `items[order]` for two LLVM vectors."""
    if code.has_avx2:
        return code.call_llvm(avx2_instruction, items.type, items, order)
    result = items
    for lane in map(_WORD, range(items.type.count)):
        item = code.builder.extract_element(items, code.builder.extract_element(order, lane))
        result = code.builder.insert_element(result, item, lane)
    return result
