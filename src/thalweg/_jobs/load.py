"""Opening a model file for a job."""

import os
from pathlib import Path

from thalweg._errors import InputError
from thalweg._model.io.file import read_model
from thalweg._model.model import Model
from thalweg._model.moving import with_encoder_at


def load_model(path: str | os.PathLike[str], embedding: str | None = None) -> Model:
    """`embedding` says where the model's sentence encoder is now."""
    if not Path(path).exists():
        raise InputError(f"The model {path} does not exist. Check its name, or make it with thalweg train.")
    model = read_model(path)
    if embedding is not None:
        model = with_encoder_at(model, embedding)
        model.encoder.embedding.source.check()  # type: ignore[union-attr]
    return model
