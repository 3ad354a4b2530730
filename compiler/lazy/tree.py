"""The lazy tree: bounds on the weight of branches, and their sums."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedge.compiler.jit import (
    Floats,
    Indices,
    Record,
    Records,
    grown,
    helper,
    kernel,
    subroutine,
    total_of,
)
from hedge.compiler.lazy.arithmetic import inline_exp, largest_of
from hedge.compiler.lazy.bounds.offers import MARGIN

Children = NDArray[np.int32]

# What `child` says of a stub, besides minus the number of probes that it has passed:
PROBED = -3  # It will be visited again, so it is time to expand it.
SUMMED = -4  # Its bound is on its total weight, and not on each assignment's share.

COUNTS = ("trials", "expansions", "refreshes", "repairs", "folds", "rises", "work")
_FAINT = 1e-100  # Below this total, a node's weights are rescaled before any underflows.

_NODE = np.dtype(
    [
        ("first", "i8"),  # Its branches are the slots first up to first + size.
        ("size", "i4"),
        ("flat", "i4"),  # From this branch on, a branch's assignments all have its sure loss.
        ("tightened", "i8"),  # The stamp at which tighter bounds last gained; -1 if they did not.
        ("parent", "i8"),
        ("slot", "i8"),  # Its branch in the parent.
        ("stamp", "i8"),  # The number of constraints that its branches have been charged for.
        ("put_off", "i8"),  # The number when charging them was last put off.
        ("depth", "i8"),
        ("room", "i8"),
        ("log_prior", "f8"),  # Of its path.
        ("scale", "f8"),  # Its weights are exp(bound - scale).
        ("total", "f8"),  # Their sum.
    ]
)
_STATE = np.dtype(
    [
        *((name, "i8") for name in COUNTS),
        ("nodes", "i8"),
        ("slots", "i8"),
        ("rate", "f8"),
        ("born", "i8"),  # The number of constraints when the root was planted.
        ("trials_at_birth", "i8"),
        ("served", "i8"),  # Draws since then, or since branches were last folded.
        ("failures", "i8"),  # Trials since the last draw.
        ("folded", "i8"),
        ("waiting", "i8"),  # The node at which a trial waits, or 0; and its ticket.
        ("ticket", "f8"),
        ("idle", "i8"),  # Walks under that node that have changed nothing.
        ("status", "i8"),
    ]
)
SLOT_BYTES = 24 + _NODE.itemsize // 4


class Tree(NamedTuple):
    """Nodes, the root first, and their branches in slots.

    Between trials, the bound of an expanded branch is at most the sum of its node's bounds, and
    no node has a later stamp than its parent: so no constraint is charged to a branch twice.
    """

    move: Indices
    child: Children  # A node; a stub if it is not positive.
    bound: Floats  # In logs.
    weight: Floats
    nodes: Records
    state: Records

    @classmethod
    def empty(cls) -> "Tree":
        """Return a tree with no room."""
        move, child = np.zeros(0, np.uint32), np.zeros(0, np.int32)
        return cls(move, child, np.zeros(0), np.zeros(0), np.zeros(0, _NODE), np.zeros(1, _STATE))

    def resized(self, size: int) -> "Tree":
        """Return this tree with room for `size` slots."""
        slots, nodes = self.state["slots"][0], self.state["nodes"][0]
        move, child, bound, weight = (grown(array, size, slots) for array in self[:4])
        return Tree(move, child, bound, weight, grown(self.nodes, size // 4, nodes), self.state)


@subroutine
def rescale(tree: Tree, node: Record) -> None:
    """Recompute a node's weights and total from its bounds."""
    bound = tree.bound[node.first : node.first + node.size]
    weight, scale = tree.weight[node.first : node.first + node.size], largest_of(bound)
    node.scale = scale = scale if scale > -np.inf else 0.0
    for branch in range(len(bound)):
        weight[branch] = inline_exp(bound[branch] - scale)
    node.total = total_of(weight)


@helper
def log_total(node: Record) -> float:
    """Return the log of the sum of a node's bounds."""
    return float(node.scale + np.log(node.total))


@helper
def piling_up(state: Record) -> bool:
    """Return whether the current draw is proving hard."""
    return bool(state.nodes > 0 and (state.waiting > 0 or state.failures > 4))


@helper
def negligible(tree: Tree) -> float:
    """Return the log weight that all trials so far would have met with a chance of 1 in 32."""
    state = tree.state[0]
    return float(log_total(tree.nodes[0]) - np.log(32 * (state.trials - state.trials_at_birth + 1)))


@subroutine
def sum_up(tree: Tree, node: Record) -> None:
    """Restore the total of a node whose weights have changed."""
    node.total = total_of(tree.weight[node.first : node.first + node.size])
    if node.total < _FAINT:
        rescale(tree, node)


@helper
def pass_up(tree: Tree, node: Record) -> None:
    """Lower the bound of a node's branch in its parent to the node's total."""
    tree.bound[node.slot] = min(tree.bound[node.slot], log_total(node))
    tree.weight[node.slot] = np.exp(tree.bound[node.slot] - tree.nodes[node.parent].scale)


def fold_cold_branches(tree: Tree) -> None:
    """Turn the lightest subtrees back into stubs, until at most half of the slots are in use."""
    state = tree.state[0]
    nodes = tree.nodes[: state["nodes"]]
    state["served"], state["folded"] = 0, True
    state["folds"] += 1
    if len(nodes) > 1:
        sample = nodes[1 :: 1 + len(nodes) // 100_000]
        bounds = tree.bound[sample["slot"]]
        order = np.argsort(-bounds)
        kept = np.cumsum(sample["size"][order])
        _fold(tree, bounds[order[kept.searchsorted(kept[-1] / 2)]], np.zeros(len(nodes), np.int32))


@helper
def _move_down(tree: Tree, index: int, parent: int) -> None:
    """Move a node and its slots to the first free places."""
    state, old = tree.state[0], tree.nodes[index]
    for branch in range(old.size):
        source, target = old.first + branch, state.slots + branch
        tree.move[target], tree.bound[target] = tree.move[source], tree.bound[source]
        tree.child[target], tree.weight[target] = tree.child[source], tree.weight[source]
        if tree.child[target] > 0:
            tree.child[target] = SUMMED
            tree.bound[target] += MARGIN
            tree.weight[target] = np.exp(tree.bound[target] - old.scale)
    tree.nodes[state.nodes] = old
    node = tree.nodes[state.nodes]
    node.first, node.parent = state.slots, parent
    if index:
        node.slot += tree.nodes[parent].first
        tree.child[node.slot] = state.nodes
    state.nodes += 1
    state.slots += node.size


@kernel
def _fold(tree: Tree, threshold: float, renumbered: Children) -> None:
    """Keep the root, the nodes above `threshold`, and the way to a waiting trial."""
    state, n_nodes = tree.state[0], len(renumbered)
    for index in range(1, n_nodes):  # For now, slots are counted from the parent's first.
        node = tree.nodes[index]
        renumbered[index] = (
            0 if tree.child[node.slot] == index and tree.bound[node.slot] > threshold else -1
        )
        node.slot -= tree.nodes[node.parent].first
    index = state.waiting
    while index > 0:
        renumbered[index], index = 0, tree.nodes[index].parent
    state.nodes = state.slots = 0
    for index in range(n_nodes):
        parent = renumbered[tree.nodes[index].parent] if index else 0
        if min(renumbered[index], parent) < 0:
            renumbered[index] = -1
        else:
            renumbered[index] = state.nodes
            _move_down(tree, index, parent)
    state.waiting = renumbered[state.waiting]
    for index in range(state.nodes - 1, -1, -1):
        sum_up(tree, tree.nodes[index])
        if index:
            pass_up(tree, tree.nodes[index])
