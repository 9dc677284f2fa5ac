"""Split conformal prediction.

Each held-out row has a score that says how wrong the model was on it. If a new row is like those rows, its
score is at most the k-th smallest of their n with probability k / (n + 1), whatever the model.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError

Floats = NDArray[np.float64]

_MOST_SCORES = 500
_ROWS_A_KNOT, _MOST_KNOTS = 250, 12
_CROSS_FITS = 5
_CAP_SHARE = 0.01  # of the training targets, at their very end, that shows them to be cut off there


@dataclass(frozen=True, eq=False)
class ScoreQuantiles:
    """A new row's score is at most `scores[i]` with a probability of at least `levels[i]`."""

    rows: int
    levels: Floats
    scores: Floats

    @classmethod
    def of(cls, scores: Floats) -> "ScoreQuantiles":
        rows = len(scores)
        even = np.linspace(0, 1, _MOST_SCORES, endpoint=False)[1:]
        wanted = np.ceil(np.concatenate([even, [0.999, 0.9999, 1]]) * (rows + 1) - 1e-9)
        ranks = np.unique(np.minimum(wanted, rows)).astype(np.intp)
        return cls(rows, ranks / (rows + 1), np.sort(scores)[ranks - 1])

    def at(self, coverage: float) -> float:
        if isinstance(coverage, bool) or not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise InputError(f"The coverage cannot be {coverage!r}. Give a share below 1, such as 0.9.")
        place = np.searchsorted(self.levels, coverage - 1e-12)
        if place == len(self.levels):
            most = np.floor(self.levels[-1] * 1e4) / 1e4
            raise InputError(
                f"{self.rows:,} held-out rows can promise a coverage of {most:g} "
                "at most. Ask for less, or train on more rows."
            )
        return float(self.scores[place])

    def is_sound(self) -> bool:
        shaped = self.levels.ndim == 1 and self.levels.shape == self.scores.shape and len(self.levels) > 0
        return shaped and bool(np.isfinite([self.levels, self.scores]).all())


@dataclass(frozen=True, eq=False)
class IntervalModel:
    """One output's intervals: the prediction ± score × spread, kept within `low` and `high`.

    The spread follows the prediction, along a broken line through `knots` and `spreads`.
    """

    quantiles: ScoreQuantiles
    knots: Floats
    spreads: Floats
    low: float | None
    high: float | None

    @classmethod
    def fit(cls, predictions: Floats, y: Floats, all_targets: Floats) -> "IntervalModel":
        """A row is scored by a line that was drawn without it, so that the scores do not flatter.

        Those lines have as many knots as the final one, or their scores would not hold for it.
        """
        bands = int(np.clip(len(y) // _ROWS_A_KNOT, 1 + (len(y) >= 100), _MOST_KNOTS))
        errors, scores = abs(y - predictions), np.empty(len(y))
        part = np.arange(len(y)) % _CROSS_FITS
        for own in range(min(_CROSS_FITS, len(y))):
            others = (part != own) | (len(y) == 1)
            line = _spread_line(predictions[others], errors[others], bands)
            scores[part == own] = errors[part == own] / np.interp(predictions[part == own], *line)
        low, high = (_cap(all_targets, end) for end in (all_targets.min(), all_targets.max()))
        if low is None and all_targets.min() >= 0:
            low = 0.0
        return cls(ScoreQuantiles.of(scores), *_spread_line(predictions, errors, bands), low, high)

    def bounds(self, predictions: Floats, coverage: float) -> Floats:
        """(rows, 2). A prediction beyond `low` or `high` is still inside its own interval."""
        reach = self.quantiles.at(coverage) * np.interp(predictions, self.knots, self.spreads)
        lower = np.maximum(predictions - reach, -np.inf if self.low is None else self.low)
        upper = np.minimum(predictions + reach, np.inf if self.high is None else self.high)
        return np.column_stack([np.minimum(lower, predictions), np.maximum(upper, predictions)])

    def is_sound(self) -> bool:
        shaped = self.knots.ndim == 1 and self.knots.shape == self.spreads.shape and len(self.knots) > 0
        return shaped and bool(np.isfinite([self.knots, self.spreads]).all()) and self.quantiles.is_sound()


def _spread_line(predictions: Floats, errors: Floats, count: int) -> tuple[Floats, Floats]:
    """A knot for each band of the predictions, at the error that nine in ten of its rows stay below."""
    bands = np.array_split(np.argsort(predictions, kind="stable"), count)
    knots, firsts = np.unique([predictions[band].mean() for band in bands], return_index=True)
    spreads = np.array([np.quantile(errors[bands[first]], 0.9) for first in firsts])
    return knots, np.maximum(spreads, 0.01 * spreads.max() or 1.0)


def _cap(targets: Floats, end: float) -> float | None:
    return float(end) if np.count_nonzero(targets == end) >= max(_CAP_SHARE * len(targets), 20) else None
