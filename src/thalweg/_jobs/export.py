"""Writing a model as an ONNX graph."""

import os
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
    from thalweg._model.onnx.export import to_onnx

    graph = to_onnx(model, standalone, coverage)
    with replacing(path) as scratch:
        scratch.write_bytes(graph.SerializeToString())
    return graph
