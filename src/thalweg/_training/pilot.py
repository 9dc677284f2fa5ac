"""A bounded sample of rows that do not fit in memory, drawn evenly from all of them in one pass.

Each row has a key, a seeded hash of its id, and the sample is the rows with the lowest keys. So samples of
any pieces of the data merge, in any order, into the same sample of the whole.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from thalweg._encoding.label_forms import Entries, read_entries
from thalweg._encoding.labels import MAX_CLASSES
from thalweg._errors import InputError
from thalweg._training.progress import Observer

MOST_BYTES = 40_000_000
MOST_ROWS = 200_000
PARTITION_IDS = 1 << 40  # a row's id is its partition's number times this, plus its own from 1
_NO_LIMIT = 2**64 - 1


@dataclass(frozen=True)
class Part:
    """Some rows, as the arguments of `fit` with an X from `read_input`."""

    ids: NDArray[np.int64]
    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    times: Any = None

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, mask: NDArray[np.bool_]) -> "Part":
        rows = np.flatnonzero(mask)
        return self if mask.all() else Part(*(_taken(cells, rows) for cells in vars(self).values()))

    @staticmethod
    def join(parts: Sequence["Part"]) -> "Part":
        return Part(*map(joined, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Pilot:
    """`part` has the rows with keys up to `limit` and, while `tracks_classes`, a row of every class."""

    part: Part | None = None
    limit: int = _NO_LIMIT
    tracks_classes: bool = True
    rows: int = 0  # of all the data, as are the rest
    size: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Supply(ABC):
    """How the partitions of some data become rows. It travels to wherever they are."""

    seed: int
    regression: bool

    @abstractmethod
    def parts(self, partition: Any, number: int) -> Iterator[Part]:
        """The rows of a partition, a few megabytes at a time if it may be large."""

    @abstractmethod
    def settle(self, pilot: Pilot, observer: Observer) -> tuple["Supply", Part, dict[str, Any]]:
        """The supply as the sample shows that it should be read, the sample, and any validation rows."""

    @abstractmethod
    def place(self, partition: int, row: int) -> str:
        """A row's name in messages."""

    def classes(self, part: Part) -> Entries:
        return read_entries(part.y)

    def survey(self, partition: Any, number: int) -> Pilot:
        return self.sample(self.parts(partition, number))

    def sample(self, parts: Iterable[Part]) -> Pilot:
        pilot = Pilot(tracks_classes=not self.regression)
        for part in filter(len, parts):
            whole = Pilot(part, pilot.limit, pilot.tracks_classes, len(part), int(_sizes(part.X).sum()))
            pilot = self.merge(pilot, self._trimmed(whole))
        return pilot

    def merge(self, *pilots: Pilot) -> Pilot:
        parts = [pilot.part for pilot in pilots if pilot.part]
        return self._trimmed(
            Pilot(
                Part.join(parts) if parts else None,
                min(pilot.limit for pilot in pilots),
                all(pilot.tracks_classes for pilot in pilots),
                sum(pilot.rows for pilot in pilots),
                sum(pilot.size for pilot in pilots),
                sum((pilot.left_out for pilot in pilots), Counter()),
                tuple(dict.fromkeys(chain.from_iterable(pilot.notes for pilot in pilots))),
            )
        )

    def keys(self, ids: NDArray[np.int64]) -> NDArray[np.uint64]:
        """SplitMix64, which gives no two ids the same key."""
        keys = (ids.astype(np.uint64) + np.uint64(self.seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            keys = (keys ^ keys >> np.uint64(shift)) * np.uint64(factor)
        return keys ^ keys >> np.uint64(31)

    def renumbered(self, message: str, ids: NDArray[np.int64]) -> str:
        """A message that counts the rows of a part, with their places in the data instead."""

        def in_data(match: re.Match[str]) -> str:
            row = int(match[1].replace(",", "")) - 1
            known = 0 <= row < len(ids)
            return f" in {self.place(*divmod(int(ids[row]), PARTITION_IDS))}" if known else match[0]

        return re.sub(r" in row (\d+(?:,\d{3})*)\b(?! of )", in_data, message)

    @contextmanager
    def counting(self, ids: NDArray[np.int64]) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if getattr(error, "placed", False):
                raise
            placed = InputError(self.renumbered(str(error), ids))
            vars(placed)["placed"] = True
            raise placed from None

    def _trimmed(self, pilot: Pilot) -> Pilot:
        if not (part := pilot.part):
            return pilot
        keys, limit, tracks = self.keys(part.ids), pilot.limit, pilot.tracks_classes
        order = np.argsort(keys)
        room = min(int(np.searchsorted(np.cumsum(_sizes(part.X)[order]), MOST_BYTES)) + 1, MOST_ROWS)
        if room < len(part):
            limit = min(limit, int(keys[order[room - 1]]))
        kept = keys <= np.uint64(limit)
        if tracks:
            with self.counting(part.ids):
                entries = self.classes(part)
            if tracks := len(entries.values) <= MAX_CLASSES:
                lowest = np.full(len(entries.values), _NO_LIMIT, np.uint64)
                np.minimum.at(lowest, entries.codes, np.repeat(keys, np.diff(entries.starts)))
                kept |= np.isin(keys, lowest)
        return replace(pilot, part=part.take(kept), limit=limit, tracks_classes=tracks)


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
