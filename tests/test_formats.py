"""Reading and writing CNF, WCNF and circuits."""

import gzip
import lzma
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pysat.examples.rc2 import RC2
from pysat.formula import CNF, WCNF

import hedge
from hedge.classes import Monomials
from hedge.classes.solutions import Solutions
from hedge.compiler.budget import Budget, BudgetExceeded, Meter
from hedge.compiler.formats.lines import Lines
from hedge.compiler.formats.reading import parse_problem
from hedge.compiler.formats.writing import c2d_text, cnf_text, wcnf_text

A = int(
    "5433795388952664479743635730478350023447355620301246998170579407041960937606688301986385"
    "8681556047971579366711252721976681982553481954710208375451836305175948768348959659511355"
    "551303323044387225600000000000000000000000"
)
B = int(
    "3599239755983329331332100508562451780508192148493160801718199944973008026807919208513108"
    "710328389951098075842967611059200000000000000000000000"
)
C = int(
    "2061138519356781760670618805653750167349287991336595876373542198990734653489713239449032"
    "0496641994943014541993360000503824574511238948218864722782348497589791320378845981598336"
    "15564800000000000000000000"
)
REAL = {
    "cnf/uf20-01.cnf": 8,
    "cnf/ais6.cnf": 24,
    "cnf/ais8.cnf": 40,
    "cnf/ais10.cnf": 296,
    "cnf/flat50-1.cnf": 4332,
    "cnf/flat100-1.cnf": 684288,
    "cnf/flat200-1.cnf": 5379314835456,
    "cnf/bw_large.a.cnf": 1,
    "cnf/logistics.a.cnf": 377969276544912,
    "cnf/bmc-ibm-2.cnf": 13330654897016668160,
    "cnf/ssa7552-038.cnf": 28432833270798238107452185066189558382592,
    "cnf/ssa0432-003.cnf": 0,
    "cnf/berkeleydb.dimacs": 4080389785,
    "cnf/axTLS.dimacs": 826244333568,
    "cnf/busybox-2010-05-02.dimacs": B,
    "cnf/automotive01.dimacs": A,
    "cnf/mc2022_track2_007.cnf": 24739011624960,
    "cnf/mc2022_track2_047.cnf": 1125899906842624,
    "nnf/small_ex_c2d.nnf": 4,
    "nnf/X264_c2d.nnf": 1152,
    "nnf/busybox_c2d.nnf": C,
    "nnf/auto1_c2d.nnf": A,
    "nnf/small_ex_d4.nnf": 4,
    "nnf/VP9_d4.nnf": 216000,
    "nnf/auto1_d4.nnf": A,
    "nnf/uf20-01_dsharp.nnf": 8,
    "nnf/small_ex.cnf": 4,
    "nnf/X264.cnf": 1152,
    "nnf/VP9.cnf": 216000,
}
D4_SIZES = {"nnf/small_ex_d4.nnf": 4, "nnf/VP9_d4.nnf": 42, "nnf/auto1_d4.nnf": 2513}
NOT_SMOOTH = "nnf 5 4 3 / L 1 / L -1 / L 2 / A 2 1 2 / O 1 2 0 3"


def parsed(text, n_variables=None, **limits):
    meter = Meter(Budget(**limits))
    return Solutions(parse_problem(Lines(text, "f"), meter, n_variables))


def read(text, n_variables=None):
    """In `text`, a slash between spaces ends a line."""
    return parsed(text.replace(" / ", "\n") + "\n", n_variables)


def meter():
    return Meter(Budget())


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("p cnf 3 1 / 1 2 0", 6),
        ("p cnf 2 2 / 2 0 / -2 0", 0),
        ("p cnf 3 1 / 1 -3 0 / % / 0", 6),
        ("p cnf 3 2 / 1 2 / 3 0 -1 0", 3),
        ("p cnf 2 2 / 1 1 2 0 / 1 -1 0", 3),
        ("p cnf 70 1 / 1 2 0", 885443715538058477568),
        pytest.param("p cnf 1100 0", 2**1100, id="free"),
        ("p cnf 2 1 / 0", 0),
        ("p cnf 2 1 / 1 0 / 2 0", 1),
        ("p cnf 2 2 / 1 0 / -1 2", 1),
        ("c hello /  / p  cnf\t2 1 /  1 / c within / +2 / 0", 3),
        ("p cnf 2 1 / c p show 1 2 0 / 1 2 0", 3),
        ("p wcnf 3 2 9 / 9 1 2 0 / 8 1 0", 6),
        ("p wcnf 2 1 / 100 1 0", 4),
        ("p wcnf 1 1 9007199254740993 / 9007199254740992 1 0", 2),
        ("0 1 0 / h 1 2 0 / 2.5 3 0", 6),
        (NOT_SMOOTH, 6),
        ("nnf 1 0 2 / A 0", 4),
        ("nnf 1 0 2 / O 0 0", 0),
        ("nnf 1 99 2 / L 1 / L 2 / A 2 0 1", 1),
        # Equal or different: deterministic, though no variable decides.
        (
            "nnf 11 14 2 / L 1 / L -1 / L 2 / L -2 / A 2 0 2 / A 2 1 3 / A 2 0 3 / A 2 1 2"
            " / O 1 2 4 5 / O 1 2 6 7 / O 0 2 8 9",
            4,
        ),
    ],
)
def test_counts(text, count):
    assert read(text).count() == count


def test_d4_constants_and_free_variables():
    assert [read(text, 3).count() for text in ("t 1 0", "f 1 0")] == [8, 0]
    assert read("o 1 0 / t 2 0 / 1 2 1 0 / 1 2 -1 2 0", 3).count() == 6


def test_one_long_clause():
    units = " / ".join(f"-{i} 0" for i in range(1, 20000))
    assert (
        read(f"p cnf 20000 20000 / {' '.join(map(str, range(1, 20001)))} 0 / {units}").count() == 1
    )


def test_skipped_variables_are_free():
    circuit = hedge.Hedge(read(NOT_SMOOTH)).compile("ddnnf")
    assert [circuit.count(given={1: value}) for value in (1, 0)] == [4, 2]
    assert circuit.marginals() == pytest.approx([4 / 6, 4 / 6, 1 / 2])


def test_literal_weights():
    cls = read("p cnf 2 1 / c p weight 1 0.3 0 / 1 2 0")
    assert math.exp(cls.log_weighted_count()) == pytest.approx(1.3)
    assert hedge.Hedge(cls).marginals() == pytest.approx([0.6 / 1.3, 1 / 1.3])
    forced = " / ".join(f"c p weight {i} 0.01 0 / {i} 0" for i in range(1, 401))
    assert read(f"p cnf 400 400 / {forced}").log_weighted_count() == pytest.approx(-1842.0681)
    cls = read("p cnf 2 0 / c p weight 1 1 0 / c p weight 2 3/2 0 / c p weight -2 5e-1 0")
    assert (cls.count(), cls.log_weighted_count()) == (2, pytest.approx(math.log(2)))


@pytest.mark.parametrize(
    ("comments", "names"),
    [
        ("c 1 Root / c 2$ Two words", ["Root", "Two words"]),
        ("c 2 B / c 2 colours were used / c 7 C", ["x1", "B"]),
        ("c 1 clauses", ["x1", "x2"]),
        ("c 1 A / c 2 A", ["A#1", "A#2"]),
        ("c 1 x2", ["x2#1", "x2#2"]),
    ],
)
def test_names(comments, names):
    assert read(f"{comments} / p cnf 2 0").items == names


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "expected a header"),
        ("c only / 1 2 0 / 3 0", 2, "expected a header"),
        ("p cnf 2000000000 1 / 1 0", 1, "50,000 are supported"),
        ("nnf 1 0 2000000000 / A 0", 1, "50,000 are supported"),
        ("h 1 0 / h 2000000000 0", 2, "50,000 are supported"),
        ("p cnf 2", 1, "header is not"),
        ("p cnf 2 -1", 1, "negative"),
        ("p cnf 2 1 / p cnf 2 1", 2, "once"),
        ("p cnf 2 1 / 1 3 0", 2, "no variable 3"),
        ("p cnf 2 1 / 1 two 0", 2, "'two' is not"),
        ("p cnf 2 1 / x 1 2 0", 2, "'x' is not"),
        ("p cnf 20 1 / 1_0 0", 2, "'1_0' is not"),
        ("p cnf 2 1 / 1 -0 2 0", 2, "zero"),
        ("p cnf 2 1 / 1 2 0 / 0", 3, "on its own"),
        ("p cnf 2 3 / 1 0 / 2 0", 3, "cut short"),
        ("p cnf 2 3 / 1 0 / 2", 3, "cut short"),
        ("p cnf 2 1 / c p show 1 0 / 1 2 0", 2, "projection"),
        ("c ind 1 0 / p cnf 2 1 / 1 2 0", 1, "projection"),
        ("p cnf 2 0 / w 1 0.3", 2, "c p weight"),
        ("p cnf 2 0 / c p weight 1 -0.3 0", 2, "neither 0 nor"),
        ("p cnf 2 0 / c p weight 1 1e-400 0", 2, "neither 0 nor"),
        ("p cnf 2 0 / c p weight 1 nan 0", 2, "not a number"),
        ("p cnf 2 0 / c p weight 1 0,5 0", 2, "not a number"),
        ("p cnf 2 0 / c p weight 1 2 0", 2, "one for -1"),
        ("c p weight 3 0.5 0 / p cnf 2 0", 1, "no variable 3"),
        ("p cnf 2 0 / c p weight 1 0.5 0 / c p weight 1 0.6 0", 3, "another weight"),
        ("p wcnf 2 1 9 / -1 1 0", 2, "neither 0 nor"),
        ("h 1 0 / 3 1", 2, "cut short"),
        ("nnf 3 2 1 / L 1 / L -1 / A 2 0 1", 4, "not decomposable"),
        ("nnf 3 2 2 / L 1 / L 2 / O 0 2 0 1", 4, "not deterministic"),
        ("nnf 2 2 2 / A 0 / O 0 2 0 0", 3, "not deterministic"),
        ("nnf 2 1 1 / L 1 / A 1 1", 3, "no node 1"),
        ("nnf 2 1 1 / L 1 / A 2 0", 3, "with N children"),
        ("nnf 1 0 1 / L 0", 2, "no variable 0"),
        ("nnf 3 2 2 / L 1 / L 2", 3, "cut short"),
        ("t 1 0", 1, "n_variables="),
    ],
)
def test_faults_are_refused_with_their_line(text, line, cause):
    with pytest.raises(ValueError, match=f"^f, line {line}: .*{cause}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("o 1 0 / 1 9 1 0", 2, "no node 9"),
        ("o 1 0 / o 2 0 / 1 2 0 / 2 1 0", 1, "own descendant"),
        ("o 1 0 / t 2 0 / 1 2 4 0", 3, "no variable 4"),
        ("o 1 0 / t 2 0 / 1 2 1 -1 0", 3, "not decomposable"),
        ("o 1 0 / t 2 0 / 1 2 1 0 / 1 2 2 0", 1, "not deterministic"),
        ("o 1 0 / t 2 0 / 1 2 1", 3, "a line is"),
        ("o 1 0 / t 1 0", 2, "twice"),
        ("o 1 0 / o 2 0 / t 3 0 / 2 3 1 0", 1, "cut short"),
        ("t 1 0 / t 2 0 / 1 2 0", 3, "constant"),
        ("p cnf 2 0", 1, "not 3"),
    ],
)
def test_faults_in_d4_files(text, line, cause):
    with pytest.raises(ValueError, match=f"^f, line {line}: .*{cause}"):
        read(text, 3)


@pytest.mark.parametrize(
    "text",
    [
        "p cnf 12 3\n1 2 0\n-1 12 0\n3 11 0\n",
        "nnf 13 3 12\n" + "".join(f"L {i}\n" for i in range(1, 13)) + "A 3 0 2 11\n",
    ],
)
def test_no_prefix_of_a_file_passes_for_another_formula(text):
    for end in range(len(text)):
        try:
            models = set(parsed(text[:end]))
        except ValueError:
            continue
        assert models == set(parsed(text))


def random_nnf(rng, n):
    """Return a decomposable circuit's lines, its models, and whether it is deterministic."""
    rows = np.arange(2**n)
    lines = [f"L {sign * (v + 1)}" for v in range(n) for sign in (1, -1)]
    nodes = [({v}, (rows >> v & 1) == value) for v in range(n) for value in (1, 0)]
    deterministic = True
    while len(nodes) < 2 * n + 8:
        i, j = rng.integers(len(nodes), size=2)
        (mine, left), (theirs, right) = nodes[i], nodes[j]
        overlap = (left & right).any()
        if not mine & theirs and rng.random() < 0.9:
            lines.append(f"A 2 {i} {j}")
            nodes.append((mine | theirs, left & right))
        elif not overlap or rng.random() < 0.1:
            lines.append(f"O {rng.integers(n + 1)} 2 {i} {j}")
            nodes.append((mine | theirs, left | right))
            deterministic &= not overlap
    return lines, int(nodes[-1][1].sum()), deterministic


def test_a_circuit_is_counted_rightly_or_refused_as_not_deterministic():
    rng, n_refused = np.random.default_rng(0), 0
    for _ in range(300):
        lines, count, deterministic = random_nnf(rng, 4)
        text = " / ".join([f"nnf {len(lines)} 16 4", *lines])
        if deterministic:
            assert read(text).count() == count
        else:
            n_refused += 1
            with pytest.raises(ValueError, match="not deterministic"):
                read(text)
    assert 50 < n_refused < 250


_WORDS = (
    "p cnf wcnf nnf c weight h L A O o a t f % 0 0 0 0 1 1 2 2 3 -1 -2 0.5 1e999 \n \n \n \n \n"
)
_STARTS = ["", "p cnf 3 1\n", "p wcnf 3 1 3\n", "nnf 2 0 3\nL 1\nL 2\n", "o 1 0\nt 2 0\n"]


@settings(max_examples=400)
@given(st.sampled_from(_STARTS), st.lists(st.sampled_from(_WORDS.split(" "))))
def test_any_text_is_read_or_refused_with_a_line(start, words):
    try:
        outcome = parsed(start + " ".join(words), 3).count()
    except ValueError as error:
        outcome = str(error).split(",")[0]
    assert outcome in ("f", *range(9))


def test_reading_a_circuit_obeys_the_budget():
    with pytest.raises(BudgetExceeded):
        parsed("nnf 1 0 5000\nL 5000\n" + "A 1 0\n" * 1000, memory=1e6)


def test_a_circuit_over_many_variables_is_read_in_little_memory():
    n = 20_000
    lines = ["L 1", *(f"L {i + 1}\nA 2 {2 * i - 2} {2 * i - 1}" for i in range(1, n))]
    assert parsed("\n".join([f"nnf 1 0 {n + 1}", *lines, ""]), memory=3e7).count() == 2


def test_reading_clauses_obeys_the_time_limit(tmp_path):
    (tmp_path / "f.cnf").write_text("p cnf 2 0\n" + "1 2 0\n" * 5000)
    with pytest.raises(BudgetExceeded):
        Solutions.from_file(tmp_path / "f.cnf", budget=Budget(seconds=1e-6))


@pytest.mark.parametrize(
    ("name", "pack"), [("f.cnf.gz", gzip.compress), ("f.cnf.xz", lzma.compress), ("f.txt", bytes)]
)
def test_files_as_they_are_saved(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack("\ufeffc 1 Größe\r\np cnf 2 1\r\n1 2 0".encode()))
    cls = Solutions.from_file(tmp_path / name)
    assert (cls.items, cls.count()) == (["Größe", "x2"], 3)


def test_soft_clauses_alone_need_the_suffix(tmp_path):
    (tmp_path / "f.wcnf").write_text("2 1 0\n3 -1 0\n")
    assert hedge.Hedge(Solutions.from_file(tmp_path / "f.wcnf")).best() == ((0,), 2)


@pytest.mark.parametrize("name", REAL)
def test_real_files(data, name):
    assert Solutions.from_file(data / name, D4_SIZES.get(name)).count() == REAL[name]


@pytest.mark.parametrize(
    ("name", "total"), [("007", 0.2676261469816473), ("047", 0.4824590299694086)]
)
def test_real_weights(data, name, total):
    cls = Solutions.from_file(data / f"cnf/mc2022_track2_{name}.cnf")
    assert math.exp(cls.log_weighted_count()) == pytest.approx(total, 1e-12)


def test_three_compilers_give_one_distribution(data):
    losses, marginals = np.random.default_rng(0).normal(size=2513), []
    for name in ("cnf/automotive01.dimacs", "nnf/auto1_c2d.nnf", "nnf/auto1_d4.nnf"):
        learner = hedge.Hedge(Solutions.from_file(data / name, 2513), rate=1)
        learner.update(losses)
        marginals.append(learner.marginals())
    assert np.ptp(marginals, axis=0).max() < 1e-10


def played(weights):
    """Return a learner over variables of several sizes, with a prior and a limit on length."""
    cls, rng = Monomials([2, 3, 2, 4], prior="short", max_literals=2), np.random.default_rng(2)
    learner = hedge.Hedge(cls, rate=0.5)
    for weight in weights:
        learner.update(*cls.random_instance(rng), weight=weight)
    return learner


def test_written_cnf_has_the_hypotheses_and_their_prior():
    learner = played([])
    text = cnf_text(learner.network.support, meter())
    assert parsed(text).count() == learner.cls.count()
    assert hedge.Hedge(parsed(text)).entropy() == pytest.approx(learner.entropy())
    assert len(CNF(from_string=text).clauses) == int(text.splitlines()[1].split()[3])


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("weights", [[1, 2] * 5, [0.1, 2.5] * 5, [math.pi, math.e * 1e-9] * 5])
def test_written_wcnf_has_the_distribution(weights, header):
    learner = played(weights)
    text = wcnf_text(learner.network, meter(), header=header)
    again = hedge.Hedge(parsed(text), rate=0.5)
    assert again.log_partition() == pytest.approx(learner.log_partition(), 1e-11)
    first = text.split("\n")[0].split()
    scale, offset = (float(first[5]), float(first[7])) if first[1] == "loss" else (1, 0)
    with RC2(WCNF(from_string=text)) as solver:
        solver.compute()
        assert solver.cost / scale + offset == pytest.approx(learner.best()[1])


@pytest.mark.parametrize("form", ["ddnnf", "diagram"])
def test_written_circuits_read_back(form):
    learner = played([1] * 6)
    text = c2d_text(learner.compile(form)._weighted.circuit)
    rows = [line.split() for line in text.splitlines()]
    n_edges = sum(len(row) - {"L": 2, "A": 2, "O": 3}[row[0]] for row in rows[1:])
    assert rows[0][1:3] == [str(len(rows) - 1), str(n_edges)]
    models = parsed(cnf_text(learner.network.support, meter()))
    assert sorted(parsed(text)) == sorted(model[: int(rows[0][3])] for model in models)


@pytest.mark.parametrize("clauses", [[[1], [-1]], [[1]], [[1, -1]], [[1, 2], [-2, 3]]])
def test_small_circuits_read_back(clauses):
    cls = Solutions(clauses)
    assert set(parsed(c2d_text(cls.support(meter()).circuit(meter())))) == set(cls)


def test_names_cannot_break_out_of_their_comment():
    text = cnf_text(Solutions([[1, 2]], ["a\n-1 0", "b"]).support(meter()), meter())
    assert (parsed(text).count(), parsed(text).items) == (3, ["a_-1_0", "b"])
