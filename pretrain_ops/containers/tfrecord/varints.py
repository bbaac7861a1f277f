"""Packed lists of varints from and to int32s, for kernels.

The lengths of token ids are not predictable, so values of up to three bytes are handled eight at a time, without a
branch. A list with any other value, or with a fault, is done again one value at a time.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir

from pretrain_ops.containers.tfrecord.wire import MALFORMED, NO_FAULT, OUT_OF_RANGE, WRONG_LENGTH
from pretrain_ops.kernels import Buffer, Bytes, Emitter, Int32s, helper, inline, intrinsic
from pretrain_ops.kernels.bits import count_ones
from pretrain_ops.kernels.lanes import (
    LANES,
    Lanes,
    compress,
    larger,
    load,
    load_before,
    reordered,
    repeated,
    set_lanes,
    store,
    where,
)
from pretrain_ops.records.unaligned import load_4, load_8

LONGEST_VARINT = 10
SPARE = 32
"""Packing may write this many bytes past the end of a list."""

_WORD, _LONG, _BLOCK = ir.IntType(32), ir.IntType(64), ir.VectorType(ir.IntType(8), 16)
# The index has two continuation bits for each of four varints. The row puts their bytes that are in use first.
_CONTINUES = np.arange(256)[:, None] >> np.array([0, 4, 2, 6])
_SIZES = 1 + (_CONTINUES & 1) + (_CONTINUES >> 1 & 1)
_BYTE_ORDERS = np.argsort((np.arange(4) >= _SIZES[..., None]).reshape(256, 16), kind="stable").astype(np.uint8)


@intrinsic
def _store_varints(code: Emitter, out: Any, at: int, varints: Lanes) -> Any:
    """Store the bytes in use of eight varints of up to three bytes, and return where they end."""
    builder = code.builder
    data = builder.bitcast(varints, ir.VectorType(_BLOCK.element, 32))
    continues = builder.zext(builder.bitcast(builder.icmp_signed("<", data, data.type(None)), _WORD), _LONG)
    continues = builder.or_(continues, builder.lshr(continues, _LONG(6)))
    for first in (0, 16):
        half = builder.shuffle_vector(data, data, ir.VectorType(_WORD, 16)(list(range(first, first + 16))))
        row = builder.and_(builder.lshr(continues, _LONG(first)), _LONG(0xFF))
        order = builder.load(code.address(_BYTE_ORDERS.ravel(), builder.mul(row, _LONG(16)), _BLOCK), align=1)
        joined = reordered(code, half, order, "llvm.x86.ssse3.pshuf.b.128")
        builder.store(joined, code.address(out, at, _BLOCK), align=1)
        at = builder.add(at, builder.add(builder.ctpop(row), _LONG(4)))
    return at


@intrinsic
def _store_32_bytes(code: Emitter, out: Any, at: int, values: Any, index: int) -> Lanes:
    """Store the lowest bytes of 32 values, and return lanes that have every bit of any of them."""
    builder, wide, narrow = code.builder, ir.VectorType(_WORD, 32), ir.VectorType(_BLOCK.element, 32)
    loaded = builder.load(code.address(values, index, wide), align=1)
    builder.store(builder.trunc(loaded, narrow), code.address(out, at, narrow), align=1)
    quarters = (ir.VectorType(_WORD, LANES)(list(range(first, first + LANES))) for first in range(0, 32, LANES))
    return functools.reduce(builder.or_, [builder.shuffle_vector(loaded, loaded, each) for each in quarters])


@intrinsic
def _words_at_each_byte(code: Emitter, data: Any, at: int) -> Lanes:
    """Return the eight overlapping words that start at `at` to `at + 7`. It reads 16 bytes."""
    loaded = code.builder.load(code.address(data, at, _BLOCK), align=1)
    order = ir.VectorType(_WORD, 4 * LANES)([lane + byte for lane in range(LANES) for byte in range(4)])
    return code.builder.bitcast(code.builder.shuffle_vector(loaded, loaded, order), ir.VectorType(_WORD, LANES))


@inline
def put_varint(out: Buffer, at: int, value: int) -> int:
    """A negative value takes ten bytes."""
    rest = np.uint64(value)
    while rest > np.uint64(0x7F):
        out[np.uint64(at)] = rest | np.uint64(0x80)
        rest, at = rest >> np.uint64(7), at + 1
    out[np.uint64(at)] = rest
    return at + 1


@inline
def _as_varints(values: Lanes) -> Lanes:
    spread = values + (values & -0x80)  # Adding bits to themselves moves them up by one.
    spread += spread & -0x8000
    return spread | (values > 0x7F) & 0x80 | (values > 0x3FFF) & 0x8000


@inline
def pack_integers(values: Int32s, start: int, end: int, limit: int, out: Buffer, at: int) -> int:
    """Write `values[start:end]` at `at`, and return where they end. Values outside the limit are written too."""
    bits, stop = repeated(0), at
    if limit <= 0x80:
        index = start
        while index + 32 <= end:
            bits |= _store_32_bytes(out, at + index - start, values, index)
            index += 32
        while index < end:
            eight = load_before(values, index, end)
            store(out, at + index - start, eight)
            bits, index = bits | eight, index + LANES
        if not set_lanes(bits >> 7 != 0):
            return at + end - start
    else:
        index = start
        while index + LANES <= end:
            eight = load(values, index)
            bits, stop, index = bits | eight, _store_varints(out, stop, _as_varints(eight)), index + LANES
        if index < end:
            eight = load_before(values, index, end)
            bits, stop = bits | eight, _store_varints(out, stop, _as_varints(eight))
        if not set_lanes(bits >> 21 != 0):
            return stop - (start - end & LANES - 1)  # The lanes past the end took a byte each.
    for index in range(start, end):
        at = put_varint(out, at, values[index] & (0xFFFFFFFF if limit > 1 << 31 else -1))
    return at


def scratch_for(count: int) -> Int32s:
    """Return the scratch array that `unpack_integers` needs for lists of up to this many values."""
    return np.empty(3 * count + 2 * LANES, np.int32)


@inline
def unpack_integers(
    data: Bytes, start: int, end: int, least: int, limit: int, out: Int32s, first: int, last: int, scratch: Int32s
) -> tuple[int, int]:
    """Fill `out[first:last]` from `data[start:end]`, and return a fault and the number that goes with it.

    The list must follow its tag and size. The last eight values may overlap the eight before them.
    """
    count, highest, most = last - first, repeated(-1), min(limit, 1 << 21) - 1
    if count >= LANES and least <= 0 < limit:
        if end - start == count:
            highest, most = _widen(data, end - LANES, out, last - LANES), min(most, 0x7F)
            for index in range(0, count - LANES, LANES):
                highest = larger(highest, _widen(data, start + index, out, first + index))
        elif 0 < end - start <= 3 * count and _find_varints(data, start, end, scratch) == count:
            highest = _join_bytes(scratch, count - LANES, out, first)
            for index in range(0, count - LANES, LANES):
                highest = larger(highest, _join_bytes(scratch, index, out, first))
    if set_lanes(highest | (highest > most)):
        return _unpack_one_by_one(data, start, end, least, limit, out, first, last)
    return NO_FAULT, 0


@inline
def _widen(data: Bytes, at: int, out: Int32s, index: int) -> Lanes:
    values = load(data, at)
    store(out, index, values)
    return values


@inline
def _find_varints(data: Bytes, at: int, end: int, words: Int32s) -> int:
    """Store the four bytes that end with each varint, and return their number, or -1 if the last does not end.

    The byte before the list ends its size, just as a varint before the first would.
    """
    count = ends = 0
    stop = min(end, len(data) - 12)
    while at < stop:
        eight = _words_at_each_byte(data, at - 3)
        ends = set_lanes(eight) ^ 0xFF
        store(words, count, compress(eight, ends))
        at, count = at + LANES, count + count_ones(ends)
    if at > end:
        count -= count_ones(ends >> LANES - (at - end))
    while at < end:
        words[np.uint64(count)] = load_4(data, at - 3)
        at, count = at + 1, count + (data[np.uint64(at)] < 0x80)
    return count if data[np.uint64(end - 1)] < 0x80 else -1


@inline
def _join_bytes(found: Int32s, index: int, out: Int32s, first: int) -> Lanes:
    """Store the values of eight varints that were found, and return them. One of over three bytes is negative."""
    words = load(found, index)
    has_two = words << 8
    has_three = has_two & words << 16
    values = words >> 10 & 0x1FC000 | words >> 9 & 0x3F80 | words >> 8 & 0x7F
    values = where(has_two, where(has_three, values | words << 24 & 0x80000000, values >> 7), words >> 24)
    store(out, first + index, values)
    return values


@helper
def _unpack_one_by_one(
    data: Bytes, start: int, end: int, least: int, limit: int, out: Int32s, index: int, last: int
) -> tuple[int, int]:
    """Unpack values of any size, or say what is wrong with the list."""
    count = count_varints(data, start, end)
    if count != last - index:
        return WRONG_LENGTH, count
    value = shift = 0
    for at in range(start, end):
        if shift > 63:
            return MALFORMED, 0
        value |= (data[np.uint64(at)] & 0x7F) << shift
        shift += 7
        if data[np.uint64(at)] < 0x80:
            if not least <= value < limit:
                return OUT_OF_RANGE, value
            out[np.uint64(index)] = value
            index, value, shift = index + 1, 0, 0
    return (MALFORMED if shift else NO_FAULT), 0


@inline
def count_varints(data: Bytes, start: int, end: int) -> int:
    count = 0
    while start + 8 <= end:
        count, start = count + count_ones(~load_8(data, start) >> 7 & 0x0101010101010101), start + 8
    while start < end:
        count, start = count + (data[np.uint64(start)] < 0x80), start + 1
    return count
