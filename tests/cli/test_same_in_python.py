"""The jobs that the command does, done from Python."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import thalweg as library


@pytest.mark.parametrize(
    ("name", "settings"),
    [("two", {}), ("several", {"label_separator": ";"}), ("number", {"target": "price"})],
)
def test_train_gives_the_commands_model(models, tmp_path, name, settings):
    model = library.train(models / f"{name}.csv", **{"target": "label"} | settings, random_state=0)
    model.save(tmp_path / "m")
    assert isinstance(model, library.Regressor if name == "number" else library.Classifier)
    assert (tmp_path / "m").read_bytes() == (models / f"{name}.thalweg").read_bytes()


def test_train_takes_the_commands_flags_and_words_its_messages_for_python(thalweg, save, houses):
    save("h.csv", [["Sales"], *houses(), [50, "Ash", "2024-01-01", "agent 1", ""]])
    thalweg("train h.csv -t price --skip 1 --group agent --ignore sold --stream --epochs 2 -o m")
    settings = {
        "skip": 1,
        "groups": "agent",
        "ignore": "sold",
        "stream": True,
        "epochs": 2,
        "random_state": 0,
    }
    with pytest.warns(UserWarning, match="Left out 1 row with no label"):
        library.train("h.csv", "price", **settings).save("n")
    assert Path("m").read_bytes() == Path("n").read_bytes()
    with pytest.raises(ValueError, match=r"no column 'prise' for target\. Did you mean 'price'"):
        library.train("h.csv", "prise", skip=1)
    with pytest.raises(ValueError, match="learning_rate"):
        library.train("h.csv", "price", skip=1, learning_rte=0.1)


def test_a_table_that_was_read_predicts_as_its_file_does(thalweg, models):
    expected = thalweg("predict", models / "number.thalweg", models / "number.csv").column("prediction")
    predicted = library.load(models / "number.thalweg").predict(library.read(models / "number.csv"))
    assert predicted.tolist() == list(map(float, expected))


def test_compare_gives_the_commands_dictionary(thalweg, models, save, reviews):
    header, *rows = reviews()
    save("mixed.csv", [header, *([text, "good" if k % 3 else "bad"] for k, (text, _) in enumerate(rows))])
    thalweg("train mixed.csv -t label")
    first, table = str(models / "two.thalweg"), library.read(models / "two.csv")
    expected = json.loads(thalweg("compare --json", first, "mixed.thalweg", models / "two.csv").out)
    assert library.compare(first, "mixed.thalweg", table, table["label"]) == expected
    opened = library.compare(library.load(first), library.Predictor("mixed.thalweg"), table, table["label"])
    assert opened == expected | {"models": ["first", "second"]} and opened["better"] == "first"


def test_export_writes_the_standalone_graph(thalweg, models):
    thalweg("export --standalone -o a.onnx", models / "two.thalweg")
    library.load(models / "two.thalweg").export("b.onnx")
    assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes()


def test_a_predictor_gives_the_estimators_sets(models):
    texts, path = ["superb", "the plot"], models / "two.thalweg"
    assert library.Predictor(path).predict_set(texts, 0.8) == library.load(path).predict_set(texts, 0.8)


@pytest.mark.parametrize(
    ("keyword", "column", "roles"), [("groups", "agent", {"agent": "ignore"}), ("time", "sold", {})]
)
def test_groups_and_time_may_name_a_column(models, keyword, column, roles):
    frame = pd.read_csv(models / "number.csv")
    X, y, settings = frame.drop(columns="price"), frame["price"], {"epochs": 2, "random_state": 0}
    by_name = library.Regressor(**settings).fit(X, y, **{keyword: column.upper()})
    by_value = library.Regressor(**settings, roles=roles).fit(X, y, **{keyword: X[column]})
    np.testing.assert_array_equal(by_name.predict(X), by_value.predict(X))
    assert by_name.history_ == by_value.history_ and by_name.roles == "auto"
    with pytest.raises(ValueError, match=f"no column 'shop' for {keyword}"):
        library.Regressor().fit(X, y, **{keyword: "shop"})


def test_a_pipe_is_utf8_whatever_the_systems_encoding(thalweg, save):
    save("zh.csv", [["text", "label"], *[["很赞", "好"], ["太差", "坏"]] * 5])
    thalweg("train zh.csv -t label")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    out = subprocess.check_output([sys.executable, "-m", "thalweg", "explain", "zh.thalweg"], env=environment)
    assert "赞" in out.decode()


def rows_of(name):
    with Path(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_audit_and_suggest_name_the_file_and_the_row(thalweg, models, save, reviews):
    header, *rows = reviews(count=180)
    for wrong in 7, 100, 170:
        rows[wrong][1] = "good" if rows[wrong][1] == "bad" else "bad"
    for part, name in enumerate(names := ["a.csv", "b.csv", "c.csv"]):
        save(name, [header, ["no label", ""], *rows[60 * part : 60 * part + 60]])
    audit = thalweg("audit -t label -o doubts.csv", *names)
    doubts, picks = rows_of("doubts.csv"), thalweg("suggest --rows 30", models / "two.thalweg", *names).rows
    assert {(own["file"], own["row"]) for own in doubts[:3]} == {
        ("a.csv", "9"),
        ("b.csv", "42"),
        ("c.csv", "52"),
    }
    assert "42 of b.csv" in audit.out and {own["file"] for own in picks} == set(names)
    for own in doubts + picks:
        assert rows_of(own["file"])[int(own["row"]) - 1]["text"] == own["text"]


def test_a_row_of_a_folder_of_texts_is_named_by_its_file(thalweg, reviews):
    for number, (text, label) in enumerate(reviews()[1:]):
        path = Path("texts", "bad" if number == 10 else label, f"{number}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert json.loads(thalweg("audit texts --json").out)["suspects"][0]["file"] == str(
        Path("texts/bad/10.txt")
    )


def test_a_bad_cell_is_named_by_its_file_and_row(thalweg, models, save, houses):
    header, *rows = houses(10)
    save("a.csv", [header, *rows])
    save("b.csv", [header, rows[0], ["large", *rows[1][1:]]])
    assert thalweg("predict", models / "number.thalweg", "a.csv", "b.csv").refuses("row 2 of b.csv")


def test_a_bad_cell_of_the_validation_file_is_named_there(thalweg, models, save, houses):
    header, *rows = houses(300)
    rows[0][-1], rows[250][0] = "", "large"
    save("held.csv", [header, *rows])
    result = thalweg("train -t price --validation held.csv", models / "number.csv")
    assert result.refuses("'large' in row 251 of held.csv")


@pytest.mark.parametrize("job", [library.read, library.train])
def test_the_habits_of_pandas_are_refused_by_name(job, tmp_path):
    (path := tmp_path / "a.csv").write_text("town,label\nAsh,x\n")
    with path.open() as file:
        for rows in (file, pd.DataFrame({"town": ["Ash"]})):
            with pytest.raises(ValueError, match="Give the path of a file"):
                job(rows)
    for name, value in {"header": 0, "sheet": 1, "skip": [0]}.items():
        with pytest.raises(ValueError, match=f"{name} cannot be"):
            job(path, **{name: value})
