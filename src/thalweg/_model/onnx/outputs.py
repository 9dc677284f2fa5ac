"""What a graph gives: the predictions and, if it is standalone, the answers of `_model/trust`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._model.model import Model
from thalweg._model.onnx.columns import gaps, stretches_passed
from thalweg._model.onnx.graph import Value, concatenate
from thalweg._model.onnx.inputs import FirstLayer
from thalweg._model.onnx.novelty import novelty_of
from thalweg._model.trust.conformal import IntervalModel
from thalweg._model.trust.profile import profiled_columns
from thalweg._model.trust.rule import LIKELY, DecisionRule
from thalweg._targets.labels import Labels

OUTPUTS = ("probabilities", "prediction")
STANDALONE_OUTPUTS = (*OUTPUTS, "classes", "novelty", "decision", "set", "lower", "upper")
# A threshold is some held-out row's own value, which many new rows may share. Rounding must not fail them.
_SLACK = 1e-5


def declare_predictions(model: Model, outputs: Value) -> Value:
    """The answers of `choose`. It returns the outputs, with a column for each class."""
    graph, labels, count = outputs.graph, model.labels, len(model.labels.classes)
    if labels.task == "regression":
        _declare_targets("prediction", labels, outputs)
        return outputs
    if labels.task == "binary":
        outputs = concatenate([1 - outputs, outputs], 1)
    graph.output("probabilities", outputs, "rows", count)
    if labels.task == "multilabel":
        graph.output("prediction", outputs > LIKELY, "rows", count)
    else:
        graph.output("prediction", graph.constant(_classes(labels))[_picks(model.rule, outputs)], "rows")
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
        sets = _reaches(outputs, model.sets.thresholds(coverage, labels.task == "multilabel"))
        if model.sets.limits.size:
            sets |= _picks(model.rule, outputs).unsqueeze(1).equals(np.arange(len(labels.classes)))
        graph.output("set", sets, "rows", len(labels.classes))
    if coverage and model.intervals:
        each = [
            _bounds(own, graph.op("Gather", outputs, [place], axis=1), coverage, _beyond(model, own, first))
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


def _reaches(probabilities: Value, threshold: Any) -> Value:
    """The slack is in the logit, with a little more for float32's own steps."""
    return probabilities >= threshold * (1 - _SLACK * (1 - threshold) - 2e-7)


def _picks(rule: DecisionRule | None, probabilities: Value) -> Value:
    return (probabilities * rule.weights if rule else probabilities).argmax()


def _decisions(rule: DecisionRule, probabilities: Value, novelty: Value | None) -> Value:
    picks = _picks(rule, probabilities)
    if rule.precision is None:
        return picks
    confidence = picks.graph.op("GatherElements", probabilities, picks.unsqueeze(1), axis=1).squeeze(1)
    abstains = ~_reaches(confidence, 2 if rule.confidence is None else rule.confidence)
    if rule.novelty is not None and novelty is not None:
        abstains |= novelty > rule.novelty + _SLACK
    return picks.unless(abstains, -1)


def _beyond(model: Model, intervals: IntervalModel, first: FirstLayer) -> Value | None:
    """(rows, 1), as an `Extrapolation` gives it."""
    if not (own := intervals.extrapolation):
        return None
    roles = [column.role for column in profiled_columns(model.encoder)]
    order = [place for role in ("number", "date") for place in range(len(roles)) if roles[place] == role]
    values = concatenate([*first.numbers, *first.dates], 1)
    x = values.graph.op("Gather", values, [order.index(place) for place in own.places], axis=1)
    past = (x - own.high).maximum((x - own.low) * -1).maximum(0).minimum(own.furthest).unless(gaps(x), 0)
    if len(own.clocks) > 1:
        later = ((x > own.high).astype(x.dtype) * own.is_clock).reduce("Max", 1, keepdims=True)
        back = ((x - own.high) * -0.5).maximum(0).minimum(own.furthest).unless(gaps(x), 0)
        past = past.maximum(back * own.is_clock * later)
    return (past * own.slopes).reduce("Max", 1, keepdims=True)


def _bounds(
    model: IntervalModel, predictions: Value, coverage: float, beyond: Value | None
) -> tuple[Value, Value]:
    reaches = model.quantiles.at(coverage) * model.spreads
    reach = predictions.graph.constant(reaches[0], predictions.dtype)
    if len(reaches) > 1:
        reach += stretches_passed(predictions, model.knots) @ np.diff(reaches)[:, None]
    if beyond is not None:
        reach += (beyond * model.quantiles.at(coverage)).astype(predictions.dtype)
    lower = (predictions - reach).maximum(-np.inf if model.low is None else model.low)
    upper = (predictions + reach).minimum(np.inf if model.high is None else model.high)
    return lower.minimum(predictions), upper.maximum(predictions)
