"""A network's circuit, by dynamic programming over sets of rows.

The variables are decided one at a time. All that matters for the rest of a branch is which cubes
of the open rows it has killed, and how long it is, so branches that agree on that are merged. A
level thus has at most 2^(open cubes) branches, and just one between components. A row is paid
when it closes. Each merged branch has a gate for all the ways to reach it.
"""

from typing import Any, NamedTuple

import numpy as np

from hedge.compiler.circuits.circuit import FALSE, FIRST_LITERAL, TRUE, Circuit
from hedge.compiler.jit import (
    ALL,
    NONE,
    SLICE,
    Flags,
    Floats,
    Indices,
    Ints,
    Records,
    Words,
    bit,
    helper,
    kernel,
)
from hedge.compiler.lazy.frontier import Frontier, decide, next_variable
from hedge.compiler.ledger import Ledger, excludes
from hedge.compiler.space import Space

PAUSED, TOO_WIDE, FINISHED = 0, 1, 2
GATE_BYTES = 96  # With its share of the sets, and of a pass.

_MOST_WORDS = 2**22  # In one level, which is made without a pause.
_GATE = 2**31  # Gates are numbered from here until the number of leaves is known.
_MIX = np.uint64(0x9E3779B97F4A7C15)
_STATE = np.dtype(
    [
        *((name, "i8") for name in ("level", "branches", "gates", "costs", "work")),
        ("width", "i8"),  # A set's words: those of its cubes, then its length.
        ("limit", "i8"),  # On the length; -1 for none.
        ("most_work", "i8"),
    ]
)


class Sweep(NamedTuple):
    """The branches of two levels, which take turns, and the circuit so far."""

    sets: Words  # For each level, its branches' sets one after the other,
    nodes: Indices  # and their gates.
    table: Indices  # Hashed: 1 + a branch of the new level.
    gates: Indices
    costs: Floats
    state: Records

    @classmethod
    def empty(cls, n_gates: int) -> "Sweep":
        """Return room for a circuit of up to `n_gates`."""
        n_gates = min(n_gates, _GATE // 2)
        n_words = min(n_gates, _MOST_WORDS)
        return cls(
            np.empty((2, n_words), np.uint64),
            np.empty((2, n_words // 2), np.uint32),
            np.empty(2 * n_words, np.uint32),
            np.empty((n_gates, 4), np.uint32),
            np.empty(n_gates // 2),
            np.zeros(1, _STATE),
        )

    def restart(self, n_cubes: int, limit: int | None, most_work: int) -> Words:
        """Go back to before the first variable; return scratch for `advance`."""
        width = n_cubes // 64 + 2
        self.state[0] = 0, 1, 0, 0, 0, width, -1 if limit is None else limit, most_work
        self.sets[0, :width], self.nodes[0, :1] = 0, TRUE
        return np.empty((2, width), np.uint64)

    def circuit(self, space: Space) -> Circuit:
        """Return the circuit of a finished sweep."""
        state = self.state[0]
        costs, gates = self.costs[: state["costs"]].copy(), self.gates[: state["gates"]]
        shift = np.uint32(_GATE - FIRST_LITERAL - space.n_literals - len(costs))
        return Circuit(space, costs, gates - shift * (gates >= _GATE))


@helper
def _mark_killed(ledger: Ledger, rows: Ints, literal: int, killed: Words) -> None:
    for word in range(len(killed)):
        killed[word] = NONE
    for row in rows:
        for cube in range(ledger.first[row], ledger.first[row + 1]):
            killed[cube >> 6] |= bit(cube) if excludes(ledger.excluded[cube], literal) else NONE


@helper
def _mark_kept(ledger: Ledger, closed: Ints, kept: Words) -> None:
    for word in range(len(kept)):
        kept[word] = ALL
    for row in closed:
        for cube in range(ledger.first[row], ledger.first[row + 1]):
            kept[cube >> 6] &= ~bit(cube)


@helper
def _paid(ledger: Ledger, closed: Ints, before: Words, killed: Words) -> float:
    """Return what the rows that close pay, by the first of their cubes that is alive."""
    loss = 0.0
    for row in closed:
        pays = ledger.default[row]
        for cube in range(ledger.first[row + 1] - 1, ledger.first[row] - 1, -1):
            pays = (
                pays if (before[cube >> 6] | killed[cube >> 6]) & bit(cube) else ledger.pays[cube]
            )
        loss += ledger.weight[row] if pays else 0.0
    return loss


@helper
def _merge(sets: Words, width: int, n_branches: int, table: Indices) -> int:
    """Return the branch whose set equals the one after the last, which may be that one."""
    new, code = sets[n_branches * width : (n_branches + 1) * width], NONE
    for word in range(width):
        mixed = (new[word] + np.uint64(word)) * _MIX
        code += (mixed ^ (mixed >> np.uint64(32))) * _MIX
    place = np.int64(code >> np.uint64(33)) & (len(table) - 1)
    while table[place]:
        branch, differences = np.int64(table[place]) - 1, NONE
        old = sets[branch * width : (branch + 1) * width]
        for word in range(width):
            differences |= old[word] ^ new[word]
        if not differences:
            return int(branch)
        place = (place + 1) & (len(table) - 1)
    table[place] = n_branches + 1
    return n_branches


@helper
def _gate(sweep: Sweep, a: Any, b: Any, c: Any) -> int:
    """Return a new node for `a and b or c`."""
    state = sweep.state[0]
    row = sweep.gates[state.gates]
    row[0], row[1], row[2], row[3] = a, b, c, TRUE if c else FALSE
    state.gates += 1
    return int(_GATE + state.gates - 1)


@helper
def _label(sweep: Sweep, literal: int, loss: float, n_literals: int) -> int:
    """Return the node for a literal with a loss."""
    state = sweep.state[0]
    if not loss:
        return FIRST_LITERAL + literal
    sweep.costs[state.costs] = loss
    state.costs += 1
    return _gate(
        sweep, FIRST_LITERAL + literal, FIRST_LITERAL + n_literals + state.costs - 1, FALSE
    )


@helper
def _extend(
    sweep: Sweep,
    ledger: Ledger,
    closed: Ints,
    masks: Words,
    literal: int,
    lengths: Ints,
    table: Indices,
    n_made: int,
) -> int:
    """Add a literal to each branch of the current level; return how many the next one has."""
    state, killed, kept = sweep.state[0], masks[0], masks[1]
    width, old, new = state.width, state.level & 1, 1 - (state.level & 1)
    for branch in range(state.branches):
        before = sweep.sets[old, branch * width : (branch + 1) * width]
        after = sweep.sets[new, n_made * width : (n_made + 1) * width]
        length = np.int64(before[width - 1]) + lengths[literal] if state.limit >= 0 else -1
        loss = _paid(ledger, closed, before, killed)
        if loss == np.inf or length > state.limit:
            continue
        for word in range(width - 1):
            after[word] = (before[word] | killed[word]) & kept[word]
        after[width - 1] = np.uint64(length) & kept[width - 1]
        target = _merge(sweep.sets[new], width, n_made, table)
        others = np.int64(sweep.nodes[new, target]) if target < n_made else FALSE
        label = _label(sweep, literal, loss, len(lengths))
        sweep.nodes[new, target] = _gate(sweep, np.int64(sweep.nodes[old, branch]), label, others)
        n_made += target == n_made
    return n_made


@helper
def _cleared(table: Indices, n_entries: int) -> int:
    """Clear enough of a hash table for `n_entries`; return how much."""
    size = 2
    while size < 2 * n_entries:
        size *= 2
    for place in range(size):
        table[place] = 0
    return size


@kernel
def advance(
    sweep: Sweep,
    frontier: Frontier,
    ledger: Ledger,
    start: Ints,
    allowed: Flags,
    lengths: Ints,
    masks: Words,
) -> int:
    """Decide variables until it is time to return. It ends with no branch if none is feasible."""
    state, order, n_levels = sweep.state[0], frontier.state[0], len(start) - 1
    until = state.work + order.work + SLICE
    while state.level < n_levels and state.branches:
        if state.work + order.work > until:
            return PAUSED
        variable = next_variable(frontier)
        first = frontier.variable_first
        rows = frontier.rows[first[variable] : first[variable + 1]]
        decide(frontier, variable, rows)
        n_edges = state.branches * (start[variable + 1] - start[variable])
        work = n_edges * (20 + state.width // 2 + 2 * order.closed) + 10 * len(rows)
        # Dense networks stay wide to the end, and are best given up early.
        foreseen = state.work + order.work + work * (1 + (n_levels - state.level) // 8)
        crowded = (n_edges + 1) * state.width > sweep.sets.shape[1]
        if crowded or foreseen > state.most_work or state.gates + 2 * n_edges > len(sweep.gates):
            return TOO_WIDE
        closed, table = (
            frontier.closed[: order.closed],
            sweep.table[: _cleared(sweep.table, n_edges)],
        )
        _mark_kept(ledger, closed, masks[1])
        masks[1, state.width - 1] = ALL if state.level + 1 < n_levels else NONE
        n_made = 0
        for literal in range(start[variable], start[variable + 1]):
            if allowed[literal]:
                _mark_killed(ledger, rows, literal, masks[0])
                n_made = _extend(sweep, ledger, closed, masks, literal, lengths, table, n_made)
        state.level, state.branches, state.work = state.level + 1, n_made, state.work + work
    return FINISHED
