"""The queries on Hedge's distribution, in a class's own terms."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from hedge.classes.base import HypothesisClass
from hedge.classes.decisions import DecisionSet
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.circuits.batches import Rounds, evaluate_each
from hedge.compiler.circuits.dot import to_dot
from hedge.compiler.circuits.weighted import WeightedCircuit
from hedge.compiler.distribution import Distribution
from hedge.compiler.formats.writing import c2d_text, cnf_text, wcnf_text
from hedge.compiler.jit import Floats, Indices, Source
from hedge.compiler.network import Network
from hedge.compiler.space import whole_number
from hedge.mixins import Kept, network_facts

Given = Mapping[Any, Any] | None
"""Variables fixed for one call: by name, each to a value or to a set or list of values."""
_QUEUED_BYTES = 300  # What `top` keeps for each variable of each hypothesis.


class Bounds(NamedTuple):
    """An interval that is sure to hold a number, up to floating-point rounding."""

    lower: float
    upper: float


class Queries(ABC):
    """What learners and compiled circuits both answer. Every query takes `given=`."""

    cls: HypothesisClass

    @property
    @abstractmethod
    def network(self) -> Network:
        """The weighted constraints so far."""

    @property
    def budget(self) -> Budget:
        """The limits on a query."""
        return Budget()

    @abstractmethod
    def _distribution(self, cube: int) -> Distribution: ...

    @abstractmethod
    def _draw(self, out: Indices, cube: int) -> None: ...

    def _best(self, cube: int) -> Indices:
        return self._distribution(cube).best()

    def _cube(self, given: Given) -> int:
        if given is not None and not isinstance(given, Mapping):
            raise TypeError(f"given is {given!r}; pass a dict from variable names to values.")
        return self.cls.space.cube({self.cls.variable_name(k): v for k, v in (given or {}).items()})

    def sample(self, n: int | None = None, *, given: Given = None) -> Any:
        """Return an exact draw, or a list of `n` independent ones."""
        size = 1 if n is None else whole_number("n", n)
        out = np.empty((size, len(self.cls.variables)), np.uint32)
        self._draw(out, 0 if given is None else self._cube(given))
        return self.cls.hypothesis(out[0]) if n is None else list(map(self.cls.hypothesis, out))

    def best(self, *, given: Given = None) -> tuple[Any, float]:
        """Return the hypothesis of least loss so far, the shortest among equals, and its loss."""
        assignment = self._best(self._cube(given))
        return self.cls.hypothesis(assignment), self.network.loss(assignment)

    def log_partition(self, *, given: Given = None) -> float:
        """Return ln of the sum of prior(h) exp(-rate loss(h)); before any loss it is ln |H|."""
        return self._distribution(self._cube(given)).log_partition()

    def expected_loss(self, *instance: Any, given: Given = None) -> float:
        """Return the expected loss of a draw on an instance."""
        constraints, constant, _, linear = self.cls.round(instance, 1.0)
        return constant + self._distribution(self._cube(given)).expected(constraints, linear)

    def probability(self, hypothesis: Any, *, given: Given = None) -> float:
        """Return the probability of drawing `hypothesis`."""
        point = self.cls.space.point(self.cls.assignment(hypothesis))
        return self._distribution(self._cube(given)).probability(point)

    def marginals(self, *, given: Given = None) -> Any:
        """Return the probability of each value, by variable; for decision sets, of each item."""
        return self.cls.marginals(self.literal_chances(given=given))

    def literal_chances(self, draws: int | None = None, *, given: Given = None) -> Floats:
        """Return `marginals` as one vector over all values; or their shares among `draws`."""
        if draws is None:
            return self._distribution(self._cube(given)).marginals()
        space = self.cls.space
        out = np.empty((whole_number("draws", draws, 1), len(space.variables)), np.uint32)
        self._draw(out, self._cube(given))
        return np.bincount(space.literals(out).ravel(), minlength=space.n_literals) / len(out)

    def entropy(self, *, given: Given = None) -> float:
        """Return the distribution's entropy, in nats."""
        return self._distribution(self._cube(given)).entropy()

    def top(self, k: int, *, given: Given = None) -> list[tuple[Any, float]]:
        """Return the `k` most probable hypotheses with their probabilities, in falling order."""
        meter, distribution = Meter(self.budget), self._distribution(self._cube(given))
        found: list[tuple[Any, float]] = []
        for assignment, log_weight in islice(distribution.ranked(), whole_number("k", k)):
            meter.check_time()
            meter.reserve(_QUEUED_BYTES * len(assignment) * len(found), f"list of the top {k:,}")
            found.append(
                (self.cls.hypothesis(assignment), math.exp(log_weight - distribution.log_mass()))
            )
        return found

    def to_cnf(self) -> str:
        """Return the hard constraints as DIMACS CNF, with the prior as its literals' weights."""
        return cnf_text(self.network.support, Meter(self.budget))

    def to_wcnf(self, *, header: bool = True) -> str:
        """Return the network as WCNF whose cost is the loss; with no `header`, in the 2022 form."""
        return wcnf_text(self.network, Meter(self.budget), header=header)


class Compiled(Kept, Queries):
    """A learner's distribution at one moment, as a circuit; `Hedge.compile` makes one.

    It answers the learner's queries, and later updates do not change it.
    """

    def __init__(
        self,
        cls: HypothesisClass,
        network: Network,
        weighted: WeightedCircuit,
        rng: np.random.Generator,
    ) -> None:
        self.cls, self._network, self._weighted, self._rng = cls, network, weighted, rng

    @property
    def network(self) -> Network:
        """The weighted constraints that were compiled."""
        return self._network

    @property
    def size(self) -> dict[str, int]:
        """The number of `nodes` (gates) and of `edges`."""
        circuit = self._weighted.circuit
        return {"nodes": len(circuit.gates), "edges": circuit.n_edges}

    def _distribution(self, cube: int) -> Distribution:
        return self._weighted.inside(cube)

    def _draw(self, out: Indices, cube: int) -> None:
        distribution, source = self._distribution(cube), Source.of(self._rng)
        for start in range(0, len(out), 1024):
            distribution.draw(out[start : start + 1024], source)

    def count(self, *, given: Given = None) -> int:
        """Return the exact number of hypotheses."""
        return self._weighted.given(self._cube(given)).count()

    def evaluate(self, losses: Any) -> Rounds:
        """Return ln Z, the marginals and a 0/1 draw if one more round had each row of `losses`.

        It is for decision sets, and on small circuits several times faster than row by row.
        """
        if not isinstance(self.cls, DecisionSet):
            raise ValueError(f"evaluate is for decision sets, not for {type(self.cls).__name__}.")
        return evaluate_each(self._weighted, self.cls.matrix(losses), Source.of(self._rng))

    def hypotheses(self, *, given: Given = None) -> Iterator[Any]:
        """Yield every hypothesis once."""
        for batch in self._weighted.circuit.assignments(self.cls.space.inside(self._cube(given))):
            yield from map(self.cls.hypothesis, batch)

    def __iter__(self) -> Iterator[Any]:
        return self.hypotheses()

    def to_dot(self) -> str:
        """Return the circuit as Graphviz DOT source."""
        return to_dot(self._weighted.circuit)

    def to_c2d(self) -> str:
        """Return the hypotheses as a smooth d-DNNF in c2d's format, which has no weights."""
        return c2d_text(self._weighted.circuit)

    def _facts(self) -> dict[str, object]:
        return network_facts(self.cls, self.network) | self.size

    def __repr__(self) -> str:
        return "<Compiled circuit of {nodes:,} nodes and {edges:,} edges>".format(**self.size)
