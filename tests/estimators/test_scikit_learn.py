"""The estimators keep scikit-learn's conventions."""

import pickle

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

import thalweg

# Batches of weighted rows are not batches of repeated ones. The other two would skip themselves.
EXCUSED = (
    "check_sample_weight_equivalence",
    "check_array_api_input",
    "check_classifiers_multilabel_output_format_decision",
)
CHECKS = [
    pytest.param(estimator, check, id=f"{type(estimator).__name__}-{name}")
    for kind in (thalweg.Classifier, thalweg.Regressor)
    for estimator, check in estimator_checks_generator(kind())
    if not (name := getattr(check, "func", check).__name__).startswith(EXCUSED)
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_is_searched_and_pickled(reviews):
    texts, labels = reviews(400)
    pipeline = make_pipeline(TfidfVectorizer(), thalweg.Classifier(random_state=0))
    search = GridSearchCV(pipeline, {"classifier__learning_rate": [1e-9, "auto"]}, cv=2).fit(texts, labels)
    assert search.best_params_ == {"classifier__learning_rate": "auto"}
    assert search.best_score_ > 0.8
    copy = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(copy.predict_proba(texts), search.predict_proba(texts))
