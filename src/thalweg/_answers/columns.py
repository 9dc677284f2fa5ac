"""A model's answers for some rows, as named columns."""

from itertools import islice
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._answers.options import AnswerOptions
from thalweg._model.model import Model
from thalweg._model.trust.prediction import Prediction
from thalweg._model.trust.profile import take
from thalweg._model.trust.rule import choose, confidence_in
from thalweg._schema.cells import few_cells, from_numpy, is_string

Columns = dict[str, pa.Array]
Floats = NDArray[np.float64]


class Monitor(Protocol):
    def add(self, prediction: Prediction) -> None: ...


class Answerer:
    """`rounded` figures are for a screen.

    `abstained` counts the rows that the model's rule has left empty so far, and `unsure` those that the
    options have. A threshold is a rule of the caller's own, so it takes the place of the model's.
    """

    def __init__(self, model: Model, options: AnswerOptions, threads: int, rounded: bool = False) -> None:
        options.check(model.labels)
        self.model, self.options, self.threads, self.rounded = model, options, threads, rounded
        self.rule = model.rule if options.threshold is None else None
        self.abstained = self.unsure = 0
        self._label = None if options.label is None else model.labels.place(options.label)
        classes = model.labels.classes
        alike = len(set(map(type, classes))) == 1 and all(
            type(c) is not int or abs(c) < 2**63 for c in classes
        )
        cells = few_cells(classes if alike else list(map(str, classes)))
        self._classes = (
            pa.array(classes) if cells is None else cells.cast(pa.string()) if is_string(cells) else cells
        )

    def columns(self, X: Any, monitor: Monitor | None = None) -> Columns:
        """The monitor sees the rows only if they could be answered."""
        columns = self._columns(prediction := Prediction(self.model, X, self.threads))
        if monitor:
            monitor.add(prediction)
        return columns

    def _columns(self, prediction: Prediction) -> Columns:
        task, options = self.model.labels.task, self.options
        if task == "regression":
            return self._numbers(prediction) | self._reasons(
                prediction.X, np.full(len(prediction.outputs), -1)
            )
        probabilities = prediction.probabilities
        chosen = choose(task, prediction.outputs, self.rule, options.threshold, self._label)
        if task == "multilabel":
            chosen, columns = probabilities.argmax(axis=1), self._several(probabilities, chosen)
        else:
            columns = self._one(prediction, chosen)
        if self._label is not None:
            columns["probability"] = self._shown(probabilities[:, self._label])
            chosen = np.full_like(chosen, self._label)
        if options.interval:
            columns["prediction_set"] = self._lists(probabilities, prediction.sets(options.interval))[0]
        columns |= self._top(probabilities) | self._reasons(prediction.X, chosen)
        for place, label in enumerate(self.model.labels.classes if options.probabilities else ()):
            columns[f"probability_{label}"] = self._shown(probabilities[:, place])
        return columns

    def _numbers(self, prediction: Prediction) -> Columns:
        columns = _numbered("prediction", prediction.outputs)
        if self.options.interval:
            bounds = prediction.interval(self.options.interval).reshape(*prediction.outputs.shape, 2)
            columns |= _numbered("lower", bounds[..., 0]) | _numbered("upper", bounds[..., 1])
        return columns

    def _one(self, prediction: Prediction, chosen: NDArray[np.intp]) -> Columns:
        confidence = confidence_in(chosen, prediction.probabilities)
        abstains = prediction.abstains() if self.rule else np.zeros(len(chosen), bool)
        unsure = self._too_unsure(confidence) & ~abstains
        self.abstained += int(abstains.sum())
        self.unsure += int(unsure.sum())
        labels = self._classes.take(from_numpy(chosen, abstains | unsure))
        return {"prediction": labels, "probability": self._shown(confidence)}

    def _several(self, probabilities: Floats, chosen: NDArray[np.bool_]) -> Columns:
        chosen = chosen & ~self._too_unsure(probabilities.max(axis=1))[:, None]
        self.unsure += int((~chosen.any(axis=1)).sum())
        return dict(zip(("prediction", "probability"), self._lists(probabilities, chosen), strict=True))

    def _lists(self, probabilities: Floats, chosen: NDArray[np.bool_]) -> list[pa.Array]:
        """Each row's chosen labels, likeliest first, and their probabilities in the same order."""
        rows, places = np.nonzero(chosen)
        places = places[np.lexsort((-probabilities[rows, places], rows))]
        starts = pa.array(np.concatenate([[0], np.cumsum(chosen.sum(axis=1))]), pa.int32())
        items = self._classes.take(places), self._shown(probabilities[rows, places])
        return [pa.ListArray.from_arrays(starts, values) for values in items]

    def _top(self, probabilities: Floats) -> Columns:
        if not self.options.top:
            return {}
        ranked, columns = np.argsort(-probabilities, axis=1, kind="stable")[:, : self.options.top], {}
        for rank, places in enumerate(ranked.T, 1):
            columns[f"top_{rank}"] = self._classes.take(places)
            columns[f"top_{rank}_probability"] = self._shown(probabilities[np.arange(len(places)), places])
        return columns

    def _reasons(self, X: Any, towards: NDArray[np.intp]) -> Columns:
        """Each row's largest contributions to the class at its place in `towards`, or with −1 to a number."""
        if not self.options.reasons:
            return {}
        from thalweg._explain.contributions import explained

        labels, about = self.model.labels, towards.copy()
        names = np.full((self.options.reasons, len(towards)), None)
        sizes = np.full(names.shape, np.nan)
        for place in np.unique(towards).tolist():
            rows = np.flatnonzero(towards == place)
            records = explained(self.model, take(X, rows), None if place < 0 else labels.classes[place])
            for row, record in zip(rows, records, strict=True):
                about[row] = labels.place(record["label"]) if place < 0 < labels.outputs - 1 else place
                parts = (
                    own
                    for own in record["contributions"]
                    if own["contribution"] > 0 or not self.options.supporting
                )
                for rank, part in enumerate(islice(parts, len(names))):
                    names[rank, row], sizes[rank, row] = part["feature"], part["contribution"]
        columns = {}
        if labels.task != "regression":
            columns["reasons_for"] = self._classes.take(about)
        elif labels.outputs > 1:
            columns["reasons_for"] = pa.array([f"prediction_{place + 1}" for place in about], pa.string())
        for rank, (name, size) in enumerate(zip(names, sizes, strict=True), 1):
            columns[f"reason_{rank}"] = pa.array(name, pa.string())
            columns[f"reason_{rank}_contribution"] = self._shown(size)
        return columns

    def _shown(self, values: Floats) -> pa.Array:
        return from_numpy(values.round(3) if self.rounded else values, np.isnan(values))

    def _too_unsure(self, confidence: Floats) -> NDArray[np.bool_]:
        return confidence < (self.options.min_confidence or 0)


def _numbered(name: str, values: Floats) -> Columns:
    """A column for each of a regression's outputs."""
    if values.shape[1] == 1:
        return {name: from_numpy(values[:, 0])}
    return {f"{name}_{number}": pa.array(column) for number, column in enumerate(values.T, 1)}


def beside(kept: dict[str, Any], answers: Columns) -> pa.Table:
    """Columns copied from the input, and then the answers."""
    return pa.table({f"input_{name}" if name in answers else name: kept[name] for name in kept} | answers)
