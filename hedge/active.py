"""Active learning: ask for a label only where draws from the learner disagree."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedge.checks import fraction
from hedge.classes.base import HypothesisClass, Stream
from hedge.compiler.budget import Meter
from hedge.compiler.jit import Flags, Floats
from hedge.compiler.space import whole_number
from hedge.game import OnProgress
from hedge.learner import Hedge
from hedge.trace import Trace

_LEAST_NOISE = 1e-40
_LONGEST_BATCH = 4096


@dataclass(eq=False, repr=False)
class ActiveTrace(Trace):
    """A trace whose losses and regret count every row, whether or not its label was asked for.

    Attributes
    ----------
    asked
        For each round, whether the learner saw the label.
    """

    asked: Flags

    @property
    def labels(self) -> int:
        """The number of labels asked for."""
        return int(self.asked.sum())

    @property
    def bound(self) -> float:
        """Infinity: with labels left out, nothing holds on every stream."""
        return math.inf


class ActiveLearner(Hedge):
    """Hedge over classifiers that wants a row's label only if its draws disagree on that row.

    This is query by committee. On thresholds it needs O(log(1 / error)) labels, where a passive
    learner needs 1 / error. `rounds` counts the labels.

    Parameters
    ----------
    noise
        How often a label is wrong. The rate is ln((1 - noise) / noise), so the weights are the
        posterior.
    committee
        The number of draws for each row. More ask sooner, and for more labels.
    seed, options
        As for `Hedge`.

    Examples
    --------
    >>> from hedge.classes import Thresholds
    >>> learner = ActiveLearner(Thresholds(), seed=0)
    >>> learner.update(0.3, 0)
    >>> learner.wants(0.2)
    False
    """

    _STATE = (*Hedge._STATE, "committee")

    def __init__(
        self,
        cls: HypothesisClass,
        noise: float = 0.0,
        committee: int = 2,
        seed: Any = None,
        **options: Any,
    ) -> None:
        if fraction("noise", noise) >= 0.5:
            raise ValueError(f"noise is {noise!r}; labels that say anything have less than 0.5.")
        self.committee = whole_number("committee", committee, 2)
        super().__init__(cls, math.log((1 - noise) / max(noise, _LEAST_NOISE)), seed, **options)
        if cls.linear:
            raise ValueError("Active learning is for classifiers; decision sets have `observe`.")

    def wants(self, x: Any) -> bool:
        """Return whether a fresh committee disagrees on `x`. If so, `update` with its label."""
        return bool(np.ptp(self._votes(self.cls.stream([x], [True]))))

    def _votes(self, stream: Stream) -> Floats:
        """Return each member's loss in each round; they differ under one label if under both."""
        draws = np.empty((self.committee, len(stream.ranges), len(self.cls.variables)), np.uint32)
        self._draw(draws.reshape(-1, draws.shape[2]), 0)
        return np.array([stream.paid(self.cls.space.start, member) for member in draws])

    def play(  # type: ignore[override]
        self, X: Any, y: Any, *, max_labels: int | None = None, progress: OnProgress = None
    ) -> ActiveTrace:
        """Go through a stream, and learn only from the labels that are wanted.

        Each round's play is the committee's first draw. The other labels only fill the trace.
        """
        stream = self._weighted_stream((X, y), None)
        meter = Meter(self.budget)
        before = self._history
        limit = math.inf if max_labels is None else whole_number("max_labels", max_labels)
        seen, asked = _Seen(), np.zeros(len(stream.ranges), np.bool_)
        sizes = np.zeros(len(asked), np.int64)

        def advance(first: int, losses: Floats) -> None:
            meter.check_time()
            n_labels = self.rounds - before.rounds
            size = min(_LONGEST_BATCH, 1 + first // (1 + n_labels), len(losses))
            votes = self._votes(stream.part(first, first + size))
            split = np.flatnonzero(np.ptp(votes, axis=0) * (n_labels < limit))
            stop = first + (split[0] + 1 if len(split) else size)
            losses[: stop - first] = votes[0, : stop - first]
            sizes[first:stop] = self._nodes()
            if len(split):
                self.add_stream(stream.part(stop - 1, stop))
                asked[stop - 1] = True
            seen.rounds = int(stop)

        logs = np.full(len(asked), self.rate), sizes, asked
        return self._played(stream, advance, ActiveTrace, logs, progress, seen)


@dataclass
class _Seen:
    rounds: int = 0
