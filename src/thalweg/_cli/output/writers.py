"""Tables written batch by batch as CSV, JSON Lines or Parquet, to a file or to standard output."""

import csv
import gzip
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from math import isfinite
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa

from thalweg._atomic import replacing
from thalweg._cli.output.paths import check_output
from thalweg._errors import InputError
from thalweg._reading.durations import durations_written
from thalweg._schema.cells import as_strings, few_cells, is_list
from thalweg._schema.lazy import pc

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet")

_SUFFIXES = {".ndjson": "jsonl", ".pq": "parquet"} | {f".{name}": name for name in FORMATS}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]", re.ASCII)
_HARMLESS = re.compile(r" *+[+\-] *+(?:[0-9.,]++(?:[eE][+\-]?[0-9]++)? *+%?)?")


def plan_table(output: str | None, inputs: list[str], asked: str | None = None) -> tuple[Path | None, str]:
    """Where a table will go, with None for standard output, and in which format."""
    path = None if output in (None, "-") else check_output(str(output), inputs, streams=True)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix if path else ""
    if asked is None and suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f"Thalweg does not write {suffix} files. Write .csv, which spreadsheets open.")
    name = (asked or _SUFFIXES.get(suffix, "csv")).lower()
    if name not in FORMATS:
        raise InputError(f"--output-format {asked} is unknown. Choose from {', '.join(FORMATS)}.")
    if name == "parquet" and path is None and sys.stdout.isatty():
        raise InputError("Parquet cannot be shown in a terminal. Name a file with -o.")
    return path, name


def write_tables(tables: Iterable[pa.Table], path: Path | None, name: str, separator: str = "|") -> int:
    """Write at least one table, all of one schema, and count their rows. In CSV, `separator` joins a list."""
    rest, lengths = iter(tables), []
    first = next(rest)

    def counting() -> Iterator[pa.Table]:
        for table in chain([first], rest):
            lengths.append(len(table))
            yield table

    with _opened(path) as stream:
        if name == "parquet":
            import pyarrow.parquet as pq

            with pq.ParquetWriter(stream, first.schema) as writer:
                for table in counting():
                    writer.write_table(table)
            return sum(lengths)
        on_screen, pieces = stream.isatty(), _as_json(counting(), name, stream.isatty())
        if name in ("csv", "tsv"):
            header = pa.table([few_cells([title]) for title in first.column_names], names=first.column_names)
            delimiter = "," if name == "csv" else "\t"
            pieces = (
                _as_csv(table, delimiter, separator, on_screen) for table in chain([header], counting())
            )
        for piece in pieces:
            stream.write(piece.encode())
            if not isinstance(stream, gzip.GzipFile):
                stream.flush()  # whoever feeds a pipe may wait for this answer before sending more
    return sum(lengths)


@contextmanager
def _opened(path: Path | None) -> Iterator[IO[bytes]]:
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with ExitStack() as stack:
        scratch = path if path.exists() and not path.is_file() else stack.enter_context(replacing(path))
        stream: IO[bytes] = stack.enter_context(scratch.open("wb"))
        if path.suffix.lower() == ".gz":
            stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0)))
        yield stream


def _as_csv(table: pa.Table, delimiter: str, separator: str, on_screen: bool) -> str:
    columns = [_cells(column, separator, on_screen) for column in table.columns]
    text = io.StringIO()
    # Before Python 3.13, the csv module leaves a carriage return bare unless lines end in one.
    returns = any("\r" in "".join(filter(None, column)) for column in columns)
    quoting: Any = csv.QUOTE_ALL if returns else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=quoting).writerows(
        zip(*columns, strict=True)
    )
    return text.getvalue()


def _cells(column: pa.ChunkedArray, separator: str, on_screen: bool) -> list[str | None]:
    if is_list(column) and not pa.types.is_nested(column.type.value_type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), separator)
    if column.type in (pa.float32(), pa.float64()):
        return [None if cell == "nan" else cell for cell in column.cast(pa.string()).to_pylist()]
    cells = as_strings(durations_written(column)).to_pylist()
    if formulas := {
        cell for cell in set(cells) if cell and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell)
    }:
        cells = [f"'{cell}" if cell in formulas else cell for cell in cells]
    if not on_screen:
        return cells
    from thalweg._cli.output.terminal import escaped

    return [cell and escaped(cell) for cell in cells]


def _as_json(tables: Iterable[pa.Table], name: str, on_screen: bool) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=on_screen, default=str).encode
    lines = ([encode(_finite(row)) for row in _without_nanoseconds(table).to_pylist()] for table in tables)
    if name == "jsonl":
        yield from ("".join(line + "\n" for line in batch) for batch in lines)
        return
    yield "["
    for index, batch in enumerate(filter(None, lines)):
        yield (",\n" if index else "\n") + ",\n".join(batch)
    yield "\n]\n"


def _without_nanoseconds(table: pa.Table) -> pa.Table:
    """Python's times end at microseconds, so a column with finer ones becomes text."""
    for place, field in enumerate(table.schema):
        if getattr(field.type, "unit", None) == "ns":
            counts = table.column(place).cast(pa.int64()).drop_null().to_numpy()
            if (counts % 1000).any():
                table = table.set_column(
                    place, field.name, as_strings(durations_written(table.column(place)))
                )
    return table


def _finite(row: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN or infinity."""
    return {
        key: None if isinstance(cell, float) and not isfinite(cell) else cell for key, cell in row.items()
    }
