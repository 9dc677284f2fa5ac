import json

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats
from sklearn import metrics

from thalweg._errors import InputError
from thalweg._metrics import ranking
from thalweg._metrics.evaluation import evaluate
from thalweg._targets.tasks import learn_labels

ROWS = 600


def score(y, outputs, trained_on=None, regression=False):
    labels, _ = learn_labels(y if trained_on is None else trained_on, regression)
    outputs = np.array(outputs, float)
    result = evaluate(labels, ((outputs[i : i + 250], y[i : i + 250]) for i in range(0, len(y), 250)))
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    return result


def drawn(classes):
    """Probabilities, with ties, and labels that really follow them."""
    rng = np.random.default_rng(classes)
    probabilities = special.softmax(rng.normal(size=(ROWS, classes)).round(1) * 1.5, axis=1)
    return probabilities, rng.multinomial(1, probabilities).argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 5])
def test_classes_agree_with_scikit_learn(classes):
    probabilities, y = drawn(classes)
    outputs = probabilities[:, 1:] if classes == 2 else probabilities
    truth = np.eye(classes)[y][:, -outputs.shape[1] :]
    result, predicted = score(y, outputs), probabilities.argmax(axis=1)
    assert result["rows"] == ROWS
    assert result["accuracy"] == approx(metrics.accuracy_score(y, predicted))
    assert result["macro_f1"] == approx(metrics.f1_score(y, predicted, average="macro"))
    assert result["roc_auc"] == approx(metrics.roc_auc_score(truth, outputs))
    assert result["average_precision"] == approx(metrics.average_precision_score(truth, outputs))
    assert result["log_loss"] == approx(metrics.log_loss(y, probabilities))
    assert result["baseline"] == np.bincount(y).max() / ROWS
    wilson = stats.binomtest(int((y == predicted).sum()), ROWS).proportion_ci(method="wilson")
    assert result["interval"] == approx(list(wilson))
    table = [[row[key] for row in result["per_class"]] for key in ("precision", "recall", "f1", "rows")]
    assert np.array(table) == approx(
        np.array(metrics.precision_recall_fscore_support(y, predicted, average=None))
    )
    mistakes = metrics.confusion_matrix(y, predicted) * (1 - np.eye(classes))
    worst = result["confusions"][0]
    assert worst["rows"] == mistakes[worst["label"], worst["predicted"]] == mistakes.max()


def test_calibration_and_coverage_by_hand():
    result = score([1, 0, 0, 1], [[0.9], [0.9], [0.1], [0.55]])
    assert result["expected_calibration_error"] == approx((abs(2.7 - 2) + abs(0.55 - 1)) / 4)
    assert [row["rows"] for row in result["reliability"]] == [1, 3]
    coverage = {row["min_confidence"]: (row["coverage"], row["accuracy"]) for row in result["coverage"]}
    assert (coverage[0], coverage[0.9], coverage[0.95]) == ((1, 0.75), (0.75, 2 / 3), (0, None))


def test_multilabel_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    outputs = rng.random((ROWS, 4))
    y = (rng.random((ROWS, 4)) < outputs).astype(int)
    result = score(y, outputs)
    assert result["precision_at_1"] == approx(y[np.arange(ROWS), outputs.argmax(axis=1)].mean())
    assert result["micro_f1"] == approx(metrics.f1_score(y, outputs > 0.5, average="micro"))
    assert result["macro_f1"] == approx(metrics.f1_score(y, outputs > 0.5, average="macro"))
    assert result["roc_auc"] == approx(metrics.roc_auc_score(y, outputs))
    assert result["baseline"] == y.mean(axis=0).max()


def test_unknown_labels_count_as_wrong_and_are_reported():
    result = score(["a", "z", "Z"], [[0.1], [0.2], [0.9]], trained_on=["a", "b"])
    assert result["accuracy"] == approx(1 / 3)
    assert [row["rows"] for row in result["unknown_labels"]] == [2]
    assert result["roc_auc"] is None
    result = score([["a", "z"]], [[0.9, 0.1]], trained_on=[["a"], ["b"]])
    assert (result["precision_at_1"], result["micro_f1"]) == (1, approx(2 / 3))


def test_certain_mistakes_have_a_finite_loss():
    assert 30 < score([0, 1], [[1.0], [0.0]])["log_loss"] < 40


def test_binned_ranking_is_close_to_exact(monkeypatch):
    probabilities, y = drawn(5)
    exact = score(y, probabilities)
    monkeypatch.setattr(ranking, "_MOST_CELLS", 2000)
    binned = score(y, probabilities)
    assert binned["roc_auc"] != exact["roc_auc"]
    assert binned["roc_auc"] == approx(exact["roc_auc"], abs=0.002)
    assert binned["average_precision"] == approx(exact["average_precision"], abs=0.02)


@pytest.mark.parametrize("shape", [(ROWS,), (ROWS, 3)])
def test_regression_agrees_with_scikit_learn(shape):
    rng = np.random.default_rng(0)
    y = rng.normal(1e9, 2, shape)
    outputs = y + rng.normal(size=shape)
    result = score(y, outputs.reshape(ROWS, -1), regression=True)
    assert result["r2"] == approx(metrics.r2_score(y, outputs))
    assert result["rmse"] == approx(metrics.mean_squared_error(y, outputs) ** 0.5)
    assert result["mae"] == approx(metrics.mean_absolute_error(y, outputs))


def test_the_interval_of_r2_usually_holds_the_true_value():
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(200, 250, 1))
    intervals = [score(s[:, 0] + rng.normal(size=250), s, regression=True)["interval"] for s in signals]
    assert 0.9 < np.mean([low < 0.5 < high for low, high in intervals]) < 0.99


def test_r2_of_a_constant_target_is_undefined():
    result = score([0.1] * 3, [[0.1], [0.1], [0.4]], regression=True)
    assert (result["r2"], result["mae"]) == (None, approx(0.1))


@pytest.mark.parametrize("regression", [False, True])
def test_no_rows_or_unequal_rows_are_refused(regression):
    labels, _ = learn_labels([0, 1], regression)
    with pytest.raises(InputError, match="no rows"):
        evaluate(labels, [])
    with pytest.raises(InputError, match="2 rows but y has 1"):
        evaluate(labels, [(np.zeros((2, 1)), [1])])
