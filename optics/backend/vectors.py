"""A Numba type for eight complex numbers in SIMD registers. LLVM splits it to suit any processor."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from .kernels import compiled

LANES = 8
FLOATS = ir.VectorType(ir.FloatType(), 2 * LANES)


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("holoflow.vector")


_VECTOR = _Vector()


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    """Emit a pointer to the vector that starts at `array[index]`."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), FLOATS.as_pointer())


def shuffle(builder: Any, vector: Any, order: list[int], second: Any = None) -> Any:
    """Emit the floats of one or two vectors in this order."""
    return builder.shuffle_vector(
        vector, second or vector, ir.Constant(ir.VectorType(ir.IntType(32), 2 * LANES), order)
    )


def _pairs(builder: Any, even: Any, odd: Any) -> Any:
    vector = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), even, ir.IntType(32)(0))
    return shuffle(builder, builder.insert_element(vector, odd, ir.IntType(32)(1)), [0, 1] * LANES)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return `array[index : index + LANES]` of a flat complex64 array, unchecked."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(address(context, builder, array, *values), align=4)

    return _VECTOR(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `array[index : index + LANES]`, unchecked."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[2], address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for `array[index]` to be brought into the second-level cache. It may lie beyond the array."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        )
        builder.call(
            function, [builder.bitcast(address(context, builder, array, *values), byte), word(0), word(2), word(1)]
        )

    return types.void(array, types.intp), emit


@intrinsic
def scaled(_: Any, vector: Any, factor: Any) -> Any:
    """Return the vector times a real number."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.fmul(values[0], _pairs(builder, values[1], values[1]), flags=("fast",))

    return _VECTOR(vector, types.float32), emit


@intrinsic
def turned(_: Any, vector: Any, factor: Any) -> Any:
    """Return the vector times i times a real number."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        swapped = shuffle(builder, values[0], [lane ^ 1 for lane in range(2 * LANES)])
        return builder.fmul(swapped, _pairs(builder, builder.fneg(values[1]), values[1]), flags=("fast",))

    return _VECTOR(vector, types.float32), emit


@intrinsic
def multiplied(_: Any, left: Any, right: Any) -> Any:
    """Return the complex product of two vectors, lane by lane."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        lanes, (left, right) = range(2 * LANES), values
        real, imaginary = (shuffle(builder, right, [lane & ~1 | part for lane in lanes]) for part in (0, 1))
        signed = builder.fmul(imaginary, ir.Constant(FLOATS, [-1.0, 1.0] * LANES))
        crossed = builder.fmul(shuffle(builder, left, [lane ^ 1 for lane in lanes]), signed, flags=("fast",))
        return builder.fadd(builder.fmul(left, real, flags=("fast",)), crossed, flags=("fast",))

    return _VECTOR(left, right), emit


@intrinsic
def summed(_: Any, vector: Any) -> Any:
    """Return the sum of a vector's lanes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        total, result = values[0], context.make_complex(builder, types.complex64)
        for bit in range(1, LANES.bit_length()):
            partners = shuffle(builder, total, [lane ^ (1 << bit) for lane in range(2 * LANES)])
            total = builder.fadd(total, partners, flags=("fast",))
        result.real, result.imag = (builder.extract_element(total, ir.IntType(32)(part)) for part in (0, 1))
        return result._getvalue()

    return types.complex64(vector), emit


@intrinsic
def transposed(_: Any, rows: Any) -> Any:
    """Return a tuple of LANES vectors, with rows and columns exchanged."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        half, vectors = LANES // 2, [builder.extract_value(values[0], row) for row in range(LANES)]
        orders = [
            [2 * (at + lane + side) + part for lane in range(half) for side in (0, LANES) for part in (0, 1)]
            for at in (0, half)
        ]
        for _ in range(LANES.bit_length() - 1):  # each pass interleaves the first half of the rows with the second
            vectors = [
                shuffle(builder, vectors[row], order, vectors[row + half]) for row in range(half) for order in orders
            ]
        return context.make_tuple(builder, rows, vectors)

    return rows(rows), emit


@intrinsic
def load_rows(_: Any, array: Any, index: Any, stride: Any) -> Any:
    """Return a tuple of LANES vectors that start `stride` apart, unchecked."""
    rows = types.UniTuple(_VECTOR, LANES)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        starts = [builder.add(values[1], builder.mul(values[2], values[2].type(row))) for row in range(LANES)]
        vectors = [builder.load(address(context, builder, array, values[0], start), align=4) for start in starts]
        return context.make_tuple(builder, rows, vectors)

    return rows(array, types.intp, types.intp), emit


@compiled
def times(vector: Any, factor: complex) -> Any:
    """Return a vector times a complex number."""
    return scaled(vector, factor.real) + turned(vector, factor.imag)  # pyright: ignore[reportCallIssue]


@compiled
def aligned_zeros(length: int) -> np.ndarray:
    """Return complex64 zeros that start on a cache line, so that no vector of them straddles two."""
    memory = np.zeros(length + LANES, np.complex64)
    first = (-memory.ctypes.data % 64) // 8
    return memory[first : first + length]


def _define(function: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _VECTOR(left, right), lambda _, builder, __, both: getattr(builder, instruction)(*both, flags=("fast",))

    @overload(function)
    def _(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)  # pyright: ignore[reportCallIssue]

        return implementation if left == right == _VECTOR else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
