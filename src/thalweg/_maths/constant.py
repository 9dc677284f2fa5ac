"""The one prediction for all rows that has the least loss. A descent starts there, and must beat it."""

from dataclasses import replace

import numpy as np

from thalweg._maths.activations import Array
from thalweg._maths.losses import LOSSES, Objective


def best_constant(objective: Objective, y: Array, weight: Array) -> Array:
    """A value for each output, from the (rows, outputs) targets."""
    if LOSSES[objective.loss].aims_at_mean:
        return np.average(y, 0, weight)
    if objective.loss not in ("absolute_error", "quantile", "huber"):
        return _by_bisection(replace(objective, output_activation="linear"), y, weight)
    level = objective.quantile if objective.loss == "quantile" else 0.5
    guess = np.quantile(y, level, axis=0, weights=weight, method="inverted_cdf")
    for _ in range(20 * (objective.loss == "huber")):  # iteratively reweighted least squares
        guess = np.average(y, 0, weight[:, None] / np.maximum(abs(y - guess), objective.huber_delta))
    return guess


def _by_bisection(objective: Objective, y: Array, weight: Array) -> Array:
    """Where, between the least and the greatest target, the mean derivative changes its sign."""
    low, high = y.min(axis=0), y.max(axis=0)
    for _ in range(40):
        middle = (low + high) / 2
        rising = weight @ objective.gradient(np.broadcast_to(middle, y.shape), y) > 0
        low, high = np.where(rising, low, middle), np.where(rising, middle, high)
    return (low + high) / 2
