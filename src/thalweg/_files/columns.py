"""A source's columns by the user's names for them, and columns that must hold a number in every row."""

import difflib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import ColumnName, Either, Message, Parameter, Row
from thalweg._reading import Source
from thalweg._schema.cells import as_strings
from thalweg._schema.column import Column
from thalweg._schema.dates import read_dates
from thalweg._schema.frames import as_column
from thalweg._schema.matching import find_column
from thalweg._schema.numbers import read_numbers
from thalweg._schema.roles import find_roles
from thalweg._wording import listed, quoted


def column_named(source: Source, name: str, setting: str) -> str:
    """The source's spelling of a column that the user gave to `setting`."""
    place = find_column(source.columns, name)
    if place is not None:
        return source.columns[place]
    close = difflib.get_close_matches(name, source.columns, n=1, cutoff=0.7)
    guess = f"Did you mean {quoted(close[0])}? " if close and not name.isdigit() else ""
    cause = f"{source.name} has no column {quoted(name)} for "
    raise InputError(cause, Parameter(setting), f". {guess}", describe_columns(source))


def columns_named(source: Source, entries: Sequence[str] | None, setting: str) -> list[str]:
    """Columns from a list of names, each of which may be several joined by commas."""
    names = [
        name
        for entry in entries or ()
        for name in ([entry] if find_column(source.columns, entry) is not None else entry.split(","))
    ]
    return list(dict.fromkeys(column_named(source, name, setting) for name in names if name.strip()))


def names_of(table: Any) -> list[Any]:
    return list(table.column_names if isinstance(table, pa.Table) else getattr(table, "columns", ()))


def column_of(table: Any, name: Any, setting: str) -> tuple[Any, Any]:
    """X's spelling of the name that `setting` has, and that column. X is from `read_input`, or Dask's."""
    names = names_of(table)
    if (place := find_column(list(map(str, names)), str(name))) is None:
        cure = f"Its columns are {listed(names, 40)}." if names else "Give a value for each row instead."
        raise InputError(f"X has no column {quoted(name)} for ", Parameter(setting), f". {cure}")
    return names[place], table[names[place]]


def describe_columns(source: Source) -> Message:
    text = Message(f"Its columns are {listed(source.columns, 40)}.")
    if len(source.columns) == 1:
        text = Message(
            text, " If there should be more, name their separator with ", Parameter("delimiter"), "."
        )
    if source.columns[0] != "1" or source.spare:
        cure = Either("header=False", "--no-header")
        text = Message(
            text, " If the file has no header, add ", cure, ": its columns are then named 1, 2, ..."
        )
    return text


def raw_matrix(arrays: Sequence[pa.Array], columns: Sequence[Column]) -> np.ndarray:
    """The cells as a matrix of numbers, for a network that takes its input as it is."""
    matrix = np.column_stack(list(map(read_numbers, arrays, columns)))
    for row, place in np.argwhere(np.isnan(matrix))[:1]:
        raise InputError(
            *("Column ", ColumnName(columns[place].name), " has no number in ", Row(int(row) + 1)),
            *(
                ", and raw input cannot have gaps. Fill it in, or train without ",
                Parameter("roles", "raw"),
                ".",
            ),
        )
    return matrix


def read_times(cells: Any, decimal: str = "auto", date_order: str = "auto") -> np.ndarray:
    if not hasattr(cells, "__len__"):
        raise InputError("time needs a date or a number for each row, or the name of a column of X.")
    return read_measures(pa.table({"time": as_column(cells)}), "time", "time", decimal, date_order)


def read_measures(
    table: pa.Table, name: str, setting: str, decimal: str = "auto", date_order: str = "auto"
) -> np.ndarray:
    """The column that `setting` names, which is "weight" or "time". Every row must have a value."""
    cells, is_time = table.select([name]), setting == "time"
    (found,) = find_roles(cells, None, decimal, date_order)
    for role in ["date"] if is_time and found.role == "date" else ["number", "date"][: 1 + is_time]:
        with suppress(InputError):
            (column,) = find_roles(cells, {name: role}, decimal, date_order)
            break
    else:
        cause = f" needs {'dates or ' * is_time}numbers, and column {quoted(name)} has others."
        raise InputError(Parameter(setting), cause)
    # Rows are ordered by their instants, whatever the clocks showed.
    values = (read_dates if role == "date" else read_numbers)(cells[name], replace(column, zone=""))
    for row in np.flatnonzero(np.isnan(values) if is_time else ~(values >= 0))[:1].tolist():
        cell = as_strings(cells[name])[row].as_py() or ""
        raise InputError(
            *("Column ", ColumnName(name), f" has {quoted(cell)} in ", Row(row + 1), ", which "),
            *(Parameter(setting), " cannot use. Correct that cell, or remove the row."),
        )
    return values
