import numpy as np
import pytest
from pages import numbers, shown

from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.optimizers import OPTIMIZERS

RUN = """([changes, stages]) => {
    const run = new Run({ ...DEFAULTS, ...changes });
    for (const [k, stage] of stages.entries()) {
        if (k) run.goOnWith({ ...run.settings, ...stage });
        for (let epoch = 0; epoch < stage.epochs && !run.isOver; epoch++) run.runEpoch();
    }
    const weights = run.network.layers.map(({ w }) => [...w]);
    const sizes = run.gradientSizes();
    const words = [gradientsInWords(sizes), lossesInWords(run)].join(" ");
    return { python: inPython(run), weights, sizes, words, scores: run.history.at(-1) };
}"""


@pytest.fixture
def page(open_page, explorer):
    return open_page(explorer)


def executed(python):
    names = {}
    exec(python, names)
    return names


def assert_the_library_reaches_the_same_weights(run):
    model = executed(run["python"])["model"]
    assert model.recipe_["engine"] == "reference"
    for flat, weights, biases in zip(run["weights"], model.weights_, model.biases_, strict=True):
        assert flat == pytest.approx(np.append(weights, biases), abs=1e-9)


def step(page, times=1):
    page.eval_on_selector("#playground [name=step]", "(step, n) => { while (n--) step.click(); }", times)


def choose(page, **settings):
    for name, value in settings.items():
        page.select_option(f"#playground [name={name}]", str(value))


def click_plane(page, x1, x2):
    side = page.locator(".plane").bounding_box()["width"]
    page.click(".plane", position={"x": side * (x1 + 3) / 6, "y": side * (3 - x2) / 6})


def test_every_choice_reaches_the_reference_engines_weights(page):
    optimizers = page.evaluate("Object.keys(OPTIMIZERS)")
    assert set(optimizers) == {name for name, entry in OPTIMIZERS.items() if not entry.rowwise}
    assert set(page.evaluate("Object.keys(ACTIVATIONS)")) == set(ACTIVATIONS)
    for k, optimizer in enumerate(optimizers * 2):
        settings = {
            "data": ["blobs", "xor", "circles", "spirals"][k % 4],
            "noise": [0.25, 0.9, 0][k % 3],
            "activation": list(ACTIVATIONS)[(k + k // 5) % len(ACTIVATIONS)],
            "hidden": [[3], [5, 2, 4], []][k % 3],
            "batch": [20, "full", 7, 400][k % 4],
            "decay": [0, 0.03][k % 2],
        }
        settings |= {"optimizer": optimizer, "rate": 0.03, "rows": 50, "seed": k}
        assert_the_library_reaches_the_same_weights(page.evaluate(RUN, [settings, [{"epochs": 2 * k}]]))


def test_a_run_whose_settings_and_points_changed_on_the_way_is_repeated_too(page):
    stages = [
        {"epochs": 3},
        {"epochs": 0, "rate": 3},
        {"epochs": 2, "rate": 30, "batch": "full"},
        {"epochs": 4, "rate": 0.01, "optimizer": "adam", "batch": 4},
        {"epochs": 2, "points": [[1.5, -2, 1]]},
    ]
    assert_the_library_reaches_the_same_weights(page.evaluate(RUN, [{"optimizer": "momentum"}, stages]))


def test_each_lesson_shows_what_it_says_and_python_agrees(page):
    lessons = page.evaluate(
        "LESSONS.flatMap(({shared, runs}) => runs.map(([name, own]) => [name, {...shared, ...own}]))"
    )
    runs = {name: page.evaluate(RUN, [settings, [{"epochs": 200}]]) for name, settings in lessons}
    right = {name: run["scores"]["heldOut"]["right"] for name, run in runs.items()}
    assert right["One neuron"] < 0.76 and right["Two hidden units"] > 0.98
    assert right["Deep sigmoids"] < 0.6 and right["Deep ReLUs"] > 0.95
    assert runs["Deep sigmoids"]["sizes"][0] < runs["Deep ReLUs"]["sizes"][0] / 10
    assert runs["20 noisy rows"]["scores"]["training"]["right"] == 1
    assert right["20 noisy rows"] < right["400 rows"] - 0.1
    assert right["Rate 0.3"] > 0.95
    findings = {"One neuron": "stayed near", "Deep sigmoids": "starved", "20 noisy rows": "overfits"}
    for name, run in runs.items():
        words = (findings | {"Rate 10": "diverged"}).get(name)
        assert words in run["words"] if words else not run["words"].strip(), name
    for name in ["Two hidden units", "Rate 10"]:
        assert_the_library_reaches_the_same_weights(runs[name])


def test_the_losses_gradients_and_backward_pass_on_the_screen_are_the_librarys(page):
    step(page, 3)
    choose(page, rate=0.3)
    step(page, 2)
    readings = shown(page, "#playground")
    assert readings["status"].startswith("Epoch 5\n")
    names = executed(readings["python"])
    model, X, y = names["model"], names["X"][:200], names["y"][:200]
    whole = model.trace(X, y)
    assert readings["training"] == pytest.approx(whole.loss)
    assert readings["held-out"] == pytest.approx(model.trace(*names["held_out"]).loss)
    squares = [(np.sum(own.input**2, 1) + 1) * np.sum((200 * own.delta) ** 2, 1) for own in whole.layers]
    sizes = np.sqrt(np.mean(squares, axis=1))
    cells = page.locator(".gradients .number").all_inner_texts()
    assert numbers(" ".join(cells)) == pytest.approx(sizes, rel=0.05)

    click_plane(page, *X[7])
    assert numbers(shown(page, "#playground")["point"])[:3] == [*X[7], y[7]]
    first, second, _ = model.trace(X[7:8], y[7:8]).layers
    table = np.reshape(numbers(" ".join(page.locator(".deltas td.number").all_inner_texts())), (-1, 5))
    for column, name in [(0, "z"), (1, "a"), (4, "delta")]:
        expected = np.append(getattr(second, name), getattr(first, name))
        assert table[:, column] == pytest.approx(expected, rel=0.006)
    page.click('.frame[data-unit="1,2"]')
    results = numbers(" ".join(page.locator(".pass .forward b").all_inner_texts()))
    assert results[4:] == pytest.approx([*second.weight_gradient[:, 2], second.bias_gradient[2]], rel=1e-3)


def test_points_are_clicked_in_and_the_address_holds_them_with_the_settings(page, open_page, explorer):
    choose(page, data="own", layers=1, units=3, optimizer="adam")
    step(page)
    assert shown(page, "#playground")["status"].startswith("Click some points in")
    click_plane(page, 1, 1)
    choose(page, tool=0)
    click_plane(page, -2, 0.5)
    step(page, 20)
    readings = shown(page, "#playground")
    names = executed(readings["python"])
    assert names["X"] == pytest.approx(np.array([[1, 1], [-2, 0.5]]), abs=0.04)
    assert names["model"].predict(names["X"]).tolist() == [1, 0]

    other = open_page(explorer, fragment=page.evaluate("location.hash"), alone=True)
    step(other, 20)
    assert shown(other, "#playground")["training"] == readings["training"]


def test_an_address_that_cannot_be_run_is_named_and_the_rest_is_kept(open_page, explorer):
    page = open_page(
        explorer, fragment="#playground?data=spirals&rate=0.07&hidden=9,9&activation=<b>&rows=-1"
    )
    assert page.inner_text("#playground .aside").endswith("left out: hidden, activation, rows.")
    assert [page.input_value(f"#playground [name={name}]") for name in ("data", "rate")] == [
        "spirals",
        "0.07",
    ]


def test_a_lesson_plays_at_once_and_a_run_that_diverges_ends(page):
    page.click("text=Rate 10")
    page.wait_for_selector("#playground [name=step]:text('Ended')")
    assert shown(page, "#playground")["finding"].startswith("It diverged")
    choose(page, rate=0.1)
    assert page.inner_text("#playground [name=step]") == "Step"


def test_the_plane_is_coloured_by_the_networks_answer(page):
    choose(page, data="blobs", layers=0)
    step(page, 5)
    ground = "document.querySelector('.ground').getContext('2d')"
    pixels = [
        page.evaluate(f"[...{ground}.getImageData({x}, {y}, 1, 1).data]") for x, y in [(90, 5), (5, 90)]
    ]
    assert [red > blue for red, _, blue, _ in pixels] == [True, False]


def test_the_button_copies_the_code(open_page, explorer, chromium_only):
    page = open_page(explorer, permissions=["clipboard-read", "clipboard-write"])
    page.click("text=Copy as Python")
    page.wait_for_selector("text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == shown(page, "#playground")["python"]
