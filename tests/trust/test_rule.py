"""`precision` and `costs`."""

import numpy as np
import pytest

import thalweg
from thalweg._model.trust.rule import RISK, least_confidence


@pytest.fixture(scope="module")
def router(tickets, tmp_path_factory):
    path = tmp_path_factory.mktemp("rule") / "m"
    thalweg.Classifier(precision=0.97, random_state=0).fit(*tickets(2000, 0)).save(path)
    return thalweg.load(path)


def test_the_answers_are_as_right_as_was_asked_and_predict_is_untouched(router, tickets):
    X, y = tickets(5000, 1)
    decided, predicted = router.decide(X), router.predict(X)
    answered = np.array([label is not None for label in decided])
    assert np.mean(predicted == y) < 0.96 < 0.97 <= np.mean(decided[answered] == y[answered])
    assert answered.mean() == pytest.approx(router.rule_["answered"], abs=0.04) and answered.mean() > 0.6
    assert (decided[answered] == predicted[answered]).all()


def test_a_row_unlike_the_training_rows_gets_no_answer_however_sure(router):
    text = ["stolen card pin chip " + "glacier volcano saxophone meadow oxygen kangaroo"]
    assert router.predict_proba(text).max() > router.rule_["confidence"]
    assert router.decide(text)[0] is None


@pytest.mark.parametrize("rows", [300, 3000])
def test_the_promise_fails_no_more_often_than_it_says(rows):
    """With confidences uniform on 0.5 to 1 and true, answers above t are right (1 + t) / 2 of the time."""
    random, thresholds = np.random.default_rng(0), []
    for _ in range(1000):
        confidence = random.uniform(0.5, 1, rows)
        thresholds.append(least_confidence(confidence, random.random(rows) < confidence, 0.85) or 1.0)
    assert np.mean((1 + np.array(thresholds)) / 2 < 0.85) <= RISK
    assert np.median(thresholds) < 0.9


@pytest.mark.parametrize(("rows", "words"), [(40, "takes 334 held-out rows"), (500, "too often wrong")])
def test_where_nothing_can_be_promised_training_says_so_and_the_rule_abstains(customers, rows, words):
    X, y = customers(rows, 0)
    with pytest.warns(UserWarning, match=f"99% cannot be promised.*{words}"):
        model = thalweg.Classifier(precision=0.99, random_state=0).fit(X, y)
    assert set(model.decide(X)) == {None}


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_costs_pick_the_cheapest_answer(customers, class_weight):
    model = thalweg.Classifier(costs={"Yes": 9}, class_weight=class_weight, random_state=0).fit(
        *customers(2000, 0)
    )
    X, y = customers(4000, 1)

    def cost(answers):
        return np.mean((answers != y) * np.where(y == "Yes", 9, 1))

    logit = (X.charges - 70) / 8 + 3 * (X.contract == "monthly") - 2.5
    best = cost(np.where(logit > np.log(1 / 9), "Yes", "No"))
    assert cost(model.decide(X)) < 1.12 * best < cost(model.classes_[model.predict_proba(X).argmax(axis=1)])
    assert list(model.predict(X)) == list(model.decide(X))


def test_with_no_rule_the_decision_is_the_prediction(tickets):
    X, y = tickets(100, 0)
    model = thalweg.Classifier(random_state=0).fit(X, y)
    assert model.rule_ is None and list(model.decide(X)) == list(model.predict(X))


@pytest.mark.parametrize(
    ("model", "y", "words"),
    [
        (thalweg.Classifier(costs={"c": 2}), ["a", "b"], "names 'c', but the classes are"),
        (thalweg.Classifier(costs={"a": -1}), ["a", "b"], "positive cost"),
        (thalweg.Classifier(precision=95), ["a", "b"], "between 0 and 1"),
        (thalweg.Classifier(precision=0.9), [["a"], ["a", "b"]], "several labels a row"),
        (thalweg.Regressor(precision=0.9), [1.5, 2.5], "the target is a number"),
    ],
)
def test_a_senseless_rule_is_refused(model, y, words):
    with pytest.raises(ValueError, match=words):
        model.fit(["one text", "another"], y)


def test_partial_fit_does_not_keep_a_promise_that_was_made_of_other_weights(router, tickets):
    with pytest.raises(ValueError, match="precision needs all the rows"):
        router.partial_fit(*tickets(10, 2))
