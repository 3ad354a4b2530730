"""A circuit with weights on its leaves, and the queries on it."""

import heapq
import math
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from hedge.compiler.circuits import passes, plain
from hedge.compiler.circuits.circuit import FALSE, FIRST_LITERAL, Circuit
from hedge.compiler.circuits.semirings import Cheapest, Wide, log_of_wide, widen
from hedge.compiler.distribution import Distribution
from hedge.compiler.jit import Floats, Indices, Source
from hedge.compiler.space import Space


class WeightedCircuit(Distribution):
    """The distribution in which each literal adds its prior and its loss to a circuit's own.

    Parameters
    ----------
    space
        The circuit's space, or a narrowing of it.
    losses
        For each literal.
    log_constant
        Added to every log weight.
    """

    def __init__(
        self, circuit: Circuit, space: Space, losses: Floats, rate: float, log_constant: float
    ) -> None:
        self.circuit, self.space, self.rate = circuit, space, rate
        self.losses, self.given_constant = losses, log_constant
        gates, n_leaves = circuit.gates, circuit.n_leaves
        self._log_leaves, values = np.empty(n_leaves), np.empty(n_leaves + len(gates))
        log_root, common = plain.weigh(
            gates,
            circuit.costs,
            space.start,
            space.allowed,
            space.log_prior,
            losses,
            float(rate),
            self._log_leaves,
            values,
        )
        self.log_constant = log_constant - rate * common
        self._values, self._log_root = self._exact(self._log_leaves, values, log_root)
        self._marginals: Floats | None = None

    def _exact(
        self, log_leaves: Floats, values: Floats, log_root: float
    ) -> tuple[passes.Values, float]:
        """Return the nodes' values and the root's log: the plain ones, if they are exact."""
        if log_root > -math.inf:
            return values, log_root
        wide = self.circuit.evaluate(Wide(), widen(log_leaves))
        return wide, log_of_wide(wide[-1])

    def _sweep_down(self) -> tuple[Floats, Floats]:
        """Return the probability that each node is used, and that each literal is."""
        flow, marginals = np.zeros(len(self._values)), np.empty(len(self.losses))
        passes.sweep_down(self.circuit.gates, self._values, flow, marginals)
        return flow, marginals

    def shares(self) -> Floats:
        """Return the probabilities of each gate's two terms, given the gate."""
        shares = np.empty((len(self.circuit.gates), 2))
        passes.fill_shares(self.circuit.gates, self._values, shares)
        return shares

    def log_mass(self, cube: int = 0) -> float:
        if not cube:
            return self._log_root
        closed = self.circuit.leaves(False, False, ~self.space.inside(cube), False)
        log_leaves = np.where(closed, -np.inf, self._log_leaves)
        values = np.empty(len(self._values))
        log_root = plain.evaluate(self.circuit.gates, self.space.start, log_leaves, values)
        return self._exact(log_leaves, values, log_root)[1]

    def given(self, cube: int) -> "WeightedCircuit":
        space = self.space.within(cube)
        return WeightedCircuit(self.circuit, space, self.losses, self.rate, self.given_constant)

    def count(self) -> int:
        return self.circuit.count(self.space.allowed)

    def marginals(self) -> Floats:
        if self._marginals is None:
            self._marginals = self._sweep_down()[1]
        return self._marginals

    def entropy(self) -> float:
        # Gate by gate, since ln Z less the mean log weight cancels when losses are large.
        shares = self.shares()
        shares *= np.log(np.maximum(shares, 1e-300))
        return abs(float((self._sweep_down()[0][self.circuit.n_leaves :] @ shares).sum()))

    def draw(self, out: Indices, source: Source) -> None:
        gates, space = self.circuit.gates, self.space
        stack = np.empty(len(gates) + 2, np.uint32)
        passes.draw(gates, self._values, space.owner, space.start, stack, out, *source)

    def best(self) -> Indices:
        circuit, space = self.circuit, self.space
        literals = np.where(space.allowed, self.losses, np.inf) + 1j * space.length
        leaves = circuit.leaves(np.inf, 0.0, literals, circuit.costs)
        return next(self._cheapest_first(Cheapest(), leaves))[0]

    def ranked(self) -> Iterator[tuple[Indices, float]]:
        leaves = (-self._log_leaves).astype(np.complex128)
        for assignment, cost in self._cheapest_first(Cheapest(0.0), leaves):
            yield assignment, -cost

    def _cheapest_first(self, ring: Cheapest, leaves: Any) -> Iterator[tuple[Indices, float]]:
        """Yield assignments with their costs: go the cheapest way down, and queue the others.

        The nodes still to visit and the leaves met are linked lists, shared between entries.
        """
        costs, gates = self.circuit.evaluate(ring, leaves), self.circuit.gates
        tickets = count()
        queue: list[Any] = [(costs[-1].real, next(tickets), (len(costs) - 1, None), None)]
        while queue and queue[0][0] < np.inf:
            cost, _, pending, met = heapq.heappop(queue)
            while pending:
                node, pending = pending
                if node < len(leaves):
                    met = node, met
                    continue
                a, b, c, d = gates[node - len(leaves)].tolist()
                if c != FALSE:
                    if costs[a] + costs[b] != costs[node]:
                        a, b, c, d = c, d, a, b
                    extra = (costs[c] + costs[d]).real - costs[node].real
                    heapq.heappush(queue, (cost + extra, next(tickets), (c, (d, pending)), met))
                pending = a, (b, pending)
            yield self._assignment(met), float(cost)

    def _assignment(self, met: Any) -> Indices:
        literals = []
        while met:
            node, met = met
            if 0 <= node - FIRST_LITERAL < self.space.n_literals:
                literals.append(node - FIRST_LITERAL)
        assignment: Indices = (np.sort(literals) - self.space.start[:-1]).astype(np.uint32)
        return assignment
