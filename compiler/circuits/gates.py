"""A circuit that kernels are building, in which equal gates are one."""

from typing import Any, NamedTuple

import numpy as np

from hedge.compiler.circuits.circuit import FALSE, TRUE, trimmed
from hedge.compiler.jit import (
    ONE,
    Indices,
    Ints,
    Records,
    Words,
    bit,
    grown,
    helper,
    kernel,
    lowest_bit,
)

GATE_BYTES = 24
_STATE = np.dtype([(name, "i8") for name in ("first", "size", "low", "high")])


class Gates(NamedTuple):
    """Gates, numbered from `first`, and the factors of the next product, each at a variable."""

    state: Records  # One entry. `low` and `high` bound the words of `present` that are in use.
    rows: Indices
    table: Indices  # One more than a row's index, by its hash; 0 where empty.
    present: Words
    factors: Indices
    stack: Ints

    @classmethod
    def empty(cls, n_leaves: int, n_variables: int = 0) -> "Gates":
        """Return a circuit with no gates and no room for any."""
        present = np.zeros(n_variables // 64 + 1, np.uint64)
        state = np.array([(n_leaves, 0, len(present), 0)], _STATE)
        rows, table = np.zeros((0, 4), np.uint32), np.zeros(0, np.uint32)
        return cls(state, rows, table, present, np.zeros(n_variables, np.uint32), np.zeros(80, int))

    @property
    def size(self) -> int:
        """The number of gates."""
        return int(self.state[0]["size"])

    def under(self, root: int) -> Indices:
        """Return the gates of the circuit whose root is this node."""
        first = int(self.state[0]["first"])
        if root < first:
            return np.array([[root, TRUE, FALSE, FALSE]], np.uint32)
        return trimmed(self.rows[: root + 1 - first], first)

    def resized(self, capacity: int) -> "Gates":
        """Return these gates with room for `capacity`, rounded up to a power of two."""
        capacity = 1 << (capacity - 1).bit_length()
        rows, table = grown(self.rows, capacity, self.size), np.zeros(2 * capacity, np.uint32)
        larger = self._replace(rows=rows, table=table)
        for start in range(0, self.size, 2**21):
            _rehash(larger, start, min(start + 2**21, self.size))
        return larger


@helper
def _slot(gates: Gates, a: Any, b: Any, c: Any, d: Any) -> int:
    """Return where a gate is in the table, or else where it belongs."""
    rows, mask = gates.rows, len(gates.table) - 1
    code = (a + (b << 32)) * 0x2545F4914F6CDD1D + (c + (d << 32)) * 0x5851F42D4C957F2D
    slot = np.uint32(((code ^ code >> 29) * 0x2545F4914F6CDD1D >> 32) & mask)
    while gates.table[slot]:
        row = np.uint32(gates.table[slot] - 1)
        if rows[row, 0] == a and rows[row, 1] == b and rows[row, 2] == c and rows[row, 3] == d:
            break
        slot = np.uint32((slot + 1) & mask)
    return int(slot)


@kernel
def _rehash(gates: Gates, start: int, stop: int) -> None:
    for index in range(start, stop):
        row = gates.rows[index]
        a, b, c, d = np.int64(row[0]), np.int64(row[1]), np.int64(row[2]), np.int64(row[3])
        gates.table[_slot(gates, a, b, c, d)] = index + 1


@helper
def gate(gates: Gates, a: int, b: int, c: int, d: int) -> int:
    """Return the node for `a and b or c and d`."""
    if a == FALSE:
        return FALSE
    if c == FALSE and (a == TRUE or b == TRUE):
        return a + b - TRUE
    state, rows, slot = gates.state[0], gates.rows, _slot(gates, a, b, c, d)
    if not gates.table[slot]:
        row = np.uint32(state.size)
        rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3] = a, b, c, d
        state.size += 1
        gates.table[slot] = state.size
    return int(state.first + gates.table[slot] - 1)


@helper
def add_factor(gates: Gates, variable: Any, node: int) -> None:
    """Put `node` into the next product, at the place of one of its variables."""
    if node != TRUE:
        state, word = gates.state[0], variable >> 6
        gates.factors[variable] = node
        gates.present[word] |= bit(variable)
        state.low, state.high = min(state.low, word), max(state.high, word + 1)


@helper
def product(gates: Gates) -> int:
    """Return the product of the factors added since the last one.

    It is bracketed as a binary trie of their places, so that products share the gates of every
    aligned range in which they agree. `stack` holds finished parts, each with its gap to the next.
    """
    state, stack = gates.state[0], gates.stack
    word, size, node, last = state.low, 0, TRUE, -1
    while last >= 0 or word < state.high:
        while word < state.high and not gates.present[word]:
            word += 1
        place = 64 * word + lowest_bit(gates.present[word]) if word < state.high else 2**40
        while size and stack[size - 1] < place ^ last:
            size -= 2
            node = gate(gates, stack[size], node, FALSE, FALSE)
        if word >= state.high:
            break
        if last >= 0:
            stack[size], stack[size + 1] = node, place ^ last
            size += 2
        gates.present[word] &= gates.present[word] - ONE
        node, last = np.int64(gates.factors[place]), place  # type: ignore[assignment]
    state.low, state.high = len(gates.present), 0
    return node
