"""Numba's undocumented compiler options and code generator, for kernels and intrinsics."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import config, from_dtype, types
from numba.core import cgutils
from numba.cpython.unsafe import numbers

leading_zeros, trailing_zeros = numbers.leading_zeros, numbers.trailing_zeros

# With reference counts, each slice of an array costs two atomic operations.
NO_REFERENCE_COUNTS = {"_nrt": False}
NO_PYTHON_WRAPPER = {"no_cpython_wrapper": True}
NO_C_WRAPPER = {"no_cfunc_wrapper": True}


def has_cpu_feature(context: Any, name: str) -> bool:
    return f"+{name}" in context.codegen().magic_tuple()[2]


def call_llvm(builder: Any, name: str, result_type: Any, arguments: Sequence[Any]) -> Any:
    shape = ir.FunctionType(result_type, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


def call_python(context: Any, builder: Any, function: Callable[..., Any], signature: Any, arguments: Any) -> Any:
    """Compile a Python function, and call it from an intrinsic."""
    return context.compile_internal(builder, function, signature, arguments)


def constant_array(context: Any, builder: Any, values: Any) -> tuple[Any, Any]:
    """Put a flat NumPy array into the machine code, and return its type and its value."""
    array_type = types.Array(from_dtype(values.dtype), 1, "C", readonly=True)
    return array_type, context.make_constant_array(builder, array_type, values)


def address_in(
    context: Any, builder: Any, array_type: Any, array: Any, at: Any, pointee: Any, checked: bool = True
) -> Any:
    """Point at an array's item as at a `pointee`. If `checked`, NUMBA_BOUNDSCHECK=1 checks that it lies inside."""
    facts = context.make_array(array_type)(context, builder, array)
    if checked and config.BOUNDSCHECK:
        items = context.get_abi_sizeof(pointee) // context.get_abi_sizeof(facts.data.type.pointee)
        for index in (at, builder.add(at, at.type(items - 1))):
            cgutils.do_boundscheck(context, builder, index, facts.nitems)
    return builder.bitcast(builder.gep(facts.data, [at]), pointee.as_pointer())
