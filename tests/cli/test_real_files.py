"""Files as they are published and saved, and inputs on which similar tools have failed."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

from thalweg import load

QUICK = "--hidden 4 --learning-rate 0.01 --epochs 1"


def roles(path):
    return load(path).recipe_["roles"]


def test_semicolons_decimal_commas_day_first_dates_and_empty_margins_need_no_flag(thalweg):
    lines = [f"{1 + n % 28:02}/03/2004;{n % 24:02}:00:00;{n % 9},{n % 7};{n},5;;" for n in range(60)]
    Path("air.csv").write_text("\n".join(['"Date";"Time";"CO";"C6H6(GT)";;', *lines, *[";;;;;"] * 3]))
    result = thalweg(f"train air.csv -t C6H6(GT) {QUICK}")
    assert "60 rows from air.csv; left out 3 empty rows" in result.err
    assert "regression" in result.err
    assert roles("air.thalweg") == {"Date": "date", "Time": "date", "CO": "number"}
    predicted = thalweg("predict air.thalweg air.csv")
    assert len(predicted.rows) == 63
    assert "3 wholly empty rows" in predicted.err


def test_latin_1_needs_its_flag_and_unnamed_columns_are_ignored(thalweg, reviews):
    lines = [f"{label},{text} £5,{'more' * (n == 7)},," for n, (text, label) in enumerate(reviews()[1:])]
    Path("spam.csv").write_bytes("\r\n".join(["v1,v2,,,", *lines]).encode("latin-1"))
    assert thalweg("train spam.csv -t v1").refuses("--encoding")
    assert "120 rows" in thalweg(f"train spam.csv -t v1 --encoding latin-1 {QUICK}").err
    assert roles("spam.thalweg") == {"v2": "text"}


def test_a_file_without_a_header_is_never_a_row_short(thalweg):
    rows = [f"{20 + n % 41 if n % 9 else '?'}, {['Private', '?'][n % 2]}" for n in range(60)]
    Path("a.data").write_text("".join(f"{row}, {['<=50K', '>50K'][n % 2]}\n" for n, row in enumerate(rows)))
    assert thalweg("train a.data -t income").refuses("'Private'", "--no-header")
    assert "60 rows" in thalweg(f"train a.data -t 3 --no-header {QUICK}").err
    assert roles("a.thalweg") == {"1": "number", "2": "category"}
    assert thalweg("predict a.thalweg", stdin="\n".join(rows)).refuses("--no-header")
    assert len(thalweg("predict a.thalweg --no-header", stdin="\n".join(rows)).rows) == 60


def test_stray_quotes_never_swallow_rows_in_silence(thalweg, reviews):
    rows = reviews()[1:]
    rows[5][0], rows[50][0] = '"' + rows[5][0], rows[50][0] + '"'
    Path("a.txt").write_text("".join(f"{text}\t{label}\n" for text, label in rows))
    assert "--no-quotes" in thalweg(f"train a.txt -t 2 --no-header {QUICK}").err
    assert "120 rows" in thalweg(f"train a.txt -t 2 --no-header --no-quotes {QUICK}").err


@pytest.mark.parametrize(
    ("header", "row", "word"),
    [
        ('"text"\t"label"', '"{n}"\t"{text}"\t"{label}"', "no name in the header"),
        ('"text" "label"', '"{text}" "{label}"', ""),
        ("text,label", '"{text} \\"so\\", C:\\\\",{label}', "Spark"),
    ],
    ids=["row numbers", "spaces", "backslashes"],
)
def test_files_from_r_and_spark_need_no_flag(thalweg, reviews, header, row, word):
    lines = [row.format(n=n, text=text, label=label) for n, (text, label) in enumerate(reviews()[1:], 1)]
    Path("a.txt").write_text("\n".join([header, *lines]))
    shown = thalweg(f"train a.txt -t label {QUICK}").err
    assert all(part in shown for part in ("120 rows", "good 50%, bad 50%", word)), shown
    assert roles("a.thalweg") == {"text": "text"}


def test_line_breaks_and_accents_do_not_change_a_prediction(thalweg, save, reviews):
    save("a.csv", [[text.replace("lovely", "café"), label] for text, label in reviews()])
    thalweg("train a.csv -t label")
    decomposed = unicodedata.normalize("NFD", "café")
    clean = thalweg("predict a.thalweg", stdin="id,text\n1,the café film\n").rows
    assert thalweg("predict a.thalweg", stdin=f'id,text\n1,"the\n{decomposed}\r\nfilm"').rows == clean


@pytest.mark.parametrize("signs", [("好", "差"), ("a", "b"), ("👍", "👎")])
def test_single_characters_are_features(thalweg, save, signs):
    rows = [[f"这家店第{n}次 {signs[n % 2]} 的菜", n % 2] for n in range(60)]
    save("a.csv", [["text", "label"], *([text.replace(" ", " " * (signs[0] == "a")), y] for text, y in rows)])
    thalweg("train a.csv -t label")
    assert thalweg("predict a.thalweg", stdin="\n".join(signs)).column("prediction") == ["0", "1"]


def test_empty_and_unknown_texts_get_the_priors_from_a_sorted_file(thalweg, save, reviews):
    header, *rows = reviews(count=400)
    save("a.csv", [header, *rows[::2], *rows[1::2][:50]])
    assert "accuracy 100.0%" in thalweg("train a.csv -t label").out
    result = thalweg("predict a.thalweg --probabilities", stdin='{"text": ""}\n{}\n{"text": "ξψζ"}\n')
    assert list(map(float, result.column("probability_good"))) == pytest.approx([0.8] * 3, abs=0.1)


@pytest.mark.parametrize(
    "labels", [("007", "7", "08"), ("None", "yes", "two words"), ("<script>", "NA", "+1")]
)
def test_labels_come_back_as_written(thalweg, save, reviews, labels):
    save("a.csv", reviews(labels))
    thalweg("train a.csv -t label")
    assert thalweg("predict a.thalweg", stdin="superb\nawful\nweird\n").column("prediction") == list(labels)


@pytest.mark.parametrize(
    ("usual", "rare", "classes", "word"),
    [
        ("good", " GOOD", 2, "one class"),
        ("1", "1.0", 2, "one class"),
        ("good", "lonely", 3, "3 classes"),
        ("good", "good.", 3, "'good.' for 'good'"),
        ("good", "ｇｏｏｄ", 2, "one class"),
        ("positive", "postive", 3, "mistyped"),
        ("1", "NaN", 2, "1 row with 'NaN' for no label"),
        ("1", "NA", 2, "1 row with 'NA' for no label"),
        ("EU", "NA", 3, "3 classes"),
        ("good", "No answer", 2, "for no label"),
    ],
)
def test_an_odd_label_is_merged_or_kept_and_never_in_silence(
    thalweg, save, reviews, usual, rare, classes, word
):
    save("a.csv", [*reviews((usual, "0")), ["one more film", rare]])
    assert word in thalweg(f"train a.csv -t label {QUICK}").err
    assert len(load("a.thalweg").classes_) == classes


@pytest.mark.parametrize("labels", [("a,b", "b", "a"), ("['a', 'b']", "['b']", '["a"]')])
def test_several_labels_in_a_cell_are_pointed_out_and_split(thalweg, save, reviews, labels):
    save("a.csv", reviews(labels))
    assert "--label-separator ','" in thalweg(f"train a.csv -t label {QUICK}").err
    thalweg(f"train a.csv -t label --label-separator , {QUICK}")
    assert load("a.thalweg").classes_.tolist() == ["a", "b"]


def test_useless_columns_are_ignored_with_a_note_and_a_quantity_is_a_number(thalweg, save, houses):
    header, *rows = houses()
    extra = [[f"K{n * 37:05}", "same", "", "", "x" * (n == 3), f"{n / 8}km"] for n in range(len(rows))]
    save("h.csv", [[*header, "key", "one", "none", "void", "rare", "far"], *map(list.__add__, rows, extra)])
    shown = thalweg(f"train h.csv -t price {QUICK}").err
    for part in ("identifier", "constant", "The same goes for 'void'", "nearly empty"):
        assert part in shown
    assert roles("h.thalweg")["far"] == "number"
    assert len(thalweg("predict h.thalweg", stdin="area,town,sold,agent,far\n50,Elm,,,\n").rows) == 1


def test_unseen_categories_infinities_and_serial_dates_at_prediction(thalweg, models):
    rows = ["inf,Elm,2024-03-03,x", ",Elm,45354,y"]
    result = thalweg("predict", models / "number.thalweg", stdin="\n".join(["area,town,sold,agent", *rows]))
    assert result.rows[0] == result.rows[1]


def test_a_columns_scale_does_not_matter_and_certainty_stays_a_probability(thalweg, save):
    points = [(n * 37 % 101 - 50.25, n * 53 % 97 - 48.5) for n in range(400)]
    save("a.csv", [["a", "b", "y"], *([a * 1e12, b * 1e-6, a > b] for a, b in points), ["inf", 0, True]])
    thalweg("train a.csv -t y")
    assert json.loads(thalweg("evaluate a.thalweg a.csv --json").out)["accuracy"] > 0.95
    (row,) = thalweg("predict a.thalweg --probabilities", stdin="a,b\n1e300,-1e300\n").rows
    chances = [float(row[f"probability_{label}"]) for label in (False, True)]
    assert min(chances) >= 0
    assert sum(chances) == pytest.approx(1)


def test_another_column_never_stands_in_for_the_text(thalweg, models):
    Path("new.csv").write_text("a lovely film\na dull film\n")
    assert thalweg("predict", models / "two.thalweg", "new.csv").refuses("'text'", "--format text")


def test_plain_lines_are_not_taken_for_svmlight(thalweg, models):
    assert len(thalweg("predict", models / "two.thalweg", stdin="at 5:30\nby 6:45\n").rows) == 2


def test_a_partitioned_folder_keeps_its_partitions_column(thalweg):
    shops, x = np.arange(300) % 3, np.random.default_rng(0).random(300)
    rows = pd.DataFrame({"shop": np.array(["Ash", "Elm", "Oak"])[shops], "x": x, "y": 10 * shops + x})
    rows.to_parquet("sales", partition_cols=["shop"])
    thalweg("train sales -t y -o m")
    assert json.loads(thalweg("evaluate m sales --json").out)["r2"] > 0.95


@pytest.fixture
def tagged():
    """Three inputs, and for each a label that says whether it is high. An eighth of the rows have none."""
    x = np.random.default_rng(0).choice([0.1, 0.9], (240, 3)) + np.random.default_rng(1).random((240, 3)) / 10
    return pd.DataFrame(x, columns=list("abc")), (x > 0.5).astype(int)


@pytest.mark.parametrize(
    ("name", "kind", "flags"),
    [
        ("a.jsonl", int, ""),
        ("a.jsonl", bool, "--stream"),
        ("a.parquet", float, ""),
        ("a.csv", int, "--label-separator ,"),
    ],
)
def test_lists_of_zeros_and_ones_have_a_label_for_each_place(thalweg, tagged, name, kind, flags):
    x, y = tagged
    rows = x.assign(y=y.astype(kind).tolist())
    rows.to_json("a.jsonl", orient="records", lines=True), rows.to_parquet("a.parquet")
    rows.to_csv("a.csv", index=False)
    shown = thalweg(f"train {name} -t y -o m {flags}")
    assert shown.status == 0, shown.err
    assert (load("m").predict(x) == y).all()
    assert json.loads(thalweg(f"evaluate m {name} --json").out)["micro_f1"] == 1


def test_lists_that_are_neither_labels_nor_indicators_are_refused(thalweg, tagged):
    x, y = tagged
    x.assign(y=[*y[:-1].tolist(), [1, 0]]).to_json("a.jsonl", orient="records", lines=True)
    assert thalweg("train a.jsonl -t y").refuses("3 zeros and ones", "row 240")
    x.assign(y=x.round(2).to_numpy().tolist()).to_json("a.jsonl", orient="records", lines=True)
    assert thalweg("train a.jsonl -t y").refuses("--task regression")
    thalweg(f"train a.jsonl -t y --task regression {QUICK}")
    assert load("a.thalweg").predict(x).shape == (240, 3)


def test_svmlight_rows_with_no_label_teach_that_none_applies(thalweg, tagged):
    x, y = tagged
    dump_svmlight_file(x, y, "a.svm", multilabel=True)
    assert "240 rows from" in thalweg("train a.svm").err
    assert thalweg("predict a.thalweg a.svm").column("prediction").count("") == (y.sum(axis=1) == 0).sum() > 9


def test_a_few_svmlight_values_cannot_ask_for_a_vast_network(thalweg):
    Path("a.svm").write_text("1 1:1\n0 16777216:1\n")
    assert thalweg("train a.svm").refuses("16,777,216", "1,048,576", "without gaps")


def test_svmlights_cost_weighs_its_row(thalweg):
    Path("a.svm").write_text("".join(f"+1 cost:9 1:{n}\n-1 1:{n}\n" for n in range(1, 101)))
    thalweg("train a.svm")
    chances = thalweg("predict a.thalweg a.svm --probabilities").column("probability_+1")
    assert np.mean(list(map(float, chances))) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(("first", "noted"), [("m2", True), ("[m²]", True), ("?", False)])
def test_a_row_of_units_is_answered_with_a_note(thalweg, save, houses, first, noted):
    header, *rows = houses()
    save("a.csv", [header, [first, "", "", "", "0"], *rows])
    thalweg(f"train a.csv -t price {QUICK}")
    save("a.csv", [header, [first, "", "", "", ""], *rows])
    result = thalweg("predict a.thalweg a.csv")
    assert len(result.rows) == 201
    assert ("looks like units" in result.err) == noted


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text(st.sampled_from("ab ,;\t\"'\n\r\\#=é中\x85\u2028"), max_size=8), min_size=1, max_size=6)
)
def test_one_row_comes_out_for_each_row_in(thalweg, save, models, texts):
    save("a.csv", [["id", "text"], *enumerate(texts)])
    Path("a.jsonl").write_text("".join(json.dumps({"id": n, "text": t}) + "\n" for n, t in enumerate(texts)))
    Path("a.txt").write_text("".join(" ".join(text.splitlines()) + "\n" for text in texts), "utf-8")
    table = thalweg("predict --keep id", models / "two.thalweg", "a.csv")
    assert table.column("id") == list(map(str, range(len(texts))))
    assert thalweg("predict --keep id", models / "two.thalweg", "a.jsonl").rows == table.rows
    lines = thalweg("predict --format text", models / "two.thalweg", "a.txt")
    assert lines.column("probability") == table.column("probability")
