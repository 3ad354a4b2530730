"""Hedge over a hypothesis class."""

from collections.abc import Mapping
from typing import Any, overload

import numpy as np

from hedge.bandits import Estimate, estimate, read_cost
from hedge.checks import fraction, positive
from hedge.classes.base import HypothesisClass, Stream
from hedge.classes.decisions import Decision, DecisionSet
from hedge.compiler.budget import Budget, BudgetExceeded, Meter
from hedge.compiler.circuits.batches import evaluate_each
from hedge.compiler.circuits.weighted import WeightedCircuit
from hedge.compiler.compile import compile_network
from hedge.compiler.constraints import normalise
from hedge.compiler.distribution import Distribution
from hedge.compiler.jit import Floats, Indices, Ints
from hedge.compiler.network import Network
from hedge.exploring import Design, Explored, Origin, design_of, exploring_share
from hedge.game import OnProgress
from hedge.history import Block, History
from hedge.offpolicy import BanditTrace
from hedge.queries import Bounds, Compiled, Given, Queries
from hedge.rates import Schedule, gap_between
from hedge.state import ClassLearner
from hedge.trace import Trace

_TOLERANCE = "pass tolerance= to log_partition or expected_loss for certified bounds"
_KEPT_DESIGNS = 8  # One serves each `given=`.
_WIDER = "pass a larger tolerance="
# Limits on the rounds that are weighed in one call, which costs two spare passes.
_GATES_AHEAD, _FEWEST_AHEAD = 2**20, 12


class Hedge(ClassLearner, Queries):
    """Plays hypothesis h with probability proportional to prior(h) * exp(-rate * loss(h)).

    The state is a weighted constraint network, to which `update` only appends. Queries compile
    as much of it as they need. Every answer is exact, or the call raises `BudgetExceeded`.

    Parameters
    ----------
    cls
        The hypothesis class.
    rate
        A number, or a schedule from `hedge.rates`; by default `Stepped`.
    seed
        For the learner's own random generator.
    engine
        ``"auto"`` picks one for each query; or ``"lazy"``, ``"diagram"``, ``"circuit"``,
        ``"explicit"``.
    budget
        Limits on memory and on each call's time.
    window
        Count at most this many of the latest rounds. Old ones leave an eighth of it at a time.
    class_weight
        For rule classes: the weight of a row with each label, such as ``{1: 10}``.
    loss_range
        The most by which two hypotheses' losses differ in a round. A decision set that is not
        told has `AdaHedge` as its default rate, and needs two passes a round.
    discount
        For decision sets: each round multiplies the losses before it by this factor.
    explore
        For decision sets: the share of draws that explore, for `observe`. By default none do
        until a total cost or a negative one is observed, and then a falling share.

    Examples
    --------
    >>> import math
    >>> from hedge.classes import Monomials
    >>> learner = Hedge(Monomials(4, monotone=True), rate=math.log(2))
    >>> learner.update((0, 0, 1, 1), 1)
    >>> learner.update((1, 1, 0, 0), 0)
    >>> round(math.exp(learner.log_partition()), 9)
    8.75
    """

    _STATE = (*ClassLearner._STATE, "_explore")

    def __init__(
        self,
        cls: HypothesisClass,
        rate: float | Schedule | None = None,
        seed: Any = None,
        *,
        engine: str = "auto",
        budget: Budget | None = None,
        window: int | None = None,
        class_weight: Mapping[Any, float] | None = None,
        loss_range: float | None = None,
        discount: float = 1.0,
        explore: float | None = None,
    ) -> None:
        super().__init__(
            cls,
            rate,
            seed,
            engine=engine,
            budget=budget,
            window=window,
            class_weight=class_weight,
            loss_range=loss_range,
            discount=discount,
        )
        self._explore = None if explore is None else fraction("explore", explore)
        if explore is not None:
            self._decision_set("explore=")

    def _start(self, engine: str, budget: Budget) -> None:
        super()._start(engine, budget)
        self._designs: dict[int, Design] = {}  # By cube.

    @property
    def rate(self) -> float:
        """The next round's rate."""
        return self._history.rate

    def sample(self, n: int | None = None, *, given: Given = None) -> Any:
        """Return an exact draw, or a list of `n` independent ones.

        A draw from a decision set knows its `probability`, whatever the learner does later.
        """
        drawn = super().sample(n, given=given)
        if self.cls.linear:
            origin = self._origin(0 if given is None else self._cube(given))
            for decision in [drawn] if n is None else drawn:
                if isinstance(decision, Decision):
                    decision.origin = origin
        return drawn

    def observe(self, decision: Any, cost: Any) -> None:
        """Add one round of which only the cost of `decision` is known.

        The learner is updated with an unbiased estimate of every decision's loss. The cost of a
        draw may come any number of rounds late; any other decision is taken to be drawn now.

        Parameters
        ----------
        cost
            A dict with the loss of each item that was chosen (semi-bandit), or their sum (bandit).
        """
        cls = self._decision_set("observe")
        played, origin = cls.assignment(decision), getattr(decision, "origin", None)
        known = read_cost(cls, played, cost)
        if origin is None:
            drawn_from = self._distribution(0)
            if drawn_from.log_mass(cls.space.point(played)) == -np.inf:
                raise ValueError(f"{decision!r} is not one of the learner's decisions.")
        elif origin.history is self._history:
            drawn_from = self._distribution(origin.cube)
        else:
            drawn_from = origin.distribution()
        observed = self._history.observed
        self._learn(self._ask(lambda meter: estimate(drawn_from, played, known, observed, meter)))

    def _learn(self, found: Estimate) -> None:
        history = self._history._replace(observed=found.observed)
        block, spread = Block(1, 0, found.offset, found.linear), found.spread
        self._add(history, history.network.ledger, block, spread, spread * spread, with_gap=True)

    def _decision_set(self, what: str) -> DecisionSet:
        if not isinstance(self.cls, DecisionSet):
            raise ValueError(f"{what} is for decision sets, not for {type(self.cls).__name__}.")
        return self.cls

    def play(
        self,
        *columns: Any,
        weight: Any = None,
        progress: OnProgress = None,
        feedback: str = "full",
    ) -> Trace:
        """Play a stream, `(X, y)` for rules: in each round draw, suffer the loss, and update.

        The whole stream is checked first. On `BudgetExceeded` or Ctrl-C the learner keeps the
        rounds that were completed, and the exception's `trace` covers them.

        Parameters
        ----------
        weight
            For each round.
        progress
            Called now and then with the number of rounds just played.
        feedback
            For decision sets: whether the learner sees every item's loss (``"full"``), those of
            the items that it chose (``"semi"``), or only their sum (``"bandit"``). The last two
            give a `BanditTrace`.
        """
        if feedback == "full":
            return super().play(*columns, weight=weight, progress=progress)
        if feedback not in ("semi", "bandit"):
            raise ValueError(f"feedback is {feedback!r}; pass 'full', 'semi' or 'bandit'.")
        self._decision_set(f"feedback={feedback!r}")
        return self._play_partly(self._weighted_stream(columns, weight), feedback, progress)

    def _play_partly(self, stream: Stream, feedback: str, progress: OnProgress) -> BanditTrace:
        assert stream.linear is not None
        meter, table = Meter(self.budget), stream.linear
        rates, sizes = np.zeros(len(table)), np.zeros(len(table), np.int64)
        decisions, estimates = np.zeros(table.shape, np.uint8), np.zeros(table.shape)
        chances, detours, expected = np.zeros((3, len(table)))
        out = np.empty((1, table.shape[1]), np.uint32)

        def advance(now: int, losses: Floats) -> None:
            meter.check_time()
            drawn_from = self._distribution(0)
            drawn_from.draw(out, self._source)
            decisions[now], rates[now], sizes[now] = out[0], self.rate, self._nodes()
            chances[now] = drawn_from.probability(self.cls.space.point(out[0]))
            costs = table[now] * out[0]
            losses[0] = costs.sum()
            known = costs if feedback == "semi" else losses[0]
            found = estimate(drawn_from, out[0], known, self._history.observed, meter)
            weights = drawn_from.weights if isinstance(drawn_from, Explored) else drawn_from
            mean = weights.marginals()[1::2]
            detours[now] = (drawn_from.marginals()[1::2] - mean) @ table[now]
            estimates[now], expected[now] = found.linear, mean @ found.linear
            self._learn(found)

        logs = rates, sizes, decisions, chances, estimates, expected, detours
        return self._played(stream, advance, BanditTrace, logs, progress)

    def _batch_length(self, ranges: Floats, meter: Meter) -> int:
        """Where the rate depends on the gaps, guess from the usual gap how long it will stay."""
        history = self._history
        if not (history.schedule.needs_gap and history.progress.gap and self.cls.linear):
            return history.steady_rounds(ranges)
        usual_gap = history.progress.gap / max(1, history.memory)
        if history.discount < 1 or history.moves(0.0, 0.0, _FEWEST_AHEAD * usual_gap):
            return 1
        now = self._engines().distribution(history.network, history.rate, meter)
        most = _GATES_AHEAD // len(now.circuit.gates) if isinstance(now, WeightedCircuit) else 0
        if most < _FEWEST_AHEAD:
            return 1
        ranges = ranges[:most]
        steady = history.steady_rounds(ranges, np.full(len(ranges), usual_gap))
        return steady if steady >= _FEWEST_AHEAD else 1

    def _play_batch(self, stream: Stream, out: Indices, meter: Meter) -> tuple[Floats, History]:
        """Where the rate depends on the gaps, weigh all rounds at it, and keep those it lasts."""
        history = self._history
        if not history.schedule.needs_gap or len(stream.ranges) == 1:
            return super()._play_batch(stream, out, meter)
        now = self._engines().distribution(history.network, history.rate, meter)
        assert isinstance(now, WeightedCircuit)
        assert stream.linear is not None
        totals = np.vstack([0 * stream.linear[0], stream.linear.cumsum(axis=0)])
        log_partitions, marginals, draws = evaluate_each(now, totals, self._source)
        expected = np.einsum("ij,ij->i", marginals[:-1], stream.linear)
        gaps = gap_between(expected, -np.diff(log_partitions) / history.rate)
        done = history.steady_rounds(stream.ranges, gaps)
        gap = float(gaps[:done].sum())
        return self._settled(stream, draws[:done], history.network.ledger, gap, meter)

    def _choose(
        self, staged: Network, stops: Ints, stream: Stream, out: Indices, meter: Meter
    ) -> int:
        solver = self._engines()
        return solver.draw(staged, self.rate, stops, out, self._source, meter, 0, stream.linear)

    def compile(self, form: str = "diagram") -> Compiled:
        """Return today's distribution as a circuit, by ``"diagram"``, ``"bdd"`` or ``"ddnnf"``."""
        weighted = self._ask(lambda m: compile_network(self.network, self.rate, form, m))
        return Compiled(self.cls, self.network, weighted, self._rng.spawn(1)[0])

    @overload
    def log_partition(self, *, given: Given = None) -> float: ...
    @overload
    def log_partition(self, *, given: Given = None, tolerance: float) -> Bounds: ...
    def log_partition(self, *, given: Given = None, tolerance: float | None = None) -> Any:
        """Return ln of the sum of prior(h) exp(-rate loss(h)), at the next round's rate.

        With a `tolerance`, return `Bounds` at most that far apart; they need no whole diagram.
        """
        solver = self._engines()
        network, rate = self.network, self.rate
        cube = self._cube(given)
        if tolerance is None:
            return self._ask(lambda m: solver.log_partition(network, rate, m, cube), _TOLERANCE)
        gap = positive("tolerance", tolerance)
        return Bounds(
            *self._ask(lambda m: solver.bound_log_partition(network, rate, gap, m, cube), _WIDER)
        )

    @overload
    def expected_loss(self, *instance: Any, given: Given = None) -> float: ...
    @overload
    def expected_loss(self, *instance: Any, given: Given = None, tolerance: float) -> Bounds: ...
    def expected_loss(
        self, *instance: Any, given: Given = None, tolerance: float | None = None
    ) -> Any:
        """Return the expected loss of a draw on an instance; with a `tolerance`, `Bounds` on it."""
        if tolerance is None:
            return super().expected_loss(*instance, given=given)
        if self.cls.linear and self._origin(0).share:  # Exploring needs exact numbers anyway.
            return Bounds(*[super().expected_loss(*instance, given=given)] * 2)
        solver = self._engines()
        network, rate = self.network, self.rate
        cube = self._cube(given)
        gap, added = positive("tolerance", tolerance), self.cls.round(instance, 1.0)
        constraints, constant, _ = normalise(
            added.constraints + network.unary(added.linear), network.space
        )
        constant += added.offset
        ends = self._ask(
            lambda m: solver.bound_expected(network, rate, constraints, gap, m, cube), _WIDER
        )
        return Bounds(constant + ends[0], constant + ends[1])

    def _origin(self, cube: int) -> Origin:
        """Return what fixes the distribution of a draw made now."""
        history, solver = self._history, self._engines()
        if not (history.observed.risky if self._explore is None else self._explore):
            return Origin(history, cube, solver.budget)
        if cube not in self._designs:
            design = self._ask(lambda meter: design_of(history.network.support, cube, meter))
            self._designs = dict([*self._designs.items(), (cube, design)][-_KEPT_DESIGNS:])
        design = self._designs[cube]
        share = self._explore or exploring_share(design, history)
        return Origin(history, cube, solver.budget, design, share)

    def _distribution(self, cube: int) -> Distribution:
        solver = self._engines()
        weights = self._ask(
            lambda m: solver.distribution(self.network, self.rate, m, cube), _TOLERANCE
        )
        return self._origin(cube).mixed(weights) if self.cls.linear else weights

    def _draw(self, out: Indices, cube: int) -> None:
        history = self._history
        try:
            self._engines().fill(history.network, history.rate, out, self._source, cube)
        except BudgetExceeded as error:
            self._advise(error)
            raise
        if self.cls.linear:
            self._origin(cube).explore(out, self._source)

    def _facts(self) -> dict[str, object]:
        return super()._facts() | {"rate": self.rate}

    def __repr__(self) -> str:
        return f"<Hedge over {self.cls!r}, {self.rounds:,} rounds, rate {self.rate:.3g}>"
