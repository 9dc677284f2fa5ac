"""A pretrained encoder under the network, tried on a tiny one that is made here."""

import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from encoders import make_encoder

import thalweg
from thalweg._cli import main
from thalweg._features import pretrained
from thalweg._features.sentences.repository import Repository
from thalweg._features.sentences.runtime import Runtime
from thalweg._model.io.file import stored_size
from thalweg._model.io.packing import Unsound
from thalweg._model.io.soundness import check_encoder

ANIMALS = ["dog", "cat", "horse", "sheep", "rabbit", "lion", "goat", "wolf", "bear", "monkey"]
VEHICLES = ["car", "truck", "bus", "train", "van", "tram", "taxi", "tractor", "scooter", "jeep"]
TEXTS = [f"we saw a {thing} today" for thing in ANIMALS + VEHICLES]
LABELS = ["animal"] * 10 + ["vehicle"] * 10
NEW = ["zebra", "elephant", "giraffe", "motorcycle", "limousine", "sedan"]
FRUIT = ["pear", "plum", "mango", "peach", "cherry", "melon", "apricot"]
MANY = pd.DataFrame(
    [
        (f"{text} at {hour} on the hill", label)
        for hour in range(8)
        for text, label in zip(TEXTS, LABELS, strict=True)
    ],
    columns=["text", "label"],
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    alike = ANIMALS + NEW[:3], VEHICLES + NEW[3:], FRUIT
    return str(make_encoder(tmp_path_factory.mktemp("encoder"), width=32, heads=4, length=64, alike=alike))


@pytest.fixture(scope="module")
def model(folder):
    return thalweg.Classifier(embedding=folder, random_state=0).fit(TEXTS, LABELS)


@pytest.fixture
def embedded(monkeypatch):
    """Every text that reaches the encoder, but for its probe."""
    texts, embed = [], Runtime.embed

    def noting(runtime, own, *more):
        texts.extend(text for text in own if text != pretrained._PROBE)
        return embed(runtime, own, *more)

    monkeypatch.setattr(Runtime, "embed", noting)
    return texts


def test_words_that_training_never_had_are_understood(model):
    assert list(model.predict(NEW)) == ["animal"] * 3 + ["vehicle"] * 3


def test_a_row_depends_on_neither_its_neighbours_nor_other_threads(model):
    rows = [*NEW, "", "a long way " * 40, *MANY.text]
    with ThreadPoolExecutor(4) as pool:
        alone = np.vstack(list(pool.map(lambda text: model.encode([text]).toarray(), rows)))
    for jobs in 1, 2:
        together = pickle.loads(pickle.dumps(model)).set_params(n_jobs=jobs).encode(rows)
        np.testing.assert_array_equal(alone, together.toarray())


def test_a_file_or_pickle_holds_the_encoder_and_no_vectors(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "gone")
    model = thalweg.Classifier(embedding=tmp_path / "gone", random_state=0).fit(TEXTS, LABELS)
    shutil.rmtree(tmp_path / "gone")
    model.save(tmp_path / "m")
    for copy in thalweg.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict_proba(NEW), model.predict_proba(NEW))
    assert type(model._model.encoder.embedding.source) is pretrained.Pretrained
    script = (
        "import sys, thalweg; print(*thalweg.Predictor(sys.argv[1]).predict(['zebra']))\n"
        "assert not {'torch', 'onnx', 'huggingface_hub'} & set(sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"], text=True) == "animal\n"


def test_a_block_that_does_not_fit_is_refused(model):
    encoder = model._model.encoder
    block = encoder.embedding
    for change in {"centres": block.centres[:, :5]}, {"gains": block.gains * np.nan}:
        with pytest.raises(Unsound, match="embedding"):
            check_encoder(replace(encoder, embedding=replace(block, **change)))


@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_train_embeds_each_text_once_and_counts_those_cut(folder, embedded, tmp_path, capsys, flags):
    rows = pd.concat([MANY, MANY[:30], pd.DataFrame({"text": ["a dog barks " * 100], "label": ["animal"]})])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    paths = [f"{tmp_path}/rows.csv", "-o", f"{tmp_path}/m", "--report", f"{tmp_path}/r.html"]
    assert main(["train", *paths, "-t", "label", "--embedding", folder, *flags]) == 0
    assert sorted(embedded) == sorted(set(rows.text.str.strip()))
    assert "Cut 1 of 161 distinct texts" in capsys.readouterr().err


def test_validation_rows_and_a_first_partial_fit_embed_once(folder, embedded):
    thalweg.Classifier(embedding=folder).fit(TEXTS, LABELS, X_val=[*TEXTS[:2], "a fox"], y_val=LABELS[:3])
    thalweg.Classifier(embedding=folder).partial_fit(TEXTS, LABELS)
    assert sorted(embedded) == sorted([*TEXTS, *TEXTS, "a fox"])


def test_partial_fit_takes_new_words_and_labels(model):
    model = pickle.loads(pickle.dumps(model))
    fruit = [f"we saw a {thing} today" for thing in FRUIT[:6]]
    for _ in range(15):
        model.partial_fit(TEXTS + fruit, LABELS + ["fruit"] * 6)
    assert list(model.predict(["apricot", "zebra", "sedan"])) == ["fruit", "animal", "vehicle"]
    assert "mango" in {record["feature"] for record in model.explain()}


def test_contributions_add_up_with_one_part_for_the_encoder(folder, model):
    X = pd.DataFrame({"a": TEXTS, "size": np.arange(20.0), "b": [*TEXTS[:0:-1], None]})
    mixed = thalweg.Regressor(embedding=folder, roles={"a": "text", "b": "text"}).fit(X, np.arange(20.0))
    for row in [*model.explain_rows(NEW), *mixed.explain_rows(X[-3:])]:
        parts = row["contributions"]
        assert [part["feature"] for part in parts].count("(embedding)") == 1
        assert sum(part["contribution"] for part in parts) == pytest.approx(row["output"] - row["baseline"])
    assert model.explain_rows([""])[0]["contributions"] == []
    assert mixed.explain()


def test_onnx_takes_the_encoded_rows(model):
    runtime = pytest.importorskip("onnxruntime")
    from thalweg._model.onnx.export import to_onnx

    session, x = runtime.InferenceSession(to_onnx(model._model).SerializeToString()), model.encode(NEW)
    found = session.run(["probabilities"], {"indptr": x.indptr, "indices": x.indices, "values": x.data})
    np.testing.assert_allclose(found[0], model.predict_proba(NEW), atol=1e-6)


def test_a_copy_of_its_encoder_may_be_named_and_another_is_refused(model, folder, tmp_path, capsys):
    moved, changed, path = tmp_path / "moved", tmp_path / "changed", f"{tmp_path}/m"
    shutil.copytree(folder, moved)
    make_encoder(changed, width=32, heads=4, seed=1)
    model.save(path)
    loaded = thalweg.load(path).set_params(embedding=moved)
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    with pytest.raises(ValueError, match="not the one"):
        loaded.set_params(embedding=changed).predict(NEW)
    MANY[:3].to_csv(rows := f"{tmp_path}/rows.csv", index=False)
    for command in ["predict", path, rows], ["evaluate", path, rows], ["explain", path, "--text", "a fox"]:
        assert main([*command, "--embedding", str(moved)]) == 0
        assert main([*command, "--embedding", str(changed)]) == 2
        assert "not the one" in capsys.readouterr().err


def test_dask_workers_get_the_encoder_from_the_client(folder, monkeypatch):
    distributed, frames = pytest.importorskip("distributed"), pytest.importorskip("dask.dataframe")
    rows, threads, found = frames.from_pandas(MANY, npartitions=2), set(), Repository.open
    monkeypatch.setattr(
        Repository, "open", lambda *a, **k: threads.add(threading.current_thread()) or found(*a, **k)
    )
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None, protocol="inproc://"):
        fitted = thalweg.Classifier(embedding=folder, random_state=0).fit(rows[["text"]], rows.label)
        assert list(fitted.predict(rows[["text"]]).compute()) == list(MANY.label)
    assert threads == {threading.current_thread()}


def test_max_size_counts_the_encoder(model, folder, tmp_path):
    def fit(limit):
        return thalweg.Classifier(embedding=folder, max_size=limit, random_state=0).fit(MANY.text, MANY.label)

    encoder = stored_size(model._model.encoder.embedding)
    with pytest.raises(ValueError, match="the encoder alone takes"):
        fit(encoder // 2)
    (small := fit(limit := stored_size(fit(None)._model) - 1000)).save(tmp_path / "m")
    assert encoder < (tmp_path / "m").stat().st_size <= limit
    assert any("To go from" in note for note in small._model.summary.notes)


def test_a_stored_encoder_that_does_not_fit_together_is_refused(model):
    encoder = model._model.encoder
    source = encoder.embedding.source
    held = source.transformer

    def holding(**changes):
        changed = replace(source, transformer=replace(held, **changes))
        return replace(encoder, embedding=replace(encoder.embedding, source=changed))

    for change in {"heads": 5}, {"blocks": held.blocks[:2]}, {"positions": held.positions[:, 1:]}:
        with pytest.raises(Unsound, match="embedding"):
            check_encoder(holding(**change))
    few = replace(held.tokens, values=held.tokens.values[:5], scales=held.tokens.scales[:5])
    for change in {"tokenizer": pa.array(["{}"], pa.large_string())}, {"tokens": few}:
        with pytest.raises(ValueError, match="cannot be run"):
            holding(**change).transform(NEW)


def test_mistakes_are_named_before_training(folder, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="no such folder"):
        thalweg.Classifier(embedding=tmp_path / "gone").fit(TEXTS, LABELS)
    with pytest.raises(ValueError, match="no column has that role"):
        thalweg.Classifier(embedding=folder).fit(np.arange(20.0)[:, None], LABELS)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ValueError, match=r"thalweg\[embedding\]"):
        thalweg.Classifier(embedding=make_encoder(tmp_path)).fit(TEXTS, LABELS)
