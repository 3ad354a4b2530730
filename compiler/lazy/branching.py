"""How a node splits into branches, and what each branch is sure to lose.

A node is a *path* of moves made and a *tail* of moves still open, which ends with the stop.
Branch j makes move j of the tail and may then make only later ones, so the branches partition
the node, and the last holds the path's own assignment alone. A branch's *sure loss* is what all
of its assignments pay. It is a sum over constraints, so new ones only add to it.
"""

from hedge.compiler.jit import Floats, Indices, helper, subroutine
from hedge.compiler.lazy.columns import Columns
from hedge.compiler.lazy.general import add_general, close_fenced
from hedge.compiler.lazy.moves import UNLIMITED, Moves
from hedge.compiler.lazy.plain import add_stuck
from hedge.compiler.lazy.scratch import BOUND, HARM, KEPT, LOSS, MASS, STUCK, Scratch, clear


@subroutine
def sure_losses(
    columns: Columns,
    moves: Moves,
    scratch: Scratch,
    path: Indices,
    tail: Indices,
    since: int,
    surveyed: tuple[float, float],
    final: bool,
) -> None:
    """Fill LOSS with each branch's sure loss on the constraints that `survey` just marked.

    `final` says that no branch has room for a second move, as was said to `survey`.
    """
    loss, harm, kept = scratch.floats[LOSS], scratch.floats[HARM], scratch.floats[KEPT]
    lost, owed = surveyed
    for branch in range(len(tail) - 1):
        loss[branch] = lost + harm[tail[branch]]
    loss[len(tail) - 1] = lost
    if final or len(tail) == 1:
        for branch in range(len(tail) - 1):
            loss[branch] += kept[tail[branch]]
        loss[len(tail) - 1] += owed
    elif owed:
        stuck = scratch.floats[STUCK, : len(tail)]
        clear(stuck)
        add_stuck(columns, tail, since, stuck)
        for branch in range(len(stuck)):
            loss[branch] += stuck[branch]
    if columns.tally[0].general:
        add_general(columns, moves, scratch, path, tail, since)
    if since == 0 and len(moves.fence):
        close_fenced(moves, scratch, path, tail)


@helper
def is_final(moves: Moves, room: int) -> bool:
    """Return whether `room` is too little for two moves."""
    return bool(room < 2 * moves.root[0].shortest) and room < UNLIMITED // 2


@helper
def is_plain(columns: Columns, moves: Moves) -> bool:
    """Return whether harms and reliefs tell all that a move does."""
    return bool(columns.tally[0].general == 0 and len(moves.fence) == 0)


@helper
def bound_branches(floats: Floats, size: int, rate: float) -> None:
    """Fill BOUND with mass * exp(-rate * sure loss), in logs."""
    for branch in range(size):
        floats[BOUND, branch] = floats[MASS, branch] - rate * floats[LOSS, branch]


@helper
def effort(columns: Columns, moves: Moves, since: int) -> int:
    """Return about how many operations it takes to score a node's branches."""
    tally, n_moves = columns.tally[0], moves.root[0].stop
    cost = 20 * n_moves + len(moves.fence) * (n_moves // 64 + 1)
    if tally.size > since:
        first, last = columns.words[since >> 6], columns.words[(tally.size - 1) >> 6]
        layers, planes = last.layer_end - first.layer, last.plane_end - first.plane
        cost += (layers + 3 * planes * (tally.wide > 0)) * (20 + n_moves // 4)
        cost += (layers + 4 * planes) * len(moves.columns) if tally.general else 0
    return int(cost)
