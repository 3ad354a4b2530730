import copy
import itertools
import math
import pickle
from functools import partial

import networkx as nx
import numpy as np
import pytest

import hedge
from hedge import ActiveLearner, FixedShare, FollowTheLeader, Forecaster, Hedge, environments
from hedge.classes import Experts, Monomials, Paths, Subsets, Thresholds
from hedge.testing import check_class

ALTERNATING = [[0.5, 0]] + [[0, 1], [1, 0]] * 500
GRID = Paths(nx.grid_2d_graph(3, 3), (0, 0), (2, 2))


def test_the_plain_leader_has_linear_regret_where_hedge_has_not():
    assert FollowTheLeader(Experts(2)).play(ALTERNATING).regret >= 499
    for make in partial(Hedge, Experts(2)), partial(FollowTheLeader, Experts(2), True):
        traces = [make(seed=seed).play(ALTERNATING) for seed in range(12)]  # It bounds the mean.
        assert np.mean([trace.regret for trace in traces]) <= traces[0].bound < 150


@pytest.mark.parametrize("engine", ["lazy", "explicit"])
def test_every_play_is_a_leader(engine):
    cls = Monomials(4)
    X, y = environments.drifting(cls, 150, 1000, seed=1)
    table = np.array([[cls.loss(h, *row) for h in cls] for row in zip(X, y, strict=True)])
    before = table.cumsum(axis=0) - table
    trace = FollowTheLeader(cls, engine=engine).play(X, y)
    for paid, totals, losses in zip(trace.losses, before, table, strict=True):
        assert paid in losses[totals == totals.min()]
    assert trace.best[1] == table.sum(axis=0).min()


def test_a_perturbed_leader_of_rules_varies_and_learns():
    learner = FollowTheLeader(Monomials(3), perturbed=True, seed=0)
    assert len({str(learner.sample()) for _ in range(20)}) > 5
    X = np.random.default_rng(0).integers(2, size=(300, 3))
    assert learner.play(X, X[:, 0] & X[:, 2]).losses[200:].sum() <= 3


def test_the_perturbed_leader_is_within_its_bound():
    fresh = FollowTheLeader(GRID, perturbed=True, seed=0)
    for columns in environments.independent(GRID, 200, 0), environments.adversarial(fresh, 100, 0):
        trace = copy.deepcopy(fresh).play(*columns)
        assert trace.regret <= trace.bound


def test_the_mean_is_the_leader_under_squared_distance():
    def on_circle(rng):
        return (np.exp(1j * rng.uniform(0, 7, 1)).view(float),)

    for (points,) in (
        environments.independent(on_circle, 300, 0),
        environments.adversarial(FollowTheLeader(2), 300, 0, source=on_circle),
    ):
        whole, single = FollowTheLeader(), FollowTheLeader(2)
        trace = whole.play(points)
        for point, loss in zip(points, trace.losses, strict=True):
            assert ((single.sample() - point) ** 2).sum() == pytest.approx(loss)
            single.update(point)
        assert whole.sample() == pytest.approx(np.mean(points, axis=0))
        assert 0 < trace.regret <= trace.bound == pytest.approx(8 * (1 + math.log(300)))
        later = whole.play([[1.0, 0.0]] * 300)
        assert 100 < later.regret <= later.bound


def test_fixed_share_known_answer():
    learner = FixedShare(2, rate=math.log(2), share=0.5)
    learner.update((0, 1))
    assert learner.weights[0] == pytest.approx(7 / 12)
    learner.update((1, 0))
    assert learner.weights[0] == pytest.approx(31 / 68)


def test_without_a_share_it_is_hedge_and_a_lost_weight_comes_back():
    losses = [[1, 0, 0.5]] * 2000 + [[0, 1, 0.5]] * 1999
    ours, theirs = FixedShare(3, rate=1, share=0), Hedge(Experts(3), rate=1)
    ours.play(losses), theirs.play(losses)
    assert ours.weights == pytest.approx(theirs.marginals())


def test_shifting_regret_by_enumeration():
    losses = np.random.default_rng(0).normal(size=(6, 3))
    trace = FixedShare(3).play(losses)
    for switches in range(4):
        paths = (p for p in itertools.product(range(3), repeat=6))
        allowed = [p for p in paths if np.count_nonzero(np.diff(p)) <= switches]
        least = min(losses[range(6), path].sum() for path in allowed)
        assert trace.shifting_regret(switches) == pytest.approx(trace.losses.sum() - least)


@pytest.mark.parametrize("share", [0, 0.02])
@pytest.mark.parametrize("rate", [None, 0.3, 5])
@pytest.mark.parametrize("loss", ["squared", "absolute", "log", None])
def test_experts_are_within_their_bounds(loss, rate, share):
    def instance(rng):
        return (rng.uniform(0.01, 0.99, 4), rng.integers(2))[: 2 if loss else 1]

    learner = Forecaster(4, loss, rate, share) if loss else FixedShare(4, rate, share)
    steps = np.repeat(0.9 - 0.8 * np.eye(4), 50, axis=0), np.zeros(200)
    for columns in (
        environments.adversarial(learner, 100, 0, source=instance, choices=3),
        environments.independent(instance, 200, 0),
        steps[: 2 if loss else 1],
    ):
        trace = learner.play(*columns)
        assert trace.regret <= trace.bound + 1e-9
        assert trace.shifting_regret(3) <= trace.shifting_bound(3)


def test_log_loss_is_bayes_rule():
    rng = np.random.default_rng(0)
    advice, y = rng.uniform(0.1, 0.9, (50, 3)), rng.integers(2, size=50)
    evidence = np.where(y[:, None], advice, 1 - advice).prod(axis=0).mean()
    trace = Forecaster(3, "log").play(advice, y)
    assert trace.losses.sum() == pytest.approx(-math.log(evidence))
    assert trace.bound == pytest.approx(math.log(3))


def test_sharing_and_discounting_follow_a_change():
    losses = [[0, 1]] * 500 + [[1, 0]] * 500
    assert Hedge(Experts(2), seed=0).play(losses).losses.sum() > 450
    assert FixedShare(2).play(losses).losses.sum() < 30
    assert Hedge(Experts(2), seed=0, discount=0.95).play(losses).losses.sum() < 60


@pytest.mark.parametrize("engine", ["auto", "explicit"])
def test_discounted_weights(engine):
    cls, losses = Subsets(4, 2), np.random.default_rng(0).normal(size=(12, 4))
    learner = Hedge(cls, rate=0.8, discount=0.7, engine=engine)
    learner.play(losses[:6])
    for row in losses[6:]:
        learner.update(row)
    total = 0.7 ** np.arange(12)[::-1] @ losses
    weights = np.exp([-0.8 * total @ h for h in cls])
    assert [learner.probability(h) for h in cls] == pytest.approx(weights / weights.sum())


def test_electric_load(data):
    advice = hedge.read_table(data / "graphs/electric_load_experts.csv")
    outcomes = hedge.read_table(data / "graphs/electric_load_targets.csv")["x"]
    trace = Forecaster(list(advice)).play(advice, outcomes)
    assert trace.best[0] == "gam.forecast"
    assert trace.regret <= trace.bound < trace.best[1] / 2
    assert Forecaster(list(advice), share=0.05).play(advice, outcomes).regret < 0


@pytest.mark.parametrize("n", [2, 7, 8, 13])
def test_thresholds_conform(n):
    check_class(Thresholds(n, -1, 2))


def test_a_row_on_a_cut_passes_it():
    cls = Thresholds(11, 0.1, 0.8)
    for x in [-math.inf, 5, *(np.nextafter(h.cut, h.cut + s) for h in cls for s in (-1, 0, 1))]:
        learner = Hedge(cls, rate=math.log(2))
        learner.update(x, 1)
        assert math.exp(learner.log_partition()) == pytest.approx(sum(1 + h(x) for h in cls) / 2)


@pytest.mark.parametrize("seed", range(4))
def test_thresholds_reach_one_in_ten_thousand_with_forty_labels(seed):
    rng = np.random.default_rng(seed)
    X, truth = rng.random(200_000), rng.random()
    learner = ActiveLearner(Thresholds(), seed=seed)
    trace = learner.play(X, truth <= X)
    assert trace.labels == learner.rounds <= 40
    assert abs(learner.best()[0].cut - truth) <= 1e-4


def test_labels_that_are_not_asked_for_are_not_used():
    X = np.random.default_rng(0).integers(2, size=(2000, 6))
    y = (X[:, 0] & X[:, 3]).astype(bool)
    first, second = (ActiveLearner(Monomials(6), seed=0) for _ in range(2))
    asked = first.play(X, y).asked
    assert (second.play(X, np.where(asked, y, ~y)).asked == asked).all()
    assert str(second.best()[0]) == "x1 and x4"
    assert asked.sum() < 40
    assert ActiveLearner(Monomials(6), seed=0).play(X, y, max_labels=3).labels == 3


def test_a_label_is_wanted_as_often_as_two_draws_disagree():
    learner = ActiveLearner(Thresholds(1000), seed=0)
    assert np.mean([learner.wants(0.25) for _ in range(1000)]) == pytest.approx(0.375, abs=0.05)


def test_an_adversary_leaves_the_learner_alone_and_hurts_the_leader():
    leader = FollowTheLeader(Experts(2))
    (losses,) = environments.adversarial(leader, 400, 0)
    assert leader.rounds == 0
    assert leader.play(losses).regret > 3 * Hedge(Experts(2), seed=0).play(losses).regret


def test_a_drifting_stream_changes_its_best_expert():
    (losses,) = environments.drifting(Experts(8), 2000, 400, 0)
    assert len(set(np.reshape(losses, (5, 400, 8)).sum(axis=1).argmin(axis=1))) > 2


@pytest.mark.parametrize(
    ("learner", "columns"),
    [
        (FollowTheLeader(), ([1.0, 2.0],)),
        (FollowTheLeader(Experts(2), True, 0), (ALTERNATING[:20],)),
        (FixedShare(2), (ALTERNATING[:20],)),
        (Forecaster(2), (ALTERNATING[:20], [1] * 20)),
        (Hedge(Experts(2), 1.0, 0, discount=0.5), (ALTERNATING[:20],)),
        (ActiveLearner(Thresholds(99), 0, 3, 0, engine="diagram"), ([0.2, 0.7] * 9, [0, 1] * 9)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_copies_go_on_alike(learner, columns):
    learner.play(*columns)
    first, second = pickle.loads(pickle.dumps(learner)), copy.deepcopy(learner)
    assert first.rounds == learner.rounds > 0
    assert (first.play(*columns).losses == second.play(*columns).losses).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hedge(Monomials(2), discount=0.9), "decision sets"),
        (lambda: Hedge(Experts(2), discount=1.5), "from 0 to 1"),
        (lambda: Forecaster(2, "log").update([0, 0.5], 1), "strictly between"),
        (lambda: Forecaster(2).update([1, math.nan], 1), "forecast of '1' is nan"),
        (lambda: Forecaster(2).play([[1, 2]], [1, 2]), "outcomes have shape"),
        (lambda: FollowTheLeader(2).update([1, 2, 3]), "points have shape"),
        (lambda: ActiveLearner(Experts(2)), "classifiers"),
        (lambda: Hedge(Thresholds()).update(math.nan, 1), "missing"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_weights_come_back_from_huge_losses():
    learner = hedge.FixedShare(2, rate=1, share=0)
    learner.play([[1e20, 0], [0, 1e20]])
    assert learner.weights == pytest.approx([0.5, 0.5])


def test_an_error_keeps_the_experts_name():
    with pytest.raises(ValueError, match="no forecast for 'losses'"):
        hedge.Forecaster(["losses", "b"]).update({"b": 1}, 3)
