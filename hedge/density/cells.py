"""Many small contingency tables in one array."""

import math
from typing import Any, NamedTuple

import numpy as np

from hedge.classes.features import Codes
from hedge.compiler.budget import Meter
from hedge.compiler.jit import ALL, SLICE, Ints, Words, bit, helper, kernel, popcount

_ROWS_AT_ONCE = 8192  # Their bitsets stay in the cache.


class Cells(NamedTuple):
    """The layout of a table for each row of `members`, the last column's axis changing fastest.

    A column number of d, one past the last, is padding: its only value is 0.
    """

    members: Ints
    arities: Ints
    start: Ints  # Each table's first cell, then the number of cells.

    @classmethod
    def of(cls, members: Ints, arities: Ints, bytes_each: int, meter: Meter) -> "Cells":
        """Return the layout, if the budget has room for `bytes_each` in every cell."""
        padded = np.append(arities, 1)
        sizes = padded.astype(np.float64)[members].prod(axis=1)
        meter.reserve(bytes_each * sizes.sum(), f"count of {sizes.sum():,.0f} value combinations")
        start = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
        return cls(np.ascontiguousarray(members, np.uint16), padded, start)

    def spans(self, tables: Ints) -> Ints:
        """Return the cells of some tables, one after another."""
        sizes = self.start[tables + 1] - self.start[tables]
        shifts = self.start[tables + 1] - sizes.cumsum()
        cells: Ints = shifts.repeat(sizes) + np.arange(sizes.sum())
        return cells

    def split(self, tables: Ints, values: Any) -> dict[tuple[int, ...], Any]:
        """Return the values of `spans(tables)` by each table's columns, with an axis for each."""
        parts, first, arities = {}, 0, self.arities.tolist()
        for row in self.members[tables].tolist():
            columns = tuple(column for column in row if column < len(arities) - 1)
            size = math.prod(shape := [arities[column] for column in columns])
            parts[columns], first = values[first : first + size].reshape(shape), first + size
        return parts

    def add(self, counts: Ints, codes: Codes, sign: int, meter: Meter) -> None:
        """Count rows. If this is interrupted, some first rows are counted in every table."""
        # A cell's bitset counts hundreds of rows in the time that it takes to look up one.
        by_bits = len(codes) * len(self.members) > 8 * len(counts)
        by_bits &= len(counts) < 200 * len(self.members)
        each = len(counts) / 200 if by_bits else 2 * len(self.members)
        step = int(min(max(1, 3 * SLICE // max(each, 1)), _ROWS_AT_ONCE))
        first = np.concatenate([[0], np.cumsum(self.arities)]) if by_bits else self.arities
        for start in range(0, len(codes), step):
            meter.check_time()
            rows = padded(codes[start : start + step])
            if by_bits:
                bits = np.zeros((first[-1] + 1, -(-len(rows) // 64)), np.uint64)
                _add_by_bits(self, rows, first, bits, sign, counts)
            else:
                _add_by_rows(self, rows, sign, counts)


def padded(codes: Codes) -> Codes:
    """Return rows of codes with the padding column."""
    rows = np.zeros((len(codes), codes.shape[1] + 1), np.int16)
    rows[:, :-1] = codes
    return rows


@helper
def cell_of(cells: Cells, table: int, row: Codes) -> int:
    """Return the cell of a table that a padded row falls in; tables have 3 members or more."""
    a, b, c = cells.members[table, 0], cells.members[table, 1], cells.members[table, 2]
    place = (row[a] * cells.arities[b] + row[b]) * cells.arities[c] + row[c]
    for axis in range(3, cells.members.shape[1]):
        column = cells.members[table, axis]
        place = place * cells.arities[column] + row[column]
    return cells.start[table] + place  # type: ignore[no-any-return]


@kernel
def _add_by_rows(cells: Cells, rows: Codes, sign: int, counts: Ints) -> None:
    for table in range(len(cells.members)):
        for row in range(len(rows)):
            counts[np.uint64(cell_of(cells, table, rows[row]))] += sign


@kernel
def _add_by_bits(
    cells: Cells, rows: Codes, first: Ints, bits: Words, sign: int, counts: Ints
) -> None:
    """`bits` gets the rows that have each value, from first[column] on; its last row is spare."""
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            bits[first[column] + rows[row, column], row >> 6] |= bit(row)
    both = bits[-1]
    for table, columns in enumerate(cells.members):
        last, arity = first[columns[-1]], cells.arities[columns[-1]]
        for cell in range(cells.start[table], cells.start[table + 1], arity):
            place = (cell - cells.start[table]) // arity
            for word in range(len(both)):
                both[word] = ALL
            for axis in range(len(columns) - 2, -1, -1):
                place, value = divmod(place, cells.arities[columns[axis]])
                one = bits[first[columns[axis]] + value]
                for word in range(len(both)):
                    both[word] &= one[word]
            for value in range(arity):
                count, one = 0, bits[last + value]
                for word in range(len(both)):
                    count += popcount(both[word] & one[word])
                counts[cell + value] += sign * count
