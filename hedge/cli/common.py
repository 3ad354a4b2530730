"""What the commands share."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from hedge.compiler.budget import Budget, BudgetExceeded
from hedge.tables import find_names


class Report(NamedTuple):
    """A command's result, for `--json` and for people."""

    data: dict[str, Any]
    text: str


def budget_of(args: Namespace) -> Budget:
    """Return the budget that the options ask for."""
    return (
        Budget(seconds=args.seconds) if args.memory is None else Budget(args.memory, args.seconds)
    )


def aligned(rows: list[tuple[str, str]]) -> str:
    """Return labelled lines. Control characters in users' text are shown, not obeyed."""
    width = max(len(label) for label, _ in rows)
    lines = (f"{label:{width}}  {value}" for label, value in rows)
    return "\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda m: ascii(m[0])[1:-1], s) for s in lines)


@contextmanager
def progress_bar(total: int | None, unit: str) -> Iterator[Callable[[int], object] | None]:
    """Yield a function that advances a bar, or None if standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=f" {unit}", leave=False, unit_scale=True) as bar:
        yield bar.update


@contextmanager
def advice_as_options() -> Iterator[None]:
    """Reword a budget error's advice from Python's arguments to the command's options."""
    try:
        yield
    except BudgetExceeded as error:
        advice = re.sub(r"Budget\((\w+)=\)", r"--\1", error.advice).replace(", nothing is lost", "")
        error.advice = re.sub(r"(\w+)=", lambda m: f"--{m[1].replace('_', '-')} ", advice)
        raise


def named_columns(given: list[str], names: list[str]) -> list[str]:
    """Return the columns that an option names; commas separate those that are no name whole."""
    parts = [part for name in given for part in ([name] if name in names else name.split(","))]
    return find_names(parts, names)
