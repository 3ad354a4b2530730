"""Rows of numbers, by position or by name."""

import struct
from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Any

import numpy as np

from hedge.checks import numbers
from hedge.classes.cells import columns_of
from hedge.compiler.jit import Floats
from hedge.compiler.space import some


class Layout:
    """How many numbers a row has, and their names; either is None until a row has settled it."""

    def __init__(self, width: int | None, names: list[Hashable] | None = None) -> None:
        self.width, self.names = width, names
        self._pack: Callable[..., None] = struct.Struct(f"{width or 1}d").pack_into
        self._in_order = itemgetter(*names) if names else None

    def quick(self, x: Any) -> Floats | None:
        """Return `x` as an array if it is plainly one row of the right length."""
        try:
            if type(x) is np.ndarray:
                return np.asarray(x, np.float64, "C") if x.shape == (self.width,) else None
            if type(x) is dict and self._in_order and len(x) == self.width:
                x = self._in_order(x) if len(x) > 1 else [self._in_order(x)]
            elif type(x) not in (list, tuple):
                return None
            row = np.empty(self.width or 0)
            self._pack(row, 0, *x)  # Several times quicker than numpy's own conversion.
        except (KeyError, TypeError, ValueError, struct.error):
            return None
        return row

    def table(self, X: Any) -> tuple[Floats, "Layout"]:
        """Return checked rows with their columns in order, and the layout that they settle."""
        width, names = self.width, self.names
        if isinstance(X, list | tuple) and X and hasattr(X[0], "keys"):
            keys = dict.fromkeys(key for row in X for key in dict(row))
            X = {key: [row.get(key) for row in X] for key in keys}
        if hasattr(X, "columns") or hasattr(X, "keys"):
            keys = dict(zip(getattr(X, "columns", X), columns_of(X)[1], strict=True))
            names = names or list(keys)
            if set(names) != set(keys):
                raise ValueError(f"The features are {some(list(keys))}, not {some(names)}.")
            X = numbers("X", [keys[name] for name in names]).T
        rows = numbers("X", X)
        rows = rows.reshape(0, width) if width and rows.shape == (0,) else rows
        if rows.ndim != 2 or not 0 < rows.shape[1] == (width or rows.shape[1]):
            wanted = width or "one or more"
            raise ValueError(f"The rows have shape {rows.shape}; pass rows of {wanted} numbers.")
        return rows, Layout(rows.shape[1], names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Layout, (self.width, self.names)
