"""Predictions and intervals past the training rows."""

import numpy as np
import pandas as pd
import pytest

import thalweg

DAYS = np.arange(820)
SHAPES = {
    "level": 0 * DAYS,
    "rising": 0.3 * DAYS,
    "seasonal": 0.3 * DAYS + 25 * np.sin(DAYS * 2 * np.pi / 365),
    "growing": 100 * np.exp(DAYS / 400),
}


def fitted(y, day=None):
    """On two years, with all the rows, which go on for another quarter."""
    x = np.random.default_rng(0).normal(size=820)
    X = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=820) if day is None else day, "x": x})
    y = 100 + y + 8 * x + 5 * np.random.default_rng(1).normal(size=820)
    return thalweg.Regressor(random_state=0, n_jobs=1).fit(X[:730], y[:730], time="day"), X, y


@pytest.mark.parametrize(
    ("shape", "widest"), [("level", 22), ("rising", 45), ("seasonal", 130), ("growing", 170)]
)
def test_the_next_quarter_is_covered_and_is_no_drift(shape, widest):
    model, X, y = fitted(SHAPES[shape])
    promise = model.evaluate(X[730:], y[730:])["promises"]["coverage"]
    assert promise["measured"] >= 0.85 and promise["size"] < widest
    assert model.drift(X[:730]) == model.drift(X[730:]) == []
    assert model.drift(X[730:].assign(x=X.x + 2))[0]["column"] == "x"


def test_a_number_that_counts_the_days_is_treated_as_a_date_is():
    model, X, y = fitted(SHAPES["rising"], day=DAYS // 2 + 0.5)
    assert model.score(X[730:], y[730:]) > 0.3
    assert model.drift(X[730:]) == []
    assert model.novelty(X[730:]).mean() < 0.5
    assert model.drift(X[730:].assign(day=1000 * X.day))[0]["kind"] == "out_of_range"


def test_intervals_widen_where_earlier_periods_were_missed():
    rough = (DAYS > 400) & (DAYS < 600) | (DAYS >= 730)  # and calm in the held-out rows
    model, X, y = fitted(15 * rough * np.random.default_rng(2).normal(size=820))
    assert model._model.intervals[0].widening > 1.5
    assert model.evaluate(X[730:], y[730:])["promises"]["coverage"]["measured"] > 0.8


@pytest.fixture(scope="module")
def first_year():
    """Growth that a column of months can explain as well as the date can, with the next quarter's rows."""
    random, day = np.random.default_rng(0), np.repeat(DAYS[:455], 3)
    X = pd.DataFrame({"day": pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D")})
    X = X.assign(month=X.day.dt.month, x=random.normal(size=len(X)))
    y = 100 + 0.2 * day - 30 * np.cos(day * 2 * np.pi / 365) + 8 * X.x + 5 * random.normal(size=len(X))
    past = day < 365
    return thalweg.Regressor(random_state=0, n_jobs=1).fit(X[past], y[past], time="day"), X, y, past


def test_intervals_widen_when_a_month_turns_back_for_the_first_time(first_year):
    model, X, y, past = first_year
    assert model.evaluate(X[~past], y[~past])["promises"]["coverage"]["measured"] >= 0.85
    january, december = (np.diff(model.predict_interval(X[past & (X.month == k)])).mean() for k in (1, 12))
    assert january < 1.5 * december


def test_the_graph_widens_when_a_month_turns_back(first_year, tmp_path):
    runtime, (model, X, _, _) = pytest.importorskip("onnxruntime"), first_year
    model.export(tmp_path / "m.onnx")
    new = X[::50].assign(month=lambda rows: rows.month.where(rows.index % 200 > 0))
    inputs = new.assign(day=(new.day - pd.Timestamp(0)).dt.total_seconds())
    session = runtime.InferenceSession(str(tmp_path / "m.onnx"))
    found = session.run(["lower", "upper"], {name: own.to_numpy() for name, own in inputs.items()})
    np.testing.assert_allclose(found, model.predict_interval(new).T, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("noise", [0, 10])
def test_a_straight_line_goes_on_and_its_interval_widens(noise, tmp_path):
    x = np.random.default_rng(0).uniform(0, 100, (1000, 1))
    y = 3 * x[:, 0] + noise * np.random.default_rng(1).normal(size=1000)
    thalweg.Regressor(random_state=0, n_jobs=1).fit(x, y).save(tmp_path / "m")
    model, new = thalweg.Predictor(tmp_path / "m"), np.array([[50.0], [110], [200], [400]])
    lower, upper = model.predict_interval(new).T
    assert model.predict(new) == pytest.approx(3 * new[:, 0], rel=0.12)
    assert (lower < 3 * new[:, 0]).all() and (3 * new[:, 0] < upper).all()
    assert (np.diff(upper - lower) > 0).all() and upper[0] - lower[0] < 15 + 3.6 * noise


def test_a_column_that_has_no_effect_widens_nothing():
    X = np.random.default_rng(0).uniform(0, 100, (1000, 2))
    model = thalweg.Regressor(random_state=0, n_jobs=1).fit(X, 3 * X[:, 0])
    inside, outside = np.diff(model.predict_interval([[50, 50], [50, 200]]))[:, 0]
    assert outside < 2 * inside


def test_the_graph_follows_the_trend_and_widens_as_the_model_does(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model, X, _ = fitted(SHAPES["rising"])
    model.export(tmp_path / "m.onnx")
    new = X[700::10].assign(x=[0, 9, -30, np.nan, 1e9, 1] * 2)
    seconds = (new.day - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    session = runtime.InferenceSession(str(tmp_path / "m.onnx"))
    found = session.run(["prediction", "lower", "upper"], {"day": seconds, "x": new.x.to_numpy()})
    expected = [model.predict(new), *model.predict_interval(new).T]
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("bad_days", [False, True])
def test_rows_in_time_count_for_less_only_if_their_mistakes_come_together(bad_days):
    random, day = np.random.default_rng(0), np.arange(2000) // 10
    x = random.choice([-1, 1], 2000) + 0.1 * random.normal(size=2000)
    wrong = day % 16 == 0 if bad_days else np.zeros(2000, bool)
    model = thalweg.Classifier(precision=0.85, hidden=(), random_state=0, n_jobs=1)
    low, high = model.fit(x[:, None], (x > 0) ^ wrong, time=day)._model.score_interval
    assert model.rule_["answered"] > 0.9
    assert high - low > 0.15 if bad_days else high - low < 0.02
