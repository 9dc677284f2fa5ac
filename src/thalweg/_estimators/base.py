"""What `Classifier` and `Regressor` share."""

import copy
import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from thalweg._compiled.threads import thread_count
from thalweg._errors import InputError
from thalweg._estimators.backpropagation import Backpropagation
from thalweg._estimators.epoch import Epoch
from thalweg._estimators.insight import Insight
from thalweg._interrupts import Interrupted
from thalweg._maths.table import Custom
from thalweg._model.info import info, rule_record
from thalweg._model.io.file import packed, unpacked, write_model
from thalweg._model.model import Model
from thalweg._model.moving import with_encoder_at
from thalweg._model.parameters import restored
from thalweg._model.trust.description import describe_rule
from thalweg._model.trust.prediction import Prediction
from thalweg._parameters.kinds import is_word
from thalweg._parameters.table import Parameters
from thalweg._schema.frames import index_warnings, is_collection

if TYPE_CHECKING:
    from thalweg._training.config.warm_start import WarmStart
    from thalweg._training.optimize.checkpoint import Checkpoint
    from thalweg._training.progress import Observer


class Estimator(Parameters[Literal["auto"]], Insight, Backpropagation, BaseEstimator):
    """Training is imported only when it is asked for, so a loaded model predicts without it."""

    _regression = False
    _model: Model
    _warm_start: "WarmStart | None"  # after `partial_fit`, with the optimizer's sums

    def __init_subclass__(cls, **keywords: Any) -> None:
        for name in {"predict", "predict_proba"} & vars(cls).keys():
            setattr(cls, name, _lazy_on_dask(vars(cls)[name]))
        super().__init_subclass__(**keywords)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        time: Any = None,
        unlabelled: Any = None,
        callback: Callable[[Epoch], Any] | None = None,
    ) -> Self:
        """Train from the start.

        Parameters
        ----------
        X : table, list of str, array or sparse matrix
            The rows.
        y : array-like
            Each row's label, list of labels, or number.
        sample_weight : array-like, optional
            Each row's weight in the loss.
        X_val, y_val : optional
            The rows to hold out, in place of a share of X.
        groups, time : array-like or str, optional
            Each row's group or its date, or the name of that column. Whole groups, or the latest rows, are
            then held out. So are the latest of rows that are in the order of a date column, unless ``time``
            is False.
        unlabelled : table or list of str, optional
            More rows with the columns of X, for the `teacher` to label. A Dask collection is sampled.
        callback : callable, optional
            Called after each epoch with an object that has its `number` from 1, its `loss`, and a `model`
            that can predict. Returning True stops the run, and keeps that model.

        Returns
        -------
        self

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> model.classes_.tolist()
        ['bad', 'good']
        """
        given = {"sample_weight": sample_weight, "X_val": X_val, "y_val": y_val, "groups": groups}
        observer = self._observer()
        if callback is not None:
            if not callable(callback):
                raise InputError(f"callback must be a function of the epoch, not {callback!r:.80}.")
            observer.callback = partial(self._call_back, callback, (X, y))
        return self._fit(X, y, observer, **given, times=time, unlabelled=unlabelled)

    def _call_back(
        self,
        callback: Callable[[Epoch], Any],
        rows: tuple[Any, Any],
        number: int,
        loss: float,
        make: Callable[[], Model],
    ) -> bool:
        """Only True stops the run, since a callback that draws may well return what it drew."""
        answer = callback(Epoch(number, loss, lambda: copy.copy(self)._keep(make())._keep_sample(*rows)))
        return answer is True or answer is np.True_

    def _fit(
        self,
        X: Any,
        y: Any,
        observer: "Observer | None" = None,
        checkpoint: "Checkpoint | None" = None,
        **more: Any,
    ) -> Self:
        from thalweg._jobs.train import train
        from thalweg._training.data.source import DataSource

        rows, observer = DataSource(X, y, self._regression, **more), observer or self._observer()
        try:
            result = train(rows, self.get_params(deep=False), observer, checkpoint)
        except Interrupted as stop:
            self._keep(stop.best)
            raise KeyboardInterrupt from None
        for title, text in describe_rule(result.model):
            observer.stage(f"{title}: {text}")
        return self._keep(result.model)._keep_sample(X, y)

    def _partial_fit(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        from thalweg._jobs.train import partial_fit
        from thalweg._training.config.warm_start import WarmStart
        from thalweg._training.data.source import DataSource

        _refuse_collection(X, "partial_fit")
        source, start = DataSource(X, y, self._regression, sample_weight, classes=classes), None
        if self.__sklearn_is_fitted__():
            start = replace(self._warm_start or WarmStart(self._model, True), model=self._fitted)
        result = partial_fit(source, self.get_params(deep=False), self._observer(), start)
        return self._keep(result.model, result.next_start)._keep_sample(X, y)

    def encode(self, X: Any) -> Any:
        """The network's input for X: a SciPy CSR array for text and tables, or else a matrix like X.

        Parameters
        ----------
        X : table, list of str, array or sparse matrix
            The rows, with the columns that training had.

        Returns
        -------
        array or sparse array
            A row of inputs for each row of X.

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> model.encode(["a joy"]).shape == (1, len(model.weights_[0]))
        True
        """
        _refuse_collection(X, "encode")
        return self._fitted.encoder.transform(X, thread_count(self.n_jobs))

    def novelty(self, X: Any) -> NDArray[np.float64]:
        """How unlike the training rows each row is.

        Returns
        -------
        ndarray of shape (rows,)
            Standard deviations above the held-out rows' mean, so 0 is typical and 3 is rare.

        Examples
        --------
        >>> import numpy as np, thalweg
        >>> x = np.random.default_rng(0).uniform(0, 100, (1000, 1))
        >>> model = thalweg.Regressor(random_state=0).fit(x, 3 * x[:, 0])
        >>> (model.novelty([[50], [5000]]) > 3).tolist()
        [False, True]
        """
        return self._prediction(X).novelty()

    def drift(self, X: Any) -> list[dict[str, Any]]:
        """How X differs from the training rows, where that is beyond chance and large enough to matter.

        Returns
        -------
        list of dict
            A record with "column", "kind" and "message" for each difference. It is empty if there is none.

        Examples
        --------
        >>> import numpy as np, thalweg
        >>> x = np.random.default_rng(0).uniform(0, 100, (1000, 1))
        >>> model = thalweg.Regressor(random_state=0).fit(x, 3 * x[:, 0])
        >>> model.drift(x), model.drift(100 * x)[0]["kind"]
        ([], 'out_of_range')
        """
        from thalweg._jobs.predict import drift

        _refuse_collection(X, "drift")
        return drift(self._fitted, X, self.n_jobs)

    def _prediction(self, X: Any) -> Prediction:
        _refuse_collection(X, "This method")
        return Prediction(self._fitted, X, thread_count(self.n_jobs))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file, losslessly. If that fails, an earlier file stays whole.

        Parameters
        ----------
        path : path
            Where to write it.

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> model.save("films.thalweg")
        >>> thalweg.load("films.thalweg").predict(["pure joy"]).tolist()
        ['good']
        """
        write_model(self._fitted, path)

    def info(self) -> dict[str, Any]:
        """Say what the model predicts, which columns it needs, and how it was trained and scored.

        Returns
        -------
        dict
            The dictionary of `thalweg info --json`.

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> facts = model.info()
        >>> facts["classes"], facts["rows"], facts["columns"][0]["role"]
        (['bad', 'good'], 20, 'text')
        """
        return info(self._fitted)

    def export(
        self, path: str | os.PathLike[str], *, standalone: bool = True, coverage: float | None = None
    ) -> None:
        """Write the model as an ONNX graph. It needs the extra ``thalweg[onnx]``.

        Parameters
        ----------
        path : path
            Where to write it.
        standalone : bool, default True
            Whether the graph takes raw text and dates, and so needs only an ONNX runtime. Otherwise a model
            of text, dates or a sparse matrix takes the arrays of `encode`.
        coverage : float, optional
            How often a standalone graph's intervals or sets hold the truth; 0.9 unless set.

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> model.export("films.onnx")
        """
        from thalweg._jobs.export import export

        export(self._fitted, path, standalone, coverage)

    @property
    def weights_(self) -> list[NDArray[Any]]:
        """Each layer's (fan_in, fan_out) weights."""
        return self._fitted.weights

    @property
    def biases_(self) -> list[NDArray[Any]]:
        """Each layer's biases."""
        return self._fitted.biases

    @property
    def n_parameters_(self) -> int:
        """How many weights and biases there are."""
        return self._fitted.network.n_parameters

    @property
    def recipe_(self) -> dict[str, Any]:
        """Every setting as it was resolved, and under "reasons", why."""
        return {name: getattr(value, "given", value) for name, value in vars(self._fitted.recipe).items()}

    @property
    def rule_(self) -> dict[str, Any] | None:
        """The rule's limits, and how it did on held-out rows; None without `precision` or `costs`."""
        return rule_record(self._fitted)

    @property
    def history_(self) -> dict[str, list[Any]]:
        """One entry for each epoch. Without held-out rows, the validation entries are None."""
        return self._fitted.full_history()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model as its file would, with no training row, so later releases open it too."""
        state = {name: value for name, value in super().__getstate__().items() if name != "_sample"}
        model = state.get("_model")
        if model and not any(isinstance(value, Custom) for value in vars(model.recipe).values()):
            state["_model"] = packed(model)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(stored := state.get("_model"), tuple):
            self._model = unpacked(*stored)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = not (is_word(self.roles, "raw") or is_word(self.recipe, "textbook"))
        tags.input_tags.string = tags.input_tags.categorical = not is_word(self.roles, "raw")
        return tags

    @property
    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        model, place = self._model, self.embedding
        if model.encoder.embedding and place is not None and not is_word(place, "auto"):
            moved = str(place) != (model.summary.parameters or {}).get("embedding")
            return with_encoder_at(model, place) if moved else model
        return model

    def _keep(self, model: Model, warm_start: "WarmStart | None" = None) -> Self:
        self._model, self._warm_start, self.n_features_in_ = model, warm_start, model.encoder.n_features
        self.__dict__.pop("_sample", None)
        self.__dict__.pop("feature_names_in_", None)
        if model.encoder.named and model.encoder.string_names:  # no property, since SHAP sets it
            self.feature_names_in_ = np.array([column.name for column in model.encoder.columns], object)
        return self

    def _adopt(self, model: Model) -> Self:
        return self.set_params(**restored(model.summary.parameters, self.get_params(deep=False)))._keep(model)

    def _outputs_beside(self, X: Any, y: Any, sample_weight: Any) -> list[Any]:
        """The outputs for X, with y and the weights in memory and in the same order."""
        if not is_collection(X):
            for note in index_warnings(X, y=y, sample_weight=sample_weight):
                warnings.warn(str(note), stacklevel=3)
            return [self._prediction(X).outputs, y, sample_weight]
        from thalweg._training.data.collections import gather

        return gather({"X": X, "y": y, "sample_weight": sample_weight}, self._fitted.outputs)

    def _observer(self) -> "Observer":
        from thalweg._training.progress import Observer, Printer

        return Printer() if self.verbose else Observer()


def _refuse_collection(X: Any, method: str) -> None:
    if is_collection(X):
        raise InputError(f"{method} does not take Dask collections. Pass it one partition's rows at a time.")


def _lazy_on_dask(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let a prediction answer a Dask collection with a Dask array, made where the partitions are."""

    @wraps(method)
    def predict(self: Estimator, X: Any, *more: Any, **keywords: Any) -> Any:
        if not is_collection(X):
            return method(self, X, *more, **keywords)
        from thalweg._training.data.collections import map_rows

        labels, frozen = self._fitted.labels, copy.copy(self)
        frozen.n_jobs, frozen._warm_start = 1, None
        if method.__name__ == "predict":
            empty = labels.decode(np.empty((0, labels.outputs)))
        else:
            empty = np.empty((0, len(labels.classes)))
        return map_rows(X, partial(getattr(frozen, method.__name__), **keywords), empty)

    return predict
