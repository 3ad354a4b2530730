"""Entering a branch only if it is satisfiable, so that learned clauses cannot spoil the cache.

The solver always holds a model of the whole formula. To show that a branch is satisfiable it
repairs that model, at a cost in proportion to what has to change.
"""

import numpy as np

from hedge.compiler.ddnnf.learning import learn
from hedge.compiler.ddnnf.propagation import HEADER, Solver, assign, backtrack, decide, propagate
from hedge.compiler.jit import helper, subroutine

UNSATISFIABLE, SATISFIABLE, PAUSED = 0, 1, 2
_LEAST_CONFLICTS = 100  # Before a pause, which makes the branch start again.


@helper
def _hottest(solver: Solver) -> int:
    """Return the most active open variable of recent conflicts, as it was then set, or 0."""
    state, best, most = solver.state[0], 0, -1.0
    state.work -= state.n_hot
    for i in range(state.n_hot):
        index = solver.hot[i]
        activity = solver.variables[index].activity if solver.value[2 * index] == 0 else -1.0
        if activity > most:
            best, most = 2 * index + solver.variables[index].phase, activity
    return best


@helper
def _remedy(solver: Solver, clause: int) -> int:
    """Return 0 if the assignment, filled in from the model, satisfies `clause`; else a literal."""
    best, most = 0, -1.0
    for i in range(clause + 2, clause + 2 + solver.arena[np.uint32(clause - 1)]):
        literal = solver.arena[i]
        if solver.value[literal] + solver.model[literal] > 0:
            return 0
        if solver.value[literal] == 0 and solver.variables[literal >> 1].activity > most:
            best, most = literal, solver.variables[literal >> 1].activity
    return best


@helper
def _repair(solver: Solver) -> int:
    """Return a literal for a clause that departures from the model have broken, or 0."""
    state = solver.state[0]
    while state.checked < state.size:
        false = solver.trail[state.checked] ^ 1
        if solver.model[false]:
            for i in range(solver.starts[2 * false + 1], solver.starts[2 * false + 2]):
                state.work -= 6
                literal = _remedy(solver, solver.occurrences[i])
                if literal:
                    return literal
        state.checked += 1
    return 0


@subroutine
def branch(solver: Solver, literal: int) -> int:
    """Decide `literal` and make the model agree; unless that is SATISFIABLE, undo the decision."""
    state, outcome, n_conflicts = solver.state[0], PAUSED, 0
    base = state.level + 1
    state.checked = state.size
    decide(solver, literal)
    while state.end + len(solver.variables) + 2 * HEADER < len(solver.arena):
        conflict = propagate(solver)
        if conflict:
            clause = learn(solver, conflict, base)
            n_conflicts += 1
            if state.level == base:
                outcome = UNSATISFIABLE
                break
            if state.work < 0 and n_conflicts > _LEAST_CONFLICTS:
                break
            backtrack(solver, max(base, solver.variables[solver.arena[clause + 3] >> 1].level))
            assign(solver, solver.arena[clause + 2], clause)
            state.checked = solver.marks[base]
            continue
        literal = _hottest(solver) or _repair(solver)
        if not literal:
            outcome = SATISFIABLE
            for i in range(solver.marks[base], state.size):
                solver.model[solver.trail[i]], solver.model[solver.trail[i] ^ 1] = True, False
            break
        decide(solver, literal)
    for i in range(state.n_hot):
        solver.variables[solver.hot[i]].hot = False
    state.n_hot = 0
    backtrack(solver, base if outcome == SATISFIABLE else base - 1)
    return outcome
