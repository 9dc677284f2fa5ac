"""Handing a file's rows to a saved model, for `predict`, `evaluate` and their like."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from thalweg._answers.columns import batch_rows
from thalweg._cli import WITHOUT_PANDAS
from thalweg._cli.rows import (
    count_empty,
    counting_rows,
    describe_columns,
    ends_in_totals,
    raw_matrix,
    starts_with_units,
)
from thalweg._compiled.threads import thread_count
from thalweg._errors import InputError
from thalweg._model.io.file import read_model
from thalweg._model.moving import with_encoder_at
from thalweg._reading import ReadOptions, Source, open_source, sparse_matrix
from thalweg._schema.column import Column
from thalweg._schema.matching import find_column, match_columns
from thalweg._wording import counted, listed

T = TypeVar("T")


def load_model(path: str, embedding: str | None = None) -> Any:
    if not Path(path).exists():
        raise InputError(f"The model {path} does not exist. Check its name, or make it with thalweg train.")
    model = read_model(path)
    if model.encoder.embedding and WITHOUT_PANDAS in sys.meta_path:
        sys.meta_path.remove(WITHOUT_PANDAS)  # an encoder's libraries may need it
    if embedding is not None:
        model = with_encoder_at(model, embedding)
        model.encoder.embedding.source.check()  # type: ignore[union-attr]
    return model


def open_for(model: Any, paths: Sequence[str], options: ReadOptions, target: str | None = None) -> Source:
    """Open files for a model. With no `target` to find, a model of one text also takes plain lines."""
    used = [column for column in model.encoder.columns if column.role != "ignore"]
    one_text = used[0].name if len(used) == 1 and used[0].role == "text" else None
    options = replace(options, expected=(*(column.name for column in used), *filter(None, [target])))
    return open_source(paths, replace(options, text_column=None if target else one_text))


class Feeder:
    """Turns a source's batches into a model's outputs. `rows` counts those fed so far."""

    def __init__(
        self, model: Any, source: Source, header: bool, kept: Sequence[str] = (), target: str | None = None
    ) -> None:
        self.model, self.source = model, source
        self.rows = self.unseen = self.empty = 0
        self.totals = self.units = self.by_position = False
        self.names: dict[str, str] = {}
        columns = model.encoder.columns
        if source.sparse is not None:
            if model.encoder.named or any(column.role != "number" for column in columns):
                raise InputError(
                    f"{source.name} is in the svmlight format, but the model was trained on the columns "
                    f"{listed([column.name for column in columns])}. Give it a table."
                )
            return
        wanted = [column.name for column in columns] or model.summary.columns
        spare = [name for name in source.columns if name not in (*kept, target, *source.spare)]
        if (
            not header
            and not source.target
            and target not in kept
            and len(source.columns) == len(wanted or ())
        ):
            spare = source.columns
        # A model from a list or an array has names that no file knows of.
        matched = all(find_column(spare, name) is not None for name in wanted or ())
        strange = not (model.encoder.named or model.summary.columns or matched)
        if wanted is None or ((strange or not header) and len(spare) == len(wanted)):
            self.by_position = header and not source.target
            self.names = dict(zip(spare, wanted or spare, strict=True))
        elif source.target and len(used := [c for c in columns if c.role != "ignore"]) == 1:
            self.names = {source.columns[0]: used[0].name}
        self._check_columns(columns or [Column(name, "number") for name in wanted or ()])

    def _check_columns(self, columns: list[Column]) -> None:
        if not columns and len(self.names) != self.model.encoder.n_inputs:
            raise InputError(
                f"The model takes {self.model.encoder.n_inputs:,} numbers a row, but {self.source.name} has "
                f"{len(self.names):,} columns. Give it the columns that it was trained on, in order."
            )
        self.columns = columns or [Column(name, "number") for name in self.names]
        found = list(self.names.values()) or self.source.columns
        used = [column.name for column in self.columns if column.role != "ignore"]
        if missing := [name for name in used if find_column(found, name) is None]:
            plain_text = " For plain text, a line a row, add --format text." * (len(used) == 1)
            raise InputError(
                f"{self.source.name} is missing the model's column{'s' * (len(missing) > 1)} "
                f"{listed(missing, 40)}. {describe_columns(self.source)}{plain_text}"
            )

    @property
    def threads(self) -> int:
        return thread_count(None)

    def inspect(self, batch: pa.Table) -> None:
        """Look for rows that are no examples, which `predict` answers all the same."""
        if batch.num_rows and batch.num_columns > 1:
            self.empty += count_empty(batch)
            self.units = self.units or (not self.rows and starts_with_units(batch))
            self.totals = ends_in_totals(batch, None)

    def apply(
        self, function: Callable[[Any], T], batch: pa.Table, numbers: np.ndarray
    ) -> Iterator[tuple[pa.Table, T]]:
        """The batch in slices, each with `function` of its X. `numbers` are its rows' numbers in the file."""
        step = batch_rows(self.model)
        for start in range(0, batch.num_rows or 1, step):
            rows = batch.slice(start, step)
            with counting_rows(numbers[start : start + step]):
                result = function(self._input(rows))
            self.rows += rows.num_rows
            yield rows, result

    def outputs(self, batch: pa.Table, numbers: np.ndarray) -> Iterator[tuple[pa.Table, np.ndarray]]:
        if batch.num_rows:
            yield from self.apply(lambda X: self.model.outputs(X, self.threads), batch, numbers)

    @property
    def notes(self) -> list[str]:
        remarks = {
            f"Left out {counted(self.unseen, 'value')} of features that the model never saw.": self.unseen,
            f"The predictions include {counted(self.empty, 'wholly empty row')}.": self.empty,
            "The first row looks like units, and has a prediction like any other.": self.units,
            "The last row looks like totals, and has a prediction like any other.": self.totals,
            f"Took the columns by position: {listed(list(self.names))}.": self.by_position,
        }
        return [*self.source.notes, *(text for text, due in remarks.items() if due)]

    def _table(self, rows: pa.Table) -> pa.Table:
        return rows.select(list(self.names)).rename_columns(list(self.names.values())) if self.names else rows

    def _input(self, rows: pa.Table) -> Any:
        if self.source.sparse is not None:
            first_index = self.model.summary.first_index
            first_index = first_index if first_index in (0, 1) else self.source.sparse.start
            matrix = sparse_matrix(rows, self.model.encoder.n_features, first_index)
            self.unseen += sum(len(chunk.flatten()) for chunk in rows["indices"].chunks) - matrix.nnz
            return matrix
        if self.model.encoder.columns:
            return self._table(rows)
        return raw_matrix(match_columns(self._table(rows), self.columns), self.columns)
