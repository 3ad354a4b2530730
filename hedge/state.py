"""What learners over a hypothesis class share: the losses so far, and the engines' upkeep."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from hedge.checks import checked_budget, class_weights, fraction, positive, round_weights
from hedge.classes.base import HypothesisClass, Stream
from hedge.classes.cells import as_label, as_labels
from hedge.compiler.budget import Budget, BudgetExceeded, Meter
from hedge.compiler.constraints import Constraint
from hedge.compiler.distribution import Unsatisfiable
from hedge.compiler.jit import Floats, Indices, Ints, Source
from hedge.compiler.ledger import Ledger
from hedge.compiler.logic import Formula
from hedge.compiler.network import Network
from hedge.compiler.solver import Solver, size_for
from hedge.compiler.space import whole_number
from hedge.game import OnProgress, Player, play_rounds
from hedge.history import Block, History, block_of
from hedge.mixins import Kept, network_facts
from hedge.rates import AdaHedge, Schedule, Stepped, as_schedule, gap_between
from hedge.trace import Trace, decode_best

_T = TypeVar("_T")
_BATCH_CELLS = 2**18  # Values in one batch of draws.


class ClassLearner(Kept, ABC):
    """Keeps every hypothesis's loss as a network; a subclass says which hypothesis to play.

    The parameters are those of `Hedge`.
    """

    _STATE: tuple[str, ...] = ("cls", "_class_weight", "_loss_range", "_rng")  # And the history.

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
    ) -> None:
        if not isinstance(cls, HypothesisClass):
            raise TypeError(f"cls is {cls!r}; pass a hypothesis class, such as Monomials(4).")
        self._loss_range = None if loss_range is None else positive("loss_range", loss_range)
        if rate is None:
            unknown = cls.linear and loss_range is None and engine not in ("lazy", "maxsat")
            rate = AdaHedge(step=0.84) if unknown else Stepped()
        schedule = as_schedule(rate)
        if schedule.needs_gap and engine in ("lazy", "maxsat"):
            raise ValueError(f"AdaHedge needs exact numbers, which the {engine} engine lacks.")
        self.cls, self._class_weight = cls, class_weights(cls, class_weight)
        budget = checked_budget(budget)
        meter = Meter(budget)
        support = cls.uncompiled(meter) if engine == "maxsat" else cls.support(meter)
        if (count := size_for(engine, support, meter)) == 0:
            raise Unsatisfiable(f"{type(cls).__name__} is unsatisfiable: it has no hypothesis.")
        window = None if window is None else whole_number("window", window, 1)
        if fraction("discount", discount) < 1 and (window or not cls.linear):
            raise ValueError("discount is for decision sets, with no window; rules take window=.")
        network = Network.of(support, cls.initial)
        network = network._replace(linear=np.zeros(len(cls.variables))) if cls.linear else network
        self._history = History.start(schedule, window, network, count, discount)
        self._rng = np.random.default_rng(seed)
        self._start(engine, budget)

    def _start(self, engine: str, budget: Budget) -> None:
        """Start the engines afresh."""
        history = self._history
        exact = history.schedule.needs_gap
        self._solver = Solver(history.network, engine, budget, exact_draws=exact)
        self._source = Source.of(self._rng)
        self._support, self._forgotten = history.network.support, history.forgotten

    def _restore(self, history: History, budget: Budget) -> None:
        """Go on from a history that was read from a file."""
        self._history = history
        self._start(self.engine, budget)

    def _engines(self) -> Solver:
        """Return the solver, started afresh if hypotheses have gone or weights have risen."""
        history = self._history
        if self._support is not history.network.support:
            self._start(self.engine, self.budget)
        elif self._forgotten != history.forgotten:
            self._solver.restart()
            self._forgotten = history.forgotten
        return self._solver

    @property
    def history(self) -> History:
        """All that the learner keeps of its rounds; later ones leave it as it is."""
        return self._history

    @property
    def network(self) -> Network:
        """The weighted constraints so far; print it to read them."""
        return self._history.network

    @property
    def rounds(self) -> int:
        """The number of rounds so far."""
        return self._history.rounds

    @property
    def engine(self) -> str:
        """The engine that was asked for."""
        return self._solver.engine

    @property
    def budget(self) -> Budget:
        """The limits. Assign a larger budget to go on after `BudgetExceeded`."""
        return self._solver.budget

    @budget.setter
    def budget(self, budget: Budget) -> None:
        self._start(self.engine, checked_budget(budget))

    def reseed(self, seed: Any) -> None:
        """Replace the random generator, so that copies of a learner draw independently."""
        self._rng = np.random.default_rng(seed)
        self._start(self.engine, self.budget)  # Engines may hold draws that are not used yet.

    def sizes(self) -> dict[str, dict[str, int]]:
        """Return, for each engine in use, its `nodes`, its `bytes` and its other counts."""
        return self._engines().sizes()

    def update(self, *instance: Any, weight: float = 1.0) -> None:
        """Add one round: `(x, y)` for rules. Its losses are multiplied by `weight`."""
        if weight != 1.0:
            weight = float(round_weights(weight, 1)[0])
        if self._class_weight and len(instance) == 2:
            weight *= self._class_weight[as_label(instance[1])]
        constraints, offset, spread, linear = self.cls.round(instance, weight)
        spread = spread if self._loss_range is None else weight * self._loss_range
        history, block = self._history, Block(1, len(constraints), offset, linear)
        ledger = history.network.ledger.append(history.network.size, constraints)
        self._add(history, ledger, block, spread, spread * spread, history.schedule.needs_gap)

    def add_stream(self, stream: Stream) -> None:
        """Add the rounds that the class's `stream` has encoded, weighted as they are; no draws."""
        first = 0
        while first < len(stream.ranges):
            history = self._history
            ranges = stream.ranges[first : first + _BATCH_CELLS]
            ranges = ranges[: history.steady_rounds(ranges)]
            part = stream.part(first, first + len(ranges))
            ledger = history.network.ledger.extend(history.network.size, part.ledger)
            block, peak, squares = block_of(part, len(ranges)), ranges.max(), ranges @ ranges
            self._add(
                history, ledger, block, float(peak), float(squares), history.schedule.needs_gap
            )
            first += len(ranges)

    def _add(
        self,
        history: History,
        ledger: Ledger,
        block: Block,
        peak: float,
        squares: float,
        with_gap: bool,
    ) -> None:
        """Commit rounds whose constraints `ledger` holds; `with_gap` is for a single one."""
        network = history.extended(ledger, block)
        try:
            gap = self._gap(network, block, Meter(self.budget)) if with_gap else 0.0
            self._history = history.after(network, block, peak, squares, gap)
        except BaseException as error:
            self._solver.clear()  # Engines may have seen the round.
            self._advise(error, "use a rate that needs no exact numbers")
            raise

    def _gap(self, after: Network, block: Block, meter: Meter) -> float:
        """Return a coming round's expected loss less its mix loss."""
        history, solver = self._history, self._engines()
        before, rate = history.network, history.rate
        now = solver.distribution(before, rate, meter)
        expected = block.offset + now.expected(
            after.ledger.merged(before.size, after.size), block.linear
        )
        if history.progress.gap or not history.schedule.needs_gap:
            mix = (now.log_partition() - solver.log_partition(after, rate, meter)) / rate
        else:  # The rate is infinite, and all hypotheses are tied.
            leader = solver.distribution(after, rate, meter).best()
            mix = after.loss(leader) - before.loss(leader)
        return float(gap_between(expected, mix))

    def play(self, *columns: Any, weight: Any = None, progress: OnProgress = None) -> Trace:
        """Play a stream: in each round choose, suffer the loss, and update; see `Hedge.play`."""
        meter, stream = Meter(self.budget), self._weighted_stream(columns, weight)
        width = len(self.cls.variables)
        out = np.empty((max(1, _BATCH_CELLS // width), width), np.uint32)
        rates, sizes = np.zeros(len(stream.ranges)), np.zeros(len(stream.ranges), np.int64)
        reach = len(out)

        def advance(first: int, losses: Floats) -> None:
            nonlocal reach
            meter.check_time()
            offered = self._batch_length(stream.ranges[first : first + reach], meter)
            paid, history = self._play_batch(stream.part(first, first + offered), out, meter)
            batch = slice(first, first + len(paid))
            losses[: len(paid)], rates[batch], sizes[batch] = (
                paid,
                self._history.rate,
                self._nodes(),
            )
            # Preparing a round takes time even if it is not played, as when engines draw singly.
            reach = min(max(16, 4 * len(paid)), len(out))
            self._history = history

        return self._played(stream, advance, self._trace_type(), (rates, sizes), progress)

    def _batch_length(self, ranges: Floats, meter: Meter) -> int:
        """Return how many of the coming rounds to offer to `_play_batch`."""
        return self._history.steady_rounds(ranges)

    def _nodes(self) -> int:
        """Return the size of the engine that drew last or, if none has, of all."""
        solver = self._solver
        return solver.drawing_size() or sum(size["nodes"] for size in solver.sizes().values())

    def _trace_type(self) -> type[Trace]:
        return Trace

    def _played(
        self,
        stream: Stream,
        advance: Callable[[int, Floats], None],
        kind: Callable[..., _T],
        logs: tuple[Any, ...],
        progress: OnProgress,
        counter: Player | None = None,
    ) -> _T:
        """Play `stream`; `logs` are the trace's own columns, which `advance` fills.

        `counter` counts the rounds, if the learner does not keep them all.
        """
        before = self._history

        def record(losses: Floats, seconds: Floats) -> _T:
            rates, sizes, *others = (log[: len(losses)] for log in logs)
            context = self.cls, stream, before, self._history, self.engine, self.budget
            return kind(losses, seconds, rates, sizes, *context, *others)

        try:
            return play_rounds(counter or self, len(stream.ranges), advance, record, progress)
        except BaseException as error:
            self._solver.clear()  # Engines may have seen rounds that were not completed.
            self._advise(error)
            raise

    def _weighted_stream(self, columns: tuple[Any, ...], weight: Any) -> Stream:
        stream = self.cls.stream(*columns)
        if self._loss_range is not None:
            stream = stream._replace(ranges=np.full(len(stream.ranges), self._loss_range))
        if weight is None and not self._class_weight:
            return stream
        weights = round_weights(1.0 if weight is None else weight, len(stream.ranges))
        if self._class_weight:
            weights = weights * np.where(as_labels(columns[1]), *self._class_weight[::-1])
        return stream.scaled(weights)

    def _play_batch(self, stream: Stream, out: Indices, meter: Meter) -> tuple[Floats, History]:
        """Play some first rounds of `stream`; return their losses and the history to commit."""
        history = self._history
        support, ledger, size, offset, linear = history.network
        ledger, stops = ledger.extend(size, stream.ledger), size + stream.stops[:-1]
        staged = Network(support, ledger, stops.item(-1), offset, linear)
        done = self._choose(staged, stops, stream, out, meter)
        return self._settled(stream, out[:done], ledger, None, meter)

    def _settled(
        self, stream: Stream, plays: Indices, ledger: Ledger, gap: float | None, meter: Meter
    ) -> tuple[Floats, History]:
        """Return the losses of `plays` in the first rounds of `stream`, and the history after."""
        history, block = self._history, block_of(stream, len(plays))
        network, ranges = history.extended(ledger, block), stream.ranges[: len(plays)]
        if gap is None:
            gap = self._gap(network, block, meter) if history.schedule.needs_gap else 0.0
        history = history.after(network, block, float(ranges.max()), float(ranges @ ranges), gap)
        return stream.paid(network.space.start, plays), history

    @abstractmethod
    def _choose(
        self, staged: Network, stops: Ints, stream: Stream, out: Indices, meter: Meter
    ) -> int:
        """Fill `out` with the plays of some first rounds of `stream`, and return how many.

        Round i may see the first stops[i] constraints of `staged`, and the stream before row i.
        """

    def restrict(self, formula: Formula) -> None:
        """Keep only the hypotheses that satisfy `formula`, with their losses and prior weights.

        It is a string such as ``'~(x1 & "cap-shape")'``, `at_most`, `at_least`, `exactly`,
        `forbid`, `require`, a `dd` function over the same atoms, or a list of these.
        """
        network, meter = self.network, Meter(self.budget)
        several = isinstance(formula, list | tuple) and not isinstance(formula, Constraint)
        support = network.support.restricted(
            formula if several else [formula], self.cls.atoms, meter
        )
        if size_for(self.engine, support, meter) == 0:
            raise Unsatisfiable("The restriction is unsatisfiable: no hypothesis would be left.")
        self._history = self._history._replace(network=network._replace(support=support))

    def _best(self, cube: int) -> Indices:
        try:
            return self._ask(lambda meter: self._engines().best(self.network, meter, cube))
        except (BudgetExceeded, KeyboardInterrupt) as error:
            decode_best(error, self.cls, self.network)
            raise

    def _ask(self, query: Callable[[Meter], _T], *options: str) -> _T:
        try:
            return query(Meter(self.budget))
        except BudgetExceeded as error:
            self._advise(error, *options)
            raise

    def _advise(self, error: BaseException, *options: str) -> None:
        if isinstance(error, BudgetExceeded):
            ways = ", or ".join(
                [*options, self.cls.advice(self.budget.memory), f"raise Budget({error.limit}=)"]
            )
            error.advice = f"After {self.rounds:,} rounds, nothing is lost. To go further, {ways}."

    def _facts(self) -> dict[str, object]:
        return {"rounds": self.rounds, "engine": self.engine} | network_facts(
            self.cls, self.network
        )

    def __getstate__(self) -> dict[str, Any]:
        network = self.network
        own = network._replace(ledger=network.ledger.part(0, network.size))
        state = {name: vars(self)[name] for name in self._STATE}
        return state | {
            "_history": self._history._replace(network=own),
            "start": (self.engine, self.budget),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if name != "start"})
        self._start(*state["start"])


def work_of(learner: ClassLearner) -> int:
    """Return the operations that the lazy engine has spent on draws; a seed fixes their number."""
    return learner.sizes().get("lazy", {}).get("work", 0)
