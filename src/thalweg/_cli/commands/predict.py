"""thalweg predict"""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from thalweg._cli.flags import ModelPath, MovedEncoder, Threshold, reading_flags, with_flags
from thalweg._cli.output.paths import check_output
from thalweg._cli.output.terminal import console, entry, note
from thalweg._errors import InputError
from thalweg._wording import counted

if TYPE_CHECKING:
    import pyarrow as pa

    from thalweg._cli.applying import Feeder
    from thalweg._cli.output.answers import Answers
    from thalweg._reading import ReadOptions


@with_flags(reading=reading_flags)
def predict(
    model_path: ModelPath,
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
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN,...", help="Copy these columns to the output.")
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", metavar="", help="Add a column for each class.")
    ] = False,
    threshold: Threshold = None,
    min_confidence: Annotated[
        float | None, typer.Option(metavar="P", help="Leave the prediction empty below this probability.")
    ] = None,
    embedding: MovedEncoder = None,
) -> None:
    """Predict each row of a file, in order."""
    from thalweg._cli.applying import Feeder, load_model, open_for
    from thalweg._cli.output.answers import Answers, checked_threshold
    from thalweg._cli.output.writers import choose_format, write_tables
    from thalweg._cli.rows import columns_named
    from thalweg._reading.source import expand

    if not files and sys.stdin.isatty():
        raise InputError("There is no FILE to predict. Name one after the model, or pipe rows in.")
    files = expand(files or ["-"])
    path = None if output == "-" else check_output(output, [model_path, *files], streams=True)
    output_format = choose_format(path, output_format)
    model = load_model(model_path, embedding)
    cutoff, on_screen = checked_threshold(model.labels, threshold), path is None and sys.stdout.isatty()
    answers = Answers(model.labels, probabilities, cutoff, min_confidence, on_screen)
    source = open_for(model, files, reading)
    kept = columns_named(source, keep, "--keep")
    feeder = Feeder(model, source, reading.header, kept, model.labels.name)
    write_tables(_predictions(feeder, answers, kept), path, output_format, model.labels.separator or "|")

    screen = console(stderr=True)
    for text in feeder.notes:
        note(screen, text)
    if min_confidence is not None or answers.unsure:
        cause = (
            "as too unsure"
            if min_confidence is not None
            else f"as no label passes --threshold {answers.threshold:g}"
        )
        note(screen, f"Left {answers.unsure:,} of {counted(feeder.rows, 'prediction')} empty, {cause}.")
    if path:
        entry(screen, "Saved", f"{path}, {counted(feeder.rows, 'row')}")


def _predictions(feeder: "Feeder", answers: "Answers", kept: list[str]) -> Iterator["pa.Table"]:
    import numpy as np
    import pyarrow as pa

    def joined(rows: pa.Table, outputs: np.ndarray) -> pa.Table:
        columns = answers.columns(outputs)
        return pa.table({f"input_{name}" if name in columns else name: rows[name] for name in kept} | columns)

    for batch in feeder.source.batches():
        feeder.inspect(batch)
        for rows, outputs in feeder.outputs(batch, feeder.rows + 1 + np.arange(batch.num_rows)):
            yield joined(rows, outputs)
    if not feeder.rows:
        yield joined(feeder.source.schema.empty_table(), np.empty((0, answers.labels.outputs)))
