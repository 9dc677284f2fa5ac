"""Scoring the validation set, and temperature scaling, which makes confidence match accuracy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._engines.interface import Examples
from thalweg._maths.activations import linear
from thalweg._maths.losses import LOSSES, Objective
from thalweg._targets.scale import TargetScale

_PRIOR_ROWS = 3.0  # how firmly 1/T is held to 1, so that a few easy rows cannot make it huge
_BLOCK = 1 << 17  # logits that are worked on at a time, to stay in the cache


@dataclass(frozen=True)
class Validation:
    loss: float
    score: float  # accuracy, precision at 1 or R²
    inverse_temperature: float  # that the loss was measured with


class Validator:
    """Scores a network's logits z on the validation set.

    Calibration replaces z by centre + (z − centre)/T, where the centre is the constant guess's logits.
    So it never changes what an input that says nothing is given.
    """

    def __init__(
        self,
        objective: Objective,
        regression: bool,
        examples: Examples,
        centre: NDArray[Any],
        calibrate: bool,
        scale: TargetScale | None = None,
    ) -> None:
        self.finished = scale.floored if scale else linear
        self.objective, self.regression, self.x = objective, regression, examples.x
        self.calibrate = calibrate and objective.loss == "cross_entropy" and not regression
        self.y, self.centre = examples.y.astype(np.float32).toarray(), centre.astype(np.float32)
        weight = np.ones(len(examples)) if examples.weight is None else examples.weight
        self.weight = weight / weight.sum()

    def __call__(self, z: NDArray[Any], inverse_temperature: float = 1.0) -> Validation:
        """`inverse_temperature` is where the search for the best one starts."""
        with np.errstate(all="ignore"):
            if self.calibrate:
                offset = z - self.centre
                inverse_temperature = self._calibrated(offset, inverse_temperature)
                z = np.add(
                    self.centre, np.multiply(offset, np.float32(inverse_temperature), out=offset), out=offset
                )
            return Validation(self.loss(z), self.score(z), inverse_temperature)

    def loss(self, z: NDArray[Any], unit: Any = 1.0) -> float:
        """`unit` multiplies each output's part."""
        terms = LOSSES[self.objective.loss].terms
        return float(
            self._mean(lambda z, y: (terms(self.objective, self.finished(z), y) * unit).sum(axis=1), z)
        )

    def _mean(self, of_rows: Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]], z: NDArray[Any]) -> Any:
        """The weighted mean of what `of_rows` gives for each row of z and y, along its last axis."""
        step = max(_BLOCK // z.shape[1], 1)
        blocks = [of_rows(z[at : at + step], self.y[at : at + step]) for at in range(0, len(z), step)]
        return np.concatenate(blocks, axis=-1) @ self.weight

    def score(self, z: NDArray[Any]) -> float:
        if self.regression:
            variance = self.weight @ (self.y - self.weight @ self.y) ** 2
            error = self.weight @ (self.objective.output(self.finished(z)) - self.y) ** 2
            return float(1 - np.mean(error / np.where(variance > 0, variance, 1)))
        if z.shape[1] == 1:
            return float(self.weight @ ((z[:, 0] > 0) == (self.y[:, 0] > 0.5)))
        return float(self.weight @ self.y[np.arange(len(z)), z.argmax(axis=1)])

    def _calibrated(self, offset: NDArray[Any], inverse_temperature: float) -> float:
        """Newton's method on the loss, which is convex in 1/T."""
        prior = _PRIOR_ROWS / len(offset)

        def derivatives(offset: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
            weighted = self.objective.output(self.centre + np.float32(inverse_temperature) * offset) * offset
            expected = weighted.sum(axis=1)
            if self.objective.output_activation == "softmax":
                curvature = np.einsum("ij,ij->i", weighted, offset) - expected**2
            else:
                curvature = np.einsum("ij,ij->i", weighted, offset - weighted)
            return np.array([expected - np.einsum("ij,ij->i", y, offset), curvature])

        for _ in range(8):
            gradient, curvature = self._mean(derivatives, offset)
            change = (gradient + prior * (inverse_temperature - 1)) / (max(curvature, 0) + prior)
            if not np.isfinite(change):
                break
            inverse_temperature = float(
                np.clip(
                    inverse_temperature - change, max(inverse_temperature / 2, 0.01), 2 * inverse_temperature
                )
            )
            if abs(change) < 0.05 * inverse_temperature:
                break
        return inverse_temperature
