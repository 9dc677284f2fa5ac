"""thalweg predict"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thalweg._cli.flags import Jobs, Kept, ModelPath, MovedEncoder, answer_flags, reading_flags, with_flags
from thalweg._cli.output.paths import check_output
from thalweg._errors import InputError
from thalweg._wording import counted

if TYPE_CHECKING:
    import pyarrow as pa

    from thalweg._answers.columns import Answerer, Columns
    from thalweg._answers.options import AnswerOptions
    from thalweg._cli.applying import Feeder
    from thalweg._reading import ReadOptions

_MOST_FINDINGS = 5


@with_flags(options=answer_flags, reading=reading_flags)
def predict(
    model_path: ModelPath,
    options: "AnswerOptions",
    reading: "ReadOptions",
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE", help="Tables, or plain text with a row a line. Standard input if none."
        ),
    ] = None,
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            show_default=False,
            help="A .csv, .parquet or .jsonl file. Standard output if none.",
        ),
    ] = "-",
    output_format: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="csv, tsv, jsonl, json or parquet, whatever the suffix."),
    ] = None,
    keep: Kept = None,
    embedding: MovedEncoder = None,
    n_jobs: Jobs = None,
) -> None:
    """Predict each row of a file, in order."""
    from thalweg._answers.columns import Answerer
    from thalweg._cli.applying import Feeder, load_model, open_for
    from thalweg._cli.output.writers import choose_format, write_tables
    from thalweg._cli.rows import columns_named
    from thalweg._compiled.threads import thread_count
    from thalweg._model.trust.drift import DriftMonitor
    from thalweg._reading.source import expand

    if not files and sys.stdin.isatty():
        raise InputError("There is no FILE to predict. Name one after the model, or pipe rows in.")
    files = expand(files or ["-"])
    path = None if output == "-" else check_output(output, [model_path, *files], streams=True)
    output_format = choose_format(path, output_format)
    model, threads = load_model(model_path, embedding), n_jobs if n_jobs is None else thread_count(n_jobs)
    answerer = Answerer(model, options, threads, rounded=path is None and sys.stdout.isatty())
    # Rows that are taken as they arrive may change their types, which a Parquet file cannot.
    source = open_for(model, files, replace(reading, live=output_format != "parquet"))
    kept = columns_named(source, keep, "--keep")
    feeder = Feeder(model, source, reading.header, kept, model.labels.name)
    monitor = DriftMonitor(model, gross=True) if model.profile else None
    answer = partial(answerer.columns, monitor=monitor)
    write_tables(_predictions(feeder, answer, kept), path, output_format, model.labels.separator or "|")

    drift = [finding["message"] for finding in monitor.findings()] if monitor else []
    notes = [*feeder.notes, *_choice_notes(answerer, feeder.rows), *drift[:_MOST_FINDINGS]]
    if drift:
        notes.append("Rows unlike the training rows may be predicted badly. thalweg drift gives the details.")
    if notes or path:
        _report(notes, f"{path}, {counted(feeder.rows, 'row')}" if path else None)


def _report(notes: list[str], saved: str | None) -> None:
    from thalweg._cli.output.terminal import console, entry, note

    screen = console(stderr=True)
    for text in notes:
        note(screen, text)
    if saved:
        entry(screen, "Saved", saved)


def _choice_notes(answerer: "Answerer", rows: int) -> Iterator[str]:
    options, rule, of_all = answerer.options, answerer.rule, f"of {counted(rows, 'prediction')} empty"
    if answerer.model.rule and not rule:
        yield "The model's decision rule was not applied, since --threshold takes its place."
    if rule and rule.precision:
        yield f"Left {answerer.abstained:,} {of_all}, by the rule for a precision of {rule.precision:g}."
    if rule and len(set(rule.weights)) > 1:
        yield "By the model's costs, each prediction is the cheapest answer, which may not be the likeliest."
    if options.min_confidence is not None:
        yield f"Left {answerer.unsure:,} {of_all}, as too unsure."
    elif answerer.unsure:
        threshold = 0.5 if options.threshold is None else options.threshold
        yield f"Left {answerer.unsure:,} {of_all}, as no label passes --threshold {threshold:g}."


def _predictions(
    feeder: "Feeder", answer: Callable[[Any], "Columns"], kept: list[str]
) -> Iterator["pa.Table"]:
    import numpy as np

    from thalweg._answers.columns import beside

    def answered(batch: "pa.Table") -> Iterator["pa.Table"]:
        feeder.inspect(batch)
        for rows, answers in feeder.apply(answer, batch, feeder.rows + 1 + np.arange(len(batch))):
            yield beside({name: rows[name] for name in kept}, answers)

    for batch in feeder.source.batches():
        yield from answered(batch)
    if not feeder.rows:
        yield from answered(feeder.source.schema.empty_table())
