"""The order of a node's moves."""

import numpy as np

from hedge.compiler.jit import Indices, Ints, bits_of, helper, subroutine
from hedge.compiler.lazy.columns import Columns
from hedge.compiler.lazy.general import add_general
from hedge.compiler.lazy.moves import UNLIMITED, Moves
from hedge.compiler.lazy.scratch import HARM, LOSS, PROMISE, RELIEF, THREAT, Scratch, clear

_KEYS, _SPARE, _COUNTS = 0, 1, 2  # Rows of Scratch.ints.
_MOVE_BITS = 20  # A key is a rank, the lowest first, above a move.
_RANK_BITS = 21
_MOVE_MASK, _LAST_RANK = (1 << _MOVE_BITS) - 1, (1 << _RANK_BITS) - 1


@helper
def _place_by_counting(keys: Ints, out: Indices) -> None:
    """Order distinct keys in quadratic time, but with no branch: the fastest way for few."""
    for index in range(len(keys)):
        key, place = keys[index], 0
        for other in range(len(keys)):
            place += keys[other] < key
        out[place] = ~key & _MOVE_MASK


@helper
def _sort_by_digit(keys: Ints, shift: int, counts: Ints, out: Ints) -> None:
    mask, total = len(counts) - 1, 0
    for digit in range(len(counts)):
        counts[digit] = 0
    for index in range(len(keys)):
        counts[np.uint64(keys[index] >> shift & mask)] += 1
    for digit in range(len(counts)):
        counts[digit], total = total, total + counts[digit]
    for index in range(len(keys)):
        own = np.uint64(keys[index] >> shift & mask)
        out[np.uint64(counts[own])] = keys[index]
        counts[own] += 1


@helper
def _place_by_radix(keys: Ints, spare: Ints, counts: Ints, out: Indices) -> None:
    for shift in range(_MOVE_BITS, _MOVE_BITS + _RANK_BITS, 7):
        _sort_by_digit(keys, shift, counts[:128], spare)
        keys, spare = spare, keys
    for index in range(len(keys)):
        out[index] = ~keys[index] & _MOVE_MASK


@subroutine
def order_by_harm(
    columns: Columns, moves: Moves, scratch: Scratch, path: Indices, tail: Indices
) -> None:
    """Put the most harmful moves first, where branches are largest; needs a full `survey`.

    Among equals, more relief goes first: the branches after it are stuck with that loss. Under
    a limit on length relief counts in full, since the later reliefs then decide the bound.
    Killing one of a constraint's several cubes counts for a little.
    """
    floats, keys = scratch.floats, scratch.ints[_KEYS, : len(tail) - 1]
    blend = 0.001 if moves.root[0].room == UNLIMITED or columns.tally[0].wide else 1.0
    clear(floats[LOSS, : len(tail)])
    if columns.tally[0].general:
        add_general(columns, moves, scratch, path, tail, 0)
    top = 0
    for branch in range(len(keys)):
        move = tail[branch]
        harm = floats[HARM, move] + floats[LOSS, branch]
        partly = floats[THREAT, move] + floats[PROMISE, move]
        keys[branch] = bits_of(harm + blend * floats[RELIEF, move] + 0.1 * partly)
        top = max(top, keys[branch] if harm < np.inf else 0)
    for branch in range(len(keys)):  # 16 bits of a double's fraction, over 32 powers of two.
        rank = min(max((top >> 36) + 1 - (keys[branch] >> 36), 0), _LAST_RANK)
        keys[branch] = rank << _MOVE_BITS | _MOVE_MASK - tail[branch]
    if len(keys) <= 96:
        _place_by_counting(keys, tail)
    else:
        _place_by_radix(keys, scratch.ints[_SPARE, : len(keys)], scratch.ints[_COUNTS], tail)
