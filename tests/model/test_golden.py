"""Files that earlier releases wrote still open, and predict as they did."""

from typing import get_type_hints

import numpy as np

import thalweg
from thalweg._encoding.columns import Column
from thalweg._encoding.embedding import EmbeddingBlock
from thalweg._encoding.encoder import Encoder
from thalweg._encoding.labels import Labels
from thalweg._encoding.matrices import MatrixBlock
from thalweg._encoding.pretrained import Pretrained
from thalweg._encoding.text.tokens import Grams
from thalweg._maths.activations import sigmoid
from thalweg._maths.network import Network
from thalweg._model.file import read_model
from thalweg._model.model import Model
from thalweg._model.soundness import BLOCKS
from thalweg._training.checkpoint import read_checkpoint

STORED_FIELDS = {
    Model: "encoder labels activation weights biases recipe history summary records",
    Encoder: "columns blocks matrix named embedding",
    EmbeddingBlock: "source centres gains length",
    Pretrained: "name revision probe",
    Column: "name role style note",
    Labels: "task classes form dtype decimal separator name",
    MatrixBlock: "form width centres spreads",
    Grams: "words shortest longest",
    "number": "centre spread gaps knots heights exact exact_height height",
    "category": "keys spellings gaps height",
    "date": "parts blocks",
    "text": "grams gain letter_gain keys scales rows spellings",
}


def test_a_stored_model_predicts_what_it_did(golden):
    model = thalweg.load(golden.path)
    predicted = model.predict(golden.X)
    if isinstance(model, thalweg.Regressor):
        np.testing.assert_allclose(predicted, golden.expected["predict"], rtol=1e-6)
    else:
        assert list(predicted) == golden.expected["predict"]
        np.testing.assert_allclose(model.predict_proba(golden.X), golden.expected["predict_proba"], atol=1e-6)


def test_a_stored_model_trains_on(golden):
    model = thalweg.load(golden.path)
    epochs = len(model.history_["loss"])
    model.partial_fit(golden.X, golden.expected["predict"])
    assert len(model.history_["loss"]) == epochs + 1


def test_a_stored_checkpoint_holds_the_weights_that_it_did(goldens):
    run = goldens["run"]
    descent = read_checkpoint(run.path)[1]["Training"]
    z = Network((3, 4, 1), "relu", "sigmoid").forward(descent.result()[0], run.X)[0][-1]
    np.testing.assert_allclose(sigmoid(z), np.array(run.expected["predict_proba"])[:, 1:], atol=1e-6)
    assert descent.history["loss"] == run.expected["loss"]


def test_stored_fields_keep_their_names():
    """Files name these. Renaming or removing one needs a new format version, and a reader for the old."""
    assert BLOCKS.keys() <= STORED_FIELDS.keys()
    for kind, names in STORED_FIELDS.items():
        assert list(get_type_hints(BLOCKS[kind].cls if kind in BLOCKS else kind)) == names.split()


def test_the_stored_models_cover_every_kind_of_input(goldens):
    encoders = [read_model(golden.path).encoder for name, golden in goldens.items() if name != "run"]
    blocks = {type(block) for encoder in encoders for block in encoder.blocks}
    assert blocks >= {BLOCKS[kind].cls for kind in ("number", "category", "date", "text")}
    assert any(len(getattr(block, "exact", ())) for encoder in encoders for block in encoder.blocks)
    assert {encoder.matrix.form for encoder in encoders if encoder.matrix} == {"raw", "dense", "sparse"}
