"""Numba's type for `Lanes`, and its operators. Only the compiler's process imports this."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from pretrain_ops._compat.numba_declarations import LANES_IN_LLVM, broadcast


class _LanesType(types.Type):  # type: ignore[misc]
    pass


LANES_TYPE = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, type_: Any) -> None:
        super().__init__(manager, type_, LANES_IN_LLVM)


def _define(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return LANES_TYPE if left == LANES_TYPE and isinstance(right, _LanesType | types.Integer) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (left, right), right_type = arguments, signature.args[1]
        if right_type != LANES_TYPE:
            right = broadcast(builder, context.cast(builder, right, right_type, types.int64))
        return emit(builder, left, right)

    type_callable(function)(lambda context: result_type)
    for right_type in (_LanesType, types.Integer):
        lower_builtin(function, _LanesType, right_type)(generate)


def _comparison(symbol: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.sext(builder.icmp_signed(symbol, left, right), LANES_IN_LLVM)


for _functions, _emit in {
    (operator.add, operator.iadd): ir.IRBuilder.add,
    (operator.sub, operator.isub): ir.IRBuilder.sub,
    (operator.and_, operator.iand): ir.IRBuilder.and_,
    (operator.or_, operator.ior): ir.IRBuilder.or_,
    (operator.xor, operator.ixor): ir.IRBuilder.xor,
    (operator.lshift,): ir.IRBuilder.shl,
    (operator.rshift,): ir.IRBuilder.lshr,
    (operator.eq,): _comparison("=="),
    (operator.ne,): _comparison("!="),
    (operator.lt,): _comparison("<"),
    (operator.gt,): _comparison(">"),
}.items():
    for _function in _functions:
        _define(_function, _emit)
