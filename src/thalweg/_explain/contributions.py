"""Why a row got its prediction: parts that add up to its output's distance from the baseline's.

This is the backward pass with each unit's slope replaced by its rise over its run between the baseline and
the row (DeepLIFT's rescale rule). So the parts add up exactly at any depth, and one neuron's are w × Δx.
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
from thalweg._model.model import Model
from thalweg._schema.cells import as_strings, read_text
from thalweg._schema.matching import match_columns

EMBEDDING_PART = "(embedding)"  # no word has brackets


@dataclass
class Reasons:
    """One row's. `texts` has each text cell and its words; `columns` has the contributions of the rest."""

    label: Any
    probability: float | None
    output: float
    baseline: float
    columns: list[tuple[str, float]] = field(default_factory=list)
    texts: dict[int, tuple[str, list[Word]]] = field(default_factory=dict)


def explain_rows(model: Model, X: Any) -> list[dict[str, Any]]:
    baseline, records = Baseline(model, model.checked_counts()), []
    for row in reasons(baseline, X):
        parts = list(row.columns)
        for column, (text, words) in row.texts.items():
            merged: dict[str, tuple[str, float]] = {}
            for start, stop, contribution in words:
                spelling, total = merged.get(key := text[start:stop].casefold(), (text[start:stop], 0.0))
                merged[key] = spelling, total + contribution
            parts += [(in_column(model, column, spelling), total) for spelling, total in merged.values()]
        parts.sort(key=lambda part: -abs(part[1]))
        records.append(
            {
                "label": row.label,
                "probability": row.probability,
                "output": row.output,
                "baseline": row.baseline,
                "baseline_row": baseline.name,
                "contributions": [{"feature": name, "contribution": value + 0.0} for name, value in parts],
            }
        )
    return records


def reasons(baseline: Baseline, X: Any) -> Iterator[Reasons]:
    """For each row, of the label that it is predicted to have."""
    model, encoder, X = baseline.model, baseline.model.encoder, read_input(X)
    x = sparse.csr_array(encoder.as_matrix(encoder.inputs(X)))
    cells = _cells(model, X)
    shares = [baseline.share(*encoder.starts[k : k + 2]) for k in range(len(encoder.encoders))]
    for row in range(x.shape[0]):
        entries = x[row : row + 1]
        sums = baseline.forward(baseline.first_sums(entries) + model.biases[0])
        outputs, origin = baseline.by_label(sums[-1]), baseline.by_label(baseline.sums[-1])
        if model.labels.task == "regression":
            place, probability = int(baseline.furthest(outputs - origin)[0]), None
        else:
            place = int(outputs.argmax())
            probability = float(model.recipe.objective.output(outputs)[0, place])
        found = Reasons(
            baseline.label(place), probability, float(outputs[0, place]), float(origin[0, place]) + 0.0
        )
        multipliers = _multipliers(baseline, sums, place)
        each = entries.data * (model.weights[0][entries.indices] @ multipliers)
        if encoder.matrix:
            found.columns = _matrix_parts(baseline, entries.indices, each, multipliers)
        for column, block in enumerate(encoder.encoders):
            start, stop = encoder.starts[column : column + 2]
            inside, name = (entries.indices >= start) & (entries.indices < stop), column_name(model, column)
            cell, offset = cells[column][row], float(shares[column] @ multipliers)
            if isinstance(block, TextEncoder):
                terms = entries.indices[inside] - start
                words, rest = share_among_words(cell, block, encoder.used[column], terms, each[inside])
                found.texts[column] = cell, words
                found.columns += [(name, rest)] * (rest != 0)
            else:
                if encoder.used[column].role != "text":
                    name += f" = {cell}" if cell else " is missing"
                found.columns.append((name, float(each[inside].sum()) - offset))
        if encoder.embedding and (inside := entries.indices >= encoder.starts[-1]).any():
            found.columns.append((EMBEDDING_PART, float(each[inside].sum())))
        yield found


def _multipliers(baseline: Baseline, sums: list[Floats], place: int) -> Floats:
    """The output's change for each unit of change in each of the first layer's sums."""
    model, activation = baseline.model, ACTIVATIONS[baseline.model.activation]
    outputs = np.arange(model.labels.outputs)
    if model.labels.task == "binary":
        multipliers = np.array([2.0 * place - 1])
    else:
        multipliers = (outputs == place) - (model.labels.task == "multiclass") / len(outputs)
    for layer in reversed(range(len(sums) - 1)):
        z, origin = sums[layer][0], baseline.sums[layer][0]
        rise, run = activation.function(z) - activation.function(origin), z - origin
        slopes = np.divide(rise, run, out=activation.slope(z), where=run != 0)
        multipliers = (model.weights[layer + 1] @ multipliers) * slopes
    return multipliers


def _matrix_parts(
    baseline: Baseline, present: NDArray[Any], each: Floats, multipliers: Floats
) -> list[tuple[str, float]]:
    model, tally = baseline.model, baseline.tally
    offsets = tally.means * (model.weights[0][tally.averaged] @ multipliers)
    inputs, places = np.unique(np.concatenate([present, tally.averaged]), return_inverse=True)
    totals = np.bincount(places, np.concatenate([each, -offsets]), len(inputs))
    return [(column_name(model, k), total) for k, total in zip(inputs.tolist(), totals.tolist(), strict=True)]


def _cells(model: Model, X: Any) -> list[list[str]]:
    """The cells of each block's column, as the caller wrote them. A gap is empty."""
    encoder = model.encoder
    if encoder.matrix:
        return []
    if not isinstance(X, pa.Table):
        dense = X.toarray() if sparse.issparse(X) else X
        columns = dense[:, [column.role != "ignore" for column in encoder.columns]].T.tolist()
        return [[spelled(value) if value == value else "" for value in column] for column in columns]
    return [
        read_text(cells).to_pylist()
        if column.role == "text"
        else [(cell or "").strip() for cell in as_strings(cells).to_pylist()]
        for cells, column in zip(match_columns(X, encoder.columns), encoder.used, strict=True)
    ]
