"""Scores with their 95% intervals, from NumPy alone, since every training run asks for one.

By the delta method, a score varies from sample to sample as a mean does: the mean of each row's influence on
it. Two models' influences on the same rows can be subtracted, which gives the paired test. Where rows come in
groups, each group's influences are added up first.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._model.trust.groups import Groups, design_effect
from thalweg._model.trust.rule import DecisionRule, choose
from thalweg._targets.labels import Labels

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

Z = 1.959964  # 95% of a normal distribution lies within this many deviations
SHARE, POSITIVE = (0.0, 1.0), (0.0, math.inf)


class Estimate(NamedTuple):
    """A score. `value` is None where the rows leave it undefined, and `influence` where it is not known.

    A share of some rows, such as the accuracy, also has its `hits` and the rows that they are `among`.
    """

    value: float | None
    influences: Floats | Callable[[], Floats] | None = None  # or a way to them, which saves their memory
    bounds: tuple[float, float] = (-math.inf, math.inf)
    hits: Flags | None = None
    among: Flags | None = None

    @property
    def influence(self) -> Floats | None:
        return self.influences() if callable(self.influences) else self.influences

    def error(self, weight: Floats, groups: Groups = None) -> float | None:
        """The standard error. One row or one group has none."""
        if (
            self.value is None
            or (influence := self.influence) is None
            or (count := units(weight, groups)) < 2
        ):
            return None
        deviations = weight / weight.sum() * (influence - np.average(influence, weights=weight))
        totals = deviations if groups is None else np.bincount(groups, deviations)
        return float(np.hypot.reduce(totals)) * math.sqrt(count / (count - 1))

    def independent_rows(self, weight: Floats, groups: Groups = None) -> float:
        """How many independent rows of equal weight would give as steady a share."""
        assert self.hits is not None
        assert self.among is not None
        rows = self.among & (weight > 0)
        weight, groups = weight[rows], None if groups is None else groups[rows]
        count = effective_rows(weight) / design_effect(self.hits[rows], groups, weight)
        return count * (Z / _deviations(weight, groups)) ** 2

    def interval(self, weight: Floats, groups: Groups = None) -> list[float] | None:
        if self.value is not None and self.hits is not None:
            return wilson(self.value, self.independent_rows(weight, groups))
        if self.value is None or (error := self.error(weight, groups)) is None:
            return None
        margin = _deviations(weight, groups) * error
        return [max(self.bounds[0], self.value - margin), min(self.bounds[1], self.value + margin)]


def units(weight: Floats, groups: Groups) -> int:
    """How many rows, or groups, have any weight."""
    return int(np.count_nonzero(weight if groups is None else np.bincount(groups, weight)))


def _deviations(weight: Floats, groups: Groups) -> float:
    """The standard errors in half an interval: Student's number for groups, which are often few."""
    if groups is None:
        return Z
    from scipy.special import stdtrit

    return float(stdtrit(max(effective_rows(np.bincount(groups, weight).astype(float)) - 1, 1), 0.975))


def mean(values: NDArray[Any], weight: Floats, bounds: tuple[float, float] = POSITIVE) -> Estimate:
    return Estimate(float(np.average(values, weights=weight)), values.astype(float), bounds)


def ratio(parts: NDArray[Any], wholes: NDArray[Any], weight: Floats, bounds: tuple[float, float]) -> Estimate:
    if not (whole := np.average(wholes, weights=weight)):
        return Estimate(None)
    value = float(np.average(parts, weights=weight) / whole)
    return Estimate(value, lambda: (parts - value * wholes) / whole, bounds)


def share(hits: Flags, weight: Floats, among: Flags | None = None) -> Estimate:
    """Of the rows, or of those in `among`, that are hits."""
    among = np.ones(len(hits), bool) if among is None else among
    return ratio(hits & among, among, weight, SHARE)._replace(hits=hits & among, among=among)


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


def main_score(
    labels: Labels, outputs: Floats, y: Any, weight: Floats, rule: DecisionRule | None = None
) -> Estimate:
    """The accuracy, precision at 1 or R² of `outputs`, against targets as `Labels.encode` gives them."""
    if labels.task == "regression":
        return r2(outputs, y.toarray() if sparse.issparse(y) else y, weight)
    rows = np.arange(len(outputs))
    answers = outputs.argmax(axis=1) if labels.task == "multilabel" else choose(labels.task, outputs, rule)
    if labels.task == "binary":
        return share((y[rows, np.zeros_like(rows)] > 0.5) == answers, weight)
    return share(y[rows, answers] > 0.5, weight)


def effective_rows(weight: Floats) -> float:
    """How many rows of equal weight would give as steady a mean (Kish)."""
    relative = weight / weight.max()
    return float(relative.sum() ** 2 / (relative**2).sum())


def wilson(value: float, rows: float) -> list[float]:
    """Wilson's interval for a share, which holds for few rows and near 0 or 1."""
    pull = Z**2 / rows
    centre = (value + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    return [max(0.0, min(value, centre - margin)), min(1.0, max(value, centre + margin))]


def at_most(value: Any, rows: Any, chance: Any) -> Any:
    """The probability that a share of so many rows is `value` or less, if each is a hit with `chance`."""
    from scipy.special import betainc

    return np.where(
        value >= 1, 1.0, betainc(np.maximum(rows * (1 - value), 1e-9), rows * value + 1, 1 - chance)
    )
