"""Which character separates a text file's cells, judged from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from thalweg._reading.header import filled, is_number, row_with_names
from thalweg._reading.limits import MAX_COLUMNS
from thalweg._reading.options import ReadOptions

# Commas come last: a tab or a semicolon in every line is no accident, but a decimal comma may be there too.
_DELIMITERS = "\t;|,"
_SAMPLE_ROWS, _SAMPLE_CELL = 200, 2**16
_EXCEL_LINE = re.compile(r'\s*"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)

# A table of one column has no separator, and the parsers need one that the text will not hold.
NO_DELIMITER = "\x1f"


@dataclass(frozen=True)
class Sample:
    """The first rows, split at `delimiter`. `starts[i]` lines come before row i."""

    delimiter: str
    rows: list[list[str]]
    starts: list[int]

    @cached_property
    def widths(self) -> Counter[int]:
        return Counter(len(row) for row in self.rows if any(map(str.strip, row)))

    @property
    def regularity(self) -> float:
        """The share of the rows that have the commonest number of cells above one."""
        widths = self.widths
        return max((count for width, count in widths.items() if width > 1), default=0) / max(
            widths.total(), 1
        )


def take_sample(head: str, options: ReadOptions) -> Sample:
    declared = _EXCEL_LINE.match(head)
    skipped = declared[0].count("\n") if declared else 0
    lines = head.split("\n")[skipped:-1]
    delimiter = options.delimiter or (declared[1] if declared and declared[1] != '"' else None)
    return _split(lines, delimiter or _guess(lines, options), options.quotes, skipped)


def _guess(lines: list[str], options: ReadOptions) -> str:
    samples = [_split(lines, delimiter, options.quotes) for delimiter in _DELIMITERS]

    def merit(sample: Sample) -> tuple[bool, float]:
        named = row_with_names(sample.rows, options.expected) if options.header else None
        if (regularity := sample.regularity) < 1 and any(sample.delimiter in line for line in lines):
            regularity = max(regularity, _split(lines, sample.delimiter, False).regularity)
        return named is not None and len(sample.rows[named]) > 1, regularity

    best = max(samples, key=merit)
    named, regularity = merit(best)
    if not options.text_column and _is_spaced(lines, best, named, options):
        return " "
    if named:
        return best.delimiter
    if (
        options.header
        and row_with_names(_split(lines, NO_DELIMITER, options.quotes).rows, options.expected) == 0
    ):
        return NO_DELIMITER
    first = next((row for row in best.rows if filled(row)), [])
    return best.delimiter if regularity > 0.5 or (options.header and len(first) > 1) else NO_DELIMITER


def _is_spaced(lines: list[str], rival: Sample, named: bool, options: ReadOptions) -> bool:
    """Whether spaces separate the cells. Prose has spaces too, so it takes a header or numbers to show it."""
    if named and rival.delimiter != "\t":
        return False
    spaced = _split(lines, " ", options.quotes)
    if spaced.regularity <= 0.9 or max(spaced.widths) <= max(rival.widths, default=0):
        return False
    if options.header and not named and row_with_names(spaced.rows, options.expected) == 0:
        return True
    aligned = rival.delimiter == "\t" and 2 * sum("  " in line for line in lines) > len(lines)
    if len(spaced.widths) > 1 or (rival.regularity > 0.5 and not aligned):
        return False
    last = next(filter(filled, reversed(spaced.rows)))
    return (aligned and not rival.regularity) or sum(map(is_number, last)) >= max(len(last) / 4, 2)


def _clipped(line: str, delimiter: str) -> str:
    """A huge line without its cells past the limit, or the middles of long ones. Quotes still pair up."""
    cells, end = line.split(delimiter, MAX_COLUMNS + 1)[: MAX_COLUMNS + 1], _SAMPLE_CELL // 2
    return delimiter.join(
        cell[:end] + '"' * (cell.count('"', end, -end) % 2) + cell[-end:] if len(cell) > 2 * end else cell
        for cell in cells
    )


def _split(lines: list[str], delimiter: str, quotes: bool, skipped: int = 0) -> Sample:
    clipped = (line if len(line) <= MAX_COLUMNS else _clipped(line, delimiter) for line in lines)
    if delimiter == " ":
        clipped = (line.replace("\t", " ").strip() for line in clipped)
    reader = csv.reader(
        (line + "\n" for line in clipped),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    rows, starts = [], [skipped]
    usual_limit = csv.field_size_limit(2**31 - 1)
    try:
        for row in islice(reader, _SAMPLE_ROWS):
            rows.append(row)
            starts.append(skipped + reader.line_num)
    finally:
        csv.field_size_limit(usual_limit)
    return Sample(delimiter, rows, starts)
