"""Cross-validation."""

import numpy as np
import pytest

import thalweg
from thalweg._features.text import vocabulary


def classifier(**parameters):
    return thalweg.Classifier(random_state=0, **parameters)


def test_every_row_is_predicted_once_in_its_own_place(tickets):
    X, y = tickets(600, 0)
    model = classifier()
    folds = thalweg.cross_validate(model, X, y, folds=3)
    assert len(folds.scores) == 3 and min(folds.scores) > 0.7
    assert np.mean(folds.predictions == y) == pytest.approx(np.mean(folds.scores), abs=0.005)
    assert (np.unique(y)[folds.probabilities.argmax(axis=1)] == folds.predictions).all()
    assert not hasattr(model, "classes_")


def test_shuffled_labels_score_at_chance_though_each_row_has_words_of_its_own():
    random = np.random.default_rng(0)
    X = [" ".join(f"w{word}" for word in random.integers(3000, size=12)) for _ in range(400)]
    y = random.integers(2, size=400)
    assert np.mean(thalweg.cross_validate(classifier(), X * 2, np.tile(y, 2)).scores) < 0.58


def test_a_group_is_never_on_both_sides():
    random = np.random.default_rng(0)
    groups = random.integers(60, size=600)
    X, y = (
        [f"signed writer{group} on day{row}" for row, group in enumerate(groups)],
        random.integers(2, size=60)[groups],
    )
    assert np.mean(thalweg.cross_validate(classifier(), X, y).scores) > 0.9
    assert np.mean(thalweg.cross_validate(classifier(), X, y, groups=groups).scores) < 0.7


def test_with_time_a_fold_is_predicted_from_the_past_alone():
    time = np.random.default_rng(0).permutation(600)
    period = time // 100
    X, y = [f"era{own} item{row}" for row, own in enumerate(period)], period % 2
    days = np.datetime64("2024-01-01") + time.astype("timedelta64[D]")
    folds = thalweg.cross_validate(classifier(), X, y, time=days.astype(str))
    assert [own is None for own in folds.predictions] == list(period == 0)
    assert np.isnan(folds.probabilities[period == 0]).all()
    assert np.mean(folds.scores) < 0.5


def test_the_text_is_tokenised_once(tickets, monkeypatch):
    calls, count = [], vocabulary.count
    monkeypatch.setattr(vocabulary, "count", lambda *arguments: calls.append(1) or count(*arguments))
    thalweg.cross_validate(classifier(), *tickets(200, 0))
    assert len(calls) == 1


def test_a_regression_has_numbers_and_no_probabilities(customers):
    X, _ = customers(400, 0)
    folds = thalweg.cross_validate(thalweg.Regressor(random_state=0), X.drop(columns="paid"), X.paid, folds=2)
    assert folds.probabilities is None and np.corrcoef(folds.predictions, X.paid)[0, 1] > 0.95


def test_the_result_does_not_depend_on_the_threads(tickets):
    one, two = (thalweg.cross_validate(classifier(n_jobs=n), *tickets(200, 0)) for n in (1, 2))
    np.testing.assert_array_equal(one.probabilities, two.probabilities)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"folds": 1}, "from 2 to"),
        ({"groups": [0, 1] * 50}, "too few distinct groups"),
        ({"time": ["soon"] * 100}, "dates or numbers"),
        ({"time": [1, None, *range(98)]}, "row 2"),
        ({"time": [1, 2]}, "each of the 100 rows"),
        ({"time": range(100), "groups": range(100)}, "only one"),
    ],
)
def test_what_cannot_be_split_is_refused(tickets, arguments, words):
    with pytest.raises(ValueError, match=words):
        thalweg.cross_validate(classifier(), *tickets(100, 0), **arguments)


def test_fit_holds_out_the_latest_rows(customers):
    X, y = customers(400, 0)
    assert "latest" in classifier().fit(X, y, time=X.joined).recipe_["reasons"]["validation_fraction"]
