"""thalweg predict"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from thalweg._cli.flags import Jobs, Kept, ModelPath, MovedEncoder, answer_flags, reading_flags, with_flags
from thalweg._cli.output.paths import check_output
from thalweg._cli.output.terminal import console, entry, note
from thalweg._errors import InputError
from thalweg._wording import counted

if TYPE_CHECKING:
    import pyarrow as pa

    from thalweg._answers.columns import Answerer
    from thalweg._answers.options import AnswerOptions
    from thalweg._cli.applying import Feeder
    from thalweg._reading import ReadOptions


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
    from thalweg._reading.source import expand

    if not files and sys.stdin.isatty():
        raise InputError("There is no FILE to predict. Name one after the model, or pipe rows in.")
    files = expand(files or ["-"])
    path = None if output == "-" else check_output(output, [model_path, *files], streams=True)
    output_format = choose_format(path, output_format)
    model = load_model(model_path, embedding)
    answerer = Answerer(model, options, thread_count(n_jobs), rounded=path is None and sys.stdout.isatty())
    # Rows that are taken as they arrive may change their types, which a Parquet file cannot.
    source = open_for(model, files, replace(reading, live=output_format != "parquet"))
    kept = columns_named(source, keep, "--keep")
    feeder = Feeder(model, source, reading.header, kept, model.labels.name)
    write_tables(_predictions(feeder, answerer, kept), path, output_format, model.labels.separator or "|")

    screen = console(stderr=True)
    for text in feeder.notes:
        note(screen, text)
    if options.min_confidence is not None or answerer.unsure:
        cause = (
            "as too unsure"
            if options.min_confidence is not None
            else f"as no label passes --threshold {options.threshold or 0.5:g}"
        )
        note(screen, f"Left {answerer.unsure:,} of {counted(feeder.rows, 'prediction')} empty, {cause}.")
    if path:
        entry(screen, "Saved", f"{path}, {counted(feeder.rows, 'row')}")


def _predictions(feeder: "Feeder", answerer: "Answerer", kept: list[str]) -> Iterator["pa.Table"]:
    import numpy as np

    from thalweg._answers.columns import beside

    def answered(batch: "pa.Table") -> Iterator["pa.Table"]:
        feeder.inspect(batch)
        for rows, answers in feeder.apply(answerer.columns, batch, feeder.rows + 1 + np.arange(len(batch))):
            yield beside({name: rows[name] for name in kept}, answers)

    for batch in feeder.source.batches():
        yield from answered(batch)
    if not feeder.rows:
        yield from answered(feeder.source.schema.empty_table())
