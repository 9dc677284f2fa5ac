import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thalweg
from thalweg._explain.ten_reviews import LABELS, REVIEWS
from thalweg._explain.words import token_spans

NEURON = {"recipe": "textbook", "hidden": (), "init": "zeros", "learning_rate": 0.1, "epochs": 30}
TABLE = pd.DataFrame({"review": REVIEWS * 3, "stars": np.arange(30) % 7, "shop": list("abc") * 10})
TABLE.loc[3, "stars"] = np.nan
ROLES = {"review": "text", "stars": "number", "shop": "category"}


def parts(row):
    return {part["feature"]: part["contribution"] for part in row["contributions"]}


def test_a_neurons_contributions_are_its_weights_times_the_counts():
    model = thalweg.Classifier(**NEURON).fit(REVIEWS, LABELS)
    (row,) = model.explain_rows(["Great, great story zzz"])
    great, story = (model.encode(["great", "story"]) @ model.weights_[0])[:, 0]
    assert parts(row) == pytest.approx({"Great": 2 * great, "story": story, ",": 0, "zzz": 0})
    assert (row["label"], row["baseline_row"]) == (1, "an empty text")
    assert row["baseline"] == model.biases_[0].item()


def test_a_neuron_on_numbers_measures_from_their_means():
    x = np.random.default_rng(0).normal(1, size=(50, 3))
    model = thalweg.Regressor(**NEURON).fit(x, x @ [1, -2, 0.5])
    expected = (x[0] - x.mean(axis=0)) * model.weights_[0][:, 0]
    assert parts(model.explain_rows(x[:1])[0]) == pytest.approx(
        dict(zip(["x0", "x1", "x2"], expected, strict=True))
    )


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel", "regression"])
def test_contributions_add_up_to_the_prediction_at_any_depth(task, activation):
    y = {
        "binary": LABELS * 3,
        "multiclass": list("xyz") * 10,
        "multilabel": [["x"], ["x", "y"], ["z"]] * 10,
        "regression": np.arange(30.0),
    }[task]
    kind = thalweg.Regressor if task == "regression" else thalweg.Classifier
    settings = {"hidden": (6, 5), "activation": activation, "epochs": 10, "learning_rate": 0.02}
    model = kind(**settings, roles=ROLES, random_state=0).fit(TABLE, y)
    rows = model.explain_rows(TABLE[:6])
    if task == "regression":
        expected = model.predict(TABLE[:6])
    else:
        chances = model.predict_proba(TABLE[:6])
        top = chances.max(axis=1)
        expected = np.log(top) - (np.log(chances).mean(axis=1) if task == "multiclass" else np.log(1 - top))
        assert [row["probability"] for row in rows] == pytest.approx(top)
        assert [row["label"] for row in rows] == model.classes_[chances.argmax(axis=1)].tolist()
    assert [row["baseline"] + sum(parts(row).values()) for row in rows] == pytest.approx(expected, abs=1e-9)
    assert [row["output"] for row in rows] == pytest.approx(expected, abs=1e-9)
    assert set(parts(rows[3])) == {"saw", "it", "and", "hated", "stars is missing", "shop = a"}


def test_the_words_of_any_text_claim_all_of_its_terms():
    texts = [*REVIEWS, "这家店很好吃", "cafe\u0301 très bon!", "plain soup"]
    model = thalweg.Classifier(random_state=0).fit(texts, [*LABELS, 1, 1, 0])

    @given(st.lists(st.sampled_from([*texts, " ", "\u0301", "\u200d"]) | st.text(max_size=3), max_size=4))
    def check(pieces):
        text = "".join(pieces)
        (row,) = model.explain_rows([text])
        assert sum(parts(row).values()) == pytest.approx(row["output"] - row["baseline"], abs=1e-9)
        assert set(parts(row)) <= {
            text[start:stop] for _, start, stop in zip(*token_spans([text]), strict=True)
        }

    check()


def test_an_encoder_of_an_unknown_kind_is_one_part():
    from dataclasses import replace
    from types import SimpleNamespace

    model = thalweg.Classifier(**NEURON).fit({"review": REVIEWS}, LABELS)
    encoder = model._model.encoder
    other = SimpleNamespace(width=encoder.encoders[0].width, encode=encoder.encoders[0].encode)
    model._model = replace(model._model, encoder=replace(encoder, encoders=[other]))
    (row,) = model.explain_rows({"review": REVIEWS[:1]})
    assert parts(row) == pytest.approx({"review": row["output"] - row["baseline"]})


def test_a_row_has_the_same_reasons_alone_as_among_others():
    texts = [*REVIEWS, "", "这家店很好吃", "\u0301it", "great", "story", "hated it, hated it"]
    model = thalweg.Classifier(random_state=0).fit(texts, np.arange(len(texts)) % 3)
    for text, row in zip(texts * 70, model.explain_rows(texts * 70)[: len(texts)], strict=False):
        assert parts(row) == pytest.approx(parts(model.explain_rows([text])[0]), abs=1e-9)
    assert parts(model.explain_rows(texts * 70)[-1]) == pytest.approx(parts(row), abs=1e-9)


@pytest.mark.parametrize(
    "y", [["No", "Yes"] * 15, ["No", "Yes", "Maybe"] * 10, [["No"], ["Yes", "No"], []] * 10]
)
def test_reasons_point_towards_the_label_that_is_asked_for(y):
    model = thalweg.Classifier(roles=ROLES, random_state=0, epochs=5).fit(TABLE, y)
    rows = model.explain_rows(TABLE, label="yes")
    assert {row["label"] for row in rows} == {"Yes"}
    assert [row["probability"] for row in rows] == pytest.approx(model.predict_proba(TABLE)[:, -1])
    totals = [row["baseline"] + sum(parts(row).values()) for row in rows]
    assert totals == pytest.approx([row["output"] for row in rows])
    assert np.corrcoef(totals, model.predict_proba(TABLE)[:, -1])[0, 1] > 0.8
    with pytest.raises(ValueError, match="label names 'Perhaps', but the classes are"):
        model.explain_rows(TABLE, label="Perhaps")


@pytest.mark.parametrize("output", ["auto", "exp", "sigmoid", "softmax"])
def test_a_regressions_contributions_add_up_under_any_output_activation(output):
    y = np.random.default_rng(0).dirichlet([1, 1, 1], 30)
    model = thalweg.Regressor(output_activation=output, roles=ROLES, random_state=0).fit(TABLE, y)
    totals = [row["baseline"] + sum(parts(row).values()) for row in model.explain_rows(TABLE, label=1)]
    assert totals == pytest.approx(model.predict(TABLE)[:, 1], abs=1e-9)
