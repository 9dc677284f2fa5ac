"""The forward and backward passes over some rows of a batch, which leave every layer's A and Δ in `Work`."""

import numpy as np

from thalweg._compiled.instructions import LANES, prefetch
from thalweg._compiled.jit import Float32s, Int64s, helper
from thalweg._compiled.products import multiply, multiply_by_transpose
from thalweg._engines.fused.elementwise import activate, blend, cutoff, draw, drop, salt
from thalweg._engines.fused.layout import ONE, ZERO, Data, Settings, Shape, Work
from thalweg._engines.fused.rows import sum_rows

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
def _dense_layer(
    shape: Shape, data: Data, theta: Float32s, work: Work, rows: Int64s, low: int, high: int,
    share: float, salted: int,
) -> None:  # fmt: skip
    """Z = X·W, after gates and input dropout."""
    inputs, width = shape.widths[0], shape.widths[1]
    for row in range(low, high):
        source, target = data.values[rows[row] * inputs :], work.inputs[row * inputs :]
        for j in range(inputs):
            target[j] = source[j]
        for j in range(len(shape.gate_of_input)):
            target[j] *= theta[np.uint64(shape.gate_of_input[j])]
    x, z = work.inputs[low * inputs : high * inputs], work.inputs[shape.places[1] + low * width :]
    if share > 0:
        drop(share, salted, low * inputs, x, work.derivatives[low * inputs :])
    multiply(shape.blas, (high - low, inputs, width), x, inputs, False, theta, z)


@helper
def _sparse_layer(
    shape: Shape, data: Data, theta: Float32s, work: Work, rows: Int64s, low: int, high: int,
    share: float, salted: int,
) -> None:  # fmt: skip
    """Z = X·W, reading only the rows of W that the batch names.

    A row's entries that survive input dropout are copied to where they would lie if all had survived.
    """
    limit, scale, start = np.uint32(cutoff(share)), np.float32(1 / (1 - share)), 0
    inputs, width = shape.widths[0], shape.widths[1]
    for row in range(high):
        first, last = data.indptr[rows[row]], data.indptr[rows[row] + 1]
        if row >= low:
            coming = rows[min(row + 2, high - 1)]
            for place in range(
                data.indptr[coming],
                min(data.indptr[coming + 1], data.indptr[coming] + _FIRST_FLOATS * 4),
                LANES,
            ):
                prefetch(data.indices, place)
                prefetch(data.values, place)
            columns, values, kept = data.indices[first:last], data.values[first:last], work.values[start:]
            for k in range(len(columns)):
                kept[k] = values[k] * scale if draw(row * inputs + columns[k], salted) >= limit else ZERO
            entry = start
            for k in range(len(columns)):
                value = kept[k]
                work.columns[np.uint64(entry)], work.values[np.uint64(entry)] = columns[k], value
                entry += value != 0
            for k in range(entry - start if len(shape.gate_of_input) else 0):
                kept[k] *= theta[
                    np.uint64(shape.gate_of_input[np.uint64(work.columns[np.uint64(start + k)])])
                ]
            work.firsts[row], work.lasts[row] = start, entry
        start += last - first
    for row in range(low, high):
        at = shape.places[1] + row * width
        sum_rows(theta, width, work.columns, work.values, work.firsts[row], work.lasts[row], work.inputs, at)


@helper
def forward(
    shape: Shape, settings: Settings, data: Data, theta: Float32s, work: Work, rows: Int64s,
    low: int, high: int, step: int,
) -> None:  # fmt: skip
    """Z = A·W + b and A ← f(Z), layer by layer, for rows[low:high]."""
    layers, salted = len(shape.widths) - 1, salt(settings.seed, step, 0)
    if shape.sparse:
        _sparse_layer(shape, data, theta, work, rows, low, high, settings.input_dropout, salted)
    else:
        _dense_layer(shape, data, theta, work, rows, low, high, settings.input_dropout, salted)
    for layer in range(shape.whole_layers):
        fan_in, fan_out, start = shape.widths[layer], shape.widths[layer + 1], shape.starts[layer]
        at = shape.places[layer + 1] + low * fan_out
        z, derivatives, spare = (
            work.inputs[at : at + (high - low) * fan_out],
            work.derivatives[at:],
            work.deltas[at:],
        )
        if layer > 0:
            a = work.inputs[shape.places[layer] + low * fan_in :]
            multiply(shape.blas, (high - low, fan_in, fan_out), a, fan_in, False, theta[start:], z)
        for row in range(high - low):
            blend(ONE, z, row * fan_out, ONE, theta, start + fan_in * fan_out, fan_out)
        if layer < layers - 1:
            for unit in range(shape.linear_units):
                for j in range(unit, len(z), fan_out):
                    spare[j] = z[j]
            activate(shape.activation, z, derivatives)
            if settings.dropout > 0:
                drop(settings.dropout, salt(settings.seed, step, layer + 1), low * fan_out, z, derivatives)
            for unit in range(shape.linear_units):
                for j in range(unit, len(z), fan_out):
                    z[j], derivatives[j] = spare[j], ONE


@helper
def backward(shape: Shape, theta: Float32s, work: Work, low: int, high: int, spare: Float32s) -> None:
    """Δ ← (Δ·Wᵀ) ⊙ f′(Z), from the output down to the first layer."""
    for layer in range(shape.whole_layers - 1, 0, -1):
        fan_in, fan_out = shape.widths[layer], shape.widths[layer + 1]
        above = work.deltas[shape.places[layer + 1] + low * fan_out :]
        at = shape.places[layer] + low * fan_in
        below, derivatives = work.deltas[at : at + (high - low) * fan_in], work.derivatives[at:]
        weights = theta[shape.starts[layer] :]
        multiply_by_transpose(shape.blas, (high - low, fan_out, fan_in), above, weights, below, spare)
        for j in range(len(below)):
            below[j] *= derivatives[j]
