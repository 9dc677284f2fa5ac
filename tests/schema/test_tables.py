"""What a whole table gives, whatever its order, its width or its wild cells."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import thalweg

QUICK = {"random_state": 0, "n_jobs": 1, "epochs": 2, "learning_rate": 0.01}


def warnings_of(model, *arguments, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(*arguments, **keywords)
    return " ".join(str(warning.message) for warning in caught)


def numbers(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns)).round(4)
    return pd.DataFrame(values, columns=[f"x{k}" for k in range(columns)])


def mixed():
    rng = np.random.default_rng(1)
    return numbers(200, 2).assign(
        town=rng.choice(["Oslo", "Bergen"], 200),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=200), "D"),
        remark=[" ".join(rng.choice(["good", "bad", "late", "fine"], 6)) for _ in range(200)],
        same=1,
    )


@pytest.mark.parametrize("X", [mixed(), numbers(120, 101)], ids=["mixed", "wide"])
def test_the_order_of_columns_does_not_change_the_model(X, tmp_path):
    y, shuffled = X["x0"] + X["x1"], X.sample(frac=1, axis=1, random_state=0)
    expected = thalweg.Regressor(**QUICK).fit(X, y).predict(X)
    thalweg.Regressor(**QUICK).fit(shuffled, y).save(tmp_path / "m.thalweg")
    model = thalweg.load(tmp_path / "m.thalweg")
    assert_array_equal(model.predict(X), expected)
    assert_allclose(model.predict(shuffled.to_numpy()), expected)
    assert model.feature_names_in_.tolist() == list(shuffled)


def test_raw_columns_keep_their_order():
    X = numbers(20, 3)[["x2", "x0", "x1"]]
    assert_allclose(thalweg.Regressor(roles="raw", **QUICK).fit(X, X["x0"]).encode(X), X)


def test_a_wide_table_of_strings_is_read_as_its_numbers_are():
    X = numbers(60, 20).assign(whole=np.arange(60) % 7, even=1 + np.arange(60) / 8)
    X.loc[3, "x1"] = np.nan
    written = X.map(str).assign(even=X["even"].map("{:.3f}".format))
    typed, read = (thalweg.Regressor(**QUICK).fit(table, X["x0"] * X["x2"]) for table in (X, written))
    assert_array_equal(read.predict(written), typed.predict(X))


@pytest.mark.parametrize("form", ["narrow", "wide", "sparse"])
def test_one_wild_cell_does_no_harm(form):
    X = numbers(1500, 10 if form == "narrow" else 101).to_numpy().copy()
    if form == "sparse":
        X[:, 2:] *= abs(X[:, 2:]) > 2
    y = 3 * X[:, 0] + X[:, 1]
    X[5, 0] = 999_999
    model = thalweg.Regressor(random_state=0, n_jobs=1).fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) > 0.93
    assert abs(model.predict(X[5:6])) < 3 * abs(y).max()


@pytest.fixture(scope="module")
def bent():
    """A model of a target that falls on below 0, and is level from 6 to 10."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 1500).round(1)
    y = 5 * np.minimum(x, 6) + rng.normal(size=1500) + 100
    return thalweg.Regressor(random_state=0, n_jobs=1).fit(x[:, None], y)


def test_a_trend_carries_on_only_where_there_is_one(bent):
    assert_allclose(bent.predict([[-2], [12]]), [90, 130], atol=3)
    assert all(60 < answer < 140 for answer in bent.predict([[-200], [200], [-1e9], [1e300]]))


def test_a_row_is_encoded_alike_alone_and_among_many(bent):
    X = np.array([*np.linspace(-8, 18, 131), np.nan, -1e308, 1e308, 1e4])[:, None]
    alone = sparse.vstack([bent.encode(row[None]) for row in X])
    assert_array_equal(alone.toarray(), bent.encode(X).toarray())


@pytest.mark.parametrize(
    ("curve", "later"), [(lambda t: 100 * t, 125), (lambda t: 100 * np.sin(3.14 * t), 0)]
)
def test_growth_over_time_carries_on_but_a_season_does_not(curve, later):
    days = pd.date_range("2016-01-01", periods=2500)
    y = curve(np.arange(2000) / 2000) + 50
    model = thalweg.Regressor(random_state=0, n_jobs=1).fit({"day": days[:2000]}, y)
    assert model.predict({"day": days[-30:]}).mean() == pytest.approx(later + 50, abs=12)


def test_any_gap_inside_a_category_is_a_space():
    model = thalweg.Classifier(**QUICK).fit(
        {"town": ["New York", "Oslo"] * 9, "n": [1, 2, 3] * 6}, [0, 1] * 9
    )
    towns = ["New York", "New\u00a0York", "New\tYork", "New\r\nYork", "New  York", "NewYork"]
    x = model.encode({"town": towns, "n": [1] * 6}).toarray()
    assert (x == x[0]).all(axis=1).tolist() == [True] * 5 + [False]


def test_a_category_may_be_a_long_run_of_accents():
    long = "a" + "\u0301\u0316" * 200_000
    model = thalweg.Classifier(roles={"c": "category"}, **QUICK).fit({"c": [long, "b", "c"]}, [0, 1, 1])
    assert model.encode({"c": [long.upper(), "d"]}).sum(axis=1).tolist() == [1, 0]


WORDS = [f"w{row % 200}" for row in range(400)]
ARROW_FORMS = {
    "bytes": pa.array([word.encode() for word in WORDS]),
    "small indices": pa.chunked_array(
        pa.array(WORDS[k : k + 100]).cast(pa.dictionary(pa.int8(), pa.string())) for k in range(0, 400, 100)
    ),
    "null in a dictionary": pa.chunked_array(
        pa.array([None, *WORDS[k : k + 200]]).dictionary_encode(null_encoding="encode")[1:] for k in (0, 200)
    ),
}


@pytest.mark.parametrize("cells", ARROW_FORMS.values(), ids=ARROW_FORMS)
def test_arrow_forms_of_strings_are_strings(cells):
    expected = thalweg.Classifier(**QUICK).fit({"c": WORDS}, WORDS).predict_proba({"c": WORDS})
    X = pa.table({"c": cells})
    assert_array_equal(thalweg.Classifier(**QUICK).fit(X, cells).predict_proba(X), expected)


@pytest.mark.parametrize("kind", [pa.list_view, pa.large_list_view])
def test_list_views_are_lists_of_labels(kind):
    y = pa.chunked_array([pa.array([["a", "b"], [], ["c"]] * 5, kind(pa.string()))] * 2)
    assert thalweg.Classifier(**QUICK).fit(numbers(30, 2), y).classes_.tolist() == ["a", "b", "c"]


def test_a_number_and_its_spelling_are_one_class():
    model, X, y = thalweg.Classifier(**QUICK), numbers(40, 2), np.array([1, "1", 0, "0", 2] * 8, object)
    assert "'1', 1 are read as one class" in warnings_of(model, X, y)
    assert model.classes_.tolist() == ["0", "1", "2"]
    assert model.score(X, y) == model.score(X, y.astype(str))


def test_a_one_hot_target_is_warned_of():
    X, y = numbers(30, 2), np.eye(3, dtype=int)[np.arange(30) % 3]
    assert "np.argmax(y, axis=1)" in warnings_of(thalweg.Classifier(**QUICK), X, y)
    y[0] = 1
    assert "one-hot" not in warnings_of(thalweg.Classifier(**QUICK), X, y)


@pytest.mark.parametrize(("spell", "offered"), [("{}k".format, True), ("name {}".format, False)])
def test_regression_is_offered_only_where_it_works(spell, offered):
    with pytest.raises(ValueError, match="unique in every row") as error:
        thalweg.Classifier().fit(numbers(30, 2), [spell(row) for row in range(30)])
    assert ("Regressor" in str(error.value)) == offered


def test_a_leak_must_predict_rows_that_are_held_out():
    X = numbers(200, 3)
    assert "'x0' all but gives" in warnings_of(thalweg.Regressor(**QUICK), X, 2 * X["x0"])
    repeated = pd.concat([X[:110]] * 36, ignore_index=True)
    noise = np.tile(np.random.default_rng(1).normal(size=110), 36)
    assert "all but gives" not in warnings_of(thalweg.Regressor(**QUICK), repeated, noise)


def test_an_index_in_another_order_is_warned_of():
    X = numbers(30, 2)
    y = X["x0"] * X["x1"]
    assert "y.loc[X.index]" in warnings_of(thalweg.Regressor(**QUICK), X, y.sort_values())
    assert "index" not in warnings_of(thalweg.Regressor(**QUICK), X, y.set_axis(range(30, 60)))


def test_integers_are_not_feature_names():
    X = pd.DataFrame(numbers(30, 2).to_numpy())
    model = thalweg.Regressor(**QUICK).fit(X, X[0] * X[1])
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.predict(X[[1, 0]]), model.predict(X))
