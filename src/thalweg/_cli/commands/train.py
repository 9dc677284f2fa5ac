"""thalweg train"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thalweg._cli.flags import Files, option, reading_flags, with_flags
from thalweg._cli.output.paths import check_output
from thalweg._cli.output.terminal import console, entry
from thalweg._cli.training.parameters import parameter_flags
from thalweg._cli.training.reporting import ReportPath, plan_report, save_report
from thalweg._errors import InputError
from thalweg._messages import Parameter

if TYPE_CHECKING:
    from thalweg._reading import ReadOptions
    from thalweg._training.config.warm_start import WarmStart

_HELD_OUT, _LARGE = "Held-out rows", "Large data"
_SETTLED = ("roles", "init", "recipe", "embedding_prompt", "effort", "schedule", "engine", "device")
_INHERITED = ("class_weight", "precision", "costs", "max_size")


def column_flags(
    target: Annotated[
        str | None, typer.Option("--target", "-t", metavar="COLUMN", help="The column to predict.")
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
) -> dict[str, Any]:
    asked = dict(locals())
    holdouts = [f"--{flag}" for flag in ("validation", "group", "time") if asked[flag]]
    if len(holdouts) > 1:
        raise InputError(f"{' and '.join(holdouts)} each decide what is held out. Give only one.")
    return asked


@with_flags(columns=column_flags, reading=reading_flags, parameters=parameter_flags)
def train(
    files: Files,
    columns: dict[str, Any],
    reading: "ReadOptions",
    parameters: dict[str, Any],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="MODEL",
            help="Where to save the model; FILE's name with .thalweg if none.",
        ),
    ] = None,
    report: ReportPath = None,
    folds: Annotated[
        int | None, option(_HELD_OUT, "K", "Also cross-validate, and calibrate on every row.")
    ] = None,
    earlier: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Go on training this model, on new rows.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", metavar="", help="Go on from where the same command was stopped.")
    ] = False,
    verbose: Annotated[
        bool,
        typer.Option(
            "--verbose/--quiet",
            "-v/-q",
            metavar="",
            show_default=False,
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
    from thalweg._cli.training.request import Request
    from thalweg._cli.training.run import Run
    from thalweg._reading.source import expand
    from thalweg._training.config.options import checked_folds

    if scheduler is not None and stream is not None:
        raise InputError("--stream and --no-stream are for one machine. With --scheduler, leave them out.")
    files = expand(files)
    columns["validation"] = expand(columns["validation"] or ())
    inputs = [*files, *columns["validation"]]
    path = check_output(_default_output(files[0]) if output is None else output, inputs)
    start = None if earlier is None else _continued(earlier, columns, parameters, scheduler)
    request, folds = Request(columns, reading, parameters), None if folds is None else checked_folds(folds)
    run = Run(files, request, path, inputs, resume, stream, scheduler, folds, start)
    page = plan_report(report, path, inputs)
    with ProgressDisplay(quiet=not verbose) as display:
        result = run.train(display, for_report=page is not None)
    # Files come first, so that a closed pipe or a full log loses none.
    seconds, reported = time.perf_counter() - started, page and save_report(page, result, files)
    show_summary(result.model, path, seconds, display, continued=bool(start))
    if reported:
        entry(console(), "Report", reported)


def _continued(
    path: str, columns: dict[str, Any], parameters: dict[str, Any], scheduler: str | None
) -> "WarmStart":
    """The model's target, task and decision rule fill in for the flags that were left out."""
    from thalweg._cli.applying import load_model
    from thalweg._cli.training.examples import TASKS
    from thalweg._model.parameters import restored
    from thalweg._training.config.warm_start import WarmStart

    if scheduler is not None:
        raise InputError("--from continues a model on one machine. Leave out --scheduler.")
    model = load_model(path, parameters.pop("embedding", None))
    if fixed := [name for name in _SETTLED if name in parameters]:
        cause = " cannot change in a model that is continued. Leave it out, or leave out --from."
        raise InputError(Parameter(fixed[0]), cause, kind="parameter")
    labels = model.labels
    task, asked = TASKS[labels.task], (columns["task"] or "").lower()
    if TASKS.get(asked, task) != task:
        raise InputError(f"The task of {path} is {task}. Leave out --task, or leave out --from.")
    known = {"target": labels.name, "task": labels.task, "label_separator": labels.separator}
    columns.update({flag: value for flag, value in known.items() if columns[flag] is None})
    inherited = restored(model.summary.parameters, dict.fromkeys(_INHERITED))
    parameters.update(inherited | parameters)
    if model.summary.columns:
        parameters["roles"] = "raw"
    return WarmStart(model)


def _default_output(file: str) -> str:
    stem = "model" if file == "-" else Path(Path(file).absolute().name.removesuffix(".gz")).stem
    return f"{stem or 'model'}.thalweg"
