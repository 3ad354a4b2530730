"""Depth-first searches over the lazy tree's branches, which store only the current path's nodes.

One finds the best assignment by branch and bound. The other sums the weight of the branches
whose bound passes a threshold: that is a lower bound on the total, and the bounds that it
pruned add up to the gap.
"""

from typing import NamedTuple

import numpy as np

from hedge.compiler.distribution import TIE
from hedge.compiler.jit import (
    SLICE,
    Floats,
    Indices,
    Record,
    Records,
    helper,
    kernel,
    log_add,
    spliced,
)
from hedge.compiler.lazy.branching import bound_branches, effort, is_final, is_plain, sure_losses
from hedge.compiler.lazy.columns import Columns
from hedge.compiler.lazy.masses import close_variables, log_masses
from hedge.compiler.lazy.moves import UNLIMITED, Moves, all_moves, later_moves, write_assignment
from hedge.compiler.lazy.ordering import order_by_harm
from hedge.compiler.lazy.plain import survey, touches
from hedge.compiler.lazy.scratch import (
    BOUND,
    HARM,
    LOSS,
    OPEN,
    PROMISE,
    RELIEF,
    ROUNDING,
    Scratch,
)
from hedge.compiler.lazy.tightening import tighten

PAUSED, FULL, FINISHED = 0, 1, 2

_FRAME = np.dtype(
    [("first", "i8"), ("size", "i8"), ("next", "i8"), ("room", "i8"), ("log_prior", "f8")]
)
_STATE = np.dtype(
    [
        ("depth", "i8"),  # Of the frame on top; -1 before the root.
        ("work", "i8"),
        ("loss", "f8"),  # The best assignment so far: its loss, and the length of its moves.
        ("length", "i8"),
        ("threshold", "f8"),  # The rest are logs of weights.
        ("lower", "f8"),
        ("gap", "f8"),
    ]
)
SLOT_BYTES = 28


class Stack(NamedTuple):
    """A frame for each node of the current path, and its branches in slots."""

    move: Indices
    bound: Floats  # A least loss, or a log weight.
    # For the best assignment: when to visit each branch, and the most relief of a later move.
    # For the sum: each move's odds and their log, with idle moves folded into the rest values.
    notes: Floats
    frames: Records
    best: Indices
    state: Records

    @classmethod
    def of(cls, moves: Moves, size: int) -> "Stack":
        """Return a stack of `size` slots, before the root."""
        n_variables = len(moves.rest) - 1
        return cls(
            np.empty(size, np.uint32),
            np.empty(size),
            np.empty((size, 2)),
            np.zeros(n_variables + 2, _FRAME),
            np.zeros(n_variables, np.uint32),
            np.array([(-1, 0, np.inf, 0, 0.0, -np.inf, -np.inf)], _STATE),
        )


@helper
def _push(stack: Stack, moves: Moves, scratch: Scratch, slot: int) -> Record:
    """Open a frame for the branch in `slot`, or for the root; return it."""
    state = stack.state[0]
    frame = stack.frames[state.depth + 1]
    if state.depth < 0:
        frame.first, frame.room, frame.log_prior = 0, moves.root[0].room, moves.root[0].log_prior
        frame.size = all_moves(moves, stack.move)
    else:
        parent, scratch.path[state.depth] = stack.frames[state.depth], stack.move[slot]
        frame.first, frame.log_prior = parent.first + parent.size, parent.log_prior
        frame.room = parent.room - moves.columns[stack.move[slot]].length
        frame.size = later_moves(
            moves, stack.move[slot : frame.first], frame.room, stack.move[frame.first :]
        )
    frame.next = frame.first
    state.depth += 1
    return frame


@helper
def _is_full(stack: Stack, moves: Moves) -> bool:
    top = stack.frames[max(stack.state[0].depth, 0)]
    return bool(top.first + top.size + moves.root[0].stop + 1 > len(stack.move))


@helper
def _keep_useful(tail: Indices, floats: Floats, harm_counts: bool) -> int:
    """Keep the moves that bring relief or, if it counts, do harm; return the size."""
    size = 0
    for branch in range(len(tail) - 1):
        move = tail[size] = tail[branch]
        size += (
            touches(floats, move)
            if harm_counts
            else floats[RELIEF, move] + floats[PROMISE, move] > 0
        )
    tail[size] = tail[len(tail) - 1]
    return size + 1


@helper
def _beats(state: Record, loss: float, length: int) -> bool:
    if loss < state.loss * (1 - TIE):
        return True
    return bool(loss <= state.loss * (1 + TIE) and length < state.length and loss < np.inf)


@spliced
def _open_for_best(
    stack: Stack, columns: Columns, moves: Moves, scratch: Scratch, slot: int
) -> None:
    state, floats, plain = stack.state[0], scratch.floats, is_plain(columns, moves)
    frame = _push(stack, moves, scratch, slot)
    tail, path = stack.move[frame.first : frame.first + frame.size], scratch.path[: state.depth]
    final = is_final(moves, frame.room)
    lost, owed = survey(columns, scratch, path, 0, moves.root[0].stop, True, final)
    tail = tail[: _keep_useful(tail, floats, False)] if plain else tail
    order_by_harm(columns, moves, scratch, path, tail)
    sure_losses(columns, moves, scratch, path, tail, 0, (lost, owed), final)
    frame.size = len(tail)
    length, own = moves.root[0].room - frame.room, floats[LOSS, len(tail) - 1]
    if _beats(state, own, length):
        state.loss, state.length = own, length
        write_assignment(moves, path, stack.best)
    most = 0.0
    for branch in range(len(tail) - 2, -1, -1):
        slot, move = frame.first + branch, tail[branch]
        alone = (
            lost
            + owed * (1 - ROUNDING)
            + floats[HARM, move]
            - max(floats[RELIEF, move], floats[PROMISE, move])
        )
        stack.bound[slot] = floats[LOSS, branch]
        stack.notes[slot, 0], stack.notes[slot, 1] = alone if plain else floats[LOSS, branch], most
        most = max(most, floats[RELIEF, move], floats[PROMISE, move])


@helper
def _promises(stack: Stack, moves: Moves, frame: Record, slot: int, plain: bool) -> bool:
    """Return whether a branch may hold a better assignment than the best so far."""
    state, root = stack.state[0], moves.root[0]
    room = frame.room - moves.columns[stack.move[slot]].length
    length, bound = root.room - room, stack.bound[slot]
    if not plain or root.shortest == 0 or bound > state.loss * (1 + TIE):
        return _beats(state, bound, length)
    # No further move relieves more than the best of them does now.
    alone, most = stack.notes[slot, 0], stack.notes[slot, 1]
    if _beats(state, max(bound, alone - most * (room // root.shortest)), state.length):
        return True
    spare = min(room, state.length - 1 - length) // root.shortest
    return _beats(state, max(bound, alone - most * spare), length)


@helper
def _most_promising(stack: Stack, moves: Moves, frame: Record, plain: bool) -> int:
    """Return the slot to visit next, or -1; close those that cannot help."""
    chosen = -1
    for slot in range(frame.first, frame.first + frame.size - 1):
        if stack.bound[slot] == np.inf:
            continue
        if not _promises(stack, moves, frame, slot, plain):
            stack.bound[slot] = np.inf
        elif chosen < 0 or stack.notes[slot, 0] <= stack.notes[chosen, 0]:
            chosen = slot
    return chosen


@kernel
def find_best(stack: Stack, columns: Columns, moves: Moves, scratch: Scratch) -> int:
    """Go on with the search for the best assignment."""
    state, plain, cost = stack.state[0], is_plain(columns, moves), effort(columns, moves, 0)
    for _ in range(1 + SLICE // cost):
        if _is_full(stack, moves):
            return FULL
        slot = 0
        while state.depth >= 0:
            slot = _most_promising(stack, moves, stack.frames[state.depth], plain)
            if slot >= 0:
                stack.bound[slot] = np.inf
                break
            state.depth -= 1
            if state.depth < 0:
                return FINISHED
        _open_for_best(stack, columns, moves, scratch, slot)
    return PAUSED


@helper
def _fold_idle(moves: Moves, tail: Indices, floats: Floats) -> float:
    """Count the moves that kill no live cube as more rest values; return the log factor gained."""
    close_variables(moves, tail, floats)
    log_factor, idle = 0.0, floats[OPEN]
    for branch in range(len(tail) - 1):
        if not touches(floats, tail[branch]):
            move = moves.columns[tail[branch]]
            log_factor += np.log1p(move.odds / (1.0 + idle[move.variable]))
            idle[move.variable] += move.odds
    for branch in range(len(tail) - 1):
        move = moves.columns[tail[branch]]
        if idle[move.variable]:
            move.odds /= 1.0 + idle[move.variable]
            move.log_odds = np.log(move.odds)
    return log_factor


@spliced
def _open_for_sum(
    stack: Stack, columns: Columns, moves: Moves, scratch: Scratch, slot: int, rate: float
) -> None:
    state, floats = stack.state[0], scratch.floats
    frame = _push(stack, moves, scratch, slot)
    tail, path = stack.move[frame.first : frame.first + frame.size], scratch.path[: state.depth]
    if state.depth:
        frame.log_prior += stack.notes[slot, 1]
        for later in range(slot + 1, frame.first):
            move = moves.columns[stack.move[later]]
            move.odds, move.log_odds = stack.notes[later, 0], stack.notes[later, 1]
    final = is_final(moves, frame.room)
    surveyed = survey(columns, scratch, path, 0, moves.root[0].stop, True, final)
    if is_plain(columns, moves) and moves.root[0].room == UNLIMITED:
        frame.log_prior += _fold_idle(moves, tail, floats)
        tail = tail[: _keep_useful(tail, floats, True)]
    order_by_harm(columns, moves, scratch, path, tail)
    sure_losses(columns, moves, scratch, path, tail, 0, surveyed, final)
    log_masses(moves, tail, frame.room, floats)
    bound_branches(floats, len(tail), rate)
    state.work += tighten(columns, moves, floats, path, tail, frame.room, rate, surveyed[1])
    frame.size, pruned = len(tail), 0.0
    for branch in range(len(tail)):
        slot, move = frame.first + branch, moves.columns[tail[branch]]
        stack.notes[slot, 0], stack.notes[slot, 1] = move.odds, move.log_odds
        bound = frame.log_prior + floats[BOUND, branch]
        stack.bound[slot] = bound
        if branch == len(tail) - 1:
            state.lower = log_add(state.lower, bound)
        elif -np.inf < bound < state.threshold:
            pruned += np.exp(bound - state.threshold) if bound > state.threshold - 30 else 1e-13
    state.gap = log_add(state.gap, state.threshold + np.log(pruned))


@kernel
def sum_above(stack: Stack, columns: Columns, moves: Moves, scratch: Scratch, rate: float) -> int:
    """Go on with the sum over the branches above the threshold; this overwrites the moves' odds."""
    state, cost = stack.state[0], effort(columns, moves, 0)
    until = state.work + SLICE // 2
    while state.work < until:
        if _is_full(stack, moves):
            return FULL
        slot = 0
        while state.depth >= 0:
            frame = stack.frames[state.depth]
            slot, end = frame.next, frame.first + frame.size - 1
            while slot < end and stack.bound[slot] < state.threshold:
                slot += 1
            frame.next = slot + 1
            if slot < end:
                break
            state.depth -= 1
            if state.depth < 0:
                return FINISHED
        _open_for_sum(stack, columns, moves, scratch, slot, rate)
        state.work += cost
    return PAUSED
