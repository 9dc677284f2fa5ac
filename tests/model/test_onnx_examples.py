"""A standalone graph outside Python: the programs in examples/onnx, in Node and in Chromium."""

import json
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from encoders import WORDS, make_encoder

import thalweg
from thalweg._cli import main

EXAMPLES = Path(__file__).parents[2] / "examples/onnx"
pytest.importorskip("onnx")
if not (EXAMPLES / "node_modules").exists():
    pytest.skip("these tests need npm install in examples/onnx", allow_module_level=True)

TEXTS = ["fine, fine film", "Dull dull plot", "好 😀 plot", "tre\u0300s fine dull film", ""]


def export(model, folder):
    model.save(folder / "model.thalweg")
    assert not main(
        ["export", str(folder / "model.thalweg"), "--standalone", "-o", str(folder / "model.onnx")]
    )
    return folder / "model.onnx"


def node(*arguments, rows=()):
    command = [shutil.which("node") or pytest.skip("this test needs node"), EXAMPLES / "predict.mjs"]
    lines = "\n".join(map(json.dumps, rows))
    return subprocess.run(
        [*command, *arguments], input=lines, capture_output=True, encoding="utf-8", timeout=120
    )


def assert_answers(answers, model, X):
    def each(output):
        return [answer[output] for answer in answers]

    assert each("prediction") == model.predict(X).tolist()
    found = [[own[str(label)] for label in model.classes_] for own in each("probabilities")]
    np.testing.assert_allclose(found, model.predict_proba(X), atol=1e-5)
    if model.precision:
        assert each("decision") == list(model.decide(X))
        assert 0 < each("decision").count(None) < len(answers)
        assert each("set") == list(map(sorted, model.predict_set(X)))
        np.testing.assert_allclose(each("novelty"), model.novelty(X), atol=1e-4)


@pytest.fixture(scope="module")
def model():
    """With a rule, sets and novelty, and a label that a careless page would take for markup."""
    random = np.random.default_rng(0)
    words = random.choice(["fine", "dull", "film", "plot", "très", "好", "😀"], (1500, 4))
    mood = (words == "fine").sum(axis=1) - (words == "dull").sum(axis=1) + random.normal(0, 0.3, 1500)
    labels = np.array(["<b>bad</b>", "neither", "good"])[np.digitize(mood, [-0.5, 0.5])]
    return thalweg.Classifier(precision=0.85, epochs=3, random_state=0).fit(
        list(map(" ".join, words)), labels
    )


def test_node_classifies_texts(model, tmp_path):
    ran = node(export(model, tmp_path), *TEXTS)
    assert ran.returncode == 0, ran.stderr
    assert_answers(list(map(json.loads, ran.stdout.splitlines())), model, TEXTS)


def test_node_classifies_rows_of_every_kind_of_column_and_names_a_missing_one(tmp_path):
    seconds = [1_700_000_000 + 400_000 * day for day in range(19)] + [None]
    cells = {"note": TEXTS * 4, "price": [None, *range(19)], "town": ["Århus", "Elm", None, "Elm"] * 5}
    X = pa.table(cells | {"sold": pa.array(seconds, pa.timestamp("s"))})
    roles = {"note": "text", "price": "number", "town": "category", "sold": "date"}
    model = thalweg.Classifier(roles=roles, epochs=10, learning_rate=0.02, validation_fraction=0).fit(
        X, [0, 1] * 10
    )
    rows = pa.table(cells | {"sold": seconds}).to_pylist()
    ran = node(export(model, tmp_path), rows=[*rows, {"note": "no price"}])
    assert_answers(list(map(json.loads, ran.stdout.splitlines())), model, X)
    assert ran.returncode == 2
    assert '"price"' in ran.stderr


@pytest.fixture(scope="module")
def with_encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder") / "e5-small"
    make_encoder(folder, [*WORDS, "fine", "dull", "film", "tres", "好"], width=32, heads=4)
    return thalweg.Classifier(embedding=folder, random_state=0).fit(TEXTS * 4, list("abcab") * 4)


def test_node_joins_the_tokeniser_to_a_graph_with_an_encoder(with_encoder, tmp_path):
    ran = node(export(with_encoder, tmp_path), *TEXTS)
    assert ran.returncode == 0, ran.stderr
    found = [list(json.loads(line)["probabilities"].values()) for line in ran.stdout.splitlines()]
    np.testing.assert_allclose(found, with_encoder.predict_proba(TEXTS), atol=2e-3)


@pytest.fixture
def page(model, tmp_path):
    """The example page, served from this machine, in a Chromium whose WebGPU runs on the CPU."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("this test needs chromium on the PATH")
    export(model, tmp_path)
    for name in ("index.html", "rows.mjs", "node_modules"):
        (tmp_path / name).symlink_to(EXAMPLES / name)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, playwright.sync_playwright() as driver:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]
        page = driver.chromium.launch(executable_path=chromium, args=flags).new_page()
        page.set_default_timeout(120_000)
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        yield page
        server.shutdown()


def test_the_page_classifies_as_one_types_without_a_request(page, model, tmp_path):
    page.wait_for_selector("textarea:enabled")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    for text in TEXTS:
        page.fill("textarea", "")
        page.locator("textarea").press_sequentially(text)
        best = model.predict_proba([text]).max()
        page.wait_for_function("p => Math.abs(document.querySelector('progress').value - p) < 1e-5", arg=best)
        assert page.inner_text("th") == model.predict([text])[0]
        decided = model.decide([text])[0]
        assert page.inner_text("#status") == (f"Answer: {decided}" if decided else "Too unsure to answer")
    assert requests == []

    (tmp_path / "model.onnx").unlink()
    page.reload()
    page.wait_for_selector("text=thalweg export MODEL --standalone")


def test_the_page_joins_the_tokeniser_to_a_graph_with_an_encoder(page, with_encoder, tmp_path):
    page.wait_for_selector("textarea:enabled")
    export(with_encoder, tmp_path)
    page.reload()
    for text in TEXTS:
        page.fill("textarea", text)
        best = with_encoder.predict_proba([text]).max()
        page.wait_for_function("p => Math.abs(document.querySelector('progress').value - p) < 2e-3", arg=best)


def test_the_webgpu_bundle_runs_a_text_model(page, model):
    script = """async texts => {
        const ort = await import("./node_modules/onnxruntime-web/dist/ort.webgpu.min.mjs");
        const session = await ort.InferenceSession.create("model.onnx", { executionProviders: ["webgpu"] });
        return (await import("./rows.mjs")).predict(ort, session, texts);
    }"""
    assert_answers(page.evaluate(script, TEXTS), model, TEXTS)
