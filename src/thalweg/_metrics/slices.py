"""Cutting rows into slices by a column, and testing which slices a model does worse on."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from thalweg._errors import InputError
from thalweg._metrics.intervals import Floats, at_most
from thalweg._model.trust.groups import Groups, correlation
from thalweg._schema.categories import read_categories
from thalweg._schema.cells import as_strings, plain
from thalweg._schema.column import Column
from thalweg._schema.dates import read_dates
from thalweg._schema.numbers import read_numbers
from thalweg._schema.roles import find_roles

LEVEL = 0.05  # the most chance that any slice is marked by luck alone
BLANK, OTHER = "(blank)", "(other)"

_RANGES, _MOST_VALUES, _MOST_PERIODS, _MOST_CATEGORIES = 5, 12, 16, 200


class Slices(NamedTuple):
    """A column's slices. `codes` has each row's place among `names`."""

    column: str
    names: list[str]
    codes: NDArray[np.intp]


def cut(name: str, parts: Sequence[Any], inputs: Sequence[Column] = ()) -> Slices:
    """Categories as they are, numbers in ranges and dates in periods. `parts` are a column's cells.

    A column that is among a model's `inputs` is read as the model reads it.
    """
    arrays = [plain(part) for part in parts]
    cells = pa.concat_arrays(arrays if len({own.type for own in arrays}) == 1 else [*map(as_strings, arrays)])
    column = next((own for own in inputs if own.name == name and own.role != "ignore"), None)
    column = column or _role_of(name, cells)
    if column.role in ("number", "date"):
        values = (read_dates if column.role == "date" else read_numbers)(cells, column)
        known, codes = np.isfinite(values), np.full(len(values), -1)
        names, codes[known] = (_periods if column.role == "date" else _ranges)(values[known])
    else:
        names, codes = _categories(cells)
    return Slices(name, [*names, BLANK], np.where(codes < 0, len(names), codes))


def _role_of(name: str, cells: pa.Array) -> Column:
    """A column that would be no use as an input, such as a count of rows, can still be cut into ranges."""
    table = pa.table({name: cells})
    (column,) = find_roles(table)
    if column.role == "ignore":
        with suppress(InputError):
            (column,) = find_roles(table, {name: "number"})
    return column


def _categories(cells: pa.Array) -> tuple[list[str], NDArray[np.intp]]:
    codes, _, names = read_categories(cells)
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES])
    places = np.append(np.full(len(names), len(kept)), -1)
    places[kept] = np.arange(len(kept))
    return [*(names[place] for place in kept), OTHER], places[codes]


def _ranges(values: Floats) -> tuple[list[str], NDArray[np.intp]]:
    """Each of a few values, or else ranges with about as many rows each, named by the ends that they hold."""
    distinct, ordered = np.unique(values), np.sort(values)
    starts = (
        distinct
        if len(distinct) <= _MOST_VALUES
        else np.unique(ordered[np.arange(_RANGES) * len(values) // _RANGES])
    )
    ends = distinct[np.append(np.searchsorted(distinct, starts[1:]), len(distinct))[: len(starts)] - 1]
    for digits in (4, 6, 9, 17):
        names = [
            " to ".join(dict.fromkeys(_written(end, digits) for end in own))
            for own in zip(starts, ends, strict=True)
        ]
        if all(one != other for one, other in pairwise(names)):
            break
    return names, np.searchsorted(starts, values, "right") - 1


def _written(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def _periods(seconds: Floats) -> tuple[list[str], NDArray[np.intp]]:
    """Days, weeks, months, quarters, years or decades: the shortest of which there are few."""
    days = np.floor(seconds / 86400).astype(np.int64)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) + 1970 * 12
    ways: list[tuple[NDArray[np.int64], Any]] = [
        (days, lambda day: str(np.datetime64(day, "D"))),
        (days - (days + 3) % 7, lambda monday: f"week of {np.datetime64(monday, 'D')}"),
        (months, lambda month: f"{month // 12}-{month % 12 + 1:02}"),
        (months // 3, lambda quarter: f"{quarter // 4} Q{quarter % 4 + 1}"),
        (months // 12, str),
        (months // 120, lambda decade: f"{decade}0s"),
    ]
    numbers, spell = next((way for way in ways if len(np.unique(way[0])) <= _MOST_PERIODS), ways[-1])
    distinct, codes = np.unique(numbers, return_inverse=True)
    return [spell(number) for number in distinct.tolist()], codes


def worse_than_the_rest(misses: Floats, weight: Floats, groups: Groups, codes: NDArray[np.intp]) -> Floats:
    """For each slice, the chance of doing as badly as it does, were it like all the other rows.

    A slice's mean of `misses`, which are from 0 to 1, is tested as a share of as many independent rows as
    would vary that much. For right and wrong answers that is close to Fisher's exact test.
    """
    weight = weight / weight.sum()
    overall, sizes = float(weight @ misses), np.bincount(codes, weight)
    if not (variance := float(weight @ (misses - overall) ** 2)) or np.count_nonzero(sizes) < 2:
        return np.ones(len(sizes))
    sizes = np.where(sizes > 0, sizes, np.inf)
    # The variance of a slice's mean less the overall mean, for independent rows and then for whole groups.
    spread = np.bincount(codes, weight**2) * (1 / sizes**2 - 2 / sizes) + weight @ weight
    if groups is not None:
        parts, totals, rho = (
            sparse.csr_array((weight, (codes, groups))),
            np.bincount(groups, weight),
            correlation(misses, groups),
        )
        whole = parts.power(2).sum(axis=1) / sizes**2 - 2 * (parts @ totals) / sizes + totals @ totals
        spread = rho * whole + (1 - rho) * spread
    rows = overall * (1 - overall) / (variance * np.maximum(spread, 1e-15))
    means = np.bincount(codes, weight * misses) / sizes
    return np.where(means > overall, at_most(np.maximum(1 - means, 0), rows, 1 - overall), 1.0)


def holm(p_values: Floats) -> Floats:
    """p-values that allow for how many tests there were."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
