"""The search whose trace is the circuit: decide a variable, split what is left, and recur."""

from typing import NamedTuple

import numpy as np

from hedge.compiler.circuits.circuit import FALSE, TRUE
from hedge.compiler.circuits.gates import Gates, add_factor, gate, product
from hedge.compiler.ddnnf import sat
from hedge.compiler.ddnnf.cache import recall, remember
from hedge.compiler.ddnnf.components import VARIABLES, Splitter, group, split
from hedge.compiler.ddnnf.propagation import Solver, backtrack
from hedge.compiler.jit import Ints, Record, Records, helper, kernel

_STATE = np.dtype([(name, "i8") for name in ("n_frames", "n_factors", "n_cached")])
_FRAME = np.dtype(
    [
        *((name, "i8") for name in ("low", "high", "literal", "stage", "slot", "first_factor")),
        ("terms", "i8", 4),  # For each branch, the product of its literals and that of its parts.
        *((name, "u4", 3) for name in ("start", "live", "stop")),
    ],
    align=True,
)


class Stack(NamedTuple):
    """The components being compiled or waiting, and the nodes of the open branches' parts.

    A frame's `stage` is the index of the next of its `terms`; its node goes to factors[slot].
    """

    state: Records
    frames: Records
    factors: Ints  # Rows (variable, node). The first is for the root.
    labels: Ints

    @classmethod
    def of(cls, bounds: Ints, labels: Ints) -> "Stack":
        """Return the stack that holds the whole formula, about to decide the constant."""
        frames = np.zeros(len(labels) + 1, _FRAME)
        frames["start"][0], frames["stop"][0] = bounds[:-1], bounds[1:]
        factors = np.zeros((len(labels) + 1, 2), np.int64)
        return cls(np.array([(1, 1, 0)], _STATE), frames, factors, labels)


@kernel
def label(gates: Gates, leaves: Ints, image: Ints, labels: Ints) -> None:
    """Give each variable three `labels`: the product of each value's leaves, and their sum."""
    for literal in range(len(leaves)):
        variable, value = image[literal] >> 1, image[literal] & 1
        labels[variable, value] = gate(gates, labels[variable, value], leaves[literal], 0, 0)
    for variable in range(1, len(labels)):
        labels[variable, 2] = gate(gates, labels[variable, 0], TRUE, labels[variable, 1], TRUE)


@helper
def _push_parts(stack: Stack, splitter: Splitter, cache: Records, whole: Record, n: int) -> None:
    """Make each part a factor: its cached node, or that of a new frame."""
    state, n_frames = stack.state[0], stack.state[0].n_frames
    start = whole.start[0], whole.start[1], whole.start[2]
    for i in range(n):
        part, frame = splitter.parts[splitter.roots[i]], stack.frames[state.n_frames]
        node = recall(cache, part.low, part.high)
        stack.factors[state.n_factors, 0] = splitter.roots[i]
        stack.factors[state.n_factors, 1] = node
        frame.low, frame.high, frame.literal = part.low, part.high, 2 * part.choice
        frame.stage, frame.slot = 0, state.n_factors
        for kind in range(3):
            frame.start[kind], frame.stop[kind] = start[kind], start[kind] + part.count[kind]
            part.count[kind] = start[kind]
        start = frame.stop[0], frame.stop[1], frame.stop[2]
        state.n_factors += 1
        state.n_frames += node == 0
    if n > 1 and state.n_frames > n_frames:
        group(splitter, whole)


@helper
def _open(
    stack: Stack, solver: Solver, splitter: Splitter, gates: Gates, cache: Records, frame: Record
) -> None:
    """Split the branch just entered, and add as factors its variables that are set or free."""
    n_parts, first_loose = split(splitter, solver, frame)
    for i in range(first_loose, frame.stop[VARIABLES]):
        variable = np.uint32(splitter.items[i])
        value = solver.value[2 * variable + 1]
        add_factor(gates, variable, stack.labels[variable, (value + 1) >> 1 if value else 2])
    solver.state[0].work -= 200 + 20 * (frame.stop[VARIABLES] - first_loose)
    frame.first_factor = stack.state[0].n_factors
    _push_parts(stack, splitter, cache, frame, n_parts)


@helper
def _close(stack: Stack, solver: Solver, gates: Gates, frame: Record) -> None:
    """Leave a branch whose parts are compiled, and add them as factors."""
    state = stack.state[0]
    for i in range(frame.first_factor, state.n_factors):
        add_factor(gates, stack.factors[i, 0], stack.factors[i, 1])
    state.n_factors = frame.first_factor
    backtrack(solver, solver.state[0].level - 1)


@helper
def _finish(stack: Stack, gates: Gates, cache: Records, frame: Record) -> None:
    state, terms = stack.state[0], frame.terms
    side = 2 * (frame.literal & 1) if terms[2] else 0  # Equal decisions get equal rows.
    node = gate(gates, terms[side], terms[side + 1], terms[2 - side], terms[3 - side])
    remember(cache, frame.low, frame.high, node)
    stack.factors[frame.slot, 1] = node
    state.n_frames -= 1
    state.n_cached += 1


@kernel
def advance(stack: Stack, solver: Solver, splitter: Splitter, gates: Gates, cache: Records) -> None:
    """Search until the stack is empty, the solver's work is spent, or something needs room."""
    state, most_gates = stack.state[0], len(gates.rows) - len(stack.labels) - 1
    while state.n_frames and solver.state[0].work > 0 and gates.state[0].size < most_gates:
        frame = stack.frames[state.n_frames - 1]
        if frame.stage == 4:
            _finish(stack, gates, cache, frame)
            continue
        if frame.stage & 1:
            _close(stack, solver, gates, frame)
        else:
            # The first branch follows the model, so only the second can fail.
            if frame.stage == 0:
                frame.literal = frame.literal & ~1 | solver.model[frame.literal | 1]
            literal = frame.literal ^ (frame.stage >> 1)
            outcome = sat.branch(solver, literal) if literal else sat.UNSATISFIABLE
            if outcome == sat.PAUSED:
                return
            if outcome == sat.UNSATISFIABLE:
                frame.terms[2], frame.terms[3], frame.stage = FALSE, FALSE, 4
                continue
            _open(stack, solver, splitter, gates, cache, frame)
        frame.terms[frame.stage] = product(gates)
        frame.stage += 1
