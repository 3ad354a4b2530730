"""A learner's state. It is immutable, so that one assignment commits a round."""

import math
from bisect import bisect_left
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from hedge.classes.base import Stream
from hedge.compiler.jit import Floats
from hedge.compiler.ledger import Ledger
from hedge.compiler.network import Network
from hedge.rates import Progress, Schedule

_BLOCKS = 8  # A window is dropped an eighth at a time, since each drop restarts the engines.
LEAST_RATE = 1e-300  # For a rate of 0, which cannot multiply a hard constraint's infinite loss.


class Block(NamedTuple):
    """What some consecutive rounds added to the network."""

    rounds: int
    size: int
    offset: float
    linear: Any  # Floats, or None.

    def plus(self, other: "Block") -> "Block":
        """Return both blocks as one."""
        linear = None if self.linear is None else self.linear + other.linear
        return Block(
            self.rounds + other.rounds, self.size + other.size, self.offset + other.offset, linear
        )


class Observed(NamedTuple):
    """What a learner keeps of its rounds of partial information."""

    n_totals: int = 0  # The rounds of which only the total cost was known.
    usual_cost: float = 0.0  # A running mean of those costs.
    guess: Any = 0.0  # Of each item's loss, from those costs: Floats, or one number for all.
    risky: bool = False  # Whether estimates can be far below zero, which calls for exploring.


class History(NamedTuple):
    """The network after some rounds, and the next round's rate."""

    schedule: Schedule
    window: int | None
    network: Network
    progress: Progress
    rate: float
    rounds: int
    forgotten: int  # The rounds that have left the window.
    blocks: tuple[Block, ...]  # What the network started with, then the window's rounds.
    discount: float = 1.0
    observed: Observed = Observed()

    @classmethod
    def start(
        cls,
        schedule: Schedule,
        window: int | None,
        network: Network,
        count: int,
        discount: float = 1.0,
    ) -> "History":
        """Return the history before the first round."""
        log_size = math.log(max(count, 2))
        # With losses from the start the first rate matters: it is that for a range of 1.
        progress = Progress(log_size, 1.0, 0.0, log_size) if network.size else Progress(log_size)
        rate = max(schedule.rate(progress, math.inf), LEAST_RATE)
        blocks = (Block(0, *network[2:]),)
        return cls(schedule, window, network, progress, rate, 0, 0, blocks, float(discount))

    @property
    def memory(self) -> float:
        """How many rounds count: all, those in the window, or the sum of their discounts."""
        if self.discount < 1:
            return (1 - self.discount**self.rounds) / (1 - self.discount)
        return min(self.rounds, self.window or self.rounds)

    def extended(self, ledger: Ledger, block: Block) -> Network:
        """Return the network with more rounds, whose constraints `ledger` already holds."""
        support, _, size, offset, linear = self.network
        linear = None if linear is None else linear + block.linear
        return Network(support, ledger, size + block.size, offset + block.offset, linear)

    def after(
        self, network: Network, block: Block, peak: float, squares: float, gap: float
    ) -> "History":
        """Return the history with more rounds, within which neither rate nor window moved."""
        progress, rounds = self._progress_after(peak, squares, gap), self.rounds + block.rounds
        rate = self._rate_at(progress)
        if self.discount < 1:
            network = self._discounted(block)
        history = History(self.schedule, self.window, network, progress, rate, rounds, *self[6:])
        return history if self.window is None else history._slid(self.window, block)

    def _discounted(self, block: Block) -> Network:
        """Return the network with its rounds so far discounted, and one more round."""
        support, ledger, size, offset, linear = self.network
        assert linear is not None
        offset -= (1 - self.discount) * (offset - self.blocks[0].offset)
        linear = self.discount * linear + block.linear
        return Network(support, ledger, size, offset + block.offset, linear)

    def steady_rounds(self, ranges: Floats, gaps: Floats | None = None) -> int:
        """Return how many of the coming rounds are played before the rate or the window moves.

        A schedule that needs the gap may move after any round whose `gaps` are not given.
        """
        if len(ranges) == 1 or self.discount < 1 or (self.schedule.needs_gap and gaps is None):
            return 1
        if self.window is not None:
            length = _block_length(self.window)
            full = self.forgotten + self.window - self.rounds
            ranges = ranges[: max(1, min(length - self.rounds % length, full))]
            if len(ranges) == 1:
                return 1
        peaks, squares = np.maximum.accumulate(ranges), np.cumsum(ranges**2)

        def moved(index: int) -> bool:
            gap = 0.0 if gaps is None else float(gaps[: index + 1].sum())
            return self.moves(peaks.item(index), squares.item(index), gap)

        return 1 + bisect_left(range(len(ranges) - 1), True, key=moved)

    def moves(self, peak: float, squares: float, gap: float) -> bool:
        """Return whether rounds with these totals would move the rate, or first make it matter."""
        progress = self._progress_after(peak, squares, gap)
        return self._rate_at(progress) != self.rate or bool(peak and not self.progress.peak)

    def _progress_after(self, peak: float, squares: float, gap: float) -> Progress:
        """Return the progress after more rounds. A full window stops time, but not the range."""
        log_size, old_peak, old_squares, old_gap = self.progress
        if self.window is not None and self.rounds >= self.window and old_peak:
            squares, gap = 0.0, 0.0 if old_gap else gap
        if self.discount < 1:  # Never down to 0, which would mean that no rate has mattered.
            old_squares = self.discount * old_squares
            old_gap = max(self.discount * old_gap, min(old_gap, 1e-200))
        return Progress(log_size, max(old_peak, peak), old_squares + squares, old_gap + gap)

    def _rate_at(self, progress: Progress) -> float:
        mattered = self.progress.gap if self.schedule.needs_gap else self.progress.peak
        return max(self.schedule.rate(progress, self.rate if mattered else math.inf), LEAST_RATE)

    def _slid(self, window: int, block: Block) -> "History":
        """Add to the newest block, and drop the oldest one if the window has overflowed."""
        first, *blocks = self.blocks
        if blocks and blocks[-1].rounds < _block_length(window):
            block = blocks.pop().plus(block)
        blocks.append(block)
        if self.rounds - self.forgotten <= window:
            return self._replace(blocks=(first, *blocks))
        oldest, (support, ledger, size, _, _) = blocks.pop(0), self.network
        if oldest.size:
            kept = ledger.part(first.size + oldest.size, size)
            ledger = ledger.part(0, first.size).extend(first.size, kept) if first.size else kept
        # Summed afresh: taking a huge old loss away would leave its rounding error behind.
        network = Network(support, ledger, *reduce(Block.plus, blocks, first)[1:])
        return self._replace(
            network=network, forgotten=self.forgotten + oldest.rounds, blocks=(first, *blocks)
        )


def block_of(stream: Stream, rounds: int) -> Block:
    """Return what the first `rounds` of `stream` add."""
    linear = None if stream.linear is None else stream.linear[:rounds].sum(axis=0)
    return Block(rounds, stream.stops.item(rounds), float(stream.offsets[:rounds].sum()), linear)


def _block_length(window: int) -> int:
    return max(1, window // _BLOCKS)
