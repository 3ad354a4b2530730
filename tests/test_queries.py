"""Restrictions, circuits in the user's hands, certified bounds, and the choice of engine."""

import math
import sys

import numpy as np
import pytest
from dd import autoref
from toys import RandomNetwork, everything

from hedge import Budget, BudgetExceeded, Hedge, Unsatisfiable
from hedge.benchmarks.streams import labelled, planted
from hedge.classes import (
    Clauses,
    Constraint,
    Features,
    HypothesisClass,
    Monomials,
    Solutions,
    Variable,
    at_least,
    at_most,
    exactly,
    forbid,
    unless,
)
from hedge.testing import BruteForce, check_draws, check_learner, check_numbers


def users_function():
    manager = autoref.BDD()
    manager.declare("x3", "x1", "x2 = 0")
    return manager.var("x1") & ~manager.var("x2 = 0") | ~manager.var("x3")


def used(values):
    return [value is not None for value in values]


RESTRICTIONS = [
    ("~(x1 & x2)", lambda v: not all(used(v)[:2])),
    ('"x1 = 1" => (x3 ^ x4)', lambda v: v[0] != 1 or used(v)[2] != used(v)[3]),
    ("not x1 and (x2 or x5)", lambda v: not used(v)[0] and (used(v)[1] or used(v)[4])),
    (at_most(1, ["x1", "x2", "x5"]), lambda v: sum(used(v)[i] for i in (0, 1, 4)) <= 1),
    (at_least(3, [f"x{i}" for i in range(1, 6)]), lambda v: sum(used(v)) >= 3),
    (exactly(1, ["x1 = 0", "x2 & x3"]), lambda v: (v[0] == 0) + all(used(v)[1:3]) == 1),
    ([forbid({"x1": 1, "x2": [None, 0]}), "x4"], lambda v: (v[0] != 1 or v[1] == 1) and used(v)[3]),
    (users_function(), lambda v: (used(v)[0] and v[1] != 0) or not used(v)[2]),
]


@pytest.mark.parametrize("with_cudd", [True, False])
@pytest.mark.parametrize(("formula", "holds"), RESTRICTIONS)
def test_restricting_in_mid_stream(formula, holds, with_cudd, monkeypatch):
    if not with_cudd:
        monkeypatch.setitem(sys.modules, "dd.cudd", None)
        monkeypatch.delattr("dd.cudd", raising=False)
    cls, (X, y) = Monomials(5, max_literals=4, prior="short"), planted(5, 16, 0.2)
    truth = BruteForce(cls, everything(cls))
    truth.alive = np.array([bool(holds(values)) for values in truth.values])
    for instance in zip(X, y, strict=True):
        truth.update(instance)
    for engine in ("lazy", "diagram", "circuit", "explicit"):
        learner = Hedge(cls, 0.6, 0, engine=engine)
        learner.play(X[:8], y[:8])
        learner.restrict(formula)
        learner.play(X[8:], y[8:])
        check_learner(learner, truth, instance)
    for form in ("bdd", "ddnnf"):
        assert learner.compile(form).count() == truth.alive.sum()
        check_numbers(learner.compile(form), truth, 0.6, instance)


def test_a_restriction_over_more_moves_than_a_word_holds():
    cls, (X, y) = Monomials(40, max_literals=2), planted(40, 12, 0.2)
    learner, truth = Hedge(cls, 1.0, 0, engine="lazy"), BruteForce(cls, cls)
    learner.restrict(exactly(1, [f"x{i}" for i in range(1, 41, 3)]))
    truth.alive = np.array([sum(used(values)[::3]) == 1 for values in truth.values])
    learner.play(X, y)
    for instance in zip(X, y, strict=True):
        truth.update(instance)
    check_draws(learner, truth, 1.0)


def test_never_both_of_these_features():
    table = {"cap-shape": list("abcabc"), "odor": list("nfnfyy")}
    learner = Hedge(Clauses(Features.infer(table)), seed=0)
    learner.restrict('~("cap-shape" & odor)')
    assert learner.compile().count() == 8 + 8 - 1
    assert not any("odor" in str(h) and "cap" in str(h) for h in learner.sample(200))


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        ("x1 & ~x1", Unsatisfiable, "restriction"),
        ("x9", ValueError, "no atom 'x9'"),
        ("x1 &", ValueError, "Cannot read"),
        ("@12345 & x1", ValueError, "Cannot read"),
        (3, TypeError, "not a hard constraint"),
    ],
)
def test_a_bad_restriction_changes_nothing(formula, error, message):
    learner = Hedge(Monomials(3))
    with pytest.raises(error, match=message):
        learner.restrict(formula)
    assert learner.log_partition() == pytest.approx(math.log(27))


@pytest.mark.parametrize("engine", ["lazy", "diagram", "circuit", "explicit"])
def test_nothing_given(engine):
    learner = Hedge(Monomials(3, max_literals=1), engine=engine)
    learner.restrict("~x3")
    for given in ({"x1": 1, "x2": 1}, {"x3": 1}, {"x1": []}):
        for query in (learner.sample, learner.best):
            with pytest.raises(Unsatisfiable, match="given="):
                query(given=given)
    assert str(learner.sample(given={"x1": 0})) == "not x1"


@pytest.mark.parametrize("seed", range(25))
def test_maxsat_finds_the_best(seed):
    cls, rng = RandomNetwork(seed), np.random.default_rng(seed)
    learner, truth = Hedge(cls, engine="maxsat"), BruteForce(cls, cls.listed)
    for instance in [cls.random_instance(rng) for _ in range(8)]:
        learner.update(*instance)
        truth.update(instance)
    given = {"v0": cls.listed[-1][0]}
    assert learner.best()[1] == pytest.approx(truth.total.min())
    assert learner.best(given=given)[1] == pytest.approx(truth.total[truth.inside(given)].min())


def test_a_circuit_outlives_updates_and_counts_exactly():
    learner = Hedge(Monomials(700), 1.0, 0)
    learner.update([1] * 700, 1)
    circuit = learner.compile("diagram")
    learner.update([0] * 700, 1)
    assert circuit.count() == 3**700
    assert circuit.count(given={"x1": {None, 1}}) == 2 * 3**699
    assert circuit.log_partition() == pytest.approx(700 * math.log(3) - 1)
    assert len({next(iter(circuit)), *circuit.sample(3)}) == 4


def test_enumeration():
    cls = Clauses([2, 3], max_literals=2)
    circuit = Hedge(cls).compile("bdd")
    assert sorted(map(str, circuit)) == sorted(map(str, everything(cls)))
    assert len(list(circuit.hypotheses(given={"x1": 1}))) == 4


def test_names_stay_text_in_dot():
    class Named(HypothesisClass):
        variables = (Variable('a"]; b \\N &lt;\n'),)

        def constraints(self):
            return [unless({})]

    dot = Hedge(Named()).compile().to_dot()
    assert r'[label="a\"]; b \\N &amp;lt;\n = True", shape=box];' in dot


def test_a_number_that_does_not_fit_leaves_the_draws_alone():
    X, y = planted(40, 600, 0.1)
    asked, left = (Hedge(Monomials(40), seed=0, budget=Budget(2**26)) for _ in range(2))
    for learner in (asked, left):
        learner.play(X[:300], y[:300])
    for query in (asked.log_partition, asked.marginals):
        with pytest.raises(BudgetExceeded, match="tolerance="):
            query()
    lower, upper = asked.log_partition(tolerance=0.05)
    assert 0 < upper - lower <= 0.05
    assert (asked.play(X[300:], y[300:]).losses == left.play(X[300:], y[300:]).losses).all()


def test_auto_takes_the_table_for_small_dense_classes():
    for d, drawing, counting in (
        (5, "explicit", "explicit"),
        (11, "lazy", "explicit"),
        (30, "lazy", "diagram"),
    ):
        learner = Hedge(Monomials(d), seed=0)
        learner.play(*planted(d, 500 if d < 30 else 5, 0.3))
        assert list(learner.sizes()) == [drawing]
        learner.log_partition()
        assert set(learner.sizes()) == {drawing, counting}


@pytest.mark.parametrize("name", ["mushroom", "house-votes-84", "tic-tac-toe"])
def test_certified_bounds_hold_the_diagrams_value(data, name):
    X, y = labelled(data / "tables" / f"{name}.csv")
    rows, cls = list(zip(*X.values(), strict=True)), Monomials(Features.infer(X))
    lazy, exact = (Hedge(cls, 0.1, engine=e, budget=Budget(500e6)) for e in ("lazy", "diagram"))
    for learner in (lazy, exact):
        for instance in zip(rows, y, strict=True):
            learner.update(*instance)
    for query in (
        lambda h, **k: h.log_partition(**k),
        lambda h, **k: h.expected_loss(rows[0], 1, **k),
    ):
        lower, upper = query(lazy, tolerance=0.01)
        assert lower - 1e-9 <= query(exact) <= upper + 1e-9 <= lower + 0.011
    assert lazy.best()[1] == exact.best()[1]


@pytest.mark.parametrize("shuffle", [True, False])
def test_every_table_plays_to_its_end(data, shuffle):
    with_clauses = {"mushroom", "kr-vs-kp", "house-votes-84", "tic-tac-toe", "spect"}
    paths = sorted((data / "tables").glob("*.csv"))
    assert with_clauses < {path.stem for path in paths}
    for path in paths:
        X, y = labelled(path, shuffle=shuffle)
        for kind in (Monomials, Clauses) if path.stem in with_clauses else (Monomials,):
            learner = Hedge(kind(Features.infer(X)), seed=0, engine="lazy")
            trace = learner.play(X, y)
            rule, loss = trace.best
            assert (len(trace.losses), learner.sizes()["lazy"]["rises"]) == (len(y), 0)
            assert (rule.predict(X) != y).sum() == loss


def test_a_long_list_of_cases():
    class FirstOn(HypothesisClass):
        variables = tuple(Variable(f"v{i}") for i in range(40))

        def constraints(self):
            return [Constraint(tuple(({f"v{i}": True}, i % 2 == 0) for i in range(40)), False)]

    learner = Hedge(FirstOn(), 1.0, engine="diagram")
    assert learner.expected_loss() == pytest.approx(2 / 3)
    learner.update()
    assert learner.log_partition() == pytest.approx(math.log(2**40 * (1 + 2 / math.e) / 3))


@pytest.mark.parametrize("rate", [0.0, 0.5, 40.0, 1e6])
def test_the_diagram_keeps_ln_z_while_weights_underflow_and_come_back(rate):
    cls, (X, y) = Monomials(6, prior="short"), planted(6, 1500, 0.45)
    diagram, table = (Hedge(cls, rate, engine=e) for e in ("diagram", "explicit"))
    for now, (x, label) in enumerate(zip(X, y, strict=True)):
        for learner in (diagram, table):
            learner.update(x, label if now < 1000 else 1)
        assert diagram.log_partition() == pytest.approx(table.log_partition(), rel=1e-12)


def test_maxsat_needs_no_circuit():
    rng = np.random.default_rng(0)
    clauses = [rng.choice(200, 3, replace=False) + 1 for _ in range(900)]
    cls = Solutions([[int(a), int(b), -int(c)] for a, b, c in clauses] + [[-1, -2], [-2, -3]])
    with pytest.raises(BudgetExceeded):
        Hedge(cls, budget=Budget(seconds=0.2))
    learner = Hedge(cls, engine="maxsat")
    learner.update([-1, -3, -1] + [-1] * 197)
    best, loss = learner.best()
    assert (best[:3], loss) == ((0, 1, 0), -200)


def test_asking_for_bounds_each_round_grows_no_large_diagram():
    learner = Hedge(Monomials(30))
    for instance in zip(*planted(30, 120, 0.05), strict=True):
        learner.update(*instance)
        learner.log_partition(tolerance=5)
    assert list(learner.sizes()) == ["lazy"]
