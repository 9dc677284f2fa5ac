"""Learn what a model is to predict from its target: the task, and the classes or the numbers' spelling."""

from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import Either, Message, joined
from thalweg._schema.cells import (
    Cells,
    as_numpy,
    as_strings,
    check_choice,
    distinct,
    is_list,
    is_string,
    matches,
    plain,
)
from thalweg._schema.identifiers import why_names
from thalweg._schema.lazy import pc
from thalweg._schema.numbers import NUMBERS, is_numeric, settle_decimal, typed_numbers
from thalweg._schema.profiles import are_codes
from thalweg._schema.spelling import Readings
from thalweg._targets.doubts import doubts
from thalweg._targets.forms import Entries, read_columns, read_entries
from thalweg._targets.labels import (
    MAX_CLASSES,
    Labels,
    count_labels,
    declared_classes,
    dtype_for,
    merge_spellings,
    or_regression,
    read_amounts,
    sorted_classes,
)
from thalweg._wording import quoted

# A set this small may well have one example of each class.
_TOY_ROWS = 10
# A list as pandas or JSON leaves it in a cell: ['a', 'b'] or [3, 14].
_PRINTED_LIST = r"""^\s*\[(['"].*['"]|[0-9, ]*)\]\s*$"""


def learn_labels(
    y: Any, regression: bool, classes: Any = None, decimal: str = "auto"
) -> tuple[Labels, list[Message]]:
    """The labels of `y` and of `classes`, which may name some that `y` lacks, with notes for the user."""
    check_choice("decimal", decimal, ("auto", *NUMBERS.ways))
    if regression:
        return _learn_numbers(y, decimal)
    entries = read_entries(y)
    _need_rows(entries.rows)
    if entries.form in ("matrix", "sparse"):
        _need_rows(len(entries.values))
        return Labels("multilabel", sorted_classes(entries.values), entries.form, entries.dtype), _one_hot(
            entries
        )
    counts = count_labels(entries)
    if classes is not None:
        counts.update(count_labels(declared_classes(classes)))
    found, notes = merge_spellings(counts)
    if entries.form == "vector" and classes is None and len(found) == entries.rows > _TOY_ROWS:
        raise InputError(
            f"The target is unique in every row ({entries.rows:,} labels, such as {quoted(found[0])}), so "
            "there are no classes to learn. Choose another target",
            or_regression(found),
        )
    if not found:
        raise InputError("No row of y has a label. Give rows of at least two classes.")
    if len(found) == 1 and (entries.form == "vector" or (np.diff(entries.starts) > 0).all()):
        raise InputError(
            f"The target has only one class, {quoted(found[0])}. Give rows of at least two classes."
        )
    task = "multilabel" if entries.form == "lists" else "binary" if len(found) == 2 else "multiclass"
    ordered = sorted_classes(found)
    notes += doubts(counts) if entries.form == "vector" and classes is None else []
    return Labels(task, ordered, entries.form, dtype_for(ordered, entries.dtype)), [
        Message(note) for note in notes
    ]


def _one_hot(entries: Entries) -> list[Message]:
    if len(entries.values) < 2 or (np.diff(entries.starts) != 1).any():
        return []
    cause = (
        "The target is one-hot, with exactly one 1 in every row, but several columns mean multi-label: a row "
        "may be given no label, or more than one. For one label a row, "
    )
    cure = "y.toarray().argmax(axis=1)" if entries.form == "sparse" else "np.argmax(y, axis=1)"
    return [Message(cause, Either(f"pass {cure}.", "write the class itself in the target."))]


def _need_rows(rows: int) -> None:
    if not rows:
        raise InputError("There are no rows with a label to learn from. Give at least a few.")


def _learn_numbers(y: Any, decimal: str) -> tuple[Labels, list[Message]]:
    columns, form = read_columns(y)
    _need_rows(len(columns) and len(columns[0]))
    way, unit, note = "point" if decimal == "auto" else decimal, None, Message()
    if written := [column.cast(pa.large_string()) for column in columns if is_string(column)]:
        cells = distinct(pa.concat_arrays(written))
        readings, unit, note = (
            read_amounts(cells) if len(columns) == 1 else (Readings(cells, NUMBERS), None, note)
        )
        if readings.stray.any() and len(columns) == 1:
            classes = Message(" or, to predict classes, use ", Either("Classifier", "--task classification"))
            raise InputError(
                *("Regression needs numbers, but the target has ", readings.example(readings.stray)),
                ". Correct that cell",
                classes if len(cells.values) < min(len(cells.codes), MAX_CLASSES) else "",
                ".",
            )
        way, spelling = settle_decimal("target", readings, decimal, set())
        note = joined("; ", note, spelling)
    elif all(pa.types.is_duration(column.type) for column in columns):
        unit = "s"
    labels = Labels("regression", sorted_classes(list(range(len(columns)))), form, "float64", way, unit=unit)
    labels.values(y)
    return labels, [Message("The target: ", note, ".")] if note else []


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
    return (as_numpy(pc.binary_length(cells.values)) > 0)[cells.codes]


def split_labels(array: Cells, separator: str) -> pa.Array:
    """Each cell as its list of labels, stripped. An empty cell has none."""
    if not separator:
        raise InputError("The label separator is empty. Give the sign between labels, such as '|'.")
    array = plain(array)
    if is_list(array):
        return array
    cells = as_strings(array).fill_null("")
    printed = matches(cells, _PRINTED_LIST)
    if printed.any():
        bare = pc.replace_substring_regex(cells, r"""^\s*\[['"]?|['"]?\]\s*$""", "")
        cells = pc.if_else(
            printed,
            pc.replace_substring_regex(bare, r"""['"]?, ?['"]?""", separator.replace("\\", "\\\\")),
            cells,
        )
    lists = pc.split_pattern(cells, separator)
    labels = pc.utf8_trim_whitespace(lists.flatten())
    kept = pc.binary_length(labels).to_numpy() > 0
    starts = np.concatenate([[0], np.cumsum(kept)])[lists.offsets.to_numpy()]
    return pa.ListArray.from_arrays(starts.astype(np.int32), labels.filter(kept))


def likely_separator(array: Cells) -> str | None:
    """The sign that seems to join several labels in the cells of a column of classes."""
    cells = distinct(array)
    values = cells.values.to_pylist()
    alone = set(values)
    for sign in "|,;":
        joined = np.array([sign in value for value in values])
        if 0.05 < cells.counts[joined].sum() / len(cells.codes) < 1 and (
            sign == "|"
            or matches(cells.values, _PRINTED_LIST).all()
            or all(
                part.strip() in alone for part in values[int((cells.counts * joined).argmax())].split(sign)
            )
        ):
            return sign
    return None


def guess_task(array: Cells, decimal: str = "auto") -> str:
    """Return "regression" if the column holds amounts, "classification" if it holds names or codes."""
    array = plain(array)
    if is_numeric(array.type):
        values = typed_numbers(array)
    elif is_string(array):
        cells = distinct(array)
        # Quantities that recur, such as 64 GB and 128 GB, are as likely to be the names of classes.
        varied = len(cells.values) > max(20, len(array) / 5)
        readings = read_amounts(cells)[0] if varied else Readings(cells, NUMBERS)
        counts, strays = readings.cells.counts, readings.stray.sum()
        # Many amounts beside a few words are amounts with mistakes, which `learn_labels` will name.
        worded = readings.readable.sum() < 20 * strays or counts[readings.stray].sum() > 0.1 * counts.sum()
        if worded or are_codes(readings, digits=2):
            return "classification"
        values = readings.under(decimal)[readings.cells.codes]
    else:
        return "classification"
    if why_names("", array, values):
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
