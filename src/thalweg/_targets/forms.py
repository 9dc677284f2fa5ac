"""The forms that y comes in, each reduced to plain values."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import Either, Row
from thalweg._schema.cells import as_numpy, as_strings, is_list, is_string, plain
from thalweg._schema.frames import as_column, as_table, is_absent, is_frame, is_from, is_series, unmasked
from thalweg._schema.lazy import is_sparse, pc, sparse
from thalweg._wording import quoted

Label = str | int | float | bool
REGRESSION = Either("Regressor", "--task regression")
_GROUPS = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True)
class Entries:
    """Class labels, one entry for each label of each row.

    Row r has the labels `values[code]` for the codes in `codes[starts[r]:starts[r + 1]]`.
    """

    form: str
    dtype: str
    values: list[Label]
    codes: np.ndarray
    starts: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.starts) - 1


def _unwrapped(y: Any) -> Any:
    """y as a list, a NumPy array, a plain Arrow array or a sparse matrix."""
    if y is None:
        raise InputError("Training requires y to be passed, but the target y is None. Pass the labels as y.")
    if isinstance(y, pa.Array | pa.ChunkedArray):
        return plain(y)
    if isinstance(y := unmasked(y), list) or is_sparse(y):
        return y
    if is_frame(y):
        columns = [plain(column).to_numpy(zero_copy_only=False) for column in as_table(y).columns]
        return np.column_stack(columns)
    if is_from(y, "polars", "Series"):
        return y.to_list() if y.dtype.is_nested() else y.to_numpy()
    if is_series(y) or hasattr(y, "__array__"):
        y = np.asarray(y)
        if y.ndim in (1, 2):
            return y
    elif hasattr(y, "__iter__") and not isinstance(y, str | bytes | dict | set):
        return list(y)
    raise InputError(
        f"y should be a 1d array or a list with an entry for each row, not this {type(y).__name__}."
    )


def read_entries(y: Any, as_lists: bool = False) -> Entries:
    """Read class labels. With `as_lists`, rows such as [0, 1] are label lists and not indicators."""
    y = _unwrapped(y)
    if is_sparse(y):
        return _single(y.toarray().ravel()) if y.ndim == 1 or y.shape[1] == 1 else _indicator(y, "sparse")
    if isinstance(y, pa.Array):
        if not is_list(y):
            return _single(y)
        if not y.null_count and is_string(plain(y.flatten())):
            return _lists(plain(y.flatten()), pc.list_value_length(y).to_numpy())
        y = y.to_pylist()
    if isinstance(y, np.ndarray) and y.ndim == 2:
        return _table(y)
    flat = isinstance(y, np.ndarray) and y.dtype.kind != "O"
    if flat or not any(issubclass(kind, _GROUPS) for kind in set(map(type, y))):
        return _single(y)
    for number, row in enumerate(y, 1):
        if not isinstance(row, _GROUPS):
            raise InputError(
                "y holds lists of labels, but ",
                Row(number),
                f" is {quoted(row)}. Give every row a list, an empty one if it has no label.",
            )
    lengths = np.array([len(row) for row in y])
    items = [item for row in y for item in row]
    if not as_lists and items and (lengths == lengths[0]).all() and not isinstance(y[0], set | frozenset):
        numeric = all(issubclass(kind, int | float | np.number | np.bool_) for kind in set(map(type, items)))
        if numeric and (lengths[0] == 1 or set(items) <= {0, 1}):
            return _table(np.array(items).reshape(len(y), -1))
    return _lists(items, lengths)


def _table(y: np.ndarray) -> Entries:
    if y.shape[1] != 1:
        return _indicator(y, "matrix")
    from sklearn.exceptions import DataConversionWarning

    message = "A column-vector y was passed when a 1d array was expected. It is read as y.ravel()."
    warnings.warn(message, DataConversionWarning, stacklevel=2)
    return _single(y[:, 0])


def _indicator(y: Any, form: str) -> Entries:
    cells = y.tocsr().data if form == "sparse" else y
    if cells.dtype.kind not in "biufO" or not np.isin(cells, (0, 1)).all():
        raise InputError(
            "Unknown label type: y has several columns, and not only 0 and 1 in them. Pass one column of "
            "labels, an indicator matrix or a list of label lists; for continuous targets, use Regressor."
        )
    ones = sparse.csr_array(y != 0)
    dtype = "int64" if y.dtype.kind == "O" else y.dtype.name
    return Entries(form, dtype, list(range(y.shape[1])), ones.indices, ones.indptr)


def _lists(items: Any, lengths: np.ndarray) -> Entries:
    starts = np.concatenate([[0], np.cumsum(lengths)])
    return replace(_single(items, starts), form="lists")


def _single(y: Any, starts: np.ndarray | None = None) -> Entries:
    values, codes, dtype = _distinct_labels(y)
    starts = np.arange(len(codes) + 1) if starts is None else starts
    absent = [is_absent(value) or (isinstance(value, str) and not value.strip()) for value in values]
    if any(absent):
        entries = np.flatnonzero(np.array(absent)[codes])
        raise missing_labels(len(entries), int(np.searchsorted(starts, entries[0], side="right")))
    for value in values:
        if isinstance(value, complex):
            raise InputError("Complex data not supported. Pass labels as strings or whole numbers.")
        if not isinstance(value, Label):
            raise InputError(f"Unknown label type: {quoted(value)}. Pass labels as strings or whole numbers.")
        if isinstance(value, float) and np.isinf(value):
            raise InputError("Input y contains infinity. Leave out those rows.")
        if isinstance(value, float) and not value.is_integer():
            raise InputError(
                f"Unknown label type: continuous. y holds {value!r}, and classes are strings or whole ",
                *("numbers. To predict a number, use ", REGRESSION, "."),
            )
    return Entries("vector", dtype, values, codes, starts)


def missing_labels(count: int, row: int) -> InputError:
    return InputError(
        f"Input y contains NaN, infinity or an empty label: {count:,} missing, the first in ",
        Row(int(row)),
        ". Leave out those rows.",
    )


def _distinct_labels(y: Any) -> tuple[list, np.ndarray, str]:
    """The distinct values, each row's index into them, and the dtype that predictions should have."""
    if isinstance(y, pa.Array):
        whole = pa.types.is_floating(y.type) and pc.all(pc.equal(y, pc.floor(y))).as_py()
        if whole or pa.types.is_integer(y.type) or pa.types.is_boolean(y.type):
            return _distinct_labels(y.to_numpy(zero_copy_only=False))
        encoded = pc.utf8_trim_whitespace(as_strings(y)).dictionary_encode(null_encoding="encode")
        return encoded.dictionary.to_pylist(), as_numpy(encoded.indices), "object"
    if isinstance(y, np.ndarray) and y.dtype.kind in "biufcM":
        values, codes = np.unique(y, return_inverse=True)
        if y.dtype.kind == "M":
            return [None if np.isnat(day) else str(day) for day in values], codes, y.dtype.name
        return values.tolist(), codes, y.dtype.name
    cells = y.tolist() if isinstance(y, np.ndarray) else y
    try:
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    except TypeError as error:
        raise InputError(f"Unknown label type ({error}). Pass labels as strings or whole numbers.") from None
    codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    found = [cell.item() if isinstance(cell, np.generic) else cell for cell in places]
    found = [str(cell) if hasattr(cell, "isoformat") and not is_absent(cell) else cell for cell in found]
    kinds = set(map(type, found))
    if kinds == {bytes}:
        return [cell.decode("latin-1") for cell in found], codes, "bytes"
    if kinds == {str}:
        return found, codes, "object" if isinstance(y, np.ndarray) and y.dtype.kind == "O" else "str"
    return found, codes, np.array(found).dtype.name if found and kinds <= {int, float, bool} else "object"


def read_columns(y: Any) -> tuple[list[pa.Array], str]:
    """Regression targets as one Arrow array for each output, and y's form."""
    y = _unwrapped(y)
    if is_sparse(y):
        y = y.toarray()
    if isinstance(y, pa.Array):
        if not is_list(y):
            return [y], "vector"
        y = y.to_pylist()
    if len(y) and isinstance(y[0], list | tuple | np.ndarray):
        if not isinstance(y, np.ndarray) or y.ndim == 1:
            if any(not isinstance(row, _GROUPS) or len(row) != len(y[0]) for row in y):
                raise InputError("The rows of y differ in length. Give each the same number of targets.")
            y = np.array([list(row) for row in y], object)
        return [plain(as_column(np.asarray(column))) for column in np.asarray(y).T], "matrix"
    return [plain(as_column(y))], "vector"
