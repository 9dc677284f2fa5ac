import json
import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from safetensors.numpy import load_file, save_file

import thalweg
from thalweg._errors import InputError
from thalweg._model.io.file import MODEL_FILE, read_model
from thalweg._model.io.packing import attach, detach

TEXT = "encoder.blocks.4"
MISSING = object()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("file") / "m.thalweg"


def refusal(path):
    with pytest.raises(InputError) as caught:
        thalweg.load(path)
    assert str(path) in str(caught.value)
    return str(caught.value)


def forge(source, path, place, change):
    """Copy a model with one tensor or one entry of its JSON changed, and the checksum right."""
    with MODEL_FILE.reading(source) as (document, tensors):
        if callable(change):
            tensors[place] = np.ascontiguousarray(change(tensors[place].copy()))
        else:
            *keys, last = (int(key) if key.isdigit() else key for key in place.split("."))
            node = document["model"]
            for key in keys:
                node = node[key]
            node[last] = change
            if change is MISSING:
                del node[last]
        MODEL_FILE.write(path, document, tensors)  # which keeps the document's own format


def first(value):
    def change(tensor):
        tensor.flat[0] = value
        return tensor

    return change


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=25)
@given(
    words=st.lists(st.text(max_size=8), min_size=12, max_size=12),
    numbers=st.lists(st.floats(), min_size=12, max_size=12),
    labels=st.sampled_from(
        [["a", "ß"], [3, -1, 2**40], [True, False], [["x"], ["x", "é"], []], [0.5, 1e9, -3.25]]
    ),
    parameters=st.fixed_dictionaries(
        {"hidden": st.lists(st.integers(1, 5), max_size=3).map(tuple), "random_state": st.integers(0, 99)},
        optional={"activation": st.sampled_from(["tanh", "linear"]), "engine": st.just("reference")},
    ),
)
def test_save_and_load_round_trip(path, words, numbers, labels, parameters):
    X = pa.table({"text": [f"w {word}" for word in words], "kind": words, "amount": numbers})
    roles = {"text": "text", "kind": "category", "amount": "number"}
    kind = thalweg.Regressor if isinstance(labels[0], float) else thalweg.Classifier
    model = kind(roles=roles, epochs=2, learning_rate=0.01, **parameters).fit(X, (labels * 6)[:12])
    model.save(path)
    written, loaded = path.read_bytes(), thalweg.load(path)

    assert (type(loaded), loaded.get_params(), loaded.recipe_) == (kind, model.get_params(), model.recipe_)
    assert (loaded.history_, loaded._model.labels) == (model.history_, model._model.labels)
    for ours, theirs in zip(loaded.weights_ + loaded.biases_, model.weights_ + model.biases_, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    np.testing.assert_array_equal(loaded._model.outputs(X), model._model.outputs(X))
    pickle.loads(pickle.dumps(loaded)).save(path)
    assert path.read_bytes() == written


@given(
    arrays.arrays(
        st.sampled_from(
            ["bool", "int8", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64"]
        ),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_any_array_comes_back_bit_for_bit(array):
    back = attach(detach({"a": array.T}, tensors := {}, narrow=True), tensors)["a"]
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.T.shape, array.T.tobytes())


@given(st.lists(st.text()), st.integers(0, 2))
def test_any_strings_come_back(strings, skipped):
    stored = detach({"s": pa.array(strings, pa.large_string())[skipped:]}, tensors := {}, narrow=True)
    assert attach(stored, tensors)["s"].to_pylist() == strings[skipped:]


@pytest.mark.parametrize("value", [0.25, 0.3, "a"])
def test_rounded_and_mostly_empty_values_come_back(value):
    if value == "a":
        original = pa.array([value, *[""] * 5000], pa.large_string())
    else:
        original = np.float32(value) * np.eye(80, dtype=np.float32) * np.arange(80, dtype=np.float32)
    back = attach(detach({"a": original}, tensors := {}, narrow=True), tensors)["a"]
    np.testing.assert_array_equal(back, original)
    assert sum(tensor.nbytes for tensor in tensors.values()) < 6000


def test_a_text_model_takes_two_bytes_a_weight(goldens, path):
    thalweg.load(goldens["binary_text"].path).save(path)
    tensors = load_file(path)
    assert (tensors["ensemble.input_weights"].itemsize, tensors["encoder.encoders.0.rows"].itemsize) == (2, 1)


def test_a_file_cut_short_anywhere_is_refused(goldens, path):
    whole = goldens["raw_matrix"].path.read_bytes()
    for size in [*range(0, len(whole), len(whole) // 200), len(whole) - 1]:
        path.unlink(missing_ok=True)
        path.write_bytes(whole[:size])
        assert ("cut short" if size > 64 else "") in refusal(path)


def test_a_flipped_bit_anywhere_is_refused(goldens, path):
    whole = goldens["raw_matrix"].path.read_bytes()
    header = int.from_bytes(whole[:8], "little") + 8
    for place in [*range(0, header, 9), *range(header, len(whole), 251), len(whole) - 1]:
        path.unlink(missing_ok=True)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :])
        assert refusal(path)


def test_foreign_files_are_refused(goldens, tmp_path):
    (tmp_path / "rows.csv").write_text("text,label\n" * 20)
    (tmp_path / "model.pickle").write_bytes(pickle.dumps({"weights": [1.0]}))
    save_file({"weights.0": np.ones(3)}, tmp_path / "other.safetensors")
    for other in (*tmp_path.iterdir(), tmp_path, goldens["run"].path):
        assert "is not a Thalweg model" in refusal(other)
    with pytest.raises(FileNotFoundError):
        thalweg.load(tmp_path / "absent")


@pytest.mark.parametrize("version", ["format", "encoder"])
def test_a_newer_file_says_to_upgrade_whatever_else_it_holds(path, version):
    document = MODEL_FILE.versions | {version: MODEL_FILE.versions[version] + 1}
    save_file({"novelty": np.ones(1)}, path, {MODEL_FILE.key: json.dumps(document)})
    assert "Upgrade" in refusal(path)


@pytest.mark.parametrize(
    ("name", "place", "change"),
    [
        ("mixed_table", "weights.0", lambda w: w[:-1]),
        ("mixed_table", "weights.1", first(np.nan)),
        ("mixed_table", "weights.1", lambda w: w.astype(np.int32)),
        ("mixed_table", "biases.0", lambda b: b[None]),
        ("mixed_table", f"{TEXT}.keys", first(0)),
        ("mixed_table", f"{TEXT}.keys", lambda keys: first(keys[1])(keys)),
        ("mixed_table", f"{TEXT}.scales", lambda scales: scales[1:]),
        ("mixed_table", f"{TEXT}.scales", first(np.inf)),
        ("mixed_table", f"{TEXT}.rows", lambda rows: rows.astype(np.int64)),
        ("mixed_table", f"{TEXT}.spellings", lambda packed: packed[:-3]),
        ("mixed_table", f"{TEXT}.spellings.lengths", first(255)),
        ("mixed_table", f"{TEXT}.spellings.lengths", np.sort),
        ("mixed_table", f"{TEXT}.grams.words", 0),
        ("mixed_table", f"{TEXT}.grams.shortest", 9),
        ("mixed_table", f"{TEXT}.grams.longest", 2**40),
        ("mixed_table", f"{TEXT}.kind", "os.system"),
        ("mixed_table", "encoder.blocks.0.knots.0", lambda knots: knots[::-1]),
        ("mixed_table", "encoder.blocks.0.spread", 0.0),
        ("mixed_table", "encoder.blocks.0.heights", []),
        ("mixed_table", "encoder.blocks.1.keys", ["a", "a", "b"]),
        ("mixed_table", "encoder.blocks.3.parts.0", "century"),
        ("mixed_table", "encoder.columns.0.role", "text"),
        ("mixed_table", "encoder.columns.2.style", "roman"),
        ("mixed_table", "labels.classes", [True]),
        ("mixed_table", "activation", "exec"),
        ("mixed_table", "recipe.batch_size", 0),
        ("mixed_table", "recipe.dropout", 1.0),
        ("mixed_table", "recipe.seed", MISSING),
        ("mixed_table", "history.loss", [1.0]),
        ("mixed_table", "summary.parameters.roles", {"pairs": [[[], 1]]}),
        ("mixed_table", "summary.race", MISSING),
        ("mixed_table", "summary.parameters.hidden", ["wide"]),
        ("regression", "summary.scale.spread", [1.0, 1.0]),
        ("raw_matrix", "labels.classes", [0, 1, 2, 3]),
        ("raw_matrix", "encoder.matrix.width", 4),
        ("sparse_matrix", "encoder.matrix.spreads", lambda spreads: spreads[1:]),
        ("dense_matrix", "encoder.matrix.spreads", first(0)),
    ],
)
def test_unsound_contents_are_refused_though_the_checksum_is_right(goldens, path, name, place, change):
    forge(goldens[name].path, path, place, change)
    assert "is missing or invalid" in refusal(path)


def test_a_field_with_a_default_may_be_absent(goldens, path):
    forge(goldens["regression"].path, path, "encoder.columns.0.note", MISSING)
    assert read_model(path).encoder.columns[0].note == ""


def test_a_model_with_no_stored_parameters_takes_the_defaults(goldens, path):
    forge(goldens["regression"].path, path, "summary.parameters", None)
    assert thalweg.load(path).get_params() == thalweg.Regressor().get_params()


def test_tensors_are_aligned_and_leave_no_gaps(goldens, path):
    thalweg.load(goldens["mixed_table"].path).save(path)
    written = path.read_bytes()
    start = 8 + int.from_bytes(written[:8], "little")
    header, tensors = json.loads(written[8:start]), load_file(path)
    assert all((start + header[name]["data_offsets"][0]) % t.itemsize == 0 for name, t in tensors.items())
    assert len(written) == start + sum(tensor.nbytes for tensor in tensors.values())


def test_a_model_that_could_not_be_loaded_does_not_replace_a_file(goldens, path):
    model = thalweg.load(goldens["raw_matrix"].path)
    model.save(path)
    earlier = path.read_bytes()
    model._model.ensemble.members[0].weights[0][0] = np.nan
    with pytest.raises(InputError, match="cannot be saved"):
        model.save(path)
    assert path.read_bytes() == earlier
