"""What only labelled rows can show: scores, confusions, the columns' importance, idle units and mistakes."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._errors import InputError
from thalweg._explain.baseline import Baseline, Floats
from thalweg._explain.columns import explain_columns
from thalweg._explain.report.mistakes import Mistake, doubtful_rows, worst_mistakes
from thalweg._maths.activations import ACTIVATIONS
from thalweg._metrics.evaluation import Evaluation
from thalweg._model.counts import duplicates
from thalweg._model.model import LabelledData
from thalweg._model.trust.prediction import Prediction
from thalweg._model.trust.profile import take

COVERAGE = 0.9  # of the intervals that are tested
NOVEL = 3  # deviations of novelty
_SAMPLE = 2000
_MATRIX_CLASSES = 8
_FLAT = 0.02  # of an activation's largest derivative


@dataclass(frozen=True)
class Examination:
    held_out: bool
    trained_on: bool  # whether these look like the rows that the model learned from
    scores: dict[str, Any]
    matrix: list[tuple[Any, list[float]]] | None  # each true label's predictions, by weight, if they are few
    residuals: Floats | None  # a sample's (predicted, true)
    columns: list[dict[str, Any]]
    units: list[tuple[int, int]]  # each hidden layer's idle units, and all its units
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
    baseline, prediction = Baseline(model, model.checked_counts()), Prediction(model, labelled.X)
    evaluation = Evaluation(model)
    evaluation.add(
        answers := evaluation.observe(prediction), labelled.y, labelled.sample_weight, labelled.groups
    )
    scores, sample = evaluation.result(), np.arange(0, len(answers), len(answers) // _SAMPLE + 1)
    x = model.encoder.transform(take(prediction.X, sample))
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
        trained_on=not labelled.held_out and _were_counted(baseline, x),
        scores=scores,
        matrix=matrix,
        residuals=residuals,
        columns=columns,
        units=_idle_units(baseline, x),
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


def _were_counted(baseline: Baseline, x: Any) -> bool:
    encoder, counts = baseline.model.encoder, baseline.counts
    if duplicates.repeats_by_nature(encoder, int(counts.rows[0])):
        return False
    by_chance = np.unpackbits(counts.seen).mean()
    return bool(
        duplicates.were_seen(counts.seen, duplicates.row_prints(encoder, x)).mean() > (1 + by_chance) / 2
    )


def _idle_units(baseline: Baseline, x: Any) -> list[tuple[int, int]]:
    """A ReLU is dead if no row wakes it. Other units are saturated if they are flat on nearly every row."""
    ensemble = baseline.model.ensemble
    derivative, most = (
        ACTIVATIONS[ensemble.activation].derivative,
        1.0 if ensemble.activation == "relu" else 0.95,
    )
    branches = ensemble.layers_from(baseline.first_layer(sparse.csr_array(x)))
    logits = [np.hstack(layer) for layer in zip(*branches, strict=True)][:-1]
    flat = [(derivative(z) < _FLAT * derivative(np.zeros(1))).mean(axis=0) >= most for z in logits]
    return [(int(units.sum()), len(units)) for units in flat]
