"""Checking a gradient against the definition of a derivative: nudge the point, and watch the loss."""

from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thalweg._errors import InputError
from thalweg._maths.activations import Array
from thalweg._maths.functions import as_point, gradient_at, loss_at


def gradient_error(
    loss: Callable[[Array], float], gradient_vector: Array | Callable[[Array], Array], point: Array
) -> float:
    """The worst relative error of ∇L·d against (L(θ + hd) − L(θ − hd)) / 2h, over random directions d.

    A right gradient gives about 1e-8, and a wrong one far more. `loss` must compute in float64.

    Exactly on a ReLU's kink there is no derivative to compare with. Given the gradient as a function of
    the point, the check moves a little off such kinks and covers every parameter. Given only its value,
    it has to pass over the directions that cross one.
    """
    random = np.random.default_rng(0)
    point = np.asarray(point, dtype=float)
    if callable(gradient_vector):
        point = point + random.normal(scale=1e-3, size=point.size)
        gradient_vector = gradient_vector(point)
    gradient, here = np.asarray(gradient_vector, dtype=float), loss(point)
    if not (np.isfinite(here) and np.isfinite(gradient).all()):
        return np.inf

    def error_along(part: slice) -> float:
        direction = np.zeros_like(point)
        direction[part] = random.choice([-1, 1], size=direction[part].size)
        direction[part] *= random.uniform(0.5, 1.5, size=direction[part].size)
        claimed = gradient @ direction
        # Below this floor, a slope is lost in the rounding of the loss itself.
        size = max(float(np.linalg.norm(gradient[part])), 1e-4 * abs(here), 1e-8)
        error, bends = np.inf, []
        # A right gradient agrees at some h, between bends and rounding. A wrong one agrees at none.
        for h in (1e-5, 1e-4, 1e-6, 1e-7, 1e-8, 1e-9):
            ahead = (loss(point + h * direction) - here) / h
            behind = (here - loss(point - h * direction)) / h
            measured = (ahead + behind) / 2
            if not np.isfinite(measured):
                return np.inf
            error = min(error, abs(measured - claimed) / max(size, abs(measured)))
            if error < 1e-8:
                return error
            bends.append(max(abs(ahead - behind) - 1e-15 * abs(here) / h, 0))
        # A smooth loss bends a tenth as much over a tenth of the nudge; a kink bends as much over any.
        on_kink = min(bends[-2:]) > 0.3 * max(bends[-2:])
        return 0.0 if on_kink else error

    return float(max(error_along(part) for part in _parts(point.size) for _ in range(2)))


def function_error(f: Callable[[Any], Any], gradient: Callable[[Any], ArrayLike], point: ArrayLike) -> float:
    """`gradient_error` for a caller's functions, whose point may have any shape and any units."""
    point = as_point(point, "point")

    def error_in(units: Array) -> float:
        def at(scaled: Array) -> Array:
            return np.asarray(scaled.reshape(np.shape(units)) * units)

        return gradient_error(
            lambda scaled: loss_at(f, at(scaled)),
            lambda scaled: np.ravel(gradient_at(gradient, at(scaled)) * units),
            np.ravel(point / units),
        )

    with np.errstate(all="ignore"):
        if not (np.isfinite(loss_at(f, point)) and np.isfinite(gradient_at(gradient, point)).all()):
            raise InputError("The function or its gradient is not finite at this point. Choose another.")
        # Where a domain ends at zero, as a logarithm's does, only a nudge in proportion stays inside it.
        with suppress(ValueError):
            if np.isfinite(error := error_in(np.maximum(abs(point), 1))):
                return error
        return error_in(np.where(point == 0, 1, abs(point)))


def _parts(size: int) -> list[slice]:
    """Stretches of θ that shorten towards both ends, so that a large layer cannot drown a small one."""
    lengths = [4**power for power in range(size.bit_length()) if 2 * 4**power <= size]
    edges = sorted({0, size, *lengths, *(size - length for length in lengths)})
    return [slice(start, stop) for start, stop in pairwise(edges)]
