"""From the files and flags of `train` to the arguments of `fit`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._cli.rows import (
    LabelledRows,
    column_named,
    columns_named,
    counting_rows,
    describe_columns,
    raw_matrix,
)
from thalweg._errors import InputError
from thalweg._messages import ColumnName, Row
from thalweg._model.model import Model
from thalweg._reading import Source, sparse_matrix
from thalweg._schema.cells import as_strings, is_list, is_string, matches, plain
from thalweg._schema.column import Column
from thalweg._schema.dates import read_dates
from thalweg._schema.numbers import read_numbers
from thalweg._schema.roles import find_roles
from thalweg._targets.tasks import guess_task, has_label, likely_separator
from thalweg._wording import listed, quoted

TASKS = {
    "classification": "classification",
    "binary": "classification",
    "multiclass": "classification",
    "multilabel": "multilabel",
    "multi-label": "multilabel",
    "regression": "regression",
}


@dataclass(frozen=True)
class Layout:
    """What each of a source's columns is for, by the source's own names."""

    target: str
    inputs: list[str]
    roles: dict[str, str] | str
    separator: str | None = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    sparse: range | None = None
    notes: list[str] = field(default_factory=list)

    def continuing(self, model: Model, source: Source) -> "Layout":
        """A model of bare numbers knows them only by their places, which must stay as they were."""
        if self.sparse is not None:
            first = model.summary.first_index if model.summary.first_index in (0, 1) else self.sparse.start
            known = range(first, first + model.encoder.n_features)
            note = f"Left out the features past index {known[-1]:,}, for which the model has no inputs."
            return replace(self, sparse=known, notes=[note] * (self.sparse.stop > known.stop))
        if names := model.summary.columns:
            return replace(self, inputs=[column_named(source, name, "--from") for name in names])
        return self

    def X(self, table: pa.Table) -> Any:
        if self.sparse is not None:
            return sparse_matrix(table, len(self.sparse), self.sparse.start)
        if self.roles == "raw":
            return raw_matrix(
                table.select(self.inputs).columns, [Column(name, "number") for name in self.inputs]
            )
        return table.select(self.inputs)

    def arguments(self, table: pa.Table, decimal: str, date_order: str) -> dict[str, Any]:
        arguments = {"X": self.X(table), "y": plain(table[self.target])}
        if self.weight:
            arguments["sample_weight"] = _measures(table, self.weight, "--weight", decimal, date_order)
        if self.time:
            arguments["times"] = _measures(table, self.time, "--time", decimal, date_order)
        if self.group:
            arguments["groups"] = plain(table[self.group])
        return arguments


def lay_out(source: Source, asked: Mapping[str, Any], roles: Mapping[str, str] | str | None) -> Layout:
    """`asked` holds the flags that name columns."""
    if asked["target"] is None and source.target is None:
        raise InputError(f"Name the column to predict with --target. {describe_columns(source)}")
    named = {
        flag: column_named(source, name, f"--{flag}")
        for flag in ("target", "weight", "group", "time")
        if (name := asked[flag] or (source.target if flag == "target" else None)) is not None
    }
    target = named.pop("target")
    ignored = columns_named(source, asked["ignore"], "--ignore")
    given = (
        {column_named(source, name, "--roles"): role for name, role in roles.items()}
        if isinstance(roles, Mapping)
        else {}
    )
    if target in (*named.values(), *ignored, *given):
        raise InputError(
            f"Column {quoted(target)} is the target, which no other flag can name. Leave it out there."
        )
    if source.sparse is not None and (named or ignored or given or target != source.target):
        raise InputError(f"{source.name} is in the svmlight format, which has no columns for a flag to name.")

    if source.weight:
        named["weight"] = source.weight
    inputs = [name for name in source.columns if name != target]
    taken = {target, *given, *ignored, *named.values()}
    spare = dict.fromkeys(name for name in source.spare if name not in taken)
    notes = []
    if spare and len(spare) < len(inputs):
        inputs = [name for name in inputs if name not in spare]
        if source.target is None:
            notes.append(f"Ignored the columns that have no name in the header: {listed(list(spare))}.")
    if source.sparse is None:
        ignored += [named[flag] for flag in ("weight", "group") if flag in named and named[flag] not in given]
    if all(name in ignored for name in inputs):
        raise InputError(
            f"{source.name} has no column to learn from besides the target. {describe_columns(source)}"
        )
    if roles == "raw":
        inputs = [name for name in inputs if name not in ignored]
    given |= dict.fromkeys(ignored, "ignore")
    separator = asked["label_separator"]
    return Layout(
        target,
        inputs,
        "raw" if roles == "raw" else given,
        separator,
        **named,
        sparse=source.sparse,
        notes=notes,
    )


@dataclass
class Examples:
    """The labelled rows of a source, in memory. `numbers` are their places in the file."""

    table: pa.Table
    numbers: np.ndarray
    layout: Layout
    task: str
    left_out: str
    notes: list[str]

    @property
    def y(self) -> pa.Array:
        return plain(self.table[self.layout.target])

    @property
    def labels(self) -> pa.Array:
        """Each label of each row, end to end. In lists such as [1, 0, 1], a label is the place of a 1."""
        if not is_list(y := self.y):
            return y
        if y.type != pa.list_(pa.int8()) or len(lengths := y.value_lengths().unique()) > 1:
            return y.flatten()
        return pa.array(np.flatnonzero(y.flatten().to_numpy()) % lengths[0].as_py())

    def arguments(self, decimal: str, date_order: str) -> dict[str, Any]:
        """The keyword arguments of `fit` that come from these rows."""
        with counting_rows(self.numbers):
            return self.layout.arguments(self.table, decimal, date_order)


def read_examples(
    source: Source,
    layout: Layout,
    task: str | None,
    decimal: str = "auto",
    read: Callable[[LabelledRows], tuple[pa.Table, np.ndarray]] = LabelledRows.read,
) -> Examples:
    """`task` is what the user asked for, if anything. `read` may give a sample of the rows."""
    if task is not None and task.lower() not in TASKS:
        raise InputError(f"--task {task} is unknown. Choose classification, multilabel or regression.")
    task = task and TASKS[task.lower()]
    in_lists = layout.separator is not None or pa.types.is_list(source.schema.field(layout.target).type)
    if task == "multilabel" and not in_lists:
        raise InputError(
            "--task multilabel needs the sign between a row's labels, as in --label-separator '|'."
        )
    if task == "regression" and layout.separator is not None:
        raise InputError(
            "--label-separator makes a column multi-label, so it cannot go with --task regression."
        )
    rows = LabelledRows(source, layout.target, layout.separator)
    table, numbers = read(rows)
    # Training needs a text column in one piece. Joined here, the pieces need not stay in memory beside it.
    table = pa.table(
        [plain(cells) if is_string(cells) else cells for cells in table.columns], table.column_names
    )
    pa.default_memory_pool().release_unused()
    y = table[layout.target]
    if task is None and is_list(y) and not (source.target or layout.separator):
        _refuse_lists_of_amounts(plain(y), layout.target)
    if task != "regression" and is_list(y):
        task = "multilabel"
    # The labels of fastText's format and the names of folders are classes, even if they are numbers.
    task = task or ("classification" if source.target and source.sparse is None else guess_task(y, decimal))
    if task == "regression" and not (valued := has_label(y, regression=True)).all():
        table, numbers = table.filter(valued), numbers[valued]
        rows.unlabelled += len(valued) - len(numbers)
    notes = [*source.notes, *layout.notes]
    if task == "classification" and is_string(y) and (sign := likely_separator(y)):
        notes.append(f"If '{sign}' joins several labels in a row's target, add --label-separator '{sign}'.")
    return Examples(table, numbers, layout, task, rows.left_out, notes)


def _refuse_lists_of_amounts(y: pa.Array, name: str) -> None:
    items = as_strings(y.flatten())
    if len(y.value_lengths().unique()) == 1 and matches(items, r"^-?[0-9]*\.[0-9]*[1-9]$").mean() > 0.5:
        raise InputError(
            *("Column ", ColumnName(name), f" has lists of amounts, such as {items[0]}. "),
            "To predict each of them, add --task regression; if they are labels, --task multilabel.",
        )


def _measures(table: pa.Table, name: str, flag: str, decimal: str, date_order: str) -> np.ndarray:
    """A column of weights or times, which must have a value in every row."""
    failure = InputError(
        f"{flag} needs {'dates or ' * (flag == '--time')}numbers, and column {quoted(name)} has others."
    )
    cells = table.select([name])
    (found,) = find_roles(cells, None, decimal, date_order)
    for role in (
        ["number"] if flag == "--weight" else ["date"] if found.role == "date" else ["number", "date"]
    ):
        try:
            (column,) = find_roles(cells, {name: role}, decimal, date_order)
        except InputError:
            continue
        values = (read_dates if role == "date" else read_numbers)(cells[name], column)
        wrong = np.isnan(values) | (values < 0 if flag == "--weight" else False)
        if wrong.any():
            row = int(wrong.argmax())
            cell = as_strings(cells[name])[row].as_py() or ""
            raise InputError(
                *("Column ", ColumnName(name), f" has {quoted(cell)} in ", Row(row + 1)),
                f", which {flag} cannot use. Correct that cell, or remove the row.",
            )
        return values
    raise failure
