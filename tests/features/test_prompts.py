"""An encoder's prompt, pooling and cache, tried on a tiny one that is made here."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from encoders import WORDS, make_encoder

import thalweg
from thalweg._cli import main
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.progress import Observer

GOLDEN = Path(__file__).parent / "golden"
TEXTS = [f"we saw a {thing}" for thing in WORDS[6:]] * 3
LABELS = (["animal"] * 3 + ["vehicle"] * 3) * 3
NEW = ["a dog", "we saw a van a bus a car"]
ROUNDING = 0.01  # of 8-bit products


def reference(folder):
    """The encoder as sentence-transformers runs it."""
    library = pytest.importorskip("sentence_transformers", reason="thalweg[transformers] is not installed")
    return library.SentenceTransformer(str(folder), device="cpu").eval()


def fit(embedding, **parameters):
    return thalweg.Classifier(embedding=embedding, random_state=0, **parameters).fit(TEXTS, LABELS)


def upper_layers(network, text):
    states = network[0].auto_model(**network.tokenizer(text, return_tensors="pt"), output_hidden_states=True)
    means = [states.hidden_states[layer][0].mean(0).detach().numpy() for layer in (6, 5, 4, 3)]
    return np.concatenate([mean / np.linalg.norm(mean) for mean in means]) / 2


@pytest.mark.parametrize(
    ("name", "settings", "asked", "prompt"),
    [
        ("plain", {}, "auto", ""),
        ("plain", {}, "topic: ", "topic: "),
        ("e5-small-v2", {}, "auto", "query: "),
        ("e5-small-v2", {}, "", ""),
        ("e5-large-instruct", {}, "auto", ""),
        ("own", {"prompts": {"Classification": "topic: ", "query": "query: "}}, "auto", "topic: "),
        ("own", {"prompts": {"query": "query: "}, "default_prompt_name": "query"}, "auto", "query: "),
    ],
)
def test_the_inputs_are_the_upper_layers_means_after_the_prompt(tmp_path, name, settings, asked, prompt):
    network = reference(make_encoder(tmp_path / name, **settings))
    fit(tmp_path / name, embedding_prompt=asked, recipe="textbook").save(tmp_path / "m")
    shutil.move(tmp_path / name, tmp_path / "moved")
    inputs = thalweg.load(tmp_path / "m").set_params(embedding=tmp_path / "moved").encode(NEW).toarray()
    expected = [upper_layers(network, prompt + text) for text in NEW]
    np.testing.assert_allclose(inputs[:, -32:], expected, atol=ROUNDING)


def test_many_classes_with_few_rows_get_the_last_layer_alone(tmp_path):
    network, texts = reference(make_encoder(tmp_path)), [f"{a} {b}" for a in WORDS[4:] for b in WORDS[4:]]
    model = thalweg.Classifier(embedding=tmp_path, recipe="textbook", roles={"text": "text"}, epochs=1)
    model.fit({"text": texts}, np.arange(64) % 32).save(tmp_path / "m")
    inputs = thalweg.load(tmp_path / "m").encode({"text": NEW}).toarray()
    np.testing.assert_allclose(inputs[0, -8:], 2 * upper_layers(network, NEW[0])[:8], atol=2 * ROUNDING)


def test_the_command_takes_a_prompt_as_typed_and_a_continued_model_keeps_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = reference(make_encoder(tmp_path / "encoder"))
    Path("rows.csv").write_text("text,label\n" + "".join(map("{},{}\n".format, TEXTS, LABELS)))
    first = ["train", "rows.csv", "-t", "label", "--roles", "text=text", "--recipe", "textbook"]
    assert main([*first, "--embedding-prompt", "topic: "]) == 2
    assert main([*first, "--embedding-prompt", "topic: ", "--embedding", "encoder"]) == 0
    assert main(["train", "rows.csv", "--from", "rows.thalweg", "-o", "next"]) == 0
    inputs = thalweg.load("next").encode({"text": NEW}).toarray()
    np.testing.assert_allclose(inputs[0, -32:], upper_layers(network, f"topic: {NEW[0]}"), atol=ROUNDING)


def test_the_first_releases_model_keeps_the_last_layer_and_no_prompt(tmp_path):
    make_encoder(tmp_path / "e5-small")
    model = thalweg.load(GOLDEN / "format-1.thalweg").set_params(embedding=tmp_path / "e5-small")
    expected = json.loads((GOLDEN / "format-1.json").read_text())["predict_proba"]
    np.testing.assert_allclose(model.predict_proba(NEW), expected, atol=1e-5)
    model.save(tmp_path / "m")
    np.testing.assert_allclose(thalweg.load(tmp_path / "m").predict_proba(NEW), expected, atol=1e-5)
    vectors = model.encode(NEW).toarray()[:, -8:]
    np.testing.assert_array_equal(model.partial_fit(TEXTS, LABELS).encode(NEW).toarray()[:, -8:], vectors)


def test_a_run_with_an_encoder_resumes(tmp_path):
    class Stop(Observer):
        def advance(self, done, total, text):
            if text.startswith("epoch 3"):
                raise KeyboardInterrupt

    def train(observer):
        model = thalweg.Classifier(embedding=tmp_path / "e5-base", random_state=0, epochs=5)
        return model._fit(TEXTS, LABELS, observer=observer, checkpoint=Checkpoint(tmp_path / "c", True, 0))

    make_encoder(tmp_path / "e5-base")
    with pytest.raises(KeyboardInterrupt):
        train(Stop())
    assert (tmp_path / "c").exists()
    unbroken = fit(tmp_path / "e5-base", epochs=5)
    np.testing.assert_array_equal(train(Observer()).predict_proba(NEW), unbroken.predict_proba(NEW))


@pytest.mark.parametrize("missing", ["modules.json", "sentence_bert_config.json"])
def test_offline_a_cache_with_only_the_weights_is_refused(tmp_path, monkeypatch, missing):
    name, commit = f"thalweg/without-{Path(missing).stem}", "a" * 40
    repository = tmp_path / f"models--{name.replace('/', '--')}"
    make_encoder(snapshot := repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (snapshot / missing).rename(tmp_path / missing)
    with pytest.raises(ValueError, match=f"Cannot load the encoder.*lacks its {missing}"):
        fit(name)
    (tmp_path / missing).rename(snapshot / missing)
    np.testing.assert_array_equal(fit(name).predict_proba(NEW), fit(snapshot).predict_proba(NEW))
