import numpy as np
import pytest
from scipy import special

from thalweg._metrics.suspects import find_suspects
from thalweg._targets.tasks import learn_labels

WRONG = [7, 120, 333]


def suspects(y, outputs, regression=False):
    labels, _ = learn_labels(y, regression)
    return find_suspects(labels, outputs, labels.encode(y))


@pytest.mark.parametrize("classes", [2, 4])
def test_changed_labels_are_found_with_the_true_ones_suggested(classes):
    codes, names = np.arange(400) % classes, np.array(list("abcd"))
    outputs = special.softmax(
        5 * np.eye(classes)[codes] + np.random.default_rng(0).normal(size=(400, classes)), 1
    )
    outputs[:3] = np.nan
    y = names[(codes + np.isin(np.arange(400), WRONG)) % classes]
    found = suspects(y, outputs[:, 1:] if classes == 2 else outputs)
    assert sorted(row["row"] for row in found) == WRONG
    assert all(
        (row["label"], row["suggestion"]) == (y[row["row"]], names[codes[row["row"]]]) for row in found
    )
    assert found[0]["probability"] < found[-1]["probability"] < 0.1


def test_a_rare_class_that_is_hard_to_predict_is_not_suspect_as_a_whole():
    assert suspects([1] * 40 + [0] * 960, np.random.default_rng(0).uniform(0.02, 0.08, (1000, 1))) == []


def test_a_missing_and_an_extra_label_are_both_found():
    y = [["a"], ["a", "b"], ["c"]] * 20
    outputs = np.tile([[0.9, 0.1, 0.05], [0.9, 0.98, 0.1], [0.1, 0.1, 0.9]], (20, 1))
    y[3], y[4] = ["a", "c"], ["a"]
    assert [(row["row"], row["suggestion"]) for row in suspects(y, outputs)] == [(4, ["a", "b"]), (3, ["a"])]


def test_numbers_far_from_their_predictions_are_found():
    rng = np.random.default_rng(0)
    outputs = rng.uniform(50, 100, (400, 1))
    y = outputs[:, 0] + rng.normal(size=400)
    y[WRONG] *= [1000, 10, 0.1]
    found = suspects(y, outputs, regression=True)
    assert [(row["row"], row["suggestion"]) for row in found] == [(row, outputs[row, 0]) for row in WRONG]
