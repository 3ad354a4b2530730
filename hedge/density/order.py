"""An order of the columns whose polygon has a good triangulation."""

from itertools import permutations
from typing import Any

import numpy as np

from hedge.checks import checked_budget
from hedge.classes.clique_sets import graph_of
from hedge.classes.features import Features, FeatureSpec
from hedge.classes.triangulated import MAX_CORNERS
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.jit import SLICE, Floats, Ints, Source, helper, kernel, subroutine, uniform
from hedge.compiler.space import whole_number
from hedge.compiler.structures.cliques import Cliques
from hedge.compiler.structures.trees import Trees
from hedge.density.columns import Columns, n_cells
from hedge.density.counts import Counts

_TERMS = 3e9  # That the search spends by default.
_PARTNERS = 8  # The columns that a move may bring next to one.
_HEAT = 0.03  # At first, as a share of the mean term of a column's strongest edge.


def polygon_order(
    X: Any,
    features: FeatureSpec | None = None,
    *,
    n_rows: int = 5000,
    moves: int | None = None,
    seed: Any = 0,
    budget: Budget | None = None,
) -> list[int]:
    """Return an order of the columns for `PolygonTriangulations`, from the first `n_rows` of `X`.

    It starts depth-first in a Chow-Liu tree, so that some triangulation holds that tree. Simulated
    annealing then moves and reverses stretches of it, and scores each order by its best
    triangulation.

    Parameters
    ----------
    features
        As for `DensityHedge`.
    moves
        How many to try, at O(d^3) each; by default, up to a few seconds' worth.
    """
    import networkx as nx

    columns = Columns(Features.of(n_cells(X) if features is None else features))
    d, meter = len(columns), Meter(checked_budget(budget))
    if not 2 <= d <= MAX_CORNERS:
        raise ValueError(f"There are {d} columns; a polygon has from 2 to {MAX_CORNERS} corners.")
    codes = columns.codes(X)[: whole_number("n_rows", n_rows, 1)]
    usual = int(min(6 * _TERMS / d**3, 50 * d * d))
    n_moves = usual if moves is None else whole_number("moves", moves)
    meter.reserve(50 * d**3, "table of triangles")
    cliques = Cliques(~np.eye(d, dtype=np.bool_), 3 if n_moves else 2)
    pairs, triples = cliques.of_size(2).copy(), cliques.of_size(3)
    counts = Counts(Trees(d, pairs, meter), cliques, columns, {}, meter)
    counts.cells.add(counts.counts, codes, 1, meter)
    terms = counts.scores()[0]
    tree = counts.heaviest(terms[: len(pairs)], meter)
    order = np.array(list(nx.dfs_preorder_nodes(graph_of(d, pairs[tree == 1].tolist()), 0)))
    if n_moves and d > 3:
        gains = (
            _symmetric(pairs, terms[: len(pairs)], d),
            _symmetric(triples, terms[len(pairs) :], d),
        )
        order = _annealed(order, *gains, n_moves, np.random.default_rng(seed), meter)
    return list(map(int, order))


def _symmetric(cliques: Ints, terms: Floats, d: int) -> Floats:
    table = np.zeros((d,) * cliques.shape[1])
    for axes in permutations(cliques.T):
        table[axes] = terms
    return table


def _annealed(
    order: Ints,
    edges: Floats,
    triangles: Floats,
    n_moves: int,
    rng: np.random.Generator,
    meter: Meter,
) -> Ints:
    d = len(order)
    partners = np.argsort(np.diag(np.full(d, np.inf)) - edges, axis=1)[:, : min(_PARTNERS, d - 1)]
    orders, scores, arcs = np.stack([order] * 4), np.full(2, -np.inf), np.zeros((d, d))
    heats = _HEAT * np.abs(edges.max(axis=1)).mean() * np.linspace(1, 0, n_moves)
    for some in np.array_split(heats, 1 + n_moves * d**3 // (6 * SLICE)):
        meter.check_time()
        _anneal(edges, triangles, partners.copy(), some, orders, scores, arcs, Source.of(rng))
    best: Ints = orders[0]
    return best


@subroutine
def _score(edges: Floats, triangles: Floats, order: Ints, arcs: Floats) -> float:
    """Return the sum of the terms in the best triangulation."""
    for low in range(len(order) - 2, -1, -1):
        for high in range(low + 1, len(order)):
            thirds, top = triangles[order[low], order[high]], -np.inf if high > low + 1 else 0.0
            for corner in range(np.uint64(low + 1), np.uint64(high)):
                term = thirds[np.uint64(order[corner])] + arcs[low, corner] + arcs[high, corner]
                top = term if term > top else top
            arcs[low, high] = arcs[high, low] = top + edges[order[low], order[high]]
    return arcs[0, -1]  # type: ignore[no-any-return]


@helper
def _propose(partners: Ints, order: Ints, turned: Ints, out: Ints, source: Source) -> None:
    """Bring a stretch that starts at one of a column's partners next to that column."""
    d = len(order)
    first, way, meet = int(uniform(source) * d), 1 if uniform(source) < 0.5 else -1, 1
    partner = partners[order[first], int(uniform(source) * partners.shape[1])]
    for place in range(d):
        turned[place] = out[place] = order[(first + way * place) % d]
        meet = place if turned[place] == partner else meet
    length, backward = int(d ** uniform(source)), uniform(source) < 0.5
    length = min(length, meet if backward else d - meet)
    for place in range(length):
        out[1 + place] = turned[meet - place if backward else meet + place]
    for place in range(1, meet - length + 1 if backward else meet):
        out[length + place] = turned[place]


@kernel
def _anneal(
    edges: Floats,
    triangles: Floats,
    partners: Ints,
    heats: Floats,
    orders: Ints,
    scores: Floats,
    arcs: Floats,
    source: Source,
) -> None:
    """Try a move at each heat. The best order and score are in row 0, and today's in row 1."""
    if scores[0] == -np.inf:
        scores[0] = scores[1] = _score(edges, triangles, orders[0], arcs)
    for heat in heats:
        _propose(partners, orders[1], orders[2], orders[3], source)
        score = _score(edges, triangles, orders[3], arcs)
        for row, slack in enumerate((0.0, heat * np.log(1 - uniform(source)))):
            if score > scores[row] + slack:
                scores[row] = score
                for place in range(len(arcs)):
                    orders[row, place] = orders[3, place]
