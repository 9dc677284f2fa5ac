"""Finding a column that all but gives the target away, as one that is filled in afterwards does."""

import numpy as np
from numpy.typing import NDArray

from thalweg._encoding.cells import quoted
from thalweg._encoding.encoder import TableDraft
from thalweg._encoding.tabular import CategoryDraft, NumberDraft
from thalweg._training.targets import Targets

_FEWEST_ROWS, _MOST_ROWS = 50, 4000
_FEWEST_DIFFERENCES = 15  # that chance must be expected to give, or agreement shows nothing
_CLASS_SHARE, _NUMBER_SHARE = 0.1, 0.04


def find_leaks(draft: TableDraft, targets: Targets) -> list[str]:
    """Sort the rows by each column. It leaks if neighbours' targets then differ far less than by chance."""
    if len(draft.drafts) < 2 or draft.rows < _FEWEST_ROWS:
        return []
    # The shuffle also keeps a file that is sorted by its label from making ties look alike.
    rows = np.random.default_rng(0).choice(draft.rows, min(draft.rows, _MOST_ROWS), replace=False)
    classes = targets.strata()
    y = targets.y[rows][:, [0]].toarray()[:, 0] if classes is None else classes[rows]
    y = np.searchsorted(np.sort(y), y) / len(y) if classes is None else y  # ranks, which outliers cannot sway

    def differences(order: NDArray[np.intp]) -> float:
        steps = np.diff(y[order])
        return float(steps @ steps if classes is None else np.count_nonzero(steps))

    chance = differences(np.arange(len(rows)))
    if chance <= (0 if classes is None else _FEWEST_DIFFERENCES):
        return []
    allowed = chance * (_NUMBER_SHARE if classes is None else _CLASS_SHARE)
    warnings = []
    for column, cells in zip(draft.used, draft.drafts, strict=True):
        if isinstance(cells, NumberDraft | CategoryDraft):
            values = cells.values if isinstance(cells, NumberDraft) else cells.codes
            if differences(np.argsort(values[rows], kind="stable")) <= allowed:
                warnings.append(
                    f"Column {quoted(column.name)} all but gives the target away. If it will not be known "
                    "when you predict, it is a leak: leave it out with --ignore, or give it the role ignore."
                )
    return warnings
