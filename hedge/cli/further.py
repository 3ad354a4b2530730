"""Further files, read in the terms of the one that a learner was made from."""

from collections.abc import Hashable, Iterable
from typing import Any

from hedge.classes import Features
from hedge.classes.cells import canonical
from hedge.tables import Table, find_names, folded_into


def respelled(cells: list[Any], known: Iterable[Hashable], name: str, case: str) -> list[Any]:
    """Return a column with its words spelled as they were when the learner first saw them."""
    values = set(known)
    usual = {value.casefold(): value for value in values if isinstance(value, str)}
    spelling = {}
    for cell in set(cells) if usual and case != "keep" else ():
        word = canonical(cell)
        if isinstance(word, str) and word not in values and (old := usual.get(word.casefold())):
            spelling[cell] = folded_into(old, word, name, case)
    return [spelling.get(cell, cell) for cell in cells]


def as_before(table: Table, features: Features, needed: set[str], case: str) -> tuple[Table, int]:
    """Return the features' columns, and how many cells hold a category that is new.

    Columns that are not `needed` are left empty.
    """
    columns: Table = {name: [None] * len(next(iter(table.values()))) for name in features.names}
    n_new, used = 0, [feature for feature in features if feature.name in needed]
    for feature, name in zip(used, find_names([f.name for f in used], table), strict=True):
        cells = respelled(table[name], feature.values, feature.name, case)
        known = {None, *feature.values}
        new = set() if feature.cuts else {c for c in set(cells) if canonical(c) not in known}
        columns[feature.name], n_new = cells, n_new + sum(cell in new for cell in cells)
    return columns, n_new
