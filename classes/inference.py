"""What a column holds: categories, or numbers and the places at which to cut them."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedge.classes.cells import as_numbers, canonical
from hedge.compiler.space import some, whole_number

MAX_VALUES = 1000
USUAL_CUTS = 7
Cuts = int | Sequence[float]
"""The most thresholds for a numeric column, or the thresholds themselves."""


def checked_cuts(name: str, cuts: Any) -> int | tuple[float, ...]:
    """Return a whole number, or rising thresholds."""
    if not np.ndim(cuts):
        return whole_number("cuts", cuts, 1)
    given = np.unique(np.asarray(cuts, np.float64))
    if not (len(given) and np.isfinite(given).all()):
        raise ValueError(f"The cuts of {name!r} are {cuts!r}; pass one or more finite numbers.")
    return _plain(given)


def cuts_of(name: str, cells: Any, cuts: Cuts) -> tuple[float, ...]:
    """Return a column's thresholds; there are none if it is categorical."""
    wanted = checked_cuts(name, cuts)
    if isinstance(wanted, tuple):
        return wanted
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf":
        return _quantiles(cells, wanted)
    numbers, words = as_numbers(cells.tolist() if isinstance(cells, np.ndarray) else cells)
    if not words:
        return _quantiles(numbers, wanted)
    numbers = numbers[~np.isnan(numbers)]
    if 10 * len(words) <= len(numbers) and len(np.unique(numbers)) > 2:
        raise ValueError(
            f"Column {name!r} holds numbers but also {some(sorted(set(map(str, words))))}; "
            "correct those cells, or name the column as categorical."
        )
    return ()


def values_of(name: str, cells: Any, *, stated: bool) -> tuple[Hashable, ...]:
    """Return a column's categories. Unless it is `stated` to have such, some must repeat."""
    distinct = set(cells.tolist() if isinstance(cells, np.ndarray) else cells)
    values = set(map(canonical, distinct)) - {None}
    if len(values) > MAX_VALUES or (not stated and len(values) == len(cells) > 30):
        raise ValueError(
            f"Column {name!r} has {len(values):,} different values in {len(cells):,} rows, "
            "like an identifier; name it as one to ignore."
        )
    return tuple(sorted(values, key=sort_key))


def sort_key(value: Any) -> tuple[bool, float, str]:
    """Order any values: numbers first, then the others by their text."""
    is_number = isinstance(value, Real)
    return not is_number, value if is_number else 0, str(value).casefold() + str(value)


def _quantiles(numbers: NDArray[Any], most: int) -> tuple[float, ...]:
    """Return up to `most` cuts, at values of the column; none if it has two values or fewer."""
    numbers = numbers[~np.isnan(numbers)]
    distinct = np.unique(numbers)
    if len(distinct) <= 2:
        return ()
    found = distinct[:-1]
    if len(distinct) > most + 1:
        quantiles = np.quantile(numbers, np.arange(1, most + 1) / (most + 1), method="lower")
        found = np.unique(np.minimum(quantiles, distinct[-2]))
    following = distinct[np.searchsorted(distinct, found, side="right")]
    return _plain(np.array(list(map(_readable, found.tolist(), following.tolist()))))


def _readable(cut: float, following: float) -> float:
    """Return a number of few digits that splits the column as `cut` does."""
    nearby = (
        float(f"{x:.{digits}g}") for digits in range(6, 17) for x in (cut, (cut + following) / 2)
    )
    return next((number for number in nearby if cut <= number < following), cut) if cut % 1 else cut


def _plain(cuts: NDArray[Any]) -> tuple[Any, ...]:
    return tuple(canonical(float(cut)) for cut in cuts)
