"""Hedge for one label against the rest, over rules as long as can be afforded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedge.classes.base import Stream
from hedge.classes.features import Features
from hedge.classes.rule import Rule
from hedge.classes.rules import Clauses, Monomials, RuleClass
from hedge.compiler.budget import Budget, BudgetExceeded
from hedge.compiler.jit import Flags
from hedge.compiler.ledger import Ledger
from hedge.compiler.space import whole_number
from hedge.estimators.committee import Committee
from hedge.learner import Hedge
from hedge.rates import Constant, Schedule
from hedge.state import work_of

_MODELS = {"auto": Monomials, "monomials": Monomials, "clauses": Clauses}
USUAL_LENGTH = 4
# Work is capped in bytes and operations rather than seconds, so that a seed fixes the result.
_TREE_BYTES = 2**24
_FREE_WORK, _WORK_A_ROUND = 5 * 10**8, 5 * 10**5


@dataclass(frozen=True)
class Recipe:
    """How to make a learner; docs/estimators.md has the meanings."""

    model: str | Callable[[Features], RuleClass]
    max_literals: int | None
    rate: float | Schedule | None
    window: int | None
    n_draws: int

    def __post_init__(self) -> None:
        if not callable(self.model) and self.model not in _MODELS:
            raise ValueError(
                f"model is {self.model!r}; pass one of {list(_MODELS)}, "
                "or a function from features to a rule class."
            )
        whole_number("n_draws", self.n_draws, 1)
        for name in ("max_literals", "window"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), 1)
        if not isinstance(self.rate, Schedule | None):
            Constant(self.rate)

    @property
    def free_length(self) -> bool:
        """Whether the limit on a rule's length is ours to choose."""
        return isinstance(self.model, str) and self.max_literals is None

    def rule_classes(self, features: Features) -> list[RuleClass]:
        """Return the classes to choose from."""
        if not isinstance(self.model, str):
            if not isinstance(cls := self.model(features), RuleClass):
                raise TypeError(f"model gave {cls!r}; it must give a rule class, such as KDNF.")
            return [cls]
        kinds = [_MODELS[self.model]]
        # Without wide categories, a clause for a label is a monomial for the rest.
        if self.model == "auto" and any(len(feature.values) > 2 for feature in features):
            kinds.append(Clauses)
        length = self.max_literals or USUAL_LENGTH
        return [kind(features, False, length, "short") for kind in kinds]


def limited(cls: Any, length: int) -> RuleClass:
    """Return monomials or clauses with another limit on their length."""
    other: RuleClass = type(cls)(cls.features, False, length, "short")
    return other


class Side:
    """A learner and its committee. Where draws cost too much, it starts again on shorter rules."""

    def __init__(self, recipe: Recipe, cls: RuleClass, rng: np.random.Generator) -> None:
        self._recipe, self._rng = recipe, rng
        self.say = 1.0  # What its votes count for, among more than two labels.
        self.cls, self.learner = cls, Hedge(cls, recipe.rate, rng, window=recipe.window)
        self.committee = Committee(self.learner, recipe.n_draws, rng)
        self._room = self._next_look = 0  # The rows that the budget suits; a round.

    @property
    def rows(self) -> Ledger:
        """A constraint for each row that counts."""
        network = self.learner.network
        return network.ledger.part(0, network.size)

    def learn(self, rows: Ledger, positive: Flags) -> None:
        """Add a round for each of `rows` under these labels, with no draws."""
        pays = positive != self.cls.inside
        rows = rows._replace(default=~pays, pays=pays.repeat(np.diff(rows.first)))
        self.learner.add_stream(Stream.of(rows))

    def voters(self) -> Committee:
        """Return the committee, brought up to date."""
        while not self.committee.current:
            may_shorten = self._recipe.free_length and self.cls.max_length != 1
            try:
                self.committee.refresh(self._draw if may_shorten else self.learner.sample)
            except BudgetExceeded:
                if not may_shorten:
                    raise
                self._shorten()
        return self.committee

    def _draw(self, n: int) -> list[Rule]:
        learner = self.learner
        if learner.network.size >= self._room:
            self._room = max(3 * learner.network.size // 2, 2**14)
            learner.budget = Budget(_TREE_BYTES + self._room * (self.cls.space.n_words * 16 + 100))
        if learner.rounds >= self._next_look:
            self._next_look = learner.rounds + 1 + min(learner.rounds // 32, 15)
            if work_of(learner) > _FREE_WORK + _WORK_A_ROUND * learner.rounds:
                raise BudgetExceeded("seconds", "Draws take too much work.")
        rules: list[Rule] = learner.sample(n)
        return rules

    def _shorten(self) -> None:
        rows, cls = self.rows, self.cls
        assert cls.max_length
        length = min(cls.max_length - 1, USUAL_LENGTH)
        shorter = Side(self._recipe, limited(cls, length), self._rng)
        shorter.learn(rows, rows.default == cls.inside)
        self.cls, self.learner, self.committee = shorter.cls, shorter.learner, shorter.committee
        self._room = self._next_look = 0

    def best_voter(self) -> Rule:
        """Return the member that has lost least, the shortest among equals."""

        def cost(rule: Rule) -> tuple[float, int]:
            return self.learner.network.loss(np.array(rule.indices, np.uint32)), rule.length

        return min(dict.fromkeys(self.voters().rules), key=cost)
