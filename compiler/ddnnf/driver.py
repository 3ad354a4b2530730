"""From clauses to gates: the stages in order, and the memory between the kernels' slices."""

import math
from collections.abc import Callable

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.circuits.circuit import FALSE, TRUE
from hedge.compiler.circuits.gates import GATE_BYTES, Gates
from hedge.compiler.cnf import Cnf
from hedge.compiler.ddnnf import cache as caching
from hedge.compiler.ddnnf.clauses import Clauses
from hedge.compiler.ddnnf.components import Splitter
from hedge.compiler.ddnnf.decomposition import LONGEST_CLAUSE, Decomposition, decompose
from hedge.compiler.ddnnf.propagation import Solver
from hedge.compiler.ddnnf.search import Stack, advance, label
from hedge.compiler.ddnnf.simplify import equivalents
from hedge.compiler.jit import SLICE, Floats, Indices, Ints, Records

Progress = Callable[[int], object] | None
"""Hears how many gates were made since it last heard."""

_BYTES_PER_LITERAL, _BYTES_PER_VARIABLE = 100, 500
_MAX_GATES = 2**30
_WHAT = "d-DNNF"


def compile_cnf(
    cnf: Cnf, leaves: Ints, n_leaves: int, meter: Meter, progress: Progress = None
) -> Indices:
    """Return the gates of a smooth decision-DNNF for `cnf`.

    leaves[v - 1] holds the nodes that stand for variable v being false and being true. Both may
    be TRUE, which hides the variable, if the others determine it.
    """
    fixed = _BYTES_PER_LITERAL * len(cnf.literals) + _BYTES_PER_VARIABLE * cnf.n_variables
    meter.reserve(fixed, _WHAT)
    cnf = cnf.shortened(LONGEST_CLAUSE)
    clauses = _satisfied(cnf, meter)
    if clauses is None:
        return np.full((1, 4), FALSE, np.uint32)
    image = equivalents(clauses, meter)
    clauses = clauses.renamed(image)
    tree = decompose(clauses, meter)
    order = np.append(0, 1 + np.argsort(tree.place[1:]))
    places: Ints = np.add.outer(2 * np.argsort(order), [0, 1]).ravel()
    search = _Search(clauses.renamed(places), _priority(tree)[order], n_leaves, meter, fixed)
    padded = np.full(len(image), TRUE)
    padded[2 : 2 + leaves.size] = leaves.ravel()
    return search.run(padded, places[image], progress)


def _satisfied(cnf: Cnf, meter: Meter) -> Clauses | None:
    """Return the clauses with a first model, if they have one."""
    from hedge.compiler.oracle import Oracle

    with Oracle(cnf.clauses(), meter) as oracle:
        if not oracle.solve():
            return None
        model = np.array(oracle.get_model(), np.int64)
    true = np.zeros(cnf.n_variables + 1, np.bool_)
    true[0] = true[model[model > 0]] = True
    return Clauses.of(cnf, true)


def _priority(tree: Decomposition) -> Floats:
    """Return what each variable's nearness to the centre adds to its score for branching.

    The narrower the decomposition, the more it outweighs occurrences and conflicts.
    """
    n = len(tree.depth)
    weight = min(1e7, 500 * math.exp(min(n / tree.width, 50)) / n)
    priority: Floats = weight * (1 - tree.depth / max(1, tree.depth.max()))
    return priority


class _Search:
    """The search's arrays, which grow between its slices."""

    def __init__(
        self, clauses: Clauses, priority: Floats, n_leaves: int, meter: Meter, fixed_bytes: int
    ) -> None:
        self.meter, self.fixed_bytes = meter, fixed_bytes
        self.solver = Solver.of(clauses)
        self.splitter, bounds = Splitter.of(clauses, priority)
        self.stack = Stack.of(bounds, np.full((clauses.n_variables, 3), TRUE))
        self.gates = Gates.empty(n_leaves, clauses.n_variables)
        self.cache: Records = np.zeros(2**10, caching.ENTRY)

    def run(self, leaves: Ints, image: Ints, progress: Progress) -> Indices:
        """Return the gates; `image` is the search's literal for each of `leaves`."""
        stack = self.stack
        self._make_room(2 * len(leaves))
        label(self.gates, leaves, image, stack.labels)
        while stack.state["n_frames"]:
            self.meter.check_time()
            self._make_room(2 * len(stack.labels))
            self.solver.state["work"], before = SLICE, self.gates.size
            advance(stack, self.solver, self.splitter, self.gates, self.cache)
            if progress:
                progress(self.gates.size - before)
        return self.gates.under(int(stack.factors[0, 1]))

    def _make_room(self, n_gates: int) -> None:
        """Grow what is full. The cache gets what memory the circuit leaves, and may shrink."""
        self.solver = self.solver.with_room()
        capacity = _power_of_two(max(self.gates.size + n_gates + 2, len(self.gates.rows), 2**12))
        if capacity > _MAX_GATES:
            raise self.meter.out_of_memory(_WHAT)
        # While an array grows, the old one of half its size is there too.
        needed = self.fixed_bytes + self.solver.arena.nbytes + 1.5 * GATE_BYTES * capacity
        entry_bytes = 1.5 * caching.ENTRY.itemsize
        affordable = _power_of_two_below((self.meter.memory - needed) / entry_bytes)
        wanted = _power_of_two(max(4 * int(self.stack.state[0]["n_cached"]), 2**12))
        size = min(wanted, affordable)
        self.meter.reserve(needed + entry_bytes * size, _WHAT)
        if size != len(self.cache):
            self.cache = caching.resized(self.cache, size)
        if capacity > len(self.gates.rows):
            self.gates = self.gates.resized(capacity)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _power_of_two_below(most: float) -> int:
    return 1 << int(math.log2(min(max(most, 2**8), 2**30)))
