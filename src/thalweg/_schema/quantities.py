"""Quantities as people write them, on one scale: 8.7M, 850 m beside 1.2 km, 5 ft 11 in, 1100 - 1250, ~40."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from thalweg._messages import Cell, Message, joined
from thalweg._schema.durations import parse_duration
from thalweg._schema.numerals import CURRENCY, NUMBERS, in_plain_signs, parse_number
from thalweg._schema.spelling import UNREADABLE, Notation, Pair, Readings
from thalweg._schema.units import DIMENSIONS, MAGNITUDES, SECONDS, ZEROS, Dimension, dimension_of, own_unit
from thalweg._wording import quoted

Terms = list[tuple[str, str]]  # numerals, each with the words after it

_TRIMMINGS = re.compile(
    r"(?i:^(?:[~≈≤≥]|[<>]=?|about|approx\.?|approximately|around|ca?\.|circa|over|under|up to"
    rf"|(?:less|more) than))|(?:{CURRENCY})(?![A-Za-z])|%|(?<=\w)\+"
)
_FRACTION = re.compile(r"(?<![0-9.,/])(?:([0-9]+) ?)?([¼-¾⅐-⅞]|(?<![0-9])[1-7]/[2348](?![0-9/]))")
_RANGE = re.compile(r"(?<=[^ -])(?<![0-9][eE]) ?(?:[-—~]|\bto\b) ?(?=-?[.,]?[0-9])")
_TERM = re.compile(
    r"([+-]?(?>[.,]?[0-9]+(?:[.,][0-9]+|[' ][0-9]{3}(?![0-9]))*(?:[eE][+-]?[0-9]+)?))"
    r"((?>(?:[^0-9]|(?<=/)[0-9]+|(?<=[mtn^])[23]$)*))"
)


def split_quantity(cell: str) -> list[Terms]:
    """The terms of each end of a range, or of the one amount. Empty if the cell is neither."""
    if len(cell) > 60:
        return []
    if ("day" in cell or "P" in cell) and math.isfinite(seconds := parse_duration(cell)):
        return [[(f"{seconds:.9f}", "s")]]
    text = _FRACTION.sub(_as_decimal, _TRIMMINGS.sub("", in_plain_signs(cell))).strip()
    text = re.sub(r"^\((.*)\)$", r"-\1", " ".join(text.split()))
    text = re.sub(r"(' ?[0-9]{1,2})$", r'\1"', text)
    ends = []
    for part in _RANGE.split(text):
        terms = _TERM.findall(part)
        if not terms or "".join(map("".join, terms)) != part:
            return []
        ends.append([(numeral, words.strip(" ,")) for numeral, words in terms])
    if len(ends) == 2 and len(ends[0]) == 1 and not ends[0][0][1]:
        ends[0] = [(ends[0][0][0], ends[1][0][1])]  # 5-7 km
    return ends if len(ends) <= 2 else []


def _as_decimal(match: re.Match[str]) -> str:
    above, _, below = match[2].partition("/")
    if below and match[0] == match.string and not match[1]:
        return match[0]  # alone, 3/4 is as likely a date or a score
    return f"{int(match[1] or 0) + (int(above) / int(below) if below else unicodedata.numeric(above)):.6f}"


@lru_cache(maxsize=1024)
def _conversion(words: str, unit: str) -> tuple[float, float]:
    """The factor and the offset that take a number before `words` into `unit`. NaN if there are none."""
    dimension = dimension_of(unit)
    if not words:
        return 1.0, 0.0
    if not (found := dimension.read(words)):
        return UNREADABLE
    magnitude, symbol = found
    factor = magnitude * dimension.sizes[symbol] / dimension.sizes.get(unit, 1)
    return factor, ZEROS.get(unit, 0) - ZEROS.get(symbol, 0) * factor


def parse_quantity(unit: str, cell: str) -> Pair:
    """As `parse_number`, in `unit`. A range counts as its middle."""
    if unit in SECONDS.sizes and math.isfinite(seconds := parse_duration(cell)):
        return seconds / SECONDS.sizes[unit], seconds / SECONDS.sizes[unit]
    plain = parse_number(cell)
    if not (math.isnan(plain[0]) and math.isnan(plain[1])) or not (ends := split_quantity(cell)):
        return plain
    point, comma = ([_total(terms, unit, side) for terms in ends] for side in (0, 1))
    return _middle(point), _middle(comma)


def _total(terms: Terms, unit: str, side: int) -> float:
    """Several terms must go from the larger unit to the smaller, as 1 h 30 min does."""
    total, last = 0.0, math.inf
    for numeral, words in terms:
        factor, offset = _conversion(words, unit)
        if not factor < last or (len(terms) > 1 and not words):
            return math.nan
        value, last = parse_number(numeral)[side] * factor + offset, factor
        total += -value if total < 0 else value
    return total


def _middle(ends: list[float]) -> float:
    # Rounding makes 8.7M the very number that 8700000 is.
    return float(f"{sum(ends) / len(ends):.15g}") if ends[0] <= ends[-1] else math.nan


@lru_cache(maxsize=256)
def notation_for(unit: str | None) -> Notation:
    return NUMBERS if unit is None else replace(NUMBERS, parse=partial(parse_quantity, unit))


@dataclass(frozen=True)
class Quantities:
    """A column read in one `unit`, which is empty for bare amounts. `clash` names two that differ."""

    readings: Readings
    unit: str
    note: Message
    clash: Message
    like_codes: bool


def read_quantities(plain: Readings) -> Quantities | None:
    """The column in the unit that most of its rows convert to, if that reads more cells than `plain` did."""
    if not plain.stray.any():
        return None
    cells, places = plain.cells, np.flatnonzero(plain.stray)
    texts = plain.words(plain.stray)
    splits = list(map(split_quantity, texts))
    rows: Counter[str] = Counter()
    for ends, count in zip(splits, cells.counts[places].tolist(), strict=True):
        if ends:
            rows[ends[-1][0][1]] += count
    if not rows:
        return None
    bare = rows.pop("", 0) + int(cells.counts[plain.readable].sum())
    words = sorted(rows, key=lambda word: (-rows[word], word))
    # After a sum of money, or beside large numbers, m is a million and L a lakh.
    large = (np.abs(plain.under("")[plain.readable]) >= 10_000).any()
    money = bool(large) or any(re.search(CURRENCY, text) for text in texts[:1000])
    unit = _unit({word: rows[word] for word in words[:200]}, bare, money)

    readings = Readings(cells, notation_for(unit))
    gained = readings.readable & plain.stray
    if not gained.any():
        return None
    ranged, dashed = np.zeros((2, len(gained)), bool)
    ranged[places] = [len(ends) == 2 for ends in splits]
    dashed[places] = [bool(re.fullmatch(r"[0-9]+-[0-9]+", text)) for text in texts]
    lost = [word for word in words if math.isnan(_conversion(word, unit)[0])]
    clash = Message()
    if lost and (kept := next((word for word in words if word not in lost), "")):
        clash = Message(
            "its units ",
            Cell(kept, "in some cells"),
            " and ",
            Cell(lost[0], "in others"),
            " cannot be put on one scale",
        )
    codes = 2 * cells.counts[dashed].sum() > cells.counts.sum() and _are_codes(plain.words(dashed))
    return Quantities(
        readings, unit, _note(readings, unit, bare, gained & ~ranged, gained & ranged), clash, codes
    )


def _unit(rows: dict[str, int], bare: int, money: bool) -> str:
    """`rows` counts the words after the numbers, the commonest first."""

    def covered(dimension: Dimension) -> int:
        return sum(count for words, count in rows.items() if dimension.read(words))

    own = own_unit(next(iter(rows), ""))
    rivals = [*DIMENSIONS, *([dimension_of(own)] if own else [])]
    rivals.insert(len(DIMENSIONS) if set(rows) <= {"m", "L"} and not money else 0, MAGNITUDES)
    best = max(rivals, key=covered)
    symbols: Counter[str] = Counter()
    for words, count in rows.items():
        if found := best.read(words):
            symbols[found[1]] += count
    # Where most numbers have no unit, a few that do cannot say what it is.
    if best is MAGNITUDES or not symbols or symbols.total() < (bare if len(symbols) > 1 else bare / 10):
        return ""
    return min(symbols, key=lambda symbol: (-symbols[symbol], symbol))


def _are_codes(dashed: list[str]) -> bool:
    """Telephone numbers and the like have parts of set lengths, with no relation between the two."""
    parts = [text.split("-") for text in dashed]
    unlike = sum(len(low) != len(high) or high.startswith("0") for low, high in parts)
    return 2 * unlike > len(parts)


def _note(readings: Readings, unit: str, bare: int, single: np.ndarray, ranged: np.ndarray) -> Message:
    values = readings.under("")
    single = single & (np.cumsum(single) <= 200)
    # An example in another unit shows more.
    converted = single.copy()
    words = (split_quantity(text)[0][0][1] for text in readings.words(single))
    converted[single] = [_conversion(word, unit) != (1, 0) for word in words]
    examples = [
        Message(readings.example(mask), f" is {values[mask.argmax()]:,.10g}{remark}")
        for mask, remark in ((converted if converted.any() else single, ""), (ranged, ", its middle"))
        if mask.any()
    ]
    scale = f" in {quoted(unit)}" * bool(unit) + ", like those that have no unit" * bool(unit and bare)
    return Message(f"read as numbers{scale}, so ", joined(", and ", *examples))
