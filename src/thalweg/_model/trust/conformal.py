"""Split conformal prediction.

Each held-out row has a score that says how wrong the model was on it. If a new row is like those rows, its
score is at most the k-th smallest of their n with probability k / (n + 1), whatever the model.
"""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._model.trust.groups import Floats, Groups, correlation, group_size

USUAL_COVERAGE = 0.9

_LEVELS = np.concatenate([np.arange(1, 500) / 500, [0.999, 0.9999, 1]])
# Stored models depend on these.
_CLASS_LEVELS = np.array([0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.925, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999])
_ROWS_A_KNOT, _MOST_KNOTS = 250, 12
_CROSS_FITS = 5
_CAP_SHARE = 0.01  # of the training targets, at their very end, that shows them to be cut off there
_BANDS = 8  # of a column, in which its effect on the target is measured
_FURTHEST = 1e6  # training ranges, past which an interval grows no wider


def _design_effect(scores: Floats, groups: Groups) -> float:
    return (
        1.0
        if groups is None
        else 1 + correlation(scores > np.median(scores), groups) * (group_size(groups) - 1)
    )


def _ranks(scores: Floats, groups: Groups, levels: Floats) -> tuple[NDArray[np.intp], float]:
    """Which score, counted from the smallest, covers each level, and the n + 1 that it is a share of.

    A new group stands for as many rows as the design effect. That is never so many that 90% is out of reach.
    """
    whole = len(scores) + max(min(_design_effect(scores, groups), len(scores) / 9), 1)
    return np.ceil(levels * whole - 1e-9).astype(np.intp), whole


@dataclass(frozen=True, eq=False)
class ScoreQuantiles:
    """A new row's score is at most `scores[i]` with a probability of at least `levels[i]`."""

    rows: int
    levels: Floats
    scores: Floats

    @classmethod
    def of(cls, scores: Floats, groups: Groups = None) -> "ScoreQuantiles":
        wanted, whole = _ranks(scores, groups, _LEVELS)
        ranks = np.unique(np.minimum(wanted, len(scores)))
        return cls(len(scores), ranks / whole, np.sort(scores)[ranks - 1])

    @property
    def independent_rows(self) -> float:
        """How many the held-out rows are worth."""
        return float(self.levels[-1] / max(1 - self.levels[-1], 1e-12))

    def reaches(self, coverage: float) -> bool:
        return bool(self.levels[-1] >= coverage - 1e-12)

    def at(self, coverage: float) -> float:
        if isinstance(coverage, bool) or not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise InputError(f"The coverage cannot be {coverage!r}. Give a share below 1, such as 0.9.")
        if not self.reaches(coverage):
            most = np.floor(self.levels[-1] * 1e4) / 1e4
            raise InputError(
                f"{self.rows:,} held-out rows can promise a coverage of {most:g} "
                "at most. Ask for less, or train on more rows."
            )
        return float(self.scores[np.searchsorted(self.levels, coverage - 1e-12)])

    def is_sound(self) -> bool:
        shaped = self.levels.ndim == 1 and self.levels.shape == self.scores.shape and len(self.levels) > 0
        return shaped and bool(np.isfinite([self.levels, self.scores]).all())


@dataclass(frozen=True, eq=False)
class SetModel(ScoreQuantiles):
    """Sets of labels. A row's score is minus the least probability of its true labels.

    `limits` has, for each class and level, the probability that so many of that class's rows reach, or zero
    where the class has too few held-out rows. A model of an earlier release has no `limits`.
    """

    limits: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def fit(cls, probabilities: Floats, truth: NDArray[np.bool_], groups: Groups = None) -> "SetModel":
        limits = np.zeros((truth.shape[1], len(_CLASS_LEVELS)))
        rows, places = np.nonzero(truth)
        by_class = np.split(rows[np.argsort(places, kind="stable")], np.cumsum(np.bincount(places))[:-1])
        for place, members in enumerate(by_class):
            own = probabilities[members, place]
            ranks, _ = _ranks(
                -own, None if groups is None or not len(own) else groups[members], _CLASS_LEVELS
            )
            enough = ranks <= len(own)
            limits[place, enough] = np.maximum(np.sort(own)[-ranks[enough]], 1e-300)
        pooled = ScoreQuantiles.of(-probabilities.min(axis=1, where=truth, initial=1.0), groups)
        return cls(pooled.rows, pooled.levels, pooled.scores, limits)

    def too_few(self, coverage: float) -> NDArray[np.bool_]:
        """The classes that have too few held-out rows to be promised `coverage` by themselves."""
        level = np.searchsorted(_CLASS_LEVELS, coverage - 1e-12)
        return np.count_nonzero(self.limits[:, level:], axis=1) == 0

    def thresholds(self, coverage: float, several: bool) -> Floats:
        """The probability from which each class is in a set, or one for them all."""
        pooled, level = -self.at(coverage), np.searchsorted(_CLASS_LEVELS, coverage - 1e-12)
        if not self.limits.size:
            return np.array([pooled])
        own = np.where(self.limits > 0, self.limits, 1.0)[:, : level + 1].min(axis=1)
        # Where the classes' own promises do not add up to one for every row, the pooled limit makes that.
        return np.minimum(own, pooled) if several or self.too_few(coverage).any() else own

    def fits(self, classes: int) -> bool:
        shaped = self.limits.shape in ((0, 0), (classes, len(_CLASS_LEVELS)))
        return shaped and bool(np.isfinite(self.limits).all()) and self.is_sound()


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """How much an interval widens for a number or a date outside `low` to `high`: by `slopes` a unit.

    Nothing shows whether a column's effect goes on, stops or doubles out there, so the interval allows for
    each. `places` are among the profiled columns.

    `clocks`, among `places`, are the columns that never fell as time went on. One may turn back in a later
    row, as the month does in the first new year. Nothing shows whether its effect was its own or the time's,
    so half of the way back from `high` then counts as outside.
    """

    places: NDArray[np.int64]
    low: Floats
    high: Floats
    slopes: Floats
    clocks: tuple[int, ...] = ()

    @classmethod
    def fit(
        cls, values: Floats, y: Floats, low: Floats, high: Floats, doubts: Floats, clocks: tuple[int, ...]
    ) -> "Extrapolation | None":
        """From some training rows' `values`, as `measure` gives them. `doubts` multiply the slopes."""
        slopes = np.zeros(len(low))
        with np.errstate(all="ignore"):
            for place in np.flatnonzero((high > low) & (doubts > 0)):
                slopes[place] = doubts[place] * _slope(values[:, place], y)
        places = np.flatnonzero(np.isfinite(slopes) & (slopes > 0)).astype(np.int64)
        clocks = tuple(np.flatnonzero(np.isin(places, clocks)).tolist())
        return cls(places, low[places], high[places], slopes[places], clocks) if len(places) else None

    @property
    def furthest(self) -> Floats:
        return _FURTHEST * (self.high - self.low)

    @property
    def is_clock(self) -> Floats:
        return np.isin(np.arange(len(self.places)), self.clocks).astype(np.float64)

    def __call__(self, values: Floats) -> Floats:
        """For the column that is furthest out. Columns that move together must not count twice."""
        own = values[:, self.places]
        later = ((own > self.high) * self.is_clock).max(axis=1, keepdims=True)
        with np.errstate(over="ignore", invalid="ignore"):
            back = (self.high - own) * self.is_clock * later / 2
            past = np.clip(np.fmax(np.maximum(self.low - own, own - self.high), back), 0, self.furthest)
        return (np.nan_to_num(past) * self.slopes).max(axis=1)

    def is_sound(self, roles: list[str]) -> bool:
        parts = self.places, self.low, self.high, self.slopes
        return (
            {part.shape for part in parts} == {(max(self.places.size, 1),)}
            and all(np.isfinite(part).all() for part in parts)
            and all(0 <= place < len(roles) and roles[place] in ("number", "date") for place in self.places)
        )


def _slope(values: Floats, y: Floats) -> float:
    """How fast y's mean moves with a column's values, less what chance explains."""
    known = ~np.isnan(values)
    if known.sum() < 2 * _BANDS or not (unit := abs(y[known]).max()):
        return 0.0
    ordered, y = np.sort(values[known]), y[known] / unit
    bands = np.searchsorted(ordered, values[known]) * _BANDS // len(ordered)
    means = (np.bincount(bands, y) / np.maximum(np.bincount(bands), 1))[bands]
    chance = 2 * _BANDS * np.var(y - means) / len(y)
    rise = unit * np.sqrt(12 * max(means.var() - chance, 0))  # a straight line's, from its variance
    return float(rise / (ordered[-1] - ordered[0]))


@dataclass(frozen=True, eq=False)
class IntervalModel:
    """One output's intervals: the prediction ± score × spread, kept within `low` and `high`.

    The spread follows the prediction, along a broken line through `knots` and `spreads`, and grows by
    `extrapolation` as a row leaves the training rows behind.
    """

    quantiles: ScoreQuantiles
    knots: Floats
    spreads: Floats
    low: float | None
    high: float | None
    extrapolation: Extrapolation | None = None
    widening: float = 1.0  # that is in `spreads` already, since intervals missed in later periods

    @classmethod
    def fit(
        cls, predictions: Floats, y: Floats, all_targets: Floats, groups: Groups = None
    ) -> "IntervalModel":
        """A row is scored by a line that was drawn without its group, so that the scores do not flatter.

        Those lines have as many knots as the final one, or their scores would not hold for it.
        """
        errors, scores = abs(y - predictions), np.empty(len(y))
        rows = len(y) / _design_effect(errors, groups)
        bands = int(np.clip(rows // _ROWS_A_KNOT, 1 + (rows >= 100), _MOST_KNOTS))
        part = (
            np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        ) % _CROSS_FITS
        for own in np.unique(part):
            others = (part != own) | (not part.any())
            line = _spread_line(predictions[others], errors[others], min(bands, others.sum()))
            scores[part == own] = errors[part == own] / np.interp(predictions[part == own], *line)
        low, high = (_cap(all_targets, end) for end in (all_targets.min(), all_targets.max()))
        if low is None and all_targets.min() >= 0:
            low = 0.0
        return cls(ScoreQuantiles.of(scores, groups), *_spread_line(predictions, errors, bands), low, high)

    def scores(self, predictions: Floats, y: Floats) -> Floats:
        return abs(y - predictions) / np.interp(predictions, self.knots, self.spreads)

    def bounds(self, predictions: Floats, coverage: float, values: Floats | None = None) -> Floats:
        """(rows, 2). A prediction beyond `low` or `high` is still inside its own interval."""
        spread = np.interp(predictions, self.knots, self.spreads)
        if self.extrapolation and values is not None:
            spread += self.extrapolation(values)
        reach = self.quantiles.at(coverage) * spread
        lower = np.maximum(predictions - reach, -np.inf if self.low is None else self.low)
        upper = np.minimum(predictions + reach, np.inf if self.high is None else self.high)
        return np.column_stack([np.minimum(lower, predictions), np.maximum(upper, predictions)])

    def is_sound(self, roles: list[str]) -> bool:
        shaped = self.knots.ndim == 1 and self.knots.shape == self.spreads.shape and len(self.knots) > 0
        parts = self.quantiles.is_sound() and (not self.extrapolation or self.extrapolation.is_sound(roles))
        return shaped and bool(np.isfinite([self.knots, self.spreads]).all()) and parts


def _spread_line(predictions: Floats, errors: Floats, count: int) -> tuple[Floats, Floats]:
    """A knot for each band of the predictions, at the error that nine in ten of its rows stay below."""
    bands = np.array_split(np.argsort(predictions, kind="stable"), count)
    knots, firsts = np.unique([predictions[band].mean() for band in bands], return_index=True)
    spreads = np.array([np.quantile(errors[bands[first]], 0.9) for first in firsts])
    return knots, np.maximum(spreads, 0.01 * spreads.max() or 1.0)


def _cap(targets: Floats, end: float) -> float | None:
    return float(end) if np.count_nonzero(targets == end) >= max(_CAP_SHARE * len(targets), 20) else None
