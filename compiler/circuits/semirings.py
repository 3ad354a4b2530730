"""The arithmetics in which circuits are evaluated. A semiring's type selects its operations."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from hedge.compiler.distribution import TIE
from hedge.compiler.jit import Floats, bits_of, float_of, helper, kernel

_LOG_2 = float(np.log(2))
_ZERO = -1e290  # The exponent of a wide zero; products of zeros stay finite.
_LARGE, _BIAS = 2.0**256, 2.0**52 + 1023
_OPTIONS = {"forceinline": True, "_nrt": False, "error_model": "numpy"}


class Plain(NamedTuple):
    """Doubles: the fastest, but only for weights in their range."""

    unused: int = 0


class Wide(NamedTuple):
    """A complex number's real part, in [1, 2^256), times 2 to the power of its imaginary part."""

    unused: int = 0


class Cheapest(NamedTuple):
    """Complex numbers under addition and minimum; the imaginary part breaks ties."""

    tie: float = TIE


class Modular(NamedTuple):
    """Integers modulo a number under 2^31."""

    modulus: int


class Capped(NamedTuple):
    """Whole doubles that stop growing at `cap`."""

    cap: float = 2.0**53


Semiring = Plain | Wide | Cheapest | Modular | Capped


def _operation(cases: dict[type, Callable[[Any, Any, Any], Any]]) -> Callable[..., Any]:
    """Return a function for kernels that is the case for the type of its first argument."""

    def operation(ring: Any, x: Any, y: Any) -> Any:
        raise TypeError("Only kernels can call a semiring's operations.")

    overload(operation, jit_options=_OPTIONS, strict=False)(
        lambda ring, x, y: cases[ring.instance_class]
    )
    return cast(Callable[..., Any], operation)


@helper
def _power_of_two(exponent: float) -> float:
    """Return 2 to a whole power; 0 for a very low one."""
    # Adding 2^52 leaves a whole number in the low bits.
    return float(float_of(bits_of((exponent if exponent > -1023 else -1023.0) + _BIAS) << 52))


@helper
def _aligned(x: complex, y: complex) -> tuple[float, float, float]:
    """Return the multiples of one power of two that two wide numbers are, and its exponent."""
    top = x.imag if x.imag > y.imag else y.imag
    return x.real * _power_of_two(x.imag - top), y.real * _power_of_two(y.imag - top), top


def _wide_plus(ring: Any, x: Any, y: Any) -> Any:
    total, exponent = x.real, x.imag
    if y.imag > _ZERO:
        left, right, exponent = _aligned(x, y)
        total = left + right
    while total >= _LARGE:
        total, exponent = total / _LARGE, exponent + 256
    return complex(total, exponent)


def _cheaper(ring: Any, x: Any, y: Any) -> Any:
    if abs(x.real - y.real) <= ring.tie * min(abs(x.real), abs(y.real)):
        return x if x.imag <= y.imag else y
    return x if x.real < y.real else y


times = _operation(
    {
        Plain: lambda ring, x, y: x * y,
        Wide: lambda ring, x, y: complex(x.real * y.real, x.imag + y.imag),
        Cheapest: lambda ring, x, y: x + y,
        Modular: lambda ring, x, y: x * y,
        Capped: lambda ring, x, y: x * y,
    }
)
"""Multiply; the result is fit only for `plus`, since it is not reduced."""

plus = _operation(
    {
        Plain: lambda ring, x, y: x + y,
        Wide: _wide_plus,
        Cheapest: _cheaper,
        Modular: lambda ring, x, y: (x + y) % ring.modulus,
        Capped: lambda ring, x, y: min(x + y, ring.cap),
    }
)


def terms(a: Any, b: Any, c: Any, d: Any) -> tuple[float, float]:
    """Return doubles in the ratio of `a b` to `c d`, which are plain or wide; for kernels."""
    raise TypeError("Only kernels can call a semiring's operations.")


@overload(terms, jit_options=_OPTIONS, strict=False)  # type: ignore[untyped-decorator]
def _terms(a: Any, b: Any, c: Any, d: Any) -> Any:
    if isinstance(a, types.Complex):
        return lambda a, b, c, d: _aligned(times(Wide(0), a, b), times(Wide(0), c, d))[:2]
    return lambda a, b, c, d: (a * b, c * d)


def widen(log_weights: Floats) -> NDArray[np.complex128]:
    """Return wide numbers from their logs."""
    wide = np.empty(len(log_weights), np.complex128)
    _widen(log_weights, wide)
    return wide


@kernel
def _widen(log_weights: Floats, out: NDArray[np.complex128]) -> None:
    for i in range(len(out)):
        power = max(log_weights[i] / _LOG_2, _ZERO)
        exponent = np.floor(power)
        out[i] = complex(np.exp2(power - exponent), exponent)


def log_of_wide(value: complex) -> float:
    """Return the log of a wide number."""
    return float(np.log(value.real) + value.imag * _LOG_2) if value.imag > _ZERO / 2 else -np.inf
