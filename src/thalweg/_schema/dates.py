"""Dates and times as people write them, in seconds since 1970. A time without a zone counts as UTC."""

import math
import re
from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa

from thalweg._messages import Message
from thalweg._schema.cells import Cells, matches, plain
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
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "jst": 9, "est": -5, "edt": -4, "cst": -6}
_ZONES |= {"cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

# Python and Arrow both run this pattern, so it keeps to the syntax that they share.
_PARTS = r"^(?P<day>|.*?[ t_])(?P<clock>[0-9]{1,2}(?::[0-9]{2}| ?[ap]m).*?)(?P<year>| [0-9]{4})$"
_SPLIT = re.compile(_PARTS)
_CLOCK = re.compile(
    r"([0-9]{1,2})(?::([0-5][0-9])(?::([0-6][0-9](?:[.,][0-9]+)?))?)? ?(?:([ap])\.?m\.?)?"
    rf" ?({'|'.join(_ZONES)})? ?(?:([+-])([0-9]{{1,2}}):?([0-9]{{2}})?)?"
)
_FILLER = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=[0-9])(?:st|nd|rd|th|er)\b|\b(?:of|de|at)\b"
)
_YEAR_FIRST = re.compile(
    r"([12][0-9]{3}) ?[-/.年년] ?([0-9]{1,2})(?:(?:[-/.]|[月월]) ?([0-9]{1,2})[日일.]?|[月월])?"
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
    elif re.fullmatch(r"[0-9]{9,10}(\.[0-9]+)?|[0-9]{12,13}", text):
        seconds = float(text) if float(text) < 1e11 else float(text) / 1000
    elif re.fullmatch(r"[1-6][0-9]{4}([.,][0-9]+)?", text):
        seconds = round((float(text.replace(",", ".")) - _SPREADSHEET_EPOCH) * _DAY)
    else:
        seconds = _named_day(text)
    return seconds, seconds


def _parse_clock(text: str) -> float:
    match = _CLOCK.fullmatch(text)
    if not match:
        return math.nan
    hour, minute, second, half, zone, sign, zone_hours, zone_minutes = match.groups("")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    seconds = hours * 3600 + int(minute or 0) * 60 + float(second.replace(",", ".") or 0)
    if seconds > _DAY or (half and int(hour) > 12):
        return math.nan
    offset = (int(zone_hours or 0) * 3600 + int(zone_minutes or 0) * 60) * (-1 if sign == "-" else 1)
    return seconds - offset - _ZONES.get(zone, 0) * 3600


def _day_or_epoch(text: str) -> Pair:
    return _parse_day(text) if text else (0.0, 0.0)


def parse_date(cell: str) -> Pair:
    """The cell's time if the day comes before the month, and if it comes after."""
    if is_marker(cell):
        return MISSING
    if len(cell) > 80:
        return UNREADABLE
    text = " ".join(cell.lower().split())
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


def read_dates(array: Cells, column: Column, first_row: int = 1) -> np.ndarray:
    """The cells as float64 seconds since 1970, NaN where missing. Messages count rows from `first_row`."""
    array = plain(array)
    if is_dated(array.type):
        return typed_dates(array)
    return read_spelled(array, column, column.style, DATES, first_row)
