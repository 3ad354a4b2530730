"""One draw from a stub's prior, accepted by its weight."""

import numpy as np

from hedge.compiler.jit import (
    Indices,
    Record,
    Source,
    helper,
    spliced,
    uniform,
)
from hedge.compiler.lazy.branching import effort, is_plain, sure_losses
from hedge.compiler.lazy.columns import Columns
from hedge.compiler.lazy.masses import close_variables
from hedge.compiler.lazy.moves import Moves
from hedge.compiler.lazy.nodes import exceeds, survives
from hedge.compiler.lazy.plain import survey
from hedge.compiler.lazy.scratch import (
    LOSS,
    OPEN,
    Scratch,
)
from hedge.compiler.lazy.tree import Tree

REJECTED = -1


@helper
def _complete(
    moves: Moves, scratch: Scratch, depth: int, tail: Indices, source: Source
) -> tuple[int, float]:
    """Extend the path by a draw from the prior of the tail's first branch.

    Return the new depth and the branch's log mass. Each move is taken with its share of the
    odds that its variable has left.
    """
    left, used = scratch.floats[OPEN], moves.columns[tail[0]].variable
    close_variables(moves, tail, scratch.floats)
    for branch in range(1, len(tail) - 1):
        left[moves.columns[tail[branch]].variable] += moves.columns[tail[branch]].odds
    left[used] = 0.0
    log_mass, mass = moves.columns[tail[0]].log_odds, 1.0
    for branch in range(1, len(tail) - 1):
        variable = moves.columns[tail[branch]].variable
        if left[variable] > 0:  # Its first move: draw a place among its odds, kept negated.
            mass *= 1.0 + left[variable]
            left[variable] = (uniform(source) - 1.0) * (1.0 + left[variable])
            if mass > 1e50:
                log_mass, mass = log_mass + np.log(mass), 1.0
        if left[variable] < 0:
            left[variable] = min(left[variable] + moves.columns[tail[branch]].odds, 0.0)
            scratch.path[depth] = tail[branch]
            depth += left[variable] == 0
    return depth, log_mass + np.log(mass)


@spliced
def _loss_of(
    columns: Columns, moves: Moves, scratch: Scratch, path: Indices, stop: Indices
) -> float:
    """Return the whole loss of the assignment that `path` stands for."""
    surveyed = survey(columns, scratch, path, 0, 0, False, False)
    sure_losses(columns, moves, scratch, path, stop, 0, surveyed, False)
    return float(scratch.floats[LOSS, 0])


@spliced
def probe(
    tree: Tree,
    columns: Columns,
    moves: Moves,
    scratch: Scratch,
    depth: int,
    node: Record,
    slot: int,
    source: Source,
) -> int:
    """Try one draw from a stub's prior, which is cheaper than expanding it all the way down."""
    state, tail = tree.state[0], tree.move[slot : node.first + node.size]
    depth, log_mass = _complete(moves, scratch, depth, tail, source)
    if slot >= node.first + node.flat and is_plain(columns, moves):
        return depth
    loss = _loss_of(columns, moves, scratch, scratch.path[:depth], tail[len(tail) - 1 :])
    state.work += effort(columns, moves, 0)
    tree.child[slot] -= 1
    weight = node.log_prior + log_mass - state.rate * loss
    state.rises += exceeds(weight, tree.bound[slot])
    return depth if survives(weight - tree.bound[slot], source) else REJECTED
