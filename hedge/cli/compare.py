"""`hedge learn --compare`: other learners on the same rows."""

import math
from typing import Any

import numpy as np

from hedge.classes import Features
from hedge.classes.rules import RuleClass
from hedge.cli.common import progress_bar
from hedge.compiler.budget import Budget, BudgetExceeded, Meter
from hedge.compiler.jit import Flags, Floats
from hedge.descent import ball
from hedge.leader import ClassLeader
from hedge.linear import OGD, LinearTrace, Perceptron
from hedge.margins import MAX_HINDSIGHT_WEIGHTS
from hedge.trace import BaseTrace

_RADIUS = 3.0  # Of OGD's ball: room for a few features that each decide a row.


def rivals(cls: RuleClass, X: Any, y: Flags, budget: Budget) -> dict[str, BaseTrace]:
    """Return the traces of the other learners. Follow the Leader stops where the budget ends."""
    rows = _indicators(cls.features, X, budget)
    try:
        with progress_bar(len(y), "rounds") as advance:
            leader = ClassLeader(cls, budget=budget).play(X, y, progress=advance)
    except BudgetExceeded as error:
        leader = error.trace
    leader.find_best(budget)
    return {
        "Follow the Leader": leader,
        "Perceptron": Perceptron(intercept=True).play(rows, y),
        "OGD": OGD(loss="hinge", region=ball(_RADIUS), intercept=True).play(rows, y),
    }


def _indicators(features: Features, X: Any, budget: Budget) -> Floats:
    """Return 0s and 1s: whether a cell has each value, or a number is above each cut."""
    width = sum(len(feature.cuts) or feature.arity for feature in features)
    if width >= MAX_HINDSIGHT_WEIGHTS:
        raise ValueError(
            f"--compare takes under {MAX_HINDSIGHT_WEIGHTS:,} values and cuts in all, but there "
            f"are {width:,}; leave columns out with --ignore."
        )
    codes = features.rows(X)
    Meter(budget).reserve(32 * width * len(codes), "table for --compare")
    parts = [
        column[:, None] > np.arange(len(f.cuts))
        if f.cuts
        else column[:, None] == np.arange(f.arity)
        for f, column in zip(features, codes.T, strict=True)
    ]
    return np.hstack(parts, dtype=np.float64)


def summary(trace: BaseTrace) -> dict[str, Any]:
    """Return a learner's figures."""
    return {
        "rounds": len(trace.losses),
        "mistakes": trace.mistakes if isinstance(trace, LinearTrace) else int(trace.losses.sum()),
        "loss": float(trace.losses.sum()),
        "regret": trace.regret,
        "bound": trace.bound if math.isfinite(trace.bound) else None,
        "against": "linear weights" if isinstance(trace, LinearTrace) else "the best rule",
    }


def line(name: str, figures: dict[str, Any], n_rounds: int) -> tuple[str, str]:
    """Return a learner's figures in words."""
    rounds, mistakes, bound = figures["rounds"], figures["mistakes"], figures["bound"]
    share = f"{1 - mistakes / n_rounds:.1%} right"
    played = share if rounds == n_rounds else f"its budget ran out after {rounds:,} rounds"
    regret = f"{'hinge ' * (name == 'OGD')}regret {figures['regret']:,.6g}"
    promise = "no bound" if bound is None else f"at most {bound:,.1f}"
    return (
        name,
        f"{mistakes:,} mistakes ({played}); {regret} against {figures['against']}, {promise}",
    )
