"""Checks of the arguments that several learners take."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hedge.classes.base import HypothesisClass
from hedge.classes.cells import as_label, unmasked
from hedge.classes.rules import RuleClass
from hedge.compiler.budget import Budget
from hedge.compiler.jit import Floats
from hedge.descent import LARGEST


def checked_budget(budget: Any) -> Budget:
    """Return `budget`, or the default one for None."""
    if not isinstance(budget, Budget | None):
        raise TypeError(f"budget is {budget!r}; pass hedge.Budget(memory=, seconds=).")
    return budget or Budget()


def positive(name: str, value: Any) -> float:
    """Return `value` as a float, or raise unless it is positive and finite."""
    if not (isinstance(value, Real) and 0 < float(value) <= 1e100):
        raise ValueError(f"{name} is {value!r}; pass a positive number.")
    return float(value)


def round_weights(weight: Any, n_rounds: int) -> Floats:
    """Return a weight for each round, from one number or from that many."""
    weights = np.asarray(unmasked(weight), np.float64)
    if weights.shape not in ((), (n_rounds,)):
        raise ValueError(
            f"weight has shape {weights.shape}; pass one number a round, ({n_rounds},)."
        )
    bad = weights[~((weights == 0) | ((weights >= 1e-50) & (weights <= 1e50)))]
    if bad.size:
        raise ValueError(f"A weight is {bad[0]}; weights are 0, or from 1e-50 to 1e50.")
    return np.broadcast_to(weights, (n_rounds,))


def class_weights(cls: HypothesisClass, weights: Mapping[Any, float] | None) -> list[float]:
    """Return the weights of the labels 0 and 1, or nothing."""
    if weights is None:
        return []
    if not (isinstance(cls, RuleClass) and isinstance(weights, Mapping)):
        raise ValueError("class_weight is for rule classes; pass a dict such as {1: 10}.")
    by_label = {as_label(label): weight for label, weight in weights.items()}
    pair: list[float] = round_weights(
        [by_label.get(False, 1.0), by_label.get(True, 1.0)], 2
    ).tolist()
    return pair


def fraction(name: str, value: Any) -> float:
    """Return `value` as a float, or raise unless it is from 0 to 1."""
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise ValueError(f"{name} is {value!r}; pass a number from 0 to 1.")
    return float(value)


def numbers(name: str, values: ArrayLike) -> Floats:
    """Return `values` as an array of floats, or raise unless all are finite."""
    try:
        array = np.asarray(unmasked(values), np.float64, order="C")
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers, in rows of equal length ({error}).") from None
    if array.size and not -LARGEST <= array.min() <= array.max() <= LARGEST:
        where = tuple(np.argwhere(~(np.abs(array) <= LARGEST))[0].tolist())
        raise ValueError(
            f"{name}{list(where) or ''} is {array[where]}; pass finite numbers, "
            f"at most {LARGEST} in size."
        )
    return array
