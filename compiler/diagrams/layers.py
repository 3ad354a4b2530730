"""Layered decision diagrams with losses on their edges, and the operations on whole ones."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hedge.compiler.budget import Meter
from hedge.compiler.circuits.circuit import FALSE, FIRST_LITERAL, TRUE, Circuit
from hedge.compiler.circuits.gates import Gates, gate
from hedge.compiler.constraints import Constraint
from hedge.compiler.jit import Floats, Ints, bits_of, helper, kernel
from hedge.compiler.space import Space

DEAD = -1
Children = NDArray[np.int32]
EDGE_BYTES = 12

_State = TypeVar("_State", bound=Hashable)


class Layers(NamedTuple):
    """A diagram with one level for each variable, in the space's order.

    On each level, a node is a row with an edge for each value: the row of its child on the next
    level, or DEAD. The first level has one node, and live edges of the last lead to 0. An
    assignment's loss is `offset` plus the losses on its path.
    """

    space: Space
    children: list[Children]
    losses: list[Floats]
    offset: float = 0.0

    @classmethod
    def unfold(
        cls,
        space: Space,
        start: _State,
        step: Callable[[_State, int], tuple[_State | None, float]],
        meter: Meter,
    ) -> "Layers":
        """Return the diagram of an automaton.

        `step(state, literal)` gives the next state, or None to reject, and a loss.
        """
        states, children, losses, n_edges = [start], [], [], 0
        for variable in space.order:
            literals = range(*space.start[variable : variable + 2])
            n_edges += len(states) * len(literals)
            meter.reserve(n_edges * EDGE_BYTES + 200 * len(states) * len(literals), "diagram")
            rows: dict[_State, int] = {}
            edges = []
            for index, state in enumerate(states):
                if index % 256 == 0:
                    meter.check_time()
                for literal in literals:
                    after, loss = step(state, literal)
                    edges.append(
                        (DEAD if after is None else rows.setdefault(after, len(rows)), loss)
                    )
            table = np.array(edges, np.float64).reshape(len(states), len(literals), 2)
            children.append(table[:, :, 0].astype(np.int32))
            losses.append(table[:, :, 1].copy())
            states = list(rows)
        children[-1] = np.minimum(children[-1], 0)
        return cls(space, children, losses)

    @classmethod
    def of_space(cls, space: Space, meter: Meter) -> "Layers":
        """Return the diagram of the assignments within the space's limit."""
        lengths = space.length.tolist() if space.limit is not None else [0] * space.n_literals

        def step(room: int, literal: int) -> tuple[int | None, float]:
            return (room - lengths[literal] if room >= lengths[literal] else None), 0.0

        return cls.unfold(space, space.limit or 0, step, meter)

    @classmethod
    def of_constraint(cls, space: Space, constraint: Constraint, meter: Meter) -> "Layers":
        """Return the diagram of one constraint; a state is the set of its cubes still alive."""
        cases, default, weight = constraint
        spares = np.array([space.inside(space.cube(cube)) for cube, _ in cases])
        survivors = [frozenset(np.flatnonzero(column).tolist()) for column in spares.T]
        depth = np.argsort(space.order)[space.owner]
        settled = np.where(spares, 0, depth).max(axis=1).tolist()  # The last level that each reads.
        last = len(space.order) - 1

        def step(alive: frozenset[int], literal: int) -> tuple[frozenset[int], float]:
            alive &= survivors[literal]
            sure = min(
                (case for case in alive if settled[case] <= depth[literal]), default=len(cases)
            )
            alive = frozenset(case for case in alive if case <= sure)  # Later ones cannot matter.
            return alive, weight * (
                depth[literal] == last and (cases[sure][1] if alive else default)
            )

        return cls.unfold(space, frozenset(range(len(cases))), step, meter)

    @property
    def n_edges(self) -> int:
        """The number of edges, dead ones included."""
        return sum(level.size for level in self.children)

    @property
    def empty(self) -> bool:
        """Whether a merged diagram has no assignment."""
        return len(self.children[0]) == 0

    def plus(self, other: "Layers", meter: Meter) -> "Layers":
        """Return the diagram of the assignments in both, with the sum of their losses."""
        mine = theirs = np.zeros(0 if self.empty or other.empty else 1, np.int64)
        children, losses, n_edges = [], [], 0
        for level, (own, others) in enumerate(zip(self.children, other.children, strict=True)):
            meter.check_time()
            n_edges += len(mine) * own.shape[1]
            meter.reserve(2 * EDGE_BYTES * n_edges + 64 * len(mine) * own.shape[1], "diagram")
            left, right = own[mine].astype(np.int64), others[theirs]
            live = (left != DEAD) & (right != DEAD)
            pairs, rows = np.unique((left << 32 | right)[live], return_inverse=True)
            children.append(np.full(live.shape, DEAD, np.int32))
            children[-1][live] = rows
            losses.append(self.losses[level][mine] + other.losses[level][theirs])
            mine, theirs = pairs >> 32, pairs & 0xFFFFFFFF
        return Layers(self.space, children, losses, self.offset + other.offset)

    def plus_linear(self, linear: Floats | None, meter: Meter) -> "Layers":
        """Return a merged diagram with a further loss on each variable's second value."""
        if linear is None:
            return self
        amounts = zip(self.losses, linear[self.space.order].tolist(), strict=True)
        losses = [loss + np.array([0.0, amount]) for loss, amount in amounts]
        return self._replace(losses=losses).merged(meter)

    def merged(self, meter: Meter, grain: float = 0.0) -> "Layers":
        """Return the diagram with no two nodes equal, none dead, and each one's least loss 0.

        Losses that differ by under `grain` may count as equal.
        """
        rows, lifts = np.zeros(1, np.int32), np.zeros(1)
        children, losses = [], []
        for child, loss in zip(self.children[::-1], self.losses[::-1], strict=True):
            meter.check_time()
            kept = np.empty_like(child), np.empty_like(loss)
            above = np.empty(len(child), np.int32), np.empty(len(child))
            table = np.full(2 << len(child).bit_length(), DEAD, np.int32)
            size = merge_level((child, loss), (rows, lifts), grain, table, kept, above)
            children.append(kept[0][:size])
            losses.append(kept[1][:size])
            rows, lifts = above
        offset = self.offset + (float(lifts[0]) if len(children[-1]) else 0.0)
        return Layers(self.space, children[::-1], losses[::-1], offset)

    def longest(self) -> int:
        """Return the greatest length of an assignment of a merged diagram that has some."""
        below = np.zeros(1, np.int64)
        for variable, child in zip(self.space.order[::-1], self.children[::-1], strict=True):
            lengths = self.space.length[self.space.span(variable)] + below[child]
            below = np.where(child == DEAD, -1, lengths).max(axis=1)
        return int(below[0])

    def edges(self) -> Ints:
        """Return the live edges bottom-up, as rows (node, literal, child); node 0 accepts."""
        parts, below, first = [], 0, 1
        for variable, child in zip(self.space.order[::-1], self.children[::-1], strict=True):
            rows, values = np.nonzero(child != DEAD)
            literals = self.space.start[variable] + values
            parts.append(np.stack([first + rows, literals, below + child[rows, values]], axis=1))
            below, first = first, first + len(child)
        return np.concatenate(parts)

    def freeze(self) -> Circuit:
        """Return a merged diagram, less its offset, as a circuit."""
        space = self.space
        costs = np.unique(np.concatenate([[0.0], *(loss.ravel() for loss in self.losses)]))
        first_cost = FIRST_LITERAL + space.n_literals
        leaves = np.append(TRUE, first_cost + np.arange(len(costs) - 1))
        gates = Gates.empty(first_cost + len(costs) - 1).resized(2 * self.n_edges + 1)
        nodes, literals = np.array([TRUE]), (FIRST_LITERAL + space.start[space.order]).tolist()
        for child, loss in zip(self.children[::-1], self.losses[::-1], strict=True):
            below, nodes = nodes, np.empty(len(child), np.int64)
            paid = leaves[costs.searchsorted(loss)]
            _freeze_level(gates, child, paid, literals.pop(), below, nodes)
        return Circuit(space, costs[1:], gates.under(FALSE if self.empty else int(nodes[0])))


@kernel
def _freeze_level(
    gates: Gates, child: Children, paid: Ints, literal: int, below: Ints, nodes: Ints
) -> None:
    """Fill in each node: the sum, over its edges, of a literal times a cost times a child."""
    for row in range(len(child)):
        a = b = FALSE
        for value in range(child.shape[1]):
            if child[row, value] != DEAD:
                c = gate(gates, literal + value, paid[row, value], FALSE, FALSE)
                d = below[child[row, value]]
                a, b = (c, d) if a == FALSE else (TRUE, gate(gates, a, b, c, d))
        nodes[row] = gate(gates, a, b, FALSE, FALSE)


@helper
def _normalise(child: Children, loss: Floats, below: Any, new: Children, cost: Floats) -> float:
    """Rewrite a node in terms of the merged level below; return the least loss, taken out."""
    rows, lifts = below
    least = np.inf
    for value in range(len(child)):
        new[value] = DEAD if child[value] == DEAD else rows[child[value]]
        cost[value] = np.inf if new[value] == DEAD else loss[value] + lifts[child[value]]
        least = min(least, cost[value])
    for value in range(len(child)):
        cost[value] = 0.0 if new[value] == DEAD else cost[value] - least
    return least


@helper
def _hash(child: Children, loss: Floats, per_cell: float) -> int:
    code = 0
    for value in range(len(child)):
        cell = bits_of(np.rint(loss[value] * per_cell) if per_cell else loss[value])
        code = (code ^ (code >> 29) ^ child[value] ^ cell ^ (cell >> 32)) * 0x2545F4914F6CDD1D
    return code >> 24


@helper
def _same(child: Children, loss: Floats, one: int, other: int, grain: float) -> bool:
    for value in range(child.shape[1]):
        if child[one, value] != child[other, value]:
            return False
        if abs(loss[one, value] - loss[other, value]) > grain:
            return False
    return True


@kernel
def merge_level(
    level: Any, below: Any, grain: float, table: Children, kept: Any, above: Any
) -> int:
    """Write a level's distinct nodes to `kept`, and to `above` each old node's row and lift."""
    (child, loss), (new, cost), (rows, lifts) = level, kept, above
    size, mask, per_cell = 0, len(table) - 1, 1e-3 / grain if grain else 0.0
    for node in range(len(child)):
        lifts[node] = _normalise(child[node], loss[node], below, new[size], cost[size])
        if lifts[node] == np.inf:
            rows[node] = DEAD
            continue
        place = _hash(new[size], cost[size], per_cell) & mask
        while table[place] != DEAD and not _same(new, cost, table[place], size, grain):
            place = (place + 1) & mask
        if table[place] == DEAD:
            table[place] = size
            size += 1
        rows[node] = table[place]
    return size
