"""What an engine is: a cache of a growing network that answers some queries."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from hedge.compiler.budget import Meter
from hedge.compiler.distribution import Distribution
from hedge.compiler.jit import Floats, Indices, Ints, Source
from hedge.compiler.network import Network


class Engine(ABC):
    """Finds the best assignment. The solver's table says what else it answers.

    Every call passes the network, which must extend those of earlier calls; the engine first
    catches up with it. After any exception the engine must be dropped.
    """

    n_bytes = 0
    conditions_later = False  # If not, it is built anew inside the cube of each `given=`.
    takes_linear = False  # If not, it is shown a network's linear part as constraints.

    def __init__(self, network: Network, meter: Meter) -> None:
        self.support = network.support

    def restart(self) -> bool:
        """Prepare for a network that has lost rounds; return False if a new engine is needed."""
        return False

    @abstractmethod
    def size(self) -> dict[str, int]:
        """Return the number of `nodes`, the `bytes` reserved, and whatever else it counts."""

    @abstractmethod
    def best(self, network: Network, meter: Meter) -> Indices:
        """Return an assignment of least loss; the shortest among equals."""


class Weighed(NamedTuple):
    """A distribution, and what it was made from."""

    size: int
    offset: float
    rate: float
    linear: Floats | None
    distribution: Distribution


class ExactEngine(Engine):
    """An engine that holds the whole distribution, and so has every exact number."""

    conditions_later = True

    def __init__(self, network: Network, meter: Meter) -> None:
        super().__init__(network, meter)
        self._seen = 0
        self._last: Weighed | None = None

    @abstractmethod
    def _distribution(self, network: Network, rate: float, meter: Meter) -> Distribution:
        """Return a distribution that later calls leave as it is."""

    def distribution(self, network: Network, rate: float, meter: Meter) -> Distribution:
        """Return the distribution of `network` at `rate`."""
        key = network.size, network.offset, rate
        if self._last is None or self._last[:3] != key or self._last.linear is not network.linear:
            self._last = None
            self._last = Weighed(*key, network.linear, self._distribution(network, rate, meter))
        return self._last.distribution

    def has_seen(self, network: Network) -> bool:
        """Return whether it has no constraints to catch up with."""
        return self._seen == network.size

    def log_partition(self, network: Network, rate: float, meter: Meter) -> float:
        """Return the log of the total weight."""
        return self.distribution(network, rate, meter).log_partition()

    def draw(
        self, network: Network, rate: float, stops: Ints, out: Indices, source: Source, meter: Meter
    ) -> int:
        """Draw out[i] under the first stops[i] constraints; return how many, at least one."""
        size = int(stops[0])
        n_draws = int(stops.searchsorted(size, side="right"))
        self.distribution(network._replace(size=size), rate, meter).draw(out[:n_draws], source)
        return n_draws

    def best(self, network: Network, meter: Meter) -> Indices:
        return self.distribution(network, self._last.rate if self._last else 1.0, meter).best()


class MaxSatEngine(Engine):
    """Takes any constraints and compiles nothing; gives only the best assignment."""

    takes_linear = True

    def size(self) -> dict[str, int]:
        return {"nodes": 0, "bytes": 0}

    def best(self, network: Network, meter: Meter) -> Indices:
        from hedge.compiler.maxsat import best_assignment

        return best_assignment(network._replace(support=self.support), meter)
