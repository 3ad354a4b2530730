"""Learning a clause from a conflict."""

import numpy as np

from hedge.compiler.ddnnf.propagation import Solver, watch
from hedge.compiler.jit import helper

_DECAY = 0.99


@helper
def _bump(solver: Solver, index: int) -> None:
    state, variable = solver.state[0], solver.variables[index]
    variable.activity += state.bump
    variable.phase = solver.value[2 * index + 1] > 0
    if not variable.hot:
        variable.hot, solver.hot[state.n_hot] = True, index
        state.n_hot += 1


@helper
def _resolve(solver: Solver, conflict: int, first: int) -> int:
    """Write the clause of the first unique implication point from `first` on; return its end."""
    state, arena, variables = solver.state[0], solver.arena, solver.variables
    end, n_open, place, pivot = first + 1, 0, state.size, -1
    while n_open or pivot < 0:
        arena[conflict - 2] = 1
        state.work -= 8 * arena[conflict - 1]
        for i in range(conflict + 2, conflict + 2 + arena[conflict - 1]):
            variable = variables[arena[i] >> 1]
            if arena[i] != pivot and variable.level and not variable.seen:
                variable.seen = True
                _bump(solver, arena[i] >> 1)
                if variable.level == state.level:
                    n_open += 1
                else:
                    arena[end] = arena[i]
                    end += 1
        place -= 1
        while not variables[solver.trail[place] >> 1].seen:
            place -= 1
        pivot = np.int64(solver.trail[place])  # type: ignore[assignment]
        variables[pivot >> 1].seen = False
        conflict, n_open = variables[pivot >> 1].reason, n_open - 1
    arena[first] = pivot ^ 1
    return end


@helper
def _is_implied(solver: Solver, literal: int) -> bool:
    """Whether the rest of the clause being learned makes `literal` needless in it."""
    arena, reason = solver.arena, np.int64(solver.variables[literal >> 1].reason)
    if reason == 0:
        return False
    for i in range(reason + 2, reason + 2 + arena[reason - 1]):
        variable = solver.variables[arena[i] >> 1]
        if variable.level and not variable.seen:
            return False
    return True


@helper
def learn(solver: Solver, conflict: int, base: int) -> int:
    """Add a clause whose first literal is implied on the level of its second, and return it."""
    state, arena, variables = solver.state[0], solver.arena, solver.variables
    clause = state.end + 2
    end, kept = _resolve(solver, conflict, clause + 2), clause + 3
    for i in range(clause + 3, end):
        if not _is_implied(solver, arena[i]):
            arena[i], arena[kept] = arena[kept], arena[i]
            if variables[arena[kept] >> 1].level > variables[arena[clause + 3] >> 1].level:
                arena[clause + 3], arena[kept] = arena[kept], arena[clause + 3]
            kept += 1
    for i in range(clause + 3, end):
        variables[arena[i] >> 1].seen = False
    if kept == clause + 3:
        # A unit cannot be watched, so it is tied to the branch, or else to the constant.
        arena[kept] = solver.trail[solver.marks[base]] ^ 1 if state.level > base else 0
        kept += 1
    arena[clause - 2], arena[clause - 1], state.end = 0, kept - clause - 2, kept
    watch(arena, clause)
    state.bump /= _DECAY
    if state.bump > 1e100:
        for index in range(len(variables)):
            variables[index].activity /= state.bump
        state.bump = 1.0
    return int(clause)
