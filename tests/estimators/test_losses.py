"""Each loss learns what it stands for, in the target's units, and refuses targets that it cannot mean."""

import warnings

import numpy as np
import pytest
from scipy.special import huber
from sklearn import metrics

import thalweg

QUICK = {"hidden": (32,), "random_state": 0, "n_jobs": 1}


def skewed(rows, seed=0):
    """Rows, a target that is exponentially distributed about its mean, and that mean."""
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (rows, 2))
    mean = 100 * np.exp(X[:, 0])
    return X, random.exponential(mean), mean


@pytest.mark.parametrize(
    ("settings", "multiple"),
    [
        ({"loss": "squared_error"}, 1),
        ({"loss": "poisson"}, 1),
        ({"output_activation": "exp"}, 1),
        ({"loss": "absolute_error"}, np.log(2)),
        ({"loss": "quantile", "quantile": 0.9}, np.log(10)),
        ({"loss": "quantile", "quantile": 0.2, "output_activation": "exp"}, -np.log(0.8)),
    ],
)
def test_a_loss_finds_its_own_statistic_and_keeps_it_through_a_file_and_more_rows(
    settings, multiple, tmp_path
):
    (X, y, _), (X_new, y_new, mean) = skewed(3000), skewed(500, seed=1)
    thalweg.Regressor(**QUICK, **settings).fit(X, y).save(tmp_path / "model")
    model = thalweg.load(tmp_path / "model")
    for _ in range(2):
        assert np.mean(abs(model.predict(X_new) / (multiple * mean) - 1)) < 0.15
        model.partial_fit(X_new, y_new)
    assert settings.items() <= model.recipe_.items()


@pytest.mark.parametrize(
    ("settings", "measure"),
    [
        ({"loss": "poisson"}, lambda y, guess, _: metrics.mean_poisson_deviance(y, guess) / 2),
        ({"loss": "absolute_error"}, lambda y, guess, _: metrics.mean_absolute_error(y, guess)),
        (
            {"loss": "quantile", "quantile": 0.9},
            lambda y, guess, _: metrics.mean_pinball_loss(y, guess, alpha=0.9),
        ),
        ({"loss": "huber"}, lambda y, guess, recipe: huber(recipe["huber_delta"][0], y - guess).mean()),
    ],
)
def test_history_is_in_the_targets_units_and_stops_by_the_models_own_loss(settings, measure):
    (X, y, _), (X_val, y_val, _) = skewed(1000), skewed(300, seed=1)
    model = thalweg.Regressor(**QUICK, **settings).fit(X, y, X_val=X_val, y_val=y_val)
    history, best = model.history_, model.recipe_["best_epoch"] - 1
    loss = measure(y_val, model.predict(X_val), model.recipe_)
    assert (
        history["validation_loss"][best] == min(history["validation_loss"]) == pytest.approx(loss, rel=1e-4)
    )
    assert history["loss"][best] == pytest.approx(measure(y, model.predict(X), model.recipe_), rel=0.1)
    assert history["score"][best] == pytest.approx(model.score(X, y), abs=0.15)


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_a_robust_loss_pays_little_heed_to_outliers(loss):
    X = np.random.default_rng(0).normal(size=(1000, 2))
    y = X[:, 0] + 1000 * (np.arange(1000) % 25 == 0)
    assert thalweg.Regressor(**QUICK, loss=loss).fit(X, y).score(X, X[:, 0]) > 0.95


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_are_learned_by_squared_error(classes):
    X = np.random.default_rng(0).normal(size=(400, classes))
    model = thalweg.Classifier(**QUICK, loss="squared_error").fit(X, X.argmax(axis=1))
    assert model.score(X, X.argmax(axis=1)) > 0.93
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("loss", ["cross_entropy", "squared_error"])
@pytest.mark.parametrize("activation", ["sigmoid", "softmax"])
def test_shares_are_learned_as_numbers(loss, activation):
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = np.exp(X) / np.exp(X).sum(axis=1, keepdims=True)
    model = thalweg.Regressor(**QUICK, loss=loss, output_activation=activation).fit(X, y)
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize(
    ("kind", "settings", "y", "cause"),
    [
        (thalweg.Regressor, {"loss": "poisson"}, [1, 0, -2, 4], 'row 3 is -2, but loss="poisson"'),
        (thalweg.Regressor, {"output_activation": "sigmoid"}, [0, 1.5, 0, 1], "row 2 is 1.5"),
        (thalweg.Regressor, {"loss": "cross_entropy"}, [0, 0, 1, 2], "row 4 is 2"),
        (thalweg.Regressor, {"output_activation": "softmax"}, [[1, 0], [1, 1]] * 2, "row 2 add up to 2"),
        (thalweg.Regressor, {"output_activation": "softmax"}, [0, 1, 0, 1], "always give 1"),
        (thalweg.Regressor, {"loss": "poisson", "output_activation": "linear"}, [0, 1, 0, 1], "takes exp"),
        (thalweg.Classifier, {"loss": "huber"}, [0, 1, 0, 1], "is for numbers"),
        (thalweg.Classifier, {"output_activation": "linear"}, [0, 1, 0, 1], "come from sigmoid"),
    ],
)
def test_a_senseless_pair_or_target_is_refused(kind, settings, y, cause):
    with pytest.raises(ValueError, match=cause):
        kind(**settings).fit(np.eye(4), np.array(y))


def test_a_quantile_without_its_loss_gets_a_warning():
    with pytest.warns(UserWarning, match="quantile has no effect"):
        thalweg.Regressor(**QUICK, quantile=0.9, epochs=1).fit(*skewed(50)[:2])


def test_targets_that_are_never_negative_give_a_plain_network_that_never_is(tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.maximum(X[:, 0], 0) * 50
    thalweg.Regressor(random_state=0, roles="raw").fit(X, y).save(tmp_path / "model")
    model = thalweg.load(tmp_path / "model")
    for _ in range(2):
        z = X @ model.weights_[0] + model.biases_[0]
        for weights, biases in zip(model.weights_[1:], model.biases_[1:], strict=True):
            z = np.maximum(z, 0) @ weights + biases
        np.testing.assert_allclose(model.predict(X), z[:, 0], atol=1e-4)
        assert model.predict(X).min() == 0
        assert model.score(X, y) > 0.97
        assert model.recipe_["hidden"] == tuple(map(len, model.biases_[:-1]))
        model.partial_fit(X, y)
    assert model.partial_fit(X, y - 30).predict(X).min() < 0
    assert thalweg.Regressor(**QUICK).fit(X, y).predict(X).min() < 0


def test_a_text_has_the_floor_too(reviews):
    texts, labels = reviews(600)
    model = thalweg.Regressor(random_state=0).fit(texts, (labels == "fine") * 1.0)
    assert model.score(texts, labels == "fine") > 0.6
    assert model.predict([*texts, " ".join(f"dull{n}" for n in range(8))]).min() == 0


@pytest.mark.parametrize("wild", [99999999, -9999])
def test_a_wild_target_is_named_and_does_no_harm(wild):
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = X.sum(axis=1) + 5
    with pytest.warns(UserWarning, match=f"row 8 is {wild}"):
        model = thalweg.Regressor(**QUICK).fit(X, np.where(np.arange(600) == 7, wild, y))
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_tail_is_not_wild(seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(2000, 1)), random.pareto(1.2, 2000)
    with warnings.catch_warnings(action="error"):
        model = thalweg.Regressor(hidden=(), random_state=0).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.25)
