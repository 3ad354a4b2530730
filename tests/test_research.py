"""The research tools, against known answers and against brute force in fractions."""

import json
import math
import re
import time
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import combinations, permutations, product
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import RandomNetwork, TwoTerms, WeightedClauses

from hedge import Budget, BudgetExceeded, research
from hedge.classes import (
    Clauses,
    Experts,
    HypothesisClass,
    KTermDNF,
    Monomials,
    Rankings,
    SpanningTrees,
    Subsets,
    Variable,
    forbid,
    when,
)
from hedge.cli import main
from hedge.compiler.budget import Meter
from hedge.parallel import stoppable
from hedge.research import all_rows, fed, loss_rank, random_stream, span, unit_losses
from hedge.research.atlas import BEGIN, END, ENTRIES
from hedge.research.families import FAMILIES
from hedge.research.sizes import SIZES
from hedge.testing import BruteForce, check_class, check_draws, check_numbers

DOCS = Path(__file__).parent.parent / "docs"


def monotone(d):
    return Monomials(d, monotone=True)


def fraction_rank(rows):
    rows, rank = [list(map(Fraction, row)) for row in rows], 0
    while rows:
        row = rows.pop()
        if (pivot := next((i for i, x in enumerate(row) if x), None)) is not None:
            rows = [
                [x - r[pivot] / row[pivot] * y for x, y in zip(r, row, strict=True)] for r in rows
            ]
            rank += 1
    return rank


def brute_rank(cls, hypotheses, instances):
    rows = [[cls.loss(h, *instance) for h in hypotheses] for instance in instances]
    return fraction_rank([*rows, [1] * len(hypotheses)]) - 1


def whole_instances(cls, n, seed):
    drawn = random_stream(cls, n, seed)
    return [([c._replace(weight=round(3 * c.weight)) for c in own],) for (own,) in drawn]


def truth_of(cls, instances, hypotheses=None):
    truth = BruteForce(cls, hypotheses or cls)
    for instance in instances:
        truth.update(instance)
    return truth


@pytest.mark.parametrize("d", [1, 2, 5, 10])
def test_known_ranks(d):
    rows = all_rows(d)
    assert int(loss_rank(monotone(d), rows)) == int(loss_rank(Clauses(d, True), rows)) == 2**d - 1
    assert int(loss_rank(Monomials(d), rows)) == 2**d
    assert int(loss_rank(Monomials(d, True, 3), rows)) == sum(math.comb(d, k) for k in (1, 2, 3))
    assert int(loss_rank(Subsets(d + 1, 1 + d // 2), unit_losses(d + 1))) == d


@given(st.integers(0, 10**6))
def test_rank_and_its_certificate(seed):
    cls = RandomNetwork(seed)
    instances = whole_instances(cls, 10, seed)
    instances.append((instances[0][0] + instances[1][0],))
    found = loss_rank(cls, instances)
    assert found.exact
    assert found.rank == len(found.basis) == brute_rank(cls, cls.listed, instances)
    assert brute_rank(cls, cls.listed, found.basis) == found.rank
    few = loss_rank(cls, instances, samples=3)
    assert brute_rank(cls, few.witnesses, few.basis) == few.rank <= found.rank <= few.upper


def test_rank_is_neither_floating_nor_modular():
    def rank(*rows):
        return int(loss_rank(Subsets(3, 1), [(row,) for row in rows]))

    assert rank([1, 1, 0], [1, 1 + 2**-52, 0]) == 2
    assert rank([1, 1, 0], [1, 1 + span.PRIME, 0]) == 2
    assert rank([1, 2, 3], [5, 7, 9], [4, 4, 4]) == 1
    assert rank() == 0


def test_a_late_instance_still_raises_the_rank():
    rows = [([a, 1, 0, 0, 0],) for a in range(4000)]
    rows.insert(2500, ([0, 0, 1, 0, 0],))
    found = loss_rank(Subsets(5, 1), rows)
    assert (found.rank, found.basis[-1]) == (3, rows[2500])


def test_a_long_elimination_runs_apart_and_obeys_the_budget():
    rng = np.random.default_rng(0)
    losses = rng.integers(9, size=(400, 390)) @ rng.integers(9, size=(390, 400))
    assert int(loss_rank(Experts(400), [(row,) for row in losses])) == 390
    with pytest.raises(BudgetExceeded, match="time limit"):
        stoppable(partial(time.sleep, 3600), Meter(Budget(seconds=0.1)))


def test_compression_and_cut_rank_are_the_same_when_run_apart(monkeypatch):
    learner = fed(Subsets(18, 9), random_stream(Subsets(18, 9), 5), rate=1.0)
    here = str(research.compress(learner).network), research.cut_rank(learner, ["0", "1"])
    monkeypatch.setattr(span, "_BRIEF", 0)
    monkeypatch.setattr("hedge.research.bounds._BRIEF", 0)
    assert (str(research.compress(learner).network), research.cut_rank(learner, ["0", "1"])) == here


def test_classes_too_large_to_list():
    cls = Monomials(40)
    found = loss_rank(cls, random_stream(cls, 25))
    assert brute_rank(cls, found.witnesses, found.basis) == found.rank == 25
    for cls, rank in (Subsets(60, 30), 59), (Rankings(9), 64):
        found = loss_rank(cls, unit_losses(len(cls.variables)))
        assert (found.rank, found.exact) == (rank, True)


def test_optimising_mends_a_poor_sample(monkeypatch):
    honest = span.draw_telling
    monkeypatch.setattr(span, "draw_telling", lambda *arguments: honest(*arguments)[:2])
    found = loss_rank(Subsets(20, 10), unit_losses(20))
    assert (found.rank, found.exact) == (19, True)


@pytest.mark.parametrize(("is_monotone", "rank"), [(True, 78), (False, 79)])
def test_compress_100_000_rounds(is_monotone, rank):
    cls, rng = Monomials(12, is_monotone, 2), np.random.default_rng(0)
    X, y = rng.integers(2, size=(100_000, 12)), rng.integers(2, size=100_000)
    learner = fed(cls, [], rate=0.5)
    learner.play(X, y)
    small, truth = research.compress(learner), BruteForce(cls, cls)
    truth.total += [(h.predict(X) != y).sum() for h in truth.hypotheses]
    assert small.minimal
    assert len(small.network.constraints) <= rank
    assert all(c.weight > 0 for c in small.network.constraints)
    assert small.log_partition() == pytest.approx(learner.log_partition(), rel=0, abs=1e-9)
    check_numbers(small, truth, 0.5, (X[0], 1))


@given(st.integers(0, 10**6))
def test_compress_any_network(seed):
    cls = RandomNetwork(seed)
    instances = random_stream(cls, 40, seed)
    small = research.compress(fed(cls, instances, rate=0.3, seed=seed))
    truth = truth_of(cls, instances, cls.listed)
    assert len(small.network.constraints) < len(cls.listed)
    check_numbers(small, truth, 0.3, instances[0])
    check_draws(small, truth, 0.3)


def test_compress_large_classes():
    trees = SpanningTrees(nx.complete_graph(12))
    learner = fed(trees, random_stream(trees, 9), rate=1.0)
    small = research.compress(learner)
    assert len(small.network.constraints) == 65
    assert small.log_partition() == pytest.approx(learner.log_partition(), abs=1e-9)
    assert small.marginals() == pytest.approx(learner.marginals(), abs=1e-9)
    learner = fed(monotone(30), [*research.band_stream(30), ((1,) * 30, 0)], rate=1.0)
    small = research.compress(learner)
    assert not small.minimal
    assert small.log_partition() == pytest.approx(learner.log_partition(), abs=1e-9)


def cut_rows(truth, above):
    """For each setting of the variables `above`, the loss of each way to complete it."""
    rows = {}
    for values, loss in zip(truth.values, truth.total, strict=True):
        rest = tuple(v for i, v in enumerate(values) if i not in above)
        rows.setdefault(tuple(values[i] for i in sorted(above)), {})[rest] = int(loss)
    return list(rows.values())


@given(st.integers(0, 10**6))
def test_lower_bounds(seed):
    cls = RandomNetwork(seed)
    instances, n = whole_instances(cls, 8, seed), len(cls.variables)
    learner, truth = fed(cls, instances), truth_of(cls, instances, cls.listed)

    def width(above):
        rows = cut_rows(truth, above)
        return len({frozenset((k, v - min(r.values())) for k, v in r.items()) for r in rows})

    def rank(left):
        rows = cut_rows(truth, left)
        columns = set().union(*rows)
        return fraction_rank(
            [[Fraction(101) ** r[c] if c in r else 0 for c in columns] for r in rows]
        )

    widths = {frozenset(s): width(s) for k in range(n) for s in combinations(range(n), k)}
    nodes = {o: sum(widths[frozenset(o[:k])] for k in range(n)) for o in permutations(range(n))}
    found = research.smallest_diagram(learner)
    assert found.nodes == min(nodes.values()) == nodes[tuple(int(v[1:]) for v in found.order)]
    assert found.own_order_nodes == research.approximate(learner, 0).nodes
    assert research.cut_rank(learner).rank == min(map(rank, combinations(range(n), n // 2)))


def test_a_matching_is_wide_only_when_cut():
    graph = nx.empty_graph(8)
    graph.add_edges_from((i, i + 4) for i in range(4))
    learner = fed(monotone(8), research.graph_stream(graph))
    assert research.cut_rank(learner, ["x1", "x2", "x3", "x4"]).rank == 16
    assert research.cut_rank(learner).rank == 1
    assert research.smallest_diagram(learner)[::2] == (12, 45)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.01, 0.2, 0.9]))
def test_the_certified_error_is_the_true_one(seed, tolerance):
    cls = RandomNetwork(seed)
    instances = random_stream(cls, 10, seed)
    found = research.approximate(fed(cls, instances, rate=1.0), tolerance)
    chances = [found.circuit.probability(h) for h in cls.listed]
    distance = np.abs(chances - truth_of(cls, instances, cls.listed).weigh(1.0)[0]).sum() / 2
    assert found.error == pytest.approx(distance, abs=1e-12)
    assert found.error <= tolerance


def test_errors_and_windows_buy_size():
    cls = monotone(10)
    nodes = research.error_tradeoff(fed(cls, research.expander_stream(10), rate=2.0))["nodes"]
    assert nodes == sorted(nodes, reverse=True)
    assert nodes[-1] < nodes[0] / 2
    stream = [(x, x[0] & x[3]) for x, _ in random_stream(cls, 600)]
    short, whole = research.window_tradeoff(cls, stream, [8], workers=1)
    assert short["constraints"] <= 8 < whole["constraints"]
    assert short["regret"] > whole["regret"] + 4 * (short["regret_error"] + whole["regret_error"])


@pytest.mark.parametrize("family", [monotone, lambda d: Clauses(d, monotone=True)])
def test_bounded_treewidth_is_linear(family):
    found = research.profile(family, range(8, 41, 8), "band", measures=SIZES, repeats=1, workers=1)
    verdicts = {name: growth.verdict for name, growth in found.fits().items()}
    assert verdicts == dict.fromkeys(SIZES, "linear") | {"treewidth": "constant"}
    assert set(found.summary()["treewidth"]) == {2}


@pytest.mark.parametrize(
    ("measure", "d"), [("diagram", range(8, 27, 3)), ("ddnnf", range(10, 51, 8))]
)
def test_expanders_are_exponential(measure, d):
    growth = research.profile(monotone, d, "expander", measures=measure, workers=1).fit(measure)
    assert growth.verdict == "exponential"
    assert growth.base.low > 1.1


def test_profile_against_t_with_a_cap():
    measures, budget = ["rank", "diagram"], Budget(2**22)
    options = {"measures": measures, "repeats": 1, "workers": 1}
    found = research.profile(monotone, 8, "antichain", rounds=[5, 10, 20, 40, 99], **options)
    assert found.summary()["rank"] == found.summary()["t"] == [5, 10, 20, 40, 70]
    assert found.fit("rank").degree.value == pytest.approx(1)
    found = research.profile(monotone, [6, 40], "expander", budget=budget, **options)
    assert [row["capped"] for row in found.series("diagram")] == [None, "memory"]


def test_fits():
    from scipy.stats import linregress

    x = np.arange(4, 20, 2)
    shapes = {
        "constant": 0 * x + 3,
        "linear": x + 5,
        "polynomial": x**3 + x,
        "exponential": 1.5**x,
    }
    assert [research.fit_growth(x, y).verdict for y in shapes.values()] == list(shapes)
    assert research.fit_growth([20, 21, 22, 23], [10, 14, 11, 15]).verdict == "unclear"
    assert research.fit_growth(x, x + 100).verdict != "exponential"
    noisy = x**2 * np.random.default_rng(0).lognormal(0, 0.1, len(x))
    line, degree = linregress(np.log(x), np.log(noisy)), research.fit_growth(x, noisy).degree
    assert degree.high == pytest.approx(line.slope + 2.446912 * line.stderr)


def test_the_adversary_beats_chance():
    def nodes(stream):
        return research.profile(monotone, 10, stream, measures="diagram", workers=1)["size"]

    assert min(nodes("adversary")) > 1.3 * max(nodes("random"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: loss_rank(Monomials, all_rows(2)), "not a hypothesis class"),
        (lambda: loss_rank(Subsets(3, 1), np.eye(3)), "not a tuple"),
        (lambda: loss_rank(monotone(13), all_rows(13)), "at most 4,200"),
        (lambda: loss_rank(monotone(8), all_rows(8), budget=Budget(10_000)), "memory"),
        (lambda: research.smallest_diagram(fed(monotone(30), [])), "too many"),
        (lambda: research.cut_rank(fed(monotone(17), [])), "too many"),
        (lambda: research.approximate(fed(monotone(3), []), math.nan), "tolerance"),
        (lambda: research.profile(WeightedClauses, 6, "band", workers=1), "rows of 6 bits"),
        (lambda: research.profile(monotone, measures=["sdd"]), "measures"),
        (lambda: research.fit_growth([1, 2, 3], [1, 2, 3]), "4 or more"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError, BudgetExceeded), match=message):
        call()


@pytest.fixture
def lists(tmp_path):
    """The guide's class, as a user's file."""
    code = re.search(r"```python\n(.*?)```", (DOCS / "own-class.md").read_text("utf-8"), re.S)[1]
    (tmp_path / "lists.py").write_text(code)
    return f"{tmp_path / 'lists.py'}:DecisionLists"


@pytest.fixture
def command(capsys):
    def run(*words):
        assert main(["research", *map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_the_guides_class_through_every_tool(lists, command, tmp_path):
    assert {"lazy", "diagram", "circuit", "explicit"} < set(command("check", lists)["checked"])
    assert len(command("rank", lists, "-d", 5)["basis"]) == 16
    assert command("compress", lists, "-d", 5)["after"] <= 16
    bounds = command("bounds", lists, "-d", 4)
    assert bounds["cut_rank"] < bounds["nodes"] <= bounds["own_order_nodes"]
    assert len(command("stream", lists, "-d", 4, "--rounds", 2)["instances"]) == 2
    plot, table, one = tmp_path / "a.svg", tmp_path / "a.csv", ("--workers", 1)
    assert len(command("window", lists, "-d", 4, "--rounds", 99, *one, "--plot", plot)["rows"]) == 4
    assert command("error", lists, "-d", 4)["rows"][0]["error"] == 0
    options = "--stream", "expander", "--repeats", 1, "--plot", plot, "--csv", table
    assert len(command("profile", lists, "-d", 5, 6, 7, 8, *one, *options)["fits"]) == 6
    assert len(table.read_text().splitlines()) == 1 + 4 * 6
    assert "not proof" in plot.read_text()


def test_a_pool_gives_the_same_profile(lists, command):
    words = "profile", lists, "-d", 3, 4, "--measures", "diagram", "lazy", "--workers"
    assert command(*words, 2) == command(*words, 1)


def test_the_atlas_rewrites_only_its_table(command, tmp_path, monkeypatch, capsys):
    text = (DOCS / "open-question.md").read_text("utf-8")
    assert list(FAMILIES) == list(ENTRIES)
    assert all(f"| {name} |" in text for name in ENTRIES)
    monkeypatch.setattr("hedge.research.atlas.ENTRIES", {"subsets": ENTRIES["subsets"]})
    (page := tmp_path / "page.md").write_text(f"a\n{BEGIN}\nstale\n{END}\nb\n")
    assert command("atlas", "--update", page)["rows"][0]["looks"] == "polynomial"
    assert re.fullmatch(f"a\n{BEGIN}\n.*subsets . 3, 5, 7 .*{END}\nb\n", page.read_text(), re.S)
    assert "stale" not in page.read_text()
    page.write_text("mine")
    assert main(["research", "atlas", "--update", str(page)]) == 1
    assert (page.read_text(), "needs the line" in capsys.readouterr().err) == ("mine", True)


class Pairs(HypothesisClass):
    """Two of three items, in two slots; an instance is the item that costs 1."""

    variables = (Variable("a", (0, 1, 2)), Variable("b", (0, 1, 2)))
    hard = tuple(forbid({"a": i, "b": i}) for i in range(3))

    def constraints(self, item):
        return [when({"a": item}, {"b": item})]

    def loss(self, h, item):
        return float(item in h)

    def random_instance(self, rng):
        return (int(rng.integers(3)),)


@dataclass(eq=False)
class Opaque:
    """It has no `==`."""

    items: tuple

    def __iter__(self):
        return iter(self.items)


class Unhashable(Opaque):
    def __eq__(self, other):
        return set(self) == set(other)


class Hashable(Unhashable):
    def __hash__(self):
        return hash(frozenset(self))


@pytest.mark.parametrize(
    ("decode", "encode", "message"),
    [
        (frozenset, sorted, "encoded in 2 ways"),
        (set, tuple, "encoded in 2 ways"),
        (np.sort, tuple, "encoded in 2 ways"),
        (Hashable, tuple, "encoded in 2 ways"),
        (Unhashable, tuple, "encoded in 2 ways"),
        (Opaque, sorted, "encoded in 2 ways"),
        (tuple, reversed, "disagree"),
        (lambda values: (*values, 9), tuple, "disagree"),
        (Opaque, lambda h: h[:2], "disagree"),
    ],
)
def test_check_class_reports_bad_encodings(decode, encode, message):
    members = {"decode": staticmethod(decode), "encode": staticmethod(encode)}
    with pytest.raises(AssertionError, match=message):
        check_class(type("Wrong", (Pairs,), members)())


def test_tuples_are_different_hypotheses_unless_a_key_says_otherwise():
    assert "lazy" in check_class(KTermDNF(2, 2))
    assert "lazy" in check_class(type("Lists", (Pairs,), {"decode": staticmethod(list)})())
    with pytest.raises(AssertionError, match="encoded in 2 ways"):
        check_class(Pairs(), key=frozenset)


def test_check_class_on_what_users_write():
    class Wrong(TwoTerms):
        def constraints(self, x, y):
            return super().constraints(x, not y)

    class Primed(Pairs):
        initial = (when({"a": 0}, weight=2.0),)

    class Unchecked(Pairs):
        loss = HypothesisClass.loss

    with pytest.raises(AssertionError, match=r"On the instance .* add up to"):
        check_class(Wrong(2))
    assert "lazy" in check_class(Primed(), instances=product(range(3)))
    with pytest.warns(UserWarning, match="defines no `loss`"):
        check_class(Unchecked())
