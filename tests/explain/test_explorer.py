import itertools
import re

import numpy as np
import pytest
from pages import numbers, shown
from verdicts import contradicts

from thalweg import descend, stable_rate
from thalweg._explain.ten_reviews import LABELS, NEUTRAL_WORD, REVIEWS
from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.curvature import largest_curvature
from thalweg._maths.losses import Objective
from thalweg._maths.network import Network
from thalweg._maths.optimizers import Rule, stability_bound

SURFACES = {
    "parabola": (lambda p: p[0] ** 2, lambda p: 2 * p),
    "bowl": (lambda p: p[0] ** 2 + 3 * p[1] ** 2, lambda p: p * [2, 6]),
    "ravine": (lambda p: p[0] ** 2 + 20 * p[1] ** 2, lambda p: p * [2, 40]),
    "valleys": (
        lambda p: (p[0] ** 2 - 1) ** 2 + p[1] ** 2,
        lambda p: np.array([4 * p[0] * (p[0] ** 2 - 1), 2 * p[1]]),
    ),
}


@pytest.fixture
def page(open_page, explorer):
    return open_page(explorer)


def test_the_page_is_one_small_file(explorer):
    text = explorer.read_text("utf-8")
    assert NEUTRAL_WORD in text
    assert " src=" not in text
    assert len(text) < 150_000


@pytest.mark.parametrize("name", SURFACES)
def test_every_preset_descends_and_ends_as_in_python(page, name):
    surface = page.evaluate(f"(({{start, presets}}) => ({{start, presets}}))(SURFACES.{name})")
    for rate in surface["presets"].values():
        for optimizer in ["sgd", "momentum", "adam"]:
            for steps in [0, 1, 5, 40]:
                losses, outcome = page.evaluate(
                    """([name, rate, optimizer, steps]) => {
                        const surface = SURFACES[name];
                        const path = follow(surface, surface.start, rate, steps, optimizer, 0.9);
                        const outcome = outcomeAt(surface, path, steps, optimizer, 0.9);
                        return [path.slice(0, steps + 1).map(({loss}) => loss), outcome];
                    }""",
                    [name, rate, optimizer, steps],
                )
                path = descend(*SURFACES[name], surface["start"], rate, steps, optimizer=optimizer)
                assert losses == pytest.approx(path.losses[np.isfinite(path.losses)], rel=1e-5)
                assert outcome == path.outcome


@pytest.mark.parametrize("name", SURFACES)
def test_the_readings_are_pythons(page, name):
    loss, gradient = SURFACES[name]
    page.click(f"button[value={name}]")
    page.fill("#rate", "0.04")
    page.fill("[name=beta]", "0.9")
    page.fill("[name=time]", "6")
    page.click("#descent [name=step]")
    start = page.evaluate(f"SURFACES.{name}.start")
    for optimizer in ["sgd", "momentum", "adam"]:
        path = descend(loss, gradient, start, 0.04, 8, optimizer=optimizer)
        here, readings = path.points[7], shown(page, f"#{optimizer}")
        scale = None
        if optimizer == "adam":
            squares = [gradient(point) ** 2 for point in path.points[:8]]
            scale = np.average(squares, axis=0, weights=0.999 ** -np.arange(8.0)) ** -0.25
        limit = stability_bound(Rule(optimizer)) / largest_curvature(gradient, here, scale)
        assert readings["loss"] == pytest.approx(path.losses[7])
        assert readings["real"] == pytest.approx(path.losses[7] - path.losses[8])
        assert readings["predicted"] == pytest.approx(gradient(here) @ (here - path.points[8]))
        assert readings["limit"] == pytest.approx(limit, rel=1e-5)
    assert f"limit {stable_rate(gradient, np.ones(len(start))):.3g}" in page.inner_text(".limits")


def test_the_presets_do_what_their_names_say(page):
    endings = {"Bounces": "oscillating", "Blows up": "diverged", "Crawls": "descending"}
    endings["Wanders"] = "oscillating"
    for name in SURFACES:
        page.click(f"button[value={name}]")
        page.press("[name=time]", "End")
        for preset in page.locator(".presets button").all():
            preset.dispatch_event("click")
            assert shown(page, "#sgd")["outcome"] == endings.get(preset.inner_text(), "converged")


def test_the_forecast_names_the_step_at_which_python_converges(page):
    arrival = int(shown(page, "#sgd")["fate"].removeprefix("Converges at step ").rstrip("."))
    paths = [descend(*SURFACES["ravine"], [-2.6, 0.85], 0.047, steps) for steps in (arrival - 1, arrival)]
    assert [path.outcome for path in paths] == ["descending", "converged"]


def test_dragging_the_start_onto_the_ridge_ends_on_the_saddle(page):
    page.click("button[value=valleys]")
    page.press("[name=time]", "End")
    page.hover("#adam .grip")
    page.mouse.down()
    box = page.locator("#adam .map").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 4)
    page.mouse.up()
    assert shown(page, "#sgd")["outcome"] == "saddle"
    page.press("#sgd svg", "ArrowLeft")
    assert shown(page, "#sgd")["outcome"] == "converged"
    assert "start −0.1" in page.text_content("#sgd svg")


def test_the_rate_follows_its_slider_and_survives_nonsense_and_overflow(page):
    page.fill("[name=log-rate]", "-2")
    assert page.input_value("#rate") == "0.01"
    before = shown(page, "#sgd")
    for nonsense in ["", "-1", "fast"]:
        page.fill("#rate", nonsense)
        assert shown(page, "#sgd") == before
        assert page.get_attribute("#rate", "aria-invalid") == "true"
    for huge in ["1000", "1e308"]:
        page.fill("#rate", huge)
        assert shown(page, "#sgd")["outcome"] == "diverged"


def test_a_fraction_is_a_rate_and_a_percentage_is_refused_in_words(page):
    page.click("button[value=bowl]")
    page.fill("#rate", "")
    page.type("#rate", "1/3")
    assert page.get_attribute(".presets button:text('Bounces')", "aria-pressed") == "true"
    assert page.is_hidden("#refusal")
    page.click(".presets button:text('Glides')")
    before = shown(page, "#sgd")
    page.fill("#rate", "")
    page.type("#rate", "10%")
    assert shown(page, "#sgd") == before
    assert page.inner_text("#refusal").endswith("The rate stays at 0.1.")


@pytest.mark.parametrize(
    ("surface", "rate", "beta", "steps", "outcome", "words"),
    [
        (
            "valleys",
            1,
            0.7,
            [91],
            "oscillating",
            "thrown out of the valley: the loss climbed from 4.7e−8 to 14",
        ),
        ("valleys", 1.2, 0.7, [10, 20, 40, 61], "descending", "the swings die down"),
        ("ravine", 0.5, 0.3, [98], "oscillating", "thrown out of the valley"),
        ("valleys", 0.3, 0.7, [75], "converged", "the right valley"),
    ],
)
def test_adams_verdict_is_of_the_steps_taken(page, surface, rate, beta, steps, outcome, words):
    page.click(f"button[value={surface}]")
    page.fill("#rate", str(rate))
    page.fill("[name=beta]", str(beta))
    for step in steps:
        page.fill("[name=time]", str(step))
        card = shown(page, "#adam")
        assert card["outcome"] == outcome
        assert words in card["words"]


def test_in_a_sweep_every_verdict_is_pythons_and_its_words_are_true(page):
    random = np.random.default_rng(0)
    for name, optimizer in itertools.product(SURFACES, ["sgd", "momentum", "adam", "adam"] * 2):
        beta, share = random.integers(19) / 20, random.uniform(0.4, 1)
        rate, start, losses, verdicts = page.evaluate(
            """([name, optimizer, beta, share]) => {
                const surface = SURFACES[name], [low, high] = surface.rates;
                const rate = Number((low * (high / low) ** share).toPrecision(2));
                const path = follow(surface, surface.start, rate, 50, optimizer, beta);
                const verdicts = [...path.keys()].slice(0, 51).map((step) => {
                    const outcome = outcomeAt(surface, path, step, optimizer, beta);
                    return [outcome, inWords(outcome, surface, path, step)];
                });
                return [rate, surface.start, path.slice(0, 51).map(({loss}) => loss), verdicts];
            }""",
            [name, optimizer, beta, share],
        )
        for step, (outcome, words) in enumerate(verdicts):
            past = np.array(losses[: step + 1])
            assert not contradicts(past, outcome), (name, optimizer, rate, beta, step)
            if "die down" in words:
                assert past[-9:].max() < past[-17:-8].max()
            if "climbed" in words:
                assert numbers(words)[1] == pytest.approx(past[-9:].max(), rel=0.05)
        step = min(random.integers(1, 25), len(verdicts) - 1)  # before rounding can part two chaotic paths
        path = descend(*SURFACES[name], start, rate, int(step), optimizer=optimizer, momentum=beta)
        assert verdicts[step][0] == path.outcome, (name, optimizer, rate, beta, step)


def test_a_path_that_leaves_a_plot_draws_no_line_along_its_edge(page):
    page.click("button[value=bowl]")
    page.fill("#rate", "3")
    page.press("[name=time]", "End")
    # The start is at (−3, 2), and each step multiplies x by −5 and y by −17. So later steps cross the map
    # ever more steeply, and none runs from side to side.
    for plot in ["#sgd svg", "#descent .chart"]:
        strokes = page.get_attribute(f"{plot} .trace:not(.ahead)", "d").split("M")[1:]
        assert 1 <= len(strokes) <= 3
        for stroke in strokes:
            corners = np.reshape(numbers(stroke), (-1, 2))
            assert (np.diff(corners, axis=0) != 0).all()
            assert corners.min() >= -10 and corners.max() < 900


def test_at_the_end_of_a_run_step_says_so_and_play_starts_again(page):
    page.press("[name=time]", "End")
    step, play = page.locator("#descent [name=step]"), page.locator("#descent [name=play]")
    assert (step.inner_text(), step.get_attribute("aria-disabled")) == ("Ended", "true")
    assert play.inner_text() == "Replay"
    page.fill("[name=time]", "3")
    assert (step.inner_text(), step.get_attribute("aria-disabled")) == ("Step", "false")


def test_the_neuron_goes_on_with_a_new_rate_and_batch(page):
    for _ in range(2):
        page.click("#neuron [name=step]")
    before = shown(page, "#neuron")
    page.fill("#neuron [name=batch]", "5")
    page.fill("#neuron [name=rate]", "2")
    assert shown(page, "#neuron")["loss"] == before["loss"]
    assert page.locator(".reviews .next").count() == 5
    bias, gradient, _ = numbers(page.inner_text(".weights .bias"))
    page.click("#neuron [name=step]")
    assert numbers(page.inner_text(".weights .bias"))[0] == pytest.approx(bias - 2 * gradient, abs=0.003)
    assert [shown(page, "#neuron")[name] for name in ("steps", "epochs")] == [3, 0.9]


@pytest.mark.parametrize(("width", "height"), [(390, 844), (844, 390)])
def test_on_a_phone_a_whole_plot_shows_with_its_controls(open_page, explorer, width, height):
    page = open_page(explorer, width, height)
    for frame, plot, controls in [
        ("#sgd", "#sgd .map", ["#rate", "[name=beta]", "#descent [name=play]"]),
        ("#adam", "#adam .map", ["#rate", "[name=beta]", "#descent [name=play]"]),
        (".stage", ".plane", ["#playground [name=rate]", "#playground [name=play]"]),
    ]:
        page.eval_on_selector(frame, "node => node.scrollIntoView()")
        picture, *boxes = (page.locator(part).bounding_box() for part in [plot, *controls])
        assert all(0 <= box["y"] <= height - box["height"] for box in [picture, *boxes])
        right, bottom = picture["x"] + picture["width"], picture["y"] + picture["height"]
        assert all(box["x"] >= right or box["y"] >= bottom for box in boxes)


def test_play_runs_until_paused(open_page, explorer):
    page = open_page(explorer, alone=True)
    page.clock.install()
    page.click("#descent [name=reset]")
    assert shown(page, "#descent")["step"] == 0
    page.click("#descent [name=play]")
    page.clock.run_for(1000)
    page.click("#descent [name=play]")
    paused_at = shown(page, "#descent")["step"]
    page.clock.run_for(1000)
    assert shown(page, "#descent")["step"] == paused_at > 2


@pytest.mark.parametrize(("batch", "steps"), [(1, 30), (3, 12), (10, 3)])
def test_the_neuron_learns_as_in_python(page, batch, steps):
    words = sorted(set(" ".join(REVIEWS).split()))
    x = np.array([[review.split().count(word) for word in words] for review in REVIEWS], dtype=float)
    y = np.array(LABELS, dtype=float)[:, None]
    network = Network((len(words), 1), "linear", Objective("cross_entropy", "sigmoid"))
    theta = np.zeros(network.n_parameters)

    page.fill("#neuron [name=batch]", str(batch))
    page.fill("#neuron [name=rate]", "1.5")
    assert page.locator("#neuron .figures dd").all_inner_texts() == ["0", "0", "0.6931", "5/10"]
    for _ in range(3):
        page.click("#neuron [name=epoch]")
        for first in range(0, 10, batch):
            theta -= 1.5 * network.backward(theta, x[first : first + batch], y[first : first + batch])[1]
    readings = shown(page, "#neuron")
    assert (readings["steps"], readings["epochs"]) == (steps, 3)
    assert readings["loss"] == pytest.approx(network.loss(theta, x, y))
    assert readings["neutral"] == pytest.approx(theta[words.index(NEUTRAL_WORD)])
    assert readings["right"] == ((network.forward(theta, x)[0][-1] > 0) == y).sum()


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_chain_rules_product_and_the_nudge_are_pythons(page, activation):
    network = Network((2, 3, 1), activation, Objective("cross_entropy", "sigmoid"))
    theta, x, y = np.array(page.evaluate("FIRST_THETA")), np.array([page.evaluate("INPUT")]), np.zeros((1, 1))
    page.select_option("#network [name=activation]", activation)
    page.select_option("[name=label]", "0")
    page.click("#network [name=step]")
    theta -= 0.2 * network.backward(theta, x, y)[1]
    loss, gradient, _ = network.backward(theta, x, y)
    for index, axis in enumerate(np.eye(theta.size)):
        page.select_option("[name=parameter]", index=index)
        readings = shown(page, "#network")
        assert readings["product"] == pytest.approx(gradient[index])
        assert readings["measured"] == pytest.approx((network.loss(theta + 1e-3 * axis, x, y) - loss) / 1e-3)


def test_clicking_a_line_chooses_its_weight(page):
    page.click('.edge[data-name="v₃"] rect', force=True)
    assert shown(page, "#network")["partial"] == "∂L/∂v₃"
    assert page.locator(".factors li").count() == 2


def test_nothing_spills_over_a_phones_width(open_page, explorer):
    page = open_page(explorer, width=340)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_neurons_numbers_follow_from_those_on_the_screen(page):
    for _ in range(7):
        page.click("#neuron [name=step]")
    rows = [numbers(text) for text in page.locator(".reviews tbody tr").all_inner_texts()]
    for *terms, z, output, y, error, loss in rows:
        assert z == pytest.approx(sum(terms), abs=0.005)
        assert output == pytest.approx(1 / (1 + np.exp(-z)), abs=0.001)
        assert (error, loss) == pytest.approx((output - y, -np.log(output if y else 1 - output)), abs=0.003)
    bias, gradient, moved = numbers(page.inner_text(".weights .bias"))
    errors = [numbers(text)[-2] for text in page.locator(".reviews .next").all_inner_texts()]
    assert (gradient, moved) == pytest.approx((np.mean(errors), bias - 0.5 * gradient), abs=0.002)
    page.click("#neuron [name=step]")
    assert numbers(page.inner_text(".weights .bias"))[0] == moved


def test_the_networks_forward_pass_and_update_can_be_redone_by_hand(page):
    names = {"tanh": np.tanh, "σ": lambda z: 1 / (1 + np.exp(-z)), "ln": np.log}

    def worked_out(text):
        return eval(re.sub(r"ln ([\d.]+)", r"ln(\1)", text.replace("−", "-").replace("×", "*")), names)

    page.click("#network [name=step]")
    lines = page.locator("#network .forward li").all()
    assert len(lines) == 9
    for line in lines:
        (result,) = numbers(line.locator("b").inner_text())
        assert worked_out(line.locator(".note").inner_text()) == pytest.approx(result, abs=5e-4)
    readings = shown(page, "#network")
    assert worked_out(readings["update"].split("=")[1]) == pytest.approx(readings["moved"], abs=2e-4)
    page.click("#network [name=step]")
    assert page.text_content('.edge[data-name="w₁₁"]:has(text)') == f"w₁₁{readings['moved']:.3f}"


def test_adams_step_can_be_redone_by_hand(page):
    cells = [numbers(text) for text in page.locator("#adam td.number").all_inner_texts()]
    theta, g, m_before, m, v_before, v, s, d, after = np.reshape(cells, (-1, 2))
    assert m == pytest.approx(0.7 * m_before + 0.3 * g, rel=2e-3)
    assert v == pytest.approx(0.999 * v_before + 0.001 * g**2, rel=2e-3)
    assert s == pytest.approx((v / (1 - 0.999**26)) ** 0.5, rel=2e-3)
    assert d == pytest.approx(m / (1 - 0.7**26) / s, rel=2e-3)
    assert after == pytest.approx(theta - 0.047 * d, rel=2e-3)


def test_adams_stable_rate_ignores_a_coordinate_that_never_moves(page):
    box = page.locator("#adam .map").bounding_box()
    page.click("#adam .map", position={"x": 40, "y": box["height"] / 2})
    assert page.text_content("#adam svg").endswith(", 0")
    assert shown(page, "#adam")["limit"] > 1


def test_the_arrow_keys_move_the_rates_second_digit(page):
    page.press("#rate", "ArrowUp")
    assert page.input_value("#rate") == "0.048"
    page.fill("#rate", "0,1")
    page.press("#rate", "ArrowDown")
    assert page.input_value("#rate") == "0.099"
    assert shown(page, "#sgd")["outcome"] == "diverged"


def test_back_brings_back_the_results_with_the_controls(page, chromium_only):
    page.click("button[value=bowl]")
    page.fill("#rate", "0.2")
    page.fill("#neuron [name=batch]", "5")
    page.select_option("#network [name=activation]", "relu")
    for section in ["descent", "neuron", "network"]:
        page.click(f"#{section} [name=step]")
    before = page.inner_text("main")
    page.goto("about:blank")
    page.go_back()
    assert page.inner_text("main") == before
    assert (page.input_value("#rate"), page.input_value("#network [name=activation]")) == ("0.2", "relu")


@pytest.mark.parametrize("width", [340, 1280])
def test_no_label_is_clipped_or_a_negative_zero(open_page, explorer, width):
    page = open_page(explorer, width=width)
    assert page.evaluate("[fixed(-0.001, 2), fixed(-0.01, 2)]") == ["0.00", "−0.01"]
    assert page.locator("main [title]").count() == 0
    clipped = page.eval_on_selector_all(
        "svg text",
        """texts => texts.filter((text) => {
            const [own, frame] = [text, text.ownerSVGElement].map((node) => node.getBoundingClientRect());
            const across = Math.min(own.left - frame.left, frame.right - own.right);
            return Math.min(across, own.top - frame.top, frame.bottom - own.bottom) < -2;
        }).map((text) => text.textContent)""",
    )
    assert clipped == []


def test_on_a_phone_step_is_beside_its_results_and_every_preset_shows(open_page, explorer):
    page = open_page(explorer, width=340)
    page.click("button[value=valleys]")
    boxes = [preset.bounding_box() for preset in page.locator(".presets button").all()]
    assert max(box["x"] + box["width"] for box in boxes) < 340
    for section, result in [("descent", "#adam .map"), ("neuron", ".weights"), ("network", ".factors")]:
        page.locator(result).scroll_into_view_if_needed()
        for part in ["[name=step]", ".status"]:
            assert 0 < page.locator(f"#{section} {part}").bounding_box()["y"] < 880


def test_scrolling_with_a_finger_changes_nothing(open_page, explorer, chromium_only):
    page = open_page(explorer, width=390, has_touch=True, is_mobile=True)
    device, before = page.context.new_cdp_session(page), page.inner_text("main")
    for under in ["[name=log-rate]", "#sgd .map", "#neuron [name=batch]", '.edge[data-name="v₂"] rect']:
        page.eval_on_selector(under, "node => node.scrollIntoView({block: 'center'})")
        box, top = page.locator(under).bounding_box(), page.evaluate("scrollY")
        x, y = box["x"] + 0.9 * box["width"], box["y"] + box["height"] / 2
        for kind, moved in [("touchStart", 0), ("touchMove", 30), ("touchMove", 60), ("touchMove", 61)]:
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - moved}]})
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert page.evaluate("scrollY") > top
    assert page.inner_text("main") == before


def test_the_dark_theme_reaches_the_maps(open_page, explorer, chromium_only):
    page = open_page(explorer, alone=True)
    brightness = (
        "[...document.querySelector('#sgd canvas').getContext('2d').getImageData(9, 9, 1, 1).data][1]"
    )
    assert page.evaluate(brightness) > 180
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(f"() => {brightness} < 120")
    assert max(numbers(page.evaluate("getComputedStyle(document.body).backgroundColor"))) < 40
