"""More rows for a trained encoder, which learns their new words and categories."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._features.copies import column_contexts
from thalweg._features.encoder import READERS, Encoder
from thalweg._features.hashing import row_hashes
from thalweg._features.interface import FitContext
from thalweg._schema.column import Column


@dataclass(frozen=True)
class ExtendingFitter:
    """Stands where a `TableFitter` would for a new model. X is from `read_input`."""

    encoder: Encoder
    X: Any
    threads: int

    reads_targets = True

    @property
    def columns(self) -> list[Column]:
        return self.encoder.columns

    @property
    def entries(self) -> int:
        return int(self.X.shape[0] * self.X.shape[1])

    def fingerprints(self) -> NDArray[np.uint64]:
        return row_hashes(self.encoder, self.X)

    def numbers(self) -> dict[int, NDArray[np.float64]]:
        if self.encoder.matrix:
            return {}
        pairs = enumerate(zip(self.encoder.cells(self.X), self.encoder.used, strict=True))
        return {k: READERS[own.role](cells, own) for k, (cells, own) in pairs if own.role in READERS}

    def balance(self, context: FitContext) -> None:
        return None

    def fit(self, context: FitContext, balance: object = None) -> tuple[Encoder, Any]:
        encoder = self.encoder
        # A matrix of the wrong width is refused when it is encoded.
        if not encoder.matrix and (isinstance(self.X, pa.Table) or self.X.shape[1] == encoder.n_features):
            encoder = encoder.extended(self.X, column_contexts(self, encoder.used, context), self.threads)
        return encoder, encoder.as_matrix(encoder.inputs(self.X, self.threads))
