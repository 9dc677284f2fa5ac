"""Every face of a model with costs gives the same answers, and scores those."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import thalweg
from thalweg._cli import main

COSTS = {"Yes": 9}


@pytest.fixture(scope="module")
def case(customers, tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("costs"), customers(600, 1)
    model = thalweg.Classifier(costs=COSTS, random_state=0, n_jobs=1).fit(*customers(2000, 0))
    model.save(folder / "m")
    X.assign(label=y).to_csv(folder / "new.csv", index=False)
    cheapest = np.where(model.predict_proba(X)[:, 1] > 0.1, "Yes", "No")
    assert np.mean(cheapest != model.classes_[model.predict_proba(X).argmax(axis=1)]) > 0.2
    return model, folder, X, y, cheapest


def test_every_prediction_is_the_cheapest_answer(case):
    model, folder, X, _, cheapest = case
    assert not main(["predict", str(folder / "m"), str(folder / "new.csv"), "-o", str(folder / "out.csv")])
    faces = [
        model.predict(X),
        model.decide(X),
        thalweg.Predictor(folder / "m").predict(X),
        pd.read_csv(folder / "out.csv").prediction,
        [row["label"] for row in model.explain_rows(X)],
    ]
    assert all(list(own) == list(cheapest) for own in faces)
    assert all(answer in own for answer, own in zip(cheapest, model.predict_set(X), strict=True))


def test_the_graph_answers_alike(case):
    runtime, (model, folder, X, _, cheapest) = pytest.importorskip("onnxruntime"), case
    model.export(folder / "m.onnx")
    cells = {name: X[name].to_numpy(object if name == "contract" else float) for name in X.columns[:-1]}
    cells["joined"] = (X.joined - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    (found,) = runtime.InferenceSession(str(folder / "m.onnx")).run(["prediction"], cells)
    assert list(found) == list(cheapest)


def test_every_score_is_of_those_answers(case, capsys):
    model, folder, X, y, cheapest = case
    right, cost = np.mean(cheapest == y), np.mean((cheapest != y) * np.where(y == "Yes", 9, 1))
    assert not main(["evaluate", str(folder / "m"), str(folder / "new.csv"), "--json"])
    result, compared = json.loads(capsys.readouterr().out), thalweg.compare(model, model, X, y)
    assert [model.score(X, y), result["accuracy"]] == pytest.approx([right] * 2)
    assert (compared["metric"], compared["first"], result["cost"]) == (
        "cost",
        pytest.approx(cost),
        pytest.approx(cost),
    )
    assert result["baseline_cost"] == pytest.approx(np.mean(y == "No"))
    assert model._model.summary.score == pytest.approx(right, abs=0.08)
    model.report(folder / "report.html", X, y)
    page = (folder / "report.html").read_text("utf-8")
    assert f"accuracy is {right:.1%}" in page and re.search(r"mistakes cost \d+% less", page)
    assert re.search(rf"\b{np.sum((cheapest == 'Yes') & (y == 'No'))}\b", page)


def test_the_folds_follow_the_costs_too(customers):
    X, y = customers(600, 0)
    folds = thalweg.cross_validate(thalweg.Classifier(costs=COSTS, hidden=(), random_state=0), X, y, folds=2)
    assert list(folds.predictions) == list(np.where(folds.probabilities[:, 1] > 0.1, "Yes", "No"))
    assert np.mean(folds.scores) == pytest.approx(np.mean(folds.predictions == y), abs=0.005)


def test_evaluate_says_when_the_rows_refute_a_promise(tickets, tmp_path, capsys):
    model, (X, y) = (
        thalweg.Classifier(precision=0.95, random_state=0).fit(*tickets(1000, 0)),
        tickets(1000, 1),
    )
    kept = model.evaluate(X, y)
    assert [own["refuted"] for own in kept["promises"].values()] == [False, False]
    model.save(tmp_path / "m")
    pd.DataFrame({"text": X, "label": ["fee"] * 300 + list(y[300:])}).to_csv(
        tmp_path / "new.csv", index=False
    )
    arguments = ["evaluate", str(tmp_path / "m"), str(tmp_path / "new.csv")]
    assert not main([*arguments, "--json"])
    promise = json.loads(capsys.readouterr().out)["promises"]["precision"]
    assert (promise["promised"], promise["refuted"]) == (0.95, True)
    assert not main(arguments)
    assert re.search(
        r"at least 95% of the answers right: 7\d.\d% are. These rows refute", capsys.readouterr().out
    )
