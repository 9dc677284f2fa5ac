"""A row's novelty as ONNX operators, signal for signal as in `_model/trust/novelty.py`."""

from functools import reduce
from operator import add

import numpy as np

from thalweg._model.model import Model
from thalweg._model.onnx.columns import gaps
from thalweg._model.onnx.graph import Value, concatenate
from thalweg._model.onnx.inputs import FirstLayer
from thalweg._model.trust.novelty import MOST_SCORE, rarities
from thalweg._model.trust.profile import profiled_columns


def novelty_of(trained: Model, first: FirstLayer, logits: Value) -> Value | None:
    """A signal that has no weight, as when the model has no column of its kind, is left out."""
    model, profile, columns = trained.novelty, trained.profile, profiled_columns(trained.encoder)
    if not (model and profile):
        return None
    graph, tables = logits.graph, rarities(columns, profile)
    texts, numbers, categories = (
        [place for place, column in enumerate(columns) if column.role == role]
        for role in ("text", "number", "category")
    )

    def strength() -> Value:
        return 0 - (logits.op("Abs") if trained.labels.outputs == 1 else logits).reduce("Max", 1)

    def flatness() -> Value:
        centred = logits - logits.reduce("Mean", 1, keepdims=True)
        return (model.flat - (centred * centred).reduce("Mean", 1).op("Sqrt")).maximum(0)

    def words() -> Value:
        unknown = [
            (1 - known / total.maximum(1)).unless(total < 1, profile.gaps[place] < 0.01)
            for place, (known, total) in zip(texts, first.texts, strict=True)
        ]
        return concatenate(unknown, 1).reduce("Mean", 1)

    def distance() -> Value:
        x = concatenate(first.numbers, 1)
        z = ((x - model.centres) / model.spreads).op("Clip", -MOST_SCORE, MOST_SCORE).unless(gaps(x), 0)
        z = z @ model.whitening if model.whitening.size else z
        return (z.reduce("SumSquare", 1).op("Sqrt") + 1).op("Log")

    def rarity() -> Value:
        pairs = zip(categories, first.categories, strict=True)
        each = [graph.constant(tables[place], graph.dtype)[places] for place, places in pairs]
        if numbers:
            present, missing = np.array([tables[place] for place in numbers]).T
            gap = gaps(concatenate(first.numbers, 1))
            each.append(graph.constant(present, graph.dtype).unless(gap, missing).reduce("Max", 1))
        return reduce(Value.maximum, each).maximum(0)

    signals = zip(
        (strength, lambda: _doubt(logits), flatness, words, distance, rarity), model.weights, strict=True
    )
    return (
        reduce(add, (signal().astype(graph.dtype) * weight for signal, weight in signals if weight))
        + model.offset
    )


def _doubt(logits: Value) -> Value:
    """Σeᶻ is 1 and a rest that float32 would round away. ONNX has no log1p, so a series stands in."""
    shifted = logits - logits.reduce("Max", 1, keepdims=True)
    top = shifted >= 0
    rest = shifted.op("Exp").unless(top, 0).reduce("Sum", 1) + (top.astype(logits.dtype).reduce("Sum", 1) - 1)
    log1p = (rest + 1).op("Log").unless(rest < 0.02, rest * (1 - rest * (0.5 - rest / 3)))
    return (log1p + 1e-4).op("Log")
