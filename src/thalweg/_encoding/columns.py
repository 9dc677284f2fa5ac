"""Give each column of a training table its role, and find those columns again in a later table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from thalweg._encoding.categories import folded
from thalweg._encoding.cells import FEW, Cells, check_choice, distinct, is_string, listed, plain, quoted
from thalweg._encoding.dates import DATES, is_dated, settle_order
from thalweg._encoding.frames import is_unnamed
from thalweg._encoding.numbers import NUMBERS, is_numeric, settle_decimal
from thalweg._encoding.profiles import MAX_STRAYS, Profile, profile
from thalweg._encoding.spelling import Notation, Readings, make_style, way_of
from thalweg._errors import InputError

ROLES = ("text", "number", "category", "date", "ignore")


@dataclass(frozen=True)
class Column:
    """How one column is read. `style` is how its numbers or dates were spelled; `note` is for the user."""

    name: str
    role: str
    style: str = ""
    note: str = ""

    def __post_init__(self) -> None:
        if not all(isinstance(field, str) for field in (self.name, self.style, self.note)):
            raise InputError("A column's name, style and note must be strings.")
        check_choice(f"The role of column {quoted(self.name)}", self.role, ROLES)


def find_roles(
    table: pa.Table, roles: Mapping | None = None, decimal: str = "auto", date_order: str = "auto"
) -> list[Column]:
    """One `Column` for each of the table's. The user's `roles` are obeyed, and the rest found."""
    check_choice("decimal", decimal, ("auto", *NUMBERS.ways))
    check_choice("date_order", date_order, ("auto", *DATES.ways))
    names = table.column_names
    asked = _asked_roles(table, roles or {})
    if is_unnamed(table) and len(names) == 1 and not asked and _are_strings(table.column(0)):
        return [Column(names[0], "text")]

    profiles = [
        _obey(name, array, asked[place]) if place in asked else profile(name, array)
        for place, (name, array) in enumerate(zip(names, table.columns, strict=True))
    ]
    used = [place for place, found in enumerate(profiles) if found.role != "ignore"]
    # With nothing else to learn from, what looked like an identifier or a few set phrases is the data.
    for place in range(len(names)) if not used else used if len(used) == 1 else ():
        if profiles[place].spare:
            profiles[place] = Profile(profiles[place].spare, readings=profiles[place].readings)

    shown: dict[str, set[str]] = {"number": set(), "date": set()}
    for found in profiles:
        if found.readings and found.role in shown:
            shown[found.role] |= found.readings.shown
    flags = {"number": decimal, "date": date_order}
    return [_settled(name, found, flags, shown) for name, found in zip(names, profiles, strict=True)]


def _are_strings(array: Cells) -> bool:
    return array.null_count == len(array) or is_string(plain(array[:1]))


def _asked_roles(table: pa.Table, roles: Mapping) -> dict[int, str]:
    """The user's roles by column position. Where columns have no names, an integer counts from 0."""
    if not isinstance(roles, Mapping):
        raise InputError(f"roles cannot be {quoted(roles)}. Pass a mapping, such as {{'zip': 'category'}}.")
    names, asked = table.column_names, {}
    for name, role in roles.items():
        check_choice(f"The role of column {quoted(name)}", role, ROLES)
        if is_unnamed(table) and not isinstance(name, str) and name in range(len(names)):
            place: int | None = int(name)
        else:
            place = find_column(names, str(name))
        if place is None:
            raise InputError(
                f"There is no column {quoted(name)} to give a role. The columns are {listed(names, 40)}."
            )
        asked[place] = role
    return asked


def _obey(name: str, array: Cells, role: str) -> Profile:
    if role not in ("number", "date"):
        return Profile(role)
    array = plain(array)
    if is_dated(array.type) if role == "date" else is_numeric(array.type) or pa.types.is_boolean(array.type):
        return Profile(role)
    readings = Readings(distinct(array), NUMBERS if role == "number" else DATES)
    if readings.stray.sum() > (MAX_STRAYS if readings.readable.any() else 0):
        raise InputError(
            f"Column {quoted(name)} was given the role {role}, but {readings.example(readings.stray)} is not "
            f"a {role}. Correct such cells, or use --roles {name}=category."
        )
    return Profile(role, readings=readings)


def _settled(name: str, found: Profile, flags: dict[str, str], shown: dict[str, set[str]]) -> Column:
    role, readings = found.role, found.readings
    if role not in flags:
        return Column(name, role, note=found.note)
    if readings is None:
        return Column(
            name, role, flags[role] if flags[role] != "auto" else "point" if role == "number" else ""
        )
    way, note = (settle_decimal if role == "number" else settle_order)(
        name, readings, flags[role], shown[role]
    )
    notes = [note] if note else []
    if rows := readings.cells.counts[readings.stray].sum():
        others = f", like {rows - 1:,} more" if rows > 1 else ""
        notes.append(
            f"{readings.example(readings.stray)} is not a {role} and counts as missing{others}; "
            f"to keep it, use --roles {name}=category"
        )
    return Column(name, role, make_style(way, readings.words(readings.stray)), "; ".join(notes))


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
    """The table's cells for each column that is not ignored, in the order of `columns`."""
    used = [column for column in columns if column.role != "ignore"]
    places = _by_position(table, columns, used) if is_unnamed(table) else _by_name(table, columns, used)
    arrays = table.columns
    return _respelled([plain(arrays[place]) for place in places], used)


def _by_position(table: pa.Table, columns: Sequence[Column], used: list[Column]) -> Sequence[int]:
    width = table.num_columns
    if width == len(columns):
        return [place for place, column in enumerate(columns) if column.role != "ignore"]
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
    places, missing = [], []
    for column in used:
        if column.name in exact:
            places.append(exact[column.name])
        elif (place := find_column(free, column.name)) is not None:
            places.append(exact[free[place]])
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


def shown_decimal(table: pa.Table, columns: Sequence[Column]) -> str:
    """The decimal mark that a table's number columns show, or "auto": a hint for reading its target."""
    numbers = [plain(table[column.name]) for column in columns if column.role == "number"]
    shown = {way for cells in numbers if is_string(cells) for way in Readings(distinct(cells), NUMBERS).shown}
    return shown.pop() if len(shown) == 1 else "auto"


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
    mark = "." if way == "comma" else ","
    if len(strings) <= FEW:
        return any(mark in cell for cell in strings.to_pylist() if cell)
    _, offsets, data = strings.buffers()
    ends = np.frombuffer(offsets, np.int64 if pa.types.is_large_string(strings.type) else np.int32)
    start, stop = ends[strings.offset], ends[strings.offset + len(strings)]
    return bool(stop > start and (np.frombuffer(data, np.uint8)[start:stop] == ord(mark)).any())
