"""What one column's cells look like, and the role that this suggests.

Every measure is taken over all the distinct values, so the rows' order cannot change the answer.
"""

import math
import re
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from thalweg._messages import Message, joined
from thalweg._schema.categories import category_key
from thalweg._schema.cells import (
    FEW,
    Cells,
    Distinct,
    as_strings,
    distinct,
    is_list,
    is_string,
    matches,
    plain,
)
from thalweg._schema.dates import DATES, is_dated, typed_dates
from thalweg._schema.lazy import pc
from thalweg._schema.numbers import NUMBERS, is_numeric, typed_numbers
from thalweg._schema.spelling import Notation, Readings, is_marker

MAX_STRAYS = 20
EMPTY, CONSTANT = Message("it is empty", kind="empty"), Message("it is constant", kind="constant")
IDENTIFIER = Message("it looks like an identifier", kind="identifier")

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx|row_?(id|num(ber)?))$|^id[\W_]|^unnamed: 0$|^$)|[a-z]I[Dd]$"
)
_AMOUNT = r"-?[0-9][0-9.,]* ?"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{So}]"


@dataclass(frozen=True)
class Profile:
    """`readings` are there if the cells are numbers or dates in strings; an identifier has a `spare` role."""

    role: str
    note: Message = field(default_factory=Message)
    readings: Readings | None = None
    spare: str = ""


def profile(name: str, array: Cells) -> Profile:
    if is_string(array) and _is_prose(array):
        return Profile("text")
    declared = isinstance(array.type, pa.DictionaryType)
    array = plain(array)
    kind = array.type
    if array.null_count == len(array):
        return Profile("ignore", EMPTY)
    if len(array) >= 100 and array.null_count >= len(array) - 2:
        return Profile("ignore", Message("it is nearly empty"))
    if is_numeric(kind) and not declared:
        return _of_values(name, "number", typed_numbers(array), None)
    if is_dated(kind):
        return _of_values(name, "date", typed_dates(array), None)
    if is_list(array) and not (pa.types.is_nested(kind.value_type) or pa.types.is_floating(kind.value_type)):
        return Profile("text")
    if pa.types.is_nested(kind) or "binary" in str(kind):
        return Profile("ignore", Message("its cells are not single numbers, dates or strings"))

    cells = distinct(as_strings(array))
    if len(cells.values) <= FEW and all(map(is_marker, cells.values.to_pylist())):
        return Profile("ignore", EMPTY)
    for notation in (NUMBERS, DATES) if is_string(array) else ():
        if _may_be(cells, notation) and (found := _of_readings(name, Readings(cells, notation))):
            return found
    found = _of_words(name, cells)
    if len(cells.values) > MAX_STRAYS and (unit := _unit(cells.values)):
        note = Message(f"to have it read as numbers, remove {unit!r} from its cells")
        return Profile(found.spare if found.role == "ignore" else found.role, note)
    return found


def _unit(values: pa.Array) -> str | None:
    """The short word after every number, as in 12.5 km."""
    first = re.fullmatch(rf"{_AMOUNT}([^\W\d][\w/.]{{0,7}}|°[CF]?)", values[0].as_py() or values[1].as_py())
    return first[1] if first and matches(values, rf"^$|^{_AMOUNT}\Q{first[1]}\E$").all() else None


def _of_readings(name: str, readings: Readings) -> Profile | None:
    """The profile of strings that are numbers or dates, or that look enough like them to need a note."""
    cells, noun = readings.cells, readings.notation.noun
    if _mostly_parse(readings):
        if noun == "date" or not are_codes(readings):
            return _of_values(name, noun, readings.under("")[cells.codes], readings)
        found = _of_words(name, cells)
        note = Message(
            f"read as codes because of their leading zeros; for amounts, use --roles {name}=number"
        )
        return Profile("category", note) if found.role != "ignore" else found
    good, bad = cells.counts[readings.readable].sum(), cells.counts[readings.stray].sum()
    if good <= 2 * bad or (readings.stray.sum() > MAX_STRAYS and good < 4 * bad):
        return None
    found = _of_words(name, cells)
    note = Message(
        f"not read as {noun}s because of ",
        readings.example(readings.stray),
        f"; correct such cells, or choose with --roles {name}={noun} or --roles {name}=category",
    )
    return replace(found, note=joined("; ", found.note, note))


def _is_prose(strings: Cells) -> bool:
    """Only text comes in so many lengths, and counting them spares reading it."""
    lengths = pc.binary_length(strings)
    return (pc.max(lengths).as_py() or 0) > 120 and len(pc.unique(lengths)) > 120


def _may_be(cells: Distinct, notation: Notation) -> bool:
    """Spare the parsing of a column whose sampled rows and values are plainly something else."""
    if len(cells.values) <= FEW:
        return True
    rng = np.random.default_rng(0)
    sample = np.concatenate([rng.choice(cells.codes, 32), rng.integers(len(cells.values), size=32)])
    pairs = [notation.parse(cell) for cell in cells.values.take(sample).to_pylist()]
    return sum(math.isfinite(first) or math.isfinite(second) for first, second in pairs) >= 12


def _mostly_parse(readings: Readings) -> bool:
    """Whether the words among these numbers or dates are so few that they stand for missing values."""
    strays, counts = readings.stray.sum(), readings.cells.counts
    rare = counts[readings.stray].sum() <= 0.02 * counts[readings.readable].sum()
    return bool(
        readings.readable.any() and strays <= MAX_STRAYS and (rare or readings.readable.sum() >= 8 * strays)
    )


def are_codes(readings: Readings, digits: int = 3) -> bool:
    """Whether the numbers are all bare digits, some with a leading zero, as 007 and 02134 are."""
    values = readings.cells.values.filter(readings.readable)
    padded = pc.and_(pc.starts_with(values, "0"), pc.greater_equal(pc.binary_length(values), digits))
    return bool(pc.any(padded).as_py() and pc.all(pc.ascii_is_decimal(values)).as_py())


def _of_values(name: str, role: str, values: np.ndarray, readings: Readings | None) -> Profile:
    present = values[~np.isnan(values)]
    if len(present) == 0:
        return Profile("ignore", EMPTY)
    if present.min() == present.max():
        if len(present) == len(values):
            return Profile("ignore", CONSTANT)
        return Profile(role, readings=readings)
    if role == "number" and len(present) > 0.9 * len(values) and _count_rows(name, present):
        return Profile("ignore", IDENTIFIER, readings, spare="number")
    return Profile(role, readings=readings)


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
    filled = pc.binary_length(cells.values).to_numpy() > 0
    values, counts = cells.values.filter(filled), cells.counts[filled]
    if len(values) <= FEW and filled.all() and len(set(map(category_key, values.to_pylist()))) == 1:
        return Profile("ignore", CONSTANT)
    merged = pc.utf8_lower(values).dictionary_encode()
    values, counts = merged.dictionary, np.bincount(merged.indices.to_numpy(), counts)
    rows = counts.sum()
    variety, seen_once = len(values) / rows, (counts == 1).sum() / rows
    words = _words(values)
    phrases = (words >= 2).mean() >= 0.5

    if variety >= 0.9 and rows >= 5 and _are_keys(name, values, phrases):
        return Profile("ignore", IDENTIFIER, spare="text")
    if len(values) > 1 and words.mean() >= 4:
        return Profile("text")
    if phrases and (variety > 0.6 or (len(values) > 100 and seen_once > 0.1) or len(values) > 5000):
        return Profile("text")
    if variety >= 0.9 and rows >= 20:
        return Profile("text")
    return Profile("category", spare="text" if phrases else "")


def _words(values: pa.Array) -> np.ndarray:
    """Roughly how many words each value has. In a script without spaces, two characters count as one."""
    starts = pc.utf8_slice_codeunits(values, 0, 48)
    gaps = sum(pc.count_substring(starts, gap).to_numpy() for gap in " |;\n")
    words = 1.0 + gaps - pc.count_substring(starts, "  ").to_numpy()
    foreign = ~pc.string_is_ascii(starts).to_numpy(zero_copy_only=False)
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
