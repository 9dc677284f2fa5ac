"""X·W in float64 for prediction, without ever making a float64 copy of a large sparse layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.instructions import prefetch
from thalweg._compiled.jit import Float64s, ReadFloat32s, ReadInt32s, ReadInt64s, kernel
from thalweg._features.rows import Rows

_AHEAD = 12


def first_logits(x: Any, start: int, stop: int, weights: NDArray[Any]) -> NDArray[np.float64]:
    """x[start:stop]·weights, where x is `Rows`, CSR or dense."""
    if not isinstance(x, Rows):
        return x[start:stop].astype(np.float64, copy=False) @ weights
    indptr = x.indptr[start : stop + 1]
    if weights.dtype != np.float32 or not weights.flags.c_contiguous:
        entries = slice(indptr[0], indptr[-1])
        part = Rows(indptr - indptr[0], x.indices[entries], x.values[entries])
        return part.matrix(len(weights)).astype(np.float64) @ weights
    logits = np.zeros((stop - start, weights.shape[1]))
    _add_rows(indptr, x.indices, x.values, weights.reshape(-1), weights.shape[1], logits.reshape(-1))
    return logits


@kernel
def _add_rows(
    indptr: ReadInt64s, indices: ReadInt32s, values: ReadFloat32s, weights: ReadFloat32s, width: int,
    logits: Float64s,
) -> None:  # fmt: skip
    for row in range(len(indptr) - 1):
        z = logits[row * width :]
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch(weights, indices[np.uint64(min(entry + _AHEAD, indptr[-1] - 1))] * width)
            value, w = np.float64(values[np.uint64(entry)]), weights[indices[np.uint64(entry)] * width :]
            for j in range(width):
                z[j] += value * w[j]
