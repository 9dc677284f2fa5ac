"""What the scores of classes and of numbers share: a few values kept of each row, from batch after batch."""

import copy
from collections import defaultdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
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
        self.kept: dict[str, _Growing] = defaultdict(_Growing)

    def keep(self, batch: dict[str, Any]) -> None:
        """Add some rows' values: arrays, or sparse matrices of flags."""
        for name, values in batch.items():
            self.kept[name].append(values)

    @cached_property
    def rows(self) -> dict[str, Any]:
        """Each kept value, with an entry for every row."""
        pa.default_memory_pool().release_unused()  # what the batches took, before the scores take more
        return {name: values.whole() for name, values in self.kept.items()}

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


class _Growing:
    """Batches end to end in one buffer, since joining millions of rows afterwards would hold them twice."""

    def __init__(self) -> None:
        self.values, self.lengths = bytearray(), bytearray()

    def append(self, batch: Any) -> None:
        self.shape = batch.shape[1:]  # later rows may have brought more unknown labels
        if sparse.issparse(batch):
            self.lengths += np.diff(batch.indptr).astype(np.int32).tobytes()
            batch = batch.indices.astype(np.int32)
        self.dtype = batch.dtype
        self.values += batch.tobytes()

    def whole(self) -> Any:
        values = np.frombuffer(self.values, self.dtype)
        if not self.lengths:
            return values.reshape(-1, *self.shape)
        starts = np.cumsum(np.append(np.int32(0), np.frombuffer(self.lengths, np.int32)), dtype=np.int32)
        return sparse.csr_array(
            (np.ones(len(values), np.int8), values, starts), (len(starts) - 1, *self.shape)
        )
