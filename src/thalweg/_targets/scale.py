"""The units that a regression is trained in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._maths.losses import LOSSES, Objective
from thalweg._schema.lazy import sparse

Floats = NDArray[np.float64]

_TAIL = 50  # the furthest values, which show how heavy the tail is
_GAP = 8.0  # how many times as far out as the rest an outlier is, at least
_ROWS_AN_OUTLIER = 500
_OFFSET = 0.1  # of the median: below it a log scale is nearly linear, so zeros are at home on it
_KNOTS = 32


@dataclass(frozen=True)
class LogScale:
    """u = log(1 + y / offset), mirrored below zero. The way back is straight between knots, as ReLUs are."""

    offset: float
    top: float  # the largest u in training, past which the way back goes straight on
    shift: float = 0.0  # added to a predicted u, since the mean of a logarithm stands for too low a mean

    @classmethod
    def of(cls, y: Floats) -> LogScale:
        offset = _OFFSET * float(np.median(y[y > 0]))
        return cls(offset, float(np.log1p(y.max() / offset)))

    def applied(self, y: Floats) -> Floats:
        return np.sign(y) * np.log1p(abs(y) / self.offset)

    def hinges(self) -> tuple[Floats, Floats]:
        """Knots and slopes, such that y = Σ slope × relu(u − knot) from zero up. The first knot is zero."""
        knots = np.linspace(0, self.top, _KNOTS + 1)
        return knots[:-1], np.diff(np.diff(self.offset * np.expm1(knots)) / knots[1], prepend=0)

    def predicted(self, u: Floats) -> Floats:
        knots, slopes = self.hinges()
        return np.sign(u + self.shift) * (np.maximum(abs(u + self.shift)[..., None] - knots, 0) @ slopes)


class LastLayer(NamedTuple):
    """y = relu(signs × u − thresholds)·weights, where u is in the target's units or on its log scale."""

    signs: Floats
    thresholds: Floats
    weights: Floats


@dataclass(frozen=True)
class TargetScale:
    """A regression is trained on (y − centre) / spread, and its predictions are taken back.

    An exponential output cannot be shifted, so its centre is zero.
    """

    centre: Floats
    spread: Floats
    limits: Floats | None = None  # from `outlier_limits`
    floor: bool = False  # whether predictions are held at zero or above
    log: LogScale | None = None  # that y is put on first

    @classmethod
    def of(cls, y: Floats, objective: Objective, limits: Floats) -> TargetScale:
        values = _clipped(y, limits)
        largest = abs(values).max(axis=0)
        unit = np.where(largest > 0, largest, 1)  # squares of values near 1e200 would overflow
        varies = values.max(axis=0) > values.min(axis=0)
        centre = np.where(varies, (values / unit).mean(axis=0) * unit, values[0])
        if objective.output_activation == "exp":
            return cls(np.zeros_like(centre), np.where(centre > 0, centre, 1), limits)
        # A constant gets a spread below its last digit, so that it is predicted exactly.
        spread = np.maximum((values / unit).std(axis=0) * varies, 1e-17) * unit
        if objective.loss != "squared_error":  # the others pay little heed to outliers, so neither may this
            low, centre, high = np.quantile(values, [0.1, 0.5, 0.9], axis=0)
            spread = np.where(high > low, high / 2.56 - low / 2.56, spread)  # σ, of a normal distribution
        return cls(centre, spread, limits)

    def logarithmic(self, y: Floats, log: LogScale | None = None) -> TargetScale:
        """This scale's counterpart on `log`, or on a log scale that suits `y`."""
        log = log or LogScale.of(self._clipped(y))
        u = log.applied(self._clipped(y))
        return replace(self, centre=u.mean(axis=0), spread=np.maximum(u.std(axis=0), 1e-6), log=log)

    def covering(self, y: Floats, limits: Floats) -> TargetScale:
        """This scale, widened if `y` lies far outside it. A stream's first rows may show little spread."""
        values, log = _clipped(y, limits), self.log
        if log:
            values = log.applied(values)
            log = replace(log, top=max(log.top, float(abs(values).max())))
        furthest = abs(values - self.centre).mean(axis=0)
        spread = np.where(furthest > 5 * self.spread, furthest, self.spread)
        return replace(self, spread=spread, limits=limits, floor=self.floor and bool((y >= 0).all()), log=log)

    def applied(self, y: sparse.csr_array) -> sparse.csr_array:
        values = self._clipped(y.toarray())
        return sparse.csr_array(
            ((self.log.applied(values) if self.log else values) - self.centre) / self.spread
        )

    def undone(self, y: Floats) -> Floats:
        """The opposite of `applied`."""
        values = y * self.spread + self.centre
        return np.sign(values) * self.log.offset * np.expm1(abs(values)) if self.log else values

    def predicted(self, z: Floats) -> Floats:
        """What the finished model gives where a linear output's logits are `z`."""
        values = z * self.spread + self.centre
        values = self.log.predicted(values) if self.log else values
        return np.maximum(values, 0) if self.floor else values

    def _clipped(self, y: Floats) -> Floats:
        return y if self.limits is None else _clipped(y, self.limits)

    def on_logits(self, output_activation: str) -> tuple[Floats, Floats]:
        """The factor and the shift that take logits to the target's own units, or to its log scale."""
        if output_activation == "exp":
            return np.ones_like(self.spread), np.log(self.spread)
        return self.spread, self.centre + (self.log.shift if self.log else 0)

    def last_layer(self) -> LastLayer | None:
        """The floor at zero and the way back from a log scale as a layer of ReLUs, if there is either.

        A log scale has a unit for each knot, and their mirror images if there is no floor.
        """
        if not self.log:
            outputs = len(self.centre)
            return LastLayer(np.ones(outputs), np.zeros(outputs), np.eye(outputs)) if self.floor else None
        (knots, slopes), sides = self.log.hinges(), np.array([1.0] if self.floor else [1.0, -1.0])
        weights = np.outer(sides, slopes).reshape(-1, 1)
        return LastLayer(np.repeat(sides, len(knots)), np.tile(knots, len(sides)), weights)

    def loss_unit(self, loss: str) -> float:
        """What takes a loss in these units to y's. Several outputs share the mean of theirs."""
        with np.errstate(over="ignore"):
            return float(np.mean(self.spread ** LOSSES[loss].degree))

    def floored(self, z: Floats) -> Floats:
        """Logits as the finished model will have them, though still in these units."""
        return np.maximum(z, -self.centre / self.spread) if self.floor else z


def outlier_limits(y: Floats) -> Floats:
    """For each output: the median, how far from it an outlier is, and the least and most of the others.

    Outliers are a few values beyond a gap that the tail's own weight cannot explain. Under a tail of
    index γ, by Hill's estimator, the furthest is over eᵏᵞ times as far as the next once in eᵏ samples.
    """
    limits = []
    for values in y.T:
        median, reach = np.median(values), np.inf
        distances = abs(values / 2 - median / 2)
        tail = np.log(np.sort(distances[distances > 0]))[::-1]
        most = min(max(len(values) // _ROWS_AN_OUTLIER, 2), len(tail) - _TAIL)
        gaps = np.flatnonzero(-np.diff(tail[: max(most + 1, 0)]) > np.log(_GAP)) + 1
        for count in [*gaps[::-1], 0] if most >= 0 else []:
            rest = tail[count : count + _TAIL]
            gap = max(np.log(_GAP), _GAP * np.mean(rest - rest[-1]))
            if not count or tail[count - 1] > rest[0] + gap:
                with np.errstate(over="ignore"):
                    reach = 2 * np.exp(rest[0] + gap)
                break
        ordinary = values[distances <= reach / 2]
        limits.append([median, reach, ordinary.min(), ordinary.max()])
    return np.array(limits).T


def is_outlier(y: Floats, limits: Floats) -> NDArray[np.bool_]:
    return abs(y / 2 - limits[0] / 2) > limits[1] / 2


def _clipped(y: Floats, limits: Floats) -> Floats:
    """`y` with each outlier as the nearest ordinary value."""
    return np.where(is_outlier(y, limits), np.clip(y, limits[2], limits[3]), y)
