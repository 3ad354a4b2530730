"""The live rows that pay outside their cube, copied next to each other."""

import numpy as np

from hedge.compiler.jit import ALL, NONE, ONE, Word, Words, helper, lowest_bit, popcount
from hedge.compiler.lazy.columns import Columns

_ONE_BY_ONE = 4  # Up to this many rows of a word are copied singly.


@helper
def _pack_row(kills: Words, row: int, place: int, packed: Words) -> None:
    keep, source, target = ALL if place else NONE, np.uint64(row), np.uint64(place)
    for column in range(len(packed)):
        packed[column] = (packed[column] & keep) | ((kills[column] >> source & ONE) << target)


@helper
def _next_moving(rows: Word, gaps: Word, distance: Word) -> tuple[Word, Word, Word]:
    """Return the rows with an odd number of `gaps` at or below them, and the next rows and gaps."""
    odd = gaps
    for power in range(6):
        odd ^= odd << (ONE << np.uint64(power))
    moving = odd & rows
    return moving, (rows ^ moving) | (moving >> distance), gaps & ~odd


@helper
def _move(bits: Word, moving: Word, distance: int) -> Word:
    return (bits & ~moving) | ((bits & moving) >> np.uint64(distance))


@helper
def _pack_rows(kills: Words, rows: Word, place: int, packed: Words, spill: Words) -> None:
    """Close the gaps between `rows`: each goes down by 1, 2, 4... as its count of gaps says."""
    by_1, rest, gaps = _next_moving(rows, ~rows << ONE, np.uint64(1))
    by_2, rest, gaps = _next_moving(rest, gaps, np.uint64(2))
    by_4, rest, gaps = _next_moving(rest, gaps, np.uint64(4))
    by_8, rest, gaps = _next_moving(rest, gaps, np.uint64(8))
    by_16, rest, gaps = _next_moving(rest, gaps, np.uint64(16))
    by_32, _, _ = _next_moving(rest, gaps, np.uint64(32))
    keep, target = ALL if place else NONE, np.uint64(place)
    for column in range(len(packed)):
        bits = _move(_move(_move(kills[column] & rows, by_1, 1), by_2, 2), by_4, 4)
        bits = _move(_move(_move(bits, by_8, 8), by_16, 16), by_32, 32)
        packed[column] = (packed[column] & keep) | (bits << target)
        spill[column] = bits >> ONE >> np.uint64(63 - place)


@helper
def pack_live_rows(columns: Columns, n_moves: int, rate: float) -> tuple[int, float]:
    """Pack the rows that `survey` marked; return their number, and the least of their stakes."""
    size, least, width, packed = 0, np.inf, (n_moves + 31) & ~31, columns.packed
    for index in range((columns.tally[0].size + 63) >> 6):
        word = columns.words[index]
        for position in range(word.layer, word.layer_end):
            layer, kills = columns.layers[position], columns.kills[word.plane]
            rows = layer.outside & word.alive
            end = size + popcount(rows)
            if end > size + _ONE_BY_ONE:
                spill = packed[(size >> 6) + 1, :width]
                _pack_rows(kills, rows, size & 63, packed[size >> 6, :width], spill)
                rows = NONE
            for place in range(size, end):
                columns.stakes[place >> 6, place & 63] = rate * layer.weight
                if rows:
                    _pack_row(kills, lowest_bit(rows), place & 63, packed[place >> 6, :width])
                    rows &= rows - ONE
            size, least = end, min(least, layer.weight) if end > size else least
    return size, rate * least
