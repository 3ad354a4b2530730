"""Classes of rules under zero-one loss: what they share, and monomials and clauses."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hedge.classes.base import HypothesisClass, Round, Stream
from hedge.classes.cells import as_label, as_labels, columns_of
from hedge.classes.features import Codes, Feature, Features, FeatureSpec
from hedge.classes.rule import Rule, Terms, Test
from hedge.compiler.constraints import Constraint
from hedge.compiler.jit import NONE, Indices, Words, kernel
from hedge.compiler.ledger import Ledger
from hedge.compiler.logic import Atoms
from hedge.compiler.space import MAX_LITERALS, Cube, Variable, whole_number


class RuleClass(HypothesisClass):
    """Rules over features. An instance is a row and its label, and a mistake costs 1."""

    loss_range = 1.0
    inside: bool
    """What a rule says of a row when it lies in one of the row's cubes."""

    def __init__(self, features: FeatureSpec, prior: str) -> None:
        if prior not in ("uniform", "short"):
            raise ValueError(f"prior is {prior!r}; pass 'uniform' or 'short'.")
        self.features, self.prior = Features.of(features), prior

    @abstractmethod
    def _cubes(self, codes: Codes) -> Words:
        """Return the masks of each row's cubes: shape (rows, cubes, words)."""

    @abstractmethod
    def _terms(self, indices: tuple[int, ...]) -> Terms:
        """Return the terms of the rule with these values."""

    def constraints(self, x: Any, y: Any) -> list[Constraint]:
        pays = as_label(y) != self.inside
        masks = self._cubes(self.features.row(x)[None])[0]
        cases = [(int.from_bytes(masks[i].tobytes(), "little"), pays) for i in range(len(masks))]
        return [Constraint(tuple(cases), not pays)]

    @cached_property
    def _own_loss(self) -> bool:
        """Whether a subclass has its own `constraints`, which the short ways would pass over."""
        return type(self).constraints is not RuleClass.constraints

    def round(self, instance: Sequence[Any], weight: float) -> Round:
        if weight != 1.0 or self._own_loss:
            return super().round(instance, weight)
        return Round(self.constraints(*instance), 0.0, 1.0)  # They need no normalising.

    def stream(self, X: Any, y: Any) -> Stream:
        if self._own_loss:
            names, columns = columns_of(X)
            rows = zip(*columns, strict=True)
            named = [dict(zip(names, row, strict=True)) if names else row for row in rows]
            return super().stream(named, y)
        codes, pays = self.features.rows(X), as_labels(y) != self.inside
        if len(codes) != len(pays):
            raise ValueError(f"There are {len(codes)} rows but {len(pays)} labels.")
        masks, stops, ones = self._cubes(codes), np.arange(len(pays) + 1), np.ones(len(pays))
        n_cubes, cubes = masks.shape[1], masks.reshape(-1, self.space.n_words)
        ledger = Ledger(n_cubes * stops, ~pays, ones, pays.repeat(n_cubes), cubes)
        return Stream(ledger, stops, np.zeros(len(pays)), ones)

    def loss(self, hypothesis: Rule, x: Any, y: Any) -> float:
        return float(hypothesis(x) != as_label(y))

    def random_instance(self, rng: np.random.Generator) -> tuple[tuple[Any, ...], bool]:
        choices = [(*f.cuts, f.cuts[-1] + 1) if f.cuts else f.values for f in self.features]
        return tuple(cells[rng.integers(len(cells))] for cells in choices), bool(rng.integers(2))

    def hypothesis(self, assignment: Indices) -> Rule:
        return Rule(self.features, tuple(assignment.tolist()), self._terms)

    def decode(self, values: Sequence[Hashable]) -> Rule:
        if len(values) != len(self.variables):
            raise ValueError(f"There are {len(values)} values for {len(self.variables)} variables.")
        return self.rule(dict(zip(self.space.index, values, strict=True)))

    def encode(self, hypothesis: Rule) -> tuple[Hashable, ...]:
        own = isinstance(hypothesis, Rule) and len(hypothesis.indices) == len(self.variables)
        pairs = list(zip(self._domains, hypothesis.indices, strict=True)) if own else []
        own = own and all(index < len(domain) for domain, index in pairs)
        if not own or hypothesis != self.hypothesis(np.array(hypothesis.indices)):
            raise ValueError(f"{hypothesis!r} is not a rule of this class; `rule` makes one.")
        return tuple(domain[index] for domain, index in pairs)

    def rule(self, values: Mapping[str, Hashable]) -> Rule:
        """Return the rule with these values of some variables, and the others absent."""
        assignment = np.zeros(len(self.variables), np.uint32)
        for name, value in values.items():
            variable = self.space.find(name)
            assignment[variable] = self.space.value_index(variable, value)
        return self.hypothesis(assignment)

    def _shorter(self, option: str, memory: float) -> str:
        """Return advice to use a limit on length under which the class can be listed whole."""
        lengths = np.maximum.reduceat(self.space.length, self.space.start[:-1])
        longest = min(int(lengths.sum()), self.max_length or MAX_LITERALS)
        n_choices, length = self.space.n_literals - len(self.variables), 1
        while length + 1 < longest and math.comb(n_choices, length + 1) <= min(3e7, memory / 64):
            length += 1
        return f"use {option}={length}" if length < longest else "use fewer features"

    def _odds(self, n_choices: int) -> float:
        """Return the prior weight of one of `n_choices` things that a rule may add."""
        return min(0.5, 2 / n_choices) if self.prior == "short" else 1.0


def list_tests(features: Features, monotone: bool, *, outside: bool = False) -> list[list[Test]]:
    """Return each feature's tests; those with two bounds pass between them, or `outside`."""
    n_tests = sum(
        f.arity * (f.arity + 1) // 2 if f.cuts and not monotone else f.arity for f in features
    )
    if n_tests > MAX_LITERALS:
        raise ValueError(
            f"The features have {n_tests:,} tests; at most {MAX_LITERALS:,} are supported."
        )
    return [_tests(index, feature, monotone, outside) for index, feature in enumerate(features)]


def _tests(index: int, feature: Feature, monotone: bool, outside: bool) -> list[Test]:
    last = feature.arity - 1
    if not feature.cuts:
        return [Test(index, code, code) for code in range(monotone and last == 1, last + 1)]
    tests = [Test(index, low, last) for low in range(1, last + 1)]
    if not monotone:
        tests += [Test(index, 0, high) for high in range(last)]
        tests += [Test(index, a, b, outside) for a in range(1, last) for b in range(a, last)]
    return tests


def choice_of(name: str, tests: list[Test], features: Features, odds: float) -> Variable:
    """Return the variable that picks at most one of `tests`; it is Boolean if there is one."""
    domain = (False, True) if len(tests) == 1 else (None, *(t.value(features) for t in tests))
    lengths = [0, *(test.length(features) for test in tests)]
    return Variable(name, domain, [odds**length for length in lengths], lengths)


class TestTable:
    """Marks, for rows of codes, the literals whose test fails or else those whose test passes."""

    def __init__(self, tests: Sequence[Test | None], features: Features, *, failing: bool) -> None:
        # A row's mask is the union of one stretch of words for each feature, chosen by its code.
        places: list[list[int]] = [[] for _ in features]
        for literal, test in enumerate(tests):
            if test is not None:
                places[test.feature].append(literal)
        self.n_words = -(-len(tests) // 64)
        layout, stretches, size = [], [], 0
        for feature, literals in zip(features, places, strict=True):
            first, last = literals[0] // 64, literals[-1] // 64
            flags = np.zeros((feature.arity + 1, 64 * (last + 1 - first)), np.bool_)
            for literal in literals:
                passes = tests[literal].passes(np.arange(-1, feature.arity))  # type: ignore[union-attr]
                flags[:, literal - 64 * first] = passes != failing
            stretches.append(np.packbits(flags, bitorder="little").view(np.uint64))
            layout.append((size, first, last + 1 - first))
            size += len(stretches[-1])
        self._layout, self._stretches = np.array(layout, np.uint32), np.concatenate(stretches)

    def masks(self, codes: Codes) -> Words:
        """Return the mask of each row."""
        out = np.empty((len(codes), self.n_words), np.uint64)
        _unite(self._layout, self._stretches, codes, out)
        return out


@kernel
def _unite(layout: Indices, stretches: Words, codes: Codes, out: Words) -> None:
    for row in range(len(codes)):
        for word in range(out.shape[1]):
            out[row, word] = NONE
        for feature in range(len(layout)):
            first, width = layout[feature, 1], layout[feature, 2]
            start = layout[feature, 0] + (codes[row, feature] + 1) * width
            for word in range(width):
                out[row, np.uint64(first + word)] |= stretches[np.uint64(start + word)]


class _OneConnective(RuleClass):
    """Rules that join tests with one connective: each variable picks at most one test."""

    def __init__(
        self,
        features: FeatureSpec,
        monotone: bool = False,
        max_literals: int | None = None,
        prior: str = "uniform",
    ) -> None:
        super().__init__(features, prior)
        self.monotone = bool(monotone)
        if max_literals is not None:
            self.max_length = whole_number("max_literals", max_literals)
        self._groups = self._grouped(list_tests(self.features, monotone, outside=not self.inside))
        singles = sum(
            test.length(self.features) == 1 for _, tests in self._groups for test in tests
        )
        odds = self._odds(singles)
        self.variables = [
            choice_of(name, tests, self.features, odds) for name, tests in self._groups
        ]
        self._table = TestTable(
            [test for _, tests in self._groups for test in (None, *tests)],
            self.features,
            failing=self.inside,
        )
        _ = self.space  # Refuse what is too large now.

    def _grouped(self, tests: list[list[Test]]) -> list[tuple[str, list[Test]]]:
        """Return each variable's name and tests."""
        return list(zip(self.features.names, tests, strict=True))

    def _chosen(self, indices: tuple[int, ...]) -> tuple[Test, ...]:
        return tuple([self._groups[v][1][index - 1] for v, index in enumerate(indices) if index])

    def _cubes(self, codes: Codes) -> Words:
        return self._table.masks(codes)[:, None]

    @cached_property
    def atoms(self) -> Atoms:
        """A feature's name holds if the rule tests it, and a test's words if it has that test."""
        atoms: dict[str, list[Cube]] = {name: [] for name in self.features.names}
        for variable, (_, tests) in zip(self.variables, self._groups, strict=True):
            atoms[self.features.names[tests[0].feature]].append(
                {variable.name: list(variable.domain[1:])}
            )
            for test, value in zip(tests, variable.domain[1:], strict=True):
                if (
                    not self.features[test.feature].declared
                    or self.features[test.feature].arity > 2
                ):
                    atoms[test.words(self.features)] = [{variable.name: value}]
        return atoms

    def advice(self, memory: float) -> str:
        return self._shorter("max_literals", memory)

    def __repr__(self) -> str:
        options = f"monotone={self.monotone}, max_literals={self.max_length}, prior={self.prior!r}"
        return f"{type(self).__name__}({len(self.features)} features, {options})"


class Monomials(_OneConnective):
    """Conjunctions with at most one test a feature; a numeric one may have both bounds.

    Parameters
    ----------
    features
        A number of Boolean features, a list of arities, or `Features.infer(table)`.
    monotone
        Test only that a two-valued feature has its later value (1, true, yes), and only that a
        number is above a cut.
    max_literals
        The most comparisons in a rule.
    prior
        ``"uniform"``, or ``"short"``: each comparison multiplies a rule's weight by 2 / (the
        number of comparisons to choose from), or by 1/2 if that is less.

    Examples
    --------
    >>> Monomials(4).count(), Monomials(4, monotone=True, max_literals=2).count()
    (81, 11)
    >>> print(Monomials(4).rule({"x1": 1, "x3": 0}))
    x1 and not x3
    """

    inside = True

    def _terms(self, indices: tuple[int, ...]) -> Terms:
        return (self._chosen(indices),)


class Clauses(_OneConnective):
    """Disjunctions with at most one test of a two-valued feature, and any set of a wider one's.

    A numeric feature may be tested to be below one cut, above another, or either. The parameters
    are those of `Monomials`.

    Examples
    --------
    >>> Clauses([2, 3]).count()
    24
    """

    inside = False

    def _grouped(self, tests: list[list[Test]]) -> list[tuple[str, list[Test]]]:
        groups = []
        for feature, own in zip(self.features, tests, strict=True):
            if feature.cuts or feature.arity <= 2:
                groups.append((feature.name, own))
            else:
                groups += [(test.words(self.features), [test]) for test in own]
        return groups

    def _terms(self, indices: tuple[int, ...]) -> Terms:
        return tuple([(test,) for test in self._chosen(indices)])
