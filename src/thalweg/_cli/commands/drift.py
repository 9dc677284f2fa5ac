"""thalweg drift"""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from thalweg._cli.flags import Files, ModelPath, MovedEncoder, reading_flags, with_flags
from thalweg._cli.output.terminal import console, entry, note
from thalweg._errors import InputError
from thalweg._wording import counted

if TYPE_CHECKING:
    from thalweg._reading import ReadOptions


@with_flags(reading=reading_flags)
def drift(
    model_path: ModelPath,
    files: Files,
    reading: "ReadOptions",
    as_json: Annotated[bool, typer.Option("--json", metavar="", help="Print the findings as JSON.")] = False,
    embedding: MovedEncoder = None,
) -> None:
    """Compare a file with the training rows, column by column."""
    import numpy as np

    from thalweg._cli.applying import Feeder, load_model, open_for
    from thalweg._model.trust.drift import DriftMonitor
    from thalweg._model.trust.prediction import Prediction

    model = load_model(model_path, embedding)
    monitor, source = DriftMonitor(model), open_for(model, files, reading)
    feeder = Feeder(model, source, reading.header, target=model.labels.name)
    for batch in filter(len, source.batches()):
        numbers = feeder.rows + 1 + np.arange(batch.num_rows)
        list(feeder.apply(lambda X: monitor.add(Prediction(model, X, feeder.threads)), batch, numbers))
    if not feeder.rows:
        raise InputError(f"{source.name} has no rows to compare. Give it at least a few.")

    for text in feeder.notes:
        note(console(stderr=True), text)
    findings, screen = monitor.findings(), console()
    if as_json:
        print(json.dumps(findings, indent=2))
        return
    rows = f"{counted(feeder.rows, 'row')} of {source.name}"
    entry(screen, "Drift", f"{counted(len(findings), 'finding') if findings else 'none found'} in {rows}")
    for finding in findings:
        entry(screen, "", finding["message"])
