"""Merged branches and independent components in the lazy engine, against brute force."""

import numpy as np
import pytest
from toys import RandomNetwork, TwoTerms, WeightedClauses, check_losses_in_play, everything

from hedge import Budget, Hedge
from hedge.benchmarks.streams import grouped
from hedge.classes import KDNF, Clauses, KTermDNF, Monomials
from hedge.compiler.lazy import components, engine, merging
from hedge.compiler.lazy.components import Components
from hedge.compiler.lazy.engine import LazyEngine
from hedge.compiler.lazy.incidence import Outgrown
from hedge.compiler.lazy.merging import MergingEngine
from hedge.compiler.lazy.tree_engine import TreeEngine
from hedge.testing import BruteForce, check_frequencies, check_learner


@pytest.fixture
def answers(monkeypatch):
    """Let the rivals go first; return the list of the kinds that answered, or NoneType."""
    race, draw, kinds = LazyEngine._race, TreeEngine.draw, []

    def late(steps):
        yield True
        return (yield from steps)

    def keep_drawing(self, *arguments):
        while not (done := draw(self, *arguments)):
            yield False
        return done

    def impatient(self, steps, *arguments):
        self._patience = 1
        answer = race(self, late(steps), *arguments)
        kinds.append(type(self.rival))
        return answer

    monkeypatch.setattr(LazyEngine, "_race", impatient)
    monkeypatch.setattr(TreeEngine, "draw", lambda *_: 0)
    monkeypatch.setattr(TreeEngine, "keep_drawing", keep_drawing)
    return kinds


@pytest.fixture
def no_merging(monkeypatch):
    def refuse(*_):
        raise Outgrown

    monkeypatch.setattr(engine, "MergingEngine", refuse)
    monkeypatch.setattr(components, "_LARGE", 2)


def game(cls, hypotheses, instances):
    learner, truth = Hedge(cls, 0.9, 0, engine="lazy"), BruteForce(cls, hypotheses)
    for instance in instances:
        learner.update(*instance)
        truth.update(instance)
        learner.sample()
    return learner, truth, instance


@pytest.mark.parametrize(
    "cls",
    [
        Monomials([2, 3, 4]),
        Clauses(5, max_literals=2, prior="short"),
        KDNF(2, 2, prior="short"),
        KTermDNF(3, 2),
        TwoTerms(3),
        WeightedClauses(7),
        *map(RandomNetwork, range(25)),
    ],
    ids=lambda cls: type(cls).__name__,
)
def test_merged_branches(cls, answers):
    rng, listed = np.random.default_rng(0), getattr(cls, "listed", None) or list(everything(cls))
    learner, truth, instance = game(cls, listed, [cls.random_instance(rng) for _ in range(70)])
    check_learner(learner, truth, instance)
    check_learner(learner, truth, instance, {cls.variables[-1].name: truth.values[-1][-1]})
    assert set(answers) == {MergingEngine}


def draws_from_old_circuits():
    cls, rng = Monomials(4), np.random.default_rng(0)
    instances = [cls.random_instance(rng) for _ in range(9)]
    learner, truth, _ = game(cls, everything(cls), instances[:5])
    rival = learner._solver._engines["lazy", 0].rival
    rival._credit, circuit = np.inf, rival._last
    for instance in instances[5:]:
        learner.update(*instance)
        truth.update(instance)
    draws = [cls.encode(h) for h in learner.sample(4000)]
    assert rival._last is circuit
    return draws, truth.values, truth.weigh(learner.rate)[0]


def test_draws_from_an_old_circuit_and_a_planted_bias(answers, monkeypatch):
    check_frequencies(*draws_from_old_circuits())
    honest = merging._accept
    monkeypatch.setattr(merging, "_accept", lambda *a: honest(*a[:5], 0.7 * a[5], *a[6:]))
    with pytest.raises(AssertionError, match="biased"):
        check_frequencies(*draws_from_old_circuits())


@pytest.mark.parametrize("prior", ["uniform", "short"])
def test_components_until_a_row_links_them(prior, answers, no_merging):
    cls, (X, y) = Clauses(10, monotone=True, prior=prior), grouped(10, 30, 3, 3, 0.6)
    learner, truth, instance = game(cls, everything(cls), zip(X, y, strict=True))
    for given in (None, {"x2": 1}):
        check_learner(learner, truth, instance, given)
        assert answers[-1] is Components
    learner.update((1,) * 10, 0)
    truth.update(((1,) * 10, 0))
    check_learner(learner, truth, instance)
    assert answers[-1] is type(None)


@pytest.mark.parametrize("weight", [1e13, 1e18, 1e50])
def test_a_heavy_row_in_one_component_leaves_the_others_alone(weight, answers, no_merging):
    cls, (X, y) = Clauses(9, monotone=True), grouped(9, 30, 3, 3, 0.6)
    learner, truth, instance = game(cls, everything(cls), zip(X, y, strict=True))
    for feature in range(9):
        if not truth.hypotheses[truth.total.argmin()](row := np.arange(9) == feature):
            continue
        learner.update(row, 1, weight=weight)
        truth.update((row, 1), weight)
    assert truth.total.max() >= weight
    check_learner(learner, truth, instance)
    assert answers[-1] is Components


def test_components_of_constraints_that_are_not_plain(answers, no_merging):
    cls, rng = WeightedClauses(8), np.random.default_rng(0)
    clauses = [WeightedClauses(4).random_instance(rng) for _ in range(30)]
    halves = [({v + i % 2 * 4: s for v, s in c.items()}, w) for i, (c, w) in enumerate(clauses)]
    check_learner(*game(cls, everything(cls), halves))
    assert answers[-1] is Components


@pytest.mark.parametrize("merged", [True, False])
def test_losses_in_play_are_those_of_exact_draws(merged, answers, request):
    if not merged:
        request.getfixturevalue("no_merging")
    cls, (X, y) = Clauses(9, monotone=True), grouped(9, 1500, 3, 3, 0.5)
    X[1000], y[1::2] = 1, ~y[1::2]
    check_losses_in_play(cls, X, y, "lazy")
    assert (MergingEngine if merged else Components) in answers


@pytest.mark.parametrize(
    ("shape", "kind"),
    [((200, 600, 6, 1, 0.5), MergingEngine), ((180, 900, 30, 30, 0.3), Components)],
)
def test_sparse_streams_that_one_tree_cannot_play(shape, kind):
    X, y = grouped(*shape)
    learner = Hedge(Clauses(shape[0], monotone=True), seed=0, budget=Budget(2**29))
    learner.play(X, y)
    assert type(learner._solver._engines["lazy", 0].rival) is kind
    assert learner.sizes()["lazy"]["rises"] == 0
    assert learner.best()[1] < 0.12 * len(y)
    if kind is MergingEngine:
        exact = Hedge(learner.cls, learner.rate, engine="circuit")
        for row in zip(X, y, strict=True):
            exact.update(*row)
        assert learner.log_partition(tolerance=0.01)[0] == pytest.approx(exact.log_partition())
