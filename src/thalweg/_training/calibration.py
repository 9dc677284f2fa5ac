"""Scoring held-out rows, and the one factor that makes a network's confidence match its record."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._engines.interface import Examples
from thalweg._maths.losses import HEADS

_PRIOR_ROWS = 3.0  # how firmly the factor is held to 1, so that a few easy rows cannot make it huge


class Judgement(NamedTuple):
    loss: float
    score: float  # accuracy, precision at 1 or R²
    sharpness: float  # the calibrating factor that the loss was measured with


class Judge:
    """Scores a network's last sums z on held-out rows.

    Calibration replaces z by centre + sharpness × (z − centre), where the centre is the constant guess.
    So it never changes what an input that says nothing is given.
    """

    def __init__(self, head: str, examples: Examples, centre: NDArray[Any], calibrate: bool) -> None:
        self.head, self.x, self.calibrate = head, examples.x, calibrate and head != "identity"
        self.y, self.centre = examples.y.astype(np.float32).toarray(), centre.astype(np.float32)
        weight = np.ones(len(examples)) if examples.weight is None else examples.weight
        self.weight = weight / weight.sum()

    def __call__(self, z: NDArray[Any], sharpness: float = 1.0) -> Judgement:
        """`sharpness` is where the search for the best one starts."""
        with np.errstate(all="ignore"):
            if self.calibrate:
                sharpness = self._sharpness(z - self.centre, sharpness)
                z = self.centre + np.float32(sharpness) * (z - self.centre)
            return Judgement(float(self.weight @ HEADS[self.head].loss(z, self.y)), self.score(z), sharpness)

    def score(self, z: NDArray[Any]) -> float:
        if self.head == "identity":
            spread = self.weight @ (self.y - self.weight @ self.y) ** 2
            return float(1 - np.mean(self.weight @ (z - self.y) ** 2 / np.where(spread > 0, spread, 1)))
        if z.shape[1] == 1:
            return float(self.weight @ ((z[:, 0] > 0) == (self.y[:, 0] > 0.5)))
        return float(self.weight @ self.y[np.arange(len(z)), z.argmax(axis=1)])

    def baseline(self) -> float:
        """The constant guess's score."""
        return self.score(np.broadcast_to(self.centre, self.y.shape))

    def _sharpness(self, lean: NDArray[Any], sharpness: float) -> float:
        """Newton's method on the loss, which is convex in the factor."""
        prior = _PRIOR_ROWS / len(lean)
        for _ in range(8):
            p = HEADS[self.head].output(self.centre + np.float32(sharpness) * lean)
            leaning = p * lean
            slope = leaning.sum(axis=1) - np.einsum("ij,ij->i", self.y, lean)
            if self.head == "softmax":
                bend = np.einsum("ij,ij->i", leaning, lean) - leaning.sum(axis=1) ** 2
            else:
                bend = np.einsum("ij,ij->i", leaning, lean - leaning)
            change = (self.weight @ slope + prior * (sharpness - 1)) / (max(self.weight @ bend, 0) + prior)
            if not np.isfinite(change):
                break
            sharpness = float(np.clip(sharpness - change, max(sharpness / 2, 0.01), 2 * sharpness))
            if abs(change) < 0.05 * sharpness:
                break
        return sharpness
