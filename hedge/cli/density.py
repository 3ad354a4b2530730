"""`hedge density`: Hedge over graphical models, on a table."""

import math
from argparse import Namespace
from decimal import Decimal
from typing import Any

import numpy as np

from hedge.classes import Features, PolygonTriangulations, TriangulatedGraphs
from hedge.classes.cells import canonical
from hedge.classes.clique_sets import CliqueSet
from hedge.classes.features import Feature
from hedge.classes.triangulated import MAX_CORNERS
from hedge.cli.common import (
    Report,
    advice_as_options,
    aligned,
    budget_of,
    named_columns,
    progress_bar,
)
from hedge.compiler.budget import BudgetExceeded
from hedge.compiler.space import some, whole_number
from hedge.density import DensityHedge, polygon_order
from hedge.plots import check_plot_file, save_picture
from hedge.tables import Table, find_name, read_table

# Each class's words, and the most columns for which "auto" takes it; the richest comes first.
_MODELS = {
    "chordal": ("triangulated graphs with cliques of at most 3", 17),
    "2-trees": ("2-trees", 17),
    "polygon": ("triangulations of a polygon", MAX_CORNERS),
    "trees": ("trees", math.inf),
}
_SHOWN = 40  # Edges in the text.


def run(args: Namespace) -> Report:
    """Learn from the file's rows, and report the best graph with its edges' posteriors."""
    if args.mixture and not args.test:
        raise ValueError("--mixture scores held-out rows; name them with --test.")
    if args.plot:
        check_plot_file(args.plot)
    table = read_table(args.file, header=args.header, case=args.case)
    if args.header is None and len(next(iter(table.values()))) == 1:
        raise ValueError(
            f"{args.file} has one row, which may be a header; if not, pass --no-header."
        )
    test = _test_table(args, list(table)) if args.test else {}
    features = _features(table, test, args)
    if absent := [name for name in features.names if test and name not in test]:
        raise ValueError(f"{args.test} has no column {some(absent)}; it has {some(list(test))}.")
    with advice_as_options():
        model, learner = _richest(table, features, args)
        loss = _learn(learner, table)
        best, chances, names = learner.best(), learner.edge_posteriors(), features.names
        data: dict[str, Any] = {
            "rounds": learner.rounds,
            "columns": names,
            "model": model,
            "parameters": args.parameters,
            "log10_graphs": math.log10(learner.structures.count()),
            "loss": loss,
            "best_loss": best.loss,
            "edges": [[names[u], names[v], chances[u, v]] for u, v in best.model.edges],
            "edge_posteriors": chances.tolist(),
        }
        if test:
            logs = best.model.log_prob(test)
            data |= {"test_rows": len(logs), "test_log_likelihood": logs.mean()}
        if args.mixture:
            data["mixture_test_log_likelihood"] = learner.log_prob(test).mean()
        if args.plot:
            title = f"{learner.rounds:,} rows; all {_MODELS[model][0]}"
            save_picture(learner.plot, args.plot, title, (9, 8))
    return Report(data, _text(data, features))


def _test_table(args: Namespace, names: list[str]) -> Table:
    """Return the held-out rows under the training file's names; with no header, go by position."""
    test = read_table(args.test, header=args.header, case=args.case)
    if any(header == [f"x{i + 1}" for i in range(len(header))] for header in (list(test), names)):
        if len(test) != len(names):
            raise ValueError(
                f"{args.test} has {len(test)} columns, but {args.file} has {len(names)}."
            )
        if set(test) != set(names):
            return dict(zip(names, test.values(), strict=True))
    known = {name.casefold() for name in names}
    return {find_name(k, names) if k.casefold() in known else k: v for k, v in test.items()}


def _features(table: Table, test: Table, args: Namespace) -> Features:
    """Infer the features. A column of only 0s and 1s is binary, with no value for the unseen."""
    ignore, categorical = (named_columns(n, list(table)) for n in (args.ignore, args.categorical))
    inferred = Features.infer(table, ignore, categorical, args.cuts)
    if len(inferred) < 2:
        raise ValueError(
            f"A graph needs two columns or more, but there is only {inferred.names[0]!r}."
        )

    def binary(name: str) -> bool:
        return all(canonical(cell) in (0, 1) for cell in {*table[name], *test.get(name, ())})

    return Features(Feature(f.name, (0, 1), (), True) if binary(f.name) else f for f in inferred)


def _richest(table: Table, features: Features, args: Namespace) -> tuple[str, DensityHedge]:
    """Return the class that was asked for, or else the first that fits, with its learner."""
    able = ["2-trees", "polygon"] if args.parameters == "ogd" else list(_MODELS)
    if args.model not in ("auto", *able):
        raise ValueError("--parameters ogd needs --model 2-trees or polygon.")
    fitting = [model for model in able if len(features) <= _MODELS[model][1]] or able[-1:]
    *richer, last = fitting if args.model == "auto" else [args.model]
    for model in richer:
        try:
            return model, _learner(model, table, features, args)
        except BudgetExceeded as error:
            if error.limit != "memory":
                raise
    return last, _learner(last, table, features, args)


def _learner(model: str, table: Table, features: Features, args: Namespace) -> DensityHedge:
    budget, seed = budget_of(args), whole_number("--seed", args.seed)
    structures: CliqueSet
    if model == "polygon":
        structures = PolygonTriangulations(polygon_order(table, features, seed=seed, budget=budget))
    else:
        structures = TriangulatedGraphs(len(features), 3 - (model == "trees"), model != "chordal")
    return DensityHedge(structures, args.parameters, features, seed, budget=budget)


def _learn(learner: DensityHedge, table: Table) -> float:
    """Return the online loss: the mixture's with counts, and the drawn graphs' with OGD."""
    if learner.parameters == "counts":
        learner.update(table)
        return math.log(learner.structures.count()) - learner.log_partition()
    with progress_bar(len(next(iter(table.values()))), "rounds") as advance:
        return float(learner.play(table, progress=advance).losses.sum())


def _kinds(features: Features) -> str:
    """Say how the columns were read, so that a stray cell that changed one's kind is noticed."""
    kinds: dict[str, list[str]] = {"binary": [], "categorical": [], "numeric": []}
    for feature in features:
        kind = "binary" if feature.declared else "numeric" if feature.cuts else "categorical"
        kinds[kind].append(feature.name)
    return "; ".join(
        f"{len(names)} {kind}: {some(names, 4)}" for kind, names in kinds.items() if names
    )


def _text(data: dict[str, Any], features: Features) -> str:
    rounds, edges = data["rounds"], sorted(data["edges"], key=lambda edge: -round(edge[2], 3))
    power, mixed = data["log10_graphs"], data["parameters"] == "counts"
    size = f"{10**power:,.0f}" if power < 9 else f"{10 ** Decimal(power):.2e}".replace("+", "")
    online = f"{data['loss'] / rounds:.4f} nats a row for {'the mixture' if mixed else 'the draws'}"
    lines = [
        (
            "Learned",
            f"{rounds:,} rows of {len(data['columns'])} columns, with {data['parameters']}",
        ),
        ("Columns", _kinds(features)),
        ("Class", f"all {size} {_MODELS[data['model']][0]} (--model {data['model']})"),
        ("Online loss", f"{online}, {data['best_loss'] / rounds:.4f} for the best graph"),
    ]
    for key, whose in (("", "the best graph"), ("mixture_", "the mixture")):
        if (value := data.get(f"{key}test_log_likelihood")) is not None:
            lines.append(("Test", f"log-likelihood {value:.4f} a row for {whose}"))
    expected = np.sum(data["edge_posteriors"]) / 2
    lines.append(("Best graph", f"{len(edges)} edges, where the posterior expects {expected:.1f}"))
    lines += [(f"  {chance:.3f}", f"{u} - {v}") for u, v, chance in edges[:_SHOWN]]
    if len(edges) > _SHOWN:
        lines.append(("", f"and {len(edges) - _SHOWN} more; --json lists them all"))
    return aligned(lines)
