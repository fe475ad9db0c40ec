"""Eight floats in one register, as a Numba type with + - * and a few functions.

Numba's own vectoriser pays only on long loops, and keeps nothing in registers between them.
`load` and `store` address a C-ordered array as if it were flat, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.datamodel import models
from numba.extending import intrinsic, lower_builtin, register_model, type_callable

from tonttu.belief._products import lanes_at, splat

LANES = 8


class _Lanes(types.Type):
    pass


class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), LANES))  # type: ignore[no-untyped-call]


register_model(_Lanes)(_Model)
_LANES = _Lanes("lanes")
_FREELY = ("contract", "reassoc")
_intrinsic: Callable[[Any], Any] = intrinsic


@_intrinsic
def load(typing_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        return builder.load(lanes_at(builder, source, arguments[1], LANES), align=8)

    return _LANES(array, types.intp), generate


@_intrinsic
def store(typing_context: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = context.make_array(array)(context, builder, arguments[0])
        builder.store(arguments[2], lanes_at(builder, target, arguments[1], LANES), align=8)

    return types.void(array, types.intp, _LANES), generate


@_intrinsic
def each(typing_context: Any, number: Any) -> Any:
    """Return `number` in every lane."""
    return _LANES(types.float64), lambda _, builder, __, given: splat(builder, given[0], LANES)


@_intrinsic
def lane(typing_context: Any, lanes: Any, index: Any) -> Any:
    """Return one lane's number."""
    return types.float64(_LANES, types.intp), lambda _, builder, __, given: builder.extract_element(
        *given
    )


@_intrinsic
def total(typing_context: Any, lanes: Any) -> Any:
    """Return the sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for distance in 4, 2, 1:
            partners = ir.VectorType(ir.IntType(32), LANES)([at ^ distance for at in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float64(_LANES), generate


@_intrinsic
def if_greater(typing_context: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where `left > right`, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return _LANES(*[_LANES] * 4), generate


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=_FREELY)

    lower_builtin(operation, _Lanes, _Lanes)(generate)  # type: ignore[no-untyped-call]
    type_callable(operation)(
        lambda _: lambda left, right: _LANES if left == right == _LANES else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
