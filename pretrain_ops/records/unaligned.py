"""Little-endian words at any place in an array of bytes, for kernels.

The caller keeps to the bounds. NUMBA_BOUNDSCHECK=1 checks them here too, as it does an index.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pretrain_ops._compat.numba_codegen import address_in, call_llvm


def _address(context: Any, builder: Any, signature: Any, arguments: Any, bits: int) -> Any:
    return address_in(context, builder, signature.args[0], arguments[0], arguments[1], ir.IntType(bits))


@intrinsic  # type: ignore[untyped-decorator]
def load_8(typing_context: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, 64), align=1)

    return types.int64(data, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def load_4(typing_context: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.load(_address(context, builder, signature, arguments, 32), align=1), ir.IntType(64))

    return types.int64(data, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_4(typing_context: Any, data: Any, at: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        low = builder.trunc(arguments[2], ir.IntType(32))
        builder.store(low, _address(context, builder, signature, arguments, 32), align=1)
        return context.get_dummy_value()

    return types.void(data, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, data: Any, at: Any) -> Any:
    """Start fetching an item of any flat array into the processor's cache. One out of bounds does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, at = arguments
        address = address_in(context, builder, signature.args[0], data, at, ir.IntType(8), checked=False)
        word = ir.IntType(32)
        to_read, keep_close, as_data = word(0), word(3), word(1)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), [address, to_read, keep_close, as_data])
        return context.get_dummy_value()

    return types.void(data, types.int64), generate
