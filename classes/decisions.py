"""Classes of 0/1 vectors under linear losses."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from hedge.classes.base import HypothesisClass, Round, Stream
from hedge.classes.cells import as_number, canonical, columns_of
from hedge.compiler.constraints import MAX_WEIGHT, Constraint, when
from hedge.compiler.jit import Floats, Indices, Ints
from hedge.compiler.ledger import Ledger
from hedge.compiler.space import MAX_LITERALS, Variable, some


class Decision(tuple[int, ...]):
    """A hypothesis of a decision set: a tuple of 0s and 1s in the order of the variables."""

    cls: "DecisionSet"
    origin: Any = None  # The distribution that a learner drew it from.

    def __new__(cls, bits: Sequence[int], owner: "DecisionSet") -> Self:
        decision = super().__new__(cls, bits)
        decision.cls = owner
        return decision

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self), self.cls

    @property
    def vector(self) -> Ints:
        """The 0s and 1s, as an array."""
        return np.array(self, np.int64)

    @property
    def probability(self) -> float:
        """The probability with which a learner drew it."""
        if self.origin is None:
            raise AttributeError("Only a learner's draws carry a probability.")
        return float(self.origin.probability(self.cls.assignment(self)))

    @property
    def chosen(self) -> list[Hashable]:
        """The items that are chosen."""
        return [item for item, bit in zip(self.cls.items, self, strict=True) if bit]

    def __str__(self) -> str:
        return (
            ", ".join(v.name for v, bit in zip(self.cls.variables, self, strict=True) if bit)
            or "nothing"
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"


class DecisionSet(HypothesisClass):
    """Subsets of some items. An instance gives each item a loss, and a subset pays their sum.

    Losses come as a vector in the order of `variables`, or as a dict by item or by name.

    Parameters
    ----------
    items
        In the user's terms.
    names
        For the variables; by default `str` of each item.
    """

    linear = True
    decision: type[Decision] = Decision

    def __init__(self, items: Sequence[Hashable], names: Sequence[str] | None = None) -> None:
        if 2 * len(items) > MAX_LITERALS:
            raise ValueError(
                f"There are {len(items):,} items; at most {MAX_LITERALS // 2:,} are supported."
            )
        self.items = list(items)
        self.variables = [Variable(name, (0, 1)) for name in names or map(str, items)]

    def aliases(self) -> Mapping[Hashable, int]:
        """Return further keys for the variables, besides their items and names."""
        return {}

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        places = dict(self.aliases())
        places.update(self.space.index.items())
        return places | {item: index for index, item in enumerate(self.items)}

    def place(self, key: Hashable) -> int:
        """Return the index of the variable that an item or a name stands for."""
        if key not in self._places:
            raise ValueError(f"There is no item {key!r}; there are {some(list(self.space.index))}.")
        return self._places[key]

    def variable_name(self, key: Any) -> str:
        return self.variables[self.place(key)].name

    def _in_order(self, keys: Sequence[Hashable]) -> list[int]:
        """Return, for each variable, its position among `keys`."""
        positions: dict[int, int] = {}
        for position, key in enumerate(keys):
            if positions.setdefault(self.place(key), position) != position:
                raise ValueError(
                    f"{keys[positions[self.place(key)]]!r} and {key!r} are the same item."
                )
        if absent := [v.name for i, v in enumerate(self.variables) if i not in positions]:
            raise ValueError(f"There is no loss for {some(absent)}; every item needs one.")
        return [positions[index] for index in range(len(self.variables))]

    def _by_position(self, keys: Any) -> bool:
        """Return whether a Series's or a DataFrame's labels are just 0, 1, 2, ... and no items."""
        counting = all(isinstance(key, int) and key == index for index, key in enumerate(keys))
        return counting and not all(key in self._places for key in keys)

    def vector(self, losses: Any) -> Floats:
        """Return one round's losses, checked, in the order of the variables."""
        if hasattr(losses, "keys") and (
            isinstance(losses, Mapping) or not self._by_position(losses.keys())
        ):
            keys = list(losses.keys())
            losses = [losses[keys[position]] for position in self._in_order(keys)]
        return self._checked(losses, 1)

    def matrix(self, table: Any) -> Floats:
        """Return a table of losses, checked, with a row for each round."""
        if hasattr(table, "columns") or isinstance(table, Mapping):
            keys = list(table.keys() if hasattr(table, "keys") else table.columns)
            columns = columns_of(table)[1]
            if isinstance(table, Mapping) or not self._by_position(keys):
                columns = [columns[position] for position in self._in_order(keys)]
            table = np.stack([_numbers(column) for column in columns], axis=1)
        elif not isinstance(table, np.ndarray):
            table = np.array([self.vector(row) for row in table]).reshape(-1, len(self.items))
        return self._checked(table, 2)

    def _checked(self, losses: Any, n_axes: int) -> Floats:
        array = _numbers(losses)
        if array.ndim != n_axes or array.shape[-1] != len(self.items):
            wanted = f"({len(self.items)},)" if n_axes == 1 else f"(rounds, {len(self.items)})"
            raise ValueError(
                f"The losses have shape {array.shape}; pass one for each item, {wanted}."
            )
        if array.size and not -MAX_WEIGHT <= array.min() <= array.max() <= MAX_WEIGHT:
            where = tuple(np.argwhere(~(np.abs(array) <= MAX_WEIGHT))[0])
            when = f" in round {where[0] + 1}" if n_axes == 2 else ""
            raise ValueError(
                f"The loss of {self.variables[where[-1]].name!r}{when} is {array[where]}; "
                f"losses must be finite numbers, at most {MAX_WEIGHT} in size."
            )
        return array

    def spread(self, losses: Floats) -> Any:
        """Return at least the range of the decisions' losses, for a vector or each row."""
        return np.abs(losses).sum(axis=-1)

    def constraints(self, losses: Any) -> list[Constraint]:
        pairs = zip(self.variables, self.vector(losses).tolist(), strict=True)
        return [when({variable.name: 1}, weight=loss) for variable, loss in pairs]

    def round(self, instance: Sequence[Any], weight: float) -> Round:
        if len(instance) != 1:
            raise TypeError(f"A round is one vector of losses, but {len(instance)} values came.")
        losses = weight * self.vector(instance[0])
        return Round([], 0.0, float(self.spread(losses)), losses)

    def stream(self, losses: Any) -> Stream:
        matrix, ledger = self.matrix(losses), Ledger.of([], self.space.n_words)
        stops = np.zeros(len(matrix) + 1, np.int64)
        return Stream(ledger, stops, np.zeros(len(matrix)), self.spread(matrix), matrix)

    def loss(self, hypothesis: Any, losses: Any) -> float:
        return float(self.vector(losses) @ np.array(self.encode(hypothesis)))

    def random_instance(self, rng: np.random.Generator) -> tuple[Any, ...]:
        return (rng.uniform(-0.5, 1, len(self.items)),)

    def decode(self, values: Sequence[Any]) -> Any:
        return self.decision(values, self)

    def hypothesis(self, assignment: Indices) -> Any:
        return self.decode(assignment.tolist())

    def marginals(self, chances: Floats) -> Floats:
        return chances[1::2].copy()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.items)} variables)"


def spread_of_size(losses: Floats, size: int) -> Any:
    """Return the range of the losses of the sets of `size` items, for a vector or each row."""
    ordered = np.sort(losses, axis=-1)
    return np.abs((ordered[..., ::-1] - ordered)[..., :size].sum(axis=-1))


def _numbers(cells: Any) -> Floats:
    if isinstance(cells, set | frozenset):
        raise ValueError("The losses are a set, which has no order; pass a list or a dict.")
    if isinstance(cells, np.ma.MaskedArray):
        cells = np.ma.filled(cells.astype(np.float64), np.nan)
    try:
        return np.asarray(cells, np.float64, order="C")
    except (TypeError, ValueError):
        if isinstance(cells, str) or not hasattr(cells, "__iter__"):
            raise ValueError(f"The losses are {cells!r}; pass numbers.") from None
    numbers = [as_number(canonical(cell)) for cell in cells]
    if None in numbers:
        raise ValueError(f"A loss is {list(cells)[numbers.index(None)]!r}, which is not a number.")
    return np.array(numbers, np.float64)
