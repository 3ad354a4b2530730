"""Hedge over the structures of graphical models, under log-loss."""

import math
from typing import Any, NamedTuple

import numpy as np

from hedge.classes.cells import is_row
from hedge.classes.features import Codes
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.jit import Floats
from hedge.compiler.space import whole_number
from hedge.density import mixture
from hedge.density.logits import Logits
from hedge.density.model import GraphicalModel
from hedge.density.plot import plot_edges
from hedge.density.state import DensityState
from hedge.density.trace import DensityTrace, DescentTrace, MixtureTrace
from hedge.game import OnProgress, play_rounds

_PASSES = 20e9  # Nanoseconds that `play` spends on passes, unless it is told.


class Best(NamedTuple):
    """The best model and its loss. It also answers for the model: `graph`, `log_prob` and so on."""

    model: GraphicalModel
    loss: float

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.model, name)


class DensityHedge(DensityState):
    """Learns a distribution over rows: Hedge over graphs, each with its own parameters.

    A row adds one weight for each clique, so all graphs are weighed in one pass, which is made
    only when something is asked.

    Parameters
    ----------
    structures
        `TriangulatedGraphs`, `PolygonTriangulations` or `SpanningTrees`; vertex i is column i.
    parameters
        ``"counts"`` is the exact Bayesian mixture, with a Dirichlet prior of total mass 1.
        ``"ogd"`` learns conditional logits by gradient descent, over rooted 2-trees or polygons.
    features
        The columns' arities, or `Features.infer(table)`; by default they are binary.
    rate, step, radius
        For ``"ogd"``: Hedge's rate, as a number or a schedule (by default `Stepped`); the first
        step of the descent; and the greatest size of a logit.

    Examples
    --------
    >>> from hedge.classes import TriangulatedGraphs
    >>> learner = DensityHedge(TriangulatedGraphs(3))
    >>> learner.update([(0, 0, 0), (0, 0, 1), (1, 1, 0), (1, 1, 1)] * 10)
    >>> learner.best().edges
    [(0, 1)]
    """

    def sample(self, n: int | None = None) -> Any:
        """Return a model whose graph is an exact draw, or a list of `n` independent ones."""
        with self._metered() as meter:
            size = 1 if n is None else whole_number("n", n)
            models = [self._tables.model(self._draw(meter)) for _ in range(size)]
        return models[0] if n is None else models

    def sample_rows(self, n: int) -> Any:
        """Return an array of `n` independent rows from the mixture, each with its own graph."""
        codes = np.zeros((whole_number("n", n), len(self._columns)), np.int16)
        drawn: dict[tuple[int, ...], list[int]] = {}
        with self._metered() as meter:
            for row in range(n):
                items = np.flatnonzero(self._draw(meter) == 1)
                drawn.setdefault(tuple(items.tolist()), []).append(row)
            for graph, rows in drawn.items():
                meter.check_time()
                vector = np.zeros(len(self._posterior(meter).log_weights), np.uint32)
                vector[list(graph)] = 1
                codes[rows] = self._tables.model(vector).sample_codes(len(rows), self._rng)
        return self._columns.values(codes)

    def best(self) -> Best:
        """Return the model whose graph has had the least loss, with that loss."""
        with self._metered() as meter:
            self._catch_up(meter)
            terms, constant = self._tables.scores()
            vector = self._tables.heaviest(terms, meter)
        return Best(self._tables.model(vector), 0.0 - constant - float(terms @ vector))

    def log_prob(self, X: Any) -> Any:
        """Return the mixture's log probability of each row of a table, or of one row, if next."""
        codes = self._columns.codes(X)
        with self._metered() as meter:
            now = self._posterior(meter)
            logs = mixture.log_prob(self._tables, now.log_weights, now.tally, codes, meter)
        return float(logs[0]) if is_row(X) else logs

    def log_partition(self) -> float:
        """Return ln of the sum over graphs of exp(-rate * loss); a graph's roots are averaged.

        With counts, ln |H| less this is the mixture's loss on all rows so far.
        """
        with self._metered() as meter:
            return self._log_partition(meter)

    def _log_partition(self, meter: Meter) -> float:
        posterior = self._posterior(meter)
        return posterior.log_constant + posterior.tally.log_total

    def _chances(self, size: int) -> tuple[Any, Floats]:
        """Return the possible cliques of a size, and their probabilities."""
        with self._metered() as meter:
            posterior, cliques = self._posterior(meter), self._cliques.of_size(size)
            if posterior.chances is None:
                chances = posterior.tally.chances(meter)
                posterior.chances = self._tables.on_cliques(chances).clip(0, 1)
        first = self._cliques.start[size] - len(self._columns)
        return cliques, posterior.chances[first : first + len(cliques)]

    def edge_posteriors(self) -> Floats:
        """Return the probability of each edge, as a symmetric matrix."""
        d = len(self._columns)
        Meter(self.budget).reserve(8 * d * d, "matrix of posteriors")
        (edges, chances), matrix = self._chances(2), np.zeros((d, d))
        matrix[tuple(edges.T)] = matrix[tuple(edges.T[::-1])] = chances
        return matrix

    def triangle_posteriors(self) -> dict[tuple[int, int, int], float]:
        """Return the probability of each possible triangle, by its columns in rising order."""
        triangles, chances = self._chances(3)
        return dict(zip(map(tuple, triangles.tolist()), chances.tolist(), strict=True))

    def plot(self, ax: Any = None) -> Any:
        """Draw the graph with matplotlib, its edges shaded by posterior; return the axes."""
        import networkx as nx

        corners = getattr(self.structures, "corners", None)
        order = corners or list(nx.dfs_preorder_nodes(self.best().graph))
        return plot_edges(self.edge_posteriors(), self.features.names, order, ax)

    def play(
        self, X: Any, *, every: int | None = None, progress: OnProgress = None
    ) -> DensityTrace:
        """Play the rows of a table: predict each one, suffer its log-loss, and update.

        With counts the mixture predicts; with OGD, a drawn graph. On `BudgetExceeded` or Ctrl-C
        the learner keeps the rounds that were completed, and the exception's `trace` covers them.

        Parameters
        ----------
        every
            The rounds from one pass to the next: the mixture's loss is found for such a block as
            a whole, or one drawn graph plays all of it. By default it is 1, unless the passes
            would then take over about 20 s.
        progress
            Called with the number of rounds in each block.
        """
        codes, tables = self._columns.codes(X).copy(), self._tables
        cost = tables.family.costs[0] + len(tables.counts) + 50_000  # The tables, and Python.
        wanted = max(1, math.ceil(cost * len(codes) / _PASSES))
        size = wanted if every is None else whole_number("every", every, 1)
        rates, ranges = np.zeros((2, len(codes)))

        def advance(first: int, losses: Floats) -> None:
            block = slice(first, first + size)
            if isinstance(tables, Logits):
                rates[block] = self._rate
                self._play_drawn(tables, codes[block], losses, ranges[block], meter)
            else:
                self._play_mixture(codes[block], losses, meter)

        def record(losses: Floats, seconds: Floats) -> DensityTrace:
            played = slice(len(losses))
            shared = losses, seconds, size, codes[played], *before, self.budget
            if isinstance(tables, Logits):
                log_size = self._progress.log_size
                return DescentTrace(*shared, rates[played], ranges[played], tables, log_size)
            return MixtureTrace(*shared, tables)

        with self._metered() as meter:
            self._catch_up(meter)
            before = tables.counts.copy(), tables.scores()[0]
            return play_rounds(self, len(codes), advance, record, progress)

    def _play_drawn(
        self, tables: Logits, codes: Codes, losses: Floats, ranges: Floats, meter: Meter
    ) -> None:
        try:
            tables.learn(codes, self._draw(meter), losses, ranges, meter)
        finally:
            self._lower_rate(float(ranges.sum()))

    def _play_mixture(self, codes: Codes, losses: Floats, meter: Meter) -> None:
        tables, before, first = self._tables, self._log_partition(meter), self.rounds
        try:
            tables.cells.add(tables.counts, codes, 1, meter)
            losses[: len(codes)] = (before - self._log_partition(meter)) / len(codes)
        except BaseException:  # Rows whose loss is not known are taken back.
            self._last = None
            tables.cells.add(tables.counts, codes[: tables.rounds - first], -1, Meter(Budget()))
            raise

    def _facts(self) -> dict[str, object]:
        own = {"structures": repr(self.structures), "parameters": self.parameters}
        return super()._facts() | own

    def __repr__(self) -> str:
        return f"<DensityHedge over {self.structures!r}, {self.parameters}, {self.rounds:,} rounds>"
