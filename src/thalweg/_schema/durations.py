"""Lengths of time as pandas, Python and ISO 8601 write them: 1 days 02:03:04, 2:03:04, P1DT2H3M4S."""

import math
import re

_AMOUNT = r"[0-9]+(?:\.[0-9]+)?"
_CLOCK = re.compile(rf"(?:(-?[0-9]+) days?,? \+?|(-)?)([0-9]+):([0-5][0-9]):({_AMOUNT})")
_ISO = re.compile(
    rf"(-)?P(?=.*[0-9])(?:(-?{_AMOUNT})D)?(?:T(?:({_AMOUNT})H)?(?:({_AMOUNT})M)?(?:({_AMOUNT})S)?)?"
)


def parse_duration(cell: str) -> float:
    """The cell in seconds, or NaN. In -1 days +23:00:00, only the days are negative."""
    if match := _CLOCK.fullmatch(cell):
        days, minus, *rest = match.groups("0")
    elif match := _ISO.fullmatch(cell):
        minus, days, *rest = match.groups("0")
    else:
        return math.nan
    hours, minutes, seconds = map(float, rest)
    total = round(float(days) * 86_400 + hours * 3600 + minutes * 60 + seconds, 9)
    return -total if minus == "-" else total
