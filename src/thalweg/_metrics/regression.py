"""The scores of predicted numbers."""

import math
from typing import Any

import numpy as np

from thalweg._maths.losses import Objective
from thalweg._metrics.intervals import POSITIVE, Estimate, Floats, mean, r2, share
from thalweg._metrics.loss import constant_loss, has_loss, loss_terms
from thalweg._metrics.scorer import Scorer
from thalweg._model.trust.prediction import Prediction


class NumberScorer(Scorer):
    metric = "r2"

    def observe(self, prediction: Prediction) -> Floats:
        """The bounds of each output's interval."""
        rows, outputs = prediction.outputs.shape
        return (
            prediction.interval(self.coverage).reshape(rows, 2 * outputs)
            if self.coverage
            else np.empty((rows, 0))
        )

    def read(self, y: Any) -> Floats:
        return self.model.labels.values(y)

    def add(self, outputs: Floats, observed: Floats, truth: Floats, weight: Floats) -> None:
        self.keep({"outputs": outputs, "truth": truth})
        if self.coverage:  # each output has a promise of its own, and the first stands for them
            lower, upper = observed[:, :2].T
            self.keep(
                {
                    "covered": (lower <= truth[:, 0]) & (truth[:, 0] <= upper),
                    "size": upper - lower,
                }
            )

    def estimates(self, weight: Floats) -> dict[str, Estimate]:
        outputs, truth = self.rows["outputs"], self.rows["truth"]
        defined = has_loss(self.objective, truth)
        return {
            "r2": r2(outputs, truth, weight),
            "rmse": _rmse(outputs - truth, weight),
            "mae": mean(abs(outputs - truth).mean(axis=1), weight),
            "mean_error": mean((outputs - truth).mean(axis=1), weight, (-math.inf, math.inf)),
            "loss": mean(loss_terms(self.objective, outputs, truth).sum(axis=1), weight)
            if defined
            else Estimate(None),
        }

    def more_estimates(self, weight: Floats) -> dict[str, Estimate]:
        return {"covered": share(self.rows["covered"], weight)} if self.coverage else {}

    def details(self, weight: Floats) -> dict[str, Any]:
        truth = self.rows["truth"]
        centre, defined = np.average(truth, 0, weight), has_loss(self.objective, truth)
        return {
            "baseline": 0.0 if np.ptp(truth[weight > 0], axis=0).all() else None,
            "baseline_guess": centre.tolist() if self.model.labels.form == "matrix" else float(centre[0]),
            "baseline_rmse": _rmse(truth - centre, weight).value,
            "baseline_mae": constant_loss(Objective("absolute_error", "linear"), truth, weight) / len(centre),
            "baseline_loss": constant_loss(self.objective, truth, weight) if defined else None,
        }

    def misses(self) -> Floats:
        """The rank of each row's error, which one wild row cannot sway."""
        errors = abs(self.rows["outputs"] - self.rows["truth"]).T
        ranks = [
            sum(np.searchsorted(np.sort(own), own, side) for side in ("left", "right")) for own in errors
        ]
        return np.mean(ranks, axis=0) / (2 * errors.shape[1])


def _rmse(errors: Floats, weight: Floats) -> Estimate:
    squares = (errors**2).mean(axis=1)
    root = math.sqrt(np.average(squares, weights=weight))
    return Estimate(root, squares / (2 * root or 1), POSITIVE)
