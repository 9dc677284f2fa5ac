"""The 8-bit arithmetic, encoders of other architectures, and what may be downloaded."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from encoders import WORDS, make_encoder

import thalweg
from thalweg._cli import main
from thalweg._features.pretrained import Pretrained
from thalweg._features.sentences.quantisation import _dense
from thalweg._features.sentences.repository import Repository
from thalweg._features.sentences.runtime import Runtime, start_session
from thalweg._features.sentences.transformer import Dense, Matrix

GOLDEN = Path(__file__).parent / "golden"
TEXTS = [f"we saw a {thing}" for thing in WORDS[6:]] * 3
LABELS = (["animal"] * 3 + ["vehicle"] * 3) * 3
NEW = ["a dog", "we saw a van a bus a car"]


@pytest.fixture
def library():
    return pytest.importorskip("sentence_transformers", reason="thalweg[transformers] is not installed")


@pytest.mark.parametrize("inputs", [7, 384])
def test_the_largest_products_of_bytes_are_exact_on_this_processor(inputs):
    weights = np.random.default_rng(0).normal(size=(64, inputs)).astype(np.float32)
    weights[:2] = [[1], [-1]]
    whole = _dense(Dense(Matrix(weights), weights[:, 0])).weights.values.T

    def product(op, ids):
        return op("Cast", op("MatMulInteger", op("Cast", ids, to=2), whole, np.uint8(128)), to=1)

    x = np.full((20, inputs), 255)
    np.testing.assert_array_equal(start_session(product).run(None, {"ids": x})[0], (x - 128) @ whole)


def test_the_graph_is_the_librarys_forward_pass_and_8_bits_stay_near_it(library, tmp_path):
    folder = make_encoder(tmp_path, width=32, heads=4, length=16)
    texts = [*NEW, "A Goat " * 30]
    expected = library.SentenceTransformer(str(folder), device="cpu").encode(texts, normalize_embeddings=True)
    exact = Runtime(Repository.open(str(folder), "", False).transformer(), (6,))
    np.testing.assert_allclose(exact.embed(texts, 1, ""), expected, atol=1e-5)
    rounded = Pretrained.fetch(str(folder))
    assert rounded.transformer.blocks[0].output.weights.values.dtype == np.int8
    np.testing.assert_allclose(rounded.last_layer(rounded.embed(texts, 1)), expected, atol=0.01)


def other_architecture(folder):
    """The library runs it, since the graph has only BERT's usual activation."""
    config = make_encoder(folder) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"hidden_act": "relu"}))
    return folder


def test_a_static_encoder_and_another_architecture_go_through_the_library(library, tmp_path):
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(other_architecture(tmp_path / "other") / "tokenizer.json"))
    vectors = np.random.default_rng(0).normal(size=(len(WORDS) + 5, 8)).astype(np.float32)
    static = library.SentenceTransformer(modules=[StaticEmbedding(tokenizer, vectors)], device="cpu")
    static.save(str(tmp_path / "static"), create_model_card=False)
    for name in "static", "other":
        thalweg.Classifier(embedding=tmp_path / name, recipe="textbook").fit(TEXTS, LABELS).save(
            tmp_path / "m"
        )
        model = thalweg.load(tmp_path / "m")
        own = library.SentenceTransformer(str(tmp_path / name)).encode(NEW, normalize_embeddings=True)
        start, share = (-8, 1) if name == "static" else (-32, 0.5)
        np.testing.assert_allclose(model.encode(NEW).toarray()[:, start:][:, :8], share * own, atol=1e-5)


def test_without_the_library_a_message_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ValueError, match=r"thalweg\[transformers\]"):
        thalweg.Classifier(embedding=other_architecture(tmp_path)).fit(TEXTS, LABELS)


def test_the_second_releases_model_predicts_as_before_without_pytorch(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    model = thalweg.Predictor(GOLDEN / "format-2.thalweg", embedding=make_encoder(tmp_path))
    expected = json.loads((GOLDEN / "format-2.json").read_text())["predict_proba"]
    np.testing.assert_allclose(model.predict_proba(NEW), expected, atol=1e-5)
    with pytest.raises(ValueError, match="not the one"):
        thalweg.Predictor(GOLDEN / "format-2.thalweg", embedding=make_encoder(tmp_path / "other", seed=1))


def test_an_encoder_that_a_file_names_is_downloaded_only_when_the_user_names_it(
    tmp_path, monkeypatch, capsys
):
    name, commit, asked = "thalweg/tiny", "b" * 40, []
    published, cache = make_encoder(tmp_path / "published"), tmp_path / "cache" / "models--thalweg--tiny"

    def download(repository, file, **_):
        asked.append(repository)
        shutil.copytree(published, cache / "snapshots" / commit, dirs_exist_ok=True)
        (cache / "refs").mkdir(exist_ok=True)
        (cache / "refs" / "main").write_text(commit)
        return cache / "snapshots" / commit / file

    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(cache.parent))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.chdir(tmp_path)
    thalweg.load(GOLDEN / "format-2.thalweg").set_params(embedding=name).save("m")
    shutil.rmtree(cache)
    asked.clear()
    Path("new.txt").write_text("a dog\n")
    with pytest.raises(ValueError, match="Nothing is downloaded"):
        thalweg.load("m").predict(NEW)
    assert main(["predict", "m", "new.txt"]) == 2
    assert name in capsys.readouterr().err and not asked
    assert main(["predict", "m", "new.txt", "--embedding", name]) == 0
    assert main(["predict", "m", "new.txt"]) == 0
    assert asked == [name]


def test_a_long_text_is_read_in_four_pieces(tmp_path):
    source = Pretrained.fetch(str(make_encoder(tmp_path, length=16)))
    texts = [f"{'we ' * before}{word}" for before in (55, 56) for word in ("dog", "van")]
    vectors = source.embed(texts, 1)
    assert (vectors[0] != vectors[1]).any()
    assert (vectors[2] == vectors[3]).all()
    assert source.count_cut(texts)[0] == 2
