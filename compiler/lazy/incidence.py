"""Which variables each constraint reads."""

from typing import Any

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.ledger import Ledger
from hedge.compiler.space import Space

_PAIR_BYTES = 64


class Outgrown(Exception):
    """A rival of the lazy tree cannot go on within its work and memory."""


def incidence(ledger: Ledger, space: Space, most_work: float, meter: Meter) -> Any:
    """Return a sparse matrix, by constraint and variable, for a ledger with no spare room.

    A constraint that reads no variable counts as reading the first.
    """
    from scipy.sparse import csr_array

    n_bits, n_pairs = 64 * ledger.excluded.size, int(np.bitwise_count(ledger.excluded).sum())
    if n_bits + 30 * n_pairs > most_work or n_bits + _PAIR_BYTES * n_pairs > meter.memory:
        raise Outgrown
    flags = np.unpackbits(ledger.excluded.view(np.uint8), axis=1, bitorder="little")
    cases, literals = np.divmod(np.flatnonzero(flags.view(np.bool_)), flags.shape[1])
    rows, n_rows = ledger.first.searchsorted(cases, side="right") - 1, len(ledger.weight)
    constant = np.flatnonzero(np.bincount(rows, minlength=n_rows) == 0)
    pairs = np.append(rows, constant), np.append(space.owner[literals], 0 * constant)
    return csr_array((np.ones(len(pairs[0]), np.bool_), pairs), (n_rows, len(space.variables)))
