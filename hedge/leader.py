"""Follow the Leader: play what has lost least so far."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedge.checks import numbers
from hedge.classes.base import HypothesisClass, Stream
from hedge.compiler.budget import Meter
from hedge.compiler.constraints import normalise, when
from hedge.compiler.jit import Floats, Indices, Ints
from hedge.compiler.network import Network
from hedge.compiler.solver import Solver
from hedge.compiler.space import whole_number
from hedge.game import OnProgress, play_rounds
from hedge.mixins import Kept
from hedge.rates import Stepped
from hedge.state import ClassLearner
from hedge.trace import BaseTrace, Hindsight, Trace

_WIDTH = 4  # Of the noise, times the rate: it then spreads about as Hedge's draws do.


class FollowTheLeader:
    """Plays what has lost least so far: a hypothesis of `cls`, or with no class a point.

    It makes a `ClassLeader` or a `MeanLeader`, which say more.

    Examples
    --------
    >>> from hedge.classes import Experts
    >>> FollowTheLeader(Experts(2)).play([[0.5, 0], [0, 1], [1, 0], [0, 1]]).losses[1:]
    array([1., 1., 1.])
    >>> FollowTheLeader().play([2.0, 4.0, 3.0]).losses
    array([4., 4., 0.])
    """

    def __new__(kind, cls: Any = None, *arguments: Any, **options: Any) -> Any:
        if kind is not FollowTheLeader:
            return super().__new__(kind)
        return super().__new__(MeanLeader if cls is None or np.isscalar(cls) else ClassLeader)


class _UnboundedTrace(Trace):
    @property
    def bound(self) -> float:
        """Infinity: on some streams the regret grows linearly."""
        return math.inf


class _PerturbedTrace(Trace):
    def _fresh_bound(self, best: Indices) -> float:
        # Noise shifted by a round's losses is the same noise, but for a chance of their sum over
        # its width. Knowing that round in advance would cost only the noise's own range.
        assert self._stream.linear is not None
        widths = _WIDTH / self._falling_rates
        shifts = np.abs(self._stream.linear[: len(widths)]).sum(axis=1)
        return float(
            self._sure_ranges @ np.minimum(1, shifts / widths) + len(best) * widths[-1] / 4
        )


class ClassLeader(FollowTheLeader, ClassLearner):
    """Follow the Leader over a hypothesis class. Its regret can grow linearly.

    Parameters
    ----------
    perturbed
        Before each choice add fresh uniform noise, of a width that grows as sqrt(t), to the loss
        of each value of each variable. On a decision set the expected regret is then O(sqrt(T)).
        On other classes nothing is guaranteed, and each round is a new search.
    seed, options
        As for `Hedge`: `engine`, `budget`, `window`, `class_weight`, `loss_range`, `discount`.
    """

    _STATE = (*ClassLearner._STATE, "perturbed")

    def __init__(
        self, cls: HypothesisClass, perturbed: bool = False, seed: Any = None, **options: Any
    ) -> None:
        self.perturbed = bool(perturbed)
        ClassLearner.__init__(self, cls, Stepped() if perturbed else 1.0, seed, **options)

    def _trace_type(self) -> type[Trace]:
        return _PerturbedTrace if self.perturbed and self.cls.linear else _UnboundedTrace

    def best(self) -> tuple[Any, float]:
        """Return the hypothesis of least loss so far, the shortest among equals, and its loss."""
        assignment = self._best(0)
        return self.cls.hypothesis(assignment), self.network.loss(assignment)

    def sample(self) -> Any:
        """Return the next round's play."""
        return self.cls.hypothesis(self._ask(self._leader))

    def expected_loss(self, *instance: Any) -> float:
        """Return the loss of the leader on an instance, leaving any noise out."""
        return self.cls.loss(self.best()[0], *instance)

    def _leader(self, meter: Meter) -> Indices:
        network, space = self.network, self.network.space
        if not self.perturbed:
            return self._engines().best(network, meter)
        width = _WIDTH / self._history.rate
        if network.linear is not None:
            noise = width * self._rng.uniform(-0.5, 0.5, len(network.linear))
            return self._engines().best(network._replace(linear=network.linear + noise), meter)
        noisy = [
            when({variable.name: [value]}, weight=width * self._rng.random())
            for variable in space.variables
            for value in variable.domain
        ]
        added = normalise(noisy, space)[0]
        ledger = network.ledger.part(0, network.size).append(network.size, added)
        network = network._replace(ledger=ledger, size=network.size + len(added))
        return Solver(network, self.engine, self.budget).best(network, meter)

    def _batch_length(self, ranges: Floats, meter: Meter) -> int:
        return 1 if self.perturbed or self.cls.linear else super()._batch_length(ranges, meter)

    def _choose(
        self, staged: Network, stops: Ints, stream: Stream, out: Indices, meter: Meter
    ) -> int:
        out[: len(stops)] = self._leader(meter)
        if len(stops) == 1:
            return 1
        # A leader stays one for as long as it pays for no constraint.
        pays = stream.paid(self.cls.space.start, out[: len(stops)]) > stream.offsets
        return int(pays.argmax()) + 1 if pays.any() else len(stops)

    def __repr__(self) -> str:
        return f"<FollowTheLeader over {self.cls!r}, {self.rounds:,} rounds>"


@dataclass(eq=False, repr=False)
class MeanTrace(BaseTrace):
    """What one call of `MeanLeader.play` did."""

    _points: Floats
    _earlier: int  # The number of earlier rounds.
    _start: Floats  # Their mean.

    def _found(self) -> Hindsight:
        mean = self._points.mean(axis=0) if len(self._points) else self._start
        return Hindsight(mean, ((self._points - mean) ** 2).sum(axis=1), True)

    def _quick_facts(self) -> dict[str, object]:
        return self._regret_facts()

    @property
    def bound(self) -> float:
        """8 B^2 (1 + ln T) for points at most B long, plus the best point's earlier lag."""
        if not len(self.losses):
            return 0.0
        square = max((self._points**2).sum(axis=1).max(), self._start @ self._start)
        lag = self._earlier * ((self.best[0] - self._start) ** 2).sum()
        return float(8 * square * (1 + math.log(len(self.losses))) + lag)


class MeanLeader(FollowTheLeader, Kept):
    """Follow the Leader under squared distance: it plays the mean of the points so far, first 0.

    Parameters
    ----------
    dimension
        Of the points; by default the first one's. Numbers are points of dimension 1.
    """

    def __init__(self, dimension: int | None = None) -> None:
        size = 0 if dimension is None else whole_number("dimension", dimension, 1)
        self._state = 0, np.zeros(size)

    @property
    def rounds(self) -> int:
        """The number of rounds so far."""
        return self._state[0]

    def sample(self) -> Floats:
        """Return the next round's play."""
        return self._state[1].copy() if self._state[1].size else np.zeros(1)

    def expected_loss(self, point: Any) -> float:
        """Return the loss that a round with this point would bring."""
        return float(((self._checked([point])[0] - self.sample()) ** 2).sum())

    def update(self, point: Any) -> None:
        """Add one round."""
        self._advance(self._checked([point]), np.zeros(1))

    def play(self, points: Any, *, progress: OnProgress = None) -> MeanTrace:
        """Play a stream with a point in each row."""
        rows = self._checked(points)
        before = self.rounds, self.sample() + np.zeros(rows.shape[1])
        batch = 2**20 // rows.shape[1]
        return play_rounds(
            self,
            len(rows),
            lambda first, out: self._advance(rows[first : first + batch + 1], out),
            lambda losses, seconds: MeanTrace(losses, seconds, rows[: len(losses)], *before),
            progress,
        )

    def _checked(self, points: Any) -> Floats:
        rows, size = numbers("points", points), self._state[1].size
        if rows.ndim == 1:
            rows = rows.reshape(-1, 1 if rows.size else size or 1)
        if rows.ndim != 2 or not 0 < rows.shape[1] == (size or rows.shape[1]):
            raise ValueError(f"The points have shape {rows.shape}; pass (rounds, {size or 'd'}).")
        return rows

    def _advance(self, rows: Floats, out: Floats) -> None:
        start, counts = self.sample(), self.rounds + np.arange(1, len(rows) + 1)
        means = start + np.cumsum(rows - start, axis=0) / counts[:, None]
        out[0] = ((rows[0] - start) ** 2).sum()
        out[1 : len(rows)] = ((rows[1:] - means[:-1]) ** 2).sum(axis=1)
        self._state = int(counts[-1]), means[-1].copy()

    def __repr__(self) -> str:
        return f"<FollowTheLeader under squared distance, {self.rounds:,} rounds>"
