"""95% intervals of scores, from NumPy alone, since every training run asks for one."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._targets.labels import Labels

Floats = NDArray[np.float64]

Z = 1.959964  # 95% of a normal distribution lies within this many deviations


def score_interval(
    labels: Labels, outputs: Floats, y: Any, weight: Floats | None = None
) -> list[float] | None:
    """Of the accuracy, precision at 1 or R² of `outputs`, against targets as `Labels.encode` gives them."""
    weight = np.ones(len(outputs)) if weight is None else weight
    if labels.task == "regression":
        r2, influence = r2_influence(outputs, y.toarray() if sparse.issparse(y) else y, weight)
        return normal_interval(r2, influence, weight, high=1.0)
    chosen = y[np.arange(len(outputs)), outputs.argmax(axis=1)] > 0.5
    return share_interval(chosen == (outputs[:, 0] > 0.5) if labels.task == "binary" else chosen, weight)


def effective_rows(weight: Floats) -> float:
    """How many rows of equal weight would give as steady a mean (Kish)."""
    relative = weight / weight.max()
    return float(relative.sum() ** 2 / (relative**2).sum())


def share_interval(right: NDArray[np.bool_], weight: Floats) -> list[float] | None:
    return wilson(float(np.average(right, weights=weight)), effective_rows(weight)) if weight.any() else None


def wilson(share: float, rows: float) -> list[float]:
    """Wilson's interval, which holds for few rows and for shares near 0 or 1."""
    pull = Z**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return [max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin))]


def standard_error(values: Floats, weight: Floats) -> float | None:
    """Of the weighted mean of `values`. One row has none."""
    if (rows := np.count_nonzero(weight)) < 2:
        return None
    deviations = weight / weight.sum() * (values - np.average(values, weights=weight))
    return float(np.hypot.reduce(deviations)) * math.sqrt(rows / (rows - 1))


def normal_interval(
    score: float | None, influence: Floats, weight: Floats, low: float = -math.inf, high: float = math.inf
) -> list[float] | None:
    """Around a score that varies from sample to sample as the mean of the rows' `influence` does."""
    if score is None or (error := standard_error(influence, weight)) is None:
        return None
    return [max(low, score - Z * error), min(high, score + Z * error)]


def r2_influence(outputs: Floats, truth: Floats, weight: Floats) -> tuple[float | None, Floats]:
    """R², averaged over the outputs, and each row's influence on it by the delta method.

    A target that never varies has no R².
    """
    if not weight.any() or not (unit := np.ptp(truth[weight > 0], axis=0)).all():
        return None, np.zeros(len(truth))
    squares = ((outputs - truth) / unit) ** 2
    spreads = ((truth - np.average(truth, 0, weight)) / unit) ** 2
    variance = np.average(spreads, 0, weight)
    unexplained = np.average(squares, 0, weight) / variance
    return float(1 - unexplained.mean()), ((unexplained * spreads - squares) / variance).mean(axis=1)
