"""Features, and that rules mean what they say."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import hedge
from hedge.classes import KDNF, Clauses, Features, KTermDNF, Monomials, Thresholds
from hedge.classes.cells import as_number, as_numbers, canonical

TABLE = {
    "age": [20, 35.5, None, 50, 61, 20, 44],
    "pet": ["cat", "dog", "eel", "?", "cat", "dog", "eel"],
    "ok": ["yes", "no", "no", "yes", "", "yes", "no"],
}
ROWS = [dict(zip(TABLE, row, strict=True)) for row in zip(*TABLE.values(), strict=True)]


def read_aloud(text, row):
    """Evaluate a rule's words on a row, as Python."""
    text = re.sub(r"(\w+) = (\w+)", r"\1 == '\2'", text)
    cells = {name: np.nan if cell is None else cell for name, cell in row.items()}
    return bool(eval(text, {"true": True, "false": False}, cells))


@pytest.mark.parametrize(
    "make", [Monomials, Clauses, lambda f: KDNF(f, 2, 2), lambda f: KTermDNF(f, 2, 3)]
)
def test_rules_mean_what_they_say(make):
    rows = [*ROWS, {"age": 100, "pet": "unseen", "ok": "no", "extra": 1}]
    for rule in make(Features.infer(TABLE, cuts=2)):
        said = [read_aloud(str(rule), row) for row in rows]
        assert [rule(row) for row in rows] == said == rule.predict(rows).tolist()


@pytest.mark.parametrize(
    ("cls", "count"),
    [
        (Monomials(7), 3**7),
        (Clauses(7, monotone=True), 2**7),
        (Monomials([3, 4]), 4 * 5),
        (Clauses([2, 3, 4]), 3 * 2**7),
        (Monomials(100, max_literals=2), 1 + 200 + 4 * 4950),
        (Monomials(Features.infer({"n": range(100)}, cuts=3)), 1 + 3 + 3 + 3),
        (KDNF(5, 3, max_terms=1), 1 + 10 + 40 + 80),
        (KTermDNF(5, 3), 3**15),
    ],
)
def test_counts(cls, count):
    assert cls.count() == count


def test_every_form_of_a_table_gives_the_same_codes():
    features, frame = Features.infer(TABLE), pd.DataFrame(TABLE)
    as_text = {
        name: [" " if c is None else f" {c} " for c in cells] for name, cells in TABLE.items()
    }
    for table in (ROWS, frame, frame.convert_dtypes(), frame.astype("category"), as_text):
        assert Features.infer(table) == features
        assert (features.rows(table) == features.rows(TABLE)).all()
    for table in (frame[["ok", "age", "pet"]], frame.to_numpy(), frame.to_numpy().tolist()):
        assert (features.rows(table) == features.rows(TABLE)).all()
    assert [features.row(row).tolist() for _, row in frame.iterrows()] == features.rows(
        ROWS
    ).tolist()


def test_cuts_are_quantiles_and_options_apply():
    table = {"n": list(range(1, 101)), "zip": [10, 20, 30, 40] * 25, "y": [0, 1] * 50}
    features = Features.infer(table, ignore="y", categorical=["zip"], cuts=3)
    assert (features[0].cuts, features[1].values, len(features)) == (
        (25, 50, 75),
        (10, 20, 30, 40),
        2,
    )
    assert features.row((26, "20", 1)).tolist() == features.row((26.0, 20)).tolist() == [1, 1]
    assert Features.infer(table, cuts={"n": [2.5]})[0].cuts == (2.5,)
    assert Features.infer({"n": ["1", "NA", "2", "3"]}).rows({"n": ["NA", "3"]}).tolist() == [
        [-1],
        [2],
    ]


def test_float32_cells_fall_on_the_same_side_in_rows_and_tables():
    table = np.random.default_rng(0).random((50, 2), np.float32)
    features = Features.infer(table)
    assert [features.row(row).tolist() for row in table] == features.rows(table).tolist()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Features.infer({"id": [f"r{i}" for i in range(50)]}), "identifier"),
        (lambda: Features.infer({"kg": [*map(str, range(40)), "12kg"]}), "also '12kg'"),
        (lambda: Features.infer({"stars": [*"123" * 9, "#DIV/0!"]}), "also .#DIV"),
        (lambda: Features.infer(TABLE, ignore=["nope"]), "ignore names 'nope'"),
        (lambda: Features.infer([[1, 2], [1]]), "Row 1 has 1 cells"),
        (lambda: Features.infer(TABLE).row({"age": "old"}), "'age' is numeric"),
        (lambda: Features.infer(TABLE).rows({"age": [1]}), "no column 'pet'"),
        (lambda: Monomials(10**9), "in all"),
        (lambda: Monomials(0), "at least 1"),
        (lambda: Monomials(3, prior="long"), "prior"),
        (lambda: KDNF(1000, 5), "over 50,000 terms"),
        (lambda: Monomials(3).encode(Clauses(3).rule({"x1": 1, "x2": 1})), "not a rule of this"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_redundant_terms_are_not_printed():
    features = Features.infer({"n": [1, 2, 3, 4]})
    assert (
        str(KDNF(features, 2).rule({"n > 1": True, "n > 2": True, "1 < n <= 3": True})) == "n > 1"
    )
    assert str(KTermDNF(2, 3).rule({"1: x1": 1, "2: x1": 1, "3: x1": 1, "3: x2": 0})) == "x1"


def test_cuts_have_few_digits_and_split_as_the_quantiles_do():
    column = np.random.default_rng(0).normal(size=800)
    cuts = Features.infer({"z": column})[0].cuts
    assert [(column <= cut).sum() for cut in cuts] == list(range(100, 800, 100))
    assert all(float(f"{cut:.6g}") == cut for cut in cuts)


@given(st.lists(st.text("0123456789.e+-_ naifNA?\u0661", max_size=5), max_size=4))
@example(["1_0"])
@example(["\u0661"])
@example(["-nan", "Infinity", " 007", "NULL", "1e3"])
def test_a_column_of_numbers_reads_as_its_cells_do(cells):
    each = [as_number(canonical(cell)) for cell in cells]
    numbers, words = as_numbers(cells)
    np.testing.assert_array_equal(numbers, np.array(each, float))
    assert words == [cell for cell, number in zip(cells, each, strict=True) if number is None]


def test_long_negative_codes_stay_apart():
    codes = ["-9007199254740993", "-9007199254740992"]
    assert Features.infer({"a": codes})[0].values == tuple(map(int, codes))


def test_cuts_may_name_a_column_by_its_number():
    assert Features.infer({0: [1, 2, 3, 4]}, cuts={0: [2.5]})[0].cuts == (2.5,)


def test_masked_cells_are_missing():
    X = np.ma.masked_equal([[1, 0], [0, 1]], 0)
    assert Features.of(2).rows(X).tolist() == [[1, -1], [-1, 1]]
    column = np.ma.masked_equal([1, 2, 3, 999], 999)
    assert Features.infer({"a": column})[0].cuts == (1, 2)
    for refused in (
        lambda: hedge.OGD().play(X, [0, 1]),
        lambda: hedge.Hedge(Monomials(2)).play(X.data, X[0]),
        lambda: hedge.Hedge(Monomials(2)).play(X.data, [0, 1], weight=X[0]),
        lambda: hedge.Hedge(Thresholds()).play(X[0], [0, 1]),
    ):
        with pytest.raises(ValueError, match=r"nan|None|missing"):
            refused()


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_a_date_has_one_code_in_a_table_and_in_a_row(unit):
    table = pd.DataFrame({"day": pd.to_datetime(["2020-01-02", "2020-01-01", None]).as_unit(unit)})
    features = Features.infer(table)
    assert str(features[0].values[0]) == "2020-01-01 00:00:00"
    assert features.rows(table).tolist() == [[1], [0], [-1]]
    for rows in (table.to_dict("records"), table.to_numpy()):
        assert [features.row(row).item() for row in rows] == [1, 0, -1]
