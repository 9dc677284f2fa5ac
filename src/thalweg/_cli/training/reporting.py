"""`train --report`: checking the page's path before the run, and writing the page after it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thalweg._cli.output.paths import check_output, writing
from thalweg._errors import InputError

if TYPE_CHECKING:
    from thalweg._training.pipeline import FitResult

ReportPath = Annotated[
    str | None, typer.Option("--report", metavar="PAGE", help="Also write a report, as one HTML file.")
]


def plan_report(page: str | None, model_path: Path, inputs: list[str]) -> Path | None:
    """Where the report will go, if one was asked for."""
    if page is None:
        return None
    path = check_output(page, inputs, flag="--report")
    if path.resolve() in (model_path.resolve(), Path(f"{model_path}.checkpoint").resolve()):
        raise InputError(f"The report {page} would overwrite the model. Give --report another name.")
    return path


def save_report(path: Path, result: "FitResult", files: Sequence[str] = ()) -> str:
    """Returns what to say of it."""
    from thalweg._explain.report import write_report

    with writing(path):
        quotes = write_report(result.model, path, result.held_out, files, command=True)
    return f"{path}" + ", which quotes rows of the data" * quotes
