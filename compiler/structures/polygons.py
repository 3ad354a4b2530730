"""The triangulations of a polygon, by a recurrence over its arcs, in O(d^3)."""

import math
from collections.abc import Callable

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.diagrams.layers import Layers
from hedge.compiler.jit import Floats, Ints, kernel
from hedge.compiler.lanes import WIDTH
from hedge.compiler.structures.charts import Chart, Choice, Node, Term
from hedge.compiler.structures.cliques import Cliques
from hedge.compiler.structures.grammar import Grammar
from hedge.compiler.structures.rings import Ring, total


class Polygons(Grammar):
    """The triangulations of the polygon whose corners come in `order`.

    The side from the last corner to the first is the root. A corner hangs on the chord that cuts
    off an arc around it; the rules go by the arc's length, its first corner, and that corner.
    """

    n_roots = 1

    def __init__(self, cliques: Cliques, order: Ints, diagram: Callable[[Meter], Layers]) -> None:
        self._size = size = len(order)
        corners = cliques.of_size(3)
        corners = corners[np.lexsort((*corners.T[1::-1], corners[:, 2] - corners[:, 0]))]
        rules = np.vstack([(order[-1], order[0], -1), order[corners[:, [1, 0, 2]]]])
        super().__init__(rules, cliques.added_by(rules), len(cliques) - size, diagram)
        self._first = np.cumsum([1, 0, 0, *((size - n) * (n - 1) for n in range(2, size))]).tolist()

    @property
    def costs(self) -> tuple[float, float]:
        return 4.0 * len(self.rules) + 20_000, 5000.0 * self._size

    def count(self) -> int:
        return math.comb(2 * self._size - 4, self._size - 2) // (self._size - 1)

    def chart(self, ring: Ring, rule_logs: Floats, meter: Meter) -> Chart:
        meter.check_time()
        return _Arcs(ring, rule_logs, self._size, self._first)


class _Arcs(Chart):
    """A node is an arc's length and its first corner; the start is one longer than any."""

    def __init__(self, ring: Ring, rule_logs: Floats, size: int, first: list[int]) -> None:
        super().__init__()
        self._logs, self._first, self._arcs = rule_logs, first, np.zeros((size, size))
        _fill(ring, rule_logs, self._arcs, np.empty(size + WIDTH))
        self.value, self.start = float(rule_logs[0] + self._arcs[0, -1]), (size, 0)

    def choice(self, node: Node) -> Choice:
        (length, low), arcs = node, self._arcs
        if length == len(arcs):
            return Choice(np.zeros(1), lambda _: (0, [(length - 1, 0)] * (length > 2)))
        first, inside = self._first[length] + low * (length - 1), slice(low + 1, low + length)

        def term(place: int) -> Term:
            parts = (place + 1, low), (length - place - 1, low + place + 1)
            return first + place, [part for part in parts if part[0] > 1]

        rules = self._logs[first : first + length - 1]
        return Choice(rules + arcs[low, inside] + arcs[low + length, inside], term)

    def flows(self, meter: Meter) -> Floats:
        flows, reached = np.zeros(len(self._logs)), np.zeros_like(self._arcs)
        flows[0] = reached[0, -1] = 1.0
        _spread(self._logs, self._arcs, reached, flows)
        return flows


@kernel
def _fill(ring: Ring, rule_logs: Floats, arcs: Floats, terms: Floats) -> None:
    """Fill in arcs[i, j] and arcs[j, i]: the weight of all ways to triangulate from i to j."""
    first = 1
    for length in range(2, len(arcs)):
        for low in range(len(arcs) - length):
            high = low + length
            logs, left, right = rule_logs[first:], arcs[low, low + 1 :], arcs[high, low + 1 :]
            for place in range(length - 1):
                terms[place] = logs[place] + left[place] + right[place]
            arcs[low, high] = arcs[high, low] = total(ring, terms, length - 1)
            first += length - 1


@kernel
def _spread(rule_logs: Floats, arcs: Floats, reached: Floats, flows: Floats) -> None:
    """Pass each arc's probability down to its rules and its two parts."""
    rule = len(rule_logs)
    for length in range(len(arcs) - 1, 1, -1):
        for low in range(len(arcs) - length - 1, -1, -1):
            high = low + length
            for corner in range(high - 1, low, -1):
                rule -= 1
                if reached[low, high] > 0:
                    term = rule_logs[rule] + arcs[low, corner] + arcs[high, corner]
                    flows[rule] = reached[low, high] * np.exp(term - arcs[low, high])
                    reached[low, corner] += flows[rule]
                    reached[corner, high] += flows[rule]
