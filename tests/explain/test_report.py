import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import thalweg
from thalweg._cli import main
from thalweg._errors import InputError
from thalweg._training.progress import Observer

GOOD, BAD = '<img src=x onerror="alert(1)">', "</script><b>bad"


def reviews(rows, seed=0):
    """One review in ten has the wrong label."""
    random = np.random.default_rng(seed)
    kind = random.integers(2, size=rows)
    texts = [
        f"{['awful', 'lovely'][k]} {' '.join(f'w{n}' for n in random.integers(200, size=6))} <i>x</i>"
        for k in kind
    ]
    return texts, np.array([BAD, GOOD])[kind ^ (random.random(rows) < 0.1)]


@pytest.fixture(scope="module")
def model():
    return thalweg.Classifier(random_state=0).fit(*reviews(500))


@pytest.fixture
def read(tmp_path):
    """The words of a model's report."""

    def report(model, *rows):
        model.report(tmp_path / "page.html", *rows)
        return words_of(tmp_path / "page.html")

    return report


def words_of(path):
    body = path.read_text("utf-8").partition("<body>")[2].partition("<script>")[0]
    return " ".join(re.sub("<[^>]*>", " ", body).split())


def test_it_leads_with_the_score_against_a_constant_guess(model, read):
    X, y = reviews(300, 1)
    text = read(model, X, y)
    assert f"Its accuracy is {model.score(X, y):.1%} on 300 given rows, where a constant guess gets" in text
    assert "quotes rows of the data" in text
    assert "--embedding sentence-transformers/all-MiniLM-L6-v2" in text


def test_a_loaded_model_needs_no_rows_and_quotes_none(model, read, tmp_path):
    model.save(tmp_path / "model")
    text = read(thalweg.load(tmp_path / "model"))
    assert "held-out rows, where a constant guess" in text
    assert "of the movement" in text
    assert text.count("This needs labelled rows") == 4
    assert "quotes rows" not in text


def test_training_rows_are_not_passed_off_as_a_test(model, read):
    text = read(model, *reviews(500))
    assert "rows that it seems to have trained on" in text
    assert f"Its accuracy is {model._model.summary.score:.1%}" in text


def test_rows_need_their_labels(model, read):
    with pytest.raises(InputError, match="Give both"):
        read(model, ["lovely"])
    with pytest.raises(InputError, match="X has 1 rows but y has 2"):
        read(model, ["lovely"], [GOOD, BAD])


def test_it_tells_overfitting_from_underfitting(read):
    x = np.random.default_rng(0).normal(size=(400, 8))
    settings = {"roles": "raw", "random_state": 0, "dropout": 0, "weight_decay": 0, "hidden": (64,)}
    noise = np.random.default_rng(1).normal(size=400)
    text = read(thalweg.Regressor(epochs=100, learning_rate=0.02, **settings).fit(x, noise))
    assert "not clearly better than a constant guess" in text
    assert "It overfitted" in text
    text = read(thalweg.Regressor(epochs=3, learning_rate=0.001, **settings).fit(x, x[:, 0]))
    assert "It underfitted" in text
    assert "--epochs 6" in text


def test_dead_units_are_counted_and_a_set_rate_meets_its_limit(read):
    x = np.random.default_rng(0).normal(size=(40, 2))
    init = [np.ones((2, 3)), np.ones((3, 1))], [np.array([0.0, -99, -99]), np.zeros(1)]
    model = thalweg.Regressor(recipe="textbook", init=init, learning_rate=0.01, epochs=5).fit(x, x[:, 0])
    text = read(model, x, x[:, 0])
    assert "Layer 1: 2 of 3" in text
    assert re.search(r"times the limit of [\d.]+, measured at the end", text)


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize("task", ["many", "multilabel", "outputs", "partial"])
def test_every_task_draws_in_a_browser(task, open_page, tmp_path):
    texts, _ = reviews(240)
    X = pd.DataFrame({GOOD: texts, BAD: [BAD, GOOD, "c"] * 80, "size": np.arange(240.0) % 50})
    y = {
        "many": np.arange(240) % 12,
        "multilabel": [[GOOD], [GOOD, BAD], []] * 80,
        "outputs": np.arange(480.0).reshape(240, 2),
        "partial": [GOOD, BAD] * 120,
    }[task]
    model = (thalweg.Regressor if task == "outputs" else thalweg.Classifier)(random_state=0, epochs=3).fit(
        X, y
    )
    if task == "partial":
        model.partial_fit(X[:20], ["new"] * 20)
    model.report(tmp_path / "page.html", X, y)
    page = open_page(tmp_path / "page.html", width=390)
    assert page.locator(".js-plotly-plot").count() == page.locator("[id^=chart-]").count() >= 7
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("img").count() == 0


def test_the_controls_work_and_markup_stays_text(model, open_page, tmp_path):
    model.report(tmp_path / "page.html", *reviews(300, 1))
    page = open_page(tmp_path / "page.html")
    assert page.locator("#chart-surface .contourlevel").count() > 5
    assert page.locator(".findings th").first.inner_text() == f"Towards {GOOD}"
    assert page.locator(".mistake p").first.inner_text().endswith("<i>x</i>")
    assert page.locator(".mistake mark.for").first.inner_text() in ("awful", "lovely")
    assert page.locator("img, .mistake i").count() == 0

    rows = page.locator(".findings tbody tr:visible")
    before = rows.count()
    page.click("#more")
    assert rows.count() > before
    page.click("#proven")
    assert set(rows.locator(".pill").all_inner_texts()) == {"evidence"}
    page.fill("#search", "LOVELY")
    assert rows.count() > 0
    assert all("lovely" in text for text in rows.all_inner_texts())


def test_a_fitted_model_draws_itself_in_a_notebook(model):
    card = ElementTree.fromstring(model._repr_mimebundle_()["text/html"])
    assert {"lovely", "evidence", GOOD[:11] + "…"} <= set(card.itertext())
    assert card.find(".//{*}polyline") is not None
    assert "Classifier" in thalweg.Classifier()._repr_html_()


def test_the_trial_is_of_the_model_before_the_refit_and_changes_nothing(model):
    observer = Observer()
    observer.wants_trial = True
    again = thalweg.Classifier(random_state=0)._fit(*reviews(500), observer=observer)
    np.testing.assert_array_equal(again.weights_[0], model.weights_[0])
    earlier, X, y, _ = observer.trial
    assert again.recipe_["refitted"]
    assert len(earlier.weights[0]) < len(again.weights_[0])
    assert np.mean(earlier.labels.decode(earlier.outputs(X)) == y) == pytest.approx(
        model._model.summary.score
    )


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    texts, labels = reviews(300)
    pd.DataFrame({"text": texts, "label": np.where(labels == GOOD, "[red]good\x1b", "bad")}).to_csv(
        "a.csv", index=False
    )

    def run(*arguments):
        return main(list(arguments)), *capsys.readouterr()

    return run


def test_the_command_reports_and_explains(command, tmp_path):
    status, out, _ = command("train", "a.csv", "-t", "label", "--seed", "0", "--report", "a.html")
    assert status == 0
    assert "a.html" in out
    assert "held-out rows, with the model from before its refit" in words_of(tmp_path / "a.html")

    model = thalweg.load("a.thalweg")
    assert json.loads(command("explain", "a.thalweg", "--json")[1]) == model.explain()
    row = json.loads(command("explain", "a.thalweg", "--json", "--text", "so lovely")[1])
    assert [row] == model.explain_rows(["so lovely"])
    assert re.search(r"lovely +\[red\]good\\x1b +evidence", command("explain", "a.thalweg")[1])
    assert re.search(r"an empty text.*\n +lovely +\+", command("explain", "a.thalweg", "--text", "lovely")[1])


@pytest.mark.parametrize("page", ["missing/a.html", "a.csv", "a.thalweg", "."])
def test_a_bad_report_path_is_refused_before_training(command, page, tmp_path):
    status, _, error = command("train", "a.csv", "-t", "label", "--report", page)
    assert status == 2
    assert "Give -o" not in error
    assert not (tmp_path / "a.thalweg").exists()
