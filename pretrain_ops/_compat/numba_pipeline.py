"""The passes of Numba's front end that kernels need. Only the compiler's process imports this, since it changes Numba.

Kernels have no closures, generators, array expressions or reference counts, so most of Numba's passes would only cost
time. Those that decide a variable's type are all kept.
"""

from typing import Any

from numba import types
from numba.core import cgutils, compiler, config, ir, lowering, postproc, transforms, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager, register_pass


def _note_control_flow(processor: Any, emit_dels: bool = False, extend_lifetimes: bool = False) -> None:
    """Stand in for Numba's analysis of where each variable dies, which only reference counting uses."""
    function = processor.func_ir
    function.blocks = transforms.canonicalize_cfg(function.blocks)
    function.variable_lifetime, function.generator_info = postproc.VariableLifetime(function.blocks), None


postproc.PostProcessor.run = _note_control_flow

_resolve_call = types.Function.get_call_type
_resolved_calls: dict[Any, Any] = {}


def _resolve_call_once(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    """Numba would try every overload of `+` again for each sum, and again in each round of type inference."""
    key = function, *arguments, *dict(keywords).items()
    if key not in _resolved_calls:
        signature = _resolve_call(function, context, arguments, keywords)
        _resolved_calls[key] = signature, function._impl_keys[signature.args]
    signature, implementation = _resolved_calls[key]
    function._impl_keys[signature.args] = implementation
    return signature


types.Function.get_call_type = _resolve_call_once


class _Lower(lowering.Lower):  # type: ignore[misc]
    """Short cuts for the commonest statements. Numba would copy an array's fields to the stack at each use."""

    def lower_block(self, block: Any) -> None:
        self.pre_block(block)
        for statement in block.body:
            self.loc = statement.loc
            if isinstance(statement, ir.Assign):
                name = statement.target.name
                self.storevar(self.lower_assign(self.typeof(name), statement), name)
            else:
                self.lower_inst(statement)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._singly_assigned_vars:
            self._blk_local_varmap[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def lower_binop(self, result_type: Any, expression: Any, operator: Any) -> Any:
        signature, operands = self.fndesc.calltypes[expression], (expression.lhs, expression.rhs)
        if not all(isinstance(each, types.Integer) for each in signature.args):
            return super().lower_binop(result_type, expression, operator)
        context, builder = self.context, self.builder
        function = context.typing_context.resolve_value_type(operator)
        emit = context.get_function(function, function.get_call_type(context.typing_context, signature.args, {}))
        result = emit(builder, list(map(self._cast_var, operands, signature.args)))
        return context.cast(builder, result, signature.return_type, result_type)

    def lower_getitem(self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if (address := self._address(array, index, signature)) is None:
            return super().lower_getitem(result_type, expression, array, index, signature)
        item_type = signature.args[0].dtype
        item = self.context.unpack_value(self.builder, item_type, address)
        return self.context.cast(self.builder, item, item_type, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if (address := self._address(array, index, signature)) is None:
            return super().lower_setitem(array, index, value, signature)
        item_type = signature.args[0].dtype
        return self.context.pack_value(self.builder, item_type, self._cast_var(value, item_type), address)

    def _address(self, array: Any, index: Any, signature: Any) -> Any:
        """Point at an item of a flat array, or return None for any other kind of indexing."""
        array_type, index_type = signature.args[:2]
        is_flat = isinstance(array_type, types.Array) and (array_type.ndim, array_type.layout) == (1, "C")
        if not (is_flat and array_type.aligned and isinstance(index_type, types.Integer)):
            return None
        builder, model, fields = self.builder, self.context.data_model_manager[array_type], self.loadvar(array.name)
        at = self._cast_var(index, types.intp if index_type.signed else types.uintp)
        length = builder.extract_value(fields, [model.get_field_position("shape"), 0])
        if index_type.signed:
            at = builder.select(builder.icmp_signed("<", at, at.type(0)), builder.add(length, at), at)
        if config.BOUNDSCHECK:
            cgutils.do_boundscheck(self.context, builder, at, length)
        return builder.gep(model.get(builder, fields, "data"), [at])


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.BaseNativeLowering):  # type: ignore[misc]
    _name, lowering_class = "kernel_lowering", _Lower


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    _Lowering,
    typed_passes.NoPythonBackend,
)


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = PassManager("kernel")
        for each in _PASSES:
            manager.add_pass(each)
        manager.finalize()
        return [manager]
