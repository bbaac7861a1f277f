"""Counting the bits of an int64, for kernels."""

from typing import Any

from llvmlite import ir

from pretrain_ops.kernels import Emitter, intrinsic

_ZERO_IS_ALLOWED = ir.IntType(1)(0)


@intrinsic
def count_ones(code: Emitter, bits: int) -> Any:
    return code.builder.ctpop(bits)


@intrinsic
def leading_zeros(code: Emitter, bits: int) -> Any:
    return code.builder.ctlz(bits, _ZERO_IS_ALLOWED)


@intrinsic
def trailing_zeros(code: Emitter, bits: int) -> Any:
    return code.builder.cttz(bits, _ZERO_IS_ALLOWED)
