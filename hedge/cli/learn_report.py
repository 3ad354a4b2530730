"""What `hedge learn` prints."""

import math
from argparse import Namespace
from typing import Any

from hedge.cli import compare
from hedge.cli.common import aligned
from hedge.cli.runs import Run
from hedge.compiler.jit import Flags
from hedge.compiler.space import some
from hedge.trace import Trace

_NAMES = {"kdnf": "{k}-DNFs", "kterm": "{k}-term DNFs"}
_UNPROVED = "  [unproved: the search ran out, and a better rule may exist]"


def figures(learner: Any, played: Run, trace: Trace, wrong: Flags) -> dict[str, Any]:
    """Return the figures over all rounds; `wrong` says in which of them the rule errs."""
    cls, labels = learner.cls, played.labels
    y = learner.network.ledger.default[: learner.rounds] == cls.inside
    says, n_positive = y != wrong, int(y.sum())
    hits = int((says & y).sum())
    return {
        "rounds": len(y),
        "skipped": played.skipped,
        "log2_hypotheses": math.log2(cls.count()),
        "limit": cls.max_length,
        "positive": str(labels.positive),
        "negatives": sorted(map(str, labels.others)),
        "positive_is": _why_positive(played),
        "rule": str(played.rule),
        "rule_mistakes": int(wrong.sum()),
        "precision": hits / int(says.sum()) if says.any() else None,
        "recall": hits / n_positive,
        "commoner_label": str(labels.positive if 2 * n_positive > len(y) else labels.negative),
        "commoner_mistakes": min(n_positive, len(y) - n_positive),
        "mistakes": int((trace.losses > 0).sum()),
        "loss": float(trace.losses.sum()),
        "best_loss": trace.best[1],
        "regret": trace.regret,
        "bound": trace.bound,
    }


def _why_positive(played: Run) -> str:
    if played.options.get("positive") is not None:
        return "named"
    return "rarer" if len(played.labels.others) == 1 else "commonest"


def text(data: dict[str, Any], target: str, args: Namespace) -> str:
    """Return the figures in words."""
    rounds = data["rounds"]

    def errors(count: int) -> str:
        return f"{count:,} mistakes ({1 - count / rounds:.1%} right)"

    precision = "undefined" if data["precision"] is None else f"{data['precision']:.1%}"
    quality = f"precision {precision}, recall {data['recall']:.1%}"
    unproved = "" if data["proved"] else _UNPROVED
    weighted = f", weighted loss {data['loss']:,.1f}" if args.balance else ""
    bound = f"in expectation at most {data['bound']:,.1f}"
    return aligned(
        [
            *_what_was_played(data, args),
            ("Best rule", f"{target} = {data['positive']} if {data['rule']}{unproved}"),
            ("  on these rows", f"{errors(data['rule_mistakes'])}, {quality}"),
            (f"  always {data['commoner_label']}", errors(data["commoner_mistakes"])),
            ("Hedge, online", errors(data["mistakes"]) + weighted),
            ("Regret", f"{data['regret']:,.6g} against that rule; {bound}"),
            *(compare.line(name, it, rounds) for name, it in data.get("compare", {}).items()),
        ]
    )


def _what_was_played(data: dict[str, Any], args: Namespace) -> list[tuple[str, str]]:
    kind = _NAMES.get(args.model, args.model).format(k=args.k or 2)
    played = f"{data['rounds']:,} rounds over 2^{data['log2_hypotheses']:.1f} {kind}"
    if data["limit"] is not None:
        unit = "term" if args.model == "kdnf" else "comparison"
        played += f" of at most {data['limit']} {unit}" + "s" * (data["limit"] != 1)
    if data["skipped"]:
        played += f", skipping {data['skipped']:,} rows with no label"
    lines = [("Played", played)]
    if "new_rounds" in data:
        unseen = f"; {data['unseen']:,} cells hold new categories, taken as missing"
        added = f"{data['new_rounds']:,} of them are new" + unseen * bool(data["unseen"])
        lines.append(("  resumed", added))
    if data["positive_is"] == "commonest":
        sides = f"{data['positive']}, the commonest, against the rest ({some(data['negatives'])})"
        lines.append(("Labels", f"{sides}; --positive picks another"))
    return lines
