"""Sums over the ways to share a set between two tables, lane by lane.

Memory limits their speed. So sets that differ only in their low places form a *group*: for each
way to share their high members, all of them read the same two short parts of the tables.
"""

from typing import Any, NamedTuple

import numpy as np

from hedge.compiler import lanes
from hedge.compiler.jit import Floats, Ints, helper, popcount
from hedge.compiler.lanes import WIDTH, Lanes, aligned
from hedge.compiler.structures.rings import NEGLIGIBLE, Ring, add_product, two_least

NO_HOLE = 1 << 40
_LOW = 1 << 8  # Two parts of so many entries fit the first cache.
_MULTIPLY, _MAXIMISE, _ADD_NEAR = range(3)  # The kinds of sweep.
_MOST_SETS = 70  # In a group: 8 choose 4.


class Factors(NamedTuple):
    """Two tables with lanes for each set."""

    x: Floats
    y: Floats
    holes: tuple[int, int]  # The bit that each table's indices have, and the sets skip.
    anchored: bool  # Whether x always gets a set's least member.


def scratch_for(n_places: int) -> Floats:
    """Return what `convolve` needs for sets with so many places."""
    return aligned(_MOST_SETS * WIDTH * (2 + 2**n_places // _LOW))


@helper
def _offsets(factors: Factors, members: int) -> tuple[int, int]:
    """Return where a set is in each table."""
    x_hole, y_hole = factors.holes
    return (members + (members & -x_hole)) * WIDTH, (members + (members & -y_hole)) * WIDTH


@helper
def _anchor(factors: Factors, members: int) -> int:
    return members & -members if factors.anchored else 0


@helper
def _n_free(factors: Factors, members: int) -> int:
    return popcount(np.uint64(members - _anchor(factors, members)))  # type: ignore[no-any-return]


@helper
def convolve(ring: Ring, factors: Factors, sets: Ints, out: Floats, scratch: Floats) -> None:
    """Write for each set the sum over its subsets A of x[A] * y[the rest].

    The sets are of one size, and rising.
    """
    first = 0
    while first < len(sets):
        stop, high = first + 1, sets[first] & -_LOW
        if ring.wrapping or _n_free(factors, sets[first]) < 2:
            lanes.store(out, first * WIDTH, _term_by_term(ring, factors, sets[first]))
        else:
            high = high if _n_free(factors, sets[first] - high) >= 2 else 0
            while stop < len(sets) and high and sets[stop] & -_LOW == high:
                stop += 1
            _convolve_group(ring, factors, sets[first:stop], high, out[first * WIDTH :], scratch)
        first = stop


@helper
def _term_by_term(ring: Ring, factors: Factors, members: int) -> Lanes:
    anchor, sums = _anchor(factors, members), lanes.splat(ring.zero)
    x_set, y_set = _offsets(factors, members - anchor)
    i, j = 0, y_set
    for _ in range(1 << _n_free(factors, members)):
        a, b = lanes.load(factors.x, i + anchor * WIDTH), lanes.load(factors.y, j)
        sums, i, j = add_product(ring, sums, a, b), (i - x_set) & x_set, (j - 1) & y_set
    return sums


@helper
def _convolve_group(
    ring: Ring, factors: Factors, sets: Ints, high: int, out: Floats, scratch: Floats
) -> None:
    """Sums of logs take two sweeps: for the largest term, and then for the terms near it."""
    sums, tops = scratch, scratch[_MOST_SETS * WIDTH :]
    for at in range(0, len(sets) * WIDTH, WIDTH):
        lanes.store(out, at, lanes.splat(ring.zero))
        lanes.store(sums, at, lanes.splat(0.0))
    if ring.plain:
        _sweep(_MULTIPLY, factors, sets, high, out, out, tops)
    else:
        _sweep(_MAXIMISE, factors, sets, high, out, out, tops)
    if ring.summing:
        _sweep(_ADD_NEAR, factors, sets, high, sums, out, tops)
        for at in range(0, len(sets) * WIDTH, WIDTH):
            lanes.store(out, at, lanes.add(lanes.load(out, at), lanes.log(lanes.load(sums, at))))


@helper
def _sweep(
    kind: int, factors: Factors, sets: Ints, high: int, out: Floats, peaks: Floats, tops: Floats
) -> None:
    """Fold each set's terms into `out`. The kind is a constant wherever this is inlined.

    A *stretch* is one set's terms for one share of `high`; `tops` has the largest term of each.
    """
    x_high, y_high = _offsets(factors, high)
    i, j, stretch = 0, y_high, 0
    for _ in range(1 << popcount(np.uint64(high))):
        for place in range(len(sets)):
            at, low = place * WIDTH, sets[place] - high
            old, peak = lanes.load(out, at), lanes.load(peaks, at)
            if kind == _MAXIMISE:
                top = lanes.store(tops, stretch, _fold(kind, factors, low, i, j, peak))
                lanes.store(out, at, lanes.maximum(top, old))
            elif kind == _MULTIPLY or _is_near(lanes.load(tops, stretch), peak):
                lanes.store(out, at, lanes.add(_fold(kind, factors, low, i, j, peak), old))
            stretch += WIDTH
        i, j = (i - x_high) & x_high, (j - 1) & y_high


@helper
def _is_near(terms: Lanes, peaks: Lanes) -> bool:
    return lanes.any_above(lanes.subtract(terms, peaks), lanes.splat(-NEGLIGIBLE))  # type: ignore[no-any-return]


@helper
def _fold(kind: int, factors: Factors, low: int, x_start: int, y_start: int, peaks: Lanes) -> Lanes:
    """Return the sum or the largest of a stretch's terms, which are taken four at a time."""
    anchor, x, y = _anchor(factors, low), factors.x, factors.y
    x_set, y_set = _offsets(factors, low - anchor)
    xs, ys = two_least(x_set), two_least(y_set)
    x_set, y_set, x_start = x_set - xs[0] - xs[1], y_set - ys[0] - ys[1], x_start + anchor * WIDTH
    value, i, j = lanes.splat(-np.inf if kind == _MAXIMISE else 0.0), 0, y_set
    while True:
        p, q = x_start + i, y_start + j
        pairs = (
            (lanes.load(x, p), lanes.load(y, q + ys[0] + ys[1])),
            (lanes.load(x, p + xs[0]), lanes.load(y, q + ys[1])),
            (lanes.load(x, p + xs[1]), lanes.load(y, q + ys[0])),
            (lanes.load(x, p + xs[0] + xs[1]), lanes.load(y, q)),
        )
        value = _with_four(kind, value, pairs, peaks)
        if not j:
            return value
        i, j = (i - x_set) & x_set, (j - 1) & y_set


@helper
def _with_four(kind: int, value: Lanes, pairs: Any, peaks: Lanes) -> Lanes:
    if kind == _MULTIPLY:
        some = lanes.splat(0.0)
        for a, b in pairs:
            some = lanes.multiply_add(a, b, some)
        return lanes.add(some, value)
    top = lanes.splat(-np.inf)
    for a, b in pairs:
        top = lanes.maximum(lanes.add(a, b), top)
    if kind == _MAXIMISE:
        return lanes.maximum(top, value)
    if _is_near(top, peaks):
        for a, b in pairs:
            value = lanes.add(value, lanes.exp(lanes.subtract(lanes.add(a, b), peaks)))
    return value
