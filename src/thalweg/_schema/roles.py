"""Giving each column of a training table its role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import ColumnName, Message, joined
from thalweg._schema.cells import Cells, check_choice, distinct, holds, is_list, is_string, matches, plain
from thalweg._schema.column import ROLES, Column, role_setting
from thalweg._schema.dates import DATES, is_dated, read_dates, settle_order, written_offsets
from thalweg._schema.durations import parse_duration
from thalweg._schema.frames import is_unnamed
from thalweg._schema.matching import find_column
from thalweg._schema.numbers import (
    NUMBERS,
    PlainNumbers,
    is_numeric,
    plain_numbers,
    read_numbers,
    settle_decimal,
    typical_size,
)
from thalweg._schema.numerals import CURRENCY
from thalweg._schema.profiles import MAX_STRAYS, Profile, as_quantities, profile
from thalweg._schema.quantities import read_quantities
from thalweg._schema.spelling import Readings, make_style, way_of
from thalweg._schema.zones import zone_of
from thalweg._wording import listed, quoted

_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "円": "¥",
          "INR": "₹", "Rs": "₹", "Rs.": "₹"}  # fmt: skip


def find_roles(
    table: pa.Table, roles: Mapping | None = None, decimal: str = "auto", date_order: str = "auto"
) -> list[Column]:
    """One `Column` for each of the table's. The user's `roles` are obeyed, and the rest found."""
    return [column for column, _ in read_table(table, roles, decimal, date_order)]


def read_table(
    table: pa.Table, roles: Mapping | None, decimal: str, date_order: str
) -> list[tuple[Column, np.ndarray | None]]:
    """Each column's `Column`, beside its numbers or dates if they were read in finding its role."""
    check_choice("decimal", decimal, ("auto", *NUMBERS.ways))
    check_choice("date_order", date_order, ("auto", *DATES.ways))
    names = table.column_names
    asked = _asked_roles(table, roles or {})
    if is_unnamed(table) and len(names) == 1 and not asked and _are_strings(table.column(0)):
        return [(Column(names[0], "text"), None)]

    arrays = table.columns
    numbers = plain_numbers(arrays) if decimal != "comma" else {}
    profiles = [
        _obey(name, array, asked[k], numbers.get(k)) if k in asked else profile(name, array, numbers.get(k))
        for k, (name, array) in enumerate(zip(names, arrays, strict=True))
    ]
    used = [place for place, found in enumerate(profiles) if found.role != "ignore"]
    # With nothing else to learn from, what looked like an identifier or a few set phrases is the data.
    for place in range(len(names)) if not used else used if len(used) == 1 else ():
        if profiles[place].fallback:
            profiles[place] = replace(profiles[place], role=profiles[place].fallback, note=Message())

    shown: dict[str, set[str]] = {"number": set(), "date": set()}
    for found in profiles:
        if found.role in shown:
            shown[found.role] |= found.shown
    flags = {"number": decimal, "date": date_order}
    return [
        _with_particulars(*_settled(name, found, flags, shown), array, found.readings)
        for name, found, array in zip(names, profiles, arrays, strict=True)
    ]


def _are_strings(array: Cells) -> bool:
    return array.null_count == len(array) or is_string(plain(array[:1]))


def _asked_roles(table: pa.Table, roles: Mapping) -> dict[int, str]:
    """The user's roles by column position. Where columns have no names, an integer counts from 0."""
    if not isinstance(roles, Mapping):
        raise InputError(f"roles cannot be {quoted(roles)}. Pass a mapping, such as {{'zip': 'category'}}.")
    names, asked, nameless = table.column_names, {}, is_unnamed(table)
    exact = {name: place for place, name in enumerate(names)}
    for name, role in roles.items():
        check_choice(f"The role of column {quoted(name)}", role, ROLES)
        if nameless and not isinstance(name, str) and name in range(len(names)):
            place: int | None = int(name)
        else:
            place = exact[str(name)] if str(name) in exact else find_column(names, str(name))
        if place is None:
            raise InputError(
                f"There is no column {quoted(name)} to give a role. The columns are {listed(names, 40)}."
            )
        asked[place] = role
    return asked


def _obey(name: str, array: Cells, role: str, numbers: PlainNumbers | None) -> Profile:
    if role not in ("number", "date"):
        return Profile(role)
    if numbers and role == "number":
        return Profile(role, values=numbers.values, shows_point=numbers.shows_point)
    array = plain(array)
    if is_dated(array.type) if role == "date" else is_numeric(array.type) or pa.types.is_boolean(array.type):
        return Profile(role)
    readings = Readings(distinct(array), NUMBERS if role == "number" else DATES)
    if role == "number" and (quantities := read_quantities(readings)):
        return as_quantities(quantities)
    if readings.stray.any() and not readings.readable.any():
        raise InputError(
            *(
                "Column ",
                ColumnName(name),
                f" was given the role {role}, but ",
                readings.example(readings.stray),
            ),
            *(f" is not a {role}. Correct such cells, or use ", role_setting(name, "category"), "."),
        )
    return Profile(role, readings=readings)


def _settled(
    name: str, found: Profile, flags: dict[str, str], shown: dict[str, set[str]]
) -> tuple[Column, np.ndarray | None]:
    role, readings = found.role, found.readings
    if role not in flags:
        return Column(name, role, note=found.note), None
    if readings is None:
        usual = "" if role == "date" else "comma" if shown[role] == {"comma"} else "point"
        return Column(name, role, usual if flags[role] == "auto" else flags[role], found.note), found.values
    settle = settle_decimal if role == "number" else settle_order
    way, spelling = settle(name, readings, flags[role], shown[role])
    note = joined("; ", found.note, spelling, _signs(readings), _strays(name, readings))
    # Where training met so many words, later rows will bring others.
    lenient = bool(readings.stray.sum() > MAX_STRAYS)
    style = make_style(way, [] if lenient else readings.words(readings.stray))
    return Column(name, role, style, note, found.unit, lenient), readings.under(way)[readings.cells.codes]


def _with_particulars(
    column: Column, values: np.ndarray | None, array: Cells, readings: Readings | None
) -> tuple[Column, np.ndarray | None]:
    """Add what later rows need in order to be read alike if they come as another type."""
    if column.role == "text" and is_list(array):
        return replace(column, style="list"), values
    if column.role == "number" and (pa.types.is_duration(array.type) or _are_durations(readings)):
        column = replace(column, unit="s")
        return replace(column, typical_duration=typical_size(values := read_numbers(array, column))), values
    if column.role != "date":
        return column, values
    zone = getattr(plain(array[:1]).type, "tz", None) or ""
    if readings and any(holds(readings.cells.values, sign) for sign in ":mM"):
        zone = zone_of(readings.under(way_of(column.style)), written_offsets(readings.cells.values))
    column = replace(column, zone="" if zone in ("UTC", "Etc/UTC", "+00:00") else zone)
    values = read_dates(array, column) if column.zone or values is None else values
    if np.isnan(values).all() or (
        readings and matches(readings.cells.values, r"^-?[0-9.]{5,}$").mean() > 0.5
    ):
        return column, values
    return replace(column, span=(float(np.nanmin(values)), float(np.nanmax(values)))), values


def _are_durations(readings: Readings | None) -> bool:
    with_days = readings and any(holds(readings.cells.values, sign) for sign in ":P")
    cells = readings.words(readings.readable)[:20] if readings and with_days else []
    return bool(cells) and all(np.isfinite(parse_duration(cell)) for cell in cells)


def _strays(name: str, readings: Readings) -> Message:
    if not (rows := readings.cells.counts[readings.stray].sum()):
        return Message()
    return Message(
        readings.example(readings.stray),
        f" is not a {readings.notation.noun} and counts as missing"
        + f", like {rows - 1:,} more" * int(rows > 1),
        *("; to keep it, use ", role_setting(name, "category")),
    )


def _signs(readings: Readings) -> Message:
    """A note, if a column of numbers mixes currencies, or percentages with bare numbers."""
    if readings.notation.noun != "number":
        return Message()
    signed = readings.words(matches(readings.cells.values, "[^0-9.,-]"))
    cells = "\n".join(cell for cell in signed if len(cell) < 60)
    signs = set(re.findall(rf"(?:{CURRENCY}|%)(?![^\W\d])", cells))
    if "%" in signs and cells.count("%") < np.count_nonzero(readings.under("")[readings.readable]):
        return Message(
            "only some cells have '%', and 5% is read as 5; if others hold 0.05 for that, convert them"
        )
    if len(kinds := sorted({_SIGNS.get(sign, sign) for sign in signs})) < 2:
        return Message()
    return Message(
        f"its signs {listed(kinds)} are dropped and nothing is converted; convert such cells to one"
    )


def shown_decimal(table: pa.Table, columns: Sequence[Column]) -> str:
    """The decimal mark that a table's number columns show, or "auto": a hint for reading its target."""
    styles = {column.name: way_of(column.style) for column in columns if column.role == "number"}
    pairs = zip(table.columns, table.column_names, strict=True)
    written = [(cells, styles[name]) for cells, name in pairs if name in styles]
    # A column that shows a mark has that style, so one example of each style is enough.
    shown = [
        way
        for way in NUMBERS.ways
        if any(style == way and _shows(plain(cells), way) for cells, style in written)
    ]
    return shown[0] if len(shown) == 1 else "auto"


def _shows(cells: pa.Array, way: str) -> bool:
    marked = is_string(cells) and any(holds(cells, mark) for mark in ".,")
    return marked and way in Readings(distinct(cells), NUMBERS).shown
