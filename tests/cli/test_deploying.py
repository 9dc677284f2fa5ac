"""Exporting, compiling, resuming, and predicting in the places where models are served."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from joblib import Parallel, delayed

import thalweg as library
from thalweg._cli.output.progress import ProgressDisplay

TEXTS = [f"the plot {number} was {word} and so on" for number in range(4000) for word in ("superb", "dull")]
# Root may write anywhere, so the refusal comes from Python's own hook.
READ_ONLY = """
import os, pwd, sys
def refuse_writing(event, arguments):
    if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise OSError(30, "Read-only file system")
sys.addaudithook(refuse_writing)
pwd.getpwuid = {}.__getitem__
import thalweg
print(*thalweg.load(sys.argv[1]).predict(["superb", "dull"]))
"""


@pytest.fixture
def model(models):
    return library.load(models / "two.thalweg")


def test_export_writes_onnx_and_says_what_it_takes(thalweg, models, model):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnx")
    assert "encode(X)" in thalweg("export", models / "two.thalweg").out
    x = model.encode(TEXTS[:9])
    feed = {"indptr": x.indptr, "indices": x.indices, "values": x.data}
    probabilities = onnxruntime.InferenceSession("two.onnx").run(["probabilities"], feed)[0]
    np.testing.assert_allclose(probabilities, model.predict_proba(TEXTS[:9]), atol=1e-5)
    assert thalweg("export", models / "two.csv").refuses("not a Thalweg model")


def test_export_spares_the_model_and_names_a_missing_extra(thalweg, models, monkeypatch):
    shutil.copy(models / "two.thalweg", "m.thalweg")
    assert thalweg("export m.thalweg -o m.thalweg").refuses("overwrite")
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert thalweg("export m.thalweg").refuses("thalweg[onnx]")


def test_after_ctrl_c_the_command_leaves_a_model_and_resumes_to_the_same_weights(
    thalweg, models, monkeypatch
):
    command = ("train -t price", models / "number.csv", "-o", "m.thalweg")
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch:
        patch.setattr(
            ProgressDisplay, "advance", lambda _, done, *__: done >= 2 and signal.raise_signal(signal.SIGINT)
        )
        stopped = thalweg(*command)
    signal.signal(signal.SIGINT, earlier)
    assert (stopped.status, "--resume" in stopped.err) == (130, True)
    assert len(library.load("m.thalweg").history_["loss"]) == 2

    assert thalweg(*command, "--resume", "--dropout", "0.3").refuses("changed", "dropout")
    assert thalweg(*command, "--resume").status == 0
    resumed, unbroken = (
        library.load(path)._model.theta() for path in ("m.thalweg", models / "number.thalweg")
    )
    np.testing.assert_array_equal(resumed, unbroken)
    assert list(Path().iterdir()) == [Path("m.thalweg")]


def test_many_threads_predict_at_once_on_a_model_just_loaded(model):
    with ThreadPoolExecutor(8) as pool:
        parts = list(
            pool.map(model.predict_proba, [TEXTS[start : start + 100] for start in range(0, 8000, 100)])
        )
    np.testing.assert_allclose(np.concatenate(parts), model.predict_proba(TEXTS), rtol=1e-12)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_predicts_after_its_parent_has(model):
    expected = model.predict_proba(TEXTS)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(model.predict_proba, [TEXTS]).get(120), expected)


def test_joblib_workers_predict_from_read_only_maps_of_the_weights(model):
    answers = Parallel(2, max_nbytes=1)(delayed(model.predict_proba)(TEXTS[:50]) for _ in range(2))
    np.testing.assert_allclose(answers, [model.predict_proba(TEXTS[:50])] * 2, rtol=1e-12)


def test_after_compile_a_read_only_install_with_no_home_compiles_nothing(thalweg, models):
    assert "kernels" in thalweg("compile").out
    homeless = {name: value for name, value in os.environ.items() if name not in ("HOME", "XDG_CACHE_HOME")}
    command = [sys.executable, "-B", "-c", READ_ONLY, models / "two.thalweg"]
    ran = subprocess.run(command, env=homeless, capture_output=True, text=True)
    assert (ran.stdout, "Compiling" in ran.stderr) == ("good bad\n", False), ran.stderr
