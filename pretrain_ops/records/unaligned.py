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
def prefetch(code: Emitter, data: Any, at: int) -> None:
    """Start fetching an item of any flat array into the processor's cache. One out of bounds does no harm."""
    to_read, keep_close, as_data = _WORD(0), _WORD(3), _WORD(1)
    address = code.address(data, at, _BYTE, checked=False)
    code.call_llvm("llvm.prefetch.p0", ir.VoidType(), address, to_read, keep_close, as_data)
