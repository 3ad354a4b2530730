"""Working space for scoring a node's branches."""

from typing import NamedTuple

import numpy as np

from hedge.compiler.jit import Floats, Indices, Ints, Words, helper
from hedge.compiler.lazy.moves import UNLIMITED, Moves

# Rows of Scratch.floats. By branch (OWED is what later moves may or may not relieve):
LOSS, MASS, BOUND, OWED = 0, 1, 2, 3
# By move, the weight of the live plain constraints that it would make paid, and unpaid; and the
# same for those of which it kills a cube, where they have several. PROMISE has half the weight for
# each cube and half for the last, so that no set of moves relieves more than their sum:
HARM, RELIEF, THREAT, PROMISE = 4, 5, 6, 7
# By variable, the odds of its open moves and log1p of that; then one for any use:
OPEN, LOG_OPEN, SPARE = 8, 9, 10
KEPT = 11  # By move, what is still owed after it.
STUCK = 12  # By branch, what is owed and out of its moves' reach.
MEMO = 13  # Pairs of a number and its log.

ROUNDING = 1e-14  # The share of a sum that may be wrong after a part is taken from it.


class Scratch(NamedTuple):
    """Working space. Few arrays, since each costs time on every call from Python."""

    path: Indices
    floats: Floats
    bits: Words
    ints: Ints

    @classmethod
    def of(cls, moves: Moves) -> "Scratch":
        """Return working space for a network's moves."""
        room, size = moves.root["room"][0], len(moves.columns) + 40
        n_nodes = int(moves.fence[:, 0].max(initial=0)) + 1
        return cls(
            np.zeros(len(moves.rest), np.uint32),
            np.zeros((14, max(size, n_nodes, 0 if room == UNLIMITED else room + 1))),
            np.zeros((2, max(size, n_nodes)), np.uint64),
            np.zeros((3, max(size, 128)), np.int64),
        )


@helper
def clear(values: Floats) -> None:
    """Set `values` to 0."""
    for index in range(len(values)):
        values[index] = 0.0
