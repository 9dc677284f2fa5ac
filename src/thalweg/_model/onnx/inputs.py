"""The encoder and the first layer's X·W as ONNX operators.

As in `Model`, inputs are rounded to float32 and every sum is in float64.
"""

from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._features.categorical import CategoryEncoder
from thalweg._features.encoder import Encoder
from thalweg._features.numeric import CLIP, RANK_SCALE, SCORE_SCALE, NumberEncoder
from thalweg._model.onnx.graph import Graph
from thalweg._schema.categories import category_key
from thalweg._wording import listed

Weights = NDArray[Any]


def first_sums(graph: Graph, encoder: Encoder, weights: Weights) -> tuple[str, str]:
    """Declare the graph's inputs. Returns X·W, and what the graph takes in words."""
    matrix, encoders = encoder.matrix, encoder.encoders
    if (matrix and matrix.form == "sparse") or any(type(block) not in _BLOCK_SUMS for block in encoders):
        return _encoded_sums(graph, weights), "indptr, indices and values: the CSR arrays of model.encode(X)"

    if not encoder.named and all(isinstance(block, NumberEncoder) for block in encoders):
        x = graph.input("X", np.float64, "rows", encoder.n_features)
        takes = f"X: a float64 matrix of {encoder.n_features:,} columns"
        used = [place for place, column in enumerate(encoder.columns) if column.role != "ignore"]
        cells = [graph.op("Gather", x, place, axis=1) for place in used if not matrix]
        x = graph.op("Gather", x, used, axis=1) if matrix and used else x
    else:
        dtypes = {"number": np.float64, "category": object}
        cells = [graph.input(column.name, dtypes[column.role], "rows") for column in encoder.used]
        takes = f"a vector for each column, numbers as float64 and categories as strings: {listed(cells, 40)}"
        x = graph.op("Concat", *(graph.op("Unsqueeze", c, [1]) for c in cells), axis=1) if matrix else ""

    if matrix:
        if matrix.form == "dense":
            scores = _standardised(graph, x, matrix.centres, matrix.spreads)
            x = _rounded(graph, graph.op("Where", _gaps(graph, x), 0.0, scores))
        return graph.op("MatMul", x, graph.cast(weights)), takes
    sums = [
        _BLOCK_SUMS[type(block)](graph, block, own, weights[start : start + block.width])
        for block, own, start in zip(encoders, cells, encoder.starts, strict=False)
    ]
    return reduce(partial(graph.op, "Add"), sums), takes


def _encoded_sums(graph: Graph, weights: Weights) -> str:
    """A row's sum is the difference between the running sums at its two ends."""
    op = graph.op
    indptr = graph.input("indptr", np.int32, "rows + 1")
    indices, values = (
        graph.input("indices", np.int32, "entries"),
        graph.input("values", np.float32, "entries"),
    )
    terms = op("Mul", graph.cast(op("Gather", weights, indices)), op("Unsqueeze", graph.cast(values), [1]))
    ends = op("Gather", op("CumSum", op("Concat", np.zeros((1, weights.shape[1])), terms, axis=0), 0), indptr)
    return op("Sub", op("Slice", ends, [1], [2**62]), op("Slice", ends, [0], [-1]))


def _number_sums(graph: Graph, block: NumberEncoder, cells: str, weights: Weights) -> str:
    weights = weights * np.float64(block.scale)
    op, x = graph.op, graph.op("Unsqueeze", cells, [1])
    gap = _gaps(graph, x)
    score = op(
        "Mul", _standardised(graph, x, block.centre, block.spread), SCORE_SCALE if block.knots else 1.0
    )
    levels = []
    for knots, scale in zip(block.knots, block.bin_scales, strict=True):
        passed = _stretches_passed(graph, x, knots)
        # A knot's share is how much of the stretch before it x has passed, less that of the one after.
        shares = op("Sub", op("Pad", passed, [0, 1, 0, 0], 1.0), op("Pad", passed, [0, 0, 0, 1], 0.0))
        levels.append(op("Mul", shares, scale))
    centred = op("Sub", op("ReduceMean", passed, [1]), 0.5) if block.knots else op("Sub", x, x)
    rank = op("Mul", centred, 2 * RANK_SCALE)
    score, *placed = (op("Where", gap, 0.0, part) for part in (score, rank, *levels))
    inputs = [score, op("Mul", graph.cast(gap), float(block.gaps)), *placed]
    dense = block.width - len(block.exact)
    sums = op("MatMul", _rounded(graph, op("Concat", *inputs, axis=1)), graph.cast(weights[:dense]))
    if not len(block.exact):
        return sums
    places = {value: place for place, value in enumerate(block.exact.tolist())}
    return op("Add", sums, _chosen_row(graph, cells, places, np.float64, weights[dense:], block.exact_scale))


def _stretches_passed(graph: Graph, x: str, knots: NDArray[np.float64]) -> str:
    """For each pair of neighbouring knots, how far x is from the first to the second, from 0 to 1."""
    op, halves = graph.op, knots / 2
    passed = op("Div", op("Sub", op("Mul", x, 0.5), halves[:-1]), np.maximum(np.diff(halves), 5e-324))
    return op("Clip", passed, 0.0, 1.0)


def _category_sums(graph: Graph, block: CategoryEncoder, cells: str, weights: Weights) -> str:
    """ONNX cannot fold case without a locale, so each category is listed in its likely spellings."""
    places = dict.fromkeys(["", " "], len(block.keys) if block.gaps else block.width)
    for place, (key, spelling) in enumerate(zip(block.keys, block.spellings, strict=True)):
        forms = (spelling, key, spelling.lower(), spelling.upper(), spelling.title(), spelling.capitalize())
        for form in dict.fromkeys((*forms, f"{key}.0")):
            if category_key(form) == key:
                places |= dict.fromkeys((form, f" {form}", f"{form} "), place)
    return _chosen_row(graph, cells, places, object, weights, block.scale)


_BLOCK_SUMS: dict[type, Any] = {NumberEncoder: _number_sums, CategoryEncoder: _category_sums}


def _chosen_row(
    graph: Graph, cells: str, places: dict[Any, int], dtype: Any, weights: Weights, scale: float
) -> str:
    """`height` times the row of `weights` at each cell's place, or zeros for a cell that has none."""
    rows = graph.op(
        "Gather", np.pad(weights, ((0, 1), (0, 0))), graph.look_up(cells, places, dtype, len(weights))
    )
    return graph.op("Mul", graph.cast(rows), float(np.float32(scale)))


def _standardised(graph: Graph, x: str, centre: Any, spread: Any) -> str:
    op = graph.op
    z = op("Clip", op("Div", op("Sub", x, centre), spread), -1e6, 1e6)
    return op("Div", z, op("Sqrt", op("Add", op("Pow", op("Div", z, CLIP), 2.0), 1.0)))


def _gaps(graph: Graph, x: str) -> str:
    return graph.op("Or", graph.op("IsNaN", x), graph.op("IsInf", x))


def _rounded(graph: Graph, x: str) -> str:
    return graph.cast(graph.cast(x, np.float32))
