"""The diagram engine: the whole distribution, brought up to date constraint by constraint."""

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.circuits.weighted import WeightedCircuit
from hedge.compiler.diagrams.inplace import Pool, add_cubes
from hedge.compiler.diagrams.layers import EDGE_BYTES, Layers
from hedge.compiler.engine import ExactEngine
from hedge.compiler.ledger import Ledger
from hedge.compiler.network import Network

_GROWTH = 1.5  # Equal nodes are merged whenever the diagram has grown by this factor,
_SMALL = 20_000  # and by this many edges.
GRAIN = 2.0**-40  # Sums of the same weights in another order differ by less than this share.


class DiagramEngine(ExactEngine):
    """Takes any constraints while the diagram fits, and has ln Z after every round."""

    def __init__(self, network: Network, meter: Meter) -> None:
        super().__init__(network, meter)
        self._lightest = np.inf
        self._renew(self.support.layers(meter), meter)

    def size(self) -> dict[str, int]:
        nodes, edges = self._pool.levels["size"][:-1].sum(), self._pool.state["edges"][0]
        return {"nodes": int(nodes), "edges": int(edges), "bytes": self.n_bytes}

    def log_partition(self, network: Network, rate: float, meter: Meter) -> float:
        self._catch_up(network, meter)
        return network.log_constant(rate) + self._pool.log_weight(rate)

    def _distribution(self, network: Network, rate: float, meter: Meter) -> WeightedCircuit:
        return self.circuit(network, rate, meter)

    def circuit(self, network: Network, rate: float, meter: Meter) -> WeightedCircuit:
        """Return the diagram, frozen."""
        layers = self.layers(network, meter).plus_linear(network.linear, meter)
        meter.reserve(self.n_bytes + 80 * layers.n_edges, "diagram's circuit")
        return weighted(layers, network, rate)

    def layers(self, network: Network, meter: Meter) -> Layers:
        """Return the merged diagram of the loss, less the network's offset and linear part."""
        self._catch_up(network, meter)
        return self._merged(self._pool.layers(network.space), meter)

    def _catch_up(self, network: Network, meter: Meter) -> None:
        space, ledger, start, stop = network.space, network.ledger, self._seen, network.size
        if stop - start > 64:  # Equal conditions are added once.
            constraints = ledger.merged(start, stop)
            ledger, start, stop = Ledger.of(constraints, space.n_words), 0, len(constraints)
        self._lightest = min([self._lightest, *ledger.weight[start:stop].tolist()])
        while start < stop:
            meter.check_time()
            start = add_cubes(self._pool, ledger, start, stop, self._most_edges)
            *_, n_edges, crowded = self._pool.state.item(0)
            if start < stop and ledger.first[start + 1] > ledger.first[start] + 1:
                (constraint,) = ledger.merged(start, start + 1)
                own = Layers.of_constraint(space, constraint, meter)
                self._renew(self._pool.layers(space).plus(own, meter), meter)
                start += 1
            elif n_edges > self._most_edges:
                self._renew(self._pool.layers(space), meter)
            elif crowded:
                self._load(self._pool.layers(space), meter)
        self._seen = network.size

    def _merged(self, layers: Layers, meter: Meter) -> Layers:
        meter.reserve(self.n_bytes + 2 * EDGE_BYTES * layers.n_edges, "diagram")
        return layers.merged(meter, GRAIN * self._lightest if self._lightest < np.inf else 0.0)

    def _renew(self, layers: Layers, meter: Meter) -> None:
        layers = self._merged(layers, meter)
        self._load(layers, meter)
        self._most_edges = int(_GROWTH * layers.n_edges) + _SMALL

    def _load(self, layers: Layers, meter: Meter) -> None:
        n_bytes = Pool.bytes_for(layers)
        meter.reserve(self.n_bytes + n_bytes, "diagram")
        self._pool, self.n_bytes = Pool.of(layers), n_bytes


def weighted(layers: Layers, network: Network, rate: float) -> WeightedCircuit:
    """Return the distribution of `network` at `rate`, from the merged diagram of its loss."""
    space, constant = network.space, network.log_constant(rate) - rate * layers.offset
    return WeightedCircuit(layers.freeze(), space, np.zeros(space.n_literals), rate, constant)
