"""Splitting what is left of a formula into parts that share no variable.

A component is three ranges of `items`: its variables, its pairs and its longer clauses. Its parts
are ranges inside those, so the whole search needs no more room than the formula.
"""

from typing import NamedTuple

import numpy as np

from hedge.compiler.ddnnf.clauses import Clauses, Whole, distinct
from hedge.compiler.ddnnf.propagation import HEADER, Solver
from hedge.compiler.jit import Floats, Indices, Ints, Record, Records, helper
from hedge.compiler.unionfind import leader

VARIABLES, PAIRS, LONGER = 0, 1, 2
_ACTIVITY = 1.5  # What a conflict just now adds to a score; a clause adds 1.
_PART = np.dtype(
    [
        ("low", "i8"),  # The fingerprint: a sum over the variables and the shortened clauses.
        ("high", "i8"),
        ("score", "f8"),
        ("choice", "u4"),  # The variable with that score, the highest.
        ("count", "u4", 3),  # Of each kind of item; later, where the next one goes.
    ],
    align=True,
)


class Splitter(NamedTuple):
    """The items, and union-find over the variables. A part's root is its lowest variable."""

    items: Ints  # One of the item's open variables, plus 2^32 times the other or the clause.
    spare: Ints
    keys: Ints  # Two random numbers for each literal.
    priority: Floats
    parent: Indices
    degree: Indices
    parts: Records
    roots: Indices

    @classmethod
    def of(cls, clauses: Clauses, priority: Floats) -> tuple["Splitter", Ints]:
        """Return a splitter for the clauses as `Solver.of` stores them, and its ranges' bounds."""
        n, sizes, firsts = clauses.n_variables, clauses.sizes, clauses.starts[:-1]
        variables, short = clauses.literals >> 1, firsts[sizes == 2]
        pairs = distinct(variables[short] << 32 | variables[short + 1])
        places = (2 * n + 2 + firsts + HEADER * np.arange(len(firsts)))[sizes > 2]
        items = np.concatenate([np.arange(n), pairs, places << 32])
        keys = np.random.PCG64(0).random_raw(4 * n).view(np.int64)
        parent, degree, roots = np.zeros((3, n), np.uint32)
        parts = np.zeros(n, _PART)
        splitter = cls(items, items.copy(), keys, priority, parent, degree, parts, roots)
        return splitter, np.array([0, n, n + len(pairs), len(items)])


@helper
def _unite(parent: Indices, one: Whole, other: Whole) -> None:
    if parent[one] != parent[other]:
        first, second = leader(parent, one), leader(parent, other)
        parent[one] = parent[other] = parent[max(first, second)] = min(first, second)


@helper
def _mixed(code: int) -> int:
    code = (code ^ (code >> 32 & 0xFFFFFFFF)) * 0x2545F4914F6CDD1D
    return code ^ (code >> 32 & 0xFFFFFFFF)


@helper
def _link_pairs(splitter: Splitter, solver: Solver, start: int, stop: int) -> int:
    """Move the open pairs to the front and unite their variables; return where they end."""
    items, value, end = splitter.items, solver.value, np.uint32(start)
    for i in range(start, stop):
        item = items[i]
        items[i], items[end] = items[end], item
        closed = value[2 * np.uint32(item)] | value[2 * np.uint32(item >> 32)]
        end = np.uint32(end + (closed == 0))
    for i in range(start, end):
        one, other = np.uint32(items[i]), np.uint32(items[i] >> 32)
        splitter.degree[one] += 1
        splitter.degree[other] += 1
        splitter.parts[one].count[PAIRS] += 1
        _unite(splitter.parent, one, other)
    return int(end)


@helper
def _link_clause(splitter: Splitter, solver: Solver, clause: Whole) -> int:
    """Unite the open variables of a clause and return one of them; 0 if it is satisfied."""
    arena, n_open, low, high = solver.arena, np.uint32(0), 0, 0
    size = arena[np.uint32(clause - 1)]
    for i in range(clause + 2, clause + 2 + size):
        value = solver.value[arena[i]]
        if value > 0:
            return 0
        splitter.roots[n_open] = arena[i]
        n_open = np.uint32(n_open + 1 + value)
    first = np.uint32(splitter.roots[0] >> 1)
    for i in range(n_open):
        literal = splitter.roots[i]
        low, high = low + splitter.keys[2 * literal], high + splitter.keys[2 * literal + 1]
        splitter.degree[literal >> 1] += 1
        _unite(splitter.parent, first, np.uint32(literal >> 1))
    part = splitter.parts[first]
    part.low += _mixed(low)
    part.high += _mixed(high)
    part.count[LONGER] += 1
    solver.state[0].work -= 4 * size
    return int(first)


@helper
def _link_longer(splitter: Splitter, solver: Solver, start: int, stop: int) -> int:
    """As `_link_pairs`, for the longer clauses."""
    items, end = splitter.items, np.uint32(start)
    for i in range(start, stop):
        clause = np.uint32(items[i] >> 32)
        variable = _link_clause(splitter, solver, clause)
        if variable:
            items[i] = items[end]
            items[end] = np.int64(clause) << 32 | variable
            end = np.uint32(end + 1)
    return int(end)


@helper
def _gather(splitter: Splitter, solver: Solver, start: int, stop: int) -> tuple[int, int]:
    """Sum each part up at its root; return where the linked variables end, and how many parts."""
    items, end, n_parts = splitter.items, np.uint32(start), 0
    per_activity = _ACTIVITY / solver.state[0].bump
    for i in range(start, stop):
        variable = np.uint32(items[i])
        if splitter.degree[variable]:
            items[i], items[end] = items[end], variable
            end = np.uint32(end + 1)
            root = splitter.parent[variable] = leader(splitter.parent, variable)
            own: Record = splitter.parts[variable]
            part: Record = splitter.parts[root]
            if root == variable:
                splitter.roots[n_parts] = root
                n_parts += 1
            else:
                part.low += own.low
                part.high += own.high
                for kind in range(3):
                    part.count[kind] += own.count[kind]
            score = splitter.priority[variable] + splitter.degree[variable]
            score += per_activity * solver.variables[variable].activity
            if score > part.score or (score == part.score and variable > part.choice):
                part.score, part.choice = score, variable
    return int(end), n_parts


@helper
def split(splitter: Splitter, solver: Solver, whole: Record) -> tuple[int, int]:
    """Find the parts of a component under the solver's assignment.

    Returns how many `roots` there are, and where the variables that are in no part begin. The
    items of the parts are moved to the front of each range, and `whole.live` is where they end.
    """
    start, stop = whole.start, whole.stop
    for i in range(start[VARIABLES], stop[VARIABLES]):
        variable = np.uint32(splitter.items[i])
        splitter.parent[variable], splitter.degree[variable] = variable, 0
        part = splitter.parts[variable]
        part.low, part.high = splitter.keys[4 * variable], splitter.keys[4 * variable + 1]
        part.count[VARIABLES], part.count[PAIRS], part.count[LONGER], part.score = 1, 0, 0, -1.0
    whole.live[PAIRS] = _link_pairs(splitter, solver, start[PAIRS], stop[PAIRS])
    whole.live[LONGER] = _link_longer(splitter, solver, start[LONGER], stop[LONGER])
    end, n_parts = _gather(splitter, solver, start[VARIABLES], stop[VARIABLES])
    whole.live[VARIABLES] = end
    for kind in range(3):
        solver.state[0].work -= 6 * (stop[kind] - start[kind])
    return n_parts, end


@helper
def group(splitter: Splitter, whole: Record) -> None:
    """Move each item to its part's range; the parts' counts must have become their starts."""
    items, spare = splitter.items, splitter.spare
    for kind in range(3):
        for i in range(whole.start[kind], whole.live[kind]):
            cursor = splitter.parts[splitter.parent[np.uint32(items[i])]].count
            spare[cursor[kind]] = items[i]
            cursor[kind] += 1
        for i in range(whole.start[kind], whole.live[kind]):
            items[i] = spare[i]
