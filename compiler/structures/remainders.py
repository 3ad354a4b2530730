"""The exact number of spanning trees, by star-mesh elimination modulo many primes at once.

Each lane has its own prime p. Remainders are doubles from about -p/2 to p/2, so that a product of
two of them plus a third is exact.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from hedge.compiler import lanes
from hedge.compiler.budget import Meter
from hedge.compiler.jit import Floats, helper, kernel
from hedge.compiler.lanes import WIDTH, Lanes, aligned
from hedge.compiler.structures.starmesh import Plan, seek

_BITS = 27
_ROUNDER = 1.5 * 2**52  # A sum with it has no fraction.


def count_trees(plan: Plan, log_count: float, meter: Meter) -> int:
    """Return the number of spanning trees, given its logarithm roughly."""
    meter.reserve(8 * WIDTH * len(plan.high), "count of the trees")
    count, product, primes, mesh = 0, 1, _primes(), aligned(len(plan.high), WIDTH)
    parallels, slices = np.diff(plan.edges_start), plan.slices()
    while math.log(product) < log_count + 1:
        some, remainders = np.fromiter(islice(primes, WIDTH), np.int64), np.ones(WIDTH)
        mesh[:] = parallels[:, None]
        powers = (some - 2 >> np.arange(_BITS)[::-1, None] & 1).astype(np.float64).ravel()
        moduli = some.astype(np.float64), 1 / some
        for first, stop in slices:
            meter.check_time()
            _eliminate(plan, first, stop, mesh.ravel(), moduli, powers, remainders)
        for prime, remainder in zip(some.tolist(), map(int, remainders), strict=True):
            if remainder:  # Otherwise a total had no inverse.
                count += product * ((remainder - count) * pow(product, -1, prime) % prime)
                product *= prime
    return count


def _primes() -> Iterator[int]:
    """Yield the primes under 2^27, from the top."""
    divisors = np.arange(3, math.isqrt(2**_BITS) + 1, 2)
    return (
        n
        for n in range(2**_BITS - 1, 2 ** (_BITS - 1), -2)
        if pow(2, n - 1, n) == 1 and (n % divisors).all()
    )


@helper
def _reduced(a: Lanes, b: Lanes, c: Lanes, moduli: tuple[Lanes, Lanes]) -> Lanes:
    """Return the remainder of a b + c; `moduli` has the primes and their reciprocals."""
    whole, rounder = lanes.multiply_add(a, b, c), lanes.splat(_ROUNDER)
    negated = lanes.subtract(rounder, lanes.multiply_add(whole, moduli[1], rounder))
    return lanes.multiply_add(negated, moduli[0], whole)


@helper
def _inverse(value: Lanes, powers: Floats, moduli: tuple[Lanes, Lanes]) -> Lanes:
    """Return value^(p - 2); `powers` has the bits of each p - 2, the highest first."""
    zero, one = lanes.splat(0.0), lanes.splat(1.0)
    inverse, excess = one, lanes.subtract(value, one)
    for place in range(0, len(powers), WIDTH):
        factor = lanes.multiply_add(lanes.load(powers, place), excess, one)
        inverse = _reduced(_reduced(inverse, inverse, zero, moduli), factor, zero, moduli)
    return inverse


@kernel
def _eliminate(
    plan: Plan,
    first: int,
    stop: int,
    mesh: Floats,
    primes: tuple[Floats, Floats],
    powers: Floats,
    product: Floats,
) -> None:
    """Eliminate a range of vertices, and multiply `product` by their totals."""
    moduli = lanes.load(primes[0], 0), lanes.load(primes[1], 0)
    zero, unit = lanes.splat(0.0), lanes.splat(1.0)
    for vertex in range(first, stop):
        total, end = zero, plan.start[vertex + 1]
        for one in range(plan.start[vertex], end):
            total = lanes.add(total, lanes.load(mesh, one * WIDTH))
        total = _reduced(total, unit, zero, moduli)
        lanes.store(product, 0, _reduced(lanes.load(product, 0), total, zero, moduli))
        inverse = _inverse(total, powers, moduli)
        for one in range(plan.start[vertex], end):
            slot = plan.start[plan.high[one]]
            share = _reduced(lanes.load(mesh, one * WIDTH), inverse, zero, moduli)
            for other in range(one + 1, end):
                slot = seek(plan, slot, plan.high[np.uint64(other)])
                old, weight = lanes.load(mesh, slot * WIDTH), lanes.load(mesh, other * WIDTH)
                lanes.store(mesh, slot * WIDTH, _reduced(share, weight, old, moduli))
