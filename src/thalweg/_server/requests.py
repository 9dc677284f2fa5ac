"""A request's JSON as options, and as rows of the model's columns."""

import json
import re
from collections import Counter
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import msgspec
import pyarrow as pa

from thalweg._answers.options import AnswerOptions
from thalweg._errors import InputError
from thalweg._features.encoder import numbered_columns
from thalweg._messages import ColumnName, Row
from thalweg._model.info import input_columns
from thalweg._model.model import Model
from thalweg._schema.column import Column
from thalweg._schema.frames import as_column
from thalweg._schema.matching import find_column
from thalweg._wording import listed

MOST_ROWS = 10_000

_OPTIONS = [field.name for field in fields(AnswerOptions)]
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_ITEM = re.compile(r"(.+)\[([0-9]+)\]")
_ABSENT: Any = object()


class Malformed(InputError):
    """The body is not JSON at all."""


class TooLarge(InputError):
    """The request is past a limit."""


def read_body(body: bytes | bytearray, defaults: AnswerOptions) -> tuple[list[Any], AnswerOptions]:
    try:
        document = msgspec.json.decode(body)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise Malformed(f"The body cannot be read as JSON in UTF-8 ({error}).") from None
    if type(document) is not dict or type(rows := document.pop("rows", None)) is not list:
        raise InputError('The body needs a list of rows, as in {"rows": [{"column": "value"}]}.')
    if len(rows) > MOST_ROWS:
        raise TooLarge(f"There are {len(rows):,} rows, and the limit is {MOST_ROWS:,}. Send them in parts.")
    if not document:
        return rows, defaults
    if unknown := [key for key in document if key not in _OPTIONS]:
        raise InputError(f"The body cannot have {listed(unknown)}. Beside rows, it takes {listed(_OPTIONS)}.")
    if type(document.get("label")) in (int, float, bool):
        document["label"] = json.dumps(document["label"])
    try:
        given = msgspec.convert({key: own for key, own in document.items() if own is not None}, AnswerOptions)
    except msgspec.ValidationError as error:
        raise InputError(f"An option is of the wrong type: {error}.") from None
    # With the reasons turned off, so is the server's choice among them.
    names = [*document, *["supporting"] * ("reasons" in document and not given.reasons)]
    return rows, replace(defaults, **{name: getattr(given, name) for name in names})


@dataclass(frozen=True)
class RowReader:
    """`columns` are all that training had, in order. `used` are those that a row must have."""

    columns: list[Column]
    used: list[Column]

    @classmethod
    def of(cls, model: Model) -> "RowReader":
        columns = input_columns(model) or numbered_columns(model.encoder.n_inputs)
        return cls(columns, [column for column in columns if column.role != "ignore"])

    @property
    def one_text(self) -> bool:
        return len(self.used) == 1 and self.used[0].role == "text"

    @cached_property
    def _list_lengths(self) -> Counter[str]:
        return Counter(item[1] for own in self.columns if own.inside and (item := _ITEM.fullmatch(own.name)))

    def records(self, rows: list[Any]) -> list[dict[str, Any]]:
        """Each row as an object, whether it came as one, as a list of cells or as a bare text."""
        return [row if type(row) is dict else self._record(row, n) for n, row in enumerate(rows, 1)]

    def _record(self, row: Any, number: int) -> dict[str, Any]:
        if type(row) is str and self.one_text:
            return {self.used[0].name: row}
        for columns in (self.columns, self.used):
            if type(row) is list and len(row) == len(columns):
                return {column.name: cell for column, cell in zip(columns, row, strict=True)}
        names = listed([column.name for column in self.used], 40)
        raise InputError("Cannot read ", Row(number), f". Send an object with {names}.")

    def cells(self, records: list[dict[str, Any]]) -> list[list[Any]]:
        """A list for each used column."""
        for name, length in self._list_lengths.items():
            for number, row in enumerate(records, 1):
                if type(items := look_up(row, name)) is list and len(items) not in (0, length):
                    cause = f" needs a list of {length:,} numbers in "
                    raise InputError(
                        "Column ", ColumnName(name), cause, Row(number), ". Send as many as in training."
                    )
        return [[_cell(row, column, n) for n, row in enumerate(records, 1)] for column in self.used]

    def are_unambiguous(self, cells: list[list[Any]]) -> bool:
        """Whether rows can join those of other requests: "1,5" or "31/1/24" changes how a column is read."""
        return not any(
            (type(cell) is str or column.typical_duration)
            and not (column.role == "date" and _ISO_DATE.match(cell))
            for column, own in zip(self.used, cells, strict=True)
            if column.role in ("number", "date")
            for cell in own
        )

    def table(self, cells: list[list[Any]]) -> pa.Table:
        return pa.Table.from_arrays(list(map(as_column, cells)), [column.name for column in self.used])


def look_up(record: dict[str, Any], name: str, default: Any = None) -> Any:
    """As in a file, case does not matter, and `user.city` may be inside `user`, and `loc[0]` in `loc`."""
    if name in record:
        return record[name]
    keys = list(record)
    if (place := find_column(keys, name)) is not None:
        return record[keys[place]]
    if (item := _ITEM.fullmatch(name)) and (cells := look_up(record, item[1], default)) is not default:
        return cells[int(item[2])] if type(cells) is list and int(item[2]) < len(cells) else cells or None
    outer, dot, inner = name.partition(".")
    nested = look_up(record, outer, default) if dot else default
    return look_up(nested, inner, default) if type(nested) is dict else None if nested is None else default


def _cell(record: dict[str, Any], column: Column, number: int) -> str | float | None:
    cell = look_up(record, column.name, _ABSENT)
    if cell is None or type(cell) is str:
        return cell
    if cell is _ABSENT:
        cure = "Send it, as null if it has no value."
        raise InputError("Column ", ColumnName(column.name), " is missing from ", Row(number), f". {cure}")
    items = cell if type(cell) is list and column.role in ("text", "category") else [cell]
    if any(type(item) in (dict, list) for item in items):
        cause = " holds a nested value in "
        raise InputError("Column ", ColumnName(column.name), cause, Row(number), f". Send a {column.role}.")
    if column.role == "number" and abs(cell) < 1e308:
        return float(cell)
    return ", ".join(item if type(item) is str else json.dumps(item) for item in items if item is not None)
