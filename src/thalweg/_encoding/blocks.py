"""What every kind of column has in common: a draft is read once, and learns a block that encodes it."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from thalweg._encoding.columns import Column
from thalweg._encoding.rows import Rows


@dataclass(frozen=True)
class Lesson:
    """What a block may learn from."""

    rows: NDArray[np.bool_]  # the training rows; the others are encoded, but leave no trace in the block
    sides: sparse.csr_array  # each row's classes, or its band of a numeric target; empty outside `rows`
    plain: bool  # the textbook's encoding: word counts, and nothing that is learned from the labels
    most_terms: int  # for each text column
    height: float = 1.0  # by which all the block's inputs are multiplied


class Block(Protocol):
    """One column's stretch of the network's inputs."""

    @property
    def width(self) -> int: ...

    def encode(self, cells: pa.Array, column: Column, threads: int) -> Rows: ...


class Draft(Protocol):
    """One column of a training table, parsed."""

    def fingerprints(self) -> NDArray[np.uint64]:
        """A number for each row, equal where the cells are."""
        ...

    def evidence(self, lesson: Lesson) -> float:
        """About what share of the target's variance the column explains by itself, beyond chance."""
        ...

    def learn(self, lesson: Lesson) -> tuple[Block, Rows]:
        """A block, and all the rows as it encodes them."""
        ...


def bits(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Numbers as fingerprints, which agree for 0 and −0, and for all NaNs."""
    return np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(np.uint64)
