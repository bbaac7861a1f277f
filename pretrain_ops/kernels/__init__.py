"""Kernels are functions that Numba compiles to machine code. This module has what is needed to declare one.

A kernel's annotations give its types. It works in the arrays that it is given and makes none, and it returns nothing,
a number or a tuple of numbers. It is compiled at its first call, in another process, and cached on disk. So a process
that finds its kernels in the cache never imports Numba.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from pretrain_ops._compat.numba_declarations import Array as Array
from pretrain_ops._compat.numba_declarations import Emitter as Emitter
from pretrain_ops._compat.numba_declarations import Helper, Intrinsic
from pretrain_ops.kernels.calling import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])

Bytes = Annotated[NDArray[np.uint8], Array("uint8", read_only=True)]
Buffer = Annotated[NDArray[np.uint8], Array("uint8")]
Flags = Annotated[NDArray[np.bool_], Array("bool")]
Float32s = Annotated[NDArray[np.float32], Array("float32")]
Float64s = Annotated[NDArray[np.float64], Array("float64")]
Int32s = Annotated[NDArray[np.int32], Array("int32")]
Int64s = Annotated[NDArray[np.int64], Array("int64")]
UInt32s = Annotated[NDArray[np.uint32], Array("uint32")]
UInt64s = Annotated[NDArray[np.uint64], Array("uint64")]
Int32Table = Annotated[NDArray[np.int32], Array("int32", dimensions=2)]
Int64Table = Annotated[NDArray[np.int64], Array("int64", dimensions=2)]


def kernel(function: Function) -> Function:
    """Declare a compiled function that Python calls."""
    return cast(Function, Kernel(function))


def helper(function: Function) -> Function:
    """Declare a function that kernels call. It is compiled as a part of each."""
    return cast(Function, Helper(function))


def inline(function: Function) -> Function:
    """Declare a helper so small that a call would cost more than its work."""
    return cast(Function, Helper(function, always_inline=True))


def intrinsic(function: Callable[..., Any]) -> Any:
    """Declare a helper that is written in LLVM's instructions.

    The function takes an `Emitter` and an LLVM value for each argument, and returns an int64, or what its annotation
    says: `Lanes` or None. An argument that is annotated `int` is converted to an int64 first.
    """
    return Intrinsic(function)
