"""The flat circuit form."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hedge.compiler.circuits import passes
from hedge.compiler.circuits.semirings import Capped, Modular, Semiring, Wide, log_of_wide, widen
from hedge.compiler.jit import Flags, Floats, Indices
from hedge.compiler.space import Space

FALSE, TRUE, FIRST_LITERAL = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Circuit:
    """A set of assignments, each with a loss, as a smooth, deterministic, decomposable circuit.

    Nodes are numbered: false, true, the literals, the *costs* (leaves that carry a loss and no
    literal), then the gates, children first and the root last. A gate (a, b, c, d) is
    `a and b or c and d`; with c false it is a product. Every way down from the root meets one
    literal of each variable, so no pass has to account for free or skipped variables.
    """

    space: Space
    costs: Floats
    gates: Indices

    @cached_property
    def n_leaves(self) -> int:
        """The number of nodes that are not gates."""
        return FIRST_LITERAL + self.space.n_literals + len(self.costs)

    @property
    def n_edges(self) -> int:
        """The number of operands that are not constants."""
        return int(np.count_nonzero(self.gates > TRUE))

    def leaves(self, false: Any, true: Any, literals: Any, costs: Any) -> Any:
        """Return one value for each leaf."""
        values = np.empty(self.n_leaves, np.result_type(false, true, literals, costs))
        end = FIRST_LITERAL + self.space.n_literals
        values[FALSE], values[TRUE] = false, true
        values[FIRST_LITERAL:end], values[end:] = literals, costs
        return values

    def evaluate(self, ring: Semiring, leaves: passes.Values) -> passes.Values:
        """Return the value of every node."""
        values = np.empty(len(leaves) + len(self.gates), leaves.dtype)
        values[: len(leaves)] = leaves
        passes.sweep_up(ring, self.gates, values)
        return values

    def count(self, allowed: Flags) -> int:
        """Return the exact number of assignments that use only `allowed` literals."""
        ones = self.leaves(0, 1, allowed, 1)
        log_count = log_of_wide(self.evaluate(Wide(), widen(np.where(ones, 0, -np.inf)))[-1])
        # Remainders modulo enough coprime numbers determine it.
        count, product, modulus = 0, 1, 2**31
        while math.log(product) < log_count + 1:
            modulus -= 1
            if math.gcd(modulus, product) == 1:
                remainder = int(self.evaluate(Modular(modulus), ones)[-1])
                count += product * ((remainder - count) * pow(product, -1, modulus) % modulus)
                product *= modulus
        return count

    def assignments(self, allowed: Flags, batch: int = 4096) -> Iterator[Indices]:
        """Yield the assignments that use only `allowed` literals, as rows of batches."""
        space = self.space
        counts = self.evaluate(Capped(), self.leaves(0.0, 1.0, allowed, 1.0))
        stack, total = np.empty((len(self.gates) + 2, 2), np.int64), int(counts[-1])
        for rank in range(0, total, batch):
            out = np.empty((min(batch, total - rank), len(space.variables)), np.uint32)
            passes.unrank(self.gates, counts, space.owner, space.start, stack, rank, out)
            yield out


def trimmed(gates: Indices, n_leaves: int) -> Indices:
    """Return the gates that the last one depends on, renumbered."""
    used = np.zeros(n_leaves + len(gates), np.bool_)
    used[:n_leaves] = used[-1] = True
    passes.mark_used(gates, used)
    if used.all():
        return gates
    kept: Indices = (np.cumsum(used, dtype=np.uint32) - np.uint32(1))[gates[used[n_leaves:]]]
    return kept
