"""`train --from`."""

import json
import random
from pathlib import Path

import pytest

import thalweg as library

GOLDEN = Path(__file__).parent / "golden" / "format-1"


def clusters(classes, names=("a", "b", "label")):
    chance = random.Random(len(classes))
    rows = [
        {
            "a": chance.gauss(5 * place, 1),
            "b": chance.random(),
            "label": label,
            "note": "x",
        }
        for place, label in [*enumerate(classes)] * 100
    ]
    return [names, *([row[name] for name in names] for row in rows)]


def accuracy(thalweg, model, data):
    return json.loads(thalweg("evaluate --json", model, data).out)["accuracy"]


@pytest.mark.parametrize("flags", ["", "--stream"])
@pytest.mark.parametrize("released", [False, True])
def test_a_text_model_learns_new_words_and_a_new_class(thalweg, models, save, reviews, released, flags):
    earlier = GOLDEN / "text.thalweg" if released else models / "two.thalweg"
    save("new.csv", reviews(("good", "bad", "odd"), 150))
    assert thalweg(f"train new.csv {flags} --from", earlier).status == 0
    assert list(library.load("new.thalweg").predict(["superb", "awful", "eerie"])) == ["good", "bad", "odd"]


@pytest.mark.parametrize("classes", ["xyz", (1, 2, 3)])
def test_a_table_model_learns_a_new_class(thalweg, save, classes):
    save("old.csv", clusters(classes[:2]))
    save("new.csv", clusters(classes, ("label", "note", "b", "a")))
    thalweg("train old.csv -t label")
    assert thalweg("train new.csv --from old.thalweg").status == 0
    assert accuracy(thalweg, "new.thalweg", "new.csv") > 0.9


def test_a_model_of_several_labels_learns_another(thalweg, models, save, reviews):
    save("new.csv", reviews(("a;b", "b;c", "d;e")))
    assert thalweg("train new.csv --epochs 10 --from", models / "several.thalweg").status == 0
    assert library.load("new.thalweg").predict(["weird eerie"]) == [["d", "e"]]


def test_the_first_releases_regression_follows_new_prices(thalweg, save, houses):
    header, *rows = houses()
    save("new.csv", [header, *([*row[:-1], row[-1] + 60] for row in rows)])
    assert thalweg("train new.csv --from", GOLDEN / "table.thalweg").status == 0
    before, after = (
        json.loads(thalweg("evaluate --json", model, "new.csv").out)["r2"]
        for model in (GOLDEN / "table.thalweg", "new.thalweg")
    )
    assert after > before + 0.05


def test_raw_columns_are_matched_by_name(thalweg, save):
    save("old.csv", clusters("xy"))
    save("new.csv", clusters("xy", ("label", "note", "b", "a")))
    thalweg("train old.csv -t label --roles raw")
    assert thalweg("train new.csv --from old.thalweg").status == 0
    assert thalweg("train old.csv --from old.thalweg -o same").status == 0
    assert thalweg("predict new.thalweg old.csv").rows == thalweg("predict same old.csv").rows


def test_svmlight_indices_keep_their_places(thalweg):
    Path("old.svm").write_text("0 0:1 3:1\n1 1:1 3:1\n0 2:1 4:1\n" * 20)
    Path("new.svm").write_text("1 1:1 3:1\n0 2:1 9:1\n" * 20)
    thalweg("train old.svm")
    result = thalweg("train new.svm --from old.thalweg")
    assert (result.status, "past index 4" in result.err) == (0, True)
    assert accuracy(thalweg, "new.thalweg", "old.svm") == 1


@pytest.mark.parametrize(
    "flag", ["--task regression", "--hidden 3", "--roles text=category", "--schedule linear"]
)
def test_what_the_model_has_settled_cannot_change(thalweg, models, flag):
    result = thalweg(f"train {flag} --from", models / "two.thalweg", models / "two.csv")
    assert result.refuses(flag.split()[0])
