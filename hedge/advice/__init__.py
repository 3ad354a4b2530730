"""A few experts with a weight each: fixed share, and forecasts combined from their advice."""

from hedge.advice.learners import FixedShare, Forecaster

__all__ = ["FixedShare", "Forecaster"]
