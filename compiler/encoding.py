"""Networks as CNF.

A variable with two values is one Boolean variable, and any other has one for each value. Every
further variable is fully defined by those, so each assignment is exactly one model.
"""

from array import array
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.circuits.circuit import FALSE, FIRST_LITERAL, TRUE, Circuit
from hedge.compiler.cnf import Cnf, any_of
from hedge.compiler.constraints import Constraint
from hedge.compiler.cubes import restrictions
from hedge.compiler.jit import Floats, Ints
from hedge.compiler.space import Cube, Space

Term = list[int]  # Literals that all hold.
_MAX_PAIRWISE = 30
_GATE_BYTES = 1000


def boolean_literals(space: Space) -> Ints:
    """Return the DIMACS literal that stands for each literal of `space`."""
    negative = np.zeros(space.n_literals, np.bool_)
    negative[space.start[:-1][space.sizes == 2]] = True
    numbers = np.cumsum(~negative)
    return np.where(negative, -1 - numbers, numbers)


class Losses(NamedTuple):
    """A loss as a constant, an amount for each literal of a space, and weights on terms."""

    offset: float
    unary: Floats
    terms: list[tuple[Term, float]]


class Encoder:
    """Collects the clauses for constraints on a space, after `start` or those of its domains."""

    def __init__(self, space: Space, meter: Meter, start: Cnf | None = None) -> None:
        self.space, self.meter, self.values = space, meter, boolean_literals(space)
        self.n_variables = int(self.values[-1])
        self._literals, self._defined = array("q"), dict[tuple[int, ...], int]()
        if start is None:
            for variable in np.flatnonzero(space.sizes != 2).tolist():
                self._exactly_one(self.values[space.span(variable)].tolist())
        else:
            self.n_variables = start.n_variables
            self._literals.frombytes(start.literals.tobytes())
        for closed in self.values[~space.allowed].tolist():
            self.add([-closed])

    def cnf(self) -> Cnf:
        """Return the clauses so far."""
        return Cnf(self.n_variables, np.array(self._literals, np.int64))

    def add(self, clause: Iterable[int]) -> None:
        """Add a clause."""
        self._literals.extend([*clause, 0])

    def conjunction(self, term: Term) -> int:
        """Return a literal that holds exactly where all of `term` does."""
        key = tuple(sorted(set(term)))
        if len(key) == 1:
            return key[0]
        if key not in self._defined:
            self._defined[key] = name = self._fresh()
            self._define_any(-name, [-literal for literal in key])
        return self._defined[key]

    def forbid(self, constraint: Constraint) -> None:
        """Rule out what would pay `constraint`."""
        for term in self._paying_terms(constraint):
            self.add(-literal for literal in term)

    def require(self, circuit: Circuit) -> None:
        """Allow only a circuit's assignments. A node's variable says that the model uses it."""
        self.meter.reserve(_GATE_BYTES * len(circuit.gates), "CNF")
        names = [self._fresh() for _ in circuit.gates]
        users: list[Term] = [[] for _ in range(circuit.n_leaves + len(names))]
        for name, (a, b, c, d) in zip(names, circuit.gates.tolist(), strict=True):
            self.meter.check_time()
            left = name
            if c != FALSE:
                left, right = self._fresh(), self._fresh()
                self._define_any(name, [left, right])
                self.add([-left, -right])
                users[c].append(right)
                users[d].append(right)
            users[a].append(left)
            users[b].append(left)
        self.add([names[-1]])
        for name in users[FALSE]:
            self.add([-name])
        users = (
            users[FIRST_LITERAL : FIRST_LITERAL + len(self.values)] + users[circuit.n_leaves : -1]
        )
        for name, own in zip(self.values.tolist() + names[:-1], users, strict=True):
            self._define_any(name, own)

    def losses(self, constraints: Sequence[Constraint], linear: Floats | None) -> Losses:
        """Return the loss under `constraints`, plus `linear` on each variable's second value."""
        space, offset, terms = self.space, 0.0, []
        unary = np.zeros(space.n_literals)
        places = {literal: place for place, literal in enumerate(self.values.tolist())}
        if linear is not None:
            unary[space.start[:-1] + 1] = linear
        for constraint in constraints:
            paying = self._paying_terms(constraint)
            if len(paying) > 1:
                paying = [[-self.conjunction([-self.conjunction(term) for term in paying])]]
            for term in paying:
                if not term:
                    offset += constraint.weight
                elif len(term) == 1 and term[0] in places:
                    unary[places[term[0]]] += constraint.weight
                else:
                    terms.append((term, constraint.weight))
        return Losses(offset, unary, terms)

    def leaves(self) -> Ints:
        """Return, for each Boolean variable and value, its leaf in a circuit over the space."""
        leaves = np.full((self.n_variables, 2), TRUE)
        nodes = FIRST_LITERAL + np.arange(len(self.values))
        leaves[np.abs(self.values) - 1, (self.values > 0).astype(int)] = nodes
        return leaves

    def _fresh(self) -> int:
        self.n_variables += 1
        return self.n_variables

    def _define_any(self, name: int, literals: Term) -> None:
        for clause in any_of(name, literals):
            self.add(clause)

    def _exactly_one(self, literals: Term) -> None:
        while len(literals) > _MAX_PAIRWISE:
            groups = [literals[i : i + 4] for i in range(0, len(literals), 4)]
            for group in groups:
                self._at_most_one(group)
            literals = [-self.conjunction([-literal for literal in group]) for group in groups]
        self._at_most_one(literals)
        self.add(literals)

    def _at_most_one(self, literals: Term) -> None:
        for one, other in combinations(literals, 2):
            self.add([-one, -other])

    def _term(self, cube: Cube) -> Term:
        """Return the literals that together say `cube`."""
        term: Term = []
        for variable, values in restrictions(self.space, cube).items():
            own = self.values[self.space.span(variable)].tolist()
            kept = {own[value] for value in values}
            term += kept if len(kept) == 1 else [-literal for literal in own if literal not in kept]
        return term

    def _paying_terms(self, constraint: Constraint) -> list[Term]:
        """Return terms of which one holds exactly where `constraint` is paid."""
        self.meter.check_time()
        self.meter.reserve(8 * len(self._literals), "CNF")
        terms, not_spared = [], list[int]()
        for cube, pays in constraint.cases:
            if pays:
                terms.append(not_spared + self._term(cube))
            else:
                not_spared.append(-self.conjunction(self._term(cube)))
        terms += [not_spared] * constraint.default
        return [list(dict.fromkeys(term)) for term in terms]
