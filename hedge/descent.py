"""Online gradient descent's projected step, for kernels to call.

With the rate of `step_size`, convex losses whose gradients are at most L long have regret at most
2 D L sqrt(T) on a region of diameter D. It must be the diameter: with the radius, that is false.
"""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np

from hedge.compiler.jit import Floats, helper, reduction, total_of

BALL, BOX, SIMPLEX = range(3)
LARGEST = 1e50
"""The greatest size of a number in a region or a row, so that no square overflows."""


class Region(NamedTuple):
    """A closed convex set of weight vectors; `ball`, `box` and `simplex` make one."""

    kind: int
    low: float  # No coordinate is less.
    high: float  # No coordinate is greater.

    def diameter(self, n_weights: int) -> float:
        """Return the greatest distance between two points."""
        if self.kind == SIMPLEX:
            return math.sqrt(2) if n_weights > 1 else 0.0
        return (self.high - self.low) * (math.sqrt(n_weights) if self.kind == BOX else 1.0)

    def start(self, n_weights: int) -> Floats:
        """Return the point that is nearest to 0."""
        nearest = 1 / n_weights if self.kind == SIMPLEX else min(max(0.0, self.low), self.high)
        return np.full(n_weights, nearest)


def ball(radius: float = 1.0) -> Region:
    """Return the vectors that are at most `radius` long."""
    if not (isinstance(radius, Real) and 0 < float(radius) <= LARGEST):
        raise ValueError(f"radius is {radius!r}; pass a positive number, at most {LARGEST}.")
    return Region(BALL, -float(radius), float(radius))


def box(low: float = -1.0, high: float = 1.0) -> Region:
    """Return the vectors whose coordinates are all from `low` to `high`."""
    real = isinstance(low, Real) and isinstance(high, Real)
    if not (real and -LARGEST <= float(low) < float(high) <= LARGEST):
        raise ValueError(f"The box is from {low!r} to {high!r}; pass finite numbers, low first.")
    return Region(BOX, float(low), float(high))


def simplex() -> Region:
    """Return the vectors of probabilities."""
    return Region(SIMPLEX, 0.0, 1.0)


def regret_bound(diameter: float, lipschitz: float, rounds: int) -> float:
    """Return 2 D L sqrt(T)."""
    return 2 * diameter * lipschitz * math.sqrt(rounds)


@helper
def step_size(diameter: float, lipschitz: float, round_number: float) -> float:
    """Return D / (L sqrt(t)), rounds counting from 1. L may be the longest gradient so far."""
    return diameter / (lipschitz * math.sqrt(round_number)) if lipschitz > 0 else 0.0


@helper
def descend_one(box: Region, weight: float, slope: float, rate: float) -> float:
    """Return one coordinate after a step in a box; sparse gradients need touch no other."""
    return min(max(weight - rate * slope, box.low), box.high)


@helper
def project(region: Region, weights: Floats) -> None:
    """Move `weights` to the nearest point of `region`."""
    if region.kind == BALL:
        length = math.sqrt(dot(weights, weights))
        if length > region.high:
            scale = region.high / length
            for i in range(len(weights)):
                weights[i] *= scale
        return
    shift = _simplex_shift(weights) if region.kind == SIMPLEX else 0.0
    for i in range(len(weights)):
        weights[i] = descend_one(region, weights[i], shift, 1.0)


@helper
def _simplex_shift(weights: Floats) -> float:
    """Return s such that the parts of the weights above s sum to 1.

    Newton's method: the sum is convex and piecewise linear in s, so it ends at the exact answer.
    """
    shift, n_above = (total_of(weights) - 1) / len(weights), len(weights)
    while True:
        total, count = 0.0, 0
        for i in range(len(weights)):
            if weights[i] > shift:
                total, count = total + weights[i], count + 1
        if not 0 < count < n_above:
            return shift
        shift, n_above = (total - 1) / count, count


@reduction
def dot(a: Floats, b: Floats) -> float:
    """Return the inner product."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
