"""What only labelled rows can show: scores, confusions, the columns' importance, weak slices and mistakes."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._errors import InputError
from thalweg._explain.baseline import Floats
from thalweg._explain.boundary import Sample, sample_rows
from thalweg._explain.columns import explain_columns
from thalweg._explain.report.mistakes import Mistake, doubtful_rows, worst_mistakes
from thalweg._metrics.evaluation import Evaluation
from thalweg._metrics.weakest import weakest_slices
from thalweg._model.counts import duplicates
from thalweg._model.model import LabelledData, Model
from thalweg._model.repeats import may_have_seen, repeated_rows
from thalweg._model.trust.prediction import Prediction
from thalweg._model.trust.profile import take

COVERAGE = 0.9  # of the intervals that are tested
NOVEL = 3  # deviations of novelty
_SAMPLE = 2000
_MATRIX_CLASSES = 8


@dataclass(frozen=True)
class Examination:
    held_out: bool
    trained_on: bool  # whether these look like the rows that the model learned from
    scores: dict[str, Any]
    matrix: list[tuple[Any, list[float]]] | None  # each true label's predictions, by weight, if they are few
    residuals: Floats | None  # a sample's (predicted, true)
    columns: list[dict[str, Any]]
    slices: list[dict[str, Any]]  # of a table, on which it does worse than on the other rows
    drawn: Sample | None  # the rows to draw a curve or a boundary over
    mistakes: list[Mistake]
    doubtful: list[str]  # the rows whose labels look wrong
    covered: tuple[float, float] | None  # the share of the rows inside their intervals, and the mean width
    novel: float | None  # a share of the rows

    @property
    def ranks_well(self) -> bool:
        interval = self.scores["intervals"].get("roc_auc")
        return bool(interval and interval[0] > 0.6)


def examine(labelled: LabelledData) -> Examination:
    model, labels = labelled.model, labelled.model.labels
    prediction, evaluation = Prediction(model, labelled.X), Evaluation(model)
    evaluation.add(
        answers := evaluation.observe(prediction), labelled.y, labelled.sample_weight, labelled.groups
    )
    scores, sample = evaluation.result(), np.arange(0, len(answers), len(answers) // _SAMPLE + 1)
    matrix = residuals = covered = None
    if labels.task == "regression":
        values = labels.values(labelled.y)
        residuals = np.array([prediction.outputs[sample, 0], values[sample, 0]])
        with suppress(InputError):  # a model may have no intervals, or none that cover so much
            low, high = prediction.interval(COVERAGE).reshape(*values.shape, 2).transpose(2, 0, 1)
            covered = float(np.mean((low <= values) & (values <= high))), float(np.mean(high - low))
    elif labels.task != "multilabel":
        matrix = _matrix(labelled, prediction.answers, evaluation.weight)
    columns: list[dict[str, Any]] = []
    if len(model.encoder.used) > 1 or (model.encoder.matrix and not sparse.issparse(prediction.X)):
        with suppress(InputError):  # the rows may be too few or too alike
            columns = explain_columns(model, prediction.X, labelled.y)
    return Examination(
        held_out=labelled.held_out,
        trained_on=not labelled.held_out and _were_trained_on(model, take(prediction.X, sample)),
        scores=scores,
        matrix=matrix,
        residuals=residuals,
        columns=columns,
        slices=weakest_slices(evaluation, prediction.X),
        drawn=sample_rows(model, prediction.X, labelled.y),
        mistakes=worst_mistakes(labelled, prediction),
        doubtful=doubtful_rows(labelled, prediction),
        covered=covered,
        novel=float(np.mean(prediction.novelty() > NOVEL)) if model.novelty else None,
    )


def _matrix(
    labelled: LabelledData, answers: NDArray[np.intp], weight: Floats
) -> list[tuple[Any, list[float]]] | None:
    truth, unknown = labelled.model.labels.locate(labelled.y)
    names, classes = [*labelled.model.labels.classes, *unknown], len(labelled.model.labels.classes)
    if len(names) > _MATRIX_CLASSES:
        return None
    pairs = np.bincount(truth.indices * classes + answers, weight, len(names) * classes)
    return list(zip(names, pairs.reshape(len(names), -1).astype(float).tolist(), strict=True))


def _were_trained_on(model: Model, X: Any) -> bool:
    """Whether most of these rows are training rows, of a kind that would not recur by chance."""
    if duplicates.repeats_by_nature(model.encoder, int(model.checked_counts().rows[0])):
        return False
    matches = may_have_seen(model, X)
    return 2 * repeated_rows(model, int(matches.sum()), len(matches)) > len(matches)
