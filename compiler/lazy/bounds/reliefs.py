"""Bounds from the little relief that few further moves can bring."""

import numpy as np

from hedge.compiler.jit import Floats, Indices, helper
from hedge.compiler.lazy.arithmetic import softplus_above
from hedge.compiler.lazy.bounds.offers import MARGIN, offer
from hedge.compiler.lazy.moves import Moves
from hedge.compiler.lazy.scratch import MASS, OWED, SPARE

_TILTS = 8


@helper
def by_few_moves(
    moves: Moves, tail: Indices, reliefs: Floats, room: int, rate: float, floats: Floats
) -> None:
    """With room for m more moves, at most the m largest later reliefs can come."""
    shortest, largest, size = moves.root[0].shortest, floats[SPARE], 0
    for branch in range(len(tail) - 2, -1, -1):
        unrelieved, relief = floats[OWED, branch], reliefs[tail[branch]]
        for index in range(min(size, (room - moves.columns[tail[branch]].length) // shortest)):
            unrelieved -= largest[index]
        offer(floats, branch, rate, floats[MASS, branch] - rate * unrelieved + MARGIN)
        place, size = size, min(size + 1, room // shortest)
        while place and largest[place - 1] < relief:
            largest[place] = largest[place - 1]
            place -= 1
        largest[place] = relief


@helper
def by_tilting(moves: Moves, tail: Indices, reliefs: Floats, rate: float, floats: Floats) -> None:
    """For any u in [0, 1], what stays unrelieved is at least u * (owed - the reliefs taken).

    That is linear in the moves, so the sum over them factorises. It bites under a sparse prior.
    """
    tilts, sums, most = floats[SPARE, :_TILTS], floats[SPARE, _TILTS : 2 * _TILTS], 0.0
    for branch in range(len(tail) - 1):
        most = max(most, reliefs[tail[branch]])
    ratio = min(1.0, 3.0 / (rate * most + 1e-300)) ** (1 / (_TILTS - 1))
    for index in range(_TILTS):
        tilts[index], sums[index] = rate * ratio**index, 0.0
    for branch in range(len(tail) - 2, -1, -1):
        log_odds, relief = moves.columns[tail[branch]].log_odds, reliefs[tail[branch]]
        least, unrelieved = np.inf, floats[OWED, branch]
        for index in range(_TILTS):
            least = min(least, sums[index] - tilts[index] * unrelieved)
        for index in range(len(tilts)):
            sums[index] += softplus_above(log_odds + tilts[index] * relief)
        offer(floats, branch, rate, log_odds + least + MARGIN)
