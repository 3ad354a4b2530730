"""A bound from the harm that many further moves must do."""

import numpy as np

from hedge.compiler.jit import Floats, Indices, Word, bit, helper, reduction, total_of
from hedge.compiler.lazy.arithmetic import inline_exp, known_log, log1p_above
from hedge.compiler.lazy.bounds.offers import MARGIN, offer
from hedge.compiler.lazy.columns import Columns
from hedge.compiler.lazy.masses import close_variables
from hedge.compiler.lazy.moves import Moves
from hedge.compiler.lazy.scratch import HARM, MASS, MEMO, OPEN, ROUNDING, SPARE


@reduction
def _masked_sum(values: Floats, mask: Word) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index] if mask & bit(index) else 0.0
    return total


@helper
def _masked_scale(values: Floats, mask: Word, factor: float) -> None:
    for index in range(len(values)):
        values[index] *= factor if mask & bit(index) else 1.0


@helper
def _sum_odds(moves: Moves, tail: Indices, floats: Floats) -> None:
    """Fill OPEN with the odds of each variable's moves, and clear SPARE for them."""
    close_variables(moves, tail, floats)
    for branch in range(len(tail) - 1):
        move = moves.columns[tail[branch]]
        floats[OPEN, move.variable] += move.odds
        floats[SPARE, move.variable] = 0.0


@helper
def by_buckets(
    columns: Columns, moves: Moves, tail: Indices, n_rows: int, rate: float, floats: Floats
) -> int:
    """Weighted mini-buckets: later moves will kill most live cubes, and that has a price.

    A live cube that pays outside has a *stake*: what an assignment gains, in logs, by sparing it.
    Summing out a move that is made with chance p, and would kill stakes of z in all, shrinks them
    by the factor ln(p + (1 - p) e^z) / z (Hölder's inequality, with exponents by stake). Moves of
    one variable exclude each other, which only lowers the sum, since it is supermodular in them;
    a branch gives back what it gained from the moves of its own variable. Return the work done.
    """
    n_words, packed, stakes, left = (n_rows + 63) >> 6, columns.packed, columns.stakes, 0.0
    for word in range(n_words):
        left += total_of(stakes[word, : n_rows - 64 * word])
    # The margin falls with depth, so that branches tend to sum to less than their node's bound.
    at_first, margin = left, MARGIN + 0.05 * np.log1p(left) + 100 * ROUNDING * left
    _sum_odds(moves, tail, floats)
    gained = floats[SPARE]
    for branch in range(len(tail) - 2, -1, -1):
        column, move, z = tail[branch], moves.columns[tail[branch]], 0.0
        for word in range(n_words if floats[HARM, column] else 0):
            z += _masked_sum(stakes[word], packed[word, column])
        gain = (at_first - rate * floats[HARM, column]) - (left - z) - gained[move.variable]
        offer(floats, branch, rate, floats[MASS, branch] - gain + margin)
        if z > 1e-4:
            share = move.odds / (1.0 + (floats[OPEN, move.variable] - move.odds))
            most = known_log(1.0 + share, floats[MEMO])
            drop = most if z > 25 + most else max(0.0, most - log1p_above(share * inline_exp(-z)))
            left -= drop
            gained[move.variable] += most
            for word in range(n_words):
                _masked_scale(stakes[word], packed[word, column], max(0.0, 1.0 - drop / z))
    return int(n_rows * (5 + moves.root[0].stop // 12) + (8 * n_words + 30) * len(tail))
