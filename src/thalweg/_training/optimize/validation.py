"""Scoring the validation set, and temperature scaling, which makes confidence match accuracy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._engines.interface import Examples
from thalweg._maths.losses import Objective

_PRIOR_ROWS = 3.0  # how firmly 1/T is held to 1, so that a few easy rows cannot make it huge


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
    ) -> None:
        self.objective, self.regression, self.x = objective, regression, examples.x
        self.calibrate = calibrate and objective.loss == "cross_entropy" and not regression
        self.y, self.centre = examples.y.astype(np.float32).toarray(), centre.astype(np.float32)
        weight = np.ones(len(examples)) if examples.weight is None else examples.weight
        self.weight = weight / weight.sum()

    def __call__(self, z: NDArray[Any], inverse_temperature: float = 1.0) -> Validation:
        """`inverse_temperature` is where the search for the best one starts."""
        with np.errstate(all="ignore"):
            if self.calibrate:
                inverse_temperature = self._calibrated(z - self.centre, inverse_temperature)
                z = self.centre + np.float32(inverse_temperature) * (z - self.centre)
            return Validation(
                float(self.weight @ self.objective.value(z, self.y)), self.score(z), inverse_temperature
            )

    def score(self, z: NDArray[Any]) -> float:
        if self.regression:
            spread = self.weight @ (self.y - self.weight @ self.y) ** 2
            return float(
                1
                - np.mean(
                    self.weight @ (self.objective.output(z) - self.y) ** 2 / np.where(spread > 0, spread, 1)
                )
            )
        if z.shape[1] == 1:
            return float(self.weight @ ((z[:, 0] > 0) == (self.y[:, 0] > 0.5)))
        return float(self.weight @ self.y[np.arange(len(z)), z.argmax(axis=1)])

    def baseline(self) -> float:
        """The constant guess's score."""
        return self.score(np.broadcast_to(self.centre, self.y.shape))

    def _calibrated(self, offset: NDArray[Any], inverse_temperature: float) -> float:
        """Newton's method on the loss, which is convex in 1/T."""
        prior = _PRIOR_ROWS / len(offset)
        for _ in range(8):
            p = self.objective.output(self.centre + np.float32(inverse_temperature) * offset)
            weighted = p * offset
            gradient = weighted.sum(axis=1) - np.einsum("ij,ij->i", self.y, offset)
            if self.objective.output_activation == "softmax":
                curvature = np.einsum("ij,ij->i", weighted, offset) - weighted.sum(axis=1) ** 2
            else:
                curvature = np.einsum("ij,ij->i", weighted, offset - weighted)
            change = (self.weight @ gradient + prior * (inverse_temperature - 1)) / (
                max(self.weight @ curvature, 0) + prior
            )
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
