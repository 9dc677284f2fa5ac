import numpy as np
import pytest

import thalweg
from thalweg._targets.scale import LogScale

pytestmark = pytest.mark.filterwarnings("ignore")


def growth(rows, seed):
    """A product of many small effects, which a log scale turns into a sum."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 8))
    return X, 1000 * np.exp(0.4 * X.sum(axis=1) + 0.05 * random.normal(size=rows))


def on_log_scale(model):
    return "log(1 + y" in model.recipe_["reasons"].get("loss", "")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("skewed") / "m.thalweg"
    thalweg.Regressor(random_state=0).fit(*growth(800, 0)).save(path)
    return path


def test_the_way_back_follows_the_exponential_and_then_goes_straight():
    y = np.geomspace(0.01, 1000, 200)
    log = LogScale.of(y)
    np.testing.assert_allclose(log.predicted(log.applied(y)) + log.offset, y + log.offset, rtol=0.01)
    assert np.diff(log.predicted(log.top + np.arange(3.0)), 2) == pytest.approx(0, abs=1e-6)


def test_a_log_scale_is_chosen_where_it_helps(stored):
    model, (X, y), (new, truth) = thalweg.load(stored), growth(800, 0), growth(3000, 1)
    plain = thalweg.Regressor(random_state=0, learning_rate=0.003).fit(X, y)
    assert on_log_scale(model)
    assert not on_log_scale(plain)
    assert np.median(abs(model.predict(new) - truth)) < 0.7 * np.median(abs(plain.predict(new) - truth))
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.05)


def test_it_is_not_chosen_where_the_plain_scale_does_better():
    random = np.random.default_rng(0)
    X = (random.random((2000, 3)) < 0.04) * 1.0
    y = 100 * X.sum(axis=1) + random.exponential(10, 2000)
    assert ((y - y.mean()) ** 3).mean() > 2 * y.std() ** 3
    assert not on_log_scale(thalweg.Regressor(random_state=0).fit(X, y))


def test_the_model_is_a_plain_network(stored):
    model, X = thalweg.load(stored), growth(50, 2)[0] * 3
    z = model.encode(X) @ model.weights_[0] + model.biases_[0]
    for weights, biases in zip(model.weights_[1:], model.biases_[1:], strict=True):
        z = np.maximum(z, 0) @ weights + biases
    np.testing.assert_allclose(model.predict(X), z[:, 0], rtol=1e-4, atol=0.1)
    assert model.predict(X).min() >= 0
    assert model.recipe_["hidden"] == tuple(map(len, model.biases_[:-1]))


def test_the_held_out_score_is_in_the_targets_units():
    (X, y), (new, truth) = growth(800, 0), growth(300, 1)
    model = thalweg.Regressor(random_state=0).fit(X, y, X_val=new, y_val=truth)
    summary = model._model.summary
    assert on_log_scale(model)
    assert summary.score == pytest.approx(model.score(new, truth), abs=1e-4)
    assert summary.loss == pytest.approx(np.mean((model.predict(new) - truth) ** 2) / 2, rel=1e-3)
    assert summary.baseline_loss == pytest.approx(np.mean((y.mean() - truth) ** 2) / 2, rel=1e-3)


def test_it_trains_on_and_learns_negative_targets(stored):
    model, (X, y) = thalweg.load(stored), growth(800, 3)
    before = model.predict(X)
    still = thalweg.load(stored).set_params(learning_rate=1e-12).partial_fit(X[y < 5000], y[y < 5000])
    np.testing.assert_allclose(still.predict(X), before, rtol=1e-3)
    assert model.partial_fit(X, y).score(X, y) > 0.9
    for _ in range(10):
        model.partial_fit(X, -y)
    assert np.median(model.predict(X)) < -100


def test_folds_and_a_thorough_fit_share_the_scale():
    X, y = growth(400, 0)
    assert min(thalweg.cross_validate(thalweg.Regressor(random_state=0), X, y, folds=3).scores) > 0.6
    model = thalweg.Regressor(random_state=0, effort="thorough").fit(X, y)
    assert on_log_scale(model)
    assert model.score(X, y) > 0.95
