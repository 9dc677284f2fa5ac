"""`effort="thorough"` with a sentence encoder, tried on a tiny one."""

import sys

import numpy as np
import pytest
from encoders import make_encoder

import thalweg
from thalweg._features.pretrained import Pretrained
from thalweg._features.sentences import tuning
from thalweg._jobs.train import train
from thalweg._training import tuning as pipeline_step
from thalweg._training.data.source import DataSource
from thalweg._training.progress import Observer

pytest.importorskip("torch", reason="thalweg[transformers] is not installed")

WORDS = [f"w{number}" for number in range(40)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(make_encoder(tmp_path_factory.mktemp("encoder"), WORDS, width=32, heads=2, layers=2))


@pytest.fixture(autouse=True)
def for_random_weights(monkeypatch):
    """They have further to go than a pretrained encoder's."""
    monkeypatch.setattr(tuning, "_RATE", 0.01)
    monkeypatch.setattr(tuning, "_FEWEST_STEPS", 60)
    monkeypatch.setattr(tuning, "_STEPS_A_TEXT", 2)


def rows(count, seed=0):
    """The label is whether the first word is of the first half."""
    codes = np.random.default_rng(seed).integers(len(WORDS), size=(count, 4))
    return [" ".join(WORDS[code] for code in own) for own in codes], codes[:, 0] < 20


def thorough(folder, kind=thalweg.Classifier, **parameters):
    return kind(embedding=folder, effort="thorough", random_state=0, **{"n_jobs": 1} | parameters)


@pytest.fixture
def tuned_on(monkeypatch):
    texts, tuned = [], tuning.tuned
    monkeypatch.setattr(pipeline_step, "tuned", lambda *given: texts.extend(given[1]) or tuned(*given))
    return texts


def test_tuning_learns_what_the_frozen_encoder_misses_and_is_stored(folder, tmp_path):
    (X, y), new = rows(900), rows(500, seed=1)
    frozen = thalweg.Classifier(embedding=folder, random_state=0, n_jobs=1).fit(X, y)
    thorough(folder).fit(X, y).save(tmp_path / "m")
    model = thalweg.load(tmp_path / "m")
    assert model.score(*new) > frozen.score(*new) + 0.1
    assert any("encoder was tuned on 765 rows" in note for note in model._model.summary.notes)


def test_the_weights_do_not_depend_on_the_threads(folder):
    (X, y), source = rows(30), Pretrained.fetch(folder)
    one, two = (tuning.tuned(source, X, np.c_[y, ~y], threads, 0).embed(X, 1) for threads in (1, 2))
    np.testing.assert_array_equal(one, two)
    assert abs(one - source.embed(X, 1)).max() > 0.05


def test_with_shuffled_labels_the_score_and_the_sets_are_those_of_chance(folder, tuned_on, monkeypatch):
    monkeypatch.setattr(tuning, "_FEWEST_STEPS", 300)  # enough to learn the training rows by heart
    X, y = rows(300)[0], rows(300, seed=2)[1]
    model = thorough(folder, validation_fraction=0.5).fit(X, y)
    seen = np.isin(X, tuned_on)
    assert seen.sum() == 150 and model.score(np.array(X)[seen], y[seen]) > 0.8
    assert model._model.summary.score == pytest.approx(model.score(np.array(X)[~seen], y[~seen]))
    assert model._model.summary.score < 0.6
    new, truth = rows(1000, seed=3)[0], rows(1000, seed=4)[1]
    assert np.mean([own in labels for own, labels in zip(truth, model.predict_set(new), strict=True)]) > 0.83


def test_a_number_tunes_it_too(folder):
    (X, y), (new, truth) = rows(900), rows(500, seed=1)
    frozen = thalweg.Regressor(embedding=folder, random_state=0, n_jobs=1).fit(X, 5.0 * y)
    tuned = thorough(folder, thalweg.Regressor).fit(X, 5.0 * y)
    assert tuned.score(new, 5.0 * truth) > frozen.score(new, 5.0 * truth) + 0.1


def test_ctrl_c_while_tuning_keeps_the_model_on_the_published_encoder(folder):
    class Stop(Observer):
        def advance(self, done, total, text):
            if text.startswith("step 2 of 60, about ") and text.endswith(" left"):
                raise KeyboardInterrupt

    X, y = rows(200)
    with pytest.raises(KeyboardInterrupt) as stop:
        train(DataSource(X, y, False), thorough(folder).get_params(), Stop())
    frozen = thalweg.Classifier(embedding=folder, random_state=0, n_jobs=1).fit(X, y)
    np.testing.assert_allclose(stop.value.best.outputs(X)[:, 0], frozen.predict_proba(X)[:, 1])


def test_tuning_that_does_harm_is_undone(folder, monkeypatch):
    blind = Pretrained.fetch(str(make_encoder(f"{folder}/blind", width=32, layers=2))).transformer
    monkeypatch.setattr(pipeline_step, "tuned", lambda source, *_: source.holding(blind))
    words = [f"x{number}" for number in np.random.default_rng(0).permutation(300)]
    knowing = make_encoder(f"{folder}/knowing", width=32, layers=2, alike=[words[:150], words[150:]])
    model = thorough(knowing, roles={"text": "text"}).fit({"text": words}, [0] * 150 + [1] * 150)._model
    assert model.summary.score > 0.95
    assert any("so it is undone" in note for note in model.summary.notes)


def test_without_pytorch_the_extra_is_named_before_any_work(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(Pretrained, "embed", None)
    with pytest.raises(ValueError, match=r"thalweg\[transformers\]"):
        thorough(folder).fit(*rows(30))
