import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pages import words_of

import thalweg
from thalweg._cli import main
from thalweg._errors import InputError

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
def read(report_on):
    """The words of a model's report."""
    return lambda *arguments: words_of(report_on(*arguments))


def test_it_leads_with_the_score_against_a_constant_guess(model, read):
    X, y = reviews(300, 1)
    text = read(model, X, y)
    assert f"Its accuracy is {model.score(X, y):.1%} on 300 given rows, where a constant guess gets" in text
    assert "quotes rows of the data" in text
    assert 'embedding="intfloat/e5-small-v2"' in text
    assert "--" not in text


def test_a_loaded_model_needs_no_rows_and_quotes_none(model, read, tmp_path):
    model.save(tmp_path / "model")
    text = read(thalweg.load(tmp_path / "model"))
    assert "held-out rows, where a constant guess" in text
    assert "of the movement" in text
    assert text.count("This needs labelled rows") == 3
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


def test_dead_units_are_counted_and_a_set_rate_meets_its_limit(read):
    x = np.random.default_rng(0).normal(size=(40, 2))
    init = [np.ones((2, 3)), np.ones((3, 1))], [np.array([0.0, -99, -99]), np.zeros(1)]
    model = thalweg.Regressor(recipe="textbook", init=init, learning_rate=0.01, epochs=5).fit(x, x[:, 0])
    text = read(model, x, x[:, 0])
    assert re.search(r"dead units Layer 1 \S+ 67%", text)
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
    assert page.locator(".g-ytitle text").count() == page.locator("[id^=chart-]:not(#chart-surface)").count()


def test_the_controls_work_and_markup_stays_text(model, open_page, tmp_path):
    model.report(tmp_path / "page.html", *reviews(300, 1))
    page = open_page(tmp_path / "page.html")
    assert page.locator("#chart-surface .contourlevel").count() > 5
    assert page.locator(".findings th").first.inner_text() == f"Towards {GOOD}"
    assert page.locator(".mistake p").first.inner_text().endswith("<i>x</i>")
    assert set(page.locator(".mistake mark.for").all_inner_texts()) & {"awful", "lovely"} <= {"lovely"}
    assert {"awful", "lovely"} & set(page.locator(".mistake mark").all_inner_texts())
    assert page.locator("img, .mistake i").count() == 0

    rows = page.locator(".findings tbody tr:visible")
    before = rows.count()
    page.focus("#more")
    for _ in range(5):
        page.keyboard.press("Enter")
    assert rows.count() > before
    assert page.evaluate("document.activeElement.textContent") == "No more on this page"
    left_out = re.findall(r"leaves out ([\d,]+) weaker", page.inner_text("#findings").replace(",", ""))
    assert rows.count() + sum(map(int, left_out)) == len(model.explain())
    page.click("#proven")
    assert set(rows.locator(".pill").all_inner_texts()) == {"evidence"}
    page.fill("#search", "LOVELY")
    assert rows.count() > 0
    assert all("lovely" in text for text in rows.all_inner_texts())


def test_a_fitted_model_draws_itself_in_a_notebook(model):
    card = ElementTree.fromstring(model._repr_mimebundle_()["text/html"])
    assert {"lovely", "evidence", GOOD[:11] + "..."} <= set(card.itertext())
    assert card.find(".//{*}polyline") is not None
    assert "Classifier" in thalweg.Classifier()._repr_html_()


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

    assert "<title>Predicting label from a.csv" in (tmp_path / "a.html").read_text("utf-8")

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


def test_a_weighted_score_stands_above_a_weighted_matrix_and_mistakes_name_their_rows(command, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(800, 10)).round(3)).add_prefix("x")
    table["late"] = np.where(table.x0 + random.normal(size=800) > 1.5, "yes", "no")
    table["w"], table["order_id"] = np.where(table.late == "yes", 6, 1), [f"A{n}" for n in range(1, 801)]
    table.to_csv("b.csv", index=False)
    assert (
        command("train", "b.csv", "-t", "late", "--weight", "w", "--seed", "0", "--report", "b.html")[0] == 0
    )
    text = words_of(tmp_path / "b.html")
    a, b, c, d = map(float, re.search(r"Confusions no yes no (\S+) (\S+) yes (\S+) (\S+)", text).groups())
    assert f"Its weighted accuracy is {(a + d) / (a + b + c + d):.1%}" in text
    assert "fewer mistakes than a constant guess, by weight" in text
    assert re.search("is shuffled x0 .* ROC AUC .* Lift", text)
    places = re.findall(r"truly (\w+) row (\d+) · order_id A(\d+)", text)
    assert len(places) == text.count("The whole row") == 6
    assert all(row == name and table.late[int(row) - 1] == label for label, row, name in places)
    assert "model.report" not in text


def test_a_regression_shows_its_errors_digits_its_losss_unit_and_its_intervals_coverage(read):
    x = np.random.default_rng(0).normal(size=(900, 2))
    y = pd.Series(51.5 + x[:, 0] / 100 + np.random.default_rng(1).normal(size=900) / 1000, name="height")
    model = thalweg.Regressor(random_state=0, hidden=(8,)).fit(x[:600], y[:600])
    text = read(model, x[600:], y[600:])
    errors = np.array(re.findall(r"predicted (\S+) \((\S+) too \w+\) truly (\S+)", text), float)
    assert abs(errors[:, 0] - errors[:, 2]) == pytest.approx(errors[:, 1], rel=0.1)
    assert len(errors) == 6
    assert "squared, so the held-out" in text
    low, high = model.predict_interval(x[600:]).T
    assert f"hold {np.mean((low <= y[600:]) & (y[600:] <= high)):.1%} of these rows" in text

    model.set_params(loss="quantile", quantile=0.9).fit(x[:600], y[:600])
    assert re.search(r"Its pinball loss at 0.9 is \d+% below a constant guess", read(model))


def intents(count):
    """The first class's words are faint, and there are more strong ones than the lists hold."""
    random = np.random.default_rng(0)
    labels = ["card_arrival", *(f"a_rather_long_intent_name_{n}" for n in range(1, count))]
    places = np.arange(40 * count) % count
    texts = [" ".join(f"c{k}w{n}" for n in random.integers(60 if k else 200, size=6)) for k in places]
    return texts, np.array(labels)[places]


def test_every_class_has_its_own_findings(open_page, tmp_path):
    texts, labels = intents(25)
    thalweg.Classifier(random_state=0, epochs=4).fit(texts, labels).report(tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    assert (
        len(set(page.eval_on_selector_all(".findings tbody tr", "rows => rows.map(r => r.dataset.label)")))
        == 25
    )
    cells = page.locator(".findings tbody tr:not([hidden]) td:first-child")
    page.fill("#search", "card arrival")
    found = cells.all_text_contents()
    assert len(found) >= 8
    assert all(text.endswith("→ card_arrival") for text in found)
    page.fill("#search", "")
    page.select_option("#label", label="card_arrival")
    assert cells.all_text_contents() == found
    page.click("#proven")
    assert page.locator(".findings .rest").last.inner_text().startswith("“Evidence only” hides")


def test_on_a_phone_names_stay_whole_the_focus_stays_in_sight_and_what_is_left_out_is_counted(
    open_page, report_on
):
    texts, labels = intents(4)
    table = pd.DataFrame(
        {"text": texts, "PaperlessBillingPreference": ["ElectronicChequeMonthly", "no"] * 80}
    )
    table["more"] = [" ".join(f"v{(row * 7 + k * 13) % 900}" for k in range(40)) for row in range(160)]
    labels = np.char.replace(labels, "a_rather_long_intent_name_", "Reimbursements")
    model = thalweg.Classifier(random_state=0, epochs=4).fit(table, labels)
    page = open_page(report_on(model, table, labels), 360, 700)
    page.focus("#more")
    for _ in range(5):
        page.keyboard.press("Enter")
        assert 0 < page.locator("#more").bounding_box()["y"] < 670
    assert page.inner_text("#more") == "No more on this page"
    left_out = re.findall(r"leaves out ([\d,]+) weaker", page.inner_text("#findings"))
    on_page = set(page.locator(".findings tbody td:first-child").all_text_contents())
    listed = {f"{record['feature']} → {record['label']}" for record in model.explain()}
    assert sum(int(count.replace(",", "")) for count in left_out) == len(listed - on_page) > 0

    broken = page.evaluate(
        """() => [...document.querySelectorAll("td bdi, th bdi, h3, .pill bdi")].flatMap((name) =>
            [...name.childNodes].filter((node) => node.data).flatMap((node) =>
                [...node.data.matchAll(/[A-Za-z]{10,}/g)].filter(({ 0: word, index }) => {
                    const range = new Range();
                    range.setStart(node, index);
                    range.setEnd(node, index + word.length);
                    return new Set([...range.getClientRects()].map(({ top }) => top)).size > 1;
                }).map(String)))"""
    )
    assert broken == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    losses = model.history_["loss"]
    assert f"Training: {losses[0]:.3g} at 1, " in page.get_attribute("#chart-loss", "aria-label")
    assert page.locator("[id^=chart-]:not([role=img][aria-label])").count() == 0


def test_it_prints_whole_and_in_colour_even_from_the_dark_theme(open_page, chromium_only, tmp_path):
    if not shutil.which("pdftoppm"):
        pytest.skip("reading a PDF needs poppler's pdftoppm and pdftotext")
    texts, labels = intents(8)
    model = thalweg.Classifier(random_state=0, epochs=4).fit(texts, labels)
    model.report(
        tmp_path / "page.html", [f"{text} {'and so on ' * 60}lastword" for text in texts[:40]], labels[1:41]
    )
    page = open_page(tmp_path / "page.html", color_scheme="dark")
    paper = "document.querySelector('#chart-loss .main-svg').style.background"
    assert page.evaluate(paper) == "rgb(23, 36, 42)"
    assert max(label.bounding_box()["height"] for label in page.locator(".matrix tbody bdi").all()) < 40
    assert "lastword" not in page.locator(".mistake").first.inner_text()

    page.pdf(path=tmp_path / "page.pdf", format="A4")
    sheets = subprocess.check_output(["pdftotext", tmp_path / "page.pdf", "-"], text=True).split("\f")
    assert "".join(sheets).count("lastword") == 6
    assert "".join(sheets).count("→ a_rather") > 30
    for title, axis in [("Gradient size by layer", "gradient norm"), ("Calibration", "probability given")]:
        assert any(title in sheet and axis in sheet for sheet in sheets)
    picture = subprocess.check_output(["pdftoppm", "-r", "30", "-l", "1", tmp_path / "page.pdf"])
    pixels = np.frombuffer(picture.split(b"\n", 3)[3], np.uint8).reshape(-1, 3)
    assert (pixels == [15, 54, 68]).all(axis=1).mean() > 0.01  # the masthead
    assert (pixels > 240).all(axis=1).mean() > 0.5
    assert page.evaluate(paper) == "rgb(23, 36, 42)"
    (card,) = [sheet for sheet in sheets if "Model card" in sheet]
    assert "Predicts" in card and "trained by Thalweg" in card

    def printed():
        page.pdf(path=tmp_path / "page.pdf", format="A4")
        return subprocess.check_output(["pdftotext", tmp_path / "page.pdf", "-"], text=True)

    page.select_option("#label", label="card_arrival")
    assert "filtered to the label card_arrival" in printed()
    page.evaluate("() => { window.print = () => {}; }")
    page.click("#print-card")
    alone = printed()
    assert alone.count("\f") == 1 and "Predicts" in alone and "Loss" not in alone
