"""A learner's or a circuit's answers, against those of brute force."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy.special import chdtrc, xlogy

from hedge.classes.base import Instance
from hedge.learner import Hedge
from hedge.queries import Queries
from hedge.testing.brute_force import BruteForce


def expect(condition: Any, message: str) -> None:
    """Raise AssertionError unless `condition` holds, also where Python skips `assert`."""
    if not condition:
        raise AssertionError(message)


def _close(what: str, found: Any, right: Any) -> None:
    near = np.allclose(found, right, rtol=1e-13, atol=1e-9)
    expect(near, f"{what} is {found}, but brute force gives {right}.")


def check_frequencies(
    draws: Sequence[Hashable], outcomes: Sequence[Hashable], chances: Any
) -> None:
    """Raise AssertionError unless `draws` pass a chi-square test, at about one in a million."""
    seen = Counter(draws)
    counts, expected = np.array([seen[outcome] for outcome in outcomes]), len(draws) * chances
    expect(
        counts[expected > 1e-9].sum() == len(draws), "A draw had no chance, or is not in the class."
    )
    # Outcomes are pooled in order of chance: finely for local faults, coarsely for broad ones.
    order = np.argsort(expected)
    for least in (20, max(20, len(draws) / 8)):
        last = max(int(len(draws) / least) - 1, 0)
        pools = (
            np.minimum(np.cumsum(expected[order][::-1])[::-1] - expected[order], last * least)
            // least
        )
        pooled, wanted = (
            np.bincount(pools.astype(int), part[order]) for part in (counts, expected)
        )
        pooled, wanted = pooled[wanted > 0], wanted[wanted > 0]
        if len(wanted) > 1 and wanted[-1] < 10:
            pooled, wanted = (np.append(part[:-2], part[-2:].sum()) for part in (pooled, wanted))
        if freedom := len(wanted) - 1:
            statistic = ((pooled - wanted) ** 2 / wanted).sum()
            message = f"Draws are biased: chi-square {statistic:.0f} on {freedom} degrees."
            expect(chdtrc(freedom, statistic) > 5e-7, message)


def check_draws(
    subject: Queries, truth: BruteForce, rate: float, given: Any = None, n_draws: int = 4000
) -> None:
    """Check the distribution of draws, and the best hypothesis."""
    draws = [tuple(truth.cls.encode(h)) for h in subject.sample(n_draws, given=given)]
    check_frequencies(draws, truth.values, truth.weigh(rate, given)[0])
    (best, loss), inside = subject.best(given=given), truth.inside(given)
    index, least = truth.values.index(tuple(truth.cls.encode(best))), truth.total[inside].min()
    _close("The best loss", [loss, truth.total[index]], least)
    tied = inside & np.isclose(truth.total, least, rtol=1e-13, atol=1e-13)
    expect(
        inside[index] and truth.lengths[index] <= truth.lengths[tied].min(),
        f"{best} is not the shortest.",
    )


def check_numbers(
    subject: Queries, truth: BruteForce, rate: float, instance: Instance, given: Any = None
) -> None:
    """Check every exact number, to 1e-9."""
    chances, log_partition = truth.weigh(rate, given)
    _close("ln Z", subject.log_partition(given=given), log_partition)
    expected, entropy = chances @ truth.losses(instance), -xlogy(chances, chances).sum()
    _close("The expected loss", subject.expected_loss(*instance, given=given), expected)
    _close("The entropy", subject.entropy(given=given), entropy)
    for index in (0, int(chances.argmax())):
        found = subject.probability(truth.hypotheses[index], given=given)
        _close("A probability", found, chances[index])
    marginals = subject.marginals(given=given)
    if not isinstance(marginals, dict):
        marginals = {
            v.name: {0: 1 - p, 1: p} for v, p in zip(truth.cls.variables, marginals, strict=True)
        }
    for variable, column in zip(truth.cls.variables, zip(*truth.values, strict=True), strict=True):
        right = [chances @ [value == other for other in column] for value in variable.domain]
        _close(f"The marginal of {variable.name}", list(marginals[variable.name].values()), right)
    top = subject.top(7, given=given)
    places = [truth.values.index(tuple(truth.cls.encode(h))) for h, _ in top]
    expect(len(set(places)) == min(7, truth.inside(given).sum()), "top() repeats or omits some.")
    _close("The top", [[p for _, p in top], chances[places]], np.sort(chances)[::-1][: len(top)])


def _check_bounds(learner: Hedge, truth: BruteForce, instance: Instance, given: Any = None) -> None:
    """Check that certified bounds hold the truth, and are as close as was asked."""
    chances, log_partition = truth.weigh(learner.rate, given)
    expected = chances @ truth.losses(instance)
    for (lower, upper), right in (
        (learner.log_partition(given=given, tolerance=0.1), log_partition),
        (learner.expected_loss(*instance, given=given, tolerance=0.1), expected),
    ):
        _close("The nearest point within the bounds", min(max(right, lower), upper), right)
        expect(upper - lower <= 0.1, f"The bounds {lower} and {upper} are too far apart.")


def check_learner(learner: Hedge, truth: BruteForce, instance: Instance, given: Any = None) -> None:
    """Check every query that the learner's engine answers."""
    check_draws(learner, truth, learner.rate, given)
    if learner.engine == "lazy":
        _check_bounds(learner, truth, instance, given)
    else:
        check_numbers(learner, truth, learner.rate, instance, given)
    expect(not learner.sizes().get("lazy", {}).get("rises"), "A refresh raised a bound.")
