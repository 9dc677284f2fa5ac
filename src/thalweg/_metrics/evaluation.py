"""Scoring a model on labelled rows, batch by batch."""

from functools import cached_property
from typing import Any

import numpy as np

from thalweg._errors import InputError
from thalweg._messages import Parameter
from thalweg._metrics.classification import ClassScorer
from thalweg._metrics.intervals import Estimate, Floats, main_interval
from thalweg._metrics.regression import NumberScorer
from thalweg._model.model import Model
from thalweg._model.trust.prediction import Prediction
from thalweg._targets.encoded import read_weights
from thalweg._targets.labels import Labels
from thalweg._wording import listed, quoted


class Evaluation:
    """`add` each batch, then take the `result`. `label` is the class, of two, that `threshold` is about."""

    def __init__(self, model: Model, threshold: float = 0.5, label: Any = None) -> None:
        self.model, self.weighted = model, False
        self._weights: list[Floats] = []
        labels, objective = model.labels, model.recipe.objective
        if label is not None and labels.task != "binary":
            raise InputError(
                Parameter("label"), " picks one of two classes to score. Leave it out for this model."
            )
        costs = model.rule.costs if model.rule else None
        self._scorer: Any = (
            NumberScorer(labels, objective)
            if labels.task == "regression"
            else ClassScorer(
                labels, objective, threshold, 1 if label is None else place_of(labels, label), costs
            )
        )

    def answers(self, X: Any, threads: int = 1) -> Floats:
        """The model's outputs for X and then, if it has a decision rule, a column of its decisions."""
        prediction = Prediction(self.model, X, threads)
        return np.column_stack([prediction.outputs, *([prediction.decisions()] if self.model.rule else [])])

    def add(self, answers: Floats, y: Any, sample_weight: Any = None) -> "Evaluation":
        """Given the outputs alone, it leaves the decision rule out."""
        outputs, rest = np.hsplit(answers, [self.model.labels.outputs])
        decisions = rest[:, 0].astype(np.intp) if rest.size else None
        if len(outputs):
            truth, weight = self._scorer.read(y), read_weights(sample_weight, len(outputs))
            check_rows(len(outputs), truth.shape[0])
            self.weighted |= weight is not None
            self._weights.append(np.ones(len(outputs)) if weight is None else weight)
            self._scorer.add(outputs, truth, self._weights[-1], decisions)
        return self

    @cached_property
    def weight(self) -> Floats:
        if not self._weights:
            raise InputError("There are no rows with a label to evaluate on. Give at least one.")
        if not (weight := np.concatenate(self._weights)).any():
            raise InputError("Every row's weight is zero. Give at least one row a positive weight.")
        return weight

    @cached_property
    def scores(self) -> tuple[dict[str, Estimate], dict[str, Any]]:
        return self._scorer.result(self.weight)

    def result(self) -> dict[str, Any]:
        """Every figure, as docs/improving.md lists them. One that these rows leave undefined is None."""
        (estimates, rest), metric, objective = self.scores, self._scorer.metric, self.model.recipe.objective
        intervals = {name: estimate.interval(self.weight) for name, estimate in estimates.items()}
        intervals[metric] = main_interval(self.model.labels, estimates[metric], self.weight)
        return {
            "task": self.model.labels.task,
            "rows": len(self.weight),
            "weighted": self.weighted,
            "metric": metric,
            **{name: estimate.value for name, estimate in estimates.items()},
            "interval": intervals[metric],
            "intervals": intervals,
            "loss_name": objective.loss,
            **({"quantile": objective.quantile} if objective.loss == "quantile" else {}),
            **rest,
        }


def place_of(labels: Labels, label: Any) -> int:
    """Where a label that the user asked about stands among the classes, or a regression's outputs."""
    if labels.task == "regression" and labels.outputs == 1:
        if label == labels.name:
            return 0
        raise InputError(
            Parameter("label"), " names a class, and this model predicts a number. Leave it out."
        )
    if (place := labels.place(label)) < 0:
        classes = listed(list(labels.classes))
        raise InputError(Parameter("label"), f" names {quoted(str(label))}, but the classes are {classes}.")
    return place


def check_rows(rows: int, labelled: int) -> None:
    if rows != labelled:
        raise InputError(f"X has {rows:,} rows but y has {labelled:,}. Give one label for each row.")
