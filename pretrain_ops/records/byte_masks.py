"""Comparing a block of bytes at once, for kernels. The result has a bit for each byte, the first one lowest."""

from typing import Any

import numpy as np
from llvmlite import ir

from pretrain_ops.kernels import Emitter, inline, intrinsic

BLOCK_BYTES = 64


def _block_comparison(operator: str, bits_to_set: int = 0) -> Any:
    """Make a function for kernels that compares the block at a place with a byte."""

    def compare(code: Emitter, text: Any, at: int, byte: int) -> Any:
        builder, block = code.builder, ir.VectorType(ir.IntType(8), BLOCK_BYTES)
        loaded = builder.load(code.address(text, at, block), align=1)
        first = builder.insert_element(block(None), builder.trunc(byte, block.element), ir.IntType(32)(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK_BYTES)(None))
        flags = builder.icmp_unsigned(operator, builder.or_(loaded, block([bits_to_set] * BLOCK_BYTES)), repeated)
        return builder.bitcast(flags, ir.IntType(BLOCK_BYTES))

    return intrinsic(compare)


equal_to, above = _block_comparison("=="), _block_comparison(">")
in_either_case = _block_comparison("==", 0x20)


@inline
def without_lowest(bits: int) -> int:
    return bits & np.int64(np.uint64(bits) - np.uint64(1))  # type: ignore[return-value]


@inline
def first_bits(bits: int, count: int) -> int:
    return bits if count >= BLOCK_BYTES else bits & ~(-1 << count)
