"""Tables from files, as people save them."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from hedge.classes.cells import as_numbers
from hedge.compiler.files import FilePath, plain_suffix, read_text
from hedge.compiler.space import some

Table = dict[str, list[Any]]
_Line = tuple[int, Sequence[str]]

_SEPARATORS = "\t;|,"  # Among equals the comma comes last, since it is also a decimal mark.
_END = "\uffff"
_DIGITS = re.compile(r"[0-9e.+-]*")
_DECIMAL_COMMA = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}([. \xa0\u202f]\d{3})+)(,\d+)?([eE][+-]?\d+)?")
_THOUSANDS_COMMA = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?")


def read_table(
    path: FilePath, *, target: str | None = None, header: bool | None = True, case: str = "auto"
) -> Table:
    """Return a file's columns by name, as text.

    The file is Parquet, or UTF-8 text with commas, semicolons, tabs or bars between cells. Titles
    above the header, empty rows and columns, a column of row numbers with no name, and spaces
    around cells are dropped. Numbers come back with a decimal point and no thousands marks.

    Parameters
    ----------
    target
        A column that the header is known to have.
    header
        Whether there is one; None decides by whether the first row looks like the others.
        Without one, the columns are x1, x2, ...
    case
        Whether values that differ only in letter case are one (``"fold"``) or not (``"keep"``).
        ``"auto"`` folds words, and refuses to guess for codes of one or two letters.
    """
    if case not in ("auto", "fold", "keep"):
        raise ValueError(f"case is {case!r}; pass 'auto', 'fold' or 'keep'.")
    if plain_suffix(path) in (".parquet", ".pq"):
        return {name: _tidy(name, cells, ",", case) for name, cells in _parquet(path).items()}
    text = unicodedata.normalize("NFC", read_text(path))
    try:
        separator = max(_SEPARATORS, key=lambda mark: _evenness(text, mark))
        lines = list(_lines(text, separator))
        if not lines:
            raise ValueError("there are no rows.")
        names, rows = _split_header(lines, target, header)
        table = _named_columns(names, rows)
        return {name: _tidy(name, cells, separator, case) for name, cells in table.items()}
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _parquet(path: FilePath) -> Table:
    try:
        from pyarrow import parquet, string
    except ImportError as error:
        raise ImportError("Parquet needs pyarrow: install the `parquet` extra.") from error
    with open(path, "rb") as file:
        table = parquet.read_table(file)
    if table.num_rows == 0 or len(set(table.column_names)) < table.num_columns:
        raise ValueError(f"{path} needs some rows, and columns whose names differ.")
    return {
        name: table[name].cast(string()).fill_null("").to_pylist()
        for name in table.column_names
        if not name.startswith("__index_level_")  # Row labels that pandas adds.
    }


def find_names(wanted: Iterable[str], names: Iterable[str], what: str = "column") -> list[str]:
    """Return those of `names` that the user means, forgiving letter case and outer spaces."""
    known, alike = dict.fromkeys(names), defaultdict(list)
    for name in known:
        alike[_folded(name)].append(name)
    found = []
    for name in wanted:
        if len(close := [name] if name in known else alike[_folded(name)]) != 1:
            raise ValueError(f"There is no {what} {name!r}; there are {some(list(known), 40)}.")
        found += close
    return found


def find_name(name: str, names: Iterable[str], what: str = "column") -> str:
    """Return the one of `names` that the user means."""
    return find_names([name], names, what)[0]


def same_name(one: str, other: str) -> bool:
    """Return whether two names differ at most in letter case and spaces."""
    return _folded(one) == _folded(other)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split())).casefold()


def _lines(text: str, separator: str, *, strict: bool = True) -> Iterator[_Line]:
    """Yield the rows that are not empty, each with its line number."""
    # After a last line of our own, an open quotation shows as a row that swallows it.
    source = io.StringIO(f"{text}\n\n{_END}", newline="")
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    try:
        line = 1
        for row in reader:
            if row and row[-1].endswith(_END):
                if strict and row != [_END]:
                    raise ValueError(f"line {line} opens a quotation that is not closed.")
            elif "".join(row).strip():
                yield line, tuple(row)  # The garbage collector soon stops visiting tuples.
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise ValueError(f"line {line}: {error}.") from None


def _evenness(text: str, separator: str) -> int:
    """Return how many of the first rows `separator` cuts into the same two or more cells."""
    widths = Counter(
        len(row) for _, row in islice(_lines(text[: 2**22], separator, strict=False), 200)
    )
    return max((count for width, count in widths.items() if width > 1), default=0)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _split_header(
    lines: list[_Line], target: str | None, header: bool | None
) -> tuple[list[str], list[_Line]]:
    """Return the names and the rows under them. A title fills at most half as many cells."""
    top = [row for _, row in lines[:50]]
    usual = Counter(map(_filled, top[::-1])).most_common(1)[0][0]
    full = [index for index, row in enumerate(top) if 2 * _filled(row) > usual]
    named = [i for i in full if target is not None and _folded(target) in map(_folded, top[i])]
    first = (named or full)[0]
    names, rows = [" ".join(cell.split()) for cell in top[first]], lines[first + 1 :]
    if header is None:
        header = _is_header(names, [row for _, row in rows[:1000]])
    if not header:
        return [f"x{i + 1}" for i in range(len(names))], lines[first:]
    return names, [(line, row) for line, row in rows if row != top[first]]


def _is_header(names: list[str], rows: list[Sequence[str]]) -> bool:
    """Return whether most cells of the first row are all different and never come again."""
    named = [name for name in names if name]
    seen = [{cell.strip() for cell in column} for column in zip(*rows, strict=False)]
    fresh = sum(name not in cells for name, cells in zip(names, seen, strict=False))
    return len(set(named)) == len(named) and 2 * fresh >= len(names)


def _named_columns(names: list[str], rows: list[_Line]) -> Table:
    if not rows:
        raise ValueError("there are no rows under the header.")
    width = max(index + 1 for index, name in enumerate(names) if name)
    for line, row in rows:
        if len(row) != len(names) and (len(row) < width or _filled(row[width:])):
            raise ValueError(f"line {line} has {len(row)} cells, but the header has {width}.")
    table: Table = {}
    columns = zip(*(row for _, row in rows), strict=False)
    for index, (name, cells) in enumerate(zip(names, columns, strict=False)):
        if name in table:
            raise ValueError(f"two columns are named {name!r}; names must differ.")
        if name or (_filled(cells) and not _counts_rows(cells)):
            table[name or f"column {index + 1}"] = list(cells)
    return table


def _counts_rows(cells: Sequence[str]) -> bool:
    return all(cell.strip().isdecimal() for cell in cells) and len(set(cells)) == len(cells)


def _tidy(name: str, cells: list[str], separator: str, case: str) -> list[str]:
    """Return a column with one spelling for each value."""
    digits = _DIGITS.fullmatch(text := "".join(cells))
    if digits or (" " not in text and text.isprintable() and not as_numbers(cells)[1]):
        return cells  # Plain numbers, which may all differ.
    counts = Counter(cells)
    spelling = {cell: " ".join(cell.split()).replace("\u2212", "-") for cell in counts}
    words = as_numbers(list(set(spelling.values())))[1]
    if any("," in word for word in words):
        respelled = _without_commas(name, words, set(spelling.values()), separator)
        spelling = {cell: respelled.get(text, text) for cell, text in spelling.items()}
    if case != "keep" and len(set(map(str.casefold, words))) < len(words):
        usual: dict[str, str] = {}
        for cell, _ in counts.most_common():
            text = spelling[cell]
            spelling[cell] = folded_into(usual.setdefault(text.casefold(), text), text, name, case)
    return cells if all(k == v for k, v in spelling.items()) else [spelling[c] for c in cells]


def folded_into(usual: str, word: str, column: str, case: str) -> str:
    """Return the `usual` spelling of a word, unless it is a short code whose case may matter."""
    if case == "auto" and word != usual and len(word) < 3 and word.casefold() not in ("no", "ok"):
        raise ValueError(
            f"column {column!r} has both {usual!r} and {word!r}; say whether letter case "
            "matters with the case option: fold or keep."
        )
    return usual


def _without_commas(name: str, words: list[str], texts: set[str], separator: str) -> dict[str, str]:
    """Return plain spellings, if a column's commas are all decimal marks or all thousands marks."""
    numbers = [*words, *(text for text in texts if re.fullmatch(r"[+-]?\d*\.\d+", text))]
    decimal = all(map(_DECIMAL_COMMA.fullmatch, numbers))
    thousands = all(map(_THOUSANDS_COMMA.fullmatch, numbers))
    if decimal and thousands and separator not in ",;":
        raise ValueError(
            f"column {name!r} has {min(words)!r}, whose comma may mark decimals or thousands; "
            "save it without thousands marks, or with decimal points."
        )
    if thousands and not (decimal and separator == ";"):
        return {text: text.replace(",", "") for text in numbers}
    return {text: re.sub(r"[^\w,+-]", "", text).replace(",", ".") for text in numbers if decimal}
