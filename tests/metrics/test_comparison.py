"""Two models are judged like for like, and by what they answer."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics

import thalweg
from thalweg._cli import main


def drawn(rows, seed, classes="abc"):
    """Each class has a column of its own, which is high for its rows."""
    random = np.random.default_rng(seed)
    y = random.choice(list(classes), rows)
    X = pd.DataFrame({name: 2.5 * (y == name) + random.normal(size=rows) for name in "abcd"})
    return X.assign(region=random.choice(["north", "south", "east"], rows)), y


def fitted(classes="abc", columns="abcd", **parameters):
    X, y = drawn(1500, 0, classes)
    return thalweg.Classifier(hidden=(), random_state=0, n_jobs=1, **parameters).fit(X[list(columns)], y)


def compare(*arguments, **keywords):
    result = thalweg.compare(*arguments, **keywords)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    return result


@pytest.fixture(scope="module")
def full():
    return fitted()


@pytest.fixture(scope="module")
def careful():
    return fitted(precision=0.97)


def ruled(model, **fields):
    other = thalweg.Classifier()._keep(model._model)
    other._model = replace(model._model, rule=replace(model._model.rule, **fields))
    return other


def test_a_class_that_one_model_lacks_counts_against_it_in_every_figure(full):
    X, y = drawn(900, 1)
    result = compare(fitted("ab"), full, X, y)
    assert result["better"] == "second"
    assert result["unknown_labels"] == {"first": [{"label": "c", "rows": (y == "c").sum()}], "second": []}
    for name in ("macro_f1", "roc_auc", "average_precision"):
        assert result["figures"][name]["second"] == approx(full.evaluate(X, y)[name])
        assert result["figures"][name]["difference"] > 0.1
    assert result["figures"]["log_loss"]["first"] > 10 > 1 > result["figures"]["log_loss"]["second"]


def test_averages_are_over_the_classes_that_the_rows_have(full):
    (X, y), wider = drawn(900, 1), fitted("abcd")
    assert "d" in wider.predict(X)
    expected = metrics.f1_score(y, wider.predict(X), labels=list("abc"), average="macro")
    assert compare(full, wider, X, y)["figures"]["macro_f1"]["second"] == approx(expected)


@pytest.mark.parametrize(
    ("metric", "label", "reference"),
    [
        ("recall", "c", lambda y, p: metrics.recall_score(y == "c", p.argmax(axis=1) == 2)),
        ("precision", "c", lambda y, p: metrics.precision_score(y == "c", p.argmax(axis=1) == 2)),
        ("average-precision", "c", lambda y, p: metrics.average_precision_score(y == "c", p[:, 2])),
        ("roc_auc", None, lambda y, p: metrics.roc_auc_score(y, p, multi_class="ovr")),
        ("log_loss", None, metrics.log_loss),
    ],
)
def test_any_score_can_decide(full, metric, label, reference):
    (X, y), blind = drawn(900, 1), fitted(columns="ab")
    result = compare(full, blind, X, y, metric, label)
    assert [result["first"], result["second"]] == approx(
        [reference(y, own.predict_proba(X)) for own in (full, blind)]
    )
    assert (result["better"], result.get("positive_label")) == ("first", label)
    assert result["interval"][0] < result["difference"] < result["interval"][1]


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "f1"])
def test_the_paired_test_seldom_parts_two_equal_models(metric):
    one, other = (fitted("ab", columns=own) for own in ("a", "b"))
    rows = [drawn(400, seed, "ab") for seed in range(1, 41)]
    # Each is the other's mirror image, but for the luck of its training.
    assert sum(compare(one, other, X, y, metric, "a")["better"] is not None for X, y in rows) <= 5


@pytest.mark.parametrize(("metric", "words"), [("recall", "Name it with label"), ("auc", "have .*'roc_auc'")])
def test_a_metric_that_the_models_lack_is_refused(full, metric, words):
    with pytest.raises(ValueError, match=words):
        thalweg.compare(full, full, *drawn(30, 1), metric)


def test_a_model_that_abstains_is_judged_by_what_it_answers(full, careful):
    (X, y), weak = drawn(3000, 1), fitted(columns="a")

    def verdict(first, second):
        result = compare(first, second, X, y)
        return result["better"], result["reason"]

    assert verdict(weak, ruled(careful, confidence=None)) == ("first", "no_answers")
    assert verdict(ruled(careful, confidence=0.99), careful) == ("second", "metric")
    assert verdict(ruled(careful, confidence=0.0), careful) == ("second", "broken_promise")
    assert verdict(full, careful) == (None, "trade_off")
    figures, decided = compare(full, careful, X, y)["figures"], careful.decide(X)
    assert figures["answered"]["second"] == approx(np.not_equal(decided, None).mean())
    assert figures["right"]["second"] == approx((decided == y).sum() / np.not_equal(decided, None).sum())


def test_both_models_are_held_to_the_costs_that_one_has(full):
    X, y = drawn(3000, 1)
    result = compare(full, fitted(costs={"c": 20}), X, y)
    assert (result["metric"], result["better"]) == ("cost", "second")
    assert result["first"] == approx(np.mean((full.predict(X) != y) * np.where(y == "c", 20, 1)))


def test_the_command_shows_where_the_new_model_lost(full, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = drawn(1500, 1)
    X.loc[X.region == "east", ["a", "b"]] = 0.0  # which the second model leans on alone
    full.save("old")
    fitted(columns="ab").save("new")
    fitted("ab").save("narrow")
    X = X.assign(c=np.where(X.region == "east", X.c, 1.0))
    X.assign(label=y).to_csv("new.csv", index=False)
    assert not main(["compare", "old", "new", "new.csv", "--by", "region", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert {name: own["worse"] for name, own in result["by"]["region"].items()} == {
        "east": True,
        "north": False,
        "south": False,
    }
    assert result["by"] == compare("old", "new", X, y, by="region")["by"]
    assert not main(
        ["compare", "old", "narrow", "new.csv", "--by", "region", "--metric", "recall", "--label", "c"]
    )
    shown = capsys.readouterr().out
    assert all(
        part in shown for part in ("old is better by recall of 'c'", "lost", "narrow does not know 'c'")
    )


def test_rows_that_a_model_was_trained_on_are_left_out_or_give_no_verdict(full):
    X, y = drawn(600, 1)
    noisy = np.where(np.arange(600) % 2, y, np.random.default_rng(0).choice(list("abc"), 600))
    crammed = thalweg.Classifier(hidden=(64,), epochs=150, dropout=0, validation_fraction=0, random_state=0)
    crammed.fit(X[:400], noisy[:400])
    result = compare(full, crammed, X[:400], noisy[:400])
    assert result["difference"] > 0.05 and (result["better"], result["reason"]) == (None, "trained_on")
    result = compare(full, crammed, X, noisy)
    assert result["trained_on"] == {"first": 0, "second": approx(400, abs=15)}
    assert result["rows"] == 600 - result["trained_rows_left_out"] == approx(190, abs=20)
    assert result["difference"] < 0
    assert (crammed.evaluate(X, noisy)["trained_on"], full.evaluate(X, y)["trained_on"]) == (
        approx(400, abs=15),
        0,
    )
