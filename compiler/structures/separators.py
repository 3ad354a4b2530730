"""Chordal graphs with cliques of any size, each counted once, in O(5^d) and with no subtraction.

For disjoint sets of vertices, of which N + Q is a clique, three sums are over chordal graphs:

- H(N, B), on N + B: B is connected, and every member of N has a neighbour in it.
- D(N, Q, B) is the sum of H(M + Q, B) over the proper subsets M of N.
- P(N, Q, S), on N + Q + S: every component of S has a neighbour in Q.

None pays for the cliques inside N, and only P pays for the others inside N + Q.

In H, call the vertices of B that neighbour all of N *full*, and let m be the least of B. If m is
not full, it lies in a component C of B less the full vertices. The graph being chordal, C's
neighbours are a clique: some full vertices Q, and not all of N. The graph determines Q and C, so

    H(N, B) = P(N, m, B - m) + sum over Q and C, with m in C, of  D(N, Q, C) P(N, Q, B - Q - C)

P gathers the components that neighbour one member q of Q at a time:

    P(N, Q, S) = sum over T in S of  P(N + Q - q, q, T) P(N, Q - q, S - T)
    P(N, q, S) = sum over B in S with min(S) in B of  (H(N + q, B) + D(N, q, B)) P(N, q, S - B)

P(N, q, {}) is the rule that hangs q on N. With no N and no q, the last line gives all graphs.
"""

from typing import NamedTuple

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.jit import Flags, Floats, Ints, helper, kernel, popcount, subroutine
from hedge.compiler.lanes import WIDTH
from hedge.compiler.structures.charts import NO_RULE, Chart, Choice, Node, Term
from hedge.compiler.structures.rings import WRAPPING, Ring, times, total, whole_of

_ONE = 1  # The entry of P({}, {}, {}).
_AT_ONCE = 2**17  # Entries in one call of a kernel.


class _Layout(NamedTuple):
    """A set has bit 2v + 1 for the vertex v. D(N, Q, S) is then the entry N + 2Q + 3S of a table.

    P(N, Q, S) is the next one, and H(N, S) takes the place of D(N, {}, S). So each entry is a sum
    over earlier ones, and the last is the total.
    """

    everything: int
    complete: Flags  # For each set, whether it may be a clique.
    least_base: int  # In k-trees, k: a smaller N occurs only where N + B is everything.


class Separators:
    """The graphs that `rules` of k + 1 places make on `d` vertices; if `whole`, the k-trees.

    Attributes
    ----------
    leaves, rule_of
        The entries that are rules, and those rules.
    free
        The entries that weigh one.
    """

    MAX_VERTICES = 12  # They have under 2^64 graphs.

    def __init__(self, d: int, rules: Ints, whole: bool) -> None:
        members = np.append(2 << 2 * np.arange(d), 0)
        tips, bases = members[rules[:, 0]], members[rules[:, 1:]].sum(axis=1)
        edges = np.flatnonzero(rules[:, 2] < 0)  # Their rules serve in both directions.
        self.leaves = 1 + np.append(bases + 2 * tips, (tips + 2 * bases)[edges])
        self.rule_of, self.free = np.append(np.arange(len(rules)), edges), 1 + 2 * members
        cliques, complete = np.unique(np.append(members, tips | bases)), np.zeros(4**d, np.bool_)
        complete[cliques] = True
        self.layout = _Layout(int(members.sum()), complete, whole * (rules.shape[1] - 1))
        self.d, self.n_rules, self.n_bytes = d, len(rules), 33 * 4**d
        n_terms = 3**d * float(((2 / 3) ** np.bitwise_count(cliques)).sum())
        self.costs = 2 * n_terms + 10 * 4**d + 50_000, 30_000.0 * d + 3**d

    def chart(self, ring: Ring, rule_logs: Floats, meter: Meter) -> Chart:
        """Return the chart under these weights."""
        return _Entries(ring, self, rule_logs, meter)

    def count(self, meter: Meter) -> int:
        """Return the number of graphs."""
        return whole_of(self.chart(WRAPPING, np.full(self.n_rules, WRAPPING.one), meter).value)


class _Entries(Chart):
    """A node is an entry's number."""

    def __init__(self, ring: Ring, piece: Separators, rule_logs: Floats, meter: Meter) -> None:
        super().__init__()
        self._piece, self._values = piece, np.full(2 * 4**piece.d, ring.zero)
        self._values[piece.leaves], self._values[piece.free] = rule_logs[piece.rule_of], ring.one
        self._pairs, terms = np.empty((3**piece.d, 2), np.int64), np.empty(3**piece.d + WIDTH)
        for first in range(0, len(self._values), _AT_ONCE):
            meter.check_time()
            _fill(ring, piece.layout, first, self._pairs, terms, self._values)
        self.value, self.start = float(self._values[-1]), (len(self._values) - 1,)

    def choice(self, node: Node) -> Choice:
        piece = self._piece
        pairs = self._pairs[: _list_terms(piece.layout, node[0], self._pairs)].copy()
        if not len(pairs):
            rule = piece.rule_of[piece.leaves == node[0]].max(initial=NO_RULE).item()
            return Choice(np.zeros(1), lambda _: (rule, []))

        def term(place: int) -> Term:
            return NO_RULE, [(entry,) for entry in pairs[place].tolist() if entry != _ONE]

        return Choice(self._values[pairs].sum(axis=1), term)

    def flows(self, meter: Meter) -> Floats:
        piece, reached = self._piece, np.zeros_like(self._values)
        reached[-1] = 1.0
        for first in reversed(range(0, len(reached), _AT_ONCE)):
            meter.check_time()
            _spread(piece.layout, first, self._pairs, self._values, reached)
        return np.bincount(piece.rule_of, reached[piece.leaves]).astype(np.float64, copy=False)


@helper
def _put(pairs: Ints, size: int, one: int, other: int) -> int:
    pairs[np.uint64(size), 0], pairs[np.uint64(size), 1] = one, other
    return size + 1


@helper
def _share(pairs: Ints, size: int, one: int, other: int, free: int) -> int:
    """Add a term for each way to share the vertices `free` between two entries' third sets."""
    part, spread = 0, 3 * free
    for _ in range(1 << popcount(np.uint64(free))):
        size = _put(pairs, size, one + 3 * part, other + spread - 3 * part)
        part = (part - free) & free
    return size


@helper
def _terms_of_h(layout: _Layout, n: int, b: int, pairs: Ints) -> int:
    if popcount(np.uint64(n)) < layout.least_base and n | b != layout.everything:
        return 0
    m = b & -b
    size, q = _put(pairs, 0, n + 3 * b - m + 1, _ONE), b - m if n else 0
    while q:
        if layout.complete[n | q]:
            size = _share(pairs, size, n + 2 * q + 3 * m, n + 2 * q + 1, b - m - q)
        q = (q - 1) & (b - m)
    return size


@helper
def _terms_of_d(n: int, q: int, b: int, pairs: Ints) -> int:
    size, part = 0, n
    while part and (q & q - 1 == 0 or b & -b < q & -q):
        part = (part - 1) & n
        size = _put(pairs, size, part + q + 3 * b, _ONE)
    return size


@helper
def _terms_of_p(layout: _Layout, n: int, q: int, s: int, pairs: Ints) -> int:
    if q & q - 1:
        one, earlier = q & -q, ((q | s) & -(q | s)) - 1
        if not layout.everything & ~n & earlier:  # There is no m that could need it.
            return 0
        return _share(pairs, 0, n + q + one + 1, n + 2 * (q - one) + 1, s)
    if not s or (n and not q):
        return 0
    m = s & -s
    size = _share(pairs, 0, n + q + 3 * m, n + 2 * q + 1, s - m)
    return _share(pairs, size, n + 2 * q + 3 * m, n + 2 * q + 1, s - m) if n else size


@subroutine
def _terms(layout: _Layout, entry: int, pairs: Ints) -> int:
    """Write the two factors of each of an entry's terms; return 0 for a leaf or an unused one."""
    low, high = entry & layout.everything, entry >> 1 & layout.everything
    n, q, s = low & ~high, high & ~low, low & high
    if (s & 2 and n | q) or not layout.complete[n | q]:  # Vertex 0 is always hung first.
        return 0
    if entry & 1:
        return _terms_of_p(layout, n, q, s, pairs)
    if not s:
        return 0
    return _terms_of_d(n, q, s, pairs) if q else _terms_of_h(layout, n, s, pairs)


@kernel
def _list_terms(layout: _Layout, entry: int, pairs: Ints) -> int:
    return _terms(layout, entry, pairs)


@kernel
def _fill(
    ring: Ring, layout: _Layout, first: int, pairs: Ints, terms: Floats, values: Floats
) -> None:
    for entry in range(first, min(first + _AT_ONCE, len(values))):
        size = _terms(layout, entry, pairs)
        for place in range(size):
            one, other = np.uint64(pairs[place, 0]), np.uint64(pairs[place, 1])
            terms[place] = times(ring, values[one], values[other])
        if size:
            values[entry] = total(ring, terms, size) if size > 1 else terms[0]


@kernel
def _spread(layout: _Layout, first: int, pairs: Ints, values: Floats, reached: Floats) -> None:
    """Pass the probabilities of some entries down to their factors."""
    for entry in range(min(first + _AT_ONCE, len(values)) - 1, first - 1, -1):
        for place in range(_terms(layout, entry, pairs) if reached[entry] > 0 else 0):
            one, other = pairs[place, 0], pairs[place, 1]
            flow = reached[entry] * np.exp(values[one] + values[other] - values[entry])
            reached[one] += flow
            reached[other] += flow
