"""A distribution given entry by entry."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hedge.compiler.distribution import TIE, Distribution
from hedge.compiler.jit import (
    Flags,
    Floats,
    Indices,
    Ints,
    Source,
    Words,
    bit,
    helper,
    kernel,
    uniform,
)
from hedge.compiler.space import Space


class Listed(Distribution):
    """`has` holds, for each literal, a bitset of the entries with it. An infinite loss is out."""

    def __init__(
        self,
        space: Space,
        has: Words,
        log_prior: Floats,
        loss: Floats,
        rate: float,
        constant: float,
    ) -> None:
        self.space, self._has, self._log_prior, self._loss = space, has, log_prior, loss
        self._rate, self._constant = rate, constant
        least = float(loss.min()) if loss.min() < np.inf else 0.0
        self.log_constant = constant - rate * least
        self._log_weights = log_prior - rate * (loss - least)
        self._log_total = _log_sum(self._log_weights)

    def _with(self, literals: Flags | int) -> Flags:
        """Return which entries have any of `literals`."""
        words = np.bitwise_or.reduce(np.atleast_2d(self._has[literals]), axis=0)
        flags = np.unpackbits(words.view(np.uint8), count=len(self._loss), bitorder="little")
        return flags.view(np.bool_)

    @cached_property
    def _chances(self) -> Floats:
        return np.exp(self._log_weights - self._log_total)

    def _assignment(self, entry: int) -> Indices:
        out = np.empty((1, len(self.space.variables)), np.uint32)
        _read_all(self._has, self.space.start, np.array([entry]), out)
        assignment: Indices = out[0]
        return assignment

    def log_mass(self, cube: int = 0) -> float:
        if not cube:
            return self._log_total
        return _log_sum(self._log_weights[~self._with(~self.space.inside(cube))])

    def given(self, cube: int) -> "Listed":
        space = self.space.within(cube)
        loss = np.where(self._with(~space.allowed), np.inf, self._loss)
        return Listed(space, self._has, self._log_prior, loss, self._rate, self._constant)

    def count(self) -> int:
        return int(np.count_nonzero(self._loss < np.inf))

    def marginals(self) -> Floats:
        return np.array([self._chances @ self._with(i) for i in range(self.space.n_literals)])

    def entropy(self) -> float:
        used = self._chances > 0
        return float(self._chances[used] @ (self._log_total - self._log_weights[used]))

    def best(self) -> Indices:
        tied = np.flatnonzero(self._loss <= self._loss.min() * (1 + TIE))
        lengths = np.zeros(len(tied), np.int64)
        for literal in np.flatnonzero(self.space.length).tolist():
            lengths += self.space.length[literal] * self._with(literal)[tied]
        return self._assignment(tied[lengths.argmin()])

    def ranked(self) -> Iterator[tuple[Indices, float]]:
        for entry in np.argsort(-self._log_weights, kind="stable")[: self.count()]:
            yield self._assignment(entry), float(self._log_weights[entry])

    @cached_property
    def _running(self) -> Floats:
        return np.cumsum(self._chances)

    def draw(self, out: Indices, source: Source) -> None:
        places = np.empty(len(out))
        _fill_uniform(places, source)
        entries = self._running.searchsorted(places * self._running[-1], side="right")
        _read_all(self._has, self.space.start, entries, out)


def _log_sum(logs: Floats) -> float:
    top = logs.max(initial=-np.inf)
    return float(top + np.log(np.exp(logs - top).sum())) if top > -np.inf else -np.inf


@kernel
def _fill_uniform(out: Floats, source: Source) -> None:
    for index in range(len(out)):
        out[index] = uniform(source)


@helper
def read_entry(has: Words, start: Ints, entry: int, out: Indices) -> None:
    """Fill `out` with an entry's assignment."""
    for variable in range(len(out)):
        literal = start[variable]
        while not has[literal, entry >> 6] & bit(entry):
            literal += 1
        out[variable] = literal - start[variable]


@kernel
def _read_all(has: Words, start: Ints, entries: Ints, out: Indices) -> None:
    for row in range(len(entries)):
        read_entry(has, start, entries[row], out[row])
