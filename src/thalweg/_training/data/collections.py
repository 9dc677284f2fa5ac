"""Dask collections as a data source. Only a caller who has passed one imports this module.

X, y, weights and groups are computed in one graph, and a partition of each stays with the others. Computed
apart, the columns of a merged or shuffled frame come back in different orders.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import dask
import numpy as np
from scipy import sparse

from thalweg._errors import InputError
from thalweg._features.encoder import read_input
from thalweg._messages import Row
from thalweg._schema.frames import is_collection, is_from
from thalweg._training import pipeline
from thalweg._training.config.options import Options
from thalweg._training.data.disk import open_on_disk
from thalweg._training.data.reservoir import PARTITION_IDS, PartitionReader, ReservoirSample, RowBatch, joined
from thalweg._training.data.source import DataSource
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.progress import Observer

_COLUMNS = ("X", "y", "sample_weight", "groups", "times")
_ALIKE = "Partition them alike, as two selections of one frame are."


@dataclass(frozen=True)
class CollectionReader(PartitionReader):
    """A partition is a dictionary of `fit`'s arguments. Validation rows are gathered beside the sample."""

    validation: tuple[Any, Any] = field(default=(None, None), repr=False)

    def batches(self, partition: dict[str, Any], number: int) -> Iterator[RowBatch]:
        if rows := _length(partition["X"]):
            arrays = {
                name: np.asarray(v) if hasattr(v, "iloc") else v
                for name, v in partition.items()
                if name != "X"
            }
            yield RowBatch(number * PARTITION_IDS + 1 + np.arange(rows), read_input(partition["X"]), **arrays)

    def settle(
        self, sample: ReservoirSample, observer: Observer
    ) -> tuple[PartitionReader, RowBatch, dict[str, Any]]:
        if not sample.batch:
            raise InputError("There are no rows to learn from. Give at least a few.")
        X_val, y_val = self.validation
        if is_collection(X_val) or is_collection(y_val):
            X_val, y_val = gather({"X_val": X_val, "y_val": y_val}, lambda rows: rows)
        return replace(self, validation=(None, None)), sample.batch, {"X_val": X_val, "y_val": y_val}

    def locate(self, partition: int, row: int) -> Row:
        return Row(row, f"partition {partition}")


def fit_collections(
    inputs: DataSource, options: Options, observer: Observer, checkpoint: Checkpoint | None
) -> pipeline.FitResult:
    """Collections train on the current cluster or, without one, from a cache on disk."""
    inputs.check()
    partitions = _aligned({name: getattr(inputs, name) for name in _COLUMNS})
    reader = CollectionReader(options.seed, inputs.regression, (inputs.X_val, inputs.y_val))
    if client := _current_client():
        from thalweg._training.cluster.client import fit_on_cluster

        return fit_on_cluster(client, reader, partitions, options, observer, checkpoint)

    def one_pass(visit: Callable[[Any, int], None]) -> None:
        """One graph, so that what partitions share is computed once. A chain keeps them in order."""
        done = None
        for number, partition in enumerate(partitions):
            done = dask.delayed(lambda _, *arguments: visit(*arguments), pure=False)(done, partition, number)
        dask.compute(done, scheduler="synchronous", optimize_graph=False)

    with open_on_disk(reader, one_pass, observer) as source:
        return pipeline.fit(source, options, observer, checkpoint)


def gather(columns: dict[str, Any], function: Callable[[Any], Any]) -> list[Any]:
    """`function` of the first collection's partitions, and the others as they are, all in one order.

    A value that is in memory already is left as it is.
    """
    lazy = {name: value for name, value in columns.items() if is_collection(value)}
    shared = dask.delayed(_Mapper(function, None), traverse=False, pure=False)
    parts = dask.compute(*(shared.first(part) for part in _aligned(lazy)), optimize_graph=False)
    parts = [part for part in parts if part]
    if not parts:
        raise InputError("There are no rows. Give at least one.")
    return [
        _joined([part[name] for part in parts]) if name in lazy else value for name, value in columns.items()
    ]


def map_rows(X: Any, function: Callable[[Any], Any], empty: Any) -> Any:
    """A lazy Dask array of `function` of each partition. `empty` is its answer for no rows."""
    import dask.array

    shared, empty = dask.delayed(_Mapper(function, empty), traverse=False, pure=False), _as_array(empty)
    pieces = _partitions(X, "X", optimize=True)
    lengths = X.chunks[0] if is_from(X, "dask.array", "Array") else [np.nan] * len(pieces)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(shared(piece), (rows, *empty.shape[1:]), meta=empty)
            for piece, rows in zip(pieces, lengths, strict=True)
        ]
    )


class _Mapper:
    def __init__(self, function: Callable[[Any], Any], empty: Any) -> None:
        self.function, self.empty = function, empty

    def __call__(self, X: Any) -> Any:
        X = _plain(X)
        return _as_array(self.function(X) if _length(X) else self.empty)

    def first(self, partition: dict[str, Any]) -> dict[str, Any]:
        name, X = next(iter(partition.items()))
        return partition | {name: self.function(X)} if _length(X) else {}


def _aligned(columns: dict[str, Any]) -> list[Any]:
    """For each partition, a delayed dictionary of its piece of every collection."""
    # Optimizing would push each selection of columns down through a shuffle, and so repeat the shuffle.
    pieces = {name: _partitions(v, name, optimize=False) for name, v in columns.items() if v is not None}
    (first, leading), *others = pieces.items()
    for name, own in others:
        if len(own) != len(leading):
            raise InputError(f"{first} has {len(leading):,} partitions but {name} has {len(own):,}. {_ALIKE}")
        if (theirs := _shuffles(own[0])) and (ours := _shuffles(leading[0])) and not ours & theirs:
            raise InputError(
                f"{first} and {name} come from separate shuffles, so their rows may be in different orders. "
                "Pass columns of one frame, or persist the frame before you take arrays from it."
            )
    rows = enumerate(zip(*pieces.values(), strict=True))
    return [dask.delayed(_together)(number, tuple(pieces), *own) for number, own in rows]


def _shuffles(partition: Any) -> set[str]:
    """The steps of its graph whose order of rows depends on which task finishes first."""
    names = {key[0] for key in partition.dask if isinstance(key, tuple) and isinstance(key[0], str)}
    return {name for name in names if name.startswith(("diskshuffle", "p2pshuffle", "hashjoinp2p"))}


def _together(number: int, names: tuple[str, ...], *pieces: Any) -> dict[str, Any]:
    first, *others = plain = list(map(_plain, pieces))
    for name, cells in zip(names[1:], others, strict=True):
        if _length(cells) != _length(first):
            raise InputError(
                f"Partition {number} has {_length(first):,} rows of {names[0]} but "
                f"{_length(cells):,} of {name}. {_ALIKE}"
            )
    return dict(zip(names, plain, strict=True))


def _partitions(value: Any, name: str, optimize: bool) -> list[Any]:
    if not (is_collection(value) and hasattr(value, "to_delayed")):
        raise InputError(
            f"{name} is a {type(value).__name__}. With Dask, give X, y, sample_weight and groups each as a "
            "Dask frame, series, array or bag, partitioned alike."
        )
    if is_from(value, "dask.array", "Array") and value.ndim == 2 and value.numblocks[1] > 1:
        value = value.rechunk({1: -1})
    pieces = value.to_delayed(optimize_graph=optimize)
    return list(pieces.ravel() if isinstance(pieces, np.ndarray) else pieces)


def _current_client() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.get_client()
    except ValueError:
        return None


def _plain(cells: Any) -> Any:
    """A bag's partition may be a generator, or a tuple."""
    return cells if hasattr(cells, "shape") else list(cells)


def _length(cells: Any) -> int:
    return len(cells) if isinstance(cells, list) else int(cells.shape[0])


def _joined(pieces: Sequence[Any]) -> Any:
    return sys.modules["pandas"].concat(pieces) if hasattr(pieces[0], "iloc") else joined(pieces)


def _as_array(answer: Any) -> Any:
    if isinstance(answer, list):
        return np.fromiter(answer, object, len(answer))
    return answer.toarray() if sparse.issparse(answer) else answer
