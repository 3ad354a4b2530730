"""Chordal graphs with cliques of at most three vertices, in O(d^3 3^d).

The blocks of such a graph are 2-trees, an edge being the smallest. A 2-tree on n vertices has
2n - 3 roots, so its weight is divided by that: every graph counts once.
"""

import math
from itertools import combinations

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.jit import Floats, Ints
from hedge.compiler.structures import fans, joins
from hedge.compiler.structures.charts import NO_RULE, Chart, Choice, Node, Term
from hedge.compiler.structures.rings import SUM, WRAPPING, Ring, whole_of, words
from hedge.compiler.structures.subsets import Crew, members_of, slices, subsets_of

_BRANCH, _FAN, _BLOCK = range(3)  # The kinds of node; a stage of joins is _BLOCK plus its number.


class Blocks:
    """The graphs that `rules` make on `d` vertices; if `whole`, those that are one 2-tree.

    Attributes
    ----------
    roots, hangs
        The rule for the root edge [u, v], and for [w, u, v] hanging on it; or NO_RULE.
    """

    MAX_VERTICES = 20

    def __init__(self, d: int, rules: Ints, whole: bool) -> None:
        (w, u, v), table = rules.T, np.full((d + 1,) * 3, NO_RULE)
        table[w, u, v] = table[w, v, u] = np.arange(len(rules))
        self.d, self.whole, self.n_rules = d, whole, len(rules)
        self.roots, self.hangs = np.maximum(table[:d, :d, d], table[:d, :d, d].T), table[:d, :d, :d]
        self.has_fans = bool((v >= 0).any())
        self.n_terms = self.has_fans * fans.n_terms(d) + (not whole) * joins.n_terms(d)
        self.n_bytes = 2 * self.has_fans * fans.table_bytes(d) + (8 * (d + 8) << d)
        self.costs = 2 * self.n_terms + 40_000.0 * d, 20_000.0 * d + 100 * 2**d

    def chart(self, ring: Ring, rule_logs: Floats, meter: Meter) -> Chart:
        """Return the chart under these weights."""
        return _Subsets(ring, self, rule_logs, meter)

    def count(self, meter: Meter) -> int:
        """Return the number of graphs: its low bits exactly, and its high bits from doubles."""
        near = int(math.exp(self.chart(SUM, np.zeros(self.n_rules), meter).value))
        low = whole_of(self.chart(WRAPPING, np.full(self.n_rules, WRAPPING.one), meter).value)
        return near + (low - near + 2**63) % 2**64 - 2**63


class _Subsets(Chart):
    """A node is (vertices covered, kind, a set, u, v)."""

    def __init__(self, ring: Ring, piece: Blocks, rule_logs: Floats, meter: Meter) -> None:
        super().__init__()
        self._piece, self._d, values = piece, piece.d, np.append(rule_logs, ring.zero)
        self._roots, self._hangs = values[piece.roots], values[piece.hangs]
        with Crew(piece.n_terms, meter) as crew:
            self._fans = fans.Fans(ring, self._roots, self._hangs, crew) if piece.has_fans else None
            blocks = self._blocks(ring, crew)
            self._stages = blocks[None] if piece.whole else joins.stages(ring, blocks, crew)
        self.value = float(self._stages[-1, -1])
        (self.start,) = self._joined(len(self._stages) - 1, 2**self._d - 1)

    def _blocks(self, ring: Ring, crew: Crew) -> Floats:
        """Return the weight of the 2-trees on each set of vertices."""
        blocks, lone = np.full(2**self._d, ring.zero), 1 << np.arange(self._d)
        sets = np.arange(len(blocks) - 1 if self._piece.whole else 0, len(blocks))
        if self._fans is None:
            blocks[lone[:, None] | lone] = self._roots
        else:
            crew.run(self._fans.rooted, [(part, blocks) for part in slices(sets, self._d**2)])
        if ring.wrapping:
            inverses = words([pow(2 * n - 3, -1, 2**64) for n in range(self._d + 1)])
            blocks.view(np.uint64)[sets] *= inverses.view(np.uint64)[np.bitwise_count(sets)]
        elif ring.summing:
            blocks[sets] -= _log_n_roots(sets)
        blocks[0] = blocks[lone] = ring.one
        return blocks

    def _joined(self, stage: int, vertices: int) -> list[Node]:
        """Return the node of a stage on some vertices, or of the earliest stage that equals it."""
        if stage <= self._d:
            stage = (vertices & (1 << stage) - 1).bit_length()
        node = vertices.bit_count(), _BLOCK + stage, vertices, 0, 0
        return [node] if node[0] > 1 else []

    def _hung(self, kind: int, u: int, v: int, vertices: int) -> list[Node]:
        node = vertices.bit_count() + 2, kind, vertices, min(u, v), max(u, v)
        return [node] if vertices else []

    def choice(self, node: Node) -> Choice:
        _, kind, vertices, u, v = node
        if kind > _BLOCK:
            return self._split_join(kind - _BLOCK, vertices)
        if kind == _BLOCK:
            return self._pick_root(vertices)
        return (self._split_fan if kind == _FAN else self._split_branch)(u, v, vertices)

    def _split_join(self, stage: int, vertices: int) -> Choice:
        joint = joins.joint_of(stage - 1, self._d)
        parts = _with_least(vertices ^ joint)

        def term(place: int) -> Term:
            part = parts.item(place)
            first = self._joined(stage - 1, part | joint)
            return NO_RULE, first + self._joined(stage, vertices ^ part)

        before, after = self._stages[stage - 1 : stage + 1]
        return Choice(before[parts | joint] + after[vertices ^ parts], term)

    def _pick_root(self, vertices: int) -> Choice:
        edges = [
            (u, v, vertices ^ 1 << u ^ 1 << v) for u, v in combinations(members_of(vertices), 2)
        ]
        logs = [
            self._roots[u, v] + (self._fans.fan(u, v, rest) if self._fans else 0.0)
            for u, v, rest in edges
        ]

        def term(place: int) -> Term:
            return self._piece.roots.item(edges[place][:2]), self._hung(_FAN, *edges[place])

        return Choice(np.array(logs), term)

    def _split_fan(self, u: int, v: int, vertices: int) -> Choice:
        assert self._fans is not None
        parts = _with_least(vertices)

        def term(place: int) -> Term:
            part = parts.item(place)
            first = self._hung(_BRANCH, u, v, part)
            return NO_RULE, first + self._hung(_FAN, u, v, vertices ^ part)

        return Choice(self._fans.branch(u, v, parts) + self._fans.fan(u, v, vertices ^ parts), term)

    def _split_branch(self, u: int, v: int, vertices: int) -> Choice:
        assert self._fans is not None
        fan, tips, every = self._fans.fan, members_of(vertices), subsets_of(vertices)
        sides = [every[every & 1 << w == 0] for w in tips]
        logs = [
            self._hangs[w, u, v] + fan(w, u, side) + fan(w, v, side[::-1])
            for w, side in zip(tips, sides, strict=True)
        ]

        def term(place: int) -> Term:
            tip, part = divmod(place, len(every) // 2)
            w, left, right = tips[tip], sides[tip].item(part), sides[tip].item(~part)
            nodes = self._hung(_FAN, w, u, left) + self._hung(_FAN, w, v, right)
            return self._piece.hangs.item(w, u, v), nodes

        return Choice(np.concatenate(logs), term)

    def flows(self, meter: Meter) -> Floats:
        piece, sets, lone = self._piece, np.arange(2**self._d), 1 << np.arange(self._d)
        with Crew(piece.n_terms, meter) as crew:
            if piece.whole:
                outside = np.where(sets == 0, 0.0, -np.inf)
            else:
                outside = joins.outside(self._stages, crew)
            outside -= _log_n_roots(sets[::-1])
            if self._fans is None:
                logs = self._roots + outside[::-1][lone[:, None] | lone] - self.value
                roots, hangs = np.triu(np.exp(logs)), np.zeros_like(self._hangs)
            else:
                roots, hangs = self._fans.flows(outside, self.value, crew)
        flows = np.zeros(piece.n_rules + 1)
        np.add.at(flows, piece.roots, roots)
        np.add.at(flows, piece.hangs, hangs)
        return flows[:-1]


def _log_n_roots(sets: Ints) -> Floats:
    logs: Floats = np.log(np.maximum(2 * np.bitwise_count(sets).astype(np.float64) - 3, 1))
    return logs


def _with_least(vertices: int) -> Ints:
    """Return the subsets that hold the least member."""
    return subsets_of(vertices)[1::2]
