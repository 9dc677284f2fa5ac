"""The encoder: from the caller's table or matrix to the network's inputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._compiled.threads import in_parallel
from thalweg._errors import InputError
from thalweg._features.embedding import EmbeddingEncoder
from thalweg._features.interface import ColumnEncoder, FitContext
from thalweg._features.matrices import MatrixEncoder, read_matrix, stored_as
from thalweg._features.rows import ColumnRows, Rows, side_by_side
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._schema.column import Column, used_places
from thalweg._schema.dates import read_dates
from thalweg._schema.frames import UNNAMED, as_table, is_matrix, unnamed
from thalweg._schema.matching import match_columns
from thalweg._schema.numbers import plain_numbers, read_numbers

READERS = {"number": read_numbers, "date": read_dates}
_ROWS_FOR_THREADS = 5000


@dataclass(frozen=True, eq=False)
class Encoder:
    """There is an encoder for each column that is `used`, or else a single `matrix` encoder for them all.

    `columns` are in the caller's order, and are empty when a numeric matrix went to the `matrix` encoder.
    """

    columns: list[Column]
    encoders: list[ColumnEncoder]
    matrix: MatrixEncoder | None = None
    named: bool = False  # whether the columns' names are the caller's
    embedding: EmbeddingEncoder | None = None  # of the text columns; its inputs follow those of `encoders`
    string_names: bool = True  # false if the caller's names were integers
    monotone: tuple[tuple[int, int], ...] = ()  # each such column's place among `used`, and 1 or −1

    @cached_property
    def places(self) -> list[int]:
        """Where each of `used` stands among `columns`."""
        return used_places(self.columns)

    @cached_property
    def used(self) -> list[Column]:
        """The columns that are not ignored, in the order of their inputs."""
        return [self.columns[place] for place in self.places]

    @cached_property
    def starts(self) -> list[int]:
        """Where each column begins among the inputs, and where the last ends."""
        return np.cumsum([0] + [column_encoder.width for column_encoder in self.encoders]).tolist()

    @property
    def n_inputs(self) -> int:
        return self.matrix.width if self.matrix else sum(self.widths)

    @cached_property
    def widths(self) -> list[int]:
        """Each column's, and then the embedding's."""
        return [column_encoder.width for column_encoder in (*self.encoders, self.embedding) if column_encoder]

    @property
    def directions(self) -> dict[str, int]:
        """The monotone columns by name: 1 where the output rises with one, and −1 where it falls."""
        return {self.used[k].name if self.columns else str(k + 1): sign for k, sign in self.monotone}

    def monotone_inputs(self) -> list[list[int]]:
        """Each monotone column's inputs, but for its flag for a gap, which has no order."""
        if self.matrix:
            return [[k] for k, _ in self.monotone]
        return [[self.starts[k], *range(self.starts[k] + 2, self.starts[k + 1])] for k, _ in self.monotone]

    @property
    def signed_inputs(self) -> tuple[tuple[int, int], ...]:
        """The same inputs, each with its column's direction, as a `Network` takes them."""
        columns = zip(self.monotone_inputs(), self.monotone, strict=True)
        return tuple((place, sign) for inputs, (_, sign) in columns for place in inputs)

    def without_cache(self) -> "Encoder":
        """Without the vectors that a fit remembered."""
        return replace(self, embedding=self.embedding.without_cache()) if self.embedding else self

    @property
    def n_features(self) -> int:
        return len(self.columns) or self.n_inputs

    def transform(self, X: Any, threads: int = 1) -> Any:
        """The network's inputs, as a dense array or CSR. X is a table, texts or a matrix."""
        return self.as_matrix(self.inputs(read_input(X), threads))

    def as_matrix(self, inputs: Any) -> Any:
        return inputs.matrix(self.n_inputs) if isinstance(inputs, Rows) else inputs

    def inputs(self, X: Any, threads: int = 1) -> Any:
        """As `transform`, for an X from `read_input`, but sparse rows may be bare `Rows`."""
        found = self.unjoined(X, threads)
        return side_by_side(*found, threads) if isinstance(found, ColumnRows) else found

    def unjoined(self, X: Any, threads: int = 1) -> Any:
        """As `inputs`, but columns stay apart as `ColumnRows`, which an ensemble predicts faster."""
        if not isinstance(X, pa.Table):
            if X.shape[1] != self.n_features:
                raise InputError(
                    f"X has {X.shape[1]} features, but Thalweg is expecting {self.n_features} features "
                    "as input."
                )
            if self.matrix and X.shape[1] == self.matrix.width:
                reordered = any(column.order for column in self.columns)
                return self.matrix.transform(X[:, self.places] if reordered else X)
        if self.matrix:
            return self.matrix.transform(self.numbers(X))
        cells = self.cells(X)
        texts = [isinstance(column_encoder, TextEncoder) for column_encoder in self.encoders]
        parts = by_column(
            lambda k, own: self.encoders[k].encode(cells[k], self.used[k], own), texts, X.shape[0], threads
        )
        if self.embedding:
            parts.append(self.embedding.encode(list(compress(cells, texts)), threads))
        return ColumnRows(parts, self.widths)

    def cells(self, X: Any) -> list[pa.Array]:
        """The cells of each column that is used, for an X from `read_input`."""
        table = X if isinstance(X, pa.Table) else matrix_as_table(X)
        if self.columns:
            return match_columns(table, self.columns)
        return match_columns(table.replace_schema_metadata(UNNAMED), numbered_columns(self.n_inputs))

    def numbers(self, X: Any) -> NDArray[np.float64]:
        """The same cells as a matrix, where every column is a number."""
        cells, columns = self.cells(X), self.used or numbered_columns(self.n_inputs)
        known = plain_numbers(cells)
        read = [known[k].values if k in known else read_numbers(cells[k], c) for k, c in enumerate(columns)]
        return np.stack(read, axis=1)

    def extended(self, X: Any, contexts: list[FitContext], threads: int) -> "Encoder":
        """An encoder of columns that also knows X's new words and categories."""
        pairs = zip(self.encoders, self.cells(X), contexts, strict=True)
        return replace(self, encoders=[own.extended(cells, rows, threads) for own, cells, rows in pairs])

    def places_in(self, extended: "Encoder") -> NDArray[np.intp]:
        """Where each input stands among those of an encoder that `extended` made from this one."""
        if self.matrix:
            return np.arange(self.n_inputs)
        each = zip(extended.starts, self.encoders, extended.encoders, strict=False)
        places = [start + own.places_in(wider) for start, own, wider in each]
        return np.concatenate([*places, np.arange(extended.starts[-1], extended.n_inputs)])


def read_input(X: Any) -> Any:
    """Whatever the caller passed, as an Arrow table or a checked numeric matrix."""
    return read_matrix(X) if is_matrix(X) else as_table(X)


def by_column(function: Any, texts: list[bool], rows: int, threads: int) -> list[Any]:
    """function(column, its threads). A text column uses all the threads itself; the others share them."""
    if all(texts):
        return [function(k, threads) for k in range(len(texts))]
    others = [k for k, is_text in enumerate(texts) if not is_text]
    shared = iter(in_parallel(lambda k: function(k, 1), others, threads if rows >= _ROWS_FOR_THREADS else 1))
    return [function(k, threads) if is_text else next(shared) for k, is_text in enumerate(texts)]


def numbered_columns(width: int) -> list[Column]:
    return [Column(str(number + 1), "number") for number in range(width)]


def matrix_as_table(x: Any) -> pa.Table:
    values = np.ascontiguousarray(stored_as(x, mostly_zero=False).T, np.float64)
    return unnamed(
        [pa.Array.from_buffers(pa.float64(), len(own), [None, pa.py_buffer(own)]) for own in values]
    )
