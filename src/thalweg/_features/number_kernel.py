"""The kernel that turns numbers into inputs, for one row or for millions. `NumberEncoder` describes them."""

from typing import NamedTuple

import numpy as np

from thalweg._compiled.declarations import exact
from thalweg._compiled.jit import Float64s, Int32s, Int64s, ReadFloat64s, ReadInt64s, helper, kernel

# Stored models depend on these four.
SCORE_SCALE = 1.5  # of a number that also has bins
RANK_SCALE = 1.75  # a rank runs evenly from minus this to this
CLIP = 3.0  # which a standard score never passes
OUTLIER_STEPS = 100.0  # so many steps past the outer knot, a value is a mistake and carries no trend on

_LEAST = 2.0**-150  # which float32 rounds to zero


class Bins(NamedTuple):
    """A `NumberEncoder`'s fields. Level k has the knots from `starts[k]` to `starts[k + 1]`."""

    centre: float
    spread: float
    gap: float
    knots: ReadFloat64s
    starts: ReadInt64s
    bin_scales: ReadFloat64s
    exact: ReadFloat64s
    exact_scale: float
    in_float32: bool
    scale: float
    lowest: float  # of the values that the score follows by itself
    highest: float


class Trends(NamedTuple):
    """At edges[k] + t·steps[k], with 0 < t ≤ reach, the inputs are `at_edge` + t·`slopes`.

    Those two are flat matrices, with a row for each edge and a column for each input but the exact values.
    """

    reach: float
    edges: ReadFloat64s
    steps: ReadFloat64s
    at_edge: ReadFloat64s
    slopes: ReadFloat64s


@helper
def _count_up_to(ordered: ReadFloat64s, value: float) -> int:
    """How many are at most `value`, by a binary search with no branch for the processor to mispredict."""
    first, size = 0, len(ordered)
    while size > 1:
        half = size // 2
        first += half * (ordered[np.uint64(first + half)] <= value)
        size -= half
    return first + int(size == 1 and ordered[first] <= value)


@helper
def _append(index: int, entry: float, indices: Int32s, entries: Float64s, end: int) -> int:
    """Write an input at `end` unless it is zero, and return the new end."""
    indices[np.uint64(end)], entries[np.uint64(end)] = index, entry
    return end + int(abs(entry) > _LEAST)


@helper
@exact
def _between_knots(knots: ReadFloat64s, value: float) -> tuple[int, float]:
    """The knot to the value's left, and how far it is from there to the next. Halves cannot overflow."""
    left = min(max(_count_up_to(knots, value) - 1, 0), len(knots) - 2)
    low, high = knots[left], knots[left + 1]
    return left, (min(max(value, low), high) / 2 - low / 2) / max(high / 2 - low / 2, 5e-324)


@helper
@exact
def _append_number(
    value: float, bins: Bins, trends: Trends, indices: Int32s, entries: Float64s, end: int
) -> int:
    knots, starts, scale, levels = bins.knots, bins.starts, bins.scale, len(bins.bin_scales)
    width = 3 + len(knots)
    z = min(max((min(max(value, bins.lowest), bins.highest) - bins.centre) / bins.spread, -1e6), 1e6)
    score = z / np.sqrt(1 + (z / CLIP) * (z / CLIP)) * (SCORE_SCALE if levels else 1.0)
    key = float(np.float64(np.float32(value))) if bins.in_float32 else value
    place = _count_up_to(bins.exact, key) - 1
    is_exact = place >= 0 and bins.exact[place] == key
    for k in range(0 if is_exact else len(trends.edges)):
        steps = (value - trends.edges[k]) / trends.steps[k]
        if steps > 0 and steps < OUTLIER_STEPS:
            rise = min(steps, trends.reach) * trends.slopes[k * width]
            end = _append(0, scale * score + rise, indices, entries, end)
            for index in range(1, width):
                rise = min(steps, trends.reach) * trends.slopes[k * width + index]
                end = _append(index, trends.at_edge[k * width + index] + rise, indices, entries, end)
            return end
    end = _append(0, scale * score, indices, entries, end)
    if levels:
        finest = knots[starts[levels - 1] :]
        left, share = _between_knots(finest, value)
        rank = RANK_SCALE * (2 * (left + share) / (len(finest) - 1) - 1)
        end = _append(2, scale * rank, indices, entries, end)
    for level in range(levels):
        left, share = _between_knots(knots[starts[level] : starts[level + 1]], value)
        index, height = 3 + starts[level] + left, bins.bin_scales[level]
        end = _append(index, scale * (height * (1 - share)), indices, entries, end)
        end = _append(index + 1, scale * (height * share), indices, entries, end)
    if is_exact:
        end = _append(width + place, scale * bins.exact_scale, indices, entries, end)
    return end


@kernel
def encode_numbers(
    values: ReadFloat64s, bins: Bins, trends: Trends, indptr: Int64s, indices: Int32s, entries: Float64s
) -> None:
    """Write a CSR row for each value. There must be room for 3 + 4 × levels entries a row, and one more."""
    end = indptr[0] = 0
    for row in range(len(values)):
        if np.isnan(values[row]):
            end = _append(1, bins.scale * bins.gap, indices, entries, end)
        else:
            end = _append_number(values[row], bins, trends, indices, entries, end)
        indptr[row + 1] = end
