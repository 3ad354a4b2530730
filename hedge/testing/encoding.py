"""The check that a class has exactly one assignment for each hypothesis."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from hedge.classes.base import HypothesisClass, Instance
from hedge.compiler.budget import Budget, Meter
from hedge.testing.queries import expect


def check_encoding(
    cls: HypothesisClass, instances: Sequence[Instance], key: Callable[[Any], Hashable] | None
) -> dict[tuple[Hashable, ...], Any]:
    """Return each assignment's hypothesis, if they match one to one and `encode` undoes it."""
    meter, decoded = Meter(Budget()), {}
    for batch in cls.support(meter).circuit(meter).assignments(cls.space.allowed):
        for row in batch:
            values = tuple(v.domain[i] for v, i in zip(cls.variables, row.tolist(), strict=True))
            decoded[values] = cls.decode(values)
    encoded = {values: _encoded(cls, h) for values, h in decoded.items()}
    equal = _equal_groups(cls, decoded, instances)
    keyed = [] if key is None else _groups(decoded, key)
    for group in (*equal, *keyed):
        _report_twins(decoded, group)
    for values, again in encoded.items():
        if again != values:
            # Where `==` is no help, two that encode alike and pay alike are taken to be one.
            twins = [other for other in encoded if encoded[other] == again]
            if len({_signature(cls, decoded[twin], instances) for twin in twins}) == 1:
                _report_twins(decoded, twins)
            raise AssertionError(
                f"encode and decode disagree: {values} decodes to {decoded[values]}, "
                f"which encodes to {again}."
            )
    listed = Counter(_encoded(cls, h) for h in cls)
    expect(listed == Counter(encoded.values()), "Iteration and decode give different hypotheses.")
    return decoded


def _encoded(cls: HypothesisClass, hypothesis: Any) -> tuple[Hashable, ...]:
    try:
        values = tuple(cls.encode(hypothesis))
        hash(values)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise AssertionError(
            f"encode and decode disagree: encode gives no values for {hypothesis} ({error})."
        ) from error
    return values


def _groups(items: dict[Any, Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    """Return the keys of `items`, grouped by `key` of their values."""
    groups: dict[Hashable, list[Any]] = {}
    for name, item in items.items():
        groups.setdefault(key(item), []).append(name)
    return list(groups.values())


def _signature(cls: HypothesisClass, hypothesis: Any, instances: Sequence[Instance]) -> Hashable:
    return tuple(cls.loss(hypothesis, *instance) for instance in instances)


def _equal_groups(
    cls: HypothesisClass, decoded: dict[Any, Any], instances: Sequence[Instance]
) -> Iterable[Sequence[Any]]:
    """Return assignments whose hypotheses are `==`, whether or not those have a hash."""
    try:
        return _groups(decoded, lambda hypothesis: hypothesis)
    except TypeError:  # Equal hypotheses pay alike, so only such are compared.
        alike = _groups(decoded, lambda hypothesis: _signature(cls, hypothesis, instances))
        pairs = (pair for group in alike for pair in combinations(group, 2))
        return (pair for pair in pairs if _equal(decoded[pair[0]], decoded[pair[1]]))


def _equal(one: Any, other: Any) -> bool:
    try:
        same = one == other
        return same if isinstance(same, bool) else bool(np.all(same))
    except ValueError:  # Arrays of unlike shapes, or inside a container.
        return False


def _report_twins(decoded: dict[Any, Any], group: Sequence[Any]) -> None:
    if len(group) > 1:
        raise AssertionError(
            f"{decoded[group[0]]} is encoded in {len(group)} ways, which skews the prior: "
            f"{group[0]} and {group[1]} both decode to it. Keep one with a hard constraint."
        )
