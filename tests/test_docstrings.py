"""Every public name has a docstring with an example, and the examples print what they say."""

import doctest
import inspect

import pytest

import thalweg


def docstrings(name):
    """Of a public name, and of its public methods and properties."""
    public = getattr(thalweg, name)
    members = inspect.getmembers(public) if inspect.isclass(public) else []
    own = {
        f"{name}.{key}": member
        for key, member in members
        if key[0] != "_" and getattr(getattr(member, "fget", member), "__module__", "").startswith("thalweg")
    }
    return {key: inspect.getdoc(member) for key, member in ({name: public} | own).items()}


@pytest.mark.parametrize("name", thalweg.__all__)
def test_a_public_name_is_described_with_examples_that_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found, failures = docstrings(name), []
    assert not [key for key, text in found.items() if not text]
    assert "Examples\n--------" in found[name]
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for key, text in found.items():
        runner.run(doctest.DocTestParser().get_doctest(text, {}, key, key, 0), out=failures.append)
    assert runner.tries > 0
    assert not failures, "".join(failures)
