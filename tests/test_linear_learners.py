import copy
import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, lsq_linear

import hedge
from hedge import OGD, Perceptron, ball, box, environments, simplex

REGIONS = [ball(2.0), box(-0.5, 1.5), simplex()]
LOSSES = {
    "hinge": lambda s, y: np.maximum(0, 1 - y * s),
    "log": lambda s, y: np.log1p(np.exp(-y * s)),
    "squared": lambda s, y: (s - y) ** 2,
}


def stream(rounds=300, d=4, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rounds, d))
    return X, np.where(X @ np.linspace(1, -1, d) + noise * rng.normal(size=rounds) > 0, 1.0, -1.0)


def instance(rng):
    return rng.normal(size=4), float(rng.choice([-1, 1]))


def projected(region, w):
    if region == simplex():
        shifts = (np.cumsum(np.sort(w)[::-1]) - 1) / np.arange(1, len(w) + 1)
        return np.maximum(w - shifts.max(), 0)
    return w / max(1, np.linalg.norm(w) / 2) if region == ball(2.0) else np.clip(w, -0.5, 1.5)


@pytest.mark.parametrize(("loss", "region"), list(itertools.product(LOSSES, REGIONS)))
def test_ogd_takes_the_talks_steps(loss, region):
    X, y = stream(60)
    diameter = {ball(2.0): 4, box(-0.5, 1.5): 4, simplex(): math.sqrt(2)}[region]
    w, longest, paid = projected(region, np.zeros(4)), 0.0, []
    for t, (x, label) in enumerate(zip(X, y, strict=True), 1):
        low, now, high = LOSSES[loss](w @ x + np.array([-1e-6, 0, 1e-6]), label)
        gradient = (high - low) / 2e-6 * x
        longest = max(longest, np.linalg.norm(gradient))
        w = projected(region, w - diameter / (longest or 1) / math.sqrt(t) * gradient)
        paid.append(now)
    learner = OGD(4, loss, region)
    trace = learner.play(X, y)
    assert trace.losses == pytest.approx(paid, abs=1e-5)
    assert learner.weights == pytest.approx(w, abs=1e-5)
    assert trace.bound == pytest.approx(2 * diameter * longest * math.sqrt(60))


@pytest.mark.parametrize(("loss", "region"), list(itertools.product(LOSSES, REGIONS)))
@pytest.mark.parametrize("rate", [None, 0.05])
def test_ogd_is_within_its_bound(loss, region, rate):
    fresh = OGD(4, loss, region, rate=rate)
    for columns in stream(), environments.adversarial(fresh, 150, 0, source=instance, choices=3):
        trace = copy.deepcopy(fresh).play(*columns)
        assert trace.proved
        assert trace.regret <= trace.bound
        assert trace.regret_curve()[-1] == pytest.approx(trace.regret)


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e4])
def test_the_best_weights_agree_with_other_solvers(scale):
    X, y = stream(100)
    X = X * [scale, 1, 1, scale]
    limits = [(-0.5, 1.5)] * 4 + [(0, None)] * 100
    slack = np.hstack([-y[:, None] * X, -np.eye(100)])
    hinge = linprog([0] * 4 + [1] * 100, slack, -np.ones(100), bounds=limits).fun
    assert OGD(4, "hinge", REGIONS[1]).play(X, y).best[1] == pytest.approx(hinge, rel=1e-4)
    squared = 2 * lsq_linear(X, y, (-0.5, 1.5), "bvls").cost
    assert OGD(4, "squared", REGIONS[1]).play(X, y).best[1] == pytest.approx(squared, rel=1e-6)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e30])
@pytest.mark.parametrize("region", REGIONS)
def test_weights_that_fit_exactly_are_found(region, scale):
    X, right = scale * stream()[0], np.array([0.1, 0.2, 0.3, 0.4])
    assert OGD(4, "squared", region).play(X, X @ right).best[0] == pytest.approx(right, abs=1e-4)


def test_the_perceptrons_bound_is_radius_over_margin_squared():
    X = np.array([[3, 0.5], [-4, 0.5], [2, -0.5], [-1, -0.5], [0, 2]] * 200)
    trace = Perceptron().play(X, X[:, 1] > 0)
    assert trace.proved
    assert trace.bound == pytest.approx(16.25 / 0.25)
    assert 0 < trace.regret == trace.mistakes <= trace.bound


def test_an_adversary_makes_the_perceptron_meet_its_bound():
    trace = Perceptron().play(np.eye(30), np.arange(30) % 2)
    assert trace.mistakes == pytest.approx(trace.bound)


@pytest.mark.parametrize("noise", [0, 0.5])
def test_the_perceptron_is_within_its_bound_from_any_start(noise):
    learner = Perceptron(intercept=True)
    X, y = stream(noise=noise)
    rival = environments.adversarial(learner, 100, 0, source=instance)
    for columns in (X, y), (X, -y), rival:
        trace = learner.play(*columns)
        assert trace.mistakes <= trace.mistake_bound
        assert trace.regret <= trace.bound
    assert not trace.proved


@pytest.mark.parametrize(
    "make", [Perceptron, OGD, lambda: OGD(loss="squared", intercept=True)], ids=str.split("p h s")
)
def test_every_way_of_passing_rows_gives_the_same_weights(make):
    X, y = stream(40)
    whole, frame = make(), pd.DataFrame(X, columns=list("abcd"))
    scores = whole.play(frame, y).scores
    records = frame.to_dict("records")
    turned = [records[0], *(dict(reversed(row.items())) for row in records[1:])]
    for rows in X, X.tolist(), turned, [row for _, row in frame.iterrows()]:
        single = make()
        for row, label, score in zip(rows, y, scores, strict=True):
            assert single.score(row) == pytest.approx(score)
            single = pickle.loads(pickle.dumps(single))
            single.update(row, label)
        assert single.weights == pytest.approx(whole.weights)
        assert single.rounds == 40
    assert whole.score(frame[list("dcba")]) == pytest.approx([whole.score(x) for x in X])


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, math.nan], 1, "finite"),
        ([1, 1e200], 1, "finite"),
        ([1, 2, 3], 1, "rows of 2"),
        ([1, "a"], 1, "must be numbers"),
        ([1, 2], 2, "label is 2"),
        ([1, 2], "yes", "must be numbers"),
        ([1, 2], [1, 0], "labels have shape"),
        ({"a": 1, "c": 2}, 1, "features are"),
    ],
)
def test_a_bad_round_changes_nothing(x, y, message):
    learner = OGD()
    learner.update({"a": 3, "b": 4}, True)
    with pytest.raises(ValueError, match=message):
        learner.update(x, y)
    assert learner.rounds == 1
    assert learner.weights == pytest.approx([0.6, 0.8])


def test_ctrl_c_leaves_a_trace_of_the_completed_rounds():
    def interrupt(_):
        raise KeyboardInterrupt

    learner = Perceptron()
    with pytest.raises(KeyboardInterrupt) as stop:
        learner.play(np.ones((5000, 1000)), np.ones(5000), progress=interrupt)
    assert 0 < len(stop.value.trace.losses) == learner.rounds < 5000


@pytest.mark.parametrize("learner", [Perceptron(2), OGD(2)])
def test_an_empty_stream(learner):
    trace = learner.play([], [])
    assert trace.regret == trace.bound == 0


def test_single_precision_numbers_are_checked_in_double():
    half, infinity = np.float32(0.5), np.float32("inf")
    learner = hedge.OGD(1, "squared", hedge.box(-half, half), rate=half)
    learner.update([1.0], half / 2)
    for refused in (
        lambda: learner.update([1.0], infinity),
        lambda: hedge.ball(infinity),
        lambda: hedge.box(0, infinity),
        lambda: hedge.OGD(rate=infinity),
        lambda: hedge.rates.Constant(infinity),
    ):
        with pytest.raises(ValueError, match="inf"):
            refused()
    assert learner.weights.tolist() == [0.25]
