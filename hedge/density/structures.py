"""The classes that can be the structures of a density."""

from typing import Any

import numpy as np

from hedge.classes.clique_sets import CliqueSet
from hedge.classes.trees import SpanningTrees
from hedge.compiler.budget import Meter
from hedge.compiler.structures.cliques import Cliques
from hedge.compiler.structures.linear import LinearFamily
from hedge.compiler.structures.trees import Trees

Structures = CliqueSet | SpanningTrees


def n_columns(structures: Any) -> int:
    """Return the number of vertices."""
    if not isinstance(structures, Structures):
        raise TypeError(
            f"structures is {structures!r}; pass TriangulatedGraphs(d), "
            "PolygonTriangulations(order) or SpanningTrees(graph)."
        )
    return structures.d if isinstance(structures, CliqueSet) else len(structures.graph)


def over_cliques(
    structures: Structures, names: list[str], meter: Meter
) -> tuple[LinearFamily, Cliques]:
    """Return the structures as vectors over the cliques of the columns, and those cliques."""
    if isinstance(structures, CliqueSet):
        return structures.structure(meter), structures.cliques
    meter.reserve(3 * len(names) ** 2, "table of possible edges")
    nodes, adjacent = list(structures.graph), np.zeros((len(names), len(names)), np.bool_)
    columns = list(range(len(nodes)))  # Nodes are column names, column numbers, or else in order.
    if set(nodes) == set(names):
        columns = list(map(dict(zip(names, columns, strict=True)).__getitem__, nodes))
    elif set(nodes) == set(columns):
        columns = list(map(int, nodes))
    u, v = np.array(columns)[structures.ends].T
    adjacent[u, v] = adjacent[v, u] = True
    cliques = Cliques(adjacent, 2)
    if len(cliques.of_size(2)) < np.count_nonzero(u != v):
        raise ValueError(
            "The graph has parallel edges, which skew the prior; pass nx.Graph(graph)."
        )
    return Trees(len(names), cliques.of_size(2).copy(), meter), cliques
