"""Experts, subsets of a fixed size, and rankings."""

from collections.abc import Hashable, Iterable
from itertools import islice, product
from numbers import Integral
from typing import Any

import numpy as np

from hedge.classes.decisions import Decision, DecisionSet, spread_of_size
from hedge.compiler.budget import Meter
from hedge.compiler.circuits.circuit import FALSE, TRUE
from hedge.compiler.diagrams.zdd import NODE_BYTES, Zdd
from hedge.compiler.jit import Floats
from hedge.compiler.space import MAX_LITERALS, whole_number

MAX_RANKED = 22


def _items(n: int | Iterable[Hashable]) -> list[Hashable]:
    """Return the items 0 to n - 1, or those that are named."""
    if isinstance(n, Integral | str) or not isinstance(n, Iterable):
        n = range(whole_number("n", n, 1))
    items = list(islice(n, MAX_LITERALS))
    if not 0 < len(items) < MAX_LITERALS:
        raise ValueError(f"There must be from 1 to {MAX_LITERALS // 2:,} items.")
    return items


class Subsets(DecisionSet):
    """Exactly `k` of `n` items; `n` may be their names. A round costs O(k (n - k)).

    >>> Subsets(5, 2).count()
    10
    """

    def __init__(self, n: int | Iterable[Hashable], k: int) -> None:
        super().__init__(_items(n))
        self.k = whole_number("k", k)
        if k > len(self.items):
            raise ValueError(f"k is {k}, but there are only {len(self.items)} items.")

    def family(self, meter: Meter) -> Zdd:
        n, k = len(self.items), self.k
        meter.reserve(NODE_BYTES * k * (n - k + 1), "circuit of the subsets")
        # A node has `need` items still to choose, and may still pass over `spare`.
        need, spare = np.meshgrid(np.arange(1, k + 1), np.arange(n - k + 1), indexing="ij")
        order = np.argsort(need + spare, axis=None, kind="stable")
        need, spare = need.ravel()[order], spare.ravel()[order]
        node = np.full((k + 1, n - k + 2), FALSE)
        node[0, :-1], node[need, spare] = TRUE, 2 + np.arange(len(order))
        rows = np.stack([n - need - spare, node[need, spare - 1], node[need - 1, spare]], axis=1)
        return Zdd(self.space, np.vstack([[(n, 0, 0)] * 2, rows]).astype(np.uint32), node[k, n - k])

    def spread(self, losses: Floats) -> Any:
        return spread_of_size(losses, self.k)


class Experts(Subsets):
    """One of `n` experts; `n` may be their names."""

    def __init__(self, n: int | Iterable[Hashable]) -> None:
        super().__init__(n, 1)


class Ranking(Decision):
    """A permutation matrix, row by row; a row is a position."""

    @property
    def order(self) -> list[Hashable]:
        """The items, first to last."""
        return [item for _, item in self.chosen]  # type: ignore[misc, has-type]

    def __str__(self) -> str:
        return " > ".join(map(str, self.order))


class Rankings(DecisionSet):
    """Orders of `n` items; `n` may be their names. A round costs O(n 2^n).

    There is a variable for each (position, item), named like ``"b@0"``; a round's losses may
    also be a square matrix with a row for each position.

    >>> Rankings(5).count()
    120
    """

    decision = Ranking

    def __init__(self, n: int | Iterable[Hashable]) -> None:
        self.ranked = _items(n)
        if len(self.ranked) > MAX_RANKED:
            raise ValueError(f"At most {MAX_RANKED} items can be ranked: a round costs n 2^n.")
        pairs = list(product(range(len(self.ranked)), self.ranked))
        super().__init__(pairs, [f"{item}@{position}" for position, item in pairs])

    def _checked(self, losses: Any, n_axes: int) -> Floats:
        if np.ndim(losses) == n_axes + 1 and np.shape(losses)[-2:] == (len(self.ranked),) * 2:
            losses = np.reshape(losses, (*np.shape(losses)[:-2], -1))
        return super()._checked(losses, n_axes)

    def family(self, meter: Meter) -> Zdd:
        n = len(self.ranked)
        meter.reserve(NODE_BYTES * n * 2 ** (n - 1), "circuit of the rankings")
        sets, size = np.arange(2**n), 2
        rows = [np.array([(n * n, 0, 0)] * 2, np.uint32)]
        # For each set of items that are placed: its node that offers the first item left.
        entry = np.where(sets == 2**n - 1, TRUE, FALSE)
        for position in reversed(range(n)):
            meter.check_time()
            placed = sets[np.bitwise_count(sets) == position]
            for item in reversed(range(n)):
                free = placed[placed >> item & 1 == 0]
                level = np.full(len(free), position * n + item)
                rows.append(
                    np.stack([level, entry[free], entry[free | 1 << item]], axis=1).astype(
                        np.uint32
                    )
                )
                entry[free] = size + np.arange(len(free))
                size += len(free)
        return Zdd(self.space, np.concatenate(rows), int(entry[0]))

    def spread(self, losses: Floats) -> Any:
        n = len(self.ranked)
        return np.ptp(losses.reshape(*losses.shape[:-1], n, n), axis=-1).sum(axis=-1)
