import runpy
from pathlib import Path

import pytest

from thalweg._explain.ten_reviews import LABELS, NEUTRAL_WORD, REVIEWS

EXAMPLE = Path(__file__).parents[2] / "examples" / "ten_reviews.py"


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(EXAMPLE))


def test_the_example_and_the_explorer_read_the_same_reviews(example):
    assert (example["reviews"], example["labels"]) == (REVIEWS, LABELS)
    counts = example["model"].encode(REVIEWS)
    assert counts.sum(axis=1).tolist() == [len(review.split()) for review in REVIEWS]


def test_the_neuron_starts_with_five_right_and_reaches_ten(example):
    model = example["model"]
    assert model.history_["loss"][0] == pytest.approx(0.6931, abs=5e-5)
    assert model.history_["score"][0] == 0.5
    assert model.score(REVIEWS, LABELS) == 1


def test_the_neutral_word_outweighs_real_praise_by_coincidence(example):
    weights = dict(zip(example["words"], example["weights"], strict=True))
    assert weights[NEUTRAL_WORD] > weights["great"] > 0 > weights["awful"]
