"""SIMD values for Numba kernels: eight doubles, or a register's worth of floats.

The kernels' inner loops are too short for LLVM's loop vectoriser to pay, so they use explicit
vectors, which LLVM splits to fit the registers. A *lane* is one entry. Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model

LANES = 8
FLOAT_LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
_FAST = ("contract", "nnan", "nsz")
_INDEX = ir.IntType(32)
_BYTES = ir.IntType(8).as_pointer()
_NARROW = ir.VectorType(ir.FloatType(), LANES)
_CACHE_LINE = 64  # bytes


class _Lanes(types.Type):
    def __init__(self, number: Any, element: Any, count: int) -> None:
        super().__init__(f"{number}x{count}")
        self.number, self.count, self.vector = number, count, ir.VectorType(element, count)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


_DOUBLES = _Lanes(types.float64, ir.DoubleType(), LANES)
_FLOATS = _Lanes(types.float32, ir.FloatType(), FLOAT_LANES)


def _address(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    """A pointer to `array[row, column : column + count]`, and the type that it points to."""
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    stored = ir.VectorType(context.get_data_type(array_type.dtype), count)
    return builder.bitcast(pointer, stored.as_pointer()), stored


def _loader(lanes: _Lanes) -> Any:
    @intrinsic
    def load(_: Any, array: Any, row: Any, column: Any) -> Any:
        """Consecutive entries of a row of a C-ordered matrix. Floats may be loaded as doubles."""

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pointer, stored = _address(context, builder, signature, values, lanes.count)
            vector = builder.load(pointer, align=4)
            return vector if stored == lanes.vector else builder.fpext(vector, lanes.vector)

        return lanes(array, row, column), generate

    return load


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, stored = _address(context, builder, signature, values, lanes.count)
        narrowed = values[3] if stored == lanes.vector else builder.fptrunc(values[3], stored)
        builder.store(narrowed, pointer, align=4)

    return types.void(array, row, column, lanes), generate


def _masked(context: Any, builder: Any, signature: Any, values: Any, new: Any = None) -> Any:
    """Load floats, or store `new` ones, in the lanes that lie inside the row."""
    pointer, _ = _address(context, builder, signature, values, LANES)
    array = context.make_array(signature.args[0])(context, builder, values[0])
    column = context.cast(builder, values[2], signature.args[2], types.intp)
    left = builder.trunc(builder.sub(builder.extract_value(array.shape, 1), column), _INDEX)
    indices = ir.VectorType(_INDEX, LANES)
    is_inside = builder.icmp_signed(
        "<", indices(list(range(LANES))), _broadcast(builder, indices, left)
    )
    loaded = cgutils.alloca_once(builder, _NARROW)

    def call(name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        name = f"llvm.masked.{name}.v{LANES}f32.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    # Many processors are slow to apply a mask, and a constant one compiles to none.
    with builder.if_else(builder.icmp_signed(">=", left, _INDEX(LANES)), likely=True) as branches:
        for branch, mask in zip(branches, (is_inside.type([1] * LANES), is_inside), strict=True):
            with branch:
                if new is None:
                    found = call("load", _NARROW, pointer, _INDEX(4), mask, _NARROW(None))
                    builder.store(found, loaded)
                else:
                    call("store", ir.VoidType(), new, pointer, _INDEX(4), mask)
    return builder.load(loaded)


@intrinsic
def load_within(_: Any, floats: Any, row: Any, column: Any) -> Any:
    """`load` from floats, with zeros for the lanes past the row's end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fpext(_masked(context, builder, signature, values), _DOUBLES.vector)

    return _DOUBLES(floats, row, column), generate


@intrinsic
def store_within(_: Any, floats: Any, row: Any, column: Any, lanes: Any) -> Any:
    """`store` to floats, without the lanes past the row's end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _masked(context, builder, signature, values, builder.fptrunc(values[3], _NARROW))

    return types.void(floats, row, column, lanes), generate


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Start bringing an entry into the cache. It may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.bitcast(_address(context, builder, signature, values, 1)[0], _BYTES)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INDEX(0), _INDEX(3), _INDEX(1)])  # read, keep, data

    return types.void(array, row, column), generate


def _broadcast(builder: Any, vector: Any, number: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.count)(None))


def _broadcaster(lanes: _Lanes) -> Any:
    @intrinsic
    def splat(_: Any, number: Any) -> Any:
        """One number in every lane."""

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _broadcast(builder, lanes.vector, values[0])

        return lanes(lanes.number), generate

    return splat


def _add(builder: Any, left: Any, right: Any) -> Any:
    return builder.fadd(left, right, flags=_FAST)


def _multiply(builder: Any, left: Any, right: Any) -> Any:
    return builder.fmul(left, right, flags=_FAST)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _lanewise(instruction: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda _, builder, __, values: instruction(builder, *values)

    return operation


def _reduction(instruction: Callable[..., Any]) -> Any:
    @intrinsic
    def reduction(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            folded, step = values[0], vector.count
            while step := step // 2:
                swap = ir.VectorType(_INDEX, vector.count)([n ^ step for n in range(vector.count)])
                folded = instruction(builder, folded, builder.shuffle_vector(folded, folded, swap))
            return builder.extract_element(folded, _INDEX(0))

        return vector.number(vector), generate

    return reduction


@intrinsic
def exp_floats(_: Any, lanes: Any) -> Any:
    """`e^x` for `x <= 0`, to float32's precision. Below -60 it gives `e^-60`, not a denormal."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, integers = _FLOATS.vector, ir.VectorType(_INDEX, FLOAT_LANES)
        exponent = _larger(builder, values[0], floats(-60.0))
        exponent = builder.fmul(exponent, floats(math.log2(math.e)))
        whole = builder.fptosi(builder.fadd(exponent, floats(-0.5)), integers)
        fraction = builder.fsub(exponent, builder.sitofp(whole, floats))
        series = floats(0.0)
        for power in range(6, -1, -1):
            coefficient = floats(math.log(2) ** power / math.factorial(power))
            series = _add(builder, _multiply(builder, series, fraction), coefficient)
        bits = builder.add(builder.bitcast(series, integers), builder.shl(whole, integers(23)))
        return builder.bitcast(bits, floats)

    return _FLOATS(_FLOATS), generate


def _define_operator(symbol: Callable[..., Any], operation: Any) -> None:
    @overload(symbol)
    def implementation(left, right):  # type: ignore[no-untyped-def]  # must match the lambda
        if isinstance(left, _Lanes) and left == right:
            return lambda left, right: operation(left, right)
        return None


_define_operator(operator.add, _lanewise(_add))
_define_operator(operator.mul, _lanewise(_multiply))
load, load_floats = _loader(_DOUBLES), _loader(_FLOATS)
splat, splat_floats = _broadcaster(_DOUBLES), _broadcaster(_FLOATS)
maximum = _lanewise(_larger)
lane_sum, lane_max = _reduction(_add), _reduction(_larger)


@register_jitable
def padded(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


@register_jitable
def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """Zeros that begin on a cache line, so that no load of a set of lanes straddles two."""
    size = 1
    for length in shape:
        size *= length
    room = np.zeros(size + _CACHE_LINE, dtype)
    skip = -np.int64(room.ctypes.data) % _CACHE_LINE // room.itemsize
    return room[skip : skip + size].reshape(shape)
