"""Classes of graphs whose losses are on their cliques."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, permutations
from typing import Any

import numpy as np

from hedge.classes.decisions import DecisionSet
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.constraints import Constraint, forbid
from hedge.compiler.diagrams.layers import Layers
from hedge.compiler.family import Family
from hedge.compiler.jit import Flags, Floats
from hedge.compiler.logic import Formula, exactly
from hedge.compiler.network import Support
from hedge.compiler.space import MAX_LITERALS, Variable
from hedge.compiler.structures.cliques import Cliques
from hedge.compiler.structures.linear import LinearFamily


class CliqueSet(DecisionSet):
    """Graphs on the vertices 0 to d - 1, with a variable for each possible edge and larger clique.

    A hypothesis is a networkx graph, and pays the loss of every clique in it. The variables are
    named like ``"0-2"`` and ``"0-2-5"``, and come by size, then in lexicographic order. They are
    made only when `Hedge` needs them: `DensityHedge` takes classes with far more.
    """

    d: int
    max_clique: int
    maximal: bool
    _arguments: tuple[str, ...]

    @abstractmethod
    def _adjacent(self) -> Flags:
        """Return which edges are possible."""

    @abstractmethod
    def _on_edges(self) -> Iterator[Constraint]:
        """Yield the hard constraints that define the class, but for the number of edges."""

    @abstractmethod
    def _built(self, meter: Meter) -> LinearFamily:
        """Return a new `structure`."""

    @cached_property
    def cliques(self) -> Cliques:
        """The vertices, and then the cliques that are variables."""
        return Cliques(self._adjacent(), self.max_clique)

    @cached_property
    def items(self) -> list[Any]:  # type: ignore[override]
        if 2 * (n_items := len(self.cliques) - self.d) > MAX_LITERALS:
            raise ValueError(
                f"{type(self).__name__} has {n_items:,} possible cliques here, and Hedge takes at "
                f"most {MAX_LITERALS // 2:,}; DensityHedge takes more."
            )
        sizes = range(2, self.max_clique + 1)
        return [tuple(row) for size in sizes for row in self.cliques.of_size(size).tolist()]

    @cached_property
    def variables(self) -> list[Variable]:  # type: ignore[override]
        return [Variable(name_of(clique), (0, 1)) for clique in self.items]

    @property
    def order(self) -> list[int]:  # type: ignore[override]
        """Vertex by vertex, and each clique after those inside it."""
        return sorted(range(len(self.items)), key=lambda index: self.items[index][::-1])

    def aliases(self) -> Mapping[Hashable, int]:
        return {
            key: index
            for index, clique in enumerate(self.items)
            if len(clique) <= 3
            for turned in permutations(clique)
            for key in (turned, name_of(turned))
        }

    @property
    def _edges(self) -> list[tuple[int, ...]]:
        return list(map(tuple, self.cliques.of_size(2).tolist()))

    def definition(self) -> list[Formula]:
        """Return the class as hard constraints on its variables."""
        network: list[Formula] = list(self._on_edges())
        if self.maximal:
            n_edges = sum(min(earlier, self.max_clique - 1) for earlier in range(self.d))
            network.append(exactly(n_edges, map(name_of, self._edges)))
        for clique in self.items[len(self._edges) :]:
            sides = dict.fromkeys(map(name_of, combinations(clique, 2)), 1)
            lacking = ({name_of(clique): 1, side: 0} for side in sides)
            network.append(forbid(sides | {name_of(clique): 0}, *lacking))
        return network

    def _diagram(self, meter: Meter) -> Layers:
        return Support(self.space).restricted(self.definition(), {}, meter).layers(meter)

    def structure(self, meter: Meter) -> LinearFamily:
        """Return the graphs as a family of vectors over the cliques; it is built once."""
        if "_structure" not in vars(self):
            self._structure = self._built(meter)
        return self._structure

    def family(self, meter: Meter) -> Family | None:
        return self.structure(meter)

    def count(self) -> int:
        return self.structure(Meter(Budget())).count()

    def encode(self, hypothesis: Any) -> Sequence[Hashable]:
        if not hasattr(hypothesis, "edges"):
            return tuple(hypothesis)
        edges = {self.items[self.place(edge)] for edge in hypothesis.edges()}
        return tuple(int(edges.issuperset(combinations(clique, 2))) for clique in self.items)

    def decode(self, values: Sequence[Any]) -> Any:
        pairs = zip(self.items, values, strict=True)
        return graph_of(self.d, [clique for clique, bit in pairs if bit and len(clique) == 2])

    def spread(self, losses: Floats) -> Any:
        most = (2 ** (self.max_clique - 1) - 1) * self.d  # Each vertex closes at most so many.
        ordered = np.sort(losses, axis=-1)
        gains, costs = np.minimum(ordered[..., :most], 0), np.maximum(ordered[..., -most:], 0)
        return costs.sum(axis=-1) - gains.sum(axis=-1)

    def advice(self, memory: float) -> str:
        return "use fewer vertices or allowed edges, or PolygonTriangulations"

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._arguments}


def graph_of(n_vertices: int, edges: Iterable[Sequence[int]]) -> Any:
    """Return the networkx graph with these edges on the vertices 0 to n - 1."""
    import networkx as nx

    graph = nx.Graph()
    graph.add_nodes_from(range(n_vertices))
    graph.add_edges_from(edges)
    return graph


def name_of(clique: Iterable[int]) -> str:
    """Return the name of a clique's variable."""
    return "-".join(map(str, clique))
