"""Chordal graphs, by recurrences over sets of vertices."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.diagrams.layers import Layers
from hedge.compiler.jit import Floats, Indices, Ints
from hedge.compiler.structures.blocks import Blocks
from hedge.compiler.structures.charts import Chart, Product
from hedge.compiler.structures.cliques import Cliques
from hedge.compiler.structures.grammar import Grammar
from hedge.compiler.structures.rings import Ring
from hedge.compiler.structures.separators import Separators


def recurrence_for(max_clique: int) -> type[Blocks | Separators]:
    """Return the cheapest recurrence for cliques up to a size."""
    return Blocks if max_clique <= 3 else Separators


class Chordal(Grammar):
    """The chordal graphs that are made of `cliques`; if `maximal`, the k-trees among them.

    Parameters
    ----------
    pieces
        The vertices of each biconnected component of the cliques' graph; for k-trees, all of them.
    """

    def __init__(
        self,
        cliques: Cliques,
        pieces: Sequence[Ints],
        maximal: bool,
        diagram: Callable[[Meter], Layers],
        meter: Meter,
    ) -> None:
        rules, self._n_edges, self._maximal = _hangings(cliques), len(cliques.of_size(2)), maximal
        self.n_roots = (2 * cliques.n_vertices - 3) * (maximal and cliques.most == 3)
        self._inside, self._pieces = list[Ints](), list[Blocks | Separators]()
        for vertices in pieces:
            place = np.full(cliques.n_vertices + 1, -2)
            place[vertices], place[-1] = np.arange(len(vertices)), -1
            self._inside.append(np.flatnonzero((place[rules[:, :2]] >= 0).all(axis=1)))
            own = place[rules[self._inside[-1]]]
            self._pieces.append(recurrence_for(cliques.most)(len(vertices), own, maximal))
        self._bytes = (2 * len(rules) << rules.shape[1]) + sum(p.n_bytes for p in self._pieces)
        meter.reserve(self._bytes, "recurrence over subsets")
        super().__init__(rules, cliques.added_by(rules), len(cliques) - cliques.n_vertices, diagram)
        self._count = 1
        for piece, inside in zip(self._pieces, self._inside, strict=True):
            if np.count_nonzero(inside < self._n_edges) == math.comb(piece.d, 2):
                self._count *= (_n_trees if maximal else _n_graphs)(piece.d, cliques.most - 1)
            else:
                self._count *= piece.count(meter)

    @property
    def costs(self) -> tuple[float, float]:
        weighing, drawing = map(sum, zip(*(piece.costs for piece in self._pieces), strict=True))
        return weighing, drawing

    def count(self) -> int:
        return self._count

    def additions(self, vector: Indices, log_weights: Floats) -> list[int]:
        absent = (np.isfinite(log_weights) & (vector == 0))[: self._n_edges]
        return [] if self._maximal else np.flatnonzero(absent).tolist()

    def chart(self, ring: Ring, rule_logs: Floats, meter: Meter) -> Chart:
        meter.reserve(self._bytes, "recurrence over subsets")
        pairs = zip(self._pieces, self._inside, strict=True)
        charts = [piece.chart(ring, rule_logs[rules], meter) for piece, rules in pairs]
        return charts[0] if len(charts) == 1 else Product(charts, self._inside)


def _hangings(cliques: Cliques) -> Ints:
    """Return a rule for each edge, and one for each member of each larger clique."""
    rows = np.where(cliques.members < cliques.n_vertices, cliques.members, -1)
    edges, larger = rows[cliques.start[2] : cliques.start[3]], rows[cliques.start[3] :]
    places = range(rows.shape[1])
    turns = [[first, *(place for place in places if place != first)] for first in places]
    rules = np.concatenate([edges[:, turns[1]], *larger[:, turns].swapaxes(0, 1)])
    return rules[rules[:, 0] >= 0]


def _n_trees(d: int, k: int) -> int:
    """Return the number of k-trees on d vertices."""
    return math.comb(d, k) * int((k * (d - k) + 1) ** (d - k - 2)) if d > k + 1 else 1


def _n_graphs(d: int, k: int) -> int:
    """Return the number of chordal graphs on d vertices with cliques of at most k + 1.

    The sums are those of `separators`, by the sizes of their sets. Whole numbers may be
    subtracted, so H sums over every clique of full vertices: their signs add up to 1.
    """

    @cache
    def h(n: int, b: int) -> int:
        sizes = range(1, min(b, k + 1 - n) + 1)
        return -sum((-1 if q % 2 else 1) * math.comb(b, q) * p(n, q, b - q) for q in sizes)

    @cache
    def component(n: int, q: int, b: int) -> int:
        if not q:
            return h(0, b)
        return sum((math.comb(n + q, m) - math.comb(n, m)) * h(m, b) for m in range(1, n + q + 1))

    @cache
    def p(n: int, q: int, s: int) -> int:
        terms = (
            math.comb(s - 1, b) * component(n, q, b + 1) * p(n, q, s - 1 - b) for b in range(s)
        )
        return sum(terms) if s else 1

    return p(0, 0, d)
