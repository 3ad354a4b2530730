"""`hedge learn` and `hedge demo`."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from hedge.benchmarks.streams import planted
from hedge.cli import main, rule_classes


@pytest.fixture
def table(tmp_path):
    rng, lines = np.random.default_rng(0), ["id,age,smokes,outcome"]
    for row in range(400):
        age, smokes = rng.choice([20, 30, 40, 50, 60]), rng.choice(["yes", "no"])
        outcome = "" if row < 3 else "ill" if age > 40 and smokes == "yes" else "well"
        lines.append(f"p{row},{age},{smokes},{outcome}")
    (tmp_path / "t.csv").write_text("\n".join(lines))
    return [str(tmp_path / "t.csv"), "--target", "outcome", "--ignore", "id"]


def learn(capsys, *arguments):
    assert main(["learn", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def coin_flips(tmp_path, d, rounds):
    X, y = planted(d, rounds, 0.5)
    header = ",".join([*(f"f{i}" for i in range(d)), "y"])
    np.savetxt(tmp_path / "c.csv", np.column_stack([X, y]), "%d", ",", header=header, comments="")
    return [str(tmp_path / "c.csv"), "--target", "y"]


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--balance"],
        ["--prior", "uniform", "--shuffle"],
        ["--model", "kdnf"],
        ["--model", "kterm"],
    ],
)
def test_the_rule_is_found_in_the_files_words(capsys, table, options):
    found = learn(capsys, *table, *options)
    assert (found["rule"], found["positive"], found["proved"]) == (
        "age > 40 and smokes = yes",
        "ill",
        True,
    )
    assert (found["rounds"], found["skipped"], found["best_loss"]) == (397, 3, 0)
    assert (found["precision"], found["recall"], found["commoner_label"]) == (1, 1, "well")
    assert 0 < found["regret"] == pytest.approx(found["loss"])


def test_options(capsys, table):
    assert (
        learn(capsys, *table, "--model", "clauses", "--positive", "WELL")["rule"]
        == "age <= 40 or smokes = no"
    )
    assert learn(capsys, *table, "--max-literals", 1)["best_loss"] > 0
    assert learn(capsys, *table, "--seed", 3) == learn(capsys, *table, "--seed", 3)
    assert main(["learn", *table]) == 0
    assert "outcome = ill if age > 40 and smokes = yes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "nope"], "no column 'nope'"),
        (["--target", "age"], "'age' looks like a measurement"),
        (["--target", "id"], "'id' looks like an identifier"),
        (["--positive", "dead"], "no label 'dead'"),
        (["--max-terms", "2"], "does not go with"),
        (["--seed", "-1"], "--seed is -1"),
        (["--memory", "1k"], "--memory"),
    ],
)
def test_errors_are_one_line(capsys, table, options, message):
    assert main(["learn", *table, *options]) == 1
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert message in error


@pytest.mark.parametrize("names", [["low", "mid", "top"], ["1", "2", "3"]])
def test_of_several_labels_the_commonest_is_positive(capsys, tmp_path, monkeypatch, names):
    monkeypatch.chdir(tmp_path)
    low, mid, top = names
    (tmp_path / "t.csv").write_text("a,y\n" + f"u,{low}\nv,{mid}\nv,{mid}\nw,{top}\n" * 5)
    (tmp_path / "more.csv").write_text("a,y\nw,other\n")
    found = learn(capsys, "t.csv", "--target", "y", "--save", "m")
    assert (found["positive"], found["positive_is"]) == (mid, "commonest")
    assert (found["negatives"], found["rule"], found["best_loss"]) == ([low, top], "a = v", 0)
    assert main(["learn", "more.csv", "--resume", "m"]) == 0
    said = f"{mid}, the commonest, against the rest ({sorted([low, top, 'other'])})"
    assert said.replace("[", "").replace("]", "") in capsys.readouterr().out
    assert learn(capsys, "t.csv", "--target", "y", "--positive", low)["positive_is"] == "named"


def test_fractions_are_no_labels(capsys, tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n" + "u,0.5\nv,1.5\nv,2\n" * 9)
    assert main(["learn", str(tmp_path / "t.csv"), "--target", "y"]) == 1
    assert "looks like a measurement" in capsys.readouterr().err


def test_over_budget_it_names_options_that_work(capsys, tmp_path):
    arguments = [*coin_flips(tmp_path, 50, 1000), "--prior", "uniform", "--memory", "4M"]
    assert main(["learn", *arguments]) == 1
    option = capsys.readouterr().err.split("use ")[1].split(",")[0].split()
    assert option[0] == "--max-literals"
    assert learn(capsys, *arguments, *option)["rounds"] == 1000


def test_an_unfinished_search_is_marked(capsys, tmp_path):
    found = learn(capsys, *coin_flips(tmp_path, 100, 150), "--search-seconds", 1e-6)
    assert (found["rounds"], found["proved"]) == (150, False)
    assert found["best_loss"] == found["rule_mistakes"] < found["commoner_mistakes"]


def test_ctrl_c(tmp_path):
    code = (
        "import os, signal, sys, hedge.cli.common as c; from contextlib import nullcontext;"
        "c.progress_bar = lambda *_: nullcontext(lambda n: os.kill(os.getpid(), signal.SIGINT));"
        "from hedge.cli import main; sys.exit(main(sys.argv[1:]))"
    )
    command = [sys.executable, "-c", code, "learn", *coin_flips(tmp_path, 50, 3000)]
    default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=default, check=False)
    assert (done.returncode, done.stderr) == (130, "hedge: interrupted.\n")


def test_demo(capsys):
    assert main(["demo", "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["partition"], shown["rule"]) == (pytest.approx(8.75), "x2 and x51 and x99")
    assert all(abs(row["explicit"] - row["compiled"]) < 0.015 for row in shown["agreement"])


def test_mushroom(capsys, data):
    found = learn(
        capsys, data / "tables/mushroom.csv", "--target", "class", "--model", "clauses", "--shuffle"
    )
    assert (found["rounds"], found["positive"], found["proved"]) == (8124, "p", True)
    assert "odor = f" in found["rule"]
    assert found["best_loss"] < found["mistakes"] < 100 < found["bound"]


@pytest.mark.parametrize("model", ["kdnf", "kterm"])
@pytest.mark.parametrize("file", ["car.csv", "house-votes-84.csv"])
def test_dnf_defaults_beat_guessing(capsys, data, model, file):
    found = learn(capsys, data / "tables" / file, "--target", "class", "--model", model)
    assert found["best_loss"] <= found["mistakes"] < 0.6 * found["commoner_mistakes"]


def test_a_default_dnf_that_costs_too_much_is_shortened(tmp_path, capsys, monkeypatch):
    X, y = planted(40, 9, 0.5)
    header = ",".join([*(f"x{i + 1}" for i in range(40)), "y"])
    np.savetxt(tmp_path / "t.csv", np.c_[X, y], "%d", ",", header=header, comments="")

    def limit(*options):
        command = ["learn", str(tmp_path / "t.csv"), "--target", "y", "--model", "kterm", "--json"]
        assert main([*command, *options]) == 0
        return json.loads(capsys.readouterr().out)["limit"]

    assert limit() == 6
    monkeypatch.setattr(rule_classes, "_FREE_WORK", -(10**9))
    assert limit() == 4
    assert limit("--max-literals", "6") == 6
