"""Whatever a caller passes as X, as an Arrow table."""

import re
import sys
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import Message
from thalweg._schema.cells import EXACT, FEW, few_cells, plain
from thalweg._schema.lazy import is_sparse
from thalweg._schema.numerals import MAYBE_THOUSANDS
from thalweg._wording import quoted

UNNAMED, _NUMBERED = {b"unnamed": b"1"}, {b"numbered": b"1"}
_ARROW_ARRAYS = (pa.Array, pa.ChunkedArray)


def is_from(value: object, library: str, *classes: str) -> bool:
    """`isinstance` for an optional library, which cannot have made `value` unless it is imported."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in classes))


def is_collection(value: object) -> bool:
    """Whether it is one of Dask's, which is not imported to find out."""
    dask = sys.modules.get("dask")
    return dask is not None and type(value).__module__.startswith("dask") and dask.is_dask_collection(value)


def is_frame(value: object) -> bool:
    return (
        isinstance(value, pa.Table | pa.RecordBatch | pa.RecordBatchReader)
        or is_from(value, "pandas", "DataFrame")
        or is_from(value, "polars", "DataFrame", "LazyFrame")
    )


def is_series(value: object) -> bool:
    return (
        isinstance(value, _ARROW_ARRAYS)
        or is_from(value, "pandas", "Series", "Index")
        or is_from(value, "pandas.api.extensions", "ExtensionArray")
        or is_from(value, "polars", "Series")
    )


def is_absent(cell: object) -> bool:
    """None, NaN, pandas' NA and NaT, and NumPy's masked."""
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant")


def is_unnamed(table: pa.Table) -> bool:
    return b"unnamed" in (table.schema.metadata or ())


def has_string_names(table: pa.Table) -> bool:
    """A frame that was made from a matrix has integers for names."""
    return b"numbered" not in (table.schema.metadata or ())


def index_warnings(X: Any, **others: Any) -> list[Message]:
    """For each pandas object among `others` that has X's index in another order."""
    if not is_from(X, "pandas", "DataFrame", "Series"):
        return []
    return [
        Message(
            f"X and {name} have the same index in another order, but rows are paired by position. To pair "
            "them by index, " + (f"pass {name}.loc[X.index]." if X.index.is_unique else "sort both by it.")
        )
        for name, other in others.items()
        if is_from(other, "pandas", "DataFrame", "Series")
        and len(other) == len(X)
        and not X.index.equals(other.index)
        and X.index.nlevels == other.index.nlevels
        and X.index.isin(other.index).all()
        and other.index.isin(X.index).all()
    ]


def unmasked(cells: Any) -> Any:
    """A masked array, or a list of them, with NaN or None for what is masked. Anything else is as it was."""
    masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())
    if isinstance(cells, list | tuple) and cells and isinstance(cells[0], masked) and cells[0].ndim:
        return [unmasked(row) for row in cells]
    if not isinstance(cells, masked):
        return cells
    if cells.dtype.names:
        return {name: unmasked(cells[name]) for name in cells.dtype.names}
    if not np.ma.is_masked(cells):
        return cells.data
    if cells.dtype.kind in "fmM":
        return cells.filled(np.nan if cells.dtype.kind == "f" else np.array("NaT", cells.dtype))
    return np.where(cells.mask, None, cells.data.astype(object))


def is_matrix(X: Any) -> bool:
    """Whether X is for `read_matrix` to accept or refuse: neither a table nor text."""
    if isinstance(X := unmasked(X), list | tuple):
        return bool(X) and not isinstance(X[0], Mapping) and not _holds_words(X)
    if isinstance(X, np.ndarray):
        if X.dtype.kind == "O":
            return X.ndim not in (1, 2) or not _holds_words(X)
        return (
            X.dtype.names is None
            and not (X.dtype.kind in "USTMm" and X.ndim in (1, 2))
            and not _has_long_integers(X)
        )
    if is_sparse(X):
        return True
    if isinstance(X, str | bytes | Mapping | Iterator) or is_frame(X):
        return False
    if is_series(X):
        kind = as_column(X[:100] if not hasattr(X, "iloc") else X.iloc[:100]).type
        return pa.types.is_integer(kind) or _is_numbers_list(kind) or _is_measured(X, kind)
    return not hasattr(X, "__arrow_c_stream__") and (not hasattr(X, "__array__") or is_matrix(np.asarray(X)))


def _is_numbers_list(kind: pa.DataType) -> bool:
    inner = getattr(kind, "value_type", None) if pa.types.is_nested(kind) else None
    return inner is not None and (pa.types.is_integer(inner) or pa.types.is_floating(inner))


def _is_measured(series: Any, kind: pa.DataType) -> bool:
    # A batch of texts that are all missing reaches us from pandas as floats.
    return pa.types.is_floating(kind) and not all(map(is_absent, np.asarray(series)))


def _holds_words(rows: Any) -> bool:
    """Whether any cell is more than a float can hold; or, in a flat sequence, whether all are missing."""
    if len(rows) and isinstance(rows[0], str):
        return True
    kinds: set[type] = set()
    for row in rows:
        if isinstance(row, np.ndarray) and row.dtype.kind != "O":
            kinds.add(row.dtype.type)
        elif isinstance(row, list | tuple | np.ndarray):
            kinds.update(map(type, row))
        else:
            kinds.add(type(row))
    words = str | bytes | timedelta | np.datetime64 | np.timedelta64 | list | np.ndarray
    if any(
        issubclass(kind, words) or hasattr(kind, "isoformat") or kind.__module__.startswith("pandas")
        for kind in kinds
    ):
        return True
    if dict in kinds and isinstance(rows[0], list | tuple | np.ndarray):
        return sum(type(cell) is dict for row in rows for cell in row) >= max(len(rows) / 2, 2)
    return all(map(is_absent, rows)) or (
        bool(kinds & {int, np.int64, np.uint64}) and _has_long_integers(rows)
    )


def _has_long_integers(rows: Any) -> bool:
    """Whether a float would lose digits of some cell, as of a long identifier."""
    if isinstance(rows, np.ndarray) and rows.dtype.kind != "O":
        return rows.dtype.kind in "iu" and rows.ndim == 2 and int(rows.max(initial=0)) > EXACT
    cells = (cell for row in rows if isinstance(row, list | tuple | np.ndarray) for cell in row)
    return any(isinstance(cell, int | np.integer) and cell > EXACT for cell in cells)


def as_table(X: Any) -> pa.Table:
    """X as a table with unique column names. Its metadata says if the names are ours, not the caller's."""
    if isinstance(X, str | bytes):
        raise InputError(f"X is the single string {quoted(X)}. Pass a list of texts, such as [text].")
    if isinstance(X := unmasked(X), list | tuple):
        return _from_rows(X)
    if isinstance(X, Mapping):
        return _named(list(X), [_dict_column(name, cells) for name, cells in X.items()])
    if is_from(X, "pandas", "DataFrame"):
        return _named(list(X.columns), list(map(as_column, _pandas_columns(X))))
    if is_from(X, "polars", "DataFrame", "LazyFrame"):
        frame = X.collect() if is_from(X, "polars", "LazyFrame") else X
        return _named(frame.columns, [as_column(cells) for cells in frame.get_columns()])
    if is_series(X):
        return unnamed([as_column(X)], ["text"])
    if isinstance(X, pa.Table) or hasattr(X, "__arrow_c_stream__"):
        table = X if isinstance(X, pa.Table) else pa.table(X)
        for place, kind in enumerate(table.schema.types):
            if pa.types.is_dictionary(kind) and table.column(place).num_chunks > 1:
                table = table.set_column(place, table.field(place).name, as_column(table.column(place)))
        names = unique_names(table.column_names)
        return table if names == table.column_names else table.rename_columns(names)
    if isinstance(X, Iterator):
        return _from_rows(list(X))
    array = np.asarray(X)
    if array.dtype.names:
        return _named(list(array.dtype.names), [as_column(array[name]) for name in array.dtype.names])
    if array.ndim == 1:
        return unnamed([as_column(array)], ["text"])
    if array.ndim == 2:
        return unnamed([as_column(cells) for cells in array.T])
    raise InputError(f"X is a {type(X).__name__}. Pass a list of texts, a table or a two-dimensional array.")


def _pandas_columns(frame: Any) -> list[Any]:
    """Wrapping each column in a Series costs more than predicting a row, so take bare arrays where we can."""
    if not hasattr(frame, "_iter_column_arrays"):
        return [cells for _, cells in frame.items()]
    return [
        cells if isinstance(cells, np.ndarray) or hasattr(cells, "__arrow_array__") else frame.iloc[:, place]
        for place, cells in enumerate(frame._iter_column_arrays())
    ]


def _from_rows(rows: list | tuple) -> pa.Table:
    if rows and isinstance(rows[0], Mapping) and all(isinstance(row, Mapping) for row in rows):
        names = list(dict.fromkeys(name for row in rows for name in row))
        return _named(names, [as_column([row.get(name) for row in rows]) for name in names])
    if not rows or not isinstance(rows[0], list | tuple | np.ndarray):
        return unnamed([as_column(rows)], ["text"])
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple | np.ndarray) or len(row) != len(rows[0]):
            raise InputError(
                f"Row {number} of X does not have {len(rows[0])} cells, as row 1 does. "
                "Give every row the same columns, or pass each text as one string."
            )
    return unnamed([as_column(cells) for cells in zip(*rows, strict=True)])


def _dict_column(name: object, cells: Any) -> pa.Array:
    if isinstance(cells, str | bytes | Mapping) or not hasattr(cells, "__len__"):
        raise InputError(
            f"X[{quoted(name)}] is not a list of cells. Pass a list for each column, or a list of rows: [X]."
        )
    return as_column(cells)


def unnamed(columns: list[pa.Array], names: list[str] | None = None) -> pa.Table:
    names = names or [str(number + 1) for number in range(len(columns))]
    return pa.Table.from_arrays(columns, names=names, metadata=UNNAMED)


def _named(names: list, columns: list[pa.Array]) -> pa.Table:
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise InputError(
                f"Column {quoted(name)} has {len(column):,} rows, but {quoted(names[0])} has "
                f"{len(columns[0]):,}. Give every column the same length."
            )
    metadata = None if all(isinstance(name, str) for name in names) else _NUMBERED
    return pa.Table.from_arrays(
        columns, names=unique_names([_valid(str(name)) for name in names]), metadata=metadata
    )


def unique_names(names: list[str]) -> list[str]:
    """A repeated name gets a number: a, a_2, a_3."""
    taken = set(names)
    if len(taken) == len(names):
        return names
    last: dict[str, int] = {}
    result = []
    for name in names:
        if name in last:
            while f"{name}_{last[name]}" in taken:
                last[name] += 1
            result.append(f"{name}_{last[name]}")
            taken.add(result[-1])
        else:
            last[name] = 2
            result.append(name)
    return result


def _valid(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_column(cells: Any) -> pa.Array | pa.ChunkedArray:
    """One column in Arrow. Cells of mixed types become strings, as in a CSV file."""
    if isinstance(cells, _ARROW_ARRAYS):
        # With one dictionary for all the chunks, Arrow can take rows from any of them.
        pieces = isinstance(cells, pa.ChunkedArray) and cells.num_chunks > 1
        return plain(cells).dictionary_encode() if pieces and pa.types.is_dictionary(cells.type) else cells
    if is_from(cells, "polars", "Series"):
        return as_column(cells.to_list()) if str(cells.dtype) in ("Object", "Int128") else cells.to_arrow()
    cells = unmasked(cells)
    kind = getattr(getattr(cells, "dtype", None), "kind", "O")
    if kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts as two columns.")
    if isinstance(cells, np.ndarray) and kind in "UT":
        cells = cells.tolist()
    if is_from(cells, "pandas", "Series") and isinstance(cells.dtype, np.dtype) and kind in "biuf":
        cells = cells.to_numpy()
    try:
        if isinstance(cells, list | tuple) and len(cells) <= FEW and (few := few_cells(cells)) is not None:
            return few
        column = pa.array(cells, from_pandas=True)
        inner = column.type.value_type if isinstance(column.type, pa.DictionaryType) else column.type
        lossy = pa.types.is_temporal(inner) and kind == "O" and _are_mixed(cells)
        if not (lossy or isinstance(inner, pa.BaseExtensionType) or pa.types.is_binary(inner)):
            return column
    except (pa.ArrowException, UnicodeError, OverflowError, TypeError, ValueError):
        pass
    return pa.array([_spelled(cell) for cell in cells], pa.large_string())


def _are_mixed(times: Any) -> bool:
    """Whether dates, times and zones are mixed. Arrow would bring them all to the first one's."""
    kinds = {
        (hasattr(time, "hour"), str(getattr(time, "tzinfo", None))) for time in times if not is_absent(time)
    }
    return len(kinds) > 1


def _spelled(cell: object) -> str | None:
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError:
            raise InputError(f"X holds bytes that are not UTF-8: {cell[:40]!r}. Decode them first.") from None
    if isinstance(cell, float) and re.fullmatch(MAYBE_THOUSANDS, str(cell)):
        return f"{cell}0"  # which cannot be taken for thousands
    return None if is_absent(cell) else _valid(str(cell))
