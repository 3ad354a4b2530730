import json

import networkx as nx
import numpy as np
import pytest

import hedge
from hedge.cli import main

ROUTES = "t,a-b,b-c,a-c\n1,1,1,5\n2,1,0,5\n3,2,,5\n4,1,3,5\n"
ENDS = ["--source", "a", "--target", "c", "--ignore", "t"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        status = main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return run


@pytest.mark.parametrize(
    ("options", "filled", "loss"),
    [
        (["--fill", "previous"], 1, 9),
        (["--fill", "previous", "--missing-value", "0"], 2, 11),
        (["--fill", "worst"], 1, 12),
        (["--fill", "0.5"], 1, 9.5),
        (["--fill", "0", "--max-hops", "1"], 1, 20),
    ],
)
def test_a_header_defines_a_graph(run, options, filled, loss):
    report = run("play", "l.csv", *ENDS, *options, l_csv=ROUTES)
    assert (report["rounds"], report["filled"], report["best_loss"]) == (4, filled, loss)
    assert report["best"] == ("a -> c" if loss == 20 else "a -> b -> c")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (ENDS, "'b-c' has no loss in round 3"),
        (ENDS[:4], "'t' does not name an edge"),
        (ENDS[2:], "--source and --target"),
        ([*ENDS, "--source", "z"], "no node 'z'"),
        ([*ENDS, "--plot", "regret.doc"], "must end in a format"),
    ],
)
def test_refusals(run, arguments, message):
    assert message in run("play", "l.csv", *arguments, l_csv=ROUTES)


def test_ignore_takes_commas_as_learn_does(run):
    assert run("play", "l.csv", "--ignore", "t,b-c", l_csv=ROUTES)["best_loss"] == 5


def test_a_row_of_totals_is_refused(run):
    assert "row of totals" in run("play", "l.csv", *ENDS, l_csv=ROUTES + "Total,5,4,20\n")


@pytest.mark.parametrize("feedback", ["full", "semi", "bandit"])
@pytest.mark.parametrize("name", ["g.gml", "g.graphml"])
def test_graph_files_with_parallel_edges(run, name, feedback):
    graph = nx.MultiGraph([("a", "b"), ("a", "b"), ("b", "c")])
    (nx.write_gml if name == "g.gml" else nx.write_graphml)(graph, name)
    table = "t,c-b,a-b-1,a-b-0\n" + "0,1,2,4\n" * 300
    report = run("play", name, "l.csv", *ENDS, "--feedback", feedback, l_csv=table)
    assert report["best_loss"] == 900
    # The bound is on the mean over the draws, and each wrong draw costs 2.
    assert report["regret"] <= min(report["bound"] + 6, 150)
    assert "no column for 'a-b-0'" in run("play", name, "l.csv", *ENDS, l_csv="t,c-b,a-b-1\n0,1,2")


def test_parallel_edges_need_no_declaring_in_gml(tmp_path):
    edges = "edge [ source 0 target 1 ]\n" * 2
    nodes = 'node [ id 0 label "x" ]\nnode [ id 1 label "x" ]\n'
    (tmp_path / "g.gml").write_text(f"graph [\n{nodes}{edges}]\n")
    assert list(hedge.read_graph(tmp_path / "g.gml").edges) == [("0", "1", 0), ("0", "1", 1)]
    with pytest.raises(ValueError, match="several nodes have the label 'x'"):
        hedge.read_graph(tmp_path / "g.gml", "label")


@pytest.mark.parametrize("name", ["g_gml", "g_graphml"])
def test_a_broken_graph_file_is_named(run, name):
    files = {name: "graph [ node [", "l_csv": ROUTES}
    assert "is not a graph" in run("play", name.replace("_", "."), "l.csv", *ENDS, **files)


def test_a_cnf_with_named_variables(run):
    files = {
        "m_cnf": "c 1 fast\nc 2 small\nc 3 log\np cnf 3 1\n1 2 0\n",
        "l_csv": "small,fast\n1,3\n",
    }
    assert "no column for 'log'" in run("play", "m.cnf", "l.csv", **files)
    report = run("play", "m.cnf", "l.csv", "--fill", "0")
    assert (report["best"], report["best_loss"]) == ("small", 1)


def test_spanning_trees_of_a_header(run):
    assert run("play", "l.csv", "--trees", l_csv="a-b,b-c,a-c\n1,7,2\n")["best_loss"] == 3


def test_columns_alone_are_experts_and_text_stays_text_in_the_plot(run, tmp_path):
    (tmp_path / "$\\x$.csv").write_text("ann,bob\n2,1\n2,1\n")
    assert run("play", "$\\x$.csv", "--plot", "p.svg")["best"] == "bob"
    assert "$\\x$.csv" in (tmp_path / "p.svg").read_text()


def test_seattle(run, data):
    file = data / "graphs/seattle_rtt_12nodes.csv"
    options = ["--ignore", "t", "--missing-value", 0, "--fill", "worst", "--max-hops", 3]
    report = run("play", file, "--source", 3, "--target", 9, *options)
    table = np.genfromtxt(file, delimiter=",", skip_header=1)[:, 1:]
    totals = np.where(table == 0, table.max(axis=0), table).sum(axis=0)
    graph = nx.complete_graph(12, nx.DiGraph)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, totals, strict=True)), "rtt")
    least = min(nx.path_weight(graph, path, "rtt") for path in nx.all_simple_paths(graph, 3, 9, 3))
    assert report["best_loss"] == pytest.approx(least)


def test_learn_compares_and_plots(run, tmp_path):
    X = np.random.default_rng(0).integers(2, size=(300, 4))
    rows = "".join(f"{a},{b},{c},{d},{a & c}\n" for a, b, c, d in X)
    options = ["--target", "y", "--compare", "--plot", "p.svg"]
    others = run("learn", "t.csv", *options, t_csv="a,b,c,d,y\n" + rows)["compare"]
    assert list(others) == ["Follow the Leader", "Perceptron", "OGD"]
    assert all(0 < figures["mistakes"] < 40 for figures in others.values())
    assert all(name in (tmp_path / "p.svg").read_text() for name in others)


def test_a_plot_shows_every_curve_and_bound():
    from matplotlib.figure import Figure

    losses = np.random.default_rng(0).random((50, 3))
    traces = {"_a": hedge.FixedShare(3).play(losses), "b": hedge.FixedShare(3, 1e-3).play(losses)}
    ax = hedge.plot_regret(traces, Figure().subplots())
    ends = [line.get_ydata()[-1] for line in ax.lines]
    assert ends == pytest.approx([x for t in traces.values() for x in (t.regret, t.bound)])
    assert max(ends) < ax.get_ylim()[1]
    assert len(ax.get_legend().get_texts()) == 2
