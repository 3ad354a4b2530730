"""The record of a stream that a mixture of experts played."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from hedge.advice.mixing import State
from hedge.compiler.jit import Floats
from hedge.compiler.space import whole_number
from hedge.trace import BaseTrace, Hindsight


@dataclass(eq=False, repr=False)
class AdviceTrace(BaseTrace):
    """What one call of `play` did. `best` is an expert's name, and its loss.

    Attributes
    ----------
    forecasts
        For each round, the weighted mean of the advice (for `FixedShare`, of the losses).
    weights, expert_losses
        For each round and expert.
    """

    forecasts: Floats
    weights: Floats
    expert_losses: Floats
    _names: list[Hashable]
    _share: float
    _before: State
    _after: State
    _rates: Floats  # After each round.

    def _found(self) -> Hindsight:
        best = int(self.expert_losses.sum(axis=0).argmin())
        return Hindsight(self._names[best], self.expert_losses[:, best], True)

    def _quick_facts(self) -> dict[str, object]:
        return self._regret_facts()

    @property
    def bound(self) -> float:
        """A bound on the regret against the best single expert."""
        return self.shifting_bound(0)

    def shifting_regret(self, switches: int) -> float:
        """Return the regret against the best sequence of experts with at most so many switches."""
        totals = np.vstack([0 * self._before.log_weights, self.expert_losses.cumsum(axis=0)])
        least = totals.min(axis=1)  # Up to each round, with the switches allowed so far.
        for _ in range(min(whole_number("switches", switches), len(self.losses))):
            least = (totals + np.minimum.accumulate(least[:, None] - totals)).min(axis=1)
        return float(self.losses.sum() - least[-1])

    def shifting_bound(self, switches: int) -> float:
        """Return a bound on `shifting_regret`.

        At a constant rate it is (ln n + switches ln(n / share) - T ln(1 - share)) / rate + gap,
        the gap being the sum of loss less mix loss: at most rate T B^2 / 8 for losses of range B,
        and 0 for log-loss at rate 1.
        """
        n, share, before = len(self._names), self._share, self._before
        whole_number("switches", switches)
        if not len(self.losses) or self._after.rate == math.inf:
            return 0.0
        if switches and not share:
            return math.inf
        behind = (-before.log_weights.min() - math.log(n)) / before.rate
        moves = math.log(n) + (switches and switches * math.log(n / share))
        stays = -math.log1p(-share) * float((1 / self._rates).sum())
        return float(behind + moves / self._after.rate + stays + self._after.gap - before.gap)
