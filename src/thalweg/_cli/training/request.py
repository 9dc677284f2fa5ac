"""What `train` was asked to read, and an overview of the rows that it finds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._cli.output.progress import Overview
from thalweg._cli.output.summary import describe_task
from thalweg._cli.rows import LabelledRows, column_named
from thalweg._cli.training.examples import Examples, Layout, read_examples
from thalweg._errors import InputError
from thalweg._reading import ReadOptions, Source, limits, open_source


@dataclass(frozen=True)
class Request:
    """`columns` are the flags that name columns. On a cluster it travels to the workers."""

    columns: dict[str, Any]
    reading: ReadOptions
    parameters: dict[str, Any]

    @property
    def spelling(self) -> tuple[str, str]:
        return self.parameters.get("decimal", "auto"), self.parameters.get("date_order", "auto")

    def open(self, files: list[str]) -> Source:
        named = (self.columns[flag] for flag in ("target", "weight", "group", "time"))
        return open_source(files, replace(self.reading, expected=tuple(filter(None, named))))

    def examples(
        self, source: Source, layout: Layout, read: Callable[[LabelledRows], tuple[pa.Table, np.ndarray]]
    ) -> Examples:
        examples = read_examples(source, layout, self.columns["task"], self.spelling[0], read)
        if examples.task == "regression" and "class_weight" in self.parameters:
            raise InputError(
                "--class-weight is for classes, and the target is a number. Use --weight COLUMN."
            )
        if source.sparse is not None:
            values = sum(len(chunk.flatten()) for chunk in examples.table["indices"].chunks)
            limits.check_sparse_width(source.sparse.stop - 1, values, source.name)
        return examples

    def describe(
        self, examples: Examples, rows: int, source: Source
    ) -> tuple[list[Overview], dict[str, Any]]:
        """What the rows are, and the arguments of `fit` for any validation rows."""
        task = describe_task(examples, guessed=self.columns["task"] is None)
        overview = Overview("Rows", rows, source.name, examples.left_out, examples.notes, task)
        if not self.columns["validation"]:
            return [overview], {}
        source, held = self._validation_rows(examples)
        described = Overview("Held out", len(held.numbers), source.name, held.left_out, held.notes)
        return [overview, described], {"X_val": held.layout.X(held.table), "y_val": held.y}

    def _validation_rows(self, training: Examples) -> tuple[Source, Examples]:
        source, layout = self.open(self.columns["validation"]), training.layout
        if (source.sparse is None) != (layout.sparse is None):
            raise InputError("The --validation file must be in the svmlight format if, and only if, FILE is.")
        roles = layout.roles if isinstance(layout.roles, dict) else {}
        needed = [name for name in layout.inputs if roles.get(name) != "ignore"]
        layout = replace(
            layout,
            target=column_named(source, layout.target, "--validation"),
            inputs=[column_named(source, name, "--validation") for name in needed],
            notes=[],
        )
        return source, read_examples(source, layout, training.task)
