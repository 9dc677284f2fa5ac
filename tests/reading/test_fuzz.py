"""A damaged file of lines is read or refused, and no line is lost in silence."""

import random
import re

import numpy as np
import pytest

from thalweg._errors import InputError
from thalweg._reading import ReadOptions, limits, open_source, sparse_matrix

SAMPLES = {
    "fasttext": "__label__a __label__b some text\n\nmore é text __label__c\nno label\n",
    "svmlight": "+1 1:0.5 3:-2e3 # remark\n-1 qid:2 cost:2 2:1\n1,2 0:.5 7:nan\n",
    "text": "one line\n\nanother, with 中文\n",
    "json": '{"text": "a", "n": 1, "tags": ["x"]}\n{"text": "\\u00e9", "n": 2.5, "user": {"id": null}}\n',
}
PIECES = [
    *(text.encode() for text in '\n\r\t :,#.-+e09"\\{}[]\0\x0b\x1c\x85\xa0\u2028\ufeff٣'),
    *(b"__label__", b"qid:", b"1e999", b"9" * 25, b"inf", b"\\ud800", b"null", b"\xff", b"\xe4\xb8"),
]


def damaged(sample, chance):
    data = bytearray(sample.encode())
    for _ in range(chance.randint(1, 4)):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        data[at : at + chance.choice([0, 0, 1, 5])] = chance.choice(
            [b"", chance.choice(PIECES), chance.choice(PIECES), data[other : other + 9]]
        )
    return bytes(data)


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_lines_are_read_or_refused(name, tmp_path, monkeypatch, fuzz_inputs):
    chance, path, read = random.Random(name), tmp_path / "rows", 0
    for _ in range(fuzz_inputs // len(SAMPLES)):
        path.write_bytes(data := damaged(SAMPLES[name], chance))
        monkeypatch.setattr(limits, "BATCH_BYTES", chance.choice([16, 4096]))
        try:
            source = open_source(path, ReadOptions(format=name))
            table = source.read()
        except InputError:
            continue
        read += 1
        table.validate(full=True)
        line_end = "\r?\n" if name in ("text", "fasttext") and b"\n" in data else "\r\n?|\n"
        lines = re.sub(line_end, "\n", data.decode("utf-8-sig")).removesuffix("\n").split("\n")
        if name == "text":
            assert table["text"].to_pylist() == lines, data
        elif name == "fasttext":
            assert len(table) == sum(bool(line.strip()) for line in lines), data
        elif name == "svmlight":
            matrix = sparse_matrix(table, len(source.sparse), source.sparse.start)
            matrix.check_format()
            bare = [line.partition("#")[0] for line in lines]
            pairs = [re.findall(r"\b([0-9]+):(\S+)", line) for line in bare]
            written = [pair for row in pairs for pair in sorted((int(i), float(value)) for i, value in row)]
            found = zip(matrix.indices + source.sparse.start, matrix.data, strict=True)
            np.testing.assert_equal(list(found), written, err_msg=repr(data))
    assert read
