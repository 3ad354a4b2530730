"""Sizes against d and t."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hedge.classes import Monomials
from hedge.classes.base import HypothesisClass
from hedge.compiler.budget import Budget, BudgetExceeded, Meter
from hedge.compiler.space import whole_number
from hedge.learner import Hedge
from hedge.parallel import gathered
from hedge.research.growth import MIN_POINTS, Growth, fit_growth
from hedge.research.inputs import Instance, checked_class, fed, meter_of, whole_numbers
from hedge.research.plots import plot_sizes
from hedge.research.rank import loss_rank
from hedge.research.results import Row, Table
from hedge.research.sizes import SIZES
from hedge.research.streams import StreamMaker, band_stream, make_stream

MEASURES = (*SIZES, "lazy")
"""Those that are taken by default; ``"rank"`` may be asked for too."""

BUDGET = Budget(memory=2**29, seconds=10)
"""For each size, by default."""


class Profile(Table):
    """A row for each `d`, `t`, `repeat` and `measure`, with its `size`.

    A size that did not fit the budget is None, and `capped` names the limit.
    """

    @property
    def measures(self) -> list[str]:
        """The measures that were taken."""
        return list(dict.fromkeys(self["measure"]))

    @property
    def axis(self) -> str:
        """What fits and plots are against by default: d, if it varies."""
        return "d" if len(set(self["d"])) > 1 else "t"

    def series(self, measure: str, against: str | None = None) -> list[Row]:
        """Return a measure's rows at the last t of each d or, against t, at the largest d."""
        against = against or self.axis
        if measure not in self.measures or against not in ("d", "t"):
            raise ValueError(f"Pass a measure among {self.measures}, against 'd' or 't'.")
        rows = [row for row in self.rows if row["measure"] == measure]
        if against == "d":
            return list({(row["d"], row["repeat"]): row for row in rows}.values())
        return [row for row in rows if row["d"] == rows[-1]["d"]]

    def _points(self, measure: str, against: str) -> tuple[list[int], list[int]]:
        """Leave out each place at which a repeat was capped: the others there are too small."""
        rows = self.series(measure, against)
        lacking = {row[against] for row in rows if not row["size"]}
        kept = [row for row in rows if row[against] not in lacking]
        return [row[against] for row in kept], [row["size"] for row in kept]

    def fit(self, measure: str, against: str | None = None) -> Growth:
        """Return how a measure grows with ``"d"`` or ``"t"``."""
        return fit_growth(*self._points(measure, against or self.axis))

    def fits(self, against: str | None = None) -> dict[str, Growth]:
        """Return the growth of each measure that has enough points."""
        points = {name: self._points(name, against or self.axis) for name in self.measures}
        return {name: fit_growth(*p) for name, p in points.items() if len(set(p[0])) >= MIN_POINTS}

    def summary(self) -> Table:
        """Return a row for each d and t, with each measure's median; None if any was capped."""
        sizes: dict[tuple[int, int], dict[str, list[Any]]] = {}
        for row in self.rows:
            own = sizes.setdefault((row["d"], row["t"]), {})
            own.setdefault(row["measure"], []).append(row["size"])
        return Table(
            [
                {"d": d, "t": t}
                | {name: None if None in s else sorted(s)[len(s) // 2] for name, s in own.items()}
                for (d, t), own in sizes.items()
            ]
        )

    def plot(self, against: str | None = None, figure: Any = None) -> Any:
        """Draw the sizes with both fits, on logarithmic axes; return the matplotlib figure."""
        against = against or self.axis
        series = {name: self.series(name, against) for name in self.measures}
        return plot_sizes(series, self.fits(against), against, figure)


class _Plan(NamedTuple):
    family: Callable[[int], HypothesisClass]
    stream: str | StreamMaker
    rounds: Callable[[int], Any] | list[int] | None
    measures: Sequence[str]
    rate: Any
    seed: int
    budget: Budget


def profile(
    family: Callable[[int], HypothesisClass],
    d: int | Iterable[int] = (6, 8, 10, 12, 14),
    stream: str | StreamMaker = "random",
    *,
    rounds: int | Iterable[int] | Callable[[int], Any] | None = None,
    measures: Sequence[str] = MEASURES,
    repeats: int = 3,
    rate: Any = None,
    seed: int = 0,
    budget: Budget = BUDGET,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int], object] | None = None,
) -> Profile:
    """Measure Hedge's state on `family(d)` for each d, and at each number of rounds.

    Parameters
    ----------
    stream
        ``"random"``, ``"planted"``, ``"band"``, ``"expander"``, ``"antichain"``, ``"adversary"``,
        or a function of (cls, d, rounds, rng) that returns instances; its `rounds` may be None.
    rounds
        When to measure: a number, several, or a function of d. By default, at the end of a
        graph's stream, and otherwise after 2 d rounds.
    measures
        Any of ``"constraints"``, ``"treewidth"``, ``"bdd"``, ``"diagram"``, ``"ddnnf"``,
        ``"lazy"`` (the most nodes that it held while playing the stream) and ``"rank"``.
    rate
        For the lazy engine; no other size depends on it.
    budget
        For each single size.
    workers, scheduler
        As for `hedge.parallel.run_jobs`. Only a time limit can make results depend on them.
    progress
        Called with 1 as each pair of a d and a repeat is done.
    """
    if not callable(family):
        raise TypeError(f"family is {family!r}; pass a function of d, such as Monomials.")
    measures = [measures] if isinstance(measures, str) else list(dict.fromkeys(measures))
    if not measures or not set(measures) <= {*MEASURES, "rank"}:
        raise ValueError(f"measures is {measures}; pass some of {[*MEASURES, 'rank']}.")
    stops = rounds if rounds is None or callable(rounds) else whole_numbers("rounds", rounds)
    seed, budget = whole_number("seed", seed), meter_of(budget).budget
    plan = _Plan(family, stream, stops, measures, rate, seed, budget)
    jobs = [
        (n, r) for n in whole_numbers("d", d) for r in range(whole_number("repeats", repeats, 1))
    ]
    done = gathered(partial(_run, plan), jobs, workers, scheduler, progress)
    return Profile([row for rows in done for row in rows])


def _run(plan: _Plan, job: tuple[int, int]) -> list[Row]:
    d, repeat = job
    cls, seed, rows = checked_class(plan.family(d)), [plan.seed, d, repeat], []
    stops = whole_numbers("rounds", plan.rounds(d)) if callable(plan.rounds) else plan.rounds
    longest, search = stops[-1] if stops else None, Budget(plan.budget.memory)
    try:
        instances = make_stream(plan.stream, cls, d, longest, seed, search)
    except BudgetExceeded as error:  # The adversary has outgrown the memory.
        place: Row = {"d": d, "t": longest or 2 * d, "repeat": repeat}
        return [place | {"measure": m, "size": None, "capped": error.limit} for m in plan.measures]
    if not instances:
        raise ValueError(f"The stream is empty at d = {d}.")
    for name in plan.measures:  # Compiling kernels must not count against a time limit.
        _size(name, Monomials(4), band_stream(4), None, 0, Budget())
    for t in sorted({min(stop, len(instances)) for stop in stops or [len(instances)]}):
        for name in plan.measures:
            size, capped = None, None
            try:
                size = _size(name, cls, instances[:t], plan.rate, [*seed, 1], plan.budget)
            except BudgetExceeded as error:
                capped = error.limit
            place = {"d": d, "t": t, "repeat": repeat, "measure": name}
            rows.append(place | {"size": size, "capped": capped})
    return rows


def _size(
    name: str, cls: HypothesisClass, instances: list[Instance], rate: Any, seed: Any, budget: Budget
) -> int:
    if name == "rank":
        return int(loss_rank(cls, instances, seed=seed, budget=budget))
    if name == "lazy":
        learner = Hedge(cls, rate, seed, engine="lazy", budget=budget)
        return int(np.max(learner.play(*zip(*instances, strict=True)).sizes))
    return SIZES[name](fed(cls, instances, rate=1.0, budget=budget).network.flat(), Meter(budget))
