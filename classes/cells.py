"""Users' tables and cells, in one form."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from hedge.compiler.jit import Flags, Floats
from hedge.compiler.space import some

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE | re.ASCII)
_WHOLE = re.compile(r"[+-]?\d{1,99}")
_PADDED = re.compile(r"0\d+")
NO_NUMBER = frozenset({"na", "n/a", "#n/a", "nan", "+nan", "-nan", "null", "none", "-"})
"""Words that mean "missing" among numbers; among other words they are values."""
_GAPS: Any = dict.fromkeys(["", "?", *NO_NUMBER, *map(str.upper, NO_NUMBER)], "nan")


def canonical(cell: Any) -> Hashable:
    """Return the value in a cell, or None if it is missing.

    >>> [canonical(cell) for cell in (" red ", "2.0", "007", "?", "", float("nan"))]
    ['red', 2, '007', None, None, None]
    """
    if isinstance(cell, np.generic):
        cell = _in_microseconds(cell).item()
    if isinstance(cell, str):
        text = cell.strip()
        if not _NUMBER.fullmatch(text) or _PADDED.fullmatch(text):
            return None if text in ("", "?") else text
        cell = int(text) if _WHOLE.fullmatch(text) else float(text)
    if isinstance(cell, float):
        whole = cell.is_integer() and abs(cell) < 2**53
        return None if math.isnan(cell) else int(cell) if whole else cell
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if not isinstance(cell, Hashable):
        raise TypeError(f"A cell holds {cell!r}; cells must be text, numbers or None.")
    return cell


def _in_microseconds(values: Any) -> Any:
    """Return numpy's times so that they turn into Python's, where nanoseconds turn into ints."""
    kind = values.dtype.str
    return values.astype(kind.replace("[ns]", "[us]")) if "[ns]" in kind else values


def as_number(value: Any) -> float | None:
    """Return a canonical value as a number: NaN if it means "missing", None if it is no number."""
    if isinstance(value, Real) or hasattr(value, "as_integer_ratio"):
        return float(value)
    if value is None or (isinstance(value, str) and value.lower() in NO_NUMBER):
        return math.nan
    return float(value) if isinstance(value, str) and _PADDED.fullmatch(value) else None


def as_numbers(cells: Sequence[Any]) -> tuple[Floats, list[Any]]:
    """Return a column as numbers, with NaN for the other cells; and those that are not missing.

    >>> as_numbers(["1.5", "NA", "tall", None])
    (array([1.5, nan, nan, nan]), ['tall'])
    """
    with suppress(TypeError, ValueError):  # The usual column of text takes the short way.
        text = "".join(cells)
        if text.isascii() and "_" not in text:  # Then `float` reads just what `canonical` does.
            return np.fromiter(map(float, map(_GAPS.get, cells, cells)), np.float64), []
    number = {cell: as_number(canonical(cell)) for cell in set(cells)}
    words = [cell for cell in cells if number[cell] is None]
    return np.array([number[cell] for cell in cells], np.float64), words


def unmasked(values: Any) -> Any:
    """Return a masked array as a plain one with None in its gaps, which numpy would ignore."""
    if type(values) is np.ndarray or not isinstance(values, np.ndarray):
        return values
    return np.array(values.tolist(), object) if np.ma.is_masked(values) else np.asarray(values)


def _column(cells: Any) -> Any:
    cells = unmasked(cells.to_numpy() if hasattr(cells, "to_numpy") else cells)
    return _in_microseconds(cells) if isinstance(cells, np.ndarray) else cells


def is_row(data: Any) -> bool:
    """Return whether `data` is one row, and not a table."""
    if hasattr(data, "ndim"):
        return bool(data.ndim <= 1)
    if not hasattr(data, "__len__") or hasattr(data, "columns"):
        return False
    first = islice(data.values() if isinstance(data, Mapping) else data, 1)
    return any(isinstance(cell, str) or not hasattr(cell, "__len__") for cell in first)


def columns_of(table: Any) -> tuple[list[str] | None, list[Any]]:
    """Return a table's column names, if it has any, and its columns.

    A table is a DataFrame, a dict of columns, a list of dicts, a 2-D array or a list of rows.
    """
    if isinstance(table, str | bytes) or not hasattr(table, "__iter__"):
        raise TypeError(f"{table!r} is not a table; hedge.read_table reads one from a file.")
    if hasattr(table, "columns") or isinstance(table, Mapping):
        keys = list(table if isinstance(table, Mapping) else table.columns)
        names = list(map(str, keys))
        if len(set(names)) < len(names):
            raise ValueError(f"The columns {some(names)} repeat a name; names must differ.")
        columns = [table[key] for key in keys]
        if any(isinstance(c, str) or not hasattr(c, "__len__") for c in columns):
            raise ValueError("The table is one row; pass a list of rows, or a dict of columns.")
        if len(set(map(len, columns))) > 1:
            raise ValueError(f"The columns have lengths {some(list(map(len, columns)))}, not one.")
        return names, list(map(_column, columns))
    if isinstance(table, np.ndarray) and table.ndim == 2:
        return None, list(_column(table).T)
    rows = list(table)
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        return list(map(str, keys)), [[row.get(key) for row in rows] for key in keys]
    for index, row in enumerate(rows):
        if isinstance(row, str | Mapping) or not hasattr(row, "__len__"):
            raise ValueError(f"Row {index} is {row!r}; a table's rows are sequences of cells.")
        if len(row) != len(rows[0]):
            raise ValueError(f"Row {index} has {len(row)} cells, but row 0 has {len(rows[0])}.")
    return None, list(zip(*rows, strict=True))


_LABELS = {0: False, 1: True}


def as_label(label: Any) -> bool:
    """Return a label as a bool."""
    if type(label) is np.bool_:  # It is slow to compare.
        return bool(label)
    try:
        return _LABELS[label]
    except (KeyError, TypeError):
        raise ValueError(
            f"A label is {label!r}; labels are 0 or 1, or bools. Pass y == the positive label."
        ) from None


def as_labels(labels: Any) -> Flags:
    """Return a sequence of labels as bools."""
    array = np.asarray(unmasked(labels))
    if array.ndim != 1:
        raise ValueError(f"The labels have shape {array.shape}; pass one label a row.")
    if array.dtype == np.bool_:
        return array.copy()
    for label in set(array.tolist()) if array.dtype == object else np.unique(array).tolist():
        as_label(label)
    return array.astype(np.bool_)
