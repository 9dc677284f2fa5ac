"""The files to train on, and what each of their columns is for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pyarrow as pa

from thalweg._errors import InputError
from thalweg._files.columns import column_named, columns_named, describe_columns, raw_matrix, read_measures
from thalweg._messages import Message, Parameter
from thalweg._model.model import Model
from thalweg._reading import ReadOptions, Source, open_source, sparse_matrix
from thalweg._schema.cells import plain
from thalweg._schema.column import Column
from thalweg._schema.matching import find_column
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
class TrainingFiles:
    """The files, and every setting of `train` that is not an estimator's parameter.

    With `stream` left at None, the rows' size decides. The cache then goes in `cache_folder`.
    """

    paths: Sequence[str]
    reading: ReadOptions = field(default_factory=ReadOptions)
    target: str | None = None
    task: str | None = None
    label_separator: str | None = None
    ignore: Sequence[str] = ()
    weight: str | None = None
    validation: Sequence[str] = ()
    unlabelled: Sequence[str] = ()
    described: str | None = None  # the heading over the classes in a file of descriptions
    group: str | None = None
    time: str | Literal[False] | None = None  # False holds out rows at random, even in date order
    stream: bool | None = None
    scheduler: str | None = None
    cache_folder: str | None = None

    def __post_init__(self) -> None:
        given = [Parameter(name) for name in ("validation", "group", "time") if getattr(self, name)]
        if len(given) > 1:
            raise InputError(given[0], " and ", given[1], " each decide what is held out. Give only one.")
        if self.task is not None and self.task.lower() not in TASKS:
            cure = " is unknown. Choose classification, multilabel or regression."
            raise InputError(Parameter("task", self.task), cure)
        if self.scheduler is not None and self.stream is not None:
            cause = Message(Parameter("stream"), " is for one machine. ")
            raise InputError(cause, "With ", Parameter("scheduler"), ", leave it out.")

    def open(self, paths: Sequence[str]) -> Source:
        named = tuple(name for name in (self.target, self.weight, self.group, self.time) if name)
        return open_source(paths, replace(self.reading, expected=named))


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
    decimal: str = "auto"
    date_order: str = "auto"
    weighs_classes: bool = False
    notes: list[str] = field(default_factory=list)

    def X(self, table: pa.Table) -> Any:
        if self.sparse is not None:
            return sparse_matrix(table, len(self.sparse), self.sparse.start)
        cells = table.select(self.inputs)
        if self.roles == "raw":
            return raw_matrix(cells.columns, [Column(name, "number") for name in self.inputs])
        return cells

    def arguments(self, table: pa.Table) -> dict[str, Any]:
        """The arguments of `fit` for these rows."""
        arguments, spelling = (
            {"X": self.X(table), "y": plain(table[self.target])},
            (self.decimal, self.date_order),
        )
        if self.weight:
            arguments["sample_weight"] = read_measures(table, self.weight, "weight", *spelling)
        if self.time:
            arguments["times"] = read_measures(table, self.time, "time", *spelling)
        if self.group:
            arguments["groups"] = plain(table[self.group])
        return arguments

    def continuing(self, model: Model, source: Source) -> "Layout":
        """The layout for training `model` further. Bare numbers must keep the places that they had."""
        if self.sparse is not None:
            first = model.summary.first_index if model.summary.first_index in (0, 1) else self.sparse.start
            known = range(first, first + model.encoder.n_features)
            note = f"Left out the features past index {known[-1]:,}, for which the model has no inputs."
            return replace(self, sparse=known, notes=[note] * (self.sparse.stop > known.stop))
        if names := model.summary.columns:
            return replace(self, inputs=[column_named(source, name, "from") for name in names])
        return self

    def of_validation(self, source: Source) -> "Layout":
        """The same columns in a file of validation rows."""
        if (source.sparse is None) != (self.sparse is None):
            cure = " file must be in the svmlight format if, and only if, the training file is."
            raise InputError("The ", Parameter("validation"), cure)
        roles = self.roles if isinstance(self.roles, dict) else {}
        needed = [self.target, *(name for name in self.inputs if roles.get(name) != "ignore")]
        target, *inputs = (column_named(source, name, "validation") for name in needed)
        return replace(self, target=target, inputs=inputs, notes=[])

    def stored_in(self, model: Model) -> Model:
        """The model with this layout in it, so that `predict` and `evaluate` need not be told again."""
        summary = model.summary
        if self.sparse is not None:
            summary = replace(summary, first_index=self.sparse.start)
        elif not model.encoder.columns:
            summary = replace(summary, columns=self.inputs)
        labels = replace(model.labels, name=self.target, separator=self.separator)
        return replace(model, labels=labels, summary=summary)


def lay_out(source: Source, files: TrainingFiles, parameters: Mapping[str, Any]) -> Layout:
    """Check the settings that name columns against the source."""
    asked = {"target": files.target or source.target, "weight": files.weight, "group": files.group}
    named = {}
    # With descriptions the file need have no labels, though a target that it lacks may be a slip.
    if parameters.get("descriptions") and (
        files.target in (None, files.described) or len(source.columns) == 1
    ):
        place = find_column(source.columns, name := asked.pop("target") or files.described or "label")
        named["target"] = name if place is None else source.columns[place]
    for key, own in (asked | {"time": files.time}).items():
        named |= {key: column_named(source, own, key)} if own else {}
    if (target := named.pop("target", None)) is None:
        other = (", or the classes with ", Parameter("descriptions")) * bool(parameters.get("teacher"))
        ask = Message("Name the column to predict with ", Parameter("target"), *other, ". ")
        raise InputError(ask, describe_columns(source))
    ignored, roles = columns_named(source, files.ignore, "ignore"), parameters.get("roles")
    given = {}
    if isinstance(roles, Mapping):
        given = {column_named(source, str(name), "roles"): role for name, role in roles.items()}
    if target in (*named.values(), *ignored, *given):
        cure = "which no other setting can name. Leave it out there."
        raise InputError(f"Column {quoted(target)} is the target, {cure}")
    if source.sparse is not None and (named or ignored or given or target != source.target):
        raise InputError(f"{source.name} is in the svmlight format, which has no columns to name.")
    _check_task(source, target, files)

    if source.weight:
        named["weight"] = source.weight
    inputs, notes = [name for name in source.columns if name != target], []
    spare = [name for name in source.spare if name not in (target, *given, *ignored, *named.values())]
    if spare and len(spare) < len(inputs):
        inputs = [name for name in inputs if name not in spare]
        if source.target is None:
            notes.append(f"Ignored the columns that have no name in the header: {listed(spare)}.")
    if source.sparse is None:
        ignored += [named[key] for key in ("weight", "group") if key in named and named[key] not in given]
    if all(name in ignored for name in inputs):
        cause = f"{source.name} has no column to learn from besides the target. "
        raise InputError(cause, describe_columns(source))
    if roles == "raw":
        inputs = [name for name in inputs if name not in ignored]
    return Layout(
        target,
        inputs,
        "raw" if roles == "raw" else given | dict.fromkeys(ignored, "ignore"),
        files.label_separator,
        **named,
        sparse=source.sparse,
        decimal=parameters.get("decimal", "auto"),
        date_order=parameters.get("date_order", "auto"),
        weighs_classes="class_weight" in parameters,
        notes=notes,
    )


def _check_task(source: Source, target: str, files: TrainingFiles) -> None:
    task, joined = files.task and TASKS[files.task.lower()], files.label_separator is not None
    if target not in source.columns:
        if joined or task not in (None, "classification"):
            raise InputError("Descriptions alone teach one class a row. For another task, label some rows.")
    elif task == "multilabel" and not (joined or pa.types.is_list(source.schema.field(target).type)):
        cause = " needs the sign between a row's labels, such as '|'. Give it with "
        raise InputError(Parameter("task", task), cause, Parameter("label_separator"), ".")
    if task == "regression" and joined:
        cause = " makes a column multi-label, so it cannot go with "
        raise InputError(Parameter("label_separator"), cause, Parameter("task", task), ".")
