"""The lazy engine's rival for networks that fall apart: an engine for each part.

Parts that share no constraint are independent, so their trials add up where one tree's would
multiply. A part's engine sees only its own constraints, with all other variables fixed.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hedge.compiler.budget import BudgetExceeded, Meter
from hedge.compiler.jit import Flags, Indices, Ints, Source, with_room
from hedge.compiler.lazy.incidence import Outgrown, incidence
from hedge.compiler.ledger import Ledger
from hedge.compiler.network import Network, Support

_LARGE = 8  # Components of fewer variables share one part,
_MOST_PARTS = 64  # and there are no more parts than this.
_AHEAD = 64  # Constraints that are checked at a time for a link between parts.


class _Part:
    """Some variables, the constraints that read them, and their engine."""

    engine: Any

    def __init__(self, variables: Flags, free: Flags, support: Support) -> None:
        self.variables, self._network = variables, Network.of(support)
        self._places = np.zeros(0, np.int64)  # Of its constraints, among all.
        space = support.space
        literals = space.mask((variables & free)[space.owner])
        self.choices = np.frombuffer(literals.to_bytes(8 * space.n_words, "little"), np.uint64)

    def add(self, rows: Ledger, places: Ints) -> None:
        size, end = self._network.size, self._network.size + len(places)
        self._places = with_room(self._places, end)
        self._places[size:end] = places
        ledger = self._network.ledger.extend(size, rows)
        self._network = self._network._replace(ledger=ledger, size=end)

    def among(self, stops: Any) -> Any:
        """Return how many of the first `stops` constraints are its own."""
        return self._places[: self._network.size].searchsorted(stops)

    def network(self, size: int) -> Network:
        return self._network._replace(size=int(self.among(size)))


class Components:
    """Takes free supports with no limit on length; raises `Outgrown` once a row links parts."""

    def __init__(
        self, network: Network, meter: Meter, most_work: int, make: Callable[[Network, Meter], Any]
    ) -> None:
        self._space = space = network.space
        self._unlinked = 0
        free = np.add.reduceat(space.allowed.astype(int), space.start[:-1]) > 1
        rows = network.ledger.part(0, network.size)
        self._part_of = _parts(incidence(rows, space, most_work, meter)[:, free], free)
        self._fixed = np.lexsort((~space.allowed, space.owner))[space.start[:-1]]  # Literals.
        self._parts = []
        for number in range(self._part_of.max() + 1):
            closed = self._part_of[space.owner] != number
            closed[self._fixed] = False
            support = network.support.within(space.mask(closed))
            self._parts.append(_Part(self._part_of == number, free, support))
        self._deal_out(rows)
        taken = 0
        for part in self._parts:
            try:
                part.engine = make(part.network(network.size), meter.beside(taken))
            except BudgetExceeded:
                raise Outgrown from None
            taken += part.engine.n_bytes

    @property
    def n_bytes(self) -> int:
        """The memory that its engines have reserved."""
        return sum(part.engine.n_bytes for part in self._parts)

    def size(self) -> dict[str, int]:
        """Return the sums of its engines' sizes."""
        sizes = [part.engine.size() for part in self._parts]
        return {name: sum(size[name] for size in sizes) for name in sizes[0]}

    def draw(
        self, network: Network, rate: float, stops: Ints, out: Indices, source: Source, meter: Meter
    ) -> int:
        """Draw out[i] under the first stops[i] constraints; return how many, at least one."""
        self._catch_up(network, stops.item(0))
        count = int(stops.searchsorted(self._unlinked, side="right"))
        drawn = np.empty_like(out[:count])
        for part, shown, share in self._each(stops.item(count - 1), meter):
            done, own = 0, part.among(stops[:count])
            while done < count:
                meter.check_time()
                done += part.engine.draw(shown, rate, own[done:], drawn[done:], source, share)
            out[:count, part.variables] = drawn[:, part.variables]
        return count

    def best(self, network: Network, meter: Meter) -> Indices:
        """Return an assignment of least loss; the shortest among equals."""
        self._catch_up(network, network.size)
        best = np.empty(len(self._part_of), np.uint32)
        for part, shown, share in self._each(network.size, meter):
            best[part.variables] = part.engine.best(shown, share)[part.variables]
        return best

    def bound_log_partition(
        self, network: Network, rate: float, tolerance: float, meter: Meter
    ) -> tuple[float, float]:
        """Return bounds on ln Z: each part's is a factor on the prior of the fixed values."""
        self._catch_up(network, network.size)
        fixed = network.support.log_scale + self._space.log_prior[self._fixed].sum()
        bounds, gap = np.full(2, fixed - rate * network.offset), tolerance / len(self._parts)
        for part, shown, share in self._each(network.size, meter):
            bounds += np.subtract(part.engine.bound_log_partition(shown, rate, gap, share), fixed)
        return bounds.item(0), bounds.item(1)

    def _each(self, size: int, meter: Meter) -> Iterator[tuple[_Part, Network, Meter]]:
        """Yield each part, its network within the first `size` constraints, and its memory."""
        taken = self.n_bytes
        for part in self._parts:
            taken -= part.engine.n_bytes
            share = meter.beside(taken)
            share.memory = min(share.memory, meter.memory / len(self._parts))
            yield part, part.network(size), share
            taken += part.engine.n_bytes  # It may have grown.

    def _catch_up(self, network: Network, size: int) -> None:
        """Raise `Outgrown` if one of the first `size` constraints links two parts."""
        if size > self._unlinked:
            stop = min(size + _AHEAD, network.size)
            self._deal_out(network.ledger.part(self._unlinked, stop))
        if size > self._unlinked:
            raise Outgrown

    def _deal_out(self, rows: Ledger) -> None:
        """Hand the next constraints to their parts, up to the first that links two."""
        reads = np.zeros((len(self._parts), len(rows.weight)), np.bool_)
        row_of = np.arange(len(rows.weight)).repeat(np.diff(rows.first))
        for own, part in zip(reads, self._parts, strict=True):
            own[row_of[(rows.excluded & part.choices).any(axis=1)]] = True
        n_read = reads.sum(axis=0)
        stop = int(np.append(n_read > 1, True).argmax())
        reads[0] |= n_read == 0
        reads[:, stop:] = False
        for number in np.flatnonzero(reads.any(axis=1)).tolist():
            own = reads[number]
            self._parts[number].add(rows.where(own), self._unlinked + np.flatnonzero(own))
        self._unlinked += stop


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
