"""A model as ONNX, whose inputs and outputs docs/onnx.md describes."""

import json
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from onnx import ModelProto, helper

from thalweg import __version__
from thalweg._errors import InputError
from thalweg._maths.activations import LEAK
from thalweg._model.ensemble import Ensemble
from thalweg._model.model import Model
from thalweg._model.onnx.columns import product
from thalweg._model.onnx.graph import Graph, Value
from thalweg._model.onnx.inputs import from_encoded, from_raw, needs_encoding
from thalweg._model.onnx.outputs import OUTPUTS, STANDALONE_OUTPUTS, declare_predictions, declare_trust
from thalweg._model.trust.prediction import calibration_of, lacking, usual_coverage

_ACTIVATIONS = {
    "linear": "Identity",
    "sigmoid": "Sigmoid",
    "relu": "Relu",
    "tanh": "Tanh",
    "exp": "Exp",
    "softmax": "Softmax",
}
_OPSETS = {"": 19, "ai.onnx.ml": 4}
_MOST_BYTES = 2_000_000_000  # Protocol Buffers stop at 2³¹
_MOST_IN_FLOAT32 = 30  # a regression's larger terms would round by too much of the 1e-4 that is promised


def to_onnx(model: Model, standalone: bool = False, coverage: float | None = None) -> ModelProto:
    """Its `doc_string` says what it takes. `coverage` is that of a standalone graph's intervals or sets."""
    model.check_storable()
    folded = model.ensemble.folded
    later = sum(layer.nbytes for branch in folded.branches for layer in branch.weights)
    if folded.input_weights.nbytes + later > _MOST_BYTES:
        raise InputError("An ONNX file holds up to 2 GB, and this model is larger. Train a narrower one.")
    graph = Graph(_precision(model), STANDALONE_OUTPUTS) if standalone else Graph(np.float64, OUTPUTS)
    if standalone or not needs_encoding(model.encoder):
        first = from_raw(graph, model.encoder, folded.input_weights)
    else:
        first = from_encoded(graph, folded.input_weights)
    z = _logits(model.ensemble, reduce(add, first.products) + folded.input_biases)
    outputs = declare_predictions(model, _activated(z, model.recipe.output_activation))
    metadata = {
        "task": model.labels.task,
        "classes": json.dumps(model.labels.classes),
        "columns": json.dumps(first.columns),
    }
    if standalone:
        coverage = _coverage(model, coverage)
        declare_trust(model, first, z, outputs, coverage)
        metadata |= {"coverage": str(coverage)} if coverage else {}

    opsets = _OPSETS | ({"": 20} if first.categories else {})  # which has the string operators
    exported = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "thalweg", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items() if opset[0] in graph.domains],
        producer_name="thalweg",
        producer_version=__version__,
        doc_string=first.takes,
    )
    helper.set_model_props(exported, metadata)
    return exported


def _logits(ensemble: Ensemble, first: Value) -> Value:
    """As `Ensemble.logits_from`."""
    outputs, scale = [], ensemble.scale
    for units, *later in ensemble.folded.branches:
        z = first.graph.op("Slice", first, [units.start], [units.stop], [1])
        for weights, biases in zip(*later, strict=True):
            z = product(_activated(z, ensemble.activation), weights) + biases
        outputs.append(z)
    z = reduce(add, outputs) + ensemble.folded.output_biases
    if not scale:
        return z
    factor, shift = scale.on_logits(ensemble.output_activation)
    z, last = z * factor + shift, scale.last_layer()
    return product((z * last.signs - last.thresholds).op("Relu"), last.weights) if last else z


def _activated(z: Value, name: str) -> Value:
    if name == "leaky_relu":  # ONNX Runtime has no LeakyRelu in float64
        return z.op("Max", z * LEAK)
    return z.op(_ACTIVATIONS[name])


def _precision(model: Model) -> Any:
    """float32 serves probabilities, and a regression whose last layer adds up small numbers."""
    if model.encoder.matrix and model.encoder.matrix.form == "raw":  # its inputs may be of any size
        return np.float64
    if model.labels.task != "regression":
        return np.float32
    (first, _, branches, biases), scale = model.ensemble.folded, model.ensemble.scale
    size = sum(abs((own.weights or [first])[-1]).sum(axis=0) for own in branches)
    factor, shift = scale.on_logits(model.recipe.output_activation) if scale else (1, 0)
    size = np.max(size * factor + abs(biases * factor + shift))
    if scale and scale.log:
        size = max(size + scale.log.top, abs(scale.log.hinges()[1]).sum())
    small = size < (np.log(_MOST_IN_FLOAT32) if model.recipe.output_activation == "exp" else _MOST_IN_FLOAT32)
    return np.float32 if small else np.float64


def _coverage(model: Model, asked: float | None) -> float | None:
    """If none is asked for, it is the usual one, provided that the model can promise it."""
    if asked is None:
        return usual_coverage(model)
    if not (calibration := calibration_of(model)):
        raise lacking(model, "intervals" if model.labels.task == "regression" else "sets of labels")
    calibration.at(asked)  # which refuses what cannot be promised
    return asked
