"""A source's rows that have a label, and the rows that are no examples: empty ones, units and totals."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import ColumnName, Parameter, Row
from thalweg._reading import Source
from thalweg._schema.cells import (
    Distinct,
    as_numpy,
    as_strings,
    distinct,
    is_list,
    is_string,
    plain,
    read_text,
)
from thalweg._schema.lazy import pc
from thalweg._schema.spelling import is_marker
from thalweg._targets.doubts import no_answer_markers
from thalweg._targets.labels import MAX_CLASSES, Labels
from thalweg._targets.tasks import has_label, split_labels
from thalweg._wording import counted, quoted

_TOTAL = re.compile(
    r"\s*(grand |sub)?(totals?|totaal|totale|sum|summe|gesamt|合计|合計|итого)\s*:?\s*", re.IGNORECASE
)
_DIGITS = re.compile(r"\W*\d[\d\W]*")
_BITS = {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}


def locator(source: Source, numbers: np.ndarray, named: bool = False) -> Callable[[int], Row]:
    """Finds a table's row in its file, given the `numbers` that the table's rows have in the source."""
    return lambda number: source.locate(int(numbers[number - 1]), named)


def row_columns(source: Source, numbers: np.ndarray) -> dict[str, pa.Array]:
    """Where rows are, as columns: each one's `row` and, if the source has several files, its `file`."""
    rows = [source.locate(number) for number in numbers.tolist()]
    columns = {"row": pa.array([row.number or 1 for row in rows], pa.int64())}
    return columns | (
        {"file": pa.array([row.source for row in rows], pa.string())} if source.locate(1).source else {}
    )


@dataclass
class LabelledRows:
    """Streams the rows that have a label. `left_out` counts the others.

    Its keys are "unlabelled", "empty", "totals", "header", and each marker of no answer, in quotes.
    """

    source: Source
    target: str
    separator: str | None = None
    regression: bool = False
    left_out: Counter[str] = field(default_factory=Counter)
    known: Labels | None = None  # a model's, whose classes are never taken for markers
    indicators: int | None = None  # how many a row has, if the target is lists such as [1, 0, 1]; else 0
    unlabelled: Callable[[pa.Table, np.ndarray], None] | None = None  # takes those rows, and their numbers

    def batches(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Each batch, with its target split into lists if there is a separator, and its rows' numbers."""
        self.left_out, start = Counter(), 1
        for batch in self.source.batches():
            if self.target not in batch.column_names:  # the classes are only described
                batch = batch.append_column(self.target, pa.nulls(len(batch), pa.string()))
            labels = batch[self.target]
            if self.separator is not None:
                labels = split_labels(labels, self.separator)
            if is_list(labels) and not self.source.target:
                labels = self._as_indicators(plain(labels), start)
            batch = batch.set_column(batch.column_names.index(self.target), self.target, labels)
            kept = np.array(has_label(labels, self.regression))
            # In svmlight, a row with no label is one to which none applies.
            kept |= self.source.sparse is not None and is_list(labels)
            if self.unlabelled:
                self.unlabelled(batch.filter(~kept), start + np.flatnonzero(~kept))
            elif not kept.all():
                empty = count_empty(batch.filter(~kept))
                self.left_out.update(empty=empty, unlabelled=int((~kept).sum()) - empty)
            if is_string(labels) and not (self.regression or self.source.target):
                kept &= ~self._markers(distinct(labels), start == 1 and starts_with_units(batch))
            if kept.any() and ends_in_totals(batch if kept.all() else batch.filter(kept), self.target):
                kept[np.flatnonzero(kept)[-1]] = False
                self.left_out["totals"] += 1
            yield batch if kept.all() else batch.filter(kept), start + np.flatnonzero(kept)
            start += batch.num_rows

    def _markers(self, cells: Distinct, second_header: bool) -> np.ndarray:
        """The rows whose label says that there is no answer, or belongs to a header's second row."""
        if len(cells.values) > MAX_CLASSES:
            return np.zeros(len(cells.codes), bool)
        rows = dict(zip(cells.values.to_pylist(), cells.counts.tolist(), strict=True))
        # Small batches must not reopen the question.
        earlier = {label for label in rows if quoted(label) in self.left_out}
        found = {
            own for own in no_answer_markers(rows) | earlier if not self.known or self.known.place(own) < 0
        }
        self.left_out.update({quoted(label): rows[label] for label in found})
        marked = np.array([label in found for label in rows], bool)[cells.codes]
        if second_header and not marked[0] and cells.counts[cells.codes[0]] == 1 and cells.values[0].as_py():
            marked[0], self.left_out["header"] = True, 1
        return marked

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
                self.source.locate(start + int(wrong.argmax())),
                " has something else. Give every row a 0 or a 1 for each label.",
            )
        return pa.ListArray.from_arrays(np.cumsum([0, *lengths], dtype=np.int32), bits)

    def no_rows(self) -> InputError:
        if self.left_out["unlabelled"]:
            cause = f"{self.source.name} has no rows with a label: column {quoted(self.target)} is empty. "
            return InputError(cause, "Fill it in, or name another with ", Parameter("target"), ".")
        return InputError(
            f"{self.source.name} has no rows. Check that it was saved completely.", kind="no_rows"
        )

    def describe_left_out(self) -> str:
        """Such as "3 rows with no label and 1 empty row", or nothing."""
        parts = {
            "unlabelled": counted(self.left_out["unlabelled"], "row") + " with no label",
            "empty": counted(self.left_out["empty"], "empty row"),
            "totals": counted(self.left_out["totals"], "row") + " of totals",
            "header": "a second row of the header",
        }
        for marker in sorted(self.left_out.keys() - parts.keys()):
            parts[marker] = f"{counted(self.left_out[marker], 'row')} with {marker} for no label"
        return " and ".join(text for kind, text in parts.items() if self.left_out[kind])


def python_cells(column: pa.ChunkedArray) -> list[Any]:
    """Times become text, since Python's end at microseconds."""
    cells = plain(column)
    return (as_strings(cells) if pa.types.is_temporal(cells.type) else cells).to_pylist()


def count_empty(table: pa.Table) -> int:
    empty = np.ones(table.num_rows, bool)
    for column in sorted(table.columns, key=lambda column: column.nbytes):
        empty &= as_numpy(pc.binary_length(pc.utf8_trim_whitespace(read_text(column)))) == 0
        if not empty.any():
            break
    return int(empty.sum())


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
