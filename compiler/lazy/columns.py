"""The constraints by column: for each literal, bitsets of the cubes that it kills.

Constraints are taken 64 to a *word*, in order of arrival. A word has a *plane* for each position
in its constraints' lists of cases, and a *layer* for each distinct weight. A constraint is
*plain* if it has a finite weight, pays either just inside or just outside its cubes, and these
allow every variable its rest value: then moves can only kill it, and its sure loss is simple.
"""

from typing import NamedTuple

import numpy as np

from hedge.compiler.jit import (
    ALL,
    NONE,
    ONE,
    Floats,
    Indices,
    Record,
    Records,
    Words,
    bit,
    helper,
    kernel,
    lowest_bit,
    subroutine,
    with_room,
)
from hedge.compiler.lazy.moves import Moves
from hedge.compiler.ledger import Ledger

_WORD = np.dtype(
    [
        ("plane", "i8"),
        ("plane_end", "i8"),
        ("layer", "i8"),
        ("layer_end", "i8"),
        ("default", "u8"),  # The constraints that pay when no cube holds.
        ("general", "u8"),  # Those that are not plain.
        ("alive", "u8"),  # Scratch: those with a cube that the current path has not killed.
    ]
)
# `dead` marks the constraints that have no such case, or whose cube a fixed variable kills;
# the others are scratch: cubes that the path has not killed, and that no later move can.
_PLANE = np.dtype([("pays", "u8"), ("dead", "u8"), ("live", "u8"), ("free", "u8")])
# Of a layer's plain constraints, some pay `outside` their cube and the others `inside` it.
_LAYER = np.dtype([("weight", "f8"), ("outside", "u8"), ("inside", "u8"), ("general", "u8")])
_TALLY = np.dtype(
    [("size", "i8"), ("general", "i8"), ("wide", "i8")]
)  # Wide: plain, of several cubes.


class Columns(NamedTuple):
    """Bitsets over the first ``tally[0].size`` constraints."""

    kills: Words  # By plane and column.
    words: Records
    planes: Records
    layers: Records
    packed: Words  # Scratch: some rows of `kills`, side by side,
    stakes: Floats  # and a number for each.
    tally: Records

    @classmethod
    def empty(cls, moves: Moves) -> "Columns":
        """Return columns with no constraints."""
        kills = np.zeros((0, -(-len(moves.columns) // 32) * 32), np.uint64)
        records = (np.zeros(0, kind) for kind in (_WORD, _PLANE, _LAYER))
        return cls(
            kills,
            next(records),
            next(records),
            next(records),
            kills,
            np.zeros((0, 64)),
            np.zeros(1, _TALLY),
        )

    def with_room(self, size: int, n_planes: int) -> "Columns":
        """Return these columns with room for `size` constraints in `n_planes` planes."""
        return Columns(
            with_room(self.kills, n_planes),
            with_room(self.words, size // 64 + 1),
            with_room(self.planes, n_planes),
            with_room(self.layers, size),
            with_room(self.packed, size // 64 + 2),
            with_room(self.stakes, size // 64 + 1),
            self.tally,
        )


@helper
def _open_word(words: Records, index: int) -> None:
    if index:
        words[index].plane = words[index].plane_end = words[index - 1].plane_end
        words[index].layer = words[index].layer_end = words[index - 1].layer_end


@helper
def _layer_of(layers: Records, word: Record, weight: float) -> Record:
    for index in range(word.layer, word.layer_end):
        if layers[index].weight == weight:
            return layers[index]
    word.layer_end += 1
    layers[word.layer_end - 1].weight = weight
    return layers[word.layer_end - 1]


@helper
def _scatter(cube: Words, column_of: Indices, flag: np.uint64, kills: Words) -> None:
    """Set `flag` in the column of each literal that `cube` excludes."""
    for index in range(len(cube)):
        bits = cube[index]
        while bits:
            kills[column_of[np.uint64(64 * index + lowest_bit(bits))]] |= flag
            bits &= bits - ONE


@helper
def _meets(cube: Words, literals: Words) -> bool:
    common = NONE
    for index in range(len(cube)):
        common |= cube[index] & literals[index]
    return bool(common)


@subroutine
def take(columns: Columns, moves: Moves, ledger: Ledger, index: int) -> None:
    """Append one constraint of `ledger`."""
    tally, first = columns.tally[0], ledger.first[index]
    flag, word = bit(tally.size), columns.words[tally.size >> 6]
    if flag == ONE:
        _open_word(columns.words, tally.size >> 6)
    n_cases, weight = ledger.first[index + 1] - first, ledger.weight[index]
    while word.plane_end < word.plane + max(n_cases, 1):
        columns.planes[word.plane_end].dead = ALL
        word.plane_end += 1
    plain = n_cases > 0 and weight < np.inf
    for case in range(n_cases):
        cube, plane = ledger.excluded[first + case], columns.planes[word.plane + case]
        _scatter(cube, moves.column_of, flag, columns.kills[word.plane + case])
        plane.pays |= flag if ledger.pays[first + case] else NONE
        plane.dead &= ALL if _meets(cube, moves.masks[1]) else ~flag
        plain &= ledger.pays[first + case] != ledger.default[index] and not _meets(
            cube, moves.masks[0]
        )
    word.default |= flag if ledger.default[index] else NONE
    layer = _layer_of(columns.layers, word, weight)
    tally.wide += plain and n_cases > 1
    if not plain:
        layer.general |= flag
        word.general |= flag
        tally.general += 1
    elif ledger.default[index]:
        layer.outside |= flag
    else:
        layer.inside |= flag
    tally.size += 1


@kernel
def take_all(columns: Columns, moves: Moves, ledger: Ledger, start: int, stop: int) -> None:
    """Append the constraints of `ledger` from `start` up to `stop`."""
    for index in range(start, stop):
        take(columns, moves, ledger, index)
