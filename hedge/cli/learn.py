"""`hedge learn`: Hedge over rules, on a table."""

import json
import math
from argparse import Namespace
from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hedge.classes import Features
from hedge.classes.cells import canonical
from hedge.classes.rules import RuleClass
from hedge.cli import compare, learn_report
from hedge.cli.common import (
    Report,
    advice_as_options,
    budget_of,
    named_columns,
)
from hedge.cli.further import as_before, respelled
from hedge.cli.labels import Labels, label_cells, read_labels
from hedge.cli.options.rules import SETTLED
from hedge.cli.rule_classes import play_affordable, rule_classes
from hedge.cli.runs import Run, load_run, whole_trace
from hedge.compiler.budget import Budget
from hedge.compiler.jit import Flags
from hedge.compiler.space import some, whole_number
from hedge.learner import Hedge
from hedge.plots import check_plot_file, plot_posteriors, plot_regret, plot_size, save_picture
from hedge.saving.container import check_folder, write_atomically
from hedge.tables import Table, find_name, read_table, same_name

_PLOT_DRAWS = 1000


def run(args: Namespace) -> Report:
    """Play the file's rows and report the best rule in hindsight."""
    _check_options(args)
    budget = budget_of(args)
    search_budget = Budget(budget.memory, min(args.search_seconds, args.seconds or math.inf))
    shuffler, player = np.random.default_rng(whole_number("--seed", args.seed)).spawn(2)
    learner, earlier = _resumed(args, budget)
    vars(args).update({name: SETTLED[name] for name in SETTLED if vars(args)[name] is None})
    table, cells, labels = _further_rows(args, earlier) if earlier else _first_rows(args)
    X, y = _labelled_rows(table, cells, labels.positive, shuffler if args.shuffle else None)
    if earlier:
        features = earlier.rule.features
        X, n_new = as_before(X, features, set(features.names), labels.case)
    learners = [learner] if earlier else _new_learners(args, X, y, labels.target, player)
    with advice_as_options():
        learner, trace = play_affordable(learners, X, y)
        trace = whole_trace(learner, earlier, trace) if earlier else trace
        rule, rule_losses, proved = trace.find_best(search_budget)
        assert isinstance(learner.cls, RuleClass)
        others = compare.rivals(learner.cls, X, y, search_budget) if args.compare else {}
        skipped = len(cells) - len(y) + (earlier.skipped if earlier else 0)
        options = {name: vars(args)[name] for name in [*SETTLED, "positive"]}
        logs = trace.losses, trace.rates, trace.sizes
        played = Run(labels, options, rule, skipped, *logs)
        _save(args, learner, played)
        if args.plot:
            _plot(args, learner, {"Hedge": trace, **others}, labels.target)
    data = learn_report.figures(learner, played, trace, rule_losses > 0) | {"proved": proved}
    data |= {"new_rounds": len(y), "unseen": n_new} if earlier else {}
    if others:
        data["compare"] = {name: compare.summary(other) for name, other in others.items()}
    return Report(data, learn_report.text(data, labels.target, args))


def _check_options(args: Namespace) -> None:
    """Refuse now what would fail after a long run, or would overwrite an input."""
    if not (args.target or args.resume):
        raise ValueError("Name the column of labels with --target.")
    if args.compare and args.balance:
        raise ValueError("--compare counts every mistake alike, so it cannot go with --balance.")
    if args.compare and args.resume:
        raise ValueError("--compare cannot go with --resume: the other learners are not saved.")
    if args.plot:
        check_plot_file(args.plot)
    files = {"the table": args.file, "--resume": args.resume}
    for option, path in {"--save": args.save, "--save-rule": args.save_rule}.items():
        if path is None:
            continue
        check_folder(path)
        for role, other in files.items():
            same = other is not None and Path(other).resolve() == Path(path).resolve()
            if same and (option, role) != ("--save", "--resume"):
                raise ValueError(f"{option} would overwrite {path}, the file for {role}.")
        files[option] = path


def _resumed(args: Namespace, budget: Budget) -> tuple[Any, Run | None]:
    """Return the learner and the run to go on from, if any, and take over their options."""
    if not args.resume:
        return None, None
    learner, earlier = load_run(args.resume, budget)
    if earlier is None:
        raise ValueError(f"{args.resume} was not saved by hedge learn; open it with hedge.load.")
    for name, default in SETTLED.items():
        given, settled = vars(args)[name], earlier.options.get(name, default)
        if given not in (None, settled):
            raise ValueError(
                f"--{name.replace('_', '-')} differs from that of {args.resume}, and cannot "
                "change with --resume; leave it out."
            )
        vars(args)[name] = settled
    args.positive = args.positive or earlier.options.get("positive")
    return learner, earlier


def _first_rows(args: Namespace) -> tuple[Table, list[Hashable], Labels]:
    """Return the table without its labels, each row's label, and what the labels are."""
    table = read_table(args.file, target=args.target, case=args.case or "auto")
    target = find_name(args.target, table)
    cells, positive = read_labels(table.pop(target), target, args.positive)
    others = [label for label in dict.fromkeys(cells) if label not in (None, positive)]
    return table, cells, Labels(target, positive, others, args.case or "auto")


def _further_rows(args: Namespace, earlier: Run) -> tuple[Table, list[Hashable], Labels]:
    """Return the same as `_first_rows`, with the labels that a saved run had."""
    target, positive, others, case = earlier.labels
    case = args.case or case
    if args.positive and not same_name(str(canonical(args.positive)), str(positive)):
        raise ValueError(f"{args.resume} predicts {positive}; --positive cannot change that.")
    table = read_table(args.file, target=args.target or target, case=case)
    column = table.pop(find_name(args.target or target, table))
    cells = label_cells(respelled(column, [positive, *others], target, case), str(positive))
    new = [label for label in dict.fromkeys(cells) if label not in (None, positive, *others)]
    if new and len(others) == 1 and not args.positive:
        raise ValueError(
            f"Column {target!r} has {some(new)}, but its labels were {some([positive, *others])}. "
            f"If all but one are negative, pass --positive {positive}."
        )
    if set(cells) == {None}:
        raise ValueError(f"Column {target!r} has no labels.")
    return table, cells, Labels(target, positive, others + new, case)


def _labelled_rows(
    table: Table, cells: list[Hashable], positive: Hashable, shuffler: np.random.Generator | None
) -> tuple[Table, Flags]:
    """Return the rows that have a label, and whether that is the positive one."""
    rows = [row for row, label in enumerate(cells) if label is not None]
    rows = shuffler.permutation(rows).tolist() if shuffler else rows
    if shuffler or len(rows) < len(cells):
        table = {name: [column[row] for row in rows] for name, column in table.items()}
    return table, np.array([cells[row] == positive for row in rows])


def _new_learners(args: Namespace, X: Table, y: Flags, target: str, seed: Any) -> list[Hedge]:
    ignore = [name for name in named_columns(args.ignore, [*X, target]) if name != target]
    features = Features.infer(X, ignore, named_columns(args.categorical, list(X)), args.cuts)
    weights = {1: 0.5 / y.mean(), 0: 0.5 / (1 - y.mean())} if args.balance else None
    options: dict[str, Any] = {"seed": seed, "budget": budget_of(args), "class_weight": weights}
    return [Hedge(cls, **options) for cls in rule_classes(features, args)]


def _save(args: Namespace, learner: Hedge, played: Run) -> None:
    if args.save:
        played.save(learner, args.save)
    if args.save_rule:
        text = json.dumps(played.rule.to_dict() | {"labels": played.labels.data()}, indent=1)
        write_atomically(args.save_rule, [text.encode(), b"\n"])


def _plot(args: Namespace, learner: Hedge, traces: dict[str, Any], target: str) -> None:
    pictures: dict[str, Any] = {
        "regret": partial(plot_regret, traces),
        "size": partial(plot_size, traces["Hedge"]),
        "posteriors": partial(plot_posteriors, learner, draws=_PLOT_DRAWS),
    }
    save_picture(pictures[args.plot_of], args.plot, f"{Path(args.file).name}: {target}")
