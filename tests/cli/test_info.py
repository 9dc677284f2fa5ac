import json
from pathlib import Path

import pytest

import thalweg as library

GOLDEN = Path(__file__).parents[1] / "model/golden"


def test_it_says_what_the_model_needs_and_how_it_scored(thalweg, save, houses):
    header, *rows = houses()
    save("h.csv", [header, *([f"{row[0]} km", *row[1:]] for row in rows)])
    trained = thalweg("train h.csv -t price --group agent --hidden 8")
    facts = json.loads(thalweg("info h.thalweg --json").out)
    assert facts == library.load("h.thalweg").info() == library.Predictor("h.thalweg").info()
    needs = [(own["name"], own["role"], own["unit"]) for own in facts["columns"]]
    assert needs == [("area", "number", "km"), ("town", "category", None), ("sold", "date", None)]
    assert (facts["target"], facts["task"], facts["classes"]) == ("price", "regression", None)
    assert (facts["ignored"], facts["rows"], facts["version"]) == (["agent"], 200, library.__version__)
    assert facts["settings"]["hidden"] == [8] and "epochs" not in facts["settings"]
    assert "whole groups" in facts["score"]["held_out"]
    card, (score,) = (
        thalweg("info h.thalweg").out,
        (line for line in trained.out.splitlines() if "R²" in line),
    )
    assert score in card and f"{facts['score']['value']:.3f}" in score and "area (in km)" in card
    assert (facts["group"], facts["time"], facts["weight"]) == ("agent", None, None)
    assert "200 rows, grouped by 'agent'" in card


def test_it_counts_no_other_rows_behind_a_model_that_went_on_with_the_same_ones(thalweg, save, houses):
    save("h.csv", houses())
    thalweg("train h.csv -t price --hidden 8")
    thalweg("train h.csv --from h.thalweg -o again")
    assert "200 rows, after an earlier model" in thalweg("info again").out


def test_it_gives_the_classes_and_the_rule(thalweg, models):
    thalweg("train -t label --costs bad=4 -o m", models / "two.csv")
    facts = json.loads(thalweg("info m --json").out)
    assert (facts["classes"], facts["rule"]["costs"]) == (["bad", "good"], {"bad": 4, "good": 1})
    assert "least expected cost" in thalweg("info m").out


def test_a_label_cannot_move_the_cursor(thalweg, models):
    card = thalweg("info", models / "three.thalweg").out
    assert "[red]" in card and "\x1b" not in card


@pytest.mark.parametrize("path", sorted(GOLDEN.glob("format-[12]*/*.thalweg")), ids=lambda path: path.stem)
def test_it_describes_the_models_of_earlier_releases(thalweg, path):
    result = thalweg("info", path)
    assert (result.status, "trained by Thalweg 0.1.0" in result.out) == (0, True), result.err
