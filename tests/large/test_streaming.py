import gzip
import io
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from scipy import sparse

import thalweg
from thalweg._engines.interface import Examples
from thalweg._reading import limits
from thalweg._training.data import disk, reservoir
from thalweg._training.data import files as large
from thalweg._training.data.collections import CollectionReader
from thalweg._training.data.partitions import RowTotals
from thalweg._training.data.reservoir import stacked

PLAIN = "--validation-fraction 0 --learning-rate 0.05 --epochs 2 --dropout 0 --input-dropout 0 --hidden 8"


@pytest.fixture(autouse=True)
def small_memory(monkeypatch):
    """Shrink every size, so that a few thousand rows make many batches, windows and blocks."""
    monkeypatch.setattr(limits, "BATCH_BYTES", 20_000)
    monkeypatch.setattr(reservoir, "MOST_ROWS", 1000)
    monkeypatch.setattr(disk, "WINDOW_BYTES", 300_000)
    monkeypatch.setattr(disk, "_BLOCKS", 32)


@pytest.fixture
def windows(monkeypatch):
    """The rows that each chunk trained on, by epoch."""
    seen, read = {}, disk.DiskRunner._read

    def recorded(runner, epoch, start, stop):
        seen.setdefault(epoch, []).append(read(runner, epoch, start, stop))
        return seen[epoch][-1]

    monkeypatch.setattr(disk.DiskRunner, "_read", recorded)
    return seen


def files(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def theta(name):
    return thalweg.load(name)._model.theta()


def test_the_sample_is_even_and_does_not_depend_on_the_order_of_merging():
    reader, y = CollectionReader(3, False), np.repeat([0, 1, 2], [6000, 3999, 1])
    pieces = [{"X": np.ones((2000, 2)), "y": labels} for labels in np.split(y, 5)]
    samples = [reader.survey(piece, number) for number, piece in enumerate(pieces)]
    at_once = reader.merge(*samples)
    nested = reader.merge(reader.merge(*samples[:2:-1]), reader.merge(*samples[:3]))
    assert sorted(at_once.batch.ids) == sorted(nested.batch.ids)
    assert at_once.rows == 10_000
    assert np.bincount(at_once.batch.y) == pytest.approx([600, 400, 1], rel=0.1)


def test_the_sample_is_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(reservoir, "MOST_BYTES", 50_000)
    texts = pa.table({"text": ["x" * 1000] * 500})
    assert len(CollectionReader(0, True).survey({"X": texts, "y": np.arange(500.0)}, 0).batch) == 50


def test_text_sorted_by_label_scores_as_in_memory(command, reviews, windows):
    reviews(8000).to_csv("a.csv", index=False)
    test = reviews(4000, seed=1)
    assert "8,000 rows" in command("train a.csv -t label --stream -o streamed")
    command("train a.csv -t label --no-stream -o whole")
    streamed, whole = (thalweg.load(name).score(test[["text"]], test.label) for name in ("streamed", "whole"))
    assert streamed > whole - 0.015
    assert len(windows[0]) > 8
    assert all(0.3 < window.y.mean() < 0.7 for window in windows[0])
    assert (windows[0][0].x[:5] != windows[1][0].x[:5]).nnz
    assert files() == ["a.csv", "streamed", "whole"]


def test_each_epoch_has_every_row_once(command, windows):
    pd.DataFrame({"x": np.arange(9001) / 1e4, "y": np.arange(9001) / 1e4}).to_csv("a.csv", index=False)
    command(f"train a.csv -t y --stream --roles raw {PLAIN} --batch-size 70 -o m")
    for epoch in windows.values():
        assert np.sort(stacked(epoch).x[:, 0]) == pytest.approx(np.arange(9001) / 1e4)
        assert sum(-(-len(window) // 70) for window in epoch) == 129


@pytest.mark.parametrize(
    "flags", ["--no-shuffle --batch-size 32", "--batch-size full", "--batch-size full --engine reference"]
)
def test_the_same_batches_give_the_weights_of_a_run_in_memory(command, reviews, monkeypatch, flags):
    monkeypatch.setattr(reservoir, "MOST_ROWS", 5000)
    rows = reviews(2000)[400:].assign(weight=np.arange(1600) % 4)
    rows.to_csv("a.csv", index=False)
    line = f"train a.csv -t label --weight weight --class-weight balanced --schedule constant {PLAIN} {flags}"
    command(f"{line} --optimizer momentum --stream -o streamed")
    command(f"{line} --optimizer momentum --no-stream -o whole")
    streamed, whole = (thalweg.load(name).predict_proba(rows) for name in ("streamed", "whole"))
    assert np.ptp(whole) > 1e-3
    assert streamed == pytest.approx(whole, abs=1e-5)


def test_the_seed_decides_whatever_the_threads(command, houses):
    houses(4000).to_csv("a.csv", index=False)
    for name, flags in {"a": "--n-jobs 1", "b": "--n-jobs 2", "c": "--seed 5"}.items():
        command(f"train a.csv -t price --stream --epochs 2 -o {name} {flags}")
    assert np.array_equal(theta("a"), theta("b"))
    assert not np.array_equal(theta("a")[:100], theta("c")[:100])
    test = houses(500, seed=1)
    assert thalweg.load("a").score(test, test.price) > 0.9


def test_repeats_of_held_out_rows_are_not_trained_on(command, reviews):
    rows = reviews(600).assign(label=np.random.default_rng(0).choice(["a", "b"], 600))
    pd.concat([rows, rows.assign(text=rows.text.str.upper())] * 4).to_csv("a.csv", index=False)
    command("train a.csv -t label --stream --epochs 4 -o m")
    model = thalweg.load("m")
    assert model.history_["score"][-1] > 0.9
    assert model._model.summary.score < 0.7


@pytest.mark.parametrize("flag", ["--group shop", "--time day"])
def test_held_out_groups_and_times_are_not_trained_on(command, windows, flag):
    shop = np.arange(6000) // 60
    days = (pd.Timestamp("2024-01-01") + pd.to_timedelta(shop, "D")).strftime("%d/%m/%Y")
    rows = pd.DataFrame(
        {"x": np.random.default_rng(0).random(6000), "day": days, "shop": shop, "y": shop + 0.5}
    )
    rows.to_csv("a.csv", index=False)
    command(f"train a.csv -t y {flag} --stream --epochs 1 --validation-fraction 0.1 -o m")
    targets, counts = np.unique(stacked(windows[0]).y.toarray(), return_counts=True)
    assert 80 < len(targets) < 100
    assert (counts == 60).all()
    assert np.allclose(np.diff(targets), np.diff(targets)[0]) == (flag == "--time day")


def test_a_class_with_one_row_is_known(command, reviews):
    rows = reviews(6000).assign(label=lambda rows: rows.label + "|any")
    rows.loc[4321, "label"], rows.loc[17, "label"] = "rare", ""
    rows.to_csv("a.csv", index=False)
    assert "left out 1 row with no label" in command("train a.csv -t label --stream --epochs 1 -o m")
    assert list(thalweg.load("m").classes_) == ["bad|any", "good|any", "rare"]
    command("train a.csv -t label --label-separator | --class-weight balanced --stream --epochs 1 -o m")
    assert list(thalweg.load("m").classes_) == ["any", "bad", "good", "rare"]


def test_a_sparse_matrix_streams_with_a_validation_file(command):
    random = np.random.default_rng(0)
    for name, count in (("a.svm", 3000), ("b.svm", 200)):
        pairs = zip(np.sort(random.integers(2, size=count)), random.integers(10, 400, count), strict=True)
        Path(name).write_text("".join(f"{y} {1 + y}:1 {other}:0.5\n" for y, other in pairs))
    assert "on 200 held-out rows" in command("train a.svm --validation b.svm --stream --epochs 2 -o m")
    summary = thalweg.load("m")._model.summary
    assert (summary.score, summary.trained_rows) == (pytest.approx(1), 3000)


def test_a_bad_cell_outside_the_sample_is_named_by_its_row(command, houses):
    rows = houses(5000).assign(weight="1")
    rows.loc[4000, "weight"] = "-2"
    rows.to_csv("a.csv", index=False)
    assert "in row 4001" in command("train a.csv -t price --weight weight --stream -o m", status=2)
    assert files() == ["a.csv"]


@pytest.mark.parametrize("change", ["fewer rows", "same size", "new class", "removed"])
def test_a_file_that_changes_between_the_passes_is_refused(command, reviews, monkeypatch, change):
    path, rows, runner = Path("a.csv"), reviews(300), disk.DiskSource.runner
    rows.to_csv(path, index=False)

    def changed(*arguments):
        changes = {
            "fewer rows": rows[:20],
            "same size": rows.assign(label=rows.label.to_numpy()[::-1]),
            "new class": rows.assign(label="other"),
        }
        changes[change].to_csv(path, index=False) if change in changes else path.unlink()
        return runner(*arguments)

    monkeypatch.setattr(disk.DiskSource, "runner", changed)
    assert "a.csv changed during training" in command("train a.csv -t label --stream -o m", status=2)
    assert "m" not in files()


def test_counts_train_from_disk_and_a_negative_one_is_named(command):
    x = np.random.default_rng(0).random(5000)
    rows, line = pd.DataFrame({"x": x, "y": np.random.default_rng(1).poisson(20 * x)}), "train a.csv -t y"
    line += " --task regression --loss poisson --stream --epochs 2 -o m"
    rows.to_csv("a.csv", index=False)
    command(line)
    assert thalweg.load("m").score(rows, 20 * x) > 0.9
    rows.loc[4000, "y"] = -2
    rows.to_csv("a.csv", index=False)
    assert "row 4001 is -2" in command(line, status=2)


def test_a_full_disk_names_the_cache(command, reviews, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(28, "No space left on device")

    reviews(300).to_csv("a.csv", index=False)
    monkeypatch.setattr(
        disk.tempfile, "TemporaryFile", lambda prefix="", **_: Full() if prefix else io.BytesIO()
    )
    assert "set TMPDIR" in command("train a.csv -t label --stream", status=2)


def test_size_decides_even_for_packed_standard_input(command, reviews, monkeypatch):
    packed = gzip.compress(reviews(3000).to_csv(index=False).encode())
    for room, streams in ((100_000, True), (1_000_000, False)):
        monkeypatch.setattr("thalweg._jobs.train.room_for_rows", lambda room=room: room)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
        assert ("Streaming" in command("train - -t label --epochs 1")) == streams


def test_a_smaller_memory_leaves_less_room(monkeypatch):
    assert 10**8 < large.memory_limit() < 10**15
    monkeypatch.setattr(large, "memory_limit", lambda: 2 * 10**9)
    assert 5 * 10**7 < large.room_for_rows() < 2 * 10**8


def test_memory_is_measured_on_windows(monkeypatch):
    monkeypatch.setattr(large, "sys", SimpleNamespace(platform="win32"))
    assert 10**8 < large.memory_limit() <= psutil.virtual_memory().total


def test_ctrl_c_keeps_a_model_and_resumes_to_the_same_weights(command, reviews, monkeypatch):
    reviews(4000).to_csv("a.csv", index=False)
    line, run_chunk = "train a.csv -t label --stream --epochs 3 -o", disk.DiskRunner.run_chunk
    command(f"{line} unbroken")

    def interrupted(runner, states, epoch, chunk, rates):
        if (epoch, chunk) == (1, 2):
            signal.raise_signal(signal.SIGINT)
        return run_chunk(runner, states, epoch, chunk, rates)

    with monkeypatch.context() as patch:
        patch.setattr(disk.DiskRunner, "run_chunk", interrupted)
        assert "--resume" in command(f"{line} m", status=130)
    assert files() == ["a.csv", "m", "m.checkpoint", "unbroken"]
    assert "afresh" not in command(f"{line} m --resume")
    assert np.array_equal(theta("m"), theta("unbroken"))


def test_a_kill_leaves_no_cache(reviews, tmp_path):
    reviews(2000).to_csv(tmp_path / "a.csv", index=False)
    line = [
        sys.executable,
        "-m",
        "thalweg",
        "train",
        "a.csv",
        "-t",
        "label",
        "--stream",
        "--epochs",
        "100000",
    ]
    with subprocess.Popen(
        line, cwd=tmp_path, env=os.environ | {"TMPDIR": "."}, stderr=subprocess.PIPE
    ) as run:
        assert any(b"cached" in text for text in run.stderr)
        run.kill()
    assert files(tmp_path) == ["a.csv"]


def test_a_batch_in_pieces_moves_the_gates_as_a_whole_one_does(command, houses, monkeypatch):
    houses(900).to_csv("a.csv", index=False)
    line = "train a.csv -t price --batch-size full --epochs 3 --dropout 0 --validation-fraction 0"
    line += " --learning-rate 0.01 -o"
    command(f"{line} whole")
    monkeypatch.setattr(disk, "WINDOW_BYTES", 20_000)
    command(f"{line} pieces --stream")
    whole, pieces = (thalweg.load(name)._fitted.ensemble.members[0].gates for name in ("whole", "pieces"))
    assert abs(whole - 1).min() > 0.05
    assert pieces == pytest.approx(whole, abs=1e-3)


def test_a_second_run_reads_its_own_rows_from_the_cache(tmp_path):
    with (tmp_path / "cache").open("w+b", buffering=0) as file:
        for value in (1.0, 2.0):
            rows, cache = (
                Examples(np.full((5, 2), value), sparse.csr_array(np.ones((5, 1)))),
                disk.Cache(file),
            )
            cache.append(rows, RowTotals(rows=5, size=100))
            assert (cache.read(np.arange(1), 0, 5).x == value).all()
