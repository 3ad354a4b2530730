"""A bound from what the restrictions leave of the prior."""

import numpy as np

from hedge.compiler.jit import Floats, Indices, helper, subroutine
from hedge.compiler.lazy.bounds.offers import MARGIN, offer
from hedge.compiler.lazy.masses import close_variables
from hedge.compiler.lazy.moves import Moves
from hedge.compiler.lazy.scratch import LOSS, MASS, OPEN, OWED, SPARE, clear


@helper
def _open_moves(moves: Moves, tail: Indices, variable: int, chance: Floats, odds: float) -> None:
    """Give a variable's rest value and its moves in `tail` their chances, given all their odds."""
    chance[moves.rest[variable]] = 1.0 / (1.0 + odds)
    for branch in range(len(tail) - 1):
        move = moves.columns[tail[branch]]
        if move.variable == variable:
            chance[tail[branch]] = move.odds / (1.0 + odds)


@subroutine
def by_fence(moves: Moves, path: Indices, tail: Indices, rate: float, floats: Floats) -> int:
    """Only the share of a branch's prior that passes the restrictions counts; return the work."""
    chance, passes, fence, work = floats[SPARE, : len(moves.columns)], floats[OWED], moves.fence, 0
    top = fence[len(fence) - 1, 0]
    clear(chance)
    close_variables(moves, tail, floats)
    for variable in range(len(moves.rest)):
        chance[moves.rest[variable]] = 1.0
    for index in range(len(path)):
        chance[path[index]], chance[moves.rest[moves.columns[path[index]].variable]] = 1.0, 0.0
    for branch in range(len(tail) - 2, -1, -1):
        move = moves.columns[tail[branch]]
        if floats[LOSS, branch] < np.inf:
            _open_moves(moves, tail[branch:], move.variable, chance, np.inf)
            chance[tail[branch]] = 1.0
            clear(passes[: top + 1])
            passes[0] = 1.0
            for edge in range(len(fence)):
                passes[fence[edge, 0]] += chance[fence[edge, 1]] * passes[fence[edge, 2]]
            offer(
                floats, branch, rate, floats[MASS, branch] + np.log(passes[top] + 1e-290) + MARGIN
            )
            work += 2 * len(fence)
        floats[OPEN, move.variable] += move.odds
        _open_moves(moves, tail[branch:], move.variable, chance, floats[OPEN, move.variable])
    return work + len(tail) ** 2
