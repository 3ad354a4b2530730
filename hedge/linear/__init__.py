"""Online gradient descent and the Perceptron: learners that score a row x as w . x."""

from hedge.linear.learners import OGD, Perceptron
from hedge.linear.traces import LinearTrace

__all__ = ["OGD", "LinearTrace", "Perceptron"]
