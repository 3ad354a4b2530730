"""The small complete subgraphs of a graph, numbered."""

from functools import cached_property

import numpy as np

from hedge.compiler.jit import Flags, Indices, Ints, kernel

MAX_CLIQUES = 6_000_000


class Cliques:
    """A graph's cliques of 1 to `most` vertices, by size and then in lexicographic order.

    Attributes
    ----------
    most
        As it was given, but no more than the first size that has no clique.
    members
        Each clique's vertices, rising, and then `n_vertices` in the places that are left.
    start
        start[k] is the first clique of k vertices.
    """

    def __init__(self, adjacent: Flags, most: int) -> None:
        later, self.n_vertices = np.triu(adjacent, 1), len(adjacent)
        levels, prefixes = [np.arange(len(later))[:, None]], [np.full(len(later), -1)]
        self.start = [0, 0]
        while len(levels) < most and len(levels[-1]):
            rows, vertices = _extensions(levels[-1], later)
            prefixes.append(self.start[-1] + rows)
            self.start.append(self.start[-1] + len(levels[-1]))
            levels.append(np.column_stack([levels[-1][rows], vertices]))
        self.start.append(self.start[-1] + len(levels[-1]))
        self.most = len(levels)
        self.members = np.full((self.start[-1], max(self.most, 3)), self.n_vertices)
        for size, level in enumerate(levels, 1):
            self.of_size(size)[:] = level
        # A clique is known by the number of the one without its last vertex, and that vertex.
        lasts = np.concatenate([level[:, -1] for level in levels])
        self._keys = np.concatenate(prefixes) * self.n_vertices + lasts

    def __len__(self) -> int:
        return len(self.members)

    def of_size(self, size: int) -> Ints:
        """Return the cliques of `size` vertices, as rows."""
        if size > self.most:
            return np.zeros((0, size), np.int64)
        return self.members[self.start[size] : self.start[size + 1], :size]

    def _followed(self, prefixes: Ints, lasts: Ints) -> Ints:
        return np.asarray(self._keys.searchsorted(prefixes * self.n_vertices + lasts))

    @cached_property
    def facets(self) -> Ints:
        """At [j, clique], the clique without its jth member, or -1; also in a last column, -1."""
        facets = np.full((self.members.shape[1], len(self) + 1), -1)
        for size in range(2, self.most + 1):
            own = slice(*self.start[size : size + 2])
            prefixes, lasts = np.divmod(self._keys[own], self.n_vertices)
            facets[: size - 1, own] = self._followed(facets[: size - 1, prefixes], lasts)
            facets[size - 1, own] = prefixes
        return facets

    def added_by(self, rules: Ints) -> Indices:
        """Return the cliques that each rule completes, numbered from the first edge.

        A rule is a row: a vertex, the clique that it hangs on, and -1 in the places that are left.
        In the result those places have the number after the last clique's.
        """
        whole = np.full(len(rules), -1)
        for vertices in np.sort(rules, axis=1).T:
            whole = np.where(vertices < 0, -1, self._followed(whole, vertices))
        place = np.count_nonzero((rules >= 0) & (rules < rules[:, :1]), axis=1)
        added = np.empty((len(rules), 2 ** (rules.shape[1] - 1) - 1), np.uint32)
        room = np.empty(added.shape[1] + 1, np.int64)
        _list_faces(self.facets, whole, place, self.n_vertices, room, added)
        return added


def _extensions(cliques: Ints, later: Flags) -> Ints:
    """Return the ways to add a vertex after a clique's last: a row of cliques, one of vertices."""
    parts, size = [np.zeros(0, np.int64)], 0
    for start in range(0, len(cliques), 4096):
        found = np.flatnonzero(later[cliques[start : start + 4096]].all(axis=1))
        parts.append(start * len(later) + found)
        if (size := size + len(found)) > MAX_CLIQUES:
            raise ValueError(
                f"There are over {MAX_CLIQUES:,} possible cliques of {cliques.shape[1] + 1} "
                "vertices; use fewer vertices, or allow fewer edges."
            )
    return np.array(np.divmod(np.concatenate(parts), len(later)))


@kernel
def _list_faces(facets: Ints, whole: Ints, kept: Ints, d: int, faces: Ints, out: Indices) -> None:
    """List the cliques in whole[i] that have its member number kept[i], and more."""
    for row in range(len(out)):
        faces[0], size = whole[row], 1
        for member in range(len(facets) - 1, -1, -1):  # So that earlier ones keep their places.
            if member != kept[row]:
                for place in range(size):
                    faces[size + place] = facets[member, faces[place]]
                size *= 2
        for place in range(size - 1):
            out[row, place] = (faces[place] if faces[place] >= d else facets.shape[1] - 1) - d
