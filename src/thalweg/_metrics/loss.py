"""The loss that a model was trained on, measured on its predictions, and that of a constant guess."""

from dataclasses import replace

import numpy as np

from thalweg._maths.constant import best_constant
from thalweg._maths.losses import LOSSES, OUTPUT_ACTIVATIONS, Objective
from thalweg._metrics.intervals import Floats

TINY = float(np.finfo(np.float64).eps)  # the least probability, so that a certain mistake has a finite loss


def loss_terms(objective: Objective, outputs: Floats, truth: Floats) -> Floats:
    """One for each row and output. A row's add up to its loss."""
    loss, activation = LOSSES[objective.loss], OUTPUT_ACTIVATIONS[objective.output_activation]
    if "linear" in loss.output_activations:
        return loss.terms(replace(objective, output_activation="linear"), outputs, truth)
    low, high = activation.range
    return loss.terms(objective, activation.inverse(np.clip(outputs, low + TINY, high - TINY)), truth)


def has_loss(objective: Objective, truth: Floats) -> bool:
    """Whether the loss is defined for these targets, as Poisson's is not for a negative one."""
    low, high = OUTPUT_ACTIVATIONS[LOSSES[objective.loss].output_activations[0]].range
    return bool(((truth >= low) & (truth <= high)).all())


def constant_loss(objective: Objective, truth: Floats, weight: Floats) -> float:
    guess = np.broadcast_to(best_constant(objective, truth, weight), truth.shape)
    return float(np.average(loss_terms(objective, guess, truth).sum(axis=1), weights=weight))
