"""What only labelled rows can show: scores, confusions, idle units and the worst mistakes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from thalweg._explain.baseline import Baseline, Floats, column_name
from thalweg._explain.contributions import Reasons, reasons
from thalweg._explain.naming import figure
from thalweg._explain.words import Word
from thalweg._features.encoder import read_input
from thalweg._maths.activations import ACTIVATIONS
from thalweg._metrics.evaluation import evaluate
from thalweg._model.counts import duplicates
from thalweg._model.model import LabelledData

_MISTAKES = 6
_SAMPLE = 2000
_MATRIX_CLASSES = 8
_QUOTED = 420  # characters of a long text
_FLAT = 0.02  # of an activation's steepest derivative


class Mistake(NamedTuple):
    truth: str
    predicted: str
    probability: float | None
    texts: list[tuple[str, list[tuple[str, float]]]]  # each column's name and pieces, with pulls from −1 to 1
    columns: list[tuple[str, float]]


@dataclass(frozen=True)
class Examination:
    held_out: bool
    trained_on: bool  # whether these look like the rows that the model learned from
    scores: dict[str, Any]
    matrix: list[tuple[Any, list[int]]] | None  # each true label's predictions, where the classes are few
    residuals: Floats | None  # a sample's (predicted, true)
    units: list[tuple[int, int]]  # each hidden layer's idle units, and all its units
    mistakes: list[Mistake]


def examine(labelled: LabelledData) -> Examination:
    model, X, labels = labelled.model, read_input(labelled.X), labelled.model.labels
    baseline = Baseline(model, model.checked_counts())
    x = model.encoder.transform(X)
    outputs = model.recipe.objective.output(model.logits(x))
    scores = evaluate(labels, [(outputs, labelled.y)])
    sample = np.arange(len(outputs))[:: len(outputs) // _SAMPLE + 1]
    matrix = residuals = None
    if labels.task == "regression":
        values = labels.values(labelled.y)
        residuals = np.array([outputs[sample, 0], values[sample, 0]])
        worst = _worst((abs(outputs - values) / np.maximum(values.std(axis=0), 1e-300)).max(axis=1))
        truths = [", ".join(map(figure, row)) for row in values[worst]]
        guesses = [", ".join(map(figure, row)) for row in outputs[worst]]
    else:
        truth, unknown = labels.locate(labelled.y)
        chances = np.hstack([1 - outputs, outputs]) if labels.task == "binary" else outputs
        top, names = chances.argmax(axis=1), [*labels.classes, *unknown]
        worst = _worst(chances.max(axis=1) * (truth[np.arange(len(top)), top] == 0))
        truths = [", ".join(str(names[k]) for k in truth[[row]].indices) or "no label" for row in worst]
        guesses = [str(names[k]) for k in top[worst]]
        if labels.task != "multilabel" and len(names) <= _MATRIX_CLASSES:
            pairs = np.bincount(
                truth.indices * len(labels.classes) + top, minlength=len(names) * chances.shape[1]
            )
            matrix = list(zip(names, pairs.reshape(len(names), -1).tolist(), strict=True))
    explained = (
        reasons(baseline, X.take(worst) if isinstance(X, pa.Table) else X[worst]) if len(worst) else []
    )
    mistakes = [_mistake(baseline, *row) for row in zip(truths, guesses, explained, strict=True)]
    trained_on = not labelled.held_out and _were_counted(baseline, x[sample])
    units = _idle_units(baseline, x[sample])
    return Examination(labelled.held_out, trained_on, scores, matrix, residuals, units, mistakes)


def _worst(wrongness: Floats) -> NDArray[np.intp]:
    """Rows that are equally wrong are most likely copies, so one stands for them."""
    sizes, rows = np.unique(wrongness, return_index=True)
    return rows[sizes > 0][::-1][:_MISTAKES]


def _were_counted(baseline: Baseline, x: Any) -> bool:
    encoder, counts = baseline.model.encoder, baseline.counts
    if duplicates.repeats_by_nature(encoder, int(counts.rows[0])):
        return False
    by_chance = np.unpackbits(counts.seen).mean()
    return bool(
        duplicates.were_seen(counts.seen, duplicates.row_prints(encoder, x)).mean() > (1 + by_chance) / 2
    )


def _idle_units(baseline: Baseline, x: Any) -> list[tuple[int, int]]:
    """A ReLU is dead if no row wakes it. Other units are saturated if they are flat on nearly every row."""
    model, derivative = baseline.model, ACTIVATIONS[baseline.model.activation].derivative
    sums = baseline.forward(baseline.first_sums(sparse.csr_array(x)) + model.biases[0])[:-1]
    most = 1.0 if model.activation == "relu" else 0.95
    flat = [(derivative(z) < _FLAT * derivative(np.zeros(1))).mean(axis=0) >= most for z in sums]
    return [(int(units.sum()), len(units)) for units in flat]


def _mistake(baseline: Baseline, truth: str, guess: str, row: Reasons) -> Mistake:
    pulls = [word.contribution for _, words in row.texts.values() for word in words]
    largest = max(map(abs, [*pulls, *(pull for _, pull in row.columns)]), default=0) or 1.0
    named = len(baseline.model.encoder.used) > 1
    texts = [
        (column_name(baseline.model, column) if named else "", _pieces(text, words, largest))
        for column, (text, words) in row.texts.items()
        if text
    ]
    columns = [(name, pull / largest) for name, pull in sorted(row.columns, key=lambda part: -abs(part[1]))]
    return Mistake(truth, guess, row.probability, texts, columns[:8])


def _pieces(text: str, words: list[Word], largest: float) -> list[tuple[str, float]]:
    """The text, or the stretch of it that mattered most, cut into words and what lies between them."""
    if not words:
        return [(text[:_QUOTED], 0.0)]
    starts, stops, pulls = (np.array(part) for part in zip(*words, strict=True))
    ends = np.maximum(np.searchsorted(stops, starts + _QUOTED, "right"), np.arange(len(words)) + 1)
    running = np.append(0, np.cumsum(pulls**2))
    first = int(np.argmax(running[ends] - running[:-1]))
    pieces, at = [("… " * (first > 0), 0.0)], starts[first]
    for start, stop, pull in words[first : ends[first]]:
        pieces += [(text[at:start], 0.0), (text[start:stop][:_QUOTED], pull / largest)]
        at = stop
    return [*pieces, (" …" * bool(ends[first] < len(words)), 0.0)]
