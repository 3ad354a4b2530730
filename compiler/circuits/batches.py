"""Whole rounds for many linear losses, eight at a time: each node holds a log weight for each."""

from typing import NamedTuple

import numpy as np

from hedge.compiler.circuits.circuit import FALSE, FIRST_LITERAL
from hedge.compiler.circuits.weighted import WeightedCircuit
from hedge.compiler.jit import (
    SLICE,
    Floats,
    Indices,
    Source,
    Words,
    bit,
    helper,
    kernel,
    lowest_bit,
    uniform,
)
from hedge.compiler.structures import lanes
from hedge.compiler.structures.lanes import WIDTH, Lanes, add, load, splat, store, subtract

_MOST_NODES = 2**20  # The lanes take 136 bytes a node.
_FAR = 1e5  # Logs beyond this have lost too many digits.


class Rounds(NamedTuple):
    """For each loss: ln Z, each variable's chance of its second value, and a draw."""

    log_partitions: Floats
    marginals: Floats
    draws: Indices


class _Batch(NamedTuple):
    gates: Indices
    log_prior: Floats  # For each leaf.
    losses: Floats
    logs: Floats  # For each node and lane.
    flow: Floats  # Likewise: the probability that it is used.
    drawn: Words  # For each node, a bit for each lane whose draw uses it.


def evaluate_each(base: WeightedCircuit, linear: Floats, source: Source) -> Rounds:
    """Return a round of `base` under each row of `linear`, which is added to it on its own."""
    circuit, space, rate = base.circuit, base.space, float(base.rate)
    n_nodes = circuit.n_leaves + len(circuit.gates)
    shape = linear.shape
    out = Rounds(np.full(len(linear), np.nan), np.empty(shape), np.empty(shape, np.uint32))
    if n_nodes <= _MOST_NODES:
        log_prior = np.where(space.allowed, space.log_prior, -np.inf)
        logs, flow = lanes.aligned(2, WIDTH * n_nodes)
        batch = _Batch(
            circuit.gates,
            circuit.leaves(-np.inf, 0.0, log_prior, -rate * circuit.costs),
            base.losses,
            *(logs, flow, np.empty(n_nodes, np.uint64)),
        )
        step = WIDTH * (1 + SLICE // (20 * n_nodes))
        for row in range(0, len(linear), step):
            _fill(batch, linear, rate, row, min(row + step, len(linear)), out, source)
    for row in np.flatnonzero(np.isnan(out.log_partitions)).tolist():
        losses = base.losses.copy()
        losses[1::2] += linear[row]
        alone = WeightedCircuit(circuit, space, losses, rate, 0.0)
        out.log_partitions[row], out.marginals[row] = alone.log_partition(), alone.marginals()[1::2]
        alone.draw(out.draws[row : row + 1], source)
    return out._replace(log_partitions=out.log_partitions + base.given_constant)


@helper
def _weigh_leaves(batch: _Batch, linear: Floats, rate: float) -> Lanes:
    """Fill in the leaves for up to eight rows; return the loss that was taken out of them."""
    logs, common = batch.logs, splat(0.0)
    for leaf in range(len(batch.log_prior)):
        store(logs, WIDTH * leaf, splat(batch.log_prior[leaf]))
    columns = batch.flow  # Free until the way down.
    for lane in range(WIDTH):
        row = linear[min(lane, len(linear) - 1)]
        for variable in range(len(row)):
            columns[np.uint64(WIDTH * variable + lane)] = row[variable]
    for variable in range(linear.shape[1]):
        first, second = splat(batch.losses[2 * variable]), splat(batch.losses[2 * variable + 1])
        second = add(second, load(columns, WIDTH * variable))
        least, at = lanes.minimum(first, second), WIDTH * (FIRST_LITERAL + 2 * variable)
        for loss, place in ((first, at), (second, at + WIDTH)):
            excess = subtract(loss, least)
            store(logs, place, lanes.multiply_add(splat(-rate), excess, load(logs, place)))
        common = add(common, least)
    return common


@helper
def _term(logs: Floats, gate: Indices, side: int) -> Lanes:
    return add(
        load(logs, WIDTH * np.int64(gate[side])), load(logs, WIDTH * np.int64(gate[side + 1]))
    )


@helper
def _sweep_up(batch: _Batch) -> None:
    logs, first = batch.logs, len(batch.log_prior)
    for index in range(len(batch.gates)):
        gate = batch.gates[index]
        total = _term(logs, gate, 0)
        if gate[2] != FALSE:
            other = _term(logs, gate, 2)
            high, low = lanes.maximum(total, other), lanes.minimum(total, other)
            total = add(high, lanes.log(add(splat(1.0), lanes.exp(subtract(low, high)))))
        store(logs, WIDTH * (first + index), total)


@helper
def _pass_on(batch: _Batch, gate: Indices, side: int, flow: Lanes, drawn: np.uint64) -> None:
    for node in (np.int64(gate[side]), np.int64(gate[side + 1])):
        store(batch.flow, WIDTH * node, add(load(batch.flow, WIDTH * node), flow))
        batch.drawn[np.uint64(node)] |= drawn


@helper
def _sweep_down(batch: _Batch, n_rows: int, source: Source) -> None:
    """Spread the flow from the root, and with it a draw for each row."""
    logs, flow, first, zero = batch.logs, batch.flow, len(batch.log_prior), splat(0.0)
    for node in range(len(batch.drawn)):
        store(flow, WIDTH * node, splat(1.0) if node == len(batch.drawn) - 1 else zero)
        batch.drawn[node] = 0
    batch.drawn[len(batch.drawn) - 1] = 2**n_rows - 1
    for node in range(len(batch.drawn) - 1, first - 1, -1):
        gate, at = batch.gates[np.uint64(node - first)], WIDTH * node
        arriving, drawn = load(flow, at), batch.drawn[np.uint64(node)]
        if gate[2] != FALSE:
            left = lanes.exp(subtract(_term(logs, gate, 0), load(logs, at)))
            right = store(flow, at, lanes.exp(subtract(_term(logs, gate, 2), load(logs, at))))
            waiting, turning = drawn, np.uint64(0)
            while waiting:
                lane = lowest_bit(waiting)
                waiting ^= bit(lane)
                turning |= bit(lane) * np.uint64(uniform(source) < flow[at + lane])
            _pass_on(batch, gate, 2, lanes.multiply_add(arriving, right, zero), turning)
            arriving, drawn = lanes.multiply_add(arriving, left, zero), drawn ^ turning
        _pass_on(batch, gate, 0, arriving, drawn)


@kernel
def _fill(
    batch: _Batch, linear: Floats, rate: float, start: int, stop: int, out: Rounds, source: Source
) -> None:
    """Fill a range of the rows of `out`; ln Z is left out where logs are not exact enough."""
    root = len(batch.logs) - WIDTH
    for first in range(start, stop, WIDTH):
        n_rows = min(WIDTH, stop - first)
        common = _weigh_leaves(batch, linear[first : first + n_rows], rate)
        _sweep_up(batch)
        _sweep_down(batch, n_rows, source)
        store(batch.flow, root, common)
        for lane in range(n_rows):
            log_root, row = batch.logs[root + lane], first + lane
            if abs(log_root) < _FAR:
                out.log_partitions[row] = log_root - rate * batch.flow[root + lane]
            marginals, draw = out.marginals[row], out.draws[row]
            for variable in range(len(draw)):
                leaf = FIRST_LITERAL + 2 * variable + 1
                marginals[variable] = min(batch.flow[np.uint64(WIDTH * leaf + lane)], 1.0)
                draw[variable] = batch.drawn[leaf] >> np.uint64(lane) & np.uint64(1)
