"""What one attempt at a smaller model gives up."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._model.ensemble import Ensemble
from thalweg._model.recipe import Recipe

NARROWEST = 4
_GRID = 0.5  # times a layer's root mean square: rounding adds noise of a fiftieth of the weights' variance
_FINE_GRID = 0.05  # for all but the words, whose errors average out over a text


@dataclass(frozen=True)
class Shrinkage:
    """A plan for a smaller model: fewer terms and a narrower network. Every plan also rounds the weights."""

    terms: int | None = None  # for each text column
    halvings: int = 0  # of the network's width

    def recipe(self, recipe: Recipe) -> Recipe:
        """Members go first, since they share no units."""
        narrowest = NARROWEST + recipe.linear_units
        for _ in range(self.halvings):
            narrower = tuple(max(width // 2, min(width, narrowest)) for width in recipe.hidden)
            fewer = recipe.members // 2
            recipe = replace(recipe, members=fewer) if fewer else replace(recipe, hidden=narrower)
        return recipe


def rounded(ensemble: Ensemble, text: bool) -> Ensemble:
    """The large layers as multiples of a power of two, which a file stores in a few bits each.

    The gates are multiplied in first, so that a column that matters little rounds to zeros.
    """
    ensemble = ensemble.without_gates()
    members = [
        replace(own, weights=[_on_grid(w, _FINE_GRID) for w in own.weights]) for own in ensemble.members
    ]
    first = _on_grid(ensemble.input_weights, _GRID if text else _FINE_GRID)
    return replace(ensemble, input_weights=first, members=members)


def _on_grid(weights: NDArray[Any], grid: float) -> NDArray[Any]:
    if weights.size < 1000 or not len(used := weights[weights != 0]):
        return weights
    wanted = grid * float(np.sqrt(np.mean(np.square(used, dtype=float))))
    step = 2.0 ** max(np.round(np.log2(wanted)), np.ceil(np.log2(float(abs(used).max()) / 127)))
    return (np.rint(weights / step) * step + 0).astype(weights.dtype)
