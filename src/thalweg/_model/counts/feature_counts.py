"""How often each feature goes with each label, which is all that explanations keep of the rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from thalweg._features.encoder import Encoder
from thalweg._model.counts import duplicates
from thalweg._model.counts.features import (
    POINTS,
    measures,
)
from thalweg._schema.lazy import sparse
from thalweg._targets.labels import Labels


@dataclass(frozen=True, eq=False)
class StoredCsr:
    """A sparse matrix as its arrays, so that opening a model does not import SciPy."""

    shape: tuple[int, int]
    parts: tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]  # data, indices, indptr

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> StoredCsr:
        data, indices, indptr = (
            part.astype(np.int64) for part in (matrix.data, matrix.indices, matrix.indptr)
        )
        return cls((int(matrix.shape[0]), int(matrix.shape[1])), (data, indices, indptr))

    def __post_init__(self) -> None:
        """SciPy trusts the indices, and would read and write out of bounds."""
        (data, indices, indptr), (rows, columns) = self.parts, self.shape
        if not (
            min(rows, columns) >= 0
            and data.shape == indices.shape == (data.size,)
            and indptr.shape == (rows + 1,)
            and (indptr[0], indptr[-1]) == (0, len(data))
            and (indptr[1:] >= indptr[:-1]).all()
            and ((indices >= 0) & (indices < columns)).all()
        ):
            raise ValueError("indptr or indices")

    @property
    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array(self.parts, self.shape, copy=True)


@dataclass(frozen=True, eq=False)
class FeatureCounts:
    """Counts of distinct rows. The features are `inputs`, and then each measure's ranges and its gap.

    A side is a label or, in a regression, an output's being above its median. An input of a dense matrix
    counts as present when it is above its mean.
    """

    inputs: NDArray[np.int64]
    sizes: NDArray[np.float32]  # each of `inputs`' mean value where it is present
    ranges: NDArray[np.float64]  # the measures' ranges, one after another, as `cut_ranges` gives them
    range_counts: NDArray[np.int64]  # how many each measure has
    averaged: NDArray[np.int64]  # the inputs that are not zero in the average row, whose texts are empty
    means: NDArray[np.float64]
    medians: NDArray[np.float64]
    totals: NDArray[np.int64]  # the rows with each feature
    side_totals: NDArray[np.int64]  # the rows on each side
    together: StoredCsr  # (sides, features)
    rows: NDArray[np.int64]  # how many were counted, and how many a sample passed over
    seen: NDArray[np.uint8]

    def fits(self, encoder: Encoder, labels: Labels) -> bool:
        whole = (self.inputs, self.range_counts, self.averaged, self.totals, self.side_totals, self.rows)
        if not all(
            array.ndim == 1 and ((array >= 0) & (array < 2**48)).all()
            for array in (*whole, self.together.parts[0])
        ):
            return False
        places = np.concatenate([self.inputs, self.averaged])
        nameable = [column.role in ("text", "category") for column in encoder.used]
        return bool(
            (places < (encoder.n_inputs if encoder.matrix else encoder.starts[-1])).all()
            and (self.sizes.shape, self.means.shape) == (self.inputs.shape, self.averaged.shape)
            and (not self.is_dense(encoder) or len(self.inputs) == len(self.averaged) == encoder.n_inputs)
            and (encoder.matrix or np.repeat(nameable, np.diff(encoder.starts))[self.inputs].all())
            and len(self.range_counts) == len(measures(encoder))
            and self.ranges.shape == (self.range_counts.sum(), POINTS + 2)
            and len(self.totals) == len(self.inputs) + len(self.ranges) + len(self.range_counts)
            and self.medians.shape == (len(labels.classes) * (labels.task == "regression"),)
            and self.together.shape == (len(self.side_totals), len(self.totals))
            and len(self.side_totals) == len(labels.classes)
            and (self.rows.shape, self.seen.shape) == ((2,), (duplicates.SEEN_BYTES,))
        )

    def each_ranges(self) -> list[NDArray[np.float64]]:
        return np.split(self.ranges, np.cumsum(self.range_counts))[:-1]

    def is_dense(self, encoder: Encoder) -> bool:
        return bool(encoder.matrix and len(self.averaged))
