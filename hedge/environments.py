"""Streams for experiments. Each function returns the columns that `play` takes."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from hedge.classes.base import HypothesisClass, Instance
from hedge.compiler.space import whole_number
from hedge.learner import Hedge

Draw = Callable[[np.random.Generator], Instance]
"""Returns random arguments for `update`."""

Columns = tuple[list[Any], ...]


def independent(source: HypothesisClass | Draw, rounds: int, seed: Any = None) -> Columns:
    """Return independent draws from a function, or from a class's `random_instance`."""
    rng, draw = np.random.default_rng(seed), _drawing(source)
    return _columns([draw(rng) for _ in range(whole_number("rounds", rounds, 1))])


def drifting(
    cls: HypothesisClass, rounds: int, period: int, seed: Any = None, *, choices: int = 4
) -> Columns:
    """Return rounds that favour a hidden hypothesis, which gives way to another in each `period`.

    Each round is the one of `choices` random instances on which the hidden hypothesis loses least.
    The next one takes its place more and more often as the period goes by.
    """
    rng, period = np.random.default_rng(seed), whole_number("period", period, 1)
    hidden = Hedge(cls, seed=rng).sample(whole_number("rounds", rounds, 1) // period + 2)

    def instance(now: int) -> Instance:
        favourite = hidden[int(now / period + rng.random())]
        return min(_some(cls, choices, rng), key=lambda option: cls.loss(favourite, *option))

    return _columns([instance(now) for now in range(rounds)])


def adversarial(
    learner: Any,
    rounds: int,
    seed: Any = None,
    *,
    source: HypothesisClass | Draw | None = None,
    choices: int = 8,
) -> Columns:
    """Return an adaptive adversary's rounds against `learner`, which is left as it was.

    Each is the one of `choices` random instances on which the learner, having seen all the rounds
    before, expects to lose most. So the adversary knows its weights, but not its draws.

    Parameters
    ----------
    source
        Of the instances; by default the learner's class.
    """
    rng, rival, instances = np.random.default_rng(seed), copy.deepcopy(learner), []
    source = getattr(learner, "cls", None) if source is None else source
    for _ in range(whole_number("rounds", rounds, 1)):
        options = _some(source, choices, rng)
        instances.append(max(options, key=lambda option: rival.expected_loss(*option)))
        rival.update(*instances[-1])
    return _columns(instances)


def _drawing(source: Any) -> Draw:
    draw: Draw = getattr(source, "random_instance", source)
    if not callable(draw):
        raise TypeError(f"source is {source!r}; pass a class, or a function of a generator.")
    return draw


def _some(source: Any, choices: int, rng: np.random.Generator) -> list[Instance]:
    return [_drawing(source)(rng) for _ in range(whole_number("choices", choices, 1))]


def _columns(instances: list[Instance]) -> Columns:
    if not isinstance(instances[0], tuple):
        raise TypeError(f"The source gave {instances[0]!r}; return a tuple of update's arguments.")
    return tuple(map(list, zip(*instances, strict=True)))
