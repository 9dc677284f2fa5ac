"""A labelled file, read for models that are trained already: for `evaluate`, `compare` and `explain`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from thalweg._cli.applying import Feeder, open_for
from thalweg._cli.output.progress import ProgressDisplay
from thalweg._cli.output.terminal import console, note
from thalweg._cli.rows import LabelledRows, column_named, counting_rows, describe_columns
from thalweg._cli.training.examples import _measures
from thalweg._errors import InputError
from thalweg._metrics.evaluation import Evaluation
from thalweg._model.model import Model
from thalweg._reading import ReadOptions
from thalweg._wording import counted


class LabelledFile:
    """The target is where the first model's training had it, unless `target` says otherwise."""

    def __init__(
        self,
        models: Sequence[Model],
        files: list[str],
        reading: ReadOptions,
        target: str | None,
        label_separator: str | None,
        weight: str | None = None,
    ) -> None:
        labels = models[0].labels
        if label_separator is not None and labels.task != "multilabel":
            raise InputError(
                "--label-separator is for multi-label models, and this is not one. Leave it out."
            )
        source = open_for(models[0], files, reading, target or labels.name or "label")
        name = target or source.target or labels.name or ("label" if "label" in source.columns else None)
        if name is None:
            raise InputError(f"Name the column of true labels with --target. {describe_columns(source)}")
        separator = (label_separator or labels.separator or "|") if labels.task == "multilabel" else None
        self.rows = LabelledRows(
            source, column_named(source, name, "--target"), separator, labels.task == "regression"
        )
        self.weight = weight and column_named(source, weight, "--weight")
        self.feeders = [
            Feeder(model, source, reading.header, [self.weight] if self.weight else [], self.rows.target)
            for model in models
        ]

    def batches(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Each with its rows' numbers."""
        done = 0
        with progress("Reading") as display:
            for batch, numbers in self.rows.batches():
                if len(numbers):
                    yield batch, numbers
                count_rows(display, done := done + len(numbers))
        if not done:
            raise self.rows.no_rows()

    def evaluate(self, evaluations: Sequence[Evaluation]) -> None:
        """Add every row to each model's evaluation."""
        for batch, numbers in self.batches():
            with counting_rows(numbers):
                weights = _measures(batch, self.weight, "--weight", "auto", "auto") if self.weight else None
            for feeder, evaluation in zip(self.feeders, evaluations, strict=True):
                answer, start = partial(evaluation.answers, threads=feeder.threads), 0
                for part, answers in feeder.apply(answer, batch, numbers):
                    with counting_rows(numbers[start:]):
                        weight = None if weights is None else weights[start : start + len(part)]
                        evaluation.add(answers, part[self.rows.target], weight)
                    start += len(part)

    def sample(self, most: int) -> tuple[Any, Any]:
        """X and y of all the rows, or of `most` random ones."""
        random, keys, tables, numbers = (
            np.random.default_rng(0),
            np.empty(0),
            list[pa.Table](),
            np.empty(0, int),
        )
        for batch, more in self.batches():
            keys = np.append(keys, random.random(len(more)))
            kept = np.sort(np.argsort(keys)[:most])
            tables = [pa.concat_tables([*tables, batch]).take(kept)]
            keys, numbers = keys[kept], np.append(numbers, more)[kept]
        labels, y = self.feeders[0].model.labels, tables[0][self.rows.target]
        with counting_rows(numbers):
            y = labels.values(y) if labels.task == "regression" else y
        return whole_input(self.feeders[0], tables[0], numbers), y

    @property
    def left_out(self) -> int:
        return self.rows.unlabelled + self.rows.empty + self.rows.totals

    def show_notes(self) -> None:
        screen, left_out = console(stderr=True), self.rows.left_out
        for text in dict.fromkeys(text for feeder in self.feeders for text in feeder.notes):
            note(screen, text)
        if left_out:
            note(screen, f"Left out {left_out}.")


def whole_input(feeder: Feeder, table: pa.Table, numbers: np.ndarray) -> Any:
    """The model's X for some rows. A bad cell is found here, while the rows still have their numbers."""

    def checked(X: Any) -> Any:
        feeder.model.encoder.transform(X)
        return X

    parts = [X for _, X in feeder.apply(checked, table, numbers)]
    if isinstance(parts[0], pa.Table):
        return pa.concat_tables(parts)
    return sparse.vstack(parts) if sparse.issparse(parts[0]) else np.vstack(parts)


@contextmanager
def progress(stage: str) -> Iterator[ProgressDisplay]:
    """A bar on a terminal, and nothing in a log."""
    with ProgressDisplay(quiet=not console(stderr=True).is_interactive) as display:
        display.stage(stage)
        yield display


def count_rows(display: ProgressDisplay, rows: int) -> None:
    """Where the total is unknown."""
    display.advance(rows, None, counted(rows, "row"))  # type: ignore[arg-type]
