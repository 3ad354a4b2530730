"""The steps that fill the tables of `fans`, whose docstring describes their layout."""

import math
from typing import Any, NamedTuple

import numpy as np

from hedge.compiler import lanes
from hedge.compiler.jit import (
    Flags,
    Floats,
    Ints,
    bits_of,
    helper,
    kernel,
    lowest_bit,
    popcount,
    subroutine,
)
from hedge.compiler.lanes import WIDTH, Lanes, aligned
from hedge.compiler.structures.convolutions import NO_HOLE, Factors, convolve, scratch_for
from hedge.compiler.structures.rings import Ring, add_product, times, total


class Room(NamedTuple):
    """What one thread works with."""

    live: Ints  # At [step, set], the lanes that can matter, as bits. The threads share it.
    wanted: Ints  # For each set of a task, the lanes to convolve.
    picked: Ints  # The sets that one block wants.
    results: Floats  # Their convolutions.
    sums: Floats  # For each set of a task, those of all blocks.
    turned: Floats
    scratch: Floats

    @classmethod
    def of(cls, d: int, width: int, live: Ints) -> "Room":
        """Return room for all the sets of any one size."""
        n = math.comb(d - 2, d // 2 - 1)
        wanted, picked = np.empty((2, n), np.int64)
        results, sums = aligned(n * WIDTH), aligned(n * width)
        return cls(live, wanted, picked, results, sums, np.zeros(width), scratch_for(d - 2))


class Flows(NamedTuple):
    """Probabilities at [step, w, lane], or none if the tables being filled are the inside ones."""

    found: Floats
    log_total: float
    fans: Floats


@helper
def _turned(vertices: Any, origin: int, d: int) -> Any:
    """Return a set as it is seen from the vertex `origin`."""
    return (vertices >> origin | vertices << d - origin) & (1 << d) - 1


@helper
def _squeezed(vertices: Any, step: int) -> Any:
    """Return a set's index in the tables of a step."""
    return (vertices & (1 << step) - 1) >> 1 | vertices >> step + 1 << step - 1


@helper
def _widened(index: int, step: int) -> int:
    """Return the set that has an index in the tables of a step."""
    return (index & (1 << step - 1) - 1) << 1 | index >> step - 1 << step + 1


def index_of(sets: Any, u: int, step: int, d: int) -> Any:
    """Return the index of a set, or of an array of them, on the edge from u to u + step."""
    return _squeezed.py_func(_turned.py_func(sets, u, d), step)  # type: ignore[attr-defined]


@kernel
def find_spanned(partners: Ints, spanned: Flags) -> None:
    """Flag the sets that may have a 2-tree; w can hang on u and any of partners[w, u]."""
    for vertices in range(len(spanned)):
        spanned[vertices] = popcount(np.uint64(vertices)) == 2
        for w in range(len(partners)):
            rest = vertices ^ 1 << w
            if rest < vertices and spanned[rest] and not spanned[vertices]:
                for u in range(len(partners)):
                    if rest >> u & 1 and partners[w, u] & rest:
                        spanned[vertices] = True


@kernel
def begin(
    ring: Ring, step: int, sets: Ints, room: Room, spanned: Flags, flip: int, out: Floats
) -> None:
    """Clear some entries, and find the lanes in which their sets, or `flip` less them, span."""
    d = lowest_bit(np.uint64(len(spanned)))
    for index in sets:
        vertices, live = _widened(index ^ flip, step) | 1 << step | 1, 0
        for u in range(d):
            live |= spanned[_turned(vertices, d - u, d)] << u
        room.live[step, index] = live
        for block in range(out.shape[1]):
            lanes.store(out[step, block], index * WIDTH, lanes.splat(ring.zero))


@subroutine
def _convolve_wanted(
    ring: Ring, x: Floats, y: Floats, holes: tuple[int, int], anchored: bool, sets: Ints, room: Room
) -> None:
    """Fill in the room's sums from the tables of two steps, a block of lanes at a time."""
    for block in range(len(x)):
        n_picked, mask = 0, (1 << WIDTH) - 1 << block * WIDTH
        for place in range(len(sets)):
            room.picked[n_picked] = sets[place]
            n_picked += room.wanted[place] & mask != 0
        factors = Factors(x[block], y[block], holes, anchored)
        convolve(ring, factors, room.picked[:n_picked], room.results, room.scratch)
        n_picked = 0
        for place in range(len(sets)):
            sums = lanes.splat(ring.zero)
            if room.wanted[place] & mask:
                sums, n_picked = lanes.load(room.results, n_picked * WIDTH), n_picked + 1
            lanes.store(room.sums, (place * len(x) + block) * WIDTH, sums)


@helper
def _with_tip(rest: int, hole: int, w: int, step: int, d: int) -> int:
    """Return the index on the edge uv of w and a set, which is numbered from w without u and v."""
    vertices = _widened(rest + (rest & -hole), d - w) | 1
    return _squeezed(_turned(vertices, d - w, d), step)  # type: ignore[no-any-return]


@kernel
def hang(
    ring: Ring,
    corners: Ints,
    rests: Ints,
    room: Room,
    pair: tuple[Floats, Floats],
    weights: Floats,
    out: Floats,
    flows: Flows,
) -> None:
    """For each row (w, step), add to out(uv, w + rest) weights[step, w] times pair(wu, wv).

    The pair of tables is convolved on each of `rests`.
    """
    d, width, turned = len(pair[0]), len(room.turned), room.turned
    for corner in range(len(corners)):
        w, step, usable = corners[corner, 0], corners[corner, 1], 0
        to_u, to_v = d - w, (step - w) % d
        holes = _squeezed(1 << to_v, to_u), _squeezed(1 << to_u, to_v)
        for u in range(d):
            usable |= (bits_of(weights[step, w, u]) != bits_of(ring.zero)) << u
        if not usable:
            continue
        for place, rest in enumerate(rests):
            live = room.live[step, _with_tip(rest, holes[0], w, step, d)]
            room.wanted[place] = _turned(live & usable, to_u, d)
        _convolve_wanted(ring, pair[0][to_u], pair[1][to_v], holes, False, rests, room)
        for place, rest in enumerate(rests):
            if not room.wanted[place]:
                continue
            index = _with_tip(rest, holes[0], w, step, d)
            for u in range(d):
                turned[u] = room.sums[place * width + (u + w if u + w < d else u + w - d)]
            for block in range(width // WIDTH):
                row, first = out[step, block], block * WIDTH
                sums, weight = lanes.load(turned, first), lanes.load(weights[step, w], first)
                before = lanes.load(row, index * WIDTH)
                lanes.store(row, index * WIDTH, add_product(ring, before, sums, weight))
                if len(flows.found):
                    _add_flow(flows, step, w, block, index, lanes.add(sums, weight))


@helper
def _add_flow(flows: Flows, step: int, w: int, block: int, index: int, outside: Lanes) -> None:
    """Add the probability of an outside together with the fan on all the other vertices."""
    fans, found = flows.fans[step, block], flows.found[step, w]
    inside = lanes.load(fans, len(fans) - (index + 1) * WIDTH)
    chance = lanes.exp(lanes.subtract(lanes.add(outside, inside), lanes.splat(flows.log_total)))
    lanes.store(found, block * WIDTH, lanes.add(lanes.load(found, block * WIDTH), chance))


@kernel
def combine(
    ring: Ring,
    step: int,
    sets: Ints,
    room: Room,
    pair: tuple[Floats, Floats],
    anchored: bool,
    out: Floats,
) -> None:
    """Convolve two tables on the same edge, and write that for both of its directions."""
    d, width = len(out), len(room.turned)
    for place, index in enumerate(sets):
        room.wanted[place] = room.live[step, index]
    _convolve_wanted(ring, pair[0][step], pair[1][step], (NO_HOLE, NO_HOLE), anchored, sets, room)
    for place, index in enumerate(sets):
        sums = room.sums[place * width :]
        for block in range(width // WIDTH):
            lanes.store(out[step, block], index * WIDTH, lanes.load(sums, block * WIDTH))
        mirrored = _squeezed(_turned(_widened(index, step), step, d), d - step) * WIDTH
        for v in range(width if 2 * step < d else 0):
            value = sums[v - step if v >= step else v - step + d] if v < d else ring.zero
            out[d - step, v // WIDTH, mirrored + v % WIDTH] = value


@kernel
def as_root(
    step: int, sets: Ints, room: Room, roots: Floats, outside: Floats, out: Floats, flows: Flows
) -> None:
    """Start the fans' outsides with their use as a whole 2-tree; the flows go to w = 0."""
    d, turned = len(flows.fans), room.turned
    for index in sets:
        for u in range(len(turned)):
            around = outside[_turned(_widened(index, step), d - u, d)] if u < d else 0.0
            turned[u] = roots[step, u] + around
        for block in range(out.shape[1]):
            term = lanes.store(out[step, block], index * WIDTH, lanes.load(turned, block * WIDTH))
            _add_flow(flows, step, 0, block, index, term)


@kernel
def sum_roots(
    ring: Ring, fans: Floats, roots: Floats, spanned: Flags, sets: Ints, terms: Floats, out: Floats
) -> None:
    """Set out[S] to the weight of the 2-trees on S, once for each root edge."""
    d = len(fans)
    for vertices in sets:
        size = 0
        for u in range(d if spanned[vertices] else 0):
            later = vertices >> u + 1 << 1 if vertices >> u & 1 else 0
            seen = _turned(vertices, u, d)
            while later:
                step, later = lowest_bit(np.uint64(later)), later & later - 1
                fan = fans[step, u // WIDTH, _squeezed(seen, step) * WIDTH + u % WIDTH]
                terms[size] = times(ring, roots[u, u + step], fan)
                size += 1
        out[vertices] = total(ring, terms, size)
