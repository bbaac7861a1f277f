"""What `numba_compiler` is told about a kernel. Declaring these imports nothing of Numba."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Protocol

from llvmlite import ir

LANES = 8
LANES_IN_LLVM = ir.VectorType(ir.IntType(32), LANES)
Lanes = Annotated[Any, "lanes"]
"""Eight int32s in a SIMD register. See `kernels/lanes.py`."""


def broadcast(builder: Any, value: Any) -> Any:
    """Emit lanes that each hold the low half of an int64."""
    first = builder.insert_element(LANES_IN_LLVM(None), builder.trunc(value, ir.IntType(32)), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, LANES_IN_LLVM(None))


class Array(NamedTuple):
    """The type of a C-contiguous array."""

    dtype: str
    dimensions: int = 1
    read_only: bool = False


class Helper:
    def __init__(self, function: Callable[..., Any], always_inline: bool = False) -> None:
        self.function, self.always_inline = function, always_inline

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


class Intrinsic:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function


class Emitter(Protocol):
    """What an intrinsic writes its instructions with."""

    builder: Any
    """An `llvmlite.ir.IRBuilder`."""
    has_avx2: bool
    """Whether the code is for x86-64-v3, which also has SSE 4.2, BMI2 and FMA."""

    def address(self, array: Any, at: Any, pointee: Any, checked: bool = True) -> Any:
        """Point at an array's item as at a `pointee`. If `checked`, NUMBA_BOUNDSCHECK=1 checks that it lies inside.

        The array is an argument of the intrinsic, or a flat NumPy array, which goes into the machine code.
        """

    def item_type(self, array: Any) -> Any:
        """Return the LLVM type of the items of an array that is an argument of the intrinsic."""

    def call_llvm(self, name: str, result_type: Any, *arguments: Any) -> Any: ...

    def call_helper(self, helper: Any, *arguments: Any) -> Any:
        """Call a helper that takes and returns int64 values."""
