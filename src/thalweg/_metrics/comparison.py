"""Testing two models on the same rows. Pairing cancels the luck of the rows, which both models share."""

from dataclasses import replace
from typing import Any

import numpy as np

from thalweg._errors import InputError
from thalweg._messages import Parameter
from thalweg._metrics.classification import ClassScorer
from thalweg._metrics.evaluation import Evaluation
from thalweg._metrics.intervals import Estimate, Floats, at_most, units
from thalweg._metrics.slices import LEVEL, holm
from thalweg._model.model import Model
from thalweg._model.trust.groups import Groups
from thalweg._targets.labels import Labels
from thalweg._wording import listed, quoted

_LOWER_IS_BETTER = {
    *("log_loss", "loss", "cost", "answered_cost", "rmse", "mae", "expected_calibration_error"),
    *("false_positive_rate", "false_negative_rate"),
}
_NEITHER_WAY = {"mean_error", "predicted_positive", "covered"}
_OF_DECISIONS = ("answered", "right", "answered_right", "answered_cost")
_OF_A_CLASS = ("precision", "recall", "f1")
_SHARED_REPEATS, _FEWEST_NEW_ROWS = 0.25, 20
_OTHER = {"first": "second", "second": "first"}


class Comparison:
    """Add the same rows to both `evaluations`, and then take the `result`.

    The two models are held to the same classes and the same costs: the second's, or else the first's.
    `metric` is the score that decides, and `label` the class that it is about.
    """

    def __init__(self, first: Model, second: Model, metric: str | None = None, label: Any = None) -> None:
        _check_comparable(first.labels, second.labels)
        self.models, self.metric, self.label = (first, second), metric, label
        shared = _shared_classes(first.labels, second.labels)
        self.costs = _shared_costs(shared, second, first)
        self.evaluations = [Evaluation(model, None, label, shared, self.costs) for model in self.models]

    def result(self) -> dict[str, Any]:
        """Each figure's change from the first model to the second, and which model is `better`, if either."""
        (first, second), flattered = self._fair_rows()
        figures, metric = self._figures(first, second), self._metric()
        if metric not in figures or metric in _NEITHER_WAY:
            raise self._unknown_metric(metric, figures)
        promises = {name: own.promises() for name, own in zip(_OTHER, (first, second), strict=True)}
        better, reason = self._verdict(metric, figures, promises)
        if better in flattered:
            better, reason = None, "trained_on"
        shown = {
            metric,
            *first.estimates,
            *_OF_DECISIONS * self._abstaining,
            *_OF_A_CLASS * (self.label is not None),
        }
        found = {
            "task": first.model.labels.task
            if first.model.labels.task == second.model.labels.task
            else "multiclass",
            "rows": len(first.weight),
            **({} if first.groups is None else {"groups": units(first.weight, first.groups)}),
            "weighted": first.weighted,
            "metric": metric,
            **figures[metric],
            "better": better,
            "reason": reason,
            "figures": {name: own for name, own in figures.items() if name in shown - ({"loss"} - {metric})},
            "promises": promises,
            "trained_on": {
                name: own.trained_on() for name, own in zip(_OTHER, self.evaluations, strict=True)
            },
            "trained_rows_left_out": len(self.evaluations[0].weight) - len(first.weight),
        }
        if isinstance(first.scorer, ClassScorer) and isinstance(second.scorer, ClassScorer):
            kept = "answered_right" if metric == "answered_right" else first.scorer.metric
            alone = _right_alone(_estimates(first)[kept], _estimates(second)[kept], first.weight)
            found |= dict(zip(("only_first_right", "only_second_right"), alone, strict=True))
            found["unknown_labels"] = {"first": first.scorer.lacking(), "second": second.scorer.lacking()}
            if (positive := first.scorer.positive) is not None:
                found["positive_label"] = first.scorer.names[positive]
        return found | ({"by": _by_slice(first, second, metric)} if first.slices else {})

    def _fair_rows(self) -> tuple[list[Evaluation], list[str]]:
        """The evaluations less the rows that a model learned from or, if too few remain, who is flattered.

        A few that both models learned from are kept, since new rows repeat old ones too.
        """
        both, weight = self.evaluations, self.evaluations[0].weight
        seen = [own.scorer.rows["seen"] for own in both]
        alone = [
            name for name, own, other in zip(_OTHER, both, seen[::-1], strict=True) if own.trained_on(~other)
        ]
        if not alone and both[0].trained_on() <= _SHARED_REPEATS * len(weight):
            return both, []
        rows = np.flatnonzero(~(seen[0] | seen[1]))
        return (
            ([own.take(rows) for own in both], [])
            if np.count_nonzero(weight[rows]) >= _FEWEST_NEW_ROWS
            else (both, alone)
        )

    @property
    def _abstaining(self) -> bool:
        return any(model.rule and model.rule.precision for model in self.models)

    def _metric(self) -> str:
        """Unless one was asked for, the score that the models were trained for."""
        if self.metric is not None:
            return self.metric.lower().replace("-", "_").replace(" ", "_")
        if self._abstaining:
            return "answered_right"
        if self.costs is not None:
            return "cost"
        # R² would favour the model that is nearer the mean, which these losses do not aim at.
        own = self._share_a_loss and self.models[0].recipe.loss in ("absolute_error", "poisson", "quantile")
        return "loss" if own else self.evaluations[0].scorer.metric

    @property
    def _share_a_loss(self) -> bool:
        return (
            len(
                {
                    (own.recipe.loss, own.recipe.quantile, own.recipe.huber_delta, own.labels.classes)
                    for own in self.models
                }
            )
            == 1
        )

    def _figures(self, first: Evaluation, second: Evaluation) -> dict[str, dict[str, Any]]:
        before, after = _estimates(first), _estimates(second)
        names = [name for name in before if name in after and (name != "loss" or self._share_a_loss)]
        return {name: _change(before[name], after[name], first.weight, first.groups) for name in names}

    def _unknown_metric(self, metric: str, figures: dict[str, Any]) -> InputError:
        classes = self.models[0].labels.task != "regression"
        if classes and metric in (*_OF_A_CLASS, "false_positive_rate", "false_negative_rate"):
            return InputError(f"The {metric} is of one class. Name it with ", Parameter("label"), ".")
        choices = listed([name for name in figures if name not in _NEITHER_WAY], 30)
        return InputError(
            Parameter("metric"), f" cannot be {quoted(metric)}. These two models have {choices}."
        )

    def _verdict(
        self, metric: str, figures: dict[str, Any], promises: dict[str, Any]
    ) -> tuple[str | None, str]:
        """The better model, and why. Where a model may abstain, its answers and its promise both count."""
        better = _clearly_better(metric, figures[metric])
        if self.metric is not None or not self._abstaining:
            return better, "metric"
        silent = [name for name in _OTHER if not figures["answered"][name]]
        if silent:
            return _OTHER[silent[0]] if len(silent) == 1 else None, "no_answers"
        made = {name: own["precision"] for name, own in promises.items() if "precision" in own}
        if len(made) == 2 and len(broken := [name for name in made if made[name]["refuted"]]) == 1:
            return _OTHER[broken[0]], "broken_promise"
        if better and _clearly_better("right", figures["right"]) == _OTHER[better]:
            # More answers that are less often right are a gain only while they are as right as was asked.
            asked = max(own["promised"] for own in made.values())
            keeps = better in made and made[better]["promised"] == asked and not made[better]["refuted"]
            if not (keeps or figures["right"][better] >= asked):
                return None, "trade_off"
        return better, "metric"


def _check_comparable(first: Labels, second: Labels) -> None:
    kinds = {"regression": "a number", "multilabel": "several labels a row"}
    one, other = (
        f"{own.outputs} numbers"
        if own.task == "regression" and own.outputs > 1
        else kinds.get(own.task, "a class")
        for own in (first, second)
    )
    if one != other:
        raise InputError(f"The first model predicts {one}, and the second {other}. Give two of one kind.")


def _shared_classes(first: Labels, second: Labels) -> Labels:
    if not (more := [label for label in second.classes if first.place(label) < 0]):
        return first
    task = "multiclass" if first.task == "binary" else first.task
    return replace(first, task=task, classes=(*first.classes, *more))


def _shared_costs(shared: Labels, *models: Model) -> Floats | None:
    for model in models:
        if model.rule and model.rule.costs is not None:
            costs = np.ones(len(shared.classes))
            costs[[shared.place(label) for label in model.labels.classes]] = model.rule.costs
            return costs
    return None


def _estimates(evaluation: Evaluation) -> dict[str, Estimate]:
    return evaluation.estimates | evaluation.more_estimates


def _is_gain(metric: str, change: dict[str, Any]) -> bool:
    return bool((change["difference"] > 0) != (metric in _LOWER_IS_BETTER))


def _clearly_better(metric: str, change: dict[str, Any]) -> str | None:
    if change["p_value"] is None or change["p_value"] >= LEVEL:
        return None
    return "second" if _is_gain(metric, change) else "first"


def _change(first: Estimate, second: Estimate, weight: Floats, groups: Groups) -> dict[str, Any]:
    change = Estimate(
        None if first.value is None or second.value is None else second.value - first.value,
        None if first.influence is None or second.influence is None else second.influence - first.influence,
    )
    p_value = None
    same_rows = (
        first.among is not None and second.among is not None and np.array_equal(first.among, second.among)
    )
    if change.value is not None and same_rows and groups is None and not np.ptp(weight[weight > 0]):
        # McNemar's exact test: were the models equally good, each such row would be a coin's toss.
        alone = _right_alone(first, second, weight)
        p_value = (
            min(1.0, 2 * float(at_most(min(alone) / sum(alone), sum(alone), 0.5))) if any(alone) else 1.0
        )
    elif change.value is not None and (error := change.error(weight, groups)) is not None:
        from scipy.special import stdtr

        count = units(weight, groups)
        student = 2 * stdtr(count - 1, -abs(change.value) / error) if error else float(not change.value)
        p_value = max(float(student), 0.5 ** (count - 1))  # which is the chance that they all lean one way
    return {
        "first": first.value,
        "second": second.value,
        "difference": change.value,
        "interval": change.interval(weight, groups),
        "p_value": p_value,
    }


def _right_alone(first: Estimate, second: Estimate, weight: Floats) -> list[int]:
    """How many rows are hits for the first model alone, and for the second."""
    assert first.hits is not None
    assert second.hits is not None
    return [
        int((own & ~other)[weight > 0].sum())
        for own, other in ((first.hits, second.hits), (second.hits, first.hits))
    ]


def _by_slice(first: Evaluation, second: Evaluation, metric: str) -> dict[str, dict[str, dict[str, Any]]]:
    """In each slice the second model may be `worse` or `better`, allowing for how many slices there are."""
    found: dict[str, dict[str, dict[str, Any]]] = {own.column: {} for own in first.slices}
    for own, code, rows in first.sliced():
        one, other = first.take(rows), second.take(rows)
        change = _change(_estimates(one)[metric], _estimates(other)[metric], one.weight, one.groups)
        found[own.column][own.names[code]] = {"rows": len(rows), **change, "better": None, "worse": False}
    tested = [own for column in found.values() for own in column.values() if own["p_value"] is not None]
    for change, p_value in zip(tested, holm(np.array([own["p_value"] for own in tested])), strict=True):
        change["p_value"] = float(p_value)
        change["better"] = _clearly_better(metric, change)
        change["worse"] = change["better"] == "first"
    return found
