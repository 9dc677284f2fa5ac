"""Giving each column of a training table its role."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import ColumnName, Message, joined
from thalweg._schema.cells import Cells, check_choice, distinct, is_string, plain
from thalweg._schema.column import ROLES, Column
from thalweg._schema.dates import DATES, is_dated, settle_order
from thalweg._schema.frames import is_unnamed
from thalweg._schema.matching import find_column
from thalweg._schema.numbers import NUMBERS, is_numeric, settle_decimal
from thalweg._schema.profiles import MAX_STRAYS, Profile, profile
from thalweg._schema.spelling import Readings, make_style
from thalweg._wording import listed, quoted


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
            *(
                "Column ",
                ColumnName(name),
                f" was given the role {role}, but ",
                readings.example(readings.stray),
            ),
            f" is not a {role}. Correct such cells, or use --roles {name}=category.",
            kind="unreadable_cell",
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
            Message(
                readings.example(readings.stray),
                f" is not a {role} and counts as missing{others}; to keep it, use --roles {name}=category",
                kind="unreadable_cell",
            )
        )
    return Column(name, role, make_style(way, readings.words(readings.stray)), joined("; ", *notes))


def shown_decimal(table: pa.Table, columns: Sequence[Column]) -> str:
    """The decimal mark that a table's number columns show, or "auto": a hint for reading its target."""
    numbers = [plain(table[column.name]) for column in columns if column.role == "number"]
    shown = {way for cells in numbers if is_string(cells) for way in Readings(distinct(cells), NUMBERS).shown}
    return shown.pop() if len(shown) == 1 else "auto"
