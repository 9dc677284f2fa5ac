import pytest

from thalweg._errors import InputError
from thalweg._reading import sparse_matrix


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


def test_fasttext_splits_words_and_lines_only_where_fasttext_does(read):
    content = "__label__東京\u3000都 one\rline\r\n__label__New\xa0York\ttwo\n"
    assert read(content, "data") == {"text": ["one\rline", "two"], "label": ["東京\u3000都", "New\xa0York"]}
    assert read("__label__a one\r__label__b two\r", "data")["label"] == ["a", "b"]
    assert read("one\rline\r\ntwo\n", "new.txt", text_column="text") == {"text": ["one\rline", "two"]}


def test_punctuation_after_a_fasttext_label_is_no_part_of_it(read):
    content = "__label__fry, __label__c++ heat it\n__label__fry: stir it\n"
    assert read(content, "data")["label"] == [["fry", "c++"], ["fry"]]


@pytest.mark.parametrize(
    ("content", "mark"),
    [
        ("__label__fry,heat the pan\n__label__boil,fill the pot\n", "comma"),
        ("__label__fry;heat the pan\n" + "__label__fry stir it\n__label__boil fill it\n" * 9, "semicolon"),
    ],
)
def test_a_fasttext_label_that_runs_on_into_the_text_is_refused(read, content, mark):
    with pytest.raises(InputError, match=f"a {mark} joins.*'__label__fry.heat'.*--format fasttext"):
        read(content, "data.txt")
    assert read(content, "data.txt", format="fasttext")["label"][0].endswith("heat")


def test_other_marks_may_belong_to_a_fasttext_label_and_get_a_note(source_of):
    assert "':'" in source_of("__label__fry:heat the pan\n__label__fry:stir it\n", "data").notes[0]
    assert "Line 2 of" in source_of("__label__fry it\n__label__fry\xa0the\xa0egg\n", "data").notes[0]
    assert not source_of("__label__asp.net one\n__label__asp two\n__label__c# three\n", "data").notes


def test_svmlight_rows_with_no_label_among_class_numbers_have_an_empty_list(read):
    assert read("0,2 0:1\n 1:1\n \n1 2:1\n", "data")["label"] == [["0", "2"], [], [], ["1"]]
    assert read("0 0:1\n 1:1\n1 2:1\n", "data")["label"] == [["0"], [], ["1"]]
    assert read("0.5 1:1\n 1:1\n", "data")["label"] == ["0.5", None]


def test_svmlights_cost_is_a_rows_weight(source_of):
    source = source_of("+1 cost:2.5 qid:3 1:7\n-1 1:8\n", "data")
    found = source.read().to_pydict()
    assert (found[source.weight], found["values"]) == ([2.5, 1], [[7], [8]])
