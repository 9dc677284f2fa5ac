import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from subprocess import PIPE

import pandas as pd
import pyarrow.parquet as pq
import pytest

import thalweg as library
from thalweg import Classifier, load
from thalweg._reading import limits

TEXTS = ["a lovely superb film", "", "dull and awful", "zzz"]
LINES = "".join(f"{text}\n" for text in TEXTS)


def test_plain_text_gets_a_row_for_each_line_as_python_would_answer(thalweg, models):
    result = thalweg("predict", models / "two.thalweg", stdin=LINES)
    model = load(models / "two.thalweg")
    assert list(result.rows[0]) == ["prediction", "probability"]
    assert result.column("prediction") == model.predict(TEXTS).tolist()
    assert list(map(float, result.column("probability"))) == model.predict_proba(TEXTS).max(axis=1).tolist()


def test_batches_change_nothing_and_kept_columns_stay_in_step(thalweg, models, save, monkeypatch):
    save("new.csv", [["Text", "id"], *([TEXTS[n % 4], f"{n:03}"] for n in range(60)), ["", ""]])
    whole = thalweg("predict --keep ID", models / "two.thalweg", "new.csv")
    monkeypatch.setattr(limits, "BATCH_BYTES", 300)
    assert thalweg("predict --keep ID", models / "two.thalweg", "new.csv").out == whole.out
    assert whole.column("id") == [*(f"{n:03}" for n in range(60)), ""]


def test_no_rows_give_only_a_header(thalweg, models):
    assert thalweg("predict", models / "two.thalweg", stdin="id,text\n").out == "prediction,probability\n"


def test_probabilities_threshold_and_min_confidence(thalweg, models):
    model = models / "two.thalweg"
    for row in thalweg("predict --probabilities", model, stdin=LINES).rows:
        assert float(row["probability_bad"]) + float(row["probability_good"]) == pytest.approx(1)
        assert row["probability"] == row[f"probability_{row['prediction']}"]
    assert set(thalweg("predict --threshold 1", model, stdin=LINES).column("prediction")) == {"bad"}
    sure = thalweg("predict --min-confidence 0.8", model, stdin=LINES)
    assert sure.column("prediction") == ["good", "", "bad", ""]
    assert "2 of 4" in sure.err


def test_several_labels_are_joined_in_csv_and_lists_in_json(thalweg, models):
    text = "the film was fine lovely\n"
    (row,) = thalweg("predict", models / "several.thalweg", stdin=text).rows
    record = json.loads(thalweg("predict --output-format jsonl", models / "several.thalweg", stdin=text).out)
    assert sorted(record["prediction"]) == ["a", "b"]
    assert row["prediction"].split(";") == record["prediction"]
    assert record["probability"][0] >= record["probability"][1] > 0.5


def test_formulas_are_defused_in_csv_and_exact_elsewhere(thalweg, models):
    kept = ["@SUM(A1)", "+1", "-2+3", " =A1", "a\rb", "-1.5e3", "-"]
    texts = ["fine lovely", "awful dull"] + ["weird"] * 5
    Path("new.jsonl").write_text(
        "".join(json.dumps({"text": t, "=id": k}) + "\n" for t, k in zip(texts, kept, strict=True))
    )
    for name in ("out.csv.gz", "out.jsonl", "out.json", "out.parquet"):
        assert thalweg(f"predict --keep =id -o {name}", models / "three.thalweg", "new.jsonl").status == 0
    written = pd.read_csv("out.csv.gz", dtype=str)
    assert written["'=id"].tolist() == ["'@SUM(A1)", "+1", "'-2+3", "' =A1", "a\rb", "-1.5e3", "-"]
    assert written["prediction"].tolist()[:2] == ["'=1+1", "-1"]
    exact = pq.read_table("out.parquet").to_pylist()
    assert ([row["=id"] for row in exact], exact[0]["prediction"]) == (kept, "=1+1")
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == exact
    assert json.loads(Path("out.json").read_text()) == exact


def test_columns_are_matched_by_name_or_without_a_header_by_position(thalweg, models):
    model = models / "number.thalweg"
    named = thalweg("predict", model, stdin="Town;sold;agent;AREA;x\nElm;2024-03-03;agent 2;100,5;\n")
    assert float(named.column("prediction")[0]) == pytest.approx(301, rel=0.1)
    assert thalweg("predict --no-header", model, stdin="100.5,Elm,2024-03-03,agent 2\n").rows == named.rows
    assert thalweg("predict", model, stdin="town,sold,agent\nElm,,\n").refuses("'area'", "missing")


def test_a_bad_cell_in_a_late_batch_is_named_and_spares_the_earlier_output(
    thalweg, models, save, houses, monkeypatch
):
    rows = houses()
    rows[150][0] = "large"
    save("new.csv", rows)
    Path("out.csv").write_text("earlier")
    monkeypatch.setattr(limits, "BATCH_BYTES", 2000)
    assert thalweg("predict -o out.csv", models / "number.thalweg", "new.csv").refuses("'large' in row 150")
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["new.csv", "out.csv"]


@pytest.mark.parametrize(
    ("model", "flags", "phrase"),
    [
        ("three", "--threshold 0.3", "--min-confidence"),
        ("two", "--threshold 80", "from 0 to 1"),
        ("two", "--min-confidence nan", "from 0 to 1"),
        ("number", "--probabilities", "predicts a number"),
        ("number", "--min-confidence 0", "predicts a number"),
        ("number", "--top 2", "predicts a number"),
        ("two", "--top 0", "such as 3"),
        ("two", "--label ugly", "'bad', 'good'"),
        ("two", "--interval 90", "between 0 and 1"),
        ("two", "--n-jobs 0", "--n-jobs cannot be 0"),
        ("two", "--keep id", "no column 'id'"),
        ("two", "-o out.xlsx", "Write .csv"),
    ],
)
def test_a_flag_that_does_not_fit_is_refused(thalweg, models, model, flags, phrase):
    assert thalweg(f"predict {flags}", models / f"{model}.thalweg", models / f"{model}.csv").refuses(phrase)


def test_swapped_arguments_are_refused_by_name(thalweg, models):
    assert thalweg("predict", models / "two.csv", models / "two.thalweg").refuses("two.csv")
    assert thalweg("predict", models / "two.thalweg", models / "three.thalweg").refuses("is a model")


def test_a_model_from_python_works_in_the_command(thalweg, reviews, models):
    texts, labels = zip(*reviews()[1:], strict=True)
    Classifier(random_state=0).fit(list(texts), [label == "good" for label in labels]).save("m.thalweg")
    assert thalweg("predict m.thalweg", stdin="superb\nawful\n").column("prediction") == ["true", "false"]


def test_with_a_label_the_probability_and_the_threshold_are_that_class_s(thalweg, models):
    two, three = models / "two.thalweg", models / "three.thalweg"
    result = thalweg("predict --label BAD --probabilities", two, stdin=LINES)
    assert result.column("probability") == result.column("probability_bad")
    assert result.column("prediction") == thalweg("predict", two, stdin=LINES).column("prediction")
    assert set(thalweg("predict --label bad --threshold 1", two, stdin=LINES).column("prediction")) == {
        "good"
    }
    assert set(thalweg("predict --label -1 --threshold 0", three, stdin=LINES).column("prediction")) == {"-1"}
    assert "-1" not in thalweg("predict --label -1 --threshold 1", three, stdin=LINES).column("prediction")
    (row,) = thalweg(
        "predict --label d --threshold 0", models / "several.thalweg", stdin="fine lovely\n"
    ).rows
    assert (sorted(row["prediction"].split(";")), float(row["probability"]) < 0.5) == (["a", "b", "d"], True)


def test_top_ranks_the_labels_and_stops_at_the_last(thalweg, models):
    model = load(models / "three.thalweg")
    out = thalweg("predict --top 5 --output-format json", models / "three.thalweg", stdin=LINES).out
    for row, probabilities in zip(json.loads(out), model.predict_proba(TEXTS), strict=True):
        ranked = [(row[f"top_{rank}_probability"], row[f"top_{rank}"]) for rank in (1, 2, 3)]
        assert ranked == sorted(zip(probabilities, model.classes_, strict=True), key=lambda pair: -pair[0])
        assert "top_4" not in row


def test_reasons_count_towards_the_label_or_else_the_prediction(thalweg, models):
    def first_reason(flags):
        row, blank = thalweg(
            f"predict --reasons 2 {flags}", models / "two.thalweg", stdin="a superb\n\n"
        ).rows
        assert blank["reason_1"] == blank["reason_2_contribution"] == ""
        return row["prediction"], row["reason_1"], float(row["reason_1_contribution"]) > 0

    assert first_reason("") == ("good", "superb", True)
    assert first_reason("--label bad") == ("good", "superb", False)
    assert first_reason("--threshold 1") == ("bad", "superb", False)
    house = "area,town,sold,agent\n199,Ash,2024-03-03,agent 2\n"
    assert thalweg("predict --reasons 1", models / "number.thalweg", stdin=house).column("reason_1") == [
        "area = 199"
    ]


def test_a_reason_is_never_a_formula(thalweg, save):
    save("d.csv", [["=A1", "n", "label"], *([kind, n, kind] for n in range(20) for kind in "xy")])
    assert thalweg("train d.csv -t label -o m.thalweg --epochs 20 --n-jobs 1").status == 0
    assert thalweg("predict m.thalweg d.csv --reasons 1").column("reason_1")[0] == "'=A1 = x"


def test_the_number_of_cores_changes_nothing(thalweg, models):
    one, both = (
        thalweg(f"predict --n-jobs {n}", models / "two.thalweg", stdin=LINES * 9000) for n in (1, -1)
    )
    assert (len(one.rows), one.out) == (36_000, both.out)


@pytest.mark.parametrize(
    ("flags", "header", "line"),
    [("", "", "{}"), ("--keep id", "id,text\n", "7,{}"), ("--output-format jsonl", "", '{{"text": "{}"}}')],
)
def test_each_line_of_a_pipe_is_answered_before_the_next_is_sent(models, flags, header, line):
    command = [sys.executable, "-m", "thalweg", "predict", models / "two.thalweg", *flags.split()]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=buffered) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        process.stdin.write(header)
        for text, label in [("superb", "good"), ("dull", "bad"), ("lovely", "good")]:
            print(line.format(text), file=process.stdin, flush=True)
            assert label in next(answer for answer in process.stdout if "prediction," not in answer)
        watchdog.cancel()
    assert process.returncode == 0


def test_times_in_nanoseconds_are_kept_by_a_process_that_has_no_pandas(models, tmp_path):
    pd.DataFrame({"at": pd.to_datetime([123_456_789]), "text": "superb"}).to_parquet(tmp_path / "new.parquet")
    command = [sys.executable, "-m", "thalweg", "predict", models / "two.thalweg", tmp_path / "new.parquet"]
    out = subprocess.check_output([*command, "--keep", "at", "--output-format", "jsonl"])
    assert json.loads(out)["at"] == "1970-01-01 00:00:00.123456789"


def test_reasons_name_their_class_and_supporting_ones_spoke_for_it(thalweg, models):
    def reasons(flags):
        result = thalweg(f"predict --reasons 3 {flags}", models / "two.thalweg", stdin="superb lovely dull\n")
        (row,) = result.rows
        named = {row[f"reason_{k}"]: row[f"reason_{k}_contribution"] for k in (1, 2, 3)}
        return row["reasons_for"], {name: float(size) > 0 for name, size in named.items() if name}

    assert reasons("") == ("good", {"superb": True, "lovely": True, "dull": False})
    assert reasons("--supporting") == ("good", {"superb": True, "lovely": True})
    assert reasons("--label bad --supporting") == ("bad", {"dull": True})
    assert thalweg("predict --supporting", models / "two.thalweg", stdin="a\n").refuses("--reasons")
    assert thalweg("predict --reasons 1 --supporting", models / "number.thalweg", "-").refuses("classes")


def test_the_end_of_a_very_long_text_is_one_reason(models):
    (row,) = library.load(models / "two.thalweg").explain_rows(
        ["dull plot " * 30_000 + "dull superb"], "good"
    )
    parts = {part["feature"]: part["contribution"] for part in row["contributions"]}
    assert parts.keys() == {"dull", "plot", "text after its first 200,000 characters"}
    assert parts["dull"] < 0 < parts["text after its first 200,000 characters"]
    assert sum(parts.values()) == pytest.approx(row["output"] - row["baseline"])


def test_a_duration_is_written_with_its_unit_and_read_from_the_days_of_a_workbook(thalweg):
    waits = pd.DataFrame({"wait": pd.to_timedelta(range(90, 7290, 60), unit="s")})
    Classifier(epochs=3, random_state=0).fit(waits, waits.index > 60).save("m")
    waits.to_parquet("waits.parquet")
    waits.to_excel("waits.xlsx")
    typed, days = (thalweg(f"predict m waits.{kind} --keep wait --reasons 1") for kind in ("parquet", "xlsx"))
    assert (typed.rows[0]["wait"], typed.rows[0]["reason_1"]) == ("0 days 00:01:30", "wait = 0 days 00:01:30")
    assert "read as days" in days.err
    assert list(map(float, days.column("probability"))) == pytest.approx(
        list(map(float, typed.column("probability")))
    )
