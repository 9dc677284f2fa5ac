"""The decision rule, intervals and drift, as `thalweg predict` and `Predictor` give them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from thalweg import Classifier, Predictor, load

GOLDEN = Path(__file__).parents[1] / "model/golden/format-1-encoder-1"


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    """A folder with new.csv, and a model with each kind of rule. The classes overlap."""
    folder, chance = tmp_path_factory.mktemp("churn"), np.random.default_rng(0)
    X = pd.DataFrame({"charge": chance.normal(50, 10, 4300).round(2)})
    y = np.where(X.charge + chance.normal(0, 5, len(X)) > 50, "Yes", "No")
    X[4000:].to_csv(folder / "new.csv", index=False)
    for name, rule in {"precision": 0.9, "costs": {"Yes": 9, "No": 1}}.items():
        model = Classifier(hidden=[8], epochs=5, random_state=0, n_jobs=1, **{name: rule})
        model.fit(X[:4000], y[:4000]).save(folder / f"{name}.thalweg")
    return folder


@pytest.mark.parametrize("name", ["precision", "costs"])
def test_the_command_and_the_predictor_apply_the_rule_as_decide_does(thalweg, churn, name):
    path, X = churn / f"{name}.thalweg", pd.read_csv(churn / "new.csv")
    decided, result = load(path).decide(X).tolist(), thalweg("predict", path, churn / "new.csv")
    assert decided != load(path).classes_[load(path).predict_proba(X).argmax(axis=1)].tolist()
    assert [label or None for label in result.column("prediction")] == decided
    assert Predictor(path).decide(X).tolist() == decided
    assert (f"Left {decided.count(None)} of 300" if name == "precision" else "cheapest") in result.err
    assert "unlike" not in result.err


def test_min_confidence_adds_to_the_rule_and_a_threshold_takes_its_place(thalweg, churn):
    def run(flags):
        return thalweg(f"predict {flags}", churn / "precision.thalweg", churn / "new.csv")

    ruled, stricter = (run(flags).column("prediction").count("") for flags in ("", "--min-confidence 0.95"))
    assert 0 < ruled == run("--min-confidence 0").column("prediction").count("") < stricter
    replaced = run("--threshold 0.5")
    assert (all(replaced.column("prediction")), "not applied" in replaced.err) == (True, True)


def test_an_interval_is_two_columns_for_a_number_and_a_set_for_classes(thalweg, models, churn):
    path, X = models / "number.thalweg", pd.read_csv(models / "number.csv")
    rows = thalweg("predict --interval 0.8", path, models / "number.csv").rows
    bounds = load(path).predict_interval(X, 0.8)
    np.testing.assert_allclose([[float(row["lower"]), float(row["upper"])] for row in rows], bounds)
    np.testing.assert_array_equal(Predictor(path).predict_interval(X, 0.8), bounds)
    assert (
        thalweg("predict --interval 0.8", path, stdin="area,town,sold,agent\n").out
        == "prediction,lower,upper\n"
    )

    path = churn / "costs.thalweg"
    out = thalweg("predict --interval 0.95 --output-format json", path, churn / "new.csv").out
    sets = [row["prediction_set"] for row in json.loads(out)]
    assert sets == load(path).predict_set(pd.read_csv(churn / "new.csv"), 0.95)
    assert set(map(len, sets)) == {1, 2}


def test_an_earlier_release_s_model_says_that_it_has_no_intervals(thalweg):
    result = thalweg("predict --interval 0.9", GOLDEN / "binary_text.thalweg", stdin="fine\n")
    assert (result.refuses("earlier release"), result.out) == (True, "")


def test_charges_in_cents_are_noted(thalweg, churn):
    (100 * pd.read_csv(churn / "new.csv")).to_csv("cents.csv", index=False)
    assert (
        "'charge' is outside its training range"
        in thalweg("predict", churn / "costs.thalweg", "cents.csv").err
    )


@pytest.mark.parametrize("name", ["two", "three", "several", "number"])
def test_a_predictor_answers_as_the_estimator_does(models, name):
    path, X = models / f"{name}.thalweg", pd.read_csv(models / f"{name}.csv")
    predictor, estimator = Predictor(path), load(path)
    assert list(predictor.predict(X)) == list(estimator.predict(X))
    if name == "number":
        assert not hasattr(predictor, "classes_")
        with pytest.raises(ValueError, match="predicts a number"):
            predictor.predict_proba(X)
    else:
        assert predictor.classes_.tolist() == estimator.classes_.tolist()
        np.testing.assert_array_equal(predictor.predict_proba(X), estimator.predict_proba(X))
