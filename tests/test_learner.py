"""Hedge's protocol: known answers, rates, weights, windows, budgets and interruptions."""

import math
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock
from toys import everything

from hedge import Budget, BudgetExceeded, Hedge
from hedge.benchmarks.streams import bernoulli_losses, planted
from hedge.classes import KDNF, Clauses, Experts, Monomials, Subsets
from hedge.compiler.budget import Meter
from hedge.rates import AdaHedge, Horizon
from hedge.testing import BruteForce, check_learner

ENGINES = ["auto", "lazy", "diagram", "explicit"]


def talk(engine="auto"):
    learner = Hedge(Monomials(4, monotone=True), rate=math.log(2), seed=0, engine=engine)
    learner.update((0, 0, 1, 1), 1)
    learner.update((1, 1, 0, 0), 0)
    return learner


@pytest.mark.parametrize("engine", ["diagram", "circuit", "explicit"])
def test_the_four_variable_example(engine):
    learner = talk(engine)
    assert math.exp(learner.log_partition()) == pytest.approx(35 / 4)
    weights = {str(rule): 35 / 4 * chance for rule, chance in learner.top(16)}
    special = dict.fromkeys(["x3", "x4", "x3 and x4"], 1) | dict.fromkeys(
        ["x1", "x2", "x1 and x2"], 0.25
    )
    assert weights == pytest.approx(dict.fromkeys(weights, 0.5) | special)


def test_the_network_prints_with_equal_conditions_merged():
    learner = talk()
    before = learner.network
    learner.update((0, 0, 1, 1), 1, weight=1.5)
    assert str(learner.network).splitlines()[1:] == [
        "pay 2.5 if x1 or x2",
        "pay 1 if not x3 and not x4",
    ]
    assert "pay 1 if x1 or x2" in str(before)


def test_a_falling_rate_applies_to_the_whole_loss():
    """Multiplying in each round's own rate would have an expected regret of 10,001.5 here."""
    learner, total = Hedge(Monomials(1, monotone=True)), 0.0
    for label in [0] * 10_000 + [1] * 20_000:
        total += learner.expected_loss((0,), label)
        learner.update((0,), label)
    assert total - learner.best()[1] < 288


def test_the_default_rate_and_its_bound():
    cls, (X, y) = Monomials(6), planted(6, 3000, 0.1)
    trace, rate, rates = Hedge(cls, seed=0).play(X, y), math.inf, []
    for t in range(1, 3001):
        wanted = min(2, math.sqrt(8 * math.log(3**6) / t))
        rate = wanted if wanted < 0.84 * rate else rate
        rates.append(rate)
    assert trace.rates == pytest.approx(rates)
    assert trace.bound == pytest.approx(math.log(3**6) / rate + sum(rates) / 8)
    assert (
        trace.regret
        == trace.regret_curve()[-1]
        < trace.bound
        < 2 * math.sqrt(3000 * math.log(3**6))
    )


@pytest.mark.parametrize("rate", [None, 0.3, 0, Horizon(200), AdaHedge()])
@pytest.mark.parametrize("window", [None, 5, 40])
def test_play_leaves_the_learner_as_updates_do(rate, window):
    (X, y), weights = planted(5, 200, 0.2), np.random.default_rng(0).choice([0, 0.5, 1, 3], 200)
    one, other = (Hedge(Monomials(5), rate, window=window, class_weight={1: 2}) for _ in range(2))
    trace, rates = one.play(X, y, weight=weights), []
    for x, label, weight in zip(X, y, weights, strict=True):
        rates.append(other.rate)
        other.update(x, label, weight=weight)
    assert trace.rates == pytest.approx(rates)
    assert one.log_partition() == pytest.approx(other.log_partition())
    assert set(trace.losses / np.maximum(weights * (1 + y), 0.1)) == {0, 1}


def test_scaling_every_weight_changes_no_draw():
    X, y = planted(12, 300, 0.1)
    plain, scaled = (Hedge(Monomials(12), seed=0).play(X, y, weight=w) for w in (1, 2.0**-7))
    assert scaled.bound * 2**7 == pytest.approx(plain.bound)
    assert (scaled.rates[1:] / 2**7) == pytest.approx(plain.rates[1:])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("window", "kept"), [(7, 7), (16, 15), (32, 29)])
@pytest.mark.parametrize("cls", [Clauses(5), Subsets(6, 2), KDNF(2, 2)], ids=repr)
def test_a_window_counts_only_the_last_rounds(cls, engine, window, kept):
    rng = np.random.default_rng(0)
    instances = [cls.random_instance(rng) for _ in range(61)]
    learner, truth = Hedge(cls, 0.7, 0, engine=engine, window=window), BruteForce(cls, cls)
    learner.update(*instances[0], weight=1e18)
    for instance in instances[1:]:
        learner.sample(3)
        learner.update(*instance)
    for instance in instances[-kept:]:
        truth.update(instance)
    check_learner(learner, truth, instances[0])


def expected_regret(learner, instances):
    total = 0.0
    for instance in instances:
        total += learner.expected_loss(*instance)
        learner.update(*instance)
    return total


@pytest.mark.parametrize("step", [1.0, 0.84])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("kind", ["random", "alternating", "easy"])
def test_adahedge_keeps_its_bound_at_any_scale(kind, scale, step):
    losses = {
        "random": np.random.default_rng(0).random((600, 2)) - 0.5,
        "alternating": np.array([(0.5, 0)] + [(0, 1), (1, 0)] * 300),
        "easy": np.tile([0.0, 1.0], (600, 1)),
    }[kind] * scale
    trace = Hedge(Experts(2), AdaHedge(step), 0).play(losses)
    regret = (
        expected_regret(Hedge(Experts(2), AdaHedge(step)), zip(losses, strict=True)) - trace.best[1]
    )
    worst = scale * (math.sqrt(601 * math.log(2)) + 4 / 3 * math.log(2) + 2) / math.sqrt(step)
    assert regret <= trace.bound <= (worst if kind != "easy" else 3 * scale)


@pytest.mark.parametrize("rate", [None, AdaHedge(), Horizon(150)])
def test_the_bound_holds_for_rules_after_misleading_rounds(rate):
    cls, (X, y) = Monomials(4, prior="short"), planted(4, 150, 0.1)
    one, other = Hedge(cls, rate, 0), Hedge(cls, rate)
    for learner in (one, other):
        learner.play(X, ~y)
    trace = one.play(X, y)
    assert 10 < expected_regret(other, zip(X, y, strict=True)) - trace.best[1] <= trace.bound


@pytest.mark.parametrize("step", [1.0, 0.84])
@pytest.mark.parametrize(
    "options", [{}, {"window": 200}, {"discount": 0.99}, {"engine": "diagram"}]
)
def test_adahedge_plays_ahead_at_the_rates_of_single_rounds(step, options):
    losses = np.random.default_rng(0).normal(size=(600, 6)) + np.arange(6) / 20
    one, other = (Hedge(Subsets(6, 2), AdaHedge(step), 0, **options) for _ in range(2))
    batches, rates = [], []
    trace = one.play(losses, progress=batches.append)
    for row in losses:
        rates.append(other.rate)
        other.update(row)
    assert trace.rates == pytest.approx(rates, rel=1e-9)
    assert one.history.progress == pytest.approx(other.history.progress, rel=1e-9)
    assert one.marginals() == pytest.approx(other.marginals())
    assert (len(batches) < 300) == (step < 1 and "discount" not in options) or "window" in options


def test_draws_made_ahead_see_only_the_rounds_before():
    """The leader loses each round, so a draw that saw one round more or less would do well."""
    losses = np.array([(0.5, 0)] + [(0, 1), (1, 0)] * 60)
    single, expected = Hedge(Experts(2)), []
    for row in losses:
        expected.append(single.expected_loss(row))
        single.update(row)
    paid = np.mean(
        [Hedge(Experts(2), seed=seed).play(losses).losses for seed in range(300)], axis=0
    )
    assert paid[40:].mean() == pytest.approx(np.mean(expected[40:]), abs=0.013)
    assert np.mean(expected[40:]) > 0.52


def test_a_self_tuning_rate_takes_about_two_passes_a_round():
    learner = Hedge(Subsets(12, 4), seed=0)
    for losses in bernoulli_losses(12, 2000):
        learner.sample()
        learner.update(losses)
    assert learner.sizes()["circuit"]["passes"] < 2050  # Each has one sweep up, and one down.


@pytest.mark.parametrize(
    ("instance", "weight", "message"),
    [
        (((0, 1), 1), 1, "2 cells"),
        (((0, 1, 2, 0), 1), 1, "'x3' is 2"),
        (((0, 1, 1, 0), -1), 1, "label is -1"),
        (((0, 1, 1, 0), None), 1, "label is None"),
        (("0110", 1), 1, "A row is"),
        (({"a": 1}, 1), 1, "none of"),
        (((0, 1, [1], 0), 1), 1, "cells must be"),
        (((0, 1, 1, 0), 1), math.nan, "weight is nan"),
        (((0, 1, 1, 0), 1), -1, "weight is -1"),
    ],
)
def test_a_bad_round_changes_nothing(instance, weight, message):
    learner = talk()
    with pytest.raises((ValueError, TypeError), match=message):
        learner.update(*instance, weight=weight)
    with pytest.raises((ValueError, TypeError)):
        learner.play([(1, 1, 1, 1), instance[0]], [1, instance[1]], weight=[1, weight])
    assert (learner.rounds, str(learner.network)) == (2, str(talk().network))


def test_an_empty_stream():
    trace = Hedge(Monomials(20)).play([], [])
    assert (len(trace.losses), trace.regret, trace.bound) == (0, 0, 0)


@pytest.mark.parametrize("budget", [Budget(memory=2**21), Budget(seconds=0.3)])
def test_over_budget_the_completed_rounds_stay(budget):
    X, y = planted(50, 5000, 0.5)
    learner = Hedge(Monomials(50), seed=0, budget=budget)
    with pytest.raises(BudgetExceeded, match=r"max_literals=\d.*Budget") as caught:
        learner.play(X, y)
    played, twin = len(caught.value.trace.losses), Hedge(Monomials(50))
    for instance in zip(X[:played], y[:played], strict=True):
        twin.update(*instance)
    assert (learner.rounds, learner.rate, str(learner.network)) == (
        played,
        twin.rate,
        str(twin.network),
    )
    learner.budget = Budget()
    assert len(learner.play(X[played:][:3], y[played:][:3]).losses) == 3


@pytest.mark.parametrize("engine", ["lazy", "diagram", "explicit"])
def test_after_an_interruption_other_rounds_can_follow(engine, monkeypatch):
    cls, (X, y) = Monomials(5), planted(5, 400, 0.2)
    learner, truth = Hedge(cls, seed=0, engine=engine), BruteForce(cls, everything(cls))

    def interrupt(stream, rounds):
        if learner.rounds > 20:  # The engine has seen rounds that will never be committed.
            raise KeyboardInterrupt
        return honest(stream, rounds)

    from hedge.history import block_of as honest

    with monkeypatch.context() as patch:
        patch.setattr("hedge.state.block_of", interrupt)
        with pytest.raises(KeyboardInterrupt) as caught:
            learner.play(X, y)
    played = len(caught.value.trace.losses)
    assert 20 < played == learner.rounds < 400
    learner.play(X[:30], ~y[:30])
    for instance in [*zip(X[:played], y[:played], strict=True), *zip(X[:30], ~y[:30], strict=True)]:
        truth.update(instance)
    check_learner(learner, truth, instance)


def test_compiling_kernels_costs_only_other_threads_their_time():
    own = Meter(Budget(seconds=0.2))
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(Meter, Budget(seconds=0.2)).result()
        with (
            global_compiler_lock,
            global_compiler_lock,
        ):  # As numba holds it, for inner kernels too.
            time.sleep(0.25)
        own.check_time()
        assert isinstance(pool.submit(other.check_time).exception(), BudgetExceeded)
    time.sleep(0.25)
    with pytest.raises(BudgetExceeded):
        own.check_time()


def test_reseeded_copies_draw_alike_only_with_the_same_seed():
    one, same, other = (Hedge(Experts(50), seed=seed) for seed in range(3))
    for learner, seed in ((one, 7), (same, 7), (other, 8)):
        learner.sample(3)
        learner.reseed(seed)
    assert one.sample(20) == same.sample(20) != other.sample(20)


def test_a_search_that_runs_out_gives_the_best_so_far():
    X, y = planted(90, 2000, 0.5)
    learner = Hedge(Monomials(90), budget=Budget(seconds=0.2))
    for instance in zip(X, y, strict=True):
        learner.update(*instance)
    with pytest.raises(BudgetExceeded) as caught:
        learner.best()
    rule, loss = caught.value.best
    assert (rule.predict(X) != y).sum() == loss < min(y.sum(), (~y).sum())


def test_seeds_and_copies():
    X, y = planted(20, 300, 0.1)
    one, same, other = (Hedge(Monomials(20), seed=seed) for seed in (1, 1, 2))
    assert (one.play(X, y).losses == same.play(X, y).losses).all()
    assert (one.play(X, y).losses != other.play(X, y).losses).any()
    copy = pickle.loads(pickle.dumps(one))
    copy.update(X[0], 1)
    assert (copy.rounds, one.rounds, copy.best()[0]) == (601, 600, one.best()[0])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("heavy", [1e10, 1e17])
@pytest.mark.parametrize(
    "cls", [Monomials(5), Monomials(5, max_literals=2), Clauses(5, max_literals=1)]
)
def test_a_heavy_row_leaves_no_rounding_on_rules_that_get_it_right(cls, heavy, engine):
    rng = np.random.default_rng(1)
    learner, truth = Hedge(cls, 1.0, 0, engine=engine), BruteForce(cls, everything(cls))
    rounds = [(cls.random_instance(rng), rng.choice([0.1, 0.3, 1 / 3])) for _ in range(20)]
    for instance, weight in [(((1, 1, 1, 1, 1), 1), heavy), (((0, 0, 0, 0, 0), 0), heavy), *rounds]:
        learner.update(*instance, weight=weight)
        truth.update(instance, weight)
    check_learner(learner, truth, instance)


def test_the_best_is_the_shortest_despite_rounding():
    learner = Hedge(Monomials(5, max_literals=3), engine="lazy")
    rows = ["11111", "01111", "01110", "10100", "10100", "01000", "10111"]
    for row, weight in zip(rows, [0.1, 0.1, 0.2, 0.2, 0.3, 1 / 3, 1 / 3], strict=True):
        learner.update(list(map(int, row)), row == "11111", weight=weight)
    assert str(learner.best()[0]) == "x1 and x2"


def test_the_bound_scales_with_the_losses():
    losses = bernoulli_losses(10, 1000)
    small, large = (Hedge(Experts(10), loss_range=b).play(b * losses).bound / b for b in (1, 1e6))
    assert small == pytest.approx(large)
    assert small < 2 * math.sqrt(1000 * math.log(10))


def test_long_queries_obey_the_budget():
    with pytest.raises(BudgetExceeded, match="top"):
        Hedge(Monomials(50), budget=Budget(2**24)).top(10**6)
    with pytest.raises(BudgetExceeded, match="time"):
        Hedge(Monomials(5000, max_literals=2000), budget=Budget(seconds=0.05))


def test_a_rate_of_0_promises_only_the_ranges():
    assert Hedge(Monomials(5), 0).play(*planted(5, 60, 0.1)).bound == 60


@pytest.mark.parametrize("named", [False, True])
def test_play_uses_a_subclasss_own_constraints(named):
    class Costly(Monomials):
        loss_range = 3.0

        def constraints(self, x, y):
            return [c._replace(weight=3.0 if y else 1.0) for c in super().constraints(x, y)]

    X, y = [[1, 0], [0, 1], [1, 1]], [1, 1, 0]
    learner = Hedge(Costly(2), 1.0)
    learner.play({"x2": [0, 1, 1], "x1": [1, 0, 1]} if named else X, y)
    weights = [
        math.exp(-sum((1 + 2 * b) * (h(x) != b) for x, b in zip(X, y, strict=True)))
        for h in Monomials(2)
    ]
    assert learner.log_partition() == pytest.approx(math.log(sum(weights)))
