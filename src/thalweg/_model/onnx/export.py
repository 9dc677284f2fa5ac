"""A model as ONNX, whose inputs and outputs docs/deploying.md describes."""

import json

import numpy as np
from onnx import ModelProto, helper

from thalweg import __version__
from thalweg._errors import InputError
from thalweg._model.model import Model
from thalweg._model.onnx.graph import Graph
from thalweg._model.onnx.inputs import first_sums
from thalweg._targets.labels import Labels

_ACTIVATIONS = {"linear": "Identity", "sigmoid": "Sigmoid", "relu": "Relu", "tanh": "Tanh"}
_OUTPUTS = {"linear": "Identity", "exp": "Exp", "sigmoid": "Sigmoid", "softmax": "Softmax"}
_OPSETS = {"": 19, "ai.onnx.ml": 4}
_MOST_BYTES = 2_000_000_000  # Protocol Buffers stop at 2³¹


def to_onnx(model: Model) -> ModelProto:
    """Its `doc_string` says what it takes."""
    if sum(layer.nbytes for layer in model.weights) > _MOST_BYTES:
        raise InputError("An ONNX file holds up to 2 GB, and this model is larger. Train a narrower one.")
    graph = Graph()
    z, takes = first_sums(graph, model.encoder, model.weights[0])
    for layer, (weights, biases) in enumerate(zip(model.weights, model.biases, strict=True)):
        if layer:
            z = graph.op("MatMul", graph.op(_ACTIVATIONS[model.activation], z), graph.cast(weights))
        z = graph.op("Add", z, biases.astype(np.float64))
    _declare_outputs(graph, model.labels, graph.op(_OUTPUTS[model.recipe.output_activation], z))

    domains = {node.domain for node in graph.nodes}
    exported = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "thalweg", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items() if opset[0] in domains],
        producer_name="thalweg",
        producer_version=__version__,
        doc_string=takes,
    )
    helper.set_model_props(exported, {"task": model.labels.task, "classes": json.dumps(model.labels.classes)})
    return exported


def _declare_outputs(graph: Graph, labels: Labels, outputs: str) -> None:
    op, count = graph.op, len(labels.classes)
    if labels.task == "regression" and labels.form == "vector":
        return graph.output("prediction", op("Squeeze", outputs, [1]), np.float64, "rows")
    if labels.task == "regression":
        return graph.output("prediction", outputs, np.float64, "rows", count)
    if labels.task == "binary":
        outputs = op("Concat", op("Sub", 1.0, outputs), outputs, axis=1)
    graph.output("probabilities", outputs, np.float64, "rows", count)
    if labels.task == "multilabel":
        return graph.output("prediction", op("Greater", outputs, 0.5), np.bool_, "rows", count)
    classes = np.array(labels.classes)
    if classes.dtype.kind not in "bif":
        classes = np.array([str(label) for label in labels.classes], object)
    chosen = op("Gather", classes, op("ArgMax", outputs, axis=1, keepdims=0))
    return graph.output("prediction", chosen, classes.dtype, "rows")
