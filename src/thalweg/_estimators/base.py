"""What `Classifier` and `Regressor` share."""

import copy
import os
from collections.abc import Callable
from functools import cache, partial, wraps
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from thalweg._cluster.collections import fit_for, is_collection, map_rows, refuse_collection
from thalweg._errors import InputError
from thalweg._estimators.insight import Insight
from thalweg._estimators.parameters import restored, storable
from thalweg._maths.network import Network
from thalweg._model.model import Model
from thalweg._model.moving import with_encoder_at
from thalweg._training import continuing
from thalweg._training.checkpoint import Checkpoint
from thalweg._training.material import Given
from thalweg._training.options import Options, check_options
from thalweg._training.progress import Observer, Printer
from thalweg._training.targets import Targets

_RUNNING = ("random_state", "n_jobs", "verbose")


class Estimator(Insight, BaseEstimator):
    """Parameters are listed in docs/reference.md. What is set is obeyed; "auto" is chosen from the data."""

    _regression = False
    _model: Model
    _momentum: continuing.Momentum | None

    def __init_subclass__(cls, **keywords: Any) -> None:
        for name in {"predict", "predict_proba"} & vars(cls).keys():
            setattr(cls, name, _lazy_on_dask(vars(cls)[name]))
        super().__init_subclass__(**keywords)

    def __init__(
        self,
        *,
        hidden: Any = "auto",
        activation: str = "auto",
        optimizer: str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        epochs: int | str = "auto",
        schedule: str = "auto",
        dropout: float | str = "auto",
        input_dropout: float | str = "auto",
        weight_decay: float | str = "auto",
        validation_fraction: float | str = "auto",
        momentum: float | str = "auto",
        shuffle: bool | str = "auto",
        roles: Any = "auto",
        decimal: str = "auto",
        date_order: str = "auto",
        init: Any = "auto",
        recipe: str = "auto",
        engine: str = "auto",
        device: str = "auto",
        embedding: Any = "auto",
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.schedule = schedule
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.momentum = momentum
        self.shuffle = shuffle
        self.roles = roles
        self.decimal = decimal
        self.date_order = date_order
        self.init = init
        self.recipe = recipe
        self.engine = engine
        self.device = device
        self.embedding = embedding
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
    ) -> Self:
        """Train from the start. Rows are held out by class, by `groups`, or as `X_val` and `y_val`."""
        return self._fit(X, y, sample_weight, X_val, y_val, groups)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None,
        groups: Any = None, times: Any = None, observer: Observer | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> Self:  # fmt: skip
        given = Given(X, y, self._regression, sample_weight, X_val, y_val, groups, times)
        fit = fit_for(given, self._options(), observer or self._observer(), checkpoint)
        try:
            fit.run()
        finally:
            if fit.model:
                self._keep(fit.model, None)
        return self

    def _partial_fit(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        refuse_collection(X, "partial_fit")
        given, options = Given(X, y, self._regression, sample_weight, classes=classes), self._options()
        if self.__sklearn_is_fitted__():
            model, momentum = self._fitted, self._momentum
        else:
            model, momentum = continuing.begin(given, options, self._observer()), None
        self._keep(*continuing.carry_on(model, momentum, given, options))
        return self

    def encode(self, X: Any) -> Any:
        """The network's input for X: a SciPy CSR array for text and tables, or else a matrix like X."""
        refuse_collection(X, "encode")
        return self._fitted.encoder.transform(X, self._threads())

    def gradient(self, X: Any, y: Any) -> tuple[list[NDArray[np.float64]], list[NDArray[np.float64]]]:
        """The mean loss's gradient on these rows, by backpropagation, shaped as `weights_` and `biases_`."""
        network, theta, x, targets = self._loss_terms(X, y)
        return network.split(network.backward(theta, x, targets)[1])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file, losslessly. If that fails, an earlier file stays whole."""
        from thalweg._model.file import write_model

        write_model(self._fitted, path)

    @property
    def weights_(self) -> list[NDArray[Any]]:
        """Each layer's (fan_in, fan_out) weights."""
        return self._fitted.weights

    @property
    def biases_(self) -> list[NDArray[Any]]:
        return self._fitted.biases

    @property
    def n_parameters_(self) -> int:
        return self._fitted.network.n_parameters

    @property
    def recipe_(self) -> dict[str, Any]:
        """Every setting as it was resolved, and under "reasons", why."""
        return self._fitted.recipe

    @property
    def history_(self) -> dict[str, list[Any]]:
        """One entry for each epoch. Without held-out rows, the validation entries are None."""
        return self._fitted.history

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        encoder = self._fitted.encoder
        if not encoder.named:
            raise AttributeError("feature_names_in_ is only there if X had column names.")
        return np.array([column.name for column in encoder.columns], object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = not (_is(self.roles, "raw") or _is(self.recipe, "textbook"))
        return tags

    @property
    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        model, place = self._model, self.embedding
        if model.encoder.embedding and place is not None and not _is(place, "auto"):
            moved = str(place) != model.summary.get("parameters", {}).get("embedding")
            return with_encoder_at(model, place) if moved else model
        return model

    def _keep(self, model: Model, momentum: continuing.Momentum | None) -> None:
        """Take up a model, with the parameters that a file of it should bring back."""
        model.summary["parameters"] = storable(self.get_params(deep=False))
        self._model, self._momentum, self.n_features_in_ = model, momentum, model.encoder.n_features

    def _adopt(self, model: Model) -> None:
        self.set_params(**restored(model.summary.get("parameters", {}), self.get_params(deep=False)))
        self._keep(model, None)

    def _outputs(self, X: Any) -> NDArray[np.float64]:
        if is_collection(X):
            return map_rows(X, self._fitted.outputs, np.empty((0, self._fitted.labels.outputs))).compute()
        return self._fitted.outputs(X, self._threads())

    def _loss_terms(self, X: Any, y: Any) -> tuple[Network, NDArray[np.float64], Any, NDArray[np.float64]]:
        model, x = self._fitted, self.encode(X).astype(np.float64)
        targets = Targets.read(model.labels, y, x.shape[0], None, None)
        return model.network, model.theta(), x, targets.y.toarray()

    def _observer(self) -> Observer:
        return Printer() if self.verbose else Observer()

    def _options(self) -> Options:
        settings = {
            name: value for name, value in self.get_params(deep=False).items() if name not in _RUNNING
        }
        if self._regression and self.class_weight is not None:
            raise InputError("class_weight is for classes, and a Regressor has none. Use sample_weight.")
        try:
            seed = int(check_random_state(self.random_state).randint(2**30))
        except ValueError:
            raise InputError(
                f"The seed cannot be {self.random_state!r}. Give a whole number from 0 to 2³² − 1."
            ) from None
        return check_options(settings, seed, self._threads())

    def _threads(self) -> int:
        """As joblib counts `n_jobs`, but None is every core. More threads than cores would only wait."""
        jobs = -1 if self.n_jobs is None or _is(self.n_jobs, "auto") else self.n_jobs
        if not isinstance(jobs, Integral) or jobs == 0:
            raise InputError(f"n_jobs cannot be {jobs!r}. Give a number of cores, or -1 for all of them.")
        cores = _cores(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)
        return min(int(jobs), cores) if int(jobs) > 0 else max(cores + 1 + int(jobs), 1)


def _lazy_on_dask(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let a prediction answer a Dask collection with a Dask array, made where the partitions are."""

    @wraps(method)
    def predict(self: Estimator, X: Any, *more: Any, **keywords: Any) -> Any:
        if not is_collection(X):
            return method(self, X, *more, **keywords)
        labels, frozen = self._fitted.labels, copy.copy(self)
        frozen.n_jobs, frozen._momentum = 1, None
        if method.__name__ == "predict":
            empty = labels.decode(np.empty((0, labels.outputs)))
        else:
            empty = np.empty((0, len(labels.classes)))
        return map_rows(X, partial(getattr(frozen, method.__name__), **keywords), empty)

    return predict


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


@cache
def _cores(allowed: int) -> int:
    """Counted again only when the number `allowed` changes, since reading a container's quota is slow."""
    from joblib import cpu_count

    return int(cpu_count())
