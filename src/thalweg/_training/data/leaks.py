"""Finding a column that all but gives the target away, as one that is filled in afterwards does."""

import numpy as np
from numpy.typing import NDArray

from thalweg._features.categorical import CategoryFitter
from thalweg._features.fitter import TableFitter
from thalweg._features.numeric import NumberFitter
from thalweg._messages import ColumnName, Either, Message
from thalweg._targets.encoded import Targets

_FEWEST_ROWS, _MOST_ROWS = 50, 4000
_FEWEST_DIFFERENCES = 15  # that chance must be expected to give, or agreement shows nothing
_CLASS_SHARE, _NUMBER_SHARE = 0.1, 0.04


def find_leaks(fitter: TableFitter, targets: Targets) -> list[Message]:
    """Sort the rows by each column. It leaks if neighbours' targets then differ far less than by chance."""
    if len(fitter.fitters) < 2 or fitter.rows < _FEWEST_ROWS:
        return []
    # The shuffle also keeps a file that is sorted by its label from making ties look alike.
    rows = np.random.default_rng(0).choice(fitter.rows, min(fitter.rows, _MOST_ROWS), replace=False)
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
    for column, cells in zip(fitter.used, fitter.fitters, strict=True):
        if isinstance(cells, NumberFitter | CategoryFitter):
            values = cells.values if isinstance(cells, NumberFitter) else cells.codes
            if differences(np.argsort(values[rows], kind="stable")) <= allowed:
                warnings.append(
                    Message(
                        "Column ",
                        ColumnName(column.name),
                        " all but gives the target away. If it will not be known when you predict, "
                        "it is a leak: ",
                        Either('give it the role "ignore" in roles.', "leave it out with --ignore."),
                        kind="leak",
                    )
                )
    return warnings
