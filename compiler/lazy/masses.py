"""The prior mass of a node's branches."""

import numpy as np

from hedge.compiler.jit import Floats, Indices, Record, helper, subroutine
from hedge.compiler.lazy.arithmetic import known_log
from hedge.compiler.lazy.moves import UNLIMITED, Moves
from hedge.compiler.lazy.scratch import LOG_OPEN, MASS, MEMO, OPEN, SPARE


@helper
def _cap_by_length(moves: Moves, tail: Indices, room: int, floats: Floats) -> None:
    """Lower each mass to that of the sets of later moves that fit, exclusive or not."""
    fitting = floats[SPARE]
    for length in range(room + 1):
        fitting[length] = 1.0
    for branch in range(len(tail) - 2, -1, -1):
        move = moves.columns[tail[branch]]
        capped = move.log_odds + np.log(fitting[room - move.length])
        floats[MASS, branch] = min(floats[MASS, branch], capped)
        for length in range(room, move.length - 1, -1):
            fitting[length] += move.odds * fitting[length - move.length]


@helper
def close_variables(moves: Moves, tail: Indices, floats: Floats) -> None:
    """Reset OPEN for the variables of `tail`."""
    for branch in range(len(tail)):
        variable = moves.columns[tail[branch]].variable
        floats[OPEN, variable] = floats[LOG_OPEN, variable] = 0.0


@subroutine
def log_masses(moves: Moves, tail: Indices, room: int, floats: Floats) -> None:
    """Fill MASS with the log prior of each branch, relative to the path's own assignment.

    Under a limit on length it is an upper bound, and branches still sum to at most their node.
    """
    close_variables(moves, tail, floats)
    later = floats[MASS, len(tail) - 1] = 0.0
    for branch in range(len(tail) - 2, -1, -1):
        move: Record = moves.columns[tail[branch]]
        others = later - floats[LOG_OPEN, move.variable]
        floats[MASS, branch] = others + move.log_odds
        floats[OPEN, move.variable] += move.odds
        floats[LOG_OPEN, move.variable] = known_log(1.0 + floats[OPEN, move.variable], floats[MEMO])
        later = others + floats[LOG_OPEN, move.variable]
    if moves.root[0].room != UNLIMITED:
        _cap_by_length(moves, tail, room, floats)
