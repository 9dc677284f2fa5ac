"""Naming how a descent ended, from its last steps. No test here depends on the loss's units."""

from collections.abc import Callable

import numpy as np
from numpy.linalg import norm

from thalweg._maths.activations import Array
from thalweg._maths.curvature import gradient_at, largest_curvature
from thalweg._maths.optimizers import Rule, stability_bound

RECENT = 12  # points that show how the path is moving now
NEARLY = 1 - 1e-6
ADAPTIVE = ("adam", "adagrad")


def motion(points: Array, gradients: Array, losses: Array, rule: Rule, rate: float) -> str:
    """Whether a path that is still moving has "diverged", is "oscillating", or is "descending"."""
    points, gradients = (rows[-RECENT:].reshape(-1, points[0].size) for rows in (points, gradients))
    # Differencing again and again cancels whatever drifts, and leaves the direction that alternates.
    # Each difference also shows a curvature that the path met, which on a quadratic is at most λ.
    moves, changes, curvatures = points, gradients, []
    while len(moves) > 1:
        moves, changes = np.diff(moves, axis=0) / 2, np.diff(changes, axis=0) / 2
        for move, change in zip(moves, changes, strict=True):
            if np.abs(move).max() > 1e-12 * np.abs(points).max() and move @ change > 0:
                curvatures.append(np.hypot.reduce(change) / np.hypot.reduce(move))
    slopes = gradients @ (changes[0] / (np.abs(changes).max() or 1))
    too_fast = rate * max(curvatures, default=0) >= NEARLY * stability_bound(rule)

    # Under its limit, momentum may swing far uphill, but it comes back.
    if rule.name == "momentum" and not too_fast and curvatures:
        return "descending"
    latest = losses[-5:]
    rising = len(latest) > 1 and (np.diff(latest) > 1e-12 * np.abs(latest[1:])).all()
    if rising and (losses[-1] > losses[0] or (too_fast and rule.name not in ADAPTIVE)):
        return "diverged"
    if curvatures and (too_fast or rule.name in ADAPTIVE):
        alternates = (np.abs(np.diff(np.sign(slopes[-4:]))) == 2).all()
        earlier, later = np.array_split(np.abs(slopes), 2)
        if alternates and later.max() >= NEARLY * np.median(earlier):
            return "oscillating"
    return "descending"


def is_at_rest(gradient: Callable, points: Array, following: Array, rule: Rule, moving: str) -> bool:
    """Whether the next step, and the way to where the gradient vanishes, are both negligibly short."""
    if moving != "descending" and rule.name not in ADAPTIVE:
        return False
    end = points[-1, ...]
    reach = 1e-4 * min(np.abs(points - end).max(), 1) + 1e-12 * np.abs(end).max()
    if np.abs(following - end).max() > reach:
        return False
    here = gradient_at(gradient, end)
    steepest = np.abs(here).max()
    if steepest == 0:
        return True
    further = gradient_at(gradient, np.asarray(end - reach * (here / steepest)))
    return bool(np.abs(further - here).max() >= steepest)


def is_minimum(loss: Callable[[Array], float], gradient: Callable, point: Array) -> bool:
    """Whether nothing curves downwards here, and no nearby point is lower, as one is beside w³ at 0."""
    upwards = largest_curvature(gradient, point)
    downwards = largest_curvature(lambda p: -gradient_at(gradient, np.asarray(p)), point)
    if downwards > 1e-3 * max(upwards, 0):
        return False
    here, slope = loss(point), gradient_at(gradient, point)
    axes = np.eye(min(point.size, 8), point.size)
    for direction in (*axes, *np.random.default_rng(0).standard_normal((8, point.size))):
        nudge = 1e-3 * direction.reshape(point.shape)
        floor = here - norm(slope) * norm(nudge) - 1e-13 * abs(here)
        if min(loss(np.asarray(point + nudge)), loss(np.asarray(point - nudge))) < floor:
            return False
    return True
