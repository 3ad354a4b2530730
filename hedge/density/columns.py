"""The columns of a density: their values, as codes."""

from typing import Any

import numpy as np

from hedge.classes.cells import columns_of, is_row
from hedge.classes.features import MISSING, Codes, Feature, Features


class Columns:
    """Features in which every cell has a code.

    An inferred feature keeps one more code, its last, for values that are missing or were not seen.
    """

    def __init__(self, features: Features) -> None:
        self.features, self.names = features, features.names
        self._spare = np.array([MISSING if f.declared else f.arity for f in features], np.int16)
        self.arities = np.array([f.arity + (not f.declared) for f in features])

    def __len__(self) -> int:
        return len(self.names)

    def codes(self, table: Any) -> Codes:
        """Return the codes of a table, or of one row as a table."""
        codes = self.features.row(table)[None] if is_row(table) else self.features.rows(table)
        if codes.size and codes.min() == MISSING:
            codes = np.where(codes == MISSING, self._spare, codes)
            for row, column in np.argwhere(codes == MISSING)[:1].tolist():
                raise ValueError(
                    f"Row {row} has no value for {self.names[column]!r}. To model missing values, "
                    "pass features=Features.infer(table)."
                )
        return codes

    def values(self, codes: Codes) -> Any:
        """Return rows that have these codes."""
        if (self._spare == MISSING).all():
            return codes.astype(np.int64)
        cells = [np.array(_cells(feature), object) for feature in self.features]
        return np.stack([cells[i][column] for i, column in enumerate(codes.T)], axis=1)

    def labels(self, column: int) -> list[Any]:
        """Return what each code of a column stands for."""
        feature = self.features[column]
        ranges = [
            *(f"<= {cut}" for cut in feature.cuts),
            *(f"> {cut}" for cut in feature.cuts[-1:]),
        ]
        return [*(ranges or feature.values), "?"][: self.arities[column]]


def _cells(feature: Feature) -> list[Any]:
    """Return a cell for each code: a range of numbers has its upper end, or just over its lower."""
    above = [float(np.nextafter(cut, np.inf)) for cut in feature.cuts[-1:]]
    return [*feature.values, *feature.cuts, *above, None]


def n_cells(table: Any) -> int:
    """Return the number of cells in each row of a table."""
    return len(columns_of(table)[1])
