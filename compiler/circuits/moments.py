"""How often two-valued variables take their second values together."""

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.circuits.circuit import FIRST_LITERAL
from hedge.compiler.circuits.weighted import WeightedCircuit
from hedge.compiler.distribution import Distribution
from hedge.compiler.jit import Floats, Indices, helper, kernel

_CELLS = 2**19  # Nodes times variables in one pair of passes: about what a cache holds.


def co_occurrences(distribution: Distribution, meter: Meter) -> Floats:
    """Return E[x x^T], for variables that are all 0 or 1."""
    n = len(distribution.space.variables)
    meter.reserve(8 * n * n, "matrix of co-occurrences")
    if isinstance(distribution, WeightedCircuit):
        return _by_passes(distribution, meter)
    chances, together = distribution.marginals()[1::2], np.zeros((n, n))
    for variable in np.flatnonzero(chances).tolist():
        meter.check_time()
        chosen = distribution.given(1 << 2 * variable)
        if chosen.log_mass() > -np.inf:
            together[variable] = chances[variable] * chosen.marginals()[1::2]
    return together


def _by_passes(weighted: WeightedCircuit, meter: Meter) -> Floats:
    """Return the matrix a few columns at a time, each from one pass up and one down."""
    gates, chances = weighted.circuit.gates, weighted.marginals()[1::2]
    n_nodes = weighted.circuit.n_leaves + len(gates)
    width = min(len(chances), max(4, _CELLS // n_nodes))
    meter.reserve(16 * width * n_nodes, "pass for co-occurrences")
    shares, together = weighted.shares(), np.diag(chances)
    leaves = FIRST_LITERAL + 1 + 2 * np.arange(len(chances))
    below, above = np.empty((2, n_nodes, width))
    for start in range(0, len(chances), width):
        meter.check_time()
        columns = leaves[start : start + width]
        below[: weighted.circuit.n_leaves], above[:] = 0.0, 0.0
        below[columns, np.arange(len(columns))] = 1.0
        _sweep_means(gates, shares, below, above, np.zeros(n_nodes))
        together[:, start : start + width] += above[leaves, : len(columns)]
    return together


@kernel
def _sweep_means(
    gates: Indices, shares: Floats, below: Floats, above: Floats, flow: Floats
) -> None:
    """Fill in, for each node, the mean of the variables below it given that it is used.

    Then add up in `above` the mean of the other variables, times the probability that it is used.
    """
    first = len(below) - len(gates)
    for gate in range(len(gates)):
        a, b = below[gates[gate, 0]], below[gates[gate, 1]]
        c, d = below[gates[gate, 2]], below[gates[gate, 3]]
        left, right, out = shares[gate, 0], shares[gate, 1], below[first + gate]
        for i in range(len(out)):
            out[i] = left * (a[i] + b[i]) + right * (c[i] + d[i])
    flow[len(flow) - 1] = 1.0
    for gate in range(len(gates) - 1, -1, -1):
        for operand in range(4):
            share, child = shares[gate, operand >> 1], gates[gate, operand]
            used = share * flow[first + gate]
            if used > 1e-150:
                flow[child] += used
                sibling = below[gates[gate, operand ^ 1]]
                _add_both(above[child], share, above[first + gate], used, sibling)


@helper
def _add_both(out: Floats, a: float, x: Floats, b: float, y: Floats) -> None:
    for i in range(len(out)):
        out[i] += a * x[i] + b * y[i]
