"""Encoding all the rows as their sample was encoded, less those that training must not see."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines.interface import Examples
from thalweg._errors import InputError, locating_rows
from thalweg._features.encoder import Encoder
from thalweg._features.hashing import Hashes, group_hashes, mixed, row_hashes
from thalweg._features.interface import bits
from thalweg._features.matrices import MatrixFitter, stored_as
from thalweg._maths.losses import Objective
from thalweg._model.seen import SeenRows
from thalweg._schema.dates import read_dates
from thalweg._targets.encoded import Targets, balanced_factors, check_domain, membership, read_weights
from thalweg._targets.labels import MAX_CLASSES, Labels
from thalweg._targets.scale import TargetScale
from thalweg._training.data.dataset import Dataset
from thalweg._training.data.reservoir import PartitionReader, ReservoirSample, RowBatch
from thalweg._training.data.source import DataSource
from thalweg._training.optimize.runners import RowsRead
from thalweg._training.progress import Observer


@dataclass(frozen=True)
class RowTotals:
    """Sums over some rows. Past the first two fields, they are over the training rows alone."""

    read: int = 0
    checksum: int = 0
    rows: int = 0
    size: int = 0  # in bytes
    class_weights: Any = 0.0
    shares: Any = (
        0.0  # the same with a row's weight split between its labels, and then the weight of the rest
    )
    hashes: tuple[Hashes, ...] = ()  # these have an entry for each batch
    groups: tuple[Hashes, ...] = ()
    latest: tuple[float, ...] = ()

    def __add__(self, other: "RowTotals") -> "RowTotals":
        return RowTotals(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class RowWeights:
    """From the caller's weights to the loss's, which take in the classes' and average 1 over all the rows."""

    labels: Labels
    factors: NDArray[np.float64] | None
    mean: float

    def applied(self, examples: Examples) -> Examples:
        weight = Targets(self.labels, examples.y, examples.weight, self.factors).weight
        return examples if weight is None else replace(examples, weight=weight / self.mean)


@dataclass(frozen=True)
class PartitionEncoder:
    """All that is needed to encode a batch of rows, wherever it is. It holds no rows."""

    reader: PartitionReader
    encoder: Encoder
    labels: Labels
    objective: Objective
    scale: TargetScale | None
    is_sparse: bool
    factors: NDArray[np.float64] | None  # the classes' weights, unless they are to be balanced
    balanced: bool
    seen: SeenRows
    date_column: int | None  # its place among those that are used, if a column of X gives the times
    # Training skips the held-out rows and their duplicates, their groups, and their period.
    held_rows: Hashes
    held_groups: Hashes
    held_after: float

    def encode(self, batch: RowBatch, threads: int, shuffle: bool) -> tuple[Examples, RowTotals]:
        """The batch's training rows, with the caller's weights."""
        with locating_rows(self.reader.locator(batch.ids)):
            x = stored_as(self.encoder.transform(batch.X, threads), self.is_sparse)
            check_domain(self.objective, y := self.labels.encode(batch.y))
            weight = read_weights(batch.sample_weight, len(batch))
        hashes, times = row_hashes(self.encoder, batch.X), self._times(batch)
        groups = None if batch.groups is None else group_hashes(batch.groups)
        kept = Targets(self.labels, y, weight, self.factors).counted() & ~np.isin(hashes, self.held_rows)
        if groups is not None:
            kept &= ~np.isin(groups, self.held_groups)
        if times is not None:
            kept &= ~(times > self.held_after)
        rows = np.flatnonzero(kept)
        if shuffle:
            rows = np.random.default_rng([self.reader.seed, 5, batch.ids[0]]).permutation(rows)
        examples = Examples(x, self.scale.applied(y) if self.scale else y, weight).take(rows)

        covered, known = self.seen.filter.covered, () if times is None else times[kept & ~np.isnan(times)]
        return examples, RowTotals(
            *(len(batch), _checksum(hashes, y, weight, groups, batch.times), len(rows)),
            *self._sums(examples),
            hashes=(covered(hashes[kept]),),
            groups=() if groups is None else (covered(np.unique(groups[kept])),),
            latest=(float(np.max(known)),) if len(known) else (),
        )

    def row_weights(self, totals: RowTotals) -> RowWeights:
        factors = balanced_factors(totals.class_weights) if self.balanced else self.factors
        total = totals.shares[-1] + (0 if factors is None else totals.shares[:-1] @ factors)
        return RowWeights(self.labels, factors, float(total / totals.rows))

    def _times(self, batch: RowBatch) -> NDArray[np.float64] | None:
        if (place := self.date_column) is None:
            return batch.times
        return read_dates(self.encoder.cells(batch.X)[place], self.encoder.used[place])

    def _sums(self, examples: Examples) -> tuple[int, Any, Any]:
        """The `size`, `class_weights` and `shares` of some training rows."""
        x, weight = examples.x, np.ones(len(examples)) if examples.weight is None else examples.weight
        size = 32 * len(examples) + (x.data.nbytes + x.indices.nbytes if self.is_sparse else x.nbytes)
        if self.factors is None and not self.balanced:
            return size, 0.0, np.array([weight.sum()])
        members = membership(self.labels, examples.y)
        counts = np.diff(members.indptr)
        shares = np.append(members.T @ (weight / np.maximum(counts, 1)), weight[counts == 0].sum())
        return size, members.T @ weight, shares


def _checksum(hashes: Hashes, y: Any, *others: NDArray[Any] | None) -> int:
    """A sum over the rows, which changes with any row's inputs, target, weight, group or time."""
    hashes = mixed(hashes + MatrixFitter(y, raw=True).fingerprints())
    for values in others:
        if values is not None:
            hashes = mixed(hashes + (values if values.dtype == np.uint64 else bits(values)))
    return int(np.sum(hashes >> np.uint64(32)))


@contextmanager
def unchanged(reader: PartitionReader) -> Iterator[None]:
    """Refuse a file that changes before the reading ends. That also explains any fault that it met."""
    try:
        yield
    except (InputError, OSError):
        if not reader.changed_file():
            raise
    if path := reader.changed_file():
        raise InputError(
            f"{path} changed during training, which reads it twice. Train on a copy that nothing writes to."
        )


@dataclass(frozen=True, kw_only=True)
class PartitionedSource(DataSource):
    """Rows that are not in memory. The fields of a `DataSource` have a sample of them."""

    reader: PartitionReader

    def partition_encoder(self, dataset: Dataset) -> PartitionEncoder:
        encoder, held, times = dataset.encoder, dataset.split.validation, dataset.times
        balanced, names = isinstance(dataset.options.class_weight, str), [own.name for own in encoder.used]
        groups = np.zeros(len(held), np.uint64) if self.groups is None else group_hashes(self.groups)
        after = np.inf
        if times is not None and held.any():
            after = times[dataset.rows & (times < times[held].min())].max(initial=-np.inf)
        return PartitionEncoder(
            *(self.reader, encoder, dataset.labels, dataset.traits.objective, dataset.scale),
            is_sparse=sparse.issparse(dataset.examples.x),
            factors=None if balanced else dataset.targets.class_factors,
            balanced=balanced,
            seen=dataset.seen.with_room(self.total_rows or 0),
            date_column=names.index(str(dataset.seen.time)) if times is not self.times else None,
            held_rows=row_hashes(encoder, dataset.X, dataset.fitter.numbers())[held],
            held_groups=np.unique(groups[held & (groups != 0)]),
            held_after=after,
        )

    def checked(self, encoder: PartitionEncoder, totals: RowTotals) -> RowsRead:
        """What the pass that encoded every row has found, unless it leaves nothing sound to train on."""
        if totals.read != self.total_rows:
            raise InputError(
                f"The data changed during training: it had {self.total_rows:,} rows at first, "
                f"and now has {totals.read:,}. Train on a copy that nothing writes to."
            )
        if not totals.rows:
            raise InputError(
                "Every row repeats one that is held out. Set the validation fraction to 0, or give more rows."
            )
        groups = np.concatenate(totals.groups) if totals.groups else None
        seen = encoder.seen.added(np.concatenate(totals.hashes), groups, totals.latest)
        return RowsRead(seen, totals.rows, totals.checksum)


def settled(reader: PartitionReader, sample: ReservoirSample, observer: Observer) -> dict[str, Any]:
    """The fields of a `PartitionedSource`, once every partition has been sampled."""
    reader, batch, validation = reader.settle(sample, observer)
    if not (reader.regression or sample.tracks_classes):
        raise InputError(
            f"The target has more than {MAX_CLASSES:,} classes, which is the limit. "
            "Merge rare classes or, to predict a number, use Regressor (--task regression)."
        )
    arguments = {name: value for name, value in vars(batch).items() if name != "ids"}
    found = {"regression": reader.regression, "total_rows": sample.rows, "locate": reader.locator(batch.ids)}
    return arguments | validation | found | {"reader": reader}
