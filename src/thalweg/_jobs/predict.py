"""Answering each row of some files, and comparing their rows with the training rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._answers.columns import Answerer, beside
from thalweg._compiled.threads import one_ahead, thread_count
from thalweg._errors import InputError
from thalweg._files.columns import columns_named
from thalweg._files.model_input import ModelInput, open_for
from thalweg._files.rows import count_empty, ends_in_totals, starts_with_units
from thalweg._model.model import Model
from thalweg._model.trust.description import describe_uncovered
from thalweg._model.trust.drift import DriftMonitor
from thalweg._model.trust.prediction import Prediction
from thalweg._reading import ReadOptions
from thalweg._wording import counted

_MOST_FINDINGS = 5


def predict(
    answerer: Answerer, paths: Sequence[str], reading: ReadOptions, keep: Sequence[str], notes: list[str]
) -> Iterator[pa.Table]:
    """At least one table of answers, beside the columns to `keep`. After the last, `notes` are filled in."""
    model, source = answerer.model, open_for(answerer.model, paths, reading)
    kept = columns_named(source, keep, "keep")
    rows = ModelInput(model, source, reading.header, kept)
    monitor = DriftMonitor(model, gross=True) if model.profile else None

    def answered(batch: pa.Table, numbers: np.ndarray) -> Iterator[pa.Table]:
        for part, answers in rows.apply(partial(answerer.columns, monitor=monitor), batch, numbers):
            yield beside({name: part[name] for name in kept}, answers)

    empty, units, totals = 0, False, False
    # A thread that waits on a pipe would hold up the exit.
    reads_ahead = answerer.threads > 1 and all(Path(name).is_file() or Path(name).is_dir() for name in paths)
    for batch, numbers in one_ahead(rows.batches()) if reads_ahead else rows.batches():
        if batch.num_columns > 1:
            empty, totals = empty + count_empty(batch), ends_in_totals(batch, None)
            units |= numbers[0] == 1 and starts_with_units(batch)
        yield from answered(batch, numbers)
    if not rows.rows:
        yield from answered(source.schema.empty_table(), np.empty(0, int))

    remarks = {
        f"The predictions include {counted(empty, 'wholly empty row')}.": empty,
        "The first row looks like units, and has a prediction like any other.": units,
        "The last row looks like totals, and has a prediction like any other.": totals,
    }
    notes += [*rows.notes, *(text for text, due in remarks.items() if due), *_choices(answerer, rows.rows)]
    if monitor and (findings := monitor.findings()):
        notes += [finding["message"] for finding in findings[:_MOST_FINDINGS]]
        notes.append("Rows unlike the training rows may be predicted badly. thalweg drift gives the details.")


def _choices(answerer: Answerer, rows: int) -> Iterator[str]:
    """Notes on the predictions that are not simply the likeliest label."""
    options, rule, of_all = answerer.options, answerer.rule, f"of {counted(rows, 'prediction')} empty"
    if answerer.model.rule and not rule:
        yield "The model's decision rule was not applied, since --threshold takes its place."
    if rule and rule.precision:
        yield f"Left {answerer.abstained:,} {of_all}, by the rule for a precision of {rule.precision:g}."
    if rule and len(set(rule.weights)) > 1:
        yield "By the model's costs, each prediction is the cheapest answer, which may not be the likeliest."
    if options.interval and (text := describe_uncovered(answerer.model, options.interval)):
        yield text
    if options.min_confidence is not None:
        yield f"Left {answerer.unsure:,} {of_all}, as too unsure."
    elif answerer.unsure:
        threshold = 0.5 if options.threshold is None else options.threshold
        yield f"Left {answerer.unsure:,} {of_all}, as no label passes --threshold {threshold:g}."


def drift(model: Model, rows: Any, threads: int | None = None) -> list[dict[str, Any]]:
    """How the rows differ from the training rows. They are an X in memory, or a file's `ModelInput`."""
    monitor, threads = DriftMonitor(model), thread_count(threads)

    def add(X: Any) -> None:
        monitor.add(Prediction(model, X, threads))

    if not isinstance(rows, ModelInput):
        add(rows)
        return monitor.findings()
    for batch, numbers in rows.batches():
        list(rows.apply(add, batch, numbers))
    if not rows.rows:
        raise InputError(f"{rows.source.name} has no rows to compare. Give it at least a few.")
    return monitor.findings()
