"""The defaults learn what there is to learn, from each kind of data."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import thalweg
from thalweg._explain.ten_reviews import LABELS, REVIEWS


def test_text_and_table_together_beat_either_alone(customers):
    (X, y), (X_new, y_new) = customers(3000), customers(1000, seed=1)
    both, text, table = (
        thalweg.Regressor(random_state=0).fit(X[columns], y).score(X_new, y_new)
        for columns in (list(X), ["notes"], ["age", "plan", "day"])
    )
    assert table > 0.65
    assert both > max(text, table) + 0.1


def test_idle_notes_do_not_spoil_a_table_nor_idle_columns_a_text(customers, reviews):
    (X, y), (texts, labels) = customers(3000), reviews(3000, seed=5)
    for frame, target, useful in (
        (X.assign(notes=texts), y, ["age", "plan", "day"]),
        (X.assign(notes=texts), (labels == "fine") * 1.0, ["notes"]),
    ):
        models = [
            thalweg.Regressor(random_state=0).fit(part[:2000], target[:2000])
            for part in (frame, frame[useful])
        ]
        both, alone = (model.score(frame[2000:], target[2000:]) for model in models)
        assert both > alone - 0.03
        assert models[0].recipe_["optimizer"] == models[1].recipe_["optimizer"]


def test_a_start_at_zero_and_a_constant_target_are_learned():
    X = np.random.default_rng(0).normal(size=(300, 3))
    assert thalweg.Classifier(init="zeros").fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.9
    assert (thalweg.Regressor().fit(X, np.full(300, 0.1)).predict(X) == 0.1).all()


def test_a_value_that_differs_from_its_neighbours_is_learned():
    price = np.random.default_rng(0).integers(400, size=(8000, 1)).astype(float)
    y = price[:, 0] * 7919 % 13 < 6
    assert thalweg.Classifier(random_state=0).fit(price[:7000], y[:7000]).score(price[7000:], y[7000:]) > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_a_handful_of_texts_is_fitted(seed):
    assert thalweg.Classifier(random_state=seed).fit(REVIEWS, LABELS).score(REVIEWS, LABELS) == 1


def test_probabilities_are_calibrated(reviews):
    model = thalweg.Classifier(random_state=0).fit(*reviews(3000))
    texts, labels = reviews(3000, seed=1)
    assert model.predict_proba(texts).max(axis=1).mean() == pytest.approx(
        model.score(texts, labels), abs=0.03
    )


def test_an_empty_or_foreign_text_gets_the_classes_shares(reviews):
    texts, labels = reviews(600, kinds=("dull", "dull", "dull", "fine"))
    model = thalweg.Classifier(random_state=0).fit(texts, labels)
    assert model.predict_proba(["", None, "你好"])[:, 1] == pytest.approx(np.mean(labels == "fine"), abs=0.01)


@pytest.mark.parametrize("form", ["lists", "matrix"])
def test_several_labels_a_row_are_answered_in_the_same_form(form):
    y = np.random.default_rng(0).random((400, 3)) < 0.4
    lists = [[name for name, has in zip(("cat", "dog", "owl"), row, strict=True) if has] for row in y]
    texts = [f"w{n} saw {' '.join(names)}" for n, names in enumerate(lists)]
    model = thalweg.Classifier(random_state=0).fit(texts, lists if form == "lists" else y.astype(int))
    answer = model.predict(["saw cat owl", "saw"])
    assert answer == [["cat", "owl"], []] if form == "lists" else answer.tolist() == [[1, 0, 1], [0, 0, 0]]
    assert model.score(texts, lists if form == "lists" else y) > 0.95


def test_every_kind_of_frame_gives_the_same_model(customers):
    X, y = customers(300)
    first, *others = (
        thalweg.Regressor(random_state=0).fit(frame, y).predict(X)
        for frame in (X, pl.from_pandas(X), pa.table(X))
    )
    np.testing.assert_array_equal(others, [first, first])


@pytest.mark.parametrize("roles", ["auto", "raw"])
def test_a_sparse_matrix_and_its_dense_copy_give_the_same_model(roles):
    X = sparse.random_array((300, 200), density=0.05, rng=0, format="csr")
    y = X[:, :100].sum(axis=1) > X[:, 100:].sum(axis=1)
    a, b = (
        thalweg.Classifier(random_state=0, roles=roles).fit(x, y).predict_proba(x) for x in (X, X.toarray())
    )
    np.testing.assert_allclose(a, b, atol=1e-6)


def test_weights_equal_repeated_rows_on_the_full_batch():
    random = np.random.default_rng(0)
    X, y, repeats = random.normal(size=(20, 3)), random.integers(3, size=20), random.integers(4, size=20)
    model = thalweg.Classifier(recipe="textbook", hidden=(), init="zeros", learning_rate=0.3, epochs=20)
    weighted = model.fit(X, y, repeats).weights_[0]
    np.testing.assert_allclose(model.fit(X.repeat(repeats, axis=0), y.repeat(repeats)).weights_[0], weighted)


@pytest.mark.parametrize(("class_weight", "share"), [(None, 0.1), ("balanced", 0.5), ({True: 27}, 0.75)])
def test_class_weights_move_the_probabilities(class_weight, share):
    X, y = np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) % 10 == 0
    model = thalweg.Classifier(class_weight=class_weight, random_state=0).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize("kind", [thalweg.Classifier, thalweg.Regressor])
def test_a_column_that_gives_the_target_away_is_named_and_no_other(kind, customers):
    X, y = customers(500)
    X["later"] = y * 3 + 1 if kind is thalweg.Regressor else np.where(y > 4, "closed", "open")
    with pytest.warns(UserWarning, match="gives the target away") as warned:
        kind(epochs=1).fit(X, y if kind is thalweg.Regressor else y > 4)
    assert ["'later'" in str(warning.message) for warning in warned] == [True]


@pytest.mark.parametrize(
    ("settings", "arguments", "cause"),
    [
        ({"learning_rate": -1}, {}, "learning_rate cannot be -1"),
        ({"hidden": (0,)}, {}, "positive widths"),
        ({"hidden": (10**5, 10**5)}, {}, "the limit is"),
        ({"optimizer": "lbfgs"}, {}, "sgd, momentum, adam"),
        ({"dropout": 1}, {}, "not including, 1"),
        ({"n_jobs": 0}, {}, "n_jobs cannot be 0"),
        ({"init": ([np.zeros((5, 1))], [np.zeros(1)])}, {}, "init has layers"),
        ({"class_weight": {"c": 2}}, {}, "class_weight names 'c'"),
        ({}, {"y": ["a"] * 4}, "only one class"),
        ({}, {"y": ["a", "b"]}, "4 rows but y has 2"),
        ({}, {"sample_weight": [1, -1, 1, 1]}, "row 2"),
        ({}, {"X_val": ["x"]}, "Give both"),
        ({}, {"X": pd.DataFrame({"a": []}), "y": []}, "no rows"),
    ],
)
def test_a_mistake_is_named(settings, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        thalweg.Classifier(**settings).fit(
            **{"X": ["up", "down", "high", "low"], "y": list("abab")} | arguments
        )


def test_rows_that_are_all_alike_get_a_warning():
    with pytest.warns(UserWarning, match="Every row has the same inputs"):
        thalweg.Classifier().fit(np.ones((50, 3)), np.arange(50) % 2)


@pytest.mark.parametrize("settings", [{"recipe": "textbook"}, {"validation_fraction": 0}])
def test_groups_that_can_have_no_effect_get_a_warning(settings):
    X = np.random.default_rng(0).normal(size=(60, 3))
    with pytest.warns(UserWarning, match="The groups have no effect"):
        thalweg.Classifier(**settings, epochs=2).fit(X, X.sum(axis=1) > 0, groups=np.arange(60) % 6)
