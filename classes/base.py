"""The protocol of a hypothesis class."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from hedge.classes.portable import PortableFormulas
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.constraints import Constraint, normalise
from hedge.compiler.family import Family
from hedge.compiler.jit import Floats, Indices, Ints
from hedge.compiler.ledger import Ledger, charge
from hedge.compiler.logic import Atoms, Formula
from hedge.compiler.network import Support
from hedge.compiler.space import Space, Variable

Instance = tuple[Any, ...]
"""The arguments of `update`."""


class Round(NamedTuple):
    """One round, encoded."""

    constraints: list[Constraint]  # Of positive weight.
    offset: float  # What every hypothesis pays besides.
    range: float  # At least the difference between any two hypotheses' losses.
    linear: Floats | None = None  # As in a network.


class Stream(NamedTuple):
    """Many rounds, encoded: round t adds the constraints stops[t] up to stops[t + 1]."""

    ledger: Ledger
    stops: Ints
    offsets: Floats
    ranges: Floats
    linear: Floats | None = None

    @classmethod
    def of(cls, rows: Ledger) -> "Stream":
        """Return a round for each constraint of a ledger that has no spare room."""
        n_rounds = len(rows.weight)
        return cls(rows, np.arange(n_rounds + 1), np.zeros(n_rounds), rows.weight)

    def part(self, start: int, stop: int) -> "Stream":
        """Return the rounds from `start` up to `stop`."""
        stops = self.stops[start : stop + 1]
        ledger = self.ledger.part(stops[0], stops[-1])
        rounds = (None if column is None else column[start:stop] for column in self[2:])
        return Stream(ledger, stops - stops[0], *rounds)  # type: ignore[arg-type]

    def scaled(self, weights: Floats) -> "Stream":
        """Return the stream with each round's losses multiplied by its weight."""
        ledger = self.ledger._replace(
            weight=self.ledger.weight * weights.repeat(np.diff(self.stops))
        )
        linear = None if self.linear is None else self.linear * weights[:, None]
        return Stream(ledger, self.stops, self.offsets * weights, self.ranges * weights, linear)

    def paid(self, start: Ints, assignments: Indices) -> Floats:
        """Return what assignments[t] pays in round t; `start` has each variable's first literal."""
        paid = self.offsets[: len(assignments)].copy()
        charge(self.ledger, start, assignments, self.stops, paid)
        if self.linear is not None:
            paid += np.einsum("ij,ij->i", self.linear[: len(paid)], assignments)
        return paid


class HypothesisClass(PortableFormulas, ABC):
    """Hypotheses as assignments of finite-domain variables, and losses as weighted constraints.

    Each hypothesis must have exactly one assignment: a second would double its prior weight.

    Attributes
    ----------
    variables
        The variables, with their domains and priors.
    hard
        What every hypothesis satisfies, in any form that `Hedge.restrict` takes.
    max_length
        The greatest length of an assignment, or None.
    loss_range
        The most by which two hypotheses' losses differ in a round. If None, it is taken to be
        the sum of the round's weights.
    initial
        Weighted constraints that every learner starts with.
    order
        The variables' indices in the order in which diagrams should decide them.
    """

    variables: Sequence[Variable]
    hard: Sequence[Formula] = ()
    max_length: int | None = None
    loss_range: float | None = None
    initial: Sequence[Constraint] = ()
    order: Sequence[int] | None = None
    linear = False  # Whether rounds come as a loss on each variable's second value.

    @abstractmethod
    def constraints(self, *instance: Any, **options: Any) -> Sequence[Constraint]:
        """Return weighted constraints whose sum is each hypothesis's loss on an instance."""

    def encode(self, hypothesis: Any) -> Sequence[Hashable]:
        """Return a hypothesis's value for each variable."""
        return tuple(hypothesis)

    def decode(self, values: Sequence[Hashable]) -> Any:
        """Return the hypothesis with these values; by default, the tuple of them."""
        return tuple(values)

    def loss(self, hypothesis: Any, *instance: Any, **options: Any) -> float:
        """Return a hypothesis's loss. State it directly, so that it checks `constraints`."""
        point, total = self.space.point(self.assignment(hypothesis)), 0.0
        for constraint in self.constraints(*instance):
            cases, default, weight = constraint.masked(self.space)
            holding = (pays for cube, pays in cases if not self.space.cube(cube) & ~point)
            total += weight * next(holding, default)
        return total

    def random_instance(self, rng: np.random.Generator) -> Instance:
        """Return arguments for `update`, for checks and benchmarks."""
        raise NotImplementedError(f"{type(self).__name__} does not define random_instance(rng).")

    def count(self) -> int:
        """Return the number of hypotheses."""
        meter = Meter(Budget())
        return self.support(meter).count(meter)

    def __iter__(self) -> Iterator[Any]:
        meter = Meter(Budget())
        for batch in self.support(meter).circuit(meter).assignments(self.space.allowed):
            yield from map(self.hypothesis, batch)

    # The rest is derived. A class overrides it only to be faster or to say more.

    @cached_property
    def space(self) -> Space:
        """The variables, indexed."""
        return Space(self.variables, self.max_length, self.order)

    @property
    def atoms(self) -> Atoms:
        """Names for formulas, besides those of the variables and their values."""
        return {}

    def variable_name(self, key: Any) -> str:
        """Return the name of the variable that a key of `given=` stands for."""
        return str(key)

    def marginals(self, chances: Floats) -> Any:
        """Return the literals' probabilities as users get them: by variable, then by value."""
        return {
            variable.name: dict(
                zip(variable.domain, chances[self.space.span(i)].tolist(), strict=True)
            )
            for i, variable in enumerate(self.variables)
        }

    def family(self, meter: Meter) -> Family | None:
        """Return the hypotheses built directly, if the class has a better way than `hard`."""
        return None

    def advice(self, memory: float) -> str:
        """Return, for a budget's error, how to make this class cheaper, given so much memory."""
        return "use a smaller class"

    def uncompiled(self, meter: Meter) -> Support:
        """Return the support for an engine that needs no circuit of it."""
        if self.hard:
            return Support(self.space).restricted(self.hard, self.atoms, meter)
        return self.support(meter)

    def support(self, meter: Meter) -> Support:
        """Return the space with its hard constraints and its scaled prior; it is built once."""
        if "_support" not in vars(self):
            support = Support(self.space, family=self.family(meter))
            if self.hard:
                support = support.restricted(self.hard, self.atoms, meter)
            self._support = support.scaled(meter)
        return self._support

    def hypothesis(self, assignment: Indices) -> Any:
        """Return the hypothesis for the indices of its values."""
        return self.decode(tuple(map(getitem, self._domains, assignment.tolist())))

    @cached_property
    def _domains(self) -> list[Sequence[Hashable]]:
        return [variable.domain for variable in self.variables]

    def assignment(self, hypothesis: Any) -> Indices:
        """Return the indices of a hypothesis's values."""
        values = self.encode(hypothesis)
        if len(values) != len(self.variables):
            raise ValueError(f"{hypothesis!r} has {len(values)} values, not {len(self.variables)}.")
        return np.array([self.space.value_index(i, v) for i, v in enumerate(values)], np.uint32)

    def round(self, instance: Sequence[Any], weight: float) -> Round:
        """Return an instance's losses, times `weight`."""
        positive, constant, total = normalise(self.constraints(*instance), self.space, weight)
        return Round(
            positive, constant, total if self.loss_range is None else weight * self.loss_range
        )

    def stream(self, *columns: Any) -> Stream:
        """Return the rounds of weight 1 whose instances are the rows of `columns`."""
        if len({len(column) for column in columns}) != 1:
            lengths = [len(column) for column in columns]
            raise ValueError(f"The stream's parts have lengths {lengths}; they must be equal.")
        rounds = [self.round(instance, 1.0) for instance in zip(*columns, strict=True)]
        ledger = Ledger.of([c for r in rounds for c in r.constraints], self.space.n_words)
        stops = np.cumsum([0, *(len(r.constraints) for r in rounds)])
        offsets, ranges = np.array([r.offset for r in rounds]), np.array([r.range for r in rounds])
        return Stream(ledger.part(0, stops[-1]), stops, offsets, ranges)
