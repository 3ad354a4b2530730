"""Dirichlet counts: a total mass of 1, spread evenly over each clique's cells.

All marginals then agree, so a decomposable model's log probability is a sum over the complete
sets of its graph. A set's term is its own log probability less the terms of the sets inside it.
"""

import math
from functools import partial
from heapq import heappop, heappush

import numpy as np

from hedge.classes.clique_sets import graph_of
from hedge.classes.features import Codes
from hedge.compiler.budget import Meter
from hedge.compiler.jit import Floats, Indices, Ints, kernel
from hedge.compiler.structures.cliques import Cliques
from hedge.compiler.structures.linear import LinearFamily
from hedge.density.cells import Cells, cell_of, padded
from hedge.density.columns import Columns
from hedge.density.model import Conditional, GraphicalModel
from hedge.density.parameters import Arrays, Parameters, Scores

_TABLE = 2**21  # The most values of ln Gamma that are kept.


class Counts(Parameters):
    """A table of counts for each of `cliques`; `family` has an item for each but the vertices."""

    def __init__(
        self, family: LinearFamily, cliques: Cliques, columns: Columns, arrays: Arrays, meter: Meter
    ) -> None:
        self.family, self._cliques, self._columns, self.arrays = family, cliques, columns, arrays
        self.cells = Cells.of(cliques.members, columns.arities, 16, meter)
        if not arrays:
            arrays["counts"] = np.zeros(self.cells.start[-1], np.int64)
        self._facets = (cliques.facets[: cliques.most] % (len(cliques) + 1)).astype(np.uint32)
        self._sizes, kinds = np.unique(np.diff(self.cells.start), return_inverse=True)
        self._kinds, self._rising = kinds.astype(np.uint32), np.zeros((len(self._sizes), 0))

    def evidence(self, counts: Ints) -> Floats:
        """Return, for each clique, the log probability of the counted rows in its columns."""
        rounds, longest = int(counts[: self.cells.start[1]].sum()), _TABLE // len(self._sizes)
        if self._rising.shape[1] < min(rounds + 1, longest):
            rising = np.empty((len(self._sizes), min(2 * rounds + 64, longest)))
            _tabulate(1 / self._sizes, rising)
            self._rising = rising
        logs = np.zeros(len(self._cliques) + 1)
        _evidence(
            self.cells.start, counts, self._kinds, self._rising, math.lgamma(rounds + 1), logs
        )
        return logs

    def terms(self, logs: Floats) -> Scores:
        """Turn the cliques' log probabilities, with a 0 after them, into scores."""
        _subtract_faces(self._facets, logs)
        d = self._cliques.n_vertices
        return logs[d:-1], float(logs[:d].sum())

    def scores(self) -> Scores:
        return self.terms(self.evidence(self.counts))

    def row_scores(self, row: Codes) -> Scores:
        chances = np.ones(len(self._cliques) + 1)
        _predict(self.cells, self.counts, padded(row[None])[0], self.rounds, chances)
        return self.terms(np.log(chances, out=chances))

    def _tables(self, vector: Indices) -> Ints:
        d = self._cliques.n_vertices
        return np.concatenate([np.arange(d), d + np.flatnonzero(vector == 1)])

    def model(self, vector: Indices, counts: Ints | None = None) -> GraphicalModel:
        tables, start = self._tables(vector), self._cliques.start
        edges = self._cliques.members[tables[(tables >= start[2]) & (tables < start[3])], :2]
        own = (self.counts if counts is None else counts)[self.cells.spans(tables)]
        return GraphicalModel(self._columns, edges, partial(_conditionals, self.cells, tables, own))

    def losses(self, vector: Indices, before: Ints, codes: Codes) -> Floats:
        """Return a structure's loss on each of some rows, counting on from the counts `before`."""
        tables = self._tables(vector)
        # A table's log probability counts once, less the times that larger ones' terms have it.
        times = np.zeros(len(self._cliques) + 1)
        times[tables] = 1
        for without in self._facets[::-1]:
            np.subtract.at(times, without[tables], times[tables])
        losses, rounds = np.zeros(len(codes)), int(before[: self.cells.start[1]].sum())
        rows = padded(codes)
        for table in tables[times[tables] != 0]:
            counts = before[self.cells.start[table] : self.cells.start[table + 1]].copy()
            _charge(self.cells, table, counts, rows, rounds, times[table], losses)
        return losses


def _conditionals(cells: Cells, tables: Ints, counts: Ints) -> list[Conditional]:
    """Maximum cardinality search: in its order, each vertex's earlier neighbours are a clique."""
    joints, conditionals = cells.split(tables, counts), []
    earlier: dict[int, list[int]] = {clique[0]: [] for clique in joints if len(clique) == 1}
    graph = graph_of(len(earlier), (clique for clique in joints if len(clique) == 2))
    queue = [(0, vertex) for vertex in earlier]
    while earlier:
        if (child := heappop(queue)[1]) not in earlier:
            continue
        parents = sorted(earlier.pop(child))
        clique = tuple(sorted([*parents, child]))
        joint = np.moveaxis(joints[clique], clique.index(child), -1) + 1 / joints[clique].size
        logs = np.log(joint / joint.sum(axis=-1, keepdims=True))
        conditionals.append(Conditional((*parents, child), logs))
        for vertex in filter(earlier.__contains__, graph[child]):
            earlier[vertex].append(child)
            heappush(queue, (-len(earlier[vertex]), vertex))
    return conditionals


@kernel
def _tabulate(masses: Floats, rising: Floats) -> None:
    """Fill in ln of m (m + 1) ... (m + count - 1), for each cell's prior mass m."""
    for kind, mass in enumerate(masses):
        empty = math.lgamma(mass)
        for count in range(rising.shape[1]):
            rising[kind, count] = math.lgamma(mass + count) - empty


@kernel
def _evidence(
    start: Ints, counts: Ints, kinds: Indices, rising: Floats, log_scale: float, out: Floats
) -> None:
    for table in range(len(kinds)):
        total, known = 0.0, rising[kinds[table]]
        for cell in range(np.uint64(start[table]), np.uint64(start[table + 1])):
            if counts[cell] < len(known):
                total += known[np.uint64(counts[cell])]
            else:
                mass = 1 / (start[table + 1] - start[table])
                total += math.lgamma(mass + counts[cell]) - math.lgamma(mass)
        out[table] = total - log_scale


@kernel
def _subtract_faces(facets: Indices, logs: Floats) -> None:
    """Möbius inversion, a member at a time: the first, then the second, and so on."""
    for without in facets:
        for clique in range(len(logs) - 1, -1, -1):
            logs[np.uint64(clique)] -= logs[without[np.uint64(clique)]]


@kernel
def _predict(cells: Cells, counts: Ints, row: Codes, rounds: int, out: Floats) -> None:
    for table in range(len(cells.members)):
        mass = 1 / (cells.start[table + 1] - cells.start[table])
        out[table] = (counts[np.uint64(cell_of(cells, table, row))] + mass) / (rounds + 1)


@kernel
def _charge(
    cells: Cells, table: int, counts: Ints, rows: Codes, rounds: int, times: float, out: Floats
) -> None:
    """Add a multiple of one table's loss on each row, and count the row."""
    for row in range(len(rows)):
        cell = cell_of(cells, table, rows[row]) - cells.start[table]
        out[row] -= times * np.log((counts[cell] + 1 / len(counts)) / (rounds + row + 1))
        counts[cell] += 1
