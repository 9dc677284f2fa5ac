import itertools
import os
import shutil

import pytest

from thalweg._explain.explorer import write_explorer


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium or, with THALWEG_BROWSER=firefox, the system's Firefox through WebDriver BiDi.

    Playwright holds this thread's event loop, so it stops after each module.
    """
    name = os.environ.get("THALWEG_BROWSER", "chromium")
    program = next(filter(None, map(shutil.which, [name, f"{name}-browser", f"{name}-esr"])), None)
    if program is None:
        pytest.skip(f"browser tests need {name} on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        channel = "moz-firefox" if name == "firefox" else None
        yield getattr(playwright, name).launch(executable_path=program, channel=channel)


def pytest_collection_modifyitems(config, items):
    """For Firefox, keep the tests that open a page, less those marked `chromium_only`.

    They need touch, printing, the clipboard, a colour scheme or Back, which fail over BiDi.
    """
    if os.environ.get("THALWEG_BROWSER") == "firefox":
        wanted = ({"open_page", "chromium_only"} & set(item.fixturenames) == {"open_page"} for item in items)
        items[:] = itertools.compress(items, wanted)


@pytest.fixture
def chromium_only():
    pass


def watched_page(browser, faults, **emulated):
    """A new page, whose errors, dialogs and requests for anything but itself go into `faults`."""
    page = browser.new_page(offline=True, **emulated)

    def on_request(request):
        if not (request.is_navigation_request() or request.url.startswith(("data:", "blob:"))):
            faults.append(f"request: {request.url}")

    def on_dialog(dialog):
        faults.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    page.on("request", on_request)
    page.on("dialog", on_dialog)
    page.on("pageerror", lambda error: faults.append(f"exception: {error}"))
    page.on("console", lambda line: line.type == "error" and faults.append(f"console: {line.text}"))
    return page


@pytest.fixture(scope="module")
def shared_page(browser):
    """A page and its faults. A new page costs a process, so tests that emulate nothing take turns on this."""
    faults = []
    return watched_page(browser, faults), faults


@pytest.fixture
def open_page(browser, shared_page):
    """`open_page(path, width=1280)` shows a file. Any console error, dialog or request fails the test."""
    (shared, faults), own = shared_page, []
    faults.clear()

    def open_file(path, width=1280, height=900, fragment="", alone=False, **emulated):
        page = shared
        if alone or emulated:
            own.append(page := watched_page(browser, faults, **emulated))
        page.set_viewport_size({"width": width, "height": height})
        page.goto(path.resolve().as_uri() + fragment)
        return page

    yield open_file
    shared.goto("about:blank")
    for page in own:
        page.close()
    assert faults == []


@pytest.fixture(scope="session")
def explorer(tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "explorer.html"
    write_explorer(path)
    return path


@pytest.fixture
def report_on(tmp_path):
    """`report_on(model, X, y)` writes a report, and gives its path."""
    return lambda model, *rows: model.report(tmp_path / "page.html", *rows) or tmp_path / "page.html"
