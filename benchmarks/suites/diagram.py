"""The exact ln Z of monomials after every round, on shuffled tables.

CUDD only adds the same cubes to an ADD, with a Boolean variable for each test, and counts
nothing; one rule's loss must agree. pyganak recounts a weighted CNF each round, on the first 20
rounds only, since it gets slower; the sum of ln Z must agree.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from hedge.benchmarks.case import Case, Contenders, Result, Settings
from hedge.benchmarks.cudd import add_cubes
from hedge.benchmarks.streams import coded_table
from hedge.classes import Monomials
from hedge.compiler.budget import Budget
from hedge.learner import Hedge

_RECOUNTED, _RATE = 20, 0.5


def cases(settings: Settings) -> Iterator[Case]:
    """Yield the suite's cases."""
    for name in () if settings.quick else ("tic-tac-toe", "house-votes-84", "mushroom"):
        for path in settings.files(f"tables/{name}.csv"):
            yield Case(name, partial(_against_cudd, path), seconds=300)
            yield Case(
                f"{name}, {_RECOUNTED} rounds", partial(_against_ganak, path), tolerance=1e-7
            )


def _each_round(learner: Hedge, X: Any, y: Any) -> list[float]:
    totals = []
    for x, label in zip(X, y, strict=True):
        learner.update(x, label)
        totals.append(learner.log_partition())
    return totals


def _failed_tests(arities: list[int], X: Any) -> list[list[int]]:
    """Return, for each row, the tests that it fails; narrow features are numbered first."""
    order = np.argsort(arities, kind="stable")
    owner = order.repeat(np.take(arities, order))
    value = np.concatenate([np.arange(arities[feature]) for feature in order])
    return [np.flatnonzero(row[owner] != value).tolist() for row in X]


def _against_cudd(path: Path) -> Contenders:
    arities, X, y = coded_table(path)
    cubes = list(zip(_failed_tests(arities, X), (~y).tolist(), strict=True))

    def ours() -> Result:
        start = perf_counter()
        learner = Hedge(Monomials(arities), engine="diagram", budget=Budget(500e6))
        _each_round(learner, X, y)
        seconds, facts = perf_counter() - start, {"nodes": learner.sizes()["diagram"]["nodes"]}
        first = int(np.argmin(arities))
        rule = {v.name: v.domain[i == first] for i, v in enumerate(learner.cls.variables)}
        return Result(-learner.log_partition(given=rule) / learner.rate, len(y), seconds, facts)

    return {"diagram": ours, "CUDD": lambda: Result(add_cubes(sum(arities), cubes), len(y))}


def _against_ganak(path: Path) -> Contenders:
    arities, X, y = coded_table(path)
    X, y, n_tests = X[:_RECOUNTED], y[:_RECOUNTED], sum(arities)

    def ours() -> Result:
        return Result(
            sum(_each_round(Hedge(Monomials(arities), _RATE, engine="diagram"), X, y)), len(y)
        )

    def theirs() -> Result:
        from pyganak import WeightedCounter

        ends = np.cumsum([0, *sorted(arities)]).tolist()
        clauses = [
            [-a - 1, -b - 1]
            for lo, hi in pairwise(ends)
            for b in range(lo, hi)
            for a in range(lo, b)
        ]
        total = 0.0
        for played, failed in enumerate(_failed_tests(arities, X), 1):
            says = n_tests + played  # True if the rule accepts this round's row.
            clauses += [[says, *(test + 1 for test in failed)], *([-says, -t - 1] for t in failed)]
            counter = WeightedCounter()
            counter.add_clauses(clauses)
            for variable, label in enumerate(y[:played].tolist(), n_tests + 1):
                counter.set_lit_weight(-variable if label else variable, math.exp(-_RATE))
                counter.set_lit_weight(variable if label else -variable, 1.0)
            total += math.log(counter.count())
        return Result(total, len(y))

    return {"diagram": ours, "pyganak": theirs}
