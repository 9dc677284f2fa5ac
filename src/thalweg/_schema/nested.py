"""Cells that hold several values. An object's fields are columns such as user.age, and a list's loc[0]."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import ColumnName, Row
from thalweg._schema.categories import folded
from thalweg._schema.cells import Cells, as_strings, is_list, is_string, plain
from thalweg._schema.frames import as_column, unique_names
from thalweg._schema.lazy import pc

_MOST_ITEMS = 20_000
_NUMBER = r"[-+]?[0-9.]++(?:[eE][-+]?[0-9]++)?"
_ITEM = re.compile(
    rf"""(?:np\.\w++\()?(?:'((?>(?:[^'\\]|\\.)*))'|"((?>(?:[^"\\]|\\.)*))"|({_NUMBER})|None|null|nan|NaN)\)?"""
)
_PRINTED_LIST = re.compile(rf"\[\s*+(?>(?:{_ITEM.pattern}[,\s]*+)*)\]")
_PLACE = re.compile(r"\[([0-9]+)\]")


def _items(cell: str) -> list[str | None] | None:
    """The items of a list as Python, NumPy or JSON prints it, or None if the cell is no such list."""
    if not _PRINTED_LIST.fullmatch(cell := cell.strip()):
        return None
    found = (item[item.lastindex] if item.lastindex else None for item in _ITEM.finditer(cell))
    return [item and re.sub(r"""\\(['"\\])""", r"\1", item) for item in found]


def _as_lists(array: Cells) -> Cells:
    """Printed lists, such as a CSV file holds, as lists. Any other column is returned as it is."""
    if not is_string(array):
        return array
    rows = []
    for cell in (scalar.as_py() for scalar in array):
        rows.append(_items(cell) if cell else None)
        if cell and rows[-1] is None:
            return array
    return pa.array(rows, pa.list_(pa.string())) if any(rows) else array


def joined_lists(strings: pa.Array) -> pa.Array:
    """Each printed list as the text that a real list gives. Other cells stay."""
    cells = [(cell, _items(cell) if cell else None) for cell in strings.to_pylist()]
    return as_column([cell if items is None else ", ".join(filter(None, items)) for cell, items in cells])


def _numbers_in(lists: pa.Array) -> pa.Array | None:
    """The lists' items end to end, if they are numbers. Those of a JSON file are strings that spell them."""
    items = plain(lists.flatten())
    if is_string(items):
        with suppress(pa.ArrowInvalid):
            return items.cast(pa.float64())
    numeric = pa.types.is_floating(items.type) or pa.types.is_integer(items.type)
    return items if numeric or pa.types.is_decimal(items.type) else None


def _lengths(lists: pa.Array) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _by_place(items: pa.Array, lengths: np.ndarray, width: int) -> list[pa.Array]:
    starts = np.cumsum(lengths) - lengths
    return [items.take(pa.array(starts + place, mask=lengths == 0)) for place in range(width)]


def _parts(name: str, array: Cells) -> Iterator[tuple[str, Cells]]:
    if pa.types.is_struct(array.type) and array.type.num_fields:
        for field, cells in zip(array.type, plain(array).flatten(), strict=True):
            yield from _parts(f"{name}.{field.name}", cells)
        return
    if is_list(array := _as_lists(array)) and (items := _numbers_in(plain(array))) is not None:
        lengths = _lengths(plain(array))
        width, numbers = int(lengths.max(initial=0)), items.cast(pa.float64(), safe=False)
        fractions = not pc.all(pc.equal(numbers, pc.floor(numbers)), min_count=0).as_py()
        # Whole numbers in lists of one, or of many lengths, are tags.
        if np.isin(lengths, (0, width)).all() and 1 - fractions < width <= _MOST_ITEMS:
            yield from ((f"{name}[{k}]", cells) for k, cells in enumerate(_by_place(items, lengths, width)))
            return
        if fractions:
            array = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), numbers)
    yield name, array


def unnested(table: pa.Table, roles: Mapping | None) -> tuple[pa.Table, Mapping | None, dict[str, str]]:
    """A training table with a column for each field of an object, and for each place in a list of numbers.

    A column stays whole if the user gave it a role other than "number". With the table come the roles that
    still apply, and for each new column the name of the one that it was inside.
    """
    whole = {folded(str(name)) for name, role in (roles or {}).items() if role != "number"}
    parts = [
        (inner, cells, name)
        for name, array in zip(table.column_names, table.columns, strict=True)
        for inner, cells in ([(name, array)] if folded(name) in whole else _parts(name, array))
    ]
    names = unique_names([inner for inner, _, _ in parts])
    inside = {name: outer for name, (inner, _, outer) in zip(names, parts, strict=True) if inner != outer}
    table = pa.Table.from_arrays([cells for _, cells, _ in parts], names, metadata=table.schema.metadata)
    return (
        table,
        roles and {name: role for name, role in roles.items() if name not in inside.values()},
        inside,
    )


def outer_names(name: str) -> list[str]:
    """The columns that this one could be inside, nearest first: a.b and a, for a.b[0]."""
    return [name[: mark.start()] for mark in re.finditer(r"(?<=.)(\.|\[[0-9]+\]$)", name)][::-1]


def _decoded(cell: Any) -> Any:
    """An object or a list from its printed form, and any other cell as it is."""
    if type(cell) is str and (items := _items(cell)) is not None:
        return items
    for decode in (json.loads, ast.literal_eval) if type(cell) is str and cell[:1] == "{" else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return decode(cell)
    return cell


def inner_cells(array: Cells, outer: str, names: list[str]) -> list[Cells]:
    """For a prediction, the columns of these `names` from inside the column `outer`."""
    paths, array = [name[len(outer) :] for name in names], plain(array)
    whole_list = is_list(array) and paths == [f"[{place}]" for place in range(len(paths))]
    if whole_list and np.isin(lengths := _lengths(array), (0, len(paths))).all():
        return _by_place(plain(array.flatten()), lengths, len(paths))
    cells = list(map(_decoded, (array if pa.types.is_nested(array.type) else as_strings(array)).to_pylist()))
    return [
        as_column([_inner_value(cell, path, paths, outer, row) for row, cell in enumerate(cells, 1)])
        for path in paths
    ]


def _inner_value(cell: Any, path: str, paths: list[str], outer: str, row: int) -> Any:
    """What stands in `cell` at a `path` such as .home[0]. The model's other `paths` give a list's length."""
    if not path or cell in (None, "", []):
        return None if path else cell
    if type(cell) is dict and path[0] == ".":
        for key in sorted(map(str, cell), key=len, reverse=True):
            if path[1:] == key or path[1:].startswith((f"{key}.", f"{key}[")):
                inner = [own[len(key) + 1 :] for own in paths if own.startswith(f".{key}")]
                return _inner_value(cell.get(key), path[len(key) + 1 :], inner, f"{outer}.{key}", row)
        return None
    place = _PLACE.fullmatch(path)
    if type(cell) is list and place and int(place[1]) < len(cell) and f"[{len(cell) - 1}]" == paths[-1]:
        return cell[int(place[1])]
    wanted = "an object" if path[0] == "." else "a list of the same length"
    raise InputError(
        *("Column ", ColumnName(outer), f" needs {wanted} in ", Row(row), ", as it had in training. "),
        "Correct that cell, or leave it empty.",
    )
