"""Thresholds on one number."""

import math
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hedge.classes.base import HypothesisClass, Stream
from hedge.classes.cells import as_labels, unmasked
from hedge.compiler.constraints import Constraint
from hedge.compiler.jit import Floats, Ints
from hedge.compiler.ledger import Ledger
from hedge.compiler.space import Variable, whole_number

MAX_CUTS = 2**32 - 1  # So that a cube is one word.


class Threshold(NamedTuple):
    """The rule x >= cut."""

    cut: float

    def __call__(self, x: Any) -> bool:
        return bool(self.predict([x])[0])

    def predict(self, X: Any) -> Any:
        """Return the rule's answer for each number."""
        return _numbers(X) >= self.cut

    def __str__(self) -> str:
        return f"x >= {self.cut:.10g}"


class Thresholds(HypothesisClass):
    """The rules x >= cut, for `n` evenly spaced cuts from `low` to `high`. A mistake costs 1.

    The variables are the binary digits of the cut's number, so a row is a condition of log2(n)
    cubes, and the diagram grows by at most that many nodes.

    >>> print(*Thresholds(3), sep=", ")
    x >= 0, x >= 0.5, x >= 1
    """

    loss_range = 1.0
    low: float
    high: float
    _digits: Ints  # Their places, the highest first.

    def __init__(self, n: int = 1_000_001, low: float = 0.0, high: float = 1.0) -> None:
        self.n = whole_number("n", n, 2)
        if not (isinstance(low, Real) and isinstance(high, Real) and 0 < high - low < math.inf):
            raise ValueError(f"The cuts are from {low!r} to {high!r}; pass numbers, low first.")
        self.low, self.high = float(low), float(high)
        if n > MAX_CUTS or (high - low) / n < 8 * math.ulp(max(abs(low), abs(high))):
            raise ValueError(f"{n:,} cuts are too many: at most {MAX_CUTS:,}, and all different.")
        self._digits = np.arange(self.n.bit_length())[::-1]
        self.variables = [Variable(f"bit{digit}", (0, 1)) for digit in self._digits]
        beyond = self._ledger(np.array([self.n]), np.array([True])).merged(0, 1)[0]
        self.hard = [beyond._replace(weight=math.inf)]

    def _cut(self, number: Any) -> Any:
        return self.low + (self.high - self.low) * (number / (self.n - 1))

    def _n_passed(self, x: Floats) -> Any:
        """Return how many cuts are at most x."""
        part = (np.clip(x, self.low, self.high) - self.low) / (self.high - self.low)
        nearest = np.rint(part * (self.n - 1)).astype(np.int64)
        return nearest + (self._cut(nearest) <= x)

    def _ledger(self, n_passed: Any, labels: Any) -> Ledger:
        """Return a constraint a row. A cut passes if its first digit unlike `n_passed`'s is 0."""
        digits = n_passed[:, None] >> self._digits & 1
        same = (2 * np.arange(len(self._digits)) + digits).astype(np.uint64)
        unlike = np.uint64(1) << (same ^ np.uint64(1))
        # Each cube shuts out the unlike value of every earlier digit, and the like one of its own.
        cubes = (unlike.cumsum(axis=1) - unlike | np.uint64(1) << same).reshape(-1, 1)
        first, pays = len(self._digits) * np.arange(len(labels) + 1), digits != labels[:, None]
        return Ledger(first, labels, np.ones(len(labels)), pays.ravel(), cubes)

    def constraints(self, x: Any, y: Any) -> list[Constraint]:
        return self.stream([x], [y]).ledger.merged(0, 1)

    def stream(self, X: Any, y: Any) -> Stream:
        numbers, labels = _numbers(X), as_labels(y)
        if len(numbers) != len(labels):
            raise ValueError(f"There are {len(numbers)} rows but {len(labels)} labels.")
        return Stream.of(self._ledger(self._n_passed(numbers), labels))

    def loss(self, hypothesis: Threshold, x: Any, y: Any) -> float:
        return float(hypothesis(x) != as_labels([y])[0])

    def encode(self, hypothesis: Threshold) -> list[int]:
        cut = _numbers([hypothesis])  # A threshold, or just its cut.
        number = self._n_passed(cut)[0] - 1
        if number < 0 or self._cut(number) != cut[0]:
            raise ValueError(f"{hypothesis!r} is not one of this class's cuts.")
        digits: list[int] = (number >> self._digits & 1).tolist()
        return digits

    def decode(self, values: Sequence[Hashable]) -> Threshold:
        return Threshold(self._cut(int("".join(map(str, values)), 2)))

    def random_instance(self, rng: np.random.Generator) -> tuple[float, bool]:
        return rng.uniform(self.low, self.high), bool(rng.integers(2))

    def __repr__(self) -> str:
        return f"Thresholds({self.n}, {self.low:g}, {self.high:g})"


def _numbers(X: Any) -> Floats:
    try:
        values = np.asarray(unmasked(X), np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A threshold's rows are single numbers ({error}).") from None
    if values.shape[1:] not in ((), (1,)) or not values.ndim or np.isnan(values).any():
        raise ValueError("A threshold's rows are single numbers, and none may be missing.")
    return values.ravel()
