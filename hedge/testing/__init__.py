"""The conformance suite: a class on every engine, against brute force over its hypotheses."""

from hedge.testing.brute_force import BruteForce
from hedge.testing.classes import check_class
from hedge.testing.queries import check_draws, check_frequencies, check_learner, check_numbers

__all__ = [
    "BruteForce",
    "check_class",
    "check_draws",
    "check_frequencies",
    "check_learner",
    "check_numbers",
]
