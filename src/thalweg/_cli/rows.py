"""A source's columns by the user's names for them, and its rows that have a label."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError, locating_rows
from thalweg._messages import ColumnName, Row
from thalweg._reading import Source
from thalweg._schema.cells import FEW, as_strings, is_list, is_string, plain
from thalweg._schema.column import Column
from thalweg._schema.lazy import pc
from thalweg._schema.matching import find_column
from thalweg._schema.numbers import read_numbers
from thalweg._schema.spelling import is_marker
from thalweg._targets.tasks import has_label, split_labels
from thalweg._wording import counted, listed, quoted

_TOTAL = re.compile(
    r"\s*(grand |sub)?(totals?|totaal|totale|sum|summe|gesamt|合计|合計|итого)\s*:?\s*", re.IGNORECASE
)
_DIGITS = re.compile(r"\W*\d[\d\W]*")
_BITS = {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}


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
    indicators: int | None = None  # how many a row has, if the target is lists such as [1, 0, 1]; else 0

    def batches(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Each batch, with its target split into lists if there is a separator, and its rows' numbers."""
        self.unlabelled = self.empty = self.totals = 0
        start = 1
        for batch in self.source.batches():
            labels = batch[self.target]
            if self.separator is not None:
                labels = split_labels(labels, self.separator)
            if is_list(labels) and not self.source.target:
                labels = self._as_indicators(plain(labels), start)
            batch = batch.set_column(batch.column_names.index(self.target), self.target, labels)
            kept = np.array(has_label(labels, self.regression))
            kept |= self.source.sparse is not None and is_list(
                labels
            )  # in svmlight, no label means none applies
            if not kept.all():
                empty = count_empty(batch.filter(~kept))
                self.empty += empty
                self.unlabelled += int((~kept).sum()) - empty
            if kept.any() and ends_in_totals(batch if kept.all() else batch.filter(kept), self.target):
                kept[np.flatnonzero(kept)[-1]] = False
                self.totals += 1
            yield batch if kept.all() else batch.filter(kept), start + np.flatnonzero(kept)
            start += batch.num_rows

    def _as_indicators(self, lists: pa.Array, start: int) -> pa.Array:
        """Lists such as [1, 0, 1] as numbers, however they were spelled, so that each place is a label."""
        if self.indicators == 0 or self.regression or not len(items := as_strings(lists.flatten())):
            return lists.cast(pa.list_(pa.int8())) if self.indicators else lists
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        places = pc.index_in(pc.utf8_lower(items), pa.array(_BITS)).fill_null(-1).to_numpy()
        bits = np.array([*_BITS.values(), -1], np.int8)[places]
        if self.indicators is None:
            usual = int(np.bincount(lengths)[1:].argmax()) + 1
            repeats = usual > 2 or set(lengths.tolist()) <= {0, 2}
            self.indicators = usual if repeats and (bits >= 0).all() else 0
        if not self.indicators:
            return lists
        wrong = (lengths > 0) & (lengths != self.indicators)
        wrong[np.repeat(np.arange(len(lists)), lengths)[bits < 0]] = True
        if wrong.any():
            raise InputError(
                *(
                    "Column ",
                    ColumnName(self.target),
                    f" has lists of {self.indicators} zeros and ones, but ",
                ),
                Row(start + int(wrong.argmax()), located=True),
                " has something else. Give every row a 0 or a 1 for each label.",
            )
        return pa.ListArray.from_arrays(np.cumsum([0, *lengths], dtype=np.int32), bits)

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


def python_cells(column: pa.ChunkedArray) -> list[Any]:
    """Times become text, since Python's end at microseconds."""
    cells = plain(column)
    return (as_strings(cells) if pa.types.is_temporal(cells.type) else cells).to_pylist()


def count_empty(table: pa.Table) -> int:
    if table.num_rows <= FEW:
        rows = zip(*map(python_cells, table.columns), strict=True)
        return sum(
            all(cell in (None, []) or cell != cell or not str(cell).strip() for cell in row) for row in rows
        )
    for index in range(table.num_columns):
        cells = pc.utf8_trim_whitespace(as_strings(table.column(index)).fill_null(""))
        table = table.filter(pc.equal(pc.binary_length(cells), 0))
        if not table.num_rows:
            break
    return table.num_rows


def starts_with_units(table: pa.Table) -> bool:
    """Whether the first row gives units: where the rows below have numbers, it has words and no number."""
    units = False
    for column in filter(is_string, table.slice(0, 20).columns):
        first, *below = [cell or "" for cell in column.to_pylist()] or [""]
        values = [cell for cell in below if not is_marker(cell.strip())]
        if values and all(map(_DIGITS.fullmatch, values)):
            if _DIGITS.fullmatch(first):
                return False
            units |= not is_marker(first.strip())
    return units


def ends_in_totals(table: pa.Table, target: str | None) -> bool:
    """Whether the last row is a spreadsheet's sums: it opens with a word for them, and has no other words."""
    (first,) = python_cells(table.column(0)[-1:])
    if (
        not isinstance(first, str)
        or not _TOTAL.fullmatch(first)
        or table.num_columns < 3
        or table.column_names[0] == target
    ):
        return False
    if pc.sum(pc.equal(plain(table.column(0)), first)).as_py() > 1:
        return False
    others = (python_cells(column[-1:])[0] for column in table.columns[1:])
    return not any(isinstance(cell, str) and re.search(r"[^\W\d_]{4}", cell) for cell in others)
