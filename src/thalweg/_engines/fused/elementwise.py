"""Activations over runs of float32, in forms that vectorise."""

import numpy as np

from thalweg._compiled.instructions import LANES, blend_lanes, float_from_bits, square_lanes
from thalweg._compiled.jit import Float32s, helper, inlined
from thalweg._engines import noise
from thalweg._engines.fused.layout import ACTIVATION, ONE, ZERO
from thalweg._maths.activations import LEAK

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
def activate(activation: int, z: Float32s, derivatives: Float32s) -> None:
    """Replace z by f(z), and leave f′(z) in `derivatives`."""
    if activation == ACTIVATION.relu:
        for j in range(len(z)):
            derivatives[j] = ZERO if z[j] < 0 else ONE
            z[j] = ZERO if z[j] < 0 else z[j]
    elif activation == ACTIVATION.leaky_relu:
        for j in range(len(z)):
            derivatives[j] = ONE if z[j] > 0 else f32(LEAK)
            z[j] *= derivatives[j]
    elif activation == ACTIVATION.sigmoid:
        for j in range(len(z)):
            e = decay(abs(z[j]))
            high = ONE / (ONE + e)
            derivatives[j] = e * high * high
            z[j] = e * high if z[j] < 0 else high
    elif activation == ACTIVATION.tanh:
        for j in range(len(z)):
            size, e = abs(z[j]), decay(f32(2) * abs(z[j]))
            near_zero = size * (ONE - size * size * (f32(1 / 3) - size * size * f32(2 / 15)))
            a = near_zero if size < f32(0.08) else (ONE - e) / (ONE + e)
            derivatives[j] = ONE - a * a
            z[j] = -a if z[j] < 0 else a
    elif activation == ACTIVATION.linear:
        for j in range(len(z)):
            derivatives[j] = ONE
    else:
        raise NotImplementedError


@helper
def drop(share: float, salted: int, first: int, values: Float32s, derivatives: Float32s) -> None:
    """Zero a `share` of the values and their derivatives, and scale up the rest; `first` is their place."""
    limit, scale = np.uint32(cutoff(share)), f32(1 / (1 - share))
    for j in range(len(values)):
        mask = scale if draw(first + j, salted) >= limit else ZERO
        values[j] *= mask
        derivatives[j] *= mask
