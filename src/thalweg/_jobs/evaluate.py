"""Scoring a model on labelled rows, and testing two models on the same ones."""

from typing import Any

from thalweg._answers.options import check_threshold
from thalweg._jobs.labelled import LabelledArrays, LabelledFile
from thalweg._metrics.comparison import Comparison
from thalweg._metrics.evaluation import Evaluation
from thalweg._model.model import Model

Labelled = LabelledArrays | LabelledFile


def evaluate(
    model: Model, rows: Labelled, threshold: float | None = None, label: Any = None
) -> dict[str, Any]:
    """The dictionary of `evaluate --json`."""
    check_threshold(model.labels, threshold)
    evaluation = Evaluation(model, threshold, label)
    rows.add_to([evaluation])
    return evaluation.result() | {"rows_left_out": rows.left_out}


def compare(
    first: Model,
    second: Model,
    rows: Labelled,
    names: list[str],
    metric: str | None = None,
    label: Any = None,
) -> dict[str, Any]:
    """The dictionary of `compare --json`. `names` are what to call the two models."""
    comparison = Comparison(first, second, metric, label)
    rows.add_to(comparison.evaluations)
    return {"models": names, **comparison.result(), "rows_left_out": rows.left_out}
