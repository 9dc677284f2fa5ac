"""Activations and heads over runs of float32, in forms that vectorise."""

import numpy as np

from thalweg._compiled.instructions import LANES, blend_lanes, float_from_bits, square_lanes
from thalweg._compiled.jit import Float32s, helper, inlined
from thalweg._engines import noise
from thalweg._engines.fused.layout import (
    IDENTITY_HEAD,
    ONE,
    RELU,
    SIGMOID,
    SOFTMAX_HEAD,
    TANH,
    ZERO,
)

f32 = np.float32
draw, salt, cutoff = inlined(noise.draw), inlined(noise.salt), inlined(noise.cutoff)


@inlined
def blend(keep: f32, y: Float32s, at: int, add: f32, x: Float32s, source: int, count: int) -> None:
    """y[at:at+count] = keep * y[at:at+count] + add * x[source:source+count]

    Rows of a sparse layer are too short for the loops that the compiler writes by itself.
    """
    whole = count & -LANES
    for j in range(0, whole, LANES):
        blend_lanes(keep, y, at + j, add, x, source + j)
    for j in range(count & (LANES - 1)):
        place = np.uint64(at + whole + j)
        y[place] = keep * y[place] + add * x[np.uint64(source + whole + j)]


@inlined
def sum_of_squares(x: Float32s, count: int) -> f32:
    whole, total = count & -LANES, ZERO
    for j in range(0, whole, LANES):
        total += square_lanes(x, j)
    for j in range(count & (LANES - 1)):
        total += x[np.uint64(whole + j)] ** 2
    return total


@inlined
def decay(x: f32) -> f32:
    """e⁻ˣ for x ≥ 0, as 2ⁿ times a Taylor series. Zero beyond 30, so that no product goes subnormal."""
    y = -x if x < f32(30) else f32(-30)
    n = np.floor(y * f32(1.442695) + f32(0.5))
    r = y - n * f32(0.6931472)
    series = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = ONE + r * (ONE + r * (f32(1 / 2) + r * (f32(1 / 6) + r * series)))
    return series * float_from_bits(np.int32((np.int32(n) + 127) << 23)) if x < f32(30) else ZERO


@inlined
def log1p(e: f32) -> f32:
    """log(1 + e) for 0 ≤ e ≤ 1, as 2·artanh(e / (2 + e))."""
    s = e / (f32(2) + e)
    q = s * s
    tail = f32(1 / 7) + q * (f32(1 / 9) + q * (f32(1 / 11) + q * f32(1 / 13)))
    return f32(2) * s * (ONE + q * (f32(1 / 3) + q * (f32(1 / 5) + q * tail)))


@helper
def activate(activation: int, z: Float32s, gates: Float32s) -> None:
    """Replace z by f(z), and leave f′(z) in `gates`."""
    if activation == RELU:
        for j in range(len(z)):
            gates[j] = ZERO if z[j] < 0 else ONE
            z[j] = ZERO if z[j] < 0 else z[j]
    elif activation == SIGMOID:
        for j in range(len(z)):
            e = decay(abs(z[j]))
            high = ONE / (ONE + e)
            gates[j] = e * high * high
            z[j] = e * high if z[j] < 0 else high
    elif activation == TANH:
        for j in range(len(z)):
            size, e = abs(z[j]), decay(f32(2) * abs(z[j]))
            near_zero = size * (ONE - size * size * (f32(1 / 3) - size * size * f32(2 / 15)))
            a = near_zero if size < f32(0.08) else (ONE - e) / (ONE + e)
            gates[j] = ONE - a * a
            z[j] = -a if z[j] < 0 else a
    else:
        for j in range(len(z)):
            gates[j] = ONE


@helper
def drop(share: float, salted: int, first: int, values: Float32s, gates: Float32s) -> None:
    """Zero a `share` of the values and their gates, and scale up the rest; `first` is their place."""
    limit, scale = np.uint32(cutoff(share)), f32(1 / (1 - share))
    for j in range(len(values)):
        mask = scale if draw(first + j, salted) >= limit else ZERO
        values[j] *= mask
        gates[j] *= mask


@inlined
def _ordered(x: f32) -> np.int32:
    """An integer that sorts as x does, since a maximum vectorises over integers but not over floats."""
    bits = f32(x).view(np.int32)
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inlined
def first_choice(z: Float32s) -> int:
    """The index of the first largest value."""
    top, index = np.int32(-(2**31)), np.int32(len(z) - 1)
    for j in range(len(z)):
        top = max(top, _ordered(z[j]))
    for j in range(len(z)):
        index = min(index, np.int32(j) if _ordered(z[j]) == top else np.int32(2**31 - 1))
    return int(index)


@inlined
def apply_head(head: int, z: Float32s, top: f32, output: Float32s) -> f32:
    """Leave one row's ŷ in `output`, and return the part of its loss that does not depend on y."""
    total = ZERO
    if head == SOFTMAX_HEAD:
        for j in range(len(z)):
            output[j] = decay(top - z[j])
            total += output[j]
        for j in range(len(z)):
            output[j] *= ONE / total
        return top + np.log(total)
    if head == IDENTITY_HEAD:
        for j in range(len(z)):
            output[j] = z[j]
        return ZERO
    for j in range(len(z)):
        e = decay(abs(z[j]))
        output[j] = (e if z[j] < 0 else ONE) / (ONE + e)
        total += (ZERO if z[j] < 0 else z[j]) + log1p(e)
    return total
