"""What one column's cells look like, and the role that this suggests.

Every measure is taken over all the distinct values, so the rows' order cannot change the answer.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._messages import Message, joined
from thalweg._schema.categories import category_key
from thalweg._schema.cells import (
    Cells,
    Distinct,
    as_numpy,
    as_strings,
    distinct,
    from_numpy,
    holds,
    is_list,
    is_string,
    matches,
    plain,
)
from thalweg._schema.column import NO_NOTE, role_setting
from thalweg._schema.dates import DATES, is_dated, typed_dates
from thalweg._schema.identifiers import why_names
from thalweg._schema.lazy import pc
from thalweg._schema.numbers import NUMBERS, PlainNumbers, is_numeric, typed_numbers
from thalweg._schema.quantities import Quantities, read_quantities, split_quantity
from thalweg._schema.spelling import Notation, Readings, is_marker

MAX_STRAYS = 20
_HANDFUL = 48  # of distinct values, each of which is then looked at
_FEWEST_QUANTITIES = 8  # distinct ones; fewer are levels, such as 36 months and 60 months
EMPTY, CONSTANT = Message("it is empty"), Message("it is constant")
IDENTIFIER = Message("it looks like an identifier", kind="identifier")

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx|row_?(id|num(ber)?))$|^id[\W_]|^unnamed: 0$|^$)|[a-z]I[Dd]$"
)
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{So}]"


@dataclass(frozen=True)
class Profile:
    """A column's role, and what was read in finding it.

    Numbers and dates have `readings` or else `values`. `fallback` is its role if no other column is left.
    """

    role: str
    note: Message = NO_NOTE
    readings: Readings | None = None
    values: np.ndarray | None = None
    shows_point: bool = False  # whether the `values` were written with one
    unit: str | None = None
    fallback: str = ""

    def row_values(self) -> Any:
        return self.readings.under("")[self.readings.cells.codes] if self.readings else self.values

    @property
    def shown(self) -> set[str]:
        return self.readings.shown if self.readings else {"point"} if self.shows_point else set()


def profile(name: str, array: Cells, numbers: PlainNumbers | None = None) -> Profile:
    """Look at a column and choose its role. `numbers` are its values, if they have been read already."""
    if not numbers and is_string(array) and _is_prose(array):
        return Profile("text")
    declared = isinstance(array.type, pa.DictionaryType)
    array = plain(array)
    kind = array.type
    if array.null_count == len(array):
        return Profile("ignore", EMPTY)
    if len(array) >= 100 and array.null_count >= len(array) - 2:
        return Profile("ignore", Message("it is nearly empty"))
    if numbers:
        return _of_numbers(
            name, array, Profile("number", values=numbers.values, shows_point=numbers.shows_point)
        )
    if pa.types.is_duration(kind):
        return _of_values(name, Profile("number", values=typed_numbers(array), unit="s"))
    if is_numeric(kind) and not declared:
        return _of_numbers(name, array, Profile("number", values=typed_numbers(array)))
    if is_dated(kind):
        return _of_values(name, Profile("date", values=typed_dates(array)))
    if is_list(array) and not (pa.types.is_nested(kind.value_type) or pa.types.is_floating(kind.value_type)):
        return Profile("text")
    if pa.types.is_nested(kind) or "binary" in str(kind):
        return Profile("ignore", Message("its cells are not single numbers, dates or strings"))

    cells = distinct(as_strings(array))
    if len(cells.values) <= _HANDFUL and all(map(is_marker, cells.values.to_pylist())):
        return Profile("ignore", EMPTY)
    if not is_string(array):
        return _of_words(name, cells)
    near_miss = Message()
    for notation in (NUMBERS, DATES):
        if _may_be(cells, partial(_parses, notation)):
            readings = Readings(cells, notation)
            if _mostly_parse(readings):
                return _of_readings(name, array, readings)
            near_miss = near_miss or _near_miss(name, readings)
    if _may_be(cells, split_quantity) and (quantities := read_quantities(Readings(cells, NUMBERS))):
        readings = quantities.readings
        durations = quantities.unit == "s" and holds(cells.values, ":")
        if (durations or readings.readable.sum() >= _FEWEST_QUANTITIES) and not quantities.like_codes:
            if _mostly_parse(readings):
                return _of_quantities(name, quantities)
            if quantities.clash and 3 * cells.counts[readings.readable].sum() > len(cells.codes):
                near_miss = Message(
                    *("not read as numbers, since ", quantities.clash, "; convert them, or use "),
                    *(role_setting(name, "number"), " to count the rarer as missing"),
                )
    found = _of_words(name, cells)
    return replace(found, note=joined("; ", found.note, near_miss))


def _of_readings(name: str, array: pa.Array, readings: Readings) -> Profile:
    """The profile of strings that are numbers or dates, but for a few."""
    noun = readings.notation.noun
    if noun == "number" and are_codes(readings):
        found = _of_words(name, readings.cells)
        note = Message(
            "read as codes because of their leading zeros; for amounts, use ", role_setting(name, noun)
        )
        return Profile("category", note) if found.role != "ignore" else found
    if noun == "number" and (quantities := read_quantities(readings)):
        return _of_quantities(name, quantities)
    found = Profile(noun, readings=readings)
    return _of_numbers(name, array, found) if noun == "number" else _of_values(name, found)


def _of_numbers(name: str, array: pa.Array, found: Profile) -> Profile:
    """`found`, unless its numbers are dates, or names for things."""
    values = found.row_values()
    if _are_milliseconds(values) and not found.unit:
        note = Message(
            "read as dates, in milliseconds since 1970; for amounts, use ",
            role_setting(name, "number"),
            kind="names",
        )
        return _of_values(name, Profile("date", note, values=values / 1000))
    if not (reason := why_names(name, array, values)):
        return _of_values(name, found)
    words = _of_words(name, distinct(array))
    if words.role == "category":
        cure = Message("; for amounts, use ", role_setting(name, "number"))
        return Profile("category", Message(f"read as categories, since {reason}", cure, kind="names"))
    return (
        words if words.note == CONSTANT else replace(found, role="ignore", note=IDENTIFIER, fallback="number")
    )


def _are_milliseconds(values: np.ndarray) -> bool:
    """Whether these are dates as pandas' JSON has them: midnights, or whole seconds of 1989 to 2052."""
    present = values[~np.isnan(values)]
    if len(present) < 5 or not 1e10 < abs(present).max() < 2.54e14 or (present % 1000).any():
        return False
    recent = present.min() > 6e11 and present.max() < 2.6e12 and (present % 1e6).any()
    return bool(recent or not (present % 86_400_000).any())


def _of_quantities(name: str, quantities: Quantities) -> Profile:
    return _of_values(name, as_quantities(quantities))


def as_quantities(quantities: Quantities) -> Profile:
    note = joined("; ", quantities.note, quantities.clash)
    return Profile("number", note, quantities.readings, unit=quantities.unit)


def _near_miss(name: str, readings: Readings) -> Message:
    """A note, if the strings look enough like numbers or dates to need one."""
    counts, noun = readings.cells.counts, readings.notation.noun
    good, bad = counts[readings.readable].sum(), counts[readings.stray].sum()
    if good <= 2 * bad or (readings.stray.sum() > MAX_STRAYS and good < 4 * bad):
        return Message()
    return Message(
        *(f"not read as {noun}s because of ", readings.example(readings.stray)),
        *("; correct such cells, or choose with ", role_setting(name, noun)),
        *(" or ", role_setting(name, "category")),
    )


def _is_prose(strings: Cells) -> bool:
    """Whether the cells come in so many lengths that they can only be text, which need not be read."""
    lengths = pc.binary_length(strings)
    return (pc.max(lengths).as_py() or 0) > 120 and len(pc.unique(lengths)) > 120


def _parses(notation: Notation, cell: str) -> bool:
    return any(map(math.isfinite, notation.parse(cell)))


def _may_be(cells: Distinct, reads: Callable[[str], object]) -> bool:
    """Whether `reads` accepts enough of a sample for the whole column to be worth parsing."""
    if len(cells.values) <= _HANDFUL:
        return any(map(reads, cells.values.to_pylist()))
    rng = np.random.default_rng(0)
    sample = np.concatenate([rng.choice(cells.codes, 32), rng.integers(len(cells.values), size=32)])
    return (
        sum(bool(reads(cell)) for cell in cells.values.take(from_numpy(np.asarray(sample))).to_pylist()) >= 12
    )


def _mostly_parse(readings: Readings) -> bool:
    """Whether the words among these numbers or dates are so few that they stand for missing values."""
    strays, counts = readings.stray.sum(), readings.cells.counts
    share = counts[readings.stray].sum() / max(counts[readings.readable].sum(), 1)
    outnumbered = readings.readable.sum() >= 8 * strays
    few = (share <= 0.02 or outnumbered) if strays <= MAX_STRAYS else (share <= 0.1 and outnumbered)
    return bool(readings.readable.any() and few)


def are_codes(readings: Readings, digits: int = 3) -> bool:
    """Whether the numbers are all bare digits, some with a leading zero, as 007 and 02134 are."""
    values = readings.cells.values.filter(from_numpy(readings.readable))
    padded = as_numpy(pc.starts_with(values, "0")) & (as_numpy(pc.binary_length(values)) >= digits)
    return bool(padded.any() and pc.all(pc.ascii_is_decimal(values)).as_py())


def _of_values(name: str, found: Profile) -> Profile:
    """`found`, unless its numbers or dates say nothing."""
    values = found.row_values()
    present = values[~np.isnan(values)]
    if len(present) == 0:
        return Profile("ignore", EMPTY)
    if present.min() == present.max():
        return Profile("ignore", CONSTANT) if len(present) == len(values) else found
    serial = found.role == "number" and not found.unit and len(present) > 0.9 * len(values)
    if serial and _count_rows(name, present):
        return replace(found, role="ignore", note=IDENTIFIER, fallback="number")
    return found


def _count_rows(name: str, values: np.ndarray) -> bool:
    """Whether these are serial numbers: whole, and too closely packed to avoid repeats by chance."""
    rows, low, high = len(values), values.min(), values.max()
    if rows < 5 or low < 0 or high - low + 1 < 0.9 * rows or (values != np.floor(values)).any():
        return False
    unique = np.unique(values)
    repeats = rows - len(unique)
    if _ID_NAME.search(name.strip()):
        return repeats <= 0.05 * rows
    years = low >= 1500 and high <= 2200
    if years or np.diff(unique).min() > 1:
        return False
    if repeats == 0 and low <= 1 and high - low + 1 == rows:
        return rows >= 10
    by_chance = rows**2 / (2 * (high - low + 1))
    return bool(high - low < 20 * rows and by_chance >= 15 and repeats <= by_chance / 20)


def _of_words(name: str, cells: Distinct) -> Profile:
    """Tell text, category and identifier apart by how often values repeat and how many words they have."""
    filled = as_numpy(pc.binary_length(cells.values)) > 0
    values, counts = cells.values.filter(from_numpy(filled)), cells.counts[filled]
    if len(values) <= _HANDFUL and filled.all() and len(set(map(category_key, values.to_pylist()))) == 1:
        return Profile("ignore", CONSTANT)
    merged = pc.utf8_lower(values).dictionary_encode()
    values, counts = merged.dictionary, np.bincount(as_numpy(merged.indices), counts)
    rows = counts.sum()
    variety, seen_once = len(values) / rows, (counts == 1).sum() / rows
    words = _words(values)
    phrases = (words >= 2).mean() >= 0.5

    if variety >= 0.9 and rows >= 5 and _are_keys(name, values, phrases):
        return Profile("ignore", IDENTIFIER, fallback="text")
    if len(values) > 1 and words.mean() >= 4:
        return Profile("text")
    if phrases and (variety > 0.6 or (len(values) > 100 and seen_once > 0.1) or len(values) > 5000):
        return Profile("text")
    if variety >= 0.9 and rows >= 20:
        return Profile("text")
    return Profile("category", fallback="text" if phrases else "")


def _words(values: pa.Array) -> np.ndarray:
    """Roughly how many words each value has. In a script without spaces, two characters count as one."""
    starts = pc.utf8_slice_codeunits(values, 0, 48)
    gaps = sum(as_numpy(pc.count_substring(starts, gap)) for gap in " |;\n")
    words = 1.0 + gaps - as_numpy(pc.count_substring(starts, "  "))
    foreign = ~as_numpy(pc.string_is_ascii(starts))
    if foreign.any():
        heads = pc.utf8_slice_codeunits(starts.filter(foreign), 0, 16)
        words[foreign] = np.maximum(words[foreign], pc.count_substring_regex(heads, _UNSPACED).to_numpy() / 2)
    return words


def _are_keys(name: str, values: pa.Array, phrases: bool) -> bool:
    """Whether values that do not repeat were made by a machine, so that their parts mean nothing."""
    if phrases:
        return bool(matches(values, r"^\pL+\W{1,3}[0-9]+$").all()) and (
            len(pc.unique(pc.utf8_rtrim(values, "0123456789"))) == 1
        )
    if _ID_NAME.search(name.strip()) or matches(values, r"^[^@]+@[^@]+\.[a-z]+$").mean() > 0.9:
        return True
    lengths = pc.utf8_length(values).to_numpy()
    if len(values) >= 20 and np.bincount(lengths).max() >= 0.95 * len(values):
        return True
    return bool(
        matches(values, r"[0-9]").mean() > 0.9
        and matches(values, r"\pL{3,}\PL+\pL{3,}\PL+\pL{3,}").mean() < 0.5
    )
