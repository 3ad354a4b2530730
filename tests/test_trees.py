import math
import pickle
from itertools import chain, combinations

import networkx as nx
import numpy as np
import pytest
from flint import fmpz_mat

import hedge
from hedge.classes import SpanningTrees
from hedge.compiler.budget import Meter
from hedge.compiler.structures import remainders
from hedge.testing import BruteForce, check_class, check_draws, check_frequencies

MULTI = nx.MultiGraph(["ab", "ab", "bc", "cc", "cd", "da", "db", "de", "ea", "ea"])


def listed(graph):
    edges = list(graph.edges)
    for chosen in combinations(edges, len(graph) - 1):
        tree = nx.MultiGraph([edge[:2] for edge in chosen])
        if len(tree) == len(graph) and nx.is_tree(tree):
            yield tuple(int(edge in chosen) for edge in edges)


@pytest.mark.parametrize("graph", [nx.complete_graph(5), MULTI, nx.grid_2d_graph(2, 4)])
def test_conformance(graph):
    assert "circuit" in check_class(SpanningTrees(graph), listed(graph))


def test_counts_are_exact():
    assert SpanningTrees(nx.complete_graph(60)).count() == 60**58
    assert SpanningTrees(nx.MultiGraph(list(combinations(range(60), 2)) * 2)).count() == 120**58 * 2
    assert SpanningTrees(nx.complete_bipartite_graph(20, 31)).count() == 20**30 * 31**19
    assert SpanningTrees(nx.cycle_graph(3000)).count() == 3000
    assert SpanningTrees(nx.Graph([(0, 0)])).count() == 1


def test_a_grids_count_is_its_determinant():
    graph = nx.grid_2d_graph(14, 15)
    minor = nx.laplacian_matrix(graph).toarray()[1:, 1:]
    assert SpanningTrees(graph).count() == fmpz_mat(minor.tolist()).det()


def test_a_prime_that_divides_a_total_is_passed_over(monkeypatch):
    honest = remainders._primes
    monkeypatch.setattr(remainders, "_primes", lambda: chain([3, 5, 7, 11], honest()))
    assert SpanningTrees(nx.complete_bipartite_graph(5, 7)).count() == 5**6 * 7**4


@pytest.mark.parametrize("seed", range(6))
def test_losses_of_every_scale(seed):
    rng, cls = np.random.default_rng(seed), SpanningTrees(MULTI)
    losses = 1e6 * rng.integers(-1, 2, 10) + rng.integers(0, 8, 10) / 4
    learner, truth = hedge.Hedge(cls, rate=1.0, seed=seed), BruteForce(cls, listed(MULTI))
    learner.update(losses)
    truth.update((losses,))
    for given in (None, {"b-c": 1, "a-b-0": 0}, {"b-d": 1, "a-d": 1}):
        chances, log_partition = truth.weigh(1.0, given)
        assert learner.log_partition(given=given) == pytest.approx(log_partition, abs=1e-8)
        assert learner.marginals(given=given) == pytest.approx(chances @ truth.values, abs=1e-11)
        entropy = -chances @ np.log(np.maximum(chances, 1e-300))
        assert learner.entropy(given=given) == pytest.approx(entropy, abs=1e-8)
        check_draws(learner, truth, 1.0, given)


def test_top_lists_every_tree_once():
    learner = hedge.Hedge(SpanningTrees(MULTI), rate=1.0)
    learner.update(np.arange(10.0) / 7)
    trees, chances = zip(*learner.top(1000), strict=True)
    assert sorted(trees) == sorted(listed(MULTI))
    assert sum(chances) == pytest.approx(1)


def test_count_with_edges_fixed():
    cls = SpanningTrees(MULTI)
    family = cls.family(Meter(hedge.Budget()))
    every = family.weigh(cls.space, np.zeros(20), 1.0, 0.0, Meter(hedge.Budget()))
    truth = BruteForce(cls, listed(MULTI))
    for given in ({}, {"b-c": 1, "d-e": 0}, {"a-b-0": 1, "a-b-1": 1}):
        assert every.given(cls.space.cube(given)).count() == truth.inside(given).sum()


def test_a_large_grid_agrees_with_effective_resistances():
    graph, rng = nx.grid_2d_graph(15, 15), np.random.default_rng(0)
    losses = rng.normal(size=len(graph.edges))
    learner = hedge.Hedge(SpanningTrees(graph), rate=1.0, seed=0)
    learner.update(losses)
    incidence = nx.incidence_matrix(graph, oriented=True).toarray()[1:] * np.exp(-losses / 2)
    laplacian = incidence @ incidence.T
    right = (incidence * np.linalg.solve(laplacian, incidence)).sum(axis=0)
    assert learner.log_partition() == pytest.approx(np.linalg.slogdet(laplacian)[1])
    assert learner.marginals() == pytest.approx(right, abs=1e-11)
    draws = pickle.loads(pickle.dumps(learner)).sample(2000)
    assert all(nx.is_tree(draw.graph) for draw in draws[:20])
    for edge in (0, 200, 419):
        check_frequencies(
            [d[edge] for d in draws], [0, 1], np.array([1 - right[edge], right[edge]])
        )


def test_refusals():
    with pytest.raises(ValueError, match="directed"):
        SpanningTrees(nx.DiGraph([(0, 1)]))
    with pytest.raises(hedge.Unsatisfiable, match="SpanningTrees"):
        hedge.Hedge(SpanningTrees(nx.Graph([(0, 1), (2, 3)])))
    learner = hedge.Hedge(SpanningTrees(nx.cycle_graph(3)))
    assert learner.log_partition() == pytest.approx(math.log(3))
    for value in (0, 1):
        with pytest.raises(hedge.Unsatisfiable):
            learner.sample(given=dict.fromkeys(learner.cls.items, value))
