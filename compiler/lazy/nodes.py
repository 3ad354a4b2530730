"""How a node of the lazy tree is made, and kept up to date.

A new constraint is charged to a whole branch at once, expanded or not. The nodes under it hear
of it only if a trial enters them, which a branch that keeps losing is ever less likely to see.
"""

import numpy as np

from hedge.compiler.jit import Floats, Record, Source, helper, spliced, subroutine, uniform
from hedge.compiler.lazy.bounds.choosing import tighten
from hedge.compiler.lazy.bounds.offers import MARGIN
from hedge.compiler.lazy.branching import bound_branches, effort, is_final, sure_losses
from hedge.compiler.lazy.columns import Columns
from hedge.compiler.lazy.masses import log_masses
from hedge.compiler.lazy.moves import Moves, later_moves
from hedge.compiler.lazy.ordering import order_by_harm
from hedge.compiler.lazy.plain import first_flat, survey
from hedge.compiler.lazy.scratch import BOUND, LOSS, MASS, Scratch
from hedge.compiler.lazy.tree import (
    PROBED,
    SUMMED,
    Tree,
    log_total,
    negligible,
    pass_up,
    piling_up,
    rescale,
    sum_up,
)


@helper
def exceeds(after: float, before: float) -> bool:
    """Return whether a bound has risen by more than rounding."""
    return after - before > 1e-9 + 1e-13 * abs(before)


@helper
def survives(log_probability: float, source: Source) -> bool:
    """Return True with a probability that is given in logs."""
    return log_probability >= 0 or bool(uniform(source) < np.exp(log_probability))


@helper
def _store(tree: Tree, floats: Floats, node: Record) -> None:
    """Keep for each stub the lower of its old bound and BOUND, and note which kind that is.

    A subtree whose total is well above BOUND is out of date, and becomes a stub again.
    """
    bounds, children = tree.bound[node.first : node.first + node.size], tree.child[node.first :]
    rate, log_prior, gained = tree.state[0].rate, node.log_prior, False
    found, mass, loss = floats[BOUND], floats[MASS], floats[LOSS]
    for branch in range(len(bounds)):
        old, new, child = bounds[branch], log_prior + found[branch], children[branch]
        summed = found[branch] < mass[branch] - rate * loss[branch]
        gained |= summed
        stub = (child <= 0) | (new < old - 1.0)
        kind = SUMMED if summed | exceeds(new, old) else min(0, max(child, PROBED))
        children[branch] = kind if stub else child
        bounds[branch] = new if stub & (new < old) else old
    node.tightened = node.stamp if gained else -1
    rescale(tree, node)


@subroutine
def bound_node(
    tree: Tree,
    columns: Columns,
    moves: Moves,
    scratch: Scratch,
    node: Record,
    reorder: bool,
) -> None:
    """Bound a node's branches from all constraints."""
    state, tail = tree.state[0], tree.move[node.first : node.first + node.size]
    floats, final, path = scratch.floats, is_final(moves, node.room), scratch.path[: node.depth]
    relieve = node.size > 1 and not final
    surveyed = survey(columns, scratch, path, 0, moves.root[0].stop, relieve, final)
    if reorder and not final:
        order_by_harm(columns, moves, scratch, path, tail)
    sure_losses(columns, moves, scratch, path, tail, 0, surveyed, final)
    log_masses(moves, tail, node.room, floats)
    bound_branches(floats, node.size, state.rate)
    node.flat, node.stamp = first_flat(columns, tail, 0, 0), columns.tally[0].size
    state.work += effort(columns, moves, 0)
    floor = negligible(tree) - node.log_prior if piling_up(state) else np.inf
    state.work += tighten(
        columns, moves, scratch, path, tail, node.room, state.rate, surveyed, floor
    )
    _store(tree, floats, node)


@helper
def open_node(tree: Tree, node: Record, size: int) -> None:
    """Give a new node the next slots, which already hold its tail."""
    node.first, node.size, node.put_off = tree.state[0].slots, size, 0
    bounds, children = tree.bound[node.first :], tree.child[node.first :]
    for branch in range(size):
        bounds[branch], children[branch] = np.inf, 0


@spliced
def expand(
    tree: Tree, columns: Columns, moves: Moves, scratch: Scratch, at: int, slot: int
) -> None:
    """Turn a stub of node `at` into a node."""
    state, parent, move = tree.state[0], tree.nodes[at], moves.columns[tree.move[slot]]
    node, summed = tree.nodes[state.nodes], tree.child[slot] <= SUMMED
    node.parent, node.slot, tree.child[slot] = at, slot, state.nodes
    node.depth = parent.depth + 1
    node.room, node.log_prior = parent.room - move.length, parent.log_prior + move.log_odds
    siblings = tree.move[slot : parent.first + parent.size]
    # A new order is usually better, but the stub's bound was computed in the old one.
    for attempt in range(2):
        open_node(tree, node, later_moves(moves, siblings, node.room, tree.move[state.slots :]))
        bound_node(tree, columns, moves, scratch, node, attempt == 0)
        if not exceeds(log_total(node), tree.bound[slot]):
            break
        state.rises += not summed
    state.nodes += 1
    state.slots += node.size
    state.expansions += 1


@subroutine
def charge(
    tree: Tree, columns: Columns, moves: Moves, scratch: Scratch, node: Record, picked: int
) -> bool:
    """Charge a node's branches the sure loss of the constraints that have come since its stamp.

    If a branch is `picked` that loses nothing by a few of them, that is put off, but only once
    until there are more. Return whether it was done.
    """
    state, tail = tree.state[0], tree.move[node.first : node.first + node.size]
    final, path = is_final(moves, node.room), scratch.path[: node.depth]
    surveyed = survey(columns, scratch, path, node.stamp, moves.root[0].stop, False, final)
    sure_losses(columns, moves, scratch, path, tail, node.stamp, surveyed, final)
    node.flat = first_flat(columns, tail, node.stamp, node.flat)
    state.work += effort(columns, moves, node.stamp)
    losses, size = scratch.floats[LOSS], columns.tally[0].size
    if picked >= 0 and losses[picked] == 0 and size - node.stamp < 64 and node.put_off != size:
        node.put_off = size
        return False
    bound, rate = tree.bound[node.first : node.first + node.size], state.rate
    for branch in range(len(bound)):
        bound[branch] -= rate * losses[branch]
    node.stamp = size
    state.refreshes += 1
    rescale(tree, node)
    return True


@spliced
def settle(
    tree: Tree, columns: Columns, moves: Moves, scratch: Scratch, at: int, spare: bool
) -> None:
    """Bring the ancestors of a node that has changed up to date, and restore their sums.

    If it is `spare` (new, and with no trial in it) and negligible, only its total is kept.
    """
    state, node = tree.state[0], tree.nodes[at]
    if spare and piling_up(state) and log_total(node) < negligible(tree):
        node.scale += MARGIN
        tree.child[node.slot] = SUMMED
        state.nodes, state.slots = state.nodes - 1, state.slots - node.size
    while at:
        node = tree.nodes[at]
        parent, at = tree.nodes[node.parent], node.parent
        if parent.stamp < columns.tally[0].size:
            charge(tree, columns, moves, scratch, parent, -1)
        pass_up(tree, node)
        sum_up(tree, parent)
