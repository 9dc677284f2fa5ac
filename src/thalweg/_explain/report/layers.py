"""Each layer's gradient and idle units, at the epoch whose weights were kept."""

from itertools import zip_longest
from typing import NamedTuple

from thalweg._maths.vanishing import can_die
from thalweg._model.model import Model


class LayerFigures(NamedTuple):
    epoch: int
    rows: list[
        tuple[float, float | None]
    ]  # each layer's gradient size and, if known, its share of idle units
    idle: str  # what an idle unit of this activation is called
    diagnosis: str  # a sentence if gradients vanish, or else empty

    @property
    def mostly_idle(self) -> bool:
        return any(share is not None and share > 0.5 for _, share in self.rows)


def kept_epoch(model: Model) -> int:
    """The epoch, from 1, that early stopping went back to, or else the last."""
    history = model.history
    epochs, validated = len(history.loss), None not in history.validation_loss
    return min(model.recipe.best_epoch or epochs, epochs) if validated else epochs


def layer_figures(model: Model) -> LayerFigures:
    history, epoch = model.full_history(), kept_epoch(model)
    idle = "dead" if can_die(model.recipe.activation) else "saturated"
    if not epoch:
        return LayerFigures(0, [], idle, "")
    sizes, shares, diagnosis = (
        history[name][epoch - 1] for name in ("layer_gradients", "idle_units", "diagnosis")
    )
    return LayerFigures(epoch, list(zip_longest(sizes, shares or [])) if sizes else [], idle, diagnosis)
