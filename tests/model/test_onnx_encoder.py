"""A standalone graph that holds a sentence encoder, beside its tokeniser."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from encoders import WORDS, make_encoder, token_inputs

import thalweg

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

TEXTS = [f"we saw a {thing}" for thing in WORDS[6:]] * 3
NEW = ["a dog", "", " we saw a VAN\n", "  ", "a cat " * 10 + "a bus " * 9, "a goat " * 200, "zebra"]
NEW += ["a dog [SEP] a [MASK] van"]


def feed(tokenizer, name, texts):
    data, (ids, offsets) = [text.encode() for text in texts], token_inputs(tokenizer, texts)
    return {
        name: np.frombuffer(b"".join(data), np.uint8),
        f"{name}_offsets": np.cumsum([0, *map(len, data)]),
        f"{name}_tokens": ids,
        f"{name}_token_offsets": offsets,
    }


def test_two_texts_share_one_encoder_and_agree_with_predict(tmp_path):
    encoder = make_encoder(tmp_path / "e5-small", width=32, heads=4, length=16, alike=[WORDS[6:9], WORDS[9:]])
    X = pd.DataFrame({"b": TEXTS, "size": np.arange(18.0) % 5, "a": TEXTS[::-1]})
    roles = {"a": "text", "b": "text", "size": "number"}
    model = thalweg.Classifier(embedding=encoder, roles=roles, random_state=0).fit(X, [0, 0, 1, 1, 2, 2] * 3)
    model.export(path := tmp_path / "m.onnx")
    onnx.checker.check_model(graph := onnx.load(path))
    assert {entry.domain for entry in graph.opset_import} <= {"", "ai.onnx.ml"}
    assert sum(list(own.dims) == [32, 96] for own in graph.graph.initializer) == 6

    tokenizer = tmp_path / "m.tokenizer.json"
    new = pd.DataFrame({"a": NEW, "b": NEW[::-1], "size": 1.0})
    inputs = feed(tokenizer, "a", NEW) | feed(tokenizer, "b", NEW[::-1]) | {"size": np.ones(len(NEW))}
    (found,) = onnxruntime.InferenceSession(path).run(["probabilities"], inputs)
    np.testing.assert_allclose(found, model.predict_proba(new), atol=2e-3)


def test_an_encoder_that_is_only_named_is_refused(tmp_path):
    model = thalweg.Classifier(embedding=make_encoder(tmp_path)).fit(TEXTS, [0, 1] * 9)
    encoder = model._model.encoder
    named = replace(encoder.embedding, source=replace(encoder.embedding.source, transformer=None))
    model._model = replace(model._model, encoder=replace(encoder, embedding=named))
    with pytest.raises(ValueError, match="only names its sentence encoder"):
        model.export(tmp_path / "m.onnx")
    assert not list(tmp_path.glob("m.*"))
