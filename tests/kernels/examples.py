"""Small kernels. The compiler's process imports them from here."""

import numpy as np
from llvmlite import ir

from pretrain_ops.kernels import Buffer, Bytes, Flags, Int32Table, helper, intrinsic, kernel
from pretrain_ops.kernels.bits import count_ones, leading_zeros, trailing_zeros
from pretrain_ops.records.unaligned import load_8


@helper
def tenfold(number):
    return 10 * number


@intrinsic
def ones_in_table(code, index: int):
    value = code.builder.load(code.address(np.array([1, 7, 255], np.int64), index, ir.IntType(64)))
    return code.call_helper(tenfold, code.call_llvm("llvm.ctpop.i64", value.type, value))


@kernel
def count_bits(word: int, index: int):
    return leading_zeros(word), count_ones(word), trailing_zeros(word), ones_in_table(index)


@kernel
def of_every_type(data: Bytes, table: Int32Table, factor: float, flag: bool):
    table[1, 2] = data[-1]
    return table[1][0], factor * len(table), not flag, np.uint64(1) << np.uint64(63), data[0]


@kernel
def read(data: Buffer, word: int, index: int):
    return load_8(data[8:24], word) + data[8:24][index]


@kernel
def move_items(data: Buffer, flags: Flags, index: int):
    total = 0
    for step in range(3):
        data[index + step] = data[np.uint8(200)] + step
        flags[-1 - step] = data[np.int32(index)] & step
        total += data[index + step] // -7 + flags[-1 - step] / 2
    return total


@kernel
def allocate(size: int):
    return len(np.zeros(size))
