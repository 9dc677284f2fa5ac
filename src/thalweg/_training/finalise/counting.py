"""Counting how often each feature goes with each label in the training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._compiled.jit import Float32s, ReadFloat32s, ReadInt32s, ReadInt64s, kernel
from thalweg._compiled.threads import in_parallel
from thalweg._features.encoder import Encoder
from thalweg._model.counts import duplicates
from thalweg._model.counts.feature_counts import FeatureCounts, StoredCsr
from thalweg._model.counts.features import (
    POINTS,
    commonest,
    cut_ranges,
    measures,
    named_inputs,
    place_in_ranges,
)
from thalweg._model.model import Model
from thalweg._targets.encoded import Targets, membership
from thalweg._training.data.dataset import Dataset

_MOST_TERMS = 30_000
_MOST_ROWS = 200_000
_MATRIX_ENTRIES, _MATRIX_SHARE = 120_000, 0.02  # counted at least, and for each epoch of training
_LARGE_VOCABULARY = 100_000


@dataclass(frozen=True)
class Batch:
    """Rows to count. `numbers` has the values of each number or date column, by its place."""

    encoder: Encoder
    x: Any
    numbers: dict[int, NDArray[np.float64]]
    targets: Targets
    rows: NDArray[np.intp]
    threads: int

    def sample(self, epochs: int) -> "Batch":
        """All the rows or, where counting them would slow the fit, a random few."""
        most = _MOST_ROWS
        if self.encoder.matrix:
            floor = _MATRIX_ENTRIES / max(self.x.size / self.x.shape[0], 80) * min(epochs, 10)
            most = min(most, int(max(floor, _MATRIX_SHARE * epochs * len(self.rows), 100)))
        if most >= len(self.rows):
            return self
        rows = np.sort(np.random.default_rng(0).choice(self.rows, most, replace=False))
        numbers = {column: values[rows] for column, values in self.numbers.items()}
        targets = replace(self.targets, y=self.targets.y[rows])
        return Batch(self.encoder, self.x[rows], numbers, targets, np.arange(most), self.threads)


def count_features(dataset: Dataset, epochs: int) -> FeatureCounts:
    """The counts of a run's training rows, added to those of the model that it started from."""
    given = np.flatnonzero(dataset.rows)
    numbers, threads = dataset.fitter.numbers(), dataset.options.threads
    batch = Batch(dataset.encoder, dataset.examples.x, numbers, dataset.targets, given, threads).sample(
        epochs
    )
    if dataset.start and dataset.start.model.counts:
        return _continued(dataset.start.model, batch, len(given))
    counts = _added(blank := _blank(batch), batch, dataset.total_rows or len(given))
    if not dataset.teacher:
        return counts
    # A teacher's labels are no evidence, though its rows show which features there are, and their sizes.
    true = np.flatnonzero(dataset.rows & ~dataset.teacher.pile)
    batch = Batch(dataset.encoder, dataset.examples.x, numbers, dataset.targets, true, threads)
    return replace(_added(blank, batch, len(true)) if len(true) else blank, sizes=counts.sizes)


def _continued(model: Model, batch: Batch, rows: int) -> FeatureCounts:
    """`batch` may have brought new words and new labels."""
    encoder, labels = batch.encoder, batch.targets.labels
    places = model.encoder.places_in(encoder)
    old, is_new = model.checked_counts(), np.ones(encoder.n_inputs, bool)
    is_new[places] = False
    new = named_inputs(encoder, max(2 * _MOST_TERMS - len(old.inputs), 0), is_new)
    sides = np.arange(len(old.side_totals))
    if labels.classes != model.labels.classes:
        sides = np.array([labels.place(label) for label in model.labels.classes])
    pairs, side_totals = old.together.matrix.tocoo(), np.zeros(len(labels.classes), np.int64)
    side_totals[sides] = old.side_totals
    shape = len(side_totals), len(new) + len(old.totals)
    widened = replace(
        old,
        inputs=np.concatenate([new, places[old.inputs]]),
        sizes=np.pad(old.sizes, (len(new), 0)),
        averaged=places[old.averaged],
        totals=np.pad(old.totals, (len(new), 0)),
        side_totals=side_totals,
        together=StoredCsr.of(
            sparse.csr_array((pairs.data, (sides[pairs.row], pairs.col + len(new))), shape)
        ),
    )
    if len(places) > _LARGE_VOCABULARY and is_new.any():
        # Such a vocabulary left out its rarest words, so a row that was counted may have gained some.
        earlier = duplicates.row_prints(encoder, batch.x, batch.threads, places)[batch.rows]
        fresh = batch.rows[~duplicates.were_seen(old.seen, earlier)]
        rows, batch = rows - len(batch.rows) + len(fresh), replace(batch, rows=fresh)
    return _added(widened, batch, rows)


def _blank(batch: Batch) -> FeatureCounts:
    """The features that these rows suggest, with nothing counted yet."""
    encoder, x, labels = batch.encoder, batch.x, batch.targets.labels
    few = batch.rows[:: len(batch.rows) // 4000 + 1]
    most = int(np.clip(2 * len(batch.rows), 10_000, _MOST_TERMS))
    averaged, means = np.empty(0, np.intp), np.empty(0)
    if not encoder.matrix:
        inputs = named_inputs(encoder, most)
        plain = [column.role != "text" for column in encoder.used]
        if any(plain):
            means = x[few].sum(axis=0, dtype=np.float64)[: encoder.starts[-1]] / len(few)
            means *= np.repeat(plain, np.diff(encoder.starts))
            averaged, means = np.flatnonzero(means), means[means != 0]
    elif sparse.issparse(x):
        inputs = commonest(np.bincount(x.indices, minlength=x.shape[1]), _MOST_TERMS)
    else:
        inputs = averaged = np.arange(x.shape[1])
        means = x[few].mean(axis=0, dtype=np.float64)
    ranges = [cut_ranges(m.values(batch.numbers[m.column][few])) for m in measures(encoder)]
    features, sides = len(inputs) + sum(len(part) + 1 for part in ranges), len(labels.classes)
    medians = np.empty(0)
    if labels.task == "regression":
        y = batch.targets.y[few].toarray()
        medians = np.median(y, axis=0)
        medians = np.where((y > medians).any(axis=0), medians, np.nextafter(medians, -np.inf))
    return FeatureCounts(
        inputs=inputs,
        sizes=np.zeros(len(inputs), np.float32),
        ranges=np.vstack([np.empty((0, POINTS + 2)), *ranges]),
        range_counts=np.array([len(part) for part in ranges], np.int64),
        averaged=averaged,
        means=means,
        medians=medians,
        totals=np.zeros(features, np.int64),
        side_totals=np.zeros(sides, np.int64),
        together=StoredCsr.of(sparse.csr_array((sides, features))),
        rows=np.zeros(2, np.int64),
        seen=np.zeros(duplicates.SEEN_BYTES, np.uint8),
    )


def _added(so_far: FeatureCounts, batch: Batch, out_of: int) -> FeatureCounts:
    """With the rows of `batch` that are no copy of each other, or of one counted before."""
    encoder, x, labels, rows = batch.encoder, batch.x, batch.targets.labels, batch.rows
    if encoder.matrix:
        x = (x.toarray() if sparse.issparse(x) else x) if so_far.is_dense(encoder) else sparse.csr_array(x)
    prints = duplicates.row_prints(encoder, x, batch.threads)[rows]
    fresh = np.flatnonzero(~duplicates.were_seen(so_far.seen, prints))
    if not duplicates.repeats_by_nature(encoder, len(fresh)):
        fresh = fresh[duplicates.one_of_each(prints[fresh])]
    rows = rows[fresh]

    y = batch.targets.y[rows]
    sides = sparse.csc_array(y.toarray() > so_far.medians if len(so_far.medians) else membership(labels, y))
    counter = _Counter(so_far, batch, x)
    groups = np.split(rows[sides.indices].astype(np.int64), sides.indptr[1:-1])
    one_each = labels.task in ("binary", "multiclass")
    threads = batch.threads if x.size > 500_000 * len(groups) else 1
    found = in_parallel(counter.count, groups if one_each else [*groups, rows.astype(np.int64)], threads)
    starts = np.cumsum([0, *(len(features) for features, _, _ in found)])
    features, counts, sums = (np.concatenate(parts) for parts in zip(*found, strict=True))
    whole = slice(0 if one_each else starts[-2], None)
    totals = so_far.totals + np.bincount(features[whole], counts[whole], len(so_far.totals)).astype(np.int64)
    named, end = len(so_far.inputs), starts[len(groups)]
    sums = (
        so_far.sizes * so_far.totals[:named] + np.bincount(features[whole], sums[whole], len(totals))[:named]
    )
    together = sparse.csr_array(
        (counts[:end], features[:end], starts[: len(groups) + 1]), so_far.together.shape
    )
    return replace(
        so_far,
        sizes=np.divide(sums, totals[:named], out=so_far.sizes.copy(), where=totals[:named] > 0),
        totals=totals,
        side_totals=so_far.side_totals + np.diff(sides.indptr),
        together=StoredCsr.of(so_far.together.matrix + together),
        rows=so_far.rows + np.array([len(rows), max(out_of - len(batch.rows), 0)]),
        seen=duplicates.with_seen(so_far.seen, prints),
    )


class _Counter:
    def __init__(self, so_far: FeatureCounts, batch: Batch, x: Any) -> None:
        self.features, start, self.places = len(so_far.totals), len(so_far.inputs), []
        for measure, ranges in zip(measures(batch.encoder), so_far.each_ranges(), strict=True):
            self.places.append(start + place_in_ranges(measure.values(batch.numbers[measure.column]), ranges))
            start += len(ranges) + 1
        if sparse.issparse(x):
            # Inputs that are no feature are spread over spare slots, so that the kernel need not branch.
            self.slots = self.features + (np.arange(x.shape[1], dtype=np.int32) & 63)
            self.slots[so_far.inputs] = np.arange(len(so_far.inputs))
            indices, values = (
                np.ascontiguousarray(x.indices, np.int32),
                np.ascontiguousarray(x.data, np.float32),
            )
            self.x: Any = x.indptr.astype(np.int64), indices, values
        else:
            self.x = np.maximum(x - so_far.means.astype(x.dtype), 0)

    def count(self, rows: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The features in `rows`, how many of the rows have each, and the sum of its values."""
        if isinstance(self.x, tuple):
            indptr, indices, values = self.x
            pairs = np.zeros(2 * (self.features + 64), np.float32)
            _count_inputs(indptr, indices, values, rows, self.slots, pairs)
            counts, sums = pairs[::2].astype(np.int64), pairs[1::2]
        else:
            excess = self.x[rows]
            counts, sums = (excess > 0).sum(axis=0), excess.sum(axis=0)
        if self.places:
            counts += np.bincount(np.concatenate([p[rows] for p in self.places]), minlength=len(counts))
        features = np.flatnonzero(counts[: self.features] > 0)
        return features, counts[features], sums[features]


@kernel
def _count_inputs(
    indptr: ReadInt64s, indices: ReadInt32s, values: ReadFloat32s, rows: ReadInt64s, slots: ReadInt32s,
    pairs: Float32s,
) -> None:  # fmt: skip
    """Each slot's count lies beside its sum, in one cache line."""
    for row in rows:
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            place, value = np.uint64(2 * slots[np.uint64(indices[entry])]), values[entry]
            count, total = pairs[place], pairs[place + np.uint64(1)]
            pairs[place], pairs[place + np.uint64(1)] = count + np.float32(value != 0), total + value
