"""Naming how a descent stands after its last step. No test here depends on the loss's units.

The name must be true of the steps that were taken: a loss that has just climbed is not "descending", and
swings that are shrinking are not "oscillating", whatever comes later. But a few steps cannot tell a swing
that will die down from a cycle, or from a path that is running away. Where they leave it open, the descent is
followed further, a stretch of steps at a time.
"""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.linalg import norm

from thalweg._maths.activations import Array
from thalweg._maths.curvature import largest_curvature
from thalweg._maths.functions import gradient_at
from thalweg._maths.optimizers import Rule

STRETCHES = 16  # that a descent is followed for, at most
GLANCE = 8  # steps, which are the fewest that show whether a swing grows or shrinks
NEARLY = 1 - 1e-6


class Stretch(NamedTuple):
    width: float
    swing: float  # the furthest that a coordinate went both forwards and backwards
    unslowed: bool  # whether its last step was its longest
    lowest: float  # of its losses
    highest: float
    end: Array


def stretch_length(rule: Rule) -> int:
    """Enough steps for a swing to shrink to a fifth, since momentum's shrink by √β a step."""
    beta = rule.momentum if rule.name in ("momentum", "adam") else 0
    return 32 * round(min(max(0.1 / (1 - beta), 1), 10))


def outcome(
    points: Array, losses: Array, further: Iterator[tuple[Array, float]], gradient: Callable, rule: Rule
) -> str:
    """One of "at rest", "diverged", "oscillating" and "descending". `further` yields the steps to come."""
    length, rounding = stretch_length(rule), 1e-12 * np.abs(points).max()
    reach = 1e-4 * min(_width(points), 1) + 1e-12 * np.abs(points[-1]).max()
    rescales = rule.name in ("adam", "rmsprop")

    def rests(stretch: Stretch) -> bool:
        # Adam's and RMSProp's steps lengthen as their mean of g² decays, even at the very bottom.
        calm = not stretch.unslowed or stretch.width <= rounding or rescales
        return calm and stretch.width <= reach and _is_level(gradient, stretch.end, reach)

    recent = slice(-length - 1, None)
    swung = _measure(points[recent], losses[recent]).swing > rounding
    smooth = not swung and (np.diff(losses[recent]) < 0).all()
    following = list(islice(further, 1))
    if smooth and not (following and np.abs(following[0][0] - points[-1]).max() <= reach):
        return "descending"

    following += islice(further, length - 1 if smooth else 2 * length - 1)
    ahead: list[Stretch] = []
    settles = False
    for stretch in _stretches(points[-1], losses[-1], chain(following, further), length):
        settles = rests(stretch)
        if settles and not ahead:
            return "at rest"
        if smooth:
            return "descending"
        ahead.append(stretch)
        if settles:
            break
    if not settles and _runs_away(ahead, losses[0]):
        if losses[-1] > losses[-2] and all(stretch.lowest >= losses[-1] for stretch in ahead):
            return "diverged"
    elif not settles:
        settles = _dies_down(np.array([stretch.swing for stretch in ahead[STRETCHES // 2 :]]), rounding)

    crest = losses[recent][:-1].max()
    if losses[-1] > min(crest, losses[0]):
        return "oscillating"
    # A path that wanders for ever has calm moments too. Only rescaled steps can make one last.
    may_calm = settles or rescales
    if may_calm and _has_collapsed(points):
        return "descending"
    if _was_thrown(losses):
        return "oscillating"
    if settles and all(stretch.highest <= crest for stretch in ahead):
        return "descending"
    calming = may_calm and _is_calming(points, losses, [point for point, _ in following], length)
    return "descending" if calming else "oscillating"


def _width(points: Array) -> float:
    """The longest side of the box that holds these points."""
    return np.ptp(points, axis=0).max()


def _has_collapsed(points: Array) -> bool:
    """Whether the last four steps cover less than the four before, and a fifth of the last sixteen."""
    if len(points) <= GLANCE:
        return False
    return _width(points[-5:]) < min(_width(points[-9:-4]), _width(points[-2 * GLANCE - 1 :]) / 5)


def _was_thrown(losses: Array) -> bool:
    """Whether the loss has lately climbed a hundredfold above a calm spell.

    That takes swings that grow. A swing through the bottom climbs as a square, so at most 49-fold.
    """
    heights = losses[-4 * GLANCE - 1 :] - losses[-4 * GLANCE - 1 :].min()
    if len(heights) <= GLANCE:
        return False
    return heights[-5:].max() > 100 * sliding_window_view(heights, GLANCE + 1).max(axis=1).min()


def _is_calming(points: Array, losses: Array, to_come: list[Array], length: int) -> bool:
    """Whether the path is travelling downhill more than it swings, or its swings are shrinking about now.

    Three spans in a row must each be narrower than the one before. Short spans are tried first.
    """
    last = _measure(points[-GLANCE - 1 :], losses[-GLANCE - 1 :])
    if last.width > 2 * last.swing and losses[-1] < losses[-GLANCE - 1 : -1].min():
        return True
    path = np.array([*points[-3 * length - 1 :], *to_come])
    now = len(path) - len(to_come) - 1
    for size in (GLANCE, length // 2, length):
        starts = [
            first for first in range(now - 3 * size, now + size + 1, size) if -size < first < len(path) - 1
        ]
        widths = [_width(path[max(first, 0) : first + size + 1]) for first in starts]
        for a, b, c, middle in zip(widths, widths[1:], widths[2:], starts[1:], strict=False):
            if a > b > c and a > 3 * c:
                return True
            if a < b < c and c > 3 * a and middle < now:
                return False
    return False


def _measure(points: Array, losses: Array) -> Stretch:
    moves = np.diff(points.reshape(len(points), -1), axis=0)
    swing = np.minimum(moves.clip(min=0).sum(axis=0), -moves.clip(max=0).sum(axis=0)).max()
    lengths = np.abs(moves).max(axis=1)
    unslowed = len(lengths) > 0 and lengths[-1] >= NEARLY * lengths.max()
    return Stretch(_width(points), swing, unslowed, losses.min(), losses.max(), points[-1, ...].copy())


def _stretches(
    point: Array, loss: float, further: Iterator[tuple[Array, float]], length: int
) -> Iterator[Stretch]:
    """Each starts where the one before ended."""
    for _ in range(STRETCHES):
        steps = [(point, loss), *islice(further, length)]
        if len(steps) == 1:
            return
        yield _measure(*map(np.array, zip(*steps, strict=True)))
        point, loss = steps[-1]


def _is_level(gradient: Callable, point: Array, reach: float) -> bool:
    """Whether the gradient vanishes within `reach`."""
    here = gradient_at(gradient, point)
    steepest = np.abs(here).max()
    if steepest == 0:
        return True
    further = gradient_at(gradient, np.asarray(point - reach * (here / steepest)))
    return bool(np.abs(further - here).max() >= steepest)


def _runs_away(ahead: list[Stretch], start: float) -> bool:
    """Whether the loss overflows, or passes the start's and keeps rising with no sign of levelling off."""
    peaks = np.array([stretch.highest for stretch in ahead])
    if not np.isfinite(peaks).all():
        return True
    if len(peaks) < STRETCHES or peaks[-1] <= start:
        return False
    rises = np.diff(peaks[STRETCHES // 2 :])
    return bool(rises.min() > 1e-9 * abs(peaks[STRETCHES // 2]) and rises[-1] > rises[0] / 2)


def _dies_down(swings: Array, rounding: float) -> bool:
    """Whether the swings stop, shrink a hundredfold, or shrink at a pace that lasts.

    On the way into a cycle they shrink too, but ever more slowly.
    """
    if len(swings) < 2 or swings.min() <= rounding:
        return True
    earlier, later = np.array_split(swings, 2)
    paces = -np.diff(np.log(swings))
    return bool(later.max() < earlier.max() / 100 or (paces.min() > 1e-6 and paces[-1] > paces[0] / 2))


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
