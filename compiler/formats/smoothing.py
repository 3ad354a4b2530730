"""From the nodes of another tool's circuit to our form: checked, smoothed and shared."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.circuits.circuit import FALSE, FIRST_LITERAL, TRUE, Circuit
from hedge.compiler.circuits.gates import GATE_BYTES, Gates, add_factor, gate, product
from hedge.compiler.formats.lines import Lines
from hedge.compiler.jit import Ints, kernel
from hedge.compiler.space import Space

_PRODUCT = -1
_MAX_PAIRWISE = 64
_JOIN_BYTES = 300


class Nnf:
    """A circuit as a file states it, unchecked. Its leaves are numbered as in a `Circuit`."""

    def __init__(self, n_variables: int) -> None:
        self.n_variables, self.n_leaves = n_variables, FIRST_LITERAL + 2 * n_variables
        self.joins: list[tuple[bool, tuple[int, ...], int]] = []

    def literal(self, literal: int) -> int:
        """Return the node for a DIMACS literal."""
        return FIRST_LITERAL + 2 * abs(literal) - 2 + (literal > 0)

    def join(self, conjunction: bool, children: list[int], line: int = 0) -> int:
        """Return a node for all of `children`, or else for any."""
        self.joins.append((conjunction, tuple(children), line))
        return self.n_leaves + len(self.joins) - 1

    def rooted(self, root: int) -> "Nnf":
        """Make `root` the last node."""
        self.join(True, [root])
        return self


class _Node(NamedTuple):
    """The product of two steps, with masks of its variables and of those whose value it implies."""

    literals: int
    rest: int
    variables: int = 0
    true: int = 0
    false: int = 0


_CONSTANTS = _NEVER, _ALWAYS = _Node(FALSE, FALSE), _Node(TRUE, TRUE)


def smoothed(nnf: Nnf, space: Space, lines: Lines, meter: Meter) -> Circuit:
    """Return `nnf` as a circuit over all of `space`, if it is decomposable and deterministic."""
    plan, nodes, mask_bytes = _Plan(nnf, lines), dict[int, _Node](), 0
    uses = Counter(chain.from_iterable(children for _, children, _ in nnf.joins))
    for name, (conjunction, children, line) in enumerate(nnf.joins, nnf.n_leaves):
        operands = [nodes[child] if child >= nnf.n_leaves else _leaf(child) for child in children]
        node = nodes[name] = (plan.conjunction if conjunction else plan.disjunction)(operands, line)
        mask_bytes += node.variables.bit_length() // 2
        for child in children:  # Masks are as long as there are variables, so few can be kept.
            uses[child] -= 1
            if child >= nnf.n_leaves and not uses[child]:
                mask_bytes -= nodes.pop(child).variables.bit_length() // 2
        if name % 64 == 0:
            meter.check_time()
            meter.reserve(mask_bytes + _JOIN_BYTES * len(nnf.joins) + plan.n_bytes, "circuit")
    root = plan.step(*plan.widened(node, (1 << nnf.n_variables) - 1))
    gates, made = plan.carried_out(meter)
    doubts = ((int(made[one]), int(made[other]), line) for one, other, line in plan.doubts)
    if plan.doubts and (line := _first_overlap(gates, doubts, meter)) >= 0:
        raise lines.error(
            "the circuit is not deterministic: two parts of this disjunction share a model, "
            "which would be counted twice.",
            line,
        )
    return Circuit(space, np.zeros(0), gates.under(int(made[root])))


def _leaf(leaf: int) -> _Node:
    if leaf < FIRST_LITERAL:
        return _CONSTANTS[leaf]
    mask = 1 << (leaf - FIRST_LITERAL >> 1)
    return _Node(leaf, TRUE, mask, mask, 0) if leaf & 1 else _Node(leaf, TRUE, mask, 0, mask)


class _Plan:
    """A circuit as steps, numbered after the leaves, which a kernel then carries out.

    A step is a gate (a, b, c, d), or (start, stop, _PRODUCT, 0) for a range of the factors.
    `doubts` are pairs of steps that are added, yet have no opposite literals; each with its line.
    """

    def __init__(self, nnf: Nnf, lines: Lines) -> None:
        self._n, self._first, self._lines = nnf.n_variables, nnf.n_leaves, lines
        self._steps, self._factors = array("q"), array("q")  # A factor is (variable, step).
        self._free, self.doubts = {0: TRUE}, list[tuple[int, int, int]]()
        for low in range(FIRST_LITERAL, self._first, 2):
            self.step(low, TRUE, low + 1, TRUE)

    @property
    def n_bytes(self) -> int:
        return 16 * (len(self._steps) + len(self._factors)) + len(self._free) * self._n // 7

    def step(self, a: int, b: int, c: int = FALSE, d: int = FALSE) -> int:
        if c == FALSE and TRUE in (a, b):
            return a + b - TRUE
        self._steps.extend((a, b, c, d))
        return self._first + len(self._steps) // 4 - 1

    def conjunction(self, children: list[_Node], line: int) -> _Node:
        variables = true = false = 0
        literals, rest = list[int](), list[int]()
        for child in children:
            if shared := variables & child.variables:
                raise self._lines.error(
                    f"the circuit is not decomposable: two parts of this conjunction share "
                    f"variable {shared.bit_length()}.",
                    line,
                )
            if child.variables:
                variables |= child.variables
                true, false = true | child.true, false | child.false
                factor = child.variables.bit_length() - 1, self.step(child.literals, child.rest)
                (literals if child.rest == TRUE else rest).extend(factor)
        if _NEVER in children:
            return _NEVER
        return _Node(self._product(literals), self._product(rest), variables, true, false)

    def disjunction(self, children: list[_Node], line: int) -> _Node:
        children = [child for child in children if child is not _NEVER]
        if len(children) < 2:
            return children[0] if children else _NEVER
        variables, true, false = children[0][2:]
        for child in children[1:]:
            variables |= child.variables
            true, false = true & child.true, false & child.false
        union = self.widened(children[0], variables)
        for index, child in enumerate(children[1:], 1):
            term = self.widened(child, variables)
            if index > _MAX_PAIRWISE or not all(
                child.true & other.false or child.false & other.true for other in children[:index]
            ):
                self.doubts.append((self.step(*union), self.step(*term), line))
            union = TRUE, self.step(*union, *term)
        return _Node(*union, variables, true, false)

    def widened(self, node: _Node, variables: int) -> tuple[int, int]:
        """Return two steps whose product is `node`, with the rest of `variables` free."""
        missing = variables ^ node.variables
        if missing not in self._free:
            packed = np.frombuffer(missing.to_bytes(self._n // 8 + 1, "little"), np.uint8)
            free = np.flatnonzero(np.unpackbits(packed, bitorder="little"))
            factors = np.stack([free, self._first + free], axis=1)
            self._free[missing] = self._product(factors.ravel().tolist())
        return self.step(node.literals, self._free[missing]), node.rest

    def _product(self, factors: list[int]) -> int:
        if len(factors) <= 2:
            return factors[1] if factors else TRUE
        self._factors.extend(factors)
        return self.step(len(self._factors) - len(factors), len(self._factors), _PRODUCT)

    def carried_out(self, meter: Meter) -> tuple[Gates, Ints]:
        """Return the gates, and the node that each leaf and step became."""
        steps, factors = np.reshape(self._steps, (-1, 4)), np.array(self._factors, np.int64)
        most = len(steps) + len(factors) // 2 + 1
        meter.reserve(self.n_bytes + 2 * GATE_BYTES * most, "circuit")
        gates = Gates.empty(self._first, self._n).resized(most)
        nodes = np.arange(self._first + len(steps))
        for start in range(0, len(steps), 2**16):
            meter.check_time()
            _carry_out(gates, steps[start : start + 2**16], factors, start, nodes)
        return gates, nodes


def _first_overlap(gates: Gates, pairs: Iterable[tuple[int, int, int]], meter: Meter) -> int:
    """Return the line of the first pair of nodes that share a model, by a SAT solver; or -1."""
    from hedge.compiler.oracle import Oracle

    first = int(gates.state[0]["first"])

    def clauses() -> Iterator[list[int]]:  # Node i is variable i + 1, and implies what it says.
        yield [-1 - FALSE]
        yield from ([-low - 1, -low - 2] for low in range(FIRST_LITERAL, first, 2))
        for name, row in enumerate((gates.rows[: gates.size] + 1).tolist(), first + 1):
            yield from ([-name, left, right] for left in row[:2] for right in row[2:])

    with Oracle(clauses(), meter) as oracle:
        return next((line for a, b, line in pairs if oracle.solve([a + 1, b + 1])), -1)


@kernel
def _carry_out(gates: Gates, steps: Ints, factors: Ints, start: int, nodes: Ints) -> None:
    """Fill in the node of each of `steps`, the first of which is number `start`."""
    for index in range(len(steps)):
        a, b, c, d = steps[index, 0], steps[index, 1], steps[index, 2], steps[index, 3]
        if c == _PRODUCT:
            for i in range(a, b, 2):
                add_factor(gates, factors[i], nodes[factors[i + 1]])
            node = product(gates)
        else:
            node = gate(gates, nodes[a], nodes[b], nodes[c], nodes[d])
        nodes[gates.state[0].first + start + index] = node
