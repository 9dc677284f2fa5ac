"""Labelled rows to score models on, in memory or in files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._compiled.threads import thread_count
from thalweg._errors import InputError, locating_rows
from thalweg._features.encoder import read_input
from thalweg._files.columns import (
    column_named,
    column_of,
    columns_named,
    describe_columns,
    names_of,
    read_measures,
)
from thalweg._files.model_input import ModelInput, open_for
from thalweg._files.rows import LabelledRows, locator
from thalweg._messages import Parameter
from thalweg._metrics.evaluation import Evaluation
from thalweg._model.model import Model
from thalweg._reading import ReadOptions
from thalweg._schema.frames import is_collection
from thalweg._schema.matching import find_column
from thalweg._training.progress import Observer
from thalweg._wording import counted


@dataclass(frozen=True)
class LabelledArrays:
    """The arguments of an estimator's `evaluate`, which may be Dask collections."""

    X: Any
    y: Any
    sample_weight: Any = None
    n_jobs: int | None = None
    groups: Any = None
    by: Any = None
    left_out = 0

    def add_to(self, evaluations: Sequence[Evaluation]) -> None:
        by = self._slicing_columns()
        if (groups := self.groups) is None:
            groups = _group_column([own.model for own in evaluations], names_of(self._table))
        groups = column_of(self._table, groups, "groups")[1] if isinstance(groups, str) else groups
        if not is_collection(self.X):
            for evaluation in evaluations:
                answers = evaluation.answers(self._table, thread_count(self.n_jobs))
                evaluation.add(answers, self.y, self.sample_weight, groups, by)
            return
        from thalweg._training.data.collections import gather

        # One pass for all the models, since a second may bring the rows in another order.
        def answer(X: Any) -> np.ndarray:
            each = [evaluation.answers(X) for evaluation in evaluations]
            return np.rec.fromarrays(each, [(str(k), float, own.shape[1:]) for k, own in enumerate(each)])

        given = {"X": self.X, "y": self.y, "sample_weight": self.sample_weight, "groups": groups}
        answers, y, weight, groups, *cells = gather(given | {f"by {name}": by[name] for name in by}, answer)
        for k, evaluation in enumerate(evaluations):
            evaluation.add(answers[str(k)], y, weight, groups, dict(zip(by, cells, strict=True)))

    def _slicing_columns(self) -> dict[str, Any]:
        """`by` is a column's name, a list of names, a mapping from names to cells, or one column's cells."""
        if (by := self.by) is None or isinstance(by, Mapping):
            return {str(name): cells for name, cells in (by or {}).items()}
        cells = not isinstance(by, str | list | tuple) or (
            not isinstance(by, str) and len(by) > len(set(map(str, by)))  # names do not recur
        )
        if cells:
            return {str(getattr(by, "name", None) or "by"): by}
        names = [by] if isinstance(by, str) else by
        return {str(name): column_of(self._table, name, "by")[1] for name in names}

    @cached_property
    def _table(self) -> Any:
        return self.X if is_collection(self.X) else read_input(self.X)


def _group_column(models: Sequence[Model], names: Sequence[Any]) -> str | None:
    """The column that a model's training rows were grouped by, if these rows have it too."""
    remembered = (model.seen.group for model in models if model.seen.group)
    return next((name for name in remembered if find_column([*map(str, names)], name) is not None), None)


@dataclass
class LabelledFile:
    """The labels are where the first model's training had them, unless `target` says otherwise.

    Once the rows are read, `left_out` counts those with no label, and `notes` has what the user should know.
    """

    paths: Sequence[str]
    reading: ReadOptions
    target: str | None = None
    label_separator: str | None = None
    weight: str | None = None
    group: str | None = None
    by: Sequence[str] = ()
    observer: Observer = field(default_factory=Observer)
    left_out: int = 0
    notes: list[str] = field(default_factory=list)

    def add_to(self, evaluations: Sequence[Evaluation]) -> None:
        rows, inputs = self._open([evaluation.model for evaluation in evaluations])
        for batch, numbers in self._batches(rows, inputs):
            with locating_rows(locator(rows.source, numbers)):
                weights = read_measures(batch, self.weight, "weight") if self.weight else None
            for own, evaluation in zip(inputs, evaluations, strict=True):
                answer, start = partial(evaluation.answers, threads=thread_count(None)), 0
                for part, answers in own.apply(answer, batch, numbers):
                    with locating_rows(locator(rows.source, numbers[start:])):
                        weight = None if weights is None else weights[start : start + len(part)]
                        groups, by = self.group and part[self.group], {name: part[name] for name in self.by}
                        evaluation.add(answers, part[rows.target], weight, groups, by)
                    start += len(part)

    def sample(self, model: Model, most: int) -> tuple[Any, Any]:
        """X and y of all the rows, or of `most` random ones."""
        (rows, inputs), random = self._open([model]), np.random.default_rng(0)
        keys, tables, numbers = np.empty(0), list[pa.Table](), np.empty(0, int)
        for batch, more in self._batches(rows, inputs):
            keys = np.append(keys, random.random(len(more)))
            kept = np.sort(np.argsort(keys)[:most])
            tables = [pa.concat_tables([*tables, batch]).take(kept)]
            keys, numbers = keys[kept], np.append(numbers, more)[kept]
        y = tables[0][rows.target]
        with locating_rows(locator(rows.source, numbers)):
            y = model.labels.values(y) if model.labels.task == "regression" else y
        return inputs[0].whole(tables[0], numbers), y

    def _open(self, models: Sequence[Model]) -> tuple[LabelledRows, list[ModelInput]]:
        labels, several = models[0].labels, models[0].labels.task == "multilabel"
        if self.label_separator is not None and not several:
            cause = " is for multi-label models, and this is not one. Leave it out."
            raise InputError(Parameter("label_separator"), cause)
        source = open_for(models[0], self.paths, self.reading, self.target or labels.name or "label")
        name = self.target or source.target or labels.name or ("label" if "label" in source.columns else None)
        if name is None:
            cure = "Name the column of true labels with "
            raise InputError(cure, Parameter("target"), ". ", describe_columns(source))
        separator = (self.label_separator or labels.separator or "|") if several else None
        rows = LabelledRows(
            source, column_named(source, name, "target"), separator, labels.task == "regression", known=labels
        )
        self.weight = self.weight and column_named(source, self.weight, "weight")
        self.group = self.group or _group_column(models, source.columns)
        self.group = column_named(source, self.group, "group") if self.group else None
        self.by = columns_named(source, self.by, "by")
        # A column that the rows are grouped or sliced by may be one of the model's too.
        inputs = [column.name for model in models for column in model.encoder.columns]
        positional = not self.reading.header or not models[0].encoder.named
        spare = len(source.columns) > models[0].encoder.n_features + 1 + bool(self.weight)
        others = [
            name for name in (self.group, *self.by) if name and positional and spare and name not in inputs
        ]
        kept = [*([self.weight] if self.weight else []), *others]
        return rows, [ModelInput(model, source, self.reading.header, kept, rows.target) for model in models]

    def _batches(self, rows: LabelledRows, inputs: list[ModelInput]) -> Iterator[tuple[pa.Table, np.ndarray]]:
        done = 0
        for batch, numbers in rows.batches():
            if len(numbers):
                yield batch, numbers
            self.observer.advance(done := done + len(numbers), 0, counted(done, "row"))
        if not done:
            raise rows.no_rows()
        self.left_out = rows.left_out.total()
        self.notes = list(dict.fromkeys(text for own in inputs for text in own.notes))
        self.notes += [f"Left out {rows.describe_left_out()}."] * bool(self.left_out)
