"""The estimators keep scikit-learn's conventions."""

import pickle
from unittest import SkipTest

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import thalweg

UNLIKE = "batches of weighted rows are not batches of repeated ones, so the two descents take other steps"
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": UNLIKE for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [thalweg.Classifier(), thalweg.Regressor()], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_estimator_checks(estimator, check):
    try:
        check(estimator)
    except SkipTest as skipped:  # a check of something that the estimators do not offer
        assert "decision_function" in str(skipped) or "SCIPY_ARRAY_API" in str(skipped)


def test_a_pipeline_is_searched_and_pickled(reviews):
    texts, labels = reviews(400)
    pipeline = make_pipeline(TfidfVectorizer(), thalweg.Classifier(random_state=0))
    search = GridSearchCV(pipeline, {"classifier__learning_rate": [1e-9, "auto"]}, cv=2).fit(texts, labels)
    assert search.best_params_ == {"classifier__learning_rate": "auto"}
    assert search.best_score_ > 0.8
    copy = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(copy.predict_proba(texts), search.predict_proba(texts))
