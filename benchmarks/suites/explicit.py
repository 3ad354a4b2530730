"""Compiled against explicit Hedge on the same stream: a draw and an update each round.

Rules play a planted monomial with 5% noise, and decision sets random losses. The explicit table
is built before the clock starts, and has 2 GB. The diagram is frozen to a circuit for each draw,
which is not what it is for. `ln Z` cases ask for the exact number each round instead of a draw.
"""

from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter

from hedge import classes
from hedge.benchmarks.case import Case, Contenders, Result, Settings
from hedge.benchmarks.engines import Game, racing
from hedge.benchmarks.streams import bernoulli_losses, planted
from hedge.classes import HypothesisClass
from hedge.learner import Hedge
from hedge.research.families import FAMILIES

_OTHERS: dict[str, tuple[Callable[[int], HypothesisClass], tuple[int, ...]]] = {
    "clauses": (classes.Clauses, (6, 12)),
    "2-DNF of 3 terms": (lambda d: classes.KDNF(d, 2, 3), (4, 9)),
    "2-term DNF": (lambda d: classes.KTermDNF(d, 2), (4, 6)),
    "experts": (classes.Experts, (10, 1000)),
    "half of d items": (FAMILIES["subsets"], (8, 20)),
    "rankings": (classes.Rankings, (4, 8)),
    "grid paths": (FAMILIES["grid-paths"], (4, 5)),
    "spanning trees": (FAMILIES["spanning-trees"], (4, 8)),
    "no two neighbours": (
        lambda d: classes.Solutions([[-i, -i - 1] for i in range(1, d)]),
        (8, 24),
    ),
}


def cases(settings: Settings) -> Iterator[Case]:
    """Yield the suite's cases."""
    rounds = 1000 if settings.quick else 5000
    for d in (4, 7, 10, 13, 100) if settings.quick else (4, 6, 8, 10, 12, 15, 20, 50, 100):
        engines = ["lazy", "explicit", "auto", *["diagram"] * (d <= 8 and not settings.quick)]
        race = partial(racing, partial(_game, classes.Monomials, d, rounds), engines)
        yield Case(f"monomials, d={d}", race, {"sweep": "d", "d": d, "T": rounds})
    for length in (1000, 10_000) if settings.quick else (1000, 10_000, 100_000, 1_000_000):
        race = partial(racing, partial(_game, classes.Monomials, 10, length), ["lazy", "explicit"])
        yield Case(f"monomials, T={length}", race, {"sweep": "T", "d": 10, "T": length})
    for name, (make, sizes) in {} if settings.quick else _OTHERS.items():
        for d in sizes:
            yield Case(
                f"{name}, d={d}", partial(racing, partial(_game, make, d, 300)), {"d": d, "T": 300}
            )
    for d in () if settings.quick else (6, 9, 12):
        yield Case(f"ln Z, monomials, d={d}", partial(_counting, d), {"d": d, "T": 1000})


def _game(make: Callable[[int], HypothesisClass], d: int, rounds: int) -> Game:
    cls = make(d)
    return cls, (bernoulli_losses(len(cls.variables), rounds),) if cls.linear else planted(
        d, rounds, 0.05
    )


def _counting(d: int) -> Contenders:
    cls, (X, y) = classes.Monomials(d), planted(d, 1000, 0.05)

    def run(engine: str) -> Result:
        learner = Hedge(cls, engine=engine)
        total, start = learner.log_partition(), perf_counter()
        for x, label in zip(X, y, strict=True):
            learner.update(x, label)
            total += learner.log_partition()
        return Result(total, len(y), perf_counter() - start)

    return {engine: partial(run, engine) for engine in ("auto", "diagram", "explicit")}
