"""Sets of vertices as the bits of integers, and work on many of them spread over the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from typing import Any, Self

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.jit import Ints

TASK = 12_000_000
"""Terms in one call of a kernel: a few hundredths of a second."""


@cache
def by_size(n_members: int) -> list[Ints]:
    """Return the sets of each size, in rising order."""
    sizes = np.bitwise_count(np.arange(2**n_members))
    return [np.flatnonzero(sizes == size) for size in range(n_members + 1)]


def members_of(whole: int) -> list[int]:
    """Return the members of a set.

    >>> members_of(0b1010)
    [1, 3]
    """
    return [member for member in range(whole.bit_length()) if whole >> member & 1]


def subsets_of(whole: int) -> Ints:
    """Return the subsets of a set in rising order, so that their complements fall.

    >>> subsets_of(0b1010).tolist()
    [0, 2, 8, 10]
    """
    subsets = np.zeros(1 << whole.bit_count(), np.int64)
    for place, member in enumerate(members_of(whole)):
        subsets[1 << place : 2 << place] = subsets[: 1 << place] + (1 << member)
    return subsets


def slices(sets: Ints, terms_each: int) -> list[Ints]:
    """Return `sets` in equal parts that are each at most one task."""
    n_parts = -(-len(sets) * terms_each // TASK)
    return [sets] if n_parts <= 1 else np.array_split(sets, min(n_parts, len(sets)))


class Crew:
    """Runs independent tasks, on `size` threads: one a core, if a job's `terms` are worth that."""

    def __init__(self, terms: float, meter: Meter) -> None:
        self.size, self._pool, self._meter, self._dismissed = 1, None, meter, False
        if terms > TASK:
            from loky import cpu_count  # It knows a container's quota.

            self.size = cpu_count()
            self._pool = ThreadPoolExecutor(self.size)

    def check(self) -> None:
        """Raise if the time is up or the job was given up. A long task calls it now and then."""
        self._meter.check_time()
        if self._dismissed:
            raise CancelledError

    def run(self, work: Callable[..., None], tasks: Iterable[tuple[Any, ...]]) -> None:
        """Call `work(*task)` for each task."""

        def checked(task: tuple[Any, ...]) -> None:
            self.check()
            work(*task)

        list((self._pool.map if self._pool else map)(checked, tasks))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dismissed = True
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
