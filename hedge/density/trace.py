"""The record of a stream that `DensityHedge` played."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hedge.classes.features import Codes
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.jit import Floats, Indices, Ints
from hedge.density.counts import Counts
from hedge.density.logits import Logits
from hedge.density.parameters import Parameters
from hedge.trace import BaseTrace, Hindsight


@dataclass(eq=False, repr=False)
class DensityTrace(BaseTrace):
    """What one call of `DensityHedge.play` did. The best model is searched for when first needed.

    Attributes
    ----------
    every
        The rounds in a block: from one pass to the next.
    """

    every: int
    _codes: Codes
    _before: Ints  # The counts.
    _log_weights: Floats  # The structures' scores before.
    _budget: Budget

    def _found(self) -> Hindsight:
        return self._searched[1]

    @cached_property
    def _searched(self) -> tuple[Indices, Hindsight]:
        return self._search(Meter(self._budget))

    @abstractmethod
    def _search(self, meter: Meter) -> tuple[Indices, Hindsight]:
        """Return the best structure on these rounds, and its model."""

    def _after(self, parameters: Parameters, meter: Meter) -> Ints:
        counts = self._before.copy()
        parameters.cells.add(counts, self._codes, 1, meter)
        return counts


@dataclass(eq=False, repr=False)
class MixtureTrace(DensityTrace):
    """`losses` are the mixture's, a block's total being spread evenly over its rounds.

    The best model is the structure whose own counts predict the rows best, one after another.
    """

    _parameters: Counts

    def _search(self, meter: Meter) -> tuple[Indices, Hindsight]:
        parameters, after = self._parameters, self._after(self._parameters, meter)
        gains = parameters.terms(parameters.evidence(after))[0] - self._log_weights
        vector = parameters.heaviest(gains, meter)
        losses = parameters.losses(vector, self._before, self._codes)
        return vector, Hindsight(parameters.model(vector, after), losses, True)

    @cached_property
    def bound(self) -> float:
        """A sure bound on the regret: ln(1 / P(best)) when play began, so ln |H| at first."""
        tally = self._parameters.family.tally(self._log_weights, Meter(self._budget))
        assert tally is not None
        return max(0.0, tally.log_total - float(self._log_weights @ self._searched[0]))


@dataclass(eq=False, repr=False)
class DescentTrace(DensityTrace):
    """`losses` are the drawn models'. The best model has the best fixed logits in the box.

    Attributes
    ----------
    rates, ranges
        For each round: Hedge's rate at its draw, and a bound on the range of the losses.
    """

    rates: Floats
    ranges: Floats
    _parameters: Logits
    _log_size: float  # ln of the number of rooted structures.

    def _search(self, meter: Meter) -> tuple[Indices, Hindsight]:
        counts = self._after(self._parameters, meter) - self._before
        logs, (gains, _) = self._parameters.fitted(counts, meter)
        vector = self._parameters.heaviest(gains, meter)
        model = self._parameters.model(vector, logs)
        return vector, Hindsight(model, -model.log_prob_of_codes(self._codes), True)

    @cached_property
    def bound(self) -> float:
        """A bound on the expected regret: Hedge's over rooted structures, plus OGD's.

        Hedge's is ln |H| / rate_T + sum of rate_t B_t^2 / 8, a block being one round, plus the lag
        of the best structure behind the leader when play began.
        """
        if len(self.losses) == 0:
            return 0.0
        parameters, meter, best = self._parameters, Meter(self._budget), self._searched[0]
        firsts = np.arange(0, len(self.losses), self.every)
        # Until the first loss the rate makes no difference, so it may be taken as the next one.
        rates = np.maximum.accumulate(self.rates[::-1])[::-1][firsts]
        hedge = self._log_size / rates[-1] if rates[-1] else math.inf
        hedge += rates @ np.add.reduceat(self.ranges, firsts) ** 2 / 8
        leader = parameters.heaviest(self._log_weights, meter)
        lag = self._log_weights @ leader - self._log_weights @ best
        descent = parameters.regret_bound(best, self._before, self._after(parameters, meter))
        return float(hedge + lag + descent)
