import json
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats
from sklearn import metrics

import thalweg
from thalweg._metrics import ranking

ROWS = 600
BARE = {"recipe": "textbook", "hidden": (), "epochs": 1, "learning_rate": 1e-6}
WEIGHTS = [None, np.random.default_rng(1).integers(0, 5, ROWS).astype(float)]


def passing(y, outputs, kind=thalweg.Classifier, **parameters):
    """A model, trained on `y`, whose logits are its inputs."""
    model = kind(**BARE, **parameters).fit(np.zeros((len(y), outputs)), y)
    members = [replace(model._model.ensemble.members[0], biases=[np.zeros(outputs)])]
    ensemble = replace(model._model.ensemble, input_weights=np.eye(outputs), members=members)
    model._model = replace(model._model, ensemble=ensemble)
    return model


def evaluate(model, *arguments, **keywords):
    result = model.evaluate(*arguments, **keywords)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    return result


def drawn(classes, seed=0, rows=ROWS):
    """Logits, with ties, and labels that really follow them."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(rows, classes)).round(1) * 1.5 + np.arange(classes) * 1e-3
    y = rng.multinomial(1, special.softmax(logits, axis=1)).argmax(axis=1)
    return np.diff(logits).round(4) if classes == 2 else logits, y


@pytest.mark.parametrize("weight", WEIGHTS)
@pytest.mark.parametrize("classes", [2, 5])
def test_classes_agree_with_scikit_learn(classes, weight):
    X, y = drawn(classes)
    model, w = passing(y, X.shape[1]), {"sample_weight": weight}
    result, predicted, probabilities = evaluate(model, X, y, weight), model.predict(X), model.predict_proba(X)
    ranked = np.eye(classes)[y][:, -X.shape[1] :], probabilities[:, -X.shape[1] :]
    assert (result["rows"], result["weighted"]) == (ROWS, weight is not None)
    assert result["accuracy"] == approx(metrics.accuracy_score(y, predicted, **w))
    assert result["macro_f1"] == approx(metrics.f1_score(y, predicted, average="macro", **w))
    assert result["roc_auc"] == approx(metrics.roc_auc_score(*ranked, **w))
    assert result["average_precision"] == approx(metrics.average_precision_score(*ranked, **w))
    assert [result["log_loss"], result["loss"]] == approx([metrics.log_loss(y, probabilities, **w)] * 2)
    totals = np.bincount(y, weight)
    assert result["baseline"] == approx(totals.max() / totals.sum())
    assert result["baseline_loss"] == approx(stats.entropy(totals))
    table = [[row[key] for row in result["per_class"]] for key in ("precision", "recall", "f1")]
    assert np.array(table) == approx(np.array(metrics.precision_recall_fscore_support(y, predicted, **w)[:3]))
    assert [row["rows"] for row in result["per_class"]] == np.bincount(y).tolist()
    mistakes, worst = metrics.confusion_matrix(y, predicted) * (1 - np.eye(classes)), result["confusions"][0]
    assert worst["rows"] == mistakes[worst["label"], worst["predicted"]] == mistakes.max()
    wilson = list(stats.binomtest(int((y == predicted).sum()), ROWS).proportion_ci(method="wilson"))
    assert (
        result["interval"] == approx(wilson)
        if weight is None
        else np.ptp(result["interval"]) > np.ptp(wilson)
    )


@pytest.mark.parametrize("task", [2, 4, "numbers"])
def test_each_interval_is_as_wide_as_its_figure_varies(task):
    rng = np.random.default_rng(0)
    if task == "numbers":
        samples = [(X, X[:, 0] + rng.normal(size=300)) for X in rng.normal(size=(150, 300, 1))]
    else:
        samples = [drawn(task, seed, 300) for seed in range(150)]
    X, y = samples[0]
    model = passing(y, X.shape[1], thalweg.Regressor if task == "numbers" else thalweg.Classifier)
    results = [model.evaluate(X, y, rng.exponential(size=300)) for X, y in samples]
    for name in results[0]["intervals"]:
        width = np.mean([np.ptp(result["intervals"][name]) for result in results])
        assert width == approx(3.92 * np.std([result[name] for result in results]), rel=0.2), name


def test_calibration_and_coverage_by_hand():
    model, X = passing([0, 1], 1), special.logit([[0.91], [0.91], [0.09], [0.55]])
    result = evaluate(model, X, [1, 0, 0, 1])
    assert result["expected_calibration_error"] == approx((abs(2.73 - 2) + abs(0.55 - 1)) / 4)
    assert [row["rows"] for row in result["reliability"]] == [1, 3]
    coverage = {row["min_confidence"]: (row["coverage"], row["accuracy"]) for row in result["coverage"]}
    assert (coverage[0], coverage[0.9], coverage[0.95]) == ((1, 0.75), (0.75, 2 / 3), (0, None))
    moved = evaluate(model, X, [1, 0, 0, 1], threshold=0.7)
    assert (moved["accuracy"], moved["reliability"]) == (0.5, result["reliability"])
    assert moved["expected_calibration_error"] == result["expected_calibration_error"]


def test_lift_is_of_the_label_asked_for_and_shares_ties():
    model, X, y = passing(["no", "yes"], 1), np.arange(20.0)[:, None] / 10, ["no"] * 15 + ["yes"] * 5
    result = evaluate(model, X, y)
    assert result["positive_label"] == "yes"
    assert [row["lift"] for row in result["lift"]] == approx([4, 4, 2] + [0] * 7)
    assert result["lift"][0] == approx({"decile": 1, "rate": 1, "lift": 4, "captured": 0.4})
    assert evaluate(model, X, y, label="no")["lift"][0]["lift"] == approx(4 / 3)
    assert [row["lift"] for row in evaluate(model, 0 * X, y)["lift"]] == approx([1] * 10)


def test_multilabel_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    outputs = rng.random((ROWS, 4))
    y = (rng.random((ROWS, 4)) < outputs).astype(int)
    result = evaluate(passing(y, 4), special.logit(outputs), y)
    assert result["precision_at_1"] == approx(y[np.arange(ROWS), outputs.argmax(axis=1)].mean())
    assert result["micro_f1"] == approx(metrics.f1_score(y, outputs > 0.5, average="micro"))
    assert result["macro_f1"] == approx(metrics.f1_score(y, outputs > 0.5, average="macro"))
    assert result["roc_auc"] == approx(metrics.roc_auc_score(y, outputs))
    assert result["baseline"] == y.mean(axis=0).max()


def test_unknown_labels_count_as_wrong_and_are_reported():
    result = evaluate(passing(["a", "b"], 1), [[-2.0], [-1.0], [2.0]], ["a", "z", "Z"])
    assert result["accuracy"] == approx(1 / 3)
    assert [row["rows"] for row in result["unknown_labels"]] == [2]
    assert result["roc_auc"] is None
    result = evaluate(passing([["a"], ["b"]], 2), [[2.0, -2.0]], [["a", "z"]])
    assert (result["precision_at_1"], result["micro_f1"]) == (1, approx(2 / 3))


def test_certain_mistakes_have_a_finite_loss():
    result = evaluate(passing([0, 1], 1), [[800.0], [-800.0]], [0, 1])
    assert 30 < result["log_loss"] == approx(result["loss"]) and result["loss"] < 40


def test_binned_ranking_is_close_to_exact(monkeypatch):
    X, y = drawn(5)
    model = passing(y, 5)
    exact = evaluate(model, X, y, WEIGHTS[1])
    monkeypatch.setattr(ranking, "_MOST_CELLS", 2000)
    binned = evaluate(model, X, y, WEIGHTS[1])
    assert binned["roc_auc"] != exact["roc_auc"]
    assert binned["roc_auc"] == approx(exact["roc_auc"], abs=0.002)
    assert binned["average_precision"] == approx(exact["average_precision"], abs=0.02)


@pytest.mark.parametrize("weight", WEIGHTS)
@pytest.mark.parametrize("shape", [(ROWS,), (ROWS, 3)])
def test_regression_agrees_with_scikit_learn(shape, weight):
    rng, w = np.random.default_rng(0), {"sample_weight": weight}
    y = rng.normal(1e9, 2, shape)
    X = (y + rng.normal(size=shape)).reshape(ROWS, -1)
    result = evaluate(passing(y - 1e9, X.shape[1], thalweg.Regressor), X, y, weight)
    assert result["r2"] == approx(metrics.r2_score(y, X, **w))
    assert result["rmse"] == approx(metrics.mean_squared_error(y, X, **w) ** 0.5)
    assert result["mae"] == approx(metrics.mean_absolute_error(y, X, **w))


@pytest.mark.parametrize(
    ("loss", "reference"),
    [
        ("poisson", lambda y, guess: metrics.mean_poisson_deviance(y, guess) / 2),
        ("quantile", lambda y, guess: metrics.mean_pinball_loss(y, guess, alpha=0.9)),
        ("absolute_error", metrics.mean_absolute_error),
    ],
)
def test_the_models_own_loss_stands_beside_the_best_constants(loss, reference):
    X = np.random.default_rng(0).normal(1, size=(200, 1))
    y = np.random.default_rng(1).poisson(np.exp(X[:, 0]))
    model = passing(y, 1, thalweg.Regressor, loss=loss, **{"quantile": 0.9} if loss == "quantile" else {})
    result = evaluate(model, X, y)
    assert (result["loss_name"], result["loss"]) == (loss, approx(reference(y, model.predict(X))))
    guesses = [y.mean(), *range(1, 20)]
    assert result["baseline_loss"] == approx(min(reference(y, np.full(200, guess)) for guess in guesses))
    assert (evaluate(model, X, y - 1)["loss"] is None) == (loss == "poisson")


def test_the_decision_rule_is_scored_on_these_rows():
    X, y = drawn(2, rows=2000)
    model = thalweg.Classifier(precision=0.8, costs={1: 3}, hidden=(), epochs=3, random_state=0).fit(X, y)
    X, y = drawn(2, seed=1)
    rule, decided = evaluate(model, X, y)["rule"], model.decide(X)
    answered = np.array([answer is not None for answer in decided])
    assert 0 < rule["answered"] == answered.mean() < 1
    assert rule["right"] == approx((decided == y)[answered].mean())
    assert rule["cost"] == approx(np.mean((1 + 2 * y) * (answered & (decided != y))))


def test_r2_of_a_constant_target_is_undefined():
    result = evaluate(passing([0.5, 1], 1, thalweg.Regressor), [[0.1], [0.1], [0.4]], [0.1] * 3)
    assert (result["r2"], result["mae"]) == (None, approx(0.1))


@pytest.mark.parametrize("kind", [thalweg.Classifier, thalweg.Regressor])
def test_no_rows_or_unequal_rows_are_refused(kind):
    with pytest.raises(ValueError, match="no rows"):
        kind(epochs=1).fit(["a b", "c d"], [0, 1]).evaluate([], [])
    model = passing([0, 1], 1, kind)
    with pytest.raises(ValueError, match="2 rows but y has 1"):
        model.evaluate(np.zeros((2, 1)), [1])
    with pytest.raises(ValueError, match="weight is zero"):
        model.evaluate(np.zeros((2, 1)), [1, 0], [0, 0])
