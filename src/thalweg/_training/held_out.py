"""A model's answers for labelled rows that it has not seen, from which every promise about it is made."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._features.encoder import Encoder, read_input
from thalweg._messages import Row
from thalweg._model.model import LabelledData, Model
from thalweg._model.trust.profile import Floats, measure, profiled_columns, take
from thalweg._training.data.parsed import ParsedData
from thalweg._training.finalise.assembly import finalise
from thalweg._training.optimize.trainer import TrainedRun
from thalweg._training.progress import Log

_MOST_TEXTS = 1000  # whose unknown terms are counted, unless a rule needs every row's


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`rows` are positions in `X`. The other arrays have an entry for each of them."""

    X: Any
    rows: NDArray[np.intp]
    logits: Floats
    y: sparse.csr_array  # in the target's own units
    weight: Floats | None
    unknown_terms: Floats  # a share for each text column, by the encoder that had not seen the row
    fold_scores: tuple[float, ...] = ()


def unknown_terms(data: ParsedData, encoder: Encoder, X: Any, rows: NDArray[np.intp]) -> Floats:
    """Of `rows`, or of an even sample of them, as `measured_rows` picks it."""
    texts = [column.role == "text" for column in profiled_columns(encoder)]
    rows = rows[measured_rows(data, len(rows))]
    return measure(encoder, take(X, rows), ("text",))[:, texts] if any(texts) else np.empty((len(rows), 0))


def measured_rows(data: ParsedData, count: int) -> NDArray[np.intp]:
    every = data.options.precision or data.options.folds or data.options.effort
    return np.linspace(0, count - 1, count if every else min(count, _MOST_TEXTS)).astype(np.intp)


def bare_model(run: TrainedRun, log: Log, refit: TrainedRun | None = None) -> Model:
    """Enough of a model to predict with. The run's own weights stay as they are."""
    if refit:
        return finalise(replace(run, path=None), log, replace(refit, runner=None))
    state = replace(run.state, kept=[theta.copy() for theta in run.state.result()])
    return finalise(replace(run, state=state, path=None, runner=None), log)


def predict_validation(run: TrainedRun, log: Log) -> HeldOut | None:
    dataset, data = run.dataset, run.dataset.data
    if not dataset.validation:
        return None
    X, y, weight, rows = (
        data.X,
        data.targets.y,
        data.targets.row_weight,
        np.flatnonzero(dataset.split.validation),
    )
    if data.inputs.X_val is not None:
        X, weight, (y, rows) = read_input(data.inputs.X_val), None, _given_targets(data)
    logits = bare_model(run, log).logits(dataset.validation.x, data.options.threads)
    weight = None if weight is None else weight[rows]
    return HeldOut(X, rows, logits, y[rows], weight, unknown_terms(data, dataset.encoder, X, rows))


def _given_targets(data: ParsedData) -> tuple[sparse.csr_array, NDArray[np.intp]]:
    """y_val, and its rows that have a label which training had."""
    labels, y_val = data.targets.labels, data.inputs.y_val
    y = (
        labels.encode(y_val)
        if labels.task == "regression"
        else labels.locate(y_val)[0][:, : len(labels.classes)]
    )
    known = np.flatnonzero(np.diff(y.indptr) | (labels.task in ("regression", "multilabel")))
    return y[:, 1:] if labels.task == "binary" else y, known


def labelled_validation(run: TrainedRun, log: Log) -> LabelledData | None:
    """The validation rows as they were given, with the model that has not seen them."""
    dataset, data = run.dataset, run.dataset.data
    if not dataset.validation:
        return None
    state = replace(run.state, kept=[theta.copy() for theta in run.state.result()])
    # The run's encoder has cached any sentence vectors.
    model = replace(finalise(replace(run, state=state), log), encoder=dataset.encoder)
    if data.inputs.X_val is not None:
        return LabelledData(model, data.inputs.X_val, data.inputs.y_val, True, None, Row)
    rows, weight = np.flatnonzero(dataset.split.validation), data.targets.row_weight
    y, weight = model.labels.decode(data.targets.y[rows].toarray()), None if weight is None else weight[rows]
    return LabelledData(
        model, take(data.X, rows), y, True, weight, lambda k: log.locate(int(rows[k - 1]) + 1)
    )
