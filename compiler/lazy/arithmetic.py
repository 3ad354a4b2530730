"""Arithmetic on a node's branches, without the calls that would slow their loops."""

import math

import numpy as np

from hedge.compiler.jit import ONE, Floats, bits_of, float_of, helper, pick, reduction, total_of

_LOG2_E, _LN2_HIGH, _LN2_LOW = 1 / math.log(2), 0.6931471803691238, 1.9082149292705877e-10
_SHIFT = 2.0**52 + 1023  # Adding it rounds to a whole number, and leaves an exponent's bits.
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_SIGNLESS = 2**63 - 1
_BLOCK = 32


@reduction
def _series(x: float) -> float:
    total = 0.0
    for coefficient in _TAYLOR:
        total = total * x + coefficient
    return total


@helper
def inline_exp(x: float) -> float:
    """Return e^x to within 1e-15 of itself for x up to 700, and 0 below -700.

    numba's own is a call, which keeps a loop from being vectorised.
    """
    shifted = (x if x > -700.0 else 0.0) * _LOG2_E + _SHIFT
    power = shifted - _SHIFT
    rest = (x - power * _LN2_HIGH) - power * _LN2_LOW
    return float(_series(rest) * float_of(bits_of(shifted) << 52)) if x > -700.0 else 0.0


@helper
def exp_above(x: float) -> float:
    """Return e^x or up to 7% more, for x in -700..0: a double's bits join 2^x by its chords."""
    return float(float_of(np.int64((1023.0 + 1.44269504 * max(x, -700.0)) * 2.0**52)))


@helper
def softplus_above(t: float) -> float:
    """Return a little more than ln(1 + e^t)."""
    v = exp_above(-abs(t))
    return float(max(t, 0.0) + v * (6.0 + v) / (6.0 + 4.0 * v))


@helper
def log1p_above(v: float) -> float:
    """Return ln(1 + v), or up to 2e-4 more, for a positive v."""
    return v * (30.0 + v * (21.0 + v)) / (30.0 + v * (36.0 + 9.0 * v)) if v <= 1 else np.log1p(v)


@helper
def _in_order(bits: int) -> int:
    """Map a double's bits to an integer of the same rank, and back."""
    return bits ^ ((bits >> 63) & _SIGNLESS)


@helper
def largest_of(values: Floats) -> float:
    """Return the largest of `values`, none of which is NaN."""
    largest = _in_order(bits_of(-np.inf))
    for index in range(len(values)):
        largest = max(largest, _in_order(bits_of(values[index])))
    return float(float_of(_in_order(largest)))


@helper
def pick_by_blocks(weights: Floats, position: float) -> int:
    """Return what `pick` does, skipping many entries at a time."""
    first = 0
    while first + _BLOCK < len(weights):
        block = total_of(weights[first : first + _BLOCK])
        if position < block:
            break
        first, position = first + _BLOCK, position - block
    found = pick(weights[first:], position)
    return found if found < 0 else first + found


@helper
def known_log(x: float, memo: Floats) -> float:
    """Return ln x for a positive x, remembered: most priors have only a few distinct odds."""
    place = np.uint64(bits_of(x) >> 48 & 30)
    if memo[place] != x:
        memo[place], memo[place + ONE] = x, np.log(x)
    return float(memo[place + ONE])
