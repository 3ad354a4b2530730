"""Options of the commands for rules."""

import math
from typing import Any

from hedge.cli.options.shared import add_column_options, add_command, add_run_options

SETTLED: dict[str, Any] = {
    "model": "monomials",
    "ignore": [],
    "categorical": [],
    "cuts": 7,
    "balance": False,
    "prior": "short",
    "k": None,
    "max_literals": None,
    "max_terms": None,
}
"""The options that the first `learn` settles for all that resume it, with their defaults."""


def limit(text: str) -> float:
    """Return a whole number, or infinity for ``none``."""
    return math.inf if text.lower() == "none" else int(text)


def add_commands(commands: Any) -> None:
    """Add `learn`."""
    parser = add_command(commands, "learn", "play Hedge over rules on a table; print the best rule")
    add = parser.add_argument
    add("file", help="a table with a header; - for standard input")
    add("--target", metavar="COLUMN", help="the column of labels; needed unless you --resume")
    add(
        "--model",
        choices=["monomials", "clauses", "kdnf", "kterm"],
        help="(default: monomials)",
    )
    add(
        "--positive",
        metavar="LABEL",
        help="what the rule predicts (default: the rarer of two, or the commonest of more)",
    )
    add_column_options(parser, SETTLED["cuts"])
    add(
        "--balance",
        action="store_true",
        default=None,
        help="give both labels the same total weight",
    )
    add("--prior", choices=["short", "uniform"], help="(default: short)")
    add("--k", type=int, help="comparisons a term for kdnf, terms for kterm (default: 2)")
    limited: dict[str, Any] = {"type": limit, "metavar": "N|none"}
    add("--max-literals", **limited, help="comparisons in a rule (default: none; kterm: up to 3 k)")
    add("--max-terms", **limited, help="terms in a kdnf rule (default: up to 3)")
    add("--shuffle", action="store_true", help="play the rows in random order")
    add("--search-seconds", type=float, default=30, help="to prove the best rule (default: 30)")
    add("--compare", action="store_true", help="also play Follow the Leader, Perceptron and OGD")
    add("--plot", metavar="FILE", help="draw to a .png, .svg or .pdf file")
    shows = ["regret", "size", "posteriors"]
    add("--plot-of", choices=shows, default="regret", help="what to draw (default: regret)")
    add("--save", metavar="FILE", help="write the learner, which holds what amounts to the rows")
    add("--save-rule", metavar="FILE", help="write the best rule alone, as JSON")
    add("--resume", metavar="FILE", help="go on from a saved learner, with further rows")
    add_run_options(parser)
