"""A file's rows as the X of a model that is trained already."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError, locating_rows, noting
from thalweg._files.columns import describe_columns, raw_matrix
from thalweg._files.rows import locator
from thalweg._messages import Message
from thalweg._model.model import Model
from thalweg._reading import ReadOptions, Source, open_source, sparse_matrix
from thalweg._schema.column import Column
from thalweg._schema.lazy import is_sparse, sparse
from thalweg._schema.matching import find_column, has_column, match_columns
from thalweg._wording import counted, listed

T = TypeVar("T")

_MOST_OUTPUTS = 2_000_000


def batch_rows(model: Model) -> int:
    """How many rows to answer at once, since their outputs hold a number for each row and class."""
    return max(_MOST_OUTPUTS // max(model.labels.outputs, 16), 1)


def open_for(model: Model, paths: Sequence[str], options: ReadOptions, target: str | None = None) -> Source:
    """Open files for a model. With no `target` to find, a model of one text also takes plain lines."""
    used = [column for column in model.encoder.columns if column.role != "ignore"]
    one_text = used[0].name if len(used) == 1 and used[0].role == "text" else None
    expected = (*(column.inside or column.name for column in used), *filter(None, [target]))
    return open_source(paths, replace(options, expected=expected, text_column=None if target else one_text))


class ModelInput:
    """Matches a source's columns to a model's. The `kept` columns and the `target` are no inputs."""

    def __init__(
        self, model: Model, source: Source, header: bool, kept: Sequence[str] = (), target: str | None = None
    ) -> None:
        self.model, self.source = model, source
        self.rows = 0  # that `batches` has given so far
        self._unseen, self._by_position = 0, False
        self._spellings: dict[tuple[str | None, str], Message] = {}  # the first note of each kind on a column
        self._names: dict[str, str] = {}  # the model's name for each column, where the source has another
        columns, target = model.encoder.columns, target or model.labels.name
        if source.sparse is not None:
            if model.encoder.named or any(column.role != "number" for column in columns):
                raise InputError(
                    f"{source.name} is in the svmlight format, but the model was trained on the columns "
                    f"{listed([column.name for column in columns])}. Give it a table."
                )
            return
        wanted = [column.name for column in columns] or model.summary.columns
        spare = [name for name in source.columns if name not in (*kept, target, *source.spare)]
        if not (header or source.target or target in kept) and len(source.columns) == len(wanted or ()):
            spare = source.columns
        # A model from a list or an array has names that no file knows of.
        matched = all(find_column(spare, name) is not None for name in wanted or ())
        strange = not (model.encoder.named or model.summary.columns or matched)
        if wanted is None or ((strange or not header) and len(spare) == len(wanted)):
            self._by_position = header and not source.target
            self._names = dict(zip(spare, wanted or spare, strict=True))
        elif source.target and len(used := [c for c in columns if c.role != "ignore"]) == 1:
            self._names = {source.columns[0]: used[0].name}
        self._check_columns(columns or [Column(name, "number") for name in wanted or ()])

    def _check_columns(self, columns: list[Column]) -> None:
        if not columns and len(self._names) != self.model.encoder.n_inputs:
            raise InputError(
                f"The model takes {self.model.encoder.n_inputs:,} numbers a row, but {self.source.name} has "
                f"{len(self._names):,} columns. Give it the columns that it was trained on, in order."
            )
        self._columns = columns or [Column(name, "number") for name in self._names]
        found = list(self._names.values()) or self.source.columns
        used = [column.name for column in self._columns if column.role != "ignore"]
        if missing := [name for name in used if not has_column(found, name)]:
            raise InputError(
                f"{self.source.name} is missing the model's column{'s' * (len(missing) > 1)} ",
                f"{listed(missing, 40)}. ",
                describe_columns(self.source),
                " For plain text, a line a row, add --format text." * (len(used) == 1),
            )

    @property
    def notes(self) -> list[str]:
        remarks = {
            f"Left out {counted(self._unseen, 'value')} of features that the model never saw.": self._unseen,
            f"Took the columns by position: {listed(list(self._names))}.": self._by_position,
        }
        spellings = map(str, self._spellings.values())
        return [*self.source.notes, *(text for text, due in remarks.items() if due), *spellings]

    def _hear(self, note: Message) -> None:
        self._spellings.setdefault((note.column, note.kind), note)

    def batches(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Every row of the source, in batches, each with its rows' numbers."""
        for batch in filter(len, self.source.batches()):
            self.rows += len(batch)
            yield batch, np.arange(self.rows - len(batch), self.rows) + 1

    def apply(
        self, function: Callable[[Any], T], batch: pa.Table, numbers: np.ndarray
    ) -> Iterator[tuple[pa.Table, T]]:
        """The batch in slices, each with `function` of its X. An error names a row by its `numbers`."""
        step = batch_rows(self.model)
        for start in range(0, batch.num_rows or 1, step):
            rows = batch.slice(start, step)
            with noting(self._hear), locating_rows(locator(self.source, numbers[start:])):
                result = function(self._X(rows))
            yield rows, result

    def whole(self, table: pa.Table, numbers: np.ndarray) -> Any:
        """The X of some rows. A bad cell is found here, while the rows still have their numbers."""

        def checked(X: Any) -> Any:
            self.model.encoder.transform(X)
            return X

        parts = [X for _, X in self.apply(checked, table, numbers)]
        if isinstance(parts[0], pa.Table):
            return pa.concat_tables(parts)
        return sparse.vstack(parts) if is_sparse(parts[0]) else np.vstack(parts)

    def _X(self, rows: pa.Table) -> Any:
        if self.source.sparse is not None:
            first_index = self.model.summary.first_index
            first_index = self.source.sparse.start if first_index is None else first_index
            matrix = sparse_matrix(rows, self.model.encoder.n_features, first_index)
            self._unseen += sum(len(chunk.flatten()) for chunk in rows["indices"].chunks) - matrix.nnz
            return matrix
        if self._names:
            rows = rows.select(list(self._names)).rename_columns(list(self._names.values()))
        return (
            rows
            if self.model.encoder.columns
            else raw_matrix(match_columns(rows, self._columns), self._columns)
        )
