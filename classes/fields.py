"""Reading a JSON object from a file, each field checked and named in its error."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from hedge.classes.values import from_data
from hedge.compiler.space import some

LARGEST = 1e300
MISTAKES = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What constructors raise on arguments that make no sense."""


class Fields:
    """A JSON object, and where in its file it is."""

    def __init__(self, data: Any, where: str = "") -> None:
        if not isinstance(data, dict):
            raise ValueError(f"{where or 'its content'} must be a JSON object.")
        self.data, self._where = data, where

    def __contains__(self, name: str) -> bool:
        """Return whether a field is there, and not null."""
        return self.data.get(name) is not None

    def check(self, holds: Any, name: str, wanted: str) -> None:
        """Raise, naming a field and what it must be, unless `holds`."""
        if not holds:
            raise ValueError(f"{self._path(name)} must be {wanted}.")

    def _path(self, name: str) -> str:
        return f"{self._where}.{name}".lstrip(".")

    def _typed(self, name: str, kinds: tuple[type, ...], wanted: str) -> Any:
        self.check(type(self.data.get(name)) in kinds, name, wanted)
        return self.data[name]

    def value(self, name: str) -> Any:
        """Return a user's value, or None."""
        return from_data(self.data.get(name))

    def values(self, name: str) -> list[Any]:
        """Return a list of users' values."""
        return list(map(from_data, self._typed(name, (list,), "a list")))

    def flag(self, name: str) -> bool:
        """Return true or false."""
        return bool(self._typed(name, (bool,), "true or false"))

    def text(self, name: str) -> str:
        """Return a string."""
        return str(self._typed(name, (str,), "text"))

    def texts(self, name: str) -> list[str]:
        """Return a list of strings."""
        texts = self.values(name)
        self.check(all(isinstance(text, str) for text in texts), name, "a list of texts")
        return texts

    def choice(self, name: str, choices: Collection[str]) -> str:
        """Return one of `choices`."""
        text = self.text(name)
        if text not in choices:
            self.check(False, name, f"one of {some(list(choices), 20)}, not {text!r:.60}")
        return text

    def whole(self, name: str, least: int = 0, most: int = 2**53) -> int:
        """Return a whole number in a range."""
        wanted = f"a whole number from {least:,} to {most:,}"
        self.check(least <= self._typed(name, (int,), wanted) <= most, name, wanted)
        return int(self.data[name])

    def number(self, name: str, low: float = -LARGEST, high: float = LARGEST) -> float:
        """Return a number in a range."""
        wanted = f"a number from {low:g} to {high:g}"
        self.check(low <= self._typed(name, (int, float), wanted) <= high, name, wanted)
        return float(self.data[name])

    def array(
        self,
        name: str,
        dtype: str,
        shape: tuple[int | None, ...],
        low: float = -LARGEST,
        high: float = LARGEST,
    ) -> Any:
        """Return an array with entries in a range; None in `shape` is any length."""
        wanted = f"an array of {dtype} of shape {shape}".replace("None", "any")
        array = self._typed(name, (np.ndarray,), wanted)
        fits = all(want in (None, got) for want, got in zip(shape, array.shape, strict=False))
        self.check(array.dtype == dtype and array.ndim == len(shape) and fits, name, wanted)
        inside = (
            not math.prod(array.shape) or low <= float(array.min()) <= float(array.max()) <= high
        )
        self.check(inside, name, f"from {low:g} to {high:g}")
        return array

    def part(self, name: str) -> "Fields":
        """Return an object."""
        return Fields(self.data.get(name), self._path(name))

    def parts(self, name: str) -> list["Fields"]:
        """Return a list of objects."""
        items = enumerate(self._typed(name, (list,), "a list"))
        return [Fields(item, f"{self._path(name)}[{index}]") for index, item in items]
