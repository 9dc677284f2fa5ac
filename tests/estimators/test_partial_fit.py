"""`partial_fit` goes on from where a model stands."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

import thalweg


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam", "adagrad", "hybrid"])
def test_textbook_calls_are_the_epochs_of_one_fit(optimizer):
    X = np.random.default_rng(0).normal(size=(40, 3))
    settings = {"recipe": "textbook", "optimizer": optimizer, "learning_rate": 0.1, "random_state": 0}
    whole, parts = (
        thalweg.Classifier(epochs=5, **settings).fit(X, X[:, 0] > 0),
        thalweg.Classifier(**settings),
    )
    for _ in range(5):
        parts.partial_fit(X, X[:, 0] > 0)
    np.testing.assert_allclose(parts.weights_[0], whole.weights_[0], atol=1e-13)
    assert parts.history_["loss"] == pytest.approx(whole.history_["loss"])


def test_a_stream_of_small_batches_learns(reviews):
    texts, labels = reviews(2000)
    model = thalweg.Classifier(random_state=0).partial_fit(texts[:1], labels[:1], classes=["dull", "fine"])
    for start in range(1, 2000, 100):
        model.partial_fit(texts[start : start + 100], labels[start : start + 100])
    assert model.score(*reviews(500, seed=1)) > 0.83


@pytest.mark.parametrize("kinds", [("dull", "fine"), ("dull", "fine", "odd")])
def test_a_loaded_model_learns_new_words_and_a_new_label(reviews, kinds, tmp_path):
    thalweg.Classifier(random_state=0).fit(*reviews(1000, kinds=kinds)).save(tmp_path / "model")
    model, more = thalweg.load(tmp_path / "model"), (*kinds, "épique")[::-1]
    known = len(model.weights_[0])
    for seed in (1, 2):
        model.partial_fit(*reviews(150, seed, more))
    assert model.classes_.tolist() == sorted(more)
    assert len(model.weights_[0]) > known
    assert model.score(*reviews(300, 3, ("épique",))) > 0.85
    assert model.score(*reviews(300, 4, kinds)) > 0.8


def test_new_labels_join_a_multi_label_model():
    model = thalweg.Classifier(random_state=0).fit(
        ["a cat", "a dog", "cat dog"], [["cat"], ["dog"], ["cat", "dog"]]
    )
    for _ in range(5):
        model.partial_fit(["an ant", "a cat", "a dog"] * 8, [["ant"], ["cat"], ["dog"]] * 8)
    assert model.predict(["an ant", "a dog"]) == [["ant"], ["dog"]]


def test_a_regression_keeps_its_units(customers):
    (X, y), (X_new, y_new) = customers(1500), customers(500, seed=1)
    model = thalweg.Regressor(random_state=0).fit(X, 1000 * y)
    before = model.score(X_new, 1000 * y_new)
    assert model.partial_fit(X[:200], 1000 * y[:200]).score(X_new, 1000 * y_new) > before - 0.05


def test_a_few_more_rows_do_not_undo_a_fitted_table():
    X, y = make_classification(3000, n_informative=10, n_classes=8, random_state=0)
    model = thalweg.Classifier(random_state=0, epochs=10).fit(X[:2000], y[:2000])
    before = model.score(X[2100:], y[2100:])
    assert model.partial_fit(X[2000:2010], y[2000:2010]).score(X[2100:], y[2100:]) > before - 0.02


@pytest.mark.parametrize("first", [0.0, 3.0])
def test_a_regression_learns_from_one_row_at_a_time(first):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y, model = X @ [10, 20, 0], thalweg.Regressor(random_state=0).partial_fit(X[:1], [first])
    for row in range(300):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert model.score(X, y) > 0.6


def test_settings_are_obeyed_or_refused(reviews):
    model = thalweg.Classifier(random_state=0).fit(*reviews(50))
    assert model.set_params(dropout=0.5).partial_fit(*reviews(50)).recipe_["dropout"] == 0.5
    with pytest.raises(ValueError, match="cannot change optimizer"):
        model.set_params(optimizer="sgd").partial_fit(*reviews(50))


def test_a_call_that_diverges_leaves_the_model_as_it_was():
    X = np.random.default_rng(0).normal(size=(40, 3))
    model = thalweg.Regressor(optimizer="sgd", random_state=0).fit(X, X[:, 0])
    before = model.predict(X)
    with pytest.raises(thalweg.DivergenceError):
        model.set_params(learning_rate=1e6).partial_fit(X, -X[:, 0])
    np.testing.assert_array_equal(model.predict(X), before)
