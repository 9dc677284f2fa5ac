"""Excel workbooks, through fastexcel. A sheet is read whole."""

import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from thalweg._errors import InputError
from thalweg._reading import limits
from thalweg._reading.files import File, Reader
from thalweg._reading.header import find_header, header_depth, name_key, read_header, row_with_names

_SAMPLE_ROWS = 200
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,7})(\d{1,10})"[^>]*+(?<!/)>')

# fastexcel logs a warning for every empty column, and without a handler Python prints it.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class WorkbookReader(Reader):
    def __init__(self, file: File) -> None:
        super().__init__(file.name)
        self.options = file.options
        try:
            with file.binary() as stream:
                self._check_size(stream)
                stream.seek(0)
                self.table = self._read(fastexcel.read_excel(stream.read()))
        except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(
                f"{file.name} is a damaged or incomplete workbook ({reason}). Save it again."
            ) from None
        self.schema = self.table.schema

    def batches(self) -> Iterator[pa.Table]:
        rows = max(self.table.num_rows * limits.BATCH_BYTES // max(self.table.nbytes, 1), 1)
        for start in range(0, self.table.num_rows, rows):
            yield self.table.slice(start, rows)

    def _check_size(self, stream: IO[bytes]) -> None:
        """The parser sets memory aside for the whole rectangle that a sheet's cells span."""
        with zipfile.ZipFile(stream) as archive:
            if not any(name.startswith("xl/") for name in archive.namelist()):
                raise InputError(
                    f"{self.name} is a zip archive and no xlsx workbook. Unpack it, or save as xlsx."
                )
            if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
                raise InputError(
                    f"{self.name} unpacks to more than 1 GB, which is the limit. Save it as CSV."
                )
            for name in archive.namelist():
                if "worksheets/" not in name:
                    continue
                width = length = 0
                with archive.open(name) as sheet:
                    tail = b""
                    while piece := sheet.read(limits.MEGABYTE):
                        if cells := _FILLED_CELL.findall(tail + piece):
                            letters, rows = map(set, zip(*cells, strict=True))
                            width = max(width, *map(_column_number, letters))
                            length = max(length, *map(int, rows))
                        tail = piece[-200:]
                if width * length > limits.MAX_WORKBOOK_CELLS:
                    raise InputError(
                        f"A sheet of {self.name} spans {length:,} rows and {width:,} columns, and the "
                        f"limit is {limits.MAX_WORKBOOK_CELLS:,} cells. Delete any stray cells far from "
                        "the table, or save it as CSV."
                    )

    def _read(self, book: fastexcel.ExcelReader) -> pa.Table:
        sheet, written = self._choose_sheet(book)
        rows = _first_rows(written)
        if not any(cell.strip() for row in rows for cell in row):
            raise InputError(f"Sheet {sheet!r} of {self.name} has no rows. Name another with --sheet.")
        if self.options.header:
            index = find_header(rows, self.options.expected)
            names, start = read_header(rows, index, self), index + header_depth(rows, index, self)
        else:
            start = next(index for index, row in enumerate(rows) if any(row))
            names = [str(position + 1) for position in range(written.num_columns)]
        columns = written.slice(start).columns
        if start < written.num_rows:
            load = partial(book.load_sheet, sheet, header_row=None, skip_rows=self.options.skip + start)
            numbers = load(dtypes="float").to_arrow().columns
            try:
                typed = load(schema_sample_rows=None).to_arrow().columns
            except fastexcel.UnsupportedColumnTypeCombinationError:
                typed = columns
            columns = list(map(_best_form, columns, typed, numbers))
        return pa.table(columns, names=names)

    def _choose_sheet(self, book: fastexcel.ExcelReader) -> tuple[str, pa.RecordBatch]:
        """The sheet that was asked for, else the first with the expected columns, else the largest."""
        names, asked = book.sheet_names, self.options.sheet
        listed = ", ".join(map(repr, names))
        if asked is not None:
            names = [name for name in names if name_key(name) == name_key(asked)]
            if not names:
                raise InputError(f"{self.name} has no sheet {asked!r}. Give --sheet one of {listed}.")
        best: tuple[tuple[bool, bool, int], str, pa.RecordBatch] | None = None
        for name in names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            written = sheet.to_arrow().slice(self.options.skip)
            rows = _first_rows(written)
            index = row_with_names(rows, self.options.expected)
            # A sheet of notes lists the columns' names downwards, and the table has them across.
            named = index is not None and index == find_header(rows, ())
            merit = (
                sheet.visible == "visible",
                named,
                0 if named else written.num_rows * written.num_columns,
            )
            if best is None or merit > best[0]:
                best = merit, name, written
        if best is None:
            raise InputError(f"{self.name} has no sheets. Check that it was saved completely.")
        if len(names) > 1:
            self.note(f"Read sheet {best[1]!r} of {self.name}, which has {listed}. --sheet chooses another.")
        return best[1:]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _first_rows(written: pa.RecordBatch) -> list[list[str]]:
    columns = (column.fill_null("").to_pylist() for column in written.slice(0, _SAMPLE_ROWS).columns)
    return [list(row) for row in zip(*columns, strict=True)]


def _best_form(written: pa.Array, typed: pa.Array, numbers: pa.Array) -> pa.Array:
    """The column with its type, unless that would lose a cell such as the label None."""
    if typed.type == pa.float64() and typed.null_count == written.null_count < len(written):
        whole = pc.and_(pc.equal(pc.floor(typed), typed), pc.less(pc.abs(typed), 2.0**53))
        return typed.cast(pa.int64()) if pc.all(whole).as_py() else typed
    if typed.type not in (pa.string(), pa.null()) and typed.null_count == written.null_count < len(written):
        return typed
    # Among text, fastexcel writes a number with nine decimals at most.
    decimals = pc.if_else(pc.match_substring_regex(written, r"^-?[0-9]+(\.[0-9]+)?$"), written, None)
    rounded = pc.not_equal(decimals.cast(pa.float64()), numbers).fill_null(False)
    return pc.if_else(rounded, numbers.cast(pa.string()), written)
