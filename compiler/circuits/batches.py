"""Whole rounds for many linear losses, eight at a time.

For each of them, a node holds its weight as a mantissa of at least 1 times a whole power of two.
"""

import math
from typing import NamedTuple

import numpy as np

from hedge.compiler import lanes
from hedge.compiler.circuits.circuit import FALSE, FIRST_LITERAL
from hedge.compiler.circuits.weighted import WeightedCircuit
from hedge.compiler.jit import (
    NONE,
    ONE,
    SLICE,
    Floats,
    Indices,
    Source,
    Words,
    bit,
    float_of,
    helper,
    kernel,
    lowest_bit,
    uniform,
)
from hedge.compiler.lanes import WIDTH, Lanes, add, load, splat, store, subtract

_MOST_NODES = 2**19  # The lanes take 200 bytes a node.
_LOG_2, _LARGE = math.log(2), 2.0**256
_WHOLE = 1.5 * 2**52  # Adding it rounds to a whole number, and leaves that in the low bits.
_ZERO, _FAR = -1e15, -1e12  # Exponents: that of no weight, and the least that is trusted.
_MANTISSA, _EXPONENT, _SLOPE, _NODE = 0, WIDTH, 2 * WIDTH, 3 * WIDTH


class Rounds(NamedTuple):
    """For each loss: ln Z, each variable's chance of its second value, and a draw."""

    log_partitions: Floats
    marginals: Floats
    draws: Indices


class _Batch(NamedTuple):
    gates: Indices
    log_prior: Floats  # For each leaf.
    losses: Floats
    nodes: Floats  # The slope is the derivative of the root's mantissa by the node's.
    drawn: Words  # For each node, a bit for each lane whose draw uses it.


def evaluate_each(base: WeightedCircuit, linear: Floats, source: Source) -> Rounds:
    """Return a round of `base` under each row of `linear`, which is added to it on its own."""
    circuit, space, rate = base.circuit, base.space, float(base.rate)
    n_nodes = circuit.n_leaves + len(circuit.gates)
    shape = linear.shape
    out = Rounds(np.full(len(linear), np.nan), np.empty(shape), np.empty(shape, np.uint32))
    if n_nodes <= _MOST_NODES:
        log_prior = np.where(space.allowed, space.log_prior, -np.inf)
        batch = _Batch(
            circuit.gates,
            circuit.leaves(-np.inf, 0.0, log_prior, -rate * circuit.costs),
            base.losses,
            lanes.aligned(_NODE * n_nodes),
            np.empty(n_nodes, np.uint64),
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
def _get(batch: _Batch, node: int, field: int) -> Lanes:
    return load(batch.nodes, _NODE * np.int64(node) + field)


@helper
def _set(batch: _Batch, node: int, field: int, values: Lanes) -> None:
    store(batch.nodes, _NODE * np.int64(node) + field, values)


@helper
def _times(x: Lanes, y: Lanes) -> Lanes:
    return lanes.multiply_add(x, y, splat(-0.0))


@helper
def _power_of_two(exponent: Lanes) -> Lanes:
    """Return 2 to a whole power; 0 for a very low one."""
    bits = add(lanes.maximum(exponent, splat(-1023.0)), splat(_WHOLE + 1023))
    return lanes.multiply_words(bits, splat(float_of(1 << 52)))


@helper
def _whole_part(x: Lanes) -> Lanes:
    return subtract(add(subtract(x, splat(0.5)), splat(_WHOLE)), splat(_WHOLE))


@helper
def _weigh_leaves(batch: _Batch, linear: Floats, rate: float) -> Lanes:
    """Fill in the leaves for up to eight rows; return the loss that was taken out of them."""
    common, columns = splat(0.0), batch.nodes[_NODE * (FIRST_LITERAL + 1) + _SLOPE :]
    for lane in range(WIDTH):  # Until the way down, a literal's slope holds its loss.
        row = linear[min(lane, len(linear) - 1)]
        for variable in range(len(row)):
            columns[np.uint64(2 * _NODE * variable + lane)] = row[variable]
    for leaf in range(len(batch.log_prior)):
        literal, log_weight = leaf - FIRST_LITERAL, splat(batch.log_prior[leaf])
        if 0 <= literal < len(batch.losses):
            first = splat(batch.losses[literal & ~1])
            second = add(splat(batch.losses[literal | 1]), _get(batch, leaf | 1, _SLOPE))
            least = lanes.minimum(first, second)
            common = add(common, least) if literal & 1 else common
            excess = subtract(second if literal & 1 else first, least)
            log_weight = lanes.multiply_add(splat(-rate), excess, log_weight)
        power = lanes.maximum(_times(log_weight, splat(1 / _LOG_2)), splat(_ZERO))
        exponent = _whole_part(power)
        _set(batch, leaf, _EXPONENT, exponent)
        _set(batch, leaf, _MANTISSA, lanes.exp(_times(subtract(power, exponent), splat(_LOG_2))))
    return common


@helper
def _term(batch: _Batch, a: int, b: int) -> tuple[Lanes, Lanes]:
    mantissa = _times(_get(batch, a, _MANTISSA), _get(batch, b, _MANTISSA))
    return mantissa, add(_get(batch, a, _EXPONENT), _get(batch, b, _EXPONENT))


@helper
def _sweep_up(batch: _Batch) -> None:
    for index in range(len(batch.gates)):
        gate, node = batch.gates[index], len(batch.log_prior) + index
        mantissa, exponent = _term(batch, gate[0], gate[1])
        if gate[2] != FALSE:
            other, power = _term(batch, gate[2], gate[3])
            top = lanes.maximum(exponent, power)
            mantissa = _times(mantissa, _power_of_two(subtract(exponent, top)))
            mantissa = add(mantissa, _times(other, _power_of_two(subtract(power, top))))
            exponent = top
        if lanes.any_above(mantissa, splat(_LARGE)):
            shift = _whole_part(_times(lanes.log(mantissa), splat(1 / _LOG_2)))
            mantissa = _times(mantissa, _power_of_two(subtract(splat(0.0), shift)))
            exponent = add(exponent, shift)
        _set(batch, node, _MANTISSA, mantissa)
        _set(batch, node, _EXPONENT, exponent)
        _set(batch, node, _SLOPE, splat(0.0))


@helper
def _pass_on(batch: _Batch, node: int, a: int, b: int) -> Lanes:
    """Hand a node's slope to one of its terms; return that term's part of its mantissa."""
    mantissa, exponent = _term(batch, a, b)
    scale = _power_of_two(subtract(exponent, _get(batch, node, _EXPONENT)))
    slope = _times(_get(batch, node, _SLOPE), scale)
    for own, other in ((a, b), (b, a)):
        before = _get(batch, own, _SLOPE)
        _set(batch, own, _SLOPE, lanes.multiply_add(slope, _get(batch, other, _MANTISSA), before))
    return _times(mantissa, scale)


@helper
def _sweep_down(batch: _Batch, n_rows: int, source: Source) -> None:
    """Spread the slopes from the root, and with them a draw for each row."""
    drawn, first, root = batch.drawn, len(batch.log_prior), len(batch.drawn) - 1
    for leaf in range(first):
        _set(batch, leaf, _SLOPE, splat(0.0))
    for node in range(root):
        drawn[node] = 0
    _set(batch, root, _SLOPE, splat(1.0))
    drawn[root] = 2**n_rows - 1
    for node in range(root, first - 1, -1):
        gate, left = batch.gates[np.uint64(node - first)], drawn[np.uint64(node)]
        _pass_on(batch, node, gate[0], gate[1])
        if gate[2] != FALSE:
            _set(batch, node, _SLOPE, _pass_on(batch, node, gate[2], gate[3]))
            waiting, right = left, NONE
            while waiting:
                lane = lowest_bit(waiting)
                whole, part = (
                    batch.nodes[_NODE * node + lane],
                    batch.nodes[_NODE * node + _SLOPE + lane],
                )
                waiting ^= bit(lane)
                right |= bit(lane) * np.uint64(uniform(source) * whole < part)
            left ^= right
            drawn[gate[2]] |= right
            drawn[gate[3]] |= right
        drawn[gate[0]] |= left
        drawn[gate[1]] |= left


@kernel
def _fill(
    batch: _Batch, linear: Floats, rate: float, start: int, stop: int, out: Rounds, source: Source
) -> None:
    """Fill a range of the rows of `out`; ln Z is left out where the weight is too faint."""
    root = len(batch.drawn) - 1
    for first in range(start, stop, WIDTH):
        n_rows = min(WIDTH, stop - first)
        common = _weigh_leaves(batch, linear[first : first + n_rows], rate)
        _sweep_up(batch)
        _sweep_down(batch, n_rows, source)
        _set(batch, root, _SLOPE, common)
        for lane in range(n_rows):
            top, row = batch.nodes[_NODE * root + lane :], first + lane
            if top[_EXPONENT] > _FAR:
                log_root = np.log(top[_MANTISSA]) + _LOG_2 * top[_EXPONENT]
                out.log_partitions[row] = log_root - rate * top[_SLOPE]
            marginals, draw, scale = out.marginals[row], out.draws[row], 1 / top[_MANTISSA]
            for variable in range(len(draw)):
                leaf = FIRST_LITERAL + 2 * variable + 1
                own = batch.nodes[_NODE * leaf + lane :]
                marginals[variable] = min(own[_SLOPE] * own[_MANTISSA] * scale, 1.0)
                draw[variable] = batch.drawn[leaf] >> np.uint64(lane) & ONE
