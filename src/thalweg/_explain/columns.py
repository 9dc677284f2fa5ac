"""How much a model needs each column, and what the column does to its predictions.

Importance is by permutation, and a curve is the partial dependence. The first layer's Z is a sum over the
columns, so giving a row another row's cell is one subtraction and one addition, and nothing is encoded twice.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from thalweg._errors import InputError
from thalweg._explain.baseline import Baseline, Floats, column_name
from thalweg._explain.contributions import EMBEDDING_PART
from thalweg._explain.curves import Point, date_curves, number_points, points_of
from thalweg._explain.listing import ColumnRecords
from thalweg._features.dates import DateEncoder
from thalweg._features.encoder import read_input
from thalweg._metrics.evaluation import place_of
from thalweg._metrics.intervals import Estimate, main_score
from thalweg._metrics.loss import constant_loss, loss_terms
from thalweg._model.model import Model
from thalweg._model.trust.prediction import class_probabilities
from thalweg._model.trust.profile import take
from thalweg._targets.encoded import check_rows

MOST_ROWS = 4000
_MOST_SHUFFLES = 20  # of few rows, until about `MOST_ROWS` have been scored
_CURVE_ROWS = 200
_MOST_INPUTS = 300  # of a matrix


class _Column(NamedTuple):
    name: str
    inputs: Any  # its places among the network's
    points: list[Point]
    parts: dict[str, list[Point]]


def explain_columns(
    model: Model, X: Any, y: Any, label: Any = None, advance: Callable[[int, int], None] = lambda *_: None
) -> ColumnRecords:
    """A record for each column, most needed first. `advance` hears how many are done, and of how many."""
    X, labels = read_input(X), model.labels
    truth = labels.encode(y) if labels.task == "regression" else labels.locate(y)[0]
    check_rows(X.shape[0], truth.shape[0])
    known = truth[:, len(labels.classes) :].sum(axis=1) == 0
    usable = np.flatnonzero(known | (labels.task == "multilabel"))
    if len(usable) < 2:
        raise InputError("Shuffling a column takes at least two rows with labels that the model knows.")
    rows = np.random.default_rng(0).permutation(usable)[:MOST_ROWS]
    X = take(X, rows)
    truth = truth[rows][:, len(labels.classes) - labels.outputs : len(labels.classes)].toarray()
    x = sparse.csc_array(model.encoder.transform(X))
    trial = _Trial(model, x, truth, None if label is None else place_of(labels, label))
    columns, records = list(_columns(model, X, x)), []
    for column in columns:
        records.append(trial.record(column))
        advance(len(records), len(columns))
    return ColumnRecords(sorted(records, key=lambda record: -record["importance"]))


def _columns(model: Model, X: Any, x: sparse.csc_array) -> Iterator[_Column]:
    encoder = model.encoder
    if encoder.matrix:
        # Those that move the first layer most, where there are too many to try.
        spreads = x.power(2).mean(axis=0) - x.mean(axis=0) ** 2
        weights = model.ensemble.folded.input_weights
        reach = spreads * np.einsum("ij,ij->i", weights, weights)
        if isinstance(X, pa.Table):
            X = encoder.numbers(X)
        for place in np.sort(np.argsort(-reach)[:_MOST_INPUTS]).tolist():
            values = X[:, [place]].toarray()[:, 0] if sparse.issparse(X) else X[:, place]
            yield _Column(column_name(model, place), [place], number_points(values), {})
        return
    cells = encoder.cells(X)
    texts = sum(column.role == "text" for column in encoder.used)
    embedded = np.arange(encoder.starts[-1], encoder.n_inputs)
    for place, (own, column) in enumerate(zip(encoder.encoders, encoder.used, strict=True)):
        inputs = np.arange(*encoder.starts[place : place + 2])
        if column.role == "text" and texts == 1:
            inputs = np.append(inputs, embedded)
        parts = date_curves(cells[place], column, own.parts) if isinstance(own, DateEncoder) else {}
        points = parts.pop("time") if parts else points_of(cells[place], column)
        yield _Column(column_name(model, place), inputs, points, parts)
    if texts > 1 and len(embedded):
        yield _Column(EMBEDDING_PART, embedded, [], {})


class _Trial:
    """Some labelled rows, in random order, and what the model makes of them when a column is changed."""

    def __init__(self, model: Model, x: sparse.csc_array, truth: Floats, place: int | None) -> None:
        self.model, self.x, self.truth, self.place = model, x, truth, place
        self.baseline = Baseline(model, model.checked_counts())
        self.objective, self.weight = model.recipe.objective, np.ones(len(truth))
        self.first = self.baseline.first_layer(x.tocsr())
        self.losses, self.score = self._scored(self.first)
        self.unit = constant_loss(self.objective, truth, self.weight)
        if not np.ptp(truth, axis=0).any():
            raise InputError(
                "These rows all have the same target, so no column can help. Give more varied rows."
            )

    def record(self, column: _Column) -> dict[str, Any]:
        own = self.x[:, column.inputs] @ self.baseline.weights[column.inputs].astype(float)
        rest, rows = self.first - own, len(own)
        # The rows are in random order, so a rotation is a shuffle in which no row keeps its own cell.
        turns = range(1, min(-(-MOST_ROWS // rows), _MOST_SHUFFLES, rows - 1) + 1)
        losses, scores = zip(
            *(self._scored(rest + np.roll(own, turn, axis=0)) for turn in turns), strict=True
        )
        rises = (np.mean(losses, axis=0) - self.losses) / self.unit
        importance = Estimate(float(rises.mean()), rises)
        means, place = self._means(column.points, rest, own), self.place
        if place is None:
            binary = self.model.labels.task == "binary"
            place = 1 if binary else int(np.ptp(means, axis=0).argmax()) if len(means) else 0
        curves = {
            part: [
                {"value": point.value, "prediction": float(mean[place])}
                for point, mean in zip(points, self._means(points, rest, own) if part else means, strict=True)
            ]
            for part, points in {"": column.points, **column.parts}.items()
        }
        return {
            "column": column.name,
            "importance": importance.value,
            "interval": importance.interval(self.weight),
            "score_drop": None if self.score is None else self.score - float(np.mean(scores)),
            "label": self.baseline.label(place) if column.points else None,
            "curve": curves.pop(""),
            "parts": curves,
        }

    def _outputs(self, first: Floats) -> Floats:
        return self.objective.output(self.model.ensemble.logits_from(first))

    def _scored(self, first: Floats) -> tuple[Floats, float | None]:
        outputs = self._outputs(first)
        score = main_score(self.model.labels, outputs, self.truth, self.weight, self.model.rule)
        return loss_terms(self.objective, outputs, self.truth).sum(axis=1), score.value

    def _means(self, points: list[Point], rest: Floats, own: Floats) -> Floats:
        """(points, classes): some rows' mean prediction, were their cells those of each point's rows."""
        rest = rest[:_CURVE_ROWS]
        means = [self._outputs(rest + own[np.resize(point.rows, len(rest))]).mean(axis=0) for point in points]
        return class_probabilities(np.reshape(means, (-1, self.truth.shape[1])), self.model.labels.task)
