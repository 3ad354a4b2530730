"""Triangulated graphs: the structures of decomposable models."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, islice
from numbers import Integral
from typing import Any

import numpy as np

from hedge.classes.clique_sets import CliqueSet, name_of
from hedge.compiler.budget import Meter
from hedge.compiler.constraints import Constraint, forbid
from hedge.compiler.family import Family
from hedge.compiler.jit import Flags, Ints
from hedge.compiler.logic import Formula
from hedge.compiler.space import MAX_LITERALS, some, whole_number
from hedge.compiler.structures.chordal import Chordal, recurrence_for
from hedge.compiler.structures.cliques import Cliques
from hedge.compiler.structures.compiled import CompiledFamily
from hedge.compiler.structures.linear import LinearFamily
from hedge.compiler.structures.polygons import Polygons
from hedge.compiler.structures.trees import Trees

MAX_CORNERS = 300
MAX_GRAPH = 2000  # Vertices, however few edges are allowed.
MAX_CYCLES = 10_000  # Eight vertices have 8,018.


class TriangulatedGraphs(CliqueSet):
    """The chordal graphs on `d` vertices with no clique larger than `max_clique`, each once.

    With cliques of at most 3, a pass costs O(d^3 3^d) and d is at most 20. With larger ones
    it costs O(5^d), and d is at most 12.

    Parameters
    ----------
    max_clique
        2 gives forests, and None all chordal graphs.
    maximal
        Keep only those with the most edges: trees, 2-trees, 3-trees and so on.
    allowed
        A networkx graph, or a list of pairs: the only edges that may be used. The cost, and the
        limit on d, are then those of its largest biconnected component, unless `maximal`.
    generic
        Compile the class from its constraints even where there is a recurrence. That takes about
        7 vertices, or more if the allowed edges have few cycles.

    Examples
    --------
    >>> TriangulatedGraphs(4).count(), TriangulatedGraphs(4, maximal=True).count()
    (60, 6)
    """

    _arguments = "d", "max_clique", "maximal", "allowed", "generic"

    def __init__(
        self,
        d: int,
        max_clique: int | None = 3,
        maximal: bool = False,
        allowed: Any = None,
        *,
        generic: bool = False,
    ) -> None:
        self.d, self.maximal = whole_number("d", d, 2), bool(maximal)
        if d > MAX_GRAPH:
            raise ValueError(f"d is {d:,}; at most {MAX_GRAPH:,} vertices are supported.")
        most = d if max_clique is None else whole_number("max_clique", max_clique, 2)
        self.max_clique = min(most, max(self.d, 3))
        self.allowed = None if allowed is None else _checked_edges(allowed, self.d)
        size = 0 if self._trees else max(map(len, self._pieces()))
        limit = recurrence_for(self.max_clique).MAX_VERTICES
        self.generic = bool(generic) or (
            size > limit and self.max_clique > 3 and len(self._cycles) <= MAX_CYCLES
        )
        if self.generic:
            self._check_cycles()
        elif size > limit:
            raise ValueError(
                f"{size} vertices depend on each other, and the limit is {limit} with cliques of "
                f"{self.max_clique}. Use PolygonTriangulations or SpanningTrees, or allow fewer "
                "edges or smaller cliques."
            )

    @property
    def _trees(self) -> bool:
        return self.maximal and self.max_clique == 2

    def _adjacent(self) -> Flags:
        if self.allowed is None:
            return ~np.eye(self.d, dtype=np.bool_)
        adjacent = np.zeros((self.d, self.d), np.bool_)
        adjacent[tuple(np.transpose(self.allowed))] = True
        return adjacent | adjacent.T

    def _pieces(self) -> list[Ints]:
        if self.allowed is None or self.maximal:
            return [np.arange(self.d)]
        import networkx as nx

        return [np.sort(list(piece)) for piece in nx.biconnected_components(nx.Graph(self.allowed))]

    @cached_property
    def _cycles(self) -> list[list[int]]:
        """The cycles of the possible edges, up to one more than the limit."""
        import networkx as nx

        graph = nx.Graph(self.allowed or list(combinations(range(min(self.d, 9)), 2)))
        return list(islice(nx.simple_cycles(graph), MAX_CYCLES + 1))

    def _check_cycles(self) -> None:
        if len(self._cycles) > MAX_CYCLES:
            raise ValueError(
                f"The constraints would name over {MAX_CYCLES:,} cycles. Use at most 8 vertices, "
                "or allow fewer edges."
            )

    def _on_edges(self) -> Iterator[Constraint]:
        self._check_cycles()
        possible = set(self._edges)
        for cycle in self._cycles:
            pairs = possible.intersection(combinations(sorted(cycle), 2))
            sides = {tuple(sorted(side)) for side in zip(cycle, cycle[1:] + cycle[:1], strict=True)}
            if len(cycle) > 3:
                yield forbid({name_of(pair): int(pair in sides) for pair in pairs})
        too_large = Cliques(self._adjacent(), self.max_clique + 1).of_size(self.max_clique + 1)
        for clique in too_large.tolist():
            yield forbid(dict.fromkeys(map(name_of, combinations(clique, 2)), 1))

    @property
    def hard(self) -> Sequence[Formula]:  # type: ignore[override]
        return self.definition() if self.generic else ()

    def family(self, meter: Meter) -> Family | None:
        return None if self.generic else self.structure(meter)

    def _built(self, meter: Meter) -> LinearFamily:
        if self.generic:
            return CompiledFamily(self.support(meter).compiled(meter), self.space)
        if self._trees:
            edges = self.cliques.of_size(2).copy()
            return Trees(
                self.d, edges, meter, self.space if 2 * len(edges) <= MAX_LITERALS else None
            )
        return Chordal(self.cliques, self._pieces(), self.maximal, self._diagram, meter)

    def __repr__(self) -> str:
        options = f", max_clique={self.max_clique}" * (self.max_clique != 3)
        options += ", maximal=True" * self.maximal
        options += "" if self.allowed is None else f", allowed=<{len(self.allowed)} edges>"
        return f"TriangulatedGraphs({self.d}{options})"


class PolygonTriangulations(CliqueSet):
    """The triangulations of a polygon whose corners are the vertices, in `order`.

    They are 2-trees, Catalan(d - 2) of them, and a pass costs O(d^3).
    `hedge.density.polygon_order` finds an order that suits some data.

    >>> PolygonTriangulations([0, 2, 4, 1, 3, 5]).count()
    14
    """

    max_clique, maximal, _arguments = 3, True, ("d", "corners")

    def __init__(self, order: Iterable[int]) -> None:
        corners = list(islice(order, MAX_CORNERS + 1)) if isinstance(order, Iterable) else []
        if len(corners) > MAX_CORNERS:
            raise ValueError(f"A polygon may have {MAX_CORNERS} corners; use SpanningTrees.")
        if len(corners) < 2 or set(corners) != set(range(len(corners))):
            raise ValueError(
                f"order is {some(corners) or repr(order)}; pass each of the vertices 0 to d - 1 "
                "once, and at least two."
            )
        self.d, self.corners = len(corners), list(map(int, corners))

    def _adjacent(self) -> Flags:
        return ~np.eye(self.d, dtype=np.bool_)

    def _on_edges(self) -> Iterator[Constraint]:
        for four in combinations(self.corners, 4):
            yield forbid({name_of(sorted(four[::2])): 1, name_of(sorted(four[1::2])): 1})

    def _built(self, meter: Meter) -> LinearFamily:
        meter.reserve(50 * self.d**3, "recurrence over the polygon's arcs")
        return Polygons(self.cliques, np.array(self.corners), self._diagram)

    def advice(self, memory: float) -> str:
        return "use fewer corners, or SpanningTrees"

    def __repr__(self) -> str:
        return f"PolygonTriangulations([{some(self.corners)}])"


def _checked_edges(allowed: Any, d: int) -> list[tuple[int, int]]:
    """Return the allowed edges once each, sorted, without loops."""
    if not isinstance(allowed, Iterable):
        raise TypeError(f"allowed is {allowed!r}; pass a networkx graph or a list of pairs.")
    edges = set()
    for edge in allowed.edges() if hasattr(allowed, "edges") else allowed:
        ends: list[Any] = list(edge) if isinstance(edge, Iterable) else []
        if len(ends) != 2 or not all(
            isinstance(end, Integral) and 0 <= int(end) < d for end in ends
        ):
            raise ValueError(f"An allowed edge is {edge!r}; pass pairs of vertices, 0 to {d - 1}.")
        if ends[0] != ends[1]:
            edges.add((int(min(ends)), int(max(ends))))
    if not edges:
        raise ValueError("No edge is allowed; allow at least one.")
    return sorted(edges)
