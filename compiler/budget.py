"""Limits on memory and time, and the error for reaching them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from time import monotonic
from typing import Any

import psutil


@dataclass(frozen=True)
class Budget:
    """What the engines may spend.

    Parameters
    ----------
    memory
        Bytes for all compiled structures together; by default a quarter of the machine's.
    seconds
        Time for each call; by default there is no limit.
    """

    memory: float = field(default_factory=lambda: psutil.virtual_memory().total // 4)
    seconds: float | None = None

    def __post_init__(self) -> None:
        seconds = math.inf if self.seconds is None else self.seconds
        for name, value in (("memory", self.memory), ("seconds", seconds)):
            if not (isinstance(value, Real) and value > 0):
                raise ValueError(f"Budget {name} is {value!r}; pass a positive number.")


class BudgetExceeded(RuntimeError):
    """An exact answer did not fit in the budget. The learner is as after its last whole round.

    Attributes
    ----------
    limit
        ``"memory"`` or ``"seconds"``.
    reason, advice
        The two halves of the message: what was hit, and what would work.
    trace
        From `play`: the rounds that were completed.
    best
        From a search for the best hypothesis: the best one found and its loss, unproved.
    """

    def __init__(self, limit: str, reason: str) -> None:
        super().__init__(limit, reason)
        self.limit, self.reason = limit, reason
        self.advice = f"Raise Budget({limit}=)."
        self.trace: Any = None
        self.best: Any = None

    def __str__(self) -> str:
        return f"{self.reason} {self.advice}"


class Meter:
    """One call's spending against a budget.

    `on_reserve` hears of each reservation before it is made, and may free other memory.
    """

    __slots__ = ("budget", "deadline", "memory", "on_reserve")

    def __init__(self, budget: Budget) -> None:
        self.budget, self.memory = budget, budget.memory
        self.deadline = math.inf if budget.seconds is None else monotonic() + budget.seconds
        self.on_reserve: Callable[[float], None] | None = None

    def check_time(self) -> None:
        """Raise if the call's time is up."""
        if monotonic() > self.deadline:
            reason = f"The time limit of {self.budget.seconds:g} s was reached."
            raise BudgetExceeded("seconds", reason)

    def reserve(self, n_bytes: float, what: str) -> None:
        """Raise unless `what` may take `n_bytes` in all."""
        if n_bytes > self.memory:
            raise self.out_of_memory(what)
        if self.on_reserve:
            self.on_reserve(n_bytes)

    def beside(self, n_bytes: float) -> "Meter":
        """Return the meter for another structure, while `n_bytes` are taken."""
        rest = Meter(self.budget)
        rest.deadline, rest.memory = self.deadline, max(self.memory - n_bytes, 0)
        rest.on_reserve = lambda more: self.reserve(min(n_bytes + more, self.memory), "")
        return rest

    def out_of_memory(self, what: str) -> BudgetExceeded:
        """Return the error for `what` not fitting."""
        megabytes = self.budget.memory / 2**20
        size = f"{megabytes:,.0f}" if megabytes >= 10 else f"{megabytes:.2g}"
        return BudgetExceeded("memory", f"The {what} does not fit the memory limit of {size} MB.")
