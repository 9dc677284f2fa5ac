"""The library's face: scikit-learn estimators that check their arguments and delegate."""

import os
from typing import Any

from thalweg._estimators.base import Estimator
from thalweg._estimators.classifier import Classifier
from thalweg._estimators.regressor import Regressor
from thalweg._maths.checking import gradient_error
from thalweg._model.file import read_model

__all__ = ["Classifier", "Regressor", "check_gradient", "load"]


def load(path: str | os.PathLike[str]) -> Classifier | Regressor:
    """Open a model that `save` or `thalweg train` wrote. No code in the file is run."""
    model = read_model(path)
    estimator = Regressor() if model.labels.task == "regression" else Classifier()
    estimator._adopt(model)
    return estimator


def check_gradient(model: Estimator, X: Any, y: Any) -> float:
    """The relative error of backpropagation against finite differences, near a fitted model's weights.

    A right gradient gives about 1e-8.
    """
    network, theta, x, targets = model._loss_terms(X, y)
    return gradient_error(
        lambda point: network.loss(point, x, targets),
        lambda point: network.backward(point, x, targets)[1],
        theta,
    )
