"""`compare`: the harness, for one class and one stream of your own."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

from hedge.benchmarks.case import Case
from hedge.benchmarks.engines import racing
from hedge.benchmarks.figures import times_figure
from hedge.benchmarks.report import table_text
from hedge.benchmarks.rows import Row
from hedge.benchmarks.runner import run_case
from hedge.checks import positive
from hedge.classes import HypothesisClass
from hedge.compiler.solver import ENGINES


class Comparison(NamedTuple):
    """A row for each engine, ready for `pandas.DataFrame`; and a figure, if matplotlib is there."""

    table: list[Row]
    plot: Any

    def __str__(self) -> str:
        return table_text(self.table)


def compare(
    cls: HypothesisClass, stream: Any, engines: Sequence[str] | None = None, seconds: float = 60
) -> Comparison:
    """Play one stream on several engines, check that they agree, and time them.

    Parameters
    ----------
    stream
        The arguments of `play`, as a tuple: `(X, y)` for rules. Anything else is its only one.
    engines
        Ratios are to the first. By default, those that are meant for the class.
    seconds
        The cap on one engine's run.
    """
    if not isinstance(cls, HypothesisClass):
        raise TypeError(f"cls is {cls!r}; pass a hypothesis class, such as Monomials(4).")
    stream = stream if isinstance(stream, tuple) else (stream,)
    engines = [engines] if isinstance(engines, str) else engines
    seconds = positive("seconds", seconds)
    if not len(cls.stream(*stream).ranges):
        raise ValueError("The stream has no rounds.")
    if unknown := sorted(set(engines or ()) - {"auto", *ENGINES}):
        raise ValueError(f"There is no engine {unknown[0]!r}; there are {['auto', *ENGINES]}.")
    case = Case(type(cls).__name__, partial(racing, lambda: (cls, stream), engines), {}, seconds)
    rows = [row | row.get("facts", {}) for row in run_case(case)]
    return Comparison(rows, times_figure(rows) if find_spec("matplotlib") else None)
