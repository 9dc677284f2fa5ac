"""The model file, which docs/model-file.md describes."""

import os

from thalweg._encoding.blocks import Block
from thalweg._errors import InputError
from thalweg._model.container import Container
from thalweg._model.model import Model
from thalweg._model.outlines import check_outlines
from thalweg._model.packing import Packer, Unsound
from thalweg._model.soundness import BLOCKS, check_encoder, check_network

# Raise "format" when an older release could not read what is stored, and "encoder" when the same stored
# fields would turn the same cells into other inputs. Either way, go on reading the earlier versions.
MODEL_FILE = Container(
    "model", {"format": 1, "encoder": 1}, "Give a whole copy of a file that thalweg train or save wrote."
)
_KINDS = {Block: {name: kind.cls for name, kind in BLOCKS.items()}}


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    """The same model gives the same bytes. One that could not be read back never replaces a file."""
    packer = Packer(_KINDS, narrow=True)
    try:
        _check(model)
        document = {"model": packer.pack(model, Model, "")}
    except Unsound as error:
        raise InputError(f"The model cannot be saved as {path}: {error}. Train it again.") from None
    MODEL_FILE.write(path, document, packer.tensors)


def read_model(path: str | os.PathLike[str]) -> Model:
    """Trusts nothing in the file, whatever its checksum."""
    with MODEL_FILE.reading(path) as (document, tensors):
        model: Model = Packer(_KINDS, tensors).unpack(document.get("model"), Model, "")
        _check(model)
    model.recipe["hidden"] = tuple(model.recipe["hidden"])
    return model


def _check(model: Model) -> None:
    check_encoder(model.encoder)
    check_network(model)
    check_outlines(model)
