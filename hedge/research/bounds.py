"""Lower bounds on diagrams, over all variable orders, for small d."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from flint import nmod_mat

from hedge.compiler.budget import Meter
from hedge.compiler.diagrams.engine import GRAIN
from hedge.compiler.diagrams.layers import DEAD, merge_level
from hedge.compiler.jit import Floats, Ints
from hedge.compiler.network import Network
from hedge.learner import Hedge
from hedge.parallel import stoppable
from hedge.research.inputs import checked_learner
from hedge.research.listing import by_condition, list_all, payers, unpacked, whole
from hedge.research.span import PRIME

MAX_VARIABLES = 18
MAX_CELLS = 2**22  # Assignments, allowed or not.
MAX_WORK = 2**29  # Cells that are visited in all.
_BRIEF = 2**21  # Cells of a matrix whose rank takes too little time to need stopping.


class SmallestDiagram(NamedTuple):
    """The fewest `nodes` of a diagram, an `order` with so few, and the nodes in the class's own."""

    nodes: int
    order: list[str]
    own_order_nodes: int


class CutRank(NamedTuple):
    """A lower bound on the rank of the weights as a matrix, and the variables on its one side."""

    rank: int
    left: list[str]


def smallest_diagram(learner: Hedge) -> SmallestDiagram:
    """Return the smallest diagram of the learner's losses over all variable orders.

    A level's width depends only on the set of variables above it, so the best order is a shortest
    path through the subsets. That takes 3^n steps for n Boolean variables.

    >>> from hedge.classes import Monomials
    >>> from hedge.research import band_stream, fed
    >>> smallest_diagram(fed(Monomials(6, monotone=True), band_stream(6, 1))).nodes
    11
    """
    network, meter = checked_learner(learner).network, Meter(learner.budget)
    space, n = network.space, len(network.space.variables)
    _check_size(network, math.prod(1 + size for size in space.sizes.tolist()))
    widths = _widths(network, meter)
    # least[above] is the fewest nodes on the levels that decide the variables in `above`.
    least, last = [0] * 2**n, [0] * 2**n
    for above in range(1, 2**n):
        if above % 4096 == 0:
            meter.check_time()
        options = ((above ^ 1 << v, v) for v in range(n) if above >> v & 1)
        least[above], last[above] = min((least[rest] + widths[rest], v) for rest, v in options)
    order, above = list[str](), 2**n - 1
    while above:
        order.insert(0, space.variables[last[above]].name)
        above ^= 1 << last[above]
    prefixes = np.cumsum(1 << space.order) - (1 << space.order)
    return SmallestDiagram(least[-1], order, sum(widths[above] for above in prefixes))


def _widths(network: Network, meter: Meter) -> list[int]:
    """Return, for each set of variables, the number of nodes on the level just below them."""
    space, (weights, _) = network.space, by_condition(network.constraints)
    cells, bits = _table(network, list(weights), meter)
    paid = np.zeros(len(cells))
    for row, weight in zip(bits, weights.values(), strict=True):
        meter.check_time()
        paid += float(weight) * unpacked(row, len(cells))
    grain = GRAIN * float(min(map(abs, weights.values()), default=0))
    nodes, lifts = np.full(space.sizes.prod(), DEAD, np.int32), np.zeros(space.sizes.prod())
    nodes[cells], lifts[cells] = 0, paid
    widths = [1] * 2 ** len(space.sizes)

    def visit(above: int, shape: list[int], below: tuple[Any, Floats], first: int) -> None:
        """Merge away each variable from `first` on, so that each subset is reached once."""
        meter.check_time()
        places = np.arange(len(below[0]), dtype=np.int32)
        for variable in range(first, len(shape)):
            size, after = shape[variable], math.prod(shape[variable + 1 :])
            child = places.reshape(-1, size, after).transpose(0, 2, 1).reshape(-1, size).copy()
            level, kept = (child, np.zeros(child.shape)), (child.copy(), np.empty(child.shape))
            merged = np.empty(len(child), np.int32), np.empty(len(child))
            table = np.full(2 << len(child).bit_length(), DEAD, np.int32)
            rest = above ^ 1 << variable
            widths[rest] = merge_level(level, below, grain, table, kept, merged)
            visit(rest, [*shape[:variable], 1, *shape[variable + 1 :]], merged, variable + 1)

    visit(len(widths) - 1, space.sizes.tolist(), (nodes, lifts), 0)
    return widths


def cut_rank(learner: Hedge, left: Iterable[str] | None = None, *, seed: Any = 0) -> CutRank:
    """Return the least rank of the weights over all ways to cut the variables in half.

    Rows are the values of one half, and columns those of the other. No ordered diagram of the
    weights is narrower at its middle, even one that may add and subtract nodes. The weights are
    powers of exp(-rate), for which a random number modulo a prime stands in: that can only lower
    a rank, and rarely does, so the bound is certified.

    Parameters
    ----------
    left
        The names on one side, to take that cut alone.
    """
    network, meter = checked_learner(learner).network, Meter(learner.budget)
    space, n = network.space, len(network.space.variables)
    shape, n_cuts = space.sizes.tolist(), math.comb(n - 1 + n % 2, n // 2) if left is None else 1
    _check_size(network, n_cuts * math.prod(shape), most_variables=22)
    if left is None:
        cuts = [cut for cut in combinations(range(n), n // 2) if n % 2 or cut[0] == 0]
    else:
        cuts = [tuple(sorted({space.find(name) for name in left}))]
    rng, least = np.random.default_rng(seed), CutRank(MAX_CELLS, [])
    weights = _modular_weights(network, rng, meter).reshape(shape)
    for cut in cuts:
        meter.check_time()
        height = math.prod(shape[variable] for variable in cut)
        matrix = np.moveaxis(weights, cut, range(len(cut))).reshape(height, -1)
        find = partial(_rank_up_to, least.rank, matrix, rng)
        if (rank := find() if matrix.size <= _BRIEF else stoppable(find, meter)) < least.rank:
            least = CutRank(rank, [space.variables[variable].name for variable in cut])
    return least


def _rank_up_to(enough: int, matrix: Ints, rng: np.random.Generator) -> int:
    """Return the rank modulo the prime, or a part's if that is already `enough`."""
    lines = [rng.permutation(np.flatnonzero(matrix.any(axis=axis))) for axis in (1, 0)]
    part = enough + enough // 4 + 2
    while True:
        rank = nmod_mat(matrix[lines[0][:part]][:, lines[1][:part]].tolist(), PRIME).rank()
        if rank >= enough or part >= max(map(len, lines)):
            return int(rank)
        part *= 3


def _modular_weights(network: Network, rng: np.random.Generator, meter: Meter) -> Ints:
    """Return q^loss for each assignment. The prior only scales rows and columns."""
    weights, _ = by_condition(network.constraints)
    cells, bits = _table(network, list(weights), meter)
    q, own = int(rng.integers(2, PRIME - 1)), np.ones(len(cells), np.int64)
    for row, power in zip(bits, whole(weights.values())[0], strict=True):
        meter.check_time()
        own = np.where(unpacked(row, len(cells)), own * pow(q, power, PRIME) % PRIME, own)
    table = np.zeros(network.space.sizes.prod(), np.int64)
    table[cells] = own
    return table


def _table(network: Network, conditions: list[Any], meter: Meter) -> tuple[Any, Any]:
    """Return each hypothesis's place among all assignments, and who pays each condition."""
    space = network.space
    meter.reserve(100 * float(space.sizes.prod()), "table of all assignments")
    assignments = list_all(network.support, meter)
    cells = np.ravel_multi_index(tuple(assignments.T), space.sizes.tolist())
    return cells, payers(space, assignments, conditions, meter)[1:]


def _check_size(network: Network, work: int, most_variables: int = MAX_VARIABLES) -> None:
    sizes = network.space.sizes.tolist()
    if len(sizes) > most_variables or math.prod(sizes) > MAX_CELLS or work > MAX_WORK:
        raise ValueError(
            f"{len(sizes)} variables of up to {max(sizes)} values are too many to try every "
            "order or cut; about 16 with two values, or 12 with three, are the limit."
        )
