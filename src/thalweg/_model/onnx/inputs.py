"""What a graph takes, and how that becomes the first layer's X·W."""

from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from thalweg._features.categorical import CategoryEncoder
from thalweg._features.dates import DateEncoder
from thalweg._features.encoder import Encoder
from thalweg._features.numeric import NumberEncoder
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._model.onnx.columns import (
    Weights,
    category_product,
    date_product,
    matrix_product,
    number_product,
)
from thalweg._model.onnx.graph import Graph, Value, concatenate
from thalweg._model.onnx.text import text_product
from thalweg._schema.column import Column
from thalweg._wording import listed

_PRODUCTS: dict[type, Any] = {
    NumberEncoder: number_product,
    CategoryEncoder: category_product,
    DateEncoder: date_product,
    TextEncoder: text_product,
}
_FORMS = {
    "number": "numbers as float64",
    "category": "categories as strings",
    "date": "dates as float64 seconds since 1970",
    "text": "texts as uint8 UTF-8 bytes with int64 offsets",
}


@dataclass(frozen=True)
class FirstLayer:
    product: Value  # X·W
    takes: str  # the graph's inputs, in words
    columns: list[dict[str, Any]] = field(default_factory=list)  # each one's name, role and inputs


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
    return FirstLayer(ends.diff(), "indptr, indices and values: the CSR arrays of model.encode(X)")


def from_raw(graph: Graph, encoder: Encoder, weights: Weights) -> FirstLayer:
    matrix, used = encoder.matrix, encoder.used
    if not encoder.named and all(column.role == "number" for column in used):
        x = graph.input("X", np.float64, "rows", encoder.n_features)
        takes, columns = f"X: a float64 matrix of {encoder.n_features:,} columns", []
        places = [place for place, column in enumerate(encoder.columns) if column.role != "ignore"]
        cells = [[graph.op("Gather", x, place, axis=1)] for place in places if not matrix]
        x = graph.op("Gather", x, places, axis=1) if matrix and places else x
    else:
        cells = [_declare(graph, column) for column in used]
        columns = [
            {"name": column.name, "role": column.role, "inputs": [value.name for value in own]}
            for column, own in zip(used, cells, strict=True)
        ]
        forms = "; ".join(form for role, form in _FORMS.items() if any(c.role == role for c in used))
        takes = f"{listed([entry.name for entry in graph.inputs], 40)} ({forms})"
        if matrix:
            x = concatenate([own.unsqueeze(1) for (own,) in cells], 1)

    if matrix:
        return FirstLayer(matrix_product(matrix, x, weights), takes, columns)
    parts = zip(encoder.encoders, cells, np.split(weights, encoder.starts[1:-1]), strict=True)
    products = (_PRODUCTS[type(own)](own, *inputs, rows) for own, inputs, rows in parts)
    return FirstLayer(reduce(add, products), takes, columns)


def _declare(graph: Graph, column: Column) -> list[Value]:
    if column.role != "text":
        return [graph.input(column.name, object if column.role == "category" else np.float64, "rows")]
    data = graph.input(column.name, np.uint8, f"bytes of {column.name}")
    return [data, graph.input(f"{column.name}_offsets", np.int64, "rows + 1")]
