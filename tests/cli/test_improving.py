import csv
import json
from pathlib import Path

import pytest

import thalweg as library


def test_evaluate_gives_what_python_does_and_says_when_it_is_weighted(thalweg, models):
    path, content = models / "two.thalweg", "text,label,w\nsuperb,good,3\nawful,good,1\n"
    result = json.loads(thalweg("evaluate --json --weight w", path, "-", stdin=content).out)
    assert result == library.load(path).evaluate(["superb", "awful"], ["good", "good"], [3, 1])
    assert "weighted accuracy 75.0%" in thalweg("evaluate --weight w", path, "-", stdin=content).out


def test_compare_tests_the_rows_on_which_two_models_differ(thalweg, models, save, reviews):
    save("swapped.csv", reviews(("bad", "good")))
    save("few.csv", reviews(count=8))
    thalweg("train -t label swapped.csv")
    good = models / "two.thalweg"
    result = json.loads(thalweg("compare --json swapped.thalweg", good, "few.csv").out)
    assert (result["better"], result["difference"], result["only_second_right"]) == ("second", 1, 8)
    assert result["p_value"] == pytest.approx(2 / 2**8)
    assert "two.thalweg is better" in thalweg("compare", good, "swapped.thalweg", "few.csv").out
    number = models / "number.thalweg"
    assert "neither is clearly better" in thalweg("compare", number, number, models / "number.csv").out
    assert thalweg("compare", good, number, "few.csv").refuses("a class", "a number")


def test_audit_numbers_wrong_and_conflicting_rows_as_the_file_does(thalweg, save, reviews):
    rows = reviews(count=200)
    rows[3][1], rows[11][1] = "", "bad"
    save("noisy.csv", [*rows, [rows[20][0], "good"]])
    result = json.loads(thalweg("audit noisy.csv -t label --json -o doubts.csv").out)
    assert {own["row"]: own["suggestion"] for own in result["suspects"]} == {11: "good", 201: "bad"}
    assert result["conflicts"] == [{"rows": [20, 201], "labels": ["bad", "good"]}]
    saved = {own["row"]: own for own in csv.DictReader(Path("doubts.csv").read_text().splitlines())}
    assert (saved["11"]["text"], saved["20"]["conflict"], len(saved)) == (rows[11][0], "20", 3)
    assert "20: bad, 201: good" in thalweg("audit noisy.csv -t label").out


@pytest.mark.parametrize(
    ("name", "flags"), [("several", "-t label --label-separator ;"), ("two", "-t label")]
)
def test_audit_of_clean_labels_finds_nothing(thalweg, models, name, flags):
    assert thalweg(f"audit {flags} -o -", models / f"{name}.csv").rows == []


@pytest.mark.parametrize("name", ["three", "several", "number"])
def test_suggest_writes_the_picked_rows_with_their_numbers(thalweg, models, name):
    file = list(csv.DictReader((models / f"{name}.csv").read_text().splitlines()))
    picks = thalweg("suggest --rows 5", models / f"{name}.thalweg", models / f"{name}.csv").rows
    column = next(iter(file[0]))
    assert len({pick["row"] for pick in picks}) == 5
    assert all(pick[column] == file[int(pick["row"]) - 1][column] for pick in picks)


def test_explain_ranks_a_files_columns_and_draws_their_curves(thalweg, models):
    paths = models / "number.thalweg", models / "number.csv"
    assert [own["column"] for own in json.loads(thalweg("explain --json --top 2", *paths).out)] == [
        "area",
        "town",
    ]
    assert "town: the mean predicted price" in thalweg("explain", *paths).out
