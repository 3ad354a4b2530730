"""Graphs that grow by *rules*, each of which hangs one vertex on a clique."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.diagrams.layers import Layers
from hedge.compiler.distribution import TIE
from hedge.compiler.jit import Floats, Indices, Ints, Source, kernel
from hedge.compiler.structures.charts import Chart
from hedge.compiler.structures.linear import LinearFamily, Tally
from hedge.compiler.structures.rings import MAX, SUM, Ring


class Grammar(LinearFamily):
    """Graphs as vectors over their edges and then their larger cliques.

    Attributes
    ----------
    rules
        Rows: a vertex, the clique that it hangs on, and -1 in the places that are left.
    added
        For each rule, the items that it adds; `n_items` stands for none.
    n_roots
        If all graphs are 2-trees, the root edges from which each is derived; otherwise 0.
    """

    n_roots: int

    def __init__(
        self, rules: Ints, added: Indices, n_items: int, diagram: Callable[[Meter], Layers]
    ) -> None:
        self.rules, self.added, self.n_items, self._diagram = rules, added, n_items, diagram

    @abstractmethod
    def chart(self, ring: Ring, rule_logs: Floats, meter: Meter) -> Chart:
        """Return the chart. In a sum, a graph weighs the mean over its derivations."""

    def layers(self, meter: Meter) -> Layers:
        return self._diagram(meter)

    def rule_logs(self, log_weights: Floats) -> Floats:
        """Return each rule's log weight, from the items'."""
        logs = np.empty(len(self.added))
        _gather(self.added, np.append(log_weights, 0.0), logs)
        return logs

    def on_items(self, amounts: Floats) -> Floats:
        """Return, for each item, the sum of the amounts of the rules that add it."""
        sums = np.zeros(self.n_items + 1)
        _scatter(self.added, amounts, sums)
        return sums[:-1]

    def vector(self, rules: Sequence[int]) -> Indices:
        """Return the graph that some rules make."""
        vector = np.zeros(self.n_items + 1, np.uint32)
        vector[self.added[rules]] = 1
        return vector[:-1]

    def _bonus(self, log_weights: Floats) -> float:
        """Return a log weight that makes a graph without its item negligible, in any sum."""
        most_items = (int(self.rules.max()) + 1) * self.added.shape[1]
        sizes = np.sort(np.abs(log_weights[np.isfinite(log_weights)]))
        return 2 * float(sizes[-most_items:].sum()) + math.log(self.count() + 1) + 40

    def heaviest(self, log_weights: Floats, meter: Meter) -> Indices | None:
        demanded = log_weights == np.inf
        scale = np.abs(log_weights[np.isfinite(log_weights)]).max(initial=0.0) or 1.0
        scaled = log_weights / scale - TIE * 10
        if demanded.any():
            scaled[demanded] = self._bonus(scaled)
        chart = self.chart(MAX, self.rule_logs(scaled), meter)
        if chart.value == -np.inf:
            return None
        vector = self.vector(chart.best())
        return vector if vector[demanded].all() else None

    def tally(self, log_weights: Floats, meter: Meter) -> Tally | None:
        demanded, tilted, bonus = log_weights == np.inf, log_weights, 0.0
        if demanded.any():
            if self.heaviest(log_weights, meter) is None:
                return None
            bonus = self._bonus(log_weights)
            tilted = np.where(demanded, bonus, log_weights)
        chart = self.chart(SUM, self.rule_logs(tilted), meter)
        if chart.value == -np.inf:
            return None
        return ChartTally(
            self, chart, log_weights, chart.value - bonus * np.count_nonzero(demanded)
        )


class Derivations(Grammar):
    """A grammar's rooted graphs, as vectors over its rules. A graph's roots share its prior."""

    def __init__(self, grammar: Grammar) -> None:
        added = np.arange(len(grammar.rules), dtype=np.uint32)[:, None]
        super().__init__(grammar.rules, added, len(added), grammar.layers)
        self.grammar = grammar

    @property
    def costs(self) -> tuple[float, float]:
        return self.grammar.costs

    def count(self) -> int:
        return self.grammar.count() * self.grammar.n_roots

    def chart(self, ring: Ring, rule_logs: Floats, meter: Meter) -> Chart:
        return self.grammar.chart(ring, rule_logs, meter)

    def rule_logs(self, log_weights: Floats) -> Floats:
        return log_weights


class ChartTally(Tally):
    """A grammar's graphs, weighed by a chart of sums."""

    def __init__(
        self, grammar: Grammar, chart: Chart, log_weights: Floats, log_total: float
    ) -> None:
        self.chart, self.log_total = chart, log_total
        self.grammar, self._log_weights = grammar, log_weights

    def chances(self, meter: Meter) -> Floats:
        return self.grammar.on_items(self.chart.flows(meter))

    def entropy(self, meter: Meter) -> float:
        free = np.isfinite(self._log_weights)
        return self.log_total - float(self.chances(meter)[free] @ self._log_weights[free])

    def draw(self, out: Indices, source: Source, meter: Meter) -> None:
        for row in out:
            meter.check_time()
            row[:] = self.grammar.vector(self.chart.draw(source))


@kernel
def _gather(added: Indices, log_weights: Floats, out: Floats) -> None:
    for rule in range(len(out)):
        total = 0.0
        for place in range(added.shape[1]):
            total += log_weights[added[rule, place]]
        out[rule] = total


@kernel
def _scatter(added: Indices, amounts: Floats, out: Floats) -> None:
    for rule in range(len(amounts)):
        for place in range(added.shape[1]):
            out[added[rule, place]] += amounts[rule]
