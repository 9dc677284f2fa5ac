"""A training table, parsed and tokenised once, from which an encoder can be fitted on any of its rows."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._features.balance import Balance
from thalweg._features.categorical import CategoryFitter
from thalweg._features.copies import column_contexts
from thalweg._features.dates import DateFitter
from thalweg._features.embedding import EmbeddingFitter
from thalweg._features.encoder import READERS, Encoder, by_column, matrix_as_table
from thalweg._features.interface import ColumnFitter, FitContext
from thalweg._features.matrices import MOST_BINNED_COLUMNS, MatrixFitter
from thalweg._features.numeric import NumberFitter
from thalweg._features.rows import side_by_side
from thalweg._features.text.tokens import Grams
from thalweg._features.text.vocabulary import TextFitter
from thalweg._schema.cells import plain as plain_cells
from thalweg._schema.column import Column, used_places
from thalweg._schema.frames import has_string_names, is_unnamed
from thalweg._schema.nested import unnested
from thalweg._schema.roles import read_table


@dataclass(frozen=True, eq=False)
class TableFitter:
    """A parsed table: a fitter for each column that is not ignored, or else one `matrix` fitter for all."""

    rows: int
    threads: int
    columns: list[Column]
    named: bool = False
    fitters: Sequence[ColumnFitter] = ()
    texts: Sequence[pa.Array] = ()
    matrix: MatrixFitter | None = None
    embedding: EmbeddingFitter | None = None
    string_names: bool = True
    monotone: tuple[tuple[int, int], ...] = ()  # as `Encoder` has it

    @classmethod
    def parse(
        cls, X: Any, roles: Any, plain: bool, threads: int, decimal: str = "auto", date_order: str = "auto"
    ) -> "TableFitter":
        """Read each column by its role. X is from `read_input`, and `roles` is None, "raw" or a mapping."""
        rows, named = X.shape[0], isinstance(X, pa.Table) and not is_unnamed(X)
        mapping, inside = roles if isinstance(roles, Mapping) else None, dict[str, str]()
        if not isinstance(X, pa.Table):
            if mapping is None and (roles or plain or X.shape[1] > MOST_BINNED_COLUMNS):
                return cls(rows, threads, [], matrix=MatrixFitter(X, raw=bool(roles or plain)))
            X = matrix_as_table(X)
            mapping = dict.fromkeys(range(X.num_columns), "number") | dict(mapping or {})
        elif named or not (mapping or X.num_columns == 1):
            X, mapping, inside = unnested(X, mapping)
        if mapping is None and (roles == "raw" or (plain and all(map(_is_numeric, X.schema.types)))):
            mapping, roles = dict.fromkeys(X.column_names, "number"), "raw"

        found = read_table(X, mapping, decimal, date_order)
        columns = [replace(column, inside=inside.get(column.name, "")) for column, _ in found]
        values = [known for _, known in found]
        if named and not plain and roles != "raw":
            columns = _ordered_by_name(columns)
        table = cls(rows, threads, columns, named, string_names=has_string_names(X))
        if not (used := table.used):
            reasons = "; ".join(f"{column.name}: {column.note or 'ignored'}" for column in table.columns[:10])
            raise InputError(
                f"No column is left to learn from ({reasons or 'there is none'}). Give columns that vary."
            )
        places, arrays = used_places(columns), X.columns

        def numbers(k: int) -> NDArray[np.float64]:
            known = values[places[k]]
            return READERS[used[k].role](arrays[places[k]], used[k]) if known is None else known

        if roles == "raw" or (len(used) > MOST_BINNED_COLUMNS and all(c.role == "number" for c in used)):
            x = np.stack(list(map(numbers, range(len(used)))), axis=1)
            return replace(table, matrix=MatrixFitter(x, raw=roles == "raw" or plain))
        texts = {k: plain_cells(arrays[places[k]]) for k, column in enumerate(used) if column.role == "text"}

        def fitter(k: int, own_threads: int) -> ColumnFitter:
            if k in texts:
                return TextFitter(texts[k], own_threads, Grams() if plain else None)
            if used[k].role == "category":
                return CategoryFitter(arrays[places[k]])
            return (DateFitter if used[k].role == "date" else NumberFitter)(numbers(k))

        return replace(table, fitters=table._each(fitter), texts=list(texts.values()))

    @cached_property
    def used(self) -> list[Column]:
        return [self.columns[place] for place in used_places(self.columns)]

    @property
    def reads_targets(self) -> bool:
        """Whether `fit` looks at the context's `classes`, which take time to find."""
        return not self.matrix or self.matrix.form == "dense"

    @property
    def entries(self) -> int:
        """About how many inputs, over all the rows, will not be zero."""
        if self.matrix:
            return int(self.matrix.x.size)
        return sum(
            int(d.corpus.lengths().sum()) if isinstance(d, TextFitter) else self.rows for d in self.fitters
        )

    def fingerprints(self) -> NDArray[np.uint64]:
        """A number for each row, equal for rows that the network could not tell apart."""
        if self.matrix:
            return self.matrix.fingerprints()
        joined = np.zeros(self.rows, np.uint64)
        for prints in self._each(lambda k, _: self.fitters[k].fingerprints()):
            joined = (joined ^ prints) * np.uint64(0x9E3779B97F4A7C15)
            joined ^= joined >> np.uint64(29)
        return joined

    def numbers(self) -> dict[int, NDArray[np.float64]]:
        """The values of each number or date column, by its place among those that are used."""
        return {place: f.values for place, f in enumerate(self.fitters) if isinstance(f, NumberFitter)}

    def release(self) -> None:
        """Free what only another `fit` would need."""
        for fitter in self.fitters:
            if isinstance(fitter, TextFitter):
                fitter.release()
        pa.default_memory_pool().release_unused()

    def balance(self, context: FitContext) -> Balance | None:
        """How texts are weighed against other columns, in a table that has both."""
        if context.plain or self.embedding or not 0 < len(self.texts) < len(self.fitters):
            return None
        evidence = self._each(lambda k, _: self.fitters[k].evidence(context))
        return Balance.of(evidence, [c.role == "text" for c in self.used], int(context.rows.sum()))

    def fit(self, context: FitContext, balance: Balance | None = None) -> tuple[Encoder, Any]:
        """An encoder, and all the rows as it encodes them."""
        encoder = Encoder(
            self.columns, [], named=self.named, string_names=self.string_names, monotone=self.monotone
        )
        if self.matrix:
            matrix, x = self.matrix.fit(context)
            return replace(encoder, matrix=matrix), x
        contexts = column_contexts(self, self.used, context)
        contexts = [balance.for_column(own, k) if balance else own for k, own in enumerate(contexts)]
        for k, _ in self.monotone:
            contexts[k] = replace(contexts[k], rising=True)
        encoders, parts = zip(*self._each(lambda k, _: self.fitters[k].fit(contexts[k])), strict=True)
        encoder = replace(encoder, encoders=list(encoders))
        if not encoder.n_inputs:
            raise InputError(
                "Every text is empty, so there is nothing to learn from. Give rows with words in them."
            )
        if self.embedding:
            embedding, vectors = self.embedding.fit(context, alone=len(self.texts) == len(encoders))
            encoder, parts = replace(encoder, embedding=embedding), (*parts, vectors)
        return encoder, encoder.as_matrix(side_by_side(parts, encoder.widths, self.threads))

    def pruned(self, terms: int) -> "TableFitter":
        """With at most so many terms for each text column. Each split's own training rows choose them."""
        fitters = [copy(own) for own in self.fitters]
        for own in fitters:
            if isinstance(own, TextFitter):
                own.pruned_to = terms
        return replace(self, fitters=fitters)

    def _each(self, function: Any) -> list[Any]:
        return by_column(function, [column.role == "text" for column in self.used], self.rows, self.threads)


def _ordered_by_name(columns: list[Column]) -> list[Column]:
    """Number the columns by name, so that their order cannot sway the model. x2 comes before x10."""
    keys = [re.sub("[0-9]+", lambda digits: digits[0].zfill(12), column.name) for column in columns]
    ranks = np.argsort(sorted(range(len(columns)), key=lambda place: (keys[place], columns[place].name)))
    return [replace(column, order=rank) for column, rank in zip(columns, ranks.tolist(), strict=True)]


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))
