"""JSON: a record a line, an array of records, or one object that holds a table.

Python's decoder parses each record. Arrow's reader is no substitute: it reads no array of records, refuses
a key whose type varies, rounds long identifiers, and turns labels that look like dates into times.
"""

import json
import re
from collections.abc import Iterator
from itertools import chain, starmap
from typing import Any

import pyarrow as pa

from thalweg._errors import InputError
from thalweg._reading import limits
from thalweg._reading.files import File, Reader, excerpt

Record = dict[str, Any]

_BETWEEN_VALUES = re.compile(r"(?>(?:[\s,\ufeff]++|//[^\n]*+\n|```[a-z]*+)*)")
_RECORD_LINE = re.compile(rb'\s*+[{"].*[}"][ \t]*\n')
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECODER = json.JSONDecoder(strict=False)


class JsonReader(Reader):
    """Reads the file once to learn its keys and their types, since any record may bring a new one.

    Lines that are still arriving have the keys of those that came first, and a later batch may widen a type.
    """

    def __init__(self, file: File) -> None:
        super().__init__(file.name)
        self.file = file
        self.kinds: dict[str, set[type]] = {}
        if file.arriving and not _RECORD_LINE.match(next(file.pieces(limits.BATCH_BYTES), (0, b""))[1]):
            file.wait_for_end()
        rows = values = 0
        for records in self._records(wait=False):
            self._learn(records)
            rows, values = rows + len(records), values + sum(map(len, records))
        if not self.kinds:
            raise InputError(f"{file.name} has no rows with any keys. Check that it was saved completely.")
        if rows * len(self.kinds) > max(100 * values, limits.MAX_JSON_GAPS):
            raise InputError(
                f"{file.name} has {len(self.kinds):,} different keys in {rows:,} records, which fill "
                f"under 1% of the cells. The limit for such a table is {limits.MAX_JSON_GAPS:,} cells. "
                "Give the records the same keys, or save them in the svmlight format."
            )
        # A null where other records have an object is no column of its own.
        objects = {key.rsplit(".", depth)[0] for key in self.kinds for depth in range(1, key.count(".") + 1)}
        self.keys = [key for key, kinds in self.kinds.items() if key not in objects or kinds != {type(None)}]
        self.schema = self._schema()

    def batches(self) -> Iterator[pa.Table]:
        step, unseen = max(limits.BATCH_CELLS // len(self.keys), 1), self.file.arriving
        for records in self._records(wait=True):
            if unseen:
                self._learn(records)
                self.schema = self._schema()
            for start in range(0, len(records), step):
                yield self._table(records[start : start + step])

    def _learn(self, records: list[Record]) -> None:
        for record in records:
            for key, value in record.items():
                huge = type(value) is int and abs(value) >= 2**63
                self.kinds.setdefault(key, set()).add(str if huge else type(value))
        limits.check_columns(len(self.kinds), self.name)

    def _schema(self) -> pa.Schema:
        return pa.schema((self._whole(key), _arrow_type(self.kinds[key])) for key in self.keys)

    def _table(self, records: list[Record]) -> pa.Table:
        columns = []
        for key, kind in zip(self.keys, self.schema.types, strict=True):
            cells = [record.get(key) for record in records]
            if kind == pa.float64():
                cells = [cell if cell is None else float(cell) for cell in cells]
            elif kind == pa.string():
                cells = [self._text(_unambiguous(cell)) for cell in cells]
            elif pa.types.is_list(kind):
                lists = (cell if cell is None or type(cell) is list else [cell] for cell in cells)
                cells = [items and [self._text(item) for item in items] for items in lists]
            columns.append(pa.array(cells, kind))
        return pa.table(columns, schema=self.schema)

    def _text(self, value: Any) -> str | None:
        if value is None:
            return None
        return self._whole(value if type(value) is str else json.dumps(value, ensure_ascii=False))

    def _whole(self, text: str) -> str:
        """JSON can spell half of a character, as in a message that was cut in the middle of an emoji."""
        if text.isascii() or not _SURROGATE.search(text):
            return text
        self.note(f"{self.name} has incomplete \\u escapes, which are read as the replacement character.")
        return _SURROGATE.sub("\ufffd", text)

    def _records(self, wait: bool) -> Iterator[list[Record]]:
        """The records in each piece of the text, flattened."""
        for values in _values(self.file, wait):
            yield [self._record(value, line) for value, line in values]

    def _record(self, value: Any, line: int) -> Record:
        if type(value) is str:
            value = {self.file.options.text_column or "text": value}
        elif type(value) is list:
            value = {str(position): cell for position, cell in enumerate(value, 1)}
        elif type(value) is not dict and value is not None:
            raise InputError(f'{self.file.place(line)} is no record. Write each as {{"column": value}}.')
        return _flatten(value or {}, "", {}, 1, self.file.place(line))


def _values(file: File, wait: bool) -> Iterator[list[tuple[Any, int]]]:
    """The top-level values, or the items of a top-level array, each with its line, some at a time."""
    text, line, in_array = "", file.options.skip + 1, False
    values: list[tuple[Any, int]] = []
    alone = not file.arriving  # whether the file may yet turn out to be one object
    for piece in chain(starmap(file.decode, file.pieces(limits.BATCH_BYTES // 4, wait)), [""]):
        text, counted, end = text + (piece or "\n"), 0, 0
        while (start := _BETWEEN_VALUES.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            line, counted, end = line + text.count("\n", counted, start), start, start
            if text[start] == ("]" if in_array else "["):
                in_array, alone, end = not in_array, False, start + 1
            elif decoded := _decode(text, start, file, line, more=bool(piece) or file.arriving):
                alone, end = alone and not values, decoded[1]
                values.append((decoded[0], line))
            else:
                break
        text, line = text[end:], line + text.count("\n", counted, end)
        if len(text) > limits.MAX_JSON_BYTES:
            raise InputError(
                f"{file.place(line)} starts a JSON value of more than {limits.MAX_JSON_BYTES >> 20} MB, "
                "which is the limit. Save a large table as JSON Lines."
            )
        if not alone:
            yield values
            values = []
    if in_array:
        raise InputError(f"{file.name} ends before its array does. Check that it was saved completely.")
    yield [(row, line) for value, line in values for row in _table_inside(value)]


def _decode(text: str, start: int, file: File, line: int, more: bool) -> tuple[Any, int] | None:
    """The value at `start` and its end, or None if it may go on in `more` text."""
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        near_end = error.pos + 16 > len(text) or text.startswith("//", start)
        if more and (near_end or error.msg.startswith("Unterminated")):
            return None
        raise InputError(
            f"{file.place(line)} starts a record that is not valid JSON: "
            f"{error.msg.lower().removesuffix(' at')} at {excerpt(text[error.pos : error.pos + 40], 30)}. "
            "Mend or remove it, or name the file's format with --format."
        ) from None
    except RecursionError:
        raise _too_deep(file.place(line)) from None
    except ValueError:
        raise InputError(
            f"{file.place(line)} has a number of thousands of digits. Put it in quotes."
        ) from None


def _unambiguous(cell: Any) -> Any:
    """A number that stands among strings gets a spelling that cannot be taken for thousands."""
    doubtful = type(cell) is float and re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", str(cell))
    return f"{cell}0" if doubtful else cell


def _too_deep(place: str) -> InputError:
    return InputError(
        f"{place} is nested more than {limits.MAX_JSON_DEPTH} levels deep, which is the limit. "
        "Flatten the records."
    )


def _flatten(value: Record, prefix: str, record: Record, depth: int, place: str) -> Record:
    """Put the leaves of `value` in `record`, under keys such as `user.city`."""
    if depth > limits.MAX_JSON_DEPTH:
        raise _too_deep(place)
    for key, cell in value.items():
        name = prefix + key.strip()
        if type(cell) is dict:
            _flatten(cell, f"{name}.", record, depth + 1, place)
        elif type(cell) is str and len(cell) > limits.MAX_CELL_BYTES:
            raise limits.too_long(f"{place} has a text that")
        elif type(cell) is list and depth + _depth(cell) > limits.MAX_JSON_DEPTH:
            raise _too_deep(place)
        elif name in record:
            raise InputError(f"{place} has two keys that both read {name!r}. Rename one.")
        else:
            record[name] = cell
    return record


def _depth(value: list[Any]) -> int:
    level, depth = [value], 0
    while level:
        items = (item for nest in level for item in (nest.values() if isinstance(nest, dict) else nest))
        level, depth = [item for item in items if isinstance(item, list | dict)], depth + 1  # type: ignore[misc]
    return depth


def _table_inside(value: Any) -> list[Any]:
    """The rows of a file that is one object: a wrapped array, one of pandas' layouts, or else one record."""
    if type(value) is not dict or not value:
        return [value]
    cells = list(value.values())
    if type(value.get("columns")) is list and type(value.get("data")) is list:
        names = [str(name) for name in value["columns"]]
        if all(type(row) is list and len(row) == len(names) for row in value["data"]):
            return [dict(zip(names, row, strict=True)) for row in value["data"]]
    arrays = [
        cell for cell in cells if type(cell) is list and cell and all(type(row) is dict for row in cell)
    ]
    if len(arrays) == 1:
        return arrays[0]
    if all(type(cell) is list and len(cell) == len(cells[0]) for cell in cells):
        return [dict(zip(value, row, strict=True)) for row in zip(*cells, strict=True)]
    if all(type(cell) is dict for cell in cells):
        if all(key.isdigit() for key in value):
            return cells
        if all(cell.keys() == cells[0].keys() for cell in cells):
            return [{name: column[row] for name, column in value.items()} for row in cells[0]]
    return [value]


def _arrow_type(kinds: set[type]) -> pa.DataType:
    kinds = kinds - {type(None)}
    if list in kinds:
        return pa.list_(pa.string())
    if kinds == {bool}:
        return pa.bool_()
    if kinds == {int}:
        return pa.int64()
    return pa.float64() if kinds and kinds <= {int, float} else pa.string()
