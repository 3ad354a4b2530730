"""Hedge by brute force: it uses only a class's `loss`, `encode` and priors, and plain numpy."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from hedge.classes.base import HypothesisClass, Instance


class BruteForce:
    """Plain Hedge over a list of hypotheses."""

    def __init__(self, cls: HypothesisClass, hypotheses: Iterable[Any]) -> None:
        self.cls, self.hypotheses = cls, list(hypotheses)
        self.values = [tuple(cls.encode(h)) for h in self.hypotheses]
        log_prior, self.lengths = np.zeros((2, len(self.values)))
        for variable, column in zip(cls.variables, zip(*self.values, strict=True), strict=True):
            places = np.array([list(variable.domain).index(value) for value in column])
            log_prior += 0.0 if variable.prior is None else np.log(variable.prior)[places]
            self.lengths += (
                places > 0 if variable.lengths is None else np.take(variable.lengths, places)
            )
        self.log_prior = log_prior - np.logaddexp.reduce(log_prior) + math.log(len(log_prior))
        self.total = np.zeros(len(self.values))
        self.alive = np.ones(len(self.values), np.bool_)

    def losses(self, instance: Instance) -> Any:
        """Return each hypothesis's loss on an instance."""
        return np.array([self.cls.loss(h, *instance) for h in self.hypotheses], np.float64)

    def update(self, instance: Instance, weight: float = 1.0) -> None:
        """Add an instance's losses."""
        self.total += weight * self.losses(instance)

    def inside(self, given: dict[str, Hashable] | None) -> Any:
        """Return which hypotheses are alive and have the given values."""
        names, inside = [variable.name for variable in self.cls.variables], self.alive.copy()
        for name, value in (given or {}).items():
            allowed = value if isinstance(value, list) else [value]
            inside &= [values[names.index(name)] in allowed for values in self.values]
        return inside

    def weigh(self, rate: float, given: dict[str, Hashable] | None = None) -> tuple[Any, float]:
        """Return each hypothesis's probability, and ln Z."""
        inside = self.inside(given)
        least = self.total[inside].min()
        logs = np.where(inside, self.log_prior - rate * (self.total - least), -np.inf)
        log_sum = np.logaddexp.reduce(logs)
        return np.exp(logs - log_sum), float(log_sum - rate * least)
