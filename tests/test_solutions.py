"""The class of a formula's models, and the commands on files."""

import itertools
import json
import math
import pickle

import numpy as np
import pytest
from dd import autoref

import hedge
from hedge.classes import at_most, forbid
from hedge.classes.solutions import Solutions
from hedge.cli import main
from hedge.compiler.distribution import Unsatisfiable
from hedge.testing import check_class, check_frequencies

ROWS = list(itertools.product([0, 1], repeat=4))
MODELS = [(a, b, c, d) for a, b, c, d in ROWS if (a or b) and (not b or c)]
CNF = "c 1 a\nc 2 b\nc 3 c\nc 4 d\np cnf 4 2\n1 2 0\n-2 3 0\n"
C2D = "nnf 7 6 4\nL 1\nL -2\nL 2\nL 3\nA 2 0 1\nA 2 2 3\nO 2 2 4 5\n"
D4 = "o 1 0\nt 2 0\n1 2 -2 1 0\n1 2 2 3 0\n"
WEIGHTED = CNF + "c p weight 1 0.2 0\nc p weight 4 3 0\nc p weight -4 1 0\n"
WCNF = "p wcnf 4 6 10\n10 1 2 0\n10 -2 3 0\n2 -1 -4 0\n1 3 0\n1 2 -2 0\n3 0\n"


def cost(a, b, c, d):
    return 2 * (a and d) + (not c) + 3


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "formula").write_text(text)
        return str(tmp_path / "formula")

    return save


def function():
    manager = autoref.BDD()
    manager.declare(*"abcd")
    return manager.add_expr("(a | b) & (b => c)")


@pytest.mark.parametrize(
    "arguments",
    [
        ([[1, 2], [-2, 3]], 4),
        (np.array([[1, 2], [-2, 3], [4, -4]]),),
        ("(a or b) and (b => c)", list("abcd")),
        (["a | b", forbid({"b": 1, "c": 0}), at_most(1, ['"d d"'])],),
        (function(),),
    ],
)
def test_formulas_conform(arguments):
    assert "ddnnf" in check_class(Solutions(*arguments), MODELS)


@pytest.mark.parametrize("text", [CNF, C2D, D4, WEIGHTED])
def test_files_conform(saved, text):
    assert "circuit" in check_class(Solutions.from_file(saved(text), 4), MODELS)


@pytest.mark.parametrize("form", ["ddnnf", "bdd", "diagram"])
def test_soft_clauses_are_the_first_losses(saved, form):
    learner = hedge.Hedge(Solutions.from_file(saved(WCNF)), rate=0.5)
    learner.update({1: 1, "2": 0, "x3": 0, 4: -1})
    losses = np.array([cost(*model) + model[0] - model[3] for model in MODELS])
    for subject in (learner, learner.compile(form)):
        assert subject.log_partition() == pytest.approx(np.logaddexp.reduce(-0.5 * losses))
        assert subject.best() == ((0, 1, 1, 1), 2)


def test_maxsat_needs_no_circuit(saved):
    rng = np.random.default_rng(0)
    clauses = [" ".join(map(str, 1 + rng.choice(200, 3, False))) for _ in range(150)]
    text = "".join(f"h {clause} 0\n" for clause in clauses) + "h 1 2 0\n2 -1 0\n3 -2 0\n"
    learner = hedge.Hedge(Solutions.from_file(saved(text)), engine="maxsat")
    learner.update([0, 0] + [-1] * 198)
    assert learner.best() == ((1, 0) + (1,) * 198, 2 - 198)


def test_restricting_a_real_formula(data):
    learner = hedge.Hedge(Solutions.from_file(data / "cnf/automotive01.dimacs"), rate=1)
    whole = learner.compile("ddnnf")
    one, other = np.argsort(np.abs(learner.marginals() - 0.5))[:2].tolist()
    learner.restrict(f"{learner.cls.items[one]} | {learner.cls.items[other]}")
    neither = whole.count(given={one + 1: 0, other + 1: 0})
    assert 0 < whole.count() - neither == learner.compile("ddnnf").count() < whole.count()


def test_draws_are_uniform_over_models_not_branches():
    draws = hedge.Hedge(Solutions("x1 or x2"), seed=0).sample(3000)
    check_frequencies(draws, [(0, 1), (1, 0), (1, 1)], np.full(3, 1 / 3))


def test_a_long_chain_survives_pickling():
    learner = hedge.Hedge(Solutions([[-i, i + 1] for i in range(1, 5000)]), rate=0.1)
    learner.update(np.ones(5000))
    again = pickle.loads(pickle.dumps(learner))
    assert again.cls.count() == 5001
    assert again.log_partition() == pytest.approx(-math.log(1 - math.exp(-0.1)))


def test_diagrams_put_related_variables_together():
    cls = Solutions([[sign * i, -sign * (i + 20)] for i in range(1, 21) for sign in (1, -1)])
    circuit = hedge.Hedge(cls).compile("bdd")
    assert circuit.count() == 2**20
    assert circuit.size["nodes"] <= 60


def test_a_cardinality_that_cannot_fit_is_refused_before_it_is_built():
    cls = Solutions(at_most(5000, [f"v{i}" for i in range(10_000)]))
    with pytest.raises(hedge.BudgetExceeded, match="BDD does not fit"):
        hedge.Hedge(cls, budget=hedge.Budget(2**28, seconds=5))


def test_an_unsatisfiable_formula_counts_zero_and_is_refused():
    assert Solutions([[1], [-1]]).count() == 0
    with pytest.raises(Unsatisfiable, match="Solutions"):
        hedge.Hedge(Solutions([[1], [-1]]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1, 0]],), "other than 0"),
        (([["a", "b"]],), "whole numbers"),
        (([[1.5]],), "whole numbers"),
        (([[10**30]],), "at most 50,000"),
        (([[3]], ["a"]), "variable 3"),
        (([],), "variables="),
        (([1, 2],), "not a formula"),
        (("a", "ab"), "list of names"),
        (("a & z", ["a"]), "no atom 'z'"),
        (("a &",), "Cannot read"),
    ],
)
def test_bad_formulas_are_refused(arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Solutions(*arguments).count()


def run(capsys, *words):
    assert main([*words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_count(saved, capsys):
    assert run(capsys, "count", saved(D4), "--variables", "4")["count"] == len(MODELS)
    assert run(capsys, "count", saved("p cnf 15000 0\n"))["count"] == 2**15000
    report = run(capsys, "count", saved(WEIGHTED))
    assert report["weighted_count"] == pytest.approx(4 * (3 * 0.2 + 0.8))
    report = run(capsys, "count", saved("p cnf 1 1\nc p weight 1 0 0\n1 0\n"))
    assert (report["count"], report["weighted_count"]) == (1, 0)


def test_count_shows_weights_beyond_doubles(saved, capsys):
    forced = "".join(f"c p weight {i} 0.02 0\n{i} 0\n" for i in range(1, 401))
    assert main(["count", saved(f"p cnf 400 400\n{forced}")]) == 0
    assert "2.58224987" in (out := capsys.readouterr().out)
    assert "e-680" in out


def test_compile_writes_a_circuit(saved, capsys, tmp_path):
    assert run(capsys, "compile", saved(CNF), "-o", str(tmp_path / "out.nnf"))["variables"] == 4
    assert sorted(Solutions.from_file(tmp_path / "out.nnf")) == MODELS


def test_sample_follows_the_soft_clauses(saved, capsys):
    rows = run(capsys, "sample", saved(WCNF), "-n", "3000", "--rate", "0.7")["samples"]
    weights = np.exp([-0.7 * cost(*model) for model in MODELS])
    draws = [tuple(int(literal > 0) for literal in row) for row in rows]
    check_frequencies(draws, MODELS, weights / weights.sum())


def test_sample_with_given_and_names(saved, capsys):
    report = run(capsys, "sample", saved(CNF), "--names", "-n", "9", "--given", "-1", "d=0", "c")
    assert report["samples"] == [["b", "c"]] * 9


@pytest.mark.parametrize(
    ("text", "words", "cause"),
    [
        ("p cnf 1 1\n2 0\n", "count {}", "line 2"),
        (D4, "count {}", "--variables"),
        (CNF, "count {} --memory 1k", "Raise --memory"),
        (CNF, "compile {} -o {}", "is the input"),
        (CNF, "compile {} -o {}.gz", "plain text"),
        (CNF, "compile {} -o {}/none/out", "no folder"),
        ("p cnf 1 2\n1 0\n-1 0\n", "sample {}", "unsatisfiable"),
        (CNF, "sample {} --given -1 -2", "unsatisfiable"),
        (CNF, "sample {} --given a -1", "both true and false"),
        (CNF, "sample {} --rate nan", "--rate"),
        (CNF, "sample {} -n 100000000000", "does not fit"),
    ],
)
def test_commands_name_the_cause(saved, capsys, text, words, cause):
    assert main(words.replace("{}", saved(text)).split()) == 1
    assert cause in capsys.readouterr().err


def test_a_learners_files_are_read_back(tmp_path):
    learner = hedge.Hedge(Solutions("a ^ b | c"), 1.0)
    learner.update({"a": 2, "b": 0.5, "c": 1})
    texts = {"cnf": learner.to_cnf(), "wcnf": learner.to_wcnf(), "nnf": learner.compile().to_c2d()}
    for suffix, text in texts.items():
        (tmp_path / f"f.{suffix}").write_text(text)
        again = hedge.Hedge(Solutions.from_file(tmp_path / f"f.{suffix}"), 1.0)
        assert sorted(h[:3] for h in again.cls) == sorted(learner.cls)
        right = learner.log_partition() if suffix == "wcnf" else math.log(learner.cls.count())
        assert again.log_partition() == pytest.approx(right)
