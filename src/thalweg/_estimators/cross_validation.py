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

    Parameters
    ----------
    model : Classifier or Regressor
        Only its parameters are used.
    X, y
        The rows and their labels, as `fit` takes them. They must be in memory.
    folds : int, default=5
        From 2 to 100. Duplicate rows share a fold.
    groups : str or array-like, optional
        A column's name, or each row's group. A group's rows share a fold.
    time : str or array-like, optional
        A column's name, or each row's time. Each fold is then predicted from the rows before it.
    sample_weight : array-like, optional
        Each row's weight.

    Returns
    -------
    Folds
        With each fold's ``scores``, each row's ``predictions`` and ``probabilities``, and the ``suspects``
        whose labels look wrong.

    Examples
    --------
    >>> import thalweg
    >>> texts = [f"{'loved' if n % 2 else 'hated'} film {n}" for n in range(200)]
    >>> model = thalweg.Classifier(random_state=0)
    >>> thalweg.cross_validate(model, texts, ["bad", "good"] * 100, folds=2).scores
    [1.0, 1.0]
    """
    if not isinstance(model, Estimator):
        raise InputError(
            "cross_validate takes a thalweg.Classifier or a thalweg.Regressor first, and then X and y."
        )
    rows = DataSource(X, y, model._regression, sample_weight, groups=groups, times=time)
    return train.cross_validate(rows, model.get_params(deep=False), model._observer(), folds)
