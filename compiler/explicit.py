"""The explicit engine: plain Hedge, with a loss and a weight for every assignment.

For each literal, a bitset says which assignments have it, so a constraint is tested on 64 at a
time. A round then makes one vectorised pass over the entries that pay.
"""

import math
from typing import NamedTuple

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.distribution import Distribution, Unsatisfiable
from hedge.compiler.engine import ExactEngine
from hedge.compiler.jit import (
    ALL,
    NONE,
    SLICE,
    Floats,
    Indices,
    Ints,
    Records,
    Source,
    Words,
    bit,
    helper,
    kernel,
    pick,
    reduction,
    total_of,
    uniform,
)
from hedge.compiler.ledger import Ledger, excludes
from hedge.compiler.listed import Listed, read_entry
from hedge.compiler.network import Network
from hedge.compiler.space import Space

_STATE = np.dtype([("seen", "i8"), ("rate", "f8"), ("scale", "f8"), ("total", "f8")])
_FAINT = 1e-100  # Below this total, weights are recomputed from the losses before any underflows.


class Table(NamedTuple):
    """One entry for each assignment, padded to whole words with entries of no prior."""

    has: Words  # By literal and word.
    start: Ints  # Each variable's first literal.
    log_prior: Floats
    loss: Floats
    weight: Floats  # exp(log_prior - rate * loss - scale).
    sums: Floats  # Of each word's weights.
    paid: Words  # Scratch: two bitsets.
    state: Records


def table_bytes(space: Space, count: int) -> int:
    """Return the size of the table for `count` assignments."""
    return count * (space.n_literals + 8 * 25) // 8


class ExplicitEngine(ExactEngine):
    """Takes any class whose table fits: the reference for the other engines, and their rival."""

    def __init__(self, network: Network, meter: Meter) -> None:
        super().__init__(network, meter)
        space, circuit = network.space, self.support.circuit(meter)
        self._count = circuit.count(space.allowed)
        if self._count == 0:
            raise Unsatisfiable
        self.n_bytes = table_bytes(space, self._count)
        meter.reserve(self.n_bytes, f"table of 2^{math.log2(self._count):.1f} hypotheses")
        n_words = -(-self._count // 64)
        self._table = table = Table(
            np.zeros((space.n_literals, n_words), np.uint64),
            space.start,
            np.full(64 * n_words, -np.inf),
            np.zeros(64 * n_words),
            np.zeros(64 * n_words),
            np.zeros(n_words),
            np.zeros((2, n_words), np.uint64),
            np.zeros(1, _STATE),
        )
        entry = 0
        for batch in circuit.assignments(space.allowed):
            meter.check_time()
            _enter(table, space.log_prior, entry, batch)
            entry += len(batch)

    def size(self) -> dict[str, int]:
        return {"nodes": self._count, "bytes": self.n_bytes}

    def restart(self) -> bool:
        self._table.loss[:], self._table.state[:], self._last = 0.0, 0, None
        return True

    def has_seen(self, network: Network) -> bool:
        return True  # It does not grow.

    def draw(
        self, network: Network, rate: float, stops: Ints, out: Indices, source: Source, meter: Meter
    ) -> int:
        self._catch_up(network, int(stops[0]), rate, meter)
        return _play(self._table, network.ledger, stops, out, source)

    def log_partition(self, network: Network, rate: float, meter: Meter) -> float:
        self._catch_up(network, network.size, rate, meter)
        _, _, scale, total = self._table.state.item(0)
        return float(network.log_constant(rate) + scale + math.log(total))

    def _distribution(self, network: Network, rate: float, meter: Meter) -> Distribution:
        self._catch_up(network, network.size, rate, meter)
        meter.reserve(self.n_bytes + 40 * self._count, "explicit distribution")
        table, count = self._table, self._count
        log_prior, loss = table.log_prior[:count], table.loss[:count].copy()
        return Listed(network.space, table.has, log_prior, loss, rate, network.log_constant(rate))

    def _catch_up(self, network: Network, size: int, rate: float, meter: Meter) -> None:
        while not _advance(self._table, network.ledger, size, rate):
            meter.check_time()


@kernel
def _enter(table: Table, log_prior: Floats, first: int, assignments: Indices) -> None:
    for entry in range(first, first + len(assignments)):
        table.log_prior[entry] = 0.0
        for variable in range(assignments.shape[1]):
            literal = table.start[variable] + assignments[entry - first, variable]
            table.has[literal, entry >> 6] |= bit(entry)
            table.log_prior[entry] += log_prior[literal]


@helper
def _mark_payers(table: Table, ledger: Ledger, constraint: int) -> None:
    paid, outside = table.paid[0], table.paid[1]
    for word in range(len(paid)):
        paid[word] = ALL if ledger.default[constraint] else NONE
    for case in range(ledger.first[constraint + 1] - 1, ledger.first[constraint] - 1, -1):
        for word in range(len(paid)):
            outside[word] = NONE
        for literal in range(len(table.has)):
            if excludes(ledger.excluded[case], literal):
                has = table.has[literal]
                for word in range(len(paid)):
                    outside[word] |= has[word]
        verdict = ALL if ledger.pays[case] else NONE
        for word in range(len(paid)):
            paid[word] = (paid[word] & outside[word]) | (verdict & ~outside[word])


@reduction
def _charge_word(
    loss: Floats, weight: Floats, payers: np.uint64, cost: float, factor: float
) -> float:
    total = 0.0
    for entry in range(len(loss)):
        pays = payers & bit(entry)
        loss[entry] += cost if pays else 0.0
        weight[entry] *= factor if pays else 1.0
        total += weight[entry]
    return total


@helper
def _reweigh(table: Table, rate: float) -> None:
    state, scale = table.state[0], -np.inf
    for entry in range(len(table.loss)):
        scale = max(scale, table.log_prior[entry] - rate * table.loss[entry])
    for entry in range(len(table.loss)):
        table.weight[entry] = np.exp(table.log_prior[entry] - rate * table.loss[entry] - scale)
    for word in range(len(table.sums)):
        table.sums[word] = total_of(table.weight[64 * word : 64 * word + 64])
    state.rate, state.scale, state.total = rate, scale, total_of(table.sums)


@kernel
def _advance(table: Table, ledger: Ledger, size: int, rate: float) -> bool:
    """Go on towards the weights under `size` constraints at `rate`; return whether it is there."""
    state = table.state[0]
    for _ in range(min(size - state.seen, 1 + SLICE // len(table.loss))):
        _mark_payers(table, ledger, state.seen)
        paid, cost = table.paid[0], ledger.weight[state.seen]
        factor = np.exp(-state.rate * cost)
        for word in range(len(paid)):
            if paid[word]:
                loss, weight = table.loss[64 * word :][:64], table.weight[64 * word :][:64]
                table.sums[word] = _charge_word(loss, weight, paid[word], cost, factor)
        state.seen += 1
        state.total = total_of(table.sums)
    if state.seen == size and (rate != state.rate or state.total < _FAINT):
        _reweigh(table, rate)
    return bool(state.seen == size)


@kernel
def _play(table: Table, ledger: Ledger, stops: Ints, out: Indices, source: Source) -> int:
    state, done, work = table.state[0], 0, 0
    while done < len(stops) and work < SLICE:
        work += len(table.sums) + (stops[done] - state.seen) * len(table.loss)
        if not _advance(table, ledger, stops[done], state.rate):
            continue
        word = pick(table.sums, uniform(source) * state.total)
        if word >= 0:
            entry = pick(table.weight[64 * word :][:64], uniform(source) * table.sums[word])
            if entry >= 0:
                read_entry(table.has, table.start, 64 * word + entry, out[done])
                done += 1
    return done
