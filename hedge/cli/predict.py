"""`hedge predict`: a saved rule, or the vote of a saved learner, on a table."""

import csv
import io
import json
import sys
from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np

from hedge.classes import Rule
from hedge.classes.fields import MISTAKES, Fields
from hedge.cli.common import Report, advice_as_options, budget_of
from hedge.cli.further import as_before
from hedge.cli.labels import Labels
from hedge.cli.runs import load_run
from hedge.compiler.files import read_text
from hedge.compiler.space import whole_number
from hedge.learner import Hedge
from hedge.saving.container import is_saved
from hedge.tables import read_table

_UNNAMED = Labels("prediction", 1, [0], "auto")  # For what was saved from Python.


def run(args: Namespace) -> Report:
    """Print a label for each row, as CSV."""
    with advice_as_options():
        voters, labels = _voters(args)
    features, case = voters[0].features, args.case or labels.case
    needed = {features.names[test.feature] for r in voters for term in r.terms for test in term}
    table = read_table(args.file, target=min(needed, default=None), case=case)
    columns, n_new = as_before(table, features, needed, case)
    codes = features.rows(columns)
    votes = sum(n * rule.verdicts(codes) for rule, n in Counter(voters).items())
    shares = np.asarray(votes) / len(voters)
    said = [str(labels.positive if share > 0.5 else labels.negative) for share in shares]
    if n_new and not args.json:
        print(f"hedge: {n_new:,} cells hold new categories, taken as missing.", file=sys.stderr)
    data: dict[str, Any] = {"rows": len(said), "positive": str(labels.positive), "unseen": n_new}
    data |= {"votes": shares.tolist()} if args.vote else {"rule": str(voters[0])}
    output: dict[str, Any] = {labels.target: said}
    output |= {f"votes for {labels.positive}": shares.round(4).tolist()} if args.vote else {}
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([output, *zip(*output.values(), strict=True)])
    return Report(data | {"predictions": said}, text.getvalue().removesuffix("\n"))


def _voters(args: Namespace) -> tuple[list[Rule], Labels]:
    """Return the one rule, or the draws that vote."""
    if not is_saved(args.model):
        if args.vote:
            raise ValueError(f"--vote needs a learner from --save, and {args.model} is not one.")
        return _exported(args.model)
    learner, played = load_run(args.model, budget_of(args))
    if not (isinstance(learner, Hedge) and hasattr(learner.cls, "features")):
        raise ValueError(f"{args.model} holds {learner!r}; predict needs Hedge over rules.")
    labels = played.labels if played else _UNNAMED
    if not args.vote:
        return [played.rule if played else learner.best()[0]], labels
    learner.reseed(whole_number("--seed", args.seed))
    return learner.sample(whole_number("--draws", args.draws, 1)), labels


def _exported(path: str) -> tuple[list[Rule], Labels]:
    try:
        fields = Fields(json.loads(read_text(path)))
        labels = Labels.read(fields.part("labels")) if "labels" in fields else _UNNAMED
        return [Rule.from_dict(fields.data)], labels
    except MISTAKES as error:
        raise ValueError(f"{path} is neither a saved learner nor a rule in JSON: {error}") from None
