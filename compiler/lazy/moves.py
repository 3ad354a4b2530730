"""A network's variables as the lazy tree sees them.

Each variable has a *rest* value: its shortest open one. Any other open value is a *move*, and
an assignment is a set of moves, at most one a variable. Columns number the moves first, then
the *stop* (the move that does nothing), then the other literals.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hedge.compiler.distribution import Unsatisfiable
from hedge.compiler.jit import Indices, Records, Words, helper

if TYPE_CHECKING:
    from hedge.compiler.network import Support

UNLIMITED = 1 << 40

_COLUMN = np.dtype(
    [
        ("variable", "u4"),  # The stop has a variable of its own, after the last.
        ("value", "u4"),
        ("length", "i8"),  # Length and prior are relative to the variable's rest value.
        ("odds", "f8"),
        ("log_odds", "f8"),
    ]
)
_ROOT = np.dtype(
    [
        ("stop", "i8"),  # Also the number of moves.
        ("room", "i8"),  # The length left for moves.
        ("shortest", "i8"),  # The least length of a move.
        ("log_prior", "f8"),  # Of the assignment with no moves.
        ("narrow", "i8"),  # Whether the restrictions leave little of the prior.
    ]
)


class Moves(NamedTuple):
    """The moves of a network."""

    columns: Records
    column_of: Indices  # For each literal.
    rest: Indices  # For each variable, the column of its rest value.
    masks: Words  # The rest literals of variables that have moves; those of the others.
    fence: Indices  # The restrictions' diagram, bottom-up: (node, column, child), 0 accepting.
    root: Records

    @classmethod
    def of(cls, support: "Support", narrow: bool) -> "Moves":
        """Return the moves of `support`."""
        space = support.space
        lengths = np.where(space.allowed, space.length, UNLIMITED)
        rest = np.lexsort((lengths, space.owner))[space.start[:-1]]
        room = UNLIMITED if space.limit is None else space.limit - int(lengths[rest].sum())
        if room < 0 or not space.allowed[rest].all():
            raise Unsatisfiable
        movable = space.allowed.copy()
        movable[rest] = False
        stop = int(movable.sum())
        column_of = np.empty(space.n_literals, np.uint32)
        column_of[movable] = np.arange(stop)
        column_of[~movable] = np.arange(stop + 1, space.n_literals + 1)

        columns = np.zeros(space.n_literals + 1, _COLUMN)
        columns["variable"][column_of], columns["variable"][stop] = space.owner, len(rest)
        columns["value"][column_of] = np.arange(space.n_literals) - space.start[space.owner]
        columns["length"][column_of] = space.length - space.length[rest][space.owner]
        columns["log_odds"][column_of] = space.log_prior - space.log_prior[rest][space.owner]
        columns["odds"] = np.exp(columns["log_odds"])

        flags = np.zeros((2, 64 * space.n_words), np.bool_)
        flags[np.where(np.logical_or.reduceat(movable, space.start[:-1]), 0, 1), rest] = True
        fence = np.zeros((0, 3), np.uint32)
        if support.fence is not None:
            fence = support.fence.edges().astype(np.uint32)
            fence[:, 1] = column_of[fence[:, 1]]
        shortest = columns["length"][:stop].min(initial=UNLIMITED)
        log_prior = support.log_scale + space.log_prior[rest].sum()
        return cls(
            columns,
            column_of,
            np.append(column_of[rest], stop).astype(np.uint32),
            np.packbits(flags, axis=1, bitorder="little").view(np.uint64),
            fence,
            np.array([(stop, room, shortest, log_prior, narrow)], _ROOT),
        )


@helper
def write_assignment(moves: Moves, path: Indices, out: Indices) -> None:
    """Write the assignment that makes the moves of `path` and leaves the others at rest."""
    for variable in range(len(out)):
        out[variable] = moves.columns[moves.rest[variable]].value
    for index in range(len(path)):
        move = moves.columns[path[index]]
        out[move.variable] = move.value


@helper
def all_moves(moves: Moves, out: Indices) -> int:
    """Write the root's tail at the start of `out`; return its size."""
    root, size = moves.root[0], 0
    for column in range(root.stop + 1):
        out[size] = column
        size += moves.columns[column].length <= root.room
    return size


@helper
def later_moves(moves: Moves, tail: Indices, room: int, out: Indices) -> int:
    """Write the moves of `tail` that may follow its first to `out`; return how many."""
    variable, size = moves.columns[tail[0]].variable, 0
    for index in range(1, len(tail)):
        move = moves.columns[tail[index]]
        out[size] = tail[index]
        size += (move.variable != variable) & (move.length <= room)
    return size
