"""Learners whose state is one vector, in a file."""

import math
from typing import Any

import numpy as np

from hedge import descent, margins
from hedge.advice import learners as advice
from hedge.advice.mixing import State
from hedge.classes.fields import Fields
from hedge.classes.values import to_data
from hedge.leader import MeanLeader
from hedge.linear import learners as linear
from hedge.linear.rows import Layout
from hedge.saving.hypotheses import Kind

_LARGEST = 1e100  # Of a weight, so that no square overflows.
_REGIONS = {descent.BALL: "ball", descent.BOX: "box", descent.SIMPLEX: "simplex"}


def _name_of(code: float, codes: dict[str, int]) -> str:
    return next(name for name, own in codes.items() if own == code)


def _linear_data(learner: Any) -> dict[str, Any]:
    return {
        "features": learner._layout.width,
        "names": to_data(learner._layout.names),
        "intercept": bool(learner._state[margins.INTERCEPT]),
        "rounds": learner.rounds,
        "longest_gradient": learner._state[margins.LONGEST],
        "weights": learner.weights,
    }


def _read_linear(kind: Any, fields: Fields, **options: Any) -> Any:
    weights = fields.array("weights", "float64", (None,), -_LARGEST, _LARGEST)
    intercept = fields.flag("intercept")
    width = len(weights) - intercept
    features = fields.whole("features", width, width) if "features" in fields else None
    fields.check(features or not len(weights), "weights", "empty while there are no features")
    learner = kind(features, intercept=intercept, **options)
    learner._state[margins.WEIGHTS :] = weights
    learner._state[margins.ROUNDS] = fields.whole("rounds")
    learner._state[margins.LONGEST] = fields.number("longest_gradient", 0)
    if "names" in fields:
        names = fields.values("names")
        fields.check(len(names) == len(set(names)) == features, "names", "one for each feature")
        learner._layout = Layout(features, names)
    return learner


def _ogd_data(learner: linear.OGD) -> dict[str, Any]:
    kind, low, high = learner._region
    return _linear_data(learner) | {
        "loss": _name_of(learner._state[margins.LOSS], linear.LOSSES),
        "region": {"kind": _REGIONS[kind], "low": low, "high": high},
        "rate": learner._state[margins.RATE] or None,
    }


def _read_ogd(fields: Fields, _: Any) -> Any:
    part = fields.part("region")
    kind = part.choice("kind", _REGIONS.values())
    low, high = part.number("low"), part.number("high")
    region = descent.ball(high) if kind == "ball" else descent.box(low, high)
    region = descent.simplex() if kind == "simplex" else region
    options = {"loss": fields.text("loss"), "region": region, "rate": fields.value("rate")}
    return _read_linear(linear.OGD, fields, **options)


def _mixture_data(learner: Any) -> dict[str, Any]:
    log_weights, rate, gap, rounds = learner._state
    return {
        "experts": to_data(learner.cls.items),
        "share": learner.share,
        "tunes_rate": learner._tunes,
        "rate": rate if rate < math.inf else None,
        "rounds": rounds,
        "mixability_gap": gap,
        "log_weights": log_weights,
    }


def _read_mixture(kind: Any, fields: Fields, **options: Any) -> Any:
    learner = kind(fields.values("experts"), share=fields.number("share"), **options)
    log_weights = fields.array("log_weights", "float64", learner.weights.shape, -math.inf, 1e-6)
    fields.check(abs(np.exp(log_weights).sum() - 1) < 1e-6, "log_weights", "logs that sum to 1")
    learner._tunes = fields.flag("tunes_rate")
    rate = math.inf if learner._tunes and "rate" not in fields else fields.number("rate", 1e-300)
    gap, rounds = fields.number("mixability_gap", 0), fields.whole("rounds")
    learner._state = State(log_weights, rate, gap, rounds)
    return learner


def _read_mean(fields: Fields, _: Any) -> MeanLeader:
    learner = MeanLeader()
    mean = fields.array("mean", "float64", (None,), -_LARGEST, _LARGEST)
    learner._state = fields.whole("rounds"), mean
    return learner


KINDS = {
    "ogd": Kind(linear.OGD, _ogd_data, _read_ogd),
    "perceptron": Kind(
        linear.Perceptron, _linear_data, lambda f, _: _read_linear(linear.Perceptron, f)
    ),
    "fixed share": Kind(
        advice.FixedShare, _mixture_data, lambda f, _: _read_mixture(advice.FixedShare, f)
    ),
    "forecaster": Kind(
        advice.Forecaster,
        lambda own: _mixture_data(own) | {"loss": _name_of(own._loss, advice.LOSSES)},
        lambda f, _: _read_mixture(advice.Forecaster, f, loss=f.text("loss")),
    ),
    "mean leader": Kind(
        MeanLeader, lambda own: {"rounds": own.rounds, "mean": own._state[1]}, _read_mean
    ),
}
