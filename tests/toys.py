"""Small classes, written with public names only, whose losses are stated directly."""

from itertools import product

import numpy as np

from hedge import Hedge
from hedge.classes import Constraint, HypothesisClass, Variable, forbid, unless, when
from hedge.testing import BruteForce


class TwoTerms(HypothesisClass):
    """A disjunction of two monotone monomials."""

    def __init__(self, d):
        self.d = d
        self.variables = [Variable(f"t{t}x{i}") for t in range(2) for i in range(d)]

    def constraints(self, x, y):
        cubes = [{f"t{t}x{i}": False for i in range(self.d) if not x[i]} for t in range(2)]
        return [unless(*cubes) if y else when(*cubes)]

    def loss(self, h, x, y):
        terms = h[: self.d], h[self.d :]
        return float(any(all(b for used, b in zip(t, x, strict=True) if used) for t in terms) != y)

    def random_instance(self, rng):
        x = rng.integers(2, size=self.d).tolist()
        return x, bool((x[0] and x[1]) or x[-1]) != (rng.random() < 0.1)


class WeightedClauses(HypothesisClass):
    """Truth assignments; an instance is a clause and what it costs to falsify it."""

    def __init__(self, n):
        self.variables = [Variable(f"v{i}") for i in range(n)]

    def constraints(self, clause, weight):
        return [when({f"v{i}": not sign for i, sign in clause.items()}, weight=weight)]

    def loss(self, h, clause, weight):
        return weight * (not any(h[i] == sign for i, sign in clause.items()))

    def random_instance(self, rng):
        chosen = rng.choice(len(self.variables), rng.integers(1, 4), replace=False)
        return {int(i): bool(rng.integers(2)) for i in chosen}, rng.exponential()


class RandomNetwork(HypothesisClass):
    """Random domains, priors, lengths, limit and hard constraints; an instance is constraints."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.variables = [
            Variable(
                f"v{i}",
                tuple("abcd"[:size]),
                rng.uniform(0.2, 2, size).tolist() if rng.random() < 0.5 else None,
                rng.integers(3, size=size).tolist() if rng.random() < 0.3 else None,
            )
            for i, size in enumerate(rng.integers(1, 5, rng.integers(1, 7)))
        ]
        everything = list(product(*(v.domain for v in self.variables)))
        kept = everything[rng.integers(len(everything))]
        self.max_length = self.length(kept) + int(rng.integers(2)) if rng.random() < 0.4 else None
        hard = [forbid(self.cube(rng)) for _ in range(rng.integers(3))]
        self.hard = [c for c in hard if not self.pays(kept, c)]
        self.listed = [
            h
            for h in everything
            if (self.max_length is None or self.length(h) <= self.max_length)
            and not any(self.pays(h, c) for c in self.hard)
        ]

    def length(self, h):
        lengths = [v.lengths or [0, 1, 1, 1] for v in self.variables]
        return sum(own["abcd".index(value)] for own, value in zip(lengths, h, strict=True))

    def cube(self, rng):
        keep = rng.choice([0, 1], p=[0.4, 0.6])
        return {
            v.name: [x for i, x in enumerate(v.domain) if rng.random() < 0.6 or (keep and i == 0)]
            for v in self.variables
            if rng.random() < 0.5
        }

    @staticmethod
    def pays(h, constraint):
        for cube, pays in constraint.cases:
            if all(h[int(name[1:])] in values for name, values in cube.items()):
                return pays
        return constraint.default

    def constraints(self, constraints):
        return constraints

    def loss(self, h, constraints):
        return sum(c.weight * self.pays(h, c) for c in constraints)

    def random_instance(self, rng):
        def one():
            cases = [
                (self.cube(rng), rng.random() < 0.5) for _ in range(rng.choice([0, 1, 1, 1, 2, 3]))
            ]
            return Constraint(
                tuple(cases), rng.random() < 0.5, rng.choice([1, 1, 0.5, rng.normal()])
            )

        return ([one() for _ in range(rng.integers(3))],)


def everything(cls):
    """Every hypothesis of a class with no hard constraints, from its variables alone."""
    for places in product(*(range(len(v.domain)) for v in cls.variables)):
        pairs = list(zip(cls.variables, places, strict=True))
        length = sum(v.lengths[i] if v.lengths else i > 0 for v, i in pairs)
        if cls.max_length is None or length <= cls.max_length:
            yield cls.decode([v.domain[i] for v, i in pairs])


def check_losses_in_play(cls, X, y, engine):
    """The mistakes must be as many as exact draws make, on the easy rows and on the hard ones."""
    trace, truth = Hedge(cls, seed=1, engine=engine).play(X, y), BruteForce(cls, everything(cls))
    table = np.array([h.predict(X) != y for h in truth.hypotheses]).T
    chances = []
    for losses, rate in zip(table, trace.rates, strict=True):
        chances.append(truth.weigh(rate)[0] @ losses)
        truth.total += losses
    chances = np.array(chances)
    for part in (chances < 0.5, chances >= 0.5):
        surplus = (trace.losses - chances)[part].sum()
        assert abs(surplus) < 4.5 * np.sqrt((chances * (1 - chances))[part].sum())
