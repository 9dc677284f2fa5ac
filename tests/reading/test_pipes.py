import gzip
import io
import os
import threading

import pytest

from thalweg._errors import InputError
from thalweg._reading import ReadOptions, limits, open_source
from thalweg._reading.pipes import Pipe

LIVE = ReadOptions(live=True, expected=("text",), text_column="text")


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of standard input. It closes by itself if a reader waits for more than it should."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", 0) as end:
        monkeypatch.setattr("sys.stdin", stdin)
        (timer := threading.Timer(20, end.close)).start()
        yield end
        timer.cancel()


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{}\n"),
        ("id,text\r\n", '1,"{}"\r\n'),
        ("id\ttext\n", "1\t{}\n"),
        ("", '{{"text": "{}"}}\n'),
    ],
)
def test_each_line_is_handed_over_as_it_arrives(pipe, header, row):
    first, second, third = (row.format(text).encode() for text in ("one", "café, two", "three"))
    cut = second.index(b"\xa9")
    pipe.write(header.encode() + first + second[:cut])
    batches = open_source("-", LIVE).batches()
    assert next(batches)["text"].to_pylist() == ["one"]
    pipe.write(second[cut:])
    assert next(batches)["text"].to_pylist() == ["café, two"]
    pipe.write(third.rstrip())
    pipe.close()
    assert [batch["text"].to_pylist() for batch in batches] == [["three"]]


def test_a_later_record_loses_nothing_to_the_first_ones_types(pipe):
    pipe.write(b'{"text": "a", "n": 1}\n')
    batches = open_source("-", LIVE).batches()
    assert next(batches)["n"].to_pylist() == [1]
    pipe.write(b'{"n": 1.5, "other": 2}\n')
    assert next(batches).to_pylist() == [{"text": None, "n": 1.5}]


@pytest.mark.parametrize(
    "content",
    [
        b"a line of text\n" * 20_000,
        b"id,text\n" + b'1,"a line\nof text"\n' * 20_000,
        b'{"text": "a line of text"}\n' * 20_000,
        b"[\n" + b'{"text": "a line of text"},\n' * 20_000 + b"]",
        b"__label__a a line of text\n" * 20_000,
        gzip.compress(b"a line of text\n" * 20_000, compresslevel=0),
    ],
    ids=["text", "csv", "lines", "array", "fasttext", "gzip"],
)
def test_a_full_pipe_gives_large_batches_and_needs_no_temporary_folder(monkeypatch, tmp_path, content):
    monkeypatch.setattr(limits, "BATCH_BYTES", 100_000)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    rows = [len(batch) for batch in open_source("-", LIVE).batches()]
    assert sum(rows) == 20_000
    assert len(rows) < 30


def test_a_pipe_that_cannot_be_copied_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "PIPE_BYTES", 10)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n" * 100)))
    with pytest.raises(InputError, match=r"standard input.*TMPDIR"):
        open_source("-")


def test_a_pause_does_not_end_a_non_blocking_pipe():
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with os.fdopen(reading, "rb", 0) as stream:
        pipe = Pipe(stream)
        for line in b"one\n", b"two\n":
            os.write(writing, line)
            assert (pipe.read(100, patient=True), pipe.ended) == (line, False)
        os.close(writing)
        assert (pipe.read(100), pipe.ended) == (b"", True)
