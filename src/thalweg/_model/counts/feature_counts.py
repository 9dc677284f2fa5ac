"""How often each feature goes with each label, which is all that explanations keep of the rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._features.encoder import Encoder
from thalweg._model.counts import duplicates
from thalweg._model.counts.features import (
    POINTS,
    measures,
)
from thalweg._targets.labels import Labels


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
    together: sparse.csr_array  # (sides, features)
    rows: NDArray[np.int64]  # how many were counted, and how many a sample passed over
    seen: NDArray[np.uint8]

    def fits(self, encoder: Encoder, labels: Labels) -> bool:
        whole = (self.inputs, self.range_counts, self.averaged, self.totals, self.side_totals, self.rows)
        if not all(
            array.ndim == 1 and ((array >= 0) & (array < 2**48)).all()
            for array in (*whole, self.together.data)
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
