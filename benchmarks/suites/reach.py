"""How much of each stream is played within 60 s and 2 GB.

The rate is the default, tables are shuffled with the commonest label positive, and `?` is a
value. `planted` streams have 2,000 rounds and 5% noise. The rows for monotone clauses are
sparse: each is 0 outside one stretch or group of features, and has 10% noise.
`played` and `of` count rounds.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from hedge.benchmarks.case import Case, Contenders, Result, Settings
from hedge.benchmarks.streams import coded_table, grouped, planted, planted_dnf
from hedge.classes import KDNF, Clauses, HypothesisClass, KTermDNF, Monomials
from hedge.compiler.budget import Budget, BudgetExceeded
from hedge.learner import Hedge

_VOTES, _GAME = "house-votes-84", "tic-tac-toe"
_GENERATED: dict[str, Callable[[], tuple[Any, ...]]] = {
    "planted monomial, d=20": lambda: (20, *planted(20, 2000, 0.05)),
    "planted 2-DNF, d=20": lambda: (20, *planted_dnf(20, 2000, 0.05)),
    "planted 2-DNF, d=30": lambda: (30, *planted_dnf(30, 2000, 0.05)),
    "planted 2-DNF, d=50": lambda: (50, *planted_dnf(50, 2000, 0.05)),
    "coin flips, d=50": lambda: (50, *planted(50, 5000, 0.5)),
    "a band of 10, d=200": lambda: (200, *grouped(200, 2000, 10, 1, 0.3)),
    "20 groups of 10": lambda: (200, *grouped(200, 2000, 10, 10, 0.3)),
    "6 groups of 30": lambda: (180, *grouped(180, 2000, 30, 30, 0.15)),
    "3 of 200 at random": lambda: (200, *grouped(200, 2000, 200, 1, 0.015)),
}
_CLASSES: dict[str, tuple[Callable[[Any], HypothesisClass], list[str]]] = {
    "all 2-DNF": (partial(KDNF, k=2), ["planted monomial, d=20", "car", _VOTES, _GAME]),
    "short 2-DNF": (partial(KDNF, k=2, prior="short"), list(_GENERATED)[1:4]),
    "short 3-DNF": (partial(KDNF, k=3, prior="short"), [_GAME]),
    "2-DNF of 3 terms": (
        partial(KDNF, k=2, max_terms=3),
        [_VOTES, _GAME, "car", "planted 2-DNF, d=30"],
    ),
    "2-term DNF": (partial(KTermDNF, k=2), [_GAME, "mushroom", "kr-vs-kp"]),
    "3-term DNF": (partial(KTermDNF, k=3), [_VOTES, _GAME]),
    "clauses": (Clauses, ["splice"]),
    "monotone clauses": (partial(Clauses, monotone=True), list(_GENERATED)[5:]),
    "monomials": (Monomials, ["coin flips, d=50"]),
    "monomials of 3": (partial(Monomials, max_literals=3), ["coin flips, d=50"]),
}


def cases(settings: Settings) -> Iterator[Case]:
    """Yield the suite's cases."""
    for name, (make, streams) in _CLASSES.items():
        for stream in streams:
            sources = [
                partial(coded_table, path) for path in settings.files(f"tables/{stream}.csv")
            ]
            for source in [_GENERATED[stream]] if stream in _GENERATED else sources:
                if not settings.quick or stream == "planted monomial, d=20":
                    yield Case(f"{name}: {stream}", partial(_race, make, source), seconds=90)


def _race(
    make: Callable[[Any], HypothesisClass], source: Callable[[], tuple[Any, ...]]
) -> Contenders:
    features, X, y = source()
    Hedge(make(features), engine="lazy").play(X[:2], y[:2])

    def run() -> Result:
        # The interpreter and the data have the rest of the 2 GB.
        learner, rises = Hedge(make(features), seed=0, budget=Budget(1.8e9, 60)), [0]
        facts: dict[str, Any] = {}
        try:
            learner.play(X, y, progress=lambda _: rises.append(learner.sizes()["lazy"]["rises"]))
        except BudgetExceeded as error:
            facts["out of"] = error.limit
        facts = {"played": learner.rounds, "of": len(y), "rises": max(rises)} | facts
        return Result(None, learner.rounds, None, facts)

    return {"lazy": run}
