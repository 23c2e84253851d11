"""Eight doubles as one SIMD value, for Numba kernels.

The chart's inner loops are too short for LLVM's loop vectoriser to pay, so they name their vectors.
LLVM splits a vector to fit whatever registers the processor has. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FAST = ("contract", "nnan", "nsz")


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """A pointer to `array[row, column : column + LANES]`, and the type that it points to."""
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    stored = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.bitcast(pointer, stored.as_pointer()), stored


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Eight neighbours in a row of a C-ordered float32 or float64 matrix."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, stored = _address(context, builder, signature, values)
        vector = builder.load(pointer, align=4)
        return vector if stored == _VECTOR else builder.fpext(vector, _VECTOR)

    return _lanes(array, row, column), generate


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, stored = _address(context, builder, signature, values)
        narrowed = values[3] if stored == _VECTOR else builder.fptrunc(values[3], stored)
        builder.store(narrowed, pointer, align=4)

    return types.void(array, row, column, vector), generate


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float64), generate


def _add(builder: Any, left: Any, right: Any) -> Any:
    return builder.fadd(left, right, flags=_FAST)


def _multiply(builder: Any, left: Any, right: Any) -> Any:
    return builder.fmul(left, right, flags=_FAST)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _lanewise(instruction: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda _, builder, __, values: instruction(builder, *values)

    return operation


def _across_lanes(instruction: Callable[..., Any]) -> Any:
    @intrinsic
    def reduction(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            folded = values[0]
            for step in (4, 2, 1):
                swap = ir.VectorType(ir.IntType(32), LANES)([lane ^ step for lane in range(LANES)])
                folded = instruction(builder, folded, builder.shuffle_vector(folded, folded, swap))
            return builder.extract_element(folded, ir.IntType(32)(0))

        return types.float64(_lanes), generate

    return reduction


def _define_operator(symbol: Callable[..., Any], operation: Any) -> None:
    @overload(symbol)
    def implementation(left, right):  # type: ignore[no-untyped-def]  # must match the lambda
        if left == right == _lanes:
            return lambda left, right: operation(left, right)
        return None


_define_operator(operator.add, _lanewise(_add))
_define_operator(operator.mul, _lanewise(_multiply))
maximum = _lanewise(_larger)
lane_sum = _across_lanes(_add)
lane_max = _across_lanes(_larger)


def padded(size: int) -> int:
    """The next multiple of the lane count."""
    return -(-size // LANES) * LANES
