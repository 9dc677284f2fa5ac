"""Files that earlier releases wrote still open, and predict as they did."""

import numpy as np
import pytest

import thalweg
from thalweg._maths.activations import sigmoid
from thalweg._maths.losses import Objective
from thalweg._maths.network import Network
from thalweg._model.io.file import read_model
from thalweg._model.io.soundness import COLUMN_ENCODERS
from thalweg._training.optimize.checkpoint_file import read_checkpoint


def test_a_stored_model_predicts_what_it_did(golden):
    model = thalweg.load(golden.path)
    predicted = model.predict(golden.X)
    if isinstance(model, thalweg.Regressor):
        np.testing.assert_allclose(predicted, golden.expected["predict"], rtol=1e-6)
        return
    probabilities = model.predict_proba(golden.X)
    np.testing.assert_allclose(probabilities, golden.expected["predict_proba"], atol=golden.slack or 1e-6)
    if model.costs and golden.path.parent.name.startswith("format-2"):
        # That release's command followed the costs, and its Python `predict` gave the likeliest class.
        costs = np.array([model.costs.get(label, 1) for label in model.classes_])
        assert list(predicted) == list(model.classes_[(probabilities * costs).argmax(axis=1)])
        predicted = model.classes_[probabilities.argmax(axis=1)]
    assert list(predicted) == golden.expected["predict"]


def test_a_stored_model_promises_what_it_did(golden):
    model, expected = thalweg.load(golden.path), golden.expected
    if "novelty" not in expected:
        with pytest.raises(ValueError, match="novelty"):
            model.novelty(golden.X)
        return
    np.testing.assert_allclose(model.novelty(golden.X), expected["novelty"], rtol=1e-4, atol=1e-4)
    if isinstance(model, thalweg.Regressor):
        found = model.predict_interval(golden.X, coverage=0.8)
        np.testing.assert_allclose(found, expected["predict_interval"], rtol=1e-5, atol=1e-5)
    else:
        assert list(model.decide(golden.X)) == expected["decide"]
        assert list(model.predict_set(golden.X, coverage=0.8)) == expected["predict_set"]


def test_a_stored_model_trains_on(golden):
    model = thalweg.load(golden.path)
    epochs = len(model.history_["loss"])
    model.set_params(**{name: None for name in ("precision", "max_size") if name in model.get_params()})
    model.partial_fit(golden.X, golden.expected["predict"])
    assert len(model.history_["loss"]) == epochs + 1


def test_a_stored_checkpoint_holds_the_weights_that_it_did(golden_run):
    run = golden_run
    (stage,) = read_checkpoint(run.path).stages.values()
    state, network = stage.state, Network((3, 4, 1), "relu", Objective("cross_entropy", "sigmoid"))
    z = network.forward(state.result()[0], run.X)[0][-1]
    np.testing.assert_allclose(sigmoid(z), np.array(run.expected["predict_proba"])[:, 1:], atol=1e-6)
    assert state.history.loss == run.expected["loss"]


def test_the_stored_models_cover_every_kind_of_input(goldens):
    encoders = [read_model(golden.path).encoder for name, golden in goldens.items() if name != "run"]
    blocks = {type(block) for encoder in encoders for block in encoder.encoders}
    assert blocks >= {COLUMN_ENCODERS[kind].cls for kind in ("number", "category", "date", "text")}
    assert any(len(getattr(block, "exact", ())) for encoder in encoders for block in encoder.encoders)
    assert {encoder.matrix.form for encoder in encoders if encoder.matrix} == {"raw", "dense", "sparse"}
