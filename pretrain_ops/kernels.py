"""Numba kernels: declared by their annotations, compiled at import, cached on disk.

Importing this costs a third of a second, so only code that has records to write or read may do so.
"""

import functools
import hashlib
import inspect
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from pretrain_ops._compat.numba_cache import cache_in
from pretrain_ops._compat.numba_codegen import NO_C_WRAPPER, NO_PYTHON_WRAPPER, NO_REFERENCE_COUNTS
from pretrain_ops.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

Bytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]
Buffer = Annotated[NDArray[np.uint8], types.uint8[::1]]
Flags = Annotated[NDArray[np.bool_], types.boolean[::1]]
Float32s = Annotated[NDArray[np.float32], types.float32[::1]]
Float64s = Annotated[NDArray[np.float64], types.float64[::1]]
Int32s = Annotated[NDArray[np.int32], types.int32[::1]]
Int64s = Annotated[NDArray[np.int64], types.int64[::1]]
UInt32s = Annotated[NDArray[np.uint32], types.uint32[::1]]
Int32Table = Annotated[NDArray[np.int32], types.int32[:, ::1]]
Int64Table = Annotated[NDArray[np.int64], types.int64[:, ::1]]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}

_BORROWING = {"error_model": "numpy", **NO_REFERENCE_COUNTS}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It works in the arrays that it is given, and makes none."""
    return _compile(function, _BORROWING)


def allocating_kernel(function: Function) -> Function:
    """Compile as `kernel` does, for a function that makes arrays."""
    return _compile(function, {"error_model": "numpy"})


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, as a part of them. It makes and returns no arrays."""
    return cast(Function, numba.njit(**_BORROWING, **NO_PYTHON_WRAPPER, **NO_C_WRAPPER)(function))


def inline(function: Function) -> Function:
    """Compile as `helper` does, for a function so small that a call would cost more than its work."""
    return cast(Function, numba.njit(**_BORROWING, forceinline=True, **NO_PYTHON_WRAPPER)(function))


def _compile(function: Function, options: dict[str, Any]) -> Function:
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(_numba_type(parameter.annotation) for parameter in parameters)
    dispatcher = numba.njit(nogil=True, **options)(function)
    if folder := _cache_folder(function.__module__):
        cache_in(folder, dispatcher)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return cast(Function, dispatcher)


def _numba_type(annotation: Any) -> Any:
    return get_args(annotation)[1] if get_origin(annotation) is Annotated else _SCALARS[annotation]


@functools.cache
def _source(module: str) -> bytes:
    """Return a module's source, or nothing for a name that is not a module's."""
    path = Path(__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py")
    return path.read_bytes() if path.is_file() else b""


@functools.cache
def _cache_folder(module: str) -> Path | None:
    # Numba's own check misses a change to a helper or a constant in another file, so the folder is named after those.
    modules = [module]
    for each in modules:
        for origin, names in re.findall(r"(?m)^from (pretrain_ops[\w.]*) import (\([^)]*|.*)", _source(each).decode()):
            candidates = [origin, *(f"{origin}.{name}" for name in re.findall(r"\b[a-z_]+\b", names))]
            modules += [name for name in candidates if name not in modules and _source(name)]
    digest = hashlib.sha256(b"".join(map(_source, modules)))
    return cache_folder(digest.hexdigest()[:16], os.environ.get("NUMBA_CACHE_DIR"))
