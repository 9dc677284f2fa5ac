"""What must hold of the stored parts, so that a damaged file is refused when it is opened."""

import numpy as np

from thalweg._model.io.packing import require
from thalweg._model.model import Model
from thalweg._model.trust.profile import profiled_columns


def check_trust(model: Model) -> None:
    regression, rule = model.labels.task == "regression", model.rule
    classes = 0 if regression else len(model.labels.classes)
    columns = profiled_columns(model.encoder)
    require(not model.profile or model.profile.is_sound(model.encoder, classes), "profile")
    require(not model.novelty or (model.profile and model.novelty.is_sound(columns)), "novelty")
    require(not model.sets or (classes and model.sets.fits(classes)), "sets")
    require(len(model.intervals) in (0, regression * model.labels.outputs), "intervals")
    require(all(own.is_sound([column.role for column in columns]) for own in model.intervals), "intervals")
    if rule:
        require(rule.weights.shape == (classes,) and np.isfinite(rule.weights).all(), "rule")
        require(
            model.labels.task in ("binary", "multiclass") and (rule.novelty is None or model.novelty), "rule"
        )
        require(rule.costs is None or rule.costs.shape == (classes,), "rule")
        require(all(0 <= place < classes for place, _ in rule.weak_classes), "rule")
