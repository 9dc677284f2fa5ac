"""The library's face: scikit-learn estimators that check their arguments and delegate."""

import os

from thalweg._estimators.backpropagation import check_gradient
from thalweg._estimators.classifier import Classifier
from thalweg._estimators.regressor import Regressor
from thalweg._model.io.file import read_model

__all__ = ["Classifier", "Regressor", "check_gradient", "load"]


def load(path: str | os.PathLike[str]) -> Classifier | Regressor:
    """Open a model that `save` or `thalweg train` wrote. No code in the file is run."""
    model = read_model(path)
    estimator = Regressor() if model.labels.task == "regression" else Classifier()
    return estimator._adopt(model)
