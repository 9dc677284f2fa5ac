"""thalweg audit"""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thalweg._cli.commands.evaluate import AsJson
from thalweg._cli.commands.train import column_flags
from thalweg._cli.flags import Files, reading_flags, with_flags
from thalweg._cli.output.paths import check_output
from thalweg._cli.output.terminal import console, entry
from thalweg._cli.training.parameters import parameter_flags
from thalweg._errors import InputError
from thalweg._wording import counted

if TYPE_CHECKING:
    from thalweg._reading import ReadOptions


@with_flags(columns=column_flags, reading=reading_flags, parameters=parameter_flags)
def audit(
    files: Files,
    columns: dict[str, Any],
    reading: "ReadOptions",
    parameters: dict[str, Any],
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Save every doubtful row: .csv, .parquet or .jsonl."
        ),
    ] = None,
    folds: Annotated[
        int, typer.Option(metavar="K", min=2, help="How many folds to predict the rows in.")
    ] = 5,
    as_json: AsJson = False,
) -> None:
    """List the rows whose labels look wrong, and duplicates whose labels conflict."""
    from thalweg._cli.output.doubts import Audit
    from thalweg._cli.output.progress import ProgressDisplay
    from thalweg._cli.output.writers import choose_format, write_tables
    from thalweg._cli.rows import LabelledRows
    from thalweg._cli.training.examples import lay_out
    from thalweg._cli.training.request import Request
    from thalweg._cli.training.run import in_memory
    from thalweg._reading.source import expand
    from thalweg._training.config.options import check_options
    from thalweg._training.pipeline import cross_validate

    if columns["validation"]:
        raise InputError("An audit holds out every row in turn. Give the --validation file as another FILE.")
    files, request = expand(files), Request(columns, reading, parameters)
    path = None if output in (None, "-") else check_output(str(output), files, streams=True)
    output_format = choose_format(path, None)
    if output == "-" and as_json:
        raise InputError("--json and -o - would both write to standard output. Give only one.")
    with ProgressDisplay(quiet=False) as display:
        source = request.open(files)
        layout = lay_out(source, columns, parameters.get("roles"))
        examples = request.examples(source, layout, LabelledRows.read)
        options = check_options(parameters | {"roles": layout.roles or "auto"})
        found = cross_validate(in_memory(request, source, examples, display), options, display, folds)
    result = Audit(found, examples)
    if output:
        write_tables([table := result.table()], path, output_format, layout.separator or "|")
    if as_json:
        print(json.dumps(result.record(), indent=2))
    elif output != "-":
        result.show(console(), saved=bool(path))
    if path:
        entry(console(stderr=True), "Saved", f"{path}, {counted(len(table), 'row')}")
