"""The pages in WebKit, Safari's engine. Playwright cannot drive the system's build, so Selenium does."""

import os
import shutil
import subprocess

import numpy as np
import pytest

import thalweg


@pytest.fixture(scope="module")
def webkit():
    driver = shutil.which("WebKitWebDriver")
    if not (driver and shutil.which("Xvfb")):
        pytest.skip("WebKit's tests need WebKitWebDriver and Xvfb on the PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x1000x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        try:
            display = {
                "DISPLAY": f":{screen.stdout.readline().strip()}",
                "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
            }
            with webdriver.WebKitGTK(
                service=webdriver.WebKitGTKService(driver, env=os.environ | display)
            ) as own:
                yield own
        finally:
            screen.terminate()


def text(webkit, selector):
    return webkit.find_element("css selector", selector).get_attribute("textContent")


def click(webkit, selector):
    webkit.execute_script("document.querySelector(arguments[0]).click()", selector)


def test_every_part_of_the_explorer_steps_and_the_playground_reaches_pythons_weights(webkit, explorer):
    webkit.get(f"{explorer.as_uri()}#playground?data=spirals&hidden=5,4&optimizer=adam&rate=0.01")
    for section in ["descent", "neuron", "network", "playground", "playground"]:
        click(webkit, f"#{section} [name=step]")
    assert text(webkit, "#descent [data-show=step]") == "26"
    assert text(webkit, "#sgd [data-show=fate]").startswith("Converges at step")
    assert text(webkit, "#neuron .status").startswith("Step 1:")
    assert text(webkit, "#network .status").startswith("Step 1:")
    assert text(webkit, "#playground .status").startswith("Epoch 2")

    names = {}
    exec(text(webkit, "#playground pre"), names)
    loss = webkit.find_element("css selector", "[data-show=training]").get_attribute("data-value")
    assert float(loss) == pytest.approx(
        names["model"].trace(names["X"][:200], names["y"][:200]).loss, abs=1e-9
    )
    click(webkit, "[name=worst]")
    assert len(webkit.find_elements("css selector", ".deltas [data-unit]")) == 9
    assert webkit.find_element("css selector", "button.frame").size["width"] > 20
    assert webkit.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_the_report_draws_its_charts_and_filters_its_findings(webkit, report_on):
    x = np.random.default_rng(0).normal(size=(200, 2))
    model = thalweg.Classifier(random_state=0, epochs=3).fit(x, x.sum(axis=1) > 0)
    webkit.get(report_on(model, x, x.sum(axis=1) > 0).as_uri())
    frames, drawn = (
        webkit.find_elements("css selector", kind) for kind in ("[id^=chart-]", ".js-plotly-plot")
    )
    assert len(frames) == len(drawn) >= 7
    webkit.find_element("id", "search").send_keys("no such feature")
    assert text(webkit, ".findings .rest").startswith("Nothing on this page matches")
