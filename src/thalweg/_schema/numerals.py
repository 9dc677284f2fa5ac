"""Numbers as people write them: 1234.5, 1.234,5, $1,234.50, (12), −3 %."""

import math
import re
import unicodedata

import numpy as np
import pyarrow as pa

from thalweg._schema.cells import as_numpy, from_numpy, matches
from thalweg._schema.lazy import pc
from thalweg._schema.spelling import MISSING, UNREADABLE, Notation, Pair, is_marker

CURRENCY = (
    r"(?:US|AU|CA|NZ|HK|NT|MX|[ACRS])?\$|[¢£¤¥฿₠-₿元円원]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|BRL|MXN"
    r"|SEK|NOK|DKK|PLN|CZK|HUF|RUB|ZAR|KRW|SGD|HKD|Rs\.?|Rp|kr\.?|zł|Kč|руб\.?"
)
_WITH_SIGNS = re.compile(
    rf"(?P<lead>[+-]?) ?(?P<open>\(?) ?(?P<before>{CURRENCY}|%|) ?(?P<sign>[+(-]?) ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][+-]?[0-9]+|)"
    rf"(?P<shut>\)?) ?(?:{CURRENCY}|%|) ?(?P<close>[)-]?)"
)
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "’": "'", "٫": ".", "٬": "'", "٪": "%"})
_SIGNS = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
_SIMPLE = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_BARE = r"^-?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]{1,2})?$"
MAYBE_THOUSANDS = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"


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


def in_plain_signs(cell: str) -> str:
    """The cell with its digits, dashes and marks in ASCII."""
    if cell.isascii():
        return cell
    cell = "".join(str(unicodedata.decimal(sign, sign)) for sign in cell)
    cell = " ".join(cell.translate(_TYPOGRAPHY).split())
    # Full-width signs only: compatibility forms at large would turn 10² into 102.
    return re.sub("[！-～￠-￦]", lambda wide: unicodedata.normalize("NFKC", wide[0]), cell)


def parse_number(cell: str) -> Pair:
    """The cell's value if decimals follow a point, and if they follow a comma."""
    simple = _SIMPLE.fullmatch(cell)
    if simple and (not simple[1] or len(simple[1]) != 4):
        return float(cell), math.nan if simple[1] else float(cell)
    if is_marker(cell):
        return MISSING
    if len(cell) > 400:
        return UNREADABLE
    cell = in_plain_signs(cell)
    match = _WITH_SIGNS.fullmatch(" ".join(cell.split()))
    if not match:
        # An accounting format shows zero as a currency sign and a dash.
        return (0.0, 0.0) if re.fullmatch(rf"(?:{CURRENCY}) *-+|-+ *(?:{CURRENCY})", cell) else UNREADABLE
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
    cells = values.filter(from_numpy(bare))
    point, comma = (as_numpy(pc.match_substring(cells, mark)) for mark in ".,")
    decimals = as_numpy((pc.replace_substring(cells, ",", ".") if comma.any() else cells).cast(pa.float64()))
    thousands = np.full(len(cells), np.nan)
    if point.any() or comma.any():
        thousands = np.where(matches(cells, MAYBE_THOUSANDS), np.rint(decimals.clip(-1e3, 1e3) * 1e3), np.nan)
    both[bare, 0] = np.where(comma, thousands, decimals)
    both[bare, 1] = np.where(point, thousands, decimals)
    return both


NUMBERS = Notation("number", ("point", "comma"), "decimal", parse_number, _parse_bare)
