"""A source's columns by the user's names for them, and its rows that have a label."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thalweg._errors import InputError, locating_rows
from thalweg._messages import ColumnName, Row
from thalweg._reading import Source
from thalweg._schema.cells import as_strings
from thalweg._schema.column import Column
from thalweg._schema.matching import find_column
from thalweg._schema.numbers import read_numbers
from thalweg._targets.tasks import has_label, split_labels
from thalweg._wording import counted, listed, quoted

_TOTAL = re.compile(
    r"\s*(grand |sub)?(totals?|totaal|totale|sum|summe|gesamt|合计|合計|итого)\s*:?\s*", re.IGNORECASE
)


def column_named(source: Source, name: str, flag: str) -> str:
    """The source's spelling of a column that the user gave to `flag`."""
    place = find_column(source.columns, name)
    if place is not None:
        return source.columns[place]
    close = difflib.get_close_matches(name, source.columns, n=1, cutoff=0.7)
    guess = f"Did you mean {quoted(close[0])}? " if close and not name.isdigit() else ""
    raise InputError(
        f"{source.name} has no column {quoted(name)} for {flag}. {guess}{describe_columns(source)}"
    )


def columns_named(source: Source, entries: Sequence[str] | None, flag: str) -> list[str]:
    """Columns from repeats of a flag or joined by commas, unless the commas belong to a name."""
    names = [
        name
        for entry in entries or ()
        for name in ([entry] if find_column(source.columns, entry) is not None else entry.split(","))
    ]
    return list(dict.fromkeys(column_named(source, name, flag) for name in names if name.strip()))


def describe_columns(source: Source) -> str:
    text = f"Its columns are {listed(source.columns, 40)}."
    if len(source.columns) == 1:
        text += " If there should be more, name their separator with --delimiter."
    if source.columns[0] != "1" or source.spare:
        text += " If the file has no header, add --no-header: its columns are then named 1, 2, ..."
    return text


def raw_matrix(arrays: Sequence[pa.Array], columns: Sequence[Column]) -> np.ndarray:
    """The cells as a matrix of numbers, for a network that takes its input as it is."""
    matrix = np.column_stack(list(map(read_numbers, arrays, columns)))
    for row, place in np.argwhere(np.isnan(matrix))[:1]:
        raise InputError(
            *("Column ", ColumnName(columns[place].name), " has no number in ", Row(int(row) + 1)),
            ", and raw input cannot have gaps. Fill it in, or train without --roles raw.",
        )
    return matrix


def counting_rows(numbers: Sequence[int] | np.ndarray) -> AbstractContextManager[None]:
    """Let errors about a table count the file's rows, which are its `numbers`."""
    return locating_rows(lambda number: Row(int(numbers[number - 1])))


@dataclass
class LabelledRows:
    """Streams the rows that have a label, and counts those that it leaves out."""

    source: Source
    target: str
    separator: str | None = None
    regression: bool = False
    unlabelled: int = 0
    empty: int = 0
    totals: int = 0

    def batches(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Each batch, with its target split into lists if there is a separator, and its rows' numbers."""
        self.unlabelled = self.empty = self.totals = 0
        start = 1
        for batch in self.source.batches():
            if self.separator is not None:
                labels = split_labels(batch[self.target], self.separator)
                batch = batch.set_column(batch.column_names.index(self.target), self.target, labels)
            kept = np.array(has_label(batch[self.target], self.regression))
            if not kept.all():
                empty = count_empty(batch.filter(~kept))
                self.empty += empty
                self.unlabelled += int((~kept).sum()) - empty
            if kept.any() and ends_in_totals(batch if kept.all() else batch.filter(kept), self.target):
                kept[np.flatnonzero(kept)[-1]] = False
                self.totals += 1
            yield batch if kept.all() else batch.filter(kept), start + np.flatnonzero(kept)
            start += batch.num_rows

    def read(self) -> tuple[pa.Table, np.ndarray]:
        batches = list(self.batches())
        if not any(len(numbers) for _, numbers in batches):
            raise self.no_rows()
        return pa.concat_tables(table for table, _ in batches), np.concatenate([rows for _, rows in batches])

    def no_rows(self) -> InputError:
        if self.unlabelled:
            return InputError(
                f"{self.source.name} has no rows with a label: column {quoted(self.target)} is empty. "
                "Fill it in, or name another with --target."
            )
        return InputError(f"{self.source.name} has no rows. Check that it was saved completely.")

    @property
    def left_out(self) -> str:
        """Such as "3 rows with no label and 1 empty row", or nothing."""
        parts = [
            counted(self.unlabelled, "row") + " with no label" if self.unlabelled else "",
            counted(self.empty, "empty row") if self.empty else "",
            counted(self.totals, "row") + " of totals" if self.totals else "",
        ]
        return " and ".join(filter(None, parts))


def count_empty(table: pa.Table) -> int:
    for index in range(table.num_columns):
        cells = pc.utf8_trim_whitespace(as_strings(table.column(index)).fill_null(""))
        table = table.filter(pc.equal(pc.binary_length(cells), 0))
    return table.num_rows


def ends_in_totals(table: pa.Table, target: str | None) -> bool:
    """Whether the last row is a spreadsheet's sums: it opens with a word for them, and has no other words."""
    first, *others = (column[-1].as_py() for column in table.columns)
    if (
        not isinstance(first, str)
        or not _TOTAL.fullmatch(first)
        or len(others) < 2
        or table.column_names[0] == target
    ):
        return False
    if pc.sum(pc.equal(table.column(0), first)).as_py() > 1:
        return False
    return not any(isinstance(cell, str) and re.search(r"[^\W\d_]{4}", cell) for cell in others)
