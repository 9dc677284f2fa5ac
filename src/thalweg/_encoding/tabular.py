"""Numbers, categories and dates as a few sparse inputs a row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from thalweg._encoding import heights
from thalweg._encoding.blocks import Lesson, bits
from thalweg._encoding.categories import read_categories
from thalweg._encoding.columns import Column
from thalweg._encoding.dates import read_dates
from thalweg._encoding.numbers import read_numbers
from thalweg._encoding.rows import Rows, from_slots, side_by_side

Floats = NDArray[np.float64]

# Stored models depend on these three.
SCORE_HEIGHT = 1.5  # of a number that also has bins
RANK_HEIGHT = 1.75  # a rank runs evenly from minus this to this
CLIP = 3.0

_BINS = (4, 16, 64)
_ROWS_A_BIN = 20
_ROWS_AN_EXACT_VALUE = 8
_MOST_EXACT_VALUES = 20_000
_MOST_CATEGORIES = 100_000


def standardise(values: NDArray[Any], centre: Any, spread: Any) -> NDArray[Any]:
    """Standard scores, bent so that they never pass ±CLIP. A gap is 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        z = np.clip((values - centre) / spread, -1e6, 1e6)
    return np.where(np.isfinite(values), z / np.sqrt(1 + (z / CLIP) ** 2), 0)


def centre_and_spread(ordered: Floats) -> tuple[float, float]:
    """The mean and standard deviation of sorted values, with the wildest few drawn in."""
    if not len(ordered):
        return 0.0, 1.0
    cut = len(ordered) // 200
    low, high = (ordered[cut], ordered[-1 - cut]) if ordered[cut] < ordered[-1 - cut] else ordered[[0, -1]]
    unit = max(abs(low), abs(high)) or 1.0  # squares of values near 1e200 would overflow
    drawn = np.clip(ordered, low, high) / unit
    return float(drawn.mean() * unit), float(drawn.std() * unit) or float(unit)


@dataclass(frozen=True, eq=False)
class NumberBlock:
    """The inputs are the standard score, a flag for a gap, the rank, each level's knots, and exact values.

    At each level a number is shared between the two knots on either side of it, so that the network can
    draw any broken line. A value that recurs often, such as a price point or a code, has an input as well.
    """

    centre: float
    spread: float
    gaps: bool  # whether training had any
    knots: tuple[Floats, ...]
    heights: tuple[float, ...]
    exact: Floats
    exact_height: float
    height: float  # of all the inputs

    @property
    def width(self) -> int:
        return 3 + sum(map(len, self.knots)) + len(self.exact)

    @classmethod
    def learn(cls, values: Floats, lesson: Lesson) -> "NumberBlock":
        known = np.flatnonzero(lesson.rows & ~np.isnan(values))
        ordered, rows = np.sort(values[known]), heights.sample_of(known)
        knots, exact = ((), ordered[:0]) if lesson.plain else _knots(ordered)
        groupings = [np.searchsorted(level, values[rows]) for level in knots]
        if len(exact):
            place = np.minimum(np.searchsorted(exact, values[rows]), len(exact) - 1)
            groupings.append(np.where(exact[place] == values[rows], place + 1, 0))
        ratios = heights.surprises(groupings, lesson.sides[rows]) if len(groupings) > 1 else [1.0]
        exact_height = heights.exact_height(ratios[-1]) if len(exact) else 0.0
        gaps = len(known) < np.count_nonzero(lesson.rows)
        levels = knots, heights.bin_heights(ratios[: len(knots)])
        return cls(
            *centre_and_spread(ordered),
            bool(gaps),
            *levels,
            exact if exact_height else exact[:0],
            exact_height,
            lesson.height,
        )

    def encode(self, cells: pa.Array, column: Column, threads: int) -> Rows:
        return self.rows(read_numbers(cells, column))

    def rows(self, values: Floats) -> Rows:
        # Most columns repeat their values, and each distinct one is placed just once.
        encoded = pa.array(values).dictionary_encode()
        codes, values = encoded.indices.to_numpy(), encoded.dictionary.to_numpy()
        gap, zeros = np.isnan(values), np.zeros(len(values), np.int32)
        score = standardise(values, self.centre, self.spread) * (SCORE_HEIGHT if self.knots else 1)
        indices: list[NDArray[Any]] = [zeros, zeros + 1]
        entries = [score, gap & self.gaps]
        values, start = np.where(gap, self.centre, values), 3
        for knots, height in zip(self.knots, self.heights, strict=True):
            left = np.clip(np.searchsorted(knots, values, "right") - 1, 0, len(knots) - 2)
            low, high = knots[left], knots[left + 1]
            share = (np.clip(values, low, high) / 2 - low / 2) / np.maximum(high / 2 - low / 2, 5e-324)
            indices += [start + left, start + left + 1]
            entries += [height * (1 - share) * ~gap, height * share * ~gap]
            start += len(knots)
        if self.knots:
            indices.insert(2, zeros + 2)
            entries.insert(2, RANK_HEIGHT * (2 * (left + share) / (len(knots) - 1) - 1) * ~gap)
        if len(self.exact):
            place = np.minimum(np.searchsorted(self.exact, values), len(self.exact) - 1)
            indices.append(start + place)
            entries.append(self.exact_height * ((self.exact[place] == values) & ~gap))
        return from_slots(indices, [self.height * entry for entry in entries]).take(codes)


def _knots(ordered: Floats) -> tuple[tuple[Floats, ...], Floats]:
    """Each level's knots, as far as the rows support them, and the values that recur between the finest."""
    firsts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(ordered)])
    distinct, counts = ordered[firsts], np.diff(firsts, append=len(ordered))
    knots: list[Floats] = []
    for bins in _BINS:
        if len(distinct) <= 2 or (
            knots and (bins * _ROWS_A_BIN > len(ordered) or len(knots[-1]) == len(distinct))
        ):
            return tuple(knots), distinct[:0]
        quantiles = np.unique(ordered[np.linspace(0, len(ordered) - 1, bins + 1).astype(int)])
        knots.append(distinct if len(distinct) <= bins + 1 else quantiles)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_EXACT_VALUES])
    recurring = distinct[commonest[counts[commonest] >= _ROWS_AN_EXACT_VALUE]]
    return tuple(knots), recurring if len(knots[-1]) < len(distinct) else recurring[:0]


def _explained(values: Floats, sides: sparse.csr_array) -> float:
    """By a gap, and by which of 32 quantiles a value is at or between."""
    edges = np.unique(np.sort(values)[:: len(values) // 32 + 1])
    places = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
    return heights.explained(np.where(np.isnan(values), 0, places + 1), sides)


class NumberDraft:
    def __init__(self, values: Floats) -> None:
        self.values = values

    def fingerprints(self) -> NDArray[np.uint64]:
        return bits(self.values)

    def evidence(self, lesson: Lesson) -> float:
        rows = heights.sample_of(np.flatnonzero(lesson.rows))
        return _explained(self.values[rows], lesson.sides[rows])

    def learn(self, lesson: Lesson) -> tuple[NumberBlock, Rows]:
        block = NumberBlock.learn(self.values, lesson)
        return block, block.rows(self.values)


@dataclass(frozen=True, eq=False)
class CategoryBlock:
    """An input for each category, and a last one for a gap. An unknown category sets none."""

    keys: tuple[str, ...]
    spellings: tuple[str, ...]
    gaps: bool  # whether training had any
    height: float

    @property
    def width(self) -> int:
        return len(self.keys) + 1

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self.keys)}

    def encode(self, cells: pa.Array, column: Column, threads: int) -> Rows:
        return self.rows(*read_categories(cells)[:2])

    def rows(self, codes: NDArray[np.int32], keys: list[str]) -> Rows:
        places = np.array([*(self._places.get(key, -1) for key in keys), len(self.keys) if self.gaps else -1])
        return from_slots([places[codes]], [self.height * (places[codes] >= 0)])


class CategoryDraft:
    def __init__(self, cells: pa.Array) -> None:
        self.codes, self.keys, self.spellings = read_categories(cells)

    def fingerprints(self) -> NDArray[np.uint64]:
        return self.codes.astype(np.uint64)

    def evidence(self, lesson: Lesson) -> float:
        rows = heights.sample_of(np.flatnonzero(lesson.rows))
        return heights.explained(self.codes[rows].astype(np.intp) + 1, lesson.sides[rows])

    def learn(self, lesson: Lesson) -> tuple[CategoryBlock, Rows]:
        gaps, *counts = np.bincount(self.codes[lesson.rows] + 1, minlength=len(self.keys) + 1).tolist()
        commonest = sorted(range(len(counts)), key=lambda code: -counts[code])[:_MOST_CATEGORIES]
        kept = sorted(code for code in commonest if counts[code])
        keys, spellings = (tuple(names[code] for code in kept) for names in (self.keys, self.spellings))
        block = CategoryBlock(
            keys,
            spellings,
            gaps > 0,
            1.0 if lesson.plain else lesson.height * heights.category_height(len(kept)),
        )
        return block, block.rows(self.codes, self.keys)


DATE_PARTS = ("time", "day", "weekday", "month", "day of month", "hour")


def date_parts(seconds: Floats) -> list[Floats]:
    gap = np.isnan(seconds)
    day = np.floor(seconds / 86400)
    date = np.where(gap, 0, day).astype("datetime64[D]")
    month = date.astype("datetime64[M]")
    calendar = [month.astype(np.int64) % 12 + 1.0, (date - month).astype(np.int64) + 1.0]
    return [seconds, day, (day + 3) % 7, *np.where(gap, np.nan, calendar), seconds % 86400 / 3600]


@dataclass(frozen=True, eq=False)
class DateBlock:
    """A date is the numbers in DATE_PARTS; `parts` names those that varied in training."""

    parts: tuple[str, ...]
    blocks: tuple[NumberBlock, ...]

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    def encode(self, cells: pa.Array, column: Column, threads: int) -> Rows:
        return self.rows(read_dates(cells, column))

    def rows(self, seconds: Floats) -> Rows:
        encoded = pa.array(seconds).dictionary_encode()
        values = dict(zip(DATE_PARTS, date_parts(encoded.dictionary.to_numpy()), strict=True))
        parts = [block.rows(values[part]) for part, block in zip(self.parts, self.blocks, strict=True)]
        return side_by_side(parts, [block.width for block in self.blocks]).take(encoded.indices.to_numpy())


class DateDraft(NumberDraft):
    def evidence(self, lesson: Lesson) -> float:
        rows = heights.sample_of(np.flatnonzero(lesson.rows))
        sides = lesson.sides[rows]
        return max(_explained(part, sides) for part in date_parts(self.values[rows]))

    def learn(self, lesson: Lesson) -> tuple[DateBlock, Rows]:  # type: ignore[override]
        values = dict(zip(DATE_PARTS, date_parts(self.values), strict=True))
        varied = {
            part
            for part, value in values.items()
            if np.fmin.reduce(value[lesson.rows]) < np.fmax.reduce(value[lesson.rows])
        }
        if "hour" not in varied:
            varied.discard("day")
        parts = tuple(part for part in DATE_PARTS if part in varied or part == "time")
        block = DateBlock(parts, tuple(NumberBlock.learn(values[part], lesson) for part in parts))
        return block, block.rows(self.values)
