"""Encoding all the rows as their sample was encoded, less those that training must not see."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines.interface import Examples
from thalweg._errors import InputError, locating_rows
from thalweg._features.encoder import Encoder
from thalweg._features.matrices import MatrixFitter, stored_as
from thalweg._maths.losses import Objective
from thalweg._schema.categories import read_categories
from thalweg._schema.frames import as_column
from thalweg._targets.encoded import Targets, balanced_factors, check_domain, membership, read_weights
from thalweg._targets.labels import MAX_CLASSES, Labels
from thalweg._targets.scale import TargetScale
from thalweg._training.data.dataset import Dataset
from thalweg._training.data.reservoir import PartitionReader, ReservoirSample, RowBatch, joined
from thalweg._training.data.source import DataSource
from thalweg._training.progress import Observer


@dataclass(frozen=True)
class HeldOutFilter:
    """Finds the rows that training must skip: the held-out ones, their duplicates, groups and period."""

    ids: NDArray[np.int64]
    fingerprints: NDArray[np.uint64]
    checksums: NDArray[np.int64]
    groups: frozenset[str]
    after: float
    inputs: slice  # those that the fingerprints are of

    @classmethod
    def of(cls, held: RowBatch, trained: RowBatch, x: Any, encoder: Encoder) -> "HeldOutFilter":
        groups = () if held.groups is None else read_categories(as_column(held.groups))[1]
        after = np.inf if held.times is None else _last_before(trained.times, held.times.min())
        # A text's vector varies in its last digits with the texts around it, which would hide a duplicate.
        inputs = slice(encoder.starts[-1] if encoder.embedding else None)
        x = x if inputs.stop is None else x[:, inputs]
        return cls(held.ids, _fingerprints(x), _checksums(x), frozenset(groups), after, inputs)

    def among(self, batch: RowBatch, x: Any) -> NDArray[np.bool_]:
        found, x = np.isin(batch.ids, self.ids), x if self.inputs.stop is None else x[:, self.inputs]
        if len(rows := np.flatnonzero(np.isin(_checksums(x), self.checksums) & ~found)):
            found[rows] = np.isin(_fingerprints(x if len(rows) == len(batch) else x[rows]), self.fingerprints)
        if self.groups:
            codes, keys, _ = read_categories(as_column(batch.groups))
            found |= np.array([*(key in self.groups for key in keys), False])[codes]
        return found if batch.times is None else found | (batch.times > self.after)


def _fingerprints(x: Any) -> NDArray[np.uint64]:
    return MatrixFitter(x, raw=True).fingerprints()


def _checksums(x: Any) -> NDArray[np.int64]:
    """The sum of each sparse row's columns. It is the same for duplicates, and far quicker to compute."""
    sums = np.zeros(x.shape[0], np.int64)
    if sparse.issparse(x):
        rows, columns = np.flatnonzero(np.diff(x.indptr)), x.indices * (x.data != 0)
        sums[rows] = np.add.reduceat(columns, x.indptr[rows], dtype=np.int64)
    return sums


def _last_before(times: NDArray[np.float64], moment: float) -> float:
    return float(times[times < moment].max(initial=-np.inf))


@dataclass(frozen=True)
class RowTotals:
    """Sums over training rows. The last of `shares` is the weight of the rows that count towards no class."""

    rows: int = 0
    size: int = 0
    class_weights: Any = 0.0
    shares: Any = 0.0  # the same, with a row's weight split between its labels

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
    """All that is needed to encode a partition, wherever it is. It holds no rows."""

    reader: PartitionReader
    encoder: Encoder
    labels: Labels
    objective: Objective
    scale: TargetScale | None
    is_sparse: bool
    shuffle: bool
    factors: NDArray[np.float64] | None  # the classes' weights, if the caller named them
    balanced: bool
    held_out: HeldOutFilter | None = None

    def encode(self, partition: Any, number: int, threads: int, read: Counter[str]) -> Iterator[Examples]:
        """A partition's training rows, with the caller's weights, each batch shuffled within itself.

        `read` counts all its "rows", whether they are trained on or not.
        """
        for batch in filter(len, self.reader.batches(partition, number)):
            with locating_rows(self.reader.locator(batch.ids)):
                x, y = self.inputs(batch, threads), self.labels.encode(batch.y)
                check_domain(self.objective, y)
                weight = read_weights(batch.sample_weight, len(batch))
            read["rows"] += len(batch)
            kept = Targets(self.labels, y, weight, self.factors).counted()
            rows = np.flatnonzero(kept & ~self.held_out.among(batch, x) if self.held_out else kept)
            if self.shuffle:
                rows = np.random.default_rng([self.reader.seed, 5, batch.ids[0]]).permutation(rows)
            if len(rows):
                yield Examples(x, self.scale.applied(y) if self.scale else y, weight).take(rows)

    def totals(self, examples: Examples) -> RowTotals:
        x, weight = examples.x, np.ones(len(examples)) if examples.weight is None else examples.weight
        size = 32 * len(examples) + (x.data.nbytes + x.indices.nbytes if self.is_sparse else x.nbytes)
        if self.factors is None and not self.balanced:
            return RowTotals(len(examples), size, 0.0, np.array([weight.sum()]))
        members = membership(self.labels, examples.y)
        counts = np.diff(members.indptr)
        shares = np.append(members.T @ (weight / np.maximum(counts, 1)), weight[counts == 0].sum())
        return RowTotals(len(examples), size, members.T @ weight, shares)

    def row_weights(self, totals: RowTotals) -> RowWeights:
        if not totals.rows:
            raise InputError(
                "Every row repeats one that is held out. Set the validation fraction to 0, or give more rows."
            )
        factors = balanced_factors(totals.class_weights) if self.balanced else self.factors
        total = totals.shares[-1] + (0 if factors is None else totals.shares[:-1] @ factors)
        return RowWeights(self.labels, factors, float(total / totals.rows))

    def inputs(self, batch: RowBatch, threads: int) -> Any:
        return stored_as(self.encoder.transform(batch.X, threads), self.is_sparse)


def stacked(runs: Sequence[Examples]) -> Examples:
    return Examples(*map(joined, zip(*((run.x, run.y, run.weight) for run in runs), strict=True)))


@dataclass(frozen=True, kw_only=True)
class PartitionedSource(DataSource):
    """Rows that are not in memory. The fields of a `DataSource` are those of `sample`."""

    reader: PartitionReader
    sample: RowBatch

    def check_unchanged(self, rows: int) -> None:
        """`rows` are those that the pass after the sample's has read."""
        if rows != self.total_rows:
            raise InputError(
                f"The data changed during training: it had {self.total_rows:,} rows at first, "
                f"and now has {rows:,}. Train on a copy that nothing writes to.",
                kind="changed_data",
            )

    def partition_encoder(self, dataset: Dataset, shuffle: bool) -> PartitionEncoder:
        balanced = isinstance(dataset.options.class_weight, str)
        factors, is_sparse = (
            None if balanced else dataset.targets.class_factors,
            sparse.issparse(dataset.examples.x),
        )
        encoder = PartitionEncoder(
            self.reader,
            dataset.encoder,
            dataset.labels,
            dataset.traits.objective,
            dataset.scale,
            is_sparse,
            shuffle,
            factors,
            balanced,
        )
        if not (held := self.sample.take(dataset.split.validation)):
            return encoder
        trained = self.sample.take(dataset.rows)
        return replace(
            encoder, held_out=HeldOutFilter.of(held, trained, encoder.inputs(held, 1), dataset.encoder)
        )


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
    return arguments | validation | found | {"reader": reader, "sample": batch}
