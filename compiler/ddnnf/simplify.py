"""Preprocessing that keeps the models: backbones and equivalent literals."""

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.ddnnf import sat
from hedge.compiler.ddnnf.clauses import ALWAYS, Clauses, Whole
from hedge.compiler.ddnnf.propagation import Solver, assign, backtrack, decide, propagate
from hedge.compiler.jit import Flags, Ints, helper, kernel

_SLICE = 1_000_000
_MAX_SLICES = 500  # Probing is quadratic at worst, and the search is right without it.


def equivalents(clauses: Clauses, meter: Meter) -> Ints:
    """Return for each literal an equivalent one, perhaps a constant, in a new dense numbering."""
    solver, image = Solver.of(clauses), np.arange(2 * clauses.n_variables)
    stamps, possible = np.full(len(image), -1), clauses.model.copy()
    variable, patience = 0, 2
    for _ in range(_MAX_SLICES):
        meter.check_time()
        solver, n_fixed = solver.with_room(), int(solver.state[0]["size"])
        solver.state["work"] = _SLICE
        variable = _probe(solver, variable, image, stamps, possible)
        if variable == clauses.n_variables:
            break
        # Once solving stops finding backbones, only propagation goes on.
        patience = 2 if solver.state[0]["size"] > n_fixed else patience - 1
        possible |= patience <= 0
    image[solver.value > 0], image[solver.value < 0] = ALWAYS, ALWAYS ^ 1
    while (image[image] != image).any():
        image = image[image]
    kept = image == np.arange(len(image))
    renumbered: Ints = (np.cumsum(kept) - 1)[image]
    return renumbered


@helper
def _representative(image: Ints, literal: Whole) -> Whole:
    while image[literal] != literal:
        literal = image[literal]
    return literal


@helper
def _merge_opposites(solver: Solver, literal: int, image: Ints, stamps: Ints) -> None:
    """Stamp what the decision `literal` implies; what follows it both ways is equivalent to it."""
    for i in range(solver.marks[1] + 1, solver.state[0].size):
        implied = np.int64(solver.trail[i])
        stamps[implied] = literal
        if stamps[implied ^ 1] == literal ^ 1:
            one, other = _representative(image, literal), _representative(image, implied)
            low, high = min(one, other), max(one, other)
            image[high], image[high ^ 1] = low, low ^ 1


@helper
def _enter(solver: Solver, literal: int, possible: Flags) -> int:
    """Decide `literal` as `sat.branch` does, but only by propagation if it is thought possible."""
    if not possible[literal]:
        outcome = sat.branch(solver, literal)
        for other in range(len(possible)):
            possible[other] |= solver.model[other]
        solver.state[0].work -= len(possible) >> 4
        return outcome
    decide(solver, literal)
    if not propagate(solver):
        return sat.SATISFIABLE
    backtrack(solver, 0)
    return sat.UNSATISFIABLE


@kernel
def _probe(solver: Solver, start: int, image: Ints, stamps: Ints, possible: Flags) -> int:
    """Try both values of each variable from `start` on; return the one at which it paused."""
    for variable in range(start, len(solver.variables)):
        if solver.state[0].work < 0:
            return variable
        for literal in range(2 * variable, 2 * variable + 2):
            if solver.value[literal] or image[literal] != literal:
                break
            outcome = _enter(solver, literal, possible) if variable else sat.UNSATISFIABLE
            if outcome == sat.PAUSED:
                return variable
            if outcome == sat.SATISFIABLE:
                _merge_opposites(solver, literal, image, stamps)
                backtrack(solver, 0)
            else:
                assign(solver, literal ^ 1, 0)
                propagate(solver)
    return len(solver.variables)
