"""The model file, which docs/model-file.md describes."""

import json
import os
from typing import Any

import numpy as np

from thalweg._errors import InputError
from thalweg._model.io.container import Container
from thalweg._model.io.migration import migrated
from thalweg._model.io.packing import Tensors, Unsound, attach, detach, from_tree, to_tree
from thalweg._model.io.soundness import COLUMN_ENCODERS, check_model
from thalweg._model.model import Model
from thalweg._model.trust.soundness import check_trust

# Raise "format" when an older release could not read what is stored, and "encoder" when the same stored
# fields would turn the same cells into other inputs. Either way, go on reading the earlier versions.
MODEL_FILE = Container(
    "model", {"format": 3, "encoder": 3}, "Give a whole copy of a file that thalweg train or save wrote."
)
KINDS = {name: kind.cls for name, kind in COLUMN_ENCODERS.items()}


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    """The same model gives the same bytes. One that could not be read back never replaces a file."""
    model.check_storable()
    tree, tensors = to_tree(model.for_storage(), KINDS), Tensors()
    try:
        _checked(tree)
        document = {"model": detach(tree, tensors, narrow=True)}
    except Unsound as error:
        raise InputError(f"The model cannot be saved as {path}: {error}. Train it again.") from None
    MODEL_FILE.write(path, document, tensors)


def stored_size(part: Any) -> int:
    """The bytes of a file that held only this model, or this part of one."""
    tensors, part = Tensors(), part.for_storage() if isinstance(part, Model) else part
    document = {"model": detach(to_tree(part, KINDS), tensors, narrow=True)}
    return sum(map(len, MODEL_FILE.parts(document, tensors)))


def read_model(path: str | os.PathLike[str]) -> Model:
    """Trusts nothing in the file, whatever its checksum."""
    with MODEL_FILE.reading(path) as (document, tensors):
        return _opened(document, tensors)


def packed(model: Model) -> tuple[str, Tensors]:
    """A file's JSON document and its arrays, for a pickle that names none of our private classes."""
    tensors = Tensors()
    document = MODEL_FILE.versions | {"model": detach(to_tree(model.for_storage(), KINDS), tensors)}
    return json.dumps(document, default=np.generic.item), tensors


def unpacked(text: str, tensors: Tensors) -> Model:
    MODEL_FILE.check_versions("The pickled model", document := json.loads(text))
    return _opened(document, tensors)


def _opened(document: dict[str, Any], tensors: Tensors) -> Model:
    return _checked(migrated(attach(document.get("model"), tensors), document["format"]))


def _checked(tree: Any) -> Model:
    model = from_tree(tree, Model, KINDS)
    check_model(model)
    check_trust(model)
    return model
