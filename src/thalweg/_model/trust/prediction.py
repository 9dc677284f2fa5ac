"""One forward pass over some rows, and every answer that can be drawn from it."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._features.encoder import read_input
from thalweg._messages import Parameter
from thalweg._model.model import Model
from thalweg._model.trust.conformal import USUAL_COVERAGE, ScoreQuantiles
from thalweg._model.trust.description import describe_uncovered
from thalweg._model.trust.profile import Floats, measure, profiled_columns
from thalweg._model.trust.rule import as_labels, choose, class_probabilities, confidence_in


def lacking(model: Model, part: str) -> InputError:
    """The error for a model that lacks a part which is calibrated on held-out rows."""
    if model.profile is None:
        cause = "it is from an earlier release, from partial_fit or from an interrupted run. Train it again."
        return InputError(f"The model cannot give {part}, since ", cause)
    return InputError(
        f"The model cannot give {part}, since no rows were held out to calibrate on. ",
        *("Train it on more rows, or set ", Parameter("validation_fraction", 0.2), "."),
    )


def calibration_of(model: Model) -> ScoreQuantiles | None:
    """The held-out scores behind the model's sets, or behind its first output's intervals."""
    return model.sets or (model.intervals[0].quantiles if model.intervals else None)


def usual_coverage(model: Model) -> float | None:
    """90%, if the model has sets or intervals that can promise it."""
    return USUAL_COVERAGE if (own := calibration_of(model)) and own.reaches(USUAL_COVERAGE) else None


def sets_of(model: Model, outputs: Floats, coverage: float) -> NDArray[np.bool_]:
    """(rows, classes). A set holds the row's answer, or the likeliest of several labels, so none is empty."""
    if model.labels.task == "regression":
        raise InputError("This model predicts a number, so it has no sets. Call predict_interval.")
    if not model.sets:
        raise lacking(model, "sets of labels")
    task = model.labels.task
    sets = class_probabilities(outputs, task) >= model.sets.thresholds(coverage, task == "multilabel")
    if model.sets.limits.size:
        best = outputs.argmax(axis=1) if task == "multilabel" else choose(task, outputs, model.rule)
        sets[np.arange(len(sets)), best] = True
    return sets


class Prediction:
    """X is a table, texts or a matrix. Each answer is computed when it is first asked for."""

    def __init__(self, model: Model, X: Any, threads: int = 1) -> None:
        self.model, self.X, self.threads = model, read_input(X), threads

    @cached_property
    def logits(self) -> Floats:
        return self.model.logits(self.model.encoder.unjoined(self.X, self.threads), self.threads)

    @cached_property
    def outputs(self) -> Floats:
        return self.model.recipe.objective.output(self.logits)

    @cached_property
    def probabilities(self) -> Floats:
        return class_probabilities(self.outputs, self.model.labels.task)

    def novelty(self) -> Floats:
        model, logits = self.model, self.logits
        if not (model.novelty and model.profile):
            raise lacking(model, "novelty")
        values = measure(model.encoder, self.X, ("text", "number", "category"))
        return model.novelty(profiled_columns(model.encoder), model.profile, values, logits)

    @cached_property
    def answers(self) -> NDArray[Any]:
        """As `choose` gives them."""
        return choose(self.model.labels.task, self.outputs, self.model.rule)

    def predicted(self) -> Any:
        """The answers, in the form that y had."""
        return as_labels(self.model.labels, self.answers)

    def abstains(self) -> NDArray[np.bool_]:
        """The rows that the model's rule leaves unanswered."""
        if not (rule := self.model.rule):
            return np.zeros(len(self.outputs), bool)
        confidence = confidence_in(self.answers, self.probabilities)
        return rule.abstains(confidence, None if rule.novelty is None else self.novelty())

    def decisions(self) -> NDArray[np.intp]:
        """A class's index for each row, or −1 where the rule abstains."""
        return np.where(self.abstains(), -1, self.answers)

    def decided(self) -> Any:
        """The answers as labels, with None where the rule abstains."""
        labels = self.model.labels
        if labels.task == "regression":
            raise InputError(
                "A decision is among classes, and this model predicts a number. Ask for an interval."
            )
        if labels.task == "multilabel":
            return self.predicted()
        return np.array([*labels.class_array.tolist(), None], object)[self.decisions()]

    def interval(self, coverage: float) -> Floats:
        """(rows, 2), or (rows, outputs, 2) where y had several columns."""
        model = self.model
        if model.labels.task != "regression":
            raise InputError("An interval is for a number, and this model predicts classes. Use predict_set.")
        if not model.intervals:
            raise lacking(model, "intervals")
        widens = any(own.extrapolation for own in model.intervals)
        values = measure(model.encoder, self.X, ("number", "date")) if widens else None
        pairs = zip(model.intervals, self.outputs.T, strict=True)
        each = [own.bounds(output, coverage, values) for own, output in pairs]
        return each[0] if len(each) == 1 else np.stack(each, axis=1)

    def sets(self, coverage: float) -> NDArray[np.bool_]:
        """(rows, classes): those that are likely enough for the true ones to be among them that often."""
        return sets_of(self.model, self.outputs, coverage)

    def label_sets(self, coverage: float) -> list[list[Any]]:
        """Each row's set as labels, likeliest first. It warns of classes that it cannot vouch for."""
        if text := describe_uncovered(self.model, coverage):
            warnings.warn(text, stacklevel=3)
        places = (np.flatnonzero(row) for row in self.sets(coverage))
        classes, probabilities = self.model.labels.class_array, self.probabilities
        return [
            classes[own[np.argsort(-p[own])]].tolist() for own, p in zip(places, probabilities, strict=True)
        ]
