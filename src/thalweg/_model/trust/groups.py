"""Counting evidence when rows come in groups, whose members are alike and so tell less than as many others.

`groups` has a number from 0 for each row. A design effect is how many such rows are worth one independent
row: 1 + ρ(m − 1), where ρ is the correlation within a group and m is the size of a typical row's group.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._schema.categories import read_categories
from thalweg._schema.frames import as_column
from thalweg._schema.lazy import sparse

Floats = NDArray[np.float64]
Groups = NDArray[np.intp] | None

_LARGEST_UNSEEN = 25  # rows in the group of mistakes that a sample is assumed to have just missed


def read_groups(cells: Any) -> NDArray[np.intp]:
    """A row whose cell is blank is a group of its own."""
    codes = read_categories(as_column(cells))[0].astype(np.intp)
    return np.where(codes < 0, codes.max(initial=0) + np.cumsum(codes < 0), codes)


def periods(times: Floats, count: int) -> NDArray[np.intp]:
    """Rows as `count` groups of neighbours in time. Equal times stay together."""
    return np.searchsorted(np.sort(times), times) * count // len(times)


def group_size(groups: Groups) -> float:
    """The mean, over the rows, of the size of each one's group."""
    return 1.0 if groups is None or not len(groups) else float(np.bincount(groups)[groups].mean())


def correlation(values: NDArray[Any], groups: Groups) -> float:
    """ρ, from 0 to 1: how alike two rows of one group are. Of a matrix, it is the largest of its columns'."""
    if groups is None or (size := group_size(groups)) == 1:
        return 0.0
    values = values.reshape(len(groups), -1).astype(float)
    if not (values := values[:, np.ptp(values, axis=0) > 0]).size or size == len(groups):
        return float(bool(values.size))
    deviations, rows = values - values.mean(axis=0), np.arange(len(groups))
    totals = sparse.coo_array((np.ones(len(rows)), (groups, rows))) @ deviations
    # Deviations from the sample's own mean hide one group's part of the variance.
    effect = np.max((totals**2).sum(axis=0) / (deviations**2).sum(axis=0)) / (1 - size / len(groups))
    return float(np.clip((effect - 1) / (size - 1), 0, 1))


def design_effect(hits: NDArray[np.bool_], groups: Groups, weight: Floats | None = None) -> float:
    """Of the share of `hits`.

    A few mistakes cannot show that mistakes do not come together, so one more is imagined that does.
    """
    if groups is None or not len(groups):
        return 1.0
    weight = np.ones(len(hits)) if weight is None else weight / weight.mean()
    deviations = weight * (hits - np.average(hits, weights=weight))
    together = (np.bincount(groups, deviations) ** 2).sum() + min(group_size(groups), _LARGEST_UNSEEN)
    return max(float(together / (deviations @ deviations + 1)), 1.0)
