"""Every class on every engine against brute force, and proof that the suite can fail."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import RandomNetwork, TwoTerms, WeightedClauses, check_losses_in_play, everything

from hedge import Hedge
from hedge.benchmarks.streams import planted
from hedge.classes import Clauses, Features, Monomials
from hedge.compiler.lazy.engine import LazyEngine
from hedge.testing import BruteForce, check_class, check_frequencies, check_learner

MIXED = Features.infer({"n": [1, 2, 3, 4], "c": list("abca"), "b": list("yn?y")}, cuts=2)
ENGINES = ["lazy", "diagram", "explicit"]


@pytest.mark.parametrize(
    ("kind", "features", "monotone", "max_literals", "prior"),
    list(product([Monomials, Clauses], [5, MIXED], [False, True], [None, 2], ["uniform", "short"])),
)
def test_rule_classes(kind, features, monotone, max_literals, prior):
    cls = kind(features, monotone, max_literals, prior)
    assert set(check_class(cls, everything(cls))) >= {*ENGINES, "bdd"}


@pytest.mark.parametrize(
    "cls", [TwoTerms(4), WeightedClauses(7), Monomials([1, 3, 4], max_literals=0)]
)
def test_other_classes(cls):
    check_class(cls, everything(cls))


@given(st.integers(0, 10**6))
def test_random_networks(seed):
    cls = RandomNetwork(seed)
    check_class(cls, cls.listed, seed=seed)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("cls", [Monomials(4), Clauses(4, prior="short"), TwoTerms(4)])
def test_after_100_000_rounds(cls, engine):
    X, y = planted(4, 100_000, 0.5)
    learner, truth = Hedge(cls, seed=0, engine=engine), BruteForce(cls, everything(cls))
    if isinstance(cls, TwoTerms) or engine == "diagram":
        for instance in zip(X.tolist(), y.tolist(), strict=True):
            learner.update(*instance)
    else:
        learner.play(X, y)
    for row, times in zip(
        *np.unique(np.column_stack([X, y]), axis=0, return_counts=True), strict=True
    ):
        truth.update((row[:4], row[4]), times)
    check_learner(learner, truth, ((0, 1, 1, 0), 1))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(6))
def test_weights_far_below_doubles(engine, seed):
    cls, rng = RandomNetwork(seed) if seed else Monomials(4), np.random.default_rng(seed)
    learner = Hedge(cls, 1.0, seed, engine=engine)
    truth = BruteForce(cls, cls.listed if seed else everything(cls))
    for weight in [1e6, 1, 1e6, 1, 1e6, 1, 1]:
        instance = cls.random_instance(rng)
        if seed:  # Whole weights, so that the losses themselves are exact.
            instance = ([c._replace(weight=float(round(c.weight))) for c in instance[0]],)
        learner.update(*instance, weight=weight)
        truth.update(instance, weight)
        learner.sample()
    check_learner(learner, truth, instance)


def warm_stream_draws(cls, engine="lazy", runs=1500):
    """The last round's mistakes and the next draw of many short games, each with a warm tree."""
    X, y = planted(5, 90, 0.2)
    truth, draws = BruteForce(cls, everything(cls)), []
    for instance in zip(X, y, strict=True):
        truth.update(instance)
    for seed in range(runs):
        learner = Hedge(cls, seed=seed, engine=engine)
        assert len(set(learner.play(X, y).rates)) > 3
        draws.append(cls.encode(learner.sample()))
        assert learner.sizes()[engine].get("rises", 0) == 0
    return draws, truth.values, truth.weigh(learner.rate)[0]


@pytest.mark.parametrize("cls", [Monomials(5), Clauses(5, max_literals=3, prior="short")])
def test_first_draw_from_a_stale_tree_across_rate_drops(cls):
    check_frequencies(*warm_stream_draws(cls))


@pytest.mark.parametrize("engine", ENGINES)
def test_losses_in_play_are_those_of_exact_draws(engine):
    cls, (X, y) = Monomials(5), planted(5, 2000, 0.3)
    check_losses_in_play(cls, X, y, engine)


def test_a_planted_bias_in_the_rate_is_caught(monkeypatch):
    honest = LazyEngine.draw
    monkeypatch.setattr(
        LazyEngine, "draw", lambda s, n, rate, *rest: honest(s, n, 0.85 * rate, *rest)
    )
    with pytest.raises(AssertionError, match="biased"):
        check_class(Monomials(5))


@pytest.mark.parametrize("stubs", [True, False])
def test_a_lowered_bound_is_caught(stubs):
    learner = Hedge(Monomials(6), 1.0, 0, engine="lazy")
    learner.update((1,) * 6, 0)
    learner.sample()
    tree = learner._solver._engines["lazy", 0].tree._tree
    tree.bound[:6] -= 1.0
    tree.weight[:6] /= np.e
    tree.nodes["total"][0] = tree.weight[: tree.nodes["size"][0]].sum()
    if stubs:
        tree.child[:6] = 0
    with pytest.raises(RuntimeError, match="too low"):
        learner.sample(200)
    assert tree.state["rises"][0] > 0 or not stubs


def test_wrong_constraints_are_caught():
    class Wrong(TwoTerms):
        def loss(self, h, x, y):
            return super().loss(h, x[::-1], y)

    with pytest.raises(AssertionError):
        check_class(Wrong(3))


def test_a_hypothesis_encoded_twice_is_reported():
    class Unordered(TwoTerms):
        def decode(self, values):
            return sum(sorted([tuple(values[: self.d]), tuple(values[self.d :])]), ())

    with pytest.raises(AssertionError, match="encoded in 2 ways"):
        check_class(Unordered(2))
