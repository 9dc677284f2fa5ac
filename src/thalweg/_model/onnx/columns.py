"""Numbers, dates and categories as ONNX operators: each column's part of the first layer's X·W.

As in `Model`, a number is placed in float64, and its inputs are then rounded to float32.
"""

from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._features.categorical import CategoryEncoder
from thalweg._features.dates import DateEncoder
from thalweg._features.matrices import MatrixEncoder
from thalweg._features.number_kernel import CLIP, OUTLIER_STEPS, RANK_SCALE, SCORE_SCALE, Trends
from thalweg._features.numeric import NumberEncoder
from thalweg._model.onnx.graph import Value, concatenate
from thalweg._schema.zones import AS_WRITTEN, clock_changes

Weights = NDArray[Any]
_FIRST_OF_MARCH = np.datetime64("1999-03-01")  # a year counted from here ends with a leap day
_CYCLE_START = np.datetime64("2000-03-01").astype(int)  # of the calendar's 400 years


def product(x: Value, weights: Weights) -> Value:
    """x·weights in the network's type. The weights are stored in their own."""
    graph = x.graph
    return x.astype(graph.dtype) @ graph.constant(weights).astype(graph.dtype)


def stretches_passed(x: Value, knots: NDArray[np.float64]) -> Value:
    """For each pair of neighbouring knots, how far x is from the first to the second, from 0 to 1."""
    return ((x * 0.5 - knots[:-1] / 2) / np.maximum(np.diff(knots / 2), 5e-324)).op("Clip", 0, 1)


def gaps(x: Value) -> Value:
    return x.op("IsNaN", dtype=bool) | x.op("IsInf", dtype=bool)


def matrix_product(encoder: MatrixEncoder, x: Value, weights: Weights) -> Value:
    if encoder.form == "raw":
        return product(x, weights)
    if encoder.form == "dense":
        scores = _standardised(x, encoder.centres, encoder.spreads)
    else:
        scores = (x / encoder.spreads).op("Clip", -encoder.limit, encoder.limit)
    return product(scores.unless(gaps(x), 0).astype(np.float32), weights)


def number_product(encoder: NumberEncoder, cells: Value, weights: Weights) -> Value:
    graph, x = cells.graph, cells.unsqueeze(1)
    gap = gaps(x)
    if encoder.rising:
        return product(_rising_inputs(encoder, x, gap).astype(np.float32), weights)
    scored = x.op("Clip", *encoder.score_range) if encoder.straight else x
    score = _standardised(scored, encoder.centre, encoder.spread) * (SCORE_SCALE if encoder.knots else 1)
    levels, rank = [], x - x
    for knots, scale in zip(encoder.knots, encoder.bin_scales, strict=True):
        passed = stretches_passed(x, knots)
        # A knot's share is how much of the stretch before it x has passed, less that of the one after.
        shares = graph.op("Pad", passed, [0, 1, 0, 0], 1.0) - graph.op("Pad", passed, [0, 0, 0, 1], 0.0)
        levels.append(shares * scale)
    if encoder.knots:
        rank = (passed.reduce("Mean", 1, keepdims=True) - 0.5) * (2 * RANK_SCALE)
    score, *placed = (part.unless(gap, 0) for part in (score, rank, *levels))
    inputs = concatenate([score, gap.astype(np.float64) * encoder.gaps, *placed], 1) * encoder.scale
    dense = encoder.width - len(encoder.exact)
    if len(encoder.trends.edges):
        inputs += _trends(encoder.trends, x)
    z = product(inputs.astype(np.float32), weights[:dense])
    if not len(encoder.exact):
        return z
    places = {value: place for place, value in enumerate(encoder.exact_keys.tolist())}
    cells = cells.astype(np.float32).astype(np.float64) if encoder.in_float32 else cells
    return z + _chosen_row(
        cells.look_up(places, len(places)), weights[dense:], encoder.scale * encoder.exact_scale
    )


def _rising_inputs(encoder: NumberEncoder, x: Value, gap: Value) -> Value:
    inputs = [
        _standardised(x, encoder.centre, encoder.spread).unless(gap, 0),
        gap.astype(np.float64) * encoder.gaps,
    ]
    if ramps := encoder.ramps:
        passed = concatenate([stretches_passed(x, knots) for knots in encoder.knots], 1) * ramps.scales
        steps = ((x - ramps.edges) / (ramps.edges - ramps.inner)).op("Clip", 0, ramps.reach)
        inputs.append((passed - ramps.inside(np.array([ramps.middle])) + steps @ ramps.slopes).unless(gap, 0))
    return concatenate(inputs, 1) * encoder.scale


def _trends(trends: Trends, x: Value) -> Value:
    """What the inputs gain where x is past an outer knot."""
    steps = (x - trends.edges) / trends.steps
    steps = steps.minimum(trends.reach).unless(~((steps > 0) & (steps < OUTLIER_STEPS)), 0)
    return steps @ trends.slopes.reshape(len(trends.edges), -1)


def date_product(encoder: DateEncoder, seconds: Value, weights: Weights) -> Value:
    parts, starts = _date_parts(seconds), np.cumsum([own.width for own in encoder.encoders])
    pieces = zip(encoder.encoders, encoder.parts, np.split(weights, starts[:-1]), strict=True)
    return reduce(add, (number_product(own, parts[part], rows) for own, part, rows in pieces))


def _date_parts(seconds: Value) -> dict[str, Value]:
    """As `date_parts`. A century, and four years, each have at most one day more than the others, last."""
    day, gap = (seconds / 86400).op("Floor"), gaps(seconds)
    days = day.unless(gap, 0).astype(np.int64)
    left = (days - _CYCLE_START) % 146_097
    left = (left - (left // 36_524).minimum(3) * 36_524) % 1461
    left = left - (left // 365).minimum(3) * 365
    year = _FIRST_OF_MARCH + np.arange(366)
    months = year.astype("datetime64[M]")
    calendar = {
        "weekday": (days + 3) % 7,
        "month": seconds.graph.constant(months.astype(np.int64) % 12 + 1)[left],
        "day of month": seconds.graph.constant((year - months).astype(np.int64) + 1)[left],
    }
    parts = {part: value.astype(np.float64).unless(gap, np.nan) for part, value in calendar.items()}
    return parts | {"time": seconds, "day": day, "hour": (seconds - day * 86400) / 3600}


def clock_time(instants: Value, zone: str) -> Value:
    """Seconds in UTC as the clock time of a column's zone."""
    if zone in ("", AS_WRITTEN):
        return instants
    changes, offsets = clock_changes(zone)
    passed = (instants.unsqueeze(1) >= np.append(-np.inf, changes)).astype(np.float64)
    return instants + (passed @ np.diff(offsets, prepend=0)[:, None]).squeeze(1)


def category_product(encoder: CategoryEncoder, places: Value, weights: Weights) -> Value:
    return _chosen_row(places, np.vstack([weights[:-1], weights[-1] * encoder.gaps]), encoder.scale)


def _chosen_row(places: Value, weights: Weights, scale: float) -> Value:
    """`scale` times the row of `weights` at each place, or zeros for the place after the last."""
    rows = places.graph.constant(np.pad(weights, ((0, 1), (0, 0))))[places]
    return rows.astype(places.graph.dtype) * np.float32(scale)


def _standardised(x: Value, centre: Any, spread: Any) -> Value:
    z = ((x - centre) / spread).op("Clip", -1e6, 1e6)
    return z / ((z / CLIP).op("Pow", 2) + 1).op("Sqrt")
