"""Learning rates. The current rate always applies to the whole loss so far, and never rises.

Multiplying old weights by exp(-rate * loss) with a falling rate would have linear regret.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from hedge.compiler.space import whole_number


class Progress(NamedTuple):
    """What a schedule may know of the rounds so far. A round's range is its weight, for rules."""

    log_size: float  # ln |H|.
    peak: float = 0.0  # The largest range; 0 while every hypothesis has had the same losses.
    squares: float = 0.0  # The sum of the squared ranges.
    gap: float = 0.0  # The sum of expected loss less mix loss, if the schedule asks for it.


def gap_between(expected: Any, mix: Any) -> Any:
    """Return expected loss less mix loss, for a round or an array of them; rounding gives 0."""
    return (expected - mix) * (expected - mix > 1e-12 * abs(expected))


class Schedule(ABC):
    """A rate as a function of progress."""

    needs_gap = False

    @abstractmethod
    def rate(self, progress: Progress, current: float) -> float:
        """Return the next round's rate; `current` is infinite while no rate has mattered yet."""


@dataclass(frozen=True)
class Constant(Schedule):
    """Always `value`."""

    value: float

    def __post_init__(self) -> None:
        if not (isinstance(self.value, Real) and 0 <= float(self.value) <= 1e100):
            raise ValueError(
                f"rate is {self.value!r}; pass a finite number of at least 0, "
                "or a schedule from hedge.rates."
            )

    def rate(self, progress: Progress, current: float) -> float:
        return float(self.value)


@dataclass(frozen=True)
class Stepped(Schedule):
    """The default: min(2, sqrt(8 ln|H| / t)) / B in round t, for losses of range B.

    It is adopted only once it is under 0.84 of the current rate, so that engines start afresh
    O(log T) times. Where ranges differ, B is the largest so far, and each past round counts in t
    by its squared range.
    """

    def rate(self, progress: Progress, current: float) -> float:
        scale = progress.peak or 1.0
        rounds = 1 + progress.squares / scale / scale
        wanted = min(2.0, math.sqrt(8 * progress.log_size / rounds)) / scale
        return wanted if wanted < 0.84 * current else current


@dataclass(frozen=True)
class Horizon(Schedule):
    """sqrt(8 ln|H| / rounds) / B: the best constant rate for a stream of known length."""

    rounds: int

    def __post_init__(self) -> None:
        whole_number("rounds", self.rounds, 1)

    def rate(self, progress: Progress, current: float) -> float:
        return math.sqrt(8 * progress.log_size / self.rounds) / (progress.peak or 1.0)


@dataclass(frozen=True)
class AdaHedge(Schedule):
    """ln|H| over the gap so far: it tunes itself to the losses' scale and to easy streams.

    It needs exact numbers every round. Under a uniform prior the expected regret is at most
    twice the gap. See de Rooij, van Erven, Grünwald and Koolen, "Follow the leader if you can,
    hedge if you must" (2014). While the gap is 0 all losses are equal, and the rate is shown as 1.

    Parameters
    ----------
    step
        A new rate is adopted once it is under this share of the current one. Below 1, most rounds
        keep the rate, and so save one pass in three.
    """

    step: float = 1.0
    needs_gap = True

    def __post_init__(self) -> None:
        if not (isinstance(self.step, Real) and 0 < self.step <= 1):
            raise ValueError(f"step is {self.step!r}; pass a number above 0 and at most 1.")

    def rate(self, progress: Progress, current: float) -> float:
        if not progress.gap:
            return 1.0
        wanted = progress.log_size / progress.gap
        return wanted if wanted < self.step * current else current


def as_schedule(rate: Any) -> Schedule:
    """Return what a `rate=` stands for: a number, a schedule, or a schedule's class."""
    rate = rate() if isinstance(rate, type) else rate
    return rate if isinstance(rate, Schedule) else Constant(rate)
