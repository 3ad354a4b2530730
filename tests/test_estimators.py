"""The river and scikit-learn classifiers."""

import pickle
from collections import Counter
from enum import Enum
from functools import partial

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing
from scipy.stats import chisquare
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import hedge
from hedge.benchmarks.streams import planted
from hedge.classes import KDNF, Monomials
from hedge.estimators.committee import Committee
from hedge.estimators.river import HedgeClassifier as RiverClassifier
from hedge.estimators.sklearn import HedgeClassifier


@pytest.mark.filterwarnings("ignore:Skipping check check_array_api_input")
def test_scikit_learns_checks():
    results = check_estimator(HedgeClassifier())
    assert {r["check_name"] for r in results if r["status"] != "passed"} <= {
        "check_array_api_input"
    }


def test_rivers_checks():
    assert not RiverClassifier()._unit_test_skips()
    checks.check_estimator(RiverClassifier())


@pytest.mark.parametrize("options", [{"rate": 0.5}, {"rate": 0.5, "window": 8}, {}])
def test_a_committee_stays_a_set_of_exact_draws(options):
    cls, rng = Monomials(2), np.random.default_rng(0)
    learner = hedge.Hedge(cls, seed=1, **options)
    committee, kept = Committee(learner, 4000, rng), 0
    for t in range(14):
        learner.update(*cls.random_instance(rng), weight=1 - t % 3 / 4)
        before = committee.rules
        committee.refresh()
        kept += len(set(map(id, before)) & set(map(id, committee.rules)))
        counts = Counter(committee.rules)
        expected = np.array([4000 * learner.probability(rule) for rule in cls])
        seen, often = np.array([counts[rule] for rule in cls]), expected > 5
        assert chisquare(seen[often], expected[often], sum_check=False).pvalue > 1e-4
    assert kept > 4000


@pytest.mark.parametrize("options", [{}, {"window": 40}, {"rate": hedge.rates.AdaHedge()}])
def test_batches_and_rows_give_hedges_own_distribution(options):
    X, y = planted(5, 150, 0.1)
    options |= {"max_literals": 2, "warm_up": 30, "model": "monomials"}
    stream, batches = RiverClassifier(**options), HedgeClassifier(**options)
    for row, label in zip(X.tolist(), y.tolist(), strict=True):
        stream.learn_one({f"x{i + 1}": cell for i, cell in enumerate(row)}, label)
    for part in np.split(np.arange(150), [1, 2, 12, 50, 51]):
        batches.partial_fit(X[part], y[part], [False, True])
    plain = hedge.Hedge(
        stream.learners[True].cls, options.get("rate"), window=options.get("window")
    )
    plain.play(X, y)
    for learner in (stream.learners[True], batches.learners_[True]):
        assert learner.rounds == 150
        assert learner.log_partition() == pytest.approx(plain.log_partition())


def test_a_data_frame_with_text_gaps_and_an_identifier():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"age": rng.choice([20, 30, 40, 50, np.nan], 400), "id": [f"p{i}" for i in range(400)]}
    )
    X["pet"], X["zone"] = (
        rng.choice(["cat", "dog", None], 400),
        pd.Categorical(rng.integers(5, size=400)),
    )
    y = np.where((X.age > 30) & (X.zone == 2), "ill", "well")
    with pytest.warns(UserWarning, match="'id' is left out"):
        model = HedgeClassifier(random_state=0).fit(X, y)
    assert str(model.rules_["ill"]) == "age > 30 and zone = 2"
    assert model.score(X, y) == 1
    assert (pickle.loads(pickle.dumps(model)).predict_proba(X) == model.predict_proba(X)).all()


@pytest.mark.parametrize("seed", range(8))
def test_rules_describe_whichever_label_they_can(seed):
    (X, y), flip = planted(20, 2000, 0.05, seed), seed % 2 == 1
    (rule,) = HedgeClassifier(random_state=0).fit(X, y != flip).rules_.items()
    assert (rule[0], str(rule[1])) == (not flip, "x2 = 1 and x11 = 1 and x19 = 1")


def test_a_rare_label_with_a_long_rule():
    X = np.random.default_rng(0).integers(2, size=(4000, 30))
    y = X[:, :5].all(axis=1)
    assert HedgeClassifier(random_state=0).fit(X, y).score(X, y) == 1


def test_wide_categories_get_a_clause():
    X = np.random.default_rng(0).integers(12, size=(600, 3)).astype(str)
    y = np.isin(X[:, 0], list("135790"))
    assert HedgeClassifier(categorical=["x1"], random_state=0).fit(X, y).score(X, y) == 1


def test_one_row_votes_as_it_does_in_a_table():
    X, y = load_iris(return_X_y=True)
    for labels, options in ((y, {}), (y == 1, {"model": partial(KDNF, k=1, max_terms=2)})):
        model = HedgeClassifier(random_state=0, **options).fit(X, labels)
        alone = np.vstack([model.predict_proba(row[None]) for row in X])
        assert alone == pytest.approx(model.predict_proba(X))


def test_the_defaults_do_well():
    for load, least in ((load_iris, 0.9), (load_breast_cancer, 0.9)):
        assert (
            cross_val_score(HedgeClassifier(random_state=0), *load(return_X_y=True), cv=3).mean()
            > least
        )
    model = preprocessing.MinMaxScaler() | RiverClassifier(seed=0)
    assert (
        evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.8
    )


def test_wide_tables_are_screened_and_noise_shortens_rules():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 400))
    model = HedgeClassifier(random_state=0).fit(X, (X[:, 399] > 0) != (rng.random(600) < 0.1))
    assert model.score(X, X[:, 399] > 0) > 0.95
    (learner,) = HedgeClassifier(random_state=0).fit(X, rng.random(600) < 0.5).learners_.values()
    assert (len(learner.cls.features), learner.rounds) == (71, 600)
    assert learner.cls.max_length < 4


def test_a_late_label_is_learned_from_all_rows():
    model = RiverClassifier(seed=0, warm_up=30)
    assert model.predict_one({"a": 1}) is None
    for t in range(300):
        model.learn_one({0: t % 3, "other": 1}, "xyz"[t % 3] if t > 100 else "xyy"[t % 3])
    assert [model.predict_one({0: value}) for value in range(3)] == ["x", "y", "z"]
    assert {learner.rounds for learner in model.learners.values()} == {300}
    assert sum(model.predict_proba_one({"new": 1}).values()) == pytest.approx(1)


def test_bad_input_is_named_and_changes_nothing():
    X, y = load_iris(return_X_y=True)
    for name, value in {"model": "tree", "n_draws": 0, "cuts": -1, "rate": -1, "window": 0}.items():
        with pytest.raises(ValueError, match=f"{name} is"):
            HedgeClassifier(**{name: value}).fit(X, y)
    model = HedgeClassifier().fit(X, y)
    with pytest.raises(ValueError, match="y has 7"):
        model.partial_fit(X[:1], [7])
    with pytest.raises(ValueError, match="numeric, but a cell is 'a'"):
        model.partial_fit(np.array([["a", 1, 1, 1]], object), [0])
    assert {learner.rounds for learner in model.learners_.values()} == {150}


def test_rules_that_early_noise_cut_short_grow_back():
    model, (X, y) = RiverClassifier(seed=0), planted(100, 10_000, 0.05)
    for row, label in zip(X[:4000].tolist(), y.tolist(), strict=False):
        x = {f"x{i + 1}": cell for i, cell in enumerate(row)}
        model.predict_one(x)
        model.learn_one(x, label)
    assert {test.split()[0] for test in str(model.rules[True]).split(" and ")} == {
        "x2",
        "x51",
        "x99",
    }


def test_labels_need_no_order():
    (late, early), model = Enum("When", "late early"), RiverClassifier("monomials", seed=0)
    for hour in list(range(8)) * 10:
        model.learn_one({"hour": hour}, late if hour > 5 else early)
    assert {label: str(rule) for label, rule in model.rules.items()} == {late: "hour > 5"}
