"""The clauses, a partial assignment, and unit propagation by watched literals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedge.compiler.ddnnf.clauses import Clauses, Whole
from hedge.compiler.jit import Flags, Indices, Ints, Records, grown, helper, kernel, subroutine

HEADER = 4
_VARIABLE = np.dtype(
    [
        ("activity", "f8"),
        ("level", "u4"),
        ("reason", "u4"),
        ("seen", "?"),
        ("hot", "?"),
        ("phase", "?"),
    ],
    align=True,
)
_COUNTERS = "size head level end first_learned n_hot checked work"
_STATE = np.dtype([*((name, "i8") for name in _COUNTERS.split()), ("bump", "f8")])


class Solver(NamedTuple):
    """The clauses and a partial assignment. A clause is named by its place in `arena`."""

    state: Records  # One entry. `work` counts down the operations left before a pause.
    value: NDArray[np.int8]  # For each literal: 1 if true, -1 if false, else 0.
    model: Flags
    variables: Records
    # Each literal's first watch, then the clauses: worth, size, *place*: two links, the literals.
    # A link is twice a clause's place, plus which of its first two literals is watched.
    arena: Indices
    # From starts[2 l]: (other literal, place) for the pairs with l. Then its longer clauses.
    starts: Indices
    occurrences: Indices
    trail: Indices
    marks: Indices  # Where each level begins on the trail.
    hot: Indices  # The variables met in conflicts since the branch began.

    @classmethod
    def of(cls, clauses: Clauses) -> "Solver":
        """Return a solver with nothing assigned."""
        n, sizes = clauses.n_variables, clauses.sizes
        long = np.repeat(sizes > 2, sizes)
        counts = np.bincount(2 * clauses.literals + long, minlength=4 * n)
        counts[::2] *= 2
        state = np.zeros(1, _STATE)
        state["bump"], state["end"] = 1.0, 2 * n
        solver = cls(
            state,
            np.zeros(2 * n, np.int8),
            clauses.model.copy(),
            np.zeros(n, _VARIABLE),
            np.zeros(4 * n + len(long) + HEADER * len(sizes) + 2**13, np.uint32),
            np.append(np.cumsum(counts), counts.sum()).astype(np.uint32),
            np.empty(counts.sum(), np.uint32),
            *np.zeros((3, n + 2), np.uint32),
        )
        _load(solver, clauses.literals, clauses.starts)
        return solver

    def with_room(self) -> "Solver":
        """Return this solver with room to learn; it is called between branches."""
        state, margin = self.state[0], 2 * len(self.variables) + 2 * HEADER
        if state["end"] + margin < len(self.arena):
            return self
        self.variables["reason"] = 0
        _forget(self)
        learned = int(state["end"] - state["first_learned"])
        size = max(len(self.arena) + 2**9, state["end"] + learned // 2 + 2 * margin)
        return self._replace(arena=grown(self.arena, size, state["end"]))


@helper
def watch(arena: Indices, clause: int) -> None:
    for side in range(2):
        literal = arena[clause + 2 + side]
        arena[clause + side], arena[literal] = arena[literal], 2 * clause + side


@kernel
def _load(solver: Solver, literals: Ints, starts: Ints) -> None:
    """Store the clauses, filling each list of occurrences from its end."""
    state, arena, cursor = solver.state[0], solver.arena, solver.starts
    for index in range(len(starts) - 1):
        first, size, clause = starts[index], starts[index + 1] - starts[index], state.end + 2
        arena[clause - 1] = size
        for i in range(size):
            arena[clause + 2 + i] = literals[first + i]
            key = 2 * literals[first + i] + (size > 2)
            cursor[key] -= 1
            solver.occurrences[cursor[key]] = clause
            if size == 2:
                cursor[key] -= 1
                solver.occurrences[cursor[key]] = literals[first + 1 - i]
        if size > 2:
            watch(arena, clause)
        state.end += HEADER + size
    state.first_learned = state.end


@kernel
def _forget(solver: Solver) -> None:
    """Drop the learned clauses that have not been of use lately, and link the rest anew."""
    state, arena = solver.state[0], solver.arena
    for literal in range(len(solver.value)):
        arena[literal] = 0
    start = end = len(solver.value)
    while start < state.end:
        worth, size, given = arena[start], arena[start + 1], start < state.first_learned
        if given or worth or size <= 3:
            for i in range(HEADER + size):
                arena[end + i] = arena[start + i]
            arena[end] = 0
            if size > 2 or not given:
                watch(arena, end + 2)
            end += HEADER + size
        start += HEADER + size
    state.end = end


@helper
def assign(solver: Solver, literal: int, reason: Whole) -> None:
    """Make `literal` true on the current level."""
    state, variable = solver.state[0], solver.variables[literal >> 1]
    solver.value[literal], solver.value[literal ^ 1] = 1, -1
    variable.level, variable.reason = state.level, reason
    solver.trail[np.uint32(state.size)] = literal
    state.size += 1


@helper
def decide(solver: Solver, literal: int) -> None:
    """Make `literal` true on a new level."""
    state = solver.state[0]
    state.level += 1
    solver.marks[state.level] = state.size
    assign(solver, literal, np.uint32(0))


@helper
def backtrack(solver: Solver, level: int) -> None:
    """Undo the levels above `level`."""
    state = solver.state[0]
    if state.level > level:
        for i in range(solver.marks[level + 1], np.uint32(state.size)):
            solver.value[solver.trail[i]] = solver.value[solver.trail[i] ^ 1] = 0
        state.size = state.head = solver.marks[level + 1]
        state.level = level


@helper
def _visit_watches(solver: Solver, false: int) -> int:
    """Move the watches off a false literal; return a clause that is violated, or 0."""
    arena, value, slot, work = solver.arena, solver.value, np.uint32(false), 0
    while arena[slot]:
        link = arena[slot]
        clause, side = np.uint32(link >> 1), link & 1
        other = arena[clause + 2 + (side ^ 1)]
        work += 4
        if value[other] <= 0:
            place, end = np.uint32(clause + 4), clause + 2 + arena[np.uint32(clause - 1)]
            while place < end and value[arena[place]] < 0:
                place = np.uint32(place + 1)
            work += place - np.int64(clause)
            if place < end:
                new = arena[place]
                arena[place], arena[clause + 2 + side] = false, new
                arena[slot] = arena[clause + side]
                arena[clause + side] = arena[new]
                arena[new] = link
                continue
            if value[other]:
                return int(clause)
            assign(solver, other, clause)
        slot = np.uint32(clause + side)
    solver.state[0].work -= work
    return 0


@subroutine
def propagate(solver: Solver) -> Whole:
    """Assign all that unit clauses imply; return a clause that is violated, or 0."""
    state, value, pairs = solver.state[0], solver.value, solver.occurrences
    while state.head < state.size:
        false = solver.trail[np.uint32(state.head)] ^ 1
        first, last = solver.starts[2 * false], solver.starts[2 * false + 1]
        state.head += 1
        state.work -= 8 + last - first
        while first < last:
            if value[pairs[first]] <= 0:
                if value[pairs[first]]:
                    return np.int64(pairs[first + 1])
                assign(solver, pairs[first], pairs[first + 1])
            first = np.uint32(first + 2)
        conflict = np.int64(_visit_watches(solver, false))
        if conflict:
            return conflict
    return 0
