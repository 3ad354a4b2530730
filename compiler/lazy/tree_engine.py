"""Memory and catching up, around the kernels of the lazy tree."""

import math
from collections.abc import Callable, Generator
from typing import Any, TypeVar

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.distribution import Unsatisfiable
from hedge.compiler.jit import SLICE, Indices, Ints, Source, grown
from hedge.compiler.lazy import sampler, search
from hedge.compiler.lazy.columns import Columns, take_all
from hedge.compiler.lazy.fences import prepared
from hedge.compiler.lazy.moves import Moves
from hedge.compiler.lazy.scratch import Scratch
from hedge.compiler.lazy.tree import COUNTS, SLOT_BYTES, Tree, fold_cold_branches
from hedge.compiler.ledger import Ledger
from hedge.compiler.network import Network

_MOST_SLOTS = 2**32  # Nodes are numbered in 31 bits.
_GROWTH = 8  # Large steps, so that little is copied; pages that are never touched cost nothing.
_WORTH_FOLDING = 8  # A tree that fills up again within this many draws is too small.

_T = TypeVar("_T")
Steps = Generator[bool, None, _T]
"""Work towards a result. It pauses after each slice, and says if it may be abandoned there."""


class TreeEngine:
    """Draws, the best assignment and bounds on ln Z from one lazy tree, a slice at a time.

    Attributes
    ----------
    best_so_far
        Of the latest search for the best assignment.
    """

    def __init__(self, network: Network, meter: Meter) -> None:
        self.support, narrow = prepared(network.support, meter)
        self.best_so_far: Indices | None = None
        self.n_bytes = 0
        hard = self.support.hard
        self._moves = Moves.of(self.support, narrow)
        self._scratch, self._tree = Scratch.of(self._moves), Tree.empty()
        self._columns, self._n_hard = Columns.empty(self._moves), len(hard)
        ledger = Ledger.of(hard, network.space.n_words)
        self._hard_planes = len(ledger.pays) + 1
        self._ready = self._ready_cases = -1
        self._make_room(network, 0, meter)
        if hard:
            take_all(self._columns, self._moves, ledger, 0, len(hard))

    def restart(self) -> bool:
        """Forget all weighted constraints, if there are no others; return whether it did."""
        if self._n_hard or self.support.fence is not None:
            return False
        self._tree.state[:], self._ready = 0, -1
        for array in self._columns:
            array.view(np.uint8).fill(0)
        return True

    def size(self) -> dict[str, int]:
        """Return the number of branches, and how often each kind of step was taken."""
        state = self._tree.state[0]
        return {"nodes": int(state["slots"])} | {name: int(state[name]) for name in COUNTS}

    def draw(
        self, network: Network, rate: float, stops: Ints, out: Indices, source: Source, meter: Meter
    ) -> int:
        """Draw out[i] under the first stops[i] constraints, for one slice; return how many."""
        size = stops.item(-1)
        if size > self._ready or network.ledger.first.item(size) > self._ready_cases:
            self._make_room(network, size, meter)
        parts = self._tree, self._columns, self._moves, self._scratch
        while True:
            done = sampler.draw(*parts, network.ledger, self._n_hard, rate, stops, out, source)
            if done or (status := self._tree.state["status"][0]) == sampler.RUNNING:
                return done
            if status == sampler.EMPTY:
                raise Unsatisfiable
            if status == sampler.WRONG:
                raise RuntimeError("A bound of the lazy tree is too low: this is a bug in hedge.")
            meter.check_time()
            self._grow(meter)
            parts = self._tree, *parts[1:]

    @property
    def in_trial(self) -> bool:
        """Whether a trial is under way. To abandon it would bias the draws."""
        return bool(self._tree.state["waiting"][0])

    def keep_drawing(self, *arguments: Any) -> Steps[int]:
        """Repeat `draw` until it gives some."""
        while not (done := self.draw(*arguments)):
            yield not self.in_trial
        return done

    def best(self, network: Network, meter: Meter) -> Steps[Indices]:
        """Search for an assignment of least loss; the shortest among equals."""
        self._catch_up(network, meter)
        arguments = self._columns, self._moves, self._scratch
        walk = _Walk(self._moves, lambda stack: search.find_best(stack, *arguments), self.n_bytes)
        while True:
            finished = walk.step(meter)
            if walk.stack.state["loss"][0] < np.inf:
                self.best_so_far = walk.stack.best
            elif finished:
                raise Unsatisfiable
            if finished:
                return walk.stack.best
            yield True

    def bound_log_partition(
        self, network: Network, rate: float, tolerance: float, meter: Meter
    ) -> Steps[tuple[float, float]]:
        """Find bounds on ln Z, at most `tolerance` apart, from sums under a falling threshold.

        The threshold's step adapts so that each sum is a few times the work of the last.
        """
        self._catch_up(network, meter)
        threshold = self._moves.root["log_prior"][0] + np.log1p(self._moves.columns["odds"]).sum()
        step, last_work = 1.0, 0
        while True:
            most_work = 30 * last_work + 10**7
            result = yield from self._sum_above(threshold - step, rate, most_work, meter)
            if result is None:
                step /= 3
                last_work *= 2
                continue
            lower, upper, work = result
            if upper == -np.inf:
                raise Unsatisfiable
            if upper - lower <= tolerance:
                return lower - rate * network.offset, upper - rate * network.offset
            threshold = min(threshold - step, upper)
            step *= min(2.0, math.log(3) / math.log(max(work / max(last_work, 1), 1.1)))
            last_work = work

    def _sum_above(
        self, threshold: float, rate: float, most_work: int, meter: Meter
    ) -> Steps[tuple[float, float, int] | None]:
        """Find bounds on ln Z and the work done; None if there would be too much."""
        moves = self._moves._replace(columns=self._moves.columns.copy())
        arguments = self._columns, moves, self._scratch, rate
        walk = _Walk(moves, lambda stack: search.sum_above(stack, *arguments), self.n_bytes)
        state = walk.stack.state[0]
        state["threshold"] = threshold
        while not walk.step(meter):
            yield True
            if state["work"] > most_work:
                return None
        lower = float(state["lower"])
        return lower, float(np.logaddexp(lower, state["gap"])), int(state["work"])

    def _catch_up(self, network: Network, meter: Meter) -> None:
        self._make_room(network, network.size, meter)
        seen, step = self._seen(), SLICE // (50 + network.space.n_literals)
        for start in range(seen, network.size, step):
            if start > seen:  # However short the limit, a search gets to offer a best so far.
                meter.check_time()
            take_all(
                self._columns, self._moves, network.ledger, start, min(start + step, network.size)
            )

    def _seen(self) -> int:
        return int(self._columns.tally["size"][0]) - self._n_hard

    def _make_room(self, network: Network, size: int, meter: Meter) -> None:
        """Make the columns large enough for `size` constraints, and for a few more of one case."""
        first, seen = network.ledger.first, max(self._seen(), 0)
        words = self._columns.words[: -(-(seen + self._n_hard) // 64)]
        widest = int(np.diff(first[seen : size + 1]).max(initial=1))
        self._ready, self._ready_cases = size + 256, int(first[size]) + 256
        # A word has as many planes as its widest constraint has cases.
        n_words = (self._ready - seen) // 64 + 2
        n_planes = int(words["plane_end"].max(initial=0)) + self._hard_planes + 256
        n_planes += min(n_words * widest, n_words + int(first[size] - first[seen]))
        needed = (n_planes + self._ready // 64) * self._columns.kills.shape[
            1
        ] * 8 + 42 * self._ready
        meter.reserve(needed + SLOT_BYTES * len(self._tree.move), "lazy engine")
        self._columns = self._columns.with_room(self._n_hard + self._ready, n_planes)
        self._column_bytes = needed
        self.n_bytes = needed + SLOT_BYTES * len(self._tree.move)

    def _grow(self, meter: Meter) -> None:
        """Give the tree more room or, failing that, fold its cold half if that is worth it."""
        # The columns grow too, and the old tree lives until it is copied.
        spare = (meter.memory - 2 * self._column_bytes) / (1 + 1 / _GROWTH)
        size, state = int(min(spare // SLOT_BYTES, _MOST_SLOTS)), self._tree.state[0]
        while size // _GROWTH > max(2 * len(self._tree.move), 2**15):
            size //= _GROWTH
        if size > 1.5 * len(self._tree.move):
            n_bytes = self._column_bytes + SLOT_BYTES * size
            meter.reserve(n_bytes, "lazy tree")
            self._tree, self.n_bytes = self._tree.resized(size), n_bytes
        elif state["served"] >= _WORTH_FOLDING or not state["folded"]:
            fold_cold_branches(self._tree)
        else:
            raise meter.out_of_memory("lazy tree")


class _Walk:
    """A depth-first search in progress."""

    def __init__(self, moves: Moves, run: Callable[[search.Stack], int], n_bytes: int) -> None:
        self.stack = search.Stack.of(moves, 8 * len(moves.columns))
        self._run, self._n_bytes = run, n_bytes

    def step(self, meter: Meter) -> bool:
        """Search for a moment; return whether the search is over."""
        status = self._run(self.stack)
        if status == search.FULL:
            used = len(self.stack.move)
            meter.reserve(self._n_bytes + 3 * used * search.SLOT_BYTES, "search")
            move, bound, notes = (grown(array, 2 * used, used) for array in self.stack[:3])
            self.stack = self.stack._replace(move=move, bound=bound, notes=notes)
        return status == search.FINISHED
