"""Categories: cells that name the same thing get the same key, however they were typed."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Container
from decimal import Decimal

import numpy as np

from thalweg._schema.cells import Cells, Distinct, distinct

# A comma before exactly three digits may mark thousands, so such a cell stays as written.
_DECIMAL = re.compile(r"(-?)0*([0-9]+)(?:(?:\.|,(?![0-9]{3}$))([0-9]*))?(e[+-][0-9]{1,2})?")
# Normalising takes time by the square of a run of combining marks, so in a long cell such runs are cut.
_LONG, _LONG_RUN = 1000, re.compile(r"([^\w\x00-\x7f]{30})")
TRUTHS = {"true": "1", "false": "0"}
_COMMON = 5  # rows


def folded(text: str) -> str:
    """`text` without regard to letter case or width, outer spaces, or how its accents are composed."""
    text = text.strip()
    if text.isascii():
        return text.lower()
    # Only the full-width and half-width forms, since all of NFKC would also make m² into m2.
    text = re.sub("[\uff01-\uffee]+", lambda forms: unicodedata.normalize("NFKC", forms[0]), text)
    pieces = _LONG_RUN.split(text) if len(text) > _LONG else [text]
    return "".join(unicodedata.normalize("NFC", unicodedata.normalize("NFD", p).casefold()) for p in pieces)


def category_key(text: str, single_spaces: bool = True) -> str:
    """What the spellings of a category share: its `folded` form, with a number's spare zeros dropped."""
    key = folded(" ".join(text.split()) if single_spaces else text)
    number = len(key) < 40 and _DECIMAL.fullmatch(key)
    if not number:
        return key
    sign, whole, fraction, exponent = number.groups("")
    digits = f"{whole}.{fraction}"
    if exponent:
        digits = f"{Decimal(digits + exponent):.120f}"
    digits = digits.rstrip("0").removesuffix(".")
    return digits if digits == "0" else sign + digits


def hashed(key: str) -> str:
    """What a model stores in place of a word that it must know again but not spell. No key has capitals."""
    return "H" + hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def kept_apart(cells: Distinct) -> set[str]:
    """Spellings such as 3.10 and 007 that are common beside 3.1 and 7, and so are no mere slip."""
    rows = dict(zip(cells.values.to_pylist(), cells.counts.tolist(), strict=True))
    padded = re.compile(r"0+[0-9]+|[0-9]+[.][0-9]*[1-9]0+")
    twins = {cell: rows.get(category_key(cell), 0) for cell in rows if padded.fullmatch(cell)}
    apart = {cell for cell, n in twins.items() if min(n, rows[cell]) >= max(_COMMON, max(n, rows[cell]) / 50)}
    # Where every value is there both ways, two files that pad differently were joined.
    return set() if len(apart) > 2 and 2 * len(apart) >= 0.9 * len(rows) else apart


def commonest(counts: Counter[str]) -> str:
    """The spelling with the most rows. Ties go by the alphabet, so the rows' order does not matter."""
    return min(counts, key=lambda spelling: (-counts[spelling], spelling))


def read_categories(
    array: Cells, apart: Container[str] | None = ()
) -> tuple[np.ndarray, list[str], list[str]]:
    """Each row's index into the sorted keys (-1 if missing), the keys, and their commonest spellings.

    A spelling in `apart` is its own key. With None, the cells themselves show which are `kept_apart`.
    """
    cells = distinct(array)
    apart = kept_apart(cells) if apart is None else apart
    values = cells.values.to_pylist()
    value_keys = [value if value in apart else category_key(value) for value in values]
    spellings = dict(zip(value_keys, values, strict=True))
    if len(spellings) < len(values):
        rivals: dict[str, Counter[str]] = {key: Counter() for key, n in Counter(value_keys).items() if n > 1}
        for key, value, count in zip(value_keys, values, cells.counts.tolist(), strict=True):
            if key in rivals:
                rivals[key][value] += count
        spellings.update({key: commonest(rival) for key, rival in rivals.items()})
    keys = sorted(spellings.keys() - {""})
    places = {key: place for place, key in enumerate(keys)}
    lookup = np.array([places.get(key, -1) for key in value_keys], np.int32)
    return lookup[cells.codes], keys, [spellings[key] for key in keys]
