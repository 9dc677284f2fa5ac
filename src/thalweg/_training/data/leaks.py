"""What flatters a score: a column that gives the target away, or validation rows that were trained on."""

import shlex
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import noting
from thalweg._features.categorical import CategoryFitter
from thalweg._features.fitter import TableFitter
from thalweg._features.numeric import NumberFitter
from thalweg._messages import ColumnName, Either, Message
from thalweg._model.model import Model
from thalweg._model.repeats import may_have_seen, repeated_rows
from thalweg._schema.column import role_setting
from thalweg._targets.encoded import Targets
from thalweg._training.data.dataset import Dataset

_FEWEST_ROWS, _MOST_ROWS = 50, 4000
_FEWEST_DIFFERENCES = 15  # that chance must be expected to give, or agreement shows nothing
_CLASS_SHARE, _NUMBER_SHARE = 0.1, 0.04


def find_leaks(fitter: TableFitter, targets: Targets, held: NDArray[np.bool_] | None = None) -> list[Message]:
    """The columns by which neighbouring rows have like targets, and which alone predict the `held` rows.

    If none are held out, a fifth of the distinct rows stand in for them.
    """
    usable = np.flatnonzero(targets.counted())
    if len(fitter.fitters) < 2 or len(usable) < _FEWEST_ROWS:
        return []
    # The shuffle also keeps a file that is sorted by its label from making ties look alike.
    rows = np.random.default_rng(0).choice(usable, min(len(usable), _MOST_ROWS), replace=False)
    classes = targets.strata()
    y = targets.y[rows][:, [0]].toarray()[:, 0] if classes is None else classes[rows]
    ranks = np.searchsorted(np.sort(y), y) / len(y) if classes is None else y  # which outliers cannot sway

    def differences(order: NDArray[np.intp]) -> float:
        steps = np.diff(ranks[order])
        return float(steps @ steps if classes is None else np.count_nonzero(steps))

    chance = differences(np.arange(len(rows)))
    if chance <= (0 if classes is None else _FEWEST_DIFFERENCES):
        return []
    allowed = chance * (_NUMBER_SHARE if classes is None else _CLASS_SHARE)
    warnings = []
    for column, cells in zip(fitter.used, fitter.fitters, strict=True):
        if not isinstance(cells, NumberFitter | CategoryFitter):
            continue
        values = (cells.values if isinstance(cells, NumberFitter) else cells.codes)[rows]
        if differences(np.argsort(values, kind="stable")) > allowed:
            continue
        if held is None or not held.any():
            held = (fitter.fingerprints() >> np.uint64(32)) % np.uint64(5) == 0
        if _predicts(values, y, held[rows], regression=classes is None):
            warnings.append(
                Message(
                    *("Column ", ColumnName(column.name), " all but gives the target away. "),
                    "If it will not be known when you predict, it is a leak: leave it out with ",
                    Either(
                        role_setting(column.name, "ignore").python, f"--ignore {shlex.quote(column.name)}"
                    ),
                    ".",
                )
            )
    return warnings


def repeated_validation(model: Model, data: Dataset) -> Message:
    """A warning if some of the validation rows that the caller gave are training rows as well."""
    if data.X_val is None:
        return Message()
    with noting(lambda _: None):  # encoding these rows has said how they are read
        matched = may_have_seen(model, data.X_val)
    matched = matched if data.new_validation is None else matched[data.new_validation]
    if not (repeats := repeated_rows(model, int(matched.sum()), len(matched))):
        return Message()
    cause = f"About {repeats:,} of the {len(matched):,} validation rows are training rows too, "
    return Message(cause, "which flatters the score. Give rows that training does not have.")


def _predicts(values: NDArray[Any], y: NDArray[Any], held: NDArray[np.bool_], regression: bool) -> bool:
    """Whether the other rows that are nearest in `values` halve the best constant's error on the held ones.

    `values` are numbers, or the integer codes of categories, which have no neighbours.
    """
    if held.all() or not held.any():
        return False
    order = np.flatnonzero(~held)[np.argsort(values[~held], kind="stable")]
    wanted, truth = values[held], y[held]
    after = np.searchsorted(values[order], wanted)
    right, left = order[np.minimum(after, len(order) - 1)], order[np.maximum(after - 1, 0)]
    nearest = np.where(abs(values[left] - wanted) < abs(values[right] - wanted), left, right)
    unseen = (values[nearest] != wanted) & (values.dtype.kind == "i")
    guess = np.where(unseen, np.resize(y[~held], len(truth)), y[nearest])
    if not regression:
        return bool(2 * (guess != truth).sum() < len(truth) - np.unique(truth, return_counts=True)[1].max())
    unit = abs(y).max()  # squares of values near 1e200 would overflow
    return bool(2 * np.mean((guess / unit - truth / unit) ** 2) < np.var(truth / unit))
