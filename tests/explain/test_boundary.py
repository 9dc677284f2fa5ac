import base64
import pickle
import re
import zlib
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import thalweg

X = np.random.default_rng(0).uniform(-1, 1, size=(300, 2))
QUICK = {"hidden": (16,), "epochs": 60, "random_state": 0}


def drawing(model):
    """The notebook's picture, and the circles of the rows in it."""
    picture = ElementTree.fromstring(model._repr_html_())
    return picture, picture.findall(".//{*}g[@stroke-opacity]/{*}circle")


def ground_under(picture, circles):
    """The colour of the picture's ground under each circle."""
    image = picture.find(".//{*}image")
    png = base64.b64decode(image.get("href").partition(",")[2])
    width, height = np.frombuffer(png[16:24], ">u4")
    lines = np.frombuffer(zlib.decompress(png[41:-16]), np.uint8).reshape(height, -1)
    left, top, across, down = (float(image.get(name)) for name in ("x", "y", "width", "height"))
    x, y = (np.array([float(circle.get(name)) for circle in circles]) for name in ("cx", "cy"))
    places = ((y - top) / down * height).astype(int), ((x - left) / across * width).astype(int)
    return lines[:, 1:].reshape(height, width, 3)[places].astype(int)


@pytest.mark.parametrize("form", ["matrix", "raw", "frame"])
def test_each_row_stands_on_the_colour_of_its_prediction(form):
    y = np.where(X[:, 0] + 2 * X[:, 1] > 0.3, "<b>high", "low")
    frame = pd.DataFrame({"note": "same", "<i>age": 1000 * X[:, 0], "size": X[:, 1]})
    rows, roles = (frame if form == "frame" else X), ("raw" if form == "raw" else "auto")
    model = thalweg.Classifier(roles=roles, **QUICK).fit(rows, y)
    picture, circles = drawing(model)
    red, _, blue = ground_under(picture, circles).T
    assert np.mean((red > blue) == (model.predict(rows) == "<b>high")) > 0.98
    assert [circle.get("fill") == "#d1490b" for circle in circles] == list(y == "<b>high")
    assert ("<i>age" if form == "frame" else "input 1") in set(picture.itertext())


def test_a_curve_runs_through_its_rows():
    model = thalweg.Regressor(**QUICK).fit(X[:, :1], 50 + 10 * X[:, 0] ** 2)
    picture, circles = drawing(model)
    corners = picture.findall(".//{*}polyline")[-1].get("points")
    curve = np.array(re.findall(r"(\S+),(\S+)", corners), float)
    x, y = (np.array([float(circle.get(name)) for circle in circles]) for name in ("cx", "cy"))
    assert len(circles) == 300
    assert np.abs(np.interp(x, *curve.T) - y).mean() < 0.05 * np.ptp(y)


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(("inputs", "task"), [(1, "two"), (1, "three"), (2, "three"), (2, "number")])
def test_the_report_draws_the_given_rows_and_says_so(inputs, task, report_on):
    y = {"two": X[:, 0] > 0, "three": np.digitize(X[:, 0], [-0.3, 0.3]), "number": X[:, 0] * X[:, 1]}[task]
    rows = np.where(np.arange(300)[:, None] == 250, np.nan, X[:, :inputs])
    model = (thalweg.Regressor if task == "number" else thalweg.Classifier)(**QUICK).fit(rows[:200], y[:200])
    text = report_on(model, rows[200:], y[200:]).read_text("utf-8")
    section = text.partition('id="boundary"')[2].partition("</section>")[0]
    assert "over 99 of the given rows" in section
    assert section.count("<circle") == 99


def test_a_saved_or_pickled_model_keeps_no_row_and_draws_without_them(tmp_path):
    seen = []
    model = thalweg.Classifier(**QUICK)
    model.fit(X, X[:, 0] > X[:, 1], callback=lambda epoch: seen.append(epoch.model) or True)
    assert len(drawing(seen[0])[1]) == len(drawing(model)[1]) == 300
    model.save(tmp_path / "model")
    for stored in [thalweg.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]:
        picture, circles = drawing(stored)
        assert picture.find(".//{*}image") is not None
        assert circles == []
