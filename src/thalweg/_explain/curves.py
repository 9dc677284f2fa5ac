"""The values at which a column's curve is drawn, chosen from the rows at hand."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._explain.baseline import Floats
from thalweg._explain.naming import spelled
from thalweg._features.dates import DATE_PARTS, date_parts
from thalweg._schema.categories import read_categories
from thalweg._schema.column import Column
from thalweg._schema.dates import read_dates
from thalweg._schema.numbers import read_numbers

_FEW_VALUES = 32  # up to here each value is a point, so that hours and days of the month are all there
_QUANTILES = 20


class Point(NamedTuple):
    value: float | str | None  # None for a gap
    rows: NDArray[np.intp]  # whose cells stand for it


def points_of(cells: pa.Array, column: Column) -> list[Point]:
    """Of a number or a category. A text has none."""
    if column.role == "number":
        return number_points(read_numbers(cells, column))
    if column.role != "category":
        return []
    codes, _, spellings = read_categories(cells)
    commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_FEW_VALUES].tolist()
    points = [Point(spellings[code], np.flatnonzero(codes == code)) for code in commonest]
    return sorted(points, key=lambda point: _natural(str(point.value))) + _gap(codes < 0)


def number_points(values: Floats) -> list[Point]:
    present = values[~np.isnan(values)]
    chosen = np.unique(present)
    if len(chosen) > _FEW_VALUES:
        chosen = np.unique(np.quantile(present, (np.arange(_QUANTILES) + 0.5) / _QUANTILES, method="lower"))
    points = [Point(float(value), np.flatnonzero(values == value)) for value in chosen]
    return points + _gap(np.isnan(values))


def date_curves(cells: pa.Array, column: Column, parts: tuple[str, ...]) -> dict[str, list[Point]]:
    """For each of `parts`. A point stands for many dates, so that their other parts average out."""
    curves = {}
    for part, values in zip(DATE_PARTS, date_parts(read_dates(cells, column)), strict=True):
        if part == "time":
            rows = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
            spans = np.array_split(rows, min(_QUANTILES, len(np.unique(values[rows])))) if len(rows) else []
            points = [Point(spelled(values[span[len(span) // 2]], part), np.sort(span)) for span in spans]
            curves[part] = points + _gap(np.isnan(values))
        elif part in parts and part != "day":
            points = number_points(np.floor(values))
            curves[part] = [
                Point(spelled(value, part), rows) for value, rows in points if isinstance(value, float)
            ]
    return curves


def _gap(missing: NDArray[np.bool_]) -> list[Point]:
    return [Point(None, np.flatnonzero(missing))] if missing.any() else []


def _natural(name: str) -> tuple[Any, ...]:
    """An order in which 9 comes before 10."""
    return (0, len(name), name) if name.isdigit() else (1, name.casefold())
