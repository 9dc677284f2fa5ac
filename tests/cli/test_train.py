import inspect
import json
import signal
from pathlib import Path

import numpy as np
import pytest

from thalweg import Classifier, Regressor, load
from thalweg._cli.output.progress import ProgressDisplay
from thalweg._training import pipeline


def test_train_says_what_it_found_and_ends_with_the_score(thalweg, save, reviews):
    save("reviews.csv", [*reviews(), ["no label", ""], ["", ""]])
    result = thalweg("train reviews.csv --target LABEL")
    assert "120 rows from reviews.csv; left out 1 row with no label and 1 empty row" in result.err
    assert "2 classes: good 50%, bad 50%" in result.err
    assert "1 text: text" in result.err
    assert "learning rate" in result.err
    assert "accuracy 100.0%" in result.out
    assert "a constant guess gets 50.0%" in result.out
    assert sorted(path.name for path in Path().iterdir()) == ["reviews.csv", "reviews.thalweg"]


def test_an_embedding_is_suggested_for_few_texts_alone(thalweg, models):
    assert "--embedding intfloat/e5-small-v2" in thalweg("train -t label", models / "two.csv").err
    assert "--embedding" not in thalweg("train -t price --epochs 1", models / "number.csv").err


def test_every_parameter_is_a_flag(thalweg, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    shown = thalweg("train --help").out
    for name in inspect.signature(Classifier).parameters:
        assert f"--{name.replace('_', '-')}" in shown


def test_flags_are_obeyed(thalweg, save, houses):
    save("h.csv", houses())
    flags = "--hidden 8,4 --activation tanh --optimizer adam --learning-rate 1e-2 --batch-size 16 --epochs 3"
    assert (
        thalweg(f"train h.csv -t price --roles town=text --ignore agent,sold --no-shuffle {flags}").status
        == 0
    )
    model = load("h.thalweg")
    wanted = {
        "activation": "tanh",
        "optimizer": "adam",
        "learning_rate": 0.01,
        "batch_size": 16,
        "shuffle": False,
    }
    assert isinstance(model, Regressor)
    assert {name: model.recipe_[name] for name in wanted} == wanted
    assert [len(bias) for bias in model.biases_] == [8, 4, 1]
    assert [column.role for column in model._model.encoder.columns] == ["number", "text", "ignore", "ignore"]


@pytest.mark.parametrize(
    ("flag", "held_out"), [("--group agent", None), ("--time sold", None), ("--validation v.csv", 30)]
)
def test_the_user_can_decide_what_is_held_out(thalweg, save, houses, monkeypatch, flag, held_out):
    save("h.csv", houses())
    save("v.csv", [row[::-1] for row in houses(30)])
    fit, given = pipeline.fit, {}
    monkeypatch.setattr(pipeline, "fit", lambda rows, *more: given.update(vars(rows)) or fit(rows, *more))
    assert thalweg(f"train h.csv -t price --epochs 2 --weight area {flag}").status == 0
    assert given["sample_weight"].tolist() == [row[0] for row in houses()[1:]]
    if held_out:
        assert load("h.thalweg")._model.summary.held_out_rows == held_out
    elif "group" in flag:
        assert given["groups"].to_pylist()[:2] == ["agent 0", "agent 1"]
    else:
        assert np.diff(given["times"][:2]) == 32 * 86_400


def test_a_row_of_totals_and_an_index_column_are_not_learned_from(thalweg, save, houses):
    rows = [[town, area, price] for area, town, _, _, price in houses()]
    save("h.csv", [*rows, ["Total", 23000, 56000]])
    assert "200 rows from h.csv; left out 1 row of totals" in thalweg("train h.csv -t price --epochs 1").err
    save("h.csv", [[index or "", *row] for index, row in enumerate(rows)])
    assert "no name in the header: '1'" in thalweg("train h.csv -t price --epochs 1").err
    assert [column.name for column in load("h.thalweg")._model.encoder.columns] == ["town", "area"]


def test_fasttext_and_folders_need_no_target(thalweg, reviews):
    Path("lines.txt").write_text("".join(f"__label__{label} {text}\n" for text, label in reviews()[1:]))
    for index, (text, label) in enumerate(reviews()[1:]):
        Path("folder", label).mkdir(parents=True, exist_ok=True)
        Path("folder", label, f"{index}.txt").write_text(text)
    for trained, tried in (("lines.txt", "folder"), ("folder", "lines.txt")):
        assert thalweg(f"train {trained} -o m.thalweg").status == 0
        assert json.loads(thalweg(f"evaluate m.thalweg {tried} --json").out)["accuracy"] == 1


def test_svmlight_indices_mean_at_prediction_what_they_meant_in_training(thalweg):
    Path("a.svm").write_text("".join(f"+1 0:{n % 3} 1:1.{n}\n-1 2:1.{n}\n" for n in range(50)))
    assert thalweg("train a.svm").status == 0
    result = thalweg("predict a.thalweg", stdin="0 1:1.5\n0 2:1.5 9:1\n")
    assert result.column("prediction") == ["+1", "-1"]
    assert "never saw" in result.err


def test_raw_columns_are_matched_by_name_at_prediction(thalweg, save):
    save("r.csv", [["a", "b", "y"], *([n % 7, n % 5, 2 * (n % 7) - n % 5] for n in range(70))])
    flags = "--roles raw --recipe textbook --hidden 0 --epochs 300 --task regression"
    assert thalweg(f"train r.csv -t y {flags}").status == 0
    assert float(thalweg("predict r.thalweg", stdin="b,a\n1,3\n").column("prediction")[0]) == pytest.approx(
        5, abs=0.1
    )


@pytest.mark.parametrize(
    ("flags", "phrases"),
    [
        ("", ["--target", "'text', 'label'"]),
        ("-t lable", ["Did you mean 'label'", "--no-header"]),
        ("-t text", ["unique in every row"]),
        ("-t label --ignore text", ["no column to learn from"]),
        ("-t label --ignore label", ["is the target"]),
        ("-t label --task regression", ["Regression needs numbers"]),
        ("-t label --task clustering", ["--task"]),
        ("-t label --task multilabel", ["--label-separator"]),
        ("-t label --hidden wide", ["--hidden", "128,64"]),
        ("-t label --learning-rate -1", ["--learning-rate", "positive"]),
        ("-t label --activation swish", ["--activation", "relu"]),
        ("-t label --roles text", ["--roles zip=category"]),
        ("-t label --weight text --roles text=text", ["--weight needs numbers"]),
        ("-t label --hidden 8,-1", ["--hidden", "0 for no hidden layer"]),
        ("-t label --dropout 1.5", ["--dropout cannot be 1.5"]),
        ("-t label --seed -1", ["seed cannot be -1"]),
        ("-t label --group text --time text", ["only one"]),
        ("-t label --epoch 3", ["--epochs"]),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_leaves_no_file(thalweg, save, reviews, flags, phrases):
    save("r.csv", reviews())
    assert thalweg(f"train r.csv {flags}").refuses(*phrases)
    assert [path.name for path in Path().iterdir()] == ["r.csv"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("text,label\n", "no rows"),
        ("text,label\na,\n", "no rows with a label"),
        ("text,label\na,x\nb,x\n", "one class"),
    ],
)
def test_rows_that_teach_nothing_are_refused(thalweg, content, cause):
    assert thalweg("train - -t label", stdin=content).refuses(cause)


def test_a_message_counts_the_rows_that_were_left_out(thalweg, save, houses):
    rows = houses()
    rows[1][-1], rows[9][-1] = "", "ask us"
    save("h.csv", rows)
    assert thalweg("train h.csv -t price --task regression").refuses("'ask us' in row 9")


def test_divergence_names_the_rates_and_spares_the_earlier_model(thalweg, save, houses):
    save("h.csv", houses())
    Path("h.thalweg").write_text("earlier")
    assert thalweg("train h.csv -t price --optimizer sgd --learning-rate 1000").refuses("1000", "stable rate")
    assert Path("h.thalweg").read_text() == "earlier"


def test_ctrl_c_saves_the_best_so_far_and_resume_ends_as_an_unbroken_run(thalweg, save, houses, monkeypatch):
    save("h.csv", houses())
    command = "train h.csv -t price --epochs 30 --learning-rate 0.01"
    assert thalweg(command).status == 0
    unbroken, finished = load("h.thalweg"), Path("h.thalweg").read_bytes()

    def interrupt(self, done, total, text):
        if total / 2 <= done < total:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(ProgressDisplay, "advance", interrupt)
        stopped = thalweg(command)
    assert stopped.status == 130
    assert "--resume" in stopped.err
    assert Path("h.thalweg").read_bytes() == finished
    assert len(thalweg("predict h.partial.thalweg h.csv").rows) == 200

    assert thalweg(f"{command} --seed 1 --resume").refuses("changed")
    assert thalweg(f"{command} --resume").status == 0
    np.testing.assert_array_equal(load("h.thalweg").weights_[0], unbroken.weights_[0])
    assert not Path("h.thalweg.checkpoint").exists()


@pytest.mark.parametrize("way", ["--stream", "--no-stream"])
def test_validation_rows_that_are_training_rows_too_get_a_warning(thalweg, save, houses, way):
    header, *rows = houses(300)
    save("h.csv", [header, *rows[:200]])
    for first, warned in ((200, False), (150, True)):
        save("v.csv", [header, *rows[first:]])
        said = thalweg(f"train h.csv -t price --epochs 1 --hidden 4 -q --validation v.csv {way}").err
        assert ("validation rows are training rows too" in said) == warned
