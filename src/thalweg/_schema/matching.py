"""Finding a training table's columns again in a later table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._schema.categories import folded
from thalweg._schema.cells import FEW, distinct, holds, is_string, plain
from thalweg._schema.column import Column, used_places
from thalweg._schema.dates import DATES
from thalweg._schema.frames import is_unnamed
from thalweg._schema.numbers import NUMBERS
from thalweg._schema.spelling import Notation, Readings, way_of
from thalweg._wording import listed, quoted


def find_column(names: Sequence[str], name: str) -> int | None:
    """The position of `name`: as written if it is there, otherwise without regard to case and padding."""
    if name in names:
        return names.index(name)
    key = folded(name)
    places = [place for place, other in enumerate(names) if folded(other) == key]
    if len(places) > 1:
        raise InputError(
            f"Column {quoted(name)} could be any of {listed([names[place] for place in places])}. Rename one."
        )
    return places[0] if places else None


def match_columns(table: pa.Table, columns: Sequence[Column]) -> list[pa.Array]:
    """The table's cells for each column that is not ignored, in the order of the network's inputs."""
    used = [columns[place] for place in used_places(columns)]
    places = _by_position(table, columns, used) if is_unnamed(table) else _by_name(table, columns, used)
    arrays = table.columns
    return _respelled([plain(arrays[place]) for place in places], used)


def _by_position(table: pa.Table, columns: Sequence[Column], used: list[Column]) -> Sequence[int]:
    width = table.num_columns
    if width == len(columns):
        return used_places(columns)
    if width == len(used) == 1 and used[0].role == "text":
        return [0]
    raise InputError(
        f"X has {width} features, but the model is expecting {len(columns)} features as input: "
        f"{listed([column.name for column in columns], 40)}. "
        "Pass them in that order, or in a table with names."
    )


def _by_name(table: pa.Table, columns: Sequence[Column], used: list[Column]) -> Sequence[int]:
    names = table.column_names
    exact = {name: place for place, name in enumerate(names)}
    if all(column.name in exact for column in used):
        return [exact[column.name] for column in used]
    trained = [column.name for column in columns]
    # A column that training knew by its exact name cannot stand in for one that differs from it in case.
    spoken_for = set(trained)
    free = [name for name in names if name not in spoken_for]
    alike: dict[str, list[str]] = {}
    for name in free:
        alike.setdefault(folded(name), []).append(name)
    places, missing = [], []
    for column in used:
        if column.name in exact:
            places.append(exact[column.name])
        elif (place := find_column(twins := alike.get(folded(column.name), []), column.name)) is not None:
            places.append(exact[twins[place]])
        else:
            missing.append(column.name)
    if not missing:
        return places
    had_no_names = trained == ["text"] or trained == [str(number + 1) for number in range(len(trained))]
    if had_no_names and len(free) == len(names) == len(columns):
        return _by_position(table, columns, used)
    raise InputError(
        f"The model needs the column{'s' * (len(missing) > 1)} {listed(missing, 40)}, which "
        f"{'are' if len(missing) > 1 else 'is'} missing. The columns here are {listed(names, 40)}."
    )


def _respelled(arrays: list[pa.Array], columns: list[Column]) -> list[pa.Array]:
    """Where a table is plainly spelled the other way than in training, let its clear columns settle the rest.

    The cells of an ambiguous column are then returned typed, since alone they would be misread.
    """
    alike: dict[tuple[str, str], list[int]] = {}
    for place, column in enumerate(columns):
        if column.role in ("number", "date") and is_string(arrays[place]):
            alike.setdefault((column.role, way_of(column.style)), []).append(place)
    for (role, way), places in alike.items():
        notation = NUMBERS if role == "number" else DATES
        if len(places) < 2 or not any(_may_differ(arrays[place], notation, way) for place in places):
            continue
        readings = [Readings(distinct(arrays[place]), notation) for place in places]
        shown = {other for reading in readings for other in reading.shown}
        if len(shown) != 1 or way in shown:
            continue
        for place, reading in zip(places, readings, strict=True):
            if reading.ambiguous.any() and not reading.shown and not reading.stray.any():
                values = reading.under(min(shown))[reading.cells.codes]
                if role == "number":
                    arrays[place] = pa.array(values)
                else:
                    micros = pa.array(np.rint(values * 1e6), from_pandas=True).cast(pa.int64())
                    arrays[place] = micros.view(pa.timestamp("us"))
    return arrays


def _may_differ(strings: pa.Array, notation: Notation, way: str) -> bool:
    """A quick test that is false for most columns spelled as in training."""
    if notation is DATES:
        return len(strings) > FEW or any(
            len(set(DATES.parse(cell.strip()))) > 1 for cell in strings.to_pylist() if cell
        )
    return holds(strings, "." if way == "comma" else ",")
