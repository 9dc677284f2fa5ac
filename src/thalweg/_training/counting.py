"""Making the tally from a fit's rows, and adding those of `partial_fit` to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from thalweg._compiled.jit import Float32s, ReadFloat32s, ReadInt32s, ReadInt64s, kernel
from thalweg._compiled.threads import in_parallel
from thalweg._encoding.columns import match_columns
from thalweg._encoding.dates import read_dates
from thalweg._encoding.encoder import Encoder
from thalweg._encoding.numbers import read_numbers
from thalweg._encoding.tabular import NumberDraft
from thalweg._model.model import Model
from thalweg._training import copies
from thalweg._training.features import (
    POINTS,
    commonest,
    cut_ranges,
    measures,
    named_inputs,
    place_in_ranges,
)
from thalweg._training.material import Material, Study
from thalweg._training.tally import Tally
from thalweg._training.targets import Targets, membership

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


def count(study: Study, material: Material, epochs: int, rows: int | None) -> dict[str, NDArray[Any]]:
    """The records of a fit. If it streamed over more `rows`, those of `material` are a sample."""
    drafts, given = enumerate(study.draft.drafts), np.flatnonzero(material.rows)
    numbers = {column: draft.values for column, draft in drafts if isinstance(draft, NumberDraft)}
    x, threads = material.examples.x, study.options.threads
    batch = Batch(material.encoder, x, numbers, study.targets, given, threads).sample(epochs)
    return _added(_blank(batch), batch, rows or len(given)).records()


def count_more(
    model: Model, encoder: Encoder, places: NDArray[np.intp], X: Any, x: Any, targets: Targets, threads: int
) -> dict[str, NDArray[Any]]:
    """The records after `partial_fit` on X, or x once encoded. `encoder` has `model`'s inputs at `places`."""
    labels, numbers = targets.labels, {}
    for column in {measure.column for measure in measures(encoder)}:
        read = read_dates if encoder.used[column].role == "date" else read_numbers
        numbers[column] = read(_cells(X, encoder, column), encoder.used[column])
    given = np.flatnonzero(targets.counted())
    rows, batch = len(given), Batch(encoder, x, numbers, targets, given, threads).sample(1)
    if "tally/rows" not in model.records:
        return _added(_blank(batch), batch, rows).records()

    old, is_new = Tally.of(model), np.ones(encoder.n_inputs, bool)
    is_new[places] = False
    new = named_inputs(encoder, max(2 * _MOST_TERMS - len(old.inputs), 0), is_new)
    sides = np.arange(len(old.side_totals))
    if labels.classes != model.labels.classes:
        sides = np.array([labels.place(label) for label in model.labels.classes])
    pairs, side_totals = old.together.tocoo(), np.zeros(len(labels.classes), np.int64)
    side_totals[sides] = old.side_totals
    shape = len(side_totals), len(new) + len(old.totals)
    widened = replace(
        old,
        inputs=np.concatenate([new, places[old.inputs]]),
        sizes=np.pad(old.sizes, (len(new), 0)),
        averaged=places[old.averaged],
        totals=np.pad(old.totals, (len(new), 0)),
        side_totals=side_totals,
        together=sparse.csr_array((pairs.data, (sides[pairs.row], pairs.col + len(new))), shape),
    )
    if len(places) > _LARGE_VOCABULARY and is_new.any():
        # Such a vocabulary left out its rarest words, so a row that was counted may have gained some.
        earlier = copies.row_prints(encoder, batch.x, batch.threads, places)[batch.rows]
        fresh = batch.rows[~copies.were_seen(old.seen, earlier)]
        rows, batch = rows - len(batch.rows) + len(fresh), replace(batch, rows=fresh)
    return model.records | _added(widened, batch, rows).records()


def _cells(X: Any, encoder: Encoder, column: int) -> Any:
    if isinstance(X, pa.Table):
        return match_columns(X, encoder.columns)[column]
    values = X[:, [encoder.columns.index(encoder.used[column])]]
    return pa.array((values.toarray() if sparse.issparse(values) else values)[:, 0].astype(np.float64))


def _blank(batch: Batch) -> Tally:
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
    return Tally(
        *(inputs, np.zeros(len(inputs), np.float32), np.vstack([np.empty((0, POINTS + 2)), *ranges])),
        *(np.array([len(part) for part in ranges], np.int64), averaged, means, medians),
        *(np.zeros(features, np.int64), np.zeros(sides, np.int64)),
        sparse.csr_array((sides, features), dtype=np.int64),
        *(np.zeros(2, np.int64), np.zeros(copies.SEEN_BYTES, np.uint8)),
    )


def _added(tally: Tally, batch: Batch, out_of: int) -> Tally:
    """With the rows of `batch` that are no copy of each other, or of one counted before."""
    encoder, x, labels, rows = batch.encoder, batch.x, batch.targets.labels, batch.rows
    if encoder.matrix:
        x = (x.toarray() if sparse.issparse(x) else x) if tally.is_dense(encoder) else sparse.csr_array(x)
    prints = copies.row_prints(encoder, x, batch.threads)[rows]
    fresh = np.flatnonzero(~copies.were_seen(tally.seen, prints))
    if not copies.repeats_by_nature(encoder, len(fresh)):
        fresh = fresh[copies.one_of_each(prints[fresh])]
    rows = rows[fresh]

    y = batch.targets.y[rows]
    sides = sparse.csc_array(y.toarray() > tally.medians if len(tally.medians) else membership(labels, y))
    counter = _Counter(tally, batch, x)
    groups = np.split(rows[sides.indices].astype(np.int64), sides.indptr[1:-1])
    one_each = labels.task in ("binary", "multiclass")
    threads = batch.threads if x.size > 500_000 * len(groups) else 1
    found = in_parallel(counter.count, groups if one_each else [*groups, rows.astype(np.int64)], threads)
    starts = np.cumsum([0, *(len(features) for features, _, _ in found)])
    features, counts, sums = (np.concatenate(parts) for parts in zip(*found, strict=True))
    whole = slice(0 if one_each else starts[-2], None)
    totals = tally.totals + np.bincount(features[whole], counts[whole], len(tally.totals)).astype(np.int64)
    named, end = len(tally.inputs), starts[len(groups)]
    sums = tally.sizes * tally.totals[:named] + np.bincount(features[whole], sums[whole], len(totals))[:named]
    together = sparse.csr_array(
        (counts[:end], features[:end], starts[: len(groups) + 1]), tally.together.shape
    )
    return replace(
        tally,
        sizes=(sums / np.maximum(totals[:named], 1)).astype(np.float32),
        totals=totals,
        side_totals=tally.side_totals + np.diff(sides.indptr),
        together=tally.together + together,
        rows=tally.rows + np.array([len(rows), max(out_of - len(batch.rows), 0)]),
        seen=copies.with_seen(tally.seen, prints),
    )


class _Counter:
    def __init__(self, tally: Tally, batch: Batch, x: Any) -> None:
        self.features, start, self.places = len(tally.totals), len(tally.inputs), []
        for measure, ranges in zip(measures(batch.encoder), tally.each_ranges(), strict=True):
            self.places.append(start + place_in_ranges(measure.values(batch.numbers[measure.column]), ranges))
            start += len(ranges) + 1
        if sparse.issparse(x):
            # Inputs that are no feature are spread over spare slots, so that the kernel need not branch.
            self.slots = self.features + (np.arange(x.shape[1], dtype=np.int32) & 63)
            self.slots[tally.inputs] = np.arange(len(tally.inputs))
            indices, values = (
                np.ascontiguousarray(x.indices, np.int32),
                np.ascontiguousarray(x.data, np.float32),
            )
            self.x: Any = x.indptr.astype(np.int64), indices, values
        else:
            self.x = np.maximum(x - tally.means.astype(x.dtype), 0)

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
