"""A graph reads categories and times as `predict` does, and says what unit each input is in."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import thalweg

onnxruntime = pytest.importorskip("onnxruntime")


def exported(X, folder):
    with warnings.catch_warnings(action="ignore"):
        model = thalweg.Regressor(epochs=2, random_state=0, n_jobs=1)
        model.fit(X, np.random.default_rng(0).normal(size=len(X)))
    model.export(folder / "m.onnx")
    return model, onnxruntime.InferenceSession(folder / "m.onnx")


def test_a_category_is_known_however_predict_would_know_it(tmp_path):
    known = ["New York", "École", "Rio de Janeiro", "1", "2.5", "3.1", "3.10", None, "0"]
    model, session = exported(pd.DataFrame({"town": known * 20}), tmp_path)
    cells = [
        *known[:7],
        " New York ",
        "new York",
        "nEW  yORK",
        "\tNew\xa0York\r\n",
        "ÉCOLE",
        "école",
        "E\u0301cole",
    ]
    cells += [
        "01",
        " 1.0",
        "True",
        "2,5",
        "02.50",
        "3.100",
        "-0",
        "",
        "  ",
        "New",
        "New York City",
        "1 2",
        "1e+99",
    ]
    expected = model.predict({"town": cells})
    assert len(set(expected)) == len(known) + 1
    for rows in slice(None), slice(1), slice(0):
        found = session.run(["prediction"], {"town": np.array(cells, object)[rows]})[0]
        assert_allclose(found, expected[rows], atol=1e-5)


def test_times_in_utc_are_put_on_the_training_clock(tmp_path):
    times = pd.date_range("2023-01-01", periods=200, freq="41h", tz="America/Denver")
    model, session = exported(pd.DataFrame({"at": times}), tmp_path)
    seconds = 1_710_061_200 + np.array([-1, 0, 1, 1e7, -4e8, np.nan])  # about the start of summer time
    expected = model.predict({"at": pd.to_datetime(seconds, unit="s", utc=True)})
    assert_allclose(session.run(["prediction"], {"at": seconds})[0], expected, atol=1e-4)


def test_the_graph_states_each_inputs_unit_and_spelling(tmp_path):
    far = [f"{number} m" if number % 5 else f"{number / 100} km" for number in range(1, 121)]
    _, session = exported(pd.DataFrame({"far": far, "town": ["Elm", "Oak"] * 60}), tmp_path)
    meta = session.get_modelmeta()
    far, town = json.loads(meta.custom_metadata_map["columns"])
    assert (far["unit"], town["unit"]) == ("m", None)
    assert "letter case" in town["spelling"]
    assert "'far' is in m" in meta.description
