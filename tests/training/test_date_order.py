"""Rows in the order of a date column hold out their latest."""

import numpy as np
import pandas as pd
import pytest

import thalweg
from thalweg._cli import main
from thalweg._training.data.holdout import in_time_order

DAYS = np.repeat(np.arange(300.0), 5)
RANDOM = np.random.default_rng(0)
QUICK = {"hidden": 32, "epochs": 20, "random_state": 0}


@pytest.mark.parametrize(
    ("times", "ordered"),
    [
        (DAYS, True),
        (DAYS[::-1], True),
        (np.tile(DAYS, 6), True),
        (np.arange(5000) + RANDOM.normal(0, 3, 5000), True),
        (np.where(RANDOM.random(1500) < 0.05, np.nan, DAYS), True),
        (RANDOM.permutation(DAYS), False),
        (np.sort(RANDOM.random((300, 5)), axis=1).ravel(), False),
        (DAYS // 150, False),
        (np.minimum(DAYS, 50), False),
        (np.full(1500, np.nan), False),
    ],
    ids=[
        "rising",
        "falling",
        "shop by shop",
        "jitter",
        "gaps",
        "shuffled",
        "short runs",
        "two days",
        "one big day",
        "none",
    ],
)
def test_what_counts_as_in_order(times, ordered):
    assert in_time_order(times) == ordered


@pytest.fixture
def rows():
    """A level that jumps every month: easy to fill in between days, and impossible to foresee."""
    level = np.random.default_rng(1).normal(size=10)[DAYS.astype(int) // 30]
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D")
    return pd.DataFrame({"day": dates, "x": np.random.default_rng(2).random(1500), "y": level})


def test_the_score_is_of_the_time_to_come_unless_that_is_turned_off(rows):
    X, model = rows[["day", "x"]], thalweg.Regressor(**QUICK)
    latest = model.fit(X, rows.y).info()
    assert latest["score"]["value"] < 0.3
    assert "time=False" in " ".join(latest["notes"])
    assert model.fit(X, rows.y, time="day").info()["score"] == latest["score"]
    assert model.fit(X, rows.y, time=False).info()["score"]["value"] > 0.7


@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_the_command_says_so_and_learns_the_latest_rows_too(rows, flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("thalweg._training.data.reservoir.MOST_ROWS", 600)
    rows.to_csv("a.csv", index=False)
    line = ["train", "a.csv", "-t", "y", "--task", "regression", "--hidden", "32", "--epochs", "20", *flags]
    assert main(line) == 0
    assert "--no-time" in capsys.readouterr().err
    model = thalweg.load("a.thalweg")
    assert model.info()["score"]["value"] < 0.3
    assert np.abs(model.predict(rows[-150:]) - rows.y[-150:]).mean() < 0.1
    assert main([*line, "--no-time"]) == 0
    assert thalweg.load("a.thalweg").info()["score"]["value"] > 0.6
    assert main([*line, "--no-time", "--time", "day"]) == 2
