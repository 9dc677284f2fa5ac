"""Measuring how alike the rows of one group or one period are, in each of the shares that drift tests."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._features.categorical import UNKNOWN
from thalweg._model.model import Model
from thalweg._model.trust.groups import Floats, Groups, correlation, group_size
from thalweg._model.trust.profile import Grouping, Profile, flag_predictions, profiled_columns
from thalweg._training.data.dataset import Dataset
from thalweg._training.finalise.profile import Sample
from thalweg._training.held_out import HeldOut, groups_of, learned_rows, measured_rows

_PERIODS = 12  # that rows in time are cut into, so that a season or a trend is not taken for drift
_COMMON = 0.01  # the share of the rows from which a category's or a class's correlation is measured


class _Worth(NamedTuple):
    correlation: float
    independent_rows: float


def grouping_of(
    model: Model, data: Dataset, sample: Sample, held: HeldOut | None, novelty: Floats | None, learned: Floats
) -> Grouping | None:
    """None unless the rows are in groups or in time. `novelty` is that of the held-out rows."""
    profile, columns = model.profile, profiled_columns(model.encoder)
    if not profile or (everyone := groups_of(data, np.flatnonzero(data.targets.counted()), _PERIODS)) is None:
        return None
    sampled = groups_of(data, sample.rows, _PERIODS)
    unseen = groups_of(data, held.rows[measured_rows(data, len(held.rows))], _PERIODS) if held else None
    texts = iter(held.unknown_terms.T if held else np.empty((len(columns), 0)))
    found, unknown = [], np.zeros(len(columns))
    for place, column in enumerate(columns):
        values, groups = (
            (next(texts), unseen) if column.role == "text" else (sample.values[:, place], sampled)
        )
        if column.role == "category":
            flags = _category_flags(values, groups)
            unknown[place] = np.mean(flags[:, -1] & (values >= 0))  # drift adds those that had no input
        else:
            flags = values[:, None] <= profile.edges[place]
        found.append(_worth(np.column_stack([flags, np.isnan(values)]), groups))

    novel = (
        _worth(novelty[:, None] > profile.novel[0], unseen)
        if novelty is not None and profile.novel
        else _Worth(0, 0)
    )
    size = group_size(everyone)
    if data.times is not None:
        # The held-out rows span too little time to show how novelty wanders with the columns that it reads.
        read = [
            own
            for place, own in enumerate(found)
            if columns[place].role != "date" and place not in profile.clocks
        ]
        novel = novel._replace(correlation=max(own.correlation for own in [novel, *read]))
        size *= max((data.total_rows or 0) / len(everyone), 1)  # a sample has only a part of each period
    correlations, rows = np.array([*found, _of_predictions(model, profile, data, held, learned), novel]).T
    return Grouping(size, correlations, rows, unknown)


def _category_flags(codes: Floats, groups: Groups) -> NDArray[np.bool_]:
    """A column for each common category, and a last one for the rows whose category no other group has."""
    distinct, counts = np.unique(codes, return_counts=True)
    common = distinct[counts >= min(_COMMON * len(codes), counts.max())]
    pairs = np.unique(np.column_stack([codes, groups])[codes >= 0], axis=0)  # type: ignore[list-item]
    known, owners = np.unique(pairs[:, 0], return_counts=True)
    return np.column_stack([codes[:, None] == common, np.isin(codes, [UNKNOWN, *known[owners == 1]])])


def _of_predictions(
    model: Model, profile: Profile, data: Dataset, held: HeldOut | None, learned: Floats
) -> _Worth:
    """The less favourable of what the held-out rows and the training rows show."""
    if not held:
        return _Worth(0, 0)
    output, task, both = model.recipe.objective.output, model.labels.task, []
    for logits, rows in ((learned, learned_rows(data)), (held.logits, held.rows)):
        flags = flag_predictions(output(logits), task, profile.predicted_edges)
        both.append(_worth(flags, groups_of(data, rows, _PERIODS)))
    return _Worth(max(own.correlation for own in both), min(own.independent_rows for own in both))


def _worth(flags: NDArray[Any], groups: Groups) -> _Worth:
    """By the largest correlation among the columns of `flags` that are not rare."""
    if not len(flags):
        return _Worth(0, 0)
    shares = flags.mean(axis=0)
    rho = correlation(flags[:, np.minimum(shares, 1 - shares) >= min(_COMMON, shares.max())], groups)
    return _Worth(rho, len(flags) / (1 + rho * (group_size(groups) - 1)))
