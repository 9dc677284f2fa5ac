"""Signals, streams and folders that fail must not cost the user a finished or half-finished run."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import thalweg as library
from thalweg._cli.output.progress import ProgressDisplay
from thalweg._cli.training import saving
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.optimize.checkpoint_file import read_checkpoint

COMMAND = [sys.executable, "-m", "thalweg"]
GOLDEN = Path(__file__).parent / "golden" / "format-1"
SIGNALS = pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])


@pytest.fixture
def signal_in_training(monkeypatch):
    def arm(number):
        advance, calls = ProgressDisplay.advance, iter([0, 0, number])

        def advance_and_signal(*arguments):
            advance(*arguments)
            if next(calls, 0):
                signal.raise_signal(number)

        monkeypatch.setattr(ProgressDisplay, "advance", advance_and_signal)

    return arm


@SIGNALS
def test_a_signal_waits_for_the_last_save(thalweg, models, monkeypatch, number, status):
    monkeypatch.setattr(os, "fsync", lambda descriptor: signal.raise_signal(number))
    result = thalweg("train -q -t label -o m", models / "two.csv")
    assert (result.status, "the finished model as m" in result.err) == (status, True)
    assert [path.name for path in Path().iterdir()] == ["m"]
    assert Path("m").read_bytes() == (models / "two.thalweg").read_bytes()


@SIGNALS
@pytest.mark.parametrize("flags", ["", "--stream"])
def test_a_signal_in_training_leaves_a_model_and_a_checkpoint_that_resumes(
    thalweg, models, signal_in_training, number, status, flags
):
    train = partial(thalweg, f"train -t price {flags}", models / "number.csv")
    train("-o", "whole")
    signal_in_training(number)
    stopped = train("-o", "m")
    assert (stopped.status, "--resume" in stopped.err) == (status, True)
    assert len(library.load("m").history_["loss"]) <= 3
    assert read_checkpoint("m.checkpoint").stages["Training"].encoder.n_features == 4
    assert train("-o", "m", "--resume").status == 0
    for resumed, whole in zip(library.load("m").weights_, library.load("whole").weights_, strict=True):
        np.testing.assert_array_equal(resumed, whole)
    assert not Path("m.checkpoint").exists()


@pytest.mark.parametrize("output", ["m", "m" * 250], ids=["a folder in its place", "too long a name"])
def test_a_checkpoint_that_cannot_be_written_is_one_note(
    thalweg, models, monkeypatch, signal_in_training, output
):
    Path("m.checkpoint").mkdir()
    monkeypatch.setattr(saving, "Checkpoint", partial(Checkpoint, interval=0))
    train = partial(thalweg, f"train -q -t label -o {output}", models / "two.csv")
    result = train()
    assert (result.status, result.err.count("Cannot write the checkpoint")) == (0, 1)
    assert library.load(output).predict(["superb"]) == ["good"]
    Path(output).unlink()
    signal_in_training(signal.SIGTERM)
    stopped = train()
    assert (stopped.status, "--resume" in stopped.err, Path(output).exists()) == (143, False, True)


@pytest.mark.skipif(sys.platform != "linux", reason="/dev/full needs Linux")
@pytest.mark.parametrize(
    ("streams", "status"),
    [("<&- >&- 2>&-", 0), ("2>/dev/full", 0), (">/dev/full", 2), ("2>&1 | true", 141)],
)
def test_the_model_and_report_are_written_whatever_the_streams(models, tmp_path, streams, status):
    arguments = [*COMMAND, "train", models / "two.csv", "-t", "label", "-o", "m", "--report", "r.html"]
    shell = ["bash", "-o", "pipefail", "-c", f'"$@" {streams}', "bash"]
    done = subprocess.run([*shell, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert library.load(tmp_path / "m").predict(["superb"]) == ["good"]
    assert (tmp_path / "r.html").read_text(encoding="utf-8").rstrip().endswith("</html>")


@pytest.mark.parametrize("name", ["two", "number"])
def test_predict_writes_nothing_but_its_output(thalweg, models, name):
    paths = models / f"{name}.thalweg", models / f"{name}.csv"
    expected = thalweg("predict", *paths).out
    done = subprocess.run(
        [*COMMAND, "predict", *paths],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),  # which binds root too
        env=os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, expected), done.stderr


def test_a_loaded_model_outlives_its_file_being_written_over(models, tmp_path):
    path = Path(shutil.copy(models / "two.thalweg", tmp_path))
    expected, predictor = library.load(path).predict_proba(["superb", "dull"]), library.Predictor(path)
    for content in bytes(path.stat().st_size), b"":
        path.write_bytes(content)
        np.testing.assert_array_equal(predictor.predict_proba(["superb", "dull"]), expected)


# The first release wrote NAME.checkpoint when these were stopped, and NAME.thalweg when they were not.
FIRST_RELEASE = {
    "text": "train text.csv -t label --hidden 0 --epochs 12",
    "table": "train table.csv -t price --hidden 4",
    "refit": "train table.csv -t price --hidden 4",
}


@pytest.fixture
def first_release(tmp_path):
    shutil.copytree(GOLDEN, tmp_path, dirs_exist_ok=True)


@pytest.mark.usefixtures("first_release")
@pytest.mark.parametrize("stopped_again", [False, True])
@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_the_first_releases_checkpoint_resumes_to_its_model(thalweg, signal_in_training, name, stopped_again):
    resume = partial(thalweg, FIRST_RELEASE[name], "-o", name, "--resume")
    if stopped_again:
        signal_in_training(signal.SIGTERM)
        assert resume().status == 143
    result, data = resume(), FIRST_RELEASE[name].split()[1]
    assert (result.status, "afresh" in result.err) == (0, False), result.err
    models = name, Path(data).with_suffix(".thalweg")
    column = "probability" if name == "text" else "prediction"
    ours, theirs = (np.array(thalweg("predict", own, data).column(column), float) for own in models)
    np.testing.assert_allclose(ours, theirs, rtol=2e-3)


@pytest.mark.usefixtures("first_release")
@pytest.mark.parametrize(
    ("name", "change"), [("text", (",good", ",bad")), ("text", ("superb", "fine")), ("table", ("Ash", "Elm"))]
)
def test_the_first_releases_checkpoint_stays_if_the_rows_differ(thalweg, name, change):
    data = Path(f"{name}.csv")
    data.write_text(data.read_text().replace(*change, 1))
    assert thalweg(FIRST_RELEASE[name], "-o", name, "--resume").refuses("no longer encode", "afresh")
    assert Path(f"{name}.checkpoint").read_bytes() == (GOLDEN / f"{name}.checkpoint").read_bytes()
