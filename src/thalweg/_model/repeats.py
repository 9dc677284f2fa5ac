"""Finding the rows that a model, or one that it was continued from, has been trained on."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._features.encoder import read_input
from thalweg._features.hashing import row_hashes
from thalweg._features.matrices import stored_as
from thalweg._model.counts import duplicates
from thalweg._model.model import Model

_DEVIATIONS = 4.0


def may_have_seen(model: Model, X: Any) -> NDArray[np.bool_]:
    """True for each training row, and by chance for a share `false_match_rate` of the new ones.

    A model of an earlier release has only the filter of its counts, which may have passed over some rows.
    """
    X = read_input(X)
    found = model.seen.filter.matches(row_hashes(model.encoder, X))
    if model.seen.complete or not model.counts:
        return found
    encoder, x = model.encoder, model.encoder.transform(X)
    x = stored_as(x, not model.counts.is_dense(encoder)) if encoder.matrix else x
    return found | duplicates.were_seen(model.checked_counts().seen, duplicates.row_prints(encoder, x))


def false_match_rate(model: Model) -> float:
    counted = 0 if model.seen.complete or not model.counts else np.unpackbits(model.counts.seen).mean()
    return float(1 - (1 - model.seen.filter.false_match_rate) * (1 - counted))


def repeated_rows(model: Model, matches: int, rows: int) -> int:
    """About how many of `rows` the model was trained on, or 0 if chance could give so many `matches`."""
    rate = false_match_rate(model)
    excess = matches - rate * rows
    return round(excess / (1 - rate)) if excess > _DEVIATIONS * math.sqrt(rows * rate * (1 - rate)) + 1 else 0
