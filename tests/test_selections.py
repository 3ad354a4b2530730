import math
from itertools import combinations, permutations

import numpy as np
import pytest

from hedge import Hedge
from hedge.classes import Experts, Rankings, Subsets, Variable, when
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.compile import FORMS, compile_network
from hedge.testing import BruteForce, check_class, check_frequencies


@pytest.mark.parametrize(("n", "k"), [(1, 1), (4, 0), (5, 1), (7, 3), (4, 4)])
def test_subsets(n, k):
    listed = [tuple(int(i in chosen) for i in range(n)) for chosen in combinations(range(n), k)]
    assert "circuit" in check_class(Subsets(n, k), listed)


@pytest.mark.parametrize("n", [1, 4])
def test_rankings(n):
    check_class(
        Rankings(n), [tuple(np.eye(n, dtype=int)[list(p)].flat) for p in permutations(range(n))]
    )


def test_a_ranking_reads_as_an_order():
    learner = Hedge(Rankings(["a", "b", "c"]))
    learner.update([[1, 1, 0], [0, 1, 1], [1, 0, 1]])
    assert learner.best()[0].order == ["c", "a", "b"]
    assert str(learner.best()[0]) == "c > a > b"


def test_huge_losses_and_bad_ones():
    learner = Hedge(Experts(2), rate=1)
    learner.update((1e6, 1e6 + 1))
    for bad in [(np.nan, 0), (0, np.inf), (1, 2, 3), {0: 1}, {0: 1, 1: 2, 2: 3}, ("a", 1), None]:
        with pytest.raises(ValueError, match=r"loss|item"):
            learner.update(bad)
    assert learner.rounds == 1
    assert learner.marginals() == pytest.approx([0.731059, 0.268941], abs=1e-6)


@pytest.mark.parametrize("loss", [1e6, 1e20, 1e90])
def test_ties_stay_ties_under_any_common_loss(loss):
    learner = Hedge(Experts(3), rate=1, seed=0)
    learner.update([loss] * 3)
    assert learner.marginals() == pytest.approx([1 / 3] * 3, abs=1e-12)
    assert learner.entropy() == pytest.approx(np.log(3), abs=1e-12)
    check_frequencies(learner.sample(3000), list(learner.cls), np.full(3, 1 / 3))
    found = Hedge(Experts(3), rate=1).compile().evaluate([[loss] * 3, [loss, 2 * loss, loss]])
    assert found.marginals == pytest.approx(np.array([[1 / 3] * 3, [0.5, 0, 0.5]]), abs=1e-12)
    assert found.log_partitions == pytest.approx(np.log([3, 2]) - loss, rel=1e-14)


@pytest.mark.parametrize("loss", [0.1, 1.5, 1e4])
def test_large_circuits_in_and_out_of_the_range_of_doubles(loss):
    learner = Hedge(Subsets(1200, 600), rate=1)
    learner.update(np.full(1200, loss))
    log_count = math.log(math.comb(1200, 600))
    assert learner.log_partition() == pytest.approx(log_count - 600 * loss, rel=1e-13)
    assert learner.marginals() == pytest.approx(0.5, abs=1e-12)
    assert learner.entropy() == pytest.approx(log_count, rel=1e-12)
    found = Hedge(learner.cls, rate=1).compile("ddnnf").evaluate(np.full((2, 1200), loss))
    assert found.log_partitions == pytest.approx(log_count - 600 * loss, rel=1e-13)
    assert found.marginals == pytest.approx(0.5, abs=1e-12)
    assert found.draws.sum(axis=1).tolist() == [600, 600]


def test_an_underflowed_weight_comes_back():
    learner = Hedge(Experts(2), rate=1)
    learner.play([(1, 0)] * 2000 + [(0, 1)] * 2000)
    assert learner.marginals() == pytest.approx([0.5, 0.5], abs=1e-12)


def test_losses_by_name():
    import pandas as pd

    table = {"b": [1.0, 2.0], "a": [0.0, 0.5]}
    for losses in (
        table,
        pd.DataFrame(table),
        pd.DataFrame(table).to_dict("records"),
        [[0, 1], [0.5, 2]],
    ):
        learner = Hedge(Experts(["a", "b"]))
        assert learner.play(losses).best[0].chosen == ["a"]
        assert learner.network.linear.tolist() == [0.5, 3.0]


@pytest.mark.parametrize("most_nodes", [0, 1000])
def test_a_batch_of_what_ifs(most_nodes, monkeypatch):
    monkeypatch.setattr("hedge.compiler.circuits.batches._MOST_NODES", most_nodes)
    cls, rng = Subsets(6, 2), np.random.default_rng(0)
    first, rows = rng.normal(size=6), rng.integers(-2, 3, (4, 6)) * [[1], [1e6], [0.3], [1]]
    learner = Hedge(cls, 0.7, 0)
    learner.update(first)
    found = learner.compile("ddnnf").evaluate(np.tile(rows, (2001, 1)))
    for index, row in enumerate(rows):
        truth, own = BruteForce(cls, cls), slice(index, None, 4)
        truth.update((first + row,))
        chances, log_partition = truth.weigh(0.7)
        assert found.log_partitions[own] == pytest.approx(log_partition)
        assert found.marginals[own][-1] == pytest.approx(chances @ truth.values)
        check_frequencies(list(map(tuple, found.draws[own].tolist())), truth.values, chances)


def test_a_batch_keeps_the_prior_and_earlier_conditions():
    cls = Subsets(4, 2)
    cls.variables = [Variable(v.name, (0, 1), (1, 2 + i)) for i, v in enumerate(cls.variables)]
    cls.initial = [when({"0": 1, "2": 0}, weight=1.5)]
    rows = np.random.default_rng(0).normal(size=(3, 4))
    found = Hedge(cls, 0.7).compile("diagram").evaluate(rows)
    for index, row in enumerate(rows):
        learner = Hedge(cls, 0.7, engine="explicit")
        learner.update(row)
        assert found.log_partitions[index] == pytest.approx(learner.log_partition(), abs=1e-12)
        assert found.marginals[index] == pytest.approx(learner.marginals(), abs=1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_takes_a_linear_loss_as_it_is(form):
    cls = Subsets(5, 2)
    cls.initial = [when({"0": 1, "2": 0}, weight=1.5)]
    learner = Hedge(cls, 0.7, engine="explicit")
    learner.update([-3, 0.5, 0, 2, -1])
    weighted = compile_network(learner.network, 0.7, form, Meter(Budget()))
    assert weighted.log_partition() == pytest.approx(learner.log_partition(), abs=1e-12)
    assert weighted.marginals()[1::2] == pytest.approx(learner.marginals(), abs=1e-12)
    assert tuple(weighted.best()) == learner.best()[0]


def test_whole_numbers_that_name_items_are_not_positions():
    import pandas as pd

    learner = Hedge(Experts([2, 0, 1]))
    learner.update(pd.Series({0: 5, 1: 6, 2: 7}))
    learner.play(pd.DataFrame([{0: 5, 1: 6, 2: 7}]))
    assert learner.best()[0].chosen == [0]
    for bad in ({3, 1, 2}, np.ma.array([1, 2, 3], mask=[0, 1, 0])):
        with pytest.raises(ValueError, match="loss"):
            learner.update(bad)
