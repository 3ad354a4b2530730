"""The class that `hedge learn` plays. DNFs are kept short, or they learn little."""

import math
from argparse import Namespace
from typing import Any

from hedge.classes import KDNF, Clauses, Features, KTermDNF, Monomials
from hedge.classes.rules import RuleClass
from hedge.cli.common import progress_bar
from hedge.compiler.budget import BudgetExceeded, Meter
from hedge.compiler.jit import Flags
from hedge.learner import Hedge
from hedge.state import work_of
from hedge.trace import Trace

_SAFE = 2**28  # So many rules can be played even if the labels hardly tell them apart.
# Counted in the engine's operations and not in seconds, so that a seed fixes the result.
_FREE_WORK, _WORK_A_ROUND = 10**10, 10**5


class _TooDear(Exception):
    """Shorter rules should be played instead."""


def rule_classes(features: Features, args: Namespace) -> list[RuleClass]:
    """Return the class that the options ask for and, if its limit is ours, a safe one after it."""
    limits = {"--max-terms": args.max_terms, "--max-literals": args.max_literals}
    own = "--max-terms" if args.model == "kdnf" else "--max-literals"
    limit, is_dnf = limits.pop(own), args.model in ("kdnf", "kterm")
    for option, value in (limits if is_dnf else limits | {"--k": args.k}).items():
        if value is not None:
            raise ValueError(f"{option} does not go with --model {args.model}.")
    k = 2 if args.k is None else args.k
    longest = None if limit == math.inf else limit
    if not is_dnf:
        kind = Clauses if args.model == "clauses" else Monomials
        return [kind(features, False, longest, args.prior)]
    dnf, most, largest = (KDNF, 3, 2**32) if args.model == "kdnf" else (KTermDNF, 3 * k, 2**38)
    if limit is not None:
        return [dnf(features, k, longest, args.prior)]
    cls, by_length = dnf(features, k, most, args.prior), dict[int, RuleClass]()
    for count in (largest, _SAFE):
        while cls.count() > count and most > 1:
            most -= 1
            cls = dnf(features, k, most, args.prior)
        by_length[most] = cls
    return list(by_length.values())


def play_affordable(learners: list[Hedge], X: Any, y: Flags) -> tuple[Hedge, Trace]:
    """Return the first learner that plays the rows at a fair cost, or else the last; and its trace.

    The list is used up, which frees the memory of those that are given up.
    """
    meter = Meter(learners[0].budget)  # The time limit is for all of them together.
    while True:
        learner = learners.pop(0)
        try:
            return learner, _played(learner, X, y, meter, capped=bool(learners))
        except (_TooDear, BudgetExceeded) as error:
            if not learners or getattr(error, "limit", None) == "seconds":
                raise


def _played(learner: Hedge, X: Any, y: Flags, meter: Meter, *, capped: bool) -> Trace:
    with progress_bar(len(y), "rounds") as advance:

        def watch(n_rounds: int) -> None:
            meter.check_time()
            if capped and work_of(learner) > _FREE_WORK + _WORK_A_ROUND * learner.rounds:
                raise _TooDear
            if advance:
                advance(n_rounds)

        return learner.play(X, y, progress=watch)
