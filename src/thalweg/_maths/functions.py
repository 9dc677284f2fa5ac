"""Calling a caller's own loss and gradient, and checking what goes in and comes out."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thalweg._errors import InputError
from thalweg._maths.activations import Array


def as_point(value: ArrayLike, name: str) -> Array:
    """A caller's number or array as float64."""
    try:
        point = np.array(value, dtype=float)
    except (TypeError, ValueError):
        point = np.empty(0)
    if point.size == 0 or not np.isfinite(point).all():
        raise InputError(f"{name} must be a finite number or an array of them, not {value!r}.")
    return point


def gradient_at(gradient: Callable[[Any], ArrayLike], point: Array) -> Array:
    """Call a caller's gradient. Copies go both ways, since it may write to its argument or reuse a buffer."""
    if not callable(gradient):
        raise InputError("gradient must be a function of the point, such as lambda w: 2 * w.")
    value = np.array(gradient(point.copy()[()]))
    if value.size != point.size or value.dtype.kind not in "fiu":
        raise InputError(
            f"gradient must return one number for each of the point's {point.size}, but returned {value!r}."
        )
    return value.reshape(point.shape).astype(value.dtype if value.dtype.kind == "f" else float, copy=False)


def loss_at(loss: Callable[[Any], Any], point: Array) -> float:
    if not callable(loss):
        raise InputError("loss must be a function of the point, such as lambda w: w**2.")
    value = np.asarray(overflowing(loss, point.copy()[()]))
    if value.size != 1 or value.dtype.kind not in "fiu":
        raise InputError(f"loss must return one number, but returned {value!r}.")
    return float(value.item())


def overflowing(function: Callable[[Any], Any], point: Array) -> Any:
    """Python's own floats raise where NumPy's give infinity."""
    try:
        return function(point) if np.isfinite(point).all() else math.inf
    except OverflowError:
        return math.inf
