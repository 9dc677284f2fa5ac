"""Text columns that keep only the terms that tell most of the target."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._features.fitter import TableFitter
from thalweg._features.interface import ColumnFitter, FitContext
from thalweg._features.rows import Rows
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._schema.column import Column


@dataclass(frozen=True)
class PrunedTextFitter:
    """Terms are ranked by rows × scale², which goes with the G statistic of the term against the target.

    The choice is made anew from each split's training rows, so no held-out label has a say in it.
    """

    whole: ColumnFitter
    cells: pa.Array
    column: Column
    terms: int
    threads: int

    def fingerprints(self) -> NDArray[np.uint64]:
        return self.whole.fingerprints()

    def evidence(self, context: FitContext) -> float:
        return self.whole.evidence(context)

    def fit(self, context: FitContext) -> tuple[TextEncoder, Rows]:
        whole = self.whole.fit(context)[0]
        assert isinstance(whole, TextEncoder)
        order = np.argsort(-(whole.rows * whole.scales**2), kind="stable")
        kept = np.sort(order[: self.terms])
        scales = (whole.scales[kept].view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)  # as bfloat16
        parts = {"keys": whole.keys[kept], "rows": whole.rows[kept], "spellings": whole.spellings.take(kept)}
        encoder = replace(whole, scales=scales, **parts)
        return encoder, encoder.encode(self.cells, self.column, self.threads)


def pruned(fitter: TableFitter, terms: int) -> TableFitter:
    """One whose text columns have at most `terms` each."""
    texts = iter(fitter.texts)
    fitters = [
        PrunedTextFitter(own, next(texts), column, terms, fitter.threads) if column.role == "text" else own
        for own, column in zip(fitter.fitters, fitter.used, strict=False)
    ]
    return replace(fitter, fitters=fitters)
