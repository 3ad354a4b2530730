"""The same distribution, from a basis of the constraints."""

from fractions import Fraction

import numpy as np

from hedge.compiler.budget import Budget, Meter
from hedge.compiler.constraints import Constraint
from hedge.compiler.distribution import Distribution
from hedge.compiler.jit import Indices, Source
from hedge.compiler.network import Network
from hedge.compiler.solver import Solver
from hedge.learner import Hedge
from hedge.queries import Queries
from hedge.research.inputs import checked_learner
from hedge.research.listing import by_condition, whole
from hedge.research.span import CONSTANT, Span, span_of


class Compressed(Queries):
    """A learner's distribution at one moment, over a basis; it answers the learner's queries.

    Attributes
    ----------
    rate
        The learner's.
    rounding
        The most by which a hypothesis's loss moved when the exact weights became doubles.
    minimal
        Whether the constraints are proved to be independent. If the class is too large to tell,
        equal and opposite conditions are merged and all the rest are kept.
    """

    def __init__(self, learner: Hedge, network: Network, rounding: float, minimal: bool) -> None:
        self.cls, self.rate, self._network = learner.cls, learner.rate, network
        self.rounding, self.minimal = rounding, minimal
        self._solver, self._rng = Solver(network, "auto", learner.budget), learner._rng.spawn(1)[0]

    @property
    def network(self) -> Network:
        """The new network."""
        return self._network

    @property
    def budget(self) -> Budget:
        """The learner's."""
        return self._solver.budget

    @property
    def constant(self) -> float:
        """What every hypothesis pays besides the constraints. Losses and ln Z include it."""
        return self._network.offset

    def _distribution(self, cube: int) -> Distribution:
        return self._solver.distribution(self._network, self.rate, Meter(self.budget), cube)

    def _draw(self, out: Indices, cube: int) -> None:
        self._solver.fill(self._network, self.rate, out, Source.of(self._rng), cube)

    def __repr__(self) -> str:
        return f"<Compressed network of {len(self._network.constraints):,} constraints>"


def compress(learner: Hedge) -> Compressed:
    """Return the learner's distribution as a network whose conditions are linearly independent.

    They are some of the learner's own, reweighted in exact arithmetic; one whose weight comes out
    negative is complemented. So there are at most as many as the rank of the conditions, which is
    the loss rank where a round adds one constraint.

    Examples
    --------
    >>> from hedge.classes import Monomials
    >>> from hedge.research import fed, random_stream
    >>> cls = Monomials(8, monotone=True, max_literals=1)
    >>> compress(fed(cls, random_stream(cls, 1000)))
    <Compressed network of 8 constraints>
    """
    network, meter = checked_learner(learner).network, Meter(learner.budget)
    weights, constant = by_condition(network.constraints)
    span = span_of(network.support, list(weights), meter)
    basis = _simple_basis(span)
    independent = len(basis) == len(weights)
    if span.complete and not independent:
        multiples, unit = whole(weights.values())
        total, conditions = dict(enumerate(multiples, 1)), list(weights)
        shift, *found = span.coordinates([CONSTANT, *({i: 1} for i in basis)], total)
        weights = {conditions[i - 1]: w * unit for i, w in zip(basis, found, strict=True) if w}
        constant += shift * unit
    smaller, rounding = _rebuilt(network, weights, constant + Fraction(network.offset))
    return Compressed(learner, smaller, rounding, span.complete or independent)


def _simple_basis(span: Span) -> list[int]:
    """Return a basis of columns, nearly constant ones first: their weights stay small."""
    paying = np.bitwise_count(span.bits[1:]).sum(axis=1, dtype=np.int64)
    order = 1 + np.argsort(np.minimum(paying, len(span.assignments) - paying), kind="stable")
    return sorted(order[span.basis([{column: 1} for column in order.tolist()])].tolist())


def _rebuilt(
    old: Network, weights: dict[Constraint, Fraction], constant: Fraction
) -> tuple[Network, float]:
    """Return a network of these weights, and the sum of their rounding errors."""
    linear = None if old.linear is None else np.zeros_like(old.linear)
    items = [] if linear is None else old.unary(np.ones_like(linear))
    places, constraints = {condition: place for place, condition in enumerate(items)}, []
    for condition, weight in weights.items():
        if linear is not None and condition in places:
            linear[places[condition]] = weight
        elif weight > 0:
            constraints.append(condition._replace(weight=float(weight)))
        else:
            constraints.append(condition.opposite(float(-weight)))
            constant += weight
    rounding = sum(abs(Fraction(float(w)) - w) for w in (constant, *weights.values()))
    network = Network.of(old.support, constraints)._replace(offset=float(constant), linear=linear)
    return network, float(rounding)
