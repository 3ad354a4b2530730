"""The matrix-tree sum by star-mesh elimination, which needs no subtraction.

Eliminating a vertex whose edges weigh w_i, W in all, divides the sum over spanning trees by W and
adds w_i w_j / W to the edge between each two of its neighbours. Undoing the steps gives each
edge's probability, or an exact draw.
"""

import heapq
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.jit import (
    SLICE,
    Floats,
    Indices,
    Ints,
    Source,
    helper,
    kernel,
    log_add,
    subroutine,
    uniform,
)

_SLOT_BYTES = 200  # While the plan is made, from Python's sets.


class Plan(NamedTuple):
    """An order of elimination, by which vertices are numbered, and the edges that it meets.

    A *slot* joins a vertex to a later one. Vertex v has the slots start[v] up to start[v + 1],
    sorted by their later end. The last vertex is not eliminated.
    """

    start: Ints
    low: Ints  # Each slot's earlier end.
    high: Ints  # Each slot's later end.
    arriving: Ints  # The slots, sorted by their later end.
    arriving_start: Ints
    edges: Ints  # The graph's edges but for loops, sorted by slot.
    edges_start: Ints

    @classmethod
    def of(cls, n_vertices: int, ends: Ints, meter: Meter) -> "Plan":
        """Return the plan for a graph with an edge for each row of `ends`."""
        order, stars = zip(*_least_degree_first(n_vertices, ends, meter), strict=True)
        place, vertices = np.argsort(order), np.arange(n_vertices + 1)
        low = np.repeat(vertices[:-1], list(map(len, stars)))
        keys = np.sort(low * n_vertices + place[[other for star in stars for other in star]])
        high, proper = keys % n_vertices, np.flatnonzero(ends[:, 0] != ends[:, 1])
        slots = keys.searchsorted(np.sort(place[ends[proper]], axis=1) @ [n_vertices, 1])
        return cls(
            low.searchsorted(vertices),
            low,
            high,
            np.argsort(high, kind="stable"),
            np.sort(high).searchsorted(vertices),
            proper[np.argsort(slots, kind="stable")],
            np.sort(slots).searchsorted(np.arange(len(keys) + 1)),
        )

    def slices(self) -> list[tuple[int, int]]:
        """Return the vertices to eliminate, as ranges that are each a short while's work."""
        work = np.cumsum(10 * np.diff(self.start)[:-1] ** 2) // SLICE
        return list(pairwise([0, *np.flatnonzero(np.diff(work)).tolist(), len(work)]))


def _least_degree_first(
    n_vertices: int, ends: Ints, meter: Meter
) -> Iterator[tuple[int, set[int]]]:
    """Yield each vertex with the neighbours that it has when it is eliminated."""
    around: dict[int, set[int]] = {vertex: set() for vertex in range(n_vertices)}
    for u, v in ends[ends[:, 0] != ends[:, 1]].tolist():
        around[u].add(v)
        around[v].add(u)
    queue, n_slots = sorted((len(star), vertex) for vertex, star in around.items()), 0
    while queue:
        degree, vertex = heapq.heappop(queue)
        if vertex not in around or degree != len(around[vertex]):
            continue
        star, n_slots = around.pop(vertex), n_slots + degree
        meter.check_time()
        meter.reserve(_SLOT_BYTES * (n_slots + degree * degree // 2), "elimination of the graph")
        for other in star:
            if len(around[other]) < len(around):  # Otherwise it has every neighbour already.
                around[other] |= star
            around[other] -= {vertex, other}
            heapq.heappush(queue, (len(around[other]), other))
        yield vertex, star


@helper
def seek(plan: Plan, slot: int, high: int) -> int:
    """Return the first slot from `slot` on that ends at `high`."""
    while plan.high[np.uint64(slot)] != high:
        slot += 1
    return slot


@kernel
def eliminate(plan: Plan, first: int, stop: int, mesh: Floats, totals: Floats) -> None:
    """Eliminate a range of vertices: `mesh` has the slots' log weights, and `totals` gets ln W."""
    for vertex in range(first, stop):
        total, end = -np.inf, plan.start[vertex + 1]
        for one in range(plan.start[vertex], end):
            total = log_add(total, mesh[one])
        totals[vertex] = total
        for one in range(plan.start[vertex], end):
            slot = plan.start[plan.high[one]]
            for other in range(one + 1, end):
                slot = seek(plan, slot, plan.high[other])
                mesh[slot] = log_add(mesh[slot], mesh[one] - total + mesh[other])


@kernel
def restore(plan: Plan, first: int, stop: int, mesh: Floats, totals: Floats, out: Floats) -> None:
    """Undo a range of eliminations, adding the probabilities of their slots to `out`."""
    for vertex in range(stop - 1, first - 1, -1):
        bypasses, end = 0.0, plan.start[vertex + 1]
        for one in range(plan.start[vertex], end):
            slot = plan.start[plan.high[one]]
            for other in range(one + 1, end):
                slot = seek(plan, slot, plan.high[other])
                if out[slot] > 0:
                    used = out[slot] * np.exp(mesh[one] - totals[vertex] + mesh[other] - mesh[slot])
                    out[one] += used
                    out[other] += used
                    bypasses += used
        # A slot's probability is at least its share of W, so few digits can cancel here.
        for one in range(plan.start[vertex], end):
            out[one] += (1 - bypasses) * np.exp(mesh[one] - totals[vertex])


@subroutine
def _origin(plan: Plan, slot: int, logs: tuple[Floats, Floats, Floats], source: Source) -> int:
    """Draw what a slot stands for: an edge, or ~v for the way through the eliminated vertex v."""
    weights, mesh, totals = logs
    position, origin = uniform(source), 0
    for edge in plan.edges[plan.edges_start[slot] : plan.edges_start[slot + 1]]:
        share = np.exp(weights[edge] - mesh[slot])
        if share > 0 and position >= 0:
            position, origin = position - share, edge
    low = plan.low[slot]
    for one in plan.arriving[plan.arriving_start[low] : plan.arriving_start[low + 1]]:
        if position < 0:
            break
        vertex, other = plan.low[one], one
        while other + 1 < plan.start[vertex + 1] and plan.high[other] < plan.high[slot]:
            other += 1
        share = np.exp(mesh[one] - totals[vertex] + mesh[other] - mesh[slot])
        if plan.high[other] == plan.high[slot] and share > 0:
            position, origin = position - share, ~vertex
    return origin


class Forest(NamedTuple):
    """Room for a draw: a tree on the vertices that have returned, rooted at the latest."""

    parent: Ints
    origin: Ints  # Of the edge to the parent, as `_origin` gives it.
    root: Ints  # Of its part, when the ways through the vertex `asked` were cut.
    asked: Ints
    pick: Ints  # For a part's root: the slot that is drawn so far, and its rivals' log weight.
    mass: Floats

    @classmethod
    def of(cls, n_vertices: int) -> "Forest":
        """Return room for so many vertices."""
        parent, origin, root, asked, pick = np.zeros((5, n_vertices), np.int64)
        return cls(parent, origin, root, asked, pick, np.zeros(n_vertices))


@helper
def _part(forest: Forest, start: int, vertex: int) -> int:
    """Return the root of `start`'s part, once the ways through `vertex` are cut."""
    top = start
    while forest.asked[top] != vertex and forest.origin[top] != ~vertex:
        top = forest.parent[top]
    if forest.asked[top] != vertex:
        forest.asked[top], forest.root[top], forest.mass[top] = vertex, top, -np.inf
    while start != top:
        forest.asked[start], forest.root[start] = vertex, forest.root[top]
        start = forest.parent[start]
    return forest.root[top]  # type: ignore[no-any-return]


@helper
def _attach(forest: Forest, end: int, vertex: int, origin: int) -> None:
    """Hang a part on `vertex` by its vertex `end`, and reverse the path from there to its root."""
    parent, root = vertex, forest.root[end]
    while parent != root:
        following, label = forest.parent[end], forest.origin[end]
        forest.parent[end], forest.origin[end] = parent, origin
        parent, origin, end = end, label, following


@kernel
def draw_trees(
    plan: Plan, logs: tuple[Floats, Floats, Floats], forest: Forest, out: Indices, source: Source
) -> None:
    """Draw trees into zeroed rows: each vertex returns with one edge to each part that is left."""
    mesh, n_vertices = logs[1], len(forest.parent)
    for row in range(len(out)):
        for vertex in range(n_vertices - 1, -1, -1):
            star = range(plan.start[vertex], plan.start[vertex + 1])
            for slot in star:
                part = _part(forest, plan.high[slot], vertex)
                mass = forest.mass[part] = log_add(forest.mass[part], mesh[slot])
                if mesh[slot] == mass or uniform(source) < np.exp(mesh[slot] - mass):
                    forest.pick[part] = slot
            for slot in star:
                if forest.pick[forest.root[plan.high[slot]]] == slot:
                    _attach(forest, plan.high[slot], vertex, _origin(plan, slot, logs, source))
            # The new root counts as cut off when the next vertex returns.
            forest.origin[vertex], forest.asked[vertex] = ~(vertex - 1), vertex
        for vertex in range(1, n_vertices):
            out[row, forest.origin[vertex]] = 1
