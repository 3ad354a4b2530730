"""A table's column of labels."""

from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple

from hedge.classes.cells import NO_NUMBER, canonical
from hedge.classes.fields import Fields
from hedge.classes.values import to_data
from hedge.tables import find_name

_MOST_LABELS = 30  # Of a column that is taken for labels unasked.


class Labels(NamedTuple):
    """The column of labels, and what they were."""

    target: str
    positive: Hashable
    others: list[Hashable]
    case: str

    @property
    def negative(self) -> Hashable:
        """What a rule predicts where it does not hold."""
        return self.others[0] if len(self.others) == 1 else f"not {self.positive}"

    def data(self) -> dict[str, Any]:
        """Return them for a file."""
        return {name: to_data(value) for name, value in self._asdict().items()}

    @classmethod
    def read(cls, fields: Fields) -> "Labels":
        """Return what `data` wrote."""
        positive, others = fields.value("positive"), fields.values("others")
        fields.check(len({None, positive, *others}) == 2 + len(others), "others", "other labels")
        case = fields.choice("case", ("auto", "fold", "keep"))
        return cls(fields.text("target"), positive, others, case)


def label_cells(cells: list[Any], wanted: str | None) -> list[Hashable]:
    """Return each row's label, or None; a word such as NA is a label only if `wanted`."""
    blank = NO_NUMBER - {"none", "-", str(wanted).lower()}
    value = {cell: None if str(cell).lower() in blank else canonical(cell) for cell in set(cells)}
    return [value[cell] for cell in cells]


def read_labels(
    cells: list[Any], target: str, wanted: str | None
) -> tuple[list[Hashable], Hashable]:
    """Return each row's label, None where it has none, and the positive label.

    Unless one is `wanted`, that is the rarer of two labels, or the commonest of more.
    """
    labels = label_cells(cells, wanted)
    counts = Counter(label for label in labels if label is not None)
    listing = ", ".join(f"{label} ({n:,})" for label, n in counts.most_common(_MOST_LABELS))
    listing += ", ..." * (len(counts) > _MOST_LABELS)
    if len(counts) < 2:
        raise ValueError(
            f"Column {target!r} needs two labels or more, but has {listing or 'none'}."
        )
    if wanted is not None:
        names = {str(label): label for label in counts}
        return labels, names[find_name(str(canonical(wanted)), names, "label")]
    if len(counts) > 2 and (kind := _other_than_labels(counts)):
        raise ValueError(
            f"Column {target!r} looks like {kind}, with {len(counts):,} different values: "
            f"{listing}. Name a column of labels with --target, or one value with --positive."
        )
    sign = -1 if len(counts) == 2 else 1
    return labels, max(counts, key=lambda label: (sign * counts[label], str(label).casefold()))


def _other_than_labels(counts: Counter[Any]) -> str | None:
    """Return what a column seems to be, if not labels. Codes are whole, and close together."""
    numbers = [value for value in counts if isinstance(value, int | float)]
    whole = all(isinstance(number, int) for number in numbers)
    if len(numbers) > 2 and not (whole and max(numbers) - min(numbers) < _MOST_LABELS):
        return "a measurement or an identifier"
    return "an identifier" if len(counts) > min(_MOST_LABELS, counts.total() / 2) else None
