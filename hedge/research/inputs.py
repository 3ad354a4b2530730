"""Checks of the arguments that the tools share."""

from collections.abc import Iterable, Iterator
from typing import Any

from hedge.checks import checked_budget
from hedge.classes.base import HypothesisClass
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.space import whole_number
from hedge.learner import Hedge

Instance = tuple[Any, ...]
"""The arguments of one `update`."""


def meter_of(budget: Budget | None) -> Meter:
    """Return a meter for one call."""
    return Meter(checked_budget(budget))


def checked_class(cls: Any) -> HypothesisClass:
    """Return `cls`, if it is a hypothesis class."""
    if not isinstance(cls, HypothesisClass):
        raise TypeError(f"{cls!r} is not a hypothesis class of one size, such as Monomials(4).")
    return cls


def checked_learner(learner: Any) -> Hedge:
    """Return `learner`, if it is a `Hedge`."""
    if not isinstance(learner, Hedge):
        raise TypeError(f"{learner!r} is not a learner; pass fed(cls, instances), or any Hedge.")
    return learner


def checked_instances(instances: Iterable[Any]) -> Iterator[Instance]:
    """Yield the instances, each of which must be a tuple or list of arguments."""
    for instance in instances:
        if not isinstance(instance, tuple | list):
            raise TypeError(
                f"The instance {instance!r} is not a tuple of update's arguments, "
                "such as (x, y) or (losses,)."
            )
        yield tuple(instance)


def whole_numbers(name: str, values: Any, least: int = 1) -> list[int]:
    """Return one whole number or several as a sorted list."""
    listed = list(values) if isinstance(values, Iterable) else [values]
    if not listed:
        raise ValueError(f"{name} is empty; pass one or more whole numbers.")
    return sorted({whole_number(name, value, least) for value in listed})


def fed(cls: HypothesisClass, instances: Iterable[Instance], **options: Any) -> Hedge:
    """Return `Hedge(cls, **options)` after an update with each instance; nothing is compiled."""
    learner = Hedge(cls, **options)
    for instance in checked_instances(instances):
        learner.update(*instance)
    return learner
