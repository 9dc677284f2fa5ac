"""The docs' examples run, and the functions that they cite exist."""

import doctest
import importlib
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

from thalweg._cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```pycon\n(.*?)^```", re.MULTILINE | re.DOTALL)
SESSION = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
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


def words(text):
    """Figures differ between processors, so only their places count."""
    return re.sub(r"[-+]?\d[\d.,]*(e-\d+)?", "#", " ".join(text.split()))


@pytest.mark.parametrize("page", [ROOT / "docs" / name for name in ("routing.md", "churn.md")], ids=str)
def test_a_walk_through_prints_what_the_page_says(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    steps = "".join(SESSION.findall(page.read_text("utf-8"))).split("$ ")[1:]
    for command, _, shown in (step.partition("\n") for step in steps):
        program, *arguments = shlex.split(command)
        if program == "thalweg":
            assert not main(arguments)
        elif program == "python":
            runpy.run_path(ROOT / arguments[0], run_name="__main__")
        else:
            subprocess.run([program, *arguments], check=True)
        printed = words(" ".join(capfd.readouterr()))
        assert not [line for line in shown.splitlines() if line != "..." and words(line) not in printed], (
            printed
        )
    assert len(steps) > 2


@pytest.mark.parametrize("page", pages_with(CITATION))
def test_a_name_that_links_to_a_source_file_is_defined_there(page):
    for name, link in CITATION.findall(page.read_text("utf-8")):
        source = (page.parent / link).read_text("utf-8")
        if not name.endswith(".py"):
            last = name.rpartition(".")[2]
            assert re.search(rf"(def|class) {last}\b|^{last}\b", source, re.MULTILINE), f"{name} in {link}"


@pytest.mark.parametrize(
    "module", ["thalweg._maths.curvature", "thalweg._explain.descend", "thalweg._messages"]
)
def test_docstring_examples_print_what_they_say(module):
    failed, attempted = doctest.testmod(importlib.import_module(module), verbose=False)
    assert failed == 0 < attempted
