"""Turning a batch's A and Δ into ∂L/∂W = AᵀΔ, and stepping by it at once, while it is still in the cache."""

from typing import Any, NamedTuple

import numpy as np

from thalweg._compiled.instructions import LANES, prefetch
from thalweg._compiled.jit import Float32s, Float64s, helper, inlined
from thalweg._compiled.products import multiply
from thalweg._engines.fused.elementwise import blend, sum_of_squares
from thalweg._engines.fused.layout import ONE, OPTIMIZER, ZERO, Parameters, Settings, Shape, Work
from thalweg._engines.fused.rows import sum_rows
from thalweg._engines.interface import LEAST_GATE, SQUARES
from thalweg._maths.optimizers import RMSPROP_BETA

f32 = np.float32
_TINY = f32(1e-30)  # running sums are flushed below this, before they decay into slow subnormals
_AHEAD = 6


class Step(NamedTuple):
    """One step's constants."""

    optimizer: int
    rate: f32
    keep: f32  # 1 − η·decay
    beta1: f32
    beta2: f32
    fresh1: f32  # 1 − β₁
    fresh2: f32
    correct1: f32  # 1 / (1 − β₁ᵗ)
    correct2: f32
    epsilon: f32
    accumulator: f32


@helper
def _step(settings: Settings, rate: float, decay: float, t: int) -> Step:
    beta1, beta2 = settings.momentum, settings.beta2
    return Step(
        settings.optimizer, f32(rate), f32(1 - rate * decay),
        f32(beta1), f32(beta2), f32(1 - beta1), f32(1 - beta2),
        f32(1 / (1 - beta1 ** float(t))), f32(1 / (1 - beta2 ** float(t))),
        f32(settings.epsilon), f32(settings.accumulator),
    )  # fmt: skip


@helper
def _move(step: Step, parameters: Parameters, at: int, gradient: Float32s) -> Any:
    """Step the parameters from `at` on, and return the gradient's squared norm."""
    theta, first, second = parameters.theta[at:], parameters.first[at:], parameters.second[at:]
    squares = ZERO
    if step.optimizer == OPTIMIZER.sgd:
        for j in range(len(gradient)):
            squares += gradient[j] ** 2
            theta[j] = step.keep * theta[j] - step.rate * gradient[j]
    elif step.optimizer == OPTIMIZER.momentum:
        for j in range(len(gradient)):
            squares += gradient[j] ** 2
            v = step.beta1 * first[j] + gradient[j]
            first[j] = ZERO if abs(v) < _TINY else v
            theta[j] = step.keep * theta[j] - step.rate * v
    elif step.optimizer == OPTIMIZER.adagrad:
        for j in range(len(gradient)):
            g = gradient[j]
            squares += g * g
            second[j] = total = second[j] + g * g
            theta[j] = step.keep * theta[j] - step.rate * g / (
                np.sqrt(step.accumulator + total) + step.epsilon
            )
    elif step.optimizer == OPTIMIZER.rmsprop:
        for j in range(len(gradient)):
            g = gradient[j]
            squares += g * g
            v = f32(RMSPROP_BETA) * second[j] + f32(1 - RMSPROP_BETA) * g * g
            second[j] = ZERO if v < _TINY else v
            theta[j] = step.keep * theta[j] - step.rate * g / (np.sqrt(v) + step.epsilon)
    elif step.optimizer == OPTIMIZER.adam or step.optimizer == OPTIMIZER.hybrid:
        for j in range(len(gradient)):
            g = gradient[j]
            squares += g * g
            m = step.beta1 * first[j] + step.fresh1 * g
            v = step.beta2 * second[j] + step.fresh2 * g * g
            first[j], second[j] = ZERO if abs(m) < _TINY else m, ZERO if v < _TINY else v
            direction = m * step.correct1 / (np.sqrt(v * step.correct2) + step.epsilon)
            theta[j] = step.keep * theta[j] - step.rate * direction
    else:
        raise NotImplementedError
    return squares


@inlined
def _move_input(
    shape: Shape, step: Step, parameters: Parameters, work: Work, row: Any, gradient: Float32s
) -> Any:
    """Step one input's row of the first layer, and add the row's part to its gate's gradient."""
    width = len(gradient)
    if len(shape.gate_of_input):
        weights, gate, total = parameters.theta[row * width :], shape.gate_of_input[row], ZERO
        for j in range(width):
            total += weights[j] * gradient[j]
        work.gate_gradients[gate - shape.starts[-1]] += total / parameters.theta[gate]
    if step.optimizer != OPTIMIZER.hybrid:
        return _move(step, parameters, row * width, gradient)
    squares = sum_of_squares(gradient, width)
    parameters.second[np.uint64(row)] = total = parameters.second[np.uint64(row)] + squares / f32(width)
    rate = step.rate / (np.sqrt(step.accumulator + total) + step.epsilon)
    blend(step.keep, parameters.theta, row * width, -rate, gradient, 0, width)
    return squares


@helper
def _sort_entries(shape: Shape, settings: Settings, work: Work, rows: int, share: int) -> int:
    """A counting sort of this share's entries by input. Returns how many inputs are to be stepped.

    Each one's count is left as the end of its entries. No loop branches on the data: what is not wanted is
    written all the same, and overwritten by the next.
    """
    inputs, room, mask = shape.widths[0], len(work.columns), settings.shares - 1
    counts, touched = (
        work.counts[share * inputs :],
        work.touched[share * (len(work.touched) // settings.shares) :],
    )
    own, own_rows, size, count = work.own[2 * share * room :], work.own[(2 * share + 1) * room :], 0, 0
    for row in range(rows):
        for entry in range(work.firsts[row], work.lasts[row]):
            own[np.uint64(size)], own_rows[np.uint64(size)] = entry, row
            size += (work.columns[np.uint64(entry)] >> 4) & mask == share
    for k in range(size):
        column = np.uint64(work.columns[np.uint64(own[k])])
        earlier = counts[column]
        touched[np.uint64(count)], counts[column] = column, earlier + 1
        count += earlier == 0
    if not settings.lazy:
        count = 0
        for index in range(inputs):
            touched[count] = index
            count += (index >> 4) & mask == share
    start: Any = share * room
    for k in range(count):
        column = np.uint64(touched[k])
        counts[column], start = start, start + counts[column]
    for k in range(size):
        entry = np.uint64(own[k])  # type: ignore[assignment]
        column = np.uint64(work.columns[entry])
        place = np.uint64(counts[column])
        work.sorted_rows[place], work.sorted_values[place], counts[column] = (
            own_rows[k],
            work.values[entry],
            place + np.uint64(1),
        )
    return count


@helper
def _update_sparse(
    shape: Shape, settings: Settings, step: Step, parameters: Parameters, work: Work, rows: int, share: int,
    gradient: Float32s,
) -> float:  # fmt: skip
    """Step this share's inputs. Each one's gradient is the sum of Δ's rows, weighted by its entries."""
    width, deltas, count = (
        shape.widths[1],
        work.deltas[shape.places[1] :],
        _sort_entries(shape, settings, work, rows, share),
    )
    ends, touched = (
        work.counts[share * shape.widths[0] :],
        work.touched[share * (len(work.touched) // settings.shares) :],
    )
    start, squares = share * len(work.columns), 0.0
    for index in range(count):
        column, coming = np.uint64(touched[index]), touched[np.uint64(min(index + _AHEAD, count - 1))]
        prefetch(parameters.second, coming)
        for j in range(coming * width, (coming + 1) * width, LANES):
            prefetch(parameters.theta, j)
            if step.optimizer != OPTIMIZER.hybrid:
                prefetch(parameters.first, j)
                prefetch(parameters.second, j)
        end: Any = np.int64(ends[column])
        ends[column] = 0
        sum_rows(deltas, width, work.sorted_rows, work.sorted_values, start, end, gradient, 0)
        squares += _move_input(shape, step, parameters, work, np.int64(column), gradient)
        start = end
    return squares


@helper
def _project(shape: Shape, theta: Float32s) -> None:
    """Zero each weight of a monotone network that has the wrong sign."""
    table = shape.signed_rows
    for at in range(0, len(table), 4):
        weights, source, targets = theta[table[at] :], f32(table[at + 2]), shape.unit_signs[table[at + 3] :]
        for j in range(table[at + 1]):
            weights[j] = ZERO if weights[j] * source * targets[j] <= ZERO else weights[j]


@helper
def update(
    shape: Shape, settings: Settings, parameters: Parameters, work: Work, rows: int, share: int,
    rate: float, t: int, gradients: Float32s, totals: Float64s,
) -> None:  # fmt: skip
    """Step this share's block of every layer's weights, and of its biases."""
    room = len(gradients)
    dense_rate = rate * settings.head_rate if settings.optimizer == OPTIMIZER.hybrid else rate
    input_step = _step(settings, rate, settings.weight_decay, t)
    weight_step = _step(settings, dense_rate, settings.weight_decay, t)
    bias_step = _step(settings, 0.0 if settings.fixed_biases else dense_rate, 0.0, t)
    for layer in range(shape.whole_layers):
        fan_in, fan_out, start = shape.widths[layer], shape.widths[layer + 1], shape.starts[layer]
        deltas, squares = work.deltas[shape.places[layer + 1] :], 0.0
        if layer == 0 and shape.sparse:
            squares += _update_sparse(
                shape, settings, input_step, parameters, work, rows, share, gradients[:fan_out]
            )
        else:
            stop = fan_in * (share + 1) // settings.shares
            for low in range(fan_in * share // settings.shares, stop, room // fan_out):
                block = min(room // fan_out, stop - low)
                a = work.inputs[shape.places[layer] + low :]
                multiply(shape.blas, (block, rows, fan_out), a, fan_in, True, deltas, gradients)
                if layer == 0 and (settings.optimizer == OPTIMIZER.hybrid or len(shape.gate_of_input)):
                    for j in range(block):
                        gradient = gradients[j * fan_out : (j + 1) * fan_out]
                        squares += _move_input(shape, input_step, parameters, work, low + j, gradient)
                else:
                    squares += _move(
                        weight_step, parameters, start + low * fan_out, gradients[: block * fan_out]
                    )

        low, high = fan_out * share // settings.shares, fan_out * (share + 1) // settings.shares
        for j in range(high - low):
            gradients[j] = 0
        for row in range(rows):
            blend(ONE, gradients, 0, ONE, deltas, row * fan_out + low, high - low)
        squares += _move(bias_step, parameters, start + fan_in * fan_out + low, gradients[: high - low])
        totals[SQUARES + layer] += squares

    gate_step = _step(settings, dense_rate * settings.gate_rate, settings.gate_decay, t)
    _move(gate_step, parameters, shape.starts[-1], work.gate_gradients)
    gates = parameters.theta[shape.starts[-1] :]
    for j in range(len(gates)):
        gates[j] = max(gates[j] - gate_step.rate * f32(settings.gate_shrinkage), f32(LEAST_GATE))
        work.gate_gradients[j] = 0
    _project(shape, parameters.theta)
