"""The arithmetics of the recurrences. Values are doubles, so one compiled kernel serves all."""

from typing import Any, NamedTuple

import numpy as np

from hedge.compiler.jit import Floats, bits_of, float_of, helper, popcount, subroutine
from hedge.compiler.structures import lanes
from hedge.compiler.structures.lanes import WIDTH, Lanes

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


@helper
def _four(x: Floats, i: int, xs: tuple[int, int], y: Floats, j: int, ys: tuple[int, int]) -> Any:
    """Return the factors for the four ways to share two members between x and y."""
    return (
        (lanes.load(x, i), lanes.load(y, j + ys[0] + ys[1])),
        (lanes.load(x, i + xs[0]), lanes.load(y, j + ys[1])),
        (lanes.load(x, i + xs[1]), lanes.load(y, j + ys[0])),
        (lanes.load(x, i + xs[0] + xs[1]), lanes.load(y, j)),
    )


@subroutine
def convolve(
    ring: Ring, x: Floats, x_set: int, x_base: int, y: Floats, y_set: int, tops: Floats
) -> Lanes:
    """Return, lane by lane, the sum over subsets A of x[A + base] * y[the rest].

    `x_set` and `y_set` are the same set, as each table numbers its members.
    """
    x_set, x_base, y_set = x_set * WIDTH, x_base * WIDTH, y_set * WIDTH
    top, xs, ys = lanes.splat(ring.zero), two_least(x_set), two_least(y_set)
    if ring.wrapping or not xs[1]:
        i, j = 0, y_set
        for _ in range(1 << popcount(np.uint64(x_set))):
            top = add_product(ring, top, lanes.load(x, i + x_base), lanes.load(y, j))
            i, j = (i - x_set) & x_set, (j - 1) & y_set
        return top
    x_set, y_set = x_set - xs[0] - xs[1], y_set - ys[0] - ys[1]
    i, j, places = 0, y_set, range(0, WIDTH << popcount(np.uint64(x_set)), WIDTH)
    for place in places:
        some = lanes.splat(ring.zero)
        if ring.plain:
            for a, b in _four(x, i + x_base, xs, y, j, ys):
                some = lanes.multiply_add(a, b, some)
            top = lanes.add(some, top)
        else:
            for a, b in _four(x, i + x_base, xs, y, j, ys):
                some = lanes.maximum(lanes.add(a, b), some)
            top = lanes.maximum(lanes.store(tops, place, some), top)
        i, j = (i - x_set) & x_set, (j - 1) & y_set
    if not ring.summing:
        return top
    sums, floor = lanes.splat(0.0), lanes.splat(-NEGLIGIBLE)
    for place in places:
        if lanes.any_above(lanes.subtract(lanes.load(tops, place), top), floor):
            for a, b in _four(x, i + x_base, xs, y, j, ys):
                sums = lanes.add(sums, lanes.exp(lanes.subtract(lanes.add(a, b), top)))
        i, j = (i - x_set) & x_set, (j - 1) & y_set
    return lanes.add(top, lanes.log(sums))
