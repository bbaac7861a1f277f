"""Calling a kernel's machine code from Python."""

import ctypes
import inspect
import struct
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

import numpy as np
from llvmlite import binding as llvm

from pretrain_ops._compat.numba_declarations import Array, Helper
from pretrain_ops.kernels.machine_code import Request, machine_code
from pretrain_ops.kernels.sources import source_hash
from pretrain_ops.kernels.target import this_target

_C_TYPES: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}
_OBJECT_HEADER_BYTES = object.__basicsize__
_CONTIGUOUS, _ALIGNED, _WRITABLE = 0x1, 0x100, 0x400  # These are bits of an array's flags in NumPy's C API.


class Kernel(Helper):
    """A helper that Python can call too. It releases the GIL while it runs."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.source_hash = source_hash(function.__module__)
        annotations = [each.annotation for each in inspect.signature(function).parameters.values()]
        self.parameters = [get_args(each)[1] if get_origin(each) is Annotated else each for each in annotations]
        self._call: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._call or self.load())(*arguments)

    def load(self) -> Callable[..., Any]:
        code = machine_code(Request(self.function.__module__, self.function.__name__, self.source_hash, this_target()))
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), this_target().machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
        engine.finalize_object()
        address = engine.get_function_address(code.entry)
        engine.detach()  # The code then stays until the process ends, also for a thread that is still running it.
        c_types = [_C_TYPES.get(each, ctypes.c_void_p) for each in self.parameters]
        entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, *c_types)(address)
        results = struct.Struct("".join(f"{each.char}{8 - each.itemsize}x" for each in map(np.dtype, code.results)))
        buffer_type, name = ctypes.c_char * results.size, self.function.__name__
        arrays = [
            (
                place,
                np.dtype(each.dtype),
                each.dimensions,
                _CONTIGUOUS | _ALIGNED | (0 if each.read_only else _WRITABLE),
            )
            for place, each in enumerate(self.parameters)
            if isinstance(each, Array)
        ]

        def call(*arguments: Any) -> Any:
            if len(arguments) != len(c_types):
                raise TypeError(f"{name} takes {len(c_types)} arguments, but was given {len(arguments)}.")
            passed, out = list(arguments), buffer_type()
            for place, dtype, dimensions, flags in arrays:
                array = arguments[place]
                if not (
                    isinstance(array, np.ndarray)
                    and array.dtype == dtype
                    and array.ndim == dimensions
                    and array.flags.num & flags == flags
                ):
                    raise TypeError(f"Argument {place + 1} of {name} must be a contiguous {self.parameters[place]}.")
                passed[place] = id(array) + _OBJECT_HEADER_BYTES
            if entry(out, *passed):
                raise IndexError(f"{name} went outside an array.")
            values = results.unpack(out)
            return values if code.is_tuple else values[0] if values else None

        self._call = call
        return call
