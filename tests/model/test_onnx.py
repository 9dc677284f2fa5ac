import json
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from encoders import token_inputs
from hypothesis import given, settings
from hypothesis import strategies as st

import thalweg
from thalweg._cli import main
from thalweg._schema.dates import read_dates
from thalweg._schema.numbers import read_numbers

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

QUICK = {"hidden": (8, 5), "epochs": 3, "learning_rate": 0.02, "validation_fraction": 0, "random_state": 0}
AWKWARD = [
    *("", " ", "\n\t", "a", ".", "\0", "\u0301", " \u0301x", "e\u0301\u0323 ệ Ệ", "x\u200by so\u00adft"),
    *(
        "这家店很好吃。",
        "ｆｉｎｅ ﬁlm",
        "👨‍👩‍👧 ❤️ 👍🏽",
        "한국어 " + unicodedata.normalize("NFD", "한국어"),
        "\U0010ffff",
    ),
    *("good " * 300, "z" * 1500, "it’s İstanbul ΟΔΟΣ", "नमस्ते สวัสดี مرحبا"),
]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """A model through the command, as a session. Every graph must be valid, and of standard operators."""
    folder = tmp_path_factory.mktemp("graphs")

    def session_of(model, standalone, *more):
        model.save(folder / "m.thalweg")
        flags = ["-o", str(folder / "m.onnx"), *["--standalone"] * standalone, *more]
        assert not main(["export", str(folder / "m.thalweg"), *flags])
        graph = onnx.load(folder / "m.onnx")
        onnx.checker.check_model(graph, full_check=True)
        assert {opset.domain for opset in graph.opset_import} <= {"", "ai.onnx.ml"}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
        session.tokenizer_file = folder / "m.tokenizer.json"
        return session

    return session_of


@pytest.fixture(params=[False, True], ids=["plain", "standalone"])
def standalone(request):
    return request.param


def names(entries):
    return [entry.name for entry in entries]


def utf8(texts):
    parts = [(text or "").encode() for text in texts]
    return np.frombuffer(b"".join(parts), np.uint8), np.cumsum([0, *map(len, parts)])


def instants(cells, column):
    """A graph takes times in UTC, where `read_dates` gives them on the clock of the training zone."""
    seconds = read_dates(cells, column)
    if not column.zone:
        return seconds
    zoned = pc.assume_timezone(pa.array(seconds.astype("datetime64[s]")), column.zone)
    return zoned.cast(pa.int64()).to_numpy().astype(np.float64)


def feed(session, model, X):
    inputs = names(session.get_inputs())
    if inputs == ["indptr", "indices", "values"]:
        x = model.encode(X)
        return {"indptr": x.indptr, "indices": x.indices, "values": x.data}
    if inputs == ["X"]:
        return {"X": np.asarray(X, np.float64)}
    columns, arrays = json.loads(session.get_modelmeta().custom_metadata_map["columns"]), {}
    trained = {column.name: column for column in model._model.encoder.used}
    for column in columns:
        cells = pa.array(X, pa.string()) if isinstance(X, list) else X[column["name"]]
        if column["role"] == "text":
            values = utf8(cells.to_pylist())
            if model._model.encoder.embedding:
                values += token_inputs(session.tokenizer_file, cells.to_pylist())
        elif column["role"] == "category":
            values = [cells.cast(pa.string()).fill_null("").to_numpy()]
        elif pa.types.is_floating(cells.type):
            values = [cells.to_numpy()]
        else:
            values = [
                (instants if column["role"] == "date" else read_numbers)(cells, trained[column["name"]])
            ]
        arrays |= zip(column["inputs"], values, strict=True)
    return arrays


def run(session, model, X):
    return dict(zip(names(session.get_outputs()), session.run(None, feed(session, model, X)), strict=True))


def assert_agrees(session, model, X):
    outputs = run(session, model, X)
    prediction = outputs["prediction"]
    if isinstance(model, thalweg.Regressor):
        assert prediction.shape == model.predict(X).shape
        tolerance = 1e-4 if prediction.dtype == np.float32 else 1e-5
        np.testing.assert_allclose(prediction, model.predict(X), rtol=0, atol=tolerance)
    else:
        tolerance = 2e-3 if model._model.encoder.embedding else 1e-5  # 8-bit roundings may tip
        np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(X), rtol=0, atol=tolerance)
        classes = np.array(json.loads(session.get_modelmeta().custom_metadata_map["classes"]))
        chosen = (
            [classes[row].tolist() for row in prediction] if prediction.ndim == 2 else prediction.tolist()
        )
        # Rounding may break a tie either way.
        top = np.sort(outputs["probabilities"])[:, -2:]
        pairs = zip(chosen, model.predict(X), top[:, 1] - top[:, 0] < 1e-5, strict=True)
        assert all(own == expected or (tie and prediction.ndim == 1) for own, expected, tie in pairs)
    if "novelty" in outputs:
        np.testing.assert_allclose(outputs["novelty"], model.novelty(X), rtol=0, atol=1e-4)
    return names(session.get_inputs())


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    code = random.integers(-20, 80, 1500)
    amount = np.where(random.random(1500) < 0.95, code * 9.99, random.normal(9, 99, 1500))
    town = random.choice(["New York", "Århus", "7", ""], 1500)
    columns = {"amount": np.where(random.random(1500) < 0.1, np.nan, amount), "town": town}
    columns |= {"flag": random.integers(2, size=1500), "prediction": random.choice(["a", "b"], 1500)}
    return pa.table(columns), code % 2 - 0.5 + (town == "7")


@pytest.fixture(scope="module")
def every_term():
    """A model that knows every term of the awkward texts, so that any wrong key moves its answer."""
    return thalweg.Classifier(**QUICK | {"epochs": 20}).fit(AWKWARD * 2, [0, 1, 2] * 12 + [0, 1])


def test_every_kind_of_model_agrees(export, golden, standalone):
    model = thalweg.load(golden.path)
    session = export(model, standalone)
    inputs = assert_agrees(session, model, golden.X)
    if standalone:
        assert "indptr" not in inputs
    else:
        assert names(session.get_outputs()) in (["prediction"], ["probabilities", "prediction"])
        assert session.get_outputs()[0].type == "tensor(double)"
    if isinstance(golden.X, list):
        assert assert_agrees(session, model, AWKWARD)[0] == ("text" if standalone else "indptr")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("activation", ["linear", "sigmoid", "relu", "tanh", "leaky_relu"])
def test_a_table_goes_in_as_raw_columns_with_gaps_strangers_and_other_cases(
    export, table, activation, standalone
):
    X, y = table
    roles = {"amount": "number", "flag": "number", "town": "category", "prediction": "category"}
    model = thalweg.Classifier(activation=activation, roles=roles, **QUICK).fit(X, np.digitize(y, [0, 1]))
    odd = {
        "amount": [None, np.inf, -1e308, 1e308, -0.0, 9.99, 9.990001, 1e-320],
        "town": [None, "NEW YORK", "new york", " Århus", "ÅRHUS ", "7.0", "Oslo", " "],
        "flag": [None, 0, 1, 2, -5, 0, 1, 0],
        "prediction": [None, "A", "b", "c", "", "a", "B", "a"],
    }
    session = export(model, standalone)
    assert assert_agrees(session, model, X) == ["amount", "town", "flag", "_prediction"]
    assert_agrees(session, model, pa.table(odd))
    assert len(model._model.encoder.encoders[0].exact)


def test_a_regression_keeps_its_precision_far_from_zero(export, table, standalone):
    X, y = table
    model = thalweg.Regressor(**QUICK).fit(X, 1e6 + y)
    session = export(model, standalone)
    assert_agrees(session, model, X)
    beyond = np.geomspace(100, 1e6, len(X)) * (-1) ** np.arange(len(X))
    assert_agrees(session, model, X.set_column(0, "amount", [beyond]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"loss": "poisson"},
        {"loss": "quantile"},
        {"output_activation": "sigmoid"},
        {"output_activation": "softmax"},
    ],
    ids=str,
)
def test_every_output_activation_agrees(export, table, settings, standalone):
    X, y = table
    shares = np.column_stack([y + 1, 2 - y]) / 3
    y = shares if "output_activation" in settings else 5000 * (y + 0.5)
    model = thalweg.Regressor(epochs=3, random_state=0, **settings).fit(X, y)
    assert_agrees(export(model, standalone), model, X)


@pytest.mark.parametrize(
    ("width", "roles"), [(4, "auto"), (4, {1: "ignore"}), (120, "auto"), (120, {1: "ignore"})]
)
@pytest.mark.filterwarnings("ignore")
def test_a_matrix_with_gaps_goes_in_whole(export, width, roles, standalone):
    x = np.random.default_rng(0).normal(size=(200, width))
    y, x[::7, 2] = x[:, 0] > 0, np.nan
    model = thalweg.Classifier(roles=roles, **QUICK).fit(x, y)
    assert assert_agrees(export(model, standalone), model, x) == ["X"]


def test_named_columns_stay_named_when_they_are_fed_in_raw(export, standalone):
    x = np.random.default_rng(0).normal(size=(50, 2))
    X = pa.table({"a": x[:, 0], "b": x[:, 1]})
    model = thalweg.Classifier(recipe="textbook", epochs=5).fit(X, x[:, 0] > 0)
    assert assert_agrees(export(model, standalone), model, X) == ["a", "b"]


def test_generated_unicode_agrees(export, every_term):
    session = export(every_term, True)
    assert np.ptp(every_term.predict_proba(AWKWARD), axis=0).max() > 0.1
    assert_agrees(session, every_term, AWKWARD)
    known = st.sampled_from([text[:40] for text in AWKWARD] + sorted(set("".join(AWKWARD))))
    pieces = known | st.characters(codec="utf-8") | st.characters(categories=["M", "Cf", "Z"])

    @settings(max_examples=150)
    @given(st.lists(st.lists(pieces, max_size=12).map("".join), min_size=1, max_size=5))
    def check(texts):
        assert_agrees(session, every_term, texts)

    check()


def test_chinese_phrases_of_three_and_a_word_of_a_million_letters_agree(export):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("好吃不太难送餐快慢"), 12)) for _ in range(200)]
    model = thalweg.Classifier(**QUICK).fit(texts, ["好吃" in text for text in texts])
    assert model._model.encoder.encoders[0].grams.words == 3
    assert_agrees(export(model, True), model, texts)

    words = ["ab" * 530_000, "ba" * 530_000]
    model = thalweg.Classifier(recipe="textbook", epochs=20).fit(words, [0, 1])
    assert model.score(words, [0, 1]) == 1
    assert_agrees(export(model, True), model, words)


def test_offsets_may_cover_part_of_the_bytes_but_no_more_than_there_are(export, every_term):
    session, (data, offsets) = export(every_term, True), utf8(AWKWARD)

    def probabilities(offsets, data=data):
        return session.run(["probabilities"], {"text": data, "text_offsets": np.array(offsets)})[0]

    np.testing.assert_array_equal(probabilities(offsets[9:13]), probabilities(offsets)[9:12])
    assert probabilities([0]).shape == (0, 3)
    with pytest.raises(Exception, match="Reshape"):
        probabilities([0, len(data) + 1])
    broken = np.array([0xF7, 0xBF, 0xBF, 0xBF, 0x80, 0xFF, 0xE4, *b"good"], np.uint8)
    np.testing.assert_allclose(
        probabilities([0, 7, 11], broken)[1:], every_term.predict_proba(["good"]), atol=1e-5
    )


def test_dates_and_two_texts_beside_columns_of_awkward_names_agree(export):
    random = np.random.default_rng(0)
    edges = [
        "1600-02-29",
        "1900-02-28",
        "1900-03-01",
        "1969-12-31T23:59:59",
        "2000-02-29",
        "2100-03-01",
        "NaT",
    ]
    seconds = random.integers(-4e9, 8e9, 1500).astype("datetime64[s]")
    when = np.concatenate([np.array(edges, "datetime64[s]"), seconds])
    words = [" ".join(random.choice(["fine", "dull", "très", "好"], 4)) for _ in when]
    X = pa.table(
        {
            "note_offsets": random.normal(size=len(when)),
            "note": words,
            "classes": [None, *words[1:]],
            "when": when,
        }
    )
    y = when.astype("datetime64[M]").astype(int) % 12 + when.astype("datetime64[D]").astype(int) % 7
    roles = {"note": "text", "classes": "text", "when": "date"}
    model = thalweg.Classifier(roles=roles, **QUICK).fit(X, y > 8)
    inputs = assert_agrees(export(model, True), model, X)
    assert inputs == ["note_offsets", "note", "_note_offsets", "_classes", "classes_offsets", "when"]
    assert len(model._model.encoder.encoders[-1].parts) == 6


def test_a_text_model_holds_no_float64_unless_its_predictions_are_large(export):
    for scale, kind in ((1, "tensor(float)"), (1e6, "tensor(double)")):
        model = thalweg.Regressor(**QUICK).fit(AWKWARD, scale * np.linspace(1, 5, len(AWKWARD)))
        session = export(model, True)
        assert session.get_outputs()[0].type == kind
        np.testing.assert_allclose(
            run(session, model, AWKWARD)["prediction"], model.predict(AWKWARD), rtol=1e-6
        )


@pytest.fixture(scope="module")
def mixed(table):
    """Training rows of every role but dates, and new rows of which some are strange or blank."""
    X, y = table
    random = np.random.default_rng(1)
    notes = [f"{'up' if value + random.normal() > 0 else 'down'} w{random.integers(40)}" for value in y]
    X = X.append_column("note", [notes])
    odd = {
        "amount": [None, 1e300, 2000.0, -400.0],
        "town": ["Oslo", None, "7", "Århus"],
        "flag": [None, 0, 7, 1],
        "prediction": ["a", None, "b", "z"],
        "note": ["", "qqq zzz", None, "up"],
    }
    roles = {"note": "text", "amount": "number", "flag": "number"}
    return (
        X,
        y,
        pa.concat_tables([X[:200], pa.table(odd, X.schema)]),
        {"roles": roles, "epochs": 4, "random_state": 0},
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "rule", [{"precision": 0.85}, {"costs": {0: 6, 1: 1, 2: 1}}, {"precision": 0.9999}], ids=str
)
def test_the_rule_the_sets_and_novelty_are_carried(export, mixed, rule):
    X, y, new, settings = mixed
    model = thalweg.Classifier(**settings, **rule).fit(X, np.digitize(y, [0, 1]))
    session = export(model, True, "--interval", "0.8")
    assert_agrees(session, model, new)
    outputs = run(session, model, new)
    assert list(outputs) == ["probabilities", "prediction", "classes", "novelty", "decision", "set"]
    decided = list(model.decide(new))
    assert [None if place < 0 else outputs["classes"][place] for place in outputs["decision"]] == decided
    assert decided != list(model.predict_proba(new).argmax(axis=1))
    sets = list(map(sorted, model.predict_set(new, 0.8)))
    assert [outputs["classes"][row].tolist() for row in outputs["set"]] == sets
    assert names(export(model, False).get_outputs()) == ["probabilities", "prediction"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("targets", [1, 2])
def test_intervals_are_carried(export, mixed, targets):
    X, y, new, settings = mixed
    model = thalweg.Regressor(**settings).fit(X, y + 0.5 if targets == 1 else np.column_stack([y, 3 - y]))
    for flags, coverage in (((), 0.9), (("--interval", "0.5"), 0.5)):
        session = export(model, True, *flags)
        outputs = run(session, model, new)
        assert list(outputs) == ["prediction", "novelty", "lower", "upper"]
        bounds = np.stack([outputs["lower"], outputs["upper"]], axis=-1)
        np.testing.assert_allclose(bounds, model.predict_interval(new, coverage), rtol=0, atol=1e-4)
    assert_agrees(session, model, new)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("width", [3, 110, 140])
def test_a_matrix_has_novelty_too(export, width):
    x = np.random.default_rng(0).normal(size=(400, width))
    model = thalweg.Classifier(epochs=2, random_state=0).fit(x, x[:, 0] + x[:, 1] > 0)
    x[::7, 2], x[::5] = np.nan, 3 * x[::5]
    session = export(model, True)
    assert "novelty" in names(session.get_outputs())
    assert_agrees(session, model, x)


def test_what_a_graph_cannot_carry_is_refused_with_the_cure(goldens, tmp_path, capsys, monkeypatch):
    def refusal(*flags):
        assert main(["export", str(goldens["binary_text"].path), "-o", str(tmp_path / "m.onnx"), *flags]) == 2
        assert not (tmp_path / "m.onnx").exists()
        return " ".join(capsys.readouterr().err.split())

    assert "Add --standalone" in refusal("--interval", "0.9")
    assert "Train it again" in refusal("--standalone", "--interval", "0.9")
