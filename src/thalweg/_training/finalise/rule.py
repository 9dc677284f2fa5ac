"""Choosing the decision rule on held-out rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from thalweg._messages import Message, Parameter
from thalweg._model.model import Model
from thalweg._model.trust.groups import Floats, Groups, design_effect
from thalweg._model.trust.rule import (
    DecisionRule,
    choose,
    class_probabilities,
    confidence_in,
    fewest_rows,
    least_confidence,
)
from thalweg._targets.encoded import membership
from thalweg._training.costs import costs_rule
from thalweg._training.data.dataset import Dataset
from thalweg._training.held_out import HeldOut
from thalweg._training.progress import Log

_FAMILIAR = 0.98  # the share of the held-out rows that the limit on novelty lets through
_FEWEST_ANSWERS = 10  # with a class, to call it weak
_LOWER_PRECISIONS = (0.99, 0.98, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6)


def fit_rule(
    model: Model, data: Dataset, held: HeldOut | None, novelty: Floats | None, log: Log
) -> DecisionRule | None:
    """The rule that the options ask for, if any, with how it does on the held-out rows."""
    precision, rule = data.options.precision, costs_rule(data)
    if precision:
        rule = replace(rule or DecisionRule(np.ones(len(model.labels.classes))), precision=precision)
    if rule is None:
        return None
    if held is None:
        _explain_silence(rule, np.empty(0), np.empty(0, bool), None, log)
        return replace(rule, answered=float(not precision))

    task, outputs = model.labels.task, model.recipe.objective.output(held.logits)
    truth, picks = membership(model.labels, held.y).indices, choose(task, outputs, rule)
    right, confidence = picks == truth, confidence_in(picks, class_probabilities(outputs, task))
    if precision and novelty is not None:
        limit = float(np.quantile(novelty, _FAMILIAR, method="higher"))
        tested = confidence[novelty <= limit], right[novelty <= limit]
        groups = None if (groups := held.groups(data, outputs)) is None else groups[novelty <= limit]
        rule = replace(rule, confidence=least_confidence(*tested, precision, groups), novelty=limit)
        _explain_silence(rule, *tested, groups, log)
    answered = ~rule.abstains(confidence, novelty)
    rule = replace(rule, rows=len(picks), answered=float(answered.mean()))
    if not answered.any():
        return rule
    if rule.costs is not None:
        wrong = ~right[answered], (choose(task, outputs) != truth)[answered]
        own, plain = (float(np.mean(rule.costs[truth[answered]] * mistakes)) for mistakes in wrong)
        rule = replace(rule, cost=(own, plain))
    weak = _weak_classes(picks[answered], right[answered], precision or 0)
    return replace(rule, right=float(right[answered].mean()), weak_classes=weak)


def with_rule_alone(model: Model, data: Dataset, log: Log) -> Model:
    """With no held-out rows, costs still apply, but no precision can be promised."""
    return replace(model, rule=fit_rule(model, data, None, None, log))


def _weak_classes(
    picks: NDArray[np.intp], right: NDArray[np.bool_], precision: float
) -> tuple[tuple[int, float], ...]:
    answers = np.bincount(picks)
    shares = np.bincount(picks, right) / np.maximum(answers, 1)
    weak = np.flatnonzero((answers >= _FEWEST_ANSWERS) & (shares < precision))
    return tuple(
        (int(place), float(shares[place])) for place in weak[np.argsort(shares[weak], kind="stable")]
    )


def _explain_silence(
    rule: DecisionRule, confidence: Floats, right: NDArray[np.bool_], groups: Groups, log: Log
) -> None:
    """Warn if no threshold passed, and name a precision that would."""
    if rule.precision is None or rule.confidence is not None:
        return
    needed = fewest_rows(rule.precision)
    lower = (own for own in _LOWER_PRECISIONS if own < rule.precision and len(right))
    reachable = next(
        (own for own in lower if least_confidence(confidence, right, own, groups) is not None), None
    )
    if len(right) < needed:
        cause = f"that takes {needed:,} held-out rows even with no mistake, and there are {len(right):,}"
    else:
        cause = f"the model's surest answers on {len(right):,} held-out rows are too few, or too often wrong"
    if (effect := design_effect(right, groups)) >= 2:
        cause += (
            f". Rows of one group or period are alike, so these are worth about {len(right) / effect:,.0f}"
        )
    cure = Message(", or set ", Parameter("precision", reachable)) if reachable else ""
    log.note(
        Message(
            f"A precision of {100 * rule.precision:g}% cannot be promised: {cause}. ",
            *("So the rule abstains on every row. Train on more rows", cure, "."),
        ),
        warning=True,
    )
