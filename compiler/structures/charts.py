"""Filled-in recurrences, and the walks through them.

A *chart* is a recurrence's tables under a log weight for each rule of a grammar. Its *nodes* are
tuples, each greater than those that it is a sum over.
"""

import heapq
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.jit import Floats, Ints, Source, kernel, uniform

Node = tuple[int, ...]
Term = tuple[int, Sequence[Node]]
"""A rule, and the nodes that it is multiplied by."""
NO_RULE = -1
_KEPT_TERMS = 200_000  # In the nodes that a chart keeps ready for further draws.


class Choice(NamedTuple):
    """A node's terms: their log weights, and a function for the term at a place."""

    logs: Floats
    term: Callable[[int], Term]

    def shares(self) -> Floats:
        """Return each term's share of the sum."""
        weights = np.exp(self.logs - self.logs.max())
        shares: Floats = weights / weights.sum()
        return shares


class Chart(ABC):
    """A filled-in recurrence; `value` is that of the node `start`, in the ring that filled it."""

    value: float
    start: Node

    def __init__(self) -> None:
        self._n_kept = 0
        self._kept: dict[Node, Choice] = {}

    @abstractmethod
    def choice(self, node: Node) -> Choice:
        """Return the terms of a node."""

    @abstractmethod
    def flows(self, meter: Meter) -> Floats:
        """Return each rule's probability."""

    def _walk(self, pick: Callable[[Node], Term]) -> list[int]:
        rules, pending = [], [self.start]
        while pending:
            rule, nodes = pick(pending.pop())
            pending += nodes
            if rule != NO_RULE:
                rules.append(rule)
        return rules

    def best(self) -> list[int]:
        """Return the rules of the heaviest derivation, in a chart of maxima."""

        def pick(node: Node) -> Term:
            logs, term = self.choice(node)
            return term(int(logs.argmax()))

        return self._walk(pick)

    def draw(self, source: Source) -> list[int]:
        """Return the rules of a derivation drawn by weight, in a chart of sums."""

        def pick(node: Node) -> Term:
            logs, term = self._kept.get(node) or self._keep(node)
            return term(_pick(logs, source.next_double, source.state))

        return self._walk(pick)

    def _keep(self, node: Node) -> Choice:
        choice = self.choice(node)
        if self._n_kept < _KEPT_TERMS:
            self._kept[node], self._n_kept = choice, self._n_kept + len(choice.logs) + 20
        return choice

    def pruned(self, least: float, limit: float, meter: Meter) -> "Pruned | None":
        """Return the terms whose probability is at least `least`, if there are under `limit`."""
        flow, queue = {self.start: 1.0}, [tuple(-part for part in self.start)]
        terms: dict[Node, list[tuple[float, int, Sequence[Node]]]] = {}
        dropped = 0.0
        while queue:
            meter.check_time()
            node = tuple(-part for part in heapq.heappop(queue))
            choice = self.choice(node)
            shares = choice.shares()
            kept = flow[node] * shares >= least
            dropped += flow[node] * float(shares[~kept].sum())
            if (limit := limit - np.count_nonzero(kept) - 5) < 0:
                return None
            terms[node] = [(shares[i], *choice.term(i)) for i in np.flatnonzero(kept).tolist()]
            for share, _, nodes in terms[node]:
                for child in nodes:
                    if child not in flow:
                        heapq.heappush(queue, tuple(-part for part in child))
                    flow[child] = flow.get(child, 0.0) + flow[node] * share
        return Pruned(dict(reversed(terms.items())), dropped)


class Pruned(NamedTuple):
    """The likely part of a chart, children first, and at least the probability of all the rest."""

    terms: dict[Node, list[tuple[float, int, Sequence[Node]]]]
    dropped: float

    @property
    def rules(self) -> list[int]:
        """The rules that are still used."""
        return sorted({rule for terms in self.terms.values() for _, rule, _ in terms} - {NO_RULE})

    def log_mean(self, log_factors: Floats) -> Floats:
        """Return ln of the mean product of factors on the rules, for each of their columns.

        `log_factors` has a row for each of `rules`.
        """
        factors, values = dict(zip(self.rules, log_factors, strict=True)), dict[Node, Floats]()
        nothing = np.zeros(log_factors.shape[1])
        for node, terms in self.terms.items():
            logs = np.full((len(terms), len(nothing)), -np.inf)
            for row, (share, rule, nodes) in zip(logs, terms, strict=True):
                row[:] = sum(map(values.__getitem__, nodes), factors.get(rule, nothing))
                row += math.log(share)
            values[node] = np.logaddexp.reduce(logs, axis=0)
        return values[node]


class Product(Chart):
    """Independent charts, each over some of the rules. A node starts with its chart's number."""

    def __init__(self, charts: Sequence[Chart], rules: Sequence[Ints]) -> None:
        super().__init__()
        self._charts, self._rules, self.start = charts, rules, (len(charts),)
        self.value = math.fsum(chart.value for chart in charts)

    def choice(self, node: Node) -> Choice:
        if node == self.start:
            starts = [(number, *chart.start) for number, chart in enumerate(self._charts)]
            return Choice(np.zeros(1), lambda _: (NO_RULE, starts))
        number, own = node[0], self._charts[node[0]].choice(node[1:])

        def term(place: int) -> Term:
            rule, nodes = own.term(place)
            rule = NO_RULE if rule == NO_RULE else self._rules[number].item(rule)
            return rule, [(number, *child) for child in nodes]

        return Choice(own.logs, term)

    def flows(self, meter: Meter) -> Floats:
        flows = np.concatenate([chart.flows(meter) for chart in self._charts])
        return np.bincount(np.concatenate(self._rules), flows).astype(np.float64, copy=False)


@kernel
def _pick(logs: Floats, next_double: int, state: int) -> int:
    """Draw a term by its weight; the source comes as plain numbers, which pass faster."""
    top, total, picked = -np.inf, 0.0, 0
    for log in logs:
        top = max(top, log)
    for log in logs:
        total += np.exp(log - top)
    position = uniform(Source(next_double, state)) * total
    for term in range(len(logs)):
        weight = np.exp(logs[term] - top)
        if weight > 0:
            position, picked = position - weight, term
            if position < 0:
                break
    return picked
