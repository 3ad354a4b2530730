"""Corner-to-corner paths on an n x n grid: compiling them, playing them, and one pass.

Graphillion is given the row-by-row order of edges, and both count the paths. In the stream each
edge loses 1/n^2 with its own chance, for 5,000 rounds at the rate sqrt(8 ln|H| / 5000); `log-space
pass` is one log-sum-exp sweep a round, and `plain doubles` a sweep that would underflow. The
default rates, with and without `loss_range`, play 2,000 rounds.
"""

import math
from collections.abc import Iterator
from functools import partial
from time import perf_counter
from typing import Any

import networkx as nx
import numpy as np

from hedge.benchmarks.case import Case, Contenders, Result, Settings
from hedge.benchmarks.streams import bernoulli_losses
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.circuits.semirings import Plain
from hedge.compiler.jit import Floats, Indices, kernel, log_add
from hedge.learner import Hedge
from hedge.research.families import FAMILIES

_paths = FAMILIES["grid-paths"]


def cases(settings: Settings) -> Iterator[Case]:
    """Yield the suite's cases."""
    for n in () if settings.quick else (10, 12):
        yield Case(f"compile, n={n}", partial(_compiling, n), {"d": n})
    for n in (7,) if settings.quick else (10, 12):
        yield Case(f"play, n={n}", partial(_playing, n), {"d": n, "T": 5000})
    if not settings.quick:
        yield Case("default rates, n=8", partial(_default_rates, 8), {"d": 8, "T": 2000})
        yield Case("ln Z, n=12", partial(_passing, 12), {"d": 12})


def _compiling(n: int) -> Contenders:
    def graphillion() -> Result:
        from graphillion import GraphSet, Universe

        Universe.set_universe(sorted(nx.grid_2d_graph(n, n).edges), traversal="as-is")
        return Result(GraphSet.paths((0, 0), (n - 1, n - 1)).len())

    return {"Paths": lambda: Result(_paths(n).count()), "Graphillion": graphillion}


@kernel
def _log_space_pass(gates: Indices, logs: Floats) -> None:
    first = len(logs) - len(gates)
    for gate in range(len(gates)):
        left = logs[gates[gate, 0]] + logs[gates[gate, 1]]
        logs[first + gate] = log_add(left, logs[gates[gate, 2]] + logs[gates[gate, 3]])


def _playing(n: int) -> Contenders:
    cls = _paths(n)
    losses = bernoulli_losses(len(cls.variables), 5000, n**-2)
    rate = math.sqrt(8 * math.log(cls.count()) / 5000)
    circuit = cls.support(Meter(Budget())).circuit(Meter(Budget()))
    literals = np.stack(
        [np.zeros(len(cls.variables)), -rate * losses[:2500].sum(axis=0)], axis=1
    ).ravel()
    logs = np.append(circuit.leaves(-np.inf, 0.0, literals, 0.0), np.zeros(len(circuit.gates)))

    def ours() -> Result:
        learner = Hedge(cls, rate, 0)
        learner.play(losses)
        facts = {"gates": len(circuit.gates), "passes": learner.sizes()["circuit"]["passes"]}
        return Result(None, len(losses), None, facts)

    def one_pass() -> Result:
        _log_space_pass(circuit.gates, logs)
        return Result()

    return {"old passes": ours, "log-space pass": one_pass}


def _default_rates(n: int) -> Contenders:
    cls = _paths(n)
    losses = bernoulli_losses(len(cls.variables), 2000, n**-2)

    def run(**options: Any) -> Result:
        trace = Hedge(cls, seed=0, **options).play(losses)
        return Result(
            trace.best[1],
            len(losses),
            trace.seconds[-1],
            {"regret": trace.regret, "bound": trace.bound},
        )

    return {"loss_range=1": partial(run, loss_range=1), "self-tuning": run}


def _passing(n: int) -> Contenders:
    cls = _paths(n)
    circuit = cls.support(Meter(Budget())).circuit(Meter(Budget()))
    losses = bernoulli_losses(len(cls.variables), 1)[0]

    def query(scale: float) -> Result:
        learner = Hedge(cls, 1.0)
        learner.update(scale * (losses + 0.1))
        start = perf_counter()
        learner.log_partition()
        return Result(None, len(circuit.gates), perf_counter() - start)

    def plain() -> Result:
        circuit.evaluate(Plain(), circuit.leaves(0.0, 1.0, 0.5, 1.0))
        return Result(None, len(circuit.gates))

    return {
        "ln Z, by gate": partial(query, 1),
        "ln Z near -1e6": partial(query, 1e5),
        "plain doubles": plain,
    }
