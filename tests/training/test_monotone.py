"""A monotone column never moves a prediction the wrong way, whatever the rows say."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import thalweg
from thalweg._cli import main

SIGNS = {"area": 1, "age": -1, "sold": 1}
DAY = pd.Timestamp("2020-01-01")
pytestmark = pytest.mark.filterwarnings("ignore:The rows run against")


def houses(rows=400, seed=0):
    """Each column's effect waves about its direction, so that a free model goes against it."""
    random = np.random.default_rng(seed)
    area, age, day = (
        random.uniform(30, 200, rows),
        random.integers(0, 80, rows),
        random.integers(0, 700, rows),
    )
    town = random.choice(["Ash", "Elm"], rows)
    price = area / 50 + np.sin(area / 12) * (1 + (town == "Elm")) - age / 40 + np.sin(age / 6) + day / 400
    X = pd.DataFrame({"area": area, "age": age, "sold": DAY + pd.to_timedelta(day, "D"), "town": town})
    X.loc[::17, "area"] = np.nan
    return X, price + (day % 7 == 0) + random.normal(0, 0.2, rows)


def swept(row, column, extra=()):
    """Copies of a row, in which one column rises from far below its range to far above it."""
    far = np.geomspace(1, 1e12, 40)
    values = np.sort([*np.linspace(-100, 900, 400), *far, *-far, *extra])
    if column == "sold":
        values = DAY + pd.to_timedelta(values[abs(values) < 5e4], "D")
    return row.loc[row.index.repeat(len(values))].assign(**{column: values})


def wrong_way(predict, rows, extra=()):
    """The largest step against a direction."""
    steps = [
        sign * np.diff(predict(swept(rows[k : k + 1], column, extra)))
        for column, sign in SIGNS.items()
        for k in range(len(rows))
    ]
    return -np.concatenate(steps).min()


def answers(model):
    return model.predict if isinstance(model, thalweg.Regressor) else lambda X: model.predict_proba(X)[:, 1]


def assert_monotone(model):
    X = houses(4, 1)[0]
    assert wrong_way(answers(model), X) <= 1e-10
    assert np.ptp(answers(model)(swept(X[:1], "area"))) > 1e-3


@pytest.fixture(scope="module")
def model():
    return thalweg.Regressor(monotone=SIGNS, random_state=0).fit(*houses())


@settings(max_examples=25, deadline=None)
@given(st.floats(), st.floats(), st.integers(-9000, 9000), st.lists(st.floats(-1e300, 1e300), max_size=9))
def test_it_holds_for_any_row_and_any_values(model, area, age, day, extra):
    row = {
        "area": area,
        "age": age,
        "sold": DAY + pd.Timedelta(days=day),
        "town": ["Ash", "Elm", "new"][day % 3],
    }
    assert wrong_way(model.predict, pd.DataFrame([row]), extra) <= 1e-10


def test_a_free_model_goes_the_wrong_way_and_the_monotone_one_still_learns(model):
    X, y = houses(300, 1)
    assert wrong_way(thalweg.Regressor(random_state=0).fit(*houses()).predict, X[:2]) > 0.01
    assert model.score(X, y) > 0.45


@pytest.mark.parametrize(
    "changes",
    [
        {"effort": "thorough", "epochs": 3},
        {"max_size": "30kB", "epochs": 5},
        {"engine": "reference", "epochs": 2},
        {"recipe": "textbook", "learning_rate": 0.05, "epochs": 30},
        {"hidden": (5,), "activation": "tanh", "optimizer": "momentum", "epochs": 5},
        {"hidden": (), "epochs": 5},
        {"loss": "quantile", "quantile": 0.9, "epochs": 5},
    ],
)
def test_it_holds_under_other_settings(changes, tmp_path):
    thalweg.Regressor(monotone=SIGNS, random_state=0, **changes).fit(*houses()).save(tmp_path / "m")
    assert_monotone(thalweg.load(tmp_path / "m"))


def test_it_holds_on_a_log_scale():
    X, _ = houses(600)
    y = np.exp(X.area.fillna(100) / 40 - X.age / 20 + np.sin(X.age / 6) / 3)
    model = thalweg.Regressor(monotone=SIGNS, random_state=0).fit(X, y)
    assert "log" in model.recipe_["reasons"]["loss"]
    assert_monotone(model)


def test_it_holds_for_the_later_of_two_classes_after_calibration():
    X, y = houses()
    model = thalweg.Classifier(monotone=SIGNS, random_state=0).fit(X, np.where(y > 2, "yes", "no"))
    assert model.recipe_["calibration"] != 1
    assert_monotone(model)


@pytest.mark.parametrize("settings", [{"roles": "raw"}, {}])
def test_it_holds_for_a_matrix_by_position(settings):
    x = np.random.default_rng(0).normal(size=(300, 104))
    model = thalweg.Regressor(monotone={1: -1}, epochs=5, random_state=0, **settings)
    model.fit(x, np.cos(3 * x[:, 1]) - x[:, 1])
    rows = np.repeat(x[:1], 200, axis=0)
    rows[:, 1] = np.linspace(-9, 9, 200)
    assert np.diff(model.predict(rows)).max() <= 1e-10 < np.ptp(model.predict(rows))


def test_it_holds_for_a_streamed_file_and_for_the_model_that_continues_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, (X, y) in {"a.csv": houses(), "b.csv": houses(400, 2)}.items():
        X.assign(price=y).to_csv(name, index=False)
    flags = ["--target", "price", "--monotone", "area=up,age=down,sold=up"]
    assert not main(["train", "a.csv", *flags, "--stream", "-o", "first"])
    assert not main(["train", "b.csv", "--from", "first", "-o", "second"])
    for name in ("first", "second"):
        assert_monotone(thalweg.load(name))
        assert thalweg.load(name).score(*houses(300, 1)) > 0.45
    assert main(["train", "b.csv", "--from", "first", "--monotone", "area=down", "-o", "third"]) == 2
    assert "cannot change" in capsys.readouterr().err


def test_it_holds_over_calls_of_partial_fit():
    model = thalweg.Regressor(monotone=SIGNS, random_state=0)
    for seed in range(3):
        model.partial_fit(*houses(300, seed))
    assert_monotone(model)


@pytest.mark.parametrize("changes", [{}, {"shuffle": False, "batch_size": 200}])
def test_it_holds_on_a_cluster(changes):
    distributed, frames = pytest.importorskip("distributed"), pytest.importorskip("dask.dataframe")
    X, y = houses(2000)
    table = frames.from_pandas(X.assign(price=y), npartitions=2)
    with distributed.Client(n_workers=2, threads_per_worker=1, processes=False, dashboard_address=None):
        model = thalweg.Regressor(monotone=SIGNS, epochs=2, random_state=0, **changes)
        assert_monotone(model.fit(table.drop(columns="price"), table.price))


def test_it_holds_in_the_exported_graph(model, tmp_path):
    model.export(tmp_path / "m.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "m.onnx")

    def predict(X):
        cells = {name: X[name].to_numpy(float) for name in ("area", "age")}
        cells |= {
            "sold": (X.sold - pd.Timestamp(0)).dt.total_seconds().to_numpy(),
            "town": X.town.to_numpy(object),
        }
        found = session.run(["prediction"], cells)[0]
        np.testing.assert_allclose(found, model.predict(X), atol=1e-4)
        return found

    assert wrong_way(predict, houses(3, 1)[0]) <= 1e-5


def test_it_warns_only_of_a_column_that_the_rows_run_against():
    """`rooms` goes down with the target by itself, but up once `floor` is allowed for."""
    random = np.random.default_rng(0)
    floor, age = random.normal(size=(2, 900))
    rooms = floor + random.normal(size=900) / 2
    X, y = pd.DataFrame({"floor": floor, "rooms": rooms, "age": age}), rooms - 3 * floor - age
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        thalweg.Regressor(monotone={"rooms": 1, "age": 1}, random_state=0).fit(X, y + random.normal(size=900))
    (warning,) = (str(own.message) for own in caught if "against" in str(own.message))
    assert "'age'" in warning and "lower prediction" in warning


def test_numbers_that_look_like_an_identifier_are_read_as_numbers():
    X = pd.DataFrame({"id": np.arange(1, 301), "other": np.arange(300) % 7})
    model = thalweg.Regressor(monotone={"id": 1}, epochs=5, random_state=0).fit(X, X.id / 100)
    assert model.recipe_["roles"]["id"] == "number"


@pytest.mark.parametrize(
    ("settings", "classes", "words"),
    [
        ({"monotone": {"town": 1}}, 2, "'town' is a category"),
        ({"monotone": {"age": 1}, "roles": {"age": "category"}}, 2, "'age' is a category"),
        ({"monotone": {"town": 1}, "roles": {"town": "text"}}, 2, "'town' is a text"),
        ({"monotone": {"size": 1}}, 2, "'size', which is no input column"),
        ({"monotone": {"age": 2}}, 2, "1 or -1"),
        ({"monotone": {"age": 1}}, 3, "has 3 classes"),
    ],
)
def test_what_has_no_order_is_refused(settings, classes, words):
    with pytest.raises(ValueError, match=words):
        thalweg.Classifier(**settings).fit(houses(60)[0], np.arange(60) % classes)


def test_a_model_whose_weights_break_its_constraints_is_not_saved(model, tmp_path):
    model.save(tmp_path / "m")
    broken = thalweg.load(tmp_path / "m")
    broken._model.ensemble.members[0].weights[-1][0] = -1
    with pytest.raises(ValueError, match="cannot be saved"):
        broken.save(tmp_path / "m")
