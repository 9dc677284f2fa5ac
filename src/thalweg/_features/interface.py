"""What every kind of column has in common: a fitter parses it once, and fits an encoder on any rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._features.rows import Repeated, Rows
from thalweg._schema.column import Column
from thalweg._schema.lazy import sparse


@dataclass(frozen=True)
class FitContext:
    """What an encoder may learn from."""

    rows: NDArray[np.bool_]  # the training rows; the others are encoded, but leave no trace in the encoder
    classes: sparse.csr_array  # each row's classes, or its quartile of a numeric target; none outside `rows`
    plain: bool  # the textbook's encoding: word counts, and nothing that is learned from the labels
    most_terms: int  # for each text column
    scale: float = 1.0  # by which all the column's inputs are multiplied
    rising: bool = False  # whether no input may fall as the column's value rises
    y: NDArray[np.float64] | None = None  # a regression's first target, which may be read only in `rows`


class ColumnEncoder(ABC):
    """One column's stretch of the network's inputs."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def encode(self, cells: pa.Array, column: Column, threads: int) -> Rows | Repeated: ...

    def extended(self, cells: pa.Array, context: FitContext, threads: int) -> ColumnEncoder:
        """This encoder with inputs for what is new in some more rows. Its own inputs keep their values."""
        return self

    def places_in(self, extended: ColumnEncoder) -> NDArray[np.intp]:
        """Where each input stands among those of an encoder that `extended` made from this one."""
        return np.arange(self.width)


class ColumnFitter(Protocol):
    """One column of a training table, parsed."""

    def fingerprints(self) -> NDArray[np.uint64]:
        """A number for each row, equal where the cells are."""
        ...

    def evidence(self, context: FitContext) -> float:
        """About what share of the target's variance the column explains by itself, beyond chance."""
        ...

    def fit(self, context: FitContext) -> tuple[ColumnEncoder, Rows | Repeated]:
        """An encoder, and all the rows as it encodes them."""
        ...


def bits(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Numbers as fingerprints, which agree for 0 and −0, and for all NaNs."""
    return np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(np.uint64)
