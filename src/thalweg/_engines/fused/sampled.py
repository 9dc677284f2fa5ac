"""The output layer of a network with very many classes, on a sample of them.

A step's candidates are the batch's own labels and some classes drawn at random. Lowering each candidate's
logit by the logarithm of its chance of being one makes the loss on the candidates train the same
probabilities as the whole loss would. A class's weights are a row of θ, and only the candidates' rows move.
"""

import numpy as np

from thalweg._compiled.instructions import LANES, prefetch
from thalweg._compiled.jit import Float32s, Float64s, Int64s, helper
from thalweg._compiled.products import multiply, multiply_by_transpose
from thalweg._engines.fused.elementwise import blend, draw, salt, sum_of_squares
from thalweg._engines.fused.layout import ONE, ZERO, Data, Parameters, Sample, Settings, Shape, Work
from thalweg._engines.fused.losses import compare
from thalweg._engines.interface import SQUARES

f32 = np.float32


@helper
def _choose(sample: Sample, data: Data, rows: Int64s, salted: int) -> int:
    """List the candidates, each once, and return their number."""
    count = 0
    for row in rows:
        for entry in range(data.target_indptr[row], data.target_indptr[row + 1]):
            sample.classes[count] = data.target_indices[entry]
            count += 1
    for k in range(sample.negatives):
        sample.classes[count + k] = np.int64(draw(k, salted)) * len(sample.slots) >> 32
    drawn, count = count + sample.negatives, 0
    for k in range(drawn):
        label = sample.classes[k]
        if not (sample.slots[label] < count and sample.classes[sample.slots[label]] == label):
            sample.classes[count], sample.slots[label] = label, count
            count += 1
    return count


@helper
def sampled_output(
    shape: Shape, settings: Settings, data: Data, parameters: Parameters, work: Work, sample: Sample,
    rows: Int64s, rate: float, step: int, totals: Float64s,
) -> None:  # fmt: skip
    """Run the last layer forwards and backwards, and step it by row-wise Adagrad."""
    layer, batch = len(shape.widths) - 2, len(rows)
    width, start, theta = shape.widths[layer], shape.starts[layer], parameters.theta
    biases = start + width * shape.widths[-1]
    count = _choose(sample, data, rows, salt(settings.seed, step, layer + 1))
    for k in range(count):
        coming = start + sample.classes[min(k + 2, count - 1)] * width
        for j in range(coming, coming + width, LANES):
            prefetch(theta, j)
        source, target = theta[start + sample.classes[k] * width :], sample.weights[k * width :]
        for j in range(width):
            target[j] = source[j]
        sample.spare[k] = theta[biases + sample.classes[k]] + sample.offsets[sample.classes[k]]

    a, z, spare = work.inputs[shape.places[layer] :], work.inputs[shape.places[-1] :], sample.spare[count:]
    multiply_by_transpose(shape.blas, (batch, width, count), a, sample.weights, z, spare)
    for row in range(batch):
        blend(ONE, z, row * count, ONE, sample.spare, 0, count)
    compare(shape, data, work, rows, 0, batch, count, sample.slots, totals)

    deltas, below = work.deltas[shape.places[-1] :], work.deltas[shape.places[layer] :]
    multiply(shape.blas, (batch, count, width), deltas, count, False, sample.weights, below)
    derivatives = work.derivatives[shape.places[layer] :]
    for j in range(batch * width):
        below[j] *= derivatives[j]

    multiply(shape.blas, (count, batch, width), deltas, count, True, a, spare)
    keep, bias_gradients = f32(1 - rate * settings.weight_decay), sample.spare[:count]
    _sum_rows(deltas, batch, bias_gradients)
    for k in range(count):
        label, squares = sample.classes[k], sum_of_squares(spare[k * width :], width)
        totals[SQUARES + layer] += squares + bias_gradients[k] ** 2
        parameters.second[biases + label] = total = parameters.second[biases + label] + squares / f32(width)
        pace = f32(rate * settings.class_rate) / (
            np.sqrt(f32(settings.accumulator) + total) + f32(settings.epsilon)
        )
        blend(keep, theta, start + label * width, -pace, spare, k * width, width)
        theta[biases + label] -= ZERO if settings.fixed_biases else pace * bias_gradients[k]


@helper
def _sum_rows(matrix: Float32s, rows: int, sums: Float32s) -> None:
    for j in range(len(sums)):
        sums[j] = 0
    for row in range(rows):
        blend(ONE, sums, 0, ONE, matrix, row * len(sums), len(sums))
