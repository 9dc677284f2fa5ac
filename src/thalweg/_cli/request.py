"""What `train` was asked to read, and what it says of the rows that it finds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._cli.examples import Examples, Layout, read_examples
from thalweg._cli.rows import LabelledRows, column_named
from thalweg._cli.summary import describe_task
from thalweg._cli.terminal import plain
from thalweg._errors import InputError
from thalweg._reading import ReadOptions, Source, open_source
from thalweg._wording import counted


@dataclass(frozen=True)
class Request:
    """`columns` are the flags that name columns. A watcher may be on the far side of a cluster."""

    columns: dict[str, Any]
    reading: ReadOptions
    parameters: dict[str, Any]
    quiet: bool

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
        return examples

    def introduce(self, examples: Examples, rows: int, source: Source, watcher: Any) -> dict[str, Any]:
        """Say what the training rows are, and return the arguments of `fit` for any validation rows."""
        self._describe(examples, "Rows", rows, source, watcher)
        watcher.say("Task", *describe_task(examples, guessed=self.columns["task"] is None))
        return self._validation_rows(examples, watcher) if self.columns["validation"] else {}

    def _validation_rows(self, training: Examples, watcher: Any) -> dict[str, Any]:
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
        examples = read_examples(source, layout, training.task)
        self._describe(examples, "Held out", len(examples.numbers), source, watcher)
        return {"X_val": layout.X(examples.table), "y_val": examples.y}

    def _describe(self, examples: Examples, label: str, rows: int, source: Source, watcher: Any) -> None:
        left_out = f"; left out {examples.left_out}" if examples.left_out else ""
        watcher.say(label, plain(counted(rows, "row"), "bold"), f" from {source.name}{left_out}")
        if left_out and self.quiet:
            watcher.note(f"Left out {examples.left_out}.")
        for text in examples.notes:
            watcher.note(text)
