"""Whether a model's probabilities mean what they say, and what comes of answering only some rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._metrics.intervals import SHARE, Estimate, Floats

_RELIABILITY_BINS = 15
_MIN_CONFIDENCES = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def fraction(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _bins(confidence: Floats) -> NDArray[np.intp]:
    return np.clip((confidence * _RELIABILITY_BINS).astype(np.intp), 0, _RELIABILITY_BINS - 1)


def calibration_error(confidence: Floats, right: NDArray[np.bool_], weight: Floats) -> Estimate:
    """How far the top label's probability is from how often it is right, in bins of equal width."""
    bins = _bins(confidence)
    gaps = np.bincount(bins, weight * (confidence - right))
    return Estimate(float(abs(gaps).sum() / weight.sum()), np.sign(gaps)[bins] * (confidence - right), SHARE)


def reliability(confidence: Floats, right: NDArray[np.bool_], weight: Floats) -> list[dict[str, Any]]:
    """The same bins, as a table."""
    bins = _bins(confidence)
    rows, whole = np.bincount(bins), np.bincount(bins, weight)
    claimed, earned = np.bincount(bins, weight * confidence), np.bincount(bins, weight * right)
    return [
        {
            "low": index / _RELIABILITY_BINS,
            "high": (index + 1) / _RELIABILITY_BINS,
            "rows": int(rows[index]),
            "confidence": fraction(claimed[index], whole[index]),
            "accuracy": fraction(earned[index], whole[index]),
        }
        for index in np.flatnonzero(whole).tolist()
    ]


def coverage(
    confidence: Floats, right: NDArray[np.bool_], weight: Floats, metric: str
) -> list[dict[str, Any]]:
    """The share of rows that get an answer, and the score on them, as the least confidence rises."""
    return [
        {
            "min_confidence": least,
            "rows": int(answered.sum()),
            "coverage": fraction(weight[answered].sum(), weight.sum()),
            metric: fraction(weight[answered & right].sum(), weight[answered].sum()),
        }
        for least in _MIN_CONFIDENCES
        if not (answered := confidence >= least).all() or least in (0, _MIN_CONFIDENCES[-1])
    ]
