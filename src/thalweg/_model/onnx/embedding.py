"""A sentence encoder inside a standalone graph, and the tokenizer.json that goes beside it.

The encoder's tokeniser cannot be written in standard operators, so the graph takes each text's token ids.
"""

import json

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._features.embedding import EmbeddingEncoder
from thalweg._features.pretrained import Pretrained
from thalweg._features.sentences.graph import token_sums
from thalweg._features.sentences.runtime import Runtime
from thalweg._features.sentences.transformer import Transformer
from thalweg._model.onnx.columns import product
from thalweg._model.onnx.graph import Value, concatenate


def tokenizer_json(source: Pretrained) -> str:
    """It trims a text and puts the prompt before it. It neither cuts nor pads."""
    tokenizer = json.loads(_held(source).tokenizer[0].as_py())
    steps = [{"type": "Strip", "strip_left": True, "strip_right": True}]
    steps += [{"type": "Prepend", "prepend": source.prompt}] * bool(source.prompt)
    steps += filter(None, [tokenizer.get("normalizer")])
    changes = {"normalizer": {"type": "Sequence", "normalizers": steps}, "truncation": None, "padding": None}
    return json.dumps({"decoder": None} | tokenizer | changes, ensure_ascii=False)


def embedding_product(
    encoder: EmbeddingEncoder, columns: list[list[Value]], weights: NDArray[np.float32]
) -> Value:
    """X·W, from each text column's token ids and offsets. They share one copy of the encoder."""
    source, graph = encoder.source, columns[0][0].graph
    transformer, size = _held(source), len(source.probe)
    marks, room = Runtime(transformer, ()).token_ids("")[0], len(transformer.positions) - 2
    if len(marks) != 2:
        raise InputError("The encoder's tokeniser must mark a text's two ends. Export without --standalone.")
    starts, stops, before = [], [], graph.constant(0)
    for own, offsets in columns:
        starts.append(offsets[:-1] + before + 1)  # past the tokens that mark a text's ends
        stops.append(offsets[1:] + before - 1)
        before += own.op("Size")
    ids, start, stop = (
        concatenate([own for own, _ in columns], 0),
        concatenate(starts, 0),
        concatenate(stops, 0),
    )
    stop = stop.maximum(start)

    def text_vector(text: Value) -> list[Value]:
        def piece_sums(piece: Value) -> list[Value]:
            first = start[text] + piece * room
            inner = graph.op(
                "Slice", ids, first.unsqueeze(0), (first + room).minimum(stop[text]).unsqueeze(0)
            )
            marked = graph.op("Concat", marks[:1], inner, marks[1:], axis=0).unsqueeze(0)
            sums = token_sums(graph.op, transformer, marked, source.layers)
            return [graph.op("Reshape", sums, [size], dtype=np.float32)]

        pieces = ((stop[text] - start[text] + (room - 1)) // room).minimum(source.pieces).maximum(1)
        sums = graph.repeat(pieces, piece_sums, [size])[0].reduce("Sum", 0)
        sums = graph.op("Reshape", sums, [len(source.layers), -1])
        lengths = (sums.reduce("SumSquare", 1, keepdims=True) * len(source.layers)).op("Sqrt")
        return [graph.op("Reshape", sums / lengths.maximum(1e-12), [size])]

    (vectors,) = graph.repeat(start.op("Size"), text_vector, [size])
    shape = [len(columns), -1]
    present = graph.op("Reshape", (stop > start).astype(np.float32), [*shape, 1])
    x = graph.op("Reshape", vectors, [*shape, size]) - encoder.centres[:, None]
    x = x * (encoder.gains * encoder.length)[:, None, None] * present
    x = graph.op("Reshape", x.op("Transpose", perm=[1, 0, 2]), [-1, encoder.width])
    return product(x.astype(graph.dtype), weights)


def _held(source: Pretrained) -> Transformer:
    if not source.transformer:
        raise InputError(
            "This model only names its sentence encoder, so a standalone graph cannot hold it. Train it "
            "again with a BERT, or export it without --standalone, for a graph that takes model.encode(X)."
        )
    return source.transformer
