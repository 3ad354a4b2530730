"""The spanning trees of a multigraph, as a family."""

import math
from functools import cached_property

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.diagrams.layers import Layers
from hedge.compiler.jit import SLICE, Floats, Indices, Ints, Source, kernel
from hedge.compiler.space import Space
from hedge.compiler.structures import starmesh
from hedge.compiler.structures.linear import LinearFamily, Tally
from hedge.compiler.structures.remainders import count_trees
from hedge.compiler.structures.starmesh import Plan
from hedge.compiler.unionfind import leader

# Edges further apart in log weight never compete for a place, to the precision of doubles.
_GAP = 800.0


class Trees(LinearFamily):
    """The spanning trees of the graph with an edge for each row of `ends`.

    Parameters
    ----------
    space
        With a variable for each edge; only diagrams need it.
    """

    def __init__(
        self, n_vertices: int, ends: Ints, meter: Meter, space: Space | None = None
    ) -> None:
        self.n_vertices, self.ends, self._space = n_vertices, ends, space
        self.plan = Plan.of(n_vertices, ends, meter)
        self.slices = self.plan.slices()
        self._count = self._counted(meter)

    @cached_property
    def costs(self) -> tuple[float, float]:
        degrees = np.diff(self.plan.start)
        draw = 10.0 * self.n_vertices**1.5 + 60.0 * int(degrees.sum()) + 100
        return 10.0 * int(degrees @ degrees) + 100.0 * len(self.ends), draw

    def count(self) -> int:
        return self._count

    def _counted(self, meter: Meter) -> int:
        n, parallels = self.n_vertices, np.diff(self.plan.edges_start)
        if len(parallels) == math.comb(n, 2) and (parallels == 1).all():
            return int(n ** max(n - 2, 0))  # Cayley's formula.
        tally = self.tally(np.zeros(len(self.ends)), meter)
        return 0 if tally is None else count_trees(self.plan, tally.log_total, meter)

    def count_within(self, space: Space, meter: Meter) -> int:
        leaders, demanded = np.arange(self.n_vertices), np.flatnonzero(~space.allowed[::2])
        _join(self.ends, demanded, leaders, np.zeros(len(self.ends), np.uint32))
        parts, merged = np.unique(leaders, return_inverse=True)
        return Trees(len(parts), merged[self.ends[space.allowed[1::2]]], meter).count()

    def heaviest(self, log_weights: Floats, meter: Meter) -> Indices | None:
        return self._kruskal(log_weights, _falling(log_weights))

    def _kruskal(self, log_weights: Floats, order: Ints) -> Indices | None:
        tree = np.zeros(len(self.ends), np.uint32)
        size = _join(self.ends, order, np.arange(self.n_vertices), tree)
        return tree if size == self.n_vertices - 1 and tree[log_weights == np.inf].all() else None

    def tally(self, log_weights: Floats, meter: Meter) -> Tally | None:
        order = _falling(log_weights)
        best = self._kruskal(log_weights, order)
        if best is None:
            return None
        # Narrowing the wide gaps keeps the distribution, and the logs' precision.
        falling, near = np.minimum(log_weights[order], 1e300), np.full(len(best), -np.inf)
        near[order] = -np.cumsum(np.minimum(-np.diff(falling, prepend=falling[:1]), _GAP))
        log_best = float(log_weights[(best == 1) & (log_weights < np.inf)].sum())
        return _Elimination(self, near, best, log_best, meter)

    def layers(self, meter: Meter) -> Layers:
        """A state gives the component of each vertex that still has edges to come."""
        space, ends = self._space, self.ends.tolist()
        assert space is not None
        last = {vertex: edge for edge in space.order.tolist() for vertex in ends[edge]}
        final = int(space.order[-1])

        def step(state: _Frontier, literal: int) -> tuple[_Frontier | None, float]:
            (edge, chosen), parts = divmod(literal, 2), dict(state)
            one, other = (parts.setdefault(vertex, vertex) for vertex in ends[edge])
            if not self._count or (chosen and one == other):
                return None, 0.0
            parts = {v: one if chosen and part == other else part for v, part in parts.items()}
            names: dict[int, int] = {}
            going_on = sorted(vertex for vertex in parts if last[vertex] != edge)
            after = tuple((v, names.setdefault(parts[v], v)) for v in going_on)
            closed = len(set(parts.values())) - len(names)
            return (after if closed == (edge == final) else None), 0.0

        start: _Frontier = ()
        return Layers.unfold(space, start, step, meter).merged(meter)


_Frontier = tuple[tuple[int, int], ...]


class _Elimination(Tally):
    """The trees under `log_weights`, scaled so that the tree `best` weighs exp(`log_best`)."""

    def __init__(
        self, trees: Trees, log_weights: Floats, best: Indices, log_best: float, meter: Meter
    ) -> None:
        plan, self._trees, self._log_weights, self._best = trees.plan, trees, log_weights, best
        self._slots = np.repeat(np.arange(len(plan.high)), np.diff(plan.edges_start))
        self._mesh, self._totals = np.full(len(plan.high), -np.inf), np.zeros(trees.n_vertices)
        np.logaddexp.at(self._mesh, self._slots, log_weights[plan.edges])
        for first, stop in trees.slices:
            meter.check_time()
            starmesh.eliminate(plan, first, stop, self._mesh, self._totals)
        self._surprise = math.fsum([*self._totals.tolist(), *(-log_weights[best == 1]).tolist()])
        self.log_total = log_best + self._surprise

    def chances(self, meter: Meter) -> Floats:
        plan, used = self._trees.plan, np.zeros(len(self._mesh))
        for first, stop in reversed(self._trees.slices):
            meter.check_time()
            starmesh.restore(plan, first, stop, self._mesh, self._totals, used)
        live = self._log_weights[plan.edges] > -np.inf
        edges, slots, chances = plan.edges[live], self._slots[live], np.zeros(len(self._best))
        chances[edges] = used[slots] * np.exp(self._log_weights[edges] - self._mesh[slots])
        return chances

    def entropy(self, meter: Meter) -> float:
        live = self._log_weights > -np.inf
        excess = (self.chances(meter) - self._best)[live]
        return self._surprise - float(excess @ self._log_weights[live])

    def draw(self, out: Indices, source: Source, meter: Meter) -> None:
        trees, logs = self._trees, (self._log_weights, self._mesh, self._totals)
        forest = starmesh.Forest.of(trees.n_vertices)
        out[:], batch = 0, int(1 + SLICE / trees.costs[1])
        for row in range(0, len(out), batch):
            meter.check_time()
            starmesh.draw_trees(trees.plan, logs, forest, out[row : row + batch], source)


def _falling(log_weights: Floats) -> Ints:
    """Return the edges that are not barred, heaviest first."""
    return np.argsort(-log_weights, kind="stable")[: np.count_nonzero(log_weights > -np.inf)]


@kernel
def _join(ends: Ints, order: Ints, leaders: Ints, taken: Indices) -> int:
    """Take each edge of `order` that closes no cycle; return how many, and the final leaders."""
    size = 0
    for edge in order:
        one, other = leader(leaders, ends[edge, 0]), leader(leaders, ends[edge, 1])
        if one != other:
            leaders[one], taken[edge] = other, 1
            size += 1
    for vertex in range(len(leaders)):
        leaders[vertex] = leader(leaders, vertex)
    return size
