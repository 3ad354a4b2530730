"""The lazy engine's rival for few or sparse rows: the whole circuit, with equal branches merged.

A draw from an old circuit is accepted with probability exp(-rate * its loss since). A new one
is made when that has cost as much as making one.
"""

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.circuits.weighted import WeightedCircuit
from hedge.compiler.distribution import Distribution, Unsatisfiable
from hedge.compiler.engine import ExactEngine
from hedge.compiler.jit import SLICE, Indices, Ints, Source, kernel, uniform
from hedge.compiler.lazy import rowsets
from hedge.compiler.lazy.frontier import Frontier
from hedge.compiler.lazy.incidence import Outgrown, incidence
from hedge.compiler.ledger import Ledger, loss_between
from hedge.compiler.network import Network

_CALL = 500_000  # Nanoseconds of Python around a sweep.
_DRAW = 30  # And of a draw, for each variable.


class MergingEngine(ExactEngine):
    """Takes any constraints but a fence; raises `Outgrown` if a sweep takes over `most_work`."""

    def __init__(self, network: Network, meter: Meter, most_work: int) -> None:
        super().__init__(network, meter)
        n_gates = int(min(most_work // 10, meter.memory / 2 // rowsets.GATE_BYTES))
        self.n_bytes, self._most_work = rowsets.GATE_BYTES * n_gates, most_work
        meter.reserve(self.n_bytes, "merged branches")
        self._sweep = rowsets.Sweep.empty(n_gates)
        hard = self.support.hard
        self._ledger = Ledger.of(hard, network.space.n_words).part(0, len(hard))
        self._incidence = incidence(self._ledger, network.space, most_work, meter)
        self._credit = 0  # The work that may still go into drawing from the last circuit.

    def size(self) -> dict[str, int]:
        return {"nodes": int(self._sweep.state["gates"][0])}

    def draw(
        self, network: Network, rate: float, stops: Ints, out: Indices, source: Source, meter: Meter
    ) -> int:
        now, space = network._replace(size=stops.item(0)), network.space
        while True:
            meter.check_time()
            last = self._last
            if last is None or last.rate != rate or self._credit <= 0:
                self.distribution(now, rate, meter)
            assert self._last is not None
            since, cost = self._last.size, _DRAW * len(space.variables)
            if since == stops.item(-1):
                done = min(len(stops), 1 + SLICE // cost)
                self._last.distribution.draw(out[:done], source)
                return done
            pool = np.empty((min(16, 2 * len(stops)), out.shape[1]), np.uint32)
            self._last.distribution.draw(pool, source)
            done = _accept(pool, network.ledger, space.start, since, stops, rate, out, source)
            checked = (stops.item(max(done - 1, 0)) - since) * len(pool) * len(space.variables)
            self._credit -= (len(pool) - done) * cost + checked
            if done:
                return done

    def bound_log_partition(
        self, network: Network, rate: float, tolerance: float, meter: Meter
    ) -> tuple[float, float]:
        """Return ln Z twice."""
        value = self.log_partition(network, rate, meter)
        return value, value

    def _distribution(self, network: Network, rate: float, meter: Meter) -> Distribution:
        self._catch_up(network, meter)
        sweep, frontier, space = self._sweep, Frontier.of(self._incidence), self.support.space
        masks = sweep.restart(len(self._ledger.pays), space.limit, self._most_work)
        parts = self._ledger, space.start, space.allowed, space.length, masks
        while (status := rowsets.advance(sweep, frontier, *parts)) == rowsets.PAUSED:
            meter.check_time()
        if status == rowsets.TOO_WIDE:
            raise Outgrown
        if not sweep.state["branches"][0]:
            raise Unsatisfiable
        self._credit = _CALL + int(sweep.state["work"][0] + frontier.state["work"][0])
        losses, constant = (
            np.zeros(space.n_literals),
            self.support.log_scale - rate * network.offset,
        )
        return WeightedCircuit(sweep.circuit(space), space, losses, rate, constant)

    def _catch_up(self, network: Network, meter: Meter) -> None:
        from scipy.sparse import vstack

        new, size = network.ledger.part(self._seen, network.size), len(self._ledger.weight)
        read = incidence(new, network.space, self._most_work, meter)
        self._incidence = vstack([self._incidence, read], format="csr")
        self._ledger = self._ledger.extend(size, new).part(0, size + len(new.weight))
        self._seen = network.size


@kernel
def _accept(
    pool: Indices,
    ledger: Ledger,
    start: Ints,
    since: int,
    stops: Ints,
    rate: float,
    out: Indices,
    source: Source,
) -> int:
    """Fill rows of `out` from draws that were made under `since` constraints; return how many."""
    done = 0
    for index in range(len(pool)):
        loss = loss_between(ledger, start, pool[index], since, stops[done])
        if uniform(source) < np.exp(-rate * loss):
            for variable in range(pool.shape[1]):
                out[done, variable] = pool[index, variable]
            done += 1
            if done == len(stops):
                break
    return done
