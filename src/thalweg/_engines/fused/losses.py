"""The losses of `_maths`, a row at a time: from the output's Z to ℓ and Δ."""

import numpy as np

from thalweg._compiled.jit import Float32s, Float64s, Int32s, Int64s, helper, inlined
from thalweg._engines.fused.elementwise import decay, log1p
from thalweg._engines.fused.layout import LOSS_CODE, ONE, OUTPUT, ZERO, Data, Shape, Work
from thalweg._engines.interface import HITS, LOSS

f32 = np.float32


@inlined
def _ordered(x: f32) -> np.int32:
    """An integer that sorts as x does, since a maximum vectorises over integers but not over floats."""
    bits = f32(x).view(np.int32)
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inlined
def _first_choice(z: Float32s) -> int:
    """The index of the first largest value."""
    top, index = np.int32(-(2**31)), np.int32(len(z) - 1)
    for j in range(len(z)):
        top = max(top, _ordered(z[j]))
    for j in range(len(z)):
        index = min(index, np.int32(j) if _ordered(z[j]) == top else np.int32(2**31 - 1))
    return int(index)


@inlined
def _activate_output(activation: int, z: Float32s, top: f32, output: Float32s) -> f32:
    """Leave ŷ in `output`, and return the part of the cross-entropy or Poisson loss that has no y in it."""
    total = ZERO
    if activation == OUTPUT.softmax:
        for j in range(len(z)):
            output[j] = decay(top - z[j])
            total += output[j]
        for j in range(len(z)):
            output[j] *= ONE / total
        return top + np.log(total)
    if activation == OUTPUT.sigmoid:
        for j in range(len(z)):
            e = decay(abs(z[j]))
            output[j] = (e if z[j] < 0 else ONE) / (ONE + e)
            total += (ZERO if z[j] < 0 else z[j]) + log1p(e)
        return total
    if activation != OUTPUT.linear and activation != OUTPUT.exp:
        raise NotImplementedError
    for j in range(len(z)):
        output[j] = z[j] if activation == OUTPUT.linear else np.exp(z[j])
        total += output[j]
    return total


@helper
def _loss_of_error(shape: Shape, output: Float32s, delta: Float32s) -> f32:
    """Return ℓ from the errors ŷ − y in `delta`, and leave ∂ℓ/∂z there. Huber's δ is 1."""
    loss, mean = ZERO, ZERO
    for j in range(len(delta)):
        e = delta[j]
        if shape.loss == LOSS_CODE.squared_error or shape.loss == LOSS_CODE.huber:
            gradient = e if shape.loss == LOSS_CODE.squared_error else min(max(e, -ONE), ONE)
            loss += gradient * (e - gradient / f32(2))
        elif shape.loss == LOSS_CODE.absolute_error or shape.loss == LOSS_CODE.quantile:
            sign = ONE if e > 0 else -ONE if e < 0 else ZERO
            gradient = (
                sign
                if shape.loss == LOSS_CODE.absolute_error
                else (sign + ONE) / f32(2) - f32(shape.quantile)
            )
            loss += gradient * e
        else:
            raise NotImplementedError
        if shape.output_activation == OUTPUT.sigmoid:
            gradient *= ONE - output[j]
        delta[j] = gradient if shape.output_activation == OUTPUT.linear else gradient * output[j]
        mean += delta[j]
    if shape.output_activation == OUTPUT.softmax:
        for j in range(len(delta)):
            delta[j] -= mean * output[j]
    return loss


@helper
def compare(
    shape: Shape, data: Data, work: Work, rows: Int64s, low: int, high: int, width: int, slots: Int32s,
    totals: Float64s,
) -> None:  # fmt: skip
    """Δ = (∂ℓ/∂Z)/B at the output, with the rows' losses and hits added to `totals`.

    Z has `width` columns. If those are a sample of the classes, `slots` has each label's column.
    """
    of_error = shape.loss != LOSS_CODE.cross_entropy and shape.loss != LOSS_CODE.poisson
    for row in range(low, high):
        at, weight = shape.places[-1] + row * width, data.weight[rows[row]]
        z, delta = work.inputs[at : at + width], work.deltas[at : at + width]
        output, choice = work.derivatives[at : at + width], _first_choice(z)
        loss, chosen = _activate_output(shape.output_activation, z, z[choice], delta), False
        if of_error:
            for j in range(width):
                output[j] = delta[j]
        for entry in range(data.target_indptr[rows[row]], data.target_indptr[rows[row] + 1]):
            label, y = data.target_indices[entry], data.target_values[entry]
            label = slots[label] if len(slots) else label
            delta[label] -= y
            loss -= y * z[label]
            chosen |= label == choice and y > 0.5
            if shape.loss == LOSS_CODE.poisson and y > 0:
                loss += y * (np.log(y) - ONE)
        if shape.loss == LOSS_CODE.cross_entropy or shape.loss == LOSS_CODE.squared_error:
            totals[HITS] += chosen == (z[0] > 0) if width == 1 else chosen
        else:
            for j in range(width):
                totals[HITS] += weight * delta[j] ** 2
        totals[LOSS] += weight * (_loss_of_error(shape, output, delta) if of_error else loss)
        weight /= f32(len(rows))
        for j in range(width):
            delta[j] *= weight
