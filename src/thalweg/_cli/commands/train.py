"""thalweg train"""

import os
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from thalweg._cli.flags import Files, Reading, expanded, option
from thalweg._cli.output.terminal import console, entry
from thalweg._cli.parsing import Option
from thalweg._cli.training.parameters import Parameters
from thalweg._errors import InputError
from thalweg._parameters.table import TEACHING

_HELD_OUT, _LARGE = "Held-out rows", "Large data"


def column_flags(
    target: Annotated[
        str | None, Option("--target", "-t", metavar="COLUMN", help="The column to predict.")
    ] = None,
    task: Annotated[
        str | None, option("Columns", "NAME", "classification, multilabel or regression.")
    ] = None,
    label_separator: Annotated[
        str | None, option("Columns", "SIGN", "What joins a row's several labels, such as '|'.")
    ] = None,
    ignore: Annotated[list[str] | None, option("Columns", "COLUMN,...", "Columns not to learn from.")] = None,
    weight: Annotated[str | None, option("Columns", "COLUMN", "Each row's weight.")] = None,
    validation: Annotated[
        list[str] | None, option(_HELD_OUT, "FILE", "Use these rows as the held-out ones.")
    ] = None,
    group: Annotated[
        str | None, option(_HELD_OUT, "COLUMN", "Hold out whole groups, such as customers.")
    ] = None,
    time: Annotated[str | None, option(_HELD_OUT, "COLUMN", "Hold out the latest rows.")] = None,
    no_time: Annotated[
        bool, option(_HELD_OUT, "", "Hold out rows at random, even if they are in date order.", "--no-time")
    ] = False,
) -> dict[str, Any]:
    asked = dict(locals(), ignore=ignore or (), validation=expanded(validation))
    if asked.pop("no_time") and time:
        raise InputError("--time holds out the latest rows, and --no-time does not. Give only one.")
    return asked | {"time": False if no_time else time}


Columns = Annotated[dict[str, Any], column_flags]


def train(
    files: Files,
    columns: Columns,
    reading: Reading,
    parameters: Parameters,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="MODEL",
            help="Where to save the model; FILE's name with .thalweg if none.",
        ),
    ] = None,
    unlabelled: Annotated[
        list[str] | None, option(TEACHING, "FILE", "More rows, with no labels, for the teacher to label.")
    ] = None,
    report: Annotated[
        str | None, Option("--report", metavar="PAGE", help="Also write a report, as one HTML file.")
    ] = None,
    folds: Annotated[
        int | None, option(_HELD_OUT, "K", "Also cross-validate, and calibrate on every row.")
    ] = None,
    earlier: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Go on training this model, on new rows.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from where the same command was stopped.")
    ] = False,
    verbose: Annotated[
        bool,
        Option(
            "--verbose/--quiet",
            "-v/-q",
            help="Quiet prints only notes and the result.",
        ),
    ] = True,
    stream: Annotated[
        bool | None,
        option(
            _LARGE,
            "",
            "Train from a cache on disk, or in memory. By default, size decides.",
            "--stream/--no-stream",
        ),
    ] = None,
    scheduler: Annotated[
        str | None, option(_LARGE, "ADDRESS", "Train on this Dask cluster. Each file is read by one worker.")
    ] = None,
) -> None:
    """Learn to predict a column from a labelled file, and save the model."""
    started = time.perf_counter()
    from thalweg._cli.output.progress import ProgressDisplay
    from thalweg._cli.output.summary import show_summary
    from thalweg._cli.training.saving import Outputs
    from thalweg._files.layout import TrainingFiles
    from thalweg._jobs.load import load_model
    from thalweg._jobs.train import train
    from thalweg._reading.source import expand

    pile = expand(unlabelled or ())
    inputs = [*files, *columns["validation"], *pile, *filter(None, [parameters.get("descriptions")])]
    outputs = Outputs(_default_output(files[0]) if output is None else output, report, inputs, resume)
    # The system's temporary folder is often in memory itself.
    folder = os.environ.get("TMPDIR") or str(outputs.model.absolute().parent)
    rows = TrainingFiles(
        files, reading, **columns, unlabelled=pile, stream=stream, scheduler=scheduler, cache_folder=folder
    )
    start = None if earlier is None else load_model(earlier)
    with ProgressDisplay(quiet=not verbose) as display:
        run = partial(train, rows, parameters, display, outputs.checkpoint, earlier=start, folds=folds)
        result = outputs.save(partial(run, for_report=bool(report)), display)
    seconds = time.perf_counter() - started
    if outputs.report:  # before the summary, so that a closed pipe or a full log loses no file
        from thalweg._explain.report import write_report

        quotes = write_report(result.model, outputs.report, result.held_out, files, command=True)
    show_summary(result.model, outputs.model, seconds, display)
    if outputs.report:
        entry(console(), "Report", str(outputs.report), ", which quotes rows of the data" * quotes)


def _default_output(file: str) -> str:
    stem = "model" if file == "-" else Path(Path(file).absolute().name.removesuffix(".gz")).stem
    return f"{stem or 'model'}.thalweg"
