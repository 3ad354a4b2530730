"""From losses to a circuit's values in plain doubles, in one call: small circuits feel each."""

import numpy as np

from hedge.compiler import lanes
from hedge.compiler.circuits.passes import sweep_up
from hedge.compiler.circuits.semirings import Plain
from hedge.compiler.jit import Flags, Floats, Indices, Ints, helper, kernel, total_of

# Each variable's weights sum to 1, so no node and no derivative exceeds 1. A node that underflows
# is then worth under 1e-308 to the root, and plain doubles are exact while the root is far above.
_LEAST_ROOT = 1e-250
_STRETCH, _LOOK = 2**15, 2**9  # After each stretch of gates, the last few are looked at.


@helper
def _normalise(start: Ints, log_leaves: Floats, values: Floats) -> float:
    """Fill in the leaves, each variable's summing to 1; return the log of what was divided out."""
    whole = len(log_leaves) // lanes.WIDTH * lanes.WIDTH
    for leaf in range(0, whole, lanes.WIDTH):
        lanes.store(values, leaf, lanes.exp(lanes.load(log_leaves, leaf)))
    for leaf in range(whole, len(log_leaves)):
        values[leaf] = np.exp(log_leaves[leaf])
    log_scale, scale, weights = 0.0, 1.0, values[2:]
    for variable in range(len(start) - 1):
        first, last, total = np.uint32(start[variable]), np.uint32(start[variable + 1]), 0.0
        for literal in range(first, last):
            total += weights[literal]
        if total < 1e-150:
            return -np.inf
        for literal in range(first, last):
            weights[literal] /= total
        scale *= total
        if not 1e-100 < scale < 1e100:
            log_scale, scale = log_scale + np.log(scale), 1.0
    return float(log_scale + np.log(scale))


@kernel
def evaluate(gates: Indices, start: Ints, log_leaves: Floats, values: Floats) -> float:
    """Fill in every node's value; return the root's log, or -inf if doubles may not be exact."""
    log_scale = _normalise(start, log_leaves, values)
    for done in range(0, len(gates), _STRETCH):
        end = len(log_leaves) + done
        if log_scale == -np.inf or (done and total_of(values[end - _LOOK : end]) < _LEAST_ROOT):
            return -np.inf  # The root is likely to be faint too, so the rest would be wasted.
        sweep_up(Plain(0), gates[done : done + _STRETCH], values[: end + _STRETCH])
    return float(log_scale + np.log(values[-1])) if values[-1] > _LEAST_ROOT else -np.inf


@kernel
def weigh(
    gates: Indices,
    costs: Floats,
    start: Ints,
    allowed: Flags,
    log_prior: Floats,
    losses: Floats,
    rate: float,
    log_leaves: Floats,
    values: Floats,
) -> tuple[float, float]:
    """Fill in `log_leaves` and evaluate; also return the loss that was taken out of the leaves.

    Each variable's least loss is taken out, so that differences keep their precision.
    """
    log_leaves[0], log_leaves[1], logs, common = -np.inf, 0.0, log_leaves[2:], 0.0
    for variable in range(len(start) - 1):
        first, last, least = np.uint32(start[variable]), np.uint32(start[variable + 1]), np.inf
        for literal in range(first, last):
            least = min(least, losses[literal] if allowed[literal] else np.inf)
        least = least if least < np.inf else 0.0
        for literal in range(first, last):
            log_weight = log_prior[literal] - rate * (losses[literal] - least)
            logs[literal] = log_weight if allowed[literal] else -np.inf
        common += least
    for cost in range(len(costs)):
        logs[len(losses) + cost] = -rate * costs[cost]
    return evaluate(gates, start, log_leaves, values), common
