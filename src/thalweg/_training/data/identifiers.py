"""Letting held-out rows settle whether whole numbers that recur are amounts, or the names of things."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._features.categorical import CategoryFitter
from thalweg._features.fitter import TableFitter
from thalweg._messages import Message
from thalweg._schema.categories import read_categories
from thalweg._schema.column import role_setting
from thalweg._schema.frames import as_column
from thalweg._schema.identifiers import may_be_names
from thalweg._schema.matching import find_column
from thalweg._targets.encoded import Targets

_MOST_CLASSES = 8  # past which classes are counted together
_PRIOR_ROWS = 3  # at the overall mean, by which a value's own mean is shrunk
_DEVIATIONS = 4.0  # by which a value's own rows must beat its neighbours', so that chance never does
_NEIGHBOURS_SHARE = 0.4  # of a value's effect, above which the order of the values means something


def with_identifiers(
    fitter: TableFitter, X: pa.Table, targets: Targets, groups: Any, settled: Collection[str]
) -> TableFitter:
    """The fitter, with those number columns as categories that act as names. `settled` ones stay."""
    columns, fitters, names = list(fitter.columns), list(fitter.fitters), [str(name) for name in settled]
    y, halves = cache(lambda: _centred(targets)), cache(lambda: _halves(fitter, groups) & targets.counted())
    for place, values in fitter.numbers().items():
        column = fitter.used[place]
        bare = column.role == "number" and not (column.unit or column.note or column.inside)
        if not bare or not may_be_names(column.name, values) or find_column(names, column.name) is not None:
            continue
        if _act_as_names(values, y(), halves()):
            note = Message(
                "read as categories, since held-out rows show that each number has an effect of its own, "
                "unlike those next to it; for amounts, use ", role_setting(column.name, "number"),
                kind="names",
            )  # fmt: skip
            columns[columns.index(column)] = replace(column, role="category", style="", note=note)
            fitters[place] = CategoryFitter(X[column.name])
    return replace(fitter, columns=columns, fitters=fitters)


def _halves(fitter: TableFitter, groups: Any) -> NDArray[np.bool_]:
    """Two masks, of the rows to learn from and to hold out. A group stays on one side, and so do copies."""
    units = fitter.fingerprints() if len(fitter.fitters) > 1 else np.arange(fitter.rows)
    if groups is not None and len(groups) == fitter.rows:
        units = read_categories(as_column(groups))[0]
    codes = np.unique(units, return_inverse=True)[1]
    held = np.random.default_rng(0).random(codes.max() + 1)[codes] < 0.5
    return np.stack([~held, held])


def _centred(targets: Targets) -> NDArray[np.float64]:
    """The target as columns whose means are zero: a number's rank, or an indicator for each class."""
    if (classes := targets.strata()) is None:
        y = targets.y[:, [0]].toarray()[:, 0]
        columns = np.searchsorted(np.sort(y), y)[:, None] / len(y)
    else:
        columns = (
            classes[:, None] % _MOST_CLASSES == np.arange(min(max(classes.max(), 0) + 1, _MOST_CLASSES))
        ).astype(float)
    return columns - columns.mean(axis=0)


def _act_as_names(values: NDArray[np.float64], y: NDArray[np.float64], halves: NDArray[np.bool_]) -> bool:
    """Whether a value's mean target predicts its held-out rows, and the next values' means do not."""
    levels, codes = np.unique(values, return_inverse=True)
    halves = halves & ~np.isnan(values)
    counts = [np.bincount(codes[rows], minlength=len(levels))[:, None] for rows in halves]
    sums = [np.stack([np.bincount(codes[rows], own[rows], len(levels)) for own in y.T], 1) for rows in halves]
    own = sums[0] / (counts[0] + _PRIOR_ROWS)
    near = _neighbours_means(sums[0], counts[0][:, 0])
    gains, shared = (sums[1] * own).sum(axis=1), np.vdot(sums[1], near)
    noise = np.sqrt(np.vdot(counts[1] * (own - near), (own - near) @ (y.T @ y)) / len(y))
    # One value that stands out, as a zero often does, does not make the rest names.
    return bool(
        gains.sum() - max(shared, 0) > _DEVIATIONS * noise
        and shared < _NEIGHBOURS_SHARE * gains.sum()
        and 2 * gains.max() < gains.sum()
    )


def _neighbours_means(sums: NDArray[Any], counts: NDArray[np.intp]) -> NDArray[np.float64]:
    """For each value, the mean over the nearest values that have as many rows as it has, on each side."""
    rows, totals = np.append(0, np.cumsum(counts)), np.vstack([0 * sums[:1], np.cumsum(sums, axis=0)])
    reach = counts + _PRIOR_ROWS
    first = np.maximum(np.searchsorted(rows, rows[:-1] - reach, "right") - 1, 0)
    stop = np.minimum(np.searchsorted(rows, rows[1:] + reach), len(counts))
    return (totals[stop] - totals[first] - sums) / np.maximum(rows[stop] - rows[first] - counts, 1)[:, None]
