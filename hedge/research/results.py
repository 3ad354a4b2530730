"""Tidy tables of results."""

import csv
import html
from collections.abc import Sequence
from typing import Any

from hedge.compiler.files import FilePath

Row = dict[str, Any]


class Table(Sequence[Row]):
    """A dict for each observation, all with the same keys: `pandas.DataFrame(table.rows)`."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = list(rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        """Return a row by its number, or a column by its name."""
        return [row[index] for row in self.rows] if isinstance(index, str) else self.rows[index]

    def cells(self) -> list[list[str]]:
        """Return the header and the rows as text."""
        return [list(self.rows[0]), *([_text(v) for v in row.values()] for row in self.rows)]

    def to_csv(self, path: FilePath) -> None:
        """Write the table to a file."""
        with open(path, "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(self.rows[0]))
            writer.writeheader()
            writer.writerows(self.rows)

    def __repr__(self) -> str:
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)) for line in cells)

    def _repr_html_(self) -> str:
        lines = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in line)
            for tag, line in zip(["th"] + ["td"] * len(self), self.cells(), strict=True)
        )
        return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "-" if value is None else f"{value:,}" if type(value) is int else str(value)
