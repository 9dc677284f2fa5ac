"""The callback, and what the history says of each layer."""

import numpy as np
import pytest

import thalweg

X = np.random.default_rng(0).normal(size=(400, 2))
Y = X[:, 0] * X[:, 1] > 0
TEXTBOOK = {"recipe": "textbook", "roles": "raw", "random_state": 0}


@pytest.mark.parametrize("kind", [thalweg.Classifier, thalweg.Regressor])
def test_a_callback_sees_every_epoch_and_changes_nothing(kind):
    seen, y = [], Y if kind is thalweg.Classifier else 100 * X.sum(axis=1)

    def watch(epoch):
        seen.append(epoch)
        return epoch.number == 2 and epoch.model.predict(X)  # which is not True

    model = kind(hidden=(8,), random_state=0).fit(X, y, callback=watch)
    assert [(own.number, own.loss) for own in seen] == list(enumerate(model.history_["loss"], 1))
    np.testing.assert_array_equal(model.weights_[0], kind(hidden=(8,), random_state=0).fit(X, y).weights_[0])


def test_an_epochs_model_is_that_of_a_run_that_ended_there_even_if_it_is_asked_for_later():
    seen, settings = [], {"learning_rate": 0.5, **TEXTBOOK}
    thalweg.Classifier(epochs=9, **settings).fit(X, Y, callback=seen.append)
    short = thalweg.Classifier(epochs=4, **settings).fit(X, Y)
    np.testing.assert_array_equal(seen[3].model.predict_proba(X), short.predict_proba(X))
    assert seen[3].model.history_ == short.history_


@pytest.mark.parametrize(
    "settings", [{}, {"effort": "thorough"}, TEXTBOOK | {"epochs": 9}, {"learning_rate": 0.3}]
)
def test_true_stops_the_run_and_keeps_that_epochs_model(settings, tmp_path):
    seen = []
    model = thalweg.Classifier(**{"random_state": 0} | settings)
    model.fit(X, Y, callback=lambda epoch: seen.append(epoch) or epoch.number == 6).save(tmp_path / "m")
    assert len(seen) == len(model.history_["loss"]) == model.recipe_["best_epoch"] == 6
    assert "callback" in model.recipe_["reasons"]["epochs"]
    np.testing.assert_array_equal(
        thalweg.load(tmp_path / "m").predict_proba(X), seen[-1].model.predict_proba(X)
    )


def test_the_history_says_that_deep_sigmoids_starve_the_first_layer_and_relus_do_not(tmp_path):
    settings = {"hidden": (8,) * 5, "epochs": 20, "learning_rate": 0.1, **TEXTBOOK}
    thalweg.Classifier(activation="sigmoid", **settings).fit(X, Y).save(tmp_path / "m")
    history = thalweg.load(tmp_path / "m").history_
    assert np.shape(history["layer_gradients"]) == (20, 6)
    np.testing.assert_allclose(np.linalg.norm(history["layer_gradients"], axis=1), history["gradient_norm"])
    assert all("Gradients vanish" in words for words in history["diagnosis"])
    assert not any(thalweg.Classifier(activation="relu", **settings).fit(X, Y).history_["diagnosis"])


@pytest.mark.parametrize(("activation", "word"), [("relu", "dead"), ("tanh", "saturated")])
def test_the_history_has_each_layers_share_of_idle_units(activation, word):
    weights, biases = [np.ones((2, 4)), np.ones((4, 1))], [np.array([-50, -50, -50, 0.0]), np.zeros(1)]
    model = thalweg.Classifier(activation=activation, init=(weights, biases), learning_rate=0.01, **TEXTBOOK)
    history = model.set_params(epochs=2).fit(X, Y).partial_fit(X, Y).history_
    assert history["idle_units"] == [[0.75]] * 3
    assert f"75% of its units are {word}" in history["diagnosis"][-1]
