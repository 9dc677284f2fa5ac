"""Promises and figures for rows that come in groups, each held against new rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import thalweg
from thalweg._metrics.intervals import wilson
from thalweg._model.trust.conformal import ScoreQuantiles
from thalweg._model.trust.rule import least_confidence

QUICK = {"hidden": (), "n_jobs": 1}


def families(count, seed, size=20):
    """A family's rows share most of their inputs, and their luck."""
    random, group = np.random.default_rng(seed), np.repeat(np.arange(count), size)
    X = pd.DataFrame(random.normal(size=(count, 3))[group] + 0.1 * random.normal(size=(len(group), 3)))
    y = X @ [4, -3, 0] + random.logistic(size=count)[group] > 0
    X = X.add_prefix("x").assign(
        town=random.choice(list("abcdef"), count)[group], own=random.random(len(group))
    )
    return X, y.to_numpy(), group


@pytest.fixture(scope="module")
def model():
    X, y, group = families(100, 0)
    return thalweg.Classifier(random_state=0, **QUICK).fit(X, y, groups=group)


def test_a_precision_is_kept_for_groups_where_counting_rows_breaks_it():
    """With true confidences uniform on 0.5 to 1, answers above t are right (1 + t) / 2 of the time."""
    random, group, thresholds = np.random.default_rng(0), np.repeat(np.arange(600), 10), []
    for _ in range(100):
        confidence = random.uniform(0.5, 1, 600)
        rows = confidence[group], (random.random(600) < confidence)[group]
        thresholds.append([least_confidence(*rows, 0.85, own) or 1.0 for own in (None, group)])
    by_rows, by_groups = ((1 + np.array(thresholds)) / 2 < 0.85).sum(axis=0)
    assert by_groups <= 5 < by_rows / 2
    assert np.median(thresholds, axis=0)[1] < 0.82  # which answers over a third of the rows


def test_groups_whose_rows_are_not_alike_cost_the_promise_little():
    random = np.random.default_rng(0)
    confidence = expit(abs(4 * random.normal(size=3000)))
    right = random.random(3000) < confidence
    alone, grouped = (least_confidence(confidence, right, 0.95, own) for own in (None, np.arange(3000) // 20))
    assert np.mean(confidence >= grouped) > 0.95 * np.mean(confidence >= alone)


def test_a_linear_model_keeps_its_promise_though_the_final_one_is_surer_than_the_folds():
    def rows(count, seed):
        X = np.random.default_rng(seed).normal(size=(count, 5))
        return X, X @ [2, -1.5, 1, 0, 0] + np.random.default_rng([seed, 1]).logistic(size=count) > 0

    new, gaps, right = rows(20_000, 99), [], []
    for seed in range(4):
        model = thalweg.Classifier(precision=0.95, random_state=seed, **QUICK).fit(*rows(2000, seed))
        rule = model.evaluate(*new)["rule"]
        gaps, right = [*gaps, rule["answered"] - model.rule_["answered"]], [*right, rule["right"]]
    assert abs(np.mean(gaps)) < 0.02 and np.mean(right) > 0.955


def test_conformal_scores_of_few_groups_cover_as_asked():
    random, group, covered = np.random.default_rng(0), np.repeat(np.arange(15), 20), []
    for _ in range(300):
        scores = random.random(15)[group] + 1e-3 * random.random(300)
        covered.append([ScoreQuantiles.of(scores, own).at(0.9) for own in (None, group)])
    by_rows, by_groups = np.mean(covered, axis=0)
    assert by_rows < 0.89 <= by_groups < 0.95


def test_intervals_of_scores_hold_the_truth_when_they_count_groups(model):
    truth, held = model.evaluate(*families(20_000, 999, size=1)[:2]), []
    for seed in range(1, 41):
        X, y, group = families(100, seed, size=10)
        results = (model.evaluate(X, y, groups=own)["intervals"] for own in (None, group))
        held.append(
            [
                [own[key][0] <= truth[key] <= own[key][1] for key in ("accuracy", "log_loss")]
                for own in results
            ]
        )
    by_rows, by_groups = np.mean(held, axis=0)
    assert by_rows.max() < 0.75 and by_groups.min() >= 0.875


def test_the_held_out_score_counts_groups_too(model):
    low, high = model._model.score_interval
    assert high - low > 2 * np.ptp(wilson(model._model.summary.score, model._model.summary.held_out_rows))


def test_compare_finds_no_winner_among_equals_when_it_counts_groups():
    X, y, _ = families(300, 0, size=1)
    one, other = (
        thalweg.Classifier(random_state=0, **QUICK).fit(X[[name]], X[name] > 0) for name in ("x0", "x1")
    )
    verdicts = []
    for seed in range(1, 41):
        X, _, group = families(40, seed)
        y = (X.x0 + X.x1 > 0).to_numpy()
        verdicts.append([thalweg.compare(one, other, X, y, groups=own)["better"] for own in (None, group)])
    by_rows, by_groups = np.not_equal(verdicts, None).sum(axis=0)
    assert by_groups <= 4 and by_rows >= 15


def test_new_groups_are_no_drift_but_a_change_in_them_is(model):
    assert not [seed for seed in range(1, 25) if model.drift(families(3 + 97 * (seed % 2), seed)[0])]
    X = families(100, 1)[0]
    changes = {"x0": X.x0 + 1.5, "own": X.own**2, "town": "a"}
    for column, cells in changes.items():
        assert model.drift(X.assign(**{column: cells}))[0]["column"] == column
    assert model.drift(X[:40].assign(x2=X.x2 + 100))[0]["kind"] == "out_of_range"


def test_a_column_that_names_the_group_is_expected_to_be_new():
    (X, y, group), (new, truth, others) = families(60, 0), families(60, 1)
    model = thalweg.Classifier(precision=0.7, random_state=0, **QUICK)
    model.fit(X.assign(family=[f"f{own}" for own in group]), y, groups="family")
    new = new.assign(family=[f"g{own}" for own in others])
    assert model.drift(new) == [] and model.evaluate(new, truth)["groups"] == 60
    crowds, _, others = families(3, 2, size=500)
    assert model.drift(crowds.assign(family=[f"g{own}" for own in others])) == []
    assert np.not_equal(model.decide(new), None).mean() == pytest.approx(model.rule_["answered"], abs=0.15)
