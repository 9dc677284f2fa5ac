"""The forward and backward passes over some rows of a batch, which leave every layer's A and Δ in `Work`."""

import numpy as np

from thalweg._compiled.instructions import LANES, prefetch
from thalweg._compiled.jit import Float32s, Int64s, helper
from thalweg._compiled.products import multiply, multiply_by_transpose
from thalweg._engines.fused.elementwise import (
    activate,
    blend,
    cutoff,
    draw,
    drop,
    salt,
)
from thalweg._engines.fused.layout import ONE, ZERO, Data, Settings, Shape, Work

_AHEAD = 12
_FIRST_FLOATS = 64  # of a row; the processor fetches the rest unasked


@helper
def summon(shape: Shape, data: Data, rows: Int64s, coming: Int64s) -> None:
    """Start fetching the targets of `rows`, and the `coming` rows that the next step will need.

    Shuffled rows lie far apart, so without this a row costs more once the data has outgrown the cache.
    """
    width = shape.widths[0]
    for row in rows:
        prefetch(data.target_indices, data.target_indptr[row])
        prefetch(data.target_values, data.target_indptr[row])
    for row in coming:
        prefetch(data.target_indptr, row)
        prefetch(data.weight, row)
        if shape.sparse:
            prefetch(data.indptr, row)
        else:
            for j in range(0, min(width + LANES - 1, _FIRST_FLOATS), LANES):
                prefetch(data.values, row * width + j)


@helper
def _gather_dense(shape: Shape, data: Data, work: Work, rows: Int64s, low: int, high: int) -> None:
    width = shape.widths[0]
    for row in range(low, high):
        source, target = data.values[rows[row] * width :], work.inputs[row * width :]
        for j in range(width):
            target[j] = source[j]


@helper
def _gather_sparse(
    shape: Shape, data: Data, work: Work, rows: Int64s, low: int, high: int, share: float, salted: int
) -> None:
    """Copy the entries that survive input dropout, to where they would lie if all had survived."""
    limit, scale, start = np.uint32(cutoff(share)), np.float32(1 / (1 - share)), 0
    for row in range(high):
        first, last = data.indptr[rows[row]], data.indptr[rows[row] + 1]
        if row >= low:
            coming = data.indptr[rows[min(row + 2, high - 1)]]
            prefetch(data.indices, coming)
            prefetch(data.values, coming)
            columns, values, entry = data.indices[first:last], data.values[first:last], start
            for k in range(len(columns)):
                work.columns[np.uint64(entry)], work.values[np.uint64(entry)] = columns[k], values[k] * scale
                entry += (values[k] != 0) & (draw(row * shape.widths[0] + columns[k], salted) >= limit)
            work.firsts[row], work.lasts[row] = start, entry
        start += last - first


@helper
def _sparse_layer(shape: Shape, theta: Float32s, work: Work, low: int, high: int) -> None:
    """Z = X·W, reading only the rows of W that the batch's words name."""
    width, z = shape.widths[1], work.inputs[shape.places[1] :]
    for row in range(low, high):
        columns = work.columns[work.firsts[row] : work.lasts[row]]
        values = work.values[work.firsts[row] : work.lasts[row]]
        if width == 1:
            total = ZERO
            for k in range(len(columns)):
                total += values[k] * theta[np.uint64(columns[k])]
            z[row] = total
            continue
        for j in range(width):
            z[np.uint64(row * width + j)] = 0
        for k in range(len(columns)):
            coming = columns[np.uint64(min(k + _AHEAD, len(columns) - 1))] * width
            for j in range(0, width, LANES):
                prefetch(theta, coming + j)
            blend(ONE, z, row * width, values[k], theta, columns[k] * width, width)


@helper
def forward(
    shape: Shape, settings: Settings, data: Data, theta: Float32s, work: Work, rows: Int64s,
    low: int, high: int, step: int,
) -> None:  # fmt: skip
    """Z = A·W + b and A ← f(Z), layer by layer, for rows[low:high]."""
    layers, salted = len(shape.widths) - 1, salt(settings.seed, step, 0)
    if shape.sparse:
        _gather_sparse(shape, data, work, rows, low, high, settings.input_dropout, salted)
        _sparse_layer(shape, theta, work, low, high)
    else:
        _gather_dense(shape, data, work, rows, low, high)
    for layer in range(layers):
        fan_in, fan_out = shape.widths[layer], shape.widths[layer + 1]
        below, above = shape.places[layer] + low * fan_in, shape.places[layer + 1] + low * fan_out
        z = work.inputs[above : above + (high - low) * fan_out]
        if layer > 0 or not shape.sparse:
            a, share = work.inputs[below : below + (high - low) * fan_in], settings.dropout
            if layer == 0:
                share = settings.input_dropout
            if share > 0:
                drop(share, salt(settings.seed, step, layer), low * fan_in, a, work.derivatives[below:])
            multiply(
                shape.blas, (high - low, fan_in, fan_out), a, fan_in, False, theta[shape.starts[layer] :], z
            )
        for row in range(high - low):
            blend(ONE, z, row * fan_out, ONE, theta, shape.starts[layer] + fan_in * fan_out, fan_out)
        if layer < layers - 1:
            activate(shape.activation, z, work.derivatives[above:])


@helper
def backward(shape: Shape, theta: Float32s, work: Work, low: int, high: int, spare: Float32s) -> None:
    """Δ ← (Δ·Wᵀ) ⊙ f′(Z), from the output down to the first layer."""
    for layer in range(len(shape.widths) - 2, 0, -1):
        fan_in, fan_out = shape.widths[layer], shape.widths[layer + 1]
        above = work.deltas[shape.places[layer + 1] + low * fan_out :]
        at = shape.places[layer] + low * fan_in
        below, derivatives = work.deltas[at : at + (high - low) * fan_in], work.derivatives[at:]
        weights = theta[shape.starts[layer] :]
        multiply_by_transpose(shape.blas, (high - low, fan_out, fan_in), above, weights, below, spare)
        for j in range(len(below)):
            below[j] *= derivatives[j]
