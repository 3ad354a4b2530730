"""The lines and numbers of a file, with errors that say where they are."""

import io
import re
from collections.abc import Iterator

from hedge.compiler.budget import Meter
from hedge.compiler.space import MAX_LITERALS

MAX_VARIABLES = MAX_LITERALS // 2
MAX_NUMBERS = 50_000_000
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")


class Lines:
    """The words of each line that has any. `number` is that of the line last read."""

    def __init__(self, text: str, name: str, meter: Meter | None = None) -> None:
        self.text, self.name, self._meter = text, name, meter
        self.number = self._n_numbers = 0

    def __iter__(self) -> Iterator[list[str]]:
        for number, line in enumerate(io.StringIO(self.text, newline=None), 1):
            if number % 4096 == 0 and self._meter:
                self._meter.check_time()
            if words := line.split():
                self.number = number
                yield words

    @property
    def ends_in_mid_line(self) -> bool:
        """Whether the last line lacks its line break, as when a file is cut short."""
        return not self.text.rstrip(" \t").endswith(("\n", "\r"))

    def error(self, message: str, number: int | None = None) -> ValueError:
        """Return the error for a fault on this line, or on line `number`."""
        return ValueError(f"{self.name}, line {number or self.number or 1}: {message}")

    def integers(self, words: list[str]) -> list[int]:
        """Return the words as numbers."""
        self._n_numbers += len(words)
        if self._n_numbers > MAX_NUMBERS:
            raise self.error(f"the file has over {MAX_NUMBERS:,} numbers, which is the limit.")
        if not all(map(_INTEGER.fullmatch, words)):
            word = next(word for word in words if not _INTEGER.fullmatch(word))
            raise self.error(f"{word[:30]!r} is not a whole number of at most 18 digits.")
        return list(map(int, words))

    def check_variables(self, n_variables: int) -> None:
        """Raise unless a file may have this many variables."""
        if not 0 < n_variables <= MAX_VARIABLES:
            raise self.error(
                f"there are {n_variables:,} variables; 1 to {MAX_VARIABLES:,} are supported."
            )

    def check_literals(self, literals: list[int], n_variables: int) -> None:
        """Raise if a literal is beyond the last variable."""
        if (highest := max(map(abs, literals), default=0)) > n_variables:
            raise self.error(f"there is no variable {highest}; the last is {n_variables}.")

    def check_total(self, what: str, found: int, declared: int) -> None:
        """Raise if the file has less than its header promises. More is harmless."""
        if found < declared:
            raise self.error(
                f"the file ends after {found:,} {what}, but its header says {declared:,}. "
                "It looks cut short; if it is whole, correct the header."
            )
