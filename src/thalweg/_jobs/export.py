"""Writing a model as an ONNX graph."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from thalweg._atomic import replacing
from thalweg._errors import InputError, import_extra
from thalweg._messages import Either
from thalweg._model.model import Model

if TYPE_CHECKING:
    from onnx import ModelProto


def export(
    model: Model, path: str | os.PathLike[str], standalone: bool, coverage: float | None
) -> "ModelProto":
    """`coverage` is that of a standalone graph's intervals or sets."""
    if coverage is not None and not standalone:
        cure = Either("Leave out coverage or standalone.", "Add --standalone, or leave out --interval.")
        raise InputError("Only a standalone graph gives intervals. ", cure)
    import_extra("onnx", "onnx")
    from thalweg._model.onnx.embedding import tokenizer_json
    from thalweg._model.onnx.export import to_onnx

    graph = to_onnx(model, standalone, coverage)
    with replacing(path) as scratch:
        scratch.write_bytes(graph.SerializeToString())
        if standalone and (embedding := model.encoder.embedding):
            with replacing(tokenizer_path(path)) as beside:
                beside.write_text(tokenizer_json(embedding.source), "utf-8")
    return graph


def tokenizer_path(graph: str | os.PathLike[str]) -> Path:
    """It has the graph's name, so that it replaces no other model's or encoder's."""
    return Path(graph).with_suffix(".tokenizer.json")
