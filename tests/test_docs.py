"""The docs' examples run, and the functions that they cite exist."""

import doctest
import importlib
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from encoders import make_encoder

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


def follow(text, capfd, monkeypatch):
    """Run a page's console blocks, and find each line that they show in the output."""
    steps = "".join(SESSION.findall(text)).split("$ ")[1:]
    for command, _, shown in (step.partition("\n") for step in steps):
        program, *arguments = shlex.split(command)
        if program == "thalweg":
            assert not main(arguments)
        elif program == "python":
            monkeypatch.setattr("sys.argv", arguments)
            runpy.run_path(ROOT / arguments[0], run_name="__main__")
        else:
            subprocess.run([program, *arguments], check=True)
        printed = words(" ".join(capfd.readouterr()))
        assert not [line for line in shown.splitlines() if line != "..." and words(line) not in printed], (
            printed
        )
    assert len(steps) > 2


@pytest.mark.parametrize(
    "page", [ROOT / "docs" / name for name in ("routing.md", "churn.md", "retraining.md")], ids=str
)
def test_a_walk_through_prints_what_the_page_says(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    follow(page.read_text("utf-8"), capfd, monkeypatch)


def test_unlabelled_tickets_become_a_served_model(tmp_path, monkeypatch, capfd):
    """A tiny encoder that knows each queue's words stands in for the page's teacher."""
    monkeypatch.chdir(tmp_path)
    subjects = runpy.run_path(ROOT / "examples/tickets.py")["SUBJECTS"]
    words = [set(re.findall(r"\w{5,}", " ".join(own))) - {"refund", "order"} for own in subjects.values()]
    vocabulary = sorted(
        set(re.findall(r"[a-z]+|[,.?!:-]", (ROOT / "examples/tickets.py").read_text().lower()))
    )
    teacher = make_encoder(tmp_path / "teacher", vocabulary, alike=list(map(sorted, words)))
    page = (ROOT / "docs/few-labels.md").read_text("utf-8")
    follow(page.replace("intfloat/e5-small-v2", str(teacher)), capfd, monkeypatch)
    command = [sys.executable, "-m", "thalweg", "serve", "router.thalweg", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(filter(None, (re.search(r"http://[\d.:]+", line) for line in server.stderr)))[0]
            body = re.search(r"-d '(.*)'", page)[1]
            answer = httpx.post(f"{address}/predict", content=body, timeout=120, trust_env=False)
        finally:
            server.kill()
    assert answer.json()["predictions"][0]["prediction"] == "account"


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
