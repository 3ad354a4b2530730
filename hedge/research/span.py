"""The linear relations among conditions over a class, in whole numbers (by FLINT)."""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, TypeVar

import numpy as np
from flint import fmpz_mat, nmod_mat

from hedge.compiler.budget import Meter
from hedge.compiler.constraints import Constraint
from hedge.compiler.distribution import Unsatisfiable
from hedge.compiler.jit import Indices, Ints, Words, kernel, popcount
from hedge.compiler.network import Support
from hedge.parallel import stoppable
from hedge.research.listing import draw_telling, list_all, payers, unpacked, weighed

PRIME = 2**31 - 1
MAX_LISTED = 2**21  # Hypotheses.
MAX_SIDE = 4200  # Of the two sides of a matrix, the shorter.
_WORTH_LISTING = 2**14  # Where optimisation can do the same job.
_CHUNK = 1024  # Columns that are taken at once, at least.
_TOGETHER = 8  # Columns that stay in the cache while the others stream past.
_BRIEF = 10**9  # Bit operations: about 0.2 s.
_MODULAR_GAIN = 25  # An elimination modulo a prime is this much quicker.
_EXACT_SUM = 2**32  # Whole losses up to this sum are told apart by a search in doubles.

Combination = Mapping[int, int]
"""A whole weight for some columns: column 0 is the constant 1, and i + 1 is condition i."""

CONSTANT: Combination = {0: 1}

_T = TypeVar("_T")


class Span:
    """Conditions as functions on some assignments.

    They are held as the columns of a matrix with the same relations: their table, or its Gram
    matrix if that is smaller, since A x = 0 exactly when A'A x = 0.

    Attributes
    ----------
    complete
        Whether every relation that holds on `assignments` is known to hold on the whole class.
    """

    def __init__(
        self, support: Support, conditions: Sequence[Constraint], assignments: Indices, meter: Meter
    ) -> None:
        self.assignments, self._meter = assignments, meter
        self.complete = False
        self._height = min(len(assignments), len(conditions) + 1)
        _check_sides(len(assignments), len(conditions))
        meter.reserve(80 * self._height * max(self._height, _CHUNK), "matrix of losses")
        self.bits = payers(support.space, assignments, conditions, meter)

    def _columns(self, columns: Sequence[int]) -> Any:
        if self._height == len(self.assignments):
            return fmpz_mat(unpacked(self.bits[columns], self._height).T.view(np.uint8).tolist())
        gram = np.empty((len(columns), self._height), np.int64)
        for first in range(0, len(columns), _TOGETHER):
            self._meter.check_time()
            some = slice(first, first + _TOGETHER)
            _count_common(self.bits[columns[some]], self.bits, gram[some])
        return fmpz_mat(gram.T.tolist())

    def _matrix(self, combinations: Sequence[Combination]) -> Any:
        """Return a column for each combination."""
        if all(list(weights.values()) == [1] for weights in combinations):
            return self._columns([column for weights in combinations for column in weights])
        used = sorted(set().union(*combinations))
        total = fmpz_mat(self._height, len(combinations))
        for start in range(0, len(used), _CHUNK):
            self._meter.check_time()
            part = used[start : start + _CHUNK]
            factors = [[weights.get(column, 0) for weights in combinations] for column in part]
            total += self._columns(part) * fmpz_mat(factors)
        return total

    def basis(self, combinations: Sequence[Combination]) -> list[int]:
        """Return the places of a basis among `combinations`, modulo constants; early ones first."""
        if self._work(combinations) < _BRIEF * _MODULAR_GAIN and len(combinations) < self._height:
            matrix = self._matrix([CONSTANT, *combinations])
            if nmod_mat(matrix, PRIME).rank() == matrix.ncols():
                return list(range(len(combinations)))
        return self._stoppably(partial(self._basis, combinations), combinations)

    def _work(self, combinations: Sequence[Combination]) -> int:
        """Return about how many bit operations an exact elimination of some columns takes."""
        largest = max((abs(w) for weights in combinations for w in weights.values()), default=0)
        width = min(len(combinations), self._height + _CHUNK)
        return self._height * min(self._height, width) * width * (20 + largest.bit_length())

    def _stoppably(self, call: Callable[[], _T], combinations: Sequence[Combination]) -> _T:
        """FLINT heeds neither Ctrl-C nor a budget, so long work gets a process of its own."""
        return call() if self._work(combinations) < _BRIEF else stoppable(call, self._meter)

    def _basis(self, combinations: Sequence[Combination]) -> list[int]:
        chosen: list[int] = []
        step, normals = max(self._height, _CHUNK), None
        for start in range(0, len(combinations), step):
            self._meter.check_time()
            # A product shows that a chunk adds nothing, for far less than an elimination.
            chunk = combinations[start : start + step]
            if normals is not None and (normals * self._matrix(chunk)).is_zero():
                continue
            tried = [*chosen, *range(start, start + len(chunk))]
            pivots = _pivots(self._matrix([CONSTANT, *(combinations[i] for i in tried)]))
            chosen, normals = [tried[pivot - 1] for pivot in pivots[1:]], None
            if len(pivots) == self._height:
                break
            if len(combinations) > start + 2 * step:
                spanned = self._matrix([CONSTANT, *(combinations[i] for i in chosen)])
                normals = fmpz_mat(_null_vectors(spanned.transpose()))
        return chosen

    def coordinates(self, basis: Sequence[Combination], target: Combination) -> list[Fraction]:
        """Return the weights of `basis` that add up to `target`, which must be in its span."""
        columns = [*basis, target]
        *weights, scale = self._stoppably(lambda: _null_vectors(self._matrix(columns)), columns)[0]
        return [Fraction(-weight, scale) for weight in weights]

    def relations(self) -> list[list[int]]:
        """Return a basis of the weights under which all columns add up to 0."""
        columns = [{column: 1} for column in range(len(self.bits))]
        return self._stoppably(lambda: _null_vectors(self._matrix(columns)), columns)


def _null_vectors(matrix: Any) -> list[list[int]]:
    """Return a basis of the null space, in numbers without a common factor."""
    null, nullity = matrix.nullspace()
    rows = [list(map(int, row)) for row in null.transpose().tolist()[:nullity]]
    factors = [math.gcd(*row) for row in rows]
    return [[x // factor for x in row] for row, factor in zip(rows, factors, strict=True)]


def span_of(
    support: Support,
    conditions: Sequence[Constraint],
    meter: Meter,
    samples: int | None = None,
    seed: Any = 0,
) -> Span:
    """Return the span over all assignments or, if they are too many or if told, over a sample."""
    space, count = support.space, support.count(meter)
    if not count:
        raise Unsatisfiable
    cubes = [space.cube(c.cases[0][0]) for c in conditions if len(c.cases) == 1 and c.cases[0][1]]
    unary = len(cubes) == len(conditions) and all(
        cube and space.complement(cube) is not None for cube in cubes
    )
    if samples is None and count <= (_WORTH_LISTING if unary else MAX_LISTED):
        _check_sides(count, len(conditions))
        span = Span(support, conditions, list_all(support, meter), meter)
        span.complete = True
        return span
    n = samples or min(2 * len(conditions) + 32, 2048)
    meter.reserve(8 * n * len(space.variables), "sample of hypotheses")
    drawn = draw_telling(support, conditions, n, np.random.default_rng(seed), meter)
    span = Span(support, conditions, drawn, meter)
    if unary and samples is None and len(conditions) < _CHUNK:
        inside = np.array([space.inside(cube) & _same_variable(support, cube) for cube in cubes])
        while len(found := _counterexamples(support, inside, span, meter)):
            span = Span(support, conditions, np.vstack([span.assignments, found]), meter)
    return span


def _same_variable(support: Support, cube: int) -> Any:
    owner = support.space.owner
    return owner == owner[cube.bit_length() - 1]


def _counterexamples(support: Support, inside: Any, span: Span, meter: Meter) -> Any:
    """Return assignments that break a relation among conditions on single variables.

    A relation holds on the whole class if it does where it is least and where it is greatest.
    If all are proved, the span is marked as complete.
    """
    found, proved = [], True
    for constant, *weights in span.relations():
        meter.check_time()
        if sum(map(abs, weights)) > _EXACT_SUM:
            proved = False
            continue
        losses = np.array(weights, np.float64) @ inside
        for sign in (1, -1):
            extreme = weighed(support, sign * losses, meter).best()
            if losses[support.space.literals(extreme)].sum() != -constant:
                found.append(extreme)
    span.complete = proved and not found
    return np.array(found, np.uint32)


def _check_sides(n_hypotheses: int, n_conditions: int) -> None:
    if min(n_hypotheses, n_conditions) > MAX_SIDE:
        raise ValueError(
            f"There are {n_hypotheses:,} hypotheses and {n_conditions:,} different conditions; "
            f"one of the two must be at most {MAX_SIDE:,}. Use a smaller d or fewer instances."
        )


def _pivots(matrix: Any) -> list[int]:
    """Return a basis of columns. A full rank modulo a prime is proof enough."""
    echelon, rank = nmod_mat(matrix, PRIME).rref()
    if rank < min(matrix.nrows(), matrix.ncols()):
        echelon, _, rank = matrix.rref()
    pivots: list[int] = []
    for column in range(matrix.ncols()):
        if len(pivots) < rank and int(echelon[len(pivots), column]):
            pivots.append(column)
    return pivots


@kernel
def _count_common(some: Words, bits: Words, out: Ints) -> None:
    """Set out[i, j] to the number of bits that some[i] and bits[j] share."""
    for other in range(out.shape[1]):
        for row in range(len(some)):
            common = 0
            for word in range(bits.shape[1]):
                common += popcount(some[row, word] & bits[other, word])
            out[row, other] = common
