"""The weight of all 2-trees on every set of vertices, in O(d^3 3^d).

A *fan* F(uv, S) is all the ways to hang the vertices S on the edge uv. A *branch* G(uv, B) is
those in which just one vertex hangs on uv itself:

    F(uv, S) = sum over B in S with min(S) in B of  G(uv, B) F(uv, S - B)
    G(uv, B) = sum over w in B, A in B - w of  hang(w | uv) F(uw, A) F(vw, B - w - A)

The indices look the same from every vertex, once the vertices are put on a circle and named by
their distance from it. So a table's entry [step, block, set] has a lane for each vertex u: that of
the edge from u to u + step, with the set turned by u and its places 0 and `step` squeezed out.
Every term is then one vector operation, with no shuffle.

The outside tables, which give probabilities, are indexed by the vertices that are *not* in the
fan or branch. That makes them convolutions of the same form.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product, repeat
from typing import Any

import numpy as np

from hedge.compiler.jit import Floats, Ints
from hedge.compiler.lanes import WIDTH, aligned
from hedge.compiler.structures import fan_kernels as kernels
from hedge.compiler.structures.fan_kernels import Flows, Room
from hedge.compiler.structures.rings import PLAIN, SUM, Ring
from hedge.compiler.structures.subsets import Crew, by_size, slices


def table_bytes(d: int) -> int:
    """Return the memory of the inside tables; the outside ones take as much again."""
    return ((d - 1 + d // 2) * -(-d // WIDTH) * WIDTH + d // 2) * 8 << d - 2


def n_terms(d: int) -> int:
    """Return the number of vector terms in one pass."""
    return int(d // 2 * -(-d // WIDTH) * (d - 0.5) * 3 ** (d - 3))


class Fans:
    """The tables for d vertices.

    Parameters
    ----------
    roots, hangs
        In the ring: roots[u, v] for a root edge, and hangs[w, u, v] for hanging w on uv.
    """

    def __init__(self, ring: Ring, roots: Floats, hangs: Floats, crew: Crew) -> None:
        self.d, self._ring, self._roots, self._hangs = len(roots), ring, roots, hangs
        self._width = -(-self.d // WIDTH) * WIDTH
        self._spanned = np.zeros(2**self.d, np.bool_)
        hung = hangs.view(np.int64) != np.float64(ring.zero).view(np.int64)
        kernels.find_spanned(hung @ (1 << np.arange(self.d)), self._spanned)
        self._fans, self._branches = self._tables()
        weights = self._by_lane(hangs[self._triangles])
        if ring.summing and _in_range(hangs):
            self._fill(PLAIN, np.exp(weights), crew)
            crew.run(_take_logs, zip([*self._fans[1:], *self._branches[1:]]))
        else:
            self._fill(ring, weights, crew)

    def _tables(self) -> tuple[Floats, Floats]:
        """Return a table for every step, and one for each edge once; step 0 is never touched."""
        shape = self._width // WIDTH, WIDTH << self.d - 2
        return aligned(self.d, *shape), aligned(self.d // 2 + 1, *shape)

    @cached_property
    def _triangles(self) -> tuple[Ints, Ints, Ints]:
        """The vertices (w, u, v) for each step, each distance of w, and each lane u."""
        step, distance, u = np.indices((self.d // 2 + 1, self.d, self.d))
        return (u + distance) % self.d, u, (u + step) % self.d

    def _by_lane(self, values: Floats) -> Floats:
        padded = np.full((*values.shape[:-1], self._width), self._ring.zero)
        padded[..., : self.d] = values
        return padded

    def _sweep(self, sizes: range, work: Callable[[Ints, int, Room], None], crew: Crew) -> None:
        """Call `work(steps, size, room)` for each size in turn; each thread has its own steps."""
        shares = np.array_split(np.arange(1, self.d // 2 + 1), min(crew.size, self.d // 2))
        live = np.empty((self.d // 2 + 1, 2 ** (self.d - 2)), np.int64)
        rooms = [Room.of(self.d, self._width, live) for _ in shares]
        for size in sizes:
            crew.run(work, zip(shares, repeat(size), rooms))

    def _slices(self, n_places: int, size: int) -> list[Ints]:
        return slices(by_size(n_places)[size], self._width // WIDTH << size) if size >= 0 else []

    def _on_edges(self, steps: Ints, size: int, crew: Crew) -> Iterator[tuple[int, Ints]]:
        """Yield each step with the sets of a size, a task at a time."""
        for task in product(steps.tolist(), self._slices(self.d - 2, size)):
            crew.check()
            yield task

    def _on_triangles(self, steps: Ints, size: int, crew: Crew) -> Iterator[tuple[Ints, Ints]]:
        """Yield rows (w, step) with the sets that w brings up to `size`, a task at a time.

        The steps of one w come together: they read the same table, which stays in the cache.
        """
        corners = np.array([(w, step) for w in range(1, self.d) for step in steps if w != step])
        for sets in self._slices(self.d - 3, size - 1):
            for some in slices(corners, len(sets) * self._width // WIDTH << size - 1):
                crew.check()
                yield some, sets

    def _fill(self, ring: Ring, weights: Floats, crew: Crew) -> None:
        fans, branches = self._fans, self._branches
        fans[1:, :, :WIDTH], branches[1:, :, :WIDTH] = ring.one, ring.zero
        no_flows = Flows(np.zeros((0, 0, 0)), 0.0, fans)

        def work(steps: Ints, size: int, room: Room) -> None:
            for task in self._on_edges(steps, size, crew):
                kernels.begin(ring, *task, room, self._spanned, 0, branches)
            for rows in self._on_triangles(steps, size, crew):
                kernels.hang(ring, *rows, room, (fans, fans), weights, branches, no_flows)
            for task in self._on_edges(steps, size, crew):
                kernels.combine(ring, *task, room, (branches, fans), True, fans)

        self._sweep(range(1, self.d - 1), work, crew)

    def fan(self, u: int, v: int, sets: Any) -> Any:
        """Return F(uv, S) for a set or an array of them."""
        return self._entry(self._fans, u, v, sets)

    def branch(self, u: int, v: int, sets: Any) -> Any:
        """Return G(uv, B) for a set or an array of them."""
        ends = (u, v) if (v - u) % self.d <= self.d // 2 else (v, u)
        return self._entry(self._branches, *ends, sets)

    def _entry(self, table: Floats, u: int, v: int, sets: Any) -> Any:
        step = (v - u) % self.d
        places = kernels.index_of(sets, u, step, self.d)
        return table[step, u // WIDTH, places * WIDTH + u % WIDTH]

    def rooted(self, sets: Ints, out: Floats) -> None:
        """Set out[S] to the weight of the 2-trees on S, once for each root edge."""
        terms = np.empty(self.d**2 + WIDTH)
        kernels.sum_roots(self._ring, self._fans, self._roots, self._spanned, sets, terms, out)

    def flows(self, outside: Floats, log_total: float, crew: Crew) -> tuple[Floats, Floats]:
        """Return the probabilities of the roots and of the hangings, each edge in one direction.

        outside[T] is the log weight of all that goes with a rooted 2-tree on the vertices not in T.
        """
        (w, u, v), fans = self._triangles, self._fans
        around_branches, around_fans = self._tables()
        weights = self._by_lane(np.stack([self._hangs[u, w, v], self._hangs[v, u, w]]))
        found, roots = np.zeros_like(weights), self._by_lane(self._roots[u, v][:, 0])
        flows, everything = [Flows(side, log_total, fans) for side in found], 2 ** (self.d - 2) - 1

        def work(steps: Ints, size: int, room: Room) -> None:
            for task in self._on_edges(steps, size, crew):
                kernels.begin(SUM, *task, room, self._spanned, everything, around_fans)
                kernels.as_root(*task, room, roots, outside, around_fans, flows[0])
            for side, pair in enumerate([(fans, around_branches), (around_branches, fans)]):
                for rows in self._on_triangles(steps, size, crew):
                    kernels.hang(SUM, *rows, room, pair, weights[side], around_fans, flows[side])
            for task in self._on_edges(steps, size, crew):
                kernels.combine(SUM, *task, room, (around_fans, fans), False, around_branches)

        self._sweep(range(self.d - 1), work, crew)
        found[:, -1] /= 2 - self.d % 2  # An edge across the circle has two lanes.
        of_roots, of_hangs = np.zeros_like(self._roots), np.zeros_like(self._hangs)
        of_roots[u[:, 0], v[:, 0]] = found[0, :, 0, : self.d]
        found[0, :, 0] = 0.0
        np.add.at(of_hangs, (u, w, v), found[0, ..., : self.d])
        np.add.at(of_hangs, (v, u, w), found[1, ..., : self.d])
        return of_roots, of_hangs / 2  # A hanging is met from both of its sides.


def _in_range(hangs: Floats) -> bool:
    """Return whether all products of a hanging for each vertex, and their sum, fit doubles."""
    logs = np.where(hangs > -np.inf, hangs, 0.0).reshape(len(hangs), -1)
    return bool(logs.max(axis=1).sum() < 630 and logs.min(axis=1).sum() > -700)


def _take_logs(table: Floats) -> None:
    with np.errstate(divide="ignore"):
        np.log(table, out=table)
