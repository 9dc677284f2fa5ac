"""A model's parts, the one network that they merge into, and a file that had only that network."""

from dataclasses import replace

import numpy as np
import pytest

import thalweg
from thalweg._errors import InputError
from thalweg._model.io.file import KINDS, MODEL_FILE, write_model
from thalweg._model.io.packing import detach, to_tree

X = np.random.default_rng(0).normal(size=(200, 3))


@pytest.fixture(scope="module")
def fitted():
    return thalweg.Classifier(epochs=2, random_state=0).fit(X, X[:, 0] * X[:, 1] > 0)


def test_the_parts_are_kept_and_the_merged_view_cannot_be_changed(fitted):
    ensemble = fitted._model.ensemble
    assert [(own.share, own.linear_units, len(own.gates)) for own in ensemble.members] == [(0.25, 1, 3)] * 4
    assert ensemble.inverse_temperature == fitted.recipe_["calibration"] != 1
    assert ensemble.n_parameters < fitted.n_parameters_ / 2
    with pytest.raises(ValueError, match="read-only"):
        fitted.weights_[1][0, 0] = 0


def test_the_members_of_a_merged_network_in_format_2_are_found_again(fitted, tmp_path):
    tree, tensors = to_tree(fitted._model, KINDS), {}
    del tree["ensemble"]
    tree |= {"activation": "relu", "weights": fitted.weights_, "biases": fitted.biases_}
    MODEL_FILE.write(tmp_path / "m", {"format": 2, "model": detach(tree, tensors)}, tensors)
    loaded = thalweg.load(tmp_path / "m")
    assert len(loaded._model.ensemble.members) == 4
    np.testing.assert_allclose(loaded.predict_proba(X), fitted.predict_proba(X), rtol=1e-12)
    assert loaded.partial_fit(X, X[:, 0] * X[:, 1] > 0).score(X, fitted.predict(X)) > 0.8


@pytest.mark.parametrize(
    "change",
    [
        lambda own: {"gates": own.gates[1:]},
        lambda own: {"linear_units": 65},
        lambda own: {"weights": own.weights[:1], "biases": own.biases[:2]},
        lambda own: {"weights": [own.weights[0][1:], own.weights[1]]},
        lambda own: {"biases": [own.biases[0][1:], *own.biases[1:]]},
    ],
)
def test_a_member_that_does_not_fit_is_refused(fitted, change, tmp_path):
    first, *others = (ensemble := fitted._model.ensemble).members
    ensemble = replace(ensemble, members=[replace(first, **change(first)), *others])
    with pytest.raises(InputError, match=r"ensemble\.members"):
        write_model(replace(fitted._model, ensemble=ensemble), tmp_path / "m")
