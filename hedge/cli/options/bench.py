"""Options of `hedge bench`."""

import os
from pathlib import Path
from typing import Any

from hedge.cli.options.shared import add_command, add_pool_options


def add_commands(commands: Any) -> None:
    """Add `bench`."""
    parser = add_command(commands, "bench", "race compiled Hedge against explicit Hedge and peers")
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="which to run, or all (default: explicit)")
    add("--quick", action="store_true", help="a few small cases of each")
    add("--match", default="", metavar="TEXT", help="only the cases whose name has this text")
    add("--list", action="store_true", help="name the cases, and run none")
    add("--data", type=Path, default=os.environ.get("HEDGE_DATA"), help="(default: $HEDGE_DATA)")
    add("--out", type=Path, metavar="FOLDER", help="keep rows and a report here; resume from here")
    add("--file", help="race the engines on a table of your own instead")
    add("--target", metavar="COLUMN", help="its column of labels")
    add("--positive", metavar="LABEL", help="its positive label (default: as for learn)")
    add("--ignore", nargs="+", default=[], metavar="COLUMN", help="its columns to leave out")
    add("--model", choices=["monomials", "clauses"], default="monomials", help="for that table")
    add("--class", dest="maker", metavar="FILE.py:NAME", help="race them on your class NAME(d)")
    add("--d", type=int, nargs="+", default=[4, 8], help="its sizes (default: 4 8)")
    add("--rounds", type=int, default=1000, help="of its random instances (default: 1000)")
    add_pool_options(parser)
