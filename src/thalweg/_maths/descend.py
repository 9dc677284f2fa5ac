"""Gradient descent on any function, keeping every step."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from thalweg._errors import InputError
from thalweg._maths.activations import Array
from thalweg._maths.curvature import as_point, gradient_at
from thalweg._maths.optimizers import OPTIMIZERS, Rule, step
from thalweg._maths.outcome import is_at_rest, is_minimum, motion


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """Where a descent went. `points` and `losses` have a row for the start and one for each step.

    `outcome` is "converged" (at rest in a minimum), "saddle" (at rest elsewhere), "diverged" (the loss
    is growing), "oscillating" (a direction alternates without shrinking) or "descending".
    After an overflow, the remaining points are NaN and their losses infinite.
    """

    points: NDArray[np.float64]
    losses: NDArray[np.float64]
    outcome: str

    def __repr__(self) -> str:
        first, last = self.losses[[0, -1]]
        return f"Path(outcome={self.outcome!r}, steps={len(self.losses) - 1}, loss={first:.4g} → {last:.4g})"

    def _repr_svg_(self) -> str:
        from thalweg._explain.path_drawing import draw_path

        return draw_path(self.points, self.losses, self.outcome)


def descend(
    loss: Callable[[Any], Any],
    gradient: Callable[[Any], ArrayLike],
    start: ArrayLike,
    learning_rate: float = 0.1,
    steps: int = 100,
    *,
    optimizer: str = "sgd",
    momentum: float = 0.9,
) -> Path:
    """Take `steps` steps θ ← θ − η∇L from `start`, a number or an array.

    `optimizer` is "sgd", "momentum", "adam" or "adagrad"; `momentum` is β, or Adam's β₁.

    >>> descend(lambda w: w**2, lambda w: 2 * w, 1.0, learning_rate=0.1, steps=5).points
    array([1.     , 0.8    , 0.64   , 0.512  , 0.4096 , 0.32768])
    """
    _check_settings(learning_rate, steps, optimizer, momentum)
    rule, theta = Rule(optimizer, momentum), as_point(start, "start")
    points = np.full((steps + 1, *theta.shape), np.nan)
    gradients, losses = points.copy(), np.full(steps + 1, np.inf)
    first = second = np.zeros_like(theta)

    with np.errstate(all="ignore"):
        for t in range(steps + 1):
            points[t], losses[t] = theta, _loss_at(loss, theta)
            if math.isfinite(losses[t]):
                gradients[t] = _overflowing(lambda point: gradient_at(gradient, point), theta)
            if not np.isfinite(gradients[t]).all():
                if t == 0:
                    raise InputError("The loss or its gradient is not finite at the start. Start elsewhere.")
                return Path(points, losses, "diverged")
            direction, first, second = OPTIMIZERS[optimizer].update(rule, gradients[t], first, second, t + 1)
            theta = np.asarray(step(theta, direction, learning_rate))

        outcome = motion(points, gradients, losses, rule, learning_rate)
        if is_at_rest(gradient, points, theta, rule, outcome):
            lowest = is_minimum(lambda point: _loss_at(loss, point), gradient, points[-1, ...])
            outcome = "converged" if lowest else "saddle"
    return Path(points, losses, outcome)


def _loss_at(loss: Callable[[Any], Any], point: Array) -> float:
    if not callable(loss):
        raise InputError("loss must be a function of the point, such as lambda w: w**2.")
    value = np.asarray(_overflowing(loss, point.copy()[()]))
    if value.size != 1 or value.dtype.kind not in "fiu":
        raise InputError(f"loss must return one number, but returned {value!r}.")
    return float(value.item())


def _overflowing(function: Callable[[Any], Any], point: Array) -> Any:
    """Python's own floats raise where NumPy's give infinity."""
    try:
        return function(point) if np.isfinite(point).all() else math.inf
    except OverflowError:
        return math.inf


def _check_settings(rate: float, steps: int, optimizer: str, momentum: float) -> None:
    if not (isinstance(rate, Real) and 0 < rate < math.inf):
        raise InputError(f"learning_rate must be a positive number, such as 0.1, not {rate!r}.")
    if not (isinstance(steps, Integral) and steps >= 0):
        raise InputError(f"steps must be a whole number, 0 or more, not {steps!r}.")
    names = [name for name, entry in OPTIMIZERS.items() if not entry.rowwise]  # a point has no layers
    if optimizer not in names:
        raise InputError(f"optimizer must be one of {', '.join(names)}, not {optimizer!r}.")
    if not (isinstance(momentum, Real) and 0 <= momentum < 1):
        raise InputError(f"momentum must be at least 0 and below 1, not {momentum!r}.")
