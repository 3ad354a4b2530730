"""The record of a stream that was played."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hedge.classes.base import HypothesisClass, Stream
from hedge.classes.notebook import facts_html
from hedge.compiler.budget import Budget, BudgetExceeded, Meter
from hedge.compiler.jit import Floats, Indices, Ints
from hedge.compiler.network import Network
from hedge.compiler.solver import Solver
from hedge.history import LEAST_RATE, History, block_of
from hedge.plots import plot_regret

_SHOWING_SECONDS = 1.0  # That a notebook waits for the best hypothesis.


class Hindsight(NamedTuple):
    """The hypothesis against which regret is measured."""

    hypothesis: Any
    losses: Floats  # In each round.
    proved: bool  # Whether no hypothesis does better.


@dataclass(eq=False, repr=False)
class BaseTrace(ABC):
    """What one call of any learner's `play` did. A learner's own trace adds `_found` and `bound`.

    Attributes
    ----------
    losses, seconds
        For each round: the loss suffered, and the time since the call began, which is read
        between batches of rounds.
    """

    losses: Floats
    seconds: Floats

    @abstractmethod
    def _found(self) -> Hindsight:
        """Return the best hypothesis on these rounds. It is asked for often, so keep it."""

    @property
    @abstractmethod
    def bound(self) -> float:
        """A bound on the regret, or on its expectation for a learner that draws; or infinity."""

    @property
    def best(self) -> tuple[Any, float]:
        """The best hypothesis on these rounds, and its loss on them."""
        hindsight = self._found()
        return hindsight.hypothesis, float(hindsight.losses.sum())

    @property
    def regret(self) -> float:
        """The losses suffered, less the best hypothesis's."""
        return float(self.losses.sum() - self.best[1])

    def regret_curve(self) -> Floats:
        """Return the regret up to each round, against the hypothesis that is best at the end."""
        return np.cumsum(self.losses - self._found().losses)

    def plot(self, ax: Any = None) -> Any:
        """Draw the regret against its bound with matplotlib, and return the axes."""
        return plot_regret({"regret": self}, ax)

    def _quick_facts(self) -> dict[str, object]:
        """Return what a notebook shows of the regret; nothing, if that takes a long search."""
        return {}

    def _regret_facts(self, *, bound: bool = True) -> dict[str, object]:
        best, loss = self.best
        facts = {"best in hindsight": best, "its loss": loss, "regret": self.regret}
        return facts | ({"bound": self.bound} if bound and math.isfinite(self.bound) else {})

    def _repr_html_(self) -> str:
        facts: dict[str, object] = {"rounds": len(self.losses), "loss": float(self.losses.sum())}
        facts["seconds"] = round(float(self.seconds.max(initial=0)), 3)
        return facts_html("Trace", facts | (self._quick_facts() if len(self.losses) else {}))

    def __repr__(self) -> str:
        return f"<Trace of {len(self.losses):,} rounds, loss {self.losses.sum():g}>"


@dataclass(eq=False, repr=False)
class Trace(BaseTrace):
    """What one call of `Hedge.play` did. The best hypothesis is searched for when first needed.

    Attributes
    ----------
    rates, sizes
        For each round: the rate at which it was drawn, and the engine's nodes.
    """

    rates: Floats
    sizes: Ints
    _cls: HypothesisClass
    _stream: Stream
    _before: History
    _after: History
    _engine: str
    _budget: Budget
    _hindsight: Hindsight | None = field(default=None, init=False)

    @property
    def bound(self) -> float:
        """A bound on the expected regret: ln(1 / P(best)) / rate_T + sum of rate_t B_t^2 / 8.

        P is the normalised prior and B_t the range of round t. AdaHedge has its gap in place of
        the sum. If earlier rounds had put `best` behind the leader, that lag is added. Once a
        window or a discount has dropped losses there is no guarantee, nor at a rate of 0, and this
        is the sum of the ranges.
        """
        before, after = self._before, self._after
        if len(self.losses) == 0 or after.memory < after.rounds or after.rate == LEAST_RATE:
            return float(self._ranges.sum())
        assignment = self._cls.assignment(self._found().hypothesis)
        return self._fresh_bound(assignment) + before.network.loss(assignment) - self._leading_loss

    def _fresh_bound(self, best: Indices) -> float:
        """Return the bound without the lag."""
        if self._before.schedule.needs_gap:
            return self._bound_by_gap(best)
        rates = self._falling_rates
        return float(self._surprise(best) / rates[-1] + rates @ self._sure_ranges**2 / 8)

    def _bound_by_gap(self, best: Indices) -> float:
        gap = self._after.progress.gap - self._before.progress.gap
        return self._surprise(best) / self._after.rate + gap

    def _surprise(self, assignment: Indices) -> float:
        """Return ln(1 / P(assignment)) under the normalised prior."""
        space, log_scale = self._cls.space, self._before.network.support.log_scale
        log_prior = log_scale + space.log_prior[space.literals(assignment)].sum()
        return max(0.0, math.log(self._cls.count()) - float(log_prior))

    @property
    def _ranges(self) -> Floats:
        return self._stream.ranges[: len(self.losses)]

    @property
    def _sure_ranges(self) -> Floats:
        """The ranges, raised where they are seen to be understated."""
        return np.maximum(self._ranges, abs(self.losses - self._found().losses))

    @property
    def _falling_rates(self) -> Floats:
        """The rates. Until the first loss they make no difference, and count as the next one."""
        rates, first = np.append(self.rates, self._after.rate), 0
        if not self._before.progress.peak and self._ranges.any():
            first = int(np.flatnonzero(self._ranges)[0]) + 1
        rates[:first] = rates[first]
        return np.maximum.accumulate(rates[-2::-1])[::-1]

    @cached_property
    def _leading_loss(self) -> float:
        network = self._before.network
        if not (network.size or self._before.rounds):
            return network.offset
        return network.loss(self._search(network, self._budget))

    def find_best(self, budget: Budget) -> Hindsight:
        """Search under `budget`; if it runs out, or on Ctrl-C, settle for the best one found.

        `best`, `regret` and `bound` then refer to that hypothesis.
        """
        if self._hindsight is not None and self._hindsight.proved:
            return self._hindsight
        try:
            return self._prove(budget)
        except (BudgetExceeded, KeyboardInterrupt) as error:
            if (best := getattr(error, "best", None)) is None:
                raise
            return self._settle(self._cls.assignment(best[0]), proved=False)

    def _found(self) -> Hindsight:
        return self._hindsight or self._prove(self._budget)

    def _prove(self, budget: Budget) -> Hindsight:
        try:
            return self._settle(self._search(self._network, budget), proved=True)
        except (BudgetExceeded, KeyboardInterrupt) as error:
            decode_best(error, self._cls, self._network)
            raise

    def _quick_facts(self) -> dict[str, object]:
        with suppress(BudgetExceeded):
            if self._hindsight is None:
                self._prove(Budget(self._budget.memory, _SHOWING_SECONDS))
            # After earlier rounds, the bound needs a search of its own.
            return self._regret_facts(bound=not self._before.rounds)
        return {}

    @property
    def _network(self) -> Network:
        block = block_of(self._stream, len(self.losses))
        return Network(self._before.network.support, self._stream.ledger, *block[1:])

    def _search(self, network: Network, budget: Budget) -> Indices:
        return Solver(network, self._engine, budget).best(network, Meter(budget))

    def _settle(self, assignment: Indices, *, proved: bool) -> Hindsight:
        repeated = np.broadcast_to(assignment, (len(self.losses), len(assignment)))
        losses = self._stream.paid(self._cls.space.start, repeated)
        self._hindsight = Hindsight(self._cls.hypothesis(assignment), losses, proved)
        return self._hindsight


def decode_best(error: BaseException, cls: HypothesisClass, network: Network) -> None:
    """Turn the assignment that an unfinished search left on `error` into a hypothesis and loss."""
    assignment = getattr(error, "best", None)
    if assignment is not None:
        vars(error)["best"] = cls.hypothesis(assignment), network.loss(assignment)
