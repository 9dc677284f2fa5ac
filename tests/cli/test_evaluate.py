import json

import pytest


@pytest.mark.parametrize(
    ("name", "metric", "rows"),
    [("two", "accuracy", 120), ("several", "precision_at_1", 120), ("number", "r2", 200)],
)
def test_evaluate_needs_no_flags_for_a_file_like_the_training_one(thalweg, models, name, metric, rows):
    paths = models / f"{name}.thalweg", models / f"{name}.csv"
    result = json.loads(thalweg("evaluate --json", *paths).out)
    assert (result["metric"], result["rows"]) == (metric, rows)
    assert result[metric] > 0.95
    assert f"on {rows} rows" in thalweg("evaluate", *paths).out


def test_unlabelled_rows_are_counted_and_unknown_labels_are_misses(thalweg, models):
    content = "text,truth\nsuperb,good\nawful,good\ndull,BAD \nfine,great\nfine,\n,\n"
    result = thalweg("evaluate --json --target truth", models / "two.thalweg", "-", stdin=content)
    scores = json.loads(result.out)
    assert (scores["rows"], scores["rows_left_out"], scores["accuracy"]) == (4, 2, 0.5)
    assert "1 row with no label and 1 empty row" in result.err
    shown = thalweg("evaluate --target truth", models / "two.thalweg", "-", stdin=content).out
    assert all(
        part in shown for part in ("accuracy 50.0%", "macro-F1", "taken for", "--min-confidence", "'great'")
    )


def test_a_file_without_the_target_lists_its_columns(thalweg, models):
    assert thalweg("evaluate", models / "two.thalweg", "-", stdin="text,y\na,b\n").refuses("--target", "'y'")


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_labels_are_never_markup_or_escapes(thalweg, models, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    trained = thalweg("train -t label", models / "three.csv").err
    for shown in (trained, thalweg("evaluate three.thalweg", models / "three.csv").out):
        assert "[red]\\x1b[2J" in shown
        assert "\x1b[2J" not in shown
