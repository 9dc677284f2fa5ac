"""Files past a limit are refused in a process whose memory and processor time are capped."""

import gzip
import json
import os
import subprocess
import sys

import openpyxl
import pytest

from thalweg._reading import limits, open_source

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1200 << 20, 1200 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from thalweg._errors import InputError
from thalweg._reading import open_source
for path in sys.argv[1:]:
    try:
        print(json.dumps(f"read {open_source(path).read().num_rows} rows"), flush=True)
    except InputError as error:
        print(json.dumps(str(error)), flush=True)
"""


def endless(start, filler):
    """Two gigabytes, as a few megabytes of gzip members."""
    return gzip.compress(start) + gzip.compress(filler * (2**20 // len(filler))) * 2048


EXCESSES = {
    "cell.csv.gz": (lambda: endless(b"text,label\n", b"a"), "Line 2 of", "16 MB"),
    "quote.csv.gz": (lambda: endless(b'text,label\n"', b"a" * 1023 + b"\n"), "Line 2 of", "16 MB"),
    "blank.csv.gz": (lambda: endless(b"", b"\n"), "no rows", "header"),
    "columns.csv": (lambda: b"a," * 5_000_000 + b"\n", "20,000 columns", "limit"),
    "row.csv": (lambda: b"a,b\n" * 300 + b"a," * 1_000_000 + b"a\n", "Line 301 of", "cells"),
    "keys.jsonl": (
        lambda: b"".join(b'{"%d": 1}\n' % key for key in range(50_000)),
        "20,000 columns",
        "limit",
    ),
    "gaps.jsonl": (
        lambda: b"".join(b'{"%d": 1}\n' % key for key in range(19_990)),
        "19,990 different keys",
        "10,000,000 cells",
    ),
    "text.jsonl.gz": (lambda: endless(b'{"text": "', b"a"), "Line 1 of", "64 MB"),
    "nested.json": (lambda: b'{"a":' * 40 + b"1" + b"}" * 40, "Line 1 of", "32 levels"),
    "bottomless.json": (lambda: b'{"a":' + b"[" * 1_000_000, "Line 1 of", "32 levels"),
    "index.svm": (lambda: b"1 1:1\n0 4000000000:1\n", "Line 2 of", "16,777,216"),
    "line.txt.gz": (lambda: endless(b"__label__a one\n__label__b ", b"a "), "Line 2 of", "16 MB"),
    "corner.xlsx": (None, "1,048,576 rows", "limit"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (content, *_) in EXCESSES.items():
        if content:
            (folder / name).write_bytes(content())
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "far away"
    book.save(folder / "corner.xlsx")
    environment = os.environ | {
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, *EXCESSES], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return dict(zip(EXCESSES, map(json.loads, run.stdout.splitlines()), strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
@pytest.mark.parametrize("name", EXCESSES)
def test_a_file_past_a_limit_is_refused_with_the_limit(messages, name):
    _, *phrases = EXCESSES[name]
    assert all(phrase in messages[name] for phrase in phrases), messages[name]


def test_a_cell_near_the_limit_is_read_whole(tmp_path):
    text = "word, " * 100 + "\n"
    text *= limits.MAX_CELL_BYTES * 3 // 4 // len(text)
    (tmp_path / "long.csv").write_text(f'text,label\n"{text}",a\nshort,b\n')
    assert open_source(tmp_path / "long.csv").read()["text"].to_pylist() == [text, "short"]


def test_a_table_at_the_limit_of_columns_is_read_whole(read):
    names = [f"c{number}" for number in range(limits.MAX_COLUMNS)]
    row = ",".join(map(str, range(len(names)))) + "\n"
    assert read(",".join(names) + "\n" + row * 2) == {name: [name[1:]] * 2 for name in names}
