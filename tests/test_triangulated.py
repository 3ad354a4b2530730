import math
import pickle
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from graph_lists import chordal_graphs, triangulations

import hedge
from hedge.classes import PolygonTriangulations, TriangulatedGraphs
from hedge.testing import BruteForce, check_class, check_draws

SMALL_CLIQUES = {4: 60, 5: 756, 6: 14287, 7: 369342, 8: 12213644, 10: 23451052221}
SMALL_CLIQUES[12] = 79561100758240
CHORDAL = {2: 2, 4: 61, 5: 822, 6: 18154, 7: 617675, 8: 30888596, 9: 2192816760}
BOWTIE = [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (5, 2), (3, 5), (5, 6)]
ORDER = [3, 0, 5, 1, 4, 2]


@pytest.mark.parametrize(("d", "count"), SMALL_CLIQUES.items())
def test_chordal_graphs_with_small_cliques(d, count):
    assert TriangulatedGraphs(d).count() == count
    weighed = hedge.Hedge(TriangulatedGraphs(d)).log_partition()
    assert weighed == pytest.approx(math.log(count), abs=1e-12)


@pytest.mark.parametrize("d", [4, 5, 8, 9, 13, 16])
def test_2_trees(d):
    cls, count = TriangulatedGraphs(d, maximal=True), math.comb(d, 2) * (2 * d - 3) ** (d - 4)
    assert cls.count() == count
    assert hedge.Hedge(cls).log_partition() == pytest.approx(math.log(count), abs=1e-12)


@pytest.mark.parametrize(("d", "count"), CHORDAL.items())
def test_all_chordal_graphs(d, count):
    cls = TriangulatedGraphs(d, max_clique=d)
    assert cls.count() == count
    assert hedge.DensityHedge(cls).log_partition() == pytest.approx(math.log(count), abs=1e-12)


def test_other_counts():
    assert TriangulatedGraphs(10, max_clique=2).count() == 205608536  # OEIS A001858.
    assert TriangulatedGraphs(40, max_clique=2, maximal=True).count() == 40**38
    assert TriangulatedGraphs(6, max_clique=4, maximal=True).count() == 200  # 3-trees.
    for k in (3, 4, 7):
        k_trees = math.comb(9, k) * (k * (9 - k) + 1) ** (7 - k)
        assert TriangulatedGraphs(9, k + 1, maximal=True).count() == k_trees
    assert PolygonTriangulations(range(100)).count() == math.comb(196, 98) // 99


def test_a_count_past_64_bits_with_an_edge_left_out():
    allowed = list(combinations(range(16), 2))[1:]
    # By symmetry, each of the 120 edges is in 29 of every 120 2-trees.
    assert TriangulatedGraphs(16, maximal=True, allowed=allowed).count() == 91 * 29**12


def test_components_of_the_allowed_graph_are_independent():
    chain = [edge for first in range(0, 60, 3) for edge in combinations(range(first, first + 4), 2)]
    cls = TriangulatedGraphs(62, allowed=chain)
    assert cls.count() == 60**20
    assert TriangulatedGraphs(62, None, allowed=chain).count() == 61**20
    assert TriangulatedGraphs(30, None, allowed=nx.cycle_graph(30)).count() == 2**30 - 1
    assert hedge.Hedge(cls).log_partition() == pytest.approx(20 * math.log(60))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"maximal": True},
        {"max_clique": 2},
        {"allowed": nx.wheel_graph(6)},
        {"max_clique": None},
        {"max_clique": 4, "maximal": True},
        {"max_clique": 4, "allowed": list(combinations(range(6), 2))[:-2]},
        {"max_clique": 5, "allowed": [*combinations(range(4), 2), (0, 4), (0, 5), (4, 5)]},
    ],
)
def test_the_recurrence_agrees_with_the_constraints(options):
    classes = [TriangulatedGraphs(6, **options, generic=generic) for generic in (False, True)]
    ours, theirs = (hedge.Hedge(cls, rate=1.0) for cls in classes)
    for learner in (ours, theirs):
        learner.update(*classes[0].random_instance(np.random.default_rng(0)))
    assert classes[0].count() == classes[1].count()
    for given in (None, {(1, 0): 1, (2, 3): 0, (0, 4): 1}):
        assert ours.log_partition(given=given) == pytest.approx(theirs.log_partition(given=given))
        assert ours.marginals(given=given) == pytest.approx(theirs.marginals(given=given))
    assert [p for _, p in ours.top(9)] == pytest.approx([p for _, p in theirs.top(9)])


@pytest.mark.parametrize(
    ("d", "options"),
    [
        (4, {}),
        (5, {"maximal": True}),
        (4, {"max_clique": 4}),
        (7, {"allowed": BOWTIE}),
    ],
)
def test_conformance(d, options):
    cls = TriangulatedGraphs(d, **options)
    instances = [cls.random_instance(np.random.default_rng(seed)) for seed in range(3)]
    assert "circuit" in check_class(cls, chordal_graphs(d, **options), instances=instances)


def test_conformance_when_compiled_from_constraints():
    assert "circuit" in check_class(TriangulatedGraphs(4, 4, generic=True), chordal_graphs(4, 4))


def test_conformance_of_polygons():
    cls = PolygonTriangulations(ORDER)
    instances = [cls.random_instance(np.random.default_rng(seed)) for seed in range(3)]
    assert "circuit" in check_class(cls, triangulations(ORDER), instances=instances)


def test_huge_losses_leave_small_ones_their_effect():
    cls, rng = TriangulatedGraphs(5), np.random.default_rng(3)
    losses = 1e6 * rng.integers(-1, 2, 20) + rng.normal(size=20)
    learner, truth = hedge.Hedge(cls, rate=1.0, seed=0), BruteForce(cls, chordal_graphs(5))
    learner.update(losses)
    truth.update((losses,))
    chances, log_partition = truth.weigh(1.0)
    assert learner.log_partition() == pytest.approx(log_partition, abs=1e-7)
    assert learner.marginals() == pytest.approx(chances @ truth.values, abs=1e-7)
    check_draws(pickle.loads(pickle.dumps(learner)), truth, 1.0)


@pytest.mark.parametrize(("d", "max_clique"), [(9, 3), (13, 3), (9, 9)])
def test_marginals_are_the_derivatives_of_the_log_partition(d, max_clique):
    cls, rng = TriangulatedGraphs(d, max_clique), np.random.default_rng(d)
    losses, direction = rng.normal(size=(2, len(cls.variables)))
    learners = [hedge.Hedge(cls, rate=1.0) for _ in range(3)]
    for learner, shift in zip(learners, (0, -1e-5, 1e-5), strict=True):
        learner.update(3 * losses + shift * direction)
    slope = (learners[1].log_partition() - learners[2].log_partition()) / 2e-5
    assert learners[0].marginals() @ direction == pytest.approx(slope, abs=1e-6)


def test_the_best_of_equals_is_the_empty_graph():
    assert hedge.Hedge(TriangulatedGraphs(6)).best()[0].number_of_edges() == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TriangulatedGraphs(1), "at least 2"),
        (lambda: TriangulatedGraphs(21), "PolygonTriangulations"),
        (lambda: TriangulatedGraphs(13, max_clique=4), "limit is 12"),
        (lambda: TriangulatedGraphs(9, generic=True), "cycles"),
        (lambda: TriangulatedGraphs(4, allowed=[(0, 4)]), "0 to 3"),
        (lambda: PolygonTriangulations([0, 1, 1]), "once"),
        (lambda: PolygonTriangulations(range(10**9)), "300 corners"),
        (lambda: hedge.Hedge(PolygonTriangulations(range(80))), "DensityHedge"),
        (lambda: hedge.Hedge(TriangulatedGraphs(7, 3, True, BOWTIE)), "unsatisfiable"),
        (lambda: hedge.Hedge(TriangulatedGraphs(6, 5, True, nx.wheel_graph(6))), "unsatisfiable"),
        (lambda: hedge.Hedge(TriangulatedGraphs(4, 3, True, [(0, 1)])), "unsatisfiable"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()
