"""The row that explanations measure from, and the output that they measure."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._features.encoder import Encoder
from thalweg._model.counts.feature_counts import FeatureCounts
from thalweg._model.model import Model

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Baseline:
    """A row whose texts are empty and whose other inputs are at their training means."""

    model: Model
    counts: FeatureCounts

    @property
    def name(self) -> str:
        roles = {column.role == "text" for column in self.model.encoder.used}
        if self.model.encoder.matrix:
            return "the average row" if len(self.counts.averaged) else "a row of zeros"
        mixed = "the average row, without its text"
        return "an empty text" if all(roles) else mixed if any(roles) else "the average row"

    @property
    def weights(self) -> NDArray[Any]:
        """The first layer's."""
        return self.model.ensemble.folded.input_weights

    def share(self, start: int, stop: int) -> Floats:
        """What the baseline's inputs in this stretch add to the first layer's Z."""
        inside = (self.counts.averaged >= start) & (self.counts.averaged < stop)
        return self.counts.means[inside].astype(float) @ self.weights[self.counts.averaged[inside]]

    @cached_property
    def first(self) -> Floats:
        """The baseline's Z in the first layer, as one row."""
        return (self.share(0, self.model.encoder.n_inputs) + self.model.ensemble.folded.input_biases)[None]

    @cached_property
    def logits(self) -> Floats:
        return self.model.ensemble.logits_from(self.first)

    def times_first_layer(self, x: sparse.csr_array, start: int = 0) -> Floats:
        """x·W, for inputs that are numbered from `start`, without a float64 copy of all W."""
        present, indices = np.unique(x.indices, return_inverse=True)
        narrow = sparse.csr_array((x.data.astype(float), indices, x.indptr), (x.shape[0], len(present)))
        return narrow @ self.weights[start + present].astype(float)

    def first_layer(self, x: sparse.csr_array) -> Floats:
        """The first layer's Z for encoded rows."""
        return self.times_first_layer(x) + self.model.ensemble.folded.input_biases

    def by_label(self, logits: Floats) -> Floats:
        """What explanations add up to: a regression's predictions, or a logit for each label."""
        task, objective = self.model.labels.task, self.model.recipe.objective
        if task == "regression":
            return objective.output(logits)
        if task == "binary":
            return np.hstack([-logits, logits])
        # Only differences matter to a softmax.
        return logits - logits.mean(axis=1, keepdims=True) * (objective.output_activation == "softmax")

    def shifts(self, change: Floats) -> Floats:
        """How each label's output moves when `change` is added to the first layer's Z."""
        return self.by_label(self.model.ensemble.logits_from(self.first + change)) - self.by_label(
            self.logits
        )

    def furthest(self, shifts: Floats) -> NDArray[np.intp]:
        """The label that each row of shifts favours most or, if none gains, the output that it moves most."""
        if self.model.labels.task == "regression":
            spread = self.model.ensemble.scale.spread if self.model.ensemble.scale else 1.0
            return abs(shifts / spread).argmax(axis=1)
        return np.where(shifts.max(axis=1) > 0, shifts.argmax(axis=1), shifts.argmin(axis=1))

    def label(self, place: int) -> Any:
        labels = self.model.labels
        return labels.name if labels.task == "regression" and labels.outputs == 1 else labels.classes[place]


def column_name(model: Model, place: int) -> str:
    """Of a column that is used, or of a matrix's. Unnamed ones count from 0, as in Python."""
    encoder: Encoder = model.encoder
    if encoder.named:
        name = encoder.used[place].name
        return f"column {name}" if name.isdigit() else name
    if (stored := model.summary.columns) and place < len(stored):
        return str(stored[place])
    if encoder.columns:
        place = encoder.columns.index(encoder.used[place])
    return f"x{place + (model.summary.first_index or 0)}"


def in_column(model: Model, place: int, words: str) -> str:
    """Words are named with their column only where several columns hold text."""
    several = sum(column.role == "text" for column in model.encoder.used) > 1
    return f"{column_name(model, place)}: {words}" if several else words
