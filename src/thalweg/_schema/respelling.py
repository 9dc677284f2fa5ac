"""New rows that are written otherwise than the training rows were.

A cell is read as in training, whatever the other rows hold. Where those do have a say, there is a note.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from thalweg._errors import note
from thalweg._messages import ColumnName, Message, Row
from thalweg._schema.cells import FEW, as_strings, distinct, holds, is_string, matches
from thalweg._schema.column import Column
from thalweg._schema.dates import DATES, read_dates
from thalweg._schema.nested import joined_lists
from thalweg._schema.numbers import is_numeric, read_numbers, typed_numbers, typical_size
from thalweg._schema.quantities import notation_for
from thalweg._schema.spelling import Readings, way_of
from thalweg._schema.zones import AS_WRITTEN

# Rows are plainly spelled the other way if so many different cells show it, in such a share of those that
# could. Six dates in ten can show their order, but only one in ten numbers with up to three decimals.
_FEWEST_CELLS, _LEAST_SHARE = 3, {"date": 0.3, "number": 0.05}
_WAYS = {
    "point": "decimal points",
    "comma": "decimal commas",
    "dmy": "the day first",
    "mdy": "the month first",
}
_DAY, _LAST_DAY = 86_400, 2_932_896
_TICKS = {"days": 1 / _DAY, "seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_YEAR_LAST = r"(^|[^0-9])[0-9]{1,2}[-/.] ?[0-9]+[-/.]"
_BARE = r"^\s*(-?[0-9.]+(e\+?[0-9]+)?)?\s*$"


def respelled(arrays: list[pa.Array], columns: Sequence[Column], unnamed: bool) -> list[pa.Array]:
    """The columns' cells, with those that would be misread replaced by typed ones."""
    alike: dict[tuple[str, str], list[int]] = {}
    for place, (array, column) in enumerate(zip(arrays, columns, strict=True)):
        if column.typical_duration:
            arrays[place] = _durations(array, column)
        elif column.role == "text" and column.style and is_string(array):
            arrays[place] = joined_lists(array)
        elif column.role in _LEAST_SHARE and is_string(array):
            alike.setdefault((column.role, way_of(column.style)), []).append(place)
        elif column.span and unnamed:
            arrays[place] = _dates_of_a_matrix(array, column)
    for (role, way), places in alike.items():
        if any(_may_differ(arrays[place], role, way) for place in places):
            settled = _settled([arrays[place] for place in places], [columns[place] for place in places], way)
            for place, array in zip(places, settled, strict=True):
                arrays[place] = array
    return arrays


def _may_differ(strings: pa.Array, role: str, way: str) -> bool:
    """A quick test that is false for most columns spelled as in training."""
    if role == "number":
        return holds(strings, "." if way == "comma" else ",")
    return len(strings) <= FEW or bool(matches(strings.fill_null(""), _YEAR_LAST).any())


def _settled(arrays: list[pa.Array], columns: list[Column], way: str) -> list[pa.Array]:
    """Columns that were all trained in `way`, with those ambiguous cells typed that are meant the other way.

    That is so if their column plainly is, or another is and none disagrees, or a cell in their own row is.
    """
    role = columns[0].role
    found = [
        Readings(distinct(array), DATES if role == "date" else notation_for(column.unit))
        for array, column in zip(arrays, columns, strict=True)
    ]
    others = {shown for own in found for shown in own.shown} - {way}
    if len(others) != 1 or not (way or any(own.ambiguous.any() for own in found)):
        return arrays
    (other,) = others
    side = found[0].notation.ways.index(other)
    odd, usual = ([own.only[k][own.cells.codes] for own in found] for k in (side, 1 - side))
    plain = [_plainly(own, side, _LEAST_SHARE[role] if way else 0) for own in found]
    whole_table = any(plain) and not np.any(usual)
    odd_rows = np.any(odd, axis=0) & ~np.any(usual, axis=0)
    for k, (own, column) in enumerate(zip(found, columns, strict=True)):
        whole = plain[k] or whole_table
        # One stray comma in a row must not make its 1.234 a thousand times larger.
        inflated = (abs(own.both[:, side]) > abs(own.both[:, 1 - side])) & (role == "number")
        changed = (own.ambiguous & (whole | ~inflated))[own.cells.codes] & (whole | odd_rows)
        if odd[k].any() or changed.any():
            note(_account(own, column, side, changed, whole))
        if changed.any():
            read = read_dates if role == "date" else read_numbers
            values = read(arrays[k], replace(column, style=other + column.style[len(way) :]))
            values = values if whole else np.where(changed, values, read(arrays[k], column))
            arrays[k] = _timestamps(values) if role == "date" else pa.array(values)
    return arrays


def _plainly(readings: Readings, side: int, share: float) -> bool:
    """Whether a column shows only this side's way, in too many cells for a few mistakes."""
    odd, counts = readings.only[side], readings.cells.counts
    enough = odd.sum() >= (_FEWEST_CELLS if share else 1) and not readings.only[1 - side].any()
    return bool(enough and counts[odd].sum() >= share * counts[odd | readings.ambiguous].sum())


def _account(readings: Readings, column: Column, side: int, changed: np.ndarray, whole: bool) -> Message:
    odd, other, name = readings.only[side], _WAYS[readings.notation.ways[side]], ColumnName(column.name)
    shown = readings.example(
        odd if odd.any() else np.arange(len(odd)) == readings.cells.codes[changed.argmax()]
    )
    if whole:
        text = f". These rows are written with {other}, unlike the training rows, and are read so."
    else:
        cause = "as another cell in that row is written" if not odd.any() else "the only way that it can be"
        usual = _WAYS[readings.notation.ways[1 - side]]
        text = f", which is read with {other}, {cause}. Other rows are read with {usual}, as in training."
    return Message("Column ", name, " has ", shown, text, kind="spelling")


def _timestamps(seconds: np.ndarray) -> pa.Array:
    return pa.array(np.rint(seconds * 1e6), from_pandas=True).cast(pa.int64()).view(pa.timestamp("us"))


def _dates_of_a_matrix(array: pa.Array, column: Column) -> pa.Array:
    """Polars' `to_numpy` gives dates as days, times as nanoseconds, and timestamps as microseconds in UTC."""
    assert column.span
    if is_numeric(array.type):
        counts = typed_numbers(array)
        sizes = abs(np.nan_to_num(counts))
        if 0 <= column.span[0] <= column.span[1] < _DAY:
            return _timestamps(counts / 1e9)
        if sizes.max(initial=0) <= _LAST_DAY:
            return _timestamps(counts * _DAY)
        if 1e13 <= sizes.max() < 2.54e17 and column.zone != AS_WRITTEN:
            return _timestamps(counts / 1e6).view(pa.timestamp("us", "UTC"))
    elif column.zone and pa.types.is_timestamp(array.type) and not array.type.tz:
        cause = f" has times without a zone, which are taken as the clock's ({column.zone}). "
        cure = "Polars' to_numpy gives them in UTC, so pass the frame itself."
        note(Message("Column ", ColumnName(column.name), cause, cure, kind="zone"))
    return array


def _durations(array: pa.Array, column: Column) -> pa.Array:
    """pandas writes a duration as bare milliseconds in JSON and days in Excel, and Arrow's CSV as ticks."""
    if pa.types.is_duration(array.type) or not matches(as_strings(array).fill_null(""), _BARE).all():
        return array
    counts = read_numbers(array, replace(column, style="point"))
    if not (size := typical_size(counts)):
        return array
    unit = min(_TICKS, key=lambda unit: abs(np.log(size / _TICKS[unit] / column.typical_duration)))
    first = Row(int(np.argmax(abs(counts) > 0)) + 1)
    cause = Message(" holds durations, but has numbers without a unit, as in ", first, ". By their size ")
    cure = f"they are read as {unit}. To be sure, write them as in 90 s or 00:01:30."
    note(Message("Column ", ColumnName(column.name), cause, cure, kind="duration"))
    return pa.array(counts / _TICKS[unit])
