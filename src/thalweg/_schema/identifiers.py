"""Numbers that name users, shops or versions, and so are categories, as they would be if spelled u17."""

import re

import numpy as np
import pyarrow as pa

from thalweg._schema.categories import kept_apart
from thalweg._schema.cells import EXACT, distinct, is_string

_TAGS = "id ids uid guid code cd sku zip zipcode postcode plz ean upc isbn"
_THINGS = (
    "user customer client member account patient student teacher lecturer employee driver agent seller "
    "vendor supplier merchant shop store branch site station warehouse school hospital company "
    "department dept team player author item product article movie film book song track artist game brand "
    "category region district county zone route machine device sensor subject campaign"
)
_NUMBERED = "no nr num number key"
_AMOUNTS = (
    "age year yr month week day hour minute second time count cnt n nb total sum amount qty quantity price "
    "cost fee salary income rating score stars rank grade level size length width height weight area "
    "duration distance rate percent pct temp temperature"
)
_IDENTIFYING = re.compile(
    "(.* )?({tags})|id .*|(.* )?({things}) ?({numbered}|{tags})".format(
        tags=_TAGS.replace(" ", "|"), things=_THINGS.replace(" ", "|"), numbered=_NUMBERED.replace(" ", "|")
    )
)
_MEASURING = re.compile(rf"\b({_AMOUNTS.replace(' ', '|')})s?\b|^(num|no|number) ")
_MOST_VERSIONS = 100
_FEWEST_VALUES = 10  # below which a number's bins serve as well as categories
_SEEN_AGAIN = 0.75  # the share of the rows whose value must recur


def _words(name: str) -> str:
    """A name such as userID or user_id as "user id"."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def why_names(name: str, array: pa.Array, values: np.ndarray) -> str:
    """Why a column's numbers are surely names and no amounts, or "". `values` are its cells as floats."""
    present = values[~np.isnan(values)]
    if not len(present):
        return ""
    if (present != np.floor(present)).any():
        few = is_string(array) and len(np.unique(present[:2000])) <= _MOST_VERSIONS
        apart = kept_apart(distinct(array)) if few else ()
        return "some differ only in a final zero, as 3.1 and 3.10 do" if apart else ""
    if abs(present).max() > EXACT and not pa.types.is_floating(array.type):
        exact, rounded = len(distinct(array).values) - (len(present) < len(values)), len(np.unique(present))
        # Nanoseconds since 1970 are this long too, but seldom lie so close together.
        if exact > 1.1 * rounded or (
            2 * exact < len(present) and (abs((present + 500) % 1000 - 500) > 256).any()
        ):
            return "they have more digits than an amount would"
    tagged = _IDENTIFYING.fullmatch(words := _words(name))
    if present.min() < -1 or not (tagged or words in _THINGS.split()):
        return ""
    counts = np.unique(present, return_counts=True)[1]
    # A column named school or hospital may count years or stays, which crowd at a few small values.
    crowded = present.max() < 100 and counts.max() > max(0.15 * len(present), 2 * counts.mean())
    return "its name says that they are identifiers" if len(counts) > 2 and (tagged or not crowded) else ""


def may_be_names(name: str, values: np.ndarray) -> bool:
    """Whether these are many whole numbers that recur, and do not seem to be years, counts or prices."""
    present = values[~np.isnan(values)]
    if _MEASURING.search(_words(name)) or (present != np.floor(present)).any():
        return False
    levels, counts = np.unique(present, return_counts=True)
    if len(levels) < _FEWEST_VALUES or levels[0] < -1 or 1800 <= levels[0] <= levels[-1] <= 2100:
        return False
    rounded = counts[levels % 5 == 0].sum() > 0.8 * len(present)
    return bool(
        not rounded
        and counts.max() < len(present) / 3
        and counts[counts > 1].sum() >= _SEEN_AGAIN * len(present)
    )
