import json

import numpy as np
import pytest

import hedge
from hedge.classes import TriangulatedGraphs
from hedge.cli import main


def chain(n, d):
    return (np.random.default_rng(n).random((n, d)) < 0.15).cumsum(axis=1) % 2


def write(path, rows, header=""):
    np.savetxt(path, rows, "%s", ",", header=header, comments="")
    return str(path)


def density(capsys, *arguments):
    assert main(["density", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("headers", [("", ""), ("a,b,c,d", "A,B,C,D"), ("a,b,c,d", "")])
def test_files_with_and_without_headers(tmp_path, capsys, headers):
    train, test = chain(400, 4), chain(50, 4)
    files = (
        write(tmp_path / "a.csv", train, headers[0]),
        write(tmp_path / "b.csv", test, headers[1]),
    )
    found = density(capsys, files[0], "--test", files[1], "--mixture")
    learner = hedge.DensityHedge(TriangulatedGraphs(4))
    assert found["loss"] == pytest.approx(learner.play(train).losses.sum())
    assert (found["model"], found["rounds"], found["test_rows"]) == ("chordal", 400, 50)
    assert found["test_log_likelihood"] == pytest.approx(learner.best().log_prob(test).mean())
    assert found["mixture_test_log_likelihood"] == pytest.approx(learner.log_prob(test).mean())
    names = found["columns"]
    assert [edge[:2] for edge in found["edges"]] == [
        [names[u], names[v]] for u, v in learner.best().edges
    ]


def test_the_class_depends_on_width_and_memory(tmp_path, capsys):
    file = write(tmp_path / "wide.csv", chain(300, 18))
    assert density(capsys, file)["model"] == "polygon"
    assert main(["density", file, "--model", "trees"]) == 0
    assert "all 1.21e20 trees" in capsys.readouterr().out  # 18^16.
    assert density(capsys, file, "--memory", "100k")["model"] == "trees"
    narrow = write(tmp_path / "narrow.csv", chain(100, 4))
    assert density(capsys, narrow, "--parameters", "ogd")["model"] == "2-trees"


def test_unseen_values_and_a_plot(tmp_path, capsys):
    header = r"$\pet,size$,same"
    train = write(tmp_path / "a.csv", [("cat", "small", 0), ("dog", "big", 0)] * 9, header)
    test = write(tmp_path / "b.csv", [("emu", "big", 1), ("cat", "", 0)], header)
    assert main(["density", train, "--test", test, "--plot", str(tmp_path / "graph.svg")]) == 0
    assert r"$\pet - size$" in capsys.readouterr().out
    assert r"$\pet" in (tmp_path / "graph.svg").read_text()
    assert -20 < density(capsys, train, "--test", test)["test_log_likelihood"] < -3


def test_errors(tmp_path, capsys):
    file, other = write(tmp_path / "a.csv", chain(20, 4)), write(tmp_path / "b.csv", chain(20, 3))
    assert main(["density", write(tmp_path / "c.csv", [("a", "b")])]) == 1
    assert "--no-header" in capsys.readouterr().err
    for options, message in (
        (["--test", other], "3 columns"),
        (["--mixture"], "--test"),
        (["--ignore", "x1,x2,x3"], "two columns"),
        (["--parameters", "ogd", "--model", "trees"], "2-trees"),
    ):
        assert main(["density", file, *options]) == 1
        assert message in capsys.readouterr().err
