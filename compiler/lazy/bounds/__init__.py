"""Bounds on a branch's total weight that beat mass * exp(-rate * sure loss).

Each lowers BOUND where it is better. None of them is a bound on single assignments, and the
branches of a node need not sum to less than its own bound: the sampler allows for both.
"""
