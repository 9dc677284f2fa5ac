import json

import numpy as np
import pyarrow as pa
import pytest

import thalweg

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
from thalweg._model.onnx.export import to_onnx  # noqa: E402

QUICK = {"hidden": (8, 5), "epochs": 3, "learning_rate": 0.02, "validation_fraction": 0, "random_state": 0}


def session_of(model):
    exported = to_onnx(model._model)
    onnx.checker.check_model(exported, full_check=True)
    return onnxruntime.InferenceSession(exported.SerializeToString())


def feed(session, model, X):
    names = [entry.name for entry in session.get_inputs()]
    if names == ["indptr", "indices", "values"]:
        x = model.encode(X)
        return {"indptr": x.indptr, "indices": x.indices, "values": x.data}
    if names == ["X"]:
        return {"X": X}
    columns = (X[name.lstrip("_")] for name in names)
    filled = (c.fill_null("") if pa.types.is_string(c.type) else c.cast(pa.float64()) for c in columns)
    return {name: cells.to_numpy() for name, cells in zip(names, filled, strict=True)}


def assert_agrees(model, X):
    session = session_of(model)
    *probabilities, prediction = session.run(None, feed(session, model, X))
    if isinstance(model, thalweg.Regressor):
        np.testing.assert_allclose(prediction, model.predict(X), rtol=1e-7, atol=1e-5, strict=True)
    else:
        np.testing.assert_allclose(*probabilities, model.predict_proba(X), rtol=0, atol=1e-5, strict=True)
        classes = np.array(json.loads(session.get_modelmeta().custom_metadata_map["classes"]))
        chosen = (
            [classes[row].tolist() for row in prediction] if prediction.ndim == 2 else prediction.tolist()
        )
        assert chosen == list(model.predict(X))
    return [entry.name for entry in session.get_inputs()]


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    code = random.integers(-20, 80, 1500)
    amount = np.where(random.random(1500) < 0.95, code * 9.99, random.normal(9, 99, 1500))
    town = random.choice(["New York", "Århus", "7", ""], 1500)
    columns = {"amount": np.where(random.random(1500) < 0.1, np.nan, amount), "town": town}
    columns |= {"flag": random.integers(2, size=1500), "prediction": random.choice(["a", "b"], 1500)}
    return pa.table(columns), code % 2 - 0.5 + (town == "7")


def test_every_kind_of_model_agrees(golden):
    assert assert_agrees(thalweg.load(golden.path), golden.X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("activation", ["linear", "sigmoid", "relu", "tanh"])
def test_a_table_goes_in_as_raw_columns_with_gaps_strangers_and_other_cases(table, activation):
    X, y = table
    roles = {"amount": "number", "flag": "number", "town": "category", "prediction": "category"}
    model = thalweg.Classifier(activation=activation, roles=roles, **QUICK).fit(X, np.digitize(y, [0, 1]))
    odd = {
        "amount": [None, np.inf, -1e308, 1e308, -0.0, 9.99, 9.990001, 1e-320],
        "town": [None, "NEW YORK", "new york", " Århus", "ÅRHUS ", "7.0", "Oslo", " "],
        "flag": [None, 0, 1, 2, -5, 0, 1, 0],
        "prediction": [None, "A", "b", "c", "", "a", "B", "a"],
    }
    assert assert_agrees(model, X) == ["amount", "town", "flag", "_prediction"]
    assert_agrees(model, pa.table(odd))
    assert len(model._model.encoder.encoders[0].exact)


def test_a_regression_keeps_its_precision_far_from_zero(table):
    X, y = table
    assert_agrees(thalweg.Regressor(**QUICK).fit(X, 1e6 + y), X)


@pytest.mark.parametrize(
    ("width", "roles"), [(4, "auto"), (4, {1: "ignore"}), (120, "auto"), (120, {1: "ignore"})]
)
def test_a_matrix_with_gaps_goes_in_whole(width, roles):
    x = np.random.default_rng(0).normal(size=(200, width))
    y, x[::7, 2] = x[:, 0] > 0, np.nan
    assert assert_agrees(thalweg.Classifier(roles=roles, **QUICK).fit(x, y), x) == ["X"]


def test_named_columns_stay_named_when_they_are_fed_in_raw():
    x = np.random.default_rng(0).normal(size=(50, 2))
    X = pa.table({"a": x[:, 0], "b": x[:, 1]})
    assert assert_agrees(thalweg.Classifier(recipe="textbook", epochs=5).fit(X, x[:, 0] > 0), X) == ["a", "b"]


def test_texts_with_no_known_word_agree(goldens):
    assert_agrees(thalweg.load(goldens["textbook_text"].path), ["", "qqq"])
