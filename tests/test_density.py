import copy
import math
import pickle
from collections import Counter
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graph_lists import chordal_graphs, elimination, triangulations
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import hedge
from hedge.classes import Features, PolygonTriangulations, SpanningTrees, TriangulatedGraphs
from hedge.density import polygon_order
from hedge.testing import check_frequencies

ARITIES = [2, 3, 2, 2, 4, 2]
ORDER = [3, 0, 5, 1, 4, 2]
SPARSE = [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (5, 2), (3, 5)]


def rows(n, arities, seed=0, noise=0.4):
    """Each column is a noisy function of the two before it."""
    rng, X = np.random.default_rng(seed), np.zeros((n, len(arities)), int)
    for i, arity in enumerate(arities):
        fresh = rng.random(n) < (noise if i else 1)
        X[:, i] = np.where(fresh, rng.integers(arity, size=n), (X[:, i - 1] | X[:, i - 2]) % arity)
    return X


def every_row(arities):
    return np.array(list(product(*map(range, arities))))


def key(graph):
    return frozenset(map(frozenset, graph.edges))


def count_losses(graphs, X, arities):
    """Each graph's loss in each round, with Dirichlet counts."""
    known = {}

    def losses(child, parents):
        if (child, parents) not in known:
            seen, size, out = Counter(), math.prod(arities[p] for p in parents), []
            for x in X.tolist():
                context = tuple(x[p] for p in parents)
                top = seen[context, x[child]] + 1 / size / arities[child]
                out.append(-math.log(top / (seen[context] + 1 / size)))
                seen.update([context, (context, x[child])])
            known[child, parents] = np.array(out)
        return known[child, parents]

    return np.array(
        [sum(losses(*family) for family in elimination(len(g), g.edges)) for g in graphs]
    )


def rooted(graph, root):
    """The families of a 2-tree, grown from a root edge."""
    families, placed = [(root[0], ()), (root[1], root[:1])], set(root)
    while len(placed) < len(graph):
        v = next(v for v in graph if v not in placed and len(placed & set(graph[v])) == 2
                 and graph.has_edge(*(placed & set(graph[v]))))  # fmt: skip
        families.append((v, tuple(sorted(placed & set(graph[v])))))
        placed.add(v)
    return families


def descent_losses(structures, X, arities, radius=5):
    known = {}
    for child, parents in {family for families in structures for family in families}:
        logits, visits, out = {}, Counter(), []
        for x in X:
            context = tuple(x[list(parents)])
            theta = logits.get(context, np.zeros(arities[child]))
            visits[context] += 1
            out.append(logsumexp(theta) - theta[x[child]])
            gradient = softmax(theta) - np.eye(len(theta))[x[child]]
            logits[context] = (theta - gradient / math.sqrt(visits[context])).clip(-radius, radius)
        known[child, parents] = np.array(out)
    return np.array([sum(known[family] for family in families) for families in structures])


def check_posterior(learner, graphs, chances):
    edges = np.array([[[v in near for v in g] for _, near in g.adjacency()] for g in graphs])
    assert learner.edge_posteriors() == pytest.approx(edges.T @ chances, abs=1e-10)
    for (a, b, c), found in learner.triangle_posteriors().items():
        inside = edges[:, a, b] & edges[:, b, c] & edges[:, a, c]
        assert found == pytest.approx(chances @ inside, abs=1e-10)
    by_graph = Counter()
    for g, p in zip(graphs, chances, strict=True):
        by_graph[key(g)] += p
    draws = [key(model) for model in learner.sample(2000)]
    check_frequencies(draws, list(by_graph), np.array(list(by_graph.values())))


COUNTED = {
    "chordal": (lambda: TriangulatedGraphs(6), lambda: chordal_graphs(6)),
    "2-trees": (lambda: TriangulatedGraphs(6, 3, True), lambda: chordal_graphs(6, 3, True)),
    "forests": (lambda: TriangulatedGraphs(5, 2), lambda: chordal_graphs(5, 2)),
    "any clique": (lambda: TriangulatedGraphs(5, None), lambda: chordal_graphs(5, 5)),
    "3-trees": (lambda: TriangulatedGraphs(6, 4, True), lambda: chordal_graphs(6, 4, True)),
    "constraints": (lambda: TriangulatedGraphs(4, 4, generic=True), lambda: chordal_graphs(4, 4)),
    "allowed": (
        lambda: TriangulatedGraphs(6, allowed=SPARSE),
        lambda: chordal_graphs(6, allowed=SPARSE),
    ),
    "polygon": (lambda: PolygonTriangulations(ORDER), lambda: triangulations(ORDER)),
    "trees": (
        lambda: SpanningTrees(nx.complete_graph([4, 2, 0, 1, 3])),
        lambda: chordal_graphs(5, 2, True),
    ),
}


@pytest.mark.parametrize("name", COUNTED)
def test_counts_equal_explicit_hedge(name):
    cls, graphs = (make() for make in COUNTED[name])
    arities = ARITIES[: len(graphs[0])]
    X, learner = rows(41, arities), hedge.DensityHedge(cls, features=arities, seed=0)
    losses = count_losses(graphs, X, arities)
    totals = logsumexp(-losses.cumsum(axis=1), axis=0) - math.log(len(graphs))
    mixed, own = -np.diff(totals, prepend=0), losses[:, :40].sum(axis=1)
    trace = learner.play(X[:40])
    assert trace.losses == pytest.approx(mixed[:40], abs=1e-10)
    assert learner.log_prob(X[40]) == pytest.approx(-mixed[40], abs=1e-10)
    model, loss = learner.best()
    index = list(map(key, graphs)).index(key(model.graph))
    assert [loss, own[index], trace.best[1]] == pytest.approx([own.min()] * 3)
    assert model.log_prob(X[40]) == pytest.approx(-losses[index, 40])
    assert trace.bound == pytest.approx(math.log(len(graphs)))
    assert 0 <= trace.regret <= trace.bound
    check_posterior(learner, graphs, softmax(-own))


@pytest.mark.parametrize("polygon", [False, True])
def test_ogd_equals_explicit_hedge(polygon):
    if polygon:
        cls, pairs = PolygonTriangulations(ORDER), [(g, (3, 2)) for g in triangulations(ORDER)]
    else:
        cls = TriangulatedGraphs(5, maximal=True)
        pairs = [(g, tuple(sorted(edge))) for g in chordal_graphs(5, 3, True) for edge in g.edges]
    arities = ARITIES[: cls.d]
    X = rows(31, arities)
    losses = descent_losses([rooted(*pair) for pair in pairs], X, arities, radius=1)
    learner = hedge.DensityHedge(cls, "ogd", arities, seed=0, rate=0.7, radius=1)
    learner.update(X[:10])
    trace = learner.play(X[10:30])
    assert np.abs(losses[:, 10:30] - trace.losses).min(axis=0).max() < 1e-10
    assert (np.ptp(losses[:, 10:30], axis=0) <= trace.ranges + 1e-12).all()
    own = losses[:, :30].sum(axis=1)
    assert learner.best().loss == pytest.approx(own.min())
    chances = softmax(-0.7 * own)
    assert learner.log_prob(X[30]) == pytest.approx(math.log(chances @ np.exp(-losses[:, 30])))
    check_posterior(learner, [g for g, _ in pairs], chances)


def test_ogd_suffers_the_loss_of_a_draw_made_before_the_row():
    graphs, X = triangulations(range(4)), rows(12, [2] * 4, noise=0.2)
    losses = descent_losses([rooted(g, (0, 3)) for g in graphs], X, [2] * 4)
    chances = softmax(-2 * (losses.cumsum(axis=1) - losses), axis=0)
    cls = PolygonTriangulations(range(4))
    played = [hedge.DensityHedge(cls, "ogd", seed=s, rate=2).play(X).losses for s in range(300)]
    errors = np.mean(played, axis=0) - (chances * losses).sum(axis=0)
    assert (np.abs(errors) <= 4 * np.ptp(losses, axis=0) / 2 / math.sqrt(300) + 1e-12).all()


def test_ogd_regret_is_against_the_best_logits_in_the_box():
    X = rows(300, [3, 3, 2], noise=0.1)
    learner = hedge.DensityHedge(PolygonTriangulations(range(3)), "ogd", [3, 3, 2], radius=0.8)
    trace, least = learner.play(X), 0.0
    for child, parents in rooted(nx.complete_graph(3), (0, 2)):
        for context in {tuple(x) for x in X[:, parents]}:
            seen = X[(X[:, parents] == context).all(axis=1), child]
            arity = [3, 3, 2][child]
            least += minimize(
                lambda theta, seen=seen: (logsumexp(theta) - theta[seen]).sum(),
                np.zeros(arity),
                bounds=[(-0.8, 0.8)] * arity,
            ).fun
    assert trace.best[1] == pytest.approx(least, abs=1e-3)
    assert trace.regret <= trace.bound < trace.losses.sum()


@pytest.mark.parametrize("every", [1, 50])
def test_ogd_lowers_its_rate_and_keeps_its_bound(every):
    learner = hedge.DensityHedge(TriangulatedGraphs(5, maximal=True), "ogd", seed=0)
    trace = learner.play(rows(2000, [2] * 5), every=every)
    assert (np.diff(trace.rates[every + 1 :]) <= 0).all()
    assert trace.rates[-1] < trace.rates[2 * every]
    assert 0 < trace.regret <= trace.bound


@pytest.mark.parametrize("parameters", ["counts", "ogd"])
@pytest.mark.parametrize("cls", [TriangulatedGraphs(5, 3, True), PolygonTriangulations(range(5))])
def test_models_and_the_mixture_are_distributions(cls, parameters):
    learner, everything = (
        hedge.DensityHedge(cls, parameters, ARITIES[:5], 0),
        every_row(ARITIES[:5]),
    )
    for n in (0, 30):
        learner.update(rows(n, ARITIES[:5]))
        for subject in (*learner.sample(5), learner.best(), learner):
            chances = np.exp(subject.log_prob(everything))
            assert chances.sum() == pytest.approx(1, abs=1e-12)
    for drawn in (learner.sample_rows(2000), learner.best().sample_rows(2000, seed=0)):
        check_frequencies(list(map(tuple, drawn)), list(map(tuple, everything)), chances)
        chances = np.exp(learner.best().log_prob(everything))


@pytest.mark.parametrize(("n", "max_clique"), [(200, 3), (20_000, 3), (20_000, 9)])
def test_the_mixture_predicts_by_the_ratio_of_totals(n, max_clique):
    X, learner = rows(n + 60, [2] * 9), hedge.DensityHedge(TriangulatedGraphs(9, max_clique))
    learner.update(X[:n])
    for x, found in list(zip(X[n:], learner.log_prob(X[n:]), strict=True))[:5]:
        later = copy.deepcopy(learner)
        later.update(x)
        assert found == pytest.approx(later.log_partition() - learner.log_partition(), abs=1e-8)


def test_blocks_single_rows_and_tables_agree():
    X, cls = rows(5000, ARITIES), TriangulatedGraphs(6)
    one, whole, blocks = (hedge.DensityHedge(cls, features=ARITIES) for _ in range(3))
    for x in X:
        one.update(x)
    whole.update(X)
    trace = blocks.play(X, every=777)
    assert one.rounds == whole.rounds == blocks.rounds == len(trace.losses) == 5000
    assert one.log_partition() == whole.log_partition() == blocks.log_partition()
    assert trace.losses.sum() == pytest.approx(math.log(cls.count()) - one.log_partition())
    later = blocks.play(1 - X[:3000] % 2, every=1000)
    assert math.log(cls.count()) < later.regret <= later.bound + 1e-6


def test_no_underflow_on_300_000_rows():
    X = rows(300_000, [2] * 8, noise=0.1)
    X[:, 7] = 0
    for cls in (TriangulatedGraphs(8), PolygonTriangulations(range(8))):
        learner = hedge.DensityHedge(cls)
        learner.update(X)
        assert learner.log_partition() < -100_000
        assert np.diag(learner.edge_posteriors(), 1)[:6] == pytest.approx(1)
        assert -40 < learner.log_prob([0] * 7 + [1]) < -12


@pytest.mark.parametrize("parameters", ["counts", "ogd"])
def test_inferred_columns_keep_a_value_for_the_unseen(parameters):
    table = pd.DataFrame({"pet": ["cat", "dog"] * 20, "same": "x", "age": range(40)})
    features = Features.infer(table, cuts=1)
    learner = hedge.DensityHedge(TriangulatedGraphs(3, maximal=True), parameters, features, 0)
    assert np.isfinite(learner.play(table).losses).all()
    everything = list(product(["cat", "dog", "emu"], ["x", "y"], [0, 39, None]))
    assert np.exp(learner.log_prob(everything)).sum() == pytest.approx(1)
    assert learner.log_prob({"pet": "emu", "same": "x", "age": 3}) < learner.log_prob(table.iloc[0])
    assert np.median(learner.log_prob(learner.sample_rows(50))) > -3


@pytest.mark.parametrize("parameters", ["counts", "ogd"])
def test_copies_go_on_alike(parameters):
    X, learner = rows(60, [2] * 6), hedge.DensityHedge(PolygonTriangulations(ORDER), parameters)
    learner.update(X[:30])
    model = learner.sample()
    copies = [pickle.loads(pickle.dumps(learner)), copy.deepcopy(learner), learner]
    first, *others = (each.play(X[30:]).losses.tolist() for each in copies)
    assert others == [first, first]
    assert pickle.loads(pickle.dumps(model)).log_prob(X[0]) == model.log_prob(X[0])


def test_a_model_is_not_changed_by_later_rows():
    learner = hedge.DensityHedge(TriangulatedGraphs(3))
    model = learner.sample()
    learner.play([(0, 0, 0)] * 9)
    assert model.log_prob((0, 0, 0)) == pytest.approx(-math.log(8))


@pytest.mark.parametrize("parameters", ["counts", "ogd"])
def test_an_interrupted_stream_keeps_whole_rounds(parameters):
    X, cls = rows(50_000, [2] * 6), TriangulatedGraphs(6, maximal=True)
    learner, fresh = (hedge.DensityHedge(cls, parameters) for _ in range(2))
    learner.play(X[:2])
    learner.budget = hedge.Budget(seconds=0.05)
    with pytest.raises(hedge.BudgetExceeded) as caught:
        learner.play(X[2:], every=1)
    learner.budget = fresh.budget
    assert learner.rounds == 2 + len(caught.value.trace.losses)
    assert (caught.value.trace.losses > 0).all()
    fresh.update(X[: learner.rounds])
    assert learner.log_partition() == pytest.approx(fresh.log_partition())


@pytest.mark.parametrize("parameters", ["counts", "ogd"])
def test_with_no_time_rows_wait_and_the_trace_is_empty(parameters):
    X, cls = rows(5000, [2] * 6), TriangulatedGraphs(6, maximal=True)
    learner, fresh = (hedge.DensityHedge(cls, parameters) for _ in range(2))
    learner.budget = hedge.Budget(seconds=1e-9)
    with pytest.raises(hedge.BudgetExceeded) as caught:
        learner.play(X)
    assert len(caught.value.trace.losses) == 0
    for each in (learner, fresh):
        each.update(X)
    assert (learner.rounds, learner._tables.rounds) == (5000, 0)
    learner.budget = fresh.budget
    assert (learner.log_partition(), learner.rate) == (fresh.log_partition(), fresh.rate)


def test_an_interrupted_block_still_lowers_the_rate(monkeypatch):
    learner = hedge.DensityHedge(PolygonTriangulations(range(5)), "ogd", seed=0)
    honest = learner._tables.learn

    def interrupted(codes, *rest):
        honest(codes[:50], *rest)
        raise KeyboardInterrupt

    monkeypatch.setattr(learner._tables, "learn", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        learner.play(rows(100, [2] * 5), every=100)
    assert learner.rounds == len(caught.value.trace.losses) == 50
    assert learner.rate == pytest.approx(2 / caught.value.trace.ranges.sum())


def test_conversion_to_pgmpy():
    pytest.importorskip("pgmpy")
    learner = hedge.DensityHedge(TriangulatedGraphs(6), features=ARITIES)
    X = rows(500, ARITIES)
    learner.update(X)
    network = learner.best().to_pgmpy()
    assert network.check_model()
    for x in X[:5].tolist():
        found = network.get_state_probability({f"x{i + 1}": value for i, value in enumerate(x)})
        assert math.log(found) == pytest.approx(learner.best().log_prob(x))


def test_the_order_helper_finds_a_shuffled_strip():
    shuffle = np.random.default_rng(0).permutation(12)
    X = rows(4000, [2] * 12, noise=0.5)[:, shuffle]
    losses = []
    for cls in (PolygonTriangulations(polygon_order(X)), TriangulatedGraphs(12, maximal=True)):
        learner = hedge.DensityHedge(cls)
        learner.update(X)
        losses.append(learner.best().loss)
    assert losses[0] == pytest.approx(losses[1], abs=3)
    assert sorted(polygon_order(X, moves=0)) == list(range(12))


def test_bad_input_changes_nothing():
    learner = hedge.DensityHedge(TriangulatedGraphs(3))
    for bad in ((0, 1), (0, 1, 2), (0, None, 1), [(0, 0, 0), (0, 0, 5)]):
        with pytest.raises(ValueError, match=r"cells|values|no value"):
            learner.update(bad)
    assert learner.rounds == 0
    with pytest.raises(ValueError, match="2-trees"):
        hedge.DensityHedge(TriangulatedGraphs(3), "ogd")
    with pytest.raises(ValueError, match="2 features, but 3"):
        hedge.DensityHedge(TriangulatedGraphs(3), features=[2, 2])
    with pytest.raises(hedge.BudgetExceeded, match="combinations"):
        hedge.DensityHedge(TriangulatedGraphs(12), features=[1000] * 12)
    with pytest.raises(hedge.BudgetExceeded, match="possible edges"):
        hedge.DensityHedge(SpanningTrees(nx.path_graph(2000)), budget=hedge.Budget(10**7))
    with pytest.raises(ValueError, match="2-trees"):
        hedge.DensityHedge(TriangulatedGraphs(5, 4, maximal=True), "ogd")


@pytest.mark.parametrize(
    ("name", "polygon"),
    [("nltcs", -6.367), ("plants", -15.514), ("jester", -56.731), ("baudio", -43.190)],
)
def test_held_out_likelihood(data, name, polygon):
    train, test = (
        np.loadtxt(next(data.glob(f"density/{name}.{part}.*")), np.int8, delimiter=",")
        for part in ("train", "test")
    )
    learner = hedge.DensityHedge(PolygonTriangulations(polygon_order(train, moves=500)))
    learner.update(train)
    assert learner.best().log_prob(test).mean() > polygon - 0.05
    if name == "nltcs":
        learner = hedge.DensityHedge(TriangulatedGraphs(16, maximal=True))
        learner.update(train)
        assert learner.best().log_prob(test).mean() == pytest.approx(-6.317, abs=0.001)
        assert learner.edge_posteriors().sum() == pytest.approx(2 * 29)
