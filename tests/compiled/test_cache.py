"""Kernels are compiled once for a processor, kept safely, and run without Numba."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from thalweg._cli import main
from thalweg._compiled import cache, jit
from thalweg._features.text.table_kernels import copy_spans

COPY = """
import sys, numpy as np
from thalweg._features.text.table_kernels import copy_spans
joined = np.zeros(2, np.uint8)
copy_spans(np.arange(5, dtype=np.uint8), np.array([2, 4]), joined)
print(*joined, "numba" in sys.modules)
"""
AHEAD = """
import sys, numpy as np
from thalweg._compiled.ahead import compile_ahead
from thalweg._features.rows import Repeated, Rows, side_by_side
compile_ahead("thalweg._features.rows", 2)
rows = Rows(np.arange(3), np.array([7, 8], np.int32), np.ones(2, np.float32))
print(*side_by_side([Repeated(rows, np.array([1, 0], np.int32))], [9]).indices, "numba" in sys.modules)
"""


def start(script, folder, **variables):
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)} | variables
    return subprocess.Popen([sys.executable, "-c", script], env=environment, **settings)


@pytest.fixture
def fresh(monkeypatch, tmp_path):
    """Makes a kernel as a new process would have it, with an empty cache."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "kernels", [])
    return lambda: jit.kernel(copy_spans.__wrapped__)


def copied(kernel):
    joined = np.zeros(2, np.uint8)
    kernel(np.arange(5, dtype=np.uint8), np.array([2, 4]), joined)
    return joined.tolist()


def test_processes_that_compile_at_once_leave_one_file_which_runs_without_numba(tmp_path):
    for process in [start(COPY, tmp_path), start(COPY, tmp_path, NUMBA_DISABLE_JIT="1")]:
        assert process.communicate()[0].startswith("2 3")
    assert len(list(tmp_path.glob("thalweg/*"))) == 1
    assert start(COPY, tmp_path).communicate() == ("2 3 False\n", "")


def test_another_processor_gets_a_file_of_its_own_even_with_the_jit_disabled(fresh, tmp_path):
    copied(fresh())
    printed = start(COPY, tmp_path, NUMBA_CPU_NAME="generic", NUMBA_DISABLE_JIT="1").communicate()
    assert printed[0] == "2 3 True\n", printed[1]
    names = [file.name for file in tmp_path.glob("thalweg/*")]
    assert sorted(".generic." in name for name in names) == [False, True]
    assert all(f"numba-{numba.__version__}" in name for name in names)


def test_a_second_process_hands_over_its_code_where_nothing_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert start(AHEAD, tmp_path / "file").communicate()[0] == "8 7 False\n"


@pytest.mark.parametrize("damage", [lambda code: b"", lambda code: code[:-9] + b"x" + code[-8:]])
def test_a_damaged_file_is_written_again(fresh, tmp_path, damage):
    copied(fresh())
    (file,) = tmp_path.glob("thalweg/*")
    file.write_bytes(damaged := damage(file.read_bytes()))
    assert copied(fresh()) == [2, 3]
    assert file.read_bytes() != damaged


def test_with_nowhere_to_write_kernels_run_and_compile_says_so(fresh, monkeypatch, tmp_path, capsys):
    (tmp_path / "thalweg").touch()
    monkeypatch.setattr("thalweg._cli.commands.compile.import_module", lambda _: None)
    monkeypatch.setattr("thalweg._compiled.ahead.import_module", lambda _: None)
    assert copied(fresh()) == [2, 3]
    assert main(["compile"]) == 2
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


def test_with_no_home_the_cache_is_never_in_the_working_folder(monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert all(map(Path.is_absolute, cache.cache_folders()))


@pytest.mark.parametrize(
    "joined",
    [
        np.zeros(2),
        np.zeros(4, np.uint8)[::2],
        np.zeros((2, 1), np.uint8),
        np.frombuffer(b"ab", np.uint8),
        [0, 0],
    ],
    ids=["type", "strided", "matrix", "read-only", "list"],
)
def test_an_array_of_the_wrong_form_never_reaches_the_machine_code(joined):
    with pytest.raises(TypeError, match="joined as a writable, contiguous vector of uint8"):
        copy_spans(np.arange(5, dtype=np.uint8), np.array([2, 4]), joined)


def test_bounds_are_checked_on_request(tmp_path):
    printed = start(COPY.replace("[2, 4]", "[1, 4]"), tmp_path, NUMBA_BOUNDSCHECK="1").communicate()
    assert "IndexError" in printed[1]
