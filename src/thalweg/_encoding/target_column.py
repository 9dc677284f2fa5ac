"""What the command must settle about a file's target column before its labels can be learned."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thalweg._encoding.cells import Cells, as_strings, distinct, is_list, is_string, plain
from thalweg._encoding.numbers import NUMBERS, is_numeric, typed_numbers
from thalweg._encoding.profiles import are_codes
from thalweg._encoding.spelling import Readings
from thalweg._errors import InputError


def has_label(array: Cells, regression: bool = False) -> np.ndarray:
    """Which rows have a label. NA and None can be classes, but in `regression` they mean no value."""
    array = plain(array)
    if is_list(array):
        return pc.list_value_length(array).fill_null(0).to_numpy() > 0
    if is_numeric(array.type):
        return ~np.isnan(typed_numbers(array))
    cells = distinct(array)
    if regression:
        return ~Readings(cells, NUMBERS).missing[cells.codes]
    return (pc.binary_length(cells.values).to_numpy() > 0)[cells.codes]


def split_labels(array: Cells, separator: str) -> pa.Array:
    """Each cell as its list of labels, stripped. An empty cell has none."""
    if not separator:
        raise InputError("The label separator is empty. Give the sign between labels, such as '|'.")
    array = plain(array)
    if is_list(array):
        return array
    lists = pc.split_pattern(as_strings(array).fill_null(""), separator)
    labels = pc.utf8_trim_whitespace(lists.flatten())
    kept = pc.binary_length(labels).to_numpy() > 0
    starts = np.concatenate([[0], np.cumsum(kept)])[lists.offsets.to_numpy()]
    return pa.ListArray.from_arrays(starts.astype(np.int32), labels.filter(kept))


def guess_task(array: Cells, decimal: str = "auto") -> str:
    """ "regression" if the column holds amounts, "classification" if it holds names or codes."""
    array = plain(array)
    if is_numeric(array.type):
        values = typed_numbers(array)
    elif is_string(array):
        readings = Readings(distinct(array), NUMBERS)
        counts, strays = readings.cells.counts, readings.stray.sum()
        # Many amounts beside a few words are amounts with mistakes, which `learn_labels` will name.
        worded = readings.readable.sum() < 20 * strays or counts[readings.stray].sum() > 0.1 * counts.sum()
        if worded or are_codes(readings, digits=2):
            return "classification"
        values = readings.under(decimal)[readings.cells.codes]
    else:
        return "classification"
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return "classification" if _are_classes(levels, counts) else "regression"


def _are_classes(levels: np.ndarray, counts: np.ndarray) -> bool:
    if len(levels) <= 2:
        return True
    if (levels != np.floor(levels)).any():
        return False
    if counts.mean() < 2:
        return False
    span = levels[-1] - levels[0] + 1
    if levels[0] in (-1, 0, 1) and span <= 1.1 * len(levels):
        # Classes are numbered from the start without gaps. So are counts, but those thin out as they rise.
        tail = counts[-max(1, len(levels) // 5) :]
        return len(levels) <= 10 or tail.mean() >= counts.mean() / 3
    if len(levels) <= 4:
        return True
    # A few values far apart, each of them common, are codes: 200, 301, 404, 418, 500.
    steps = np.diff(levels)
    return bool(
        len(levels) <= 20
        and span > 3 * len(levels) * np.gcd.reduce(steps.clip(max=2**53).astype(int))
        and counts.min() >= 5
    )
