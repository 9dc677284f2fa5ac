"""CSV and its relatives, parsed by DuckDB.

DuckDB gets a block of decoded lines at a time. That bounds memory and temporary disk whatever the rows'
sizes, and every row that it rejects is accounted for before the block's other rows are handed on.
"""

import glob
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thalweg._errors import InputError
from thalweg._reading import limits
from thalweg._reading.dialect import NO_DELIMITER, Sample, take_sample
from thalweg._reading.files import File, Reader, counted, excerpt
from thalweg._reading.header import filled, find_header, read_header

_READ = """
    from read_csv($path, columns = $columns, delim = $delimiter, quote = $quote, escape = $quote,
        max_line_size = $size, buffer_size = $size, auto_detect = false, header = true, comment = '',
        new_line = '\\n', store_rejects = true, hive_partitioning = false, parallel = false)
"""
_REJECTS = "select distinct line_byte_position from reject_errors order by all"
_SETTINGS = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false", "threads": "1"}
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+'
_QUOTE_CURE = (
    'Write a quote inside a quoted cell as "", or add --no-quotes if quotes are ordinary characters here.'
)


class DelimitedReader(Reader):
    def __init__(self, file: File, head: str) -> None:
        super().__init__(file.name)
        self.file = file
        sample = take_sample(head, file.options)
        self.delimiter = sample.delimiter
        self.header: list[str] = []
        if not sample.widths:
            raise InputError(f"{file.name} has no rows and no header. Check that it was saved completely.")
        if file.options.header:
            index = find_header(sample.rows, file.options.expected)
            self.header = sample.rows[index] = _without_lone_padding(sample, index)
            names = read_header(sample.rows, index, self)
            self.lines_above = sample.starts[index + 1]
        else:
            width = sample.widths.most_common(1)[0][0]
            limits.check_columns(width, file.name)
            names = [str(position + 1) for position in range(width)]
            self.lines_above = sample.starts[0]
        self.schema = pa.schema((name, pa.string()) for name in names)

    def batches(self) -> Iterator[pa.Table]:
        first_line = self.file.options.skip + self.lines_above + 1
        size = min(limits.BATCH_BYTES, 4 * limits.BATCH_CELLS * max(len(self.schema) // 1000, 1))
        carried = ""
        for line, block in self.file.blocks(size):
            if line < first_line:
                *above, block = block.split("\n", first_line - line)
                line += len(above)
            line -= carried.count("\n")
            block = carried + block
            # Blank lines wait for the next block: at the very end they are no rows, even of a single column.
            body = block.rstrip()
            end = block.find("\n", len(body)) + 1 if body else 0
            table, unfinished = self._parse(block[:end], line)
            carried = unfinished + block[end:]
            if len(carried) > limits.MAX_CELL_BYTES and not unfinished:
                raise limits.too_long(f"The run of blank lines at line {line:,} of {self.name}")
            carried_line = line + block.count("\n") - carried.count("\n")
            if len(carried) > limits.MAX_CELL_BYTES:
                break
            if table.num_rows:
                yield self._without_repeated_header(table)
        if carried.strip():
            raise InputError(
                f"{self.file.place(carried_line)} opens a quote that is not closed"
                f"{' within the limit of 16 MB' if len(carried) > limits.MAX_CELL_BYTES else ''}: "
                f"{excerpt(carried)}. {_QUOTE_CURE}"
            )

    def _parse(self, block: str, line: int) -> tuple[pa.Table, str]:
        """The block's rows, and its last one as text if the block ends inside a quoted cell."""
        if not block:
            return self.schema.empty_table(), ""
        header = self.delimiter.join("x" * len(self.schema)) + "\n"
        data = (header + self._without_padding(block)).encode()
        with (
            tempfile.TemporaryDirectory(prefix="thalweg-") as folder,
            duckdb.connect(config=dict(_SETTINGS)) as duck,
        ):
            path = Path(folder, "block.csv")
            path.write_bytes(data)
            parameters = {
                "path": glob.escape(str(path)),
                "columns": {f"c{index}": "varchar" for index in range(len(self.schema))},
                "delimiter": self.delimiter,
                "quote": '"' if self.file.options.quotes else "",
                "size": len(data) + 1024,
            }
            table = duck.sql(_READ, params=parameters).to_arrow_table().rename_columns(self.schema.names)
            rejects = [position - 1 for (position,) in duck.sql(_REJECTS).fetchall()]
        unfinished = ""
        blank = re.compile(rb"\n*+(?:[ \t\x1a]|\xc2\xa0|%s)*+\n" % re.escape(self.delimiter.encode()))
        for start in rejects:
            if not blank.match(data, start):
                rest = data[start:].lstrip(b"\n")
                unfinished = rest.decode()
                self._refuse_unless_open(unfinished, line - 1 + data.count(b"\n", 0, len(data) - len(rest)))
                break
        if self.file.options.quotes and '"' in block and table.num_rows < block.count("\n"):
            self._note_swallowed_rows(table)
        return table, unfinished

    def _without_padding(self, block: str) -> str:
        """Close up the spaces that align columns, where they would hide a quote or count as separators."""
        separator = re.escape(self.delimiter)
        if self.delimiter == " ":
            quoted = f'(?<![^ \n]){_QUOTED}"?' if self.file.options.quotes else "(?!)"
            return re.sub(f"(?m)({quoted})|^ +| +(?= |$)", r"\1", block)
        if self.file.options.quotes and '  "' in block and re.search(f'(?m)(?:^|{separator})  +"[^"]', block):
            return re.sub(f'(?m)(^|{separator}) *+({_QUOTED}"?)', r"\1\2", block)
        return block

    def _refuse_unless_open(self, text: str, line: int) -> None:
        """Say what is wrong with the row that starts `text`, unless it is only cut short inside a quote."""
        separator = re.escape(self.delimiter)
        quoted = f' ?({_QUOTED})(" *)?|' if self.file.options.quotes else "(?!)()()|"
        cell = re.compile(f"{quoted}[^{separator}\n]*")
        cells, position = 0, 0
        while match := cell.match(text, position):
            cells, position = cells + 1, match.end() + 1
            if match[1] and not match[2]:
                return
            if text[match.end()] != self.delimiter:
                break
        place, shown = self.file.place(line), excerpt(text.partition("\n")[0])
        if text[position - 1] != "\n" or cells == len(self.schema):
            raise InputError(f"{place} has a stray quote: {shown}. {_QUOTE_CURE}")
        if "\n" in text[: position - 1]:
            cure = _QUOTE_CURE
        elif cells > len(self.schema):
            cure = "Put quotes around a cell that holds the separator, or name another with --delimiter."
        else:
            cure = "Complete or remove the line. If a title stands above the header, --skip N passes over it."
        separated = "" if self.delimiter == NO_DELIMITER else f", separated by {self.delimiter!r}"
        raise InputError(
            f"{place} has {counted(cells, 'cell')} where the table has {len(self.schema):,}{separated}: "
            f"{shown}. {cure}"
        )

    def _note_swallowed_rows(self, table: pa.Table) -> None:
        """Two stray quotes can pair up, and make one well-formed cell of the rows between them."""
        separators = len(self.schema) - 1
        text = ""
        for index, column in enumerate(table.columns if separators else ()):
            for text in column.filter(pc.match_substring(column, "\n")).to_pylist():
                counts = [line.count(self.delimiter) for line in text.split("\n")]
                if counts != [separators - index, *[separators] * (len(counts) - 2), index]:
                    return  # This file does have text with line breaks, so the others are likely such text too.
        if text:
            self.note(
                f"In {self.name}, quotes join lines that look like rows into one cell, starting "
                f"{excerpt(text, 40)}. If quotes are ordinary characters here, add --no-quotes."
            )

    def _without_repeated_header(self, table: pa.Table) -> pa.Table:
        """Files that were joined end to end repeat their header."""
        repeats = np.ones(table.num_rows, bool)
        for column, cell in zip(table.columns, self.header, strict=False):
            repeats &= pc.equal(pc.utf8_trim(column.fill_null(""), " \ufeff"), cell.strip()).to_numpy()
            if not repeats.any():
                return table
        if len(self.header) < 2:
            return table
        self.note(f"Skipped the lines of {self.name} that repeat its header.")
        return table.filter(~repeats)


def _without_lone_padding(sample: Sample, index: int) -> list[str]:
    """The header, less any empty cells at its end that the rows do not have."""
    header = sample.rows[index]
    narrowest = min((len(row) for row in sample.rows[index + 1 :] if filled(row)), default=len(header))
    while len(header) > narrowest and not header[-1].strip():
        header = header[:-1]
    return header
