from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.stats import hypergeom

import thalweg
from thalweg._errors import InputError
from thalweg._explain.findings import upper_tail
from thalweg._explain.ten_reviews import LABELS, NEUTRAL_WORD, REVIEWS

NEURON = {"recipe": "textbook", "hidden": (), "init": "zeros", "learning_rate": 1.0, "epochs": 30}


def noise(rows, seed=0):
    random = np.random.default_rng(seed)
    return [" ".join(f"w{k}" for k in random.integers(300, size=8)) for _ in range(rows)]


def planted(texts, marked, word):
    return [f"{text} {word}" if mark else text for text, mark in zip(texts, marked, strict=True)]


def by_feature(model):
    return {record["feature"]: record for record in model.explain()}


def evidence(model):
    return [record["feature"] for record in model.explain() if record["verdict"] == "evidence"]


def test_the_neutral_word_of_the_ten_reviews_is_unproven():
    model = thalweg.Classifier(**NEURON).fit(REVIEWS, LABELS)
    weight = (model.encode([NEUTRAL_WORD]) @ model.weights_[0]).item()
    assert by_feature(model)[NEUTRAL_WORD] == {
        "feature": NEUTRAL_WORD,
        "label": 1,
        "effect": pytest.approx(weight),
        "rows": 2,
        "verdict": "unproven",
    }


def test_copies_of_rows_are_no_evidence():
    model = thalweg.Classifier(**NEURON).fit(REVIEWS * 50, LABELS * 50)
    assert evidence(model) == []
    assert by_feature(model)[NEUTRAL_WORD]["rows"] == 2


def test_rows_that_coarse_columns_force_to_repeat_do_count():
    colours = ["red", "green", "blue"] * 100
    model = thalweg.Classifier(random_state=0, epochs=5, roles={"colour": "category"})
    red = by_feature(model.fit({"colour": colours}, [c == "red" for c in colours]))["colour = red"]
    assert (red["label"], red["rows"], red["verdict"]) == (True, 100, "evidence")


@pytest.mark.parametrize("hidden", ["auto", (), (8, 8)])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_planted_word_is_the_only_evidence(hidden, classes, tmp_path):
    y = np.arange(900) % classes
    marked = (y == 1) & (np.arange(900) % 7 == 0)
    model = thalweg.Classifier(hidden=hidden, random_state=0).fit(planted(noise(900), marked, "Zebra"), y)
    records = model.explain()
    assert evidence(model) == ["Zebra"]
    assert next((r["label"], r["rows"]) for r in records[:50] if r["feature"] == "Zebra") == (1, marked.sum())
    assert sorted(records, key=lambda record: -abs(record["effect"])) == records
    model.save(tmp_path / "model")
    assert thalweg.load(tmp_path / "model").explain() == records


def test_the_verdict_is_fishers_test_corrected_for_every_feature():
    random = np.random.default_rng(1)
    y = np.arange(400) % 2
    x = random.random((400, 40)) < 0.3 + np.linspace(0, 0.3, 40) * y[:, None]
    model = thalweg.Classifier(**NEURON).fit(sparse.csr_array(x.astype(float)), y)
    records = [by_feature(model)[f"x{column}"] for column in range(40)]
    chances = [
        stats.fisher_exact(stats.contingency.crosstab(has, y == record["label"]).count, "greater").pvalue
        for has, record in zip(x.T, records, strict=True)
    ]
    expected = stats.false_discovery_control(chances + [1] * 40)[:40] <= 0.05
    assert [record["verdict"] == "evidence" for record in records] == expected.tolist()
    assert 5 < expected.sum() < 35


def test_each_of_several_labels_has_its_word():
    first, second = np.arange(600) % 3 == 0, np.arange(600) % 5 == 0
    texts = planted(planted(noise(600), first, "oven"), second, "knife")
    y = [["baking"] * bool(a) + ["tools"] * bool(b) for a, b in zip(first, second, strict=True)]
    found = by_feature(thalweg.Classifier(random_state=0).fit(texts, y))
    assert [(found[word]["label"], found[word]["verdict"]) for word in ("oven", "knife")] == [
        ("baking", "evidence"),
        ("tools", "evidence"),
    ]


def test_a_table_has_categories_ranges_dates_and_gaps():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "Plan": random.choice(["Gold", "Basic"], 800),
            "age": np.where(random.random(800) < 0.1, np.nan, random.integers(20, 80, 800)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(700, size=800), "D"),
            "luck": random.random(800),
        }
    )
    y = 10.0 * (table.Plan == "Gold") + table.age.fillna(0) / 3 - 20 * (table.day.dt.day_of_week == 6)
    found = by_feature(thalweg.Regressor(random_state=0, hidden=(32,), epochs=40).fit(table, y))
    assert found["Plan = Gold"]["effect"] - found["Plan = Basic"]["effect"] == pytest.approx(10, abs=2.5)
    oldest = next(name for name in found if name.startswith("age ≥"))
    for name, sign in {
        "Plan = Gold": 1,
        oldest: 1,
        "age is missing": -1,
        "day (weekday) = Sunday": -1,
    }.items():
        assert (np.sign(found[name]["effect"]), found[name]["verdict"]) == (sign, "evidence"), name
    assert found[oldest]["rows"] == (table.age >= float(oldest.split()[-1])).sum()
    assert {record["verdict"] for name, record in found.items() if name.startswith("luck")} == {"unproven"}


def test_a_raw_matrix_names_its_columns():
    x = np.random.default_rng(0).normal(size=(300, 5))
    model = thalweg.Classifier(roles="raw", random_state=0, epochs=20).fit(x, x[:, 3] > 0)
    assert evidence(model) == ["x3 above average"] == [model.explain()[0]["feature"]]


def test_a_sample_is_said_to_be_one():
    from thalweg._explain.findings import grounds

    x = np.random.default_rng(0).normal(size=(4000, 100))
    model = thalweg.Classifier(roles="raw", hidden=(), epochs=1, learning_rate=0.01, validation_fraction=0)
    assert "sampled from 4,000" in grounds(model.fit(x, x[:, 3] > 0)._model)


def test_partial_fit_adds_new_words_and_labels_but_not_old_rows_again():
    y = np.array(["b", "c"] * 200)
    texts = planted(noise(400), y == "c", "cat")
    model = thalweg.Classifier(random_state=0).fit(texts, y)
    more, later = planted(noise(100, 1), [True] * 100, "ant"), ["a"] * 100
    for _ in range(5):
        model.partial_fit(texts + more, [*y, *later])
    found = by_feature(model)
    assert [found["cat"][key] for key in ("label", "rows", "verdict")] == ["c", 200, "evidence"]
    assert [found["ant"][key] for key in ("label", "verdict")] == ["a", "evidence"]
    assert 95 <= found["ant"]["rows"] <= 100


@pytest.mark.filterwarnings("ignore:Column")
def test_partial_fit_alone_counts_a_table():
    x = np.random.default_rng(0).normal(size=(600, 3))
    model = thalweg.Regressor(random_state=0)
    for rows in np.split(x, 3) * 3:
        model.partial_fit(rows, rows[:, 1])
    assert model.explain()[0]["feature"].startswith("x1")
    assert 590 <= model._model.counts.rows[0] <= 600


@pytest.mark.parametrize("damage", [[10**6], [0, 5, 0], [[0]]])
@pytest.mark.parametrize("name", ["inputs", "totals", "sizes"])
def test_damaged_counts_are_refused(name, damage):
    model = thalweg.Classifier(**NEURON).fit(REVIEWS, LABELS)
    model._model = replace(model._model, counts=replace(model._model.counts, **{name: np.array(damage)}))
    with pytest.raises(InputError, match="counts are missing or damaged"):
        model.explain()


def test_a_word_that_only_quietens_units_has_an_effect():
    init = [np.array([[1.0], [-1.0]]), np.ones((1, 1))], [np.zeros(1), np.zeros(1)]
    model = thalweg.Classifier(recipe="textbook", init=init, learning_rate=1e-9, epochs=1)
    found = by_feature(model.fit(["up", "down"], [1, 0]))
    assert (found["down"]["label"], found["down"]["effect"]) == (0, pytest.approx(0.5))


@pytest.mark.parametrize("damage", [[10**6], [0, 5, 0], [[0]]])
@pytest.mark.parametrize("part", [1, 2])
def test_counts_with_indices_out_of_bounds_cannot_be_built(part, damage):
    together = thalweg.Classifier(**NEURON).fit(REVIEWS, LABELS)._model.counts.together
    with pytest.raises(ValueError, match="indptr or indices"):
        replace(together, parts=(*together.parts[:part], np.array(damage), *together.parts[part + 1 :]))


def test_a_class_has_findings_even_if_its_words_favour_another_more():
    y = [["bake", "oven"]] * 60 + [["oven"]] * 5 + [["fish"]] * 65
    texts = [f"{'fish' if labels == ['fish'] else 'heat'} <b>{n}" for n, labels in enumerate(y)]
    model = thalweg.Classifier(random_state=0).fit(texts, y)
    for label in ("bake", "oven"):
        found = {record["feature"]: record for record in model.explain(label)}
        assert (found["heat"]["label"], found["heat"]["verdict"]) == (label, "evidence")
        assert "fish" not in found
    records = model.explain()
    assert isinstance(records, list) and len(records) > 100
    assert len(repr(records).splitlines()) == 17 and records[0]["feature"] in repr(records)
    assert "&lt;" in type(records)([records[0] | {"feature": "<b>"}])._repr_html_()


def test_the_exact_tests_tail_is_scipys():
    random = np.random.default_rng(0)
    for rows in (10, 500, 200_000):
        marked, drawn = random.integers(1, rows, size=(2, 60))
        hits = np.minimum(marked * drawn // rows + random.integers(1, 300, 60), np.minimum(marked, drawn))
        expected = hypergeom.sf(hits - 1, rows, marked, drawn)
        assert upper_tail(hits, rows, marked, drawn) == pytest.approx(expected, rel=1e-7, abs=1e-300)
