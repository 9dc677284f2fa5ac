"""A saved model for a program that only predicts, and should start quickly."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.threads import thread_count
from thalweg._errors import InputError
from thalweg._model.io.file import read_model
from thalweg._model.moving import with_encoder_at
from thalweg._model.trust.prediction import Prediction


class Predictor:
    """A saved model that only predicts, and so starts sooner than `load`.

    It answers as the loaded estimator does, without importing scikit-learn or training. Any number of
    threads may share one.

    Parameters
    ----------
    path : path
        The model file.
    n_jobs : int, optional
        The cores that one large call may use; all unless set.
    embedding : str or path, optional
        The name or folder of the model's sentence encoder, if the file does not hold it.

    Examples
    --------
    >>> import thalweg
    >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
    >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
    >>> model.save("films.thalweg")
    >>> thalweg.Predictor("films.thalweg").predict(["pure joy"]).tolist()
    ['good']
    """

    def __init__(
        self, path: str | os.PathLike[str], *, n_jobs: int | None = None, embedding: Any = None
    ) -> None:
        self._threads, model = thread_count(n_jobs), read_model(path)
        self._model = model if embedding is None else with_encoder_at(model, embedding)

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted."""
        if self._model.labels.task == "regression":
            raise AttributeError("This model predicts a number, so it has no classes_.")
        return self._model.labels.class_array

    def predict(self, X: Any) -> Any:
        """Each row's number, its likeliest or cheapest label, or every label that is likelier than not."""
        return self._predict(X).predicted()

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column for each of `classes_`."""
        if self._model.labels.task == "regression":
            raise InputError("This model predicts a number, so it has no probabilities. Call predict.")
        return self._predict(X).probabilities

    def decide(self, X: Any) -> Any:
        """Each row's label by the model's decision rule, or None where the rule abstains."""
        return self._predict(X).decided()

    def predict_set(self, X: Any, coverage: float = 0.9) -> list[list[Any]]:
        """Each row's plausible labels, likeliest first. They hold the truth in `coverage` of the rows."""
        return self._predict(X).label_sets(coverage)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """Each row's lower and upper bound, which hold the true number in `coverage` of the rows."""
        return self._predict(X).interval(coverage)

    def info(self) -> dict[str, Any]:
        """What the model is: the dictionary of `thalweg info --json`."""
        from thalweg._model.info import info

        return info(self._model)

    def _predict(self, X: Any) -> Prediction:
        return Prediction(self._model, X, self._threads)
