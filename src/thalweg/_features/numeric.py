"""A number as a few sparse inputs a row."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._features import scaling
from thalweg._features.interface import ColumnEncoder, FitContext, bits
from thalweg._features.rows import Repeated, Rows, from_lists, from_slots, stack
from thalweg._schema.cells import FEW
from thalweg._schema.column import Column
from thalweg._schema.lazy import sparse
from thalweg._schema.numbers import read_numbers

Floats = NDArray[np.float64]

# Stored models depend on these four.
SCORE_SCALE = 1.5  # of a number that also has bins
RANK_SCALE = 1.75  # a rank runs evenly from minus this to this
CLIP = 3.0
WILD = 100.0  # so many steps past the outer knot, a value is a slip and carries no trend on

_FEW_VALUES = 8  # up to which a Python loop is quicker than setting up NumPy's
REACH = 2.0  # which for even values is half the training range
_BINS = (4, 16, 64)
_ROWS_A_BIN = 20
_ROWS_AN_EXACT_VALUE = 8
_MOST_EXACT_VALUES = 20_000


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


def repeated(encode: Callable[[Floats], Rows], values: Floats) -> Repeated:
    """Most columns repeat their values, and each distinct one is encoded just once."""
    encoded = pa.array(values).dictionary_encode()
    return Repeated(encode(encoded.dictionary.to_numpy()), encoded.indices.to_numpy())


def by_distinct_value(encode: Callable[[Floats], Rows], values: Floats) -> Rows:
    return encode(values) if len(values) <= FEW else Rows.take(*repeated(encode, values))


class Trend(NamedTuple):
    """At edge + t·step, with 0 < t ≤ reach, the inputs at `indices` are `at_edge` + t·`slopes`."""

    edge: float
    step: float
    indices: list[int]
    at_edge: list[float]
    slopes: list[float]


@dataclass(frozen=True, eq=False)
class NumberEncoder(ColumnEncoder):
    """The inputs are the standard score, a flag for a gap, the rank, each level's knots, and exact values.

    At each level a number is shared between the two knots on either side of it, so that the network can
    draw any broken line. A value that recurs often, such as a price point or a code, has an input as well.
    Past the outer knots, the inputs go on changing as they did across the outer coarse bin.
    """

    centre: float
    spread: float
    gaps: bool  # whether training had any
    knots: tuple[Floats, ...]
    bin_scales: tuple[float, ...]
    exact: Floats
    exact_scale: float
    scale: float  # of all the inputs
    reach: float = 0.0  # how far a trend carries on, in steps as wide as the outer coarse bin

    @property
    def width(self) -> int:
        return 3 + sum(map(len, self.knots)) + len(self.exact)

    @classmethod
    def fit(cls, values: Floats, context: FitContext, reach: float = REACH) -> NumberEncoder:
        known = np.flatnonzero(context.rows & ~np.isnan(values))
        ordered, rows = np.sort(values[known]), scaling.sample_of(known)
        knots, exact = ((), ordered[:0]) if context.plain else _knots(ordered)
        groupings = [np.searchsorted(level, values[rows]) for level in knots]
        if len(exact):
            place = np.minimum(np.searchsorted(exact, values[rows]), len(exact) - 1)
            groupings.append(np.where(exact[place] == values[rows], place + 1, 0))
        ratios = scaling.f_ratios(groupings, context.sides[rows]) if len(groupings) > 1 else [1.0]
        exact_scale = scaling.exact_scale(ratios[-1]) if len(exact) else 0.0
        gaps = len(known) < np.count_nonzero(context.rows)
        levels = knots, scaling.bin_scales(ratios[: len(knots)])
        return cls(
            *centre_and_spread(ordered),
            bool(gaps),
            *levels,
            exact if exact_scale else exact[:0],
            exact_scale,
            context.scale,
            reach,
        )

    def encode(self, cells: pa.Array, column: Column, threads: int) -> Rows:
        return self.rows(read_numbers(cells, column))

    def rows(self, values: Floats) -> Rows:
        return by_distinct_value(self.each_row, values)

    @cached_property
    def trends(self) -> list[Trend]:
        """Below and above. They leave out the score, which carries on by itself, and the exact values."""
        trends = []
        coarse = self._lists[0] if self.knots and self.reach else []
        for edge, inner in (coarse[:2], coarse[:-3:-1]) if coarse else ():
            outer, before = dict(self._row(edge)), dict(self._row(inner))
            indices = sorted(i for i in outer.keys() | before.keys() if 0 < i < self.width - len(self.exact))
            at_edge = [outer.get(index, 0.0) for index in indices]
            slopes = [outer.get(index, 0.0) - before.get(index, 0.0) for index in indices]
            trends.append(Trend(edge, edge - inner, indices, at_edge, slopes))
        return trends

    def _carried_on(self, value: float) -> list[tuple[int, float]]:
        row = self._row(value)
        for edge, step, *inputs in self.trends:
            if 0 < (steps := (value - edge) / step) < WILD:
                t = min(steps, self.reach)
                return [row[0], *((index, at + t * slope) for index, at, slope in zip(*inputs, strict=True))]
        return row

    def each_row(self, values: Floats) -> Rows:
        """As `rows`, without looking for values that repeat."""
        if len(values) <= _FEW_VALUES:
            return from_lists([self._carried_on(value) for value in values.tolist()])
        parts, order = [self._rows(values)], np.arange(len(values), dtype=np.int32)
        for edge, step, indices, at_edge, slopes in self.trends:
            with np.errstate(over="ignore", invalid="ignore"):
                steps = (values - edge) / step
            if len(past := np.flatnonzero((steps > 0) & (steps < WILD))):
                score = self.scale * (standardise(values[past], self.centre, self.spread) * SCORE_SCALE)
                entries = at_edge + np.minimum(steps[past, None], self.reach) * slopes
                order[past] = sum(len(part.indptr) - 1 for part in parts) + np.arange(len(past))
                parts.append(from_slots([np.full(len(past), i) for i in (0, *indices)], [score, *entries.T]))
        return stack(parts).take(order) if len(parts) > 1 else parts[0]

    @cached_property
    def _lists(self) -> list[list[float]]:
        return [values.tolist() for values in (*self.knots, self.exact)]

    def _row(self, value: float) -> list[tuple[int, float]]:
        """As `_rows`, to the last bit, for one value."""
        if math.isnan(value):
            return [(1, self.scale * self.gaps)]
        *levels, exact = self._lists
        z = min(max((value - self.centre) / self.spread, -1e6), 1e6)
        row = [(0, z / math.sqrt(1 + (z / CLIP) * (z / CLIP)) * (SCORE_SCALE if levels else 1))]
        start = 3
        for knots, scale in zip(levels, self.bin_scales, strict=True):
            left = min(max(bisect_right(knots, value) - 1, 0), len(knots) - 2)
            low, high = knots[left], knots[left + 1]
            share = (min(max(value, low), high) / 2 - low / 2) / max(high / 2 - low / 2, 5e-324)
            row += [(start + left, scale * (1 - share)), (start + left + 1, scale * share)]
            start += len(knots)
        if levels:
            row.insert(1, (2, RANK_SCALE * (2 * (left + share) / (len(knots) - 1) - 1)))
        if (place := bisect_left(exact, value)) < len(exact) and exact[place] == value:
            row.append((start + place, self.exact_scale))
        return [(index, self.scale * entry) for index, entry in row]

    def _rows(self, values: Floats) -> Rows:
        gap, zeros = np.isnan(values), np.zeros(len(values), np.int32)
        score = standardise(values, self.centre, self.spread) * (SCORE_SCALE if self.knots else 1)
        indices: list[NDArray[Any]] = [zeros, zeros + 1]
        entries = [score, gap & self.gaps]
        values, start = np.where(gap, self.centre, values), 3
        for knots, scale in zip(self.knots, self.bin_scales, strict=True):
            left = np.clip(np.searchsorted(knots, values, "right") - 1, 0, len(knots) - 2)
            low, high = knots[left], knots[left + 1]
            share = (np.clip(values, low, high) / 2 - low / 2) / np.maximum(high / 2 - low / 2, 5e-324)
            indices += [start + left, start + left + 1]
            entries += [scale * (1 - share) * ~gap, scale * share * ~gap]
            start += len(knots)
        if self.knots:
            indices.insert(2, zeros + 2)
            entries.insert(2, RANK_SCALE * (2 * (left + share) / (len(knots) - 1) - 1) * ~gap)
        if len(self.exact):
            place = np.minimum(np.searchsorted(self.exact, values), len(self.exact) - 1)
            indices.append(start + place)
            entries.append(self.exact_scale * ((self.exact[place] == values) & ~gap))
        return from_slots(indices, [self.scale * entry for entry in entries])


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


def explained_by_quantiles(values: Floats, sides: sparse.csr_array) -> float:
    """By a gap, and by which of 32 quantiles a value is at or between."""
    edges = np.unique(np.sort(values)[:: len(values) // 32 + 1])
    places = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
    return scaling.explained(np.where(np.isnan(values), 0, places + 1), sides)


class NumberFitter:
    def __init__(self, values: Floats) -> None:
        self.values = values

    def fingerprints(self) -> NDArray[np.uint64]:
        return bits(self.values)

    def evidence(self, context: FitContext) -> float:
        rows = scaling.sample_of(np.flatnonzero(context.rows))
        return explained_by_quantiles(self.values[rows], context.sides[rows])

    def fit(self, context: FitContext) -> tuple[NumberEncoder, Repeated]:
        encoder = NumberEncoder.fit(self.values, context)
        return encoder, repeated(encoder.each_row, self.values)
