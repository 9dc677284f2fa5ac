"""A file's labelled rows in memory, and the task that they set."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._files.layout import TASKS, Layout, TrainingFiles
from thalweg._files.rows import LabelledRows
from thalweg._messages import ColumnName, Either, Message, Parameter
from thalweg._reading import limits
from thalweg._schema.cells import as_strings, distinct, is_list, is_string, matches, plain
from thalweg._schema.lazy import pc
from thalweg._targets.doubts import by_class
from thalweg._targets.tasks import guess_task, has_label, likely_separator
from thalweg._wording import counted, quoted, short

_MOST_CLASSES = 5  # to list
_MOST_LEVELS = 30  # of a numeric target that could be meant as classes


@dataclass(frozen=True)
class Overview:
    """One line on what a run has read, such as "Rows": "200 rows" " from a.csv", and notes to go below it."""

    label: str
    headline: str
    detail: Message | str
    left_out: str = ""
    notes: Sequence[Message | str] = ()


@dataclass
class FileExamples:
    """All of a source's labelled rows, or a sample. `numbers` are their places in the source, from 1."""

    rows: LabelledRows
    table: pa.Table
    numbers: np.ndarray
    layout: Layout
    task: str

    @classmethod
    def read(
        cls, rows: LabelledRows, layout: Layout, task: str | None, room: float = math.inf
    ) -> "FileExamples | None":
        """All the rows, or None if they outgrow `room` bytes. Only reading tells how large a pipe is."""
        tables, numbers = [], []
        for table, more in rows.batches():
            tables.append(table)
            numbers.append(more)
            if (room := room - table.nbytes) <= 0:
                return None
        if not any(map(len, numbers)):
            raise rows.no_rows()
        table = pa.concat_tables(tables)
        tables.clear()
        # Training needs a text column in one piece. Joined here, the pieces need not stay beside it.
        table = pa.table(
            [plain(cells) if is_string(cells) else cells for cells in table.columns], table.column_names
        )
        pa.default_memory_pool().release_unused()
        return cls.of(rows, table, np.concatenate(numbers), layout, task)

    @classmethod
    def of(
        cls, rows: LabelledRows, table: pa.Table, numbers: np.ndarray, layout: Layout, task: str | None
    ) -> "FileExamples":
        """`task` is what the user asked for. Without one, the labels decide."""
        source, task = rows.source, task and TASKS[task.lower()]
        y = table[layout.target]
        if task is None and is_list(y) and not (source.target or layout.separator):
            _refuse_lists_of_amounts(plain(y), layout.target)
        if task != "regression" and is_list(y):
            task = "multilabel"
        # The labels of fastText's format and the names of folders are classes, even if they are numbers.
        task = task or (
            "classification" if source.target and source.sparse is None else guess_task(y, layout.decimal)
        )
        if task == "regression" and not (valued := has_label(y, regression=True)).all():
            table, numbers = table.filter(valued), numbers[valued]
            rows.left_out["unlabelled"] += len(valued) - len(numbers)
        if source.sparse is not None:
            values = sum(len(chunk.flatten()) for chunk in table["indices"].chunks)
            limits.check_sparse_width(source.sparse.stop - 1, values, source.name)
        return cls(rows, table, numbers, layout, task)

    @property
    def y(self) -> pa.Array:
        return plain(self.table[self.layout.target])

    def overview(self, label: str, count: int, notes: Sequence[str] = ()) -> Overview:
        """`count` is of all the rows, and `notes` are from reading those that are not in this sample."""
        source = self.rows.source
        every: list[Message | str] = list(dict.fromkeys([*notes, *source.notes, *self.layout.notes]))
        if self.task == "classification" and is_string(self.y) and (sign := likely_separator(self.y)):
            cure = Either(f'label_separator="{sign}"', f"--label-separator '{sign}'")
            every.append(Message(f"If '{sign}' joins several labels in a row's target, add ", cure, "."))
        return Overview(
            label, counted(count, "row"), f" from {source.name}", self.rows.describe_left_out(), every
        )

    def describe_task(self, guessed: bool) -> Overview:
        target, y = quoted(short(self.layout.target)), self.y
        if self.task == "regression":
            levels = guessed and pc.count_distinct(y).as_py() <= min(_MOST_LEVELS, len(y) / 2)
            hint = (" (", Parameter("task", "classification"), " if its values are classes)") * levels
            return Overview("Task", "regression", Message(f" of {target}", *hint))
        cells = distinct(_each_label(y))
        rows = by_class(Counter(dict(zip(cells.values.to_pylist(), cells.counts.tolist(), strict=True))))
        shares = [
            f"{short(name, 24)} {count / len(y):.0%}" for name, count in rows.most_common(_MOST_CLASSES)
        ]
        commonest = ", ".join(shares) + ", ..." * (len(rows) > _MOST_CLASSES)
        if self.task == "multilabel":
            return Overview(
                "Task", "multi-label", f" in {target}, {counted(len(rows), 'label')}: {commonest}"
            )
        numeric = guessed and len(rows) > 2 and all(label.isdigit() for label in rows)
        hint = (" (", Parameter("task", "regression"), " if these are amounts)") * numeric
        classes = f" of {target}, {counted(len(rows), 'class', 'classes')}: {commonest}"
        return Overview("Task", "classification", Message(classes, *hint))


def read_validation(files: TrainingFiles, training: FileExamples) -> FileExamples | None:
    """The rows of the validation files, if any are given."""
    if not files.validation:
        return None
    source = files.open(files.validation)
    layout = training.layout.of_validation(source)
    return FileExamples.read(LabelledRows(source, layout.target, layout.separator), layout, training.task)


def _each_label(y: pa.Array) -> pa.Array:
    """Each label of each row, end to end. In lists such as [1, 0, 1], a label is the place of a 1."""
    if not is_list(y):
        return y
    if y.type != pa.list_(pa.int8()) or len(lengths := y.value_lengths().unique()) > 1:
        return y.flatten()
    return pa.array(np.flatnonzero(y.flatten().to_numpy()) % lengths[0].as_py())


def _refuse_lists_of_amounts(y: pa.Array, name: str) -> None:
    items = as_strings(y.flatten())
    if len(y.value_lengths().unique()) == 1 and matches(items, r"^-?[0-9]*\.[0-9]*[1-9]$").mean() > 0.5:
        raise InputError(
            *("Column ", ColumnName(name), f" has lists of amounts, such as {items[0]}. "),
            *("To predict each of them, add ", Parameter("task", "regression")),
            *("; if they are labels, ", Parameter("task", "multilabel"), "."),
        )
