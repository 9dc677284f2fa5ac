"""One run of `train`: its files and settings, and what becomes of the model when it ends or is stopped."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import thalweg
from thalweg._cli.examples import Examples, Layout, lay_out, read_examples
from thalweg._cli.outputs import check_output, writing
from thalweg._cli.rows import column_named, counting_rows
from thalweg._cli.summary import describe_task
from thalweg._cli.terminal import counted, plain
from thalweg._cli.watching import Watcher
from thalweg._errors import InputError
from thalweg._reading import ReadOptions, Source, open_source
from thalweg._training.checkpoint import Checkpoint


@dataclass
class Run:
    """`columns` are the flags that name columns, and `inputs` every path that must not be written over."""

    files: list[str]
    columns: dict[str, Any]
    reading: ReadOptions
    parameters: dict[str, Any]
    output: Path
    inputs: list[str]
    resume: bool
    estimator: Any = None

    def train(self, watcher: Watcher) -> Any:
        checkpoint_path = check_output(f"{self.output}.checkpoint", self.inputs)
        checkpoint = Checkpoint(checkpoint_path, self.resume)
        source = self.open(self.files)
        layout = lay_out(source, self.columns, self.parameters.get("roles"))
        try:
            with writing(checkpoint_path):
                self._fit_in_memory(source, layout, watcher, checkpoint)
        except KeyboardInterrupt:
            self._keep_what_there_is(layout, checkpoint_path, watcher)
            raise
        self._save(layout, self.output)
        checkpoint.remove()
        return self.estimator

    def open(self, files: list[str]) -> Source:
        named = (self.columns[flag] for flag in ("target", "weight", "group", "time"))
        return open_source(files, replace(self.reading, expected=tuple(filter(None, named))))

    def new_estimator(self, layout: Layout, task: str) -> Any:
        parameters = self.parameters | {"roles": layout.roles or "auto"}
        if task == "regression" and "class_weight" in parameters:
            raise InputError(
                "--class-weight is for classes, and the target is a number. Use --weight COLUMN."
            )
        self.estimator = (thalweg.Regressor if task == "regression" else thalweg.Classifier)(**parameters)
        return self.estimator

    def _fit_in_memory(
        self, source: Source, layout: Layout, watcher: Watcher, checkpoint: Checkpoint
    ) -> None:
        spelling = [self.parameters.get(name, "auto") for name in ("decimal", "date_order")]
        examples = read_examples(source, layout, self.columns["task"], spelling[0])
        _introduce(examples, "Rows", source, watcher)
        watcher.say("Task", *describe_task(examples, guessed=self.columns["task"] is None))
        arguments = examples.arguments(*spelling)
        if self.columns["validation"]:
            arguments |= self._validation_rows(examples, watcher)
        watcher.row_numbers = examples.numbers
        estimator = self.new_estimator(layout, examples.task)
        with counting_rows(examples.numbers):
            estimator._fit(**arguments, observer=watcher, checkpoint=checkpoint)

    def _validation_rows(self, training: Examples, watcher: Watcher) -> dict[str, Any]:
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
        _introduce(examples, "Held out", source, watcher)
        return {"X_val": layout.X(examples.table), "y_val": examples.y}

    def _save(self, layout: Layout, path: Path) -> None:
        """Store how the file was laid out, so that `predict` and `evaluate` need not be told again."""
        model = self.estimator._model
        labels = replace(model.labels, name=layout.target, separator=layout.separator)
        summary = dict(model.summary)
        if layout.sparse is not None:
            summary["first_index"] = layout.sparse.start
        elif not model.encoder.columns:
            summary["columns"] = layout.inputs
        self.estimator._model = replace(model, labels=labels, summary=summary)
        with writing(path):
            self.estimator.save(path)

    def _keep_what_there_is(self, layout: Layout, checkpoint: Path, watcher: Watcher) -> None:
        watcher.quiet = False
        watcher.say("Stopped", "by Ctrl-C")
        if getattr(self.estimator, "_model", None) is not None:
            path = self.output
            if path.exists():
                path = check_output(path.with_suffix(f".partial{path.suffix}"), self.inputs)
            self._save(layout, path)
            watcher.say("Saved", f"the best model so far as {path}")
        if checkpoint.exists():
            watcher.say(
                "Next", "Run the same command with ", plain("--resume", "bold"), " to go on from here."
            )


def _introduce(examples: Examples, label: str, source: Source, watcher: Watcher) -> None:
    left_out = f"; left out {examples.left_out}" if examples.left_out else ""
    rows = counted(len(examples.numbers), "row")
    watcher.say(label, plain(rows, "bold"), f" from {source.name}{left_out}")
    if left_out and watcher.quiet:
        watcher.note(f"Left out {examples.left_out}.")
    for text in examples.notes:
        watcher.note(text)
