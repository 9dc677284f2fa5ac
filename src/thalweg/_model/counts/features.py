"""The features that a person can name: words, phrases, categories, and ranges of numbers and dates."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._features.categorical import CategoryEncoder
from thalweg._features.dates import DATE_PARTS, DateEncoder, date_parts
from thalweg._features.encoder import Encoder
from thalweg._features.numeric import NumberEncoder
from thalweg._features.text.tokens import LETTERS, term_kinds
from thalweg._features.text.vocabulary import TextEncoder

_RANGES = 6
_FEW_VALUES = 12  # up to here, each value of a number is a feature of its own
POINTS = 3  # values that stand for a range when its effect is worked out


class Measure(NamedTuple):
    """A number column, or one part of a date column. Its inputs begin at `start`."""

    column: int  # among those that are used
    part: str
    start: int
    encoder: NumberEncoder

    def values(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        """From the column's numbers, or its dates in seconds."""
        return date_parts(numbers)[DATE_PARTS.index(self.part)] if self.part else numbers


def measures(encoder: Encoder) -> list[Measure]:
    found = []
    for column, (start, own) in enumerate(zip(encoder.starts, encoder.encoders, strict=False)):
        if isinstance(own, NumberEncoder):
            found.append(Measure(column, "", start, own))
        elif isinstance(own, DateEncoder):
            for part, inner in zip(own.parts, own.encoders, strict=True):
                found.append(Measure(column, part, start, inner))
                start += inner.width
    return found


def named_inputs(encoder: Encoder, most: int, among: NDArray[np.bool_] | None = None) -> NDArray[np.intp]:
    """The inputs that are a category, or one of the `most` commonest words and phrases.

    The choice ignores the labels, so that it cannot bias a test of them.
    """
    found = [np.empty(0, np.intp)]
    texts = sum(isinstance(own, TextEncoder) for own in encoder.encoders)
    for start, own in zip(encoder.starts, encoder.encoders, strict=False):
        allowed = True if among is None else among[start : start + own.width]
        if isinstance(own, TextEncoder):
            rows = np.minimum(own.rows, 255).astype(np.uint8) * ((term_kinds(own.keys) != LETTERS) & allowed)
            found.append(start + commonest(rows, most // texts))
        elif isinstance(own, CategoryEncoder):
            found.append(start + np.flatnonzero(np.ones(own.width, bool) & allowed))
    return np.concatenate(found)


def commonest(rows: NDArray[Any], most: int) -> NDArray[np.intp]:
    """The places, in order, of the `most` largest counts that are not zero."""
    sample = rows[:: len(rows) // 20_000 + 1]
    rough = np.quantile(sample, max(1 - 1.5 * most / len(rows), 0), method="lower") if len(rows) else 0
    places = np.flatnonzero(rows >= max(rough, 1))
    return np.sort(places[np.argsort(~rows[places], kind="stable")[:most]])


def cut_ranges(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A row for each range of about equally many values: POINTS typical ones, its least, and its greatest."""
    ordered = np.sort(values[~np.isnan(values)])
    tops = np.unique(ordered)
    if len(tops) > _FEW_VALUES:
        shares = np.arange(1, _RANGES + 1) / _RANGES
        even = np.unique(ordered[np.ceil(shares * len(ordered)).astype(int) - 1])
        # Where one value fills most rows, such as a zero, the others are divided by their own ranks.
        crowded = len(even) <= _RANGES // 2
        tops = np.union1d(even, tops[np.ceil(shares[1::2] * len(tops)).astype(int) - 1]) if crowded else even
    stops = np.searchsorted(ordered, tops, "right")
    starts = np.concatenate([[0], stops])[:-1]
    points = starts[:, None] + (stops - starts)[:, None] * (np.arange(POINTS) + 0.5) / POINTS
    return np.column_stack([ordered[points.astype(int)], ordered[starts], tops])


def place_in_ranges(values: NDArray[np.float64], ranges: NDArray[np.float64]) -> NDArray[np.intp]:
    """Each value's range. The outer ones are open-ended, and a gap comes after them all."""
    return np.where(np.isnan(values), len(ranges), np.searchsorted(ranges[:-1, -1], values))
