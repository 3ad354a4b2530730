"""Variants of Hedge: what a window buys, and what an error in total variation buys."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hedge.classes.base import HypothesisClass
from hedge.compiler.budget import Budget, BudgetExceeded, Meter
from hedge.compiler.diagrams.engine import weighted
from hedge.compiler.diagrams.layers import DEAD, Layers
from hedge.compiler.jit import Floats
from hedge.compiler.space import whole_number
from hedge.learner import Hedge
from hedge.parallel import gathered
from hedge.queries import Compiled
from hedge.research.inputs import (
    Instance,
    checked_class,
    checked_instances,
    checked_learner,
    meter_of,
    whole_numbers,
)
from hedge.research.plots import plot_tradeoff
from hedge.research.results import Row, Table
from hedge.research.sizes import SIZES, diagram_of, n_nodes


class Tradeoff(Table):
    """A row for each setting, with a size and its price."""

    def __init__(self, rows: Sequence[Row], size: str, price: str, setting: str) -> None:
        super().__init__(rows)
        self._columns = size, price, setting

    def plot(self, figure: Any = None) -> Any:
        """Draw the price against the size; return the matplotlib figure."""
        return plot_tradeoff(self.rows, *self._columns, figure)


def window_tradeoff(
    cls: HypothesisClass,
    instances: Iterable[Instance],
    windows: Iterable[int] = (8, 32, 128),
    *,
    repeats: int = 5,
    rate: Any = None,
    seed: int = 0,
    budget: Budget | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Tradeoff:
    """Play a stream with each window, and last with none.

    A row has the `constraints` and the `diagram` nodes at the end (None if over budget), and the
    mean `regret` against the whole stream's best hypothesis, with its standard error.
    """
    columns = list(zip(*checked_instances(instances), strict=True))
    if not columns:
        raise ValueError("There are no instances to play.")
    seeds = [[whole_number("seed", seed), r] for r in range(whole_number("repeats", repeats, 2))]
    play = partial(_windowed, checked_class(cls), columns, rate, seeds, meter_of(budget).budget)
    rows = gathered(play, [*whole_numbers("windows", windows), None], workers, scheduler)
    return Tradeoff(rows, "constraints", "regret", "window")


def _windowed(
    cls: HypothesisClass, columns: Any, rate: Any, seeds: Any, budget: Budget, window: int | None
) -> Row:
    losses = []
    for seed in seeds:
        learner = Hedge(cls, rate, seed, window=window, budget=budget)
        trace = learner.play(*columns)
        losses.append(trace.losses.sum())
    network = learner.network.flat()
    try:
        nodes = SIZES["diagram"](network, Meter(budget))
    except BudgetExceeded:
        nodes = None
    return {
        "window": window,
        "constraints": len(network.constraints),
        "diagram": nodes,
        "regret": float(np.mean(losses) - trace.best[1]),
        "regret_error": float(np.std(losses, ddof=1)) / math.sqrt(len(losses)),
    }


class Approximation(NamedTuple):
    """A `circuit` from a diagram of so many `nodes`, and its distance in total variation."""

    circuit: Compiled
    nodes: int
    error: float


class _Pruner:
    """Cuts a diagram's least likely edges. The distance is exactly the probability that is lost."""

    def __init__(self, learner: Hedge) -> None:
        self._learner, self._meter = checked_learner(learner), Meter(learner.budget)
        self._network = learner.network.flat()
        self._layers = diagram_of(self._network, self._meter)
        self._meter.reserve(160 * self._layers.n_edges, "diagram's probabilities")
        self._steps = _log_steps(self._layers, learner.rate)
        self._flows = self._forward([c != DEAD for c in self._layers.children])[0]

    def _forward(self, kept: list[Any]) -> tuple[list[Floats], float]:
        """Return the chance of taking each edge by way of `kept` ones, and that of straying."""
        reach, flows, lost = np.ones(1), [], 0.0
        children = self._layers.children
        for level, (child, step) in enumerate(zip(children, self._steps, strict=True)):
            self._meter.check_time()
            flows.append(reach[:, None] * np.exp(step))
            lost += float(flows[-1][~kept[level]].sum())
            width = len(children[level + 1]) if level + 1 < len(children) else 1
            reach = np.bincount(child[kept[level]], flows[-1][kept[level]], width).astype(float)
        return flows, lost

    def _kept(self, least: float) -> list[Any]:
        pairs = zip(self._layers.children, self._flows, strict=True)
        return [(child != DEAD) & (flow >= least) for child, flow in pairs]

    def prune(self, tolerance: float) -> Approximation:
        if not 0 <= tolerance < 1:
            raise ValueError(f"The tolerance is {tolerance!r}; pass a number from 0 to under 1.")
        flows = np.unique(np.concatenate([[0.0], *(flow.ravel() for flow in self._flows)]))
        allowed = min(tolerance, 1 - 1e-9)  # So that rounding cannot cut every path.
        over = bisect_left(
            flows, True, key=lambda least: self._forward(self._kept(least))[1] > allowed
        )
        kept = self._kept(flows[over - 1] if tolerance else 0.0)
        layers, learner = _trimmed(self._layers, kept).merged(self._meter), self._learner
        circuit = weighted(layers, self._network, learner.rate)
        compiled = Compiled(learner.cls, self._network, circuit, learner._rng.spawn(1)[0])
        return Approximation(compiled, n_nodes(layers), self._forward(kept)[1])


def _log_steps(layers: Layers, rate: float) -> list[Floats]:
    """Return ln of each edge's probability, given its node."""
    space, below, steps = layers.space, np.zeros(1), []
    for level in reversed(range(len(layers.children))):
        prior = space.log_prior[space.span(space.order[level])]
        logs = (
            prior - rate * layers.losses[level] + np.append(below, -np.inf)[layers.children[level]]
        )
        below = np.logaddexp.reduce(logs, axis=1)
        steps.append(logs - below[:, None])
    return steps[::-1]


def _trimmed(layers: Layers, kept: list[Any]) -> Layers:
    """Return the diagram with only the `kept` edges, and only the nodes that they reach."""
    rows, children, losses = np.zeros(1, np.int32), [], []
    for child, loss, keep in zip(layers.children, layers.losses, kept, strict=True):
        live, renumbered = keep[rows], np.full((len(rows), child.shape[1]), DEAD, np.int32)
        losses.append(loss[rows])
        rows, renumbered[live] = np.unique(child[rows][live], return_inverse=True)
        children.append(renumbered)
    return layers._replace(children=children, losses=losses)


def approximate(learner: Hedge, tolerance: float) -> Approximation:
    """Return a smaller circuit within `tolerance` of the learner's weights, in total variation.

    It is the exact diagram without its least likely edges, so that diagram must fit the budget.
    The error is computed, not estimated, up to floating-point rounding.
    """
    return _Pruner(learner).prune(tolerance)


def error_tradeoff(
    learner: Hedge, tolerances: Iterable[float] = (0, 0.001, 0.01, 0.1, 0.3)
) -> Tradeoff:
    """Return the `nodes` and the `error` of `approximate` at each `tolerance`."""
    pruner, rows = _Pruner(learner), []
    for tolerance in tolerances:
        _, nodes, error = pruner.prune(tolerance)
        rows.append({"tolerance": tolerance, "nodes": nodes, "error": error})
    if not rows:
        raise ValueError("tolerances is empty; pass one or more numbers.")
    return Tradeoff(rows, "nodes", "error", "tolerance")
