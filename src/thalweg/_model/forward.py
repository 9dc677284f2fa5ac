"""A finished network's forward pass, in float64."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.threads import in_parallel
from thalweg._features.rows import Rows
from thalweg._maths.activations import ACTIVATIONS
from thalweg._model.first_layer import first_logits
from thalweg._schema.lazy import is_sparse

Floats = NDArray[np.float64]

_BATCH_LOGITS = 1 << 17  # in a batch's widest layer, so that it stays in the cache
_WIDE = 1 << 17  # weights, from which it pays to look for zeros


@dataclass(frozen=True, eq=False)
class Forward:
    weights: list[NDArray[Any]]
    biases: list[NDArray[Any]]
    activation: str

    def logits(self, x: Any, threads: int = 1) -> Floats:
        """The last layer's Z for encoded rows."""
        if is_sparse(x) and x.dtype == np.float32:
            x = Rows(x.indptr.astype(np.int64), np.ascontiguousarray(x.indices), np.ascontiguousarray(x.data))
        rows = len(x.indptr) - 1 if isinstance(x, Rows) else x.shape[0]
        step = max(_BATCH_LOGITS // max(64, *map(len, self.biases)), 64)

        def batch(start: int) -> Floats:
            z = first_logits(x, start, min(start + step, rows), self.weights[0]) + self.biases[0]
            for blocks, biases in zip(self._upper, self.biases[1:], strict=True):
                a = ACTIVATIONS[self.activation].function(z)
                z = np.hstack([a[:, units] @ block for units, block in blocks]) + biases
            return z

        return batch(0) if rows <= step else np.concatenate(in_parallel(batch, range(0, rows, step), threads))

    @cached_property
    def _upper(self) -> list[list[tuple[slice, Floats]]]:
        return [_blocks(weights) for weights in self.weights[1:]]


def _blocks(weights: NDArray[Any]) -> list[tuple[slice, Floats]]:
    """Runs of columns, each with its rows that are not zero. Merged members make a layer block-diagonal."""
    if weights.size < _WIDE or weights[0, -1]:
        return [(slice(None), weights.astype(np.float64))]
    blocks = []
    for start, stop in pairwise([*range(0, weights.shape[1], 128), weights.shape[1]]):
        used = np.flatnonzero(weights[:, start:stop].any(axis=1))
        units = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        blocks.append((units, weights[units, start:stop].astype(np.float64)))
    return blocks
