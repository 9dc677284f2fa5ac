"""`thalweg.cross_validate`."""

from typing import Any

from thalweg._errors import InputError
from thalweg._estimators.base import Estimator
from thalweg._jobs import train
from thalweg._training.cross_validation import USUAL_FOLDS, Folds
from thalweg._training.data.source import DataSource


def cross_validate(
    model: Estimator,
    X: Any,
    y: Any,
    folds: int = USUAL_FOLDS,
    groups: Any = None,
    time: Any = None,
    *,
    sample_weight: Any = None,
) -> Folds:
    """Predict every row by a network with `model`'s parameters that has not seen it. `model` is untouched.

    The result has `scores`, `predictions`, `probabilities` and `suspects`. Duplicates, and rows of one of the
    `groups`, share a fold. With `time`, each fold is predicted from the rows before it.
    """
    if not isinstance(model, Estimator):
        raise InputError(
            "cross_validate takes a thalweg.Classifier or a thalweg.Regressor first, and then X and y."
        )
    rows = DataSource(X, y, model._regression, sample_weight, groups=groups, times=time)
    return train.cross_validate(rows, model.get_params(deep=False), model._observer(), folds)
