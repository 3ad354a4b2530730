"""The arithmetics of the recurrences. Values are doubles, so one compiled kernel serves all."""

from typing import NamedTuple

import numpy as np

from hedge.compiler import lanes
from hedge.compiler.jit import Floats, bits_of, float_of, helper, subroutine
from hedge.compiler.lanes import WIDTH, Lanes

NEGLIGIBLE = 48.0
"""A million terms that are this far below the largest, in logs, add under 2e-15 to a sum."""


class Ring(NamedTuple):
    """Logs that are summed, logs that are maximised, or bits that are integers modulo 2^64."""

    summing: bool
    wrapping: bool
    zero: float
    one: float
    plain: bool = False


def words(integers: list[int]) -> Floats:
    """Return integers modulo 2^64, as `WRAPPING` holds them."""
    return np.array(integers, np.uint64).view(np.float64)


def whole_of(value: float) -> int:
    """Return the integer that a value of `WRAPPING` holds."""
    return int(np.float64(value).view(np.uint64))


SUM, MAX = Ring(True, False, -np.inf, 0.0), Ring(False, False, -np.inf, 0.0)
WRAPPING = Ring(False, True, *words([0, 1]).tolist())
PLAIN = Ring(False, False, 0.0, 1.0, plain=True)
"""The weights themselves, for `add_product` and `convolve` only: faster, while in range."""


@helper
def times(ring: Ring, a: float, b: float) -> float:
    """Return the product of two values."""
    return float_of(bits_of(a) * bits_of(b)) if ring.wrapping else a + b


@subroutine
def total(ring: Ring, terms: Floats, size: int) -> float:
    """Return the sum of the first `size` terms; the next WIDTH are overwritten."""
    if ring.wrapping:
        whole = 0
        for place in range(size):
            whole += bits_of(terms[place])
        return float_of(whole)  # type: ignore[no-any-return]
    tops = lanes.store(terms, size, lanes.splat(-np.inf))
    for place in range(0, size, WIDTH):
        tops = lanes.maximum(lanes.load(terms, place), tops)
    top: float = lanes.max_across(tops)
    if not ring.summing:
        return top
    sums, shift, floor = lanes.splat(0.0), lanes.splat(top), lanes.splat(-NEGLIGIBLE)
    for place in range(0, size, WIDTH):
        below = lanes.subtract(lanes.load(terms, place), shift)
        if lanes.any_above(below, floor):
            sums = lanes.add(sums, lanes.exp(below))
    return top + float(np.log(lanes.sum_across(sums)))


@helper
def add_product(ring: Ring, sums: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """Return sums + a * b, lane by lane."""
    if ring.wrapping:
        return lanes.add_words(sums, lanes.multiply_words(a, b))
    if ring.plain:
        return lanes.multiply_add(a, b, sums)
    term = lanes.add(a, b)
    top = lanes.maximum(sums, term)
    if not ring.summing:
        return top
    smaller = lanes.exp(lanes.subtract(lanes.minimum(sums, term), top))
    return lanes.add(top, lanes.log(lanes.add(lanes.splat(1.0), smaller)))


@helper
def two_least(members: int) -> tuple[int, int]:
    """Return a set's two least members, each as a set; 0 for one that it lacks."""
    first = members & -members
    return first, (members - first) & (first - members)
