"""Numbers as people write them: 1234.5, 1.234,5, $1,234.50, (12), −3 %."""

import math
import re
import unicodedata

import numpy as np
import pyarrow as pa

from thalweg._messages import Message
from thalweg._schema.cells import FEW, Cells, matches, plain
from thalweg._schema.column import Column
from thalweg._schema.lazy import pc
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

_CURRENCY = (
    r"(?:US|AU|CA|NZ|HK|NT|MX|[ACRS])?\$|[¢£¤¥฿₠-₿元円원]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|BRL|MXN"
    r"|SEK|NOK|DKK|PLN|CZK|HUF|RUB|ZAR|KRW|SGD|HKD|Rs\.?|Rp|kr\.?|zł|Kč|руб\.?"
)
_DRESSED = re.compile(
    rf"(?P<lead>[+-]?) ?(?P<open>\(?) ?(?P<before>{_CURRENCY}|%|) ?(?P<sign>[+(-]?) ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][+-]?[0-9]+|)"
    rf"(?P<shut>\)?) ?(?:{_CURRENCY}|%|) ?(?P<close>[)-]?)"
)
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "’": "'", "٫": ".", "٬": "'", "٪": "%"})
_SIGNS = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
_SIMPLE = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_BARE = r"^-?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]{1,2})?$"
_MAYBE_THOUSANDS = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    western = rf"[1-9][0-9]{{0,2}}(?:[{thousands}' ][0-9]{{3}})+"
    indian = (
        rf"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}" if thousands == "," else western
    )
    return re.compile(rf"([0-9]*|{western}|{indian})(?:[{decimal}]([0-9]*))?")


_POINT, _COMMA = _grammar(".", ","), _grammar(",", ".")
_NO_MARKS = str.maketrans("", "", ".,' ")


def _value(grammar: re.Pattern[str], digits: str, exponent: str) -> float:
    match = grammar.fullmatch(digits)
    if not match or (exponent and not match[1].isdigit() and match[1]):
        return math.nan
    return float(f"{match[1].translate(_NO_MARKS)}.{match[2] or ''}{exponent}")


def parse_number(cell: str) -> Pair:
    """The cell's value if decimals follow a point, and if they follow a comma."""
    simple = _SIMPLE.fullmatch(cell)
    if simple and (not simple[1] or len(simple[1]) != 4):
        return float(cell), math.nan if simple[1] else float(cell)
    if is_marker(cell):
        return MISSING
    if len(cell) > 400:
        return UNREADABLE
    if not cell.isascii():
        cell = "".join(str(unicodedata.decimal(sign, sign)) for sign in cell)
        cell = " ".join(cell.translate(_TYPOGRAPHY).split())
        # Full-width signs only: compatibility forms at large would turn 10² into 102.
        cell = re.sub("[！-～￠-￦]", lambda wide: unicodedata.normalize("NFKC", wide[0]), cell)
    match = _DRESSED.fullmatch(" ".join(cell.split()))
    if not match:
        # An accounting format shows zero as a currency sign and a dash.
        return (0.0, 0.0) if re.fullmatch(rf"(?:{_CURRENCY}) *-+|-+ *(?:{_CURRENCY})", cell) else UNREADABLE
    sign = _SIGNS.get("".join(match.group("lead", "open", "sign", "shut", "close")))
    if sign is None:
        return UNREADABLE
    point = sign * _value(_POINT, match["digits"], match["exponent"])
    comma = sign * _value(_COMMA, match["digits"], match["exponent"])
    if match["before"] in ("$", "£", "¥", "₹") and abs(point) > abs(comma):
        comma = math.nan
    return point, comma


def _parse_bare(values: pa.Array) -> np.ndarray:
    both = np.full((len(values), 2), np.nan)
    bare = matches(values, _BARE)
    cells = values.filter(bare)
    point, comma = (pc.match_substring(cells, mark).to_numpy(zero_copy_only=False) for mark in ".,")
    decimals = (pc.replace_substring(cells, ",", ".") if comma.any() else cells).cast(pa.float64()).to_numpy()
    thousands = np.full(len(cells), np.nan)
    if point.any() or comma.any():
        thousands = np.where(
            matches(cells, _MAYBE_THOUSANDS), np.rint(decimals.clip(-1e3, 1e3) * 1e3), np.nan
        )
    both[bare, 0] = np.where(comma, thousands, decimals)
    both[bare, 1] = np.where(point, thousands, decimals)
    return both


NUMBERS = Notation("number", ("point", "comma"), "--decimal", parse_number, _parse_bare)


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


def typed_numbers(array: pa.Array) -> np.ndarray:
    """A plain array of a numeric type as float64, with durations in seconds."""
    if pa.types.is_duration(array.type):
        return typed_numbers(array.cast(pa.int64())) / per_second(array.type)
    if pa.types.is_decimal(array.type):
        # Arrow's direct cast is not correctly rounded, so it would differ from the same cell in a CSV.
        array = array.cast(pa.string()).cast(pa.float64())
    if len(array) <= FEW:
        cells = array.to_pylist()
        return np.array([math.nan if x is None or math.isinf(x) else x for x in cells], np.float64)
    values = array.to_numpy(zero_copy_only=False).astype(np.float64)
    values[np.isinf(values)] = np.nan
    return values


def read_numbers(array: Cells, column: Column, first_row: int = 1) -> np.ndarray:
    """The cells as float64, NaN where missing or infinite. Messages count rows from `first_row`."""
    array = plain(array)
    if is_numeric(array.type) or pa.types.is_boolean(array.type):
        return typed_numbers(array)
    return read_spelled(array, column.name, column.style or "point", NUMBERS, first_row)
