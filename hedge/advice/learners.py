"""The learners that mix experts."""

import math
import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from hedge.advice.mixing import ABSOLUTE, LINEAR, LOG, SQUARED, State, mix, score
from hedge.advice.trace import AdviceTrace
from hedge.checks import fraction, numbers, positive
from hedge.classes.selections import Experts
from hedge.compiler.jit import Floats
from hedge.game import OnProgress, play_rounds
from hedge.mixins import Kept, weight_facts

LOSSES = {"squared": SQUARED, "absolute": ABSOLUTE, "log": LOG}
_REWORDED = {"loss": "forecast", "losses": "forecasts"}
_BATCH_CELLS = 2**19


class _Mixture(Kept):
    def __init__(
        self, experts: int | Iterable[Hashable], loss: int, rate: float | None, share: float
    ) -> None:
        self.cls, self._loss, self.share = Experts(experts), loss, fraction("share", share)
        if share == 1:
            raise ValueError("share is 1, so nothing would be learnt; pass less.")
        self._tunes, n = rate is None, len(self.cls.items)
        start = math.inf if rate is None else positive("rate", rate)
        self._state = State(np.full(n, -math.log(n)), start)

    @property
    def weights(self) -> Floats:
        """Each expert's weight in the next round; they sum to 1."""
        return np.exp(self._state.log_weights)

    def marginals(self) -> Floats:
        """Return `weights`, as `Hedge` over `Experts` does."""
        return self.weights

    @property
    def rate(self) -> float:
        """The next round's rate."""
        return self._state.rate

    @property
    def rounds(self) -> int:
        """The number of rounds so far."""
        return self._state.rounds

    def _play(self, advice: Floats, outcomes: Floats, progress: OnProgress) -> AdviceTrace:
        own, weights = np.empty((2, *advice.shape))
        score(self._loss, advice, outcomes, own)
        forecasts, rates = np.empty((2, len(advice)))
        before, size = self._state, 1 + _BATCH_CELLS // advice.shape[1]

        def advance(first: int, out: Floats) -> None:
            state, now = self._state, slice(first, first + size)
            log_weights, rules = state.log_weights.copy(), (self._loss, self.share, self._tunes)
            given = advice[now], outcomes[now], own[now]
            logs = weights[now], forecasts[now], rates[now], out
            after = mix(*rules, log_weights, *state[1:], *given, *logs)
            self._state = State(log_weights, *after)

        def record(losses: Floats, seconds: Floats) -> AdviceTrace:
            n, context = len(losses), (self.cls.items, self.share, before, self._state)
            return AdviceTrace(
                losses, seconds, forecasts[:n], weights[:n], own[:n], *context, rates[:n]
            )

        return play_rounds(self, len(advice), advance, record, progress)

    def _facts(self) -> dict[str, object]:
        return super()._facts() | weight_facts(self.weights, self.cls.items)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} over {len(self.cls.items)} experts, {self.rounds:,} rounds>"


class FixedShare(_Mixture):
    """Hedge over experts that, after each round, mixes its weights with the uniform ones.

    No expert falls far behind, so it follows a best expert that changes. It suffers the weighted
    mean of the losses. A round costs O(experts).

    Parameters
    ----------
    experts
        Their number, or their names.
    rate
        By default it tunes itself to the losses' scale, as `AdaHedge` does.
    share
        The uniform weights' part: about how often the best expert changes.

    Examples
    --------
    >>> learner = FixedShare(2, rate=math.log(2), share=0.5)
    >>> learner.update([0, 1])
    >>> (12 * learner.weights).round(9).tolist()
    [7.0, 5.0]
    """

    def __init__(
        self, experts: int | Iterable[Hashable], rate: float | None = None, share: float = 0.01
    ) -> None:
        super().__init__(experts, LINEAR, rate, share)

    def expected_loss(self, losses: Any) -> float:
        """Return the loss that this round would bring."""
        return float(self.weights @ self.cls.vector(losses))

    def update(self, losses: Any) -> None:
        """Add one round: each expert's loss, in order or by name."""
        self.play(self.cls.vector(losses)[None])

    def play(self, losses: Any, *, progress: OnProgress = None) -> AdviceTrace:
        """Play a table with a row for each round and a column for each expert."""
        table = self.cls.matrix(losses)
        return self._play(table, np.zeros(len(table)), progress)


class Forecaster(_Mixture):
    """Forecasts the weighted mean of the experts' forecasts, and weighs each by its past losses.

    Parameters
    ----------
    loss
        ``"squared"``, ``"absolute"``, or ``"log"`` for probabilities of an outcome of 0 or 1.
    experts, rate, share
        As for `FixedShare`. For log-loss the default rate is 1, which is Bayes' rule.

    Examples
    --------
    >>> learner = Forecaster(["low", "high"], "log")
    >>> learner.update({"low": 0.2, "high": 0.6}, 1)
    >>> round(learner.predict([0.2, 0.6]), 9)
    0.5
    """

    def __init__(
        self,
        experts: int | Iterable[Hashable],
        loss: str = "squared",
        rate: float | None = None,
        share: float = 0.0,
    ) -> None:
        if loss not in LOSSES:
            raise ValueError(f"loss is {loss!r}; pass one of {list(LOSSES)}.")
        super().__init__(
            experts, LOSSES[loss], 1 if loss == "log" and rate is None else rate, share
        )

    def predict(self, advice: Any) -> float:
        """Return the forecast, from each expert's."""
        return float(self.weights @ self._advice(self.cls.vector, advice))

    def expected_loss(self, advice: Any, outcome: float) -> float:
        """Return the loss that this round would bring."""
        loss = np.empty((1, 1))
        score(self._loss, np.array([[self.predict(advice)]]), self._outcomes([outcome], 1), loss)
        return loss.item()

    def update(self, advice: Any, outcome: float) -> None:
        """Add one round: each expert's forecast, in order or by name, and what happened."""
        self.play(self._advice(self.cls.vector, advice)[None], [outcome])

    def play(self, advice: Any, outcomes: Any, *, progress: OnProgress = None) -> AdviceTrace:
        """Play a table with a row for each round and a column for each expert."""
        table = self._advice(self.cls.matrix, advice)
        return self._play(table, self._outcomes(outcomes, len(table)), progress)

    def _advice(self, read: Any, advice: Any) -> Floats:
        try:
            values = numbers("advice", read(advice))
        except ValueError as error:
            # The class of experts speaks of losses; names are in quotes, and stay as they are.
            message = re.sub(r"'.*?'|\w+", lambda m: _REWORDED.get(m[0], m[0]), str(error))
            raise ValueError(message) from None
        if self._loss == LOG and (odd := values[(values <= 0) | (values >= 1)]).size:
            raise ValueError(
                f"A forecast is {odd[0]:g}; log-loss needs probabilities strictly between 0 and 1, "
                "so clip them."
            )
        return values

    def _outcomes(self, outcomes: Any, n_rounds: int) -> Floats:
        values = numbers("outcomes", outcomes)
        if values.shape not in ((n_rounds,), (n_rounds, 1)):
            raise ValueError(f"The outcomes have shape {values.shape}; pass ({n_rounds},).")
        if self._loss == LOG and (odd := values[(values != 0) & (values != 1)]).size:
            raise ValueError(f"An outcome is {odd[0]:g}; under log-loss, outcomes are 0 or 1.")
        return values.ravel()
