"""What a graph gives: the predictions and, if it is standalone, the answers of `_model/trust`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._model.model import Model
from thalweg._model.onnx.columns import stretches_passed
from thalweg._model.onnx.graph import Value, concatenate
from thalweg._model.onnx.inputs import FirstLayer
from thalweg._model.onnx.novelty import novelty_of
from thalweg._model.trust.conformal import IntervalModel
from thalweg._model.trust.rule import LIKELY, DecisionRule
from thalweg._targets.labels import Labels

OUTPUTS = ("probabilities", "prediction")
STANDALONE_OUTPUTS = (*OUTPUTS, "classes", "novelty", "decision", "set", "lower", "upper")
# A threshold is some held-out row's own value, which many new rows may share. Rounding must not fail them.
_SLACK = 1e-5


def declare_predictions(labels: Labels, outputs: Value) -> Value:
    """Returns the outputs, with a column for each class."""
    graph, count = outputs.graph, len(labels.classes)
    if labels.task == "regression":
        _declare_targets("prediction", labels, outputs)
        return outputs
    if labels.task == "binary":
        outputs = concatenate([1 - outputs, outputs], 1)
    graph.output("probabilities", outputs, "rows", count)
    if labels.task == "multilabel":
        graph.output("prediction", outputs > LIKELY, "rows", count)
    else:
        graph.output("prediction", graph.constant(_classes(labels))[outputs.argmax()], "rows")
    return outputs


def declare_trust(
    model: Model, first: FirstLayer, logits: Value, outputs: Value, coverage: float | None
) -> None:
    """Each part that the model has. `outputs` are from `declare_predictions`."""
    graph, labels, novelty = outputs.graph, model.labels, novelty_of(model, first, logits)
    if labels.task != "regression":  # JavaScript cannot read the list in a graph's metadata
        graph.output("classes", graph.constant(_classes(labels)), len(labels.classes))
    if novelty is not None:
        graph.output("novelty", novelty, "rows")
    if model.rule:
        graph.output("decision", _decisions(model.rule, outputs, novelty), "rows")
    if coverage and model.sets:
        graph.output("set", _reaches(outputs, -model.sets.at(coverage)), "rows", len(labels.classes))
    if coverage and model.intervals:
        each = [
            _bounds(own, graph.op("Gather", outputs, [place], axis=1), coverage)
            for place, own in enumerate(model.intervals)
        ]
        for name, bounds in zip(("lower", "upper"), zip(*each, strict=True), strict=True):
            _declare_targets(name, labels, concatenate(list(bounds), 1))


def _declare_targets(name: str, labels: Labels, values: Value) -> None:
    if labels.form == "vector":
        values.graph.output(name, values.squeeze(1), "rows")
    else:
        values.graph.output(name, values, "rows", len(labels.classes))


def _classes(labels: Labels) -> NDArray[Any]:
    classes = np.array(labels.classes)
    return classes if classes.dtype.kind in "bif" else np.array(list(map(str, labels.classes)), object)


def _reaches(probabilities: Value, threshold: float) -> Value:
    """The slack is in the logit, with a little more for float32's own steps."""
    return probabilities >= threshold * (1 - _SLACK * (1 - threshold) - 2e-7)


def _decisions(rule: DecisionRule, probabilities: Value, novelty: Value | None) -> Value:
    picks = (probabilities * rule.weights).argmax()
    if rule.precision is None:
        return picks
    confidence = picks.graph.op("GatherElements", probabilities, picks.unsqueeze(1), axis=1).squeeze(1)
    abstains = ~_reaches(confidence, 2 if rule.confidence is None else rule.confidence)
    if rule.novelty is not None and novelty is not None:
        abstains |= novelty > rule.novelty + _SLACK
    return picks.unless(abstains, -1)


def _bounds(model: IntervalModel, predictions: Value, coverage: float) -> tuple[Value, Value]:
    reaches = model.quantiles.at(coverage) * model.spreads
    reach = predictions.graph.constant(reaches[0], predictions.dtype)
    if len(reaches) > 1:
        reach += stretches_passed(predictions, model.knots) @ np.diff(reaches)[:, None]
    lower = (predictions - reach).maximum(-np.inf if model.low is None else model.low)
    upper = (predictions + reach).minimum(np.inf if model.high is None else model.high)
    return lower.minimum(predictions), upper.maximum(predictions)
