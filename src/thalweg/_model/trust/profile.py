"""What the training rows were like, column by column, for novelty and drift to compare new rows with."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._errors import noting
from thalweg._features.encoder import Encoder, numbered_columns
from thalweg._model.trust.rule import choose
from thalweg._schema.cells import from_numpy
from thalweg._schema.column import Column
from thalweg._schema.dates import read_dates
from thalweg._schema.numbers import read_numbers

Floats = NDArray[np.float64]

_LEVELS = np.linspace(0.05, 0.95, 11)
# A wider matrix is not profiled. Few rows have a value in any one column of a sparse matrix, and wide raw
# inputs are often sparse too.
_MOST_COLUMNS = {"dense": 20_000, "raw": 100, "sparse": 0}


def profiled_columns(encoder: Encoder) -> list[Column]:
    if encoder.matrix and encoder.matrix.width > _MOST_COLUMNS[encoder.matrix.form]:
        return []
    return encoder.used or numbered_columns(encoder.n_inputs)


def take(X: Any, rows: NDArray[np.intp]) -> Any:
    return X.take(from_numpy(rows)) if isinstance(X, pa.Table) else X[rows]


def cells_of(encoder: Encoder, X: Any) -> list[pa.Array]:
    with noting(lambda _: None):  # the prediction of these rows has said how they are read
        return encoder.cells(X)


def measure(encoder: Encoder, X: Any, roles: tuple[str, ...] | None = None) -> Floats:
    """A number for each cell of an X from `read_input`, or NaN for a gap and outside `roles`.

    It is a number's value, a date's seconds, a category's index, or a text's share of unknown terms.
    """
    columns = profiled_columns(encoder)
    if not columns or (encoder.matrix and not isinstance(X, pa.Table) and X.shape[1] == len(columns)):
        X = np.empty((X.shape[0], 0)) if not columns else X[:, encoder.places] if encoder.columns else X
        values = np.array(X if isinstance(X, np.ndarray) else X.toarray(), np.float64)
    else:
        values = np.full((len(columns), X.shape[0]), np.nan).T
        for place, (cells, column) in enumerate(zip(cells_of(encoder, X), columns, strict=True)):
            if roles is None or column.role in roles:
                values[:, place] = _measure_column(cells, column, encoder.matrix or encoder.encoders[place])
    values[np.isinf(values)] = np.nan
    return values


def _measure_column(cells: pa.Array, column: Column, own: Any) -> Floats:
    if column.role == "text":
        return own.unknown_shares(cells)
    if column.role == "category":
        codes = own.codes(cells, column)
        return np.where(codes == len(own.keys), np.nan, codes)
    return (read_dates if column.role == "date" else read_numbers)(cells, column)


@dataclass(frozen=True, eq=False)
class Grouping:
    """How alike the rows of one group, or of one period, were in training.

    `correlations` and `independent_rows` have an entry for each profiled column, then for the predictions and
    for novelty. `unknown` is each column's share of rows whose category no other group had.
    """

    size: float  # of a typical row's group
    correlations: Floats
    independent_rows: Floats  # that the measured rows were worth
    unknown: Floats

    def is_sound(self, columns: int) -> bool:
        return (
            self.correlations.shape == self.independent_rows.shape == (columns + 2,)
            and self.unknown.shape == (columns,)
            and bool(((self.correlations >= 0) & (self.correlations <= 1)).all())
            and 1 <= self.size < np.inf
        )


@dataclass(frozen=True, eq=False)
class Profile:
    """Each array has an entry for each profiled column, in the terms of `measure`.

    `low` and `high` are of all the training rows. The rest is of a sample of them, or of held-out rows where
    training would flatter: for texts, and for the predictions. A continued model's is of every run's rows.
    """

    rows: Floats  # that were measured
    gaps: Floats  # their share of those rows
    low: Floats
    high: Floats
    edges: Floats  # (columns, levels) quantiles
    below: Floats  # the share of the values that are at most each edge
    categories: list[Floats]  # for each category column, how many of the rows have each category
    predicted_rows: int
    predicted: Floats  # each class's share of the predictions, or the share that is at most each edge
    predicted_edges: Floats  # of a regression's first output
    predicted_in_training: Floats | None = None  # as `predicted`, of rows that the model learned from
    novel: tuple[float, float, int] | None = (
        None  # a novelty, the share of held-out rows above it, and their count
    )
    clocks: tuple[int, ...] = ()  # the number columns that only tell the time
    grouping: Grouping | None = None

    def is_sound(self, encoder: Encoder, classes: int) -> bool:
        columns = profiled_columns(encoder)
        owns: list[Any] = encoder.encoders
        sizes = [(len(owns[place].keys),) for place, c in enumerate(columns) if c.role == "category"]
        return (
            {part.shape for part in (self.rows, self.gaps, self.low, self.high)} == {(len(columns),)}
            and self.edges.shape == self.below.shape == (len(columns), len(_LEVELS))
            and [counts.shape for counts in self.categories] == sizes
            and self.predicted_edges.shape == ((0,) if classes else _LEVELS.shape)
            and self.predicted.shape == (classes or len(_LEVELS),)
            and (
                self.predicted_in_training is None or self.predicted_in_training.shape == self.predicted.shape
            )
            and (not self.grouping or self.grouping.is_sound(len(columns)))
        )


def quantile_edges(values: Floats) -> Floats:
    """(columns, levels), with NaN for a column that has no value."""
    ordered, present = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    if not len(values):
        return np.full((values.shape[1], len(_LEVELS)), np.nan)
    return np.take_along_axis(ordered, (_LEVELS[:, None] * present).astype(np.intp), axis=0).T


def count_below(values: Floats, edges: Floats) -> Floats:
    return np.stack([np.count_nonzero(values <= edge, axis=0) for edge in edges.T], axis=1).astype(np.float64)


def flag_predictions(outputs: Floats, task: str, edges: Floats) -> NDArray[np.bool_]:
    """Flags for each row's likeliest class or labels, or for its number being at most each of the `edges`."""
    if task == "regression":
        return outputs[:, :1] <= edges
    answers = choose(task, outputs)
    return answers if task == "multilabel" else answers[:, None] == np.arange(max(outputs.shape[1], 2))


def centres_and_spreads(values: Floats) -> tuple[Floats, Floats]:
    """Of each column, with its outer hundredths drawn in so that one wild cell does not count."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        ordered, present = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
        ends = np.take_along_axis(ordered, np.outer([0.01, 0.99], present).astype(np.intp), axis=0)
        drawn = np.where(ends[0] < ends[1], np.clip(values, *ends), values)
        centres, spreads = (
            np.nan_to_num(np.nanmean(drawn, axis=0), posinf=0, neginf=0),
            np.nanstd(drawn, axis=0),
        )
    return centres, np.where((spreads > 0) & (spreads < np.inf), spreads, np.maximum(abs(centres), 1))
