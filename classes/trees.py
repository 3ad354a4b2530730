"""Spanning trees."""

from typing import Any

import numpy as np

from hedge.classes.decisions import spread_of_size
from hedge.classes.graphs import EdgeSet
from hedge.compiler.budget import Meter
from hedge.compiler.jit import Floats, Ints
from hedge.compiler.structures.trees import Trees


class SpanningTrees(EdgeSet):
    """The spanning trees of an undirected networkx graph. Parallel edges count; loops are unused.

    They are summed by the matrix-tree theorem, in log space. A round costs O(n^3) on a dense
    graph of n nodes, and far less on a sparse one.

    >>> import networkx as nx
    >>> SpanningTrees(nx.complete_graph(5)).count()
    125
    """

    def __init__(self, graph: Any) -> None:
        super().__init__(graph)
        if graph.is_directed():
            raise ValueError("The graph is directed; pass graph.to_undirected().")

    @property
    def ends(self) -> Ints:
        """Each edge's ends, as positions in `graph.nodes`."""
        place = {node: index for index, node in enumerate(self.graph)}
        edges: list[Any] = self.items
        return np.array([(place[edge[0]], place[edge[1]]) for edge in edges], np.int64)

    def family(self, meter: Meter) -> Trees:
        return Trees(len(self.graph), self.ends, meter, self.space)

    def spread(self, losses: Floats) -> Any:
        return spread_of_size(losses, len(self.graph) - 1)

    def advice(self, memory: float) -> str:
        return "use a graph with fewer edges"
