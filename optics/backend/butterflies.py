"""One pass of an FFT, as a Numba intrinsic that writes out the butterfly of each radix in LLVM's own instructions."""

import cmath
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .vectors import FLOATS, LANES, address, shuffle

RADICES = (2, 3, 4, 5, 6, 8, 9, 10, 12, 15, 16, 18, 20)  # a larger butterfly does not fit in the registers
FUSED = ("contract",)  # a product and a sum may become one instruction
Value = Any  # of LLVM


@intrinsic
def butterflies(_: Any, radix: Any, sign: Any, twiddles: Any, source: Any, target: Any, count: Any) -> Any:
    """Take `count` DFTs of `radix` vectors each, unchecked.

    `source` and `target` are each (array, starts, offset, unit, gap): the q-th vector of butterfly i lies at
    offset + unit · (starts[i] + q · gap). It is first multiplied by twiddles[i · radix + q], which is
    (re, re, -im, im) and real for q = 0. A negative radix leaves that out.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        table, done = context.make_array(twiddles)(context, builder, values[2]), builder.append_basic_block()
        count, switch = values[5], builder.switch(values[0], done)

        def pointers(kind: Any, value: Value, index: Value, size: int, sign: Value) -> list[Value]:
            """To a butterfly's vectors, which are in the order of q if the sign is -1, and otherwise of -q."""
            array, starts, offset, unit, gap = cgutils.unpack_tuple(builder, value)
            start = builder.load(builder.gep(context.make_array(kind[1])(context, builder, starts).data, [index]))
            first, step = builder.add(offset, builder.mul(unit, start)), builder.mul(unit, gap)
            beyond = builder.mul(step, index.type(size))
            rest = builder.add(
                first, builder.select(builder.icmp_signed("<", sign, sign.type(0)), sign.type(0), beyond)
            )
            others = [builder.sub(rest, builder.mul(builder.mul(step, sign), sign.type(q))) for q in range(1, size)]
            return [address(context, builder, kind[0], array, each) for each in (first, *others)]

        def read(pointer: Value, index: Value, case: int, q: int) -> Value:
            vector = builder.load(pointer, align=4)
            if case < 0:
                return vector
            row = builder.gep(table.data, [builder.add(builder.mul(index, index.type(4 * case)), index.type(4 * q))])
            factors = builder.load(builder.bitcast(row, ir.VectorType(ir.FloatType(), 4).as_pointer()), align=4)
            real, imaginary = (shuffle(builder, factors, pair * LANES) for pair in ([0, 1], [2, 3]))
            return _times(builder, vector, real, imaginary) if q else builder.fmul(vector, real, flags=FUSED)

        for case in (*RADICES, *(-size for size in RADICES)):
            switch.add_case(case, block := builder.append_basic_block())
            builder.position_at_end(block)
            with cgutils.for_range(builder, count) as loop:
                inputs = pointers(source, values[3], loop.index, abs(case), count.type(-1))
                # The inverse transform gives the same sums, in the opposite order.
                outputs = pointers(target, values[4], loop.index, abs(case), values[1])
                for p, result in _dft(builder, [partial(read, it, loop.index, case, q) for q, it in enumerate(inputs)]):
                    builder.store(result, outputs[p], align=4)
            builder.branch(done)
        builder.position_at_end(done)

    return types.void(types.intp, types.intp, twiddles, source, target, types.intp), emit


def _dft(builder: Any, inputs: Sequence[Callable[[], Value]]) -> Iterator[tuple[int, Value]]:
    """Each bin of the forward DFT with its number. Inputs are loaded only when needed, which spares registers."""
    size = len(inputs)
    if size == 1:
        yield 0, inputs[0]()
        return
    radix = next(each for each in (5, 3, 4, 2) if size % each == 0)
    rest = size // radix
    if math.gcd(radix, rest) == 1:  # Good and Thomas's order of inputs needs no twiddles between the two stages
        groups = [[inputs[(q * rest + n * radix) % size] for n in range(rest)] for q in range(radix)]
        parts = [dict(_dft(builder, group)) for group in groups]
        for k in range(rest):
            for p, result in _short_dft(builder, [part[k] for part in parts]):
                yield next(each for each in range(k, size, rest) if each % radix == p), result
        return
    parts = [dict(_dft(builder, inputs[q::radix])) for q in range(radix)]
    for k in range(rest):
        turned = [_times(builder, it[k], *_root(q * k / size)) if q * k else it[k] for q, it in enumerate(parts)]
        for p, result in _short_dft(builder, turned):
            yield k + p * rest, result


def _short_dft(builder: Any, values: list[Value]) -> Iterator[tuple[int, Value]]:
    add, subtract, multiply = (partial(each, flags=FUSED) for each in (builder.fadd, builder.fsub, builder.fmul))
    size, half = len(values), range(1, len(values) // 2 + 1)
    if size == 2:
        yield from enumerate((add(*values), subtract(*values)))
        return
    if size == 4:
        (a, b, c, d), quarter = values, _root(0.25)[1]
        even, odd = subtract(a, c), multiply(_swapped(builder, subtract(b, d)), quarter)
        yield from enumerate(
            (add(add(a, c), add(b, d)), add(even, odd), subtract(add(a, c), add(b, d)), subtract(even, odd))
        )
        return
    sums = [add(values[q], values[-q]) for q in half]
    differences = [_swapped(builder, subtract(values[q], values[-q])) for q in half]
    yield 0, reduce(add, sums, values[0])
    for p in half:
        roots = [_root(p * q / size) for q in half]
        even = reduce(add, (multiply(each, root[0]) for each, root in zip(sums, roots, strict=True)), values[0])
        odd = reduce(add, (multiply(each, root[1]) for each, root in zip(differences, roots, strict=True)))
        yield from ((p, add(even, odd)), (size - p, subtract(even, odd)))


def _root(turns: float) -> tuple[Value, Value]:
    root = cmath.exp(-2j * math.pi * turns)
    return ir.Constant(FLOATS, [root.real] * 2 * LANES), ir.Constant(FLOATS, [-root.imag, root.imag] * LANES)


def _times(builder: Any, value: Value, real: Value, imaginary: Value) -> Value:
    terms = ((value, real), (_swapped(builder, value), imaginary))
    return builder.fadd(*(builder.fmul(*term, flags=FUSED) for term in terms), flags=FUSED)


def _swapped(builder: Any, value: Value) -> Value:
    return shuffle(builder, value, [lane ^ 1 for lane in range(2 * LANES)])
