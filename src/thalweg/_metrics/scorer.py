"""What the scores of classes and of numbers share: a few values kept of each row, from batch after batch."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._metrics.intervals import Estimate, Floats
from thalweg._model.model import Model
from thalweg._model.trust.prediction import Prediction, usual_coverage


class Scorer:
    """`metric` names the main score. `coverage` is that at which sets or intervals are tested, if any."""

    metric: str

    def __init__(self, model: Model) -> None:
        self.model, self.objective, self.coverage = model, model.recipe.objective, usual_coverage(model)
        self.batches: list[dict[str, Any]] = []

    @cached_property
    def rows(self) -> dict[str, Any]:
        """Each kept value, with an entry for every row. It empties the batches, so as to hold each once."""
        return {name: _joined([batch.pop(name) for batch in self.batches]) for name in list(self.batches[0])}

    def take(self, rows: NDArray[np.intp]) -> Self:
        part = copy.copy(self)
        part.rows = {name: values[rows] for name, values in self.rows.items()}
        return part

    def observe(self, prediction: Prediction) -> Floats:
        """What `add` needs of a prediction besides its outputs, in a few columns."""
        raise NotImplementedError

    def read(self, y: Any) -> Any:
        """The true labels as a matrix."""
        raise NotImplementedError

    def add(self, outputs: Floats, observed: Floats, truth: Any, weight: Floats) -> None:
        raise NotImplementedError

    def estimates(self, weight: Floats) -> dict[str, Estimate]:
        """The scores that are given with an interval."""
        raise NotImplementedError

    def more_estimates(self, weight: Floats) -> dict[str, Estimate]:
        """Those that are given in a table or a promise, and by which two models can be compared too."""
        raise NotImplementedError

    def details(self, weight: Floats) -> dict[str, Any]:
        """The baselines and the tables."""
        raise NotImplementedError

    def misses(self) -> Floats:
        """How badly each row was answered, from 0 to 1."""
        raise NotImplementedError


def marks(matrix: Any, width: int) -> sparse.csr_array:
    """A matrix of flags, widened to `width`, at five bytes a mark and four a row."""
    matrix = sparse.csr_array(matrix)
    parts = matrix.data.astype(np.int8), matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return sparse.csr_array(parts, (matrix.shape[0], width))


def _joined(parts: list[Any]) -> Any:
    if not sparse.issparse(parts[0]):
        return np.concatenate(parts)
    for part in parts:  # later rows may have brought more unknown labels
        part.resize(part.shape[0], max(own.shape[1] for own in parts))
    return sparse.vstack(parts, "csr")
