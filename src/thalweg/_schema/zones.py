"""Time zones. A model sees clock time, since what people do follows the hour where they are.

A column's zone is "" for UTC, a name or an offset such as "+01:00", or `AS_WRITTEN`.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from thalweg._errors import InputError
from thalweg._wording import quoted

AS_WRITTEN = "as written"  # for times from several places, each of which keeps its own clock

# Hours east of UTC. CST is North America's, BST Britain's and IST India's.
ABBREVIATIONS = {
    name: hours
    for hours, names in {
        -10: "hst", -9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "cst mdt", -5: "est cdt", -4: "ast edt",
        -3.5: "nst", -3: "adt brt", -2.5: "ndt", 0: "z utc gmt wet", 1: "cet bst west wat mez",
        2: "eet cest sast cat mesz", 3: "eest msk eat", 5: "pkt", 5.5: "ist", 7: "wib", 8: "awst hkt sgt",
        9: "jst kst", 9.5: "acst", 10: "aest", 10.5: "acdt", 11: "aedt", 12: "nzst", 13: "nzdt",
    }.items()
    for name in names.split()
}  # fmt: skip
# One for each set of summer-time rules that many people live under.
_CHANGING = (
    "America/Anchorage America/Los_Angeles America/Denver America/Chicago America/New_York America/Halifax "
    "America/St_Johns America/Mexico_City America/Santiago America/Sao_Paulo Europe/London Europe/Berlin "
    "Europe/Athens Europe/Moscow Africa/Cairo Asia/Jerusalem Australia/Adelaide Australia/Sydney "
    "Pacific/Auckland"
)
_DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST, _LAST = -62_135_000_000, 253_402_000_000  # seconds that Python's datetime holds in any zone


def _rules(zone: str) -> tzinfo:
    try:
        if re.fullmatch(r"[+-][0-9]{2}:?[0-9]{2}", zone):
            return datetime.strptime(zone, "%z").tzinfo or UTC
        return ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"The time zone {quoted(zone)} is unknown on this machine. Run pip install --upgrade tzdata."
        ) from None


def offsets_in(zone: str, instants: np.ndarray) -> np.ndarray:
    """The seconds by which the zone's clocks are ahead of UTC at each instant."""
    rules = _rules(zone)

    def at(times: np.ndarray) -> np.ndarray:
        unique, codes = np.unique(times, return_inverse=True)
        moments = ((_EPOCH + timedelta(seconds=time)).astimezone(rules) for time in unique.tolist())
        return np.array([(moment.utcoffset() or timedelta()).total_seconds() for moment in moments])[codes]

    instants = np.nan_to_num(instants).clip(_FIRST, _LAST)
    midnights = instants // _DAY * _DAY
    offsets = at(midnights)
    changing = offsets != at(midnights + _DAY)
    offsets[changing] = at(instants[changing] // 60 * 60)
    return offsets


def clock_changes(zone: str) -> tuple[np.ndarray, np.ndarray]:
    """The instants from 1900 to 2100 at which the offset changes, and the offsets before and after each."""
    weeks = np.arange(-3653, 6784) * 7.0 * _DAY
    offsets = offsets_in(zone, weeks)
    changes = np.flatnonzero(np.diff(offsets))
    before, after = weeks[changes], weeks[changes + 1]
    for _ in range(20):  # which halve a week to under a second
        middle = (before + after) // 2
        same = offsets_in(zone, middle) == offsets[changes]
        before, after = np.where(same, middle, before), np.where(same, after, middle)
    return after, offsets[np.append(0, changes + 1)]


def zone_of(instants: np.ndarray, offsets: np.ndarray) -> str:
    """The zone of training times that were written with these offsets, which are NaN where there was none."""
    known = ~np.isnan(instants + offsets)
    instants, offsets = instants[known], offsets[known]
    if not offsets.any():
        return ""
    if offsets.min() == offsets.max():
        return "{}{:02}:{:02}".format("+-"[int(offsets[0] < 0)], *divmod(int(abs(offsets[0])) // 60, 60))
    for zone in _CHANGING.split():
        with suppress(InputError):
            if all((offsets_in(zone, instants[:n]) == offsets[:n]).all() for n in (20, None)):
                return zone
    return AS_WRITTEN
