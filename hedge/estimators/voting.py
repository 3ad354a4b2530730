"""The classifier under both libraries' interfaces."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hedge.checks import round_weights
from hedge.classes.cells import columns_of
from hedge.classes.features import Features
from hedge.classes.inference import USUAL_CUTS, checked_cuts, sort_key
from hedge.classes.rule import Rule
from hedge.classes.rules import RuleClass
from hedge.compiler.jit import Floats, Ints
from hedge.compiler.ledger import Ledger
from hedge.compiler.space import some, whole_number
from hedge.estimators.plans import Plan, best_plan
from hedge.estimators.screening import strongest, usable_features
from hedge.estimators.side import Recipe, Side

_FIRST_TRY = 8  # The fewest rows of a warm-up from which to guess the features.


class Voting:
    """Votes of exact draws, from one learner for two labels and from one a label for more.

    During the warm-up the rows are kept, and the model is made anew whenever they have doubled.

    Parameters
    ----------
    options
        The estimators' parameters.
    header
        The columns' names, if rows are sequences. Otherwise they are dicts.
    categories
        Further columns that are categorical.
    """

    def __init__(
        self,
        options: Mapping[str, Any],
        seed: Any,
        labels: Iterable[Hashable] = (),
        header: Sequence[str] | None = None,
        categories: Iterable[str] = (),
    ) -> None:
        self._recipe = Recipe(*(options[name] for name in Recipe.__dataclass_fields__))
        self._warm_up = whole_number("warm_up", options["warm_up"], 1)
        self._max_tests = whole_number("max_tests", options["max_tests"], 1)
        self._cuts, self._usual_cuts = _cuts(options["cuts"])
        self._cuts |= dict.fromkeys([*_names(options["categorical"]), *categories])
        self._rng, self._header = np.random.default_rng(seed), header
        if header and (unknown := sorted(self._cuts.keys() - header)):
            raise ValueError(f"There is no column {some(unknown)}; there are {some(header)}.")
        self.places = {label: place for place, label in enumerate(labels)}
        self._totals = [0.0] * len(self.places)  # Each label's weight.
        self._seen: list[int] = []  # The labels' places, for the rows that count at least.
        self._early: list[tuple[dict[Any, Any], float]] | None = []  # The warm-up, with weights.
        self._keys: list[Hashable] = []  # Of the features, in a row.
        self.sides: dict[int, Side] = {}  # By the place of the label that its rules predict.
        self._rounds, self._next_build, self._next_review = 0, min(_FIRST_TRY, self._warm_up), 0

    def learn_one(self, x: Any, label: Hashable, weight: float = 1.0) -> None:
        """Add one row: a dict, or a list of cells."""
        if weight != 1.0 and not (weight := round_weights(weight, 1).item()):
            return
        place = self.places.get(label, len(self.places))
        cells = self._cells(x)
        for own, side in self.sides.items():
            side.learner.update(cells, place == own, weight=weight)
        if place == len(self.places):
            self.places[label] = place
            self._totals.append(0.0)
        self._totals[place] += weight
        self._seen.append(place)
        self._rounds += 1
        if self._early is not None:
            self._early.append((dict(x) if self._header is None else dict(enumerate(x)), weight))
            self._go_on_warming()
        elif self._rounds % 4096 == 0:
            self._trim()

    def learn(self, table: Any, places: Ints, weights: Floats, *, last: bool = False) -> None:
        """Add a table with the header's columns; `last` ends the warm-up, however short."""
        assert self._header is not None
        columns, weights = columns_of(table)[1], round_weights(weights, len(places))
        if not weights.all():
            kept = weights > 0
            columns, places, weights = [c[kept] for c in columns], places[kept], weights[kept]
        if not len(places):
            return
        if self._early == [] and (last or len(places) >= self._warm_up):
            self._build(dict(enumerate(columns)), places, weights, final=True)
        elif self.sides:
            named = dict(zip(self._header, columns, strict=True))
            kinds = {type(side.cls): side.cls for side in self.sides.values()}
            rows = {kind: _encoded(cls, named, weights) for kind, cls in kinds.items()}
            for own, side in self.sides.items():
                side.learn(rows[type(side.cls)], places == own)
        self._seen += places.tolist()
        self._rounds += len(places)
        self._totals = (self._totals + np.bincount(places, weights, len(self._totals))).tolist()
        if self._early is None:
            self._trim()
            return
        early = (dict(enumerate(row)) for row in zip(*columns, strict=True))
        self._early += zip(early, weights.tolist(), strict=True)
        self._go_on_warming()

    def _trim(self) -> None:
        del self._seen[: -(self._recipe.window or len(self._seen))]

    def _go_on_warming(self) -> None:
        assert self._early is not None
        if self._rounds < self._next_build:
            return
        rows, weights = zip(*self._early, strict=True)
        keys = {key for row in rows for key in row}
        columns = {
            key: [row.get(key) for row in rows]
            for key in (sorted(keys) if self._header else sorted(keys, key=str))
        }
        final = self._rounds >= self._warm_up
        self._build(columns, np.array(self._seen), np.array(weights), final=final)
        self._next_build = 2 * self._rounds if final else min(2 * self._rounds, self._warm_up)

    def _build(self, by_key: dict[Any, Any], places: Ints, weights: Floats, *, final: bool) -> None:
        """Infer the features from these rows, and learn them from scratch."""
        keys = {self._header[key] if self._header else str(key): key for key in by_key}
        if len(keys) < len(by_key):
            raise ValueError(f"Two of the features {some(list(by_key))} have the same name.")
        columns = {name: by_key[key] for name, key in keys.items()}
        usable = usable_features(columns, self._cuts, self._usual_cuts, warn=final)
        if not usable:
            return
        features = Features(strongest(usable, columns, places, self._max_tests), list(keys))
        classes = self._recipe.rule_classes(features)
        encodings = [(cls, _encoded(cls, columns, weights)) for cls in classes]
        self.sides = self._chosen_sides(encodings, places, {})
        self._keys, self._features = [keys[name] for name in features.names], features
        self._early, self._next_review = None if final else self._early, 4 * len(places)

    def _chosen_sides(
        self, encodings: list[tuple[RuleClass, Ledger]], places: Ints, known: dict[int, Side]
    ) -> dict[int, Side]:
        """Return the sides that the labels call for, making those that are not `known`."""
        labels = range(len(self.places))
        plans = {own: best_plan(self._recipe, encodings, places == own) for own in labels}
        if len(plans) == 2:
            own = self._described(plans, next(iter(known), 1))
            plans = {own: plans[own]}
        if self._recipe.free_length:  # Rules that early noise cut too short get another chance.
            known = {
                own: side
                for own, side in known.items()
                if own in plans and plans[own].greedy.length <= (side.cls.max_length or 0)
            }
        sides = {own: known.get(own) or plans[own].side(self._recipe, self._rng) for own in plans}
        for own, side in sides.items():
            side.say = plans[own].greedy.skill if len(sides) > 2 else 1.0
        return sides

    def _described(self, plans: dict[int, Plan], so_far: int) -> int:
        """Return which of two labels the rules predict: the easier to describe, or the later."""
        if self._recipe.model == "auto":
            return min(so_far, 1 - so_far, key=lambda own: plans[own].greedy.loss)
        first, second = self.places
        if isinstance(first, str) and isinstance(second, str):
            return int(second > first)
        return int(sort_key(second) > sort_key(first))

    def refresh(self) -> None:
        """Bring the voters up to date. Until the next row, voting then changes nothing."""
        n_labels = len(self.places)
        outgrown = len(self.sides) != (1 if n_labels == 2 else n_labels)
        if self.sides and (outgrown or self._rounds >= self._next_review):
            kinds = {type(side.cls): side for side in self.sides.values()}
            encodings = [(side.cls, side.rows) for side in kinds.values()]
            self.sides = self._chosen_sides(encodings, np.array(self._seen), self.sides)
            self._next_review = self._rounds + min(3 * self._rounds, self._recipe.window or 2**62)
        for side in self.sides.values():
            side.voters()

    def vote_one(self, x: Any) -> list[float]:
        """Return each label's share of the votes on one row."""
        self.refresh()
        cells, votes = self._cells(x), [0.0] * len(self.places)
        for own, side in self.sides.items():
            votes[own] = side.say * side.committee.vote_one(cells)
        if len(votes) == 2 and self.sides:
            votes[1 - own] = 1 - votes[own]
        votes = votes if any(votes) else self._frequencies()
        total = sum(votes)
        return [vote / total for vote in votes]

    def vote(self, table: Any) -> Floats:
        """Return each label's share of the votes on each row of a table."""
        self.refresh()
        votes = np.zeros((len(table), len(self.places)))
        if self.sides:
            assert self._header is not None
            columns = dict(zip(self._header, columns_of(table)[1], strict=True))
            codes = self._features.rows(columns)
            for own, side in self.sides.items():
                votes[:, own] = side.say * side.committee.vote(codes)
            if len(self.places) == 2:
                votes[:, 1 - own] = 1 - votes[:, own]
        votes[~votes.any(axis=1)] = self._frequencies()
        shares: Floats = votes / votes.sum(axis=1, keepdims=True)
        return shares

    def _frequencies(self) -> list[float]:
        """Return the votes on a row that no rule claims: how often each label goes unclaimed."""
        if not any(self._totals):
            return [1.0] * len(self._totals)
        says = {own: side.say for own, side in self.sides.items()}
        return [total * (1.01 - says.get(own, 0)) for own, total in enumerate(self._totals)]

    def _cells(self, x: Any) -> list[Any]:
        return list(map(x.get if self._header is None else x.__getitem__, self._keys))

    def by_label(self) -> dict[Hashable, Side]:
        """Return the sides, up to date, by the label that their rules predict."""
        self.refresh()
        return {label: self.sides[own] for label, own in self.places.items() if own in self.sides}

    def rules(self) -> dict[Hashable, Rule]:
        """Return each side's voter of least loss."""
        return {label: side.best_voter() for label, side in self.by_label().items()}


def _encoded(cls: RuleClass, columns: Mapping[str, Any], weights: Floats) -> Ledger:
    return cls.stream(columns, np.ones(len(weights), np.bool_)).scaled(weights).ledger


def _names(names: Iterable[Any] | str | None) -> set[str]:
    return {names} if isinstance(names, str) else set(map(str, () if names is None else names))


def _cuts(cuts: Any) -> tuple[dict[str, Any], Any]:
    """Return the cuts by column, and for the rest; checked, so that no column gets the blame."""
    if isinstance(cuts, Mapping):
        return {str(name): checked_cuts(name, own) for name, own in cuts.items()}, USUAL_CUTS
    return {}, checked_cuts("every column", cuts)
