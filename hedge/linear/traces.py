"""The record of a stream that a linear learner played."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hedge import margins
from hedge.compiler.jit import Floats
from hedge.descent import Region, regret_bound
from hedge.margins import DIAMETER, INTERCEPT, LONGEST, ROUNDS, WEIGHTS
from hedge.trace import BaseTrace, Hindsight


@dataclass(eq=False, repr=False)
class LinearTrace(BaseTrace):
    """What one call of a linear learner's `play` did. The best weights are found when needed.

    Attributes
    ----------
    scores
        For each round, w . x before the update.
    """

    scores: Floats
    _X: Floats
    _y: Floats
    _before: Floats  # The learner's state.
    _after: Floats

    @property
    def mistakes(self) -> int:
        """The rounds in which the score did not have the label's sign; a score of 0 has none."""
        return int(np.count_nonzero(self.scores * self._y <= 0))

    @property
    def proved(self) -> bool:
        """Whether it is certain that no weights do better than `best`, to 1 part in 1,000."""
        return self._found().proved

    @property
    def _rows(self) -> Floats:
        if not self._after[INTERCEPT]:
            return self._X
        return np.column_stack([self._X, np.ones(len(self._X))])

    @abstractmethod
    def _search(self) -> tuple[Floats, bool]: ...

    @cached_property
    def _hindsight(self) -> Hindsight:
        weights, proved = self._search()
        loss = int(self._after[margins.LOSS])
        losses = margins.losses_of(loss, self._rows @ weights, self._y)[0]
        return Hindsight(weights, losses, proved or not losses.any())

    def _found(self) -> Hindsight:
        return self._hindsight

    def _quick_facts(self) -> dict[str, object]:
        return self._regret_facts() if "_hindsight" in vars(self) else {}


class DescentTrace(LinearTrace):
    """A trace of `OGD`. Regret is against the best weights in its region."""

    def _search(self) -> tuple[Floats, bool]:
        loss, kind, low, high = self._after[:DIAMETER].tolist()
        return margins.best_in(Region(int(kind), low, high), int(loss), self._rows, self._y)

    @property
    def bound(self) -> float:
        """2 D L sqrt(T); at a constant rate, D^2 / (2 rate) + rate L^2 T / 2.

        D is the region's diameter, and L the longest gradient so far.
        """
        diameter, longest, rate = self._after[[DIAMETER, LONGEST, margins.RATE]].tolist()
        if rate:
            return float(diameter**2 / rate + rate * longest**2 * len(self.losses)) / 2
        return regret_bound(diameter, longest, int(self._after[ROUNDS]))


class PerceptronTrace(LinearTrace):
    """A trace of `Perceptron`. Regret is against the separator of widest margin.

    Where there is none, the fewest mistakes are NP-hard to find. `best` is then a vector of low
    hinge loss, and is not `proved`.
    """

    def _search(self) -> tuple[Floats, bool]:
        price = self._radius * math.sqrt(self.mistakes)
        return margins.separator(self._rows, self._y, price), False

    @property
    def _radius(self) -> float:
        return float(np.linalg.norm(self._rows, axis=1).max(initial=0))

    @property
    def mistake_bound(self) -> float:
        """(R / margin)^2 for separable rows at most R long.

        In general it is the greatest M with M <= H + R |u| sqrt(M), u being `best` and H its hinge
        loss. Weights w from earlier rounds add |u| |w| - u . w to H.
        """
        best, start = self.best[0], self._before[WEIGHTS:]
        length = float(np.linalg.norm(best))
        hinge = margins.losses_of(margins.HINGE, self._rows @ best, self._y)[0].sum()
        hinge += max(0.0, length * np.linalg.norm(start) - best @ start)
        half = self._radius * length / 2
        return (half + math.sqrt(half**2 + hinge)) ** 2

    @property
    def bound(self) -> float:
        """`mistake_bound`, less the mistakes of `best`."""
        return self.mistake_bound - self.best[1]
