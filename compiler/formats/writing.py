"""Writing CNF, WCNF and c2d circuits. All three number the variables as the CNF encoding does."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.circuits.circuit import FALSE, FIRST_LITERAL, Circuit
from hedge.compiler.clausal import encode_support
from hedge.compiler.encoding import boolean_literals
from hedge.compiler.formats.dimacs import SCALE
from hedge.compiler.network import Network, Support
from hedge.compiler.soft import SoftClauses
from hedge.compiler.space import Space

_MAX_COST = 2**62  # MaxSAT solvers add weights up in 64 bits.


def cnf_text(support: Support, meter: Meter) -> str:
    """Return DIMACS CNF with a model for each assignment; the prior is its literals' weights."""
    cnf, weights = encode_support(support, meter).cnf(), _weights(support.space)
    header = ["c t wmc"] * bool(weights) + [f"p cnf {cnf.n_variables} {cnf.n_clauses}"]
    return _text(header, _names(support.space), weights, map(_clause, cnf.clauses()))


def wcnf_text(network: Network, meter: Meter, *, header: bool = True) -> str:
    """Return WCNF whose cost is the loss; without a `header`, in the form of 2022.

    Weights are whole, so a comment may give a scale and a constant. If their total would not
    fit in 62 bits, they are rounded to fit.
    """
    encoder, soft, scale, offset = SoftClauses.of(network, meter)
    factor = Fraction(scale)
    if (total := sum(weight for _, weight in soft)) > _MAX_COST:
        factor = Fraction(2) ** math.floor(math.log2(_MAX_COST * scale) - math.log2(total))
        soft = [(clause, max(1, round(weight * factor / scale))) for clause, weight in soft]
    cnf, top = encoder.cnf(), 1 + sum(weight for _, weight in soft)
    first = [SCALE.format(repr(float(factor)), repr(float(offset)))] * (factor != 1 or offset != 0)
    hard = list(cnf.clauses())
    if header:
        first.append(f"p wcnf {cnf.n_variables} {len(hard) + len(soft)} {top}")
    else:  # Only a clause can tell readers that the last variable exists.
        hard.append([cnf.n_variables, -cnf.n_variables])
    return _text(
        first,
        _names(network.space),
        _weights(network.space),
        (f"{top if header else 'h'} {_clause(clause)}" for clause in hard),
        (f"{weight} {_clause(clause)}" for clause, weight in soft),
    )


def c2d_text(circuit: Circuit) -> str:
    """Return a circuit's assignments as a smooth d-DNNF. The format has no place for weights."""
    space, values = circuit.space, boolean_literals(circuit.space)
    if circuit.gates[-1, 0] == FALSE:
        return _text([f"nnf 1 0 {values[-1]}", "O 0 0"])
    used = np.intersect1d(circuit.gates, FIRST_LITERAL + np.arange(len(values))).tolist()
    said = {leaf: _value_literals(space, values, leaf - FIRST_LITERAL) for leaf in used}
    literals = {n: i for i, n in enumerate(dict.fromkeys(chain.from_iterable(said.values())))}
    lines, n_edges = [f"L {number}" for number in literals], 0

    def join(start: str, children: tuple[int, ...]) -> tuple[int, ...]:
        nonlocal n_edges
        if len(children) == 1:
            return children
        n_edges += len(children)
        lines.append(" ".join(map(str, [start, len(children), *children])))
        return (len(lines) - 1,)

    written: list[tuple[int, ...]] = [()] * circuit.n_leaves  # Each node's line, if it has one.
    for leaf, numbers in said.items():
        written[leaf] = join("A", tuple(literals[number] for number in numbers))
    for a, b, c, d in zip(*circuit.gates.T.tolist(), strict=True):
        term = join("A", written[a] + written[b])
        written.append(join("O 0", term + join("A", written[c] + written[d])) if c else term)
    return _text([f"nnf {len(lines)} {n_edges} {values[-1]}"], lines)


def _value_literals(space: Space, values: np.ndarray, literal: int) -> list[int]:
    """Return what a value says of each Boolean variable that encodes its variable."""
    own = int(values[literal])
    others = values[space.span(space.owner[literal])].tolist()
    return list(dict.fromkeys(own if other == own else -other for other in others))


def _text(*parts: Iterable[str]) -> str:
    return "\n".join(chain(*parts)) + "\n"


def _clause(literals: list[int]) -> str:
    return " ".join(map(str, [*dict.fromkeys(literals), 0]))


def _names(space: Space) -> Iterator[str]:
    """Yield a comment for each Boolean variable, with its name as one word."""
    numbers = iter(boolean_literals(space).tolist())
    for variable in space.variables:
        plain = tuple(variable.domain) == (0, 1)
        for value, number in zip(variable.domain, numbers, strict=False):
            if number > 0:
                name = variable.name if plain else f"{variable.name}={value}"
                yield f"c {number} {'_'.join(name.split())}"


def _weights(space: Space) -> list[str]:
    if not space.log_prior.any():
        return []
    values = boolean_literals(space).tolist()
    priors = [
        w
        for v in space.variables
        for w in (v.prior if v.prior is not None else [1] * len(v.domain))
    ]
    weights = dict.fromkeys([-number for number in values], 1) | dict(
        zip(values, priors, strict=True)
    )
    return [f"c p weight {number} {float(weight)!r} 0" for number, weight in weights.items()]
