"""Which of the tighter bounds are worth computing for a node."""

import numpy as np

from hedge.compiler.jit import Floats, Indices, helper, subroutine
from hedge.compiler.lazy.bounds.buckets import by_buckets
from hedge.compiler.lazy.bounds.fence import by_fence
from hedge.compiler.lazy.bounds.packing import pack_live_rows
from hedge.compiler.lazy.bounds.pairs import by_pairs
from hedge.compiler.lazy.bounds.reliefs import by_few_moves, by_tilting
from hedge.compiler.lazy.branching import is_final
from hedge.compiler.lazy.columns import Columns
from hedge.compiler.lazy.moves import UNLIMITED, Moves
from hedge.compiler.lazy.scratch import HARM, MASS, OWED, PROMISE, RELIEF, ROUNDING, STUCK, Scratch

_WORTH = 2.0  # A bound that cannot gain this much, in logs, is not computed.
_AGEING = 2.0  # Bounds this far under the floor will matter once they are a little out of date.


@helper
def _find_owed(tail: Indices, reliefs: Floats, owed: float, floats: Floats) -> None:
    """Fill OWED with what each branch owes after its own move, and can still be relieved of."""
    for branch in range(len(tail) - 1):
        floats[OWED, branch] = owed - reliefs[tail[branch]] - floats[STUCK, branch]


@subroutine
def tighten(
    columns: Columns,
    moves: Moves,
    scratch: Scratch,
    path: Indices,
    tail: Indices,
    room: int,
    rate: float,
    surveyed: tuple[float, float],
    floor: float,
) -> int:
    """Lower BOUND, given a node's full survey, losses and masses; return the work done.

    The dear bounds are for branches over `floor`, which is infinite while answers come easily.
    Those by buckets and by pairs need constraints of one cube.
    """
    if len(tail) < 3 or is_final(moves, room):
        return 0
    root, floats, work = moves.root[0], scratch.floats, 0
    limited, mass = root.room != UNLIMITED, floats[MASS, 0] - moves.columns[tail[0]].log_odds
    if len(moves.fence) and not limited and (root.narrow or floor < np.inf):
        work += by_fence(moves, path, tail, rate, floats)
    wide = columns.tally[0].wide > 0
    lost, owed, sparse = surveyed[0], surveyed[1] * (1 - ROUNDING), mass < 0.2 * len(tail)
    if rate * owed > _WORTH and (limited or sparse):
        reliefs = floats[PROMISE if wide else RELIEF]
        _find_owed(tail, reliefs, owed, floats)
        if limited and root.shortest:
            by_few_moves(moves, tail, reliefs, room, rate, floats)
        if sparse:
            by_tilting(moves, tail, reliefs, rate, floats)
        work += 20 * len(tail)
    if not (limited or wide) and mass > 2 * _WORTH and floats[HARM, tail[0]] > 0:
        rows = pack_live_rows(columns, root.stop, rate)
        work += by_buckets(columns, moves, tail, rows[0], rate, floats)
        work += by_pairs(
            columns.packed, moves, scratch, tail, rows, rate, lost + owed, floor - _AGEING
        )
    return work
