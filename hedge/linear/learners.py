"""The linear learners."""

import math
from collections.abc import Hashable
from typing import Any, Generic, TypeVar

import numpy as np

from hedge import margins
from hedge.checks import numbers, positive
from hedge.classes.cells import is_row
from hedge.compiler.jit import Floats
from hedge.compiler.space import whole_number
from hedge.descent import LARGEST, Region, ball
from hedge.game import OnProgress, play_rounds
from hedge.linear.rows import Layout
from hedge.linear.traces import DescentTrace, LinearTrace, PerceptronTrace
from hedge.margins import DIAMETER, INTERCEPT, ROUNDS, WEIGHTS, learn_one, score_one
from hedge.mixins import Kept, weight_facts

LOSSES = {"hinge": margins.HINGE, "squared": margins.SQUARED, "log": margins.LOG}
_SIGNS: dict[Hashable, float] = {-1: -1.0, 0: -1.0, 1: 1.0}
_BATCH_CELLS = 2**22


_Trace = TypeVar("_Trace", bound=LinearTrace)


class _LinearLearner(Kept, Generic[_Trace]):
    """Rows are sequences of numbers, or dicts with the same keys; labels are 0 or -1, and 1."""

    _trace_type: type[_Trace]

    def __init__(
        self, features: int | None, loss: int, region: Region, rate: float, intercept: bool
    ) -> None:
        self._region, self._classifies = region, loss != margins.SQUARED
        self._state = np.array([loss, *region, 0, rate, bool(intercept), 0, 0], np.float64)
        self._layout = Layout(None)
        if features is not None:
            width = whole_number("features", features, 1)
            self._state, self._layout = self._sized(width), Layout(width)

    @property
    def rounds(self) -> int:
        """The number of rounds so far."""
        return int(self._state[ROUNDS])

    @property
    def weights(self) -> Floats:
        """The next round's play; with an intercept, that comes last."""
        return self._state[WEIGHTS:].copy()

    def update(self, x: Any, y: Any) -> None:
        """Add one round."""
        # The usual row and label take the short way; all else is checked as a stream of one.
        try:
            target = _SIGNS[y] if self._classifies else float(y)
        except (KeyError, OverflowError, TypeError, ValueError):
            target = math.inf
        row = self._layout.quick(x)
        if row is None or not abs(target) <= LARGEST or not learn_one(self._state, row, target):
            self.play([x], [y])

    def score(self, X: Any) -> Any:
        """Return w . x for a row, or for each row of a table."""
        row = self._layout.quick(X)
        if row is not None and (score := score_one(self._state, row)) == score:
            return score
        one = is_row(X)
        rows = self._layout.table([X] if one else X)[0]
        state = self._sized(rows.shape[1])
        scores = rows @ state[WEIGHTS:][: rows.shape[1]] + state[INTERCEPT] * state[-1]
        return float(scores[0]) if one else scores

    def predict(self, X: Any) -> Any:
        """Return whether the score is positive; under squared loss, the score."""
        return self.score(X) > 0 if self._classifies else self.score(X)

    def expected_loss(self, x: Any, y: Any) -> float:
        """Return the loss that this round would bring."""
        loss, score = int(self._state[margins.LOSS]), np.array([self.score(x)])
        return float(margins.losses_of(loss, score, self._labels([y], 1))[0][0])

    def play(self, X: Any, y: Any, *, progress: OnProgress = None) -> _Trace:
        """Play a stream, which is checked first. The trace refers to `X`: do not change it."""
        rows, layout = self._layout.table(X)
        labels, scores = self._labels(y, len(rows)), np.empty(len(rows))
        self._state, self._layout = self._sized(rows.shape[1]), layout
        before, size = self._state.copy(), 1 + _BATCH_CELLS // rows.shape[1]

        def advance(first: int, out: Floats) -> None:
            batch = slice(first, first + size)
            margins.learn_many(self._state, rows[batch], labels[batch], scores[batch], out)

        def record(losses: Floats, seconds: Floats) -> _Trace:
            played = (column[: len(losses)] for column in (scores, rows, labels))
            return self._trace_type(losses, seconds, *played, before, self._state.copy())  # type: ignore[call-arg]

        return play_rounds(self, len(rows), advance, record, progress)

    def _sized(self, n_features: int) -> Floats:
        """Return the state, with its first weights if it has none yet."""
        if self._layout.width:
            return self._state
        n_weights = n_features + int(self._state[INTERCEPT])
        state = np.append(self._state[:WEIGHTS], self._region.start(n_weights))
        state[DIAMETER] = self._region.diameter(n_weights)
        return state

    def _labels(self, y: Any, n_rows: int) -> Floats:
        labels = numbers("y", y)
        if labels.shape != (n_rows,):
            raise ValueError(f"There are {n_rows} rows, but the labels have shape {labels.shape}.")
        if not self._classifies:
            return labels.copy()
        if (odd := labels[(labels != 0) & (np.abs(labels) != 1)]).size:
            raise ValueError(f"A label is {odd[0]:g}; labels are 0 and 1, or -1 and 1, or bools.")
        return 2.0 * (labels > 0) - 1

    def _facts(self) -> dict[str, object]:
        names = self._layout.names or [f"w{i + 1}" for i in range(self._layout.width or 0)]
        return super()._facts() | weight_facts(self.weights, [*names, "intercept"])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.weights)} weights, {self.rounds:,} rounds>"


class OGD(_LinearLearner[DescentTrace]):
    """Online gradient descent: step against the gradient, then to the region's nearest point.

    Round t has the rate D / (L sqrt(t)), D being the region's diameter and L the longest gradient
    so far. On any stream the regret is then at most 2 D L sqrt(T). A round costs O(features).

    Parameters
    ----------
    features
        Their number; by default the first row's.
    loss
        ``"hinge"`` or ``"log"`` for labels, ``"squared"`` for numbers.
    region
        `hedge.ball(radius)`, `hedge.box(low, high)` or `hedge.simplex()`; by default the unit ball.
    rate
        A constant rate instead.
    intercept
        Add a feature that is always 1.

    Examples
    --------
    >>> learner = OGD(loss="hinge")
    >>> learner.update([3.0, 4.0], 1)
    >>> learner.weights.round(9).tolist()
    [0.6, 0.8]
    """

    _trace_type = DescentTrace

    def __init__(
        self,
        features: int | None = None,
        loss: str = "hinge",
        region: Region | None = None,
        *,
        rate: float | None = None,
        intercept: bool = False,
    ) -> None:
        if loss not in LOSSES:
            raise ValueError(f"loss is {loss!r}; pass one of {list(LOSSES)}.")
        if not isinstance(region, Region | None):
            raise TypeError(f"region is {region!r}; pass hedge.ball(), .box() or .simplex().")
        constant = 0.0 if rate is None else positive("rate", rate)
        super().__init__(features, LOSSES[loss], region or ball(), constant, intercept)


class Perceptron(_LinearLearner[PerceptronTrace]):
    """Adds y x to its weights whenever the score lacks the label's sign. A mistake costs 1.

    If rows at most R long can be separated with margin m, it makes at most (R / m)^2 mistakes in
    any order. `features` and `intercept` are as for `OGD`.

    Examples
    --------
    >>> trace = Perceptron().play([[1, 0], [0, 1]] * 50, [1, 0] * 50)
    >>> trace.mistakes, round(trace.bound, 6)
    (2, 2.0)
    """

    _trace_type = PerceptronTrace

    def __init__(self, features: int | None = None, *, intercept: bool = False) -> None:
        super().__init__(features, margins.MISTAKE, ball(), 1.0, intercept)
