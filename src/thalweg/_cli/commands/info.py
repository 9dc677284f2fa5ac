"""thalweg info"""

import json

from thalweg._cli.flags import AsJson, ModelPath
from thalweg._cli.output.terminal import console, entry


def info(model_path: ModelPath, as_json: AsJson = False) -> None:
    """Say what a model predicts, which columns it needs, and how it was trained and scored."""
    from thalweg._jobs.load import load_model
    from thalweg._model.info import info, model_card

    model, screen = load_model(model_path), console()
    if as_json:
        print(json.dumps(info(model), indent=2))
        return
    for title, text in model_card(model):
        entry(screen, title, text)
