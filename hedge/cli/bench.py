"""`hedge bench`: the built-in suites, or the engines on a table or a class of the user's."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hedge.benchmarks.case import Case, Settings
from hedge.benchmarks.engines import Game, racing
from hedge.benchmarks.report import table_text, write_report
from hedge.benchmarks.rows import grouped
from hedge.benchmarks.sweep import Job, jobs_of, saved_rows, suite_names, sweep
from hedge.classes import Clauses, Features, HypothesisClass, Monomials
from hedge.cli.common import Report, progress_bar
from hedge.cli.families import named_family
from hedge.cli.labels import read_labels
from hedge.compiler.space import whole_number
from hedge.research.streams import random_stream
from hedge.tables import find_name, read_table


def run(args: Namespace) -> Report:
    """Run the cases that the options ask for."""
    jobs = [job for job in _jobs(args) if args.match in job[1].name]
    if not jobs:
        raise ValueError("No case matches; those on real data need --data or HEDGE_DATA.")
    if args.list:
        names = [f"{name}: {case.name}" for name, case in jobs]
        return Report({"cases": names}, "\n".join(names))
    with progress_bar(len(jobs), "cases") as advance:
        rows = sweep(jobs, args.out, args.workers, args.scheduler, lambda _: advance and advance(1))
    parts = [f"{name}\n{table_text(own)}" for name, own in grouped(rows, "suite").items()]
    if args.out:
        parts.append(f"The report is {write_report(saved_rows(args.out), args.out)}.")
    if wrong := [row for row in rows if row["status"] == "disagrees"]:
        raise RuntimeError(f"{wrong[0]['contender']} disagrees with us on {wrong[0]['case']}.")
    return Report({"rows": rows}, "\n\n".join(parts))


def _jobs(args: Namespace) -> list[Job]:
    if args.file:
        game = _table_game(args)
        name = f"{Path(args.file).name}: {args.target}, {args.model}"
        return [("own", Case(name, partial(racing, lambda: game), {"T": len(game[1][1])}))]
    if args.maker:
        make = named_family(args.maker)
        rounds = whole_number("--rounds", args.rounds, 1)
        for d in args.d:  # A class that cannot be played is an error, not a result.
            _random_game(make, whole_number("--d", d, 1), 1)
        games = {d: partial(_random_game, make, d, rounds) for d in args.d}
        return [
            ("own", Case(f"{args.maker}({d})", partial(racing, game), {"d": d, "T": rounds}))
            for d, game in games.items()
        ]
    if args.data and not args.data.is_dir():
        raise ValueError(f"The data folder {args.data} does not exist.")
    names = suite_names() if "all" in args.suites else args.suites or ["explicit"]
    return jobs_of(names, Settings(args.data and args.data.resolve(), args.quick))


def _table_game(args: Namespace) -> Game:
    if not args.target:
        raise ValueError("--file needs --target, the column of labels.")
    table = read_table(args.file, target=args.target)
    target = find_name(args.target, table)
    labels, positive = read_labels(table.pop(target), target, args.positive)
    rows = [row for row, label in enumerate(labels) if label is not None]
    X = {name: [cells[row] for row in rows] for name, cells in table.items()}
    features = Features.infer(X, [find_name(name, X) for name in args.ignore])
    kind = Clauses if args.model == "clauses" else Monomials
    return kind(features), (X, [labels[row] == positive for row in rows])


def _random_game(make: Callable[[int], HypothesisClass], d: int, rounds: int) -> Game:
    cls = make(d)
    return cls, tuple(zip(*random_stream(cls, rounds), strict=True))
