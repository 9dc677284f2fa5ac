"""Gradient descent on any function, keeping every step."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from thalweg._errors import InputError
from thalweg._explain.path_drawing import draw_path
from thalweg._maths.activations import Array
from thalweg._maths.custom import named
from thalweg._maths.functions import as_point, gradient_at, loss_at, overflowing
from thalweg._maths.optimizers import OPTIMIZERS, Optimizer, Rule, step
from thalweg._maths.outcome import is_minimum, outcome


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """Where a descent went. `points` and `losses` have a row for the start and one for each step.

    `outcome` is "converged" (at rest in a minimum), "saddle" (at rest elsewhere), "diverged" (the loss
    is rising for good), "oscillating" (its swings are not dying down) or "descending".
    After an overflow, the remaining points are NaN and their losses infinite.
    """

    points: NDArray[np.float64]
    losses: NDArray[np.float64]
    outcome: str
    _loss: Callable[[Array], float] | None = None  # for the drawing

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loss": None}  # a lambda cannot be pickled

    def __repr__(self) -> str:
        first, last = self.losses[[0, -1]]
        return f"Path(outcome={self.outcome!r}, steps={len(self.losses) - 1}, loss={first:.4g} → {last:.4g})"

    def _repr_svg_(self) -> str:
        return draw_path(self.points, self.losses, self.outcome, self._loss)


def descend(
    loss: Callable[[Any], Any],
    gradient: Callable[[Any], ArrayLike],
    start: ArrayLike,
    learning_rate: float = 0.1,
    steps: int = 100,
    *,
    optimizer: str | Optimizer = "sgd",
    momentum: float = 0.9,
) -> Path:
    """Take steps θ ← θ − η∇L on any function, and keep every one.

    Parameters
    ----------
    loss, gradient : callable
        Map a point to the loss there, and to its gradient.
    start : float or array-like
        The first point.
    learning_rate : float, default=0.1
        The step size η.
    steps : int, default=100
        How many steps to take.
    optimizer : {"sgd", "momentum", "adam", "adagrad", "rmsprop"} or Optimizer, default="sgd"
        How a gradient becomes a step.
    momentum : float, default=0.9
        Momentum's β, or Adam's β₁.

    Returns
    -------
    Path
        Its `points` and `losses` have an entry for the start and one for each step. Its `outcome` is
        "converged", "saddle", "diverged", "oscillating" or "descending". It draws itself in a notebook.

    Notes
    -----
    To name the outcome of a path that has turned back or stopped, the functions are called for some 500
    steps more.

    Examples
    --------
    >>> import thalweg
    >>> thalweg.descend(lambda w: w**2, lambda w: 2 * w, 1.0, learning_rate=0.1, steps=5).points
    array([1.     , 0.8    , 0.64   , 0.512  , 0.4096 , 0.32768])
    """
    _check_settings(learning_rate, steps, optimizer, momentum)
    rule, theta = Rule(named(optimizer), momentum), as_point(start, "start")
    points, losses = np.full((steps + 1, *theta.shape), np.nan), np.full(steps + 1, np.inf)
    measure = partial(loss_at, loss)
    walk = _walk(measure, gradient, theta, rule, learning_rate)

    with np.errstate(all="ignore"):
        for t in range(steps + 1):
            points[t], losses[t], finite = next(walk)
            if not finite:
                if t == 0:
                    raise InputError("The loss or its gradient is not finite at the start. Start elsewhere.")
                return Path(points, losses, "diverged", measure)
        ending = outcome(points, losses, _further(walk), gradient, rule)
        if ending == "at rest":
            ending = "converged" if is_minimum(measure, gradient, points[-1, ...]) else "saddle"
    return Path(points, losses, ending, measure)


def _walk(
    loss: Callable[[Array], float],
    gradient: Callable[[Any], ArrayLike],
    theta: Array,
    rule: Rule,
    rate: float,
) -> Iterator[tuple[Array, float, bool]]:
    """Each point and its loss, and whether that and the gradient are finite. It ends when they are not."""
    first = second = np.zeros_like(theta)
    optimizer, memory = OPTIMIZERS[rule.name], dict[str, Any]()
    for t in count(1):
        value = loss(theta)
        g = overflowing(partial(gradient_at, gradient), theta) if math.isfinite(value) else math.inf
        finite = bool(np.isfinite(g).all())
        yield theta, value, finite
        if not finite:
            return
        if optimizer.step:
            theta = optimizer.step(theta, g, rate, memory)
        else:
            direction, first, second = optimizer.update(rule, np.asarray(g, float), first, second, t)
            theta = np.asarray(step(theta, direction, rate))


def _further(walk: Iterator[tuple[Array, float, bool]]) -> Iterator[tuple[Array, float]]:
    """The caller did not ask for these steps, so a function that fails on one only cuts them short."""
    with suppress(Exception):
        for point, loss, finite in walk:
            yield point, loss if finite else math.inf


def _check_settings(rate: float, steps: int, optimizer: Any, momentum: float) -> None:
    if not (isinstance(rate, Real) and 0 < rate < math.inf):
        raise InputError(f"learning_rate must be a positive number, such as 0.1, not {rate!r}.")
    if not (isinstance(steps, Integral) and steps >= 0):
        raise InputError(f"steps must be a whole number, 0 or more, not {steps!r}.")
    names = [name for name, entry in OPTIMIZERS.items() if not entry.rowwise]  # a point has no layers
    if optimizer not in names and not isinstance(optimizer, Optimizer):
        raise InputError(f"optimizer must be one of {', '.join(names)}, or an Optimizer, not {optimizer!r}.")
    if not (isinstance(momentum, Real) and 0 <= momentum < 1):
        raise InputError(f"momentum must be at least 0 and below 1, not {momentum!r}.")
