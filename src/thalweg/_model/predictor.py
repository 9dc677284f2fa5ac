"""A saved model for a program that only predicts, and should start quickly."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.threads import thread_count
from thalweg._errors import InputError
from thalweg._model.io.file import read_model
from thalweg._model.moving import with_encoder_at


class Predictor:
    """Answers as the estimator from `thalweg.load(path)` does, without importing scikit-learn or training.

    Any number of threads may share one. `n_jobs` is the cores that one large call may use, all unless set.
    `embedding` says where the model's sentence encoder is, if it has moved.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, n_jobs: int | None = None, embedding: Any = None
    ) -> None:
        self._threads, model = thread_count(n_jobs), read_model(path)
        self._model = model if embedding is None else with_encoder_at(model, embedding)

    @property
    def classes_(self) -> NDArray[Any]:
        if self._model.labels.task == "regression":
            raise AttributeError("This model predicts a number, so it has no classes_.")
        return self._model.labels.class_array

    def predict(self, X: Any) -> Any:
        """Each row's number, its likeliest label, or every label that is likelier than not."""
        return self._model.labels.decode(self._model.outputs(X, self._threads))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column for each of `classes_`."""
        if self._model.labels.task == "regression":
            raise InputError("This model predicts a number, so it has no probabilities. Call predict.")
        outputs = self._model.outputs(X, self._threads)
        return np.hstack([1 - outputs, outputs]) if self._model.labels.task == "binary" else outputs
