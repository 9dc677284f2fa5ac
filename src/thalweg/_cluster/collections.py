"""Dask collections as the arguments of `fit` and `predict`. Dask is imported only once one has been seen."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from thalweg._encoding.encoder import read_input
from thalweg._encoding.frames import is_from
from thalweg._errors import InputError
from thalweg._training.checkpoint import Checkpoint
from thalweg._training.fit import Fit
from thalweg._training.material import Given
from thalweg._training.options import Options
from thalweg._training.pilot import PARTITION_IDS, Part, Pilot, Supply
from thalweg._training.progress import Observer
from thalweg._training.streaming import StreamedFit

_NAMES = ("X", "y", "sample_weight", "groups")


def is_collection(value: Any) -> bool:
    dask = sys.modules.get("dask")
    return dask is not None and type(value).__module__.startswith("dask") and dask.is_dask_collection(value)


def refuse_collection(X: Any, method: str) -> None:
    if is_collection(X):
        raise InputError(f"{method} does not take Dask collections. Pass it one partition's rows at a time.")


@dataclass(frozen=True)
class CollectionSupply(Supply):
    """A partition is a tuple of X, y, weights and groups. Validation rows are gathered beside the sample."""

    validation: tuple[Any, Any] = field(default=(None, None), repr=False)

    def parts(self, partition: Any, number: int) -> Iterator[Part]:
        X, *others = map(_plain, partition)
        rows = _length(X)
        for name, cells in zip(_NAMES[1:], others, strict=True):
            if cells is not None and _length(cells) != rows:
                raise InputError(
                    f"Partition {number} has {rows:,} rows of X but {_length(cells):,} of {name}. "
                    "Partition them alike, as two selections of one frame are."
                )
        if rows:
            arrays = (np.asarray(cells) if hasattr(cells, "iloc") else cells for cells in others)
            yield Part(number * PARTITION_IDS + 1 + np.arange(rows), read_input(X), *arrays)

    def settle(self, pilot: Pilot, observer: Observer) -> tuple[Supply, Part, dict[str, Any]]:
        if not pilot.part:
            raise InputError("There are no rows to learn from. Give at least a few.")
        gathered = (rows.compute() if is_collection(rows) else rows for rows in self.validation)
        given = {
            name: rows for name, rows in zip(("X_val", "y_val"), gathered, strict=True) if rows is not None
        }
        return CollectionSupply(self.seed, self.regression), pilot.part, given

    def place(self, partition: int, row: int) -> str:
        return f"row {row} of partition {partition}"


def fit_for(given: Given, options: Options, observer: Observer, checkpoint: Checkpoint | None) -> Any:
    """A `Fit` for rows in memory. Collections train on the current cluster or, without one, stream."""
    arguments = {name: getattr(given, name) for name in _NAMES}
    if not is_collection(given.X):
        return Fit(given, options, observer, checkpoint)
    import dask

    if given.y is None:
        raise InputError("Training requires y to be passed, but the target y is None.")
    columns = {name: _partitions(value, name) for name, value in arguments.items() if value is not None}
    count = len(columns["X"])
    for name, pieces in columns.items():
        if len(pieces) != count:
            raise InputError(
                f"X has {count:,} partitions but {name} has {len(pieces):,}. "
                "Partition them alike, as two selections of one frame are."
            )
    rows = zip(*(columns.get(name, [None] * count) for name in _NAMES), strict=True)
    partitions = [dask.delayed(_together)(*pieces) for pieces in rows]
    supply = CollectionSupply(options.seed, given.regression, (given.X_val, given.y_val))
    if client := _current_client():
        from thalweg._cluster.fit import ClusterFit

        return ClusterFit(client, supply, partitions, options, observer, checkpoint)
    return StreamedFit(supply, _Computed(partitions), options, observer, checkpoint)


def map_rows(X: Any, function: Callable[[Any], Any], empty: Any) -> Any:
    """A lazy Dask array of `function` of each partition. `empty` is its answer for no rows."""
    import dask.array

    shared, empty = dask.delayed(_Answer(function, empty), traverse=False, pure=False), _as_array(empty)
    pieces = _partitions(X, "X")
    lengths = X.chunks[0] if is_from(X, "dask.array", "Array") else [np.nan] * len(pieces)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(shared(piece), (rows, *empty.shape[1:]), meta=empty)
            for piece, rows in zip(pieces, lengths, strict=True)
        ]
    )


class _Answer:
    def __init__(self, function: Callable[[Any], Any], empty: Any) -> None:
        self.function, self.empty = function, empty

    def __call__(self, X: Any) -> Any:
        X = _plain(X)
        return _as_array(self.function(X) if _length(X) else self.empty)


@dataclass
class _Computed:
    partitions: list[Any]

    def __iter__(self) -> Iterator[Any]:
        return (partition.compute() for partition in self.partitions)


def _partitions(value: Any, name: str) -> list[Any]:
    if not (is_collection(value) and hasattr(value, "to_delayed")):
        raise InputError(
            f"{name} is a {type(value).__name__}. With Dask, give X, y, sample_weight and groups each as a "
            "Dask frame, series, array or bag, partitioned alike."
        )
    if is_from(value, "dask.array", "Array"):
        wide = value.ndim == 2 and value.numblocks[1] > 1
        return list((value.rechunk({1: -1}) if wide else value).to_delayed().ravel())
    return list(value.to_delayed())


def _current_client() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.get_client()
    except ValueError:
        return None


def _together(*pieces: Any) -> tuple[Any, ...]:
    return tuple(map(_plain, pieces))


def _plain(cells: Any) -> Any:
    """A bag's partition may be a generator, or a tuple."""
    return cells if cells is None or hasattr(cells, "shape") else list(cells)


def _length(cells: Any) -> int:
    return len(cells) if isinstance(cells, list) else int(cells.shape[0])


def _as_array(answer: Any) -> Any:
    if isinstance(answer, list):
        return np.fromiter(answer, object, len(answer))
    return answer.toarray() if sparse.issparse(answer) else answer
