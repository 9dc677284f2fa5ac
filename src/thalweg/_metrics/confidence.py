"""Whether a model's probabilities mean what they say, and what comes of answering only some rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._metrics.intervals import Floats, effective_rows, wilson

_RELIABILITY_BINS = 15
_MIN_CONFIDENCES = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def calibration(confidence: Floats, right: NDArray[np.bool_], weight: Floats) -> dict[str, Any]:
    """How far the top label's probability is from how often it is right, in bins of equal width."""
    bins = np.clip((confidence * _RELIABILITY_BINS).astype(np.intp), 0, _RELIABILITY_BINS - 1)
    rows, whole = np.bincount(bins), np.bincount(bins, weight)
    claimed, earned = np.bincount(bins, weight * confidence), np.bincount(bins, weight * right)
    return {
        "expected_calibration_error": float(np.abs(claimed - earned).sum() / weight.sum()),
        "reliability": [
            {
                "low": index / _RELIABILITY_BINS,
                "high": (index + 1) / _RELIABILITY_BINS,
                "rows": int(rows[index]),
                "confidence": share(claimed[index], whole[index]),
                "accuracy": share(earned[index], whole[index]),
            }
            for index in np.flatnonzero(whole).tolist()
        ],
    }


def coverage(
    confidence: Floats, right: NDArray[np.bool_], weight: Floats, metric: str
) -> list[dict[str, Any]]:
    """The share of rows that get an answer, and the score on them, as the least confidence rises."""
    return [
        {
            "min_confidence": least,
            "rows": int(answered.sum()),
            "coverage": share(weight[answered].sum(), weight.sum()),
            metric: share(weight[answered & right].sum(), weight[answered].sum()),
        }
        for least in _MIN_CONFIDENCES
        if not (answered := confidence >= least).all() or least in (0, _MIN_CONFIDENCES[-1])
    ]


def rule(
    decisions: NDArray[np.intp], truth: sparse.csr_array, weight: Floats, costs: Floats | None
) -> dict[str, Any]:
    """How a decision rule does. `decisions` are columns of `truth`, or −1 where it abstains.

    `cost` is the mean over all the rows, of which one without an answer costs nothing.
    """
    answered = decisions >= 0
    right = answered & (truth[np.arange(len(decisions)), decisions.clip(0)] > 0)
    precision = share(weight[right].sum(), weight[answered].sum())
    cost = None
    if costs is not None:
        each = truth @ np.pad(costs, (0, truth.shape[1] - len(costs)), constant_values=1)
        cost = share(weight @ (each * (answered & ~right)), weight.sum())
    return {
        "rows": int(answered.sum()),
        "answered": share(weight[answered].sum(), weight.sum()),
        "right": precision,
        "interval": None if precision is None else wilson(precision, effective_rows(weight[answered])),
        "cost": cost,
    }
