"""The choice of rules for a label, by how well a greedy rule of each kind does."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hedge.classes.rules import RuleClass
from hedge.compiler.jit import Flags, Floats
from hedge.compiler.ledger import Ledger
from hedge.estimators.side import USUAL_LENGTH, Recipe, Side, limited

_SAMPLE = 2_000  # Rows on which the greedy rules are tried.
_GREEDY_LENGTH = 10
_LEAST_SKILL = 0.01


class Greedy(NamedTuple):
    """How well a rule does that is grown a test at a time, each paying for itself."""

    loss: float
    length: int
    skill: float  # The share that it saves of the loss of always saying the same.


def _greedy(cls: RuleClass, rows: Ledger, positive: Flags) -> Greedy:
    """Try a monomial or a clause for the `positive` rows."""
    some = slice(None, None, -(-len(positive) // _SAMPLE))
    decides = np.unpackbits(rows.excluded[some].copy().view(np.uint8), axis=1)
    gains = np.where(positive == cls.inside, -rows.weight, rows.weight)[some]  # If a test decides.
    price = float(abs(gains).mean() * (1 + len(gains) / 500))
    loss, length = min(min(_grown(decides, gains, price, way)) for way in (False, True))
    constant = min(gains[gains > 0].sum(), -gains[gains < 0].sum())
    return Greedy(loss, length, max(1 - loss / max(constant, price), _LEAST_SKILL))


def _grown(
    decides: Any, gains: Floats, price: float, balanced: bool
) -> Iterator[tuple[float, int]]:
    """Yield the loss and the length of a rule as it grows.

    The test that saves most may simply shut out a rare label. So, if `balanced`, tests are
    compared as though the labels weighed the same among the rows that are left.
    """
    loss = float(gains[gains > 0].sum())
    for length in range(_GREEDY_LENGTH + 1):
        yield loss + price * length, length
        wanted, unwanted = gains[gains > 0].sum(), -gains[gains < 0].sum()
        aims = np.where(gains < 0, gains * wanted / (unwanted or 1), gains) if balanced else gains
        totals = np.einsum("i,ij->j", aims, decides)
        if totals.max() <= price:
            return
        left = decides[:, totals.argmax()] == 0
        loss, gains, decides = loss - float(gains[~left].sum()), gains[left], decides[left]


class Plan(NamedTuple):
    """A class for one label, the rows in its encoding, and how well a greedy rule does on them."""

    cls: RuleClass
    rows: Ledger
    positive: Flags
    greedy: Greedy

    def side(self, recipe: Recipe, rng: np.random.Generator) -> Side:
        """Return a side that has learned the rows."""
        length = max(USUAL_LENGTH, self.greedy.length + 1)
        other = recipe.free_length and length != self.cls.max_length
        side = Side(recipe, limited(self.cls, length) if other else self.cls, rng)
        side.learn(self.rows, self.positive)
        return side


def best_plan(recipe: Recipe, encodings: list[tuple[RuleClass, Ledger]], positive: Flags) -> Plan:
    """Return the most promising plan; an encoding may hold only the last of the rows."""
    plans = []
    for cls, rows in encodings:
        own = positive[-len(rows.weight) :]
        tried = _greedy(cls, rows, own) if isinstance(recipe.model, str) else Greedy(0.0, 0, 1.0)
        plans.append(Plan(cls, rows, own, tried))
    return min(plans, key=lambda plan: plan.greedy.loss)
