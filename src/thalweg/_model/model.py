"""A trained model: an encoder, an ensemble of networks, and the labels that its outputs stand for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._features.encoder import Encoder, read_input
from thalweg._maths.network import Network
from thalweg._maths.table import CUSTOM
from thalweg._maths.vanishing import diagnoses
from thalweg._messages import Row
from thalweg._model.counts.feature_counts import FeatureCounts
from thalweg._model.ensemble import Ensemble, Layers
from thalweg._model.privacy import for_storage
from thalweg._model.recipe import FittedRecipe
from thalweg._model.seen import SeenRows
from thalweg._model.summary import History, LossSurface, TrainingSummary
from thalweg._model.trust.conformal import IntervalModel, SetModel
from thalweg._model.trust.novelty import NoveltyModel
from thalweg._model.trust.profile import Profile
from thalweg._model.trust.rule import DecisionRule
from thalweg._targets.labels import Labels


@dataclass(frozen=True, eq=False)
class Model:
    """Predictions are computed in float64, so a row's does not depend on the rows around it.

    No field holds a training row. `counts` and `surface` serve explanations and reports, and the fields after
    them tell when to trust a prediction.
    """

    encoder: Encoder
    labels: Labels
    ensemble: Ensemble
    recipe: FittedRecipe
    history: History
    summary: TrainingSummary
    counts: FeatureCounts | None = None
    surface: LossSurface | None = None
    profile: Profile | None = None
    novelty: NoveltyModel | None = None
    intervals: tuple[IntervalModel, ...] = ()  # for each output of a regression
    sets: SetModel | None = None
    rule: DecisionRule | None = None
    fold_scores: tuple[float, ...] = ()  # if it was cross-validated
    score_interval: tuple[float, float] | None = None  # around the summary's score
    weighted: bool = False  # whether the rows' weights count in those scores
    seen: SeenRows = field(default_factory=SeenRows)

    @property
    def network(self) -> Network:
        """The shape of the one network that `weights` and `biases` make."""
        return Network(self.ensemble.widths, self.ensemble.activation, self.recipe.objective)

    @property
    def weights(self) -> list[NDArray[Any]]:
        return list(self._merged[0])

    @property
    def biases(self) -> list[NDArray[Any]]:
        return list(self._merged[1])

    @cached_property
    def _merged(self) -> Layers:
        """Read-only, since predictions come from the ensemble and would not follow a change."""
        weights, biases = ([array.view() for array in part] for part in self.ensemble.merged())
        for array in weights + biases:
            array.flags.writeable = False
        return weights, biases

    def checked_counts(self) -> FeatureCounts:
        """Prediction needs no counts, so they are checked only when they are used."""
        if not (self.counts and self.counts.fits(self.encoder, self.labels)):
            raise InputError(
                "The model's counts are missing or damaged, so it cannot be explained. Train it again."
            )
        return self.counts

    def check_storable(self) -> None:
        if self.recipe.activation == CUSTOM:
            raise InputError(
                "This model has an activation of your own, which is code, and neither a model file nor an "
                "ONNX graph holds any. Keep it with pickle, or train it with a named activation."
            )

    def full_history(self) -> dict[str, list[Any]]:
        """`history`, with each epoch's figures for each layer and what they show. Unknown shares are None."""
        epochs, summary = len(self.history.loss), self.summary
        gradients: list[Any] = ([[]] * epochs + summary.layer_gradients)[len(summary.layer_gradients) :]
        idle = ([None] * epochs + summary.idle_units)[len(summary.idle_units) :]
        words = diagnoses(self.recipe.activation, self.history.loss, gradients, idle)
        return vars(self.history) | {"layer_gradients": gradients, "idle_units": idle, "diagnosis": words}

    def theta(self) -> NDArray[np.float64]:
        """A copy of all the parameters, as `network` lays them out."""
        return self.network.join(self.weights, self.biases).astype(np.float64, copy=False)

    def outputs(self, X: Any, threads: int = 1) -> NDArray[np.float64]:
        """The network's (rows, outputs) for a table, texts or a matrix."""
        logits = self.logits(self.encoder.inputs(read_input(X), threads), threads)
        return self.recipe.objective.output(logits)

    def logits(self, x: Any, threads: int = 1) -> NDArray[np.float64]:
        """The last layer's Z for encoded rows."""
        return self.ensemble.logits(x, threads)

    def for_storage(self) -> "Model":
        """This model, spelling nothing that came from a single training row."""
        return replace(self, encoder=for_storage(self.encoder, self.counts))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.for_storage())


@dataclass(frozen=True, eq=False)
class LabelledData:
    """Labelled rows, and the model to score on them. For `held_out` rows, it dates from before any refit."""

    model: Model
    X: Any
    y: Any
    held_out: bool = False
    sample_weight: Any = None
    locate: Callable[[int], Row] | None = None  # a row of X, counted from 1, in the user's data
    groups: Any = None
