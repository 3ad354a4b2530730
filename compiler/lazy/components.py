"""The lazy engine's rival for networks that fall apart: an engine for each part.

Parts that share no constraint are independent, so their trials add up where one tree's would
multiply. A part's engine sees the whole network with all other variables fixed, which only
adds a constant to its loss.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hedge.compiler.budget import BudgetExceeded, Meter
from hedge.compiler.jit import Indices, Ints, Source
from hedge.compiler.lazy.incidence import Outgrown, incidence
from hedge.compiler.network import Network

_LARGE = 8  # Components of fewer variables share one part,
_MOST_PARTS = 64  # and there are no more parts than this.
_AHEAD = 64  # Constraints that are checked at a time for a link between parts.


class Components:
    """Takes free supports with no limit on length; raises `Outgrown` once a row links parts."""

    def __init__(
        self, network: Network, meter: Meter, most_work: int, make: Callable[[Network, Meter], Any]
    ) -> None:
        self._space = space = network.space
        self._most_work, self._unlinked = most_work, network.size
        self._free = np.add.reduceat(space.allowed.astype(int), space.start[:-1]) > 1
        self._part_of = _parts(self._reads(network, 0, network.size, meter), self._free)
        fixed = np.lexsort((~space.allowed, space.owner))[space.start[:-1]]
        self._fixed = (fixed - space.start[:-1]).astype(np.uint32)
        self._supports, self._engines = [], list[Any]()
        for part in range(self._part_of.max() + 1):
            closed = self._part_of[space.owner] != part
            closed[fixed] = False
            self._supports.append(network.support.within(space.mask(closed)))
            shown = network._replace(support=self._supports[-1])
            try:
                self._engines.append(make(shown, meter.beside(self.n_bytes)))
            except BudgetExceeded:
                raise Outgrown from None

    @property
    def n_bytes(self) -> int:
        """The memory that its engines have reserved."""
        return sum(engine.n_bytes for engine in self._engines)

    def size(self) -> dict[str, int]:
        """Return the sums of its engines' sizes."""
        sizes = [engine.size() for engine in self._engines]
        return {name: sum(size[name] for size in sizes) for name in sizes[0]}

    def draw(
        self, network: Network, rate: float, stops: Ints, out: Indices, source: Source, meter: Meter
    ) -> int:
        """Draw out[i] under the first stops[i] constraints; return how many, at least one."""
        self._check(network, stops.item(0), meter)
        count = int(stops.searchsorted(self._unlinked, side="right"))
        own = np.empty_like(out[:count])
        for mine, engine, shown, share in self._each(network, meter):
            done = 0
            while done < count:
                meter.check_time()
                done += engine.draw(shown, rate, stops[done:count], own[done:], source, share)
            out[:count, mine] = own[:, mine]
        return count

    def best(self, network: Network, meter: Meter) -> Indices:
        """Return an assignment of least loss; the shortest among equals."""
        self._check(network, network.size, meter)
        best: Indices = self._fixed.copy()
        for mine, engine, shown, share in self._each(network, meter):
            best[mine] = engine.best(shown, share)[mine]
        return best

    def bound_log_partition(
        self, network: Network, rate: float, tolerance: float, meter: Meter
    ) -> tuple[float, float]:
        """Return bounds on ln Z: each part's is a factor on the weight of the fixed values."""
        self._check(network, network.size, meter)
        log_prior = self._space.log_prior[self._space.literals(self._fixed)].sum()
        fixed = network.support.log_scale + log_prior - rate * network.loss(self._fixed)
        bounds = np.full(2, fixed)
        for _, engine, shown, share in self._each(network, meter):
            own = engine.bound_log_partition(shown, rate, tolerance / len(self._engines), share)
            bounds += np.subtract(own, fixed)
        return bounds.item(0), bounds.item(1)

    def _each(self, network: Network, meter: Meter) -> Iterator[tuple[Any, Any, Network, Meter]]:
        """Yield each part's variables, engine, network and share of the memory."""
        for part, (support, engine) in enumerate(zip(self._supports, self._engines, strict=True)):
            share = meter.beside(self.n_bytes - engine.n_bytes)
            share.memory = min(share.memory, meter.memory / len(self._engines))
            yield self._part_of == part, engine, network._replace(support=support), share

    def _reads(self, network: Network, start: int, stop: int, meter: Meter) -> Any:
        """Return the incidence of some constraints and the variables that have a choice."""
        part = network.ledger.part(start, stop)
        return incidence(part, self._space, self._most_work, meter)[:, self._free]

    def _check(self, network: Network, size: int, meter: Meter) -> None:
        """Raise `Outgrown` if one of the first `size` constraints links two parts."""
        if size > self._unlinked:
            stop = min(size + _AHEAD, network.size)
            rows, variables = self._reads(network, self._unlinked, stop, meter).nonzero()
            links = rows[1:][
                (np.diff(rows) == 0) & (np.diff(self._part_of[self._free][variables]) != 0)
            ]
            self._unlinked += int(links.min(initial=stop - self._unlinked))
        if size > self._unlinked:
            raise Outgrown


def _parts(reads: Any, free: Any) -> Ints:
    """Return each variable's part, given which constraints read the `free` ones."""
    from scipy.sparse import block_array
    from scipy.sparse.csgraph import connected_components

    graph = block_array([[None, reads.T], [reads, None]])
    components = connected_components(graph, directed=False)[1][: reads.shape[1]]
    large = np.bincount(components) >= _LARGE
    if large.sum() < 2:
        raise Outgrown
    parts = np.zeros(len(free), np.int64)
    parts[free] = ((np.cumsum(large) * large) % _MOST_PARTS)[components]
    return np.unique(parts, return_inverse=True)[1]
