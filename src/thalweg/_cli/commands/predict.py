"""thalweg predict"""

import sys
from dataclasses import replace
from typing import Annotated

from thalweg._cli.flags import (
    Answers,
    Jobs,
    Kept,
    ModelPath,
    MovedEncoder,
    Reading,
    TableOutput,
    expanded,
)
from thalweg._cli.parsing import Argument, Option
from thalweg._errors import InputError
from thalweg._wording import counted


def predict(
    model_path: ModelPath,
    options: Answers,
    reading: Reading,
    files: Annotated[
        list[str] | None,
        Argument(
            metavar="FILE",
            help="Tables, or plain text with a row a line. Standard input if none.",
            callback=expanded,
        ),
    ] = None,
    output: TableOutput = None,
    output_format: Annotated[
        str | None,
        Option(metavar="NAME", help="csv, tsv, jsonl, json or parquet, whatever the suffix."),
    ] = None,
    keep: Kept = None,
    embedding: MovedEncoder = None,
    n_jobs: Jobs = None,
) -> None:
    """Predict each row of a file, in order."""
    from thalweg._answers.columns import Answerer
    from thalweg._cli.output.writers import plan_table, write_tables
    from thalweg._compiled.threads import thread_count
    from thalweg._jobs.load import load_model
    from thalweg._jobs.predict import predict

    if not files and sys.stdin.isatty():
        raise InputError("There is no FILE to predict. Name one after the model, or pipe rows in.")
    files = files or ["-"]
    path, output_format = plan_table(output, [model_path, *files], output_format)
    model, threads = load_model(model_path, embedding), thread_count(n_jobs)
    answerer = Answerer(model, options, threads, rounded=path is None and sys.stdout.isatty())
    # Rows that are taken as they arrive may change their types, which a Parquet file cannot.
    reading, notes = replace(reading, live=output_format != "parquet"), list[str]()
    tables = predict(answerer, files, reading, keep or (), notes)
    rows = write_tables(tables, path, output_format, model.labels.separator or "|")
    if notes or path:
        from thalweg._cli.output.terminal import sign_off

        sign_off(notes, path, counted(rows, "row"))
