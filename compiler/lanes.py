"""Eight doubles at a time, for kernels. LLVM maps them to whatever vectors the processor has."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from hedge.compiler.jit import Floats

WIDTH = 8
Lanes = Any
_DOUBLES, _WORDS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
_LEAST_LOG = -708.0  # Of a normal double.


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES, _ARRAY = _LanesType("Lanes"), types.float64[::1]
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _operation(signature: Any, emit: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function of up to three arguments that compiles to what `emit` builds."""
    typed = signature, lambda _c, builder, _s, arguments: emit(builder, *arguments)
    forms = (lambda _c, a: typed, lambda _c, a, b: typed, lambda _c, a, b, c: typed)
    return cast(Callable[..., Any], intrinsic(forms[len(signature.args) - 1]))


def _all(value: float, kind: Any = _DOUBLES) -> Any:
    return ir.Constant(kind, [value] * WIDTH)


def _address(builder: Any, array: Any, index: Any) -> Any:
    data = builder.extract_value(array, 4)  # After meminfo, parent, nitems and itemsize.
    return builder.bitcast(builder.gep(data, [index]), _DOUBLES.as_pointer())


def _store(builder: Any, array: Any, index: Any, lanes: Any) -> Any:
    builder.store(lanes, _address(builder, array, index), align=8)
    return lanes


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_all(0.0), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _all(0, ir.VectorType(ir.IntType(32), WIDTH)))


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _any_above(builder: Any, a: Any, b: Any) -> Any:
    flags = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", flags, ir.IntType(WIDTH)(0))


def _across(builder: Any, lanes: Any, join: Callable[[Any, Any], Any]) -> Any:
    parts = [builder.extract_element(lanes, ir.IntType(32)(lane)) for lane in range(WIDTH)]
    while len(parts) > 1:
        parts = list(map(join, parts[::2], parts[1::2]))
    return parts[0]


def _multiply_add(builder: Any, *operands: Any) -> Any:
    kind, name = ir.FunctionType(_DOUBLES, [_DOUBLES] * 3), f"llvm.fmuladd.v{WIDTH}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    """The even and the odd terms are two chains, which the processor runs side by side."""
    square, chains = builder.fmul(x, x), []
    for part in (coefficients[::2], coefficients[1::2]):
        chains.append(_all(part[-1]))
        for coefficient in part[-2::-1]:
            chains[-1] = _multiply_add(builder, chains[-1], square, _all(coefficient))
    return _multiply_add(builder, chains[1], x, chains[0])


def _exp(builder: Any, x: Any) -> Any:
    rounder = _all(1.5 * 2**52 + 1023)  # Adding it leaves a double's exponent in the low bits.
    rounded = _multiply_add(builder, x, _all(1 / math.log(2)), rounder)
    rest = _multiply_add(builder, builder.fsub(rounded, rounder), _all(-math.log(2)), x)
    power = builder.shl(builder.bitcast(rounded, _WORDS), _all(52, _WORDS))
    series = _polynomial(builder, rest, [1 / math.factorial(k) for k in range(12)])
    value = builder.fmul(series, builder.bitcast(power, _DOUBLES))
    return builder.select(builder.fcmp_ordered(">", x, _all(_LEAST_LOG)), value, _all(0.0))


def _log(builder: Any, x: Any) -> Any:
    bits, least = builder.bitcast(x, _WORDS), int(np.sqrt(0.5).view(np.int64))
    power = builder.ashr(builder.sub(bits, _all(least, _WORDS)), _all(52, _WORDS))
    near = builder.bitcast(builder.sub(bits, builder.shl(power, _all(52, _WORDS))), _DOUBLES)
    tanh = builder.fdiv(builder.fsub(near, _all(1.0)), builder.fadd(near, _all(1.0)))
    series = _polynomial(builder, builder.fmul(tanh, tanh), [2 / (2 * k + 1) for k in range(10)])
    whole = builder.fmul(builder.sitofp(power, _DOUBLES), _all(math.log(2)))
    return _multiply_add(builder, series, tanh, whole)


def _on_words(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        words = getattr(builder, name)(builder.bitcast(a, _WORDS), builder.bitcast(b, _WORDS))
        return builder.bitcast(words, _DOUBLES)

    return _operation(_LANES(_LANES, _LANES), emit)


load = _operation(_LANES(_ARRAY, types.int64), lambda b, *at: b.load(_address(b, *at), align=8))
store = _operation(_LANES(_ARRAY, types.int64, _LANES), _store)
splat = _operation(_LANES(types.float64), _splat)
add = _operation(_LANES(_LANES, _LANES), lambda builder, a, b: builder.fadd(a, b))
subtract = _operation(_LANES(_LANES, _LANES), lambda builder, a, b: builder.fsub(a, b))
multiply_add = _operation(_LANES(_LANES, _LANES, _LANES), _multiply_add)
maximum = _operation(_LANES(_LANES, _LANES), _maximum)
minimum = _operation(_LANES(_LANES, _LANES), _minimum)
any_above = _operation(types.boolean(_LANES, _LANES), _any_above)
sum_across = _operation(types.float64(_LANES), lambda b, lanes: _across(b, lanes, b.fadd))
max_across = _operation(types.float64(_LANES), lambda b, x: _across(b, x, partial(_maximum, b)))
add_words, multiply_words = _on_words("add"), _on_words("mul")
"""The lanes' bits as integers, modulo 2^64."""
exp = _operation(_LANES(_LANES), _exp)
"""For numbers under 709; it gives 0 for NaN, so that -inf less -inf needs no test."""
log = _operation(_LANES(_LANES), _log)
"""For positive numbers; it gives a finite one for 0."""


def aligned(*shape: int) -> Floats:
    """Return an array, not filled in, that starts on a cache line."""
    size = math.prod(shape)
    room = np.empty(size + WIDTH)
    start = -room.ctypes.data // 8 % WIDTH
    return room[start : start + size].reshape(shape)
