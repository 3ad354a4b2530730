"""Features: how the cells of a row become small integer codes."""

import math
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from operator import getitem
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedge.classes.cells import as_number, as_numbers, canonical, columns_of
from hedge.classes.inference import MAX_VALUES, USUAL_CUTS, Cuts, cuts_of, values_of
from hedge.compiler.space import MAX_LITERALS, some, whole_number

MISSING = -1
Codes = NDArray[np.int16]


@dataclass(frozen=True)
class Feature:
    """A column: categorical, with a code for each of `values`, or numeric.

    A number's code is how many of `cuts` lie below it. Where the values are `declared`, any
    other is an error; elsewhere it is taken as missing.
    """

    name: str
    values: tuple[Hashable, ...] = ()
    cuts: tuple[float, ...] = ()
    declared: bool = False

    @classmethod
    def infer(cls, name: str, cells: Any, cuts: Cuts | None) -> "Feature":
        """Return a column's feature, which is categorical if `cuts` is None."""
        if cuts is not None and (found := cuts_of(name, cells, cuts)):
            return cls(name, cuts=found)
        return cls(name, values_of(name, cells, stated=cuts is None))

    @property
    def arity(self) -> int:
        """The number of codes."""
        return len(self.cuts) + 1 if self.cuts else len(self.values)


class _Coder(dict[Any, int]):
    """A feature's code for any cell: a dict, since most cells are looked up by the million."""

    def __init__(self, feature: Feature) -> None:
        super().__init__((value, code) for code, value in enumerate(feature.values))
        self.feature = feature

    def __missing__(self, cell: Any) -> int:
        feature = self.feature
        value = cell if type(cell) is float and feature.cuts else canonical(cell)
        if feature.cuts:
            number = value if type(value) is float else as_number(value)
            if number is None:
                raise ValueError(f"Feature {feature.name!r} is numeric, but a cell is {cell!r}.")
            code = MISSING if math.isnan(number) else bisect_left(feature.cuts, number)
        else:
            code = self.get(value, MISSING)
            if code == MISSING and value is not None and feature.declared:
                raise ValueError(
                    f"Feature {feature.name!r} is {cell!r}; its values are {some(feature.values)}, "
                    "or None if missing. For other data, use Features.infer."
                )
        if isinstance(cell, str) and len(self) < 4 * MAX_VALUES:
            self[cell] = code
        return code

    def column(self, cells: Any) -> Any:
        """Return the codes of a column."""
        typed = isinstance(cells, np.ndarray) and cells.dtype != object
        if cuts := self.feature.cuts:
            numbers, words = (
                (cells, []) if typed and cells.dtype.kind in "iuf" else as_numbers(cells)
            )
            if not words:  # Otherwise the way below names one.
                return np.where(np.isnan(numbers), MISSING, np.searchsorted(cuts, numbers))
        if not typed:
            return np.fromiter(map(self.__getitem__, cells), np.int16, len(cells))
        distinct, where = np.unique(cells, return_inverse=True)
        return self.column(distinct.tolist())[where]


class Features(Sequence[Feature]):
    """The features that a class's rules may test.

    A missing value (None, NaN, an empty cell, ``?``, a key left out of a dict) passes no test of
    its feature. Neither does a category that was not there when the features were inferred. A
    feature that was not there is ignored.

    Parameters
    ----------
    header
        The columns of the table that they came from, so that its whole rows can be passed too.
    """

    def __init__(self, features: Iterable[Feature], header: Sequence[str] | None = None) -> None:
        self._features = tuple(features)
        if not self._features:
            raise ValueError("There are no features; a rule needs at least one to test.")
        self.names = [feature.name for feature in self._features]
        self.number = {name: index for index, name in enumerate(self.names)}
        self.header = list(header or self.names)
        place = {name: index for index, name in enumerate(self.header)}
        self._places = [place[name] for name in self.names]
        self._coders = [_Coder(feature) for feature in self._features]
        self._anonymous = all(name == f"x{i + 1}" for i, name in enumerate(self.header))
        self._declared = all(feature.declared for feature in self._features)
        self._arities = np.array([feature.arity for feature in self._features])

    @classmethod
    def of(cls, features: "FeatureSpec") -> "Features":
        """Return features from a number of Boolean ones, or from the arities of coded ones."""
        if isinstance(features, Features):
            return features
        if isinstance(features, Integral):
            count = whole_number("The number of features", features, 1)
            arities: Any = [2] * min(count, MAX_LITERALS)
        elif isinstance(features, list | tuple | np.ndarray) and np.ndim(features) == 1:
            arities = [whole_number("A feature's arity", arity, 1) for arity in features]
        else:
            raise TypeError(
                f"features is a {type(features).__name__}; pass a number of Boolean features, "
                "a list of arities, or Features.infer(table)."
            )
        if sum(arities) > MAX_LITERALS or max(arities, default=0) > MAX_VALUES:
            raise ValueError(
                f"Features may have {MAX_VALUES:,} values each and {MAX_LITERALS:,} in all."
            )
        return cls(Feature(f"x{i + 1}", tuple(range(n)), (), True) for i, n in enumerate(arities))

    @classmethod
    def infer(
        cls,
        table: Any,
        ignore: Iterable[str] | str = (),
        categorical: Iterable[str] | str = (),
        cuts: int | Mapping[str, Cuts] = USUAL_CUTS,
    ) -> "Features":
        """Return a feature for each column of `table`. Labels play no part.

        A column of more than two different numbers is numeric; any other is categorical.

        Parameters
        ----------
        table
            A DataFrame, a dict of columns, a list of dicts, a 2-D array or a list of rows.
            Columns with no name are x1, x2, ...
        ignore
            Columns to leave out, such as the label.
        categorical
            Columns whose numbers are categories.
        cuts
            The most thresholds for a numeric column, taken at evenly spaced quantiles; or a
            dict with such a number, or the thresholds themselves, for some columns.

        Examples
        --------
        >>> Features.infer({"age": [20, 30, 40, 50], "pet": ["cat", "dog", "?", "cat"]}, cuts=1)
        Features(age: cuts 30; pet: cat, dog)
        """
        names, columns = columns_of(table)
        names = names or [f"x{i + 1}" for i in range(len(columns))]
        by_name = {str(k): own for k, own in cuts.items()} if isinstance(cuts, Mapping) else {}
        ignored, forced = _among("ignore", ignore, names), _among("categorical", categorical, names)
        _among("cuts", by_name, names)
        default = USUAL_CUTS if isinstance(cuts, Mapping) else cuts
        features = (
            Feature.infer(name, cells, None if name in forced else by_name.get(name, default))
            for name, cells in zip(names, columns, strict=True)
            if name not in ignored
        )
        return cls((feature for feature in features if feature.arity), names)

    def row(self, x: Any) -> Codes:
        """Return the codes of one row: a sequence of cells, or a dict of them by name."""
        if isinstance(x, np.ndarray) and x.ndim == 1:
            x = x.tolist() if x.dtype.kind not in "mM" else list(x)
        elif hasattr(x, "keys"):
            x = self._by_name(x)
        elif isinstance(x, str) or not hasattr(x, "__len__"):
            raise TypeError(f"A row is {x!r}; pass a sequence of cells, or a dict of them.")
        if len(x) != len(self._coders):
            x = self._select(x)
        try:
            return np.fromiter(map(getitem, self._coders, x), np.int16, len(x))
        except TypeError as error:
            raise TypeError(f"A row's cells must be text, numbers or None ({error}).") from None

    def rows(self, table: Any) -> Codes:
        """Return the codes of a table, row by row."""
        if self._is_coded(table):
            return np.ascontiguousarray(table, np.int16)
        names, columns = columns_of(table)
        if not columns:
            return np.zeros((0, len(self)), np.int16)
        found = dict(zip(names or (), columns, strict=False))
        absent = [name for name in self.names if name not in found]
        if names is None or (self._anonymous and len(absent) == len(self)):
            columns = self._select(columns)
        elif absent and (len(absent) == len(self) or not isinstance(table, list | tuple)):
            raise ValueError(f"The table has no column {some(absent)}; it has {some(names)}.")
        else:
            columns = [found.get(name, [None] * len(columns[0])) for name in self.names]
        codes = [coder.column(cells) for coder, cells in zip(self._coders, columns, strict=True)]
        return np.stack(codes, axis=1, dtype=np.int16)

    def _is_coded(self, table: Any) -> bool:
        if not (self._declared and type(table) is np.ndarray and table.dtype.kind in "biu"):
            return False
        if table.shape[1:] != (len(self),) or table.size == 0:
            return False
        # The bits of all cells together settle the usual case in one pass.
        if 0 <= np.bitwise_or.reduce(table, axis=None) < self._arities.min():
            return True
        return bool(table.min() >= 0 and (table.max(axis=0) < self._arities).all())

    def _by_name(self, x: Any) -> list[Any]:
        cells = [x.get(name) for name in self.names]
        if len(x) and all(cell is None for cell in cells):
            named = {str(key): cell for key, cell in x.items()}
            if not any(name in named for name in self.names):
                if self._anonymous and not isinstance(x, Mapping):
                    return list(named.values())
                raise ValueError(f"A row has {some(list(named))}, none of {some(self.names)}.")
            return [named.get(name) for name in self.names]
        return cells

    def _select(self, cells: Any) -> Any:
        if len(cells) == len(self):
            return cells
        if len(cells) != len(self.header):
            raise ValueError(f"A row has {len(cells)} cells, but there are {len(self)} features.")
        return [cells[place] for place in self._places]

    def __getitem__(self, index: Any) -> Any:
        return self._features[index]

    def __len__(self) -> int:
        return len(self._features)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Features) and self._features == other._features

    def __hash__(self) -> int:
        return hash(self._features)

    def __reduce__(self) -> tuple[Any, ...]:
        return Features, (self._features, self.header)

    def __repr__(self) -> str:
        parts = (
            f"{f.name}: {'cuts ' if f.cuts else ''}{', '.join(map(str, f.cuts or f.values))}"
            for f in self._features
        )
        return f"Features({'; '.join(parts)})"


FeatureSpec = Features | int | Sequence[int]


def _among(option: str, chosen: Iterable[str] | str, names: list[str]) -> set[str]:
    wanted = {chosen} if isinstance(chosen, str) else set(map(str, chosen))
    if unknown := sorted(wanted - set(names)):
        raise ValueError(f"{option} names {some(unknown)}, but the columns are {some(names)}.")
    return wanted
