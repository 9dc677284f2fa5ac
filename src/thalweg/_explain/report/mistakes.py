"""The worst mistakes, each with its place in the user's data and the reasons for it."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thalweg._explain.baseline import Baseline, column_name
from thalweg._explain.contributions import Reasons, reasons
from thalweg._explain.naming import figure
from thalweg._explain.words import Word
from thalweg._messages import Row
from thalweg._metrics.suspects import find_suspects
from thalweg._model.model import LabelledData
from thalweg._model.trust.prediction import Prediction
from thalweg._model.trust.profile import take
from thalweg._schema.cells import as_strings

_MISTAKES = 6
_QUOTED = 420  # characters of a long text, and
_COLUMNS = 8  # columns, that show until the whole row is asked for

Pieces = list[tuple[str, float]]  # each with its pull, from −1 to 1


class Cells(NamedTuple):
    texts: list[tuple[str, Pieces]]  # each after its column's name
    columns: Pieces


class Mistake(NamedTuple):
    place: str
    truth: str
    predicted: str
    size: str  # the prediction's probability, or how far off it was
    brief: Cells
    whole: Cells | None  # if the brief leaves something out


def worst_mistakes(labelled: LabelledData, prediction: Prediction) -> list[Mistake]:
    """Of two classes, a positive pull is towards the second. Otherwise it is towards the prediction."""
    model, labels, rows = labelled.model, labelled.model.labels, np.arange(len(prediction.outputs))
    if regression := labels.task == "regression":
        values = labels.values(labelled.y)
        errors = abs(prediction.outputs - values) / np.maximum(values.std(axis=0), 1e-300)
        places, wrongness = errors.argmax(axis=1), errors.max(axis=1)
    else:
        (truth, unknown), places = labels.locate(labelled.y), prediction.answers
        places = prediction.probabilities.argmax(axis=1) if labels.task == "multilabel" else places
        names, wrongness = [*labels.classes, *unknown], prediction.probabilities[rows, places]
        wrongness = wrongness * (truth[rows, places] == 0)
    # Rows that are equally wrong are most likely copies, so one stands for them.
    sizes, distinct = np.unique(wrongness, return_index=True)
    baseline, identifiers, mistakes = Baseline(model, model.checked_counts()), _identifiers(prediction), []
    for row in distinct[sizes > 0][::-1][:_MISTAKES].tolist():
        place = int(places[row])
        label = baseline.label(1 if labels.task == "binary" else place)
        if regression:
            guess, actual = prediction.outputs[row, place], values[row, place]
            output = f"output {label}: " * (labels.outputs > 1)
            truly, predicted = (output + _precisely(value, guess - actual) for value in (actual, guess))
            size = f"{figure(abs(guess - actual))} too {'high' if guess > actual else 'low'}"
        else:
            truly = ", ".join(str(names[k]) for k in truth[[row]].indices) or "no label"
            predicted, size = str(names[place]), f"{wrongness[row]:.1%} sure"
        (why,) = reasons(baseline, take(prediction.X, np.array([row])), label)
        brief, whole = _cells(baseline, why, _QUOTED, _COLUMNS), _cells(baseline, why, math.inf, None)
        where = [_row_name(labelled, row), *(f"{name} {cells[row].as_py()}" for name, cells in identifiers)]
        mistakes.append(
            Mistake(" · ".join(where), truly, predicted, size, brief, None if whole == brief else whole)
        )
    return mistakes


def doubtful_rows(labelled: LabelledData, prediction: Prediction) -> list[str]:
    """Those whose labels look wrong, likeliest first. A label that the model lacks cannot be weighed."""
    labels, outputs = labelled.model.labels, prediction.outputs
    if labels.task == "regression":
        y = labels.encode(labelled.y)
    else:
        found, known = labels.locate(labelled.y)[0], len(labels.classes)
        y = found[:, known - labels.outputs : known]
        outputs = np.where(found[:, known:].sum(axis=1)[:, None] > 0, np.nan, outputs)
    return [_row_name(labelled, suspect["row"]) for suspect in find_suspects(labels, outputs, y)]


def _row_name(labelled: LabelledData, row: int) -> str:
    return (labelled.locate or Row)(row + 1).text(command=True)


def _identifiers(prediction: Prediction) -> list[tuple[str, pa.Array]]:
    """Ignored columns that tell rows apart. Those that the user left out may be private, and stay out."""
    X, columns = prediction.X, prediction.model.encoder.columns
    present = X.column_names if isinstance(X, pa.Table) else []
    names = [column.name for column in columns if column.role == "ignore" and column.note]
    cells = [(name, as_strings(X[name])) for name in names if present.count(name) == 1]
    return [(name, own) for name, own in cells if 2 * pc.count_distinct(own).as_py() > len(own)][:2]


def _precisely(value: float, error: float) -> str:
    """With enough digits to show the first two of the error."""
    if not (1e-9 < abs(error) < math.inf and abs(value) < 1e15):
        return f"{value:.15g}"
    places = max(1 - math.floor(math.log10(abs(error))), 0)
    return f"{round(value, places) + 0.0:,.{places}f}".replace("-", "−")


def _cells(baseline: Baseline, row: Reasons, characters: float, most_columns: int | None) -> Cells:
    pulls = [word.contribution for _, words in row.texts.values() for word in words]
    largest = max(map(abs, [*pulls, *(pull for _, pull in row.columns)]), default=0) or 1.0
    named = len(baseline.model.encoder.used) > 1
    texts = [
        (column_name(baseline.model, column) if named else "", _pieces(text, words, largest, characters))
        for column, (text, words) in row.texts.items()
        if text
    ]
    columns = [(name, pull / largest) for name, pull in sorted(row.columns, key=lambda part: -abs(part[1]))]
    return Cells(texts, columns[:most_columns])


def _pieces(text: str, words: list[Word], largest: float, characters: float) -> Pieces:
    """The text, or the stretch of it that mattered most, cut into words and what lies between them."""
    length = int(min(characters, len(text)))
    if not words:
        return [(text[:length], 0.0)]
    starts, stops, pulls = (np.array(part) for part in zip(*words, strict=True))
    ends = np.maximum(np.searchsorted(stops, starts + length, "right"), np.arange(len(words)) + 1)
    running = np.append(0, np.cumsum(pulls**2))
    first = int(np.argmax(running[ends] - running[:-1]))
    pieces, at = [("… " * (first > 0), 0.0)], starts[first]
    for start, stop, pull in words[first : ends[first]]:
        pieces += [(text[at:start], 0.0), (text[start:stop][:length], pull / largest)]
        at = stop
    return [*pieces, (" …" * bool(ends[first] < len(words)), 0.0)]
