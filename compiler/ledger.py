"""Constraints in flat arrays, in order of arrival, as kernels read them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hedge.compiler.constraints import Constraint
from hedge.compiler.jit import Flags, Floats, Indices, Ints, Words, bit, helper, kernel, with_room


class Ledger(NamedTuple):
    """A list of constraints whose owner knows its length; the arrays may have room to spare.

    Writing past that length changes nothing for those who hold a shorter prefix.
    """

    first: Ints  # Constraint i has the cases first[i] up to first[i + 1].
    default: Flags
    weight: Floats
    pays: Flags  # For each case.
    excluded: Words  # For each case, its cube's mask.

    @classmethod
    def of(cls, constraints: Sequence[Constraint], n_words: int) -> "Ledger":
        """Return a ledger of masked `constraints`."""
        flags, masks = np.zeros(0, np.bool_), np.zeros((0, n_words), np.uint64)
        empty = cls(np.zeros(1, np.int64), flags, np.zeros(0), flags, masks)
        return empty.append(0, constraints)

    def append(self, size: int, constraints: Sequence[Constraint]) -> "Ledger":
        """Return the first `size` constraints followed by masked `constraints`."""
        ledger, case = self, self.first.item(size)
        for cases, default, weight in constraints:
            if size >= len(ledger.weight) or case + len(cases) > len(ledger.pays):
                ledger = ledger._with_room(size + 1, case + len(cases))
            for cube, pays in cases:
                assert isinstance(cube, int)
                row = ledger.excluded[case].data.cast("B")
                row[:] = cube.to_bytes(len(row), "little")
                ledger.pays[case] = pays
                case += 1
            ledger.default[size], ledger.weight[size] = default, weight
            size += 1
            ledger.first[size] = case
        return ledger

    def extend(self, size: int, other: "Ledger") -> "Ledger":
        """Return the first `size` constraints followed by `other`, which has no spare room."""
        case, end = self.first[size], size + len(other.weight)
        last_case = case + len(other.pays)
        ledger = self._with_room(end, last_case)
        ledger.first[size : end + 1] = case + other.first
        ledger.default[size:end], ledger.weight[size:end] = other.default, other.weight
        ledger.pays[case:last_case], ledger.excluded[case:last_case] = other.pays, other.excluded
        return ledger

    def part(self, start: int, stop: int) -> "Ledger":
        """Return a copy of the constraints from `start` up to `stop`, with no spare room."""
        cases = slice(self.first[start], self.first[stop])
        return Ledger(
            self.first[start : stop + 1] - self.first[start],
            self.default[start:stop].copy(),
            self.weight[start:stop].copy(),
            self.pays[cases].copy(),
            self.excluded[cases].copy(),
        )

    def where(self, kept: Flags) -> "Ledger":
        """Return the flagged constraints of a ledger that has no spare room."""
        sizes = np.diff(self.first)
        first, cases = np.append(0, sizes[kept].cumsum()), kept.repeat(sizes)
        rows = self.default[kept], self.weight[kept]
        return Ledger(first, *rows, self.pays[cases], self.excluded[cases])

    def merged(self, start: int, stop: int) -> list[Constraint]:
        """Return the constraints from `start` up to `stop`, those of equal condition as one."""
        weights: dict[tuple[tuple[tuple[int, bool], ...], bool], float] = {}
        for i in range(start, stop):
            cases = tuple(
                (int.from_bytes(self.excluded[case].tobytes(), "little"), self.pays.item(case))
                for case in range(self.first.item(i), self.first.item(i + 1))
            )
            condition = cases, self.default.item(i)
            weights[condition] = weights.get(condition, 0.0) + self.weight.item(i)
        return [Constraint(*condition, weight) for condition, weight in weights.items()]

    def _with_room(self, size: int, n_cases: int) -> "Ledger":
        default, weight = with_room(self.default, size), with_room(self.weight, size)
        pays, excluded = with_room(self.pays, n_cases), with_room(self.excluded, n_cases)
        return Ledger(with_room(self.first, len(weight) + 1), default, weight, pays, excluded)


@helper
def excludes(cube: Words, literal: Any) -> bool:
    """Return whether a cube's mask has `literal`."""
    return bool(cube[literal >> 6] & bit(literal))


@helper
def _holds(cube: Words, start: Ints, assignment: Indices) -> bool:
    for variable in range(len(assignment)):
        if excludes(cube, start[variable] + assignment[variable]):
            return False
    return True


@helper
def _pays(ledger: Ledger, constraint: int, start: Ints, assignment: Indices) -> bool:
    for case in range(ledger.first[constraint], ledger.first[constraint + 1]):
        if _holds(ledger.excluded[case], start, assignment):
            return bool(ledger.pays[case])
    return bool(ledger.default[constraint])


@helper
def loss_between(ledger: Ledger, start: Ints, assignment: Indices, first: int, stop: int) -> float:
    """Return what an assignment pays for the constraints from `first` up to `stop`."""
    loss = 0.0
    for constraint in range(first, stop):
        if _pays(ledger, constraint, start, assignment):
            loss += ledger.weight[constraint]
    return loss


@kernel
def charge(ledger: Ledger, start: Ints, assignments: Indices, stops: Ints, out: Floats) -> None:
    """Add to out[i] what assignments[i] pays for the constraints stops[i] up to stops[i + 1]."""
    for i in range(len(out)):
        out[i] += loss_between(ledger, start, assignments[i], stops[i], stops[i + 1])
