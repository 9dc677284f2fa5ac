"""JSON: a record a line, an array of records, or one object that holds a table."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa

from thalweg._errors import InputError
from thalweg._reading import limits
from thalweg._reading.files import File, Reader, excerpt

Record = dict[str, Any]

_BETWEEN_VALUES = re.compile(r"(?>(?:[\s,\ufeff]++|//[^\n]*+|```[a-z]*+)*)")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECODER = json.JSONDecoder(strict=False)


class JsonReader(Reader):
    """Reads the file once to learn its keys and their types, since any record may bring a new one."""

    def __init__(self, file: File) -> None:
        super().__init__(file.name)
        self.file = file
        kinds: dict[str, set[type]] = {}
        for record, _ in self._records():
            for key, value in record.items():
                huge = type(value) is int and abs(value) >= 2**63
                kinds.setdefault(key, set()).add(str if huge else type(value))
            limits.check_columns(len(kinds), file.name)
        if not kinds:
            raise InputError(f"{file.name} has no rows with any keys. Check that it was saved completely.")
        self.keys = list(kinds)
        self.schema = pa.schema((self._whole(key), _arrow_type(found)) for key, found in kinds.items())

    def batches(self) -> Iterator[pa.Table]:
        records: list[Record] = []
        size = 0
        for record, length in self._records():
            records.append(record)
            size += length
            if size >= limits.BATCH_BYTES or len(records) * len(self.keys) >= limits.BATCH_CELLS:
                yield self._table(records)
                records, size = [], 0
        if records:
            yield self._table(records)

    def _table(self, records: list[Record]) -> pa.Table:
        columns = []
        for key, kind in zip(self.keys, self.schema.types, strict=True):
            cells = [record.get(key) for record in records]
            if kind == pa.float64():
                cells = [cell if cell is None else float(cell) for cell in cells]
            elif kind == pa.string():
                cells = [self._text(cell) for cell in cells]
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

    def _records(self) -> Iterator[tuple[Record, int]]:
        """Each record, flattened, and about how many characters it took."""
        with self.file.text() as text:
            stream = _Stream(text, self.file)
            for value, length, alone in stream.values():
                rows = _table_inside(value) if alone else [value]
                for row in rows:
                    if type(row) is str:
                        row = {self.file.options.text_column or "text": row}
                    elif type(row) is list:
                        row = {str(position): cell for position, cell in enumerate(row, 1)}
                    elif type(row) is not dict and row is not None:
                        raise InputError(f'{stream.place()} is no record. Write each as {{"column": value}}.')
                    record: Record = {}
                    _flatten(row or {}, "", record, 1, stream)
                    yield record, length // len(rows)


class _Stream:
    """The top-level values of a JSON text, or the items of its top-level array, without holding it all."""

    def __init__(self, text: IO[str], file: File) -> None:
        self.text, self.file = text, file
        self.buffer, self.start, self.end = "", 0, 0
        self.line = file.options.skip + 1

    def place(self, position: int | None = None) -> str:
        return self.file.place(self.line + self.buffer.count("\n", 0, position or self.start))

    def values(self) -> Iterator[tuple[Any, int, bool]]:
        """Each value, its length, and whether it is all that the file holds."""
        first, in_array = True, False
        while character := self._next_character():
            if character == ("]" if in_array else "["):
                in_array, first, self.end = not in_array, False, self.end + 1
                continue
            value = self._decode()
            yield value, self.end - self.start, first and not self._next_character()
            first = False
        if in_array:
            raise InputError(
                f"{self.file.name} ends before its array does. Check that it was saved completely."
            )

    def _next_character(self) -> str:
        while True:
            gap = _BETWEEN_VALUES.match(self.buffer, self.end)
            assert gap is not None
            if gap.end() + 16 < len(self.buffer) or not self._read_more():
                self.end = gap.end()
                return self.buffer[self.end : self.end + 1]

    def _read_more(self) -> bool:
        held = len(self.buffer) - self.end
        if held > limits.MAX_JSON_BYTES:
            raise InputError(
                f"{self.place(self.end)} starts a JSON value of more than "
                f"{limits.MAX_JSON_BYTES >> 20} MB, which is the limit. Save a large table as JSON Lines."
            )
        more = self.text.read(min(max(held, limits.BATCH_BYTES // 16), limits.MAX_JSON_BYTES + 1 - held))
        if more:
            self.line += self.buffer.count("\n", 0, self.end)
            self.buffer, self.start, self.end = self.buffer[self.end :] + more, 0, 0
        return bool(more)

    def _decode(self) -> Any:
        while True:
            self.start = self.end
            try:
                value, self.end = _DECODER.raw_decode(self.buffer, self.start)
                return value
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos + 16 > len(self.buffer)
                if not (cut_short and self._read_more()):
                    rest = self.buffer[error.pos : error.pos + 40]
                    raise InputError(
                        f"{self.place()} starts a record that is not valid JSON: "
                        f"{error.msg.lower().removesuffix(' at')} at {excerpt(rest, 30)}. "
                        "Mend or remove it, or name the file's format with --format."
                    ) from None
            except RecursionError:
                raise self.too_deep() from None
            except ValueError:
                raise InputError(
                    f"{self.place()} has a number of thousands of digits. Put it in quotes."
                ) from None

    def too_deep(self) -> InputError:
        return InputError(
            f"{self.place()} is nested more than {limits.MAX_JSON_DEPTH} levels deep, which is the limit. "
            "Flatten the records."
        )


def _flatten(value: Record, prefix: str, record: Record, depth: int, stream: _Stream) -> None:
    """Put the leaves of `value` in `record`, under keys such as `user.city`."""
    if depth > limits.MAX_JSON_DEPTH:
        raise stream.too_deep()
    for key, cell in value.items():
        if type(cell) is dict:
            _flatten(cell, f"{prefix}{key.strip()}.", record, depth + 1, stream)
            continue
        if type(cell) is str and len(cell) > limits.MAX_CELL_BYTES:
            raise limits.too_long(f"{stream.place()} has a text that")
        if type(cell) is list and depth + _depth(cell) > limits.MAX_JSON_DEPTH:
            raise stream.too_deep()
        name = prefix + key.strip()
        if name in record:
            raise InputError(f"{stream.place()} has two keys that both read {name!r}. Rename one.")
        record[name] = cell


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
