"""A BERT encoder's weights and tokeniser as plain data, which a model file can hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Matrix:
    """float32 `values`, or else int8 ones, each row of which is to be multiplied by its scale."""

    values: NDArray[Any]
    scales: Floats | None = None

    def has_shape(self, rows: int, columns: int) -> bool:
        if not isinstance(self.values, np.ndarray):
            return False
        if self.scales is None:
            return self.values.dtype == np.float32 and _has_shape(self.values, rows, columns)
        whole = self.values.dtype == np.int8 and self.values.shape == (rows, columns)
        return whole and _has_shape(self.scales, rows)


@dataclass(frozen=True, eq=False)
class Dense:
    weights: Matrix  # (outputs, inputs)
    bias: Floats
    smoothing: Floats | None = None  # by which each input is multiplied first

    def has_shape(self, outputs: int, inputs: int) -> bool:
        smoothed = self.smoothing is None or _has_shape(self.smoothing, inputs)
        return self.weights.has_shape(outputs, inputs) and _has_shape(self.bias, outputs) and smoothed


@dataclass(frozen=True, eq=False)
class Norm:
    gain: Floats
    bias: Floats

    def has_shape(self, width: int) -> bool:
        return _has_shape(self.gain, width) and _has_shape(self.bias, width)


@dataclass(frozen=True, eq=False)
class Block:
    """Self-attention and then a feed-forward network, each added to its input and normalised."""

    attention: Dense  # to the queries, keys and values, side by side
    attention_output: Dense
    attention_norm: Norm
    intermediate: Dense
    output: Dense
    output_norm: Norm

    def has_shape(self, width: int) -> bool:
        inner = self.intermediate.bias.size
        return (
            self.attention.has_shape(3 * width, width)
            and self.attention_output.has_shape(width, width)
            and self.intermediate.has_shape(inner, width)
            and self.output.has_shape(width, inner)
            and self.attention_norm.has_shape(width)
            and self.output_norm.has_shape(width)
        )


@dataclass(frozen=True, eq=False)
class Transformer:
    tokenizer: pa.Array  # of one string, in the form of a tokenizer.json
    tokens: Matrix  # a row for each of the tokeniser's
    positions: Floats  # a row for each token that is read at once
    norm: Norm
    blocks: list[Block]
    heads: int
    epsilon: float

    @property
    def width(self) -> int:
        return self.norm.gain.size

    def is_sound(self) -> bool:
        width, tables = self.width, (self.tokens.values, self.positions)
        return (
            isinstance(self.tokenizer, pa.LargeStringArray)
            and len(self.tokenizer) == 1
            and all(isinstance(table, np.ndarray) and table.ndim == 2 for table in tables)
            and self.tokens.has_shape(len(self.tokens.values), width)
            and _has_shape(self.positions, len(self.positions), width)
            and self.norm.has_shape(width)
            and all(block.has_shape(width) for block in self.blocks)
            and self.heads > 0
            and width % self.heads == 0
            and 0 <= self.epsilon < 1
        )


def _has_shape(values: Floats, *shape: int) -> bool:
    """And is finite."""
    return values.shape == shape and values.size > 0 and bool(np.isfinite(values).all())
