import os
import resource
import signal
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import thalweg
from thalweg._errors import InputError
from thalweg._training.config import presets
from thalweg._training.optimize import checkpoint_file
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.optimize.checkpoint_file import CHECKPOINT_FILE, read_checkpoint
from thalweg._training.progress import Observer

pytestmark = pytest.mark.filterwarnings("ignore")
RANDOM = np.random.default_rng(0)
NUMBERS = RANDOM.normal(size=(300, 3))
LABELS = NUMBERS.sum(axis=1) + RANDOM.normal(size=300) > 0
TEXTS = [" ".join(f"w{k}{round(2 * value)}" for k, value in enumerate(row)) for row in NUMBERS]
TABLE = pa.table({"a": NUMBERS[:, 0], "b": NUMBERS[:, 1], "c": np.where(NUMBERS[:, 2] > 0, "up", "down")})
RUNS = {
    "text": (thalweg.Classifier, {}, TEXTS, LABELS),
    "table": (thalweg.Classifier, {"batch_size": 8}, TABLE, LABELS),
    "regression": (thalweg.Regressor, {"schedule": "linear", "epochs": 6}, TABLE, NUMBERS.sum(axis=1)),
    "skewed": (thalweg.Regressor, {}, NUMBERS, np.exp(1.5 * NUMBERS[:, 0])),
    "textbook": (thalweg.Classifier, {"recipe": "textbook", "epochs": 8}, NUMBERS, LABELS),
}


class Killed(BaseException):
    """Passes every handler by, as kill -9 does."""


def kill():
    raise Killed


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


class Chunks(Observer):
    """Lists each chunk's stage, and calls `stop` after chunk number `last`."""

    def __init__(self, last=None, stop=kill):
        self.last, self.stop, self.stages = last, stop, []

    def stage(self, name):
        self.name = name

    def advance(self, done, total, text):
        self.stages.append(self.name)
        if len(self.stages) == self.last:
            self.stop()


def train(run, path, chunks, interval=0.0, model=None, y=None, **changed):
    kind, settings, X, labels = RUNS[run]
    model = (model or kind()).set_params(**{"random_state": 0} | settings | changed)
    return model._fit(
        X, labels if y is None else y, observer=chunks, checkpoint=Checkpoint(path, True, interval)
    )


def assert_same(resumed, unbroken):
    for ours, theirs in zip(
        resumed.weights_ + resumed.biases_, unbroken.weights_ + unbroken.biases_, strict=True
    ):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert (resumed.history_, resumed.recipe_) == (unbroken.history_, unbroken.recipe_)


@pytest.fixture(autouse=True)
def quick_and_interruptible(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(checkpoint_file, "_PIECE", 1000)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.checkpoint"


@pytest.fixture
def stopped(path):
    with pytest.raises(Killed):
        train("text", path, Chunks(3))
    return path


@pytest.mark.parametrize("run", RUNS)
def test_a_run_stopped_in_any_stage_resumes_to_the_same_weights(path, run):
    unbroken = train(run, path, whole := Chunks(), interval=1e9)
    assert ("Refitting" in whole.stages) == (run != "textbook")
    turn = whole.stages.count("Training")
    for last in sorted({2, turn, min(turn + 1, len(whole.stages)), len(whole.stages) - 1}):
        with pytest.raises(KeyboardInterrupt):
            train(run, path, Chunks(last, ctrl_c), interval=1e9)
        assert_same(train(run, path, rest := Chunks(), interval=1e9, n_jobs=1), unbroken)
        assert len(rest.stages) == len(whole.stages) - last
        path.unlink()


def test_a_run_that_is_killed_again_and_again_ends_with_the_same_weights(path):
    unbroken = train("regression", path, whole := Chunks(), interval=1e9)
    for _ in range(3):
        with pytest.raises(Killed):
            train("regression", path, Chunks(3))
    assert_same(train("regression", path, rest := Chunks()), unbroken)
    assert len(rest.stages) == len(whole.stages) - 6


@pytest.mark.parametrize("stage", ["Training", "Refitting"])
def test_ctrl_c_leaves_the_best_model_so_far(path, stage):
    train("text", path, whole := Chunks(), interval=1e9)
    last, model = whole.stages.count("Training") + (1 if stage == "Refitting" else -1), thalweg.Classifier()
    with pytest.raises(KeyboardInterrupt):
        train("text", path, Chunks(last, ctrl_c), interval=1e9, model=model)
    model.save(path)
    assert thalweg.load(path).score(TEXTS, LABELS) > 0.7
    assert not model.recipe_["refitted"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(
    ("changed", "named"),
    [
        ({"y": np.append(LABELS[:-1], ~LABELS[-1])}, "the data"),
        ({"dropout": 0.2}, "dropout"),
        ({"random_state": 1}, "seed"),
    ],
)
def test_changed_data_or_settings_are_refused(stopped, changed, named):
    earlier = stopped.read_bytes()
    with pytest.raises(InputError, match=f"has changed.*{named}"):
        train("text", stopped, Chunks(), **changed)
    assert stopped.read_bytes() == earlier


@pytest.mark.parametrize("run", ["text", "table"])
def test_a_release_with_other_defaults_resumes_the_stored_encoder_and_recipe(path, run, monkeypatch):
    settings = {"validation_fraction": 0.2}
    unbroken = train(run, path, Chunks(), interval=1e9, **settings)
    with pytest.raises(Killed):
        train(run, path, Chunks(3), **settings)
    monkeypatch.setattr(presets, "TEXT", replace(presets.TEXT, activation="relu"))
    monkeypatch.setattr(presets, "TABLE", replace(presets.TABLE, dropout=0.5))
    monkeypatch.setattr("thalweg._features.text.vocabulary._FLOOR", 0.5)
    monkeypatch.setattr("thalweg._features.numeric._BINS", (3,))
    resumed, X = train(run, path, Chunks(), **settings), RUNS[run][2]
    assert resumed.recipe_ == unbroken.recipe_ | {
        "calibration": pytest.approx(unbroken.recipe_["calibration"], 0.01)
    }
    np.testing.assert_allclose(resumed.predict_proba(X), unbroken.predict_proba(X), atol=0.01)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:], lambda b: b""]
)
def test_a_damaged_checkpoint_is_refused_by_name(stopped, damage):
    stopped.write_bytes(damage(stopped.read_bytes()))
    with pytest.raises(InputError, match=r"m\.checkpoint is .* Leave out --resume"):
        train("text", stopped, Chunks())


def test_vectors_that_do_not_match_are_refused_though_the_checksum_is_right(stopped):
    with CHECKPOINT_FILE.reading(stopped) as (document, pieces):
        document["vectors"]["stages.Training.state.members.0.first"][0] = 1000
        CHECKPOINT_FILE.write(stopped, document, pieces)
    with pytest.raises(InputError, match="missing or invalid"):
        read_checkpoint(stopped)


def test_a_write_that_runs_out_of_room_is_told_once_and_leaves_the_earlier_checkpoint(stopped):
    earlier, limits = stopped.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) // 2, limits[1]))
    try:
        with pytest.warns(UserWarning, match="Cannot write the checkpoint.*too large") as caught:
            model = train("text", stopped, Chunks())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(caught) == 1 and model.recipe_["refitted"]
    assert (stopped.read_bytes(), list(stopped.parent.iterdir())) == (earlier, [stopped])


def test_removing_a_checkpoint_takes_a_killed_write_with_it(stopped):
    stopped.with_name(f".{stopped.name}.0123abcd.part").write_text("half")
    Checkpoint(stopped, resume=False).remove()
    assert not list(stopped.parent.iterdir())
