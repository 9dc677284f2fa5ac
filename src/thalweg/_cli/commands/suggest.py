"""thalweg suggest"""

import sys
from typing import Annotated

from thalweg._cli.flags import Files, ModelPath, MovedEncoder, Reading, TableOutput
from thalweg._cli.output.terminal import sign_off
from thalweg._cli.parsing import Option
from thalweg._wording import counted


def suggest(
    model_path: ModelPath,
    files: Files,
    reading: Reading,
    rows: Annotated[int, Option(metavar="N", min=1, help="How many rows to pick.")] = 200,
    output: TableOutput = None,
    embedding: MovedEncoder = None,
) -> None:
    """Pick the unlabelled rows that are most worth labelling next."""
    from thalweg._cli.output.progress import bar
    from thalweg._cli.output.writers import plan_table, write_tables
    from thalweg._files.model_input import ModelInput, open_for
    from thalweg._jobs.load import load_model
    from thalweg._jobs.suggest import suggest

    path, output_format = plan_table(output, [model_path, *files])
    model = load_model(model_path, embedding)
    pool = ModelInput(model, open_for(model, files, reading), reading.header)
    with bar() as display:
        picks, notes = suggest(pool, rows, display, rounded=not path and sys.stdout.isatty())
    write_tables([picks], path, output_format, model.labels.separator or "|")
    sign_off(notes, path, f"{len(picks):,} of {counted(pool.rows, 'row')}, best first")
