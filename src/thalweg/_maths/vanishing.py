"""Where the backward pass loses its gradient: in units that are flat, and from one layer to the next."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._maths.activations import ACTIVATIONS, Array

_FLAT = 0.02  # of an activation's largest derivative
_VANISHED = 50  # times less gradient in the first layer than in the one with the most


def can_die(activation: str) -> bool:
    """A unit that is flat on one side alone is called dead, and one that is flat on both saturated."""
    return activation in ("relu", "leaky_relu")


def idle_units(activation: str, z: Array) -> Array:
    """Which columns of a layer's Z are dead (flat on every row) or saturated (flat on 95% of them)."""
    derivative = ACTIVATIONS[activation].derivative
    steepest = abs(derivative(np.linspace(-3, 3, 13))).max()
    return (abs(derivative(z)) < _FLAT * steepest).mean(axis=0) >= (1.0 if can_die(activation) else 0.95)


def diagnoses(
    activation: str, losses: Sequence[float], gradients: Sequence[Sequence[float]], idle: Sequence[Any]
) -> list[str]:
    """Each epoch's diagnosis.

    A starved network soon settles on a constant guess, where the rows' gradients cancel in every layer and
    so look alike. The last diagnosis therefore stands until the loss has fallen by a twentieth.
    """
    words, standing, stuck_at = [], "", 0.0
    for epoch, (loss, *figures) in enumerate(zip(losses, gradients, idle, strict=True), 1):
        if own := diagnosis(activation, *figures):
            standing, stuck_at = (
                f"{own} That was at epoch {epoch}, and the loss has barely fallen since.",
                loss,
            )
        elif loss < stuck_at - abs(stuck_at) / 20:
            standing = ""
        words.append(own or standing)
    return words


def diagnosis(activation: str, gradients: Sequence[float], idle: Sequence[float] | None) -> str:
    """What an epoch's gradient norms and shares of idle units show to be wrong, or an empty text."""
    if idle and (share := max(idle)) > 0.5:
        state = "dead" if can_die(activation) else "saturated"
        return (
            f"Gradients vanish in hidden layer {idle.index(share) + 1}: {share:.0%} of its units are "
            f"{state}, so little passes through them. A lower learning rate or smaller inputs may help."
        )
    if not gradients or _VANISHED * gradients[0] >= (largest := max(gradients)):
        return ""
    cure = 'Fewer layers, or the activation "relu", may help.' if activation == "sigmoid" else ""
    return (
        f"Gradients vanish on the way back: the first layer's is {gradients[0]:.2g}, where layer "
        f"{gradients.index(largest) + 1}'s is {largest:.2g}. {cure}"
    ).rstrip()
