"""The automatic rate, and what becomes of a rate that is too high."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

import thalweg
from thalweg._model.summary import RateSearch
from thalweg._training.optimize import trainer
from thalweg._training.optimize.rate import ChosenRate

X, Y = make_friedman1(200, 5, random_state=0)


def final_loss(x, **settings):
    try:
        model = thalweg.Regressor(recipe="textbook", hidden=(8,), epochs=40, random_state=0, **settings).fit(
            x, Y
        )
    except thalweg.DivergenceError:
        return np.inf
    return np.mean((model.predict(x) - Y) ** 2)


@pytest.mark.parametrize("factor", [0.001, 1000])
@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam", "adagrad"])
def test_the_automatic_rate_is_as_good_as_a_sweep(optimizer, factor):
    best = min(final_loss(X * factor, optimizer=optimizer, learning_rate=10.0**p) for p in range(-8, 3))
    assert final_loss(X * factor, optimizer=optimizer) < best + 0.05 * Y.var()


@pytest.mark.parametrize("engine", ["reference", "fused"])
def test_the_stable_limit_divides_convergence_from_an_error_that_names_it(engine):
    ones = np.c_[X, np.ones(len(X))]
    limit = 2 / np.linalg.eigvalsh(ones.T @ ones / len(X))[-1]
    model = thalweg.Regressor(
        recipe="textbook", hidden=(), epochs=200, engine=engine, learning_rate=0.95 * limit
    )
    before = model.fit(X, Y).predict(X)
    with pytest.raises(thalweg.DivergenceError, match=f"{limit:.3g}") as raised:
        model.set_params(learning_rate=1.05 * limit).fit(X, Y)
    assert raised.value.stable_rate == pytest.approx(limit, rel=1e-3)
    np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "hybrid"])
@pytest.mark.parametrize("rate", [1e4, 1e30])
def test_a_huge_rate_is_an_error_even_where_the_loss_stays_finite(optimizer, rate):
    with pytest.raises(thalweg.DivergenceError) as raised:
        thalweg.Classifier(optimizer=optimizer, learning_rate=rate, random_state=0).fit(X, np.sin(99 * Y) > 0)
    assert 0 < raised.value.stable_rate < rate


@pytest.mark.parametrize(("recipe", "word"), [("textbook", "started again"), ("auto", "rolled back")])
def test_a_run_that_turns_goes_on_at_a_lower_rate(recipe, word, monkeypatch):
    monkeypatch.setattr(
        trainer, "choose_rate", lambda *_, **__: ChosenRate(50.0, "it won", RateSearch(1, 1.0, []))
    )
    model = thalweg.Regressor(recipe=recipe, optimizer="sgd", hidden=(), random_state=0).fit(X, Y)
    assert word in model.recipe_["reasons"]["learning_rate"]
    assert model.score(X, Y) > 0.5
    assert recipe == "auto" or len(set(model.history_["learning_rate"])) == 1
