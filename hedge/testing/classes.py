"""A class's own promises, and the class on every engine."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from hedge.classes.base import HypothesisClass, Instance
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.compile import FORMS
from hedge.compiler.constraints import Constraint
from hedge.compiler.network import Network
from hedge.compiler.solver import DRAWING_ENGINES
from hedge.learner import Hedge
from hedge.testing.brute_force import BruteForce
from hedge.testing.encoding import check_encoding
from hedge.testing.queries import check_draws, check_learner, check_numbers, expect

MAX_HYPOTHESES = 20_000


def check_class(
    cls: HypothesisClass,
    hypotheses: Iterable[Any] | None = None,
    *,
    instances: Iterable[Instance] | None = None,
    key: Callable[[Any], Hashable] | None = None,
    seed: int = 0,
) -> list[str]:
    """Check a small class; raise AssertionError at the first fault, or return what was checked.

    That is each engine that accepts the class, then each form of `Hedge.compile`. Before them
    come the class's own promises: one assignment a hypothesis, and constraints that sum to `loss`.

    Parameters
    ----------
    hypotheses
        All of them, listed independently; by default the class's own iteration.
    instances
        Arguments for `update`; by default 40 from `random_instance`.
    key
        Hypotheses with equal keys count as one, as those that are `==` always do. Pass their
        truth table, say, if two ways to write one function would be a fault.
    """
    if not isinstance(cls, HypothesisClass):
        raise TypeError(f"cls is {cls!r}; pass a class of one small size, such as Monomials(4).")
    expect(cls.count() > 0, "The class is unsatisfiable: it has no hypothesis.")
    if cls.count() > MAX_HYPOTHESES:
        raise ValueError(f"The class has over {MAX_HYPOTHESES:,} hypotheses; check a smaller one.")
    if type(cls).loss is HypothesisClass.loss:
        message = f"{type(cls).__name__} defines no `loss`, so nothing checks its `constraints`."
        warnings.warn(message, stacklevel=2)
    rng = np.random.default_rng(seed)
    rounds = [] if instances is None else list(instances)
    rounds = rounds or [cls.random_instance(rng) for _ in range(40)]
    decoded = check_encoding(cls, rounds, key)
    truth = BruteForce(cls, decoded.values() if hypotheses is None else hypotheses)
    expect(cls.count() == len(truth.values), f"count() is {cls.count()}, not {len(truth.values)}.")
    expect(set(decoded) == set(truth.values), "The class does not hold the listed hypotheses.")
    return _check_engines(truth, rounds, rng)


def _check_engines(
    truth: BruteForce, instances: Sequence[Instance], rng: np.random.Generator
) -> list[str]:
    cls = truth.cls
    literals = cls.space.literals(np.array([cls.assignment(h) for h in truth.hypotheses]))
    truth.total += _paid(cls, literals, cls.initial)
    engines = ["auto", *DRAWING_ENGINES]
    learners = [Hedge(cls, seed=rng.spawn(1)[0], engine=engine) for engine in engines]
    given = {cls.variables[-1].name: [truth.values[len(truth.values) // 2][-1]]}
    for number, instance in enumerate(instances, 1):
        truth.total += _checked_losses(truth, literals, instance)
        for learner in learners:
            learner.sample(10)  # So that caches are warm, and stale.
            learner.update(*instance)
            if number in (3, len(instances)):
                check_learner(learner, truth, instances[0], given if number == 3 else None)
        if number == min(5, len(instances)):
            for form in FORMS:
                compiled = learners[0].compile(form)
                expect(compiled.count() == len(truth.values), f"The {form} miscounts.")
                check_numbers(compiled, truth, learners[0].rate, instances[0])
                check_draws(compiled, truth, learners[0].rate, given)
    return [*engines, *FORMS]


def _paid(cls: HypothesisClass, literals: Any, constraints: Iterable[Constraint]) -> Any:
    """Return what each row of literals pays."""
    total = np.zeros(len(literals))
    for cases, default, weight in constraints:
        pays = np.full(len(literals), bool(default))
        for cube, answer in reversed(cases):
            pays[cls.space.inside(cls.space.cube(cube))[literals].all(axis=1)] = answer
        total += weight * pays
    return total


def _checked_losses(truth: BruteForce, literals: Any, instance: Instance) -> Any:
    """Return the losses on an instance, if the constraints and `loss_range` agree with them."""
    cls, losses = truth.cls, truth.losses(instance)
    constraints, offset, _, linear = cls.round(instance, 1.0)
    unary = Network.of(cls.support(Meter(Budget()))).unary(linear)
    paid = offset + _paid(cls, literals, constraints + unary)
    for index in np.flatnonzero(~np.isclose(paid, losses, rtol=1e-12, atol=1e-9))[:1]:
        raise AssertionError(
            f"On the instance {instance!r}, `loss` gives {truth.hypotheses[index]} a loss of "
            f"{losses[index]:g}, but its `constraints` add up to {paid[index]:g}."
        )
    if cls.loss_range is not None:
        expect(np.ptp(losses) <= cls.loss_range + 1e-9, "Losses differ by more than loss_range.")
    return losses
