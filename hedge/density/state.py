"""What `DensityHedge` holds: tables, rows that wait to be counted, a rate, and the last pass."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hedge.checks import checked_budget
from hedge.classes.features import Codes, Features, FeatureSpec
from hedge.compiler.budget import Budget, BudgetExceeded, Meter
from hedge.compiler.distribution import Unsatisfiable
from hedge.compiler.jit import Floats, Indices, Source
from hedge.compiler.structures.grammar import Grammar
from hedge.compiler.structures.linear import LinearFamily, Tally
from hedge.density.columns import Columns
from hedge.density.counts import Counts
from hedge.density.logits import Logits
from hedge.density.parameters import Arrays
from hedge.density.structures import Structures, n_columns, over_cliques
from hedge.mixins import Kept
from hedge.rates import Constant, Progress, Schedule, Stepped, as_schedule

_WAITING = 4096  # Rows that are put off, to be counted together.


@dataclass
class Posterior:
    """A pass after so many rounds; `chances`, of the edges and larger cliques, are added later."""

    rounds: int
    log_weights: Floats
    log_constant: float
    tally: Tally
    chances: Floats | None = None


class DensityState(Kept):
    """The part of `DensityHedge` that takes rows in. The rest only asks it questions."""

    _STATE = (
        *("structures", "parameters", "features", "schedule", "step", "radius", "budget"),
        *("_arrays", "_progress", "_rate", "_rng"),
    )

    def __init__(
        self,
        structures: Structures,
        parameters: str = "counts",
        features: FeatureSpec | None = None,
        seed: Any = None,
        *,
        rate: float | Schedule | None = None,
        step: float = 1.0,
        radius: float = 5.0,
        budget: Budget | None = None,
    ) -> None:
        d = n_columns(structures)
        self.structures = structures
        self.features = Features.of(d if features is None else features)
        if len(self.features) != d:
            raise ValueError(f"There are {len(self.features)} features, but {d} vertices.")
        if parameters not in ("counts", "ogd"):
            raise ValueError(f"parameters is {parameters!r}; pass 'counts' or 'ogd'.")
        for name, value in (("step", step), ("radius", radius)):
            if not (isinstance(value, Real) and 0 < value <= 100):
                raise ValueError(f"{name} is {value!r}; pass a positive number, at most 100.")
        self.budget = checked_budget(budget)
        self.parameters, self.schedule = parameters, _schedule(rate, parameters)
        self.step, self.radius = float(step), float(radius)
        self._arrays: Arrays = {}
        self._rng = np.random.default_rng(seed)
        self._start()
        self._progress = Progress(math.log(max(self._tables.family.count(), 2)))
        self._rate = self.schedule.rate(self._progress, math.inf)

    def _start(self) -> None:
        """Make the caches."""
        self._columns, self._source = Columns(self.features), Source.of(self._rng)
        with self._metered() as meter:
            family, self._cliques = over_cliques(self.structures, self.features.names, meter)
            if family.count() == 0:
                raise Unsatisfiable(f"{self.structures!r} is unsatisfiable: it has no graph.")
            self._tables = self._tables_for(family, meter)
        self._waiting: list[Codes] = []
        self._rounds = self._tables.rounds
        self._last: Posterior | None = None

    def _tables_for(self, family: LinearFamily, meter: Meter) -> Counts | Logits:
        if self.parameters == "counts":
            return Counts(family, self._cliques, self._columns, self._arrays, meter)
        if isinstance(family, Grammar) and family.n_roots:
            return Logits(family, self._columns, self._arrays, self.step, self.radius, meter)
        raise ValueError(
            "parameters='ogd' needs 2-trees: pass TriangulatedGraphs(d, maximal=True) "
            "or PolygonTriangulations(order)."
        )

    @contextmanager
    def _metered(self) -> Iterator[Meter]:
        try:
            yield Meter(self.budget)
        except BudgetExceeded as error:
            ways = f"{self.structures.advice(self.budget.memory)}, or raise Budget({error.limit}=)"
            error.advice = f"To go further, {ways}."
            raise

    @property
    def rounds(self) -> int:
        """The number of rows so far."""
        return max(self._rounds, self._tables.rounds)

    @property
    def rate(self) -> float:
        """Hedge's rate in the next round."""
        with self._metered() as meter:
            self._catch_up(meter)
        return self._rate

    def update(self, x: Any) -> None:
        """Add one row, or every row of a table."""
        codes = self._columns.codes(x).copy()
        self._rounds = self.rounds + len(codes)
        self._waiting.append(codes)
        if self._rounds // _WAITING > (self._rounds - len(codes)) // _WAITING:
            with suppress(BudgetExceeded):  # The rows that it had no time for go on waiting.
                self._catch_up(Meter(self.budget))

    def _catch_up(self, meter: Meter) -> None:
        """Add the waiting rows. The tables know how many they have, so this can be resumed."""
        if not self._waiting:
            return
        codes = np.concatenate(self._waiting)
        codes = codes[len(codes) - (self._rounds - self._tables.rounds) :]
        if isinstance(self._tables, Counts):
            self._tables.cells.add(self._tables.counts, codes, 1, meter)
        else:
            paid, ranges = np.zeros((2, len(codes)))
            try:
                self._tables.learn(codes, None, paid, ranges, meter)
            finally:
                for spread in ranges[ranges > 0].tolist():
                    self._lower_rate(spread)
        self._waiting = []

    def _lower_rate(self, spread: float) -> None:
        log_size, peak, squares, _ = self._progress[:4]
        self._progress = Progress(log_size, max(peak, spread), squares + spread * spread)
        self._rate = self.schedule.rate(self._progress, self._rate if peak else math.inf)

    def _posterior(self, meter: Meter) -> Posterior:
        self._catch_up(meter)
        if self._last is None or self._last.rounds != self._tables.rounds:
            self._last = None
            terms, constant = self._tables.scores()
            terms *= self._rate
            tally = self._tables.family.tally(terms, meter)
            assert tally is not None
            self._last = Posterior(self._tables.rounds, terms, constant, tally)
        return self._last

    def _draw(self, meter: Meter) -> Indices:
        posterior = self._posterior(meter)
        out = np.empty((1, len(posterior.log_weights)), np.uint32)
        posterior.tally.draw(out, self._source, meter)
        vector: Indices = out[0]
        return vector

    def __getstate__(self) -> dict[str, Any]:
        self._catch_up(Meter(Budget(self.budget.memory)))
        return {name: vars(self)[name] for name in self._STATE}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()


def _schedule(rate: Any, parameters: str) -> Schedule:
    if parameters == "counts":
        if rate not in (None, 1):
            raise ValueError("With counts the rate is 1, which is Bayes' rule; leave rate out.")
        return Constant(1.0)
    schedule = as_schedule(Stepped if rate is None else rate)
    if schedule.needs_gap:
        raise ValueError(f"{rate!r} needs numbers that are not kept; pass a number or Stepped().")
    return schedule
