"""A column of numbers, typed or written."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from thalweg._messages import Message
from thalweg._schema.cells import Cells, is_string, matches, plain
from thalweg._schema.column import Column
from thalweg._schema.lazy import pc
from thalweg._schema.numerals import MAYBE_THOUSANDS, NUMBERS
from thalweg._schema.quantities import notation_for
from thalweg._schema.spelling import Readings, is_marker, read_spelled, settle
from thalweg._schema.units import SECONDS

__all__ = ["NUMBERS", "read_numbers"]

_PLAIN = r"^-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?$"
_MANY_COLUMNS, _MOST_ROWS, _CELLS_AT_ONCE = 16, 5000, 500_000


def settle_decimal(name: str, readings: Readings, decimal: str, elsewhere: set[str]) -> tuple[str, Message]:
    """Choose "point" or "comma" for a training column, with a note if one is due."""
    usual = "point"
    if readings.ambiguous.any() and not readings.shown:
        point, comma = np.abs(readings.both[readings.ambiguous]).T
        commas = point > comma
        if commas.any() and not commas.all():
            elsewhere, usual = set(), ""
        elif _marks_thousands(readings):
            elsewhere, usual = set(), "point" if commas.all() else "comma"
        elif commas.all():
            usual = ""
    way, note = settle(name, readings, decimal, elsewhere, usual)
    return way or "point", note


def _marks_thousands(readings: Readings) -> bool:
    """Whether cells such as 950 and 1,230 stand side by side.

    As decimals, they would have to be both padded with zeros (1,230) and trimmed of them (950).
    """
    unmarked = np.abs(readings.both[readings.readable & ~readings.ambiguous, 0])
    marked = np.abs(readings.both[readings.ambiguous]).max(axis=1)
    return bool(len(unmarked) and 100 <= unmarked.max() < 1000 and (marked % 10 == 0).any())


def is_numeric(kind: pa.DataType) -> bool:
    types = pa.types
    return (
        types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_duration(kind)
    )


def per_second(kind: pa.DataType) -> int:
    return {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[kind.unit]


def _bits(buffer: pa.Buffer) -> np.ndarray:
    return np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little")


def typed_numbers(array: pa.Array) -> np.ndarray:
    """A plain array of a numeric type as float64, with durations in seconds."""
    if pa.types.is_duration(array.type):
        return typed_numbers(array.cast(pa.int64())) / per_second(array.type)
    if pa.types.is_decimal(array.type):
        # Arrow's direct cast is not correctly rounded, so it would differ from the same cell in a CSV.
        array = array.cast(pa.string()).cast(pa.float64())
    values = np.full(len(array), np.nan)
    if array.null_count < len(array):  # straight from the buffers, since `to_numpy` imports pandas
        (valid, data), rows = array.buffers(), slice(array.offset, array.offset + len(array))
        bits = pa.types.is_boolean(array.type)
        values[:] = (_bits(data) if bits else np.frombuffer(data, array.type.to_pandas_dtype(), rows.stop))[
            rows
        ]
        if array.null_count:
            values[_bits(valid)[rows] == 0] = np.nan
    values[np.isinf(values)] = np.nan
    return values


def read_numbers(array: Cells, column: Column) -> np.ndarray:
    """The cells as float64, NaN where missing or infinite."""
    array = plain(array)
    if pa.types.is_duration(array.type):
        return typed_numbers(array) / SECONDS.sizes.get(column.unit or "s", 1)
    if is_numeric(array.type) or pa.types.is_boolean(array.type):
        return typed_numbers(array)
    return read_spelled(array, column, column.style or "point", notation_for(column.unit))


def typical_size(values: np.ndarray) -> float:
    """The geometric mean of the sizes that are not zero, or 0 if there is none."""
    sizes = abs(values[abs(values) > 0])
    return float(f"{np.exp(np.log(sizes).mean()):.3g}") if len(sizes) else 0.0


class PlainNumbers(NamedTuple):
    values: np.ndarray
    shows_point: bool


def plain_numbers(arrays: Sequence[Cells]) -> dict[int, PlainNumbers]:
    """By place, the columns of strings that hold only numbers as a program writes them, and gaps.

    In a table of many short columns, setting up the work for each costs more than doing it. So these, which
    every style reads alike, are read together.
    """
    places = [place for place, array in enumerate(arrays) if is_string(array)]
    if len(places) < _MANY_COLUMNS or not 0 < (rows := len(arrays[0])) <= _MOST_ROWS:
        return {}
    strings = {place: plain(arrays[place]) for place in places}
    places = [place for place in places if strings[place].type == strings[places[0]].type]
    found = {}
    for start in range(0, len(places), _CELLS_AT_ONCE // rows):
        group = places[start : start + _CELLS_AT_ONCE // rows]
        cells = plain(pa.chunked_array([strings[place] for place in group])).fill_null("")
        numeric = matches(cells, _PLAIN)
        others = cells.filter(~numeric).dictionary_encode()
        fitting = numeric.copy()
        fitting[~numeric] = np.array(list(map(is_marker, others.dictionary.to_pylist())), bool)[
            others.indices
        ]
        values = pc.if_else(numeric, cells, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
        ambiguous = matches(cells, MAYBE_THOUSANDS)
        pointed = pc.match_substring(cells, ".").to_numpy(zero_copy_only=False) & numeric & ~ambiguous
        masks = (pointed, ambiguous, ~fitting)
        shown, doubtful, faulty = (np.any(mask.reshape(-1, rows), axis=1).tolist() for mask in masks)
        for k, place in enumerate(group):
            if not faulty[k] and (shown[k] or not doubtful[k]):
                found[place] = PlainNumbers(values[k * rows : (k + 1) * rows], shown[k])
    return found
