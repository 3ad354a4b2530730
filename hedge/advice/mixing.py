"""The kernels that score the experts, and mix and reweigh them."""

import math
from typing import NamedTuple

import numpy as np

from hedge.compiler.jit import Floats, helper, kernel
from hedge.descent import dot

LINEAR, SQUARED, ABSOLUTE, LOG = range(4)


class State(NamedTuple):
    """A mixture after some rounds."""

    log_weights: Floats
    rate: float  # Infinite until the experts' losses first differ, if it tunes itself.
    gap: float = 0.0  # The sum of loss less mix loss, where that is positive.
    rounds: int = 0


@helper
def _loss_of(loss: int, forecast: float, outcome: float) -> float:
    if loss == LOG:
        return -math.log(max(forecast if outcome else 1 - forecast, 5e-324))
    error = forecast - outcome
    return error * error if loss == SQUARED else abs(error) if loss == ABSOLUTE else forecast


@kernel
def score(loss: int, advice: Floats, outcomes: Floats, out: Floats) -> None:
    """Fill `out` with the loss of each forecast."""
    for t in range(len(advice)):
        for i in range(advice.shape[1]):
            out[t, i] = _loss_of(loss, advice[t, i], outcomes[t])


@kernel
def mix(
    loss: int,
    share: float,
    tunes: bool,
    log_weights: Floats,
    rate: float,
    gap: float,
    rounds: int,
    advice: Floats,
    outcomes: Floats,
    own: Floats,
    weights: Floats,
    forecasts: Floats,
    rates: Floats,
    losses: Floats,
) -> tuple[float, float, int]:
    """Play the rounds of `advice`, in which the experts lose `own`, and fill the last four."""
    n = len(log_weights)
    price = share * math.log(n / share) - math.log1p(-share) if share else 0.0  # Of a round.
    for t in range(len(advice)):
        least, most = np.inf, -np.inf
        for i in range(n):
            weights[t, i] = math.exp(log_weights[i])
            least, most = min(least, own[t, i]), max(most, own[t, i])
        forecasts[t] = dot(weights[t], advice[t])
        losses[t] = _loss_of(loss, forecasts[t], outcomes[t])
        rounds += 1
        if rate == np.inf and most > least:  # The weights are still uniform, at any rate.
            rate = min(2 * math.log(n) / (most - least), 1e100)
        if rate < np.inf:
            for i in range(n):
                log_weights[i] -= rate * (own[t, i] - least)
            gap += max(0.0, losses[t] - least + _normalise(log_weights, 1.0) / rate)
            wanted = (math.log(n) + price * rounds) / gap
            if tunes and wanted < rate:  # The new rate applies to all the losses so far.
                _normalise(log_weights, wanted / rate)
                rate = wanted
            for i in range(n if share else 0):
                log_weights[i] = math.log((1 - share) * math.exp(log_weights[i]) + share / n)
        rates[t] = rate
    return rate, gap, rounds


@helper
def _normalise(log_weights: Floats, power: float) -> float:
    """Raise the weights to a power and scale them to sum to 1; return the log of the divisor."""
    top, total = -np.inf, 0.0
    for i in range(len(log_weights)):
        top = max(top, log_weights[i])
    for i in range(len(log_weights)):  # From the top, or a huge loss would round the sum away.
        log_weights[i] = power * (log_weights[i] - top)
        total += math.exp(log_weights[i])
    log_total = math.log(total)
    for i in range(len(log_weights)):
        log_weights[i] -= log_total
    return power * top + log_total
