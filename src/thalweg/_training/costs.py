"""The part of a decision rule that the caller's costs settle, before any row is held out."""

import numpy as np

from thalweg._errors import InputError
from thalweg._messages import Parameter
from thalweg._model.trust.rule import DecisionRule
from thalweg._training.data.dataset import Dataset
from thalweg._wording import listed


def costs_rule(data: Dataset) -> DecisionRule | None:
    """A class that is not named costs 1. It refuses costs, or a precision, that the task cannot have."""
    labels, given, factors = data.labels, data.options.costs, data.targets.class_factors
    asked = "precision" if data.options.precision else "costs" if given else None
    if asked and labels.task not in ("binary", "multiclass"):
        what = "a number" if labels.task == "regression" else "several labels a row"
        raise InputError(
            Parameter(asked), f" is for one class a row, and the target is {what}. Leave it out."
        )
    if not given:
        return None
    if unknown := [label for label in given if labels.place(label) < 0]:
        cause = f" names {listed(unknown)}, but the classes are {listed(list(labels.classes))}."
        raise InputError(Parameter("costs"), cause)
    costs = np.ones(len(labels.classes))
    costs[[labels.place(label) for label in given]] = list(given.values())
    if not data.options.class_weight or factors is None:
        return DecisionRule(costs, costs)
    # The caller's weights for the classes have tilted the probabilities already.
    return DecisionRule(costs / np.where(factors > 0, factors, np.inf), costs)
