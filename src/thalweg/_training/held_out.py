"""A model's answers for labelled rows that it has not seen, from which every promise about it is made."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._features.encoder import Encoder, read_input
from thalweg._messages import Row
from thalweg._metrics.intervals import main_score
from thalweg._model.model import LabelledData
from thalweg._model.trust.profile import Floats, measure, profiled_columns, take
from thalweg._targets.labels import Labels
from thalweg._training.config.shrinkage import rounded
from thalweg._training.data.dataset import Dataset, validation_targets
from thalweg._training.finalise.assembly import finalise
from thalweg._training.finalise.members import ensemble_of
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
    folds: tuple[NDArray[np.bool_], ...] = ()  # each one's rows, if these are out of fold

    def score(self, labels: Labels, outputs: Floats, own: Any = slice(None)) -> float:
        """The accuracy, precision at 1 or R² of `outputs`, on the rows that `own` picks."""
        weight = np.ones(len(self.rows)) if self.weight is None else self.weight
        return main_score(labels, outputs[own], self.y[own], weight[own]).value or 0.0

    def fold_scores(self, labels: Labels, outputs: Floats) -> list[float]:
        return [self.score(labels, outputs, own) for own in self.folds]


def unknown_terms(data: Dataset, encoder: Encoder, X: Any, rows: NDArray[np.intp]) -> Floats:
    """Of `rows`, or of an even sample of them, as `measured_rows` picks it."""
    texts = [column.role == "text" for column in profiled_columns(encoder)]
    rows = rows[measured_rows(data, len(rows))]
    return measure(encoder, take(X, rows), ("text",))[:, texts] if any(texts) else np.empty((len(rows), 0))


def measured_rows(data: Dataset, count: int) -> NDArray[np.intp]:
    every = data.options.precision or data.options.folds or data.options.effort
    return np.linspace(0, count - 1, count if every else min(count, _MOST_TEXTS)).astype(np.intp)


def logits_of(x: Any, threads: int, run: TrainedRun, refit: TrainedRun | None = None) -> Floats:
    """What the finished network would give for encoded rows."""
    ensemble = ensemble_of(run, refit)
    if run.dataset.options.shrinkage:
        ensemble = rounded(ensemble, run.dataset.traits.is_text)
    return ensemble.logits(x, threads)


def predict_validation(run: TrainedRun) -> HeldOut | None:
    dataset = run.dataset
    if not dataset.validation:
        return None
    X, y, weight, rows = (
        dataset.X,
        dataset.targets.y,
        dataset.targets.row_weight,
        np.flatnonzero(dataset.split.validation),
    )
    if dataset.X_val is not None:
        X, weight, (y, rows) = read_input(dataset.X_val), None, validation_targets(dataset)
    logits = logits_of(dataset.validation.x, dataset.options.threads, run)
    weight = None if weight is None else weight[rows]
    return HeldOut(X, rows, logits, y[rows], weight, unknown_terms(dataset, dataset.encoder, X, rows))


def labelled_validation(run: TrainedRun, log: Log) -> LabelledData | None:
    """The validation rows as they were given, with the model that has not seen them."""
    dataset = run.dataset
    if not dataset.validation:
        return None
    # The run's encoder has cached any sentence vectors.
    model = replace(finalise(run, log), encoder=dataset.encoder)
    if dataset.X_val is not None:
        return LabelledData(model, dataset.X_val, dataset.y_val, True, None, Row)
    rows, weight = np.flatnonzero(dataset.split.validation), dataset.targets.row_weight
    y, weight = (
        model.labels.decode(dataset.targets.y[rows].toarray()),
        None if weight is None else weight[rows],
    )
    return LabelledData(
        model, take(dataset.X, rows), y, True, weight, lambda k: log.locate(int(rows[k - 1]) + 1)
    )
