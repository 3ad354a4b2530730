"""An order of the variables that keeps few constraints half decided.

A *row* (a constraint) is *open* from the first of its variables to be decided until the last.
The branches at one level differ at most by the decided variables that still have open rows, so
the next variable is the one that goes furthest towards closing all the rows of some of those.
"""

from typing import Any, NamedTuple

import numpy as np

from hedge.compiler.jit import Floats, Ints, Records, helper

_STATE = np.dtype([("open", "i8"), ("closed", "i8"), ("start", "i8"), ("work", "i8")])


class Frontier(NamedTuple):
    """The incidence of rows and variables, both ways, and how much of it is decided."""

    row_first: Ints
    variables: Ints  # Row r reads variables[row_first[r] : row_first[r + 1]].
    variable_first: Ints
    rows: Ints
    starts: Ints  # The variables, those of fewest links first.
    left: Ints  # For each row, its undecided variables.
    links: Ints  # For each variable, its rows that read others too and are not closed.
    gain: Floats  # Scratch, for each variable; negative once it is decided.
    open: Ints  # The open rows,
    closed: Ints  # and those that the latest variable closed.
    state: Records

    @classmethod
    def of(cls, incidence: Any) -> "Frontier":
        """Return the frontier before any variable, for a matrix by row and variable."""
        by_variable, (n_rows, n_variables) = incidence.tocsc(), incidence.shape
        lists = incidence.indptr, incidence.indices, by_variable.indptr, by_variable.indices
        row_first, variables, variable_first, rows = (part.astype(np.int64) for part in lists)
        left = np.diff(row_first)
        links = np.bincount(variables[np.repeat(left > 1, left)], minlength=n_variables)
        return cls(
            *(row_first, variables, variable_first, rows),
            *(np.argsort(links, kind="stable"), left, links, np.zeros(n_variables)),
            *(np.empty(n_rows, np.int64), np.empty(n_rows, np.int64), np.zeros(1, _STATE)),
        )


@helper
def _share_out(frontier: Frontier, row: int, best: int) -> int:
    """Add to each undecided variable of an open row its gain from it; return the best so far."""
    read = frontier.variables[frontier.row_first[row] : frontier.row_first[row + 1]]
    gain, freed = frontier.gain, 0.0
    for variable in read:
        freed += (gain[variable] < 0) / frontier.links[variable]
    for variable in read:
        if gain[variable] >= 0:
            gain[variable] += (freed + 1 / frontier.links[variable]) / frontier.left[row]
            best = variable if best < 0 or gain[variable] > gain[best] else best
    frontier.state[0].work += 4 * len(read)
    return best


@helper
def next_variable(frontier: Frontier) -> int:
    """Return the variable to decide next. With no row open, it starts another component."""
    state, gain, best = frontier.state[0], frontier.gain, -1
    for row in frontier.open[: state.open]:
        best = _share_out(frontier, row, best)
    for row in frontier.open[: state.open]:
        for variable in frontier.variables[frontier.row_first[row] : frontier.row_first[row + 1]]:
            gain[variable] = min(gain[variable], 0.0)
    while best < 0 or gain[best] < 0:
        best = frontier.starts[state.start]
        state.start += 1
    return best


@helper
def decide(frontier: Frontier, variable: int, rows: Ints) -> None:
    """Open and close the `rows` of a variable."""
    state, first, left = frontier.state[0], frontier.row_first, frontier.left
    frontier.gain[variable], state.closed = -1.0, 0
    for row in rows:
        size = first[row + 1] - first[row]
        if left[row] == size:
            frontier.open[state.open] = row
            state.open += 1
        left[row] -= 1
        if left[row] == 0:
            frontier.closed[state.closed] = row
            state.closed += 1
            for other in frontier.variables[first[row] : first[row + 1]]:
                frontier.links[other] -= size > 1
    n_listed, state.open = state.open, 0
    for row in frontier.open[:n_listed]:
        frontier.open[state.open] = row
        state.open += left[row] > 0
