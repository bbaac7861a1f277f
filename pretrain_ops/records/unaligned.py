"""Little-endian words at any place in an array of bytes, for kernels.

The caller keeps to the bounds. NUMBA_BOUNDSCHECK=1 checks them here too, as it does an index.
"""

from typing import Any

from llvmlite import ir

from pretrain_ops.kernels import Emitter, intrinsic

_BYTE, _WORD, _LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)


@intrinsic
def load_8(code: Emitter, data: Any, at: int) -> Any:
    return code.builder.load(code.address(data, at, _LONG), align=1)


@intrinsic
def load_4(code: Emitter, data: Any, at: int) -> Any:
    return code.builder.zext(code.builder.load(code.address(data, at, _WORD), align=1), _LONG)


@intrinsic
def store_4(code: Emitter, data: Any, at: int, word: int) -> None:
    code.builder.store(code.builder.trunc(word, _WORD), code.address(data, at, _WORD), align=1)


@intrinsic
def copy_items(code: Emitter, source: Any, start: int, end: int, out: Any, at: int) -> Any:
    """Copy the bytes of `source[start:end]` to `out` at `at`, and return their number. The two may not overlap."""
    builder, item, target = code.builder, code.item_type(source), code.item_type(out)
    size = builder.mul(builder.sub(end, start), _LONG(item.width // 8))
    with builder.if_then(builder.icmp_signed(">", size, _LONG(0)), likely=True):
        # These two addresses only check the bounds.
        code.address(source, builder.sub(end, _LONG(1)), item)
        code.address(out, builder.add(at, builder.udiv(builder.sub(size, _LONG(1)), _LONG(target.width // 8))), target)
        addresses = code.address(out, at, target), code.address(source, start, item)
        pointers = (builder.bitcast(each, _BYTE.as_pointer()) for each in addresses)
        code.call_llvm("llvm.memcpy.p0.p0.i64", ir.VoidType(), *pointers, size, ir.IntType(1)(0))
    return size


@intrinsic
def prefetch(code: Emitter, data: Any, at: int) -> None:
    """Start fetching an item of any flat array into the processor's cache. One out of bounds does no harm."""
    to_read, keep_close, as_data = _WORD(0), _WORD(3), _WORD(1)
    address = code.address(data, at, _BYTE, checked=False)
    code.call_llvm("llvm.prefetch.p0", ir.VoidType(), address, to_read, keep_close, as_data)
