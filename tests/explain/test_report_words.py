"""What the report says is held against the figures that it plots, and the files that it names."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest
from pages import words_of

import thalweg
from thalweg._cli import main

X = np.random.default_rng(0).normal(size=(900, 4))
NOISE = np.random.default_rng(1).normal(size=len(X))


def plotted(path):
    """Each chart's traces by name, as (x, y)."""
    charts = json.loads(re.search(r"const CHARTS = (.*?);</script>", path.read_text("utf-8"))[1])
    return {
        name: {own.get("name"): (own["x"], own["y"]) for own in plot["data"]} for name, plot in charts.items()
    }


def test_the_reasons_for_the_rate_and_the_epochs_follow_from_the_charts(report_on):
    said = set()
    for seed, activation in itertools.product(range(3), ["relu", "tanh"]):
        y = X[:, 0] + NOISE > 0 if activation == "tanh" else X[:, 0] > X[:, 1]
        model = thalweg.Classifier(optimizer="sgd", activation=activation, hidden=(4,), random_state=seed)
        model.fit(X, y)
        path = report_on(model)
        text, charts = words_of(path), plotted(path)
        is_lowest = charts["trials"]["chosen"][1][0] == min(filter(None, charts["trials"]["trial"][1]))
        assert ("did best of" in text) == is_lowest
        assert ("slowest within 1%" in text) != is_lowest
        held = model.history_["validation_loss"]
        if "stopped falling" in text:
            assert np.argmin(held) < len(held) - 1
        if slow := re.search(r"fallen by only (\S+)% since epoch (\d+)", text):
            assert float(slow[1]) == pytest.approx(100 * (1 - min(held) / held[int(slow[2]) - 1]), rel=0.06)
        said |= {is_lowest, "slow" if slow else "flat"}
    assert said >= {False, "slow"}


def test_a_thorough_fit_names_the_candidate_that_its_curves_are_of(report_on):
    model = thalweg.Regressor(effort="thorough", epochs=2, random_state=0).fit(
        X[:150], X[:150, 0] + NOISE[:150]
    )
    text = words_of(report_on(model))
    name = re.search(r"curves are those of '(.*?)', which has the largest share", text)[1]
    assert re.search(rf"out-of-fold loss: \d+% {re.escape(name)}", text)
    assert "No other was tried" not in text


def test_a_rate_that_killed_units_is_not_called_too_high_beside_a_higher_limit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X[:400]).add_prefix("x").assign(y=X[:400, 0] * X[:400, 1]).to_csv("a.csv", index=False)
    flags = ["--learning-rate", "0.3", "--hidden", "16,16", "--epochs", "30", "--seed", "0"]
    assert main(["train", "a.csv", "-t", "y", *flags, "--report", "r.html"]) == 0
    text = words_of(tmp_path / "r.html")
    assert "Over half of a layer's units are dead, after a rate 100 times the usual one" in text
    assert "By then most of a layer was dead" in text or "curved upwards nowhere" in text
    assert "seems too high" not in text


def test_each_layers_figures_are_the_historys_and_vanishing_gradients_are_named(report_on):
    settings = {
        "recipe": "textbook",
        "hidden": (4,) * 6,
        "learning_rate": 0.1,
        "epochs": 300,
        "random_state": 0,
    }
    model = thalweg.Classifier(activation="sigmoid", **settings).fit(X, X[:, 0] > X[:, 1])
    text = words_of(report_on(model))
    sizes = [
        float(size) for size in re.findall(r"(?:Layer \d|Output) (\S+)", text.partition("Each layer at")[2])
    ]
    assert sizes == pytest.approx(model.history_["layer_gradients"][-1], rel=0.01)
    assert text.count("Gradients vanish on the way back") == 2  # beside the figures, and as advice
    assert "vanish" not in words_of(report_on(model.set_params(activation="tanh").fit(X, X[:, 0] > X[:, 1])))


def test_the_weakest_slice_is_found_and_stands_on_the_model_card(report_on):
    table = pd.DataFrame({"x": X[:, 0], "w": X[:, 1], "region": ["north", "south", "east"] * 300})
    y = np.where(table.region == "east", NOISE, table.x) > 0
    model = thalweg.Classifier(hidden=(8,), epochs=30, random_state=0).fit(table[:450], y[:450])
    text = words_of(report_on(model, table[450:], y[450:]))
    east = table.index[450:][table.region[450:] == "east"]
    right = f"{model.score(table.loc[east], y[east]):.1%}"
    assert re.search(rf"95% interval region east (its [^.]* here )?150 {right}", text)
    card = text.rpartition("Model card")[2]
    assert f"Weakest region east : accuracy {right} on 150 rows" in card
    assert "category: region" in card
    assert f"Thalweg {thalweg.__version__}" in card


@pytest.mark.parametrize("layout", ["files", "validation", "folder"])
def test_each_mistake_is_found_again_in_the_file_that_it_names(layout, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = np.where(X[:600, 0] + NOISE[:600] / 2 > 0, "yes", "no")
    texts = [f"{'good' if X[n, 0] > 0 else 'bad'} item w{n % 7} code{n}" for n in range(600)]
    table = pd.DataFrame({"text": texts, "label": labels})
    if layout == "folder":
        for n, (text, label) in enumerate(table.to_numpy()):
            (tmp_path / "texts" / label).mkdir(parents=True, exist_ok=True)
            (tmp_path / "texts" / label / f"{n}.txt").write_text(text)
        arguments = ["texts"]
    else:
        table.loc[::5, "label"] = None
        for n in range(3):
            table[200 * n : 200 * n + 200].to_csv(f"{n}.csv", index=False)
        arguments = ["0.csv", "1.csv", *["--validation"] * (layout == "validation"), "2.csv", "-t", "label"]
    assert main(["train", *arguments, "-o", "m.thalweg", "--seed", "0", "--report", "r.html"]) == 0

    pattern = r"truly (\w+) (?:row (\d+) of )?(\S+) ((?:good|bad) item w\d code\d+)"
    mistakes = re.findall(pattern, words_of(tmp_path / "r.html"))
    assert len(mistakes) >= 3
    for label, row, file, text in mistakes:
        if layout == "folder":
            assert ((tmp_path / file).read_text(), (tmp_path / file).parent.name) == (text, label)
        else:
            assert pd.read_csv(file).iloc[int(row) - 1].tolist() == [text, label]


def test_a_rule_with_costs_is_not_said_to_answer_the_rows_that_it_abstains_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X).add_prefix("x").assign(y=np.where(X[:, 0] + NOISE / 2 > 0, "bad", "good"))
    table[:600].to_csv("a.csv", index=False)
    flags = "-t y --hidden 8 --precision 0.9 --costs bad=2 --report a.html"
    assert main(["train", "a.csv", *flags.split()]) == 0
    text, model = words_of(tmp_path / "a.html"), thalweg.load("a.thalweg")
    assert model.rule_["answered"] < 0.9 and "it answers 100" not in text
    assert "an answer on those rows" in text
    model.report("b.html", table[600:], table.y[600:])
    answered = np.mean([own is not None for own in model.decide(table[600:])])
    assert f"it answers {answered:.1%} of these rows" in words_of(tmp_path / "b.html")


def test_a_continued_run_gets_an_account_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X).add_prefix("x").assign(y=X[:, 0] + NOISE / 2 > 0)
    table[:500].to_csv("a.csv", index=False)
    table[500:].to_csv("b.csv", index=False)
    assert main(["train", "a.csv", "-t", "y", "--seed", "0", "--report", "a.html"]) == 0
    assert main(["train", "b.csv", "--from", "a.thalweg", "--seed", "0", "--report", "b.html"]) == 0
    text, (before, charts) = words_of(tmp_path / "b.html"), (plotted(tmp_path / f"{n}.html") for n in "ab")
    held = charts["loss"]["held out"][1]
    assert "400 rows, after a model of 500 others" in text
    assert f"the best was epoch {np.argmin(held) + 1} " in text
    assert "It overfitted" not in text and "checked for stability" not in text
    assert held[0] != before["loss"]["held out"][1][0]
    assert main(["train", "a.csv", "--from", "b.thalweg", "-o", "c", "--report", "c.html"]) == 0
    text = words_of(tmp_path / "c.html")
    assert "that no run has trained on" in text and "Hold out some rows" not in text
    assert charts["surface"] != before["surface"]
