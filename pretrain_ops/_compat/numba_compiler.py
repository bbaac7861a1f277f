"""Numba's front end alone: a kernel and its helpers as unoptimised LLVM IR.

Numba optimises each helper and makes machine code of it, and then does both again inside every caller. Leaving that to
the finished kernel takes a third of the time. Importing this module changes Numba for the whole process, so only the
compiler's own process may do so.
"""

import functools
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, cpu, registry
from numba.extending import intrinsic, typeof_impl

from pretrain_ops._compat.numba_declarations import Array, Helper, Intrinsic, Lanes
from pretrain_ops._compat.numba_lanes import LANES_TYPE
from pretrain_ops._compat.numba_pipeline import Pipeline

ENTRY = "entry"
_LONG = ir.IntType(64)
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
# With reference counts (`_nrt`), each slice of an array would cost two atomic operations.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class _TextLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Keeps a function's IR as it is, where Numba's own library would compile it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.modules: list[Any] = []

    def add_ir_module(self, module: Any) -> None:
        self.modules.append(module)

    def finalize(self) -> None:
        self._finalized = True

    @functools.cached_property
    def texts(self) -> list[str]:
        return [cgutils.normalize_ir_text(str(module)) for module in self.modules]


class _Dispatcher(registry.CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        # Numba would compile a helper again for each constant that it is called with.
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)


codegen.JITCPUCodegen._library_class = _TextLibrary
# Nothing is called here. Numba only needs a distinct built-in function as the key of each compiled one.
cpu.CPUContext.get_executable = lambda *arguments: object().__sizeof__
cpu.CPUContext.create_cpython_wrapper = cpu.CPUContext.create_cfunc_wrapper = lambda *arguments, **keywords: None
# Numba's own method links its memory manager into every function.
cpu.CPUContext.post_lowering = lambda *arguments: None


@functools.cache
def _dispatcher(helper: Helper) -> Any:
    options = {"nopython": True, "forceinline": helper.always_inline, **_OPTIONS}
    return _Dispatcher(helper.function, targetoptions=options, pipeline_class=Pipeline)


@typeof_impl.register(Helper)  # type: ignore[untyped-decorator]
def _type_of_helper(helper: Helper, context: Any) -> Any:
    return types.Dispatcher(_dispatcher(helper))


@typeof_impl.register(Intrinsic)  # type: ignore[untyped-decorator]
def _type_of_intrinsic(declared: Intrinsic, context: Any) -> Any:
    return _intrinsic_type(declared)


@functools.cache
def _intrinsic_type(declared: Intrinsic) -> Any:
    signature = inspect.signature(declared.function)
    parameters = list(signature.parameters.values())[1:]
    result = {None: types.void, Lanes: LANES_TYPE}.get(signature.return_annotation, types.int64)

    def generate(context: Any, builder: Any, typed: Any, values: Any) -> Any:
        value = declared.function(_Emitter(context, builder, list(zip(values, typed.args, strict=True))), *values)
        return context.get_dummy_value() if value is None else value

    def resolve(typing_context: Any, *given: Any) -> Any:
        pairs = zip(parameters, given, strict=True)
        return result(*(types.int64 if each.annotation is int else type_ for each, type_ in pairs)), generate

    resolve.__signature__ = signature  # type: ignore[attr-defined]
    typing_context = registry.cpu_target.typing_context
    defined = intrinsic(resolve)
    typing_context.refresh()
    return typing_context.resolve_value_type(defined)


class _Emitter:
    has_avx2 = False

    def __init__(self, context: Any, builder: Any, typed_arguments: list[tuple[Any, Any]]) -> None:
        self.builder, self._context, self._typed_arguments = builder, context, typed_arguments

    def address(self, array: Any, at: Any, pointee: Any, checked: bool = True) -> Any:
        context, builder = self._context, self.builder
        if isinstance(array, np.ndarray):
            array_type = types.Array(numba.from_dtype(array.dtype), 1, "C", readonly=True)
            array = context.make_constant_array(builder, array_type, array)
        else:
            array_type = self._type_of(array)
        facts = context.make_array(array_type)(context, builder, array)
        if checked and numba.config.BOUNDSCHECK:
            items = context.get_abi_sizeof(pointee) // context.get_abi_sizeof(facts.data.type.pointee)
            for index in (at, builder.add(at, at.type(items - 1))):
                cgutils.do_boundscheck(context, builder, index, facts.nitems)
        return builder.bitcast(builder.gep(facts.data, [at]), pointee.as_pointer())

    def item_type(self, array: Any) -> Any:
        return self._context.get_data_type(self._type_of(array).dtype)

    def _type_of(self, argument: Any) -> Any:
        return next(type_ for value, type_ in self._typed_arguments if value is argument)

    def call_llvm(self, name: str, result_type: Any, *arguments: Any) -> Any:
        shape = ir.FunctionType(result_type, [each.type for each in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, shape, name), arguments)

    def call_helper(self, helper: Helper, *arguments: Any) -> Any:
        signature = types.int64(*[types.int64] * len(arguments))
        compiled = _dispatcher(helper).get_compile_result(signature)
        self._context.add_linking_libs([compiled.library])
        return self._context.call_internal(self.builder, compiled.fndesc, signature, arguments)


def translate(kernel: Helper, parameters: Sequence[Any], has_avx2: bool) -> tuple[list[str], list[str], bool]:
    """Return the modules of IR that make up a kernel, the dtype of each result, and whether those form a tuple.

    Each parameter is an `Array`, `int`, `float` or `bool`. The first module defines `ENTRY`.
    """
    _Emitter.has_avx2 = has_avx2
    dispatcher, arguments = _dispatcher(kernel), tuple(map(_numba_type, parameters))
    dispatcher.compile(arguments)
    compiled = dispatcher.overloads[arguments]
    returned = compiled.signature.return_type
    is_tuple = isinstance(returned, types.BaseTuple)
    results = [types.unliteral(each) for each in (returned if is_tuple else [returned]) if each != types.none]
    texts = [text for library in _with_those_it_calls(compiled.library) for text in library.texts]
    return [_entry(compiled, results, is_tuple), *texts], [str(each) for each in results], is_tuple


def _numba_type(parameter: Any) -> Any:
    if isinstance(parameter, Array):
        return types.Array(numba.from_dtype(np.dtype(parameter.dtype)), parameter.dimensions, "C", parameter.read_only)
    return _SCALARS[parameter]


def _with_those_it_calls(library: Any) -> Iterator[Any]:
    libraries = [library]
    for each in libraries:
        yield each
        libraries += [other for other in dict.fromkeys(each._linking_libraries) if other not in libraries]


def _entry(compiled: Any, results: list[Any], is_tuple: bool) -> str:
    """Write a C function that calls the kernel, and returns whether that raised an error.

    It takes a buffer with 8 bytes for each result, and then the arguments. An array is given as the address of the
    fields of NumPy's `PyArrayObject` that follow the object's header.
    """
    context, signature = compiled.target_context, compiled.signature
    module, fields = (
        context.create_module(ENTRY),
        ir.LiteralStructType([cgutils.voidptr_t, cgutils.int32_t, _LONG.as_pointer()]),
    )
    c_types = [
        fields.as_pointer() if isinstance(each, types.Array) else context.get_data_type(each) for each in signature.args
    ]
    function = ir.Function(module, ir.FunctionType(cgutils.int32_t, [_LONG.as_pointer(), *c_types]), ENTRY)
    builder, (out, *given) = ir.IRBuilder(function.append_basic_block()), function.args

    def unbox(type_: Any, value: Any) -> Any:
        if not isinstance(type_, types.Array):
            return context.data_model_manager[type_].from_data(builder, value)
        data, _, sizes = cgutils.unpack_tuple(builder, builder.load(value), 3)
        shape = [builder.load(builder.gep(sizes, [_LONG(axis)])) for axis in range(type_.ndim)]
        strides = [item_size := _LONG(context.get_abi_sizeof(context.get_data_type(type_.dtype)))]
        for size in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], size))
        array = context.make_array(type_)(context, builder)
        data = builder.bitcast(data, array.data.type)
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None)
        return array._getvalue()

    arguments = list(map(unbox, signature.args, given))
    status, value = context.call_internal_no_propagate(builder, compiled.fndesc, signature, arguments)
    values = cgutils.unpack_tuple(builder, value, len(results)) if is_tuple else [value]
    for index, (type_, each) in enumerate(zip(results, values, strict=False)):
        stored = context.get_value_as_data(builder, type_, each)
        builder.store(stored, builder.bitcast(builder.gep(out, [_LONG(index)]), stored.type.as_pointer()))
    builder.ret(builder.zext(status.is_error, cgutils.int32_t))
    return str(module)
