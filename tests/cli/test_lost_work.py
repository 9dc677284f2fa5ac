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
from thalweg._training.data.disk import DiskRunner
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


@pytest.mark.parametrize(
    ("first", "then", "named"),
    [
        ("", "--time sold", "how rows are held out"),
        ("--ignore agent", "--group agent", "how rows are held out"),
        ("--time sold", "", "how rows are held out"),
        ("", "--stream", "whether the rows are streamed"),
        ("--from one.thalweg", "--from other.thalweg", "the model to continue"),
    ],
)
def test_resuming_refuses_another_split_or_start(
    thalweg, save, houses, signal_in_training, first, then, named
):
    save("a.csv", houses())
    for seed, name in enumerate(("one", "other") if "--from" in first else ()):
        thalweg(f"train a.csv -t price --hidden 4 --epochs 1 --seed {seed} -o {name}.thalweg")
    signal_in_training(signal.SIGTERM)
    assert thalweg(f"train a.csv -t price --hidden 4 {first}").status == 143
    assert thalweg(f"train a.csv -t price --hidden 4 --resume {then}").refuses("has changed", named)
    assert thalweg(f"train a.csv -t price --hidden 4 --resume {first}").status == 0


def test_resuming_refuses_a_new_column(thalweg, save, houses, signal_in_training):
    header, *rows = houses()
    save("a.csv", [header, *rows])
    signal_in_training(signal.SIGTERM)
    thalweg("train a.csv -t price --hidden 4")
    save("a.csv", [[*header, "floor"], *([*row, place % 3] for place, row in enumerate(rows))])
    assert thalweg("train a.csv -t price --hidden 4 --resume").refuses("has changed", "the columns")


def test_resuming_refuses_a_changed_label_in_or_out_of_the_sample(thalweg, save, houses, monkeypatch):
    monkeypatch.setattr("thalweg._training.data.reservoir.MOST_ROWS", 120)
    rows, line = houses(2000), "train a.csv -t price --hidden 4 --stream"
    save("a.csv", rows)
    run_chunk = DiskRunner.run_chunk
    with monkeypatch.context() as patch:
        patch.setattr(
            DiskRunner, "run_chunk", lambda *given: signal.raise_signal(signal.SIGTERM) or run_chunk(*given)
        )
        assert thalweg(line).status == 143
    for place in (5, 6, 7):
        save("a.csv", [*rows[:place], [*rows[place][:-1], 1.5], *rows[place + 1 :]])
        assert thalweg(line, "--resume").refuses("has changed", "the data")


def test_a_run_that_starts_afresh_keeps_the_checkpoint_of_one_that_was_stopped(
    thalweg, models, signal_in_training
):
    train = partial(thalweg, "train -q -t label -o m", models / "two.csv")
    signal_in_training(signal.SIGTERM)
    train()
    stopped = Path("m.checkpoint").read_bytes()
    assert "m.checkpoint.1" in train().err
    assert Path("m.checkpoint.1").read_bytes() == stopped
    Path("m.checkpoint.1").rename("m.checkpoint")
    assert (train("--resume").status, Path("m.checkpoint").exists()) == (0, False)
