"""Intervals and sets."""

from pathlib import Path

import numpy as np
import pytest

import thalweg
from thalweg._model.trust.conformal import IntervalModel
from thalweg._model.trust.prediction import sets_of

OLD = Path(__file__).parents[1] / "model/golden/format-1-encoder-1"


def prices(rows, seed):
    """The noise grows with the price."""
    random = np.random.default_rng(seed)
    X = random.uniform(1, 10, (rows, 2))
    return X, X[:, 0] ** 2 * (1 + 0.15 * random.normal(size=rows))


@pytest.fixture(scope="module")
def pricer():
    return thalweg.Regressor(random_state=0).fit(*prices(8000, 0))


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_as_asked_for_low_and_high_predictions_alike(pricer, coverage):
    X, y = prices(10_000, 1)
    lower, upper = pricer.predict_interval(X, coverage=coverage).T
    covered, thirds = (lower <= y) & (y <= upper), np.array_split(np.argsort(pricer.predict(X)), 3)
    assert covered.mean() == pytest.approx(coverage, abs=0.04)
    assert coverage < 0.9 or min(covered[third].mean() for third in thirds) > 0.82
    assert (upper - lower)[thirds[-1]].mean() > 3 * (upper - lower)[thirds[0]].mean()
    assert lower.min() >= 0


@pytest.mark.parametrize("rows", [110, 800, 1100])
def test_over_many_draws_the_held_out_rows_give_the_coverage_asked(rows):
    random, covered = np.random.default_rng(0), []
    for _ in range(100):
        predictions = random.uniform(1, 10, rows + 2000) ** 2
        y = predictions * (1 + 0.15 * random.normal(size=len(predictions)))
        lower, upper = IntervalModel.fit(predictions[:rows], y[:rows], y).bounds(predictions[rows:], 0.5).T
        covered.append(np.mean((lower <= y[rows:]) & (y[rows:] <= upper)))
    assert np.mean(covered) == pytest.approx(0.5, abs=0.015)


def test_each_output_has_its_interval():
    X, y = prices(400, 0)
    bounds = thalweg.Regressor(random_state=0).fit(X, np.c_[y, -100 * y]).predict_interval(X)
    assert bounds.shape == (400, 2, 2) and (bounds[:, 1, 0] < 0).all()


@pytest.mark.parametrize("several", [False, True])
def test_sets_hold_the_truth_as_often_as_asked(tickets, several):
    def rows(count, seed):
        X, y = tickets(count, seed)
        return X, [
            [label, *["urgent"] * ("today" in text)] for text, label in zip(X, y, strict=True)
        ] if several else y

    model, (X, y) = thalweg.Classifier(random_state=0).fit(*rows(6000, 0)), rows(4000, 1)
    for coverage in (0.8, 0.98):
        sets = model.predict_set(X, coverage=coverage)
        covered = [set(truth if several else [truth]) <= set(own) for truth, own in zip(y, sets, strict=True)]
        assert coverage - 0.02 < np.mean(covered) < coverage + 0.09 and all(sets)
    assert several or all(own[0] == label for own, label in zip(sets, model.predict(X), strict=True))


@pytest.mark.parametrize(("coverage", "words"), [(90, "below 1"), (0.99999, "800 held-out rows can promise")])
def test_a_coverage_that_cannot_be_promised_is_refused(pricer, coverage, words):
    with pytest.raises(ValueError, match=words):
        pricer.predict_interval([[1, 2]], coverage=coverage)


def test_a_model_with_no_held_out_rows_says_what_it_lacks():
    with pytest.raises(ValueError, match="intervals, since no rows were held out"):
        thalweg.Regressor().fit(*prices(30, 0)).predict_interval([[1, 2]])


@pytest.mark.parametrize("method", ["predict_set", "novelty", "drift"])
def test_a_model_of_an_earlier_release_says_what_it_lacks(method):
    with pytest.raises(ValueError, match="earlier release"):
        getattr(thalweg.load(OLD / "binary_text.thalweg"), method)(["a fine film"])


def test_partial_fit_drops_what_was_calibrated_for_other_weights():
    model = thalweg.Regressor(random_state=0).fit(*prices(300, 0)).partial_fit(*prices(50, 1))
    with pytest.raises(ValueError, match="partial_fit"):
        model.predict_interval([[1, 2]])


def skewed(rows, seed, shares=(0.92, 0.077, 0.003)):
    random = np.random.default_rng(seed)
    y = random.choice(len(shares), rows, p=shares)
    return np.eye(3)[y] + random.normal(size=(rows, 3)), np.array(["usual", "rare", "rarest"])[y]


def test_sets_cover_a_rare_class_and_name_one_with_too_few_rows():
    (X, y), covered = skewed(20_000, 99), []
    for seed in range(5):
        model = thalweg.Classifier(hidden=(), random_state=0, n_jobs=1).fit(*skewed(5000, seed))
        with pytest.warns(UserWarning, match="Too few rows of 'rarest' were held out"):
            sets = model.predict_set(X)
        held = np.array([label in own for label, own in zip(y, sets, strict=True)])
        covered.append([held[y == "rare"].mean(), held[y == "usual"].mean(), np.mean([*map(len, sets)])])
        assert all(sets)
    rare, usual, size = np.mean(covered, axis=0)
    assert rare > 0.87 and usual > 0.9 and size < 1.9


def test_a_model_of_the_last_release_keeps_its_one_threshold():
    model = thalweg.load(OLD.with_name("format-2-encoder-2") / "rule.thalweg")._model
    outputs = np.random.default_rng(0).dirichlet(np.ones(len(model.labels.classes)), 50)
    sets = sets_of(model, outputs[:, -model.labels.outputs :], 0.5)
    np.testing.assert_array_equal(sets, -outputs <= model.sets.at(0.5))
