"""No stored model, checkpoint or graph spells a word or a category that came from a single training row."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from safetensors import safe_open

import thalweg
from thalweg._model.io.packing import attach
from thalweg._training.optimize.checkpoint import Checkpoint

SECRETS = ("zebra9981", "4111111111111111", "quokka", "wombat", "numbat")
QUICK = {"epochs": 2, "random_state": 0, "n_jobs": 1}


@pytest.fixture(autouse=True)
def _quiet():
    with warnings.catch_warnings(action="ignore"):
        yield


def table(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    label = rng.choice(["good", "bad"], rows)
    frame = pd.DataFrame({
        "text": [f"a {own} film about w{rng.integers(50)} and w{rng.integers(50)}" for own in label],
        "town": rng.choice(["Elm", "Oak"], rows),
        "age": rng.integers(18, 80, rows).astype(str),
        "far": [f"{number} km" for number in rng.integers(1, 99, rows)],
        "label": label,
    })  # fmt: skip
    secret = "my password is zebra9981 and my card is 4111111111111111"
    frame.iloc[7, :4] = secret, "Quokka", "wombat", "3 numbat"
    return frame


def spelled_in(path):
    """All the file's bytes, and its strings unpacked."""
    with safe_open(path, "numpy") as file:
        (document,) = map(json.loads, file.metadata().values())
        tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
    strings = [name.removesuffix(".lengths") for name in tensors if name.endswith(".lengths")]
    words = [word for name in strings for word in attach({"dtype": "string"}, tensors, name).to_pylist()]
    return " ".join([path.read_bytes().decode("latin-1"), json.dumps(document), *words]).lower()


def leaks(text):
    return [secret for secret in SECRETS if secret in text]


def fit(frame, **settings):
    return thalweg.Classifier(**QUICK | settings).fit(frame.drop(columns="label"), frame.label)


def test_no_part_of_a_file_a_pickle_or_a_graph_spells_one_rows_words(tmp_path):
    frame = table()
    model = fit(frame)
    model.save(tmp_path / "m")
    model.export(tmp_path / "m.onnx")
    assert "film about" in spelled_in(tmp_path / "m")
    assert not leaks(spelled_in(tmp_path / "m"))
    assert not leaks((pickle.dumps(model) + (tmp_path / "m.onnx").read_bytes()).decode("latin-1").lower())

    loaded = thalweg.load(tmp_path / "m")
    assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert "zebra9981" in [part["feature"] for part in loaded.explain_rows(frame[7:8])[0]["contributions"]]
    assert loaded.explain() == model.explain()


@pytest.mark.parametrize("way", ["copies", "again", "stream", "small", "textbook"])
def test_nor_does_any_other_way_of_training(way, tmp_path):
    frame = table()
    frame.to_csv(tmp_path / "a.csv", index=False)
    if way == "copies":
        model = fit(pd.concat([frame, frame[7:8]]))
    elif way == "again":
        model = fit(frame)
        for _ in range(2):
            model.partial_fit(frame.drop(columns="label"), frame.label)
    elif way == "stream":
        model = thalweg.train(tmp_path / "a.csv", target="label", stream=True, **QUICK)
    else:
        model = fit(frame, **{"max_size": "60KB"} if way == "small" else {"recipe": "textbook"})
    model.save(tmp_path / "m")
    assert not leaks(spelled_in(tmp_path / "m"))


def test_a_word_is_spelled_once_a_second_row_has_it(tmp_path):
    fit(table()[["text", "label"]]).save(tmp_path / "m")
    model = thalweg.load(tmp_path / "m").partial_fit({"text": ["a zebra9981 film"]}, ["good"])
    model.save(tmp_path / "m")
    assert leaks(spelled_in(tmp_path / "m")) == ["zebra9981"]


def test_nor_do_the_copies_among_later_rows(tmp_path):
    later = pd.concat([table(seed=1).assign(age="40", far="3 km")] * 2)
    fit(table().drop(index=7)).partial_fit(later.drop(columns="label"), later.label).save(tmp_path / "m")
    assert not leaks(spelled_in(tmp_path / "m"))


def test_a_file_that_was_loaded_twice_spells_no_customer(tmp_path):
    frame = table().assign(customer=[f"wombat-{7919 * row % 10007}" for row in range(300)])
    fit(pd.concat([frame, frame])).save(tmp_path / "m")
    assert "oak" in spelled_in(tmp_path / "m")
    assert not leaks(spelled_in(tmp_path / "m"))


def test_rows_of_categories_alone_are_no_copies_for_being_alike():
    towns = pd.DataFrame({"town": [f"t{row % 150}" for row in range(450)], "label": ["good", "bad"] * 225})
    assert fit(towns, roles={"town": "category"}).encode(towns).nnz == 450


def test_a_tiny_table_learns_categories_that_it_does_not_spell(tmp_path):
    X, y = {"animal": ["quokka", "wombat", "numbat"]}, [1.0, 2.0, 3.0]
    thalweg.Regressor(random_state=0, epochs=200).fit(X, y).save(tmp_path / "m")
    assert not leaks(spelled_in(tmp_path / "m"))
    assert np.argsort(thalweg.load(tmp_path / "m").predict(X)).tolist() == [0, 1, 2]


def test_nor_does_a_checkpoint(tmp_path, monkeypatch):
    from thalweg._cli import main

    save = Checkpoint.save
    monkeypatch.setattr(Checkpoint, "save", lambda *arguments, now=False: save(*arguments, now=True))
    monkeypatch.setattr(Checkpoint, "remove", lambda _: None)
    table().to_csv(tmp_path / "a.csv", index=False)
    assert (
        main(["train", str(tmp_path / "a.csv"), "-t", "label", "--epochs", "2", "-o", str(tmp_path / "m")])
        == 0
    )
    assert not leaks(spelled_in(tmp_path / "m.checkpoint") + spelled_in(tmp_path / "m"))
