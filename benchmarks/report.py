"""Rows as text: a table for the terminal, and the report."""

import re
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from hedge.benchmarks.figures import FIGURES
from hedge.benchmarks.rows import Row, grouped, ratios_by_peer
from hedge.benchmarks.sweep import suite, suite_names


def duration(seconds: float) -> str:
    """Return a time in a unit that suits it."""
    scale, unit = next(
        ((s, u) for s, u in ((1, "s"), (1e3, "ms"), (1e6, "µs")) if s * seconds >= 1), (1e9, "ns")
    )
    return f"{_number(scale * seconds)} {unit}"


def _number(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _facts(row: Row) -> str:
    return ", ".join(f"{name} {_number(value)}" for name, value in row.get("facts", {}).items())


def _against(row: Row) -> str:
    """Return a contender's time as a multiple of ours, or what became of it."""
    if row["status"] == "ok":
        outcome = f"{_number(row['ratio'])}x" if "ratio" in row else duration(row["seconds"])
    else:
        outcome = f"over {_number(row['ratio'])}x (time cap)" if "ratio" in row else row["status"]
    return f"{row['contender']} {outcome}" + (f" ({_facts(row)})" if row.get("facts") else "")


def case_cells(rows: list[Row]) -> list[str]:
    """Return one case's cells, in the order of `HEADER`."""
    ours, others = rows[0], "; ".join(map(_against, rows[1:]))
    if ours["status"] != "ok":
        return [ours["case"], ours["contender"], ours["status"], "", "", "", others]
    each = duration(ours["seconds_per_round"]) if ours["rounds"] > 1 else ""
    figures = duration(ours["seconds"]), each, f"{ours['peak_mb']:,.0f}"
    return [ours["case"], ours["contender"], *figures, _facts(ours), others]


HEADER = ["case", "ours", "time", "a round", "peak MB", "facts", "others, as multiples of our time"]


def _cells(rows: Iterable[Row]) -> list[list[str]]:
    """Return the header and each case's cells, less the columns that are empty."""
    table = [HEADER, *map(case_cells, grouped(rows, "case").values())]
    used = [index for index in range(len(HEADER)) if any(line[index] for line in table[1:])]
    return [[" ".join(line[index].split()) for index in used] for line in table]


def table_text(rows: Iterable[Row]) -> str:
    """Return rows as aligned text."""
    table = _cells(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)


def _markdown(rows: list[Row]) -> list[str]:
    table = [
        [re.sub(r"([\\`*_|<>\[\]&$~!])", r"\\\1", cell) for cell in line] for line in _cells(rows)
    ]
    lines = [f"| {' | '.join(line)} |" for line in (table[0], ["---"] * len(table[0]), *table[1:])]
    means = [
        f"{peer} {'over ' * capped}{_number(geometric_mean(ratios))}x on {len(ratios)}"
        for peer, (ratios, capped) in ratios_by_peer(rows).items()
        if len(ratios) > 1
    ]
    return [*lines, ""] + ([f"Geometric means: {'; '.join(means)}.", ""] if means else [])


def write_report(rows: list[Row], folder: Path) -> Path:
    """Write the report on `rows`, with plots if matplotlib is there; return its path."""
    machines = sorted({f"{row['hardware']}; {row['versions']}" for row in rows})
    lines = ["# Benchmark report", "", f"Written by `hedge bench` on: {' / '.join(machines)}.", ""]
    lines += ["A multiple under 1 is a case that we lose. Peak memory is the whole process's.", ""]
    by_suite = grouped(rows, "suite")
    for name, (source, draw) in FIGURES.items() if find_spec("matplotlib") else ():
        figure = draw(by_suite.get(source, []) if source else rows)
        if figure.axes[0].has_data():
            figure.savefig(folder / f"{name}.png", dpi=90)
            lines += [f"![{name}]({name}.png)", ""]
    for name, own in by_suite.items():
        about = suite(name).__doc__ if name in suite_names() else ""
        lines += [f"## {name}", "", (about or "").strip(), "", *_markdown(own)]
    (folder / "report.md").write_text("\n".join(lines), "utf-8")
    return folder / "report.md"
