"""One graphical model: a triangulated graph with its parameters."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hedge.classes.cells import is_row
from hedge.classes.clique_sets import graph_of
from hedge.classes.features import Codes
from hedge.compiler.jit import Floats, Ints
from hedge.compiler.space import whole_number
from hedge.density.columns import Columns


class Conditional(NamedTuple):
    """The log probabilities of the last of `columns` given the others, with an axis for each."""

    columns: tuple[int, ...]
    logs: Floats


class GraphicalModel:
    """A distribution over rows that factorises along a triangulated graph.

    `DensityHedge` makes them, and its later updates do not change them.

    Attributes
    ----------
    edges
        Pairs of column numbers, the lower first.
    """

    def __init__(
        self, columns: Columns, edges: Ints, conditionals: Callable[[], list[Conditional]]
    ) -> None:
        self._columns, self._conditionals = columns, conditionals
        self.edges: list[tuple[int, int]] = list(map(tuple, edges.tolist()))

    @cached_property
    def graph(self) -> Any:
        """A networkx graph on the column numbers; each node has its column's `name`."""
        graph = graph_of(len(self._columns), self.edges)
        graph.add_nodes_from((i, {"name": name}) for i, name in enumerate(self._columns.names))
        return graph

    @cached_property
    def conditionals(self) -> list[Conditional]:
        """The model as a Bayesian network, parents first."""
        return self._conditionals()

    def log_prob(self, X: Any) -> Any:
        """Return the log probability of each row of a table, or of one row."""
        logs = self.log_prob_of_codes(self._columns.codes(X))
        return float(logs[0]) if is_row(X) else logs

    def log_prob_of_codes(self, codes: Codes) -> Floats:
        """Return the log probability of each row of codes."""
        total = np.zeros(len(codes))
        for columns, logs in self.conditionals:
            total += logs[tuple(codes[:, columns].T)]
        return total

    def sample_rows(self, n: int, seed: Any = None) -> Any:
        """Return an array of `n` independent rows."""
        codes = self.sample_codes(whole_number("n", n), np.random.default_rng(seed))
        return self._columns.values(codes)

    def sample_codes(self, n: int, rng: np.random.Generator) -> Codes:
        """Return the codes of `n` independent rows."""
        codes = np.zeros((n, len(self._columns)), np.int16)
        for (*parents, child), logs in self.conditionals:
            steps = np.exp(logs).cumsum(axis=-1)[tuple(codes[:, parents].T)][..., :-1]
            codes[:, child] = (steps <= rng.random((n, 1))).sum(axis=1)
        return codes

    def to_pgmpy(self) -> Any:
        """Return the same distribution as a pgmpy `DiscreteBayesianNetwork` on the column names."""
        try:
            from pgmpy.factors.discrete import TabularCPD
            from pgmpy.models import DiscreteBayesianNetwork
        except ImportError as error:
            raise ImportError("to_pgmpy needs pgmpy: install the `pgmpy` extra.") from error
        names, network = self._columns.names, DiscreteBayesianNetwork()
        network.add_nodes_from(names)
        for columns, logs in self.conditionals:
            *parents, child = (names[column] for column in columns)
            *sizes, arity = logs.shape
            states = {names[column]: self._columns.labels(column) for column in columns}
            table = np.exp(logs).reshape(-1, arity).T
            network.add_edges_from([(parent, child) for parent in parents])
            network.add_cpds(
                TabularCPD(child, arity, table, parents or None, sizes or None, states)
            )
        return network

    def __str__(self) -> str:
        names = self._columns.names
        return ", ".join(f"{names[u]} - {names[v]}" for u, v in self.edges) or "no edges"

    def __repr__(self) -> str:
        return f"<GraphicalModel of {len(self._columns)} columns and {len(self.edges)} edges>"
