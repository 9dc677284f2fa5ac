"""The pairs of a loss and an output activation that the tests of the maths and the engines run over."""

import pytest

from thalweg._maths.losses import LOSSES, Objective

OBJECTIVES = [
    Objective(loss, name, 0.8) for loss, entry in LOSSES.items() for name in entry.output_activations
]
each_objective = pytest.mark.parametrize(
    "objective", OBJECTIVES, ids=lambda o: f"{o.loss}-{o.output_activation}"
)
HEADS = {
    "sigmoid": Objective("cross_entropy", "sigmoid"),
    "softmax": Objective("cross_entropy", "softmax"),
    "identity": Objective("squared_error", "linear"),
}
