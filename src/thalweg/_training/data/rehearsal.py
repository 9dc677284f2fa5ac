"""Rehearsal: made-up rows that keep a continued table's model from forgetting what its new rows lack.

New rows may all come from a few shops, or from one season, and a descent on them alone spoils the rest. So
some of them are copied, with those cells replaced by the kinds of value that the earlier rows had, and the
earlier model gives the copies their targets.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines.interface import Examples
from thalweg._features.categorical import CategoryEncoder
from thalweg._features.dates import DateEncoder
from thalweg._features.rows import Rows
from thalweg._model.counts.features import POINTS, measures, place_in_ranges
from thalweg._model.model import Model
from thalweg._model.trust.prediction import class_probabilities
from thalweg._targets.encoded import membership
from thalweg._training.data.dataset import Dataset

_SCARCE = 4  # a value is lacking if its share of the new rows is so many times below its earlier share
_LEAST_LACKING = 0.1  # of a column's earlier values, for any rows to be made
_MOST_OUTPUTS = 200
_DAY = 86_400


@dataclass(frozen=True)
class _Column:
    """A column's kinds of value: its categories, or ranges of its numbers or dates."""

    start: int  # among the inputs
    width: int
    earlier: NDArray[np.float64]  # each kind's share of the earlier rows
    kinds: NDArray[np.intp]  # each new row's, or the number of kinds for one that the earlier rows lack
    encode: Callable[[NDArray[np.intp]], Rows]  # a value of each of some kinds

    @property
    def lacking(self) -> NDArray[np.float64]:
        found = np.bincount(self.kinds, minlength=len(self.earlier) + 1)[:-1] / len(self.kinds)
        return np.maximum(self.earlier - _SCARCE * found, 0)


def rehearsal_rows(dataset: Dataset, weight: NDArray[np.float64] | None, seed: int) -> Examples | None:
    """At most as many rows as the training ones. There are none unless those lack something.

    Each has the `weight` of the row that it was copied from.
    """
    start, encoder, labels = dataset.start, dataset.encoder, dataset.labels
    if not start or start.incremental or not start.model.counts or start.model.recipe.textbook:
        return None
    if dataset.traits.kind != "table" or encoder.matrix or labels.outputs > _MOST_OUTPUTS:
        return None
    model, rows, random = start.model, np.flatnonzero(dataset.rows), np.random.default_rng([seed, 11])
    classes = [] if dataset.regression else [labels.place(label) for label in model.labels.classes]
    if len(classes) < len(labels.classes) and classes:  # the earlier model would mislabel a new class's rows
        new = np.setdiff1d(np.arange(len(labels.classes)), classes)
        rows = rows[np.diff(membership(labels, dataset.targets.y)[rows][:, new].indptr) == 0]
    columns = _columns(dataset, model, rows, random) if len(rows) else []
    if (most := max((own.lacking.sum() for own in columns), default=0)) < _LEAST_LACKING:
        return None

    count = int(len(rows) * min(most * start.rows / dataset.traits.rows, 1)) + 1
    picks = random.permutation(len(rows))[:count]
    x = _with_earlier_values(dataset.examples.x[rows[picks]], picks, columns, most, random)
    outputs = model.recipe.objective.output(model.logits(x[:, model.encoder.places_in(encoder)]))
    if classes and labels.task != "binary":
        known, outputs = (
            class_probabilities(outputs, model.labels.task),
            np.zeros((len(picks), labels.outputs)),
        )
        outputs[:, classes] = known
    y = sparse.csr_array(outputs)
    weight = None if weight is None else weight[rows[picks]]
    return Examples(x, dataset.scale.applied(y) if dataset.scale else y, weight)


def _with_earlier_values(
    x: sparse.csr_array,
    picks: NDArray[np.intp],
    columns: list[_Column],
    most: float,
    random: np.random.Generator,
) -> sparse.csr_array:
    """The more a column lacks, the more of its cells are replaced. So is any new category."""
    entries = x.tocoo()
    kept, added = np.ones(entries.nnz, bool), []
    for own in columns:
        lacking = own.lacking
        replaced = (random.random(len(picks)) < lacking.sum() / most) | (own.kinds[picks] == len(lacking))
        if replaced.any():
            shares = lacking + 1e-3 * own.earlier
            kinds = random.choice(len(shares), replaced.sum(), p=shares / shares.sum())
            cells = own.encode(kinds).matrix(own.width).tocoo()
            added.append((cells.data, np.flatnonzero(replaced)[cells.row], own.start + cells.col))
            kept &= ~(
                replaced[entries.row] & (entries.col >= own.start) & (entries.col < own.start + own.width)
            )
    values, row, column = map(
        np.concatenate, zip((entries.data[kept], entries.row[kept], entries.col[kept]), *added, strict=True)
    )
    return sparse.csr_array((values, (row.astype(np.int32), column.astype(np.int32))), x.shape)


def _columns(
    dataset: Dataset, model: Model, rows: NDArray[np.intp], random: np.random.Generator
) -> list[_Column]:
    """The columns of `rows` beside the model's counts of its own."""
    encoder, counts, numbers = dataset.encoder, model.checked_counts(), dataset.fitter.numbers()
    totals = np.zeros(model.encoder.n_inputs)
    totals[counts.inputs] = counts.totals[: len(counts.inputs)]
    found: list[tuple[int, Any, Any, Any]] = []
    for place, (old, own) in enumerate(zip(model.encoder.encoders, encoder.encoders, strict=True)):
        if isinstance(old, CategoryEncoder) and isinstance(own, CategoryEncoder):
            cells, known = (
                dataset.examples.x[rows][:, encoder.starts[place] : encoder.starts[place + 1]],
                len(old.keys),
            )
            kinds = np.full(len(rows), known)
            kinds[np.diff(cells.indptr) > 0] = np.minimum(cells.indices, known)
            found.append((place, totals[model.encoder.starts[place] :][:known], kinds, own.rows))

    first = len(counts.inputs)
    for measure, ranges in zip(measures(model.encoder), counts.each_ranges(), strict=True):
        if measure.part in ("", "time"):
            kinds = place_in_ranges(numbers[measure.column][rows], ranges)
            encode = _from_ranges(encoder.encoders[measure.column], ranges, random)
            found.append((measure.column, counts.totals[first : first + len(ranges) + 1], kinds, encode))
        first += len(ranges) + 1
    return [
        _Column(encoder.starts[place], encoder.widths[place], earlier / earlier.sum(), kinds, encode)
        for place, earlier, kinds, encode in found
        if earlier.any()
    ]


def _from_ranges(own: Any, ranges: NDArray[np.float64], random: np.random.Generator) -> Callable[[Any], Rows]:
    """Encodes one of a range's typical numbers, or any of its dates. The kind after the ranges is a gap."""
    ranges = np.vstack([ranges, np.full(ranges.shape[1], np.nan)])

    def encode(kinds: NDArray[np.intp]) -> Rows:
        if not isinstance(own, DateEncoder):
            return own.rows(ranges[kinds, random.integers(POINTS, size=len(kinds))])
        first, last = ranges[kinds, -2:].T
        later = (last - first) * random.random(len(kinds))
        return own.rows(first + (later if "hour" in own.parts else np.round(later / _DAY) * _DAY))

    return encode
