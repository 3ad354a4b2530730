"""Triangulated graphs: counting against Graphillion, passes, rounds and held-out likelihoods."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from hedge.benchmarks.case import Case, Contenders, Result, Settings
from hedge.classes import PolygonTriangulations, SpanningTrees, TriangulatedGraphs
from hedge.classes.features import Codes, Features
from hedge.density import DensityHedge, polygon_order
from hedge.tables import read_table

_SETS = ("nltcs", "plants", "jester", "baudio")
_ROUNDS = 200


def cases(settings: Settings) -> Iterator[Case]:
    """Yield the suite's cases."""
    for d in (6,) if settings.quick else (7, 8, 9, 12):
        yield Case(f"count, cliques <= 3, d = {d}", partial(_count, d, 3), {"d": d})
    for d in () if settings.quick else (7, 8, 9, 10):
        yield Case(f"count, all chordal, d = {d}", partial(_count, d, d), {"d": d})
    side = 10 if settings.quick else 100
    yield Case(f"spanning trees of a {side} x {side} grid, exact count", partial(_trees, side))
    d, corners = (10, 30) if settings.quick else (16, 100)
    for maximal, name in ((True, "2-trees"), (False, "cliques <= 3")):
        for rows in (20, 500, 20_000):
            prepare = partial(_pass, d, maximal, rows)
            yield Case(f"a pass, {name}, d = {d}, after {rows:,} rows", prepare, {"d": d})
    yield Case(f"a pass, cliques <= 3, d = {d}, allowed edges", partial(_allowed, d), {"d": d})
    for parameters in ("counts", "ogd"):
        name = f"a draw and an update, polygon, d = {corners}, {parameters}"
        yield Case(name, partial(_rounds, corners, parameters), {"d": corners})
    if settings.quick:
        return
    for path in settings.files("density/nltcs.train.*"):
        yield Case("nltcs, from the file to edge posteriors", partial(_posteriors, path))
        yield Case("nltcs, the mixture on the test rows", partial(_mixture, path))
    for name in _SETS:
        for path in settings.files(f"density/{name}.train.*"):
            for model in ("tree", "polygon", *["2-tree"] * (name == "nltcs")):
                yield Case(f"{name}, best {model}", partial(_held_out, path, model))


def _chain(n_rows: int, d: int) -> Codes:
    """Return rows in which each column copies the last, with noise."""
    flips = np.random.default_rng(0).random((n_rows, d)) < 0.2
    return np.asarray(flips.cumsum(axis=1) % 2, np.int16)


def _read(path: Path) -> Codes:
    table = read_table(path, header=None)
    return Features.of(len(table)).rows(table)


def _split(train: Path) -> tuple[Codes, Codes]:
    return _read(train), _read(next(train.parent.glob(f"{train.name.split('.')[0]}.test.*")))


def _count(d: int, max_clique: int) -> Contenders:
    def ours() -> Result:
        # `count` may have a formula; this is the pass that weighs the graphs.
        return Result(math.exp(DensityHedge(TriangulatedGraphs(d, max_clique)).log_partition()))

    def graphillion() -> Result:
        from graphillion import GraphClass, GraphSet, Universe

        vertices = range(1, d + 1)
        Universe.set_universe(list(combinations(vertices, 2)), traversal="as-is")
        graphs = GraphClass.chordal_graphs()
        if max_clique < d:
            cliques = [list(combinations(c, 2)) for c in combinations(vertices, max_clique + 1)]
            graphs = graphs.non_supergraphs(GraphSet(cliques))
        return Result(graphs.len())

    ours()
    return {"hedge": ours} | ({"graphillion": graphillion} if d <= 9 else {})


def _trees(side: int) -> Contenders:
    import networkx as nx

    def run(side: int = side) -> Result:
        count = SpanningTrees(nx.grid_2d_graph(side, side)).count()
        return Result(facts={"bits": count.bit_length()})

    run(3)
    return {"hedge": run}


def _timed_pass(cls: TriangulatedGraphs, rows: Codes) -> Callable[[], Result]:
    def run() -> Result:
        learner = DensityHedge(cls)
        learner.update(rows)
        start = perf_counter()
        learner.log_partition()
        seconds = perf_counter() - start
        learner.edge_posteriors()
        return Result(seconds=seconds, facts={"with posteriors": round(perf_counter() - start, 3)})

    return run


def _warm_up() -> None:
    _timed_pass(TriangulatedGraphs(4), _chain(1000, 4))()


def _pass(d: int, maximal: bool, n_rows: int) -> Contenders:
    _warm_up()
    return {"hedge": _timed_pass(TriangulatedGraphs(d, maximal=maximal), _chain(n_rows, d))}


def _allowed(d: int) -> Contenders:
    _warm_up()
    band, rows = [(u, v) for u, v in combinations(range(d), 2) if v - u <= 3], _chain(20, d)
    return {
        "a band of width 3": _timed_pass(TriangulatedGraphs(d, allowed=band), rows),
        "every edge": _timed_pass(TriangulatedGraphs(d), rows),
    }


def _rounds(d: int, parameters: str) -> Contenders:
    cls, rows = PolygonTriangulations(range(d)), _chain(_ROUNDS, d)

    def run(n_rounds: int = _ROUNDS) -> Result:
        learner = DensityHedge(cls, parameters, seed=0)
        start = perf_counter()
        for row in rows[:n_rounds]:
            learner.update(row)
            learner.sample()
        return Result(rounds=n_rounds, seconds=perf_counter() - start)

    run(2)
    return {"hedge": run}


def _posteriors(path: Path) -> Contenders:
    def run() -> Result:
        rows = _read(path)
        learner = DensityHedge(TriangulatedGraphs(rows.shape[1], maximal=True))
        learner.update(rows)
        return Result(float(learner.edge_posteriors().sum() / 2))

    _warm_up()
    return {"hedge": run}


def _likelihood(subject: Any, test: Codes) -> Result:
    return Result(facts={"test log-likelihood": round(float(subject.log_prob(test).mean()), 3)})


def _mixture(path: Path) -> Contenders:
    train, test = _split(path)
    learner = DensityHedge(TriangulatedGraphs(train.shape[1]))
    learner.update(train)
    learner.log_prob(test[0])
    return {"hedge": partial(_likelihood, learner, test)}


def _held_out(path: Path, model: str) -> Contenders:
    train, test = _split(path)

    def run(d: int = train.shape[1]) -> Result:
        rows = train[:, :d]
        learner = DensityHedge(
            PolygonTriangulations(polygon_order(rows))
            if model == "polygon"
            else TriangulatedGraphs(d, 2 if model == "tree" else 3, maximal=True)
        )
        learner.update(rows)
        return _likelihood(learner.best(), test[:, :d])

    run(5)
    return {"hedge": run}
