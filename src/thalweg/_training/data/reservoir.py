"""A bounded sample of rows that do not fit in memory, drawn evenly from all of them in one pass.

Each row has a key, a seeded hash of its id, and the sample is the rows with the lowest keys. So samples of
any pieces of the data merge, in any order, into the same sample of the whole.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines.interface import Examples
from thalweg._errors import InputError, locating_rows
from thalweg._features.hashing import mixed
from thalweg._messages import Row
from thalweg._targets.forms import Entries, read_entries
from thalweg._targets.labels import MAX_CLASSES
from thalweg._training.progress import Observer

MOST_BYTES = 40_000_000
MOST_ROWS = 200_000
PARTITION_IDS = 1 << 40  # a row's id is its partition's number times this, plus its own from 1
_NO_LIMIT = 2**64 - 1


@dataclass(frozen=True)
class RowBatch:
    """Some rows, as the arguments of `fit` with an X from `read_input`."""

    ids: NDArray[np.int64]
    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    times: Any = None

    def __len__(self) -> int:
        return len(self.ids)

    def __sizeof__(self) -> int:
        """Dask goes by this to leave rows where they are, and to spill them to disk."""
        return int(_sizes(self.X).sum())

    def take(self, rows: NDArray[Any]) -> "RowBatch":
        """The rows that a mask marks, or that have these numbers."""
        if rows.dtype == bool:
            return self if rows.all() else self.take(np.flatnonzero(rows))
        return RowBatch(*(_taken(cells, rows) for cells in vars(self).values()))

    @staticmethod
    def join(batches: Sequence["RowBatch"]) -> "RowBatch":
        return RowBatch(*map(joined, zip(*(vars(batch).values() for batch in batches), strict=True)))


@dataclass(frozen=True)
class ReservoirSample:
    """A sample of the rows so far.

    `batch` has the rows with keys up to `limit` and, while `tracks_classes`, a row of every class.
    """

    batch: RowBatch | None = None
    limit: int = _NO_LIMIT
    tracks_classes: bool = True
    rows: int = 0  # of all the data, as are the rest
    left_out: Counter[str] = field(default_factory=Counter)
    notes: tuple[Any, ...] = ()


@dataclass(frozen=True)
class PartitionReader(ABC):
    """How partitions become rows, each with its features, target, weight and group.

    It travels to wherever they are.
    """

    seed: int
    regression: bool

    @abstractmethod
    def batches(self, partition: Any, number: int) -> Iterator[RowBatch]:
        """The rows of a partition, a few megabytes at a time if it may be large."""

    @abstractmethod
    def settle(
        self, sample: ReservoirSample, observer: Observer
    ) -> tuple["PartitionReader", RowBatch, dict[str, Any]]:
        """The reader as the sample shows that it should be read, the sample, and any validation rows."""

    @abstractmethod
    def locate(self, partition: int, row: int) -> Row:
        """A partition's row, counted from 1, as messages name it."""

    def changed_file(self) -> Path | None:
        """A file that is no longer as it was before the first pass."""
        return None

    def classes(self, batch: RowBatch) -> Entries:
        return read_entries(batch.y)

    def survey(self, partition: Any, number: int) -> ReservoirSample:
        return self.sample_of(self.batches(partition, number))

    def sample_of(self, batches: Iterable[RowBatch]) -> ReservoirSample:
        sample, waiting = ReservoirSample(tracks_classes=not self.regression), []
        for batch in filter(len, batches):
            whole = ReservoirSample(batch, sample.limit, sample.tracks_classes, len(batch))
            waiting.append(self._trimmed(whole))
            # Merging copies the sample, so it waits until there is enough to add.
            if 2 * sum(len(piece.batch or ()) for piece in waiting) >= len(sample.batch or ()):
                sample, waiting = self.merge(sample, *waiting), []
        return self.merge(sample, *waiting) if waiting else sample

    def merge(self, *samples: ReservoirSample) -> ReservoirSample:
        batches = [sample.batch for sample in samples if sample.batch]
        return self._trimmed(
            ReservoirSample(
                RowBatch.join(batches) if batches else None,
                min(sample.limit for sample in samples),
                all(sample.tracks_classes for sample in samples),
                sum(sample.rows for sample in samples),
                sum((sample.left_out for sample in samples), Counter()),
                tuple(dict.fromkeys(chain.from_iterable(sample.notes for sample in samples))),
            )
        )

    def keys(self, ids: NDArray[np.int64]) -> NDArray[np.uint64]:
        """A seeded random number for each row. No two rows have the same."""
        return mixed(ids.astype(np.uint64) + np.uint64(self.seed << 32))

    def locator(self, ids: NDArray[np.int64]) -> Callable[[int], Row]:
        """Finds a row of a batch, which has these `ids`, in the user's data."""
        return lambda number: self.locate(*divmod(int(ids[number - 1]), PARTITION_IDS))

    def _trimmed(self, sample: ReservoirSample) -> ReservoirSample:
        if not (batch := sample.batch):
            return sample
        keys, limit, tracks = self.keys(batch.ids), sample.limit, sample.tracks_classes
        order = np.argsort(keys)
        room = min(int(np.searchsorted(np.cumsum(_sizes(batch.X)[order]), MOST_BYTES)) + 1, MOST_ROWS)
        if room < len(batch):
            limit = min(limit, int(keys[order[room - 1]]))
        kept = keys <= np.uint64(limit)
        if tracks:
            with locating_rows(self.locator(batch.ids)):
                entries = self.classes(batch)
            if tracks := len(entries.values) <= MAX_CLASSES:
                lowest = np.full(len(entries.values), _NO_LIMIT, np.uint64)
                np.minimum.at(lowest, entries.codes, np.repeat(keys, np.diff(entries.starts)))
                kept |= np.isin(keys, lowest)
        return replace(sample, batch=batch.take(kept), limit=limit, tracks_classes=tracks)


def _sizes(X: Any) -> NDArray[np.int64]:
    """About how many bytes each row takes."""
    if sparse.issparse(X):
        return 12 * np.diff(X.indptr).astype(np.int64)
    sizes = np.full(X.shape[0], 8 * X.shape[1])
    for cells in X.columns if isinstance(X, pa.Table) else ():
        if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
            sizes += pc.binary_length(cells).fill_null(0).to_numpy()
        elif pa.types.is_list(cells.type):
            sizes += 8 * pc.list_value_length(cells).fill_null(0).to_numpy()
    return sizes


def _taken(cells: Any, rows: NDArray[np.intp]) -> Any:
    if isinstance(cells, list):
        return [cells[row] for row in rows]
    if isinstance(cells, pa.Table | pa.Array | pa.ChunkedArray):
        return cells.take(rows)
    return None if cells is None else cells[rows]


def stacked(runs: Sequence[Examples]) -> Examples:
    return Examples(*map(joined, zip(*((run.x, run.y, run.weight) for run in runs), strict=True)))


def joined(runs: Sequence[Any]) -> Any:
    """Runs of rows of one kind, end to end."""
    first = runs[0]
    if first is None or len(runs) == 1:
        return first
    if isinstance(first, list):
        return list(chain.from_iterable(runs))
    try:
        if isinstance(first, pa.Table):
            return pa.concat_tables(runs, promote_options="permissive")
        if isinstance(first, pa.Array):
            return pa.concat_arrays(runs)
        return sparse.vstack(runs, "csr") if sparse.issparse(first) else np.concatenate(runs)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The partitions hold different kinds of value ({error}). Give them the same columns and types."
        ) from None
