"""Conditional logits, learned by online gradient descent.

Each way for a column to hang on two others has a softmax for each *context*, a pair of their
values. Every model is then normalised, and its loss is convex. But conditionals do not agree with
each other as counts do, so a structure has a root: a first column, and a second that depends on it.
"""

import math
from functools import partial

import numpy as np

from hedge.classes.features import Codes
from hedge.compiler.budget import Meter
from hedge.compiler.jit import SLICE, Floats, Indices, Ints, helper, kernel
from hedge.compiler.structures.grammar import Derivations, Grammar
from hedge.density.cells import Cells, cell_of, padded
from hedge.density.columns import Columns
from hedge.density.model import Conditional, GraphicalModel
from hedge.density.parameters import Arrays, Parameters, Scores
from hedge.descent import Region, box, descend_one, step_size


class Logits(Parameters):
    """A table of logits for each column alone, and then for each of a grammar's rules.

    Logits stay within `radius` of 0. A context's nth visit moves them at the rate step / sqrt(n).
    """

    def __init__(
        self,
        grammar: Grammar,
        columns: Columns,
        arrays: Arrays,
        step: float,
        radius: float,
        meter: Meter,
    ) -> None:
        self.family, self._grammar, self._columns = Derivations(grammar), grammar, columns
        self.arrays, self._step, self._box, d = arrays, step, box(-radius, radius), len(columns)
        alone = np.column_stack([np.full((d, 2), d), np.arange(d)])
        members = np.vstack([alone, grammar.rules[:, [1, 2, 0]] % (d + 1)])
        self.cells = Cells.of(members, columns.arities, 40, meter)
        self._roots = np.flatnonzero(grammar.rules[:, 2] < 0)
        if not arrays:
            arrays["counts"] = np.zeros(self.cells.start[-1], np.int64)
            arrays["logits"], arrays["losses"] = np.zeros(len(self.counts)), np.zeros(len(members))

    def learn(
        self, codes: Codes, vector: Indices | None, paid: Floats, ranges: Floats, meter: Meter
    ) -> None:
        """Play rows; write each one's loss under `vector`, and a bound on the losses' range."""
        tables = np.zeros(0, np.int64) if vector is None else self._tables(vector)
        state = self.counts, self.arrays["logits"], self.arrays["losses"]
        room = np.empty(len(self.cells.members)), np.empty(self.cells.arities.max())
        ends, step = np.empty((2, len(self._columns))), 1 + SLICE // len(self.counts)
        for start in range(0, len(codes), step):
            meter.check_time()
            rows, out = padded(codes[start : start + step]), (paid[start:], ranges[start:])
            _learn(self.cells, rows, state, self._box, self._step, tables, room, ends, out)

    def terms(self, losses: Floats) -> Scores:
        """Turn the tables' losses into scores: a root pays for its first column too."""
        logs = -losses[len(self._columns) :]
        logs[self._roots] -= losses[self._grammar.rules[self._roots, 1]]
        return logs, 0.0

    def scores(self) -> Scores:
        return self.terms(self.arrays["losses"])

    def row_scores(self, row: Codes) -> Scores:
        losses, room = np.empty(len(self.cells.members)), np.empty(self.cells.arities.max())
        _predict(self.cells, self.arrays["logits"], padded(row[None])[0], room, losses)
        return self.terms(losses)

    def _tables(self, vector: Indices) -> Ints:
        rules = np.flatnonzero(vector == 1)  # The root is the first.
        return np.append(self._grammar.rules[rules[0], 1], len(self._columns) + rules)

    def model(self, vector: Indices, logits: Floats | None = None) -> GraphicalModel:
        tables = self._tables(vector)
        own = (self.arrays["logits"] if logits is None else logits)[self.cells.spans(tables)]
        pairs = np.sort(self.cells.members[tables][:, [[0, 2], [1, 2]]].reshape(-1, 2), axis=1)
        edges = pairs[pairs[:, 1] < len(self._columns)]
        edges = edges[np.lexsort(edges.T[::-1])]
        return GraphicalModel(self._columns, edges, partial(_conditionals, self.cells, tables, own))

    def on_cliques(self, chances: Floats) -> Floats:
        return self._grammar.on_items(chances)

    def fitted(self, counts: Ints, meter: Meter) -> tuple[Floats, Scores]:
        """Return the log probabilities within the box that best fit `counts`, and their scores."""
        logs, ratio = np.zeros(len(counts)), math.exp(self._box.high - self._box.low)
        step = max(1, len(self.cells.members) * SLICE // (100 * len(counts)))
        for first in range(0, len(self.cells.members), step):
            meter.check_time()
            _fit(self.cells, first, min(first + step, len(self.cells.members)), counts, ratio, logs)
        return logs, self.terms(-np.add.reduceat(counts * logs, self.cells.start[:-1]))

    def regret_bound(self, vector: Indices, before: Ints, after: Ints) -> float:
        """Return a bound on a structure's regret against any logits, between two states of counts.

        A context that reaches n visits adds D^2 sqrt(n) / (2 step), D being the box's diameter,
        and the sum of its rates, since gradients are at most sqrt(2) long.
        """
        tables, bound = self._tables(vector), 0.0
        cells = self.cells.spans(tables)
        tallies = (self.cells.split(tables, counts[cells]).values() for counts in (before, after))
        for old, new in zip(*tallies, strict=True):
            first, last = np.sqrt(old.sum(axis=-1)), np.sqrt(new.sum(axis=-1))
            parts = self._box.diameter(new.shape[-1]) ** 2 * last / (2 * self._step)
            bound += float(((parts + 2 * self._step * (last - first)) * (last > first)).sum())
        return bound


def _conditionals(cells: Cells, tables: Ints, logits: Floats) -> list[Conditional]:
    waiting, known, conditionals = cells.split(tables, logits), set[int](), []
    while waiting:
        for columns in [columns for columns in waiting if known.issuperset(columns[:-1])]:
            table = waiting.pop(columns)
            logs = table - np.logaddexp.reduce(table, axis=-1, keepdims=True)
            conditionals.append(Conditional(columns, logs))
            known.add(columns[-1])
    return conditionals


@helper
def _odds(logits: Floats, first: int, arity: int, cell: int, out: Floats) -> float:
    """Write each value's odds against that of `cell`, and return their sum."""
    total = out[cell - first] = 1.0
    for other in range(arity - 1):
        value = np.uint64(other + (other >= cell - first))
        out[value] = np.exp(logits[np.uint64(first) + value] - logits[np.uint64(cell)])
        total += out[value]
    return total


@kernel
def _predict(cells: Cells, logits: Floats, row: Codes, odds: Floats, out: Floats) -> None:
    for table in range(len(out)):
        child, cell = cells.members[table, 2], cell_of(cells, table, row)
        out[table] = np.log(_odds(logits, cell - row[child], cells.arities[child], cell, odds))


@kernel
def _learn(
    cells: Cells,
    rows: Codes,
    state: tuple[Ints, Floats, Floats],
    region: Region,
    step: float,
    played: Ints,
    room: tuple[Floats, Floats],
    ends: Floats,
    out: tuple[Floats, Floats],
) -> None:
    (counts, logits, losses), (now, odds), (paid, ranges) = state, room, out
    for place, row in enumerate(rows):
        for child in range(ends.shape[1]):
            ends[0, child], ends[1, child] = np.inf, -np.inf
        for table in range(len(losses)):
            child, cell = cells.members[table, 2], cell_of(cells, table, row)
            first, arity, visits = cell - row[child], cells.arities[child], 0
            total = _odds(logits, first, arity, cell, odds)
            counts[np.uint64(cell)] += 1
            for value in range(arity):
                visits += counts[np.uint64(first + value)]
            rate, scale = step_size(step, 1.0, visits), 1 / total
            for value in range(arity):
                slope, at = odds[value] * scale - (first + value == cell), np.uint64(first + value)
                logits[at] = descend_one(region, logits[at], slope, rate)
            now[table] = loss = np.log(total)
            losses[table] += loss
            ends[0, child], ends[1, child] = min(ends[0, child], loss), max(ends[1, child], loss)
        paid[place] = ranges[place] = 0.0
        for table in played:
            paid[place] += now[table]
        for child in range(ends.shape[1]):  # A structure has one table for each column.
            ranges[place] += ends[1, child] - ends[0, child]


@kernel
def _fit(cells: Cells, start: int, stop: int, counts: Ints, ratio: float, out: Floats) -> None:
    """The best probabilities within `ratio` of each other: counts, clipped to keep their sum."""
    for table in range(start, stop):
        arity = cells.arities[cells.members[table, 2]]
        for first in range(cells.start[table], cells.start[table + 1], arity):
            seen, visits = counts[first : first + arity], 0
            for count in seen:
                visits += count
            low, high = visits / (arity * ratio), visits / arity
            for _ in range(64 if visits else 0):
                floor, total = np.sqrt(low * high), 0.0
                for count in seen:
                    total += min(max(count, floor), floor * ratio)
                low, high = (floor, high) if total < visits else (low, floor)
                if total == visits:
                    low = high
                    break
            for value in range(arity if visits else 0):
                out[first + value] = np.log(min(max(seen[value], high), high * ratio) / visits)
