"""Exact draws by adaptive rejection sampling over the lazy tree.

A branch that has not been expanded is a *stub*, with an upper bound on its weight. Losses are
non-negative, so an old bound stays a bound. A trial enters each node with a *ticket*: the bound
by which its branch was picked. It goes on with probability (the node's total) / (the ticket),
and picks a branch in proportion to the bounds, until one assignment is left. So each assignment
is accepted with probability (its weight) / (the root's total).

That needs a total no larger than the ticket. Where the tighter bounds break this, the trial
waits while other walks *repair* the subtree by expanding it: the ticket bounds the true weight,
so the total must get under it. No bound is ever raised, and `rises` counts any that proves wrong.
"""

from hedge.compiler.jit import (
    SLICE,
    Indices,
    Ints,
    Record,
    Source,
    helper,
    kernel,
    spliced,
    uniform,
)
from hedge.compiler.lazy.arithmetic import pick_by_blocks
from hedge.compiler.lazy.columns import Columns, take
from hedge.compiler.lazy.moves import UNLIMITED, Moves, all_moves, write_assignment
from hedge.compiler.lazy.nodes import (
    bound_node,
    charge,
    exceeds,
    expand,
    open_node,
    settle,
    survives,
)
from hedge.compiler.lazy.probing import REJECTED, probe
from hedge.compiler.lazy.scratch import Scratch
from hedge.compiler.lazy.tree import PROBED, SUMMED, Tree, log_total
from hedge.compiler.ledger import Ledger

RUNNING, FULL, EMPTY, WRONG = 0, 1, 2, 3

_PATIENCE = 100_000  # So many idle walks in a row show that a ticket is under the true weight.


@spliced
def _refresh(
    tree: Tree,
    columns: Columns,
    moves: Moves,
    scratch: Scratch,
    node: Record,
    slot: int,
    source: Source,
) -> tuple[bool, bool]:
    """Bring a node up to date, as far as that pays for the branch in `slot`.

    Return whether the node has changed, and whether the trial survives that.
    """
    state, size, child = tree.state[0], columns.tally[0].size, tree.child[slot]
    # Tight bounds reread all constraints, so they wait until there are a good many more.
    due = not columns.tally[0].wide and 0 <= node.tightened < size - size // 16
    due = due and (child <= SUMMED or state.waiting > 0 or state.failures > 1)
    changed, ticket = False, tree.bound[slot]
    if node.stamp < size and (due or child <= 0):
        changed = charge(tree, columns, moves, scratch, node, -1 if due else slot - node.first)
        if not survives(tree.bound[slot] - ticket, source):
            return True, False
    if not due:
        return changed, True
    ticket = tree.bound[slot]
    bound_node(tree, columns, moves, scratch, node, False)
    return True, survives(tree.bound[slot] - ticket, source)


@spliced
def _walk(
    tree: Tree,
    columns: Columns,
    moves: Moves,
    scratch: Scratch,
    at: int,
    trial: bool,
    source: Source,
) -> int:
    """Walk down from a node, up to the first expansion; return the length of an accepted path.

    A walk that is no `trial` only improves bounds.
    """
    state, depth = tree.state[0], _trace_path(tree, at, scratch.path)
    changed, accepted, n_nodes = False, REJECTED, state.nodes
    while True:
        node = tree.nodes[at]
        weights = tree.weight[node.first : node.first + node.size]
        branch = pick_by_blocks(weights, uniform(source) * node.total)
        if branch < 0:
            break
        slot = node.first + branch
        refreshed, survived = _refresh(tree, columns, moves, scratch, node, slot, source)
        changed |= refreshed
        if not survived or branch == node.size - 1:
            accepted = depth if trial and survived else REJECTED
            break
        scratch.path[depth], ticket, stub = tree.move[slot], tree.bound[slot], tree.child[slot] <= 0
        depth += 1
        if stub and trial and moves.root[0].room == UNLIMITED and tree.child[slot] > PROBED:
            accepted = probe(tree, columns, moves, scratch, depth, node, slot, source)
            trial = False
            if accepted != REJECTED:
                break
        if stub:
            expand(tree, columns, moves, scratch, at, slot)
        at, changed = tree.child[slot], changed or stub
        node = tree.nodes[at]
        if node.stamp < columns.tally[0].size and exceeds(log_total(node), ticket):
            changed |= charge(tree, columns, moves, scratch, node, -1)
        total = log_total(node)
        if trial and not survives(total - ticket, source):
            break
        if trial and (stub or exceeds(total, ticket)):
            state.waiting, state.ticket, state.idle = at, min(ticket, total), 0
        if stub or state.waiting == at:
            break
    if changed:
        state.idle = 0
        settle(tree, columns, moves, scratch, at, state.nodes > n_nodes and not state.waiting)
    return accepted


@helper
def _trace_path(tree: Tree, at: int, path: Indices) -> int:
    """Write the moves that lead to a node; return how many."""
    depth = tree.nodes[at].depth
    for place in range(depth - 1, -1, -1):
        path[place], at = tree.move[tree.nodes[at].slot], tree.nodes[at].parent
    return int(depth)


@spliced
def _step(tree: Tree, columns: Columns, moves: Moves, scratch: Scratch, source: Source) -> int:
    """Start a trial, or see to the one that waits; return the length of an accepted path."""
    state = tree.state[0]
    at, trial = state.waiting, True
    if at == 0:
        state.trials += 1
        state.failures += 1
    elif exceeds(log_total(tree.nodes[at]), state.ticket):
        state.repairs += 1
        state.idle += 1
        trial = False
    else:
        state.waiting = 0
        if not survives(log_total(tree.nodes[at]) - state.ticket, source):
            return REJECTED
    return _walk(tree, columns, moves, scratch, at, trial, source)


@spliced
def _replant_if_due(
    tree: Tree, columns: Columns, moves: Moves, scratch: Scratch, rate: float
) -> None:
    """Start afresh if the bounds are void, or the order of moves is old."""
    state, root, size = tree.state[0], tree.nodes[0], columns.tally[0].size
    if state.nodes == 0 or rate != state.rate or size > 2 * state.born + 8:
        state.nodes = state.slots = state.served = state.folded = state.waiting = 0
        state.rate, state.born, state.trials_at_birth = rate, size, state.trials
        root.room, root.log_prior = moves.root[0].room, moves.root[0].log_prior
        open_node(tree, root, all_moves(moves, tree.move))
        bound_node(tree, columns, moves, scratch, root, True)
        state.nodes, state.slots = 1, root.size


@kernel
def draw(
    tree: Tree,
    columns: Columns,
    moves: Moves,
    scratch: Scratch,
    ledger: Ledger,
    n_hard: int,
    rate: float,
    stops: Ints,
    out: Indices,
    source: Source,
) -> int:
    """Draw out[i] under the first stops[i] constraints, until it is time to return.

    It runs on a little to finish a trial, since only then can the tree be left for a rival.
    Return the number of draws made; the tree's status says why there are not more.
    """
    state, tally, done = tree.state[0], columns.tally[0], 0
    until, state.status = state.work + SLICE, RUNNING
    while done < len(stops) and state.work < until + SLICE * (state.waiting > 0):
        state.work += 50 + len(moves.columns)
        if tally.size < n_hard + stops[done]:
            take(columns, moves, ledger, tally.size - n_hard)
            continue
        spare_slots = len(tree.move) - state.slots
        if state.nodes + 2 > len(tree.nodes) or spare_slots < 2 * len(moves.columns):
            state.status = FULL
            break
        _replant_if_due(tree, columns, moves, scratch, rate)
        if tree.nodes[0].total == 0 or (state.waiting and state.idle > _PATIENCE):
            state.status = WRONG if state.waiting else EMPTY
            break
        depth = _step(tree, columns, moves, scratch, source)
        if depth != REJECTED:
            write_assignment(moves, scratch.path[:depth], out[done])
            state.served += 1
            state.failures = 0
            done += 1
    return done
