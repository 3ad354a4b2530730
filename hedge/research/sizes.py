"""The ways to measure a network's size."""

from collections.abc import Callable
from functools import reduce
from itertools import combinations
from operator import or_

from hedge.compiler.budget import Meter
from hedge.compiler.compile import compile_network
from hedge.compiler.diagrams.bdd import Encoding, Function
from hedge.compiler.diagrams.engine import DiagramEngine
from hedge.compiler.diagrams.layers import DEAD, Layers
from hedge.compiler.network import Network

_MIN_FILL = 100  # Vertices up to which the slower and better heuristic is used.


def diagram_of(network: Network, meter: Meter) -> Layers:
    """Return the merged diagram of a network's loss, less its offset. The network must be flat."""
    return DiagramEngine(network, meter).layers(network, meter)


def n_nodes(layers: Layers) -> int:
    """Return the number of nodes that decide a variable."""
    return sum(map(len, layers.children))


class _Bdd(Encoding):
    def _of_layers(self, layers: Layers) -> Function:
        below = [self.manager.true]
        for index, level in zip(self.space.order[::-1], layers.children[::-1], strict=True):
            self.meter.check_time()
            variable = self.space.variables[index]
            tests = [self.cube({variable.name: [value]}) for value in variable.domain]
            below = [
                reduce(or_, (t & below[c] for t, c in zip(tests, row, strict=True) if c != DEAD))
                for row in level.tolist()
            ]
        return below[0]

    def size(self, support: Layers) -> int:
        return len(self.with_indicators([self._of_layers(support)]))


def bdd_nodes(network: Network, meter: Meter) -> int:
    """Return the nodes of a plain BDD of the hypotheses, with an indicator for each condition."""
    return _Bdd(network.space, meter, network.constraints).size(network.support.layers(meter))


def treewidth(network: Network, meter: Meter) -> int:
    """Return an upper bound on the treewidth of the graph that the weighted constraints make.

    Two variables are joined if a constraint reads both. Hard constraints are left out.
    """
    import networkx as nx

    space, graph = network.space, nx.Graph()
    masks = {reduce(or_, (space.cube(q) for q, _ in c.cases), 0) for c in network.constraints}
    for scope in sorted(
        {tuple(sorted(set(space.owner[~space.inside(m)].tolist()))) for m in masks}
    ):
        meter.check_time()
        if len(scope) == len(space.variables):
            return len(scope) - 1
        meter.reserve(300 * (graph.number_of_edges() + len(scope) ** 2 / 2), "constraint graph")
        graph.add_edges_from(combinations(scope, 2))
    heuristics = nx.algorithms.approximation
    bound = heuristics.treewidth_min_fill_in
    return max(
        0, int((bound if len(graph) <= _MIN_FILL else heuristics.treewidth_min_degree)(graph)[0])
    )


SIZES: dict[str, Callable[[Network, Meter], int]] = {
    "constraints": lambda network, _: len(network.constraints),
    "treewidth": treewidth,
    "bdd": bdd_nodes,
    "diagram": lambda network, meter: n_nodes(diagram_of(network, meter)),
    "ddnnf": lambda network, meter: len(
        compile_network(network, 1.0, "ddnnf", meter).circuit.gates
    ),
}
"""Each takes a flat network. None depends on the rate."""
