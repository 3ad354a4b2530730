"""When the lazy tree starts afresh, and with which kind of bounds."""

import numpy as np

from hedge.compiler.jit import (
    Record,
    helper,
    spliced,
)
from hedge.compiler.lazy.columns import Columns
from hedge.compiler.lazy.moves import Moves, all_moves
from hedge.compiler.lazy.nodes import bound_node, open_node
from hedge.compiler.lazy.scratch import (
    Scratch,
)
from hedge.compiler.lazy.tree import Tree

_EASY = 600  # The work of a draw, for each move, under which simple bounds are always kept.
_LONG = 500  # Draws from one tree.
_FIRST_REVIEW = 5_000_000


@helper
def review(state: Record, moves: Moves) -> None:
    """Change between simple and tight bounds, by what a draw costs with each.

    The cost is reviewed each time the work grows by a sixteenth, so that trying is cheap.
    """
    stint = state.work - state.reviewed
    if stint > max(_FIRST_REVIEW, state.work // 16) and not state.waiting:
        latest = stint / (state.stint_draws + 0.5)
        # Replanting makes one stint dear, so simple bounds are left only after two in a row.
        cost, state.last_cost = latest if state.tight else min(latest, state.last_cost), latest
        state.reviewed, state.stint_draws = state.work, 0
        state.other_cost *= 0.8  # Times change: try it again some day.
        # Tight bounds must be clearly cheaper, since they gain less as the stream gets easier.
        easy = _EASY * (moves.root[0].stop + 50) / (9 if state.tight else 1)
        if cost > max((0.6 if state.tight else 2.0) * state.other_cost, 1.5 * easy):
            state.tight, state.other_cost = not state.tight, cost
            state.nodes *= state.tight  # Simple bounds cannot get under the tickets of tight ones.


@spliced
def replant_if_due(
    tree: Tree, columns: Columns, moves: Moves, scratch: Scratch, rate: float
) -> None:
    """Start afresh if the bounds are void, or the order of moves is old."""
    state, root, size = tree.state[0], tree.nodes[0], columns.tally[0].size
    if state.nodes == 0 or rate != state.rate or size > 2 * state.born + 8:
        # Tight bounds reread the whole history: on a long, easy stream they no longer pay.
        if state.served > max(_LONG, (state.trials - state.trials_at_birth) / 2):
            state.tight = state.other_cost == np.inf
        state.slots = state.served = state.folded = state.waiting = 0
        state.trials_at_birth = state.trials
        state.rate, state.born = rate, size
        root.room, root.log_prior = moves.root[0].room, moves.root[0].log_prior
        open_node(tree, root, all_moves(moves, tree.move))
        bound_node(tree, columns, moves, scratch, scratch.path[:0], root, True)
        state.nodes, state.slots = 1, root.size
