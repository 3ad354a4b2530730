"""A bound that looks one move further ahead, by counting the rows that pairs of moves kill.

A branch is its own move alone, whose loss is known, or it has a next move, whose harm is sure.
This bites where each move kills a large share of many rows, and it costs a small fraction of
expanding the branch.
"""

import numpy as np

from hedge.compiler.jit import (
    ALL,
    SLICE,
    Floats,
    Indices,
    Ints,
    Words,
    helper,
    log_add,
    popcount,
    reduction,
)
from hedge.compiler.lazy.arithmetic import exp_above, largest_of
from hedge.compiler.lazy.bounds.offers import MARGIN
from hedge.compiler.lazy.moves import Moves
from hedge.compiler.lazy.scratch import BOUND, HARM, LOSS, MASS, RELIEF, Scratch

_GATHERED, _KILLED = 0, 0  # A row of Scratch.bits, and one of Scratch.ints.


@helper
def _gather(packed: Words, n_rows: int, tail: Indices, gathered: Words) -> None:
    """Put the packed columns in the order of the tail."""
    for word in range((n_rows + 63) >> 6):
        used = ALL >> np.uint64(max(0, 64 * word + 64 - n_rows))
        for branch in range(len(tail)):
            gathered[branch] = packed[word, tail[branch]] & used
        for branch in range(len(tail)):
            packed[word, branch] = gathered[branch]


@helper
def _count_kills(packed: Words, n_words: int, branch: int, killed: Ints) -> None:
    """Count for each later move the rows that it kills, of those that `branch` spares."""
    for later in range(len(killed)):
        killed[later] = 0
    for word in range(n_words):
        spared, kills = ~packed[word, branch], packed[word, branch + 1 :]
        for later in range(len(killed)):
            killed[later] += popcount(kills[later] & spared)


@reduction
def _sum_above(masses: Floats, killed: Ints, stake: float, scale: float) -> float:
    total = 0.0
    for later in range(len(killed)):
        total += exp_above(masses[later] - scale - stake * killed[later])
    return total


@helper
def by_pairs(
    packed: Words,
    moves: Moves,
    scratch: Scratch,
    tail: Indices,
    rows: tuple[int, float],
    rate: float,
    own_loss: float,
    floor: float,
) -> int:
    """Lower the bounds that are over `floor`; return the work done. This spoils `packed`.

    `rows` is what `pack_live_rows` returned, and `own_loss` what the path pays if it stops.
    """
    floats, (n_rows, stake), size = scratch.floats, rows, len(tail) - 1
    if n_rows == 0 or largest_of(floats[BOUND, :size]) < floor:
        return 0
    _gather(packed, n_rows, tail[:size], scratch.bits[_GATHERED])
    n_words, scale, work = (n_rows + 63) >> 6, largest_of(floats[MASS, :size]), 0
    for branch in range(size):
        if floats[BOUND, branch] >= floor and work < SLICE:
            move, killed = tail[branch], scratch.ints[_KILLED, : size - branch - 1]
            _count_kills(packed, n_words, branch, killed)
            longer = scale + np.log(_sum_above(floats[MASS, branch + 1 :], killed, stake, scale))
            alone = own_loss + floats[HARM, move] - floats[RELIEF, move]
            both = log_add(-rate * alone, longer - rate * floats[LOSS, branch])
            bound = moves.columns[move].log_odds + both + MARGIN
            floats[BOUND, branch] = min(floats[BOUND, branch], bound)
            work += 50 + len(killed) * (n_words + 4) // 4
    return work
