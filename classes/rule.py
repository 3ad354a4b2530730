"""Tests of features, and rules made of them."""

import json
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from hedge.classes.features import Codes, Features
from hedge.classes.fields import MISTAKES, Fields
from hedge.classes.notebook import facts_html
from hedge.classes.rule_data import comparison_data, features_data, read_comparison, read_features
from hedge.compiler.jit import Flags

_FORMAT, _VERSION = "compact-hedge rule", 1


class Test(NamedTuple):
    """Passes when a feature's code is from `low` to `high` or, if `outside`, any other code."""

    feature: int
    low: int
    high: int
    outside: bool = False

    def passes(self, codes: Any) -> Any:
        """Return whether a code, or each of an array of them, passes."""
        return (codes >= 0) & (((self.low <= codes) & (codes <= self.high)) != self.outside)

    def length(self, features: Features) -> int:
        """Return the number of comparisons that it makes."""
        feature = features[self.feature]
        return (self.low > 0) + (self.high < len(feature.cuts)) if feature.cuts else 1

    def value(self, features: Features) -> Hashable:
        """Return what stands for it in a variable's domain: a category, or the test in words."""
        feature = features[self.feature]
        return self.words(features) if feature.cuts else feature.values[self.low]

    def words(self, features: Features) -> str:
        """Return the test in the words of the data."""
        feature = features[self.feature]
        name, cuts = feature.name, feature.cuts
        if feature.declared and feature.arity == 2:
            return name if self.low else f"not {name}"
        if not cuts:
            return f"{name} = {feature.values[self.low]}"
        if self.high == len(cuts):
            return f"{name} > {cuts[self.low - 1]}"
        if self.low == 0:
            return f"{name} <= {cuts[self.high]}"
        low, high = cuts[self.low - 1], cuts[self.high]
        return (
            f"{name} <= {low} or {name} > {high}" if self.outside else f"{low} < {name} <= {high}"
        )


Terms = tuple[tuple[Test, ...], ...]


class Rule:
    """A hypothesis of a rule class: true when all tests of one of its terms pass.

    `rule(x)` judges a row, `rule.predict(table)` a table, and `str(rule)` is readable.
    """

    __slots__ = ("_read", "_terms", "features", "indices")

    def __init__(
        self, features: Features, indices: tuple[int, ...], read: Callable[[tuple[int, ...]], Terms]
    ) -> None:
        self.features, self.indices, self._read = features, indices, read
        self._terms: Terms | None = None

    @property
    def terms(self) -> Terms:
        """The conjunctions of which the rule is the disjunction."""
        if self._terms is None:
            self._terms = self._read(self.indices)
        return self._terms

    @property
    def length(self) -> int:
        """The number of comparisons in the rule."""
        return sum(test.length(self.features) for term in self.terms for test in term)

    def __call__(self, x: Any) -> bool:
        codes = self.features.row(x).tolist()
        return any(all(test.passes(codes[test.feature]) for test in term) for term in self.terms)

    def predict(self, table: Any) -> Flags:
        """Return the rule's verdict on each row."""
        return self.verdicts(self.features.rows(table))

    def verdicts(self, codes: Codes) -> Flags:
        """Return the rule's verdict on each row that `features.rows` has coded."""
        verdicts = np.zeros(len(codes), np.bool_)
        for term in self.terms:
            verdicts |= np.all([test.passes(codes[:, test.feature]) for test in term], axis=0)
        return verdicts

    def to_dict(self) -> dict[str, Any]:
        """Return the rule as JSON's types, in the words of the data; see docs/saving.md."""
        terms = [
            {"all": [comparison_data(self.features[test.feature], *test[1:]) for test in term]}
            for term in self.terms
        ]
        head = {"format": _FORMAT, "version": _VERSION, "text": str(self), "any": terms}
        return head | features_data(self.features)

    def to_json(self) -> str:
        """Return `to_dict` as text. It holds no training row, and needs no learner to predict."""
        return json.dumps(self.to_dict(), indent=1)

    @staticmethod
    def from_dict(data: Any) -> "Rule":
        """Return the rule that `to_dict` described. It predicts, but belongs to no class."""
        fields = Fields(data)
        fields.choice("format", [_FORMAT])
        if (version := fields.whole("version", 1)) > _VERSION:
            raise ValueError(f"it is in format version {version}; upgrade compact-hedge.")
        features = read_features(fields)
        terms = tuple(
            tuple(Test(*read_comparison(test, features)) for test in term.parts("all"))
            for term in fields.parts("any")
        )
        return _with_terms(features, (), terms)

    @staticmethod
    def from_json(text: str | bytes) -> "Rule":
        """Return the rule that `to_json` wrote."""
        try:
            return Rule.from_dict(json.loads(text))
        except MISTAKES as error:
            raise ValueError(f"The text is not a rule in JSON: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_terms, (self.features, self.indices, self.terms)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rule):
            return NotImplemented
        same = self.indices == other.indices and self.terms == other.terms
        return same and self.features == other.features

    def __hash__(self) -> int:
        return hash(self.indices)

    def __str__(self) -> str:
        parts = [" and ".join(test.words(self.features) for test in term) for term in self.terms]
        if len(parts) > 1:
            parts = [f"({p})" if len(t) > 1 else p for p, t in zip(parts, self.terms, strict=True)]
        return "true" if () in self.terms else " or ".join(parts) or "false"

    def __repr__(self) -> str:
        return f"<Rule {self}>"

    def _repr_html_(self) -> str:
        terms = [str(_with_terms(self.features, (), (term,))) for term in self.terms]
        return facts_html("Rule", {"true if": "\nor ".join(terms) or "false"})


def _with_terms(features: Features, indices: tuple[int, ...], terms: Terms) -> Rule:
    return Rule(features, indices, lambda _: terms)
