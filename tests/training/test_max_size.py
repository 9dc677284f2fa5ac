"""`max_size`."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

import thalweg
from thalweg._cli import main


def reviews(rows, seed):
    """Forty words tell the label, among thousands that do not."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    words = ([*random.integers(100, 8000, 15), *(20 * label + random.integers(20, size=2))] for label in y)
    return [" ".join(f"w{word}" for word in random.permutation(own)) for own in words], y


def test_a_text_model_fits_keeps_its_telling_words_and_is_still_explained(tmp_path):
    model = thalweg.Classifier(max_size="80kB", random_state=0).fit(*reviews(1500, 0))
    model.save(tmp_path / "m")
    assert 50_000 < (tmp_path / "m").stat().st_size <= 80_000
    X, y = reviews(500, 1)
    loaded = thalweg.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.score(X, y) > 0.97 and int(loaded.explain()[0]["feature"][1:]) < 40


def test_a_table_model_is_narrowed(tmp_path):
    X, y = make_friedman1(1200, 5, random_state=0)
    thalweg.Regressor(max_size=30_000, random_state=0).fit(X[:1000], y[:1000]).save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size <= 30_000
    assert thalweg.load(tmp_path / "m").score(X[1000:], y[1000:]) > 0.9


def test_a_model_that_fits_is_left_alone():
    X, y = reviews(150, 0)
    free, bounded = (thalweg.Classifier(max_size=size, random_state=0).fit(X, y) for size in (None, "1 GB"))
    np.testing.assert_array_equal(free.weights_[0], bounded.weights_[0])


def test_the_command_says_what_it_cost(tmp_path, capsys):
    lines = (f"{text},{label}\n" for text, label in zip(*reviews(600, 0), strict=True))
    (tmp_path / "r.csv").write_text("text,label\n" + "".join(lines))
    assert not main(
        ["train", str(tmp_path / "r.csv"), "-t", "label", "--max-size", "60kB", "-o", str(tmp_path / "m")]
    )
    assert (tmp_path / "m").stat().st_size <= 60_000
    assert "takes the held-out score from" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    ("size", "words"), [("2kB", "smallest model that was found"), ("big", "such as 1MB")]
)
def test_a_size_that_cannot_be_met_is_refused(size, words):
    with pytest.raises(ValueError, match=words):
        thalweg.Classifier(max_size=size, random_state=0).fit(*reviews(120, 0))
