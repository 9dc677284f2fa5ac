"""CSV and its relatives, parsed by Arrow.

Arrow gets a block of lines at a time. That bounds memory whatever the rows' sizes, lets a pipe's rows
through as they arrive, and accounts for a block to its last line before any of its rows is handed on.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pyarrow import csv

from thalweg._errors import InputError
from thalweg._reading import limits
from thalweg._reading.dialect import NO_DELIMITER, Sample, take_sample
from thalweg._reading.files import File, Reader, count_lines, excerpt
from thalweg._reading.grammar import QUOTE_CURE, Grammar, quotes_are_plain
from thalweg._reading.header import filled, find_header, header_depth, is_number, read_header


class DelimitedReader(Reader):
    def __init__(self, file: File, head: str) -> None:
        super().__init__(file.name)
        self.file = file
        sample = take_sample(head, file.options)
        self.delimiter = sample.delimiter
        self.header: list[str] = []
        if not sample.widths:
            cure = "Lower --skip." if file.options.skip else "Check that it was saved completely."
            raise InputError(f"{file.name} has no rows and no header. {cure}")
        if file.options.header:
            index = find_header(sample.rows, file.options.expected)
            self._check_quotes(sample, index, head)
            self.header = sample.rows[index] = _fitted_header(sample, index)
            names = read_header(sample.rows, index, self)
            self.lines_above = sample.starts[index + header_depth(sample.rows, index, self)]
        else:
            width = sample.widths.most_common(1)[0][0]
            limits.check_columns(width, file.name)
            names = [str(position + 1) for position in range(width)]
            self.lines_above = sample.starts[0]
        self.schema = pa.schema((name, pa.string()) for name in names)
        self.grammar = Grammar(self.delimiter, file.options.quotes, len(names))
        self.blanks = b" \t\n".replace(self.delimiter.encode(), b"")

    def batches(self) -> Iterator[pa.Table]:
        line = first_line = self.file.options.skip + self.lines_above + 1
        # Each batch costs something for each column, so a wide table gets larger ones.
        size, carried = min(limits.BATCH_BYTES, max(2 * limits.BATCH_CELLS, 1000 * len(self.schema))), b""
        for start, block in self.file.blocks(size):
            line = max(start, first_line) - count_lines(carried)
            block = carried + block.split(b"\n", max(first_line - start, 0))[-1]
            # Blank lines wait for the next block: at the very end they are no rows, even of one column.
            body = len(block.rstrip(self.blanks))
            end = block.find(b"\n", body) + 1 if body else 0
            table, unfinished = self._read_block(block[:end], line)
            if carried := unfinished + block[end:]:
                line += count_lines(block) - count_lines(carried)
            if len(carried) > limits.MAX_CELL_BYTES:
                raise self._unfinished(
                    line, "starts a row that runs on past 16 MB, which is the limit", carried
                )
            if table.num_rows:
                yield table
        if carried.strip():
            raise self._unfinished(line, "opens a quote that is not closed", carried)

    def _check_quotes(self, sample: Sample, index: int, head: str) -> None:
        """Refuse a quote in the header, or above it, that runs on into the rows."""
        lines = head.split("\n")
        for row, (start, stop) in zip(sample.rows[: index + 1], pairwise(sample.starts), strict=False):
            text = "\n".join([*lines[start:stop], ""])
            if any("\n" in cell for cell in row) and not Grammar(
                self.delimiter, True, len(row)
            ).row.fullmatch(text):
                line = self.file.options.skip + start + 1
                raise self._unfinished(line, "opens a quote that is not closed", lines[start].encode())

    def _unfinished(self, line: int, fault: str, row: bytes) -> InputError:
        return InputError(f"{self.file.place(line)} {fault}: {excerpt(row.decode())}. {QUOTE_CURE}")

    def _read_block(self, block: bytes, line: int) -> tuple[pa.Table, bytes]:
        """The block's rows, and its last one as text if the block ends inside a quoted cell."""
        if self.delimiter == " ":
            block = self.grammar.without_alignment(self.file.decode(line, block)).encode()
        table, unfinished = self._parse(block), ""
        if table is None and self.file.options.quotes and b'\\"' in block:
            table = self._parse(b"\\".join(part.replace(b'\\"', b'""') for part in block.split(b"\\\\")))
            if table is not None:
                self.note(f'In {self.name}, read \\" as a quote, as Spark and MySQL write it.')
        if table is None:
            text = self.file.decode(line, block)
            text, unfinished = self.grammar.sift(text, lambda lines: self.file.place(line + lines))
            table = self._parse(block := text.encode(), sifted=True)
        if table is None:
            raise InputError(f"The rows from line {line:,} of {self.name} cannot be parsed. {QUOTE_CURE}")
        if self.file.options.quotes and b'"' in block and table.num_rows < count_lines(block):
            self._note_swallowed_rows(table)
        return self._without_repeated_header(table, block), unfinished.encode()

    def _parse(self, block: bytes, sifted: bool = False) -> pa.Table | None:
        """None unless the whole block is well-formed."""
        if not block:
            return self.schema.empty_table()
        delimiter, quote = self.delimiter, self.file.options.quotes and '"'
        if not delimiter.isascii():  # Arrow takes one byte
            delimiter, block = NO_DELIMITER, block.replace(delimiter.encode(), NO_DELIMITER.encode())
        if quote and not sifted and not quotes_are_plain(block, delimiter):
            return None
        reading = csv.ReadOptions(
            column_names=self.schema.names, block_size=len(block) + 1, use_threads=False
        )
        parsing = csv.ParseOptions(
            delimiter=delimiter,
            quote_char=quote,
            newlines_in_values=True,
            ignore_empty_lines=len(self.schema) > 1,
        )
        converting = csv.ConvertOptions(column_types=self.schema, null_values=[""], strings_can_be_null=True)
        try:
            table = csv.read_csv(pa.BufferReader(block), reading, parsing, converting)
        except pa.ArrowInvalid:
            return None
        if delimiter == self.delimiter:
            return table
        import pyarrow.compute as pc  # which takes longer to import than a small file takes to read

        restored = [pc.replace_substring(column, delimiter, self.delimiter) for column in table.columns]
        return pa.table(restored, schema=self.schema)

    def _note_swallowed_rows(self, table: pa.Table) -> None:
        """Two stray quotes can pair up, and make one well-formed cell of the rows between them."""
        import pyarrow.compute as pc

        separators, suspects, true_breaks = len(self.schema) - 1, [], 0
        for index, column in enumerate(table.columns if separators else ()):
            cells = column.filter(pc.match_substring(column, "\n"))
            breaks, marks = (pc.count_substring(cells, sign).to_numpy() for sign in ("\n", self.delimiter))
            for text in cells.filter(marks == separators * breaks).to_pylist():
                rows = [line.split(self.delimiter) for line in (self.delimiter * index + text).split("\n")]
                suspects += [(text, index, rows)] * all(len(row) == separators + 1 for row in rows[:-1])
            true_breaks += len(cells)
        for text, index, rows in suspects[:1000]:
            # Where texts have line breaks of their own, a few will have as many separators by chance.
            if true_breaks == len(suspects) or _fit_their_columns(rows, index, table):
                self.note(
                    f"In {self.name}, quotes join {len(rows):,} lines that look like rows into one cell, "
                    f"starting {excerpt(text, 40)}. If quotes are ordinary characters here, add --no-quotes."
                )
                return

    def _without_repeated_header(self, table: pa.Table, block: bytes) -> pa.Table:
        """Files that were joined end to end repeat their header."""
        last = next(filter(None, map(str.strip, reversed(self.header))), "").rpartition('"')[2]
        if len(self.header) < 2 or not re.search(re.escape(last).encode() + rb"[^\w\n]{0,99}\n", block):
            return table
        import pyarrow.compute as pc

        repeats = np.ones(table.num_rows, bool)
        for column, cell in zip(table.columns, self.header, strict=False):
            repeats &= pc.equal(pc.utf8_trim(column.fill_null(""), " \ufeff"), cell.strip()).to_numpy()
            if not repeats.any():
                return table
        self.note(f"Skipped the lines of {self.name} that repeat its header.")
        return table.filter(~repeats)


def _fit_their_columns(rows: list[list[str]], index: int, table: pa.Table) -> bool:
    """Whether, in some column beside `index`, these rows have only numbers, or values that the table has."""
    for place, column in enumerate(table.slice(0, 1000).columns):
        known = {cell for cell in column.to_pylist() if cell}
        cells = [row[place] for row in (rows[1:] if place < index else rows[:-1])]
        numeric = bool(known) and all(map(is_number, known))
        if place != index and all(cell in known or (numeric and is_number(cell)) for cell in cells):
            return True
    return False


def _fitted_header(sample: Sample, index: int) -> list[str]:
    """The header, with a cell for R's row numbers, and less empty cells at its end that the rows lack."""
    header, rows = sample.rows[index], [row for row in sample.rows[index + 1 :] if filled(row)]
    numbers = {row[0] for row in rows if len(row) == len(header) + 1 and row[0].isdigit()}
    if len(header) > 1 and len(numbers) == len(rows) > 2 and any(row[-1].strip() for row in rows):
        return ["", *header]
    narrowest = min(map(len, rows), default=len(header))
    while len(header) > narrowest and not header[-1].strip():
        header = header[:-1]
    return header
