"""Finding the slices of a table on which a model does worst, with no column named."""

from itertools import combinations
from typing import Any

import numpy as np

from thalweg._metrics.evaluation import Evaluation
from thalweg._metrics.intervals import Flags, Floats
from thalweg._metrics.slices import LEVEL, OTHER, cut, worse_than_the_rest
from thalweg._model.trust.groups import Groups
from thalweg._model.trust.profile import cells_of, profiled_columns

_MOST_COLUMNS, _MOST_PAIRED = 200, 20
_FEWEST_ROWS, _MOST_SLICES = 20, 5
_WORTH_TELLING = 1.25  # times the misses of the other rows


def weakest_slices(evaluation: Evaluation, X: Any) -> list[dict[str, Any]]:
    """The slices by one or two of the model's columns that are worse beyond chance, the plainest first.

    X has the rows that were added, as `read_input` gives them. Each record has `where`, which maps a column
    to its slice, the `p_value` that allows for all the slices tried, and the scores of `evaluate(by=...)`. A
    slice that is worse only for the rows of an earlier one is left out.
    """
    encoder, weight, misses = evaluation.model.encoder, evaluation.weight, evaluation.scorer.misses()
    if not 0 < len(columns := profiled_columns(encoder)) <= _MOST_COLUMNS:
        return []
    pairs = zip(columns, cells_of(encoder, X), strict=True)
    cuts = [cut(column.name, [cells], [column]) for column, cells in pairs if column.role != "text"]
    found = []
    for size in (1, 2)[: 1 + (len(cuts) <= _MOST_PAIRED)]:
        tried = []
        for chosen in combinations(cuts, size):
            codes = np.ravel_multi_index([own.codes for own in chosen], [len(own.names) for own in chosen])
            p_values = worse_than_the_rest(misses, weight, evaluation.groups, codes)
            tried += [
                (p_values[code], chosen, code) for code in np.flatnonzero(np.bincount(codes) >= _FEWEST_ROWS)
            ]
        level = LEVEL / 2 / max(len(tried), 1)  # single columns and pairs each have half of the chance
        found += [(p, level, chosen, code) for p, chosen, code in tried if p < level]

    records: list[dict[str, Any]] = []
    told = np.zeros(len(misses), bool)
    for p_value, level, chosen, code in sorted(found, key=lambda own: own[0] / own[1]):
        places = list(zip(chosen, np.unravel_index(code, [len(own.names) for own in chosen]), strict=True))
        where = {own.column: own.names[place] for own, place in places}
        rows = np.all([own.codes == place for own, place in places], axis=0)
        if OTHER in where.values() or not _stands_out(misses, weight * ~told, evaluation.groups, rows, level):
            continue
        told |= rows
        records.append(
            {
                "where": where,
                "p_value": float(p_value * LEVEL / level),
                **evaluation.take(np.flatnonzero(rows)).summary(),
            }
        )
        if len(records) == _MOST_SLICES:
            break
    return records


def _stands_out(misses: Floats, weight: Floats, groups: Groups, rows: Flags, level: float) -> bool:
    """Whether `rows` are clearly worse than the rest. Those of earlier slices have no weight."""
    own, rest = weight * rows, weight * ~rows
    if (
        not (own.any() and rest.any())
        or worse_than_the_rest(misses, weight, groups, rows.astype(np.intp))[1] >= level
    ):
        return False
    return bool(np.average(misses, weights=own) > _WORTH_TELLING * np.average(misses, weights=rest))
