"""The passes over a circuit's gates. Node `len(values) - len(gates) + i` is gate i."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedge.compiler.circuits.semirings import Semiring, plus, terms, times
from hedge.compiler.jit import Floats, Indices, Ints, Source, helper, kernel, uniform

Values = NDArray[Any]


@kernel
def sweep_up(ring: Semiring, gates: Indices, values: Values) -> None:
    """Fill in the gates' values from the leaves'."""
    out = values[len(values) - len(gates) :]
    for gate in range(len(gates)):
        left = times(ring, values[gates[gate, 0]], values[gates[gate, 1]])
        right = times(ring, values[gates[gate, 2]], values[gates[gate, 3]])
        out[gate] = plus(ring, left, right)


@helper
def _terms_of(gate: Indices, values: Values) -> tuple[float, float]:
    return terms(values[gate[0]], values[gate[1]], values[gate[2]], values[gate[3]])


@kernel
def sweep_down(gates: Indices, values: Values, flow: Floats, out: Floats) -> None:
    """Fill in `flow`, which is all zeros, with each node's probability of being used.

    Those of the literals are also written to `out`.
    """
    first = len(values) - len(gates)
    own, flow[len(flow) - 1] = flow[first:], 1.0
    for gate in range(len(gates) - 1, -1, -1):
        arriving = own[np.uint32(gate)]
        if arriving > 0:
            row = gates[np.uint32(gate)]
            a, b, c, d = row[0], row[1], row[2], row[3]
            if c:
                left, right = _terms_of(row, values)
                whole = left + right
                flow[c] += arriving * (right / whole)
                flow[d] += arriving * (right / whole)
                arriving *= left / whole
            flow[a] += arriving
            flow[b] += arriving
    for literal in range(len(out)):
        out[literal] = min(flow[2 + literal], 1.0)


@kernel
def fill_shares(gates: Indices, values: Values, shares: Floats) -> None:
    """Find the probability of each of a gate's two terms, given the gate."""
    for gate in range(len(gates)):
        left, right = _terms_of(gates[gate], values)
        for side, term in enumerate((left, right)):
            share = term / (left + right)
            shares[gate, side] = share if share > 1e-150 else 0.0  # Not NaN, nor a slow denormal.


@helper
def _assign(node: Any, owner: Ints, start: Ints, out: Indices) -> None:
    """Write the value that a leaf stands for, if it is a literal."""
    if 2 <= node < 2 + len(owner):
        out[owner[node - 2]] = node - 2 - start[owner[node - 2]]


@kernel
def draw(
    gates: Indices,
    values: Values,
    owner: Ints,
    start: Ints,
    stack: Indices,
    out: Indices,
    next_double: int,
    state: int,
) -> None:
    """Fill each row of `out` by walking down from the root, choosing terms by their weight.

    The source comes in its two parts, since a named tuple costs as much as a small draw.
    """
    first, source = len(values) - len(gates), Source(next_double, state)
    for row in range(len(out)):
        stack[0], size = len(values) - 1, 1
        while size:
            size -= 1
            node = np.int64(stack[size])
            while node >= first:
                gate, side = gates[np.uint32(node - first)], 0
                if gate[2]:
                    left, right = _terms_of(gate, values)
                    side = 0 if uniform(source) < left / (left + right) else 2
                stack[size], node = gate[side + 1], np.int64(gate[side])
                size += 1
            _assign(node, owner, start, out[row])


@kernel
def unrank(
    gates: Indices, counts: Floats, owner: Ints, start: Ints, stack: Ints, rank: int, out: Indices
) -> None:
    """Fill the rows of `out` with the assignments from number `rank` on."""
    first = len(counts) - len(gates)
    for row in range(len(out)):
        stack[0, 0], stack[0, 1], size = len(counts) - 1, rank + row, 1
        while size:
            size -= 1
            node, place = stack[size, 0], stack[size, 1]
            while node >= first:
                gate, side = gates[node - first], 0
                if place >= counts[gate[0]] * counts[gate[1]]:
                    side, place = 2, place - np.int64(counts[gate[0]] * counts[gate[1]])
                ways = np.int64(counts[gate[side]])
                stack[size, 0], stack[size, 1] = gate[side + 1], place // ways
                node, place = np.int64(gate[side]), place % ways
                size += 1
            _assign(node, owner, start, out[row])


@kernel
def mark_used(gates: Indices, used: NDArray[np.bool_]) -> None:
    """Flag every node under a flagged one."""
    first = len(used) - len(gates)
    for gate in range(len(gates) - 1, -1, -1):
        if used[first + gate]:
            for operand in range(4):
                used[gates[gate, operand]] = True
