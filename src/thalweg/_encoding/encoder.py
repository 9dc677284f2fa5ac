"""The encoder: from the caller's table or matrix to the network's inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._compiled.threads import in_parallel
from thalweg._encoding.balance import Balance
from thalweg._encoding.blocks import Block, Draft, Lesson
from thalweg._encoding.columns import Column, find_roles, match_columns
from thalweg._encoding.dates import read_dates
from thalweg._encoding.embedding import EmbeddingBlock, EmbeddingDraft
from thalweg._encoding.frames import as_table, is_matrix, is_unnamed
from thalweg._encoding.matrices import MOST_BINNED_COLUMNS, MatrixBlock, MatrixDraft, canonical, stored_as
from thalweg._encoding.numbers import read_numbers
from thalweg._encoding.pretrained import Progress
from thalweg._encoding.rows import Rows, side_by_side
from thalweg._encoding.tabular import CategoryDraft, DateDraft, NumberDraft
from thalweg._encoding.text.block import TextBlock, TextDraft
from thalweg._encoding.text.tokens import Grams
from thalweg._errors import InputError

_ROWS_FOR_THREADS = 5000


@dataclass(frozen=True, eq=False)
class Encoder:
    """There is a block for each column that is not ignored, or else a single `matrix` block for them all.

    `columns` is empty when a numeric matrix went to the `matrix` block.
    """

    columns: list[Column]
    blocks: list[Block]
    matrix: MatrixBlock | None = None
    named: bool = False  # whether the columns' names are the caller's
    embedding: EmbeddingBlock | None = None  # of the text columns; its inputs follow those of `blocks`

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.role != "ignore"]

    @cached_property
    def starts(self) -> list[int]:
        """Where each block begins among the inputs, and where the last ends."""
        return np.cumsum([0] + [block.width for block in self.blocks]).tolist()

    @property
    def n_inputs(self) -> int:
        return self.matrix.width if self.matrix else sum(self.widths)

    @cached_property
    def widths(self) -> list[int]:
        """Each block's, and then the embedding's."""
        return [block.width for block in (*self.blocks, self.embedding) if block]

    def forgetful(self) -> "Encoder":
        """Without the vectors that a fit remembered."""
        return replace(self, embedding=self.embedding.forgetful()) if self.embedding else self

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
        if not isinstance(X, pa.Table):
            if X.shape[1] != self.n_features:
                raise InputError(
                    f"X has {X.shape[1]} features, but Thalweg is expecting {self.n_features} features "
                    "as input."
                )
            if self.matrix and X.shape[1] == self.matrix.width:
                return self.matrix.transform(X)
            X = _matrix_as_table(X)
        columns = self.columns or _numbered(self.n_inputs)
        if not self.columns:
            X = X.replace_schema_metadata({b"unnamed": b"1"})
        cells = match_columns(X, columns)
        if self.matrix:
            return self.matrix.transform(_numbers_as_matrix(cells, self.used or columns))
        texts = [isinstance(block, TextBlock) for block in self.blocks]
        parts = _by_column(
            lambda k, own: self.blocks[k].encode(cells[k], self.used[k], own), texts, len(X), threads
        )
        if self.embedding:
            parts.append(self.embedding.encode(list(compress(cells, texts)), threads))
        return side_by_side(parts, self.widths, threads)

    def extended(self, X: Any, lesson: Lesson, threads: int) -> tuple["Encoder", NDArray[np.intp]]:
        """An encoder that also knows X's new words, and where each present input stands among its inputs."""
        if not any(isinstance(block, TextBlock) for block in self.blocks) or not isinstance(X, pa.Table):
            return self, np.arange(self.n_inputs)
        blocks = [
            block.extended(cells, lesson, threads) if isinstance(block, TextBlock) else block
            for block, cells in zip(self.blocks, match_columns(X, self.columns), strict=True)
        ]
        wider = replace(self, blocks=blocks)
        places = [start + np.arange(width) for start, width in zip(wider.starts, self.widths, strict=False)]
        return wider, np.concatenate(places)


def read_input(X: Any) -> Any:
    """Whatever the caller passed, as an Arrow table or a checked numeric matrix."""
    if not is_matrix(X):
        return as_table(X)
    from sklearn.utils import check_array

    return canonical(
        check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False)
    )


class TableDraft:
    """A training table, parsed once, from which an encoder can be learned on any of its rows."""

    def __init__(
        self, X: Any, roles: Any, plain: bool, threads: int, decimal: str = "auto", date_order: str = "auto"
    ) -> None:
        """X is from `read_input`, and `roles` is None, "raw" or a mapping."""
        self.rows, self.threads = X.shape[0], threads
        self.columns: list[Column] = []
        self.drafts: list[Draft] = []
        self.matrix: MatrixDraft | None = None
        self.embedding: EmbeddingDraft | None = None
        self.texts: list[pa.Array] = []
        self.balance: Balance | None = None  # settled by the first lesson, so that a refit keeps its recipe
        self.named = isinstance(X, pa.Table) and not is_unnamed(X)
        mapping = roles if isinstance(roles, Mapping) else None
        if not isinstance(X, pa.Table):
            if mapping is None and (roles or plain or X.shape[1] > MOST_BINNED_COLUMNS):
                self.matrix = MatrixDraft(X, raw=bool(roles or plain))
                return
            X = _matrix_as_table(X)
            mapping = dict.fromkeys(range(X.num_columns), "number") | dict(mapping or {})
        elif roles == "raw" or (plain and mapping is None and all(map(_is_numeric, X.schema.types))):
            mapping, roles = dict.fromkeys(X.column_names, "number"), "raw"

        self.columns = find_roles(X, mapping, decimal, date_order)
        self.used = [column for column in self.columns if column.role != "ignore"]
        if not self.used:
            reasons = "; ".join(f"{column.name}: {column.note or 'ignored'}" for column in self.columns[:10])
            raise InputError(
                f"No column is left to learn from ({reasons or 'there is none'}). Give columns that vary."
            )
        cells = match_columns(X, self.columns)
        if roles == "raw" or (
            len(cells) > MOST_BINNED_COLUMNS and all(c.role == "number" for c in self.used)
        ):
            self.matrix = MatrixDraft(_numbers_as_matrix(cells, self.used), raw=roles == "raw" or plain)
        else:
            self.drafts = self._each(lambda k, own: _draft(cells[k], self.used[k], plain, own))
            self.texts = [own for own, column in zip(cells, self.used, strict=True) if column.role == "text"]

    def embed(self, name: str, progress: Progress) -> EmbeddingDraft:
        """From now on, the encoders that are learned have this sentence encoder's vectors too."""
        if not self.texts:
            raise InputError(
                "An embedding is for text, and no column has that role. Leave the embedding out, or name the "
                "text column with --roles NAME=text (in Python, in roles)."
            )
        self.embedding = EmbeddingDraft(name, self.texts, self.threads, progress)
        return self.embedding

    @property
    def entries(self) -> int:
        """About how many inputs, over all the rows, will not be zero."""
        if self.matrix:
            return int(self.matrix.x.size)
        return sum(
            int(d.corpus.lengths().sum()) if isinstance(d, TextDraft) else self.rows for d in self.drafts
        )

    def fingerprints(self) -> NDArray[np.uint64]:
        """A number for each row, equal for rows that the network could not tell apart."""
        if self.matrix:
            return self.matrix.fingerprints()
        joined = np.zeros(self.rows, np.uint64)
        for prints in self._each(lambda k, _: self.drafts[k].fingerprints()):
            joined = (joined ^ prints) * np.uint64(0x9E3779B97F4A7C15)
            joined ^= joined >> np.uint64(29)
        return joined

    def learn(self, lesson: Lesson) -> tuple[Encoder, Any]:
        """An encoder, and all the rows as it encodes them."""
        if self.matrix:
            block, x = self.matrix.learn(lesson)
            return Encoder(self.columns, [], block, self.named), x
        lessons = self._lessons(lesson)
        blocks, parts = zip(*self._each(lambda k, _: self.drafts[k].learn(lessons[k])), strict=True)
        encoder = Encoder(self.columns, list(blocks), None, self.named)
        if not encoder.n_inputs:
            raise InputError(
                "Every text is empty, so there is nothing to learn from. Give rows with words in them."
            )
        if self.embedding:
            embedding, vectors = self.embedding.learn(lesson, alone=len(self.texts) == len(blocks))
            encoder, parts = replace(encoder, embedding=embedding), (*parts, vectors)
        return encoder, encoder.as_matrix(side_by_side(parts, encoder.widths, self.threads))

    def _lessons(self, lesson: Lesson) -> list[Lesson]:
        if lesson.plain or self.embedding or not 0 < len(self.texts) < len(self.drafts):
            return [lesson] * len(self.drafts)
        if not self.balance:
            evidence = self._each(lambda k, _: self.drafts[k].evidence(lesson))
            self.balance = Balance.of(evidence, [c.role == "text" for c in self.used], int(lesson.rows.sum()))
        return [self.balance.lesson(lesson, column) for column in range(len(self.drafts))]

    def _each(self, function: Any) -> list[Any]:
        return _by_column(function, [column.role == "text" for column in self.used], self.rows, self.threads)


def _by_column(function: Any, texts: list[bool], rows: int, threads: int) -> list[Any]:
    """function(column, its threads). A text column uses all the threads itself; the others share them."""
    if all(texts):
        return [function(k, threads) for k in range(len(texts))]
    others = [k for k, is_text in enumerate(texts) if not is_text]
    shared = iter(in_parallel(lambda k: function(k, 1), others, threads if rows >= _ROWS_FOR_THREADS else 1))
    return [function(k, threads) if is_text else next(shared) for k, is_text in enumerate(texts)]


def _draft(cells: pa.Array, column: Column, plain: bool, threads: int) -> Draft:
    if column.role == "text":
        return TextDraft(cells, threads, Grams() if plain else None)
    if column.role == "category":
        return CategoryDraft(cells)
    return (
        DateDraft(read_dates(cells, column))
        if column.role == "date"
        else NumberDraft(read_numbers(cells, column))
    )


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def _numbered(width: int) -> list[Column]:
    return [Column(str(number + 1), "number") for number in range(width)]


def _matrix_as_table(x: Any) -> pa.Table:
    columns = list(np.ascontiguousarray(stored_as(x, mostly_zero=False).T, np.float64))
    return pa.Table.from_arrays(
        columns, [c.name for c in _numbered(len(columns))], metadata={b"unnamed": b"1"}
    )


def _numbers_as_matrix(cells: list[pa.Array], columns: list[Column]) -> NDArray[np.float64]:
    return np.stack([read_numbers(*pair) for pair in zip(cells, columns, strict=True)], axis=1)
