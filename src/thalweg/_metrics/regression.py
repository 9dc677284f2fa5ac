"""The scores of predicted numbers."""

import math
from typing import Any

import numpy as np

from thalweg._maths.losses import Objective
from thalweg._metrics.intervals import POSITIVE, Estimate, Floats, mean, r2
from thalweg._metrics.loss import constant_loss, has_loss, loss_terms
from thalweg._targets.labels import Labels


class NumberScorer:
    metric = "r2"

    def __init__(self, labels: Labels, objective: Objective) -> None:
        self.labels, self.objective = labels, objective
        self._batches: list[tuple[Floats, Floats]] = []

    def read(self, y: Any) -> Floats:
        return self.labels.values(y)

    def add(self, outputs: Floats, truth: Floats, weight: Floats, decisions: None = None) -> None:
        self._batches.append((outputs, truth))

    def result(self, weight: Floats) -> tuple[dict[str, Estimate], dict[str, Any]]:
        """The figures that have an interval, and the rest."""
        outputs, truth = map(np.concatenate, zip(*self._batches, strict=True))
        centre, covered = np.average(truth, 0, weight), has_loss(self.objective, truth)
        estimates = {
            "r2": r2(outputs, truth, weight),
            "rmse": _rmse(outputs - truth, weight),
            "mae": mean(abs(outputs - truth).mean(axis=1), weight),
            "loss": mean(loss_terms(self.objective, outputs, truth).sum(axis=1), weight)
            if covered
            else Estimate(None),
        }
        return estimates, {
            "baseline": None if estimates["r2"].value is None else 0.0,
            "baseline_guess": centre.tolist() if self.labels.form == "matrix" else float(centre[0]),
            "baseline_rmse": _rmse(truth - centre, weight).value,
            "baseline_mae": constant_loss(Objective("absolute_error", "linear"), truth, weight) / len(centre),
            "baseline_loss": constant_loss(self.objective, truth, weight) if covered else None,
        }


def _rmse(errors: Floats, weight: Floats) -> Estimate:
    squares = (errors**2).mean(axis=1)
    root = math.sqrt(np.average(squares, weights=weight))
    return Estimate(root, squares / (2 * root or 1), POSITIVE)
