"""thalweg audit"""

import json
from typing import Annotated

from thalweg._cli.commands.train import Columns
from thalweg._cli.flags import AsJson, Files, Reading
from thalweg._cli.output.terminal import console, sign_off
from thalweg._cli.parsing import Option
from thalweg._cli.training.parameters import Parameters
from thalweg._errors import InputError
from thalweg._wording import counted


def audit(
    files: Files,
    columns: Columns,
    reading: Reading,
    parameters: Parameters,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Save every doubtful row: .csv, .parquet or .jsonl."),
    ] = None,
    folds: Annotated[int, Option(metavar="K", min=2, help="How many folds to predict the rows in.")] = 5,
    as_json: AsJson = False,
) -> None:
    """List the rows whose labels look wrong, and duplicates whose labels conflict."""
    from thalweg._cli.output.doubts import show_audit
    from thalweg._cli.output.progress import ProgressDisplay
    from thalweg._cli.output.writers import plan_table, write_tables
    from thalweg._files.layout import TrainingFiles
    from thalweg._jobs.audit import audit

    path, output_format = plan_table(output, files)
    if output == "-" and as_json:
        raise InputError("--json and -o - would both write to standard output. Give only one.")
    with ProgressDisplay(quiet=False) as display:
        result = audit(TrainingFiles(files, reading, **columns), parameters, display, folds)
    if output:
        write_tables([table := result.table()], path, output_format, columns["label_separator"] or "|")
    if as_json:
        print(json.dumps(result.record(), indent=2))
    elif output != "-":
        show_audit(console(), result, saved=bool(path))
    if path:
        sign_off([], path, counted(len(table), "row"))
