"""`train --report`: checking the page's path before the run, and writing the page after it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thalweg._cli.outputs import check_output, writing
from thalweg._cli.terminal import console, entry
from thalweg._errors import InputError

if TYPE_CHECKING:
    from thalweg._training.progress import Observer

ReportPath = Annotated[
    str | None, typer.Option("--report", metavar="PAGE", help="Also write a report, as one HTML file.")
]


def plan_report(page: str | None, model_path: Path, inputs: list[str], observer: "Observer") -> Path | None:
    """Where the report will go, if one was asked for. `observer` will then be left the held-out rows."""
    if page is None:
        return None
    try:
        path = check_output(page, inputs)
    except InputError as error:
        raise InputError(str(error).replace("Give -o", "Give --report")) from None
    if path.resolve() in (model_path.resolve(), Path(f"{model_path}.checkpoint").resolve()):
        raise InputError(f"The report {page} would overwrite the model. Give --report another name.")
    observer.wants_trial = True
    return path


def finish_report(path: Path | None, estimator: Any, observer: "Observer") -> None:
    if path is None:
        return
    from thalweg._insight.report import write_report

    with writing(path):
        quotes = write_report(estimator._model, path, observer.trial)
    entry(console(), "Report", f"{path}" + ", which quotes rows of the data" * quotes)
