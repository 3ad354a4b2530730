"""A diagram that takes one cube's loss at a time in place, and keeps its total weight.

A cube touches only the nodes that can be reached inside it. Level by level, a node that is
reached from inside by all of its references is updated in place; any other is split in two.

Weights are plain doubles. `weigh` scales every node's to 1, and from then on they only fall, so
one that underflows is worth nothing to the root until that is faint too; then `weigh` runs again.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hedge.compiler.diagrams.layers import DEAD, EDGE_BYTES, Children, Layers
from hedge.compiler.diagrams.prefetch import prefetch
from hedge.compiler.jit import SLICE, Floats, Ints, Record, Records, Words, helper, kernel
from hedge.compiler.ledger import Ledger, excludes
from hedge.compiler.space import Space

_LEVEL = np.dtype(
    [
        ("node", "i8"),  # Its nodes are node up to node + size, with room for `capacity`.
        ("size", "i8"),
        ("capacity", "i8"),
        ("edge", "i8"),  # Where their rows of `width` edges start.
        ("width", "i8"),
        ("literal", "i8"),  # The first of its variable.
        ("touched", "i8"),  # How many of its nodes the current cube reaches.
        ("open", "i8"),  # How many values the current cube allows.
    ]
)
_NODE = np.dtype(
    [
        ("references", "i4"),
        ("inside", "i4"),  # Scratch: references from inside the cube; then -1 - its inside twin.
    ]
)
_STATE = np.dtype(
    [("offset", "f8"), ("rate", "f8"), ("log_scale", "f8"), ("edges", "i8"), ("crowded", "i8")]
)
_FAINT, _NOTHING = 1e-200, 1e-250  # For the root; and for any weight, to keep off slow denormals.


class Pool(NamedTuple):
    """A diagram's levels in flat arrays, with room to grow. The level after the last accepts."""

    levels: Records
    nodes: Records
    child: Children
    loss: Floats
    share: Floats  # By edge: a node's weight is the sum of each share times its child's weight.
    weight: Floats
    touched: Children  # Scratch, laid out as the nodes: the rows that the cube reaches.
    values: Ints  # Scratch, by literal: the values, those that the cube allows first.
    log_prior: Floats
    state: Records

    @classmethod
    def of(cls, layers: Layers) -> "Pool":
        """Return a pool that holds a diagram, not yet weighed."""
        space, levels = layers.space, _lay_out(layers)
        n_nodes, n_edges = int(levels["node"][-1]) + 1, int(levels["edge"][-1])
        pool = cls(
            levels,
            np.zeros(n_nodes, _NODE),
            np.empty(n_edges, np.int32),
            np.empty(n_edges),
            np.zeros(n_edges),
            np.zeros(n_nodes),
            np.empty(n_nodes, np.int32),
            np.empty(space.n_literals, np.int64),
            space.log_prior,
            np.array([(layers.offset, 0, 0, layers.n_edges, 0)], _STATE),
        )
        views = pool.layers(space)
        for view, level in zip(
            views.children + views.losses, layers.children + layers.losses, strict=True
        ):
            view[:] = level
        _count_references(pool)
        return pool

    @staticmethod
    def bytes_for(layers: Layers) -> int:
        """Return the size of the pool for a diagram."""
        end = _lay_out(layers)[-1]
        return int(end["edge"] * (EDGE_BYTES + 8) + end["node"] * (_NODE.itemsize + 12))

    def log_weight(self, rate: float) -> float:
        """Return the log of the total weight at `rate`."""
        if self.state.item(0)[1] != rate or self.weight.item(0) < _FAINT:
            _weigh(self, rate)
        offset, _, log_scale, *_ = self.state.item(0)
        return float(log_scale - rate * offset + math.log(self.weight.item(0)))

    def layers(self, space: Space) -> Layers:
        """Return a view of the diagram."""
        children, losses = [], []
        for edge, size, width in self.levels[["edge", "size", "width"]][:-1].tolist():
            children.append(self.child[edge : edge + size * width].reshape(size, width))
            losses.append(self.loss[edge : edge + size * width].reshape(size, width))
        return Layers(space, children, losses, float(self.state["offset"][0]))


def _lay_out(layers: Layers) -> Records:
    levels = np.zeros(len(layers.children) + 1, _LEVEL)
    levels["size"] = [*map(len, layers.children), 1]
    levels["capacity"] = 3 * levels["size"] + min(512, 2**17 // len(levels))
    levels["width"][:-1] = layers.space.sizes[layers.space.order]
    levels["literal"][:-1] = layers.space.start[layers.space.order]
    levels["node"][1:] = np.cumsum(levels["capacity"])[:-1]
    levels["edge"][1:] = np.cumsum(levels["capacity"] * levels["width"])[:-1]
    return levels


@kernel
def _count_references(pool: Pool) -> None:
    for depth in range(len(pool.levels) - 1):
        level, below = pool.levels[depth], pool.levels[depth + 1].node
        for edge in range(level.edge, level.edge + level.size * level.width):
            if pool.child[edge] != DEAD:
                pool.nodes[below + pool.child[edge]].references += 1


@helper
def _share_out(pool: Pool, level: Record, below: int, row: int, rate: float) -> float:
    """Fill in a node's shares from its children's log weights, and return its own."""
    first, top, total = level.edge + row * level.width, -np.inf, 0.0
    child, loss, share = pool.child[first:], pool.loss[first:], pool.share[first:]
    for value in range(level.width):
        log = pool.log_prior[level.literal + value] - rate * loss[value]
        share[value] = -np.inf if child[value] == DEAD else log + pool.weight[below + child[value]]
        top = max(top, share[value])
    for value in range(level.width):
        share[value] = np.exp(share[value] - top) if share[value] - top > -600 else 0.0
        total += share[value]
    for value in range(level.width):
        share[value] *= 1 / max(total, 1.0)
    return float(top + np.log(total))


@kernel
def _weigh(pool: Pool, rate: float) -> None:
    """Compute the shares at `rate`, such that every node weighs 1."""
    state, weight = pool.state[0], pool.weight
    weight[len(weight) - 1] = 0.0  # A level holds logs until the one above it is done.
    for depth in range(len(pool.levels) - 2, -1, -1):
        level, below = pool.levels[depth], pool.levels[depth + 1]
        for row in range(level.size):
            weight[level.node + row] = _share_out(pool, level, below.node, row, rate)
        for row in range(below.size):
            weight[below.node + row] = 1.0
    state.rate, state.log_scale, weight[0] = rate, weight[0], 1.0


@helper
def _list_values(pool: Pool, cube: Words) -> int:
    """List the values, those that `cube` allows first; return the last level that it restricts."""
    last = 0
    for depth in range(len(pool.levels) - 1):
        level = pool.levels[depth]
        level.open = 0
        for value in range(level.width):
            shut = excludes(cube, level.literal + value)
            place = level.width - 1 - (value - level.open) if shut else level.open
            pool.values[level.literal + place] = value
            level.open += not shut
        last = depth if level.open < level.width else last
    return last


@helper
def _row(pool: Pool, level: Record, index: int, one: Any, other: Any) -> int:
    """Return a touched node's first edge, and start loading a later one's edges of two arrays."""
    later = pool.touched[level.node + min(index + 12, level.touched - 1)]
    for edge in (level.edge + later * level.width, level.edge + (later + 1) * level.width - 1):
        prefetch(one, edge)
        prefetch(other, edge)
    return int(level.edge + pool.touched[level.node + index] * level.width)


@helper
def _reach(pool: Pool, level: Record, below: Record) -> None:
    """List the nodes below that the touched nodes reach inside the cube, and count the edges."""
    values, nodes = pool.values[level.literal :][: level.open], pool.nodes[below.node :]
    touched, size = pool.touched[below.node :], 0
    for index in range(level.touched):
        first = _row(pool, level, index, pool.child, pool.child)
        for place in range(len(values)):
            child = pool.child[np.uint64(first + values[place])]
            if child != DEAD:
                node = nodes[np.uint32(child)]
                touched[np.uint32(size)] = child
                size += node.inside == 0
                node.inside += 1
    below.touched = size


@helper
def _split(pool: Pool, level: Record, below: int) -> int:
    """Give a twin to each touched node that is also reached from outside; return how many."""
    before = level.size
    for index in range(level.touched):
        row = pool.touched[level.node + index]
        node = pool.nodes[level.node + row]
        if node.inside == node.references:
            node.inside = 0
            continue
        twin = level.size
        level.size += 1
        pool.nodes[level.node + twin].references = node.inside
        node.references -= node.inside
        node.inside, pool.touched[level.node + index] = -1 - twin, twin
        pool.touched[level.node + level.capacity - 1 - (twin - before)] = row
        old, new = level.edge + row * level.width, level.edge + twin * level.width
        for value in range(level.width):
            child = pool.child[new + value] = pool.child[old + value]
            pool.loss[new + value] = pool.loss[old + value]
            pool.share[new + value] = pool.share[old + value]
            if child != DEAD:
                pool.nodes[below + child].references += 1
    return int(level.size - before)


@helper
def _redirect(pool: Pool, level: Record, below: Record, n_twins: int) -> None:
    """Point the edges inside the cube at the twins; the split rows are at the end of `touched`."""
    for index in range(level.touched):
        first = level.edge + pool.touched[level.node + index] * level.width
        for place in range(level.open):
            edge = first + pool.values[level.literal + place]
            if pool.child[edge] != DEAD:
                inside = pool.nodes[below.node + pool.child[edge]].inside
                pool.child[edge] = -1 - inside if inside else pool.child[edge]
    for index in range(below.capacity - n_twins, below.capacity):
        pool.nodes[below.node + pool.touched[below.node + index]].inside = 0


@helper
def _charge(pool: Pool, level: Record, start: int, stop: int, weight: float) -> None:
    """Add `weight` to the touched nodes' edges for a stretch of the listed values."""
    factor, values = np.exp(-pool.state[0].rate * weight), pool.values[level.literal :][start:stop]
    for index in range(level.touched):
        first = _row(pool, level, index, pool.share, pool.loss)
        for place in range(len(values)):
            edge = np.uint64(first + values[place])
            share = pool.share[edge] * factor
            pool.share[edge] = share if share > _NOTHING else 0.0
            pool.loss[edge] += weight


@helper
def _add_up(pool: Pool, level: Record, below: int) -> None:
    """Recompute the touched nodes' weights. A dead edge has no share."""
    for index in range(level.touched):
        row, total = pool.touched[level.node + index], 0.0
        first = np.uint64(_row(pool, level, index, pool.share, pool.child))
        for edge in range(first, first + np.uint64(level.width)):
            total += pool.share[edge] * pool.weight[np.uint64(below + pool.child[edge])]
        pool.weight[level.node + row] = total if total > _NOTHING else 0.0


@helper
def _add_cube(pool: Pool, cube: Words, weight: float, inside: bool) -> int:
    """Add `weight` to the loss inside `cube`, or else outside it; return the work done.

    Nothing is subtracted, so that a heavy weight leaves no rounding on those who do not pay it.
    """
    state, last, work = pool.state[0], _list_values(pool, cube), 0
    pool.touched[0], pool.levels[0].touched = 0, 1
    for depth in range(last):
        level, below = pool.levels[depth], pool.levels[depth + 1]
        _reach(pool, level, below)
        n_twins = _split(pool, below, pool.levels[depth + 2].node)
        if n_twins:
            _redirect(pool, level, below, n_twins)
            state.edges += n_twins * below.width
            state.crowded |= 2 * below.size >= below.capacity
    if inside:
        _charge(pool, pool.levels[last], 0, pool.levels[last].open, weight)
    for depth in range(last, -1, -1):
        level = pool.levels[depth]
        if not inside:
            _charge(pool, level, level.open, level.width, weight)
        _add_up(pool, level, pool.levels[depth + 1].node)
        work += 10 * (level.touched + 1) * level.width
    return work


@kernel
def add_cubes(pool: Pool, ledger: Ledger, start: int, stop: int, most_edges: int) -> int:
    """Add constraints from `start` on while they have one case, and there is room and time.

    Return the first that was not added.
    """
    state, work = pool.state[0], 0
    while start < stop and work < SLICE and not state.crowded and state.edges <= most_edges:
        case, weight = ledger.first[start], ledger.weight[start]
        if ledger.first[start + 1] > case + 1:
            break
        if ledger.first[start + 1] > case and ledger.pays[case] != ledger.default[start]:
            work += _add_cube(pool, ledger.excluded[case], weight, ledger.pays[case])
        elif ledger.default[start]:
            state.offset += weight
        start += 1
    return start
