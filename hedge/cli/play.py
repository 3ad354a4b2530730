"""`hedge play`: Hedge over a decision set, on a table of losses."""

import math
from argparse import Namespace
from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hedge.classes import DecisionSet, Experts, Paths, Solutions, SpanningTrees
from hedge.classes.cells import as_numbers
from hedge.cli.common import (
    Report,
    advice_as_options,
    aligned,
    budget_of,
    named_columns,
    progress_bar,
)
from hedge.compiler.files import plain_suffix
from hedge.compiler.jit import Floats
from hedge.compiler.space import some, whole_number
from hedge.graph_files import GRAPH_SUFFIXES, read_graph
from hedge.learner import Hedge
from hedge.plots import check_plot_file, plot_regret, save_picture
from hedge.tables import Table, find_name, read_table

_SEEN = {"full": "every loss", "semi": "the chosen items' losses", "bandit": "only its total loss"}


def run(args: Namespace) -> Report:
    """Play the table's rows and report the best decision in hindsight."""
    if args.plot:
        check_plot_file(args.plot)
    table = read_table(args.losses, case="keep")
    ignored = named_columns(args.ignore, list(table))
    table = {name: cells for name, cells in table.items() if name not in ignored}
    with advice_as_options():
        cls, keys = _decision_set(args, list(table))
        losses, n_filled = _losses(cls, table, keys, args)
        seed, budget = whole_number("--seed", args.seed), budget_of(args)
        learner = Hedge(cls, args.rate, seed, budget=budget, discount=args.discount)
        with progress_bar(len(losses), "rounds") as advance:
            trace = learner.play(losses, feedback=args.feedback, progress=advance)
        (best, best_loss), (favourite, chance) = trace.best, learner.top(1)[0]
    data = {
        "rounds": len(losses),
        "log2_hypotheses": math.log2(cls.count()),
        "feedback": args.feedback,
        "filled": n_filled,
        "loss": float(trace.losses.sum()),
        "best": str(best),
        "best_loss": best_loss,
        "regret": trace.regret,
        "bound": trace.bound,
        "favourite": str(favourite),
        "favourite_probability": chance,
    }
    if args.plot:
        traces = {f"Hedge, seeing {_SEEN[args.feedback]}": trace}
        save_picture(partial(plot_regret, traces), args.plot, Path(args.losses).name)
    return Report(data, _text(data, cls.count()))


def _decision_set(args: Namespace, columns: list[str]) -> tuple[DecisionSet, list[Hashable]]:
    """Return the class, and the key of the item that each column stands for."""
    routes = any(option is not None for option in (args.source, args.target, args.max_hops))
    is_graph = plain_suffix(args.model) in GRAPH_SUFFIXES if args.model else routes or args.trees
    keys = list[Hashable](columns)
    if not is_graph:
        if routes or args.trees:
            raise ValueError(
                f"{args.model} is no .graphml or .gml file, so it has no routes or trees."
            )
        return Solutions.from_file(args.model) if args.model else Experts(columns), keys
    if routes if args.trees else None in (args.source, args.target):
        raise ValueError("For a graph, pass either --source and --target, or --trees.")
    if args.model:
        graph = read_graph(args.model, args.node_names)
    else:
        import networkx as nx

        keys = list(map(_ends, columns))
        graph = (nx.Graph if args.trees else nx.DiGraph)(sorted(map(_ends, columns)))
    if args.trees:
        return SpanningTrees(graph), keys
    source, target = (find_name(node, graph, "node") for node in (args.source, args.target))
    return Paths(graph, source, target, args.max_hops), keys


def _ends(column: str) -> tuple[str, ...]:
    ends = tuple(end.strip() for end in column.split("->" if "->" in column else "-"))
    if len(ends) != 2 or not all(ends):
        raise ValueError(
            f"Column {column!r} does not name an edge as u-v or u->v; leave it out with --ignore."
        )
    return ends


def _losses(
    cls: DecisionSet, table: Table, keys: list[Hashable], args: Namespace
) -> tuple[Floats, int]:
    """Return a row for each round in the order of the variables, and how many cells were filled."""
    columns: dict[int, str] = {}
    for name, key in zip(table, keys, strict=True):
        try:
            place = cls.place(key)
        except ValueError as error:
            raise ValueError(f"{error} If that column is no loss, pass --ignore.") from None
        if columns.setdefault(place, name) != name:
            raise ValueError(f"The columns {columns[place]!r} and {name!r} are the same item.")
    absent = [variable.name for place, variable in enumerate(cls.variables) if place not in columns]
    if absent and not (columns and isinstance(args.fill, float)):
        raise ValueError(f"There is no column for {some(absent)}; add them, or pass --fill NUMBER.")
    losses = np.full((len(next(iter(table.values()))), len(cls.variables)), np.nan)
    for place, name in columns.items():
        losses[:, place] = _column(name, table[name], args.missing_value)
    _refuse_totals(losses)
    n_missing = int(np.isnan(losses).sum())
    for place in np.flatnonzero(np.isnan(losses).any(axis=0)).tolist():
        losses[:, place] = _filled(columns.get(place, ""), losses[:, place], args.fill)
    return losses, n_missing


def _refuse_totals(losses: Floats) -> None:
    """Raise if the last row looks like a spreadsheet's totals, which would count all twice."""
    if len(losses) < 4:
        return
    rounds, last = np.nan_to_num(losses[:-1]), np.nan_to_num(losses[-1])
    if np.allclose(rounds.sum(axis=0), last, 1e-4, 0) and (abs(last) > abs(rounds).max(0)).any():
        raise ValueError("The last row is the sum of the others; delete that row of totals.")


def _column(name: str, cells: list[str], missing_value: float | None) -> Floats:
    """Return a column's numbers, with NaN for those that are missing."""
    values, words = as_numbers(cells)
    if words:
        raise ValueError(
            f"Column {name!r} has {words[0]!r} in round {cells.index(words[0]) + 1}, which is not "
            "a number; if the column is no loss, pass --ignore."
        )
    return np.where(values == missing_value, np.nan, values)


def _filled(name: str, values: Floats, fill: str | float | None) -> Floats:
    missing = np.isnan(values)
    if isinstance(fill, float):
        return np.where(missing, fill, values)
    if fill is None:
        raise ValueError(
            f"Column {name!r} has no loss in round {missing.argmax() + 1}; say what it becomes "
            "with --fill previous, --fill worst or --fill NUMBER."
        )
    if missing.all():
        raise ValueError(f"Column {name!r} has no loss at all; pass --fill NUMBER.")
    if fill == "worst":
        return np.where(missing, np.nanmax(values), values)
    first_known = missing.argmin()  # It also serves for the rounds before it.
    return values[np.maximum.accumulate(np.where(missing, first_known, np.arange(len(values))))]


def _text(data: dict[str, Any], count: int) -> str:
    def paid(total: float) -> str:
        return f"loss {total:,.6g} ({total / data['rounds']:,.4g} a round)"

    size = f"{count:,}" if count < 10**12 else f"2^{data['log2_hypotheses']:.1f}"
    rounds = f"{data['rounds']:,} rounds over {size} decisions, seeing {_SEEN[data['feedback']]}"
    filled = [("Filled in", f"{data['filled']:,} missing losses")] if data["filled"] else []
    chance = f"with probability {data['favourite_probability']:.3g}"
    return aligned(
        [
            ("Played", rounds),
            *filled,
            ("Best in hindsight", data["best"]),
            ("  on these rounds", paid(data["best_loss"])),
            ("Hedge, online", paid(data["loss"])),
            ("Regret", f"{data['regret']:,.6g}; in expectation at most {data['bound']:,.6g}"),
            ("Likeliest next", f"{data['favourite']}, {chance}"),
        ]
    )
