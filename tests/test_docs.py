"""The docs' examples run, and the functions that they cite exist."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```pycon\n(.*?)^```", re.MULTILINE | re.DOTALL)
CITATION = re.compile(r"\[`([\w.]+)`\]\(([\w./]+\.py)\)")


def pages_with(pattern):
    return [pytest.param(page, id=page.name) for page in PAGES if pattern.search(page.read_text("utf-8"))]


@pytest.mark.parametrize("page", pages_with(BLOCK))
def test_examples_print_what_the_page_says(page, tmp_path, monkeypatch):
    """A page's blocks share their names, as they would in one interpreter."""
    monkeypatch.chdir(tmp_path)
    text, names, failures = page.read_text("utf-8"), {}, []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(1))
        test = doctest.DocTestParser().get_doctest(block[1], names, page.name, str(page), line)
        runner.run(test, out=failures.append, clear_globs=False)
        names = test.globs
    assert runner.tries > 0
    assert not failures, "".join(failures)


@pytest.mark.parametrize("page", pages_with(CITATION))
def test_a_name_that_links_to_a_source_file_is_defined_there(page):
    for name, link in CITATION.findall(page.read_text("utf-8")):
        source = (page.parent / link).read_text("utf-8")
        if not name.endswith(".py"):
            last = name.rpartition(".")[2]
            assert re.search(rf"(def|class) {last}\b|^{last}\b", source, re.MULTILINE), f"{name} in {link}"


@pytest.mark.parametrize(
    "module", ["thalweg._maths.curvature", "thalweg._maths.descend", "thalweg._messages"]
)
def test_docstring_examples_print_what_they_say(module):
    failed, attempted = doctest.testmod(importlib.import_module(module), verbose=False)
    assert failed == 0 < attempted
