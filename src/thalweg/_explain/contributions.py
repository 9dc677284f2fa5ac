"""Why a row got its prediction: parts that add up to its output's distance from the baseline's.

This is the backward pass with each unit's derivative replaced by its rise over its run between the baseline
and the row (DeepLIFT's rescale rule). So the parts add up exactly at any depth, and one neuron's are w × Δx.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from thalweg._explain.baseline import Baseline, Floats, column_name, in_column
from thalweg._explain.naming import spelled
from thalweg._explain.words import Word, share_among_words
from thalweg._features.encoder import read_input
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.losses import OUTPUT_ACTIVATIONS
from thalweg._metrics.evaluation import place_of
from thalweg._model.model import Model
from thalweg._model.trust.rule import choose
from thalweg._reading.durations import durations_written
from thalweg._schema.cells import as_strings, read_text

EMBEDDING_PART = "(embedding)"  # no word has brackets
_BATCH_ROWS, _BATCH_ENTRIES = 1000, 100_000
# Of a text, whose words are named. A term that is also among these is theirs, wherever else it stands.
MOST_CHARACTERS = 200_000


@dataclass
class Reasons:
    """One row's. `texts` has each text cell and its words; `columns` has the contributions of the rest."""

    label: Any
    probability: float | None
    output: float
    baseline: float
    columns: list[tuple[str, float]] = field(default_factory=list)
    texts: dict[int, tuple[str, list[Word]]] = field(default_factory=dict)


def explain_rows(model: Model, X: Any, label: Any = None) -> list[dict[str, Any]]:
    """A record a row, whose contributions are towards `label`, or else towards the row's predicted label."""
    return list(explained(model, X, label))


def explained(model: Model, X: Any, label: Any = None) -> Iterator[dict[str, Any]]:
    """The records of `explain_rows` one at a time, since each has an entry for every word."""
    baseline = Baseline(model, model.checked_counts())
    baseline_row, prefixes = baseline.name, [in_column(model, k, "") for k in range(len(model.encoder.used))]
    for row in reasons(baseline, X, label):
        parts = list(row.columns)
        for column, (text, words) in row.texts.items():
            merged: dict[str, tuple[str, float]] = {}
            for start, stop, contribution in words:
                spelling, total = merged.get(key := text[start:stop].casefold(), (text[start:stop], 0.0))
                merged[key] = spelling, total + contribution
            parts += [(prefixes[column] + spelling, total) for spelling, total in merged.values()]
        parts.sort(key=lambda part: -abs(part[1]))
        yield (
            {
                "label": row.label,
                "probability": row.probability,
                "output": row.output,
                "baseline": row.baseline,
                "baseline_row": baseline_row,
                "contributions": [{"feature": name, "contribution": value + 0.0} for name, value in parts],
            }
        )


def reasons(baseline: Baseline, X: Any, label: Any = None) -> Iterator[Reasons]:
    """For each row, towards `label` or else the one that it is predicted to have."""
    model, encoder, X = baseline.model, baseline.model.encoder, read_input(X)
    place = None if label is None else place_of(model.labels, label)
    x, cells = sparse.csr_array(encoder.as_matrix(encoder.inputs(X))), _cells(model, X)
    # A batch's memory grows with its rows, their inputs and their texts' lengths.
    costs = np.diff(x.indptr) / _BATCH_ENTRIES + 1 / _BATCH_ROWS
    costs += sum(np.fromiter(map(len, column), int) for column in cells) / (2 * MOST_CHARACTERS)
    starts = np.flatnonzero(np.diff(np.cumsum(costs) // 1, prepend=-1)).tolist()
    for rows in map(slice, starts, [*starts[1:], None]):
        yield from _batch_reasons(baseline, x[rows], [column[rows] for column in cells], place)


def _batch_reasons(
    baseline: Baseline, x: sparse.csr_array, cells: list[list[str]], place: int | None
) -> list[Reasons]:
    model, rows = baseline.model, np.arange(x.shape[0])
    layers = model.ensemble.layers_from(baseline.first_layer(x))
    logits = model.ensemble.scaled(model.ensemble.calibrated(layers))
    outputs, origin = baseline.by_label(logits), baseline.by_label(baseline.logits)[0]
    regression = model.labels.task == "regression"
    places = baseline.furthest(outputs - origin) if regression else outputs.argmax(axis=1)
    if model.rule:
        places = choose(model.labels.task, model.recipe.objective.output(logits), model.rule)
    places = places if place is None else np.full(len(rows), place)
    chances = (outputs if regression else model.recipe.objective.output(outputs))[rows, places]
    found = [
        Reasons(baseline.label(own), None if regression else chance, output, float(origin[own]) + 0.0)
        for own, chance, output in zip(
            places.tolist(), chances.tolist(), outputs[rows, places].tolist(), strict=True
        )
    ]
    multipliers = _multipliers(baseline, layers, _output_multipliers(baseline, logits, places))
    effects = [
        baseline.weights[inputs] @ own
        for inputs, own in zip(np.split(x.indices, x.indptr[1:-1]), multipliers, strict=True)
    ]
    parts = sparse.csr_array((x.data * np.concatenate(effects), x.indices, x.indptr), x.shape)
    if model.encoder.matrix:
        _name_inputs(baseline, found, parts, multipliers)
    else:
        _name_columns(baseline, found, parts, multipliers, cells)
    return found


def _multipliers(baseline: Baseline, layers: list[list[Floats]], above: Floats) -> Floats:
    """Each row's change in output for each unit of change in the first layer's Z. `above` is the logits'."""
    ensemble = baseline.model.ensemble
    origins, found = ensemble.layers_from(baseline.first), []
    if scale := ensemble.scale:
        factor, shift = scale.on_logits(ensemble.output_activation)
        if last := scale.last_layer():
            ends = (ensemble.calibrated(own) * factor + shift for own in (layers, origins))
            z, origin = (own * last.signs - last.thresholds for own in ends)
            units = (above @ last.weights.T) * _secants("relu", z, origin) * last.signs
            above = units.reshape(*above.shape, -1).sum(axis=2)
        above = above * factor
    for branch, own, start in zip(ensemble.folded.branches, layers, origins, strict=True):
        multipliers = above
        for weights, z, origin in reversed(list(zip(branch.weights, own, start, strict=False))):
            multipliers = (multipliers @ weights.T) * _secants(ensemble.activation, z, origin)
        found.append(multipliers)
    return np.hstack(found)


def _secants(name: str, z: Floats, origin: Floats) -> Floats:
    activation, run = ACTIVATIONS[name], z - origin
    rise = activation.function(z) - activation.function(origin)
    return np.divide(rise, run, out=activation.derivative(z), where=run != 0)


def _output_multipliers(baseline: Baseline, logits: Floats, places: NDArray[np.intp]) -> Floats:
    """Each row's change in output for each unit of change in the logits, through `Baseline.by_label`."""
    task, objective = baseline.model.labels.task, baseline.model.recipe.objective
    if task == "binary":
        return 2.0 * places[:, None] - 1
    chosen = (places[:, None] == np.arange(logits.shape[1])).astype(float)
    if task != "regression":
        return baseline.by_label(chosen)
    # The gradient halfway, corrected along the run to give the whole rise. Where an output depends on its
    # own logit alone, that is the rise over the run again.
    origin, activation = baseline.logits, OUTPUT_ACTIVATIONS[objective.output_activation]
    gradient = activation.backward(activation.function((logits + origin) / 2), chosen)
    run = (logits - origin) * (1 if objective.output_activation == "softmax" else chosen)
    rise = (activation.function(logits) - activation.function(origin)) * chosen
    missing, length = (rise - gradient * run).sum(axis=1), (run**2).sum(axis=1)
    return gradient + run * (missing / np.where(length > 0, length, 1))[:, None]


def _name_columns(
    baseline: Baseline,
    found: list[Reasons],
    parts: sparse.csr_array,
    multipliers: Floats,
    cells: list[list[str]],
) -> None:
    """Give each row its words' and columns' shares of `parts`, which has a column for each input."""
    model, encoder = baseline.model, baseline.model.encoder
    for place, (own, column) in enumerate(zip(encoder.encoders, encoder.used, strict=True)):
        (start, stop), name = encoder.starts[place : place + 2], column_name(model, place)
        if isinstance(own, TextEncoder):
            shares = share_among_words(cells[place], own, column, parts[:, start:stop])
            for row, cell, words, rest in zip(found, cells[place], *shares, strict=True):
                row.texts[place] = cell, words
                ending = f" after its first {MOST_CHARACTERS:,} characters" * (len(cell) == MOST_CHARACTERS)
                row.columns += [(name + ending, rest)] * (rest != 0)
            continue
        totals = parts[:, start:stop].sum(axis=1) - multipliers @ baseline.share(start, stop)
        for row, cell, total in zip(found, cells[place], totals.tolist(), strict=True):
            ending = "" if column.role == "text" else f" = {cell}" if cell else " is missing"
            row.columns.append((name + ending, total))
    if encoder.embedding:
        for row, total in zip(found, parts[:, encoder.starts[-1] :].sum(axis=1).tolist(), strict=True):
            row.columns += [(EMBEDDING_PART, total)] * (total != 0)


def _name_inputs(
    baseline: Baseline, found: list[Reasons], parts: sparse.csr_array, multipliers: Floats
) -> None:
    """The same for a matrix, where each input is a column, and a sparse row's zeros have no part."""
    model, counts = baseline.model, baseline.counts
    if counts.is_dense(model.encoder):
        names = [column_name(model, place) for place in range(parts.shape[1])]
        totals = parts.toarray() - counts.means * (multipliers @ baseline.weights.T)
        for row, own in zip(found, totals.tolist(), strict=True):
            row.columns = list(zip(names, own, strict=True))
        return
    entries = parts.sorted_indices().tocoo()
    for row, place, part in zip(
        entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), strict=True
    ):
        found[row].columns.append((column_name(model, place), part))


def _cells(model: Model, X: Any) -> list[list[str]]:
    """The cells of each column that is used, as the caller wrote them. A gap is empty."""
    encoder = model.encoder
    if encoder.matrix:
        return []
    if not isinstance(X, pa.Table):
        columns = (X.toarray() if sparse.issparse(X) else X)[:, encoder.places].T.tolist()
        return [[spelled(value) if value == value else "" for value in column] for column in columns]
    return [
        [cell.as_py()[:MOST_CHARACTERS] for cell in read_text(cells)]
        if column.role == "text"
        else [(cell or "").strip() for cell in as_strings(durations_written(cells)).to_pylist()]
        for cells, column in zip(encoder.cells(X), encoder.used, strict=True)
    ]
