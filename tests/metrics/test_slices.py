"""Scores by slice, and the search for the weakest."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import thalweg
from thalweg._cli import main
from thalweg._features.encoder import read_input
from thalweg._metrics.evaluation import Evaluation
from thalweg._metrics.slices import cut, holm, worse_than_the_rest
from thalweg._metrics.weakest import weakest_slices
from thalweg._schema.frames import as_column


def drawn(rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "score": random.choice([-1, 1], rows) + 0.01 * random.normal(size=rows).round(),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "age": random.integers(20, 70, rows),
        }
    )
    return X, np.where((X.score > 0) ^ (random.random(rows) < 0.1), "yes", "no")


def spoiled(y, rows):
    return np.where(rows & (np.arange(len(y)) % 3 == 0), np.where(y == "yes", "no", "yes"), y)


@pytest.fixture(scope="module")
def model():
    return thalweg.Classifier(hidden=(), precision=0.85, random_state=0, n_jobs=1).fit(*drawn(2000, 0))


def test_a_slice_has_the_scores_of_its_own_rows_and_is_marked_if_worse(model):
    X, y = drawn(2000, 1)
    y, sex = spoiled(y, X.region == "east"), np.resize(["f", "m"], 2000)
    result = model.evaluate(X, y, by={"region": X.region, "sex": sex})
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    marked = [name for column in result["by"].values() for name, own in column.items() if own["worse"]]
    assert marked == ["east"]
    for name, own in result["by"]["region"].items():
        rows = (X.region == name).to_numpy()
        alone, predicted = model.evaluate(X[rows], y[rows]), model.predict(X[rows])
        for key in ("rows", "accuracy", "roc_auc", "interval"):
            assert own[key] == approx(alone[key])
        assert own["predicted_positive"] == approx(np.mean(predicted == "yes"))
        assert own["false_negative_rate"] == approx(np.mean(predicted[y[rows] == "yes"] == "no"))
        assert own["promises"]["precision"]["refuted"] == (name == "east")


@pytest.mark.parametrize("kind", ["rare mistakes", "ranks", "groups"])
def test_chance_marks_a_slice_in_no_more_than_one_draw_in_twenty(kind):
    random, group, marked = np.random.default_rng(0), np.arange(1000) // 10, 0
    for _ in range(400):
        codes, misses = random.choice(12, 1000, p=[0.45] + [0.05] * 11), random.random(1000)
        misses = {"rare mistakes": misses < 0.02, "ranks": misses, "groups": (misses < 0.2)[group]}[kind]
        groups, codes = (group, codes[group]) if kind == "groups" else (None, codes)
        marked += holm(worse_than_the_rest(misses.astype(float), np.ones(1000), groups, codes)).min() < 0.05
    assert marked <= 24


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (np.arange(100) / 2, ["0 to 9.5", "10 to 19.5", "20 to 29.5", "30 to 39.5", "40 to 49.5"]),
        (np.arange(1, 101), ["1 to 20", "21 to 40", "41 to 60", "61 to 80", "81 to 100"]),
        ([1, 2, None, 2] * 5, ["1", "2", "(blank)"]),
        (pd.date_range("2024-01-20", periods=60).astype(str)[::-1], None),
        (pd.date_range("2023-01-01", periods=700), [f"{y} Q{q}" for y in (2023, 2024) for q in range(1, 5)]),
        (["North", "north ", "South", ""] * 5, ["North", "South", "(blank)"]),
        ([None] * 3, ["(blank)"]),
    ],
)
def test_numbers_are_cut_into_ranges_and_dates_into_periods(cells, names):
    found = cut("column", [as_column(cells)])
    used = [found.names[code] for code in np.unique(found.codes)]
    assert used == (
        names or [f"week of {day.date()}" for day in pd.date_range("2024-01-15", periods=10, freq="7D")]
    )


def test_a_regression_is_sliced_by_a_column_that_is_no_input(tmp_path, capsys):
    X, _ = drawn(1200, 0)
    X = X.assign(age=X.age + np.linspace(0, 1, 1200))
    y = X.age + np.random.default_rng(0).normal(size=1200)
    model = thalweg.Regressor(hidden=(), random_state=0, n_jobs=1).fit(X[["age"]][:600], y[:600])
    model.save(tmp_path / "m")
    X.assign(label=y + 30 * (X.region == "west"))[600:].to_csv(tmp_path / "new.csv", index=False)
    arguments = ["evaluate", str(tmp_path / "m"), str(tmp_path / "new.csv"), "--by", "region,age"]
    assert not main([*arguments, "--json"])
    by = json.loads(capsys.readouterr().out)["by"]
    west = by["region"]["west"]
    assert (
        west["worse"] and west["promises"]["coverage"]["refuted"] and west["mean_error"] == approx(-30, abs=2)
    )
    assert len(by["age"]) == 5
    assert not main(arguments)
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines() if " worse  " in line] == [
        "west"
    ]


def test_a_column_that_is_not_there_is_named(model):
    with pytest.raises(ValueError, match="no column 'town' for by"):
        model.evaluate(*drawn(10, 1), by="town")
    with pytest.raises(ValueError, match="each of the 10 rows"):
        model.evaluate(*drawn(10, 1), by={"town": [1, 2]})


def test_the_weakest_slice_is_found_with_no_column_named(model):
    def weakest(X, y):
        evaluation = Evaluation(model._model)
        return weakest_slices(evaluation.add(evaluation.answers(X), y), read_input(X))

    X, y = drawn(4000, 1)
    assert weakest(X, y) == []
    (found,) = weakest(X, spoiled(y, (X.region == "west") & (X.age >= 60)))
    assert found["where"]["region"] == "west" and found["where"]["age"].endswith(" to 69")
    assert found["accuracy"] < 0.75
