"""The mixture's probability of new rows."""

import math

import numpy as np

from hedge.classes.features import Codes
from hedge.compiler.budget import Meter
from hedge.compiler.jit import Floats
from hedge.compiler.structures.grammar import ChartTally
from hedge.compiler.structures.linear import Tally
from hedge.density.parameters import Parameters

_LOG_ERROR = math.log(1e-14)  # Relative; below the rounding of a whole pass.
_MOST_TERMS = 400_000


def log_prob(
    parameters: Parameters, log_weights: Floats, tally: Tally, codes: Codes, meter: Meter
) -> Floats:
    """Return each row's log probability: the total weight with the row, over that without.

    That is a pass for each distinct row, unless the likely structures are few enough to settle it.
    """
    rows, where = np.unique(codes, axis=0, return_inverse=True)
    logs = np.full(len(rows), np.nan)
    if isinstance(tally, ChartTally) and tally.grammar.costs[0] > 200 * len(log_weights):
        logs = _from_likely(parameters, tally, rows, meter) if len(rows) else logs
    for place in np.flatnonzero(np.isnan(logs)):
        meter.check_time()
        terms, constant = parameters.row_scores(rows[place])
        after = parameters.family.tally(log_weights + terms, meter)
        assert after is not None
        logs[place] = constant + after.log_total - tally.log_total
    return logs[where.ravel()]


def _from_likely(parameters: Parameters, tally: ChartTally, rows: Codes, meter: Meter) -> Floats:
    """Return the log probabilities that a pruned chart proves, and NaN for the rest.

    No structure gives a row more than 1, so what is pruned adds at most its own probability.
    """
    grammar, logs = tally.grammar, np.full(len(rows), np.nan)
    typical = parameters.model(grammar.vector(tally.chart.best()))
    least = math.exp(max(typical.log_prob_of_codes(rows).min() + _LOG_ERROR - 12, -700))
    worth = grammar.costs[0] * len(rows) / (20_000 + 100 * len(rows))
    pruned = tally.chart.pruned(least, min(worth, _MOST_TERMS, meter.memory / 2000), meter)
    if pruned is None:
        return logs
    rules, step = pruned.rules, max(1, min(1024, 2**22 // len(pruned.terms)))
    for start in range(0, len(rows), step):
        meter.check_time()
        terms, constants = zip(*map(parameters.row_scores, rows[start : start + step]), strict=True)
        factors = np.stack([grammar.rule_logs(row)[rules] for row in terms], axis=1)
        logs[start : start + step] = pruned.log_mean(factors) + constants
    return np.where(logs + _LOG_ERROR > math.log(pruned.dropped or 1e-300), logs, np.nan)
