"""The scales of inputs. The descent learns an input faster the larger it is, noise included.

So inputs that show something of the target, beyond what coarser ones do, are large, and the rest small.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from thalweg._schema.lazy import sparse

_MOST_ROWS, _MOST_CLASSES = 30_000, 8
_LARGEST = 0.8
# For coarse, middling and fine bins, since an effect may show only in interactions.
_FLOORS = (0.4, 0.15, 0.07)
_PER_F_RATIO = 0.06
_COLUMN_FLOOR, _CLEAR_F_RATIO = 0.15, 16.0
_EXACT_F_RATIO = 3.0
_STRETCHES = 5
_STRAIGHT = 0.97  # the correlation of the stretches' mean values with their mean targets
_SEASONAL = 0.003  # of the target's variance


def sample_of(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    return rows[:: len(rows) // _MOST_ROWS + 1]


def f_ratios(groupings: list[NDArray[np.intp]], classes: sparse.csr_array) -> list[float]:
    """For each grouping of the rows, the F ratio of what it explains after those before it. Noise gives 1."""
    rows, width = classes.shape[0], min(classes.shape[1], _MOST_CLASSES)
    residuals = np.zeros((width, rows))
    residuals[classes.indices % width, np.repeat(np.arange(rows), np.diff(classes.indptr))] = 1
    residuals = residuals[residuals.any(axis=1)][-1 if width == 2 else 0 :]
    residuals -= residuals.sum(axis=1, keepdims=True) / max(rows, 1)
    ratios: list[float] = []
    for group in groupings:
        sizes, before = np.bincount(group), float(np.vdot(residuals, residuals))
        for own in residuals:
            own -= (np.bincount(group, own) / np.maximum(sizes, 1))[group]
        after, groups = float(np.vdot(residuals, residuals)), int(np.count_nonzero(sizes))
        ratios.append(float((before - after) / max(groups - 1, 1) / (after + 1e-6) * max(rows - groups, 1)))
    return ratios


def explained(group: NDArray[np.intp], classes: sparse.csr_array) -> float:
    """The share of the classes' variance that a grouping of the rows explains, less what chance would."""
    groups, (ratio,) = int(np.count_nonzero(np.bincount(group))), f_ratios([group], classes)
    excess = max(ratio - 1, 0) * max(groups - 1, 0)
    return excess / (excess + max(len(group), 1))


def is_monotone(values: NDArray[np.float64], classes: sparse.csr_array) -> bool:
    """Whether the mean class rises, or falls, from each fifth of the values to the next."""
    if len(values) < 10 * _STRETCHES:
        return False
    ordered = (classes @ np.arange(classes.shape[1]))[np.argsort(values, kind="stable")]
    steps = np.diff([stretch.mean() for stretch in np.array_split(ordered, _STRETCHES)])
    return bool((steps > 0).all() or (steps < 0).all())


def is_straight(values: NDArray[np.float64], y: NDArray[np.float64]) -> bool:
    """Whether y's mean follows the values in a straight line from fifth to fifth, far beyond chance."""
    if len(values) < 10 * _STRETCHES:
        return False
    pairs = np.array([_in_units(values), _in_units(y)])[:, np.argsort(values, kind="stable")]
    means = np.array([own.mean(axis=1) for own in np.array_split(pairs, _STRETCHES, axis=1)])
    clear = means[:, 1].var() * len(y) > _CLEAR_F_RATIO * _STRETCHES * pairs[1].var()
    return bool(clear and np.ptp(means[:, 0]) and abs(np.corrcoef(means.T)[0, 1]) > _STRAIGHT)


def is_seasonal(times: NDArray[np.float64], months: NDArray[np.float64], y: NDArray[np.float64]) -> bool:
    """Whether the month tells of y, beyond a smooth trend. It takes more than a year to show that."""
    if np.ptp(times) < 380 * 86400:
        return False
    y, place = _in_units(y), months.astype(np.intp)
    trend = np.polynomial.legendre.legvander(2 * (times - times.min()) / np.ptp(times) - 1, 3)
    alone, both = (
        np.var(y - inputs @ np.linalg.lstsq(inputs.T @ inputs, inputs.T @ y)[0])
        for inputs in (trend, np.hstack([trend, np.eye(13)[place]]))
    )
    return bool(alone - both > max(_SEASONAL * y.var(), 3 * 11 * both / len(y)))


def _in_units(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """From −1 to 1 about the first, since squares of values near 1e200 would overflow."""
    offsets = values / 2 - values[0] / 2
    return offsets / (abs(offsets).max() or 1)


def bin_scales(ratios: list[float]) -> tuple[float, ...]:
    """A scale for each level. The coarsest is always the same, since the straight line does its work."""
    earned = [0.0] + [min(_PER_F_RATIO * max(ratio - 1, 0) ** 0.5, _LARGEST) for ratio in ratios[1:]]
    return tuple(round(max(pair), 3) for pair in zip(earned[: len(ratios)], _FLOORS, strict=False))


def exact_scale(ratio: float) -> float:
    """Values get inputs of their own only where they clearly differ from their neighbours, as codes do."""
    return _LARGEST if ratio > _EXACT_F_RATIO else 0.0


def column_scales(scores: NDArray[np.float64], classes: sparse.csr_array) -> NDArray[np.float64]:
    """For a wide matrix of standard scores: small where a column's mean is the same in every class.

    If that is so of all the columns, they are all large.
    """
    sizes = classes.sum(axis=0)
    between = np.sum((classes.T @ scores)[sizes > 0] ** 2 / sizes[sizes > 0, None], axis=0)
    excess = np.maximum(between / max(np.count_nonzero(sizes) - 1, 1) - 1, 0)
    if excess.max(initial=0) < _CLEAR_F_RATIO:
        return np.ones(len(excess))
    return np.maximum(excess / (excess + _CLEAR_F_RATIO / 2), _COLUMN_FLOOR)


def category_scale(categories: int) -> float:
    """Like fine bins, many categories get a small scale."""
    return float(np.clip((16 / max(categories, 1)) ** 0.5, 0.15, 1))
