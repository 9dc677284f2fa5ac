"""`effort="thorough"`."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

import thalweg
from thalweg._training.progress import Printer

X, Y = make_friedman1(900, 12, noise=0.5, random_state=0)


@pytest.fixture(scope="module")
def model():
    return thalweg.Regressor(effort="thorough", random_state=0, n_jobs=2).fit(X[:300], Y[:300])


def test_it_is_one_plain_network_that_saves_and_explains(model, tmp_path):
    a = model.encode(X[300:]).toarray().astype(float)
    for w, b in zip(model.weights_[:-1], model.biases_[:-1], strict=True):
        a = np.maximum(a @ w + b, 0)
    predictions = model.predict(X[300:])
    np.testing.assert_allclose((a @ model.weights_[-1] + model.biases_[-1])[:, 0], predictions, rtol=1e-6)
    model.save(tmp_path / "m")
    loaded = thalweg.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(X[300:]), predictions)
    assert loaded.explain() and "out-of-fold" in loaded.recipe_["reasons"]["hidden"]
    assert loaded.partial_fit(X[:50], Y[:50]).score(X[300:], Y[300:]) > 0.7


def test_it_is_no_worse_than_the_default_and_its_intervals_hold(model):
    plain = thalweg.Regressor(random_state=0).fit(X[:300], Y[:300])
    assert model.score(X[300:], Y[300:]) > plain.score(X[300:], Y[300:]) - 0.005
    lower, upper = model.predict_interval(X[300:]).T
    assert 0.85 < np.mean((lower <= Y[300:]) & (Y[300:] <= upper)) < 0.98


def test_texts_give_the_same_weights_on_any_number_of_threads():
    texts = [f"w{n % 7} v{n % 11} u{n}" for n in range(150)]
    one, two = (
        thalweg.Classifier(effort="thorough", random_state=0, n_jobs=n).fit(texts, np.arange(150) % 7 % 3)
        for n in (1, 2)
    )
    np.testing.assert_array_equal(one.weights_[0], two.weights_[0])


def test_ctrl_c_keeps_the_best_so_far(monkeypatch):
    def advance(self, done, total, text):
        if text.startswith("3 of"):
            raise KeyboardInterrupt

    monkeypatch.setattr(Printer, "advance", advance)
    model = thalweg.Regressor(effort="thorough", random_state=0, verbose=1)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:300], Y[:300])
    assert model.score(X[300:], Y[300:]) > 0.7 and "out-of-fold" in model.recipe_["reasons"]["hidden"]


def test_what_the_caller_set_is_obeyed():
    model = thalweg.Regressor(effort="thorough", dropout=0.2, epochs=5, random_state=0).fit(X[:150], Y[:150])
    assert (model.recipe_["dropout"], model.recipe_["epochs"]) == (0.2, 5)


def test_a_network_taught_by_trees_gets_a_share_where_the_target_has_sharp_steps():
    random = np.random.default_rng(0)
    x = random.random((1500, 6))
    x[::9, 5] = np.nan
    steps = (x[:, 0] > 0.37) * (x[:, 1] < 0.81) + (x[:, 2] > 0.62) * (x[:, 3] > 0.13)
    model = thalweg.Regressor(effort="thorough", epochs=4, random_state=0).fit(x[:500], steps[:500])
    assert "taught by boosted trees" in model.recipe_["reasons"]["hidden"]
    assert model.info()["rows"] == 500
    assert model.score(x[500:], steps[500:]) > 0.75
