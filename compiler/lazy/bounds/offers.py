"""What the tighter bounds share."""

from hedge.compiler.jit import Floats, helper
from hedge.compiler.lazy.scratch import BOUND, LOSS

MARGIN = 0.01
"""Added to these bounds: it covers rounding, and lets a subtree get under one in finite work."""


@helper
def offer(floats: Floats, branch: int, rate: float, log_mass: float) -> None:
    """Offer a bound: `log_mass` times the factor for the sure loss."""
    floats[BOUND, branch] = min(floats[BOUND, branch], log_mass - rate * floats[LOSS, branch])
