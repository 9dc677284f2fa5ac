"""What a graph takes, and how that becomes the first layer's X·W."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from thalweg._features.categorical import CategoryEncoder
from thalweg._features.dates import DateEncoder
from thalweg._features.encoder import Encoder
from thalweg._features.matrices import MatrixEncoder
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._model.onnx.categories import category_places
from thalweg._model.onnx.columns import (
    Weights,
    category_product,
    clock_time,
    date_product,
    matrix_product,
    number_product,
)
from thalweg._model.onnx.embedding import embedding_product
from thalweg._model.onnx.graph import Graph, Value, concatenate
from thalweg._model.onnx.text import text_product
from thalweg._schema.column import Column
from thalweg._schema.zones import AS_WRITTEN
from thalweg._wording import listed, quoted

_FORMS = {
    "number": "numbers as float64",
    "category": "categories as strings",
    "date": "dates as float64 seconds since 1970",
    "text": "texts as uint8 UTF-8 bytes with int64 offsets",
}
_SPELLINGS = {
    "number": "parsed, with no sign of a currency, and 5% as 5; NaN if missing",
    "category": "as in training, but for letter case, spare spaces and spare zeros; empty if missing",
    "date": "parsed; NaN if missing",
    "text": "as written; empty if missing",
}


@dataclass
class FirstLayer:
    """Its X·W, what the graph takes, and what novelty needs of the columns, in the encoder's order."""

    takes: str = ""
    columns: list[dict[str, Any]] = field(
        default_factory=list
    )  # each one's name, role, inputs, unit and spelling
    products: list[Value] = field(default_factory=list)  # which add up to X·W
    numbers: list[Value] = field(default_factory=list)  # matrices, side by side
    dates: list[Value] = field(default_factory=list)  # likewise
    categories: list[Value] = field(default_factory=list)  # from `category_places`
    texts: list[list[Value]] = field(default_factory=list)  # the counts of known terms, and of all

    def add(self, encoder: Any, weights: Weights, cells: Value, *offsets: Value) -> None:
        if isinstance(encoder, TextEncoder):
            product, *counts = text_product(encoder, cells, offsets[0], weights)
            self.texts.append(counts)
        elif isinstance(encoder, CategoryEncoder):
            self.categories.append(category_places(encoder, cells))
            product = category_product(encoder, self.categories[-1], weights)
        elif isinstance(encoder, DateEncoder):
            self.dates.append(cells.unsqueeze(1))
            product = date_product(encoder, cells, weights)
        elif isinstance(encoder, MatrixEncoder):
            self.numbers.append(cells)
            product = matrix_product(encoder, cells, weights)
        else:
            self.numbers.append(cells.unsqueeze(1))
            product = number_product(encoder, cells, weights)
        self.products.append(product)


def needs_encoding(encoder: Encoder) -> bool:
    """Whether a graph that is not standalone takes the arrays of `model.encode(X)`."""
    if encoder.matrix:
        return encoder.matrix.form == "sparse"
    return any(column.role not in ("number", "category") for column in encoder.used)


def from_encoded(graph: Graph, weights: Weights) -> FirstLayer:
    """A row's sum is the difference between the running sums at its two ends."""
    indptr = graph.input("indptr", np.int32, "rows + 1")
    indices = graph.input("indices", np.int32, "entries")
    values = graph.input("values", np.float32, "entries")
    terms = graph.constant(weights)[indices].astype(np.float64) * values.astype(np.float64).unsqueeze(1)
    ends = graph.op("Concat", np.zeros((1, weights.shape[1])), terms, axis=0).cumsum()[indptr]
    return FirstLayer("indptr, indices and values: the CSR arrays of model.encode(X)", products=[ends.diff()])


def from_raw(graph: Graph, encoder: Encoder, weights: Weights) -> FirstLayer:
    matrix, places, first = encoder.matrix, encoder.places, FirstLayer()
    roles = {column.role for column in encoder.used}
    if not encoder.named and roles <= {"number"}:
        x = graph.input("X", np.float64, "rows", encoder.n_features)
        first.takes = f"X: a float64 matrix of {encoder.n_features:,} columns"
        cells = [[graph.op("Gather", x, place, axis=1)] for place in places if not matrix]
        x = graph.op("Gather", x, places, axis=1) if matrix and places else x
    else:
        inputs = {
            place: _declare(graph, encoder.columns[place], bool(encoder.embedding))
            for place in sorted(places)
        }
        for place, own in inputs.items():
            column, names = encoder.columns[place], [value.name for value in own]
            first.columns.append(
                {"name": column.name, "role": column.role, "inputs": names} | _how_written(column)
            )
        forms = "; ".join(form for role, form in _FORMS.items() if role in roles)
        forms += ", and their int64 token ids with offsets" * bool(encoder.embedding)
        first.takes = f"{listed([entry.name for entry in graph.inputs], 40)} ({forms})"
        first.takes += "".join(f". {remark}" for remark in _remarks(encoder))
        cells = [
            [clock_time(inputs[place][0], column.zone), *inputs[place][1:]]
            for place, column in zip(places, encoder.used, strict=True)
        ]
        if matrix:
            x = concatenate([own.unsqueeze(1) for (own,) in cells], 1)

    if matrix:
        first.add(matrix, weights, x)
    for column_encoder, own, (start, stop) in zip(
        encoder.encoders, cells, pairwise(encoder.starts), strict=False
    ):
        first.add(column_encoder, weights[start:stop], *own[:2])
    if encoder.embedding:
        tokens = [own[2:] for own in cells if own[2:]]
        first.products.append(embedding_product(encoder.embedding, tokens, weights[encoder.starts[-1] :]))
    return first


def _how_written(column: Column) -> dict[str, str | None]:
    clock = "on the clock where it happened" if column.zone == AS_WRITTEN else "in UTC"
    units = {"date": f"seconds since 1970 {clock}", "number": column.unit or None}
    return {"unit": units.get(column.role), "spelling": _SPELLINGS[column.role]}


def _remarks(encoder: Encoder) -> Iterator[str]:
    """What a caller could not guess from the inputs' types."""
    for column, own in zip_longest(encoder.used, encoder.encoders):
        if column.unit or column.zone:
            yield f"{quoted(column.name)} is in {_how_written(column)['unit']}"
        if isinstance(own, CategoryEncoder) and "" in own.spellings:
            yield f"The categories of {quoted(column.name)} that one training row had count as unknown"
    if any(column.role == "category" for column in encoder.used):
        yield "In a category, letter case, spare spaces and a number's spare zeros do not matter"


def _declare(graph: Graph, column: Column, embedded: bool) -> list[Value]:
    if column.role != "text":
        return [graph.input(column.name, object if column.role == "category" else np.float64, "rows")]
    data = graph.input(column.name, np.uint8, f"bytes of {column.name}")
    inputs = [data, graph.input(f"{column.name}_offsets", np.int64, "rows + 1")]
    if embedded:
        inputs.append(graph.input(f"{column.name}_tokens", np.int64, f"tokens of {column.name}"))
        inputs.append(graph.input(f"{column.name}_token_offsets", np.int64, "rows + 1"))
    return inputs
