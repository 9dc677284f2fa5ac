"""A trained model: an encoder, one network, and the labels that its outputs stand for."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._compiled.threads import in_parallel
from thalweg._encoding.encoder import Encoder, read_input
from thalweg._encoding.labels import Labels
from thalweg._encoding.rows import Rows
from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.losses import HEADS
from thalweg._maths.network import Network
from thalweg._model.first_layer import first_sums

_BLOCK_SUMS = 1 << 17  # a block of rows has about this many sums in its widest layer, to stay in the cache


@dataclass(frozen=True, eq=False)
class Model:
    """Predictions are computed in float64, so a row's does not depend on the rows around it.

    `recipe`, `history` and `summary` hold only what JSON can. `records` are arrays that explanations and
    reports need. None of them holds a training row.
    """

    encoder: Encoder
    labels: Labels
    activation: str
    weights: list[NDArray[Any]]
    biases: list[NDArray[Any]]
    recipe: dict[str, Any] = field(default_factory=dict)
    history: dict[str, list[Any]] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    records: dict[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def network(self) -> Network:
        widths = (len(self.weights[0]), *map(len, self.biases))
        return Network(widths, self.activation, self.labels.head)

    def theta(self) -> NDArray[np.float64]:
        """A copy of all the parameters, as `network` lays them out."""
        return self.network.join(self.weights, self.biases).astype(np.float64, copy=False)

    def outputs(self, X: Any, threads: int = 1) -> NDArray[np.float64]:
        """The head's (rows, outputs) for a table, texts or a matrix."""
        sums = self.last_sums(self.encoder.inputs(read_input(X), threads), threads)
        return HEADS[self.labels.head].output(sums)

    def last_sums(self, x: Any, threads: int = 1) -> NDArray[np.float64]:
        """The last layer's Z for encoded rows."""
        if sparse.issparse(x) and x.dtype == np.float32:
            x = Rows(x.indptr.astype(np.int64), np.ascontiguousarray(x.indices), np.ascontiguousarray(x.data))
        rows = len(x.indptr) - 1 if isinstance(x, Rows) else x.shape[0]
        step = max(_BLOCK_SUMS // max(64, *map(len, self.biases)), 16)

        def block(start: int) -> NDArray[np.float64]:
            z = first_sums(x, start, min(start + step, rows), self.weights[0]) + self.biases[0]
            for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
                z = ACTIVATIONS[self.activation].function(z) @ weights + biases
            return z

        return block(0) if rows <= step else np.concatenate(in_parallel(block, range(0, rows, step), threads))
