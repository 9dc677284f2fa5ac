"""Scores with their 95% intervals, from NumPy alone, since every training run asks for one.

By the delta method, a score varies from sample to sample as a mean does: the mean of each row's influence on
it. Two models' influences on the same rows can be subtracted, which gives the paired test.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._targets.labels import Labels

Floats = NDArray[np.float64]

Z = 1.959964  # 95% of a normal distribution lies within this many deviations
SHARE, POSITIVE = (0.0, 1.0), (0.0, math.inf)


class Estimate(NamedTuple):
    """`value` is None where the rows leave it undefined, and `influence` where it was not worked out."""

    value: float | None
    influence: Floats | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def error(self, weight: Floats) -> float | None:
        """The standard error. One row has none."""
        if self.value is None or self.influence is None or (rows := np.count_nonzero(weight)) < 2:
            return None
        deviations = weight / weight.sum() * (self.influence - np.average(self.influence, weights=weight))
        return float(np.hypot.reduce(deviations)) * math.sqrt(rows / (rows - 1))

    def interval(self, weight: Floats) -> list[float] | None:
        if self.value is None or (error := self.error(weight)) is None:
            return None
        return [max(self.bounds[0], self.value - Z * error), min(self.bounds[1], self.value + Z * error)]


def mean(values: NDArray[Any], weight: Floats, bounds: tuple[float, float] = POSITIVE) -> Estimate:
    return Estimate(float(np.average(values, weights=weight)), values.astype(float), bounds)


def ratio(parts: NDArray[Any], wholes: NDArray[Any], weight: Floats, bounds: tuple[float, float]) -> Estimate:
    if not (whole := np.average(wholes, weights=weight)):
        return Estimate(None)
    value = float(np.average(parts, weights=weight) / whole)
    return Estimate(value, (parts - value * wholes) / whole, bounds)


def r2(outputs: Floats, truth: Floats, weight: Floats) -> Estimate:
    """Averaged over the outputs. A target that never varies has none."""
    if not (unit := np.ptp(truth[weight > 0], axis=0)).all():
        return Estimate(None)
    squares = ((outputs - truth) / unit) ** 2
    spreads = ((truth - np.average(truth, 0, weight)) / unit) ** 2
    variance = np.average(spreads, 0, weight)
    unexplained = np.average(squares, 0, weight) / variance
    influence = ((unexplained * spreads - squares) / variance).mean(axis=1)
    return Estimate(float(1 - unexplained.mean()), influence, (-math.inf, 1.0))


def main_score(labels: Labels, outputs: Floats, y: Any, weight: Floats) -> Estimate:
    """The accuracy, precision at 1 or R² of `outputs`, against targets as `Labels.encode` gives them."""
    if labels.task == "regression":
        return r2(outputs, y.toarray() if sparse.issparse(y) else y, weight)
    chosen = y[np.arange(len(outputs)), outputs.argmax(axis=1)] > 0.5
    return mean(chosen == (outputs[:, 0] > 0.5) if labels.task == "binary" else chosen, weight, SHARE)


def score_interval(
    labels: Labels, outputs: Floats, y: Any, weight: Floats | None = None
) -> list[float] | None:
    """The main score's."""
    weight = np.ones(len(outputs)) if weight is None else weight
    return main_interval(labels, main_score(labels, outputs, y, weight), weight) if weight.any() else None


def main_interval(labels: Labels, score: Estimate, weight: Floats) -> list[float] | None:
    if labels.task == "regression" or score.value is None:
        return score.interval(weight)
    return wilson(score.value, effective_rows(weight))


def effective_rows(weight: Floats) -> float:
    """How many rows of equal weight would give as steady a mean (Kish)."""
    relative = weight / weight.max()
    return float(relative.sum() ** 2 / (relative**2).sum())


def wilson(share: float, rows: float) -> list[float]:
    """Wilson's interval, which holds for few rows and for shares near 0 or 1."""
    pull = Z**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return [max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin))]
