"""thalweg drift"""

import json

from thalweg._cli.flags import AsJson, Files, ModelPath, MovedEncoder, Reading
from thalweg._cli.output.terminal import console, entry, sign_off
from thalweg._wording import counted


def drift(
    model_path: ModelPath,
    files: Files,
    reading: Reading,
    as_json: AsJson = False,
    embedding: MovedEncoder = None,
) -> None:
    """Compare a file with the training rows, column by column."""
    from thalweg._files.model_input import ModelInput, open_for
    from thalweg._jobs.load import load_model
    from thalweg._jobs.predict import drift

    model = load_model(model_path, embedding)
    rows = ModelInput(model, open_for(model, files, reading), reading.header)
    findings, screen = drift(model, rows), console()
    sign_off(rows.notes)
    if as_json:
        print(json.dumps(findings, indent=2))
        return
    read = f"{counted(rows.rows, 'row')} of {rows.source.name}"
    entry(screen, "Drift", f"{counted(len(findings), 'finding') if findings else 'none found'} in {read}")
    for finding in findings:
        entry(screen, "", finding["message"])
