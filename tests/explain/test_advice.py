"""Each piece of the report's advice is followed, and must help."""

import html
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import thalweg
from thalweg._cli import main

X = np.random.default_rng(0).normal(size=(2400, 8))
NOISE = np.random.default_rng(1).normal(size=len(X))
TRAIN, TEST = slice(400), slice(2000, None)


def advice_in(path):
    """The summary's words, and the code that it says to try."""
    card = re.search(r'class="card verdict">(.*?)</ul>', path.read_text("utf-8"), re.DOTALL)[1]
    codes = [html.unescape(code) for code in re.findall("<code>(.*?)</code>", card)]
    return html.unescape(re.sub("<[^>]*>", "", card)), codes


@pytest.fixture
def advice(report_on):
    return lambda *arguments: advice_in(report_on(*arguments))


@pytest.mark.parametrize(
    ("settings", "y", "words"),
    [
        ({"learning_rate": 1e-6}, X[:, 0], "Try a higher rate"),
        ({"learning_rate": 1e-6, "recipe": "textbook", "epochs": 50}, X[:, 0], "Try a higher rate"),
        ({"learning_rate": 1e-6, "optimizer": "sgd"}, X[:, 0], "which may be higher"),
        ({"learning_rate": 0.1, "hidden": (16, 16), "epochs": 30}, X[:, 0] * X[:, 1], "Try a lower rate"),
        ({"learning_rate": 0.001, "epochs": 2, "hidden": (64,)}, X[:, 0], "Train for longer"),
        ({"hidden": ()}, X[:, 0] * X[:, 1], "Give it more units"),
        (
            {"recipe": "textbook", "optimizer": "adam", "learning_rate": 0.02, "hidden": (64,), "epochs": 300}
            | {"validation_fraction": 0.3, "activation": "relu"},
            X[:, 0] + NOISE,
            "Stop sooner",
        ),
    ],
)
def test_following_a_setting_raises_the_score(advice, settings, y, words):
    model = thalweg.Regressor(random_state=0, roles="raw", **settings).fit(X[TRAIN], y[TRAIN])
    text, codes = advice(model, X[TEST], y[TEST])
    assert words in text
    better = clone(model).set_params(**eval(f"dict({codes[0]})")).fit(X[TRAIN], y[TRAIN])
    assert better.score(X[TEST], y[TEST]) > model.score(X[TEST], y[TEST]) + 0.05
    assert words not in advice(better, X[TEST], y[TEST])[0] or words == "Train for longer"


def test_more_rows_cure_overfitting(advice):
    y = X[:, 0] * X[:, 1] + NOISE / 2
    model = thalweg.Regressor(random_state=0, roles="raw", hidden=(64,), epochs=150, validation_fraction=0)
    few = clone(model).fit(X[:80], y[:80])
    assert "Label more rows" in advice(few, X[TEST], y[TEST])[0]
    assert model.fit(X[:1000], y[:1000]).score(X[TEST], y[TEST]) > few.score(X[TEST], y[TEST]) + 0.05


def test_holding_rows_out_gives_a_score(advice):
    model = thalweg.Regressor(recipe="textbook", hidden=(), epochs=50).fit(X[TRAIN], X[TRAIN, 0])
    text, (code,) = advice(model)
    assert "has not been measured" in text
    assert "It explains" in advice(model.set_params(**eval(f"dict({code})")).fit(X[TRAIN], X[TRAIN, 0]))[0]


def test_neither_a_perfect_model_nor_a_balanced_one_has_underfitted(advice):
    apart, y = X + 4 * np.sign(X[:, :1]), X[:, 0] > 0
    perfect = thalweg.Classifier(random_state=0, roles="raw", epochs=8).fit(apart[TRAIN], y[TRAIN])
    text, codes = advice(perfect, apart[TEST], y[TEST])
    assert "accuracy is 100.0%" in text
    assert "It underfitted" not in text
    assert codes == []

    rare = X[:, 0] + NOISE > 1.9
    balanced = thalweg.Classifier(random_state=0, class_weight="balanced").fit(X[:2000], rare[:2000])
    text = advice(balanced, X[TEST], rare[TEST])[0]
    assert "of each class's rows, on average" in text
    assert "It underfitted" not in text + advice(balanced)[0]


def test_the_commands_advice_can_be_typed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = (
        pd.DataFrame(X[:600, :3])
        .add_prefix("x")
        .assign(y=np.where(X[:600, 0] + NOISE[:600] / 2 > 0, "a", "b"))
    )
    table.to_csv("a.csv", index=False)

    def train(*flags):
        assert main(["train", "a.csv", "-t", "y", "--seed", "0", "--report", "a.html", *flags]) == 0
        text, codes = advice_in(tmp_path / "a.html")
        return float(re.search(r"accuracy is ([\d.]+)%", text)[1]), shlex.split(codes[0])

    slow, flags = train("--learning-rate", "1e-6")
    assert flags == ["--learning-rate", "0.003"]
    better, audit = train(*flags)
    assert better > slow + 5
    capsys.readouterr()
    assert main([{"FILE": "a.csv", "COLUMN": "y"}.get(word, word) for word in audit[1:]]) == 0
    assert "Suspects" in capsys.readouterr().out
