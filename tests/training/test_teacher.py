"""A teacher labels the unlabelled rows, and every figure still rests on true labels alone."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from encoders import make_encoder

import thalweg
from thalweg._cli import main
from thalweg._files import sample
from thalweg._files.descriptions import read_descriptions
from thalweg._training.teacher.self_training import joined_views

pytestmark = pytest.mark.filterwarnings("ignore:The accuracy is unknown")

CLASSES = ["billing", "delivery", "login"]
RANDOM = np.random.default_rng(0)
WORDS = {own: ["".join(RANDOM.choice(list("bcdfghklmnprstaeiou"), 6)) for _ in range(40)] for own in CLASSES}
FILLER = ["the", "my", "please", "help", "with", "about", "today", "is"]
DESCRIPTIONS = {own: f"about {WORDS[own][0]}" for own in CLASSES}


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    """It knows which words are alike, as a few labelled rows cannot show."""
    folder = tmp_path_factory.mktemp("teacher")
    make_encoder(
        folder,
        [*FILLER, "north", "south", "east", "west", *np.ravel(list(WORDS.values()))],
        alike=list(WORDS.values()),
    )
    return str(folder)


def tickets(rows, seed, shares=None, classes=CLASSES):
    random = np.random.default_rng(seed)
    labels = random.choice(classes, rows, p=shares) if shares else np.resize(classes, rows)
    return [" ".join([*random.choice(FILLER, 2), *random.choice(WORDS[own], 2)]) for own in labels], labels


FEW, PILE, NEW = tickets(15, 1), tickets(600, 2)[0], tickets(300, 3)


def taught(teacher, X=FEW[0], y=FEW[1], unlabelled=PILE, fit=None, **parameters):
    model = thalweg.Classifier(teacher=teacher, random_state=0, **parameters)
    return model.fit(X, y, unlabelled=unlabelled, **fit or {})


def test_a_taught_model_beats_the_labels_alone_and_needs_no_encoder(teacher, tmp_path):
    assert thalweg.Classifier(random_state=0).fit(*FEW).score(*NEW) < 0.8
    with pytest.warns(UserWarning, match="accuracy is unknown.*50 new rows"):
        taught(teacher).save(tmp_path / "model")
    model = thalweg.load(tmp_path / "model")
    assert model.score(*NEW) > 0.95
    facts = model.info()
    assert facts["score"] is facts["network"]["embedding"] is None
    assert facts["model_labelled"] == {"teacher": teacher, "rows": 600, "tuned": False, "described": False}
    assert model.partial_fit(*tickets(30, 4)).score(*NEW) > 0.95


@pytest.mark.parametrize("classes", [CLASSES, CLASSES[:2]])
def test_descriptions_need_no_labelled_row(teacher, classes):
    pile, descriptions = tickets(400, 2, classes=classes)[0], {own: DESCRIPTIONS[own] for own in classes}
    model = taught(teacher, [], [], pile, descriptions=descriptions)
    assert model.classes_.tolist() == classes
    assert model.score(*tickets(200, 3, classes=classes)) > 0.95
    findings = model.explain(label="billing")
    assert findings[0]["feature"] in WORDS["billing"]
    assert {(own["verdict"], own["rows"]) for own in findings} == {("unproven", 0)}


def test_a_described_class_needs_no_row_beside_labelled_ones(teacher):
    model = taught(teacher, *tickets(10, 1, classes=CLASSES[:2]), descriptions=DESCRIPTIONS)
    assert model.score(*NEW) > 0.95


def test_rows_with_a_blank_label_join_the_pile(teacher):
    model = taught(teacher, [*FEW[0], *PILE], [*FEW[1], *[None, "", np.nan] * 200], None)
    np.testing.assert_array_equal(model.predict_proba(NEW[0]), taught(teacher).predict_proba(NEW[0]))


def test_a_true_label_outranks_the_teachers(teacher):
    odd = f"urgent {WORDS['billing'][0]} {WORDS['billing'][1]} locked out"
    model = taught(teacher, [*FEW[0], odd], [*FEW[1], "login"], [*PILE, *[odd.upper()] * 30])
    assert model.predict([odd]).tolist() == ["login"]
    assert model.info()["model_labelled"]["rows"] == 600


def test_the_pile_may_be_uneven_and_hold_texts_of_no_class(teacher):
    strays = [" ".join(np.random.default_rng(seed).choice(FILLER, 5)) for seed in range(200)]
    pile = tickets(1000, 2, [0.85, 0.1, 0.05])[0] + strays
    assert taught(teacher, unlabelled=pile).score(*NEW) > 0.9


def test_many_classes_of_unequal_size(tmp_path):
    words = np.array([[f"w{own}x{k}" for k in range(12)] for own in range(20)])
    encoder = make_encoder(tmp_path, FILLER, width=32, heads=4, alike=words.tolist())

    def rows(labels, seed):
        random = np.random.default_rng(seed)
        return [" ".join([random.choice(FILLER), *random.choice(words[own], 2)]) for own in labels], labels

    pile = rows(np.repeat(np.arange(20), np.arange(20, 120, 5)), 2)[0]
    model = taught(encoder, *rows(np.arange(60) % 20, 1), pile)
    assert model.score(*rows(np.arange(400) % 20, 3)) > 0.95
    assert model.info()["model_labelled"]["rows"] < len(pile)


def test_several_labels_a_row(teacher):
    def rows(count, seed):
        random = np.random.default_rng(seed)
        labels = [sorted(random.choice(CLASSES, random.integers(1, 3), replace=False)) for _ in range(count)]
        return [
            " ".join(word for own in row for word in random.choice(WORDS[own], 2)) for row in labels
        ], labels

    alone = thalweg.Classifier(random_state=0).fit(*rows(30, 1)).score(*rows(300, 3))
    assert taught(teacher, *rows(30, 1), rows(600, 2)[0]).score(*rows(300, 3)) > max(alone + 0.2, 0.75)


def test_another_column_may_decide_the_label(teacher):
    def rows(count, seed):
        texts, labels = tickets(count, seed)
        plan, noise = np.random.default_rng(seed).choice(["free", "gold"], (2, count), p=[0.7, 0.3])
        frame = pd.DataFrame({"text": texts, "plan": plan, "noise": noise})
        return frame, np.where(plan == "gold", "priority", labels)

    model = taught(teacher, *rows(40, 1), rows(600, 2)[0].iloc[:, ::-1], roles={"text": "text"})
    assert model.score(*rows(300, 3)) > 0.9
    with pytest.raises(ValueError, match="no column 'noise', 'plan'"):
        taught(teacher, *rows(40, 1), rows(600, 2)[0][["text"]])


def test_columns_of_noise_seldom_sway_the_teacher():
    labelled, swayed = np.ones(20, bool), 0
    y = np.eye(2, dtype=np.float32)[(np.arange(20) < 4).astype(int)]
    for random in map(np.random.default_rng, range(100)):
        views = [random.normal(size=(20, width)) / width**0.5 for width in (100, *[4] * 6)]
        swayed += joined_views(views, [1.0, *[0.0] * 6], y, labelled).shape[1] > 100
    assert swayed < 5


@pytest.mark.parametrize("groups", [None, np.arange(600) // 4])
def test_shuffled_labels_score_at_chance_and_give_no_evidence(teacher, groups):
    texts, labels = tickets(600, 1)
    labels = np.random.default_rng(0).permutation(labels)
    model = taught(teacher, texts, labels, [*PILE, *texts], {"groups": groups}, precision=0.8)
    low, high = model.info()["score"]["interval"]
    assert low < 1 / 3 < high
    assert model.rule_["answered"] == 0
    assert "evidence" not in {own["verdict"] for own in model.explain()}


def test_the_score_and_the_promise_hold_on_new_rows(teacher):
    def noisy(count, seed):
        texts, labels = tickets(count, seed)
        vague = np.random.default_rng(seed).random(count) < 0.3
        strays = (" ".join(np.random.default_rng([seed, k]).choice(FILLER, 6)) for k in range(count))
        return np.where(vague, list(strays), texts).tolist(), labels

    model = taught(teacher, *noisy(600, 1), noisy(600, 2)[0], precision=0.9)
    texts, labels = noisy(3000, 3)
    low, high = model.info()["score"]["interval"]
    assert low < model.score(texts, labels) < high
    decided = model.decide(texts)
    answered = np.array([own is not None for own in decided])
    assert answered.mean() > 0.5
    assert np.mean(decided[answered] == labels[answered]) >= 0.9


def test_given_validation_rows_are_kept_out_of_the_pile(teacher):
    model = taught(
        teacher, [], [], [*PILE, *NEW[0]], {"X_val": NEW[0], "y_val": NEW[1]}, descriptions=DESCRIPTIONS
    )
    assert model.info()["model_labelled"]["rows"] == len(set(PILE) - set(NEW[0]))
    assert model.info()["score"]["value"] == pytest.approx(model.score(*NEW), abs=0.004)


def test_a_teacher_that_does_harm_is_dropped(teacher):
    """The label is whether two words agree, which no linear teacher can follow."""

    def rows(count, seed):
        random = np.random.default_rng(seed)
        first, second = random.integers(2, size=(2, count))
        pairs = zip(np.array(["north", "south"])[first], np.array(["east", "west"])[second], strict=True)
        return [f"{a} {' '.join(random.choice(FILLER, 5))} {b}" for a, b in pairs], first == second

    with pytest.warns(UserWarning, match="so they are left out"):
        model = taught(
            teacher, *rows(400, 1), rows(6000, 2)[0], hidden=(16,), activation="relu", optimizer="adam"
        )
    assert model.info()["model_labelled"] is None
    assert model.score(*rows(300, 3)) > 0.9


def test_a_teacher_that_cannot_read_the_script_is_not_used(teacher):
    pile = ["".join(np.random.default_rng(seed).choice(list("好吃难快慢送餐"), 8)) for seed in range(300)]
    with pytest.warns(UserWarning, match="cannot read 100%.*multilingual"):
        assert taught(teacher, ["很好吃", "太难吃"], ["good", "bad"], pile).info()["model_labelled"] is None
    with pytest.raises(ValueError, match="cannot read"):
        taught(teacher, [], [], pile, descriptions=DESCRIPTIONS)


def test_with_no_teacher_and_few_labels_it_says_what_to_add():
    with pytest.warns(UserWarning, match="left out.*teacher="):
        model = taught(None)
    assert model.info()["model_labelled"] is None
    assert model.info()["rows"] == 15


def test_cross_validation_predicts_the_labelled_rows_in_place(teacher):
    texts, labels = tickets(300, 1)
    y = np.where(np.arange(300) < 270, None, labels)
    folds = thalweg.cross_validate(thalweg.Classifier(teacher=teacher, random_state=0), texts, y, folds=3)
    assert set(folds.predictions[:270]) == {None}
    assert np.mean(folds.predictions[270:] == labels[270:]) > 0.85


def test_a_thorough_fit_tunes_the_teacher_and_max_size_is_kept(teacher, tmp_path):
    pytest.importorskip("torch")
    model = taught(teacher, effort="thorough", max_size="40kB")
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size <= 40_000
    assert model.info()["model_labelled"]["tuned"]
    assert model.score(*NEW) > 0.9


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"teacher": None, "descriptions": DESCRIPTIONS}, "Add teacher="),
        ({"unlabelled": None}, "no unlabelled rows"),
        ({"unlabelled": FEW[0]}, "repeats a labelled one"),
        ({"X": [], "y": []}, "No row has a label"),
        ({"X": np.eye(15), "unlabelled": np.eye(15)}, "no column has that role"),
        ({"embedding": "other"}, "cannot go with embedding"),
        ({"descriptions": {"billing": " "}}, "descriptions cannot be"),
        ({"y": FEW[1][:3]}, "15 rows but y has 3"),
    ],
)
def test_what_cannot_be_taught_is_refused(teacher, settings, cause):
    with pytest.raises(ValueError, match=cause):
        taught(**{"teacher": teacher} | settings)


def test_a_number_cannot_be_taught(teacher):
    with pytest.raises(ValueError, match="is for classes"):
        thalweg.Regressor(teacher=teacher).fit(FEW[0], np.arange(15.0), unlabelled=PILE)


def test_the_command_samples_a_large_pile_from_both_files(teacher, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for module in ("_files.sample", "_training.teacher.pile", "_training.teacher.setup"):
        monkeypatch.setattr(f"thalweg.{module}.MOST_ROWS", 400)
    frame = pd.DataFrame({"text": FEW[0] + PILE[:100], "queue": [*FEW[1], *[""] * 100]})
    frame.to_csv("few.csv", index=False)
    (tmp_path / "pile.txt").write_text("\n".join(PILE[100:]))
    flags = ["--teacher", teacher, "--unlabelled", "pile.txt", "--report", "report.html"]
    assert not main(["train", "few.csv", "--target", "queue", *flags])
    said = " ".join(" ".join(capsys.readouterr()).split())
    assert "draws 400 of the 600 unlabelled rows" in said
    assert "400 rows model-labelled by the teacher" in said
    assert "400 rows model-labelled by the teacher" in (tmp_path / "report.html").read_text("utf-8")
    with warnings.catch_warnings(action="ignore"):
        same = thalweg.train("few.csv", "queue", teacher=teacher, unlabelled="pile.txt", random_state=0)
    np.testing.assert_array_equal(
        thalweg.load("few.thalweg").predict_proba(NEW[0]), same.predict_proba(NEW[0])
    )
    assert same.score(*NEW) > 0.9
    assert main(["train", "few.csv", "--from", "few.thalweg", "-o", "next.thalweg", *flags]) == 2


def test_folds_score_a_model_with_too_few_labels_to_hold_any_out(teacher, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"text": FEW[0] + PILE, "queue": [*FEW[1], *[""] * 600]}).to_csv("few.csv", index=False)
    for flags in [], ["--teacher", teacher]:
        assert not main(["train", "few.csv", "--target", "queue", "--folds", "3", *flags])
        said = " ".join(" ".join(capsys.readouterr()).split())
        assert "Folds accuracy" in said
        assert not [own for own in ("not measured", "no score", "is unknown") if own in said]
    assert main(["audit", "few.csv", "--target", "queue", "--teacher", teacher]) == 2


def test_the_share_held_out_is_of_the_true_labels(teacher):
    assert taught(teacher, *tickets(200, 1)).recipe_["validation_fraction"] == pytest.approx(0.15, abs=0.02)


@pytest.mark.parametrize("target", [[], ["--target", "queue"]])
def test_the_command_needs_only_a_pile_and_descriptions(teacher, target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"text": PILE}).to_csv("pile.csv", index=False)
    pd.DataFrame(DESCRIPTIONS.items(), columns=["queue", "description"]).to_csv("queues.csv", index=False)
    command = ["train", "pile.csv", "--teacher", teacher, "--descriptions", "queues.csv", *target]
    assert main([*command, "--task", "multilabel"]) == 2
    assert not main([*command, "--report", "report.html"])
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "thalweg evaluate" in report
    assert not [own for own in ("--embedding", "Hold out some rows") if own in report]
    model = thalweg.load("pile.thalweg")
    assert model.info()["target"] == "queue"
    assert model.score(*NEW) > 0.95


MEANT = {"billing": "a question about a charge", "login": "trouble signing in, or a lost password"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "queue,description\n" + "".join(f'{a},"{b}"\n' for a, b in MEANT.items())),
        ("a.csv", "Description;Label\n" + "".join(f"{b};{a}\n" for a, b in MEANT.items())),
        ("a.tsv", "".join(f"{a}\t{b}\n" for a, b in MEANT.items())),
        ("a.json", json.dumps(MEANT)),
        ("a.jsonl", "".join(json.dumps({"name": a, "text": b}) + "\n" for a, b in MEANT.items())),
        ("a.txt", "".join(f"__label__{a} {b}\n" for a, b in MEANT.items())),
    ],
)
def test_descriptions_are_read_as_people_write_them(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert read_descriptions(str(tmp_path / name), "utf-8", None)[0] == MEANT


def test_short_descriptions_may_come_first_under_their_heading(tmp_path):
    (path := tmp_path / "a.csv").write_text("description,queue\na charge,billing\nsigning in,login\n")
    described = {"billing": "a charge", "login": "signing in"}
    assert read_descriptions(str(path), "utf-8", None) == (described, "queue")


def test_a_sample_is_even_and_knows_where_its_rows_were(monkeypatch):
    import pyarrow as pa

    monkeypatch.setattr(sample, "MOST_ROWS", 500)
    drawn = sample.RowSample(0, int)
    for start in range(0, 10_000, 700):
        drawn.add(pa.table({"number": np.arange(start, start + 700) + 1}))
    numbers = drawn.table["number"].to_pylist()
    assert numbers == [drawn.locate(index) for index in range(500)]
    assert np.histogram(numbers, 5)[0].min() > 70


def test_a_continued_model_still_says_that_it_was_taught(teacher, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (first := taught(teacher)).save("first.thalweg")
    pd.DataFrame({"text": NEW[0], "label": NEW[1]}).to_csv("new.csv", index=False)
    assert not main(["train", "new.csv", "--target", "label", "--from", "first.thalweg"])
    assert "in an earlier run" in " ".join(capsys.readouterr().out.split())
    assert thalweg.load("new.thalweg").info()["model_labelled"] == first.info()["model_labelled"]
