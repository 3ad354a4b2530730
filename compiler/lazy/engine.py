"""The lazy engine: a lazy tree, and two ways out where its bounds are too loose.

The slack of a bound multiplies over parts of a network that have little to do with each other.
So while an answer keeps the tree waiting, a *rival* is tried, with a share of the work spent:
merging the branches that leave the same rows alive, or else an engine for each component.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from hedge.compiler.budget import BudgetExceeded, Meter
from hedge.compiler.constraints import Constraint
from hedge.compiler.engine import Engine
from hedge.compiler.jit import SLICE, Indices, Ints, Source
from hedge.compiler.lazy.components import Components
from hedge.compiler.lazy.incidence import Outgrown
from hedge.compiler.lazy.merging import MergingEngine
from hedge.compiler.lazy.tree_engine import Steps, TreeEngine
from hedge.compiler.network import Network

_HEAVY = 40.0  # exp(-40) of a weight is lost in rounding.

_T = TypeVar("_T")
Rival = MergingEngine | Components


class LazyEngine(Engine):
    """Takes any constraints; gives exact draws, the best assignment and bounds on ln Z."""

    def __init__(self, network: Network, meter: Meter) -> None:
        self.tree = TreeEngine(network, meter)
        self.support = self.tree.support
        self.rival: Rival | None = None
        self._patience = 1  # Slices of the tree's work on one answer, before rivals are tried.
        self._until = 0  # The number of constraints at which the tree gets another chance.

    @property
    def n_bytes(self) -> int:  # type: ignore[override]
        """The memory that it has reserved."""
        return self.tree.n_bytes + (self.rival.n_bytes if self.rival else 0)

    def restart(self) -> bool:
        self.rival, self._patience = None, 1
        return self.tree.restart()

    def size(self) -> dict[str, int]:
        own, rival = self.tree.size(), self.rival.size() if self.rival else {}
        sums = {name: own.get(name, 0) + rival.get(name, 0) for name in own | rival}
        return sums | {"bytes": self.n_bytes}

    def draw(
        self, network: Network, rate: float, stops: Ints, out: Indices, source: Source, meter: Meter
    ) -> int:
        """Draw out[i] under the first stops[i] constraints; return how many, at least one."""
        if not self.rival and (done := self.tree.draw(network, rate, stops, out, source, meter)):
            return done
        self.rival = None if self.tree.in_trial else self.rival
        arguments = network, rate, stops, out, source
        steps = self.tree.keep_drawing(*arguments, meter)
        now = network._replace(size=stops.item(0))
        return self._race(steps, lambda rival, left: rival.draw(*arguments, left), now, meter)

    def best(self, network: Network, meter: Meter) -> Indices:
        self.tree.best_so_far = None
        steps = self.tree.best(network, meter)
        try:
            return self._race(steps, lambda rival, left: rival.best(network, left), network, meter)
        except (BudgetExceeded, KeyboardInterrupt) as error:
            error.best = self.tree.best_so_far  # type: ignore[union-attr]
            raise

    def bound_log_partition(
        self, network: Network, rate: float, tolerance: float, meter: Meter
    ) -> tuple[float, float]:
        """Return bounds on ln Z, at most `tolerance` apart."""
        return self._race(
            self.tree.bound_log_partition(network, rate, tolerance, meter),
            lambda rival, left: rival.bound_log_partition(network, rate, tolerance, left),
            *(network, meter),
        )

    def bound_expected(
        self,
        network: Network,
        rate: float,
        constraints: Sequence[Constraint],
        tolerance: float,
        meter: Meter,
    ) -> tuple[float, float]:
        """Return bounds on the expected loss under `constraints`, at most `tolerance` apart.

        A condition's probability is the share of Z that goes when it is given a heavy weight.
        """
        gap = 0.49 * tolerance / (sum(constraint.weight for constraint in constraints) or 1.0)
        low, high = self.bound_log_partition(network, rate, gap, meter)
        ledger, lower, upper = network.ledger.part(0, network.size), 0.0, 0.0
        for constraint in constraints:
            heavier = ledger.append(network.size, [constraint._replace(weight=_HEAVY / rate)])
            trial = Network(self.support, heavier, network.size + 1, network.offset)
            least, most = LazyEngine(trial, meter).bound_log_partition(trial, rate, gap, meter)
            lower -= constraint.weight * math.expm1(min(most - low, 0.0))
            upper -= constraint.weight * math.expm1(min(least - high, 0.0))
        return lower, upper

    def _race(
        self, steps: Steps[_T], ask: Callable[[Rival, Meter], _T], network: Network, meter: Meter
    ) -> _T:
        """Return the answer of the rival if there is one, or else of whichever first has it."""
        if network.size > self._until:
            self.rival = None
        spent, untried = 0, list[Callable[[], Rival]]()
        while True:
            while self.rival or untried:
                try:
                    rival, self.rival = self.rival or untried.pop(0)(), None
                    answer = ask(rival, meter.beside(self.tree.n_bytes))
                except Outgrown:
                    self._patience *= 1 if untried or not spent else 4
                else:
                    self.rival = rival
                    return answer
            try:
                may_leave = next(steps)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            meter.check_time()
            spent += 1
            if may_leave and spent >= self._patience:
                untried, self._until = self._rivals(network, meter), 2 * network.size + 8

    def _rivals(self, network: Network, meter: Meter) -> list[Callable[[], Rival]]:
        """Return the makers of the rivals that take the network's kind of support."""
        support, most_work = self.support, self._patience * SLICE // 2
        arguments = network._replace(support=support), meter.beside(self.tree.n_bytes), most_work
        makers: list[Callable[[], Rival]] = []
        if support.fence is None:
            makers.append(partial(MergingEngine, *arguments))
        if support.free and support.space.limit is None:
            makers.append(partial(Components, *arguments, LazyEngine))
        return makers
