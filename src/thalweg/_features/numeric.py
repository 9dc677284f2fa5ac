"""A number as a few sparse inputs a row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._features import scaling
from thalweg._features.interface import ColumnEncoder, FitContext, bits
from thalweg._features.number_kernel import CLIP, Bins, Trends, encode_numbers
from thalweg._features.ramps import Ramps
from thalweg._features.rows import Repeated, Rows, stack
from thalweg._schema.cells import FEW, as_numpy, from_numpy
from thalweg._schema.column import Column
from thalweg._schema.lazy import sparse
from thalweg._schema.numbers import read_numbers

Floats = NDArray[np.float64]

REACH = 2.0  # which for even values is half the training range
LONG_REACH = 16.0  # of a plain trend
_RAMP_SCALE = 1.5  # over the root of the number of bins
_RAMP_ROWS = 8192  # at a time, since they are dense until they are made
_LONG_TAIL = 0.75  # of the range, in one outer coarse bin
_BINS = (4, 16, 64)
_ROWS_A_BIN = 20
_ROWS_AN_EXACT_VALUE = 8
_MOST_EXACT_VALUES = 20_000
_NO_TRENDS = Trends(0.0, *np.empty((4, 0)))


def standardise(values: NDArray[Any], centre: Any, spread: Any) -> NDArray[Any]:
    """Standard scores, bent so that they never pass ±CLIP. A gap is 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        z = np.clip((values - centre) / spread, -1e6, 1e6)
    return np.where(np.isfinite(values), z / np.sqrt(1 + (z / CLIP) ** 2), 0)


def centre_and_spread(ordered: Floats) -> tuple[float, float]:
    """The mean and standard deviation of sorted values, with the outer 0.5% at each end clipped."""
    if not len(ordered):
        return 0.0, 1.0
    cut = len(ordered) // 200
    low, high = (ordered[cut], ordered[-1 - cut]) if ordered[cut] < ordered[-1 - cut] else ordered[[0, -1]]
    unit = max(abs(low), abs(high)) or 1.0  # squares of values near 1e200 would overflow
    drawn = np.clip(ordered, low, high) / unit
    return float(drawn.mean() * unit), float(drawn.std() * unit) or float(unit)


def encode_distinct(encode: Callable[[Floats], Rows], values: Floats) -> Rows | Repeated:
    """Encode each distinct value just once, if there are enough rows to repay looking for repeats."""
    if len(values) <= FEW:
        return encode(values)
    encoded = from_numpy(values).dictionary_encode()
    return Repeated(encode(as_numpy(encoded.dictionary)), as_numpy(encoded.indices))


@dataclass(frozen=True, eq=False)
class NumberEncoder(ColumnEncoder):
    """The inputs are the standard score, a flag for a gap, the rank, each level's knots, and exact values.

    At each level a number is shared between the two knots on either side of it, so that the network can
    draw any broken line. A value that recurs often, such as a price point or a code, has an input as well.
    Past the outer knots, the inputs go on changing as they did across the outer coarse bin. The score
    levels off there, unless the target follows the number in a `straight` line.

    If `rising`, `ramps` follow the score and the flag instead, so no input falls as the number rises.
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
    rising: bool = False
    straight: bool = False
    in_float32: bool = False  # whether exact values are compared so, which lets 9.99 be 9.9899998

    @property
    def width(self) -> int:
        if self.rising:
            return 2 + sum(len(level) - 1 for level in self.knots)
        return 3 + sum(map(len, self.knots)) + len(self.exact)

    @classmethod
    def fit(cls, values: Floats, context: FitContext, reach: float | None = None) -> NumberEncoder:
        """Unless `reach` is given, it is long where a numeric target follows the values in a line."""
        known = np.flatnonzero(context.rows & ~np.isnan(values))
        ordered, rows = np.sort(values[known]), scaling.sample_of(known)
        knots, exact = ((), ordered[:0]) if context.plain else _knots(ordered)
        gaps = len(known) < np.count_nonzero(context.rows)
        if reach is None:
            plain = knots and context.y is not None and scaling.is_straight(values[rows], context.y[rows])
            # A long tail's outer bin is most of the range, so a short reach already goes far past it.
            even = plain and np.diff(knots[0] / 2)[[0, -1]].max() <= _LONG_TAIL * np.ptp(knots[0] / 2)
            reach = LONG_REACH if even else REACH
        if context.rising:
            scales = tuple(_RAMP_SCALE / (len(level) - 1) ** 0.5 for level in knots)
            centre, spread = centre_and_spread(ordered)
            return cls(centre, spread, bool(gaps), knots, scales, exact[:0], 0.0, context.scale, reach, True)
        groupings = [np.searchsorted(level, values[rows]) for level in knots]
        if len(exact):
            place = np.minimum(np.searchsorted(exact, values[rows]), len(exact) - 1)
            groupings.append(np.where(exact[place] == values[rows], place + 1, 0))
        ratios = scaling.f_ratios(groupings, context.classes[rows]) if len(groupings) > 1 else [1.0]
        exact_scale = scaling.exact_scale(ratios[-1]) if len(exact) else 0.0
        levels = knots, scaling.bin_scales(ratios[: len(knots)])
        return cls(
            *centre_and_spread(ordered),
            bool(gaps),
            *levels,
            exact if exact_scale else exact[:0],
            exact_scale,
            context.scale,
            reach,
            straight=bool(knots) and reach == LONG_REACH,
            in_float32=bool(exact_scale and (exact % 1).any() and _differ_in_float32(ordered)),
        )

    def encode(self, cells: pa.Array, column: Column, threads: int) -> Rows | Repeated:
        return encode_distinct(self.rows, read_numbers(cells, column))

    def rows(self, values: Floats) -> Rows:
        if self.rising:
            return stack([self._rising(own) for own in np.array_split(values, len(values) // _RAMP_ROWS + 1)])
        indptr, indices, entries = self._inputs(values, self.trends)
        return Rows(indptr, indices, entries.astype(np.float32))

    @cached_property
    def ramps(self) -> Ramps | None:
        return Ramps.of(self.knots, self.bin_scales, self.reach) if self.rising and self.knots else None

    def _rising(self, values: Floats) -> Rows:
        gap, score = np.isnan(values), standardise(values, self.centre, self.spread)
        ramps = [self.ramps(np.where(gap, self.ramps.middle, values))] if self.ramps else []
        inputs = (self.scale * np.column_stack([score, gap & self.gaps, *ramps])).astype(np.float32)
        rows, indices = np.nonzero(inputs)
        indptr = np.searchsorted(rows, np.arange(len(values) + 1)).astype(np.int64)
        return Rows(indptr, indices.astype(np.int32), inputs[rows, indices])

    @cached_property
    def trends(self) -> Trends:
        """How the inputs go on below and above the knots."""
        if not (self.knots and self.reach):
            return _NO_TRENDS
        points = self.knots[0][[0, -1, 1, -2]]
        indptr, indices, entries = self._inputs(points, _NO_TRENDS)
        inputs = np.zeros((4, self.width))
        inputs[np.repeat(np.arange(4), np.diff(indptr)), indices] = entries
        inputs[:, 0] *= self.straight
        outer, inner = np.split(inputs[:, : self.width - len(self.exact)], 2)
        with np.errstate(over="ignore"):
            return Trends(
                self.reach, points[:2], points[:2] - points[2:], outer.ravel(), (outer - inner).ravel()
            )

    @property
    def score_range(self) -> tuple[float, float]:
        """The values that the score follows. Past them, a straight trend carries it on."""
        return (self.knots[0][0], self.knots[0][-1]) if self.straight and self.knots else (-np.inf, np.inf)

    @property
    def exact_keys(self) -> Floats:
        return self.exact.astype(np.float32 if self.in_float32 else np.float64).astype(np.float64)

    @cached_property
    def _bins(self) -> Bins:
        levels = np.concatenate([[], *self.knots]), np.cumsum([0, *map(len, self.knots)], dtype=np.int64)
        scales, exact = np.array(self.bin_scales, np.float64), self.exact_keys
        return Bins(
            self.centre,
            self.spread,
            self.gaps,
            *levels,
            scales,
            exact,
            self.exact_scale,
            self.in_float32,
            self.scale,
            *self.score_range,
        )

    def _inputs(self, values: Floats, trends: Trends) -> tuple[NDArray[np.int64], NDArray[np.int32], Floats]:
        """The CSR arrays of the values' inputs, before they are rounded to float32."""
        room = len(values) * (3 + 4 * len(self.knots)) + 1
        indptr, indices, entries = (
            np.empty(len(values) + 1, np.int64),
            np.empty(room, np.int32),
            np.empty(room),
        )
        encode_numbers(np.ascontiguousarray(values, np.float64), self._bins, trends, indptr, indices, entries)
        return indptr, indices[: indptr[-1]], entries[: indptr[-1]]


def _differ_in_float32(ordered: Floats) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(((np.diff(ordered.astype(np.float32)) > 0) == (np.diff(ordered) > 0)).all())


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


def explained_by_quantiles(values: Floats, classes: sparse.csr_array) -> float:
    """The share of the target's variance that is explained by gaps, and by 32 quantiles of the values."""
    edges = np.unique(np.sort(values)[:: len(values) // 32 + 1])
    places = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
    return scaling.explained(np.where(np.isnan(values), 0, places + 1), classes)


class NumberFitter:
    def __init__(self, values: Floats) -> None:
        self.values = values

    def fingerprints(self) -> NDArray[np.uint64]:
        return bits(self.values)

    def evidence(self, context: FitContext) -> float:
        rows = scaling.sample_of(np.flatnonzero(context.rows))
        return explained_by_quantiles(self.values[rows], context.classes[rows])

    def fit(self, context: FitContext) -> tuple[NumberEncoder, Rows | Repeated]:
        encoder = NumberEncoder.fit(self.values, context)
        return encoder, encode_distinct(encoder.rows, self.values)
