import os
import random

import numpy as np
import pytest

from thalweg._errors import InputError
from thalweg._reading import ReadOptions, limits, open_source, sparse_matrix

FUZZ_INPUTS = int(os.environ.get("THALWEG_FUZZ_INPUTS", "800"))


def test_every_fasttext_label_token_is_a_label(source_of):
    source = source_of("__label__a __label__b one\n\ntwo __label__c\nnot__label__x three\n", "data.txt")
    assert source.target == "label"
    assert source.read().to_pydict() == {
        "text": ["one", "two", "not__label__x three"],
        "label": [["a", "b"], ["c"], None],
    }


def test_fasttext_with_one_label_a_line_is_single_label(read):
    assert read("__label__1 one\r\n__label__2\ttwo", "data")["label"] == ["1", "2"]


def test_a_table_whose_labels_have_fasttexts_prefix_is_still_a_table(read):
    assert read("label,text\n__label__a,one\n__label__b,two\n")["label"] == ["__label__a", "__label__b"]


def test_svmlight_stays_sparse_and_keeps_its_labels_as_written(source_of):
    source = source_of("# a comment\n+1 qid:4 3:0.5 1:-2e1 # why\n-1\n-1 500000:1 \n", "data")
    table = source.read()
    matrix = sparse_matrix(table, len(source.sparse), source.sparse.start)
    assert table[source.target].to_pylist() == ["+1", "-1", "-1"]
    assert (matrix.shape, matrix.nnz) == ((3, 500_000), 3)
    assert matrix[0, :3].toarray().tolist() == [[-20, 0, 0.5]]


def test_svmlight_is_padded_or_cut_to_a_models_width(source_of):
    table = source_of("1 1:1 3:3\n0 2:2\n", "data").read()
    assert sparse_matrix(table, 4).toarray().tolist() == [[1, 0, 3, 0], [0, 2, 0, 0]]
    assert sparse_matrix(table, 2).toarray().tolist() == [[1, 0], [0, 2]]
    assert sparse_matrix(table.slice(1), 3, first_index=0).toarray().tolist() == [[0, 0, 2]]


def test_svmlight_may_count_from_zero_and_have_several_labels(source_of):
    source = source_of("1,3 0:1 2:1\n2 1:1\n", "data")
    assert source.sparse == range(3)
    assert source.read()["label"].to_pylist() == [["1", "3"], ["2"]]


@pytest.mark.parametrize("line", ["1 2:x", "1 2:1 2:3", "1 -2:1", "1 2:1,5", "1 99999999999999999999:1"])
def test_a_malformed_svmlight_line_is_named(read, line):
    with pytest.raises(InputError, match="Line 3 of"):
        read(f"1 1:1\n0 2:1\n{line}\n", "data")


@pytest.mark.parametrize(
    "lines",
    [
        ["good"],
        ["Good, cheap", "Bad, dear"],
        ['"quoted', "", "a\x0bb\u2028c", ""],
        ["a text", "text", "more"],
    ],
)
def test_plain_text_has_a_row_for_each_line(read, lines):
    assert read("\n".join(lines) + "\n", "new.txt", text_column="text") == {"text": lines}


@pytest.mark.parametrize("content", ["Review\ngood\n", "id\treview\n1\tgood\n", "Title\nid,review\n1,good\n"])
def test_a_header_with_the_texts_column_makes_a_table(source_of, content):
    source = source_of(content, "new.txt", text_column="review", expected=("review",))
    assert source.read().columns[-1].to_pylist() == ["good"]


def test_a_table_without_the_texts_column_is_not_taken_for_plain_text(source_of):
    assert source_of("id,body\n1,good\n", "new", text_column="review").columns == ["id", "body"]


SEEDS = {
    "fasttext": "__label__a __label__b some words\n__label__c é語\n",
    "svmlight": "+1 1:0.5 3:-1e2 # note\n-1,2 qid:1 0:1 7:.5\n",
    "json": '{"a": 1, "b": {"c": "x"}}\n{"a": [1.5, "é"], "d": null}\n',
    "text": "one line\nanother\n",
}
PIECES = [
    *' \t\n\r:,.#-+e09"{}[]\\\0\x0b\x85\xa0٣語',
    "__label__",
    "qid:",
    "nan",
    "1e999",
    "9" * 25,
    "\\ud800",
]


def mutated(text, chance):
    characters = list(text)
    for _ in range(chance.randint(1, 5)):
        place = chance.randrange(len(characters) + 1)
        characters[place : place + chance.choice([0, 0, 1, 4])] = chance.choice([*PIECES, ""])
    content = "".join(characters).encode()
    return content[: chance.randrange(len(content) + 1)] if chance.random() < 0.1 else content


def svmlight_by_hand(content):
    lines = content.decode().replace("\r", "\n").split("\n")
    rows = [words for line in lines if (words := line.partition("#")[0].split())]
    pairs = ([word.split(":") for word in row if ":" in word and not word.startswith("qid:")] for row in rows)
    return [sorted((int(index), float(value)) for index, value in row) for row in pairs]


def test_damaged_lines_are_read_or_refused_and_never_crash(tmp_path, monkeypatch):
    chance = random.Random(0)
    path, accepted = tmp_path / "fuzzed", 0
    for _ in range(FUZZ_INPUTS):
        name = chance.choice(list(SEEDS))
        content = mutated(SEEDS[name], chance)
        path.write_bytes(content)
        monkeypatch.setattr(limits, "BATCH_BYTES", chance.choice([16, 4096]))
        try:
            table = open_source(path, ReadOptions(format=name)).read()
        except InputError:
            continue
        accepted += 1
        table.validate(full=True)
        if name == "svmlight":
            rows = [list(zip(row["indices"], row["values"], strict=True)) for row in table.to_pylist()]
            np.testing.assert_equal(rows, svmlight_by_hand(content), err_msg=repr(content))
            sparse_matrix(table, 5).check_format(full_check=True)
        elif name == "text":
            assert table.num_rows == len(content.splitlines()), content
    assert FUZZ_INPUTS / 4 < accepted < FUZZ_INPUTS
