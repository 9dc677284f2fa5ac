"""Pointing a model to a sentence encoder that is no longer where training found it."""

from dataclasses import replace
from typing import Any

from thalweg._errors import InputError
from thalweg._model.model import Model


def with_encoder_at(model: Model, place: Any) -> Model:
    """`place` is a folder or a name. The probe vector stays, so another encoder is refused."""
    if not (embedding := model.encoder.embedding):
        raise InputError("This model was trained without an embedding. Leave --embedding out.")
    encoder = replace(model.encoder, embedding=replace(embedding, source=embedding.source.moved(place)))
    parameters = (model.summary.parameters or {}) | {"embedding": str(place)}
    return replace(model, encoder=encoder, summary=replace(model.summary, parameters=parameters))
