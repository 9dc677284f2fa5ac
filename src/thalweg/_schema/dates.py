"""Dates and times as people write them, in seconds since 1970."""

import math
import re
from dataclasses import replace
from datetime import date
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import ColumnName, Message, Row
from thalweg._schema.cells import Cells, distinct, matches, plain
from thalweg._schema.column import Column
from thalweg._schema.lazy import pc
from thalweg._schema.numbers import per_second, typed_numbers
from thalweg._schema.spelling import (
    MISSING,
    UNREADABLE,
    Notation,
    Pair,
    Readings,
    is_marker,
    read_spelled,
    settle,
)
from thalweg._schema.zones import ABBREVIATIONS, AS_WRITTEN, offsets_in

Span = tuple[float, float] | None

_DAY = 86_400.0
_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = 25_569  # the serial number of 1 January 1970
# English, German, French, Spanish, Italian, Portuguese and Dutch. Any unambiguous start of a name will do.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
# Python and Arrow both run this pattern, so it keeps to the syntax that they share.
_PARTS = r"^(?P<day>|.*?[ t_])(?P<clock>[0-9]{1,2}(?::[0-9]{2}| ?[ap]m).*?)(?P<year>| [0-9]{4})$"
_SPLIT = re.compile(_PARTS)
_CLOCK = re.compile(
    r"([0-9]{1,2})(?::([0-5][0-9])(?::([0-6][0-9](?:[.,][0-9]+)?))?)? ?(?:([ap])\.?m\.?)?"
    r" ?(.*)"
)
_ZONE = re.compile(
    rf"({'|'.join(ABBREVIATIONS)})? ?(?:([+-])([0-9]{{1,2}}):?([0-9]{{2}})?(?::([0-9]{{2}}))?)?"
    r"(?: ?[(\[][a-z_/ ]+[)\]])?"
)
_AFTER_CLOCK = (
    r"[0-9](?::[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[ap]\.?m\.?)?| ?[ap]m) ?(?P<zone>.*?)(?: [0-9]{4})?$"
)
_COUNT = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?(?:e\+?[0-9]{1,2})?")
_FILLER = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=[0-9])(?:st|nd|rd|th|er)\b|\b(?:of|de|at)\b"
)
_YEAR_FIRST = re.compile(
    r"([12][0-9]{3}|[0-9]{4}(?=-[0-9]{2}-[0-9]{2})) ?[-/.年년] ?([0-9]{1,2})"
    r"(?:(?:[-/.]|[月월]) ?([0-9]{1,2})[日일.]?|[月월])?"
)
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})")
_MONTH_YEAR = re.compile(r"([0-9]{1,2})/([12][0-9]{3})")
_COMPACT = re.compile(
    r"((?:1[89]|2[01])[0-9]{2})(?:([0-9]{2})([0-9]{2})(?:t?([0-9]{2})([0-9]{2})([0-9]{2})z?)?)?"
)


def _midnight(year: str, month: str | int, day: str | int) -> float:
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return (date(century + int(year), int(month), int(day)).toordinal() - _EPOCH) * _DAY
    except ValueError:
        return math.nan


def _named_day(text: str) -> float:
    """A day with its month in letters: 5 March 2024, Mar 5, 2024, 05-Mar-24, 2024-Mar-05, March 2024."""
    months = re.findall(r"[^0-9 ,./-]+", text)
    if len(months) != 1 or months[0] not in _MONTHS:
        return math.nan
    numbers = re.findall(r"[0-9]+", text)
    match [len(number) for number in numbers]:
        case [4]:
            return _midnight(numbers[0], _MONTHS[months[0]], 1)
        case [4, 1 | 2]:
            return _midnight(numbers[0], _MONTHS[months[0]], numbers[1])
        case [1 | 2, 2 | 4]:
            return _midnight(numbers[1], _MONTHS[months[0]], numbers[0])
    return math.nan


@lru_cache(maxsize=4096)
def _parse_day(text: str) -> Pair:
    text = _FILLER.sub("", re.sub(r"(?<=[0-9])[t_]( |$)", " ", text)).strip(" ,.-")
    if match := _YEAR_LAST.fullmatch(text):
        first, mark, second, year = match.groups()
        if mark == "." and len(year) == 2 and len(first + second) < 4:
            return UNREADABLE  # a version number, such as 1.2.10
        return _midnight(year, second, first), _midnight(year, first, second)
    if match := _YEAR_FIRST.fullmatch(text):
        seconds = _midnight(match[1], match[2], match[3] or 1)
    elif match := _MONTH_YEAR.fullmatch(text):
        seconds = _midnight(match[2], match[1], 1)
    elif match := _COMPACT.fullmatch(text):
        seconds = _midnight(match[1], match[2] or 1, match[3] or 1)
        seconds += _parse_clock(":".join(match.groups("00")[3:]))
    else:
        seconds = _named_day(text)
    return seconds, seconds


def _parse_clock(text: str) -> float:
    match = _CLOCK.fullmatch(text)
    if not match:
        return math.nan
    hour, minute, second, half, zone = match.groups("")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    seconds = hours * 3600 + int(minute or 0) * 60 + float(second.replace(",", ".") or 0)
    if seconds > _DAY or (half and int(hour) > 12):
        return math.nan
    return seconds - _offset(zone) if zone else seconds


def _offset(zone: str) -> float:
    """The seconds by which a zone such as "cest" or "+02:00" is ahead of UTC. NaN if it is none."""
    match = _ZONE.fullmatch(zone)
    if not match or not (match[1] or match[2]):
        return math.nan
    name, sign, hours, minutes, seconds = match.groups("0")
    offset = int(hours) * 3600 + int(minutes) * 60 + int(seconds)
    return (-offset if sign == "-" else offset) + ABBREVIATIONS.get(name, 0) * 3600


def _from_count(count: float, span: Span) -> float:
    """A spreadsheet's serial date, or Unix time in the unit that its size shows.

    Seconds and the milliseconds of early 1970 are alike in size, so the training dates' `span` settles those.
    """
    size, decades = abs(count), 1e9
    if span and span[0] < decades / 10 and span[1] > -decades / 10 and size < 1e10 and not 1e4 <= count < 7e4:
        plausible = size >= 1e8 and span[0] - decades < count < span[1] + decades
        return count if plausible and count % (1000 * _DAY) else count / 1000
    if 1e4 <= count < 7e4:
        return round((count - _SPREADSHEET_EPOCH) * _DAY, 0)
    for limit, ticks in ((1e8, math.nan), (1e10, 1), (2.54e14, 1e3), (2.54e17, 1e6), (1e19, 1e9)):
        if size < limit:  # which for milliseconds and microseconds is the year 10000
            return round(count / ticks, 6)
    return math.nan


def _day_or_epoch(text: str) -> Pair:
    return _parse_day(text) if text else (0.0, 0.0)


def parse_date(cell: str, span: Span = None) -> Pair:
    """The cell's time if the day comes before the month, and if it comes after."""
    if is_marker(cell):
        return MISSING
    if len(cell) > 80:
        return UNREADABLE
    text = " ".join(cell.lower().split())
    # 20240305 and 2024.03 are no counts.
    if _COUNT.fullmatch(text) and (text[0] == "-" or math.isnan(_parse_day(text)[0])):
        return (_from_count(float(text.replace(",", ".")), span),) * 2
    parts = _SPLIT.match(text)
    if not parts:
        return _parse_day(text)
    day_first, month_first = _day_or_epoch(parts["day"] + parts["year"])
    clock = _parse_clock(parts["clock"])
    return day_first + clock, month_first + clock


def _parse_timed(values: pa.Array) -> np.ndarray:
    """Timestamps rarely repeat, but their days and their times of day do: parse each of those once."""
    both = np.full((len(values), 2), np.nan)
    parts = pc.extract_regex(pc.ascii_lower(values), _PARTS)
    timed = pc.and_(parts.is_valid(), pc.less_equal(pc.binary_length(values), 80))
    day, clock, year = parts.filter(timed).flatten()
    if len(day):
        days = pc.binary_join_element_wise(day, year, pa.scalar("", day.type)).dictionary_encode()
        clocks = clock.dictionary_encode()
        midnights = np.array([_day_or_epoch(text) for text in days.dictionary.to_pylist()])
        seconds = np.array([_parse_clock(text) for text in clocks.dictionary.to_pylist()])
        rows = timed.to_numpy(zero_copy_only=False)
        both[rows] = midnights[days.indices.to_numpy()] + seconds[clocks.indices.to_numpy(), None]
    return both


DATES = Notation("date", ("dmy", "mdy"), "date_order", parse_date, _parse_timed)


def settle_order(name: str, readings: Readings, date_order: str, elsewhere: set[str]) -> tuple[str, Message]:
    """Choose "dmy" or "mdy" for a training column ("" if its dates need neither), with a note if due."""
    ambiguous = readings.cells.values.filter(readings.ambiguous)
    # Wherever dates are written with dots, the day comes first.
    dotted = len(ambiguous) > 0 and matches(ambiguous, r"^[0-9]+\.").all()
    return settle(name, readings, date_order, elsewhere, "dmy" if dotted else "")


def is_dated(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind)


def typed_dates(array: pa.Array) -> np.ndarray:
    kind = array.type
    ticks = typed_numbers(array.view(pa.int32() if kind.bit_width == 32 else pa.int64()))
    if pa.types.is_date(kind):
        return ticks * _DAY if kind.bit_width == 32 else ticks / 1000
    # Nanoseconds since 1970 overflow a float's digits, so keep only what is sure.
    return np.round(ticks / per_second(kind), 6)


def written_offsets(strings: pa.Array) -> np.ndarray:
    """The offset from UTC that each cell names, in seconds, or NaN."""
    found = pc.extract_regex(pc.ascii_lower(strings), _AFTER_CLOCK).flatten()[0]
    zones = found.fill_null("").dictionary_encode()
    return np.array(list(map(_offset, zones.dictionary.to_pylist())))[zones.indices.to_numpy()]


def read_dates(array: Cells, column: Column) -> np.ndarray:
    """The cells as float64 seconds since 1970 on the clock of the column's zone, NaN where missing.

    A time that names no zone is on that clock already.
    """
    array = plain(array)
    if is_dated(array.type):
        seconds, own = typed_dates(array), getattr(array.type, "tz", None)
        if not (own and column.zone):
            return seconds
        return seconds + offsets_in(own if column.zone == AS_WRITTEN else column.zone, seconds)
    notation = replace(DATES, parse=partial(parse_date, span=column.span)) if column.span else DATES
    seconds = read_spelled(array, column, column.style, notation)
    if not column.zone or not len(seconds):
        return seconds
    cells = distinct(array)
    offsets = written_offsets(cells.values)[cells.codes]
    compact = matches(cells.values, r"^((1[89]|2[01])[0-9]{6}([0-9]{6})?|[0-9]{4,5}([.,][0-9]+)?)$")
    unix = (matches(cells.values, f"^{_COUNT.pattern}$") & ~compact)[cells.codes]
    if column.zone != AS_WRITTEN:
        return seconds + offsets_in(column.zone, seconds) * (unix | ~np.isnan(offsets))
    if unix.any():
        raise InputError(
            *("Column ", ColumnName(column.name), " was trained on the clock times of several zones, but "),
            *(Row(int(unix.argmax()) + 1), " has a Unix time, which shows none. Write it with its offset, "),
            "as in 2024-03-05T14:30+01:00.",
        )
    return seconds + np.nan_to_num(offsets)
